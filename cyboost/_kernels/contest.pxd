# Finding the best stump among one feature's buckets, by least Gini impurity or least error.
#
# Every bucket's end is judged outright. A bucket's class sums also cap the score of any cut inside
# it, and its rows are walked only if that cap reaches the best score so far.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from cyboost._kernels.criterion cimport GINI, Channels, side_proxy
from cyboost._kernels.lineup cimport Lineup, row_of, start_of

cdef enum:
    STRIDE = 32  # rows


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
    double steepness  # the most excess that one unit of weight can make
    double unsplit_proxy


cdef struct Histogram:
    const int64_t* cells
    Py_ssize_t bucket_step
    Py_ssize_t class_step


cdef struct Stump:
    double score  # higher is better
    int32_t feature
    int32_t turn  # the feature's place in the order that settles ties
    bint missing_left
    int32_t end  # the entries before this one go left


cdef struct Contest:  # one thread's search
    const Round* round
    Stump best
    Stump trial
    double bar  # what a cap must reach
    int64_t* best_left
    int64_t* left
    int64_t* before
    double* left_sums
    double* right_sums


cdef struct Running:  # sums over the classes on the left that take one step a row
    int64_t correct  # no less than a stump here can get right
    double weight
    double squares
    double overlap  # with the shares


cdef struct Pair:
    int64_t correct
    Py_ssize_t left
    Py_ssize_t right


cdef inline Py_ssize_t count_classes(const Round* round, const Classes* kind) noexcept nogil:
    return 2 if Classes is TwoClasses else round.classes.size


cdef inline Pair best_pair(
    const Round* round, const int64_t* left, const int64_t* not_right
) noexcept nogil:
    """The two different classes that get most weight right; the lowest such, left one first."""
    cdef Py_ssize_t k, first = 0, second = 1, other
    cdef const int64_t* totals = round.totals
    cdef Pair pair = Pair(-1, 0, 1)
    for k in range(1, round.classes.size):
        if totals[k] - not_right[k] > totals[first] - not_right[first]:
            first, second = k, first
        elif totals[k] - not_right[k] > totals[second] - not_right[second]:
            second = k
    for k in range(round.classes.size):
        other = second if k == first else first
        if left[k] + totals[other] - not_right[other] > pair.correct:
            pair = Pair(left[k] + totals[other] - not_right[other], k, other)
    return pair


cdef inline int64_t most_correct(
    const Round* round, const int64_t* left, const int64_t* not_right, const Classes* kind
) noexcept nogil:
    if count_classes(round, kind) > 2:
        return best_pair(round, left, not_right).correct
    return max(left[0] + round.totals[1] - not_right[1], left[1] + round.totals[0] - not_right[0])


cdef inline int64_t sum_weights(const int64_t* sums, Py_ssize_t n_classes) noexcept nogil:
    cdef int64_t weight = sums[0] + sums[1]
    cdef Py_ssize_t k
    for k in range(2, n_classes):
        weight += sums[k]
    return weight


cdef inline bint reaches_bar(
    const Contest* c, const int64_t* left, double weight, const Classes* kind
) noexcept nogil:
    cdef const Round* round = c.round
    cdef Py_ssize_t k, n_classes = count_classes(round, kind)
    cdef double excess, length = 0
    if not round.gini:
        return most_correct(round, left, left, kind) >= c.bar
    if n_classes == 2:
        excess = left[1] - weight * round.shares[1]
        length = 2 * excess * excess
    else:
        for k in range(n_classes):
            excess = left[k] - weight * round.shares[k]
            length += excess * excess
    return length >= c.bar * weight * (round.total - weight)


cdef inline double cap(
    const Contest* c, double start, double end, const Classes* kind
) noexcept nogil:
    """The most that a cut can score between `before` and `left`, which weigh start and end.

    See screen.ceiling for Gini's.
    """
    cdef const int64_t* before = c.before
    cdef const int64_t* left = c.left
    cdef const Round* round = c.round
    cdef Py_ssize_t k, n_classes = count_classes(round, kind)
    cdef double own, reach, lighter, length = 0
    if not round.gini:
        return most_correct(round, left, before, kind)
    for k in range(n_classes):
        own = left[k] - before[k]
        reach = max(
            left[k] - (start + own) * round.shares[k], (end - own) * round.shares[k] - before[k]
        )
        length += reach * reach
    lighter = min(start, round.total - end)
    if lighter * lighter * round.steepness * round.steepness < length:
        lighter = sqrt(length) / round.steepness
    lighter = min(max(lighter, 1), round.total / 2)
    return length / (lighter * (round.total - lighter))


cdef inline void judge(Contest* c, int32_t end, const Classes* kind) noexcept nogil:
    cdef const Round* round = c.round
    cdef Stump* trial = &c.trial
    cdef Py_ssize_t k, n_classes = round.classes.size
    cdef double left = 0, right = 0
    if round.gini:
        for k in range(n_classes):
            c.left_sums[k], c.right_sums[k] = c.left[k], round.totals[k] - c.left[k]
            left += c.left_sums[k]
            right += c.right_sums[k]
        trial.score = side_proxy(GINI, &round.classes, c.left_sums, left)
        trial.score += side_proxy(GINI, &round.classes, c.right_sums, right)
    else:
        trial.score = most_correct(round, c.left, c.left, kind)
    trial.end = end
    if not beats(trial, &c.best):
        return
    c.best, c.bar = trial[0], trial.score
    copy_sums(c, c.best_left, c.left, kind)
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


cdef inline void copy_sums(
    const Contest* c, int64_t* to, const int64_t* sums, const Classes* kind
) noexcept nogil:
    to[0], to[1] = sums[0], sums[1]
    if count_classes(c.round, kind) > 2:
        memcpy(to, sums, count_classes(c.round, kind) * sizeof(int64_t))


cdef inline void walk_bucket(
    Contest* c, const Lineup* lineup, Py_ssize_t bucket, const Classes* kind
) noexcept nogil:
    """Judge the cuts inside a bucket. `left` is the same afterwards."""
    cdef const int32_t* labels = c.round.labels
    cdef const int64_t* weights = c.round.weights
    cdef const int32_t* entries = lineup.entries
    cdef int64_t* left = c.left
    cdef int32_t i, stop, start = start_of(lineup, bucket), end = lineup.buckets[bucket].end
    cdef int32_t stride = max(<int32_t>STRIDE, 4 * <int32_t>count_classes(c.round, kind))
    cdef int64_t lighter, weight = sum_weights(c.before, count_classes(c.round, kind))
    copy_sums(c, left, c.before, kind)
    if end - start < 3 * stride:
        walk_rows(c, entries, start, end, end, kind)
        return
    while start < end:  # each stride gets a cap of its own first
        stop = min(start + stride, end)
        copy_sums(c, c.before, left, kind)
        lighter = weight
        for i in range(start, stop):
            left[labels[row_of(entries[i])]] += weights[row_of(entries[i])]
            weight += weights[row_of(entries[i])]
        if cap(c, lighter, weight, kind) >= c.bar:
            copy_sums(c, left, c.before, kind)
            walk_rows(c, entries, start, stop, end, kind)
        start = stop


cdef inline void walk_rows(
    Contest* c,
    const int32_t* entries,
    int32_t start,
    int32_t stop,
    int32_t end,
    const Classes* kind,
) noexcept nogil:
    """Move rows left one by one. `running` rules out most cuts without a look at every class."""
    cdef const Round* round = c.round
    cdef int64_t* left = c.left
    cdef Running running = start_running(round, left, kind)
    cdef int32_t i, row, label
    for i in range(start, stop):
        row = row_of(entries[i])
        label = round.labels[row]
        advance(&running, round, label, left[label], round.weights[row])
        left[label] += round.weights[row]
        if may_reach_bar(c, &running) and entries[i] >= 0 and i + 1 < end:
            if reaches_bar(c, left, sum_weights(left, count_classes(round, kind)), kind):
                judge(c, i + 1, kind)
            running = start_running(round, left, kind)


cdef inline Running start_running(
    const Round* round, const int64_t* left, const Classes* kind
) noexcept nogil:
    cdef Running running = Running(0, 0, 0, 0)
    cdef Py_ssize_t k
    if not round.gini:
        running.correct = most_correct(round, left, left, kind)
        return running
    for k in range(count_classes(round, kind)):
        running.weight += left[k]
        running.squares += <double>left[k] * left[k]
        running.overlap += left[k] * round.shares[k]
    return running


cdef inline void advance(
    Running* running, const Round* round, int32_t label, int64_t before, int64_t weight
) noexcept nogil:
    running.correct += weight
    running.weight += weight
    running.squares += <double>weight * (2 * before + weight)
    running.overlap += weight * round.shares[label]


cdef inline bint may_reach_bar(const Contest* c, const Running* running) noexcept nogil:
    cdef double weight = running.weight
    if not c.round.gini:
        return running.correct >= c.bar
    return (  # the last term is a margin for cancellation
        running.squares - 2 * weight * running.overlap + weight * weight * (c.round.purity + 1e-10)
        >= c.bar * weight * (c.round.total - weight)
    )


cdef inline double sweep(
    Contest* c, const Lineup* lineup, Histogram histogram, bint refine, const Classes* kind
) noexcept nogil:
    """Judge the ends of the buckets, or with `refine` their insides. Return the highest cap."""
    cdef Py_ssize_t bucket, k, n_classes = count_classes(c.round, kind), n = lineup.n_buckets
    cdef const int64_t* cells
    cdef int64_t* left = c.left
    cdef int64_t* before = c.before
    cdef double inside, highest = -INFINITY
    cdef int64_t own, lighter, weight
    cdef int way
    for way in range(1 + (lineup.n_missing > 0)):
        c.trial.missing_left = way
        memset(left, 0, n_classes * sizeof(int64_t))
        if way:
            for k in range(n_classes):
                left[k] = histogram.cells[n * histogram.bucket_step + k * histogram.class_step]
        weight = sum_weights(left, n_classes)
        for bucket in range(n):
            cells, lighter = histogram.cells + bucket * histogram.bucket_step, weight
            for k in range(n_classes):
                own = cells[k * histogram.class_step]
                before[k], left[k] = left[k], left[k] + own
                weight += own
            if lineup.buckets[bucket].holds_cuts:
                inside = cap(c, lighter, weight, kind)
                highest = max(inside, highest)
                if refine and inside >= c.bar:
                    walk_bucket(c, lineup, bucket, kind)
            if refine or (bucket == n - 1 and (way or not lineup.n_missing)):
                continue  # the last end leaves nothing on the right
            if reaches_bar(c, left, weight, kind):
                judge(c, lineup.buckets[bucket].end, kind)
    return highest
