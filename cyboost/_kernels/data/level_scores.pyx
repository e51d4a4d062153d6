"""Scores the levels of nominal features by their mean target, from the rows of one tree alone.

A level's mean is shrunk towards the overall one, by as much as the pairs of rows within levels say
is noise. A training row must not see its own target in its score, so it gets the mean over the
other folds, or NaN if its level has no row there. Some rows have the whole feature hidden, which is
how a tree learns what to do with a new level. The tables, for prediction, rest on all the rows.
Many levels whose means differ no more than by chance get no scores, which would only hide an order
that their codes may have.

Rows of one group resemble each other whatever their level. So a group lies in one fold, and only
what differs or agrees between folds counts as evidence.

A score is an integer, so that it is its own rank and nothing has to be sorted.
"""

from cython cimport floating
from libc.float cimport DBL_MIN
from libc.math cimport NAN, fabs, frexp, ldexp, sqrt
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport allocate, new_doubles, new_ints
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.levels cimport NO_SCORE

cdef enum:
    FEW_LEVELS = 31
    N_FOLDS = 5
    HIDDEN_IN_256 = 40
    HIDDEN = 8  # a flag beside the fold
    MID_SCORE = (1 << 14) - 1
    MAX_PAIRED_ROWS = 10  # a larger level has no more say in how much levels differ

MAX_SCORE = 2 * MID_SCORE
MAX_FEW_LEVELS = FEW_LEVELS


cdef struct Totals:
    double weight
    double total  # of weight * target


cdef struct Level:
    Totals whole
    Totals squares  # the same, with each row's term squared
    int32_t n_rows
    int32_t folds_with_rows  # a bit for each
    Totals folds[N_FOLDS]


cdef struct TreeSample:  # the rows of positive weight, side by side
    Py_ssize_t size
    int32_t* rows
    double* weights  # whose mean is 1
    double* targets  # by view: centred, and at most 2 in size
    double* variances  # by view
    uint8_t* folds  # for the present feature
    const int32_t* groups  # by row of X, or NULL


cdef struct Scale:
    double prior_weight  # of the overall mean, which is 0
    double spread  # of the levels' true means
    bint levels_differ  # by more than chance would make them


cdef struct Average:
    double weight
    double total
    double error  # the variance of `total`


def score_levels(
    const int32_t[:, ::1] codes not None,
    const int32_t[::1] features not None,
    const int32_t[::1] n_levels not None,
    const double[:, ::1] targets not None,
    const double[::1] weights not None,
    const int32_t[::1] groups,
    uint64_t seed,
    bint orders_ids,
    floating[:, :] out not None,
    int32_t[::1] tables not None,
):
    """Write the rows of positive weight into `out`, and fill a table for each feature and view.

    `codes` has the shape (features, rows), with -1 for an unknown level, and `targets` (views,
    rows). The last columns of `out` take the scores, in the order of the tables. Those of
    `features` take the codes that are not hidden. With few levels no row is hidden or held out.
    If it `orders_ids`, the rows of unknown level get random codes, up to MAX_SCORE beyond the rest.
    """
    cdef list arena = []
    cdef Py_ssize_t n_views = targets.shape[0], i, j, view, code, table = 0
    cdef Py_ssize_t column = out.shape[1] - features.shape[0] * n_views
    cdef Level* levels = <Level*>allocate(arena, max(n_levels), sizeof(Level))
    cdef TreeSample sample = new_sample(weights.shape[0], n_views, arena)
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    cdef bint has_many, is_scored
    cdef Scale scale
    cdef int32_t score
    cdef uint64_t own_seed
    if groups is not None:
        sample.groups = &groups[0]
    with nogil:
        gather_sample(&sample, &weights[0], weights.shape[0])
        for view in range(n_views):
            gather_targets(&sample, &targets[view, 0], view)
        for j in range(features.shape[0]):
            has_many = n_levels[j] > FEW_LEVELS
            own_seed = mix(seed << 32 | features[j])
            deal_folds(&sample, own_seed)
            for i in range(sample.size if has_many else 0):
                code = codes[j, sample.rows[i]]
                if code < 0 and orders_ids:
                    code = n_levels[j] + mix(own_seed - group_of(&sample, i)) % (2 * MID_SCORE)
                code |= -(sample.folds[i] >= HIDDEN)
                out[sample.rows[i], features[j]] = or_nan(code)
            for view in range(n_views):
                total_levels(levels, n_levels[j], &sample, &codes[j, 0], view)
                scale = estimate_scale(levels, n_levels[j], &sample, view)
                is_scored = scale.levels_differ or not has_many
                for code in range(n_levels[j]):
                    score = score_of(levels[code].whole, &scale)
                    tables[table + code] = score if is_scored and levels[code].n_rows else NO_SCORE
                for i in range(sample.size):
                    code, score = codes[j, sample.rows[i]], NO_SCORE
                    if code >= 0 and has_many and is_scored:
                        score = held_out_score(levels + code, sample.folds[i], &scale)
                    elif code >= 0:
                        score = tables[table + code]
                    out[sample.rows[i], column] = or_nan(score)
                column, table = column + 1, table + n_levels[j]
                check_interrupt(&interrupt, 8 * (sample.size + n_levels[j]))


cdef inline float or_nan(int32_t value) noexcept nogil:
    cdef float[2] choices
    choices[0], choices[1] = value, NAN
    return choices[value < 0]


cdef TreeSample new_sample(Py_ssize_t n_rows, Py_ssize_t n_views, list arena) except *:
    return TreeSample(
        0,
        new_ints(arena, n_rows),
        new_doubles(arena, n_rows),
        new_doubles(arena, n_rows * n_views),
        new_doubles(arena, n_views),
        <uint8_t*>allocate(arena, n_rows, 1),
        NULL,
    )


cdef inline double unit_for(double largest) noexcept nogil:
    """A power of two by which the number comes to less than 1."""
    cdef int exponent
    frexp(largest, &exponent)
    return ldexp(1, -max(exponent, -1000))


cdef void gather_sample(
    TreeSample* sample, const double* weights, Py_ssize_t n_rows
) noexcept nogil:
    cdef Py_ssize_t i, size = 0
    cdef double total = 0, unit
    for i in range(n_rows):
        sample.rows[size], sample.weights[size] = i, weights[i]
        size += weights[i] > 0
        total += weights[i]
    sample.size, unit = size, unit_for(total)
    total = size / (total * unit)
    for i in range(size):
        sample.weights[i] = sample.weights[i] * unit * total


cdef void gather_targets(TreeSample* sample, const double* given, Py_ssize_t view) noexcept nogil:
    cdef double* targets = sample.targets + view * sample.size
    cdef double largest = 0, mean = 0, variance = 0, unit
    cdef Py_ssize_t i
    for i in range(sample.size):
        targets[i] = given[sample.rows[i]]
        largest = max(fabs(targets[i]), largest)
    unit = unit_for(largest)
    for i in range(sample.size):
        targets[i] *= unit
        mean += sample.weights[i] * targets[i]
    mean /= sample.size
    for i in range(sample.size):
        targets[i] -= mean
        variance += sample.weights[i] * targets[i] * targets[i]
    sample.variances[view] = variance / sample.size


cdef inline uint64_t mix(uint64_t bits) noexcept nogil:
    """The finaliser of SplitMix64."""
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline Py_ssize_t group_of(const TreeSample* sample, Py_ssize_t i) noexcept nogil:
    return i if sample.groups == NULL else sample.groups[sample.rows[i]]


cdef void deal_folds(TreeSample* sample, uint64_t seed) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t bits, group
    for i in range(sample.size):
        bits = mix(seed + (i + 1) * 0x9E3779B97F4A7C15ULL)
        sample.folds[i] = ((bits >> 32) * N_FOLDS >> 32) + HIDDEN * (bits & 255 < HIDDEN_IN_256)
    for i in range(sample.size if sample.groups != NULL else 0):
        # Each run of N_FOLDS groups fills all folds, so that a few cannot fall into one by chance.
        group = group_of(sample, i)
        bits = mix(seed + (group // N_FOLDS + 1) * 0x9E3779B97F4A7C15ULL) >> 32
        sample.folds[i] = (group + bits) % N_FOLDS + (sample.folds[i] & HIDDEN)


cdef void total_levels(
    Level* levels, int32_t n_levels, const TreeSample* sample, const int32_t* codes, Py_ssize_t view
) noexcept nogil:
    cdef const double* targets = sample.targets + view * sample.size
    cdef Py_ssize_t i, fold
    cdef Level* level
    cdef double weight, total
    memset(levels, 0, n_levels * sizeof(Level))
    for i in range(sample.size):
        if codes[sample.rows[i]] < 0:
            continue
        level, fold = levels + codes[sample.rows[i]], sample.folds[i] & (HIDDEN - 1)
        weight, total = sample.weights[i], sample.weights[i] * targets[i]
        level.n_rows += 1
        level.folds_with_rows |= 1 << fold
        add(&level.whole, weight, total)
        add(&level.squares, weight * weight, total * total)
        add(&level.folds[fold], weight, total)


cdef inline void add(Totals* sums, double weight, double total) noexcept nogil:
    sums.weight += weight
    sums.total += total


cdef Scale estimate_scale(
    const Level* levels, int32_t n_levels, const TreeSample* sample, Py_ssize_t view
) noexcept nogil:
    """The covariance of two rows of one level is the variance of the levels' true means."""
    cdef double variance = sample.variances[view], pairs, covariance, error, between
    cdef double noise = 0 if sample.groups == NULL else noise_between_folds(levels, n_levels)
    # The second is ruled by the large levels, whose effects many small ones would drown.
    cdef Average evenly = Average(0, 0, 0), by_precision = Average(0, 0, 0)
    cdef Totals squares
    cdef const Level* level
    cdef int32_t code
    for code in range(n_levels):
        level = levels + code
        squares = level.squares if sample.groups == NULL else square_folds(level)
        pairs = level.whole.weight * level.whole.weight - squares.weight
        if level.n_rows > 1 and pairs > 1e-9 * squares.weight:
            covariance = (level.whole.total * level.whole.total - squares.total) / pairs
            # Its variance by chance, over twice the squared noise: 1 / (n (n - 1)) for n rows.
            error = 1 / pairs
            if sample.groups == NULL:
                error *= (squares.weight / level.whole.weight) ** 2
            add_term(&evenly, min(pairs / squares.weight, MAX_PAIRED_ROWS - 1), covariance, error)
            add_term(&by_precision, 1 / error, covariance, error)
    cdef double by_chance = sqrt(2) * max(noise, variance)
    cdef bint differ = exceeds(evenly, 1.5 * by_chance) or exceeds(by_precision, 3 * by_chance)
    between = evenly.total / evenly.weight if evenly.weight else 0
    between = min(max(between, 0.01 * variance), variance)
    if not between > 0:
        return Scale(1, 1, False)
    return Scale(max(variance - between, noise) / between, sqrt(between), differ)


cdef inline void add_term(Average* mean, double weight, double value, double error) noexcept nogil:
    mean.weight += weight
    mean.total += weight * value
    mean.error += weight * weight * error


cdef inline bint exceeds(Average mean, double n_standard_errors) noexcept nogil:
    return mean.total > n_standard_errors * sqrt(mean.error)


cdef inline Totals square_folds(const Level* level) noexcept nogil:
    """What the square of a level's sums has from pairs of rows in one fold."""
    cdef Totals squares = Totals(0, 0)
    cdef const Totals* own
    cdef Py_ssize_t fold
    for fold in range(N_FOLDS):
        own = &level.folds[fold]
        add(&squares, own.weight * own.weight, own.total * own.total)
    return squares


cdef double noise_between_folds(const Level* levels, int32_t n_levels) noexcept nogil:
    """The mean square between a level's folds: a row's variance, times the design effect."""
    cdef double squares = 0, freedom = 0
    cdef const Level* level
    cdef Py_ssize_t code, fold
    for code in range(n_levels):
        level = levels + code
        if level.folds_with_rows & (level.folds_with_rows - 1):  # there are several
            squares, freedom = squares - explained(level.whole), freedom - 1
            for fold in range(N_FOLDS):
                squares += explained(level.folds[fold])
                freedom += level.folds_with_rows >> fold & 1
    return squares / freedom if freedom else 0


cdef inline double explained(Totals sums) noexcept nogil:
    """The sum of squares of the mean, or 0 without weight."""
    return sums.total * sums.total / (sums.weight + DBL_MIN)


cdef inline int32_t score_of(Totals sums, const Scale* scale) noexcept nogil:
    """The shrunk mean m as m / (|m| + spread), so that outliers leave room for the rest."""
    cdef double size = fabs(sums.total) + scale.spread * (fabs(sums.weight) + scale.prior_weight)
    return <int32_t>(MID_SCORE + 0.5 + MID_SCORE * (sums.total / size if size > 0 else 0))


cdef inline int32_t held_out_score(const Level* level, int fold, const Scale* scale) noexcept nogil:
    cdef const Totals* own = &level.folds[fold & (HIDDEN - 1)]
    cdef Totals others = Totals(level.whole.weight - own.weight, level.whole.total - own.total)
    cdef bint is_unknown = (fold >= HIDDEN) | (level.folds_with_rows & ~(1 << fold) == 0)
    return score_of(others, scale) | -<int32_t>is_unknown
