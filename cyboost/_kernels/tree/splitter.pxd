# Finding the best split of one node: draw its features, and send them to the right search.
#
# This is the only file that knows all the searches. Which of them a fit uses follows from the
# storage of X, the kind of threshold and the criterion. All find the same split, to the bit.

from libc.stdint cimport int32_t

from cyboost._kernels.common.arena cimport allocate, new_ints
from cyboost._kernels.common.checks cimport DEBUG
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt
from cyboost._kernels.common.node cimport goes_left
from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.common.spin_pool cimport SpinPool
from cyboost._kernels.data.ranked_matrix cimport DENSE_RANKED, DENSE_RAW, SPARSE, RankedMatrix
from cyboost._kernels.gain.criterion cimport ABSOLUTE_ERROR
from cyboost._kernels.random.feature_sampler cimport (
    FeatureSampler,
    draw_branchless,
    next_feature,
    record_feature,
    start_node_draw,
)
from cyboost._kernels.tree.bounds.bin_search cimport BinBounds, search_bins
from cyboost._kernels.tree.bounds.int32_rows cimport (
    MAX_BOUNDED_CHANNELS,
    Int32Rows,
    allocate_int32_rows,
    bound_needed,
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
from cyboost._kernels.tree.bounds.random_splits cimport (
    RandomBounds,
    allocate_random_bounds,
    bound_random_group,
    may_win,
)
from cyboost._kernels.tree.bounds.small_node cimport (
    MAX_BOUNDED_FEATURES,
    MAX_SMALL_ROWS,
    SmallNodeBounds,
    TopCandidate,
    allocate_small_node_bounds,
    bound_small_node,
    search_small_node,
)
from cyboost._kernels.tree.bounds.tile cimport (
    Slots,
    allocate_slots,
    assign_slots,
    assign_slots_in_order,
    max_slots,
)
from cyboost._kernels.tree.bounds.verify cimport (
    Verifier,
    allocate_verifier,
    has_budget,
    verify_bins,
    verify_random_splits,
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
    ValueRange,
    allocate_node_values,
    draw_threshold,
    find_range,
    load_values,
    place_threshold,
    rank_by_side,
)
from cyboost._kernels.tree.search.sparse cimport (
    SparseColumn,
    allocate_sparse_column,
    densify,
    find_entries,
    rank_entries,
    search_entries,
    stamp_rows,
)
from cyboost._kernels.tree.split cimport NO_SPLIT, Split
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    SORT_COST = 8  # of sorting and scanning a row, in cells of X visited


cdef struct Splitter:  # of the stages, only those that the fit can reach are allocated
    const RankedMatrix* X
    NominalColumns nominal
    const NodeSamples* node
    InterruptCheck* interrupt
    WorkCounters* work
    bint uses_bounds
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
    RandomBounds random
    Verifier verifier
    # Evaluating splits:
    ExactSearch exact
    MedianSearch medians
    SetSearch sets


cdef inline void allocate_splitter(
    Splitter* s,
    const RankedMatrix* X,
    NominalColumns nominal,
    const NodeSamples* node,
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
    elif X.storage == DENSE_RANKED:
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
        return X.storage == DENSE_RAW and not X.values.is_double
    return X.storage == DENSE_RANKED and max_drawn < MAX_BOUNDED_FEATURES


cdef inline void allocate_bounds(
    Splitter* s, Py_ssize_t n_slots, SpinPool* pool, list arena
) except *:
    allocate_int32_rows(&s.int32_rows, s.node, arena)
    allocate_slots(&s.slots, s.drawn, n_slots, arena)
    if s.node.rules.random_thresholds:
        allocate_random_bounds(&s.random, &s.X.values, &s.int32_rows, &s.slots, n_slots, arena)
    else:
        allocate_large_node_bounds(&s.large, s.X, &s.int32_rows, &s.slots, n_slots, pool, arena)
        allocate_small_node_bounds(&s.small, s.X, &s.int32_rows, &s.slots, n_slots, arena)
    if s.X.binned != NULL and s.X.binned.n_slots:
        allocate_lasting_bins(
            &s.lasting, s.X, &s.nominal, &s.int32_rows, s.drawn, pool, s.interrupt, s.work, arena
        )
    if DEBUG:
        allocate_verifier(&s.verifier, &s.int32_rows, &s.exact.best, s.work, arena)


cdef inline int find_split(Splitter* s, int32_t n_constant) except -1 nogil:
    """Leave a prepared node's best split in `exact.best`, given how many features are constant."""
    start_node_draw(&s.sampler, n_constant)
    reset_best(&s.exact.best, s.node)
    s.column.feature = NOT_LOADED
    if s.X.storage == SPARSE:
        stamp_rows(&s.sparse)
        s.work.sparse_nodes += 1
    if s.node.rules.random_thresholds:
        search_random(s)
    elif s.X.storage == DENSE_RANKED:
        search_ranked(s)
    elif s.X.storage == SPARSE:
        return search_sparse(s)
    else:
        return search_unranked(s)
    return search_sets(s) if s.nominal.n_levels != NULL and start_sets(&s.sets) else 0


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
    if s.X.storage == SPARSE:
        find_entries(&s.sparse, split.feature)
    if s.node.rules.random_thresholds:
        load_values(&s.values, &s.sparse, split.feature)
        apply_threshold(s, split.feature, split.threshold, split.missing_left)
    elif s.X.storage == SPARSE:
        rank_entries(&s.sparse, split.feature)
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
    if s.X.storage == SPARSE:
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
        draw_branchless(&sampler, s.constant_test.known_to_vary, drawn)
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
    if first_split_wins(s.node):
        n_drawn = min(n_drawn, 1)
    elif n_drawn and may_bound(s):
        return branch_and_bound(s, n_drawn)
    for order in range(n_drawn):
        load_column(&s.column, &s.X.packed, s.node, s.drawn[order], NULL, 0)
        search_feature(s, s.drawn[order], order)
        check_interrupt(s.interrupt, scan_cost(s, s.node.size))
    return 0


cdef inline int branch_and_bound(Splitter* s, Py_ssize_t n_drawn) except -1 nogil:
    cdef Py_ssize_t n_cells = s.node.size * n_drawn
    cdef const BinBounds* bins = NULL
    cdef TopCandidate top
    if s.lasting.histogram != NULL:
        bound_lasting_bins(&s.lasting, n_drawn)
        bins = &s.lasting.bins
    else:
        assign_slots(&s.slots, n_drawn, s.X.values.n_features)
        # Under monotonic constraints, two splits that divide rows alike may not both be allowed.
        if s.node.size > MAX_SMALL_ROWS or s.node.rules.monotonic != NULL:
            bound_bins(&s.large, s.interrupt)
            bins = &s.large.bins
    if bins != NULL:
        if DEBUG and has_budget(&s.verifier):
            verify_bins(&s.verifier, bins)
        return search_bins(bins, &s.exact, &s.column, s.interrupt)
    quantize_rows(&s.int32_rows)
    bound_small_node(&s.small, &top)
    if DEBUG and has_budget(&s.verifier):
        verify_small_node(&s.verifier, &s.small)
    search_small_node(&s.small, &top, &s.exact, &s.column)
    s.work.small_nodes += 1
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


cdef inline int search_sparse(Splitter* s) except -1 nogil:
    cdef int32_t feature = next_feature(&s.sampler)
    cdef bint varies
    while feature >= 0:
        find_entries(&s.sparse, feature)
        varies = rank_entries(&s.sparse, feature)
        if varies:
            search_feature(s, feature, s.sampler.n_varying)
        record_feature(&s.sampler, varies)
        check_interrupt(s.interrupt, scan_cost(s, s.sparse.n_entries))
        feature = next_feature(&s.sampler)
    return 0


cdef inline int search_random(Splitter* s) except -1 nogil:
    """Draw a threshold for each feature. Evaluate them as they come, unless they are bounded."""
    cdef int32_t column = next_feature(&s.sampler), order
    cdef bint varies, is_sparse = s.X.storage == SPARSE, first_wins = first_split_wins(s.node)
    cdef bint is_bounded = may_bound(s) and not first_wins
    cdef Py_ssize_t n = s.node.size, n_before = 0
    cdef ValueRange found
    s.n_drawn = 0
    while column >= 0:
        if is_sparse:
            find_entries(&s.sparse, column)
            n = s.sparse.n_entries
        order = s.n_drawn
        varies = draw_threshold(s.thresholds + order, &s.sampler, &s.values, &s.sparse, column)
        s.drawn[order] = column
        s.n_drawn += varies
        if varies and not (is_bounded or (first_wins and s.exact.best.split.feature != NO_SPLIT)):
            load_values(&s.values, &s.sparse, column)
            found = find_range(&s.values)
            place_threshold(s.thresholds + order, found.low, found.high)
            search_threshold(s, order)
        check_interrupt(s.interrupt, SORT_COST + 2 * n)
        column = next_column(&s.nominal, column)
        if column == NO_COLUMN:
            record_feature(&s.sampler, s.n_drawn > n_before)
            column, n_before = next_feature(&s.sampler), s.n_drawn
    return bound_and_search_random(s) if is_bounded and s.n_drawn else 0


cdef inline int bound_and_search_random(Splitter* s) except -1 nogil:
    """Evaluate the split of highest bound, and then any other that may still win."""
    cdef const float* bounds = s.random.bounds
    cdef float needed = 0
    cdef Py_ssize_t order = 0, first = 0, i, n_drawn = s.n_drawn
    quantize_rows(&s.int32_rows)
    assign_slots_in_order(&s.slots, n_drawn)
    s.work.random_nodes += 1
    s.work.bins_bounded += n_drawn
    while order < n_drawn:
        bound_random_group(&s.random, order, s.thresholds + order)
        check_interrupt(s.interrupt, LANES * s.node.size)
        order += LANES
    if DEBUG and has_budget(&s.verifier):
        verify_random_splits(&s.verifier, &s.random, s.thresholds)
    for order in range(n_drawn):
        first = order if bounds[order] > bounds[first] else first
    for i in range(-1, n_drawn):
        order = first if i < 0 else i
        if i != first and may_win(&s.random, order, needed, &s.exact.best):
            load_values(&s.values, &s.sparse, s.drawn[order])
            search_threshold(s, order)
            needed = bound_needed(&s.int32_rows, s.exact.best.min_gain)
            check_interrupt(s.interrupt, s.node.size)
    return 0


cdef inline void apply_threshold(
    Splitter* s, int32_t feature, double threshold, bint missing_left
) noexcept nogil:
    """Turn the loaded values into ranks: in the column or, if X is sparse, by entry."""
    if s.X.storage == SPARSE:
        rank_by_side(&s.values, threshold, missing_left, s.sparse.ranks)
        s.sparse.zero_rank = not goes_left(0, threshold, missing_left)
    else:
        rank_by_side(&s.values, threshold, missing_left, s.column.ranks)
        finish_column(&s.column, s.node.size, feature, False)


cdef inline int search_threshold(Splitter* s, int32_t order) except -1 nogil:
    """Evaluate a placed threshold through the loaded values."""
    cdef const RandomThreshold* threshold = s.thresholds + order
    cdef Split* best = &s.exact.best.split
    apply_threshold(s, s.drawn[order], threshold.value, threshold.missing_left)
    search_feature(s, s.drawn[order], order)
    if best.feature == s.drawn[order]:
        best.threshold = threshold.value
        best.has_missing, best.missing_left = threshold.has_missing, threshold.missing_left
    return 0
