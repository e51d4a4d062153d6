# Splitting one node: draw its features, choose a search for them, and part the rows.

from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, uint64_t
from libc.string cimport memcpy

from cyboost._kernels.common.interrupt cimport check_interrupt
from cyboost._kernels.common.matrix cimport Matrix, dense_cell
from cyboost._kernels.common.radix_sort cimport MISSING, index_of, key_of
from cyboost._kernels.common.simd cimport (
    LANES,
    compress,
    equal,
    greater,
    int_lane,
    ints,
    lanes_below,
    load_ints,
    mask_to_bits,
    max_ints,
    popcount,
    reduce_max_ints,
    select_ints,
    splat_ints,
    store_ints,
    trailing_zeros,
)
from cyboost._kernels.data.argsort_column cimport Column, sort_column
from cyboost._kernels.gain.criterion cimport ABSOLUTE_ERROR
from cyboost._kernels.random.feature_sampler cimport (
    FeatureSampler,
    draw_branchless,
    next_feature,
    record_feature,
)
from cyboost._kernels.tree.bounds.int32_rows cimport screen_bar, start_screen
from cyboost._kernels.tree.bounds.large_node cimport MOST_CLASSES, search_bins
from cyboost._kernels.tree.bounds.small_node cimport MOST_PAIRED_ROWS, search_pairs
from cyboost._kernels.tree.constant_features cimport feature_varies, start_probe
from cyboost._kernels.tree.engine cimport Cut, Engine, Split
from cyboost._kernels.tree.search.absolute_error cimport search_medians
from cyboost._kernels.tree.search.exact cimport adopt_column, load_column, search_keys, try_feature
from cyboost._kernels.tree.search.random_thresholds cimport (
    Range,
    apply_cut,
    bound_cuts,
    draw_cut,
    find_range,
    load_values,
    place_cut,
    repeats_best,
    side_key,
)
from cyboost._kernels.tree.search.sparse cimport (
    find_entries,
    note_places,
    rank_entries,
    search_entries,
    spread_entries,
)
from cyboost._kernels.tree.stats.node_samples cimport start_search

cdef enum:
    SORT_COST = 8  # of sorting and scanning a row, in cells of X visited


cdef inline int find_split(Engine* e) except -1 nogil:
    """Leave the node's best split in `search.best`."""
    start_search(e)
    if e.data.X.starts != NULL:
        note_places(e)
        e.screen.bench.work.sparse_nodes += 1
    if e.rules.random_cuts:
        return search_random(e)
    if e.data.X.starts != NULL:
        return search_sparse(e)
    if e.data.keys.packed == NULL:
        e.screen.bench.work.unranked_nodes += 1
        return search_unranked(e)
    return search_dense(e)


cdef inline bint parts_alike(const Engine* e) noexcept nogil:
    """Whether every split is as good as the first."""
    return e.sample.size == 2 and e.rules.monotonic == NULL


cdef inline int search_column(Engine* e) except -1 nogil:
    if e.rules.criterion == ABSOLUTE_ERROR:
        return search_medians(e)
    if e.rules.random_cuts:
        search_keys(e, 0, 0)
    else:
        search_keys(e, -1, INT32_MAX - 1)
    return 0


cdef inline int search_items(Engine* e, Py_ssize_t n_items, int32_t zero_key) except -1 nogil:
    if e.rules.criterion == ABSOLUTE_ERROR:
        spread_entries(e, n_items, zero_key)
        return search_medians(e)
    search_entries(e, n_items, zero_key)
    return 0


cdef inline int search_dense(Engine* e) except -1 nogil:
    cdef Py_ssize_t n = e.sample.size
    cdef int32_t* drawn = e.screen.drawn
    cdef FeatureSampler draw = e.draw  # a copy stays in registers
    cdef int32_t visit, feature
    if start_probe(e) and draw.n_inherited:  # without constants, the branches are easy to guess
        draw_branchless(&draw, e.probe.surely_varies, drawn)
        e.screen.bench.work.branchless_draws += 1
    feature = next_feature(&draw)
    while feature >= 0:
        drawn[draw.n_varying] = feature
        record_feature(&draw, feature_varies(e, feature))
        feature = next_feature(&draw)
    e.draw = draw
    if parts_alike(e):
        draw.n_varying = min(draw.n_varying, 1)
    elif e.rules.screened and draw.n_varying and e.sample.channels.size <= MOST_CLASSES:
        start_screen(e)
        if n > MOST_PAIRED_ROWS or e.rules.monotonic != NULL:
            return search_bins(e)
        search_pairs(e)
        return check_interrupt(&e.interrupt, n * draw.n_varying)
    for visit in range(draw.n_varying):
        load_column(e, drawn[visit], NULL, 0)
        try_feature(e, drawn[visit], visit)
        search_column(e)
        check_interrupt(&e.interrupt, n * (SORT_COST + e.sample.channels.size))
    return 0


cdef inline bint rank_in_node(Engine* e, int32_t feature) noexcept nogil:
    """Fill `search.column` from X itself, and say if the feature varies."""
    cdef Py_ssize_t i, n = e.sample.size
    cdef Matrix gathered = e.data.X
    cdef Column whole = Column(0, 1, n)
    cdef const uint64_t* ordered
    gathered.data = e.search.values
    if gathered.is_double:
        load_values(e, feature, n)
    else:
        for i in range(n):
            (<float*>e.search.values)[i] = dense_cell(&e.data.X, e.sample.rows[i], feature)
    ordered = sort_column(&gathered, &whole, e.search.items, e.search.spare_items)
    for i in range(n):
        e.search.column[index_of(ordered[i])] = key_of(ordered[i])
    adopt_column(e, feature, key_of(ordered[n - 1]) == MISSING)
    return key_of(ordered[0]) != key_of(ordered[n - 1])


cdef inline int search_unranked(Engine* e) except -1 nogil:
    """For a fit that will look at so few of X's columns that ranking them all would not pay."""
    cdef int32_t feature = next_feature(&e.draw)
    cdef bint varies
    while feature >= 0:
        varies = rank_in_node(e, feature)
        check_interrupt(&e.interrupt, e.sample.size * SORT_COST)
        if varies:
            try_feature(e, feature, e.draw.n_varying)
            search_column(e)
            check_interrupt(&e.interrupt, e.sample.size * (SORT_COST + e.sample.channels.size))
        record_feature(&e.draw, varies)
        feature = next_feature(&e.draw)
    return 0


cdef inline int search_sparse(Engine* e) except -1 nogil:
    cdef int32_t feature = next_feature(&e.draw)
    cdef Py_ssize_t n_items
    cdef bint varies
    while feature >= 0:
        n_items = find_entries(e, feature)
        varies = rank_entries(e, feature, n_items)
        if varies:
            try_feature(e, feature, e.draw.n_varying)
            search_items(e, n_items, e.data.zero_keys[feature])
        record_feature(&e.draw, varies)
        check_interrupt(&e.interrupt, SORT_COST + n_items * (SORT_COST + e.sample.channels.size))
        feature = next_feature(&e.draw)
    return 0


cdef inline int search_random(Engine* e) except -1 nogil:
    cdef int32_t feature = next_feature(&e.draw), visit
    cdef bint dense = e.data.X.starts == NULL, varies
    cdef bint first_wins = parts_alike(e)
    cdef bint screened = e.rules.screened and e.sample.channels.size <= MOST_CLASSES
    cdef Py_ssize_t n
    cdef Range found
    screened &= not first_wins
    while feature >= 0:
        n, visit = e.sample.size if dense else find_entries(e, feature), e.draw.n_varying
        varies = draw_cut(e, feature, n, e.search.cuts + visit)
        e.screen.drawn[visit] = feature
        if varies and not (screened or (first_wins and e.search.best.feature >= 0)):
            load_values(e, feature, n)
            found = find_range(e, n)
            place_cut(e.search.cuts + visit, found.low, found.high)
            search_cut(e, visit, n)
        record_feature(&e.draw, varies)
        check_interrupt(&e.interrupt, SORT_COST + 2 * n)
        feature = next_feature(&e.draw)
    return screen_cuts(e) if screened and e.draw.n_varying else 0


cdef inline int screen_cuts(Engine* e) except -1 nogil:
    """Judge the cut with the highest ceiling, then any whose ceiling reaches the bar."""
    cdef float* tops = e.screen.tops
    cdef Py_ssize_t visit = 0, first, turn
    start_screen(e)
    e.screen.bench.work.random_nodes += 1
    e.screen.bench.work.bins_bounded += e.draw.n_varying
    while visit < e.draw.n_varying:
        bound_cuts(e, visit)
        check_interrupt(&e.interrupt, LANES * e.sample.size)
        visit += LANES
    first = 0
    for visit in range(e.draw.n_varying):
        first = visit if tops[visit] > tops[first] else first
    for turn in range(-1, e.draw.n_varying):
        visit = first if turn < 0 else turn
        if turn != first and tops[visit] >= screen_bar(e) and not repeats_best(e, visit):
            load_values(e, e.screen.drawn[visit], e.sample.size)
            search_cut(e, visit, e.sample.size)
            check_interrupt(&e.interrupt, e.sample.size)
    return 0


cdef inline int search_cut(Engine* e, int32_t visit, Py_ssize_t n) except -1 nogil:
    """Judge a placed cut through the n loaded values."""
    cdef const Cut* cut = e.search.cuts + visit
    cdef Split* best = &e.search.best
    apply_cut(e, n, cut[0])
    try_feature(e, e.screen.drawn[visit], visit)
    if e.data.X.starts == NULL:
        adopt_column(e, e.screen.drawn[visit], False)
        search_column(e)
    else:
        search_items(e, n, side_key(0, cut))
    if best.feature == e.screen.drawn[visit]:
        best.threshold = cut.threshold
        best.has_missing, best.missing_left = cut.has_missing, cut.missing_left
    return 0


cdef inline void load_split_column(Engine* e, const Split* split) noexcept nogil:
    cdef bint dense = e.data.X.starts == NULL
    cdef Py_ssize_t n = e.sample.size if dense else find_entries(e, split.feature)
    cdef Cut cut = Cut(0, split.has_missing, split.missing_left, split.threshold)
    if e.search.column_feature == split.feature:
        return
    if e.rules.random_cuts:
        load_values(e, split.feature, n)
        apply_cut(e, n, cut)
        if not dense:
            spread_entries(e, n, side_key(0, &cut))
    elif dense and e.data.keys.packed == NULL:
        rank_in_node(e, split.feature)
    elif dense:
        load_column(e, split.feature, NULL, 0)
    else:
        rank_entries(e, split.feature, n)
        spread_entries(e, n, e.data.zero_keys[split.feature])


cdef struct Nearest:  # in each lane, the row that has scored highest
    ints score
    ints row


cdef inline void keep_nearest(Nearest* nearest, ints scores, ints rows) noexcept nogil:
    nearest.row = select_ints(greater(scores, nearest.score), rows, nearest.row)
    nearest.score = max_ints(scores, nearest.score)


cdef inline int32_t nearest_row(const Nearest* nearest) noexcept nogil:
    cdef ints best = equal(nearest.score, splat_ints(reduce_max_ints(nearest.score)))
    return int_lane(nearest.row, trailing_zeros(mask_to_bits(best)))


cdef inline Py_ssize_t part_rows(Engine* e, int32_t* rows, Split* split) noexcept nogil:
    """Move the left rows to the front, keeping their order, and complete the split."""
    cdef const int32_t* column = e.search.column
    cdef int32_t* right_rows = e.bag.spare_rows
    cdef Py_ssize_t i = 0, n = e.sample.size, n_left = 0
    cdef ints beyond = load_ints(rows + n)  # another node's, which a whole vector may overwrite
    cdef ints cut = splat_ints(split.cut), none = splat_ints(INT32_MIN), keys, some, inside, above
    cdef ints missing_right = splat_ints(0 if split.missing_left else -1)
    cdef Nearest lower, upper
    cdef unsigned int right
    lower.score = upper.score = none
    lower.row = upper.row = splat_ints(-1)
    load_split_column(e, split)
    while i < n:
        keys, some = load_ints(column + i), load_ints(rows + i)
        inside = lanes_below(n - i)
        above = greater(keys, cut) & inside
        keep_nearest(&lower, select_ints(inside ^ above, keys, none), some)
        keep_nearest(&upper, select_ints(above, -keys, none), some)
        right = mask_to_bits(above | (equal(keys, splat_ints(MISSING)) & missing_right) | ~inside)
        store_ints(rows + n_left, compress(some, right ^ ((1 << LANES) - 1)))
        store_ints(right_rows + i - n_left, compress(some, right))
        n_left += LANES - popcount(right)
        i += LANES
    memcpy(rows + n_left, right_rows, (n - n_left) * sizeof(int32_t))
    store_ints(rows + n, beyond)
    split.below, split.above = nearest_row(&lower), nearest_row(&upper)
    if not split.has_missing:
        split.missing_left = 2 * split.left_count > e.sample.total.count
    return n_left
