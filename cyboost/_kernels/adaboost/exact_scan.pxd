# Stage 4 of a round: choose the stump, from sums that are exact.
#
# Only the bins whose upper bound reaches the gain of the best split so far are scanned. In those, a
# cheap test passes over most rows, and the rest are scored. Whatever is passed over scores less
# than the winner, and ties follow a fixed order, so the order of the search does not matter.
#
# The search starts from an estimate of the best gain, as if a split had reached it. If none does,
# it looks again, from the best gain that it did find.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from cyboost._kernels.adaboost.feature_groups cimport FeatureGroup
from cyboost._kernels.adaboost.histograms cimport read_histogram
from cyboost._kernels.adaboost.stump_bounds cimport StumpBounds, estimate_best_bound, in_bound_units
from cyboost._kernels.adaboost.stump_objective cimport (
    StumpObjective,
    correct_weight,
    gain_to_match,
    score_split,
    sum_classes,
)
from cyboost._kernels.adaboost.weight_deltas cimport IntegerWeights
from cyboost._kernels.common.arena cimport allocate, new_doubles, new_longs
from cyboost._kernels.common.interrupt cimport InterruptCheck
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    floats,
    greater_equal,
    load_floats,
    mask_to_bits,
    prefetch,
    splat_floats,
    trailing_zeros,
)
from cyboost._kernels.common.spin_pool cimport DYNAMIC, THREAD_PADDING, SpinPool, parallel_for
from cyboost._kernels.data.presorted_column cimport (
    PREFETCH_ENTRIES,
    SortedColumn,
    bin_start,
    is_last_of_value,
    last_edge_splits,
    row_of,
)
from cyboost._kernels.gain.multiclass_bound cimport (
    MAX_RUNNING_ROWS,
    RunningGain,
    may_reach,
    move_left,
    start_running_gain,
)
from cyboost._kernels.gain.split_rules cimport SearchOrder, wins_tie

cdef enum:
    MIN_GROUPS_PER_SCANNER = 8


cdef struct TwoClasses:
    char unused


cdef struct ManyClasses:
    char unused


ctypedef fused ClassCount:  # the scan is compiled for each, so that with two its loops unroll
    TwoClasses
    ManyClasses


cdef struct StumpSplit:
    double score
    int32_t feature  # -1 for no split
    SearchOrder order  # its position is the number of the column's entries that go left


cdef struct Scanner:  # one thread's search
    const StumpObjective* objective
    const IntegerWeights* weights
    StumpSplit best
    int64_t* best_left  # its weight on the left, by class
    double min_gain  # a split that gains less can neither beat nor tie with the best
    double trial_gain  # in this pass, splits that gain less are passed over too
    StumpSplit candidate
    int64_t* left
    int64_t* before_bin  # [class][lane]
    double* side_sums  # for score_split
    double* running_left  # by class, followed by a vector of zeros
    int64_t rows_scanned  # in this round
    int64_t splits_evaluated
    char padding[THREAD_PADDING]


cdef struct ExactScan:
    const StumpBounds* bounds
    const int32_t* feature_order  # by feature: its place in the order that settles ties
    float trial_bound  # in this pass, bins with a lower bound are passed over
    Scanner* scanners  # by thread
    Py_ssize_t n_threads
    int64_t n_passes


cdef struct EntryCursor:  # in a column's entries; those before `at` are on the left
    const int32_t* entries
    const int32_t* labels
    const int64_t* weights
    Py_ssize_t at
    Py_ssize_t end


cdef inline int init_exact_scan(
    ExactScan* scan,
    list arena,
    const StumpBounds* bounds,
    const int32_t* feature_order,
    Py_ssize_t n_threads,
) except -1:
    cdef Py_ssize_t i, n_classes = bounds.objective.classes.size
    cdef Scanner* scanner
    scan.bounds, scan.feature_order, scan.n_threads = bounds, feature_order, n_threads
    scan.scanners = <Scanner*>allocate(arena, n_threads, sizeof(Scanner))
    for i in range(n_threads):
        scanner = scan.scanners + i
        scanner.objective, scanner.weights = bounds.objective, bounds.histograms.weights
        scanner.best_left, scanner.left = new_longs(arena, n_classes), new_longs(arena, n_classes)
        scanner.before_bin = new_longs(arena, n_classes * LANES)
        scanner.side_sums = new_doubles(arena, 2 * n_classes)
        scanner.running_left = new_doubles(arena, n_classes + DOUBLE_LANES)
    return 0


cdef inline const Scanner* find_best_split(
    ExactScan* scan, SpinPool* pool, InterruptCheck* interrupt
) except NULL nogil:
    """Return the scanner whose `best` is the best split of all."""
    cdef const Scanner* winner = scan.scanners
    cdef Scanner* scanner
    cdef Py_ssize_t i, n_groups = scan.bounds.histograms.groups.size
    cdef float reached
    # A scan reads weights from all over. If only the leader has them, that is slow for the others.
    if winner.weights.n_shards == 1 and n_groups <= MIN_GROUPS_PER_SCANNER * scan.n_threads:
        pool = NULL
    for i in range(scan.n_threads):
        scanner = scan.scanners + i
        scanner.best.feature, scanner.best.score, scanner.min_gain = -1, -INFINITY, -INFINITY
        scanner.rows_scanned = scanner.splits_evaluated = 0
    scan.trial_bound = estimate_best_bound(scan.bounds)
    while True:
        parallel_for(pool, scan_group_task, scan, n_groups, DYNAMIC, interrupt)
        scan.n_passes += 1
        for i in range(scan.n_threads):
            if is_better(&scan.scanners[i].best, &winner.best):
                winner = scan.scanners + i
        reached = in_bound_units(scan.bounds, winner.min_gain)
        if reached >= scan.trial_bound:
            return winner
        scan.trial_bound = reached


cdef inline bint is_better(const StumpSplit* a, const StumpSplit* b) noexcept nogil:
    return a.score > b.score if a.score != b.score else wins_tie(a.order, b.order)


cdef inline float min_bound(const ExactScan* scan, const Scanner* scanner) noexcept nogil:
    """The least upper bound of a bin that is worth scanning."""
    return max(scan.trial_bound, in_bound_units(scan.bounds, scanner.min_gain))


cdef inline Py_ssize_t scan_group_task(
    void* context, Py_ssize_t item, Py_ssize_t thread
) noexcept nogil:
    cdef const ExactScan* scan = <ExactScan*>context
    cdef Scanner* scanner = scan.scanners + thread
    if scan.bounds.by_group[item].max_bound < min_bound(scan, scanner):
        return 1
    cdef const int64_t* cells = read_histogram(scan.bounds.histograms, item, thread)
    # The margin undoes the rounding of in_bound_units to float32.
    scanner.trial_gain = scan.trial_bound / scan.bounds.scale * (1 - 1e-6)
    if scanner.objective.classes.size == 2:
        return scan_group(scan, scanner, item, cells, <TwoClasses*>NULL)
    return scan_group(scan, scanner, item, cells, <ManyClasses*>NULL)


cdef inline Py_ssize_t count_classes(const Scanner* scanner, const ClassCount* kind) noexcept nogil:
    return 2 if ClassCount is TwoClasses else scanner.objective.classes.size


cdef inline Py_ssize_t scan_group(
    const ExactScan* scan,
    Scanner* scanner,
    Py_ssize_t index,
    const int64_t* cells,
    const ClassCount* kind,
) noexcept nogil:
    """Scan the bins of one group whose bound is high enough. Return the work done."""
    cdef const FeatureGroup* group = scan.bounds.histograms.groups.items + index
    cdef const float* bounds = scan.bounds.by_group[index].by_bin
    cdef Py_ssize_t bin, lane, k, n_classes = count_classes(scanner, kind), work = 0
    cdef Py_ssize_t size = n_classes * LANES, n_summed, n_outside
    cdef int64_t* before = scanner.before_bin
    cdef const SortedColumn* column
    cdef floats needed = splat_floats(min_bound(scan, scanner))
    cdef unsigned int lanes, in_use = (1 << group.n_lanes) - 1
    cdef int missing_left
    for missing_left in range(1 + group.any_missing):
        scanner.candidate.order.missing_left, n_summed = missing_left, 0
        n_outside = group.any_missing and not missing_left  # the bin that is never on the left
        memset(before, 0, size * sizeof(int64_t))
        memcpy(before, cells + group.n_bins * size, missing_left * size * sizeof(int64_t))
        for bin in range(group.n_bins):
            lanes = mask_to_bits(greater_equal(load_floats(bounds + bin * LANES), needed)) & in_use
            if not lanes:
                continue
            if n_outside + group.n_bins - bin < bin - n_summed:  # the other end is nearer
                n_summed = group.n_bins + n_outside
                for k in range(size):
                    before[k] = scanner.objective.totals[k // LANES]
            while n_summed > bin:
                n_summed -= 1
                for k in range(size):
                    before[k] -= cells[n_summed * size + k]
            while n_summed < bin:
                for k in range(size):
                    before[k] += cells[n_summed * size + k]
                n_summed += 1
            while lanes:
                lane = trailing_zeros(lanes)
                lanes &= lanes - 1
                column = group.columns[lane]
                if bin >= column.n_bins or (missing_left and not column.n_missing):
                    continue
                for k in range(n_classes):
                    scanner.left[k] = before[k * LANES + lane]
                scanner.candidate.feature = group.features[lane]
                scanner.candidate.order.feature_order = scan.feature_order[group.features[lane]]
                work += scan_bin(scanner, column, bin, cells + bin * size + lane, kind)
            needed = splat_floats(min_bound(scan, scanner))
        work += n_summed * n_classes
    return work


cdef inline Py_ssize_t scan_bin(
    Scanner* scanner,
    const SortedColumn* column,
    Py_ssize_t bin,
    const int64_t* cells,
    const ClassCount* kind,
) noexcept nogil:
    """Try the thresholds of one bin, given the rows before it in `left`. Return the work done."""
    cdef Py_ssize_t k, n_classes = count_classes(scanner, kind)
    cdef Py_ssize_t start = bin_start(column, bin), end = column.bins[bin].end
    if not column.bins[bin].multi_valued:
        for k in range(n_classes):
            scanner.left[k] += cells[k * LANES]
        evaluate_stump(scanner, column, end, kind)
        return n_classes
    cdef const IntegerWeights* weights = scanner.weights
    cdef EntryCursor cursor = EntryCursor(
        column.entries, weights.labels, weights.by_row, start, end
    )
    cdef bint found
    while cursor.at < cursor.end:
        if not scanner.objective.gini:
            found = seek_least_error(scanner, &cursor, kind)
        elif ClassCount is TwoClasses:
            found = seek_binary_gini(scanner, &cursor)
        else:
            found = seek_multiclass_gini(scanner, &cursor)
        if found:
            evaluate_stump(scanner, column, cursor.at, kind)
    scanner.rows_scanned += end - start
    return n_classes + end - start


cdef inline void evaluate_stump(
    Scanner* scanner, const SortedColumn* column, int32_t end, const ClassCount* kind
) noexcept nogil:
    """Score the split after the first `end` entries, and keep it if it is the best so far."""
    cdef StumpSplit* candidate = &scanner.candidate
    cdef Py_ssize_t n_classes = count_classes(scanner, kind)
    if end == column.n_present and not last_edge_splits(column, candidate.order.missing_left):
        return
    candidate.score = score_split(scanner.objective, scanner.left, n_classes, scanner.side_sums)
    candidate.order.position = end
    scanner.splits_evaluated += 1
    if is_better(candidate, &scanner.best):
        scanner.best = candidate[0]
        scanner.min_gain = gain_to_match(scanner.objective, candidate.score)
        memcpy(scanner.best_left, scanner.left, n_classes * sizeof(int64_t))


# Each `seek` moves rows to the left until it comes to a threshold that may gain enough, and says
# whether it did. It may give up early, but always moves at least one row.


cdef inline int32_t next_row(EntryCursor* cursor) noexcept nogil:
    cdef int32_t later = row_of(cursor.entries[cursor.at + PREFETCH_ENTRIES])
    prefetch(cursor.labels + later)
    prefetch(cursor.weights + later)
    cursor.at += 1
    return row_of(cursor.entries[cursor.at - 1])


cdef inline bint at_threshold(const EntryCursor* cursor) noexcept nogil:
    return is_last_of_value(cursor.entries[cursor.at - 1])


cdef inline bint seek_least_error(
    Scanner* scanner, EntryCursor* cursor, const ClassCount* kind
) noexcept nogil:
    """Seek by the bound that a row adds at most its weight to what a stump gets right."""
    cdef int64_t* left = scanner.left
    cdef int64_t correct = correct_weight(scanner.objective, left, count_classes(scanner, kind))
    cdef double needed = max(scanner.min_gain, scanner.trial_gain)
    cdef int32_t row
    while cursor.at < cursor.end:
        row = next_row(cursor)
        left[cursor.labels[row]] += cursor.weights[row]
        correct += cursor.weights[row]
        if correct >= needed and at_threshold(cursor):
            return True
    return False


cdef inline bint seek_binary_gini(Scanner* scanner, EntryCursor* cursor) noexcept nogil:
    """Seek by gain = 2 (L_1 - p_1 W_left)**2 / (W_left W_right), without the division."""
    cdef int64_t weight = scanner.left[0] + scanner.left[1], second_class = scanner.left[1]
    cdef double needed = max(scanner.min_gain, scanner.trial_gain) / 2
    cdef double total = scanner.objective.total, probability = scanner.objective.probabilities[1]
    cdef double centred
    cdef int32_t row
    while cursor.at < cursor.end:
        row = next_row(cursor)
        weight += cursor.weights[row]
        second_class += cursor.weights[row] * cursor.labels[row]
        centred = second_class - weight * probability
        if centred * centred >= needed * weight * (total - weight) and at_threshold(cursor):
            scanner.left[0], scanner.left[1] = weight - second_class, second_class
            return True
    return False  # at the end of the bin, so `left` is not needed again


cdef inline bint seek_multiclass_gini(Scanner* scanner, EntryCursor* cursor) noexcept nogil:
    """Seek by a gain that is updated in constant time for each row."""
    cdef const double* probabilities = scanner.objective.probabilities
    cdef int64_t* left = scanner.left
    cdef Py_ssize_t k, n_classes = scanner.objective.classes.size
    cdef Py_ssize_t stop = min(cursor.end, cursor.at + MAX_RUNNING_ROWS)
    cdef double needed = max(scanner.min_gain, scanner.trial_gain), total = scanner.objective.total
    cdef double weight = sum_classes(left, n_classes)
    cdef int32_t row
    for k in range(n_classes):
        scanner.running_left[k] = left[k]
    cdef RunningGain gain = start_running_gain(scanner.running_left, probabilities, NULL, n_classes)
    while cursor.at < stop:
        row = next_row(cursor)
        k = cursor.labels[row]
        move_left(&gain, left[k], cursor.weights[row], probabilities[k], 1)
        left[k] += cursor.weights[row]
        weight += cursor.weights[row]
        if may_reach(&gain, weight, total, needed) and at_threshold(cursor):
            return True
    return False
