# What the slots of the current path have gained and lost against a background, for each row.
#
# A leaf's *shares* are what each slot gets of its value. They are sums of weights that have been
# rounded so that all such sums are exact, and so they do not depend on how they are gathered.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport allocate, new_doubles, new_ints
from cyboost._kernels.common.simd cimport DOUBLE_LANES, load_doubles, splat_doubles, store_doubles
from cyboost._kernels.inspect.path cimport PathStep
from cyboost._kernels.inspect.row_block cimport RowBlock, sums_of

cdef enum:
    OCTET = 8  # slots that are worked on together: a byte of a pattern, and a cache line of shares


cdef struct Weights:  # for a row that fails c conditions and a background row that fails a
    const double* gains  # at a * stride + c: of each slot that the background row fails
    const double* costs  # the same, of each that the row fails
    Py_ssize_t stride
    double divisor  # of a leaf's value: the size of the background, times the weights' unit
    const double* bits  # of each byte, as an octet of zeros and ones


cdef struct LeafValues:  # those that are not zero, as most classes' are
    Py_ssize_t width, size
    int32_t* outputs
    double* values  # over the weights' divisor


cdef struct SlotSums:
    Py_ssize_t capacity, n_octets
    double* pending  # by output, octet, row and slot, until the path gives up the slot
    uint8_t* is_pending  # by output and slot


cdef inline Py_ssize_t n_octets_for(Py_ssize_t n_slots) noexcept nogil:
    return (n_slots + OCTET - 1) // OCTET


cdef inline SlotSums new_slot_sums(
    list arena, Py_ssize_t capacity, Py_ssize_t n_octets, Py_ssize_t width
) except *:
    cdef Py_ssize_t size = width * n_octets * OCTET
    return SlotSums(
        capacity, n_octets, new_doubles(arena, size * capacity), <uint8_t*>allocate(arena, size, 1)
    )


cdef inline void add_scaled(double* total, double scale, const double* octet) noexcept nogil:
    cdef Py_ssize_t i, at
    for i in range(OCTET // DOUBLE_LANES):
        at = i * DOUBLE_LANES
        store_doubles(
            total + at, load_doubles(total + at) + splat_doubles(scale) * load_doubles(octet + at)
        )


cdef inline void move_octet(double* source, double* target) noexcept nogil:
    """Leave zeros behind."""
    cdef Py_ssize_t i
    for i in range(OCTET // DOUBLE_LANES):
        store_doubles(target + i * DOUBLE_LANES, load_doubles(source + i * DOUBLE_LANES))
        store_doubles(source + i * DOUBLE_LANES, splat_doubles(0))


cdef inline double* pending_of(
    const SlotSums* sums, Py_ssize_t output, Py_ssize_t octet
) noexcept nogil:
    return sums.pending + (output * sums.n_octets + octet) * sums.capacity * OCTET


cdef inline LeafValues new_leaf_values(list arena, Py_ssize_t width) except *:
    return LeafValues(width, 0, new_ints(arena, width), new_doubles(arena, width))


cdef inline bint read_leaf(
    LeafValues* leaf, const double* values, const Weights* weights, SlotSums* sums,
    Py_ssize_t n_octets,
) noexcept nogil:
    """List a leaf's values, and mark the sums that they add to. Return whether there are any."""
    cdef Py_ssize_t output, at, octet, size = 0
    for output in range(leaf.width):
        leaf.outputs[size] = output
        size += values[output] != 0
    leaf.size = size
    for at in range(size):
        output = leaf.outputs[at]
        leaf.values[at] = values[output] / weights.divisor
        for octet in range(n_octets):
            memset(sums.is_pending + (output * sums.n_octets + octet) * OCTET, True, OCTET)
    return size > 0


cdef inline void add_to_expected(
    const LeafValues* leaf, const double* values, double reach, double* expected
) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(leaf.size):
        expected[leaf.outputs[at]] += reach * values[leaf.outputs[at]]


cdef inline void settle(
    SlotSums* sums, const PathStep* step, RowBlock* block, Py_ssize_t first_row, Py_ssize_t n_rows
) noexcept nogil:
    """Move what a slot has collected to its feature, before another feature takes the slot.

    The sums are those of the block's rows from `first_row` on.
    """
    cdef Py_ssize_t output, row, column = block.column_of[step.split.feature]
    cdef size_t slot = step.slot
    cdef uint8_t* is_pending
    cdef double* pending
    cdef double* total
    for output in range(block.width):
        is_pending = sums.is_pending + output * sums.n_octets * OCTET + slot
        if is_pending[0]:
            is_pending[0] = False
            pending = pending_of(sums, output, slot // OCTET) + slot % OCTET
            total = sums_of(block, column, output) + first_row
            for row in range(n_rows):
                total[row] += pending[row * OCTET]
                pending[row * OCTET] = 0
