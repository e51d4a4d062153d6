# The serving layout, which flatten.pyx builds and predictor.pyx walks.
#
# A value becomes a key: an integer of the same order, 32 bits wide for float32 and 64 for float64.
# Each feature that the trees use has a slot of keys in which NaN is the lowest key, and a twin
# slot, one bit higher, in which it is the highest. A split names the one that sends NaN its way.
#
# A node is two words as wide as a key. A split holds its threshold's key and a link, which is
# (distance to the left child) << slot_bits | slot. The right child follows the left one. A leaf
# holds a code for its value, never negative, and the link 0. Slot 0 is all zeros, so a step from
# a leaf stays there and needs no test.

from libc.stdint cimport int32_t, int64_t

ctypedef fused word:
    int32_t
    int64_t

cdef enum:
    # With more columns than this, a code below their number stands for a 1 in that column and
    # zeros elsewhere, and the table of values begins after those codes.
    FEW_COLUMNS = 4
