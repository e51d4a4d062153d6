"""The passes over all rows that end a boosting round: the weighted error, then the new weights.

A base estimator's output is a table with one line a leaf, and each row's leaf. Weights keep any
total. A sum has the same bits at any vector width and on any number of threads: it runs in
BLOCK_ROWS interleaved parts within each span of rows, and the spans are added in order.
"""

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport address_of
from cyboost._kernels.common.exp_log cimport exp_negative
from cyboost._kernels.common.interrupt cimport InterruptCheck, new_interrupt_check
from cyboost._kernels.common.spin_pool cimport (
    SPAN,
    SpinPool,
    as_pool,
    count_spans,
    parallel_for_spans,
)

cdef enum:
    BLOCK_ROWS = 64

cdef enum Loss:
    LINEAR
    SQUARE
    EXPONENTIAL

LOSSES = {"linear": LINEAR, "square": SQUARE, "exponential": EXPONENTIAL}


cdef struct PartialSums:  # what a pass gathers, by place in a block
    double total[BLOCK_ROWS]  # of the weights
    double error[BLOCK_ROWS]
    double largest[BLOCK_ROWS]
    Py_ssize_t count


cdef struct PassSums:
    double total
    double error
    double largest
    Py_ssize_t count


cdef struct RowPass:  # `step` does one block, and reads only the fields that it needs
    void (*step)(const RowPass*, Py_ssize_t start, Py_ssize_t size, PartialSums*) noexcept nogil
    Py_ssize_t n_rows
    PassSums* by_span
    double* weights
    const int32_t* labels
    const double* y
    const int32_t* leaves
    const int32_t* votes  # by leaf
    Py_ssize_t n_leaves
    const double* table  # by leaf, or by leaf and class
    Py_ssize_t n_classes
    int32_t* mistakes
    double* losses
    Loss loss
    double floor
    double factor
    double right_factor


cdef Py_ssize_t pass_span(void* context, Py_ssize_t span, Py_ssize_t thread) noexcept nogil:
    """The task that takes one span of rows through the pass."""
    cdef const RowPass* p = <RowPass*>context
    cdef Py_ssize_t j, start = span * SPAN, stop = min(start + SPAN, p.n_rows)
    cdef PassSums sums = PassSums(0, 0, 0, 0)
    cdef PartialSums partial
    memset(&partial, 0, sizeof(PartialSums))
    while start < stop:
        p.step(p, start, min(stop - start, <Py_ssize_t>BLOCK_ROWS), &partial)
        start += BLOCK_ROWS
    for j in range(BLOCK_ROWS):
        add_sums(&sums, PassSums(partial.total[j], partial.error[j], partial.largest[j], 0))
    sums.count = partial.count
    p.by_span[span] = sums
    return SPAN


cdef inline void add_sums(PassSums* sums, PassSums more) noexcept nogil:
    sums.total += more.total
    sums.error += more.error
    sums.largest = max(sums.largest, more.largest)
    sums.count += more.count


cdef PassSums run_pass(RowPass* p, pool_state, const double[::1] weights) except *:
    """Take all rows through the pass, and return what it has summed."""
    cdef SpinPool* pool = as_pool(pool_state)
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    cdef PassSums sums = PassSums(0, 0, 0, 0)
    cdef Py_ssize_t span, n_spans = count_spans(weights.shape[0])
    span_sums = bytearray(n_spans * sizeof(PassSums))
    p.weights, p.n_rows = <double*>&weights[0], weights.shape[0]
    p.by_span = <PassSums*>address_of(span_sums)
    with nogil:
        parallel_for_spans(pool, pass_span, p, p.n_rows, &interrupt)
    for span in range(n_spans):
        add_sums(&sums, p.by_span[span])
    return sums


cdef inline double scaled(double weight, double factor) noexcept nogil:
    """weight * factor, kept from underflowing to zero, from which a row would never come back."""
    return max(weight * factor, DBL_MIN if weight > 0 else 0)


def raise_to_floor(pool_state, double[::1] weights not None, double total, double factor):
    """Raise positive weights to machine epsilon of their total, and multiply all by a factor."""
    cdef RowPass p
    p.step, p.floor, p.factor = raise_block, total * DBL_EPSILON, factor
    run_pass(&p, pool_state, weights)


cdef void raise_block(
    const RowPass* p, Py_ssize_t start, Py_ssize_t size, PartialSums* _
) noexcept nogil:
    cdef double* weights = p.weights + start
    cdef double floor = p.floor, factor = p.factor
    cdef Py_ssize_t j
    for j in range(size):
        weights[j] = max(weights[j], floor if weights[j] > 0 else 0) * factor


def weigh_mistakes(
    pool_state,
    const double[::1] weights not None,
    const int32_t[::1] labels not None,
    const int32_t[::1] leaves not None,
    const int32_t[::1] votes not None,
    int32_t[::1] mistakes not None,
):
    """Mark the rows whose leaf votes wrongly. Return their weight, all weight and their number."""
    cdef RowPass p
    p.step, p.labels, p.leaves, p.mistakes = mark_block, &labels[0], &leaves[0], &mistakes[0]
    p.votes, p.n_leaves = &votes[0], votes.shape[0]
    cdef PassSums sums = run_pass(&p, pool_state, weights)
    return sums.error, sums.total, sums.count


cdef void mark_block(
    const RowPass* p, Py_ssize_t start, Py_ssize_t size, PartialSums* partial
) noexcept nogil:
    cdef const double* weights = p.weights + start
    cdef const int32_t* labels = p.labels + start
    cdef int32_t* mistakes = p.mistakes + start
    cdef int32_t voted[BLOCK_ROWS]
    cdef int32_t count = 0, wrong
    cdef Py_ssize_t j
    look_up(p.votes, p.n_leaves, p.leaves + start, size, voted)
    for j in range(size):
        mistakes[j] = wrong = voted[j] != labels[j]
        partial.error[j] += weights[j] * wrong
        partial.total[j] += weights[j]
        count += wrong
    partial.count += count


cdef inline void look_up(
    const int32_t* table, Py_ssize_t size, const int32_t* at, Py_ssize_t n, int32_t* found
) noexcept nogil:
    """Set found[j] to table[at[j]]."""
    cdef Py_ssize_t j
    cdef int32_t first = table[0], second = table[size // 2], third = table[size - 1]
    if size == 3:  # as in a stump; this vectorises
        for j in range(n):
            found[j] = first if at[j] == 0 else second if at[j] == 1 else third
    else:
        for j in range(n):
            found[j] = table[at[j]]


def scale_by_mistake(
    pool_state,
    double[::1] weights not None,
    int32_t[::1] mistakes not None,
    double wrong,
    double right,
):
    """Multiply each weight by one of the two factors. Return the new total."""
    cdef RowPass p
    p.step, p.mistakes, p.factor, p.right_factor = scale_mistake_block, &mistakes[0], wrong, right
    return run_pass(&p, pool_state, weights).total


cdef void scale_mistake_block(
    const RowPass* p, Py_ssize_t start, Py_ssize_t size, PartialSums* partial
) noexcept nogil:
    cdef double* weights = p.weights + start
    cdef const int32_t* mistakes = p.mistakes + start
    cdef double wrong = p.factor, right = p.right_factor
    cdef Py_ssize_t j
    for j in range(size):
        weights[j] = scaled(weights[j], wrong if <double>mistakes[j] > 0 else right)
        partial.total[j] += weights[j]


def scale_by_leaf(
    pool_state,
    double[::1] weights not None,
    const int32_t[::1] labels not None,
    const int32_t[::1] leaves not None,
    const double[:, ::1] factors not None,
):
    """Multiply each weight by the factor for its leaf and class. Return the new total."""
    cdef RowPass p
    p.step, p.labels, p.leaves = scale_leaf_block, &labels[0], &leaves[0]
    p.table, p.n_classes = &factors[0, 0], factors.shape[1]
    return run_pass(&p, pool_state, weights).total


cdef void scale_leaf_block(
    const RowPass* p, Py_ssize_t start, Py_ssize_t size, PartialSums* partial
) noexcept nogil:
    cdef double* weights = p.weights + start
    cdef double found[BLOCK_ROWS]
    cdef Py_ssize_t j
    for j in range(size):
        found[j] = p.table[p.leaves[start + j] * p.n_classes + p.labels[start + j]]
    for j in range(size):
        weights[j] = scaled(weights[j], found[j])
        partial.total[j] += weights[j]


def weigh_losses(
    pool_state,
    const double[::1] weights not None,
    const double[::1] y not None,
    const int32_t[::1] leaves not None,
    const double[::1] predictions not None,
    str loss,
    double[::1] losses not None,
):
    """Write each row's AdaBoost.R2 loss, in [0, 1]. Return their weighted sum, and the weight."""
    cdef RowPass p
    p.step, p.y, p.leaves, p.table = measure_errors, &y[0], &leaves[0], &predictions[0]
    p.losses, p.loss = &losses[0], LOSSES[loss]
    p.factor = max(run_pass(&p, pool_state, weights).largest, DBL_MIN)
    p.step = weigh_errors
    cdef PassSums sums = run_pass(&p, pool_state, weights)
    return sums.error, sums.total


cdef void measure_errors(
    const RowPass* p, Py_ssize_t start, Py_ssize_t size, PartialSums* partial
) noexcept nogil:
    """Write half of each absolute error, which cannot overflow, and find the largest."""
    cdef const double* weights = p.weights + start
    cdef const double* y = p.y + start
    cdef double* losses = p.losses + start
    cdef double found[BLOCK_ROWS]
    cdef double error
    cdef Py_ssize_t j
    for j in range(size):
        found[j] = p.table[p.leaves[start + j]]
    for j in range(size):
        error = fabs(found[j] / 2 - y[j] / 2)
        losses[j] = error = error if weights[j] > 0 else 0
        partial.largest[j] = max(error, partial.largest[j])


cdef void weigh_errors(
    const RowPass* p, Py_ssize_t start, Py_ssize_t size, PartialSums* partial
) noexcept nogil:
    """Turn those errors into losses, and sum them by weight."""
    cdef const double* weights = p.weights + start
    cdef double* losses = p.losses + start
    cdef double largest = p.factor
    cdef Py_ssize_t j
    for j in range(size):  # these loops vectorise only apart
        losses[j] /= largest
    if p.loss == SQUARE:
        for j in range(size):
            losses[j] *= losses[j]
    elif p.loss == EXPONENTIAL:
        for j in range(size):
            losses[j] = 1 - exp_negative(losses[j])
    for j in range(size):
        partial.error[j] += weights[j] * losses[j]
        partial.total[j] += weights[j]


def scale_by_loss(
    pool_state, double[::1] weights not None, double[::1] losses not None, double rate
):
    """Multiply each weight by exp(-rate * (1 - loss)). Return the new total."""
    cdef RowPass p
    p.step, p.losses, p.factor = scale_loss_block, &losses[0], rate
    return run_pass(&p, pool_state, weights).total


cdef void scale_loss_block(
    const RowPass* p, Py_ssize_t start, Py_ssize_t size, PartialSums* partial
) noexcept nogil:
    cdef double* weights = p.weights + start
    cdef const double* losses = p.losses + start
    cdef double rate = p.factor
    cdef Py_ssize_t j
    for j in range(size):
        weights[j] = scaled(weights[j], exp_negative(rate * (1 - losses[j])))
        partial.total[j] += weights[j]
