# The stages that a fit's nodes can go through, and the steps that all searches have in common.

from libc.stdint cimport int32_t, uint32_t

from cyboost._kernels.common.arena cimport new_ints
from cyboost._kernels.common.checks cimport DEBUG
from cyboost._kernels.common.interrupt cimport InterruptCheck
from cyboost._kernels.common.spin_pool cimport SpinPool
from cyboost._kernels.data.ranked_matrix cimport DENSE_RANKED, PACKED_VALUES, SPARSE, RankedMatrix
from cyboost._kernels.gain.criterion cimport ABSOLUTE_ERROR, GINI, SQUARED_ERROR
from cyboost._kernels.random.feature_sampler cimport FeatureSampler
from cyboost._kernels.tree.bounds.int32_rows cimport (
    MAX_BOUNDED_CHANNELS,
    Int32Rows,
    allocate_int32_rows,
)
from cyboost._kernels.tree.bounds.large_node cimport LargeNodeBounds, allocate_large_node_bounds
from cyboost._kernels.tree.bounds.lasting_bins cimport LastingBins, allocate_lasting_bins
from cyboost._kernels.tree.bounds.random_splits cimport RandomScores, allocate_random_scores
from cyboost._kernels.tree.bounds.small_node cimport (
    MAX_BOUNDED_FEATURES,
    SmallNodeBounds,
    allocate_small_node_bounds,
)
from cyboost._kernels.tree.bounds.sparse_columns cimport ColumnBounds, allocate_column_bounds
from cyboost._kernels.tree.bounds.subtree cimport Subtree, allocate_subtree
from cyboost._kernels.tree.bounds.tile cimport Slots, allocate_slots, max_slots
from cyboost._kernels.tree.bounds.verify cimport Verifier, allocate_verifier
from cyboost._kernels.tree.constant_features cimport ConstantTest, allocate_constant_test
from cyboost._kernels.tree.counters cimport WorkCounters
from cyboost._kernels.tree.nominal cimport NominalColumns
from cyboost._kernels.tree.rules cimport Rules
from cyboost._kernels.tree.search.absolute_error cimport (
    MedianSearch,
    allocate_median_search,
    search_medians,
)
from cyboost._kernels.tree.search.column cimport (
    NodeColumn,
    NodeRanker,
    allocate_column,
    allocate_ranker,
)
from cyboost._kernels.tree.search.exact cimport (
    BEFORE_ALL_RANKS,
    LAST_RANK,
    ExactSearch,
    allocate_exact_search,
    search_ranks,
    start_feature,
)
from cyboost._kernels.tree.search.level_sets cimport SetSearch, allocate_set_search
from cyboost._kernels.tree.search.random_thresholds cimport (
    NodeValues,
    RandomThresholds,
    allocate_node_values,
    new_thresholds,
)
from cyboost._kernels.tree.search.sparse cimport SparseColumn, allocate_sparse_column, densify
from cyboost._kernels.tree.search.sparse_scan cimport search_entries, search_sides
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
    bint reads_counts  # its searches can take a counted node
    bint trusts_bounds  # in a small node, they may settle the split by themselves
    # Drawing features:
    FeatureSampler sampler
    ConstantTest constant_test
    int32_t* drawn  # the columns that vary, in the order drawn
    Py_ssize_t n_drawn  # kept only by the searches that nominal features can reach
    RandomThresholds thresholds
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
    const float* best_values  # of the best split's feature, if the tile of `random` still has them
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
        s.thresholds = new_thresholds(arena, max_drawn)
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
    s.reads_counts = not (rules.exhaustive or X.storage == SPARSE or s.lasting.X != NULL)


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
        allocate_random_scores(&s.random, s.X, s.node, &s.slots, &s.thresholds, n_slots, arena)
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
