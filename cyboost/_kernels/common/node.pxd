# A fitted node, which mirrors _model.trees.NODE, and the rule that routes a value through it.
#
# Code that compares vectors of ranks or of ordered integers cannot call `goes_left`. It gives a
# missing value the lowest or the highest integer instead: see tree/partition.pxd, tree/bounds/ and
# predict/flat_format.pxd.

from libc.stdint cimport int32_t

cdef enum:
    NO_CHILD = -1
    NO_FEATURE = -2  # also a leaf's threshold
    BY_VALUE = 0
    BY_SET = -1
    BY_HASH = -2


cdef struct Node:
    int32_t left  # children count from their tree's root, and come after their parent
    int32_t right
    int32_t feature
    int32_t missing_left
    double threshold
    int32_t table  # BY_VALUE, unless it splits levels: see levels.pxd
    int32_t n_samples
    double impurity
    double weight


cdef inline Node new_leaf(int32_t n_samples) noexcept nogil:
    return Node(NO_CHILD, NO_CHILD, NO_FEATURE, False, NO_FEATURE, BY_VALUE, n_samples, 0, 0)


cdef inline bint goes_left(double value, double threshold, bint missing_left) noexcept nogil:
    return (value <= threshold) | ((value != value) & missing_left)
