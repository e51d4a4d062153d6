# The tops of flat trees, in the form in which 32 rows can pass a split in one instruction.
#
# A tree's *top* is those of its splits, at most 255, that so many rows meet that it pays to apply
# them to all rows. Its *exits* are the nodes just below, numbered from left to right, and a row's
# place is one byte: the first exit that it can still reach.
#
# A value becomes a byte too, its rank among all the thresholds that the tops have for its feature.
# With more than 255 of those the feature has several *rank slots*, each for a range of them. As in
# flat_format.pxd, each has a twin in which NaN is highest, and rank slot 0 is all zeros.

from libc.stdint cimport int32_t, int64_t

cdef enum:
    MAX_TOP_SPLITS = 255
    MAX_PIVOTS = 24  # thresholds that every value is compared with, before a binary search


cdef struct TopStep:  # a split and its two children. Each byte is held four times over.
    # Of ranks. A split by a set or a score has no children, and instead minus its slot of keys and
    # whether it is by a set.
    int32_t slots[3]
    int32_t tests[3]  # the highest rank that goes left; or the flat node's own
    int32_t places[4]  # that rows go on to. The first is also that of the rows that it is for.


cdef struct Top:  # of one tree
    int64_t first_step  # parents come first
    int64_t first_exit
    int32_t n_steps
    int32_t depth_below  # the most splits between an exit and a leaf


cdef struct RankedFeature:
    int64_t first_threshold
    int32_t n_pivots
    int32_t stride  # from one pivot to the next: a power of two. The highest key fills up the last.
    int32_t slot  # of its keys
    int32_t first_rank_slot
    int32_t n_rank_slots


cdef struct Tops:
    const Top* of_trees
    const TopStep* steps
    const void* exits  # words: the leaves' codes if no split is below, or else positions
    const double* exit_values  # the same leaves' values, if they have one column
    const RankedFeature* features
    Py_ssize_t n_features
    const void* thresholds  # keys, in order for each feature
    int rank_bits  # of a rank slot's number, with its twin's bit
