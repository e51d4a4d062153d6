# The best of all thresholds, for each storage of X.

from libc.stdint cimport int32_t

from cyboost._kernels.common.checks cimport DEBUG
from cyboost._kernels.common.interrupt cimport check_interrupt
from cyboost._kernels.random.feature_sampler cimport draw_all_at_once, next_feature, record_feature
from cyboost._kernels.tree.bounds.bin_search cimport BinBounds, search_bins
from cyboost._kernels.tree.bounds.large_node cimport bound_bins
from cyboost._kernels.tree.bounds.lasting_bins cimport bound_lasting_bins, provide_histogram
from cyboost._kernels.tree.bounds.small_node cimport TopCandidate, bound_small_node, is_small
from cyboost._kernels.tree.bounds.small_rows cimport has_exact_units
from cyboost._kernels.tree.bounds.small_search cimport search_small_node, split_pair
from cyboost._kernels.tree.bounds.sparse_columns cimport ABSENT, bound_columns, column_bounds_pay
from cyboost._kernels.tree.bounds.subtree cimport (
    Members,
    bound_members,
    compare_pair,
    order_slots,
    start_subtree,
    varying_features,
)
from cyboost._kernels.tree.bounds.tile cimport assign_slots
from cyboost._kernels.tree.bounds.verify cimport has_budget, verify_bins, verify_small_node
from cyboost._kernels.tree.search.column cimport load_column, rank_column
from cyboost._kernels.tree.search.level_sets cimport start_sets
from cyboost._kernels.tree.search.sparse cimport find_ranks
from cyboost._kernels.tree.splitter.draw cimport (
    draw_ranked_columns,
    draw_ranked_features,
    next_present_feature,
)
from cyboost._kernels.tree.splitter.stages cimport (
    Splitter,
    first_split_wins,
    may_bound,
    scan_cost,
    search_feature,
)
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples


cdef inline bint bounds_may_settle(Splitter* s) noexcept nogil:
    """Whether each bound will be nearly the gain of a split that the rules allow."""
    cdef const NodeSamples* node = s.node
    return (
        s.trusts_bounds
        and is_small(node)
        and may_bound(s)
        and has_exact_units(node)
        and not (node.bag.repeats and node.rules.min_samples_leaf > 1)
        and not (s.nominal.n_levels != NULL and start_sets(&s.sets))
    )


cdef inline int search_ranked(Splitter* s) except -1 nogil:
    cdef Py_ssize_t order, n_drawn
    if s.lasting.X != NULL:
        provide_histogram(&s.lasting)
        s.constant_test.store, s.constant_test.histogram = &s.lasting.store, s.lasting.histogram
    n_drawn = draw_ranked_features(s) if s.nominal.next_columns == NULL else draw_ranked_columns(s)
    s.n_drawn = n_drawn
    if n_drawn and first_split_wins(s.node):
        return search_pair(s)
    if n_drawn and may_bound(s):
        return branch_and_bound(s, n_drawn)
    for order in range(n_drawn):
        load_column(&s.column, &s.X.packed, s.node, s.drawn[order], NULL, 0)
        search_feature(s, s.drawn[order], order)
        check_interrupt(s.interrupt, scan_cost(s, s.node.size))
    return 0


cdef inline int search_pair(Splitter* s) except -1 nogil:
    load_column(&s.column, &s.X.packed, s.node, s.drawn[0], NULL, 0)
    if s.node.is_prepared:
        return search_feature(s, s.drawn[0], 0)
    if s.node.rules.min_samples_leaf == 1:
        split_pair(&s.exact.best, s.node, &s.column)
    return 0


cdef inline int branch_and_bound(Splitter* s, Py_ssize_t n_drawn) except -1 nogil:
    cdef const BinBounds* bins = &s.large.bins
    if s.lasting.histogram != NULL:
        bound_lasting_bins(&s.lasting, n_drawn)
        bins = &s.lasting.bins
    else:
        assign_slots(&s.slots, n_drawn, s.X.values.n_features)
        if is_small(s.node):
            return search_small(s)
        bound_bins(&s.large, s.interrupt)
    if DEBUG and has_budget(&s.verifier):
        verify_bins(&s.verifier, bins)
    return search_bins(bins, &s.exact, &s.column, s.interrupt)


cdef inline int search_small(Splitter* s) except -1 nogil:
    """Bound a small node from its ranks, and make it the root of a subtree if it can be one."""
    cdef bint is_root = s.subtree.table != NULL and s.node.one_sum and has_exact_units(s.node)
    cdef TopCandidate top
    bound_small_node(&s.small, s.subtree.table if is_root else NULL, &top)
    if is_root:
        start_subtree(&s.subtree, s.node)
        s.members = s.small.members
    s.work.small_nodes += 1
    return search_candidates(s, &top)


cdef inline int search_in_subtree(Splitter* s, const Members* members) except -1 nogil:
    cdef TopCandidate top
    s.members = members.own
    if s.node.size == 2:
        compare_pair(&s.subtree, members.own)
    else:
        bound_members(&s.subtree, members, &top)
    draw_all_at_once(&s.sampler, varying_features(&s.subtree), s.drawn, NULL)
    s.n_drawn = s.sampler.n_varying
    s.work.subtree_nodes += 1
    if s.n_drawn == 0:
        return 0
    if s.node.size == 2:
        return search_pair(s)
    order_slots(&s.subtree, s.n_drawn)
    return search_candidates(s, &top)


cdef inline int search_candidates(Splitter* s, TopCandidate* top) except -1 nogil:
    cdef Py_ssize_t n_cells = s.node.size * s.n_drawn
    if DEBUG and has_budget(&s.verifier):
        verify_small_node(&s.verifier, &s.small, s.X, s.node)
    s.left_members = search_small_node(&s.small, top, s.node, &s.exact, &s.column)
    s.work.bins_bounded += n_cells
    return check_interrupt(s.interrupt, n_cells)


cdef inline int search_unranked(Splitter* s) except -1 nogil:
    cdef int32_t feature = next_feature(&s.sampler)
    cdef bint varies
    s.work.unranked_nodes += 1
    while feature >= 0:
        varies = rank_column(&s.column, &s.ranker, &s.X.values, s.node, feature)
        if varies:
            search_feature(s, feature, s.sampler.n_varying)
        record_feature(&s.sampler, varies)
        check_interrupt(s.interrupt, 2 * scan_cost(s, s.node.size))
        feature = next_feature(&s.sampler)
    return 0


cdef inline int search_sparse(Splitter* s) except -1 nogil:
    cdef const double* bounds = NULL
    cdef bint varies
    if column_bounds_pay(&s.columns):
        bound_columns(&s.columns, s.interrupt)
        bounds = s.columns.bounds
        s.work.bins_bounded += s.X.values.n_features
    cdef int32_t feature = next_present_feature(s)
    while feature >= 0:
        if bounds != NULL and bounds[feature] < max(s.exact.best.min_gain, 0):
            varies = bounds[feature] != ABSENT
        else:
            varies = find_ranks(&s.sparse, feature)
            if varies:
                search_feature(s, feature, s.sampler.n_varying)
            check_interrupt(s.interrupt, scan_cost(s, s.sparse.n_entries))
        record_feature(&s.sampler, varies)
        feature = next_present_feature(s)
    return 0
