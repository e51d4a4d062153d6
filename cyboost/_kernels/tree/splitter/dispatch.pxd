# The way into this folder, which alone knows all the searches: send a node to the right one.
#
# Which of them a fit uses follows from the storage of X, the kind of threshold and the criterion.
# All find the same split, to the bit.

from libc.stdint cimport int32_t, uint32_t

from cyboost._kernels.data.ranked_matrix cimport DENSE_RANKED, PACKED_VALUES, SPARSE
from cyboost._kernels.gain.criterion cimport ABSOLUTE_ERROR
from cyboost._kernels.random.feature_sampler cimport reset_sampler, start_node_draw
from cyboost._kernels.tree.bounds.kept_histograms cimport start_tree
from cyboost._kernels.tree.bounds.median_grid cimport start_grid
from cyboost._kernels.tree.bounds.small_rows cimport MAX_SMALL_ROWS, has_exact_units
from cyboost._kernels.tree.bounds.subtree cimport Members, can_inherit, members_among
from cyboost._kernels.tree.constant_features cimport forget_constants
from cyboost._kernels.tree.frontier cimport OpenNode
from cyboost._kernels.tree.search.best_split cimport reset_best
from cyboost._kernels.tree.search.column cimport NOT_LOADED, load_column, rank_column
from cyboost._kernels.tree.search.level_sets cimport rank_by_set, start_sets
from cyboost._kernels.tree.search.random_thresholds cimport load_values, rank_by_side, rank_floats
from cyboost._kernels.tree.search.sparse cimport (
    densify,
    find_ranks,
    start_sparse_node,
    start_sparse_tree,
)
from cyboost._kernels.tree.split cimport Split
from cyboost._kernels.tree.splitter.best cimport (
    bounds_may_settle,
    search_in_subtree,
    search_ranked,
    search_sparse,
    search_unranked,
)
from cyboost._kernels.tree.splitter.random cimport search_packed_values, search_random
from cyboost._kernels.tree.splitter.sets cimport search_sets
from cyboost._kernels.tree.splitter.stages cimport Splitter
from cyboost._kernels.tree.stats.describe cimport prepare_for_search


cdef inline void start_splitting(
    Splitter* s, const int32_t* rows, Py_ssize_t n_rows, uint32_t seed
) noexcept nogil:
    """Start on a tree of these rows."""
    reset_sampler(&s.sampler, seed)
    forget_constants(&s.constant_test)
    if s.lasting.X != NULL:
        start_tree(&s.lasting.store, n_rows)
    if s.X.storage == SPARSE:
        start_sparse_tree(&s.sparse, rows, n_rows)


cdef inline int find_split(Splitter* s, const OpenNode* current) except -1 nogil:
    """Leave an impure node's best split in `exact.best`."""
    s.node.is_counted = (
        s.reads_counts
        and s.node.bag.is_tagged
        and (s.node.size > MAX_SMALL_ROWS or has_exact_units(s.node))
    )
    s.work.counted_nodes += s.node.is_counted
    if not bounds_may_settle(s):
        prepare_for_search(s.node)
    start_node_draw(&s.sampler, current.n_constant)
    s.constant_test.stop = 0 if s.node.rules.max_leaf_nodes else current.stop
    reset_best(&s.exact.best, s.node)
    s.column.feature, s.members, s.left_members = NOT_LOADED, 0, 0
    if s.X.storage == SPARSE:
        start_sparse_node(&s.sparse, &s.sampler)
        s.work.sparse_nodes += 1
    if s.node.rules.criterion == ABSOLUTE_ERROR:
        start_grid(&s.medians.grid)
    if s.X.storage == PACKED_VALUES:
        search_packed_values(s)
    elif s.node.rules.random_thresholds:
        search_random(s)
    elif can_inherit(&s.subtree, s.node, &current.members):
        search_in_subtree(s, &current.members)
    elif s.X.storage == DENSE_RANKED:
        search_ranked(s)
    elif s.X.storage == SPARSE:
        return search_sparse(s)
    else:
        return search_unranked(s)
    return search_sets(s) if s.nominal.n_levels != NULL and start_sets(&s.sets) else 0


cdef inline Members divide_members(
    const Splitter* s, const int32_t* left_rows, Py_ssize_t n_left
) noexcept nogil:
    """Return the members of the left child of the node just searched, and of its sibling."""
    cdef uint32_t left = s.left_members & s.members
    if s.members and not left and s.node.size > 2:
        left = members_among(&s.subtree, s.members, left_rows, n_left)
    return Members(left, s.members ^ left, s.subtree.number)


cdef inline const int32_t* ranks_for_split(Splitter* s, const Split* split) noexcept nogil:
    """Return the ranks by which this split of the node just searched divides its rows."""
    if split.left_levels:
        rank_by_set(&s.sets, split, s.column.ranks)
        return s.column.ranks
    if s.column.feature == split.feature:
        return s.column.ranks
    if s.X.storage == DENSE_RANKED:
        load_column(&s.column, &s.X.packed, s.node, split.feature, NULL, 0)
        return s.column.ranks
    if s.values.are_floats:
        rank_floats(
            &s.values, split.feature, s.best_values, split.threshold, split.missing_left, &s.column
        )
    elif s.node.rules.random_thresholds:
        load_values(&s.values, &s.sparse, split.feature)
        rank_by_side(&s.values, split.threshold, split.missing_left, &s.sparse, &s.column)
    elif s.X.storage == SPARSE:
        find_ranks(&s.sparse, split.feature)
    else:
        rank_column(&s.column, &s.ranker, &s.X.values, s.node, split.feature)
    if s.X.storage == SPARSE:
        densify(&s.sparse, s.column.ranks)
    return s.column.ranks
