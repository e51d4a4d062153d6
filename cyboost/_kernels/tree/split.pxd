# One way to split a node.

from libc.stdint cimport int32_t, uint64_t

from cyboost._kernels.gain.split_rules cimport SearchOrder

cdef enum:
    NO_SPLIT = -1


cdef struct Split:
    int32_t feature  # or NO_SPLIT
    int32_t order  # the feature's place among those drawn for the node
    int32_t rank  # ranks up to this one go left
    bint has_missing  # in this node
    bint missing_left
    double threshold  # if it was drawn at random; the others follow from the partition
    uint64_t left_levels  # of a split by sets, as bits by code; otherwise 0
    uint64_t present_levels
    double left_count
    double left_value  # only under monotonic constraints
    double right_value


cdef inline SearchOrder search_order(const Split* split) noexcept nogil:
    return SearchOrder(split.order, split.missing_left, split.rank)
