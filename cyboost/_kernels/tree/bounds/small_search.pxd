# The search of a small node whose thresholds have been bounded by small_node.pxd.
#
# Under squared error with exact units, a bound is the split's gain but for rounding. A split whose
# bound is well ahead of all others has then won, and the node is not even prepared. Otherwise the
# exact search takes the candidates in order of bound, until none reaches the best gain.

from libc.stdint cimport int32_t, uint32_t

from cyboost._kernels.common.radix_sort cimport MISSING
from cyboost._kernels.common.simd cimport reduce_max_floats
from cyboost._kernels.tree.bounds.small_node cimport (
    ORDER_STEP,
    Candidate,
    SmallNodeBounds,
    TopCandidate,
    exclude_alike,
    top_candidate,
)
from cyboost._kernels.tree.bounds.small_rows cimport MAX_SMALL_ROWS, least_gain, small_bound_needed
from cyboost._kernels.tree.search.best_split cimport BestSplit, min_gain_to_match, reset_best
from cyboost._kernels.tree.search.column cimport NodeColumn, load_column
from cyboost._kernels.tree.search.exact cimport ExactSearch, search_ranks, start_feature
from cyboost._kernels.tree.split cimport Split
from cyboost._kernels.tree.stats.describe cimport prepare_for_search
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples


cdef inline uint32_t search_small_node(
    SmallNodeBounds* small,
    TopCandidate* top,
    NodeSamples* node,
    ExactSearch* search,
    NodeColumn* column,
) noexcept nogil:
    """Return the members that go left if the bounds settled the split, and otherwise 0."""
    cdef Candidate candidate = top_candidate(top)
    cdef int32_t priority, order, rank
    while candidate.bound >= small_bound_needed(&small.rows, search.best.min_gain):
        priority = exclude_alike(small, candidate.one_side, top)
        order = <uint32_t>priority // ORDER_STEP
        load_column(column, small.packed, node, small.slots.drawn[order], NULL, 0)
        rank = column.ranks[<uint32_t>priority % MAX_SMALL_ROWS]
        if not node.is_prepared:
            if is_well_ahead(small, candidate.bound, reduce_max_floats(top.bound), &search.best):
                write_split(&search.best.split, node, column, priority)
                return left_side(small.members, candidate.one_side, &search.best.split, column)
            prepare_for_search(node)
            reset_best(&search.best, node)
        start_feature(search, column.feature, order)
        search_ranks(search, column, rank, rank)
        candidate = top_candidate(top)
    return 0


cdef inline void split_pair(
    BestSplit* best, const NodeSamples* node, const NodeColumn* column
) noexcept nogil:
    """Part two rows by the first feature that varies. They may be leaves, and lose all variance."""
    write_split(&best.split, node, column, <uint32_t>column.ranks[1] < <uint32_t>column.ranks[0])
    best.min_gain = min_gain_to_match(best, node.squares)


cdef inline bint is_well_ahead(
    const SmallNodeBounds* small, float bound, float next_bound, BestSplit* best
) noexcept nogil:
    """Whether no rounding, of the bounds or of the proxies, could put the next split first."""
    best.min_gain = least_gain(&small.rows, bound)
    return (
        next_bound < 0.999 * best.min_gain * small.rows.bound_per_gain
        and best.min_gain > 1e4 * best.proxy_error
    )


cdef inline bint rank_goes_left(int32_t rank, const Split* split) noexcept nogil:
    return split.missing_left if rank == MISSING else rank <= split.rank


cdef inline void write_split(
    Split* split, const NodeSamples* node, const NodeColumn* column, uint32_t priority
) noexcept nogil:
    """Its `left_count` is left to the partition, unless rows count by their weights."""
    cdef Py_ssize_t i
    split.feature, split.order = column.feature, priority // ORDER_STEP
    split.rank, split.left_levels = column.ranks[priority % MAX_SMALL_ROWS], 0
    split.has_missing = column.has_missing
    split.missing_left = priority % ORDER_STEP >= MAX_SMALL_ROWS
    split.left_count = 0
    for i in range(node.size if node.bag.repeats else 0):
        split.left_count += node.weights[i] * rank_goes_left(column.ranks[i], split)


cdef inline uint32_t left_side(
    uint32_t members, uint32_t one_side, const Split* split, const NodeColumn* column
) noexcept nogil:
    cdef bint has_first_row = one_side & members & -members != 0
    cdef bint is_left = has_first_row == rank_goes_left(column.ranks[0], split)
    return one_side if is_left else one_side ^ members
