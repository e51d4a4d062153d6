# The best of one random threshold for each feature, as extra trees take it.

from libc.stdint cimport int32_t

from cyboost._kernels.common.interrupt cimport check_interrupt
from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.data.ranked_matrix cimport SPARSE
from cyboost._kernels.random.feature_sampler cimport record_feature
from cyboost._kernels.tree.bounds.random_splits cimport (
    read_left_side,
    score_group,
    take_top_score,
    values_in_tile,
)
from cyboost._kernels.tree.bounds.tile cimport NO_SLOT, assign_slots
from cyboost._kernels.tree.nominal cimport NO_COLUMN, next_column
from cyboost._kernels.tree.search.column cimport NOT_LOADED
from cyboost._kernels.tree.search.exact cimport consider_split, start_feature
from cyboost._kernels.tree.search.random_thresholds cimport (
    draw_threshold,
    load_values,
    place_threshold,
    rank_by_side,
    values_vary,
)
from cyboost._kernels.tree.split cimport NO_SPLIT, Split
from cyboost._kernels.tree.splitter.draw cimport draw_packed_thresholds, next_present_feature
from cyboost._kernels.tree.splitter.stages cimport (
    Splitter,
    first_split_wins,
    may_bound,
    scan_cost,
    search_feature,
)


cdef inline int search_random(Splitter* s) except -1 nogil:
    """Draw a threshold for each feature of an X that is not packed, and evaluate it."""
    cdef int32_t column = next_present_feature(s)
    cdef Py_ssize_t n_before = 0
    s.n_drawn = 0
    while column >= 0:
        load_values(&s.values, &s.sparse, column)
        if values_vary(&s.values):
            s.drawn[s.n_drawn] = column
            draw_threshold(&s.thresholds, s.n_drawn, &s.sampler, s.values.has_missing)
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


cdef inline int search_packed_values(Splitter* s) except -1 nogil:
    """Draw all thresholds, and evaluate them in order of their scores while they may still win."""
    cdef int32_t slot = 0, order
    cdef bint first_wins = first_split_wins(s.node)
    s.values.feature, s.best_values = NOT_LOADED, NULL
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
        value = place_threshold(&s.values, s.thresholds.draws[order])
    start_feature(&s.exact, s.drawn[order], order)
    read_left_side(&s.random, slot, &s.exact.left)
    consider_split(&s.exact, &s.exact.left, 0, False)
    note_threshold(s, order, value)
    if s.exact.best.split.feature == s.drawn[order]:
        s.best_values = values_in_tile(&s.random, slot)


cdef inline int search_threshold(Splitter* s, int32_t order) except -1 nogil:
    """Place a threshold among the loaded values, and evaluate it."""
    cdef double value = place_threshold(&s.values, s.thresholds.draws[order])
    rank_by_side(&s.values, value, s.thresholds.missing_left[order], &s.sparse, &s.column)
    search_feature(s, s.drawn[order], order)
    note_threshold(s, order, value)
    return 0


cdef inline void note_threshold(Splitter* s, int32_t order, double value) noexcept nogil:
    """Complete the best split, if it is that of the threshold just evaluated."""
    cdef Split* best = &s.exact.best.split
    if best.feature == s.drawn[order]:
        best.threshold = value
        best.has_missing = s.thresholds.has_missing[order]
        best.missing_left = s.thresholds.missing_left[order]
