"""The passes over all rows that end a boosting round: score the member, then move the weights.

A member's output is a table with one line a leaf, and each row's leaf. Weights keep any total.
Sums run in BLOCK interleaved parts, so that they vectorise, to the same bits at any width.
"""

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

cdef enum:
    BLOCK = 64

cdef enum Loss:
    LINEAR
    SQUARE
    EXPONENTIAL

LOSSES = {"linear": LINEAR, "square": SQUARE, "exponential": EXPONENTIAL}


cdef struct Sum:
    double parts[BLOCK]


cdef inline void clear(Sum* total) noexcept nogil:
    memset(total, 0, sizeof(Sum))


cdef inline double finish(const Sum* total) noexcept nogil:
    cdef double result = 0
    cdef Py_ssize_t j
    for j in range(BLOCK):
        result += total.parts[j]
    return result


cdef inline Py_ssize_t count_blocks(Py_ssize_t n) noexcept nogil:
    return (n + BLOCK - 1) // BLOCK


cdef inline Py_ssize_t block_size(Py_ssize_t block, Py_ssize_t n) noexcept nogil:
    return min(n - block * BLOCK, <Py_ssize_t>BLOCK)


cdef inline double decay(double x) noexcept nogil:
    """exp(-x) for x >= 0. Unlike libm's it vectorises, and is the same on every machine."""
    cdef double magic = 6755399441055744.0  # 1.5 * 2**52: adding it rounds to a whole number
    cdef double shifted, halvings, r, r2, r4, power
    cdef uint64_t pattern
    x = min(x, 700.0)
    shifted = x * 1.4426950408889634 + magic
    halvings = shifted - magic
    r = (halvings * 0.6931471803691238 - x) + halvings * 1.9082149292705877e-10  # ln 2 in two parts
    memcpy(&pattern, &shifted, 8)
    pattern = (1023 - pattern) << 52
    memcpy(&power, &pattern, 8)
    r2 = r * r
    r4 = r2 * r2
    return power * (1 + (r + r2 * (1 / 2.0 + r * (1 / 6.0)) + r4 * (
        (1 / 24.0 + r * (1 / 120.0)) + r2 * (1 / 720.0 + r * (1 / 5040.0)) + r4 * (
            (1 / 40320.0 + r * (1 / 362880.0)) + r2 * (1 / 3628800.0 + r * (1 / 39916800.0))
            + r4 * (1 / 479001600.0)
        )
    )))


cdef inline double scaled(double weight, double factor) noexcept nogil:
    """Underflow must not turn a row into one of weight zero, which never comes back."""
    return max(weight * factor, DBL_MIN if weight > 0 else 0)


def raise_to_floor(double[::1] weights not None, double total, double factor):
    """Raise positive weights to machine epsilon of their total, and multiply all by a factor."""
    cdef double floor = total * DBL_EPSILON
    cdef Py_ssize_t i
    with nogil:
        for i in range(weights.shape[0]):
            weights[i] = max(weights[i], floor if weights[i] > 0 else 0) * factor


def weigh_mistakes(
    const double[::1] weights not None,
    const int32_t[::1] labels not None,
    const int32_t[::1] leaves not None,
    const int32_t[::1] votes not None,
    int32_t[::1] mistakes not None,
):
    """Mark the rows whose leaf votes wrongly. Return their weight, all weight and their number."""
    cdef Py_ssize_t block, i, j, n = weights.shape[0]
    cdef int32_t n_wrong = 0
    cdef int32_t voted[BLOCK]
    cdef Sum wrong, total
    with nogil:
        clear(&wrong)
        clear(&total)
        for block in range(count_blocks(n)):
            look_up(&votes[0], votes.shape[0], &leaves[block * BLOCK], block_size(block, n), voted)
            for j in range(block_size(block, n)):
                i = block * BLOCK + j
                mistakes[i] = voted[j] != labels[i]
                wrong.parts[j] += weights[i] * mistakes[i]
                total.parts[j] += weights[i]
                n_wrong += mistakes[i]
    return finish(&wrong), finish(&total), n_wrong


cdef inline void look_up(
    const int32_t* table, Py_ssize_t size, const int32_t* at, Py_ssize_t n, int32_t* found
) noexcept nogil:
    cdef Py_ssize_t j
    cdef int32_t first = table[0], second = table[size // 2], third = table[size - 1]
    if size == 3:  # as in a stump; this vectorises
        for j in range(n):
            found[j] = first if at[j] == 0 else second if at[j] == 1 else third
    else:
        for j in range(n):
            found[j] = table[at[j]]


def scale_by_mistake(
    double[::1] weights not None, const int32_t[::1] mistakes not None, double wrong, double right
):
    """Multiply each weight by one of the two factors. Return the new total."""
    cdef Py_ssize_t block, i, j, n = weights.shape[0]
    cdef Sum total
    with nogil:
        clear(&total)
        for block in range(count_blocks(n)):
            for j in range(block_size(block, n)):
                i = block * BLOCK + j
                weights[i] = scaled(weights[i], wrong if <double>mistakes[i] > 0 else right)
                total.parts[j] += weights[i]
    return finish(&total)


def scale_by_leaf(
    double[::1] weights not None,
    const int32_t[::1] labels not None,
    const int32_t[::1] leaves not None,
    const double[:, ::1] factors not None,
):
    """Multiply each weight by the factor for its leaf and class. Return the new total."""
    cdef Py_ssize_t block, i, j, n = weights.shape[0]
    cdef double found[BLOCK]
    cdef Sum total
    with nogil:
        clear(&total)
        for block in range(count_blocks(n)):
            for j in range(block_size(block, n)):
                found[j] = factors[leaves[block * BLOCK + j], labels[block * BLOCK + j]]
            for j in range(block_size(block, n)):
                i = block * BLOCK + j
                weights[i] = scaled(weights[i], found[j])
                total.parts[j] += weights[i]
    return finish(&total)


def weigh_losses(
    const double[::1] weights not None,
    const double[::1] y not None,
    const int32_t[::1] leaves not None,
    const double[::1] predictions not None,
    str loss,
    double[::1] losses not None,
):
    """Write each row's AdaBoost.R2 loss, in [0, 1]. Return their weighted sum, and the weight."""
    cdef Py_ssize_t block, i, j, n = weights.shape[0]
    cdef Loss kind = LOSSES[loss]
    cdef double largest = DBL_MIN, share
    cdef double found[BLOCK]
    cdef Sum error, total
    with nogil:
        clear(&error)
        for block in range(count_blocks(n)):
            for j in range(block_size(block, n)):
                found[j] = predictions[leaves[block * BLOCK + j]]
            for j in range(block_size(block, n)):
                i = block * BLOCK + j
                share = fabs(found[j] / 2 - y[i] / 2)
                losses[i] = share if weights[i] > 0 else 0
                error.parts[j] = max(losses[i], error.parts[j])
        for j in range(BLOCK):
            largest = max(error.parts[j], largest)
        clear(&error)
        clear(&total)
        for block in range(count_blocks(n)):
            for j in range(block_size(block, n)):
                i = block * BLOCK + j
                share = losses[i] / largest
                if kind == SQUARE:
                    share *= share
                elif kind == EXPONENTIAL:
                    share = 1 - decay(share)
                losses[i] = share
                error.parts[j] += weights[i] * share
                total.parts[j] += weights[i]
    return finish(&error), finish(&total)


def scale_by_loss(double[::1] weights not None, const double[::1] losses not None, double rate):
    """Multiply each weight by exp(-rate * (1 - loss)). Return the new total."""
    cdef Py_ssize_t block, i, j, n = weights.shape[0]
    cdef Sum total
    with nogil:
        clear(&total)
        for block in range(count_blocks(n)):
            for j in range(block_size(block, n)):
                i = block * BLOCK + j
                weights[i] = scaled(weights[i], decay(rate * (1 - losses[i])))
                total.parts[j] += weights[i]
    return finish(&total)
