# The serving layout, which layout.pyx builds and predict.pyx walks.
#
# A value becomes a key: an integer of the same order, 32 bits wide for float32 and 64 for float64.
# Each feature that the trees use has a slot of keys in which NaN is the lowest key, and a twin
# slot, one bit higher, in which it is the highest. A split names the one that sends NaN its way.
#
# A node is two words as wide as a key. A split holds its threshold's key and a link, which is
# (distance to the left child) << slot_bits | slot. The right child follows the left one. A leaf
# holds a code for its value, never negative, and the link 0. Slot 0 is all zeros, so a step from
# a leaf stays there and needs no test.

from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t
from libc.string cimport memcpy

ctypedef fused word:
    int32_t
    int64_t

cdef enum:
    # With more columns than this, a code below their number stands for a 1 in that column and
    # zeros elsewhere, and the table of values begins after those codes.
    FEW_COLUMNS = 4


cdef inline int32_t narrow_key(float value) noexcept nogil:
    """Both zeros have the key 0, and a NaN's lies beyond that of an infinity."""
    cdef int32_t bits
    memcpy(&bits, &value, sizeof(bits))
    return ((bits & <int32_t>INT32_MAX) ^ (bits >> 31)) - (bits >> 31)


cdef inline int32_t threshold_key(double threshold) noexcept nogil:
    """Rounded down, which sends every float32 the same way."""
    cdef float rounded = <float>threshold
    return narrow_key(rounded) - (rounded > threshold)


cdef inline int64_t wide_key(double value) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return ((bits & <int64_t>INT64_MAX) ^ (bits >> 63)) - (bits >> 63)
