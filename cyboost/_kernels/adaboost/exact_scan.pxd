# The last word on a stump, by least Gini impurity or least error, from sums that are exact.
#
# Only the bins whose ceiling (bin_bounds.pxd) reaches the best score so far are looked into.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from cyboost._kernels.adaboost.histograms cimport Group
from cyboost._kernels.adaboost.presorted_column cimport Lineup, fills_left, row_of, start_of
from cyboost._kernels.common.simd cimport (
    LANES,
    floats,
    greater_equal,
    load_floats,
    mask_to_bits,
    prefetch,
    splat_floats,
    trailing_zeros,
)
from cyboost._kernels.gain.criterion cimport GINI, Channels, side_proxy
from cyboost._kernels.gain.multiclass_bound cimport (
    RunningGain,
    may_reach,
    move_left,
    start_running_gain,
)

cdef enum:
    LOOK_AHEAD = 48  # rows


cdef struct TwoClasses:
    char unused


cdef struct ManyClasses:
    char unused


ctypedef fused Classes:  # the search is compiled for each, so that with two its loops unroll
    TwoClasses
    ManyClasses


cdef struct Round:  # what all features share
    bint gini
    Channels classes
    const int32_t* labels
    int64_t* weights  # by row, in fixed point, so that sums are exact in any order
    int64_t* totals  # by class
    double* shares
    double total
    double purity  # the sum of the squared shares
    double unsplit_proxy
    double bar_unit
    int32_t* turns  # by feature: its place in the order that settles ties


cdef struct Stump:
    double score  # higher is better
    int32_t feature
    int32_t turn
    bint missing_left
    int32_t end  # the entries before this one go left


cdef struct Contest:  # one thread's search
    const Round* round
    Stump best
    Stump trial
    double bar  # a cut that falls short of it can neither check_interrupt nor tie with the best
    double floor  # cuts below it are passed over for now
    int64_t* best_left
    int64_t* left
    int64_t* before  # by class and lane
    double* left_sums
    double* right_sums


cdef struct Pair:
    int64_t correct
    Py_ssize_t left
    Py_ssize_t right


cdef inline Py_ssize_t count_classes(const Round* round, const Classes* kind) noexcept nogil:
    return 2 if Classes is TwoClasses else round.classes.size


cdef inline Pair best_pair(const Round* round, const int64_t* left) noexcept nogil:
    """The two different classes that get most weight right; the lowest such, left one first."""
    cdef Py_ssize_t k, first = 0, second = 1, other
    cdef const int64_t* totals = round.totals
    cdef Pair pair = Pair(-1, 0, 1)
    for k in range(1, round.classes.size):
        if totals[k] - left[k] > totals[first] - left[first]:
            first, second = k, first
        elif totals[k] - left[k] > totals[second] - left[second]:
            second = k
    for k in range(round.classes.size):
        other = second if k == first else first
        if left[k] + totals[other] - left[other] > pair.correct:
            pair = Pair(left[k] + totals[other] - left[other], k, other)
    return pair


cdef inline int64_t most_correct(
    const Round* round, const int64_t* left, const Classes* kind
) noexcept nogil:
    if count_classes(round, kind) > 2:
        return best_pair(round, left).correct
    return max(left[0] + round.totals[1] - left[1], left[1] + round.totals[0] - left[0])


cdef inline int64_t sum_weights(const int64_t* sums, Py_ssize_t n_classes) noexcept nogil:
    cdef int64_t weight = sums[0] + sums[1]
    cdef Py_ssize_t k
    for k in range(2, n_classes):
        weight += sums[k]
    return weight


cdef inline void consider(
    Contest* c, const Lineup* lineup, int32_t end, const Classes* kind
) noexcept nogil:
    """Make the cut after `left` the best stump, if it is."""
    cdef const Round* round = c.round
    cdef Stump* trial = &c.trial
    cdef Py_ssize_t k, n_classes = round.classes.size
    cdef double left = 0, right = 0
    if end == lineup.n_present and fills_left(lineup, trial.missing_left):
        return
    if round.gini:
        for k in range(n_classes):
            c.left_sums[k], c.right_sums[k] = c.left[k], round.totals[k] - c.left[k]
            left += c.left_sums[k]
            right += c.right_sums[k]
        trial.score = side_proxy(GINI, &round.classes, c.left_sums, left)
        trial.score += side_proxy(GINI, &round.classes, c.right_sums, right)
    else:
        trial.score = most_correct(round, c.left, kind)
    trial.end = end
    if not beats(trial, &c.best):
        return
    c.best, c.bar = trial[0], trial.score
    memcpy(c.best_left, c.left, n_classes * sizeof(int64_t))
    if round.gini:  # the gain, less a margin for rounding, over the total weight
        c.bar = (trial.score - round.unsplit_proxy) / round.total * (1 - 1e-6) - 1e-13
        c.bar = c.bar if c.bar > 0 else -INFINITY


cdef inline bint beats(const Stump* a, const Stump* b) noexcept nogil:
    if a.score != b.score:
        return a.score > b.score
    if a.turn != b.turn:
        return a.turn < b.turn
    if a.missing_left != b.missing_left:
        return b.missing_left
    return a.end < b.end


cdef struct Walk:  # along a column's entries
    const int32_t* entries
    const int32_t* labels
    const int64_t* weights
    Py_ssize_t at
    Py_ssize_t end


cdef inline int32_t next_row(Walk* walk) noexcept nogil:
    cdef int32_t later = row_of(walk.entries[walk.at + LOOK_AHEAD])
    prefetch(walk.labels + later)
    prefetch(walk.weights + later)
    walk.at += 1
    return row_of(walk.entries[walk.at - 1])


cdef inline bint ends_value(const Walk* walk) noexcept nogil:
    return walk.entries[walk.at - 1] >= 0


cdef inline bint skip_errors(Contest* c, Walk* walk, const Classes* kind) noexcept nogil:
    """A row adds at most its weight to what a stump gets right."""
    cdef int64_t* left = c.left
    cdef int64_t correct = most_correct(c.round, left, kind)
    cdef double bar = max(c.bar, c.floor)
    cdef int32_t row
    while walk.at < walk.end:
        row = next_row(walk)
        left[walk.labels[row]] += walk.weights[row]
        correct += walk.weights[row]
        if correct >= bar and ends_value(walk):
            return True
    return False


cdef inline bint skip_two_classes(Contest* c, Walk* walk) noexcept nogil:
    cdef int64_t weight = c.left[0] + c.left[1], second = c.left[1]
    cdef double bar = max(c.bar, c.floor) / 2, total = c.round.total
    cdef double share = c.round.shares[1], excess
    cdef int32_t row
    while walk.at < walk.end:
        row = next_row(walk)
        weight += walk.weights[row]
        second += walk.weights[row] * walk.labels[row]
        excess = second - weight * share
        if excess * excess >= bar * weight * (total - weight) and ends_value(walk):
            c.left[0], c.left[1] = weight - second, second
            return True
    return False


cdef inline bint skip_many_classes(Contest* c, Walk* walk) noexcept nogil:
    cdef const double* shares = c.round.shares
    cdef int64_t* left = c.left
    cdef Py_ssize_t k, n_classes = c.round.classes.size
    cdef double bar = max(c.bar, c.floor), total = c.round.total
    cdef double weight = sum_weights(left, n_classes)
    cdef int32_t row
    for k in range(n_classes):
        c.left_sums[k] = left[k]
    cdef RunningGain running = start_running_gain(c.left_sums, shares, NULL, n_classes)
    while walk.at < walk.end:
        row = next_row(walk)
        k = walk.labels[row]
        move_left(&running, left[k], walk.weights[row], shares[k], 1)
        left[k] += walk.weights[row]
        weight += walk.weights[row]
        if may_reach(&running, weight, total, bar) and ends_value(walk):
            return True
    return False


cdef inline void walk_bin(
    Contest* c, const Lineup* lineup, Py_ssize_t bin, const Classes* kind
) noexcept nogil:
    """Each `skip` moves rows left up to the next cut that may reach the bar, if there is one."""
    cdef Walk walk = Walk(
        lineup.entries,
        c.round.labels,
        c.round.weights,
        start_of(lineup, bin),
        lineup.bins[bin].end,
    )
    cdef bint found = True
    while found and walk.at < walk.end:
        if not c.round.gini:
            found = skip_errors(c, &walk, kind)
        elif Classes is TwoClasses:
            found = skip_two_classes(c, &walk)
        else:
            found = skip_many_classes(c, &walk)
        if found:
            consider(c, lineup, walk.at, kind)


cdef inline float ceiling_bar(const Contest* c) noexcept nogil:
    """The bar in the units of the ceilings, less a margin for float32."""
    return c.bar * c.round.bar_unit


cdef inline Py_ssize_t search_bin(
    Contest* c, const Lineup* lineup, Py_ssize_t bin, const int64_t* cells, const Classes* kind
) noexcept nogil:
    """`left` holds the rows before the bin, and `cells` its own. Return the work done."""
    cdef Py_ssize_t k, n_classes = count_classes(c.round, kind)
    if lineup.bins[bin].holds_cuts:
        walk_bin(c, lineup, bin, kind)
        return n_classes + lineup.bins[bin].end - start_of(lineup, bin)
    for k in range(n_classes):
        c.left[k] += cells[k * LANES]
    consider(c, lineup, lineup.bins[bin].end, kind)
    return n_classes


cdef inline Py_ssize_t search_group(
    Contest* c, const Group* group, const int64_t* cells, float level, const Classes* kind
) noexcept nogil:
    """Search the bins whose ceiling reaches the level and the bar. Return the work done."""
    cdef Py_ssize_t bin, lane, k, n_classes = count_classes(c.round, kind), work = 0
    cdef Py_ssize_t size = n_classes * LANES, n_summed
    cdef int64_t* before = c.before
    cdef const Lineup* lineup
    cdef floats bounds
    cdef unsigned int hits
    cdef int way
    c.floor = level / c.round.bar_unit * (1 - 1e-6)
    for way in range(1 + group.any_missing):
        c.trial.missing_left, n_summed = way, 0
        memset(before, 0, size * sizeof(int64_t))
        memcpy(before, cells + group.n_bins * size, way * size * sizeof(int64_t))
        for bin in range(group.n_bins):
            level = max(level, ceiling_bar(c))
            bounds = load_floats(group.bounds + bin * LANES)
            hits = mask_to_bits(greater_equal(bounds, splat_floats(level)))
            hits &= (1 << group.n_lanes) - 1
            while hits and n_summed < bin:
                for k in range(size):
                    before[k] += cells[n_summed * size + k]
                n_summed += 1
            while hits:
                lane = trailing_zeros(hits)
                hits &= hits - 1
                lineup = group.lineups[lane]
                if bin >= lineup.n_bins or (way and not lineup.n_missing):
                    continue
                for k in range(n_classes):
                    c.left[k] = before[k * LANES + lane]
                c.trial.feature = group.features[lane]
                c.trial.turn = c.round.turns[c.trial.feature]
                work += search_bin(c, lineup, bin, cells + bin * size + lane, kind)
        work += n_summed * n_classes
    return work
