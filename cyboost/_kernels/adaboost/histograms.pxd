# Stage 2 of a round: the weight of each class in each bin, as cells[bin][class][lane] of a group.
#
# Boosting changes only some rows' weights, so a group with codes keeps its histogram from round to
# round and adds just the deltas. Each shard of the rows has a copy of its own, so that little
# passes between processors; a reader sums the copies. A group of sparse rows is summed when read.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memset

from cyboost._kernels.adaboost.feature_groups cimport (
    BIT_CODES,
    BIT_PATTERNS,
    BYTE_CODES,
    SPARSE_ROWS,
    WORD_CODES,
    FeatureGroup,
    FeatureGroups,
    bin_in_group,
)
from cyboost._kernels.adaboost.weight_deltas cimport IntegerWeights, Shard, WeightDelta
from cyboost._kernels.common.arena cimport allocate, new_longs
from cyboost._kernels.common.interrupt cimport InterruptCheck
from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.common.spin_pool cimport STATIC, SpinPool, parallel_for, prefetch_for_update
from cyboost._kernels.data.presorted_column cimport SortedColumn, bin_start, row_of


ctypedef fused BinCode:
    uint8_t
    uint16_t


cdef struct HistogramScratch:  # one thread's
    int64_t* cells  # of the group that it last read
    int64_t* by_pattern  # [class][pattern of bits]


cdef struct Histograms:
    const FeatureGroups* groups
    const IntegerWeights* weights
    int64_t* cells  # [shard][group with codes]
    int64_t* offsets  # of each of those groups in a shard
    Py_ssize_t shard_size
    HistogramScratch* scratch  # by thread


cdef inline Py_ssize_t count_cells(const FeatureGroup* group, Py_ssize_t n_classes) noexcept nogil:
    return (group.n_bins + group.any_missing) * n_classes * LANES


cdef inline Py_ssize_t count_additions(const FeatureGroup* group) noexcept nogil:
    """The additions that it takes to sum the group's histogram from all rows."""
    cdef Py_ssize_t lane, n = 0
    for lane in range(1 if group.encoding == BIT_CODES else group.n_lanes):
        n += group.columns[lane].n_present + group.columns[lane].n_missing
    return n


cdef inline int init_histograms(
    Histograms* histograms,
    list arena,
    const FeatureGroups* groups,
    const IntegerWeights* weights,
    Py_ssize_t n_threads,
) except -1:
    cdef Py_ssize_t i, n_patterns = 0, n_classes = weights.n_classes
    histograms.groups, histograms.weights = groups, weights
    histograms.offsets = new_longs(arena, groups.n_coded)
    for i in range(groups.n_coded):
        histograms.offsets[i] = histograms.shard_size
        histograms.shard_size += count_cells(groups.items + i, n_classes)
        if groups.items[i].encoding == BIT_CODES:
            n_patterns = BIT_PATTERNS
    histograms.cells = new_longs(arena, weights.n_shards * histograms.shard_size)
    histograms.scratch = <HistogramScratch*>allocate(arena, n_threads, sizeof(HistogramScratch))
    for i in range(n_threads):
        histograms.scratch[i].cells = new_longs(arena, groups.max_bins * n_classes * LANES)
        histograms.scratch[i].by_pattern = new_longs(arena, n_classes * n_patterns)
    return 0


cdef inline int update_histograms(
    Histograms* histograms, SpinPool* pool, InterruptCheck* interrupt
) except -1 nogil:
    """Add this round's deltas to the histograms that are kept."""
    cdef Py_ssize_t n_items = histograms.weights.n_shards * histograms.groups.n_coded
    return parallel_for(pool, update_histogram, histograms, n_items, STATIC, interrupt)


cdef inline const int64_t* read_histogram(
    const Histograms* histograms, Py_ssize_t index, Py_ssize_t thread
) noexcept nogil:
    """The cells of one group over all rows. They are valid until this thread reads another."""
    cdef const FeatureGroup* group = histograms.groups.items + index
    cdef int64_t* sums = histograms.scratch[thread].cells
    cdef Py_ssize_t i, size = count_cells(group, histograms.weights.n_classes)
    if group.encoding == SPARSE_ROWS:
        sum_sparse_rows(group, histograms.weights, sums)
        return sums
    cdef const int64_t* cells = histograms.cells + histograms.offsets[index]
    cdef const int64_t* more = cells
    for _ in range(1, histograms.weights.n_shards):
        more += histograms.shard_size
        for i in range(size):
            sums[i] = cells[i] + more[i]
        cells = sums
    return cells


cdef inline Py_ssize_t update_histogram(
    void* context, Py_ssize_t item, Py_ssize_t thread
) noexcept nogil:
    """The task that adds one shard's deltas to its histogram of one group."""
    cdef const Histograms* histograms = <Histograms*>context
    cdef Py_ssize_t n_coded = histograms.groups.n_coded, n_classes = histograms.weights.n_classes
    cdef const Shard* shard = histograms.weights.shards + item // n_coded
    cdef const FeatureGroup* group = histograms.groups.items + item % n_coded
    cdef int64_t* cells = (
        histograms.cells
        + item // n_coded * histograms.shard_size
        + histograms.offsets[item % n_coded]
    )
    if histograms.weights.n_shards > 1:
        prefetch_for_update(cells, count_cells(group, n_classes))
    if group.encoding == BYTE_CODES:
        add_by_codes(group, group.codes, shard, n_classes, cells)
    elif group.encoding == WORD_CODES:
        add_by_codes(group, <uint16_t*>group.codes, shard, n_classes, cells)
    else:
        add_by_bit_codes(group, shard, n_classes, cells, histograms.scratch[thread].by_pattern)
    return LANES * shard.n_deltas


cdef inline void add_by_codes(
    const FeatureGroup* group,
    const BinCode* codes,
    const Shard* shard,
    Py_ssize_t n_classes,
    int64_t* cells,
) noexcept nogil:
    """Each pair of constants gets a loop of its own, unrolled. An idle lane does no harm."""
    if group.n_lanes <= LANES // 2 and n_classes == 2:
        add_to_lanes(codes, shard, 2, LANES // 2, cells)
    elif group.n_lanes <= LANES // 2:
        add_to_lanes(codes, shard, n_classes, LANES // 2, cells)
    elif n_classes == 2:
        add_to_lanes(codes, shard, 2, LANES, cells)
    else:
        add_to_lanes(codes, shard, n_classes, LANES, cells)


cdef inline void add_to_lanes(
    const BinCode* codes, const Shard* shard, Py_ssize_t n_classes, int n_lanes, int64_t* cells
) noexcept nogil:
    cdef const WeightDelta* deltas = shard.deltas
    cdef const BinCode* bins
    cdef int64_t* of_class
    cdef int64_t change
    cdef Py_ssize_t i, lane, n = shard.n_deltas
    for i in range(n):
        bins, change = codes + <Py_ssize_t>deltas[i].row * LANES, deltas[i].change
        of_class = cells + <Py_ssize_t>deltas[i].label * LANES
        for lane in range(n_lanes):
            of_class[bins[lane] * n_classes * LANES + lane] += change


cdef inline void add_by_bit_codes(
    const FeatureGroup* group,
    const Shard* shard,
    Py_ssize_t n_classes,
    int64_t* cells,
    int64_t* by_pattern,
) noexcept nogil:
    """Sum the deltas by pattern, one addition a row. Then fold that table in half for each lane."""
    cdef const uint8_t* codes = group.codes
    cdef const WeightDelta* deltas = shard.deltas
    cdef int64_t zeros, ones
    cdef Py_ssize_t i, k, lane, half, n = shard.n_deltas
    memset(by_pattern, 0, n_classes * BIT_PATTERNS * sizeof(int64_t))
    for i in range(n):
        by_pattern[<Py_ssize_t>deltas[i].label * BIT_PATTERNS + codes[deltas[i].row]] += (
            deltas[i].change
        )
    for k in range(n_classes):
        for lane in reversed(range(<Py_ssize_t>LANES)):
            zeros, ones, half = 0, 0, 1 << lane
            for i in range(half):
                zeros += by_pattern[i]
                ones += by_pattern[half + i]
                by_pattern[i] += by_pattern[half + i]
            cells[k * LANES + lane] += zeros
            cells[(n_classes + k) * LANES + lane] += ones
        by_pattern += BIT_PATTERNS


cdef inline void sum_sparse_rows(
    const FeatureGroup* group, const IntegerWeights* weights, int64_t* cells
) noexcept nogil:
    """Sum each bin from its rows, except the mode's, which gets what is left of the totals."""
    cdef Py_ssize_t mode_bins[LANES]
    cdef int64_t rests[LANES]
    cdef const int32_t* labels = weights.labels
    cdef const int64_t* by_row = weights.by_row
    cdef Py_ssize_t lane, bin, i, k, row, n_classes = weights.n_classes, step = n_classes * LANES
    cdef const SortedColumn* column
    cdef int64_t* own
    cdef int64_t weight, second_class
    memset(cells, 0, count_cells(group, n_classes) * sizeof(int64_t))
    for lane in range(group.n_lanes):
        column = group.columns[lane]
        for bin in range(column.n_bins + (column.n_missing > 0)):
            if bin_start(column, bin) == column.mode_entry:
                mode_bins[lane] = bin
                continue
            own, weight, second_class = cells + bin_in_group(group, column, bin) * step + lane, 0, 0
            for i in range(bin_start(column, bin), column.bins[bin].end):
                row = row_of(column.entries[i])
                if n_classes > 2:
                    own[<Py_ssize_t>labels[row] * LANES] += by_row[row]
                else:  # in registers, or each row would wait for the last
                    weight += by_row[row]
                    second_class += by_row[row] * labels[row]
            own[0] += weight - second_class
            own[LANES] += second_class
    for k in range(n_classes):
        for lane in range(LANES):
            rests[lane] = weights.by_class[k]
        for bin in range(group.n_bins + group.any_missing):
            for lane in range(LANES):
                rests[lane] -= cells[bin * step + k * LANES + lane]
        for lane in range(group.n_lanes):
            cells[mode_bins[lane] * step + k * LANES + lane] = rests[lane]
