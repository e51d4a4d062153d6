# Finding the best split of one node: draw its features, and send them to the right search.
#
# This is the only file that knows all the searches. Which of them a fit uses follows from the
# storage of X, the kind of threshold and the criterion. All find the same split, to the bit.

from libc.stdint cimport int32_t, uint32_t

from cyboost._kernels.common.arena cimport allocate, new_ints
from cyboost._kernels.common.checks cimport DEBUG
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt
from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.common.spin_pool cimport SpinPool
from cyboost._kernels.data.ranked_matrix cimport DENSE_RANKED, PACKED_VALUES, SPARSE, RankedMatrix
from cyboost._kernels.gain.criterion cimport ABSOLUTE_ERROR, GINI, SQUARED_ERROR
from cyboost._kernels.random.feature_sampler cimport (
    FeatureSampler,
    draw_all_at_once,
    next_feature,
    record_feature,
    start_node_draw,
)
from cyboost._kernels.tree.bounds.bin_search cimport BinBounds, search_bins
from cyboost._kernels.tree.bounds.int32_rows cimport (
    MAX_BOUNDED_CHANNELS,
    Int32Rows,
    allocate_int32_rows,
    quantize_rows,
)
from cyboost._kernels.tree.bounds.large_node cimport (
    LargeNodeBounds,
    allocate_large_node_bounds,
    bound_bins,
)
from cyboost._kernels.tree.bounds.lasting_bins cimport (
    LastingBins,
    allocate_lasting_bins,
    bound_lasting_bins,
    provide_histogram,
    sets_may_win,
)
from cyboost._kernels.tree.bounds.median_grid cimport start_grid
from cyboost._kernels.tree.bounds.random_splits cimport (
    RandomScores,
    allocate_random_scores,
    read_left_side,
    score_group,
    take_top_score,
)
from cyboost._kernels.tree.bounds.small_node cimport (
    MAX_BOUNDED_FEATURES,
    SmallNodeBounds,
    TopCandidate,
    allocate_small_node_bounds,
    bound_small_node,
    is_small,
)
from cyboost._kernels.tree.bounds.small_rows cimport has_exact_units
from cyboost._kernels.tree.bounds.small_search cimport search_small_node, split_pair
from cyboost._kernels.tree.bounds.subtree cimport (
    Members,
    Subtree,
    allocate_subtree,
    bound_members,
    can_inherit,
    compare_pair,
    members_among,
    order_slots,
    start_subtree,
    varying_features,
)
from cyboost._kernels.tree.bounds.sparse_columns cimport (
    ABSENT,
    ColumnBounds,
    allocate_column_bounds,
    bound_columns,
    column_bounds_pay,
)
from cyboost._kernels.tree.bounds.tile cimport (
    NO_SLOT,
    Slots,
    allocate_slots,
    assign_slots,
    max_slots,
)
from cyboost._kernels.tree.bounds.verify cimport (
    Verifier,
    allocate_verifier,
    has_budget,
    verify_bins,
    verify_small_node,
)
from cyboost._kernels.tree.constant_features cimport (
    ConstantTest,
    allocate_constant_test,
    feature_varies,
    start_constant_test,
)
from cyboost._kernels.tree.counters cimport WorkCounters
from cyboost._kernels.tree.nominal cimport NO_COLUMN, NominalColumns, has_sets, next_column
from cyboost._kernels.tree.rules cimport Rules
from cyboost._kernels.tree.search.absolute_error cimport (
    MedianSearch,
    allocate_median_search,
    search_medians,
)
from cyboost._kernels.tree.search.best_split cimport BestSplit, reset_best
from cyboost._kernels.tree.search.column cimport (
    NOT_LOADED,
    NodeColumn,
    NodeRanker,
    allocate_column,
    allocate_ranker,
    finish_column,
    load_column,
    rank_column,
)
from cyboost._kernels.tree.search.exact cimport (
    BEFORE_ALL_RANKS,
    LAST_RANK,
    ExactSearch,
    allocate_exact_search,
    consider_split,
    search_ranks,
    start_feature,
)
from cyboost._kernels.tree.search.level_sets cimport (
    FIRST_SET_RANK,
    SetSearch,
    allocate_set_search,
    differ_across_groups,
    name_sets,
    rank_by_set,
    rank_levels,
    search_cuts,
    start_sets,
    sum_levels,
    write_ranks,
)
from cyboost._kernels.tree.search.random_thresholds cimport (
    NodeValues,
    RandomThreshold,
    allocate_node_values,
    draw_threshold,
    draw_thresholds_branchless,
    ends_differ,
    load_values,
    place_threshold,
    rank_by_side,
    rank_floats,
    values_vary,
)
from cyboost._kernels.tree.search.sparse cimport (
    SparseColumn,
    allocate_sparse_column,
    densify,
    find_ranks,
    may_have_entries,
    start_sparse_node,
)
from cyboost._kernels.tree.search.sparse_scan cimport search_entries, search_sides
from cyboost._kernels.tree.split cimport NO_SPLIT, Split
from cyboost._kernels.tree.stats.describe cimport prepare_for_search
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    SORT_COST = 8  # of sorting and scanning a row, in cells of X visited


cdef struct Splitter:  # of the stages, only those that the fit can reach are allocated
    const RankedMatrix* X
    NominalColumns nominal
    NodeSamples* node
    InterruptCheck* interrupt
    WorkCounters* work
    bint uses_bounds
    bint trusts_bounds  # in a small node, they may settle the split by themselves
    # Drawing features:
    FeatureSampler sampler
    ConstantTest constant_test
    int32_t* drawn  # the columns that vary, in the order drawn
    Py_ssize_t n_drawn  # kept only by the searches that nominal features can reach
    RandomThreshold* thresholds  # in that order
    # Reading one feature:
    NodeColumn column
    NodeRanker ranker
    NodeValues values
    SparseColumn sparse
    # Bounding gains:
    Int32Rows int32_rows
    Slots slots
    LargeNodeBounds large
    LastingBins lasting  # its X is NULL if there are none
    SmallNodeBounds small
    Subtree subtree  # its table is NULL if no node can inherit one
    uint32_t members  # of the node just searched, or 0 if it is in no subtree
    uint32_t left_members  # 0 unless the bounds settled its split
    RandomScores random
    ColumnBounds columns
    Verifier verifier
    # Evaluating splits:
    ExactSearch exact
    MedianSearch medians
    SetSearch sets


cdef inline void allocate_splitter(
    Splitter* s,
    const RankedMatrix* X,
    NominalColumns nominal,
    NodeSamples* node,
    SpinPool* pool,
    InterruptCheck* interrupt,
    WorkCounters* work,
    list arena,
) except *:
    cdef const Rules* rules = node.rules
    cdef Py_ssize_t max_drawn = rules.max_features + X.values.n_features - nominal.n_features
    s.X, s.nominal, s.node, s.interrupt, s.work = X, nominal, node, interrupt, work
    s.sampler.n_features, s.sampler.max_features = nominal.n_features, rules.max_features
    s.sampler.features = new_ints(arena, X.values.n_features)
    s.drawn = new_ints(arena, max_drawn)
    allocate_column(&s.column, X.values.n_rows, arena)
    allocate_exact_search(&s.exact, node, work, arena)
    if rules.criterion == ABSOLUTE_ERROR:
        allocate_median_search(&s.medians, node, interrupt, work, arena)
    if rules.random_thresholds:
        s.thresholds = <RandomThreshold*>allocate(arena, max_drawn, sizeof(RandomThreshold))
        allocate_node_values(&s.values, X, node, arena)
    if X.storage == SPARSE:
        allocate_sparse_column(&s.sparse, X, node, arena)
        allocate_column_bounds(&s.columns, X, node, arena)
    elif X.storage == DENSE_RANKED or X.storage == PACKED_VALUES:
        allocate_constant_test(&s.constant_test, X, node, arena)
    elif not rules.random_thresholds:
        allocate_ranker(&s.ranker, X.values.n_rows, arena)
    if nominal.n_levels != NULL:
        allocate_set_search(&s.sets, node, &X.values, &nominal, arena)
    s.uses_bounds = has_bounds(X, rules, max_drawn)
    if s.uses_bounds:
        allocate_bounds(s, max_slots(X.values.n_features, max_drawn), pool, arena)


cdef inline bint has_bounds(
    const RankedMatrix* X, const Rules* rules, Py_ssize_t max_drawn
) noexcept:
    if rules.exhaustive or rules.criterion == ABSOLUTE_ERROR:
        return False
    if rules.random_thresholds:
        return X.storage == PACKED_VALUES
    return X.storage == DENSE_RANKED and max_drawn < MAX_BOUNDED_FEATURES


cdef inline void allocate_bounds(
    Splitter* s, Py_ssize_t n_slots, SpinPool* pool, list arena
) except *:
    cdef const Rules* rules = s.node.rules
    allocate_slots(&s.slots, s.drawn, n_slots, arena)
    if rules.random_thresholds:
        allocate_random_scores(&s.random, s.X, s.node, &s.slots, s.thresholds, n_slots, arena)
        return
    allocate_int32_rows(&s.int32_rows, s.node, arena)
    allocate_large_node_bounds(&s.large, s.X, &s.int32_rows, &s.slots, n_slots, pool, arena)
    allocate_small_node_bounds(&s.small, s.X, s.node, &s.slots, n_slots, arena)
    if s.X.binned != NULL and s.X.binned.n_slots:
        allocate_lasting_bins(
            &s.lasting, s.X, &s.nominal, &s.int32_rows, s.drawn, pool, s.interrupt, s.work, arena
        )
    if subtrees_can_share(s):
        allocate_subtree(&s.subtree, &s.small, &s.slots, s.X.values.n_features, arena)
    s.trusts_bounds = rules.criterion == SQUARED_ERROR and not (
        rules.min_weight_fraction_leaf or s.lasting.X != NULL
    )
    if DEBUG:
        allocate_verifier(&s.verifier, &s.int32_rows, &s.exact.best, s.work, arena)


cdef inline bint subtrees_can_share(const Splitter* s) noexcept:
    """If all nodes draw all columns, bound alike, and come straight after their ancestors."""
    cdef const Rules* rules = s.node.rules
    return (
        rules.criterion in (SQUARED_ERROR, GINI)
        and not rules.max_leaf_nodes
        and rules.max_features >= s.nominal.n_features
        and s.nominal.next_columns == NULL
        and s.lasting.X == NULL
    )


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


cdef inline int find_split(Splitter* s, int32_t n_constant, const Members* members) except -1 nogil:
    """Leave an impure node's best split in `exact.best`, given how many features are constant."""
    if not bounds_may_settle(s):
        prepare_for_search(s.node)
    start_node_draw(&s.sampler, n_constant)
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
    elif can_inherit(&s.subtree, s.node, members):
        search_in_subtree(s, members)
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
        rank_floats(&s.values, split.feature, split.threshold, split.missing_left, &s.column)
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


cdef inline bint first_split_wins(const NodeSamples* node) noexcept nogil:
    """Whether all splits divide the node's rows alike."""
    return node.size == 2 and node.rules.monotonic == NULL


cdef inline bint may_bound(const Splitter* s) noexcept nogil:
    return s.uses_bounds and s.node.channels.size <= MAX_BOUNDED_CHANNELS


cdef inline int search_feature(Splitter* s, int32_t feature, int32_t order) except -1 nogil:
    """Consider every split of the feature that has been read, by the criterion's own search."""
    start_feature(&s.exact, feature, order)
    if s.node.rules.criterion == ABSOLUTE_ERROR:
        if s.X.storage == SPARSE:
            densify(&s.sparse, s.column.ranks)
        return search_medians(&s.medians, s.column.ranks, &s.exact.candidate, &s.exact.best)
    if s.X.storage == SPARSE and s.node.rules.random_thresholds:
        search_sides(&s.exact, &s.sparse)
    elif s.X.storage == SPARSE:
        search_entries(&s.exact, &s.sparse)
    elif s.node.rules.random_thresholds:
        search_ranks(&s.exact, &s.column, 0, 0)
    else:
        search_ranks(&s.exact, &s.column, BEFORE_ALL_RANKS, LAST_RANK)
    return 0


cdef inline Py_ssize_t scan_cost(const Splitter* s, Py_ssize_t n_rows) noexcept nogil:
    return SORT_COST + n_rows * (SORT_COST + s.node.channels.size)


cdef inline Py_ssize_t draw_ranked_features(Splitter* s) noexcept nogil:
    """Fill `drawn`, and return its size."""
    cdef FeatureSampler sampler = s.sampler  # a copy stays in registers
    cdef int32_t* drawn = s.drawn
    cdef int32_t feature
    # Without constant features, the branches of the ordinary draw are easy to predict.
    if start_constant_test(&s.constant_test, &s.sampler) and sampler.n_inherited:
        draw_all_at_once(&sampler, s.constant_test.known_to_vary, drawn)
        s.work.branchless_draws += 1
    feature = next_feature(&sampler)
    while feature >= 0:
        drawn[sampler.n_varying] = feature
        record_feature(&sampler, feature_varies(&s.constant_test, feature))
        feature = next_feature(&sampler)
    s.sampler = sampler
    return sampler.n_varying


cdef inline Py_ssize_t draw_ranked_columns(Splitter* s) noexcept nogil:
    """The same where a feature may have several columns, and varies if one of them does."""
    cdef Py_ssize_t n_before, n_drawn = 0
    cdef int32_t column = next_feature(&s.sampler)
    start_constant_test(&s.constant_test, &s.sampler)
    while column >= 0:
        n_before = n_drawn
        while column != NO_COLUMN:
            s.drawn[n_drawn] = column
            n_drawn += feature_varies(&s.constant_test, column)
            column = next_column(&s.nominal, column)
        record_feature(&s.sampler, n_drawn > n_before)
        column = next_feature(&s.sampler)
    return n_drawn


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
    draw_all_at_once(&s.sampler, varying_features(&s.subtree), s.drawn)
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


cdef inline int search_sets(Splitter* s) except -1 nogil:
    """Try sets of the drawn features' levels, whose codes have been searched as numbers."""
    cdef const Rules* rules = s.node.rules
    cdef Split* best = &s.exact.best.split
    cdef BestSplit before
    cdef int32_t order, feature
    for order in range(s.n_drawn):
        feature = s.drawn[order]
        if not has_sets(&s.nominal, feature) or (rules.monotonic and rules.monotonic[feature]):
            continue
        if s.lasting.histogram != NULL and not sets_may_win(&s.lasting, feature, &s.exact.best):
            continue
        s.work.rows_summed += s.node.size
        check_interrupt(s.interrupt, 2 * s.node.size)
        if not sum_levels(&s.sets, feature, s.nominal.n_levels[feature]):
            continue
        rank_levels(&s.sets, &s.sampler)
        start_feature(&s.exact, feature, order)
        before = s.exact.best
        if rules.criterion == ABSOLUTE_ERROR:
            write_ranks(&s.sets, feature, s.column.ranks)
            finish_column(&s.column, s.node.size, NOT_LOADED, False)
            search_medians(&s.medians, s.column.ranks, &s.exact.candidate, &s.exact.best)
        else:
            search_cuts(&s.sets, &s.exact)
        if best.feature == feature and best.rank >= FIRST_SET_RANK:
            name_sets(&s.sets, best)
            if not differ_across_groups(&s.sets, feature):  # which is too dear to ask of every set
                s.exact.best = before
    return 0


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


cdef inline int32_t next_present_feature(Splitter* s) noexcept nogil:
    """As `next_feature`, but pass over those that a sparse node is known to have no entry in."""
    cdef FeatureSampler sampler = s.sampler  # a copy stays in registers
    cdef int32_t feature = next_feature(&sampler)
    while feature >= 0 and not may_have_entries(&s.sparse, feature):
        record_feature(&sampler, False)
        feature = next_feature(&sampler)
    s.interrupt.work += sampler.n_visited - s.sampler.n_visited
    s.sampler = sampler
    return feature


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


cdef inline int search_random(Splitter* s) except -1 nogil:
    """Draw a threshold for each feature of an X that is not packed, and evaluate it."""
    cdef int32_t column = next_present_feature(s)
    cdef Py_ssize_t n_before = 0
    s.n_drawn = 0
    while column >= 0:
        load_values(&s.values, &s.sparse, column)
        if values_vary(&s.values):
            s.drawn[s.n_drawn] = column
            draw_threshold(s.thresholds + s.n_drawn, &s.sampler, s.values.has_missing)
            if not first_split_wins(s.node) or s.exact.best.split.feature == NO_SPLIT:
                search_threshold(s, s.n_drawn)
            s.n_drawn += 1
        check_interrupt(
            s.interrupt, scan_cost(s, s.sparse.n_entries if s.X.storage == SPARSE else s.node.size)
        )
        column = next_column(&s.nominal, column)
        if column == NO_COLUMN:
            record_feature(&s.sampler, s.n_drawn > n_before)
            column, n_before = next_present_feature(s), s.n_drawn
    return 0


cdef inline Py_ssize_t draw_packed_thresholds(Splitter* s) except -1 nogil:
    """Fill `drawn` and `thresholds`, and return their size."""
    cdef bint knows_all = start_constant_test(&s.constant_test, &s.sampler), has_missing
    if knows_all and s.sampler.n_inherited and not (s.X.any_missing or s.nominal.next_columns):
        draw_thresholds_branchless(&s.sampler, s.constant_test.known_to_vary, s.drawn, s.thresholds)
        s.work.branchless_draws += 1
        return s.sampler.n_varying
    cdef FeatureSampler sampler = s.sampler  # a copy stays in registers
    cdef Py_ssize_t n_drawn = 0, n_before = 0
    cdef int32_t column = next_feature(&sampler)
    while column >= 0:
        if ends_differ(&s.values, column) or feature_varies(&s.constant_test, column):
            has_missing = False
            if s.X.has_missing[column]:
                load_values(&s.values, &s.sparse, column)
                has_missing = s.values.has_missing
                check_interrupt(s.interrupt, s.node.size)
            s.drawn[n_drawn] = column
            draw_threshold(s.thresholds + n_drawn, &sampler, has_missing)
            n_drawn += 1
        column = next_column(&s.nominal, column)
        if column == NO_COLUMN:
            record_feature(&sampler, n_drawn > n_before)
            column, n_before = next_feature(&sampler), n_drawn
    s.sampler = sampler
    return n_drawn


cdef inline int search_packed_values(Splitter* s) except -1 nogil:
    """Draw all thresholds, and evaluate them in order of their scores while they may still win."""
    cdef int32_t slot = 0, order
    cdef bint first_wins = first_split_wins(s.node)
    s.values.feature = NOT_LOADED
    s.n_drawn = draw_packed_thresholds(s)
    if first_wins or s.n_drawn < 2 or not may_bound(s):
        for order in range(s.n_drawn):
            load_values(&s.values, &s.sparse, s.drawn[order])
            search_threshold(s, order)
            check_interrupt(s.interrupt, scan_cost(s, 1) + s.node.size)
            if first_wins and s.exact.best.split.feature != NO_SPLIT:
                break
        return 0
    assign_slots(&s.slots, s.n_drawn, s.X.values.n_features)
    s.work.random_nodes += 1
    s.work.bins_bounded += s.n_drawn
    while slot < s.slots.size:
        score_group(&s.random, slot)
        check_interrupt(s.interrupt, LANES * (s.node.size + s.node.channels.size))
        slot += LANES
    slot = take_top_score(&s.random, &s.exact.best)
    while slot != NO_SLOT:
        evaluate_scored_threshold(s, slot)
        if s.random.are_proxies and s.exact.best.split.feature != NO_SPLIT:
            break
        check_interrupt(s.interrupt, s.slots.size + s.node.channels.size)
        slot = take_top_score(&s.random, &s.exact.best)
    return 0


cdef inline void evaluate_scored_threshold(Splitter* s, int32_t slot) noexcept nogil:
    cdef int32_t order = s.slots.orders[slot]
    cdef double value = s.random.values[slot]
    if value == 0:  # whose sign only X knows
        load_values(&s.values, &s.sparse, s.drawn[order])
        value = place_threshold(&s.values, s.thresholds[order].draw)
    start_feature(&s.exact, s.drawn[order], order)
    read_left_side(&s.random, slot, &s.exact.left)
    consider_split(&s.exact, &s.exact.left, 0, False)
    note_threshold(s, order, value)


cdef inline int search_threshold(Splitter* s, int32_t order) except -1 nogil:
    """Place a threshold among the loaded values, and evaluate it."""
    cdef double value = place_threshold(&s.values, s.thresholds[order].draw)
    rank_by_side(&s.values, value, s.thresholds[order].missing_left, &s.sparse, &s.column)
    search_feature(s, s.drawn[order], order)
    note_threshold(s, order, value)
    return 0


cdef inline void note_threshold(Splitter* s, int32_t order, double value) noexcept nogil:
    """Complete the best split, if it is that of the threshold just evaluated."""
    cdef const RandomThreshold* threshold = s.thresholds + order
    cdef Split* best = &s.exact.best.split
    if best.feature == s.drawn[order]:
        best.threshold = value
        best.has_missing, best.missing_left = threshold.has_missing, threshold.missing_left
