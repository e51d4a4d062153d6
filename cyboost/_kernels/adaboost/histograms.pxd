# The stump search's histograms: each bin's weight by class, for LANES columns side by side.
#
# Boosting changes only some rows' weights, so a group keeps its histogram and is sent just the
# changes. Columns that are nearly all one value are summed afresh from their other rows instead.

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from cyboost._kernels.adaboost.presorted_column cimport NO_BULK, Lineup, row_of, start_of, varies
from cyboost._kernels.adaboost.weight_deltas cimport Change, Part
from cyboost._kernels.common.simd cimport DOUBLE_LANES, LANES

cdef enum:
    PATTERNS = 1 << LANES


cdef enum Upkeep:
    BY_BYTES  # a row has a byte for each column: its bin
    BY_BITS  # a row has one byte, its pattern, with a bit for each column of two values
    AFRESH
    NONE  # a constant column is in no group


cdef struct Group:
    Upkeep upkeep
    Py_ssize_t n_lanes
    const Lineup* lineups[LANES]
    int32_t features[LANES]
    Py_ssize_t n_bins  # the most of any lane; the next one has the missing values of all
    bint any_missing
    uint8_t* multi_valued  # as in bin_bounds.HistogramBounds
    float* bounds
    float top  # the highest of the bounds
    float hint
    uint8_t* codes  # by row
    Py_ssize_t first_cell  # in each part's cells, which are [bin][class][lane] from there


cdef inline bint patterns_pay(Py_ssize_t n_rows, Py_ssize_t n_classes) noexcept nogil:
    return n_classes * PATTERNS <= 4 * n_rows


cdef inline Upkeep upkeep_for(const Lineup* lineup, bint patterns) noexcept nogil:
    if not varies(lineup):
        return NONE
    if lineup.bulk_entry != NO_BULK:
        return AFRESH
    return BY_BITS if patterns and lineup.n_values == 2 and not lineup.n_missing else BY_BYTES


cdef inline void add_lane(Group* group, const Lineup* lineup, int32_t feature) noexcept nogil:
    group.lineups[group.n_lanes], group.features[group.n_lanes] = lineup, feature
    group.n_lanes += 1
    group.n_bins = max(group.n_bins, <Py_ssize_t>lineup.n_bins)
    group.any_missing |= lineup.n_missing > 0


cdef inline Py_ssize_t count_cells(const Group* group, Py_ssize_t n_classes) noexcept nogil:
    return (group.n_bins + group.any_missing) * n_classes * LANES


cdef inline Py_ssize_t count_updates(const Group* group) noexcept nogil:
    cdef Py_ssize_t lane, n = 0
    for lane in range(1 if group.upkeep == BY_BITS else group.n_lanes):
        n += group.lineups[lane].n_present + group.lineups[lane].n_missing
    return n


cdef inline Py_ssize_t code_size(const Group* group) noexcept nogil:
    return LANES if group.upkeep == BY_BYTES else group.upkeep == BY_BITS


cdef inline Py_ssize_t place_of(
    const Group* group, const Lineup* lineup, Py_ssize_t bin
) noexcept nogil:
    return bin if bin < lineup.n_bins else group.n_bins


cdef inline void encode_lane(Group* group, Py_ssize_t lane) noexcept nogil:
    """Note which of the column's bins hold cuts, and each row's bin."""
    cdef const Lineup* lineup = group.lineups[lane]
    cdef const int32_t* entries = lineup.entries
    cdef uint8_t* codes = group.codes
    cdef Py_ssize_t bin, i
    cdef uint8_t place
    for bin in range(lineup.n_bins):
        group.multi_valued[bin] |= lineup.bins[bin].holds_cuts << lane
    if group.upkeep == BY_BITS:
        for i in range(start_of(lineup, 1), lineup.n_present):
            codes[row_of(entries[i])] |= 1 << lane
    elif group.upkeep == BY_BYTES:
        for bin in range(lineup.n_bins + 1):
            place = place_of(group, lineup, bin)
            for i in range(start_of(lineup, bin), lineup.bins[bin].end):
                codes[<Py_ssize_t>row_of(entries[i]) * LANES + lane] = place


cdef inline void add_by_bytes(
    const uint8_t* codes, const Part* part, Py_ssize_t n_classes, int n_lanes, int64_t* cells
) noexcept nogil:
    cdef const Change* changes = part.changes
    cdef const uint8_t* bins
    cdef int64_t* of_class
    cdef int64_t weight
    cdef Py_ssize_t i, lane, n = part.n_changes
    for i in range(n):
        bins, weight = codes + <Py_ssize_t>changes[i].row * LANES, changes[i].weight
        of_class = cells + <Py_ssize_t>changes[i].label * LANES
        for lane in range(n_lanes):
            of_class[bins[lane] * n_classes * LANES + lane] += weight


cdef inline void update_by_bytes(
    const Group* group, const Part* part, Py_ssize_t n_classes, int64_t* cells
) noexcept nogil:
    """Each set of constants gets a loop of its own, unrolled. An idle lane does no harm."""
    if group.n_lanes <= DOUBLE_LANES and n_classes == 2:
        add_by_bytes(group.codes, part, 2, DOUBLE_LANES, cells)
    elif group.n_lanes <= DOUBLE_LANES:
        add_by_bytes(group.codes, part, n_classes, DOUBLE_LANES, cells)
    elif n_classes == 2:
        add_by_bytes(group.codes, part, 2, LANES, cells)
    else:
        add_by_bytes(group.codes, part, n_classes, LANES, cells)


cdef inline void update_by_bits(
    const Group* group, const Part* part, Py_ssize_t n_classes, int64_t* cells, int64_t* patterns
) noexcept nogil:
    """Sum the changes by pattern, then fold the patterns in half once for each column."""
    cdef const uint8_t* codes = group.codes
    cdef const Change* changes = part.changes
    cdef int64_t zeros, ones
    cdef Py_ssize_t i, k, lane, half, n = part.n_changes
    memset(patterns, 0, n_classes * PATTERNS * sizeof(int64_t))
    for i in range(n):
        patterns[<Py_ssize_t>changes[i].label * PATTERNS + codes[changes[i].row]] += (
            changes[i].weight
        )
    for k in range(n_classes):
        for lane in reversed(range(<Py_ssize_t>LANES)):
            zeros, ones, half = 0, 0, 1 << lane
            for i in range(half):
                zeros += patterns[i]
                ones += patterns[half + i]
                patterns[i] += patterns[half + i]
            cells[k * LANES + lane] += zeros
            cells[(n_classes + k) * LANES + lane] += ones
        patterns += PATTERNS


cdef inline void sum_afresh(
    const Group* group,
    const int32_t* labels,
    const int64_t* weights,
    const int64_t* totals,
    Py_ssize_t n_classes,
    int64_t* cells,
) noexcept nogil:
    """The bulk's sums are whatever the other bins leave of the totals."""
    cdef Py_ssize_t bulks[LANES]
    cdef int64_t rests[LANES]
    cdef Py_ssize_t lane, bin, i, k, row, step = n_classes * LANES
    cdef const Lineup* lineup
    cdef int64_t* own
    cdef int64_t weight, second
    memset(cells, 0, count_cells(group, n_classes) * sizeof(int64_t))
    for lane in range(group.n_lanes):
        lineup = group.lineups[lane]
        for bin in range(lineup.n_bins + (lineup.n_missing > 0)):
            if start_of(lineup, bin) == lineup.bulk_entry:
                bulks[lane] = bin
                continue
            own, weight, second = cells + place_of(group, lineup, bin) * step + lane, 0, 0
            for i in range(start_of(lineup, bin), lineup.bins[bin].end):
                row = row_of(lineup.entries[i])
                if n_classes > 2:
                    own[<Py_ssize_t>labels[row] * LANES] += weights[row]
                else:  # in registers, or each row would wait for the last
                    weight += weights[row]
                    second += weights[row] * labels[row]
            own[0] += weight - second
            own[LANES] += second
    for k in range(n_classes):
        for lane in range(LANES):
            rests[lane] = totals[k]
        for bin in range(group.n_bins + group.any_missing):
            for lane in range(LANES):
                rests[lane] -= cells[bin * step + k * LANES + lane]
        for lane in range(group.n_lanes):
            cells[bulks[lane] * step + k * LANES + lane] = rests[lane]
