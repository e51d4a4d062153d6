# The flat format in which trees are kept for prediction. flatten.pyx builds it.
#
# A value becomes a key: an integer of the same order, 32 bits wide for float32 and 64 for float64.
# Each feature that the trees use has a slot of keys in which NaN is the lowest key, and a twin
# slot, one bit higher, in which it is the highest. A split names the one that sends NaN its way,
# so a step is one comparison of integers.
#
# A node is two words as wide as a key. A split holds its threshold's key and a link, which is
# (distance to the left child) << slot_bits | slot. The right child follows the left one. A leaf
# holds a code for its value, never negative, and the link 0. Slot 0 is all zeros, so a step from
# a leaf stays there and needs no test.
#
# Splits on levels have slots of their own, after the others. A split by a set that fits 32 bits
# holds those, and its slot holds the row's bit. Any other holds the number of a TableSplit, and its
# slot holds the row's code.
#
# If each tree has only a few tables, it is quicker to look all rows up before they enter it. The
# first slots then hold the present tree's scores, and its splits compare those like any values.

from libc.stdint cimport int32_t, int64_t

ctypedef fused word:
    int32_t
    int64_t

cdef enum:
    CHUNK_ROWS = 128  # that meet a tree together
    # With more columns than this, a code below their number stands for a 1 in that column and
    # zeros elsewhere, and the table of values begins after those codes.
    MAX_UNROLLED_WIDTH = 4
    LAST_BIT = 31  # of a set. It stands for all higher codes too, and for NaN.


cdef struct TableSplit:
    int64_t start  # of its table among the scores, or BY_SET or BY_HASH
    int32_t n_levels
    int32_t missing_left
    double threshold


cdef struct ScoreSlot:  # of one tree
    int64_t start  # of its table among the scores
    int32_t n_levels
    int32_t code_slot


cdef struct FlatTrees:
    const void* nodes
    Py_ssize_t n_trees
    const int64_t* roots  # and, last, the number of nodes
    Py_ssize_t depth  # of the deepest
    Py_ssize_t n_used  # slots, besides slot 0
    Py_ssize_t last_score_slot
    Py_ssize_t last_value_slot
    Py_ssize_t last_set_slot
    const int32_t* features  # slot s holds features[s - 1]
    const int32_t* slots  # by feature, that of its value; 0 if it has none
    int slot_bits
    const TableSplit* table_splits  # NULL if there are none
    const ScoreSlot* score_slots  # [tree][slot - 1]; without a code slot, if it is not used
    const int32_t* scores
