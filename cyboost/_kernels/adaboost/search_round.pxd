# One round of the stump search, as tasks that a pool can share.
#
# List the weights that have changed (weight_deltas.pxd), send them to the histograms
# (histograms.pxd), put a ceiling on every bin (bin_bounds.pxd), and walk the rows of the few bins
# that may hold the best cut (exact_scan.pxd).
#
# If the rows are many, each thread has a part of them, with histograms of its own, so that little
# passes between processors. Otherwise there is one part, and the threads share its groups.

from libc.math cimport INFINITY, frexp, ldexp, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t

from cyboost._kernels.adaboost.exact_scan cimport (
    Contest,
    ManyClasses,
    Round,
    TwoClasses,
    beats,
    ceiling_bar,
    search_group,
    sum_weights,
)
from cyboost._kernels.adaboost.histograms cimport (
    AFRESH,
    BY_BYTES,
    Group,
    count_cells,
    count_updates,
    sum_afresh,
    update_by_bits,
    update_by_bytes,
)
from cyboost._kernels.adaboost.presorted_column cimport fills_left
from cyboost._kernels.adaboost.weight_deltas cimport Ledger, class_total, find_changes
from cyboost._kernels.common.interrupt cimport InterruptCheck
from cyboost._kernels.common.simd cimport (
    LANES,
    floats,
    greater,
    ints,
    lane_numbers,
    load_ints,
    reduce_max_floats,
    select_floats,
    splat_floats,
    splat_ints,
    store_ints,
)
from cyboost._kernels.common.spin_pool cimport (
    DYNAMIC,
    STATIC,
    THREAD_PADDING,
    SpinPool,
    parallel_for,
    prefetch_for_update,
)
from cyboost._kernels.gain.bin_bounds cimport (
    HistogramBounds,
    Quantization,
    bound_accuracy_bins,
    bound_class_bins,
)
from cyboost._kernels.gain.criterion cimport GINI, side_proxy

cdef enum:
    GROUPS_PER_WALKER = 8
    ROUGH_BITS = 29  # of the total weight in the sweeps


cdef struct ThreadScratch:  # one thread's scratch memory
    Contest contest
    int64_t* cells
    int64_t* patterns
    int32_t* rough_cells
    int32_t* lefts
    char padding[THREAD_PADDING]


cdef struct Job:  # what the threads share
    Round round
    Quantization rounding
    int shift  # from the weights to the sweeps' units
    int32_t* rough_totals
    float* rough_shares
    float* coefficients  # all 1
    Ledger ledger
    Group* groups
    Py_ssize_t n_groups
    Py_ssize_t n_kept  # the first groups, which keep their histograms
    int64_t* cells
    Py_ssize_t part_size  # in cells
    Py_ssize_t most_bins  # of any group, with that of the missing values
    SpinPool* pool
    Py_ssize_t n_threads
    ThreadScratch* threads
    float level  # bins with a lower ceiling are passed over


cdef inline Py_ssize_t update_group(
    void* context, Py_ssize_t item, Py_ssize_t number
) noexcept nogil:
    """Send one part's changes to its histogram of one group."""
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t part = item // job.n_kept, n_classes = job.round.classes.size
    cdef const Group* group = job.groups + item % job.n_kept
    cdef int64_t* cells = job.cells + part * job.part_size + group.first_cell
    if job.ledger.n_parts > 1:
        prefetch_for_update(cells, count_cells(group, n_classes))
    if group.upkeep == BY_BYTES:
        update_by_bytes(group, job.ledger.parts + part, n_classes, cells)
    else:
        update_by_bits(
            group, job.ledger.parts + part, n_classes, cells, job.threads[number].patterns
        )
    return LANES * job.ledger.parts[part].n_changes


cdef inline const int64_t* histogram_of(
    const Job* job, const Group* group, ThreadScratch* thread
) noexcept nogil:
    cdef const Round* round = &job.round
    cdef const int64_t* cells = job.cells + group.first_cell
    cdef const int64_t* more
    cdef int64_t* sums = thread.cells
    cdef Py_ssize_t part, i, size = count_cells(group, round.classes.size)
    if group.upkeep == AFRESH:
        sum_afresh(group, round.labels, round.weights, round.totals, round.classes.size, sums)
        return sums
    for part in range(1, job.ledger.n_parts):
        more = job.cells + part * job.part_size + group.first_cell
        for i in range(size):
            sums[i] = cells[i] + more[i]
        cells = sums
    return cells


cdef inline Py_ssize_t screen_group(
    void* context, Py_ssize_t item, Py_ssize_t number
) noexcept nogil:
    """Put a ceiling on each of a group's bins."""
    cdef const Job* job = <Job*>context
    cdef Group* group = job.groups + item
    cdef ThreadScratch* thread = job.threads + number
    cdef const int64_t* cells = histogram_of(job, group, thread)
    cdef Py_ssize_t i, size = count_cells(group, job.round.classes.size)
    cdef int32_t* rough = thread.rough_cells
    cdef int shift = job.shift
    for i in range(size):
        rough[i] = <int32_t>(<uint64_t>cells[i] >> shift)
    bound_bins(job, group, thread)
    return size + count_updates(group) * (group.upkeep == AFRESH)


cdef inline void bound_bins(const Job* job, Group* group, ThreadScratch* thread) noexcept nogil:
    cdef int32_t n_ends[LANES]
    cdef ints busy = greater(splat_ints(group.n_lanes), lane_numbers())
    cdef floats none = splat_floats(0)
    cdef Py_ssize_t lane
    cdef int way
    cdef HistogramBounds histogram
    histogram.cells, histogram.n_bins = thread.rough_cells, group.n_bins
    histogram.n_channels, histogram.multi_valued = job.round.classes.size, group.multi_valued
    histogram.bounds, histogram.max_bounds, histogram.edge_bounds = group.bounds, none, none
    for way in range(1 + group.any_missing):
        histogram.missing_left = way
        if job.round.gini:
            bound_class_bins(
                &histogram, &job.rounding, job.rough_shares, job.coefficients, thread.lefts
            )
        else:
            store_ints(n_ends, splat_ints(0))
            for lane in range(group.n_lanes):
                n_ends[lane] = group.lineups[lane].n_bins - fills_left(group.lineups[lane], way)
            bound_accuracy_bins(
                &histogram, &job.rounding, job.rough_totals, load_ints(n_ends), thread.lefts
            )
    group.top = reduce_max_floats(select_floats(busy, histogram.max_bounds, none))
    group.hint = reduce_max_floats(select_floats(busy, histogram.edge_bounds, none))


cdef inline Py_ssize_t settle_group(
    void* context, Py_ssize_t item, Py_ssize_t number
) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef const Group* group = job.groups + item
    cdef ThreadScratch* thread = job.threads + number
    if group.top < max(job.level, ceiling_bar(&thread.contest)):
        return 1
    cdef const int64_t* cells = histogram_of(job, group, thread)
    if job.round.classes.size == 2:
        return search_group(&thread.contest, group, cells, job.level, <TwoClasses*>NULL)
    return search_group(&thread.contest, group, cells, job.level, <ManyClasses*>NULL)


cdef inline void describe_round(Job* job) noexcept nogil:
    cdef Round* round = &job.round
    cdef double* sums = job.threads.contest.left_sums
    cdef Py_ssize_t k
    for k in range(round.classes.size):
        round.totals[k] = class_total(&job.ledger, k)
    round.total, round.purity = <double>sum_weights(round.totals, round.classes.size), 0
    for k in range(round.classes.size):
        sums[k], round.shares[k] = round.totals[k], round.totals[k] / round.total
        round.purity += round.shares[k] * round.shares[k]
    round.unsplit_proxy = side_proxy(GINI, &round.classes, sums, round.total)


cdef inline void describe_rounding(Job* job) noexcept nogil:
    """The sweeps see each cell rounded down to a unit, and work in float32."""
    cdef Py_ssize_t k, n_classes = job.round.classes.size
    cdef double rarest = 1, n_bins = job.most_bins
    frexp(job.round.total, &job.shift)
    job.shift -= ROUGH_BITS
    cdef double total = ldexp(job.round.total, -job.shift)
    for k in range(n_classes):
        job.rough_totals[k] = job.round.totals[k] >> job.shift
        job.rough_shares[k] = job.round.shares[k]
        rarest = min(job.round.shares[k], rarest)
    job.rounding.total, job.rounding.min_weight = total, 0
    if job.round.gini:
        job.rounding.unit_sum = <int32_t>max(total - n_bins * n_classes - 1, 0)
        job.rounding.error = 512 * sqrt(n_classes) + n_bins * (
            sqrt(n_classes) + n_classes * sqrt(job.round.purity)
        )
        job.rounding.weight_per_residual = 1 / sqrt(job.round.purity + 1 - 2 * rarest)
        job.round.bar_unit = 1 - 1e-4
    else:
        job.rounding.unit_sum, job.rounding.error = <int32_t>total, 128 + n_bins
        job.round.bar_unit = ldexp(1, -job.shift)


cdef inline Contest* hold_contest(Job* job, InterruptCheck* interrupt) except NULL nogil:
    """The best hint stands in for the bar. If no stump confirms it, look again without it."""
    cdef Contest* winner = &job.threads.contest
    cdef Contest* contest
    # Walks read weights from all over. If only the leader has them, that is slow for the others.
    cdef bint is_shared = job.ledger.n_parts > 1 or job.n_groups > GROUPS_PER_WALKER * job.n_threads
    cdef SpinPool* pool = job.pool if is_shared else NULL
    cdef float hint = 0
    cdef Py_ssize_t i
    for i in range(job.n_groups):
        hint = max(job.groups[i].hint, hint)
    job.level = 0.99 * hint if job.round.gini else hint - 3 * job.rounding.error
    for i in range(job.n_threads):
        contest = &job.threads[i].contest
        contest.best.feature, contest.best.score, contest.bar = -1, -INFINITY, -INFINITY
    while True:
        parallel_for(pool, settle_group, job, job.n_groups, DYNAMIC, interrupt)
        for i in range(job.n_threads):
            if beats(&job.threads[i].contest.best, &winner.best):
                winner = &job.threads[i].contest
        if ceiling_bar(winner) >= job.level:
            return winner
        job.level = ceiling_bar(winner)


cdef inline Contest* play_round(Job* job, InterruptCheck* interrupt) except NULL nogil:
    """Return the contest that holds the best stump, given the ledger's weights and the turns."""
    parallel_for(job.pool, find_changes, &job.ledger, job.ledger.n_parts, STATIC, interrupt)
    parallel_for(job.pool, update_group, job, job.ledger.n_parts * job.n_kept, STATIC, interrupt)
    describe_round(job)
    describe_rounding(job)
    parallel_for(job.pool, screen_group, job, job.n_groups, DYNAMIC, interrupt)
    return hold_contest(job, interrupt)
