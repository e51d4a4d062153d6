# The two conventions of scikit-learn that the tree builder and the stump search must both follow.

from libc.stdint cimport int32_t, int64_t


cdef struct SearchOrder:  # a split's place in scikit-learn's search
    int32_t feature_order  # how many features were drawn up to and including this one
    bint missing_left
    int32_t position  # any number that rises with the threshold


cdef inline bint wins_tie(SearchOrder a, SearchOrder b) noexcept nogil:
    """Whether `a` is tried before `b`, and so is kept if their scores are equal."""
    if a.feature_order != b.feature_order:
        return a.feature_order < b.feature_order
    if a.missing_left != b.missing_left:
        return b.missing_left
    return a.position < b.position


cdef inline bint default_missing_left(int64_t n_left, int64_t n_rows) noexcept nogil:
    """Where NaN goes if the node's rows had none: to the child with more rows, or else right."""
    return 2 * n_left > n_rows
