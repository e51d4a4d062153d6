# Stage 3 of a round: an upper bound on the gain of every threshold in each bin.
#
# The histograms are rounded down to 29 bits, so that gain/bin_bounds.pxd can bound a whole group
# at a time in 32-bit lanes. For every threshold inside a bin or at its upper edge, and wherever
# missing values go,
#
#     bound of the bin >= in_bound_units(gain of the threshold).
#
# With many classes, sub_bins.pxd may give a group's bounds instead.
#
# docs/algorithm.md derives the margins that make this hold, and a debug build checks it.

from libc.float cimport FLT_EPSILON
from libc.math cimport frexp, ldexp, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t

from cyboost._kernels.adaboost.feature_groups cimport SPARSE_ROWS, FeatureGroup, FeatureGroups
from cyboost._kernels.adaboost.histograms cimport (
    Histograms,
    count_additions,
    count_cells,
    read_histogram,
)
from cyboost._kernels.adaboost.stump_objective cimport StumpObjective
from cyboost._kernels.adaboost.sub_bins cimport (
    SubBins,
    SubBinTable,
    bound_by_sub_bins,
    has_sub_bins,
    update_table,
)
from cyboost._kernels.common.arena cimport allocate, new_floats, new_ints
from cyboost._kernels.common.interrupt cimport InterruptCheck
from cyboost._kernels.common.simd cimport (
    LANES,
    floats,
    ints,
    lanes_below,
    load_ints,
    reduce_max_floats,
    select_floats,
    splat_floats,
    splat_ints,
    store_ints,
)
from cyboost._kernels.common.spin_pool cimport DYNAMIC, THREAD_PADDING, SpinPool, parallel_for
from cyboost._kernels.data.presorted_column cimport SortedColumn, last_edge_splits
from cyboost._kernels.gain.bin_bounds cimport (
    HistogramBounds,
    Quantization,
    bound_accuracy_bins,
    bound_class_bins,
)

cdef enum:
    COARSE_BITS = 29  # of the total weight


cdef struct GroupBounds:
    float* by_bin  # [bin][lane]
    float max_bound
    float max_edge_bound  # a bound at an edge is tight, so some split comes close to this one
    char padding[THREAD_PADDING]


cdef struct CoarseScratch:  # one thread's
    int32_t* cells
    int32_t* left_sums  # [class][lane]; zeros between calls


cdef struct StumpBounds:
    const Histograms* histograms
    const SubBins* sub_bins
    const StumpObjective* objective
    GroupBounds* by_group
    double scale  # from a gain to the units of the bounds
    int shift  # from integer weights to coarse ones
    Quantization quantization
    int32_t* coarse_totals
    float* probabilities
    float* coefficients  # of the classes: all 1 for Gini impurity
    CoarseScratch* scratch  # by thread


cdef inline float in_bound_units(const StumpBounds* bounds, double gain) noexcept nogil:
    return gain * bounds.scale


cdef inline int init_bounds(
    StumpBounds* bounds,
    list arena,
    const Histograms* histograms,
    const SubBins* sub_bins,
    const StumpObjective* objective,
    Py_ssize_t n_threads,
) except -1:
    cdef const FeatureGroups* groups = histograms.groups
    cdef Py_ssize_t i, n_bins = 0, n_classes = objective.classes.size
    bounds.histograms, bounds.sub_bins, bounds.objective = histograms, sub_bins, objective
    for i in range(groups.size):
        n_bins += groups.items[i].n_bins
    cdef float* by_bin = new_floats(arena, n_bins * LANES)
    bounds.by_group = <GroupBounds*>allocate(arena, groups.size, sizeof(GroupBounds))
    for i in range(groups.size):
        bounds.by_group[i].by_bin = by_bin
        by_bin += groups.items[i].n_bins * LANES
    bounds.coarse_totals = new_ints(arena, n_classes)
    bounds.probabilities = new_floats(arena, n_classes)
    bounds.coefficients = new_floats(arena, n_classes)
    for i in range(n_classes):
        bounds.coefficients[i] = 1
    bounds.scratch = <CoarseScratch*>allocate(arena, n_threads, sizeof(CoarseScratch))
    for i in range(n_threads):
        bounds.scratch[i].cells = new_ints(arena, groups.max_bins * n_classes * LANES)
        bounds.scratch[i].left_sums = new_ints(arena, n_classes * LANES)
    return 0


cdef inline Py_ssize_t update_bounds(
    StumpBounds* bounds, SpinPool* pool, InterruptCheck* interrupt
) except -1 nogil:
    """Bound every bin under this round's weights. Return how many bounds that took."""
    cdef const FeatureGroups* groups = bounds.histograms.groups
    cdef const FeatureGroup* group
    cdef Py_ssize_t i, n_bounds = 0
    choose_quantization(bounds)
    parallel_for(pool, bound_feature_group, bounds, groups.size, DYNAMIC, interrupt)
    for i in range(groups.size):
        group = groups.items + i
        n_bounds += group.n_bins * group.n_lanes * (1 + group.any_missing)
    return n_bounds


cdef inline float estimate_best_bound(const StumpBounds* bounds) noexcept nogil:
    """A value that the best split is likely to reach. Only speed depends on it."""
    cdef float best = 0
    cdef Py_ssize_t i
    for i in range(bounds.histograms.groups.size):
        best = max(bounds.by_group[i].max_edge_bound, best)
    return 0.99 * best if bounds.objective.gini else best - 3 * bounds.quantization.error


cdef inline void choose_quantization(StumpBounds* bounds) noexcept nogil:
    """Choose the coarse unit of weight, and the margins for it and for float32."""
    cdef const StumpObjective* objective = bounds.objective
    cdef Quantization* quantization = &bounds.quantization
    cdef Py_ssize_t k, n_classes = objective.classes.size
    cdef double rarest = 1
    frexp(objective.total, &bounds.shift)
    bounds.shift -= COARSE_BITS
    cdef double total = ldexp(objective.total, -bounds.shift)
    for k in range(n_classes):
        bounds.coarse_totals[k] = objective.totals[k] >> bounds.shift
        bounds.probabilities[k] = objective.probabilities[k]
        rarest = min(objective.probabilities[k], rarest)
    quantization.total, quantization.min_weight = total, 0
    # A class loses under a unit in its running sum, and another in its missing values.
    # The constants 512 and 128 are for float32.
    if objective.gini:
        quantization.unit_sum = <int32_t>max(total - 2 * n_classes - 1, 0)
        quantization.error = 516 * sqrt(n_classes) + 4 * n_classes * sqrt(objective.purity)
        quantization.weight_per_residual = 1 / sqrt(objective.purity + 1 - 2 * rarest)
        bounds.scale = 1 / (1 + 1e-4 + 2 * n_classes * <double>FLT_EPSILON)
    else:
        quantization.unit_sum, quantization.error = <int32_t>total, 128 + 2
        bounds.scale = ldexp(1, -bounds.shift)


cdef inline void round_class(
    const int64_t* cells, Py_ssize_t n_bins, Py_ssize_t step, uint64_t shift, int32_t* coarse
) noexcept nogil:
    """Round one class's cells down. What one loses is carried into the next."""
    cdef uint64_t carried[LANES]
    cdef uint64_t mask = (<uint64_t>1 << shift) - 1
    cdef Py_ssize_t b, lane
    for lane in range(LANES):
        carried[lane] = 0
    for b in range(n_bins):
        for lane in range(LANES):
            carried[lane] = (carried[lane] & mask) + cells[b * step + lane]
            coarse[b * step + lane] = <int32_t>(carried[lane] >> shift)


cdef inline Py_ssize_t bound_feature_group(
    void* context, Py_ssize_t item, Py_ssize_t thread
) noexcept nogil:
    """The task that bounds one group's bins."""
    cdef const StumpBounds* bounds = <StumpBounds*>context
    cdef const FeatureGroup* group = bounds.histograms.groups.items + item
    cdef GroupBounds* out = bounds.by_group + item
    cdef ints in_use = lanes_below(group.n_lanes)
    cdef floats zeros = splat_floats(0)
    cdef HistogramBounds sweep
    cdef Py_ssize_t work
    sweep.n_bins, sweep.multi_valued = group.n_bins, group.multi_valued
    sweep.bounds, sweep.max_bounds, sweep.edge_bounds = out.by_bin, zeros, zeros
    if has_sub_bins(bounds.sub_bins, item):
        work = sweep_sub_bins(bounds, item, thread, &sweep)
    else:
        work = round_histogram(bounds, item, thread)
        sweep_coarse_cells(bounds, group, bounds.scratch + thread, &sweep)
    out.max_bound = reduce_max_floats(select_floats(in_use, sweep.max_bounds, zeros))
    out.max_edge_bound = reduce_max_floats(select_floats(in_use, sweep.edge_bounds, zeros))
    return work


cdef inline Py_ssize_t sweep_sub_bins(
    const StumpBounds* bounds, Py_ssize_t index, Py_ssize_t thread, HistogramBounds* sweep
) noexcept nogil:
    """Return the work done."""
    cdef const FeatureGroup* group = bounds.histograms.groups.items + index
    cdef SubBinTable* table
    cdef Py_ssize_t work = 0
    cdef int missing_left
    for missing_left in range(1 + group.any_missing):
        table, sweep.missing_left = bounds.sub_bins.tables + 2 * index + missing_left, missing_left
        work += update_table(bounds.sub_bins, table, group, missing_left, thread)
        bound_by_sub_bins(sweep, &bounds.quantization, bounds.shift, bounds.sub_bins, table)
    return work


cdef inline Py_ssize_t round_histogram(
    const StumpBounds* bounds, Py_ssize_t index, Py_ssize_t thread
) noexcept nogil:
    """Fill the thread's coarse cells from one group's histogram. Return the work done."""
    cdef const FeatureGroup* group = bounds.histograms.groups.items + index
    cdef const int64_t* cells = read_histogram(bounds.histograms, index, thread)
    cdef int32_t* coarse = bounds.scratch[thread].cells
    cdef Py_ssize_t k, n_classes = bounds.objective.classes.size
    cdef Py_ssize_t size = count_cells(group, n_classes), step = n_classes * LANES
    for k in range(n_classes):
        round_class(cells + k * LANES, group.n_bins, step, bounds.shift, coarse + k * LANES)
    for k in range(group.n_bins * step, size):  # the missing values
        coarse[k] = <int32_t>(<uint64_t>cells[k] >> bounds.shift)
    return size + (count_additions(group) if group.encoding == SPARSE_ROWS else 0)


cdef inline void sweep_coarse_cells(
    const StumpBounds* bounds,
    const FeatureGroup* group,
    CoarseScratch* scratch,
    HistogramBounds* sweep,
) noexcept nogil:
    cdef int missing_left
    sweep.cells, sweep.n_channels = scratch.cells, bounds.objective.classes.size
    for missing_left in range(1 + group.any_missing):
        sweep.missing_left = missing_left
        if bounds.objective.gini:
            bound_class_bins(
                sweep,
                &bounds.quantization,
                bounds.probabilities,
                bounds.coefficients,
                scratch.left_sums,
            )
        else:
            bound_accuracy_bins(
                sweep,
                &bounds.quantization,
                bounds.coarse_totals,
                count_splitting_edges(group, missing_left),
                scratch.left_sums,
            )


cdef inline ints count_splitting_edges(const FeatureGroup* group, bint missing_left) noexcept nogil:
    """In each lane, the number of bins whose upper edge leaves rows on the right."""
    cdef int32_t counts[LANES]
    cdef const SortedColumn* column
    cdef Py_ssize_t lane
    store_ints(counts, splat_ints(0))
    for lane in range(group.n_lanes):
        column = group.columns[lane]
        counts[lane] = column.n_bins - 1 + last_edge_splits(column, missing_left)
    return load_ints(counts)
