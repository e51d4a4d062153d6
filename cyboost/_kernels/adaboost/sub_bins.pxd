# Upper bounds on the Gini gain of bins, at a cost that does not grow with the number of classes.
#
# A round of SAMME on many classes changes only the weights of the rows that the stump got right,
# and those are of two classes. With L the class weights on the left, T their totals, and x the
# fraction of all weight that is on the left, a split gains N / (W_left * W_right), where
#
#     N = |L - x * T| ** 2 = |L| ** 2 - 2 * x * (L . T) + x ** 2 * |T| ** 2.
#
# What a row adds to |L| ** 2 and to L . T depends on its own class alone. So these terms are summed
# in sub-bins, and a round replaces those of the classes that have changed. The sums give N at each
# sub-bin's edges, and a limit on how far it can stray between them.
#
# docs/algorithm.md has the proof, and derives the margins.

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, ldexp, sqrt
from libc.stdint cimport int32_t, uint16_t
from libc.string cimport memcpy, memset

from cyboost._kernels.adaboost.feature_groups cimport FeatureGroup, FeatureGroups
from cyboost._kernels.adaboost.stump_objective cimport StumpObjective
from cyboost._kernels.adaboost.weight_deltas cimport IntegerWeights, Shard
from cyboost._kernels.common.arena cimport allocate, new_doubles, new_ints
from cyboost._kernels.common.checks cimport static_assert
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    bits_to_mask,
    doubles,
    floats,
    load_doubles,
    load_floats,
    max_doubles,
    max_floats,
    min_doubles,
    min_floats,
    splat_doubles,
    splat_floats,
    sqrt_floats,
    store_doubles,
)
from cyboost._kernels.data.presorted_column cimport (
    MAX_COLUMN_BINS,
    SortedColumn,
    bin_start,
    is_last_of_value,
    row_of,
)
from cyboost._kernels.gain.bin_bounds cimport (
    BoundTerms,
    HistogramBounds,
    Quantization,
    gain_bound,
    splat_terms,
    store_bound,
)

cdef enum:
    SUB_BINS_PER_ROOT = 4  # a column of n rows has about 4 sqrt(n)
    # They pay if a round replaces the terms of at most one row in so many, and each of those rows
    # spares bound_class_bins so many cells. Twice as many, if they cannot also spare a scan.
    ROWS_PER_REPLACED = 12
    CELLS_PER_REPLACED = 3
    MAX_WEAR = 32  # the rounding errors allowed, in units of those of a restart


cdef struct SubBin:  # by lane: sums over its rows, each of weight w and class k
    double weight[LANES]
    double squares[LANES]  # of w * u, where u is L_k with half of the row on the left
    double overlap[LANES]  # of w * T_k
    double spread[LANES]  # of w * |u - reference * T_k|
    double reference[LANES]  # x in its middle, at the last restart


cdef struct SubBinTable:  # of one group, for one direction of the missing values
    SubBin* items  # the first has the missing values if they go left, and the last otherwise
    Py_ssize_t size
    Py_ssize_t per_bin
    int32_t* places  # [lane]: each class's rows, in the order in which they move left
    uint16_t* codes  # the sub-bin of each of those
    bint is_laid_out


cdef struct Weighting:
    double* by_place
    double* by_class


cdef struct SubBins:
    const IntegerWeights* weights
    const StumpObjective* objective
    SubBinTable* tables  # [group][missing_left]; NULL if no group has any
    Py_ssize_t n_rows
    int32_t* places  # by row: its place in the order of classes
    int32_t* rows  # by place
    int32_t* class_starts
    int32_t* cursors  # [thread][class]

    bint is_active  # in this round; otherwise the sums fall behind
    bint restarts  # the sums start from zero in this round
    int32_t* is_changed  # by class
    Weighting old  # which the sums hold for the classes that have changed
    Weighting new
    double usual_rows  # a running mean of the rows in those classes; negative until known
    double affordable_rows
    double replaced_rows  # since the last restart
    double peak_total  # likewise


cdef inline bint any_multi_valued(const FeatureGroup* group) noexcept nogil:
    cdef Py_ssize_t bin
    for bin in range(group.n_bins):
        if group.multi_valued[bin]:
            return True
    return False


cdef inline double count_affordable_rows(
    const FeatureGroup* group, double n_rows, double n_classes
) noexcept nogil:
    """The rows whose terms can be replaced in the time that sub-bins save."""
    cdef double by_cells = group.n_bins * n_classes / <int>CELLS_PER_REPLACED
    return min(n_rows / <int>ROWS_PER_REPLACED, by_cells / (1 if any_multi_valued(group) else 2))


cdef inline int init_sub_bins(
    SubBins* sub_bins,
    list arena,
    const FeatureGroups* groups,
    const IntegerWeights* weights,
    const StumpObjective* objective,
    Py_ssize_t n_threads,
) except -1:
    """Give tables to the groups that could afford to replace two classes of average size."""
    cdef Py_ssize_t i, n_chosen = 0, n_classes = weights.n_classes
    cdef Py_ssize_t n_rows = weights.shards[weights.n_shards - 1].stop
    cdef SubBinTable* tables = <SubBinTable*>allocate(arena, 2 * groups.size, sizeof(SubBinTable))
    cdef const FeatureGroup* group
    cdef double affordable_rows
    cdef int missing_left
    memset(sub_bins, 0, sizeof(SubBins))
    for i in range(groups.n_coded if objective.gini else 0):
        group = groups.items + i
        affordable_rows = count_affordable_rows(group, n_rows, n_classes)
        if affordable_rows < 2.0 * n_rows / n_classes:
            continue
        n_chosen += 1
        sub_bins.affordable_rows += affordable_rows
        for missing_left in range(1 + group.any_missing):
            init_table(tables + 2 * i + missing_left, arena, group, n_rows)
    if n_chosen == 0:
        return 0
    sub_bins.weights, sub_bins.objective, sub_bins.tables = weights, objective, tables
    sub_bins.n_rows, sub_bins.usual_rows = n_rows, -1
    sub_bins.affordable_rows /= n_chosen
    sub_bins.places, sub_bins.rows = new_ints(arena, n_rows), new_ints(arena, n_rows)
    sub_bins.class_starts = new_ints(arena, n_classes + 1)
    sub_bins.cursors = new_ints(arena, n_threads * n_classes)
    sub_bins.is_changed = new_ints(arena, n_classes)
    sub_bins.old = Weighting(new_doubles(arena, n_rows), new_doubles(arena, n_classes))
    sub_bins.new = Weighting(new_doubles(arena, n_rows), new_doubles(arena, n_classes))
    order_by_class(sub_bins)
    return 0


cdef inline int init_table(
    SubBinTable* table, list arena, const FeatureGroup* group, Py_ssize_t n_rows
) except -1:
    cdef double wanted = min(sqrt(n_rows), <double>MAX_COLUMN_BINS) * <int>SUB_BINS_PER_ROOT
    static_assert(<int>MAX_COLUMN_BINS * <int>SUB_BINS_PER_ROOT + 2 <= 1 << 16)  # for the codes
    table.per_bin = max(<Py_ssize_t>wanted // group.n_bins, 1) if any_multi_valued(group) else 1
    table.size = group.n_bins * table.per_bin + 2
    table.items = <SubBin*>allocate(arena, table.size, sizeof(SubBin))
    table.places = new_ints(arena, group.n_lanes * n_rows)
    table.codes = <uint16_t*>allocate(arena, group.n_lanes * n_rows, sizeof(uint16_t))
    return 0


cdef inline void order_by_class(SubBins* sub_bins) noexcept nogil:
    cdef const int32_t* labels = sub_bins.weights.labels
    cdef int32_t* starts = sub_bins.class_starts
    cdef Py_ssize_t k, row
    for row in range(sub_bins.n_rows):
        sub_bins.places[row] = starts[labels[row] + 1]
        starts[labels[row] + 1] += 1
    for k in range(sub_bins.weights.n_classes):
        starts[k + 1] += starts[k]
    for row in range(sub_bins.n_rows):
        sub_bins.places[row] += starts[labels[row]]
        sub_bins.rows[sub_bins.places[row]] = row


cdef inline bint has_sub_bins(const SubBins* sub_bins, Py_ssize_t index) noexcept nogil:
    """Whether this round bounds that group by them."""
    return sub_bins.is_active and sub_bins.tables[2 * index].items != NULL


cdef inline void plan_round(SubBins* sub_bins) noexcept nogil:
    """Decide whether sub-bins pay in this round, and if so note the weights that have changed."""
    if sub_bins.tables == NULL:
        return
    cdef const IntegerWeights* weights = sub_bins.weights
    cdef double total = sub_bins.objective.total, n_changed = mark_changed_classes(sub_bins)
    cdef bint was_active = sub_bins.is_active
    if sub_bins.usual_rows >= 0 and not weights.is_rescaled:
        sub_bins.usual_rows += (n_changed - sub_bins.usual_rows) / 16
    elif not weights.is_rescaled:
        sub_bins.usual_rows = n_changed
    # A restart is dear, so once they are in use it takes a clear loss to drop them.
    cdef double limit = sub_bins.affordable_rows * (1.25 if was_active else 1)
    sub_bins.is_active = 0 <= sub_bins.usual_rows <= limit
    if not sub_bins.is_active:
        return
    # Each replacement leaves a rounding error, in proportion to the square of the total.
    sub_bins.replaced_rows += n_changed
    sub_bins.peak_total = max(total, sub_bins.peak_total)
    cdef double wear = sub_bins.replaced_rows * sub_bins.peak_total * sub_bins.peak_total
    sub_bins.restarts = (
        not was_active or weights.is_rescaled or wear > total * total * sub_bins.n_rows * MAX_WEAR
    )
    if sub_bins.restarts:
        sub_bins.replaced_rows, sub_bins.peak_total = sub_bins.n_rows, total
    copy_changed_weights(sub_bins)


cdef inline Py_ssize_t mark_changed_classes(SubBins* sub_bins) noexcept nogil:
    """Return the number of their rows."""
    cdef const IntegerWeights* weights = sub_bins.weights
    cdef const Shard* shard
    cdef Py_ssize_t i, j, n = 0
    memset(sub_bins.is_changed, 0, weights.n_classes * sizeof(int32_t))
    for i in range(weights.n_shards):
        shard = weights.shards + i
        for j in range(shard.n_deltas):
            sub_bins.is_changed[shard.deltas[j].label] = True
    for i in range(weights.n_classes):
        n += sub_bins.is_changed[i] * (sub_bins.class_starts[i + 1] - sub_bins.class_starts[i])
    return n


cdef inline void copy_changed_weights(SubBins* sub_bins) noexcept nogil:
    cdef Weighting old = sub_bins.old, new = sub_bins.new
    cdef Py_ssize_t k, place
    for k in range(sub_bins.weights.n_classes):
        sub_bins.is_changed[k] |= sub_bins.restarts
        if not sub_bins.is_changed[k]:
            continue
        old.by_class[k], new.by_class[k] = new.by_class[k], sub_bins.weights.by_class[k]
        for place in range(sub_bins.class_starts[k], sub_bins.class_starts[k + 1]):
            old.by_place[place] = 0 if sub_bins.restarts else new.by_place[place]
            new.by_place[place] = sub_bins.weights.by_row[sub_bins.rows[place]]


cdef inline Py_ssize_t update_table(
    const SubBins* sub_bins,
    SubBinTable* table,
    const FeatureGroup* group,
    bint missing_left,
    Py_ssize_t thread,
) noexcept nogil:
    """Bring the sums up to this round's weights. Return the work done."""
    cdef Py_ssize_t k, lane, work = 0, n_classes = sub_bins.weights.n_classes
    cdef int32_t* cursors = sub_bins.cursors + thread * n_classes
    if sub_bins.restarts:
        memset(table.items, 0, table.size * sizeof(SubBin))
        for lane in range(group.n_lanes):
            if not table.is_laid_out:
                lay_out_lane(sub_bins, table, group, lane, missing_left, cursors)
            choose_references(sub_bins, table, lane)
        table.is_laid_out = True
    for k in range(n_classes):
        if sub_bins.is_changed[k]:
            for lane in range(group.n_lanes):
                replace_class(sub_bins, table, lane, k)
            work += LANES * (sub_bins.class_starts[k + 1] - sub_bins.class_starts[k])
    return work + LANES * table.size


cdef inline void lay_out_lane(
    const SubBins* sub_bins,
    SubBinTable* table,
    const FeatureGroup* group,
    Py_ssize_t lane,
    bint missing_left,
    int32_t* cursors,
) noexcept nogil:
    """Divide each bin into about equal parts, between values, and list the rows by class."""
    cdef const SortedColumn* column = group.columns[lane]
    cdef int32_t* places = table.places + lane * sub_bins.n_rows
    cdef uint16_t* codes = table.codes + lane * sub_bins.n_rows
    cdef Py_ssize_t i, bin, start, size, at, row, code, part
    memcpy(cursors, sub_bins.class_starts, sub_bins.weights.n_classes * sizeof(int32_t))
    for i in range(column.n_bins + 1):
        bin = (i + column.n_bins * missing_left) % (column.n_bins + 1)
        start, part = bin_start(column, bin), 0
        size = column.bins[bin].end - start
        code = 1 + bin * table.per_bin
        if bin == column.n_bins:
            code = 0 if missing_left else table.size - 1
        for at in range(size):
            row = row_of(column.entries[start + at])
            places[cursors[sub_bins.weights.labels[row]]] = sub_bins.places[row]
            codes[cursors[sub_bins.weights.labels[row]]] = code + part
            cursors[sub_bins.weights.labels[row]] += 1
            if bin < column.n_bins and is_last_of_value(column.entries[start + at]):
                part += (at + 1) * table.per_bin >= (part + 1) * size


cdef inline void choose_references(
    const SubBins* sub_bins, SubBinTable* table, Py_ssize_t lane
) noexcept nogil:
    cdef Py_ssize_t i, n_rows = sub_bins.n_rows
    cdef double left = 0, weight
    for i in range(lane * n_rows, (lane + 1) * n_rows):
        table.items[table.codes[i]].reference[lane] += sub_bins.new.by_place[table.places[i]]
    for i in range(table.size):
        weight = table.items[i].reference[lane]
        table.items[i].reference[lane] = (left + weight / 2) / sub_bins.objective.total
        left += weight


cdef inline void replace_class(
    const SubBins* sub_bins, SubBinTable* table, Py_ssize_t lane, Py_ssize_t k
) noexcept nogil:
    """The old terms are computed again, to the same bits with which they were added."""
    cdef const int32_t* places = table.places + lane * sub_bins.n_rows
    cdef const uint16_t* codes = table.codes + lane * sub_bins.n_rows
    cdef const double* olds = sub_bins.old.by_place
    cdef const double* news = sub_bins.new.by_place
    cdef double old_total = sub_bins.old.by_class[k], new_total = sub_bins.new.by_class[k]
    cdef double old, new, old_left = 0, new_left = 0, old_middle, new_middle, reference
    cdef SubBin* own
    cdef Py_ssize_t i
    for i in range(sub_bins.class_starts[k], sub_bins.class_starts[k + 1]):
        own, old, new = table.items + codes[i], olds[places[i]], news[places[i]]
        old_middle, new_middle = old_left + old / 2, new_left + new / 2
        reference = own.reference[lane]
        own.weight[lane] += new - old
        own.squares[lane] += new * new_middle - old * old_middle
        own.overlap[lane] += new * new_total - old * old_total
        own.spread[lane] += (
            new * fabs(new_middle - reference * new_total)
            - old * fabs(old_middle - reference * old_total)
        )
        old_left += old
        new_left += new


cdef struct ClassTotals:  # in every lane
    doubles weight
    doubles inverse  # of that
    doubles squares  # |T| ** 2


cdef struct SubBinEdge:  # in half of the lanes
    doubles weight  # on the left
    doubles squares  # |L| ** 2 / 2
    doubles overlap  # L . T
    doubles x
    doubles length  # N


cdef inline doubles cross_sub_bin(
    SubBinEdge* edge, const SubBin* sub_bin, Py_ssize_t lane, const ClassTotals* totals
) noexcept nogil:
    """Move the edge past a sub-bin, and return the most that N can be on the way."""
    cdef SubBinEdge start = edge[0]
    cdef doubles weight = load_doubles(sub_bin.weight + lane), two = splat_doubles(2)
    cdef doubles overlap = load_doubles(sub_bin.overlap + lane)
    cdef doubles reference = load_doubles(sub_bin.reference + lane)
    edge.weight += weight
    edge.squares += load_doubles(sub_bin.squares + lane)
    edge.overlap += overlap
    edge.x = edge.weight * totals.inverse
    edge.length = two * edge.squares + edge.x * (edge.x * totals.squares - two * edge.overlap)
    cdef doubles offset = max_doubles(edge.x - reference, reference - start.x)
    cdef doubles drift = max_doubles(
        edge.overlap - start.x * totals.squares, edge.x * totals.squares - start.overlap
    )
    cdef doubles half_variation = (
        load_doubles(sub_bin.spread + lane) + offset * overlap + drift * (edge.x - start.x)
    )
    return (start.length + edge.length) * splat_doubles(0.5) + half_variation


cdef struct Crossing:  # of a sub-bin, in all lanes
    floats longest  # no N on the way is higher
    floats length  # N at its end
    floats lighter  # the weight of the lighter side there


cdef inline Crossing cross_all_lanes(
    SubBinEdge* edges, const SubBin* sub_bin, const ClassTotals* totals, floats scale
) noexcept nogil:
    """Move the two halves of an edge. `scale` turns weights into coarse units."""
    cdef double[LANES] longest, length, lighter
    cdef Py_ssize_t half, lane
    cdef SubBinEdge* edge
    for half in range(2):
        edge, lane = edges + half, half * DOUBLE_LANES
        store_doubles(&longest[lane], cross_sub_bin(edge, sub_bin, lane, totals))
        store_doubles(&length[lane], edge.length)
        store_doubles(&lighter[lane], min_doubles(edge.weight, totals.weight - edge.weight))
    return Crossing(
        narrow(longest) * (scale * scale), narrow(length) * (scale * scale), narrow(lighter) * scale
    )


cdef inline floats narrow(const double* values) noexcept nogil:
    cdef float narrowed[LANES]
    cdef Py_ssize_t lane
    for lane in range(LANES):
        narrowed[lane] = <float>values[lane]
    return load_floats(narrowed)


cdef inline void bound_by_sub_bins(
    HistogramBounds* shared,
    const Quantization* quantization,
    int shift,
    const SubBins* sub_bins,
    const SubBinTable* table,
) noexcept nogil:
    """As bound_class_bins, in coarse units of 2 ** shift, but without reading any cells."""
    cdef HistogramBounds histogram = shared[0]
    cdef BoundTerms terms = splat_terms(quantization)
    cdef double total = sub_bins.objective.total
    cdef ClassTotals totals = ClassTotals(
        splat_doubles(total),
        splat_doubles(1 / total),
        splat_doubles(sub_bins.objective.purity * total * total),
    )
    cdef floats scale = splat_floats(ldexp(1, -shift)), inside, at_edge, lighter, estimate
    cdef double rounding = DBL_EPSILON * sub_bins.n_rows * 2 * <int>MAX_WEAR  # of any running sum
    cdef floats weight_error = terms.total * splat_floats(rounding)
    cdef floats length_error = weight_error * terms.total * splat_floats(16)
    cdef SubBinEdge[2] edges
    cdef Py_ssize_t bin, part
    memset(edges, 0, sizeof(edges))
    cdef Crossing crossing = cross_all_lanes(edges, table.items, &totals, scale)
    for bin in range(histogram.n_bins):
        inside = splat_floats(0)
        for part in range(1 + bin * table.per_bin, 1 + (bin + 1) * table.per_bin):
            lighter = crossing.lighter
            crossing = cross_all_lanes(edges, table.items + part, &totals, scale)
            lighter = min_floats(lighter, crossing.lighter) - weight_error
            inside = max_floats(
                inside, gain_bound(&terms, sqrt_floats(crossing.longest + length_error), lighter)
            )
            # Rounded the other way: an estimate that no split reaches costs a second pass.
            lighter = crossing.lighter + (weight_error + weight_error)
            estimate = (crossing.length - length_error) / (lighter * (terms.total - lighter))
            histogram.edge_bounds = max_floats(histogram.edge_bounds, estimate)
        at_edge = gain_bound(
            &terms, sqrt_floats(crossing.length + length_error), crossing.lighter - weight_error
        )
        store_bound(&histogram, bin, bits_to_mask(histogram.multi_valued[bin]), inside, at_edge)
    shared[0] = histogram
