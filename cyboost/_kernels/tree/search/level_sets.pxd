# Splits of a nominal feature of few levels into two sets of them.
#
# The node's levels are put in order, and each cut through that order is evaluated. With one output
# or two classes the order is by mean, and then one of the cuts is the best of all sets (Fisher,
# 1958). Otherwise it is along the principal axis of the means (Coppersmith, Hong and Hosking,
# 1999). Extra trees toss a coin for each level.
#
# Among so many sets, one would fit noise better than any other feature can. So the levels must
# first differ by more than noise would make them. Rows of one group share their noise.

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from cyboost._kernels.common.arena cimport allocate, new_doubles
from cyboost._kernels.common.levels cimport MAX_SET_LEVELS, code_of
from cyboost._kernels.common.matrix cimport Matrix, dense_cell
from cyboost._kernels.random.feature_sampler cimport FeatureSampler, next_random
from cyboost._kernels.tree.nominal cimport MIN_SET_LEVELS, NominalColumns
from cyboost._kernels.tree.search.exact cimport ExactSearch, consider_split
from cyboost._kernels.tree.split cimport Split
from cyboost._kernels.tree.stats.node_samples cimport (
    NodeSamples,
    Side,
    add_to_side,
    clear_side,
    join_sides,
)

cdef enum:
    N_CODES = MAX_SET_LEVELS + 1
    MIN_ROWS = 17  # in a node. Fewer can hardly show that levels differ.
    FIRST_SET_RANK = 64  # after those of the thresholds, which so win ties
    POWER_ITERATIONS = 3
    MAX_BANKS = 8
    LEVEL_BATCH = 256  # rows whose levels are found before any is added


cdef struct GroupSum:  # over a run of a group's rows that have one level
    int64_t key  # which pass and level that was
    double residual


cdef struct SetSearch:
    const NodeSamples* node
    const Matrix* X
    int32_t n_levels  # of the feature that was summed. That code stands for NaN.
    Side levels[N_CODES]  # by code
    int32_t n_present
    int32_t present[N_CODES]  # the node's codes; after `rank_levels`, in order
    double scores[N_CODES]  # by code
    int32_t ranks[N_CODES]  # by code
    double* axis  # by channel
    double* means  # by channel
    double noise  # what one level is expected to gain by chance; negative until it is needed
    double between  # the sum of squares between the levels that were summed
    double by_chance  # what that must exceed
    const int32_t* groups  # by row, or NULL
    Py_ssize_t largest_group
    GroupSum* group_sums
    int64_t n_passes  # over `group_sums`, which so are never cleared


cdef inline void allocate_set_search(
    SetSearch* sets,
    const NodeSamples* node,
    const Matrix* X,
    const NominalColumns* nominal,
    list arena,
) except *:
    cdef Py_ssize_t code, width = max(node.max_channels, 2)
    cdef double* sums = new_doubles(arena, (N_CODES + 2) * width)
    sets.node, sets.X, sets.axis = node, X, sums + N_CODES * width
    sets.means = sets.axis + width
    sets.groups, sets.largest_group, sets.n_passes = nominal.groups, nominal.largest_group, 0
    sets.group_sums = <GroupSum*>allocate(arena, nominal.n_groups, sizeof(GroupSum))
    for code in range(N_CODES):
        sets.levels[code].sums = sums + code * width


cdef inline bint start_sets(SetSearch* sets) noexcept nogil:
    """Start on a new node, and return whether it is large enough for sets."""
    sets.noise = -1
    return sets.node.size >= MIN_ROWS


cdef inline int32_t code_at(
    const SetSearch* sets, Py_ssize_t position, int32_t feature, int32_t n_levels
) noexcept nogil:
    return code_of(dense_cell(sets.X, sets.node.rows[position], feature), n_levels)


cdef inline bint sum_levels(SetSearch* sets, int32_t feature, int32_t n_levels) noexcept nogil:
    """Sum the rows of each level, and return whether the levels are worth a search."""
    cdef const NodeSamples* node = sets.node
    cdef Py_ssize_t i
    cdef int32_t code
    sets.n_levels = n_levels
    if node.one_sum:
        sum_one_channel(sets, feature)
    else:
        for code in range(n_levels + 1):
            clear_side(node, sets.levels + code)
        for i in range(node.size):
            add_to_side(node, sets.levels + code_at(sets, i, feature, n_levels), i, 1)
    sets.n_present = 0
    for code in range(n_levels + 1):
        sets.present[sets.n_present] = code
        sets.n_present += sets.levels[code].count > 0
    return sets.n_present >= MIN_SET_LEVELS and (
        node.rules.random_thresholds or levels_differ(sets)
    )


cdef inline bint levels_differ(SetSearch* sets) noexcept nogil:
    """By chance, the sum of squares between levels is `noise` times a chi-square.

    That is exceeded by one and a half standard deviations about once in twelve times.
    """
    cdef double between = 0, squares, residual, freedom = sets.n_present - 1
    cdef const Side* level
    cdef Py_ssize_t i, k
    if sets.noise < 0:
        measure_noise(sets)
    for i in range(sets.n_present):
        level, squares = sets.levels + sets.present[i], 0
        for k in range(sets.node.channels.size):
            residual = level.sums[k] - level.weight * sets.means[k]
            squares += residual * residual
        between += squares / level.weight if level.weight > 0 else 0
    sets.between, sets.by_chance = between, sets.noise * (freedom + 1.5 * sqrt(2 * freedom))
    return between > sets.by_chance


cdef inline bint differ_across_groups(SetSearch* sets, int32_t feature) noexcept nogil:
    """Whether `levels_differ` still holds if rows of one group are not independent."""
    return (
        sets.groups == NULL
        or sets.node.rules.random_thresholds
        or sets.between > sets.by_chance * sets.largest_group  # which bounds the design effect
        or sets.between > sets.by_chance * design_effect(sets, feature)
    )


cdef inline double design_effect(SetSearch* sets, int32_t feature) noexcept nogil:
    """By what factor the noise grows, since rows of one group and level err together.

    One channel stands for all. It is exact for a feature that is constant within each group.
    """
    cdef const NodeSamples* node = sets.node
    cdef Py_ssize_t i, channel = node.row_channels[0] if node.is_classification else 0
    cdef double squares = 0, products = 0, value, residual
    cdef GroupSum* own
    cdef int64_t key
    sets.n_passes += 1
    for i in range(node.size):
        if node.is_classification:
            value = node.weights[i] * (node.row_channels[i] == channel)
        else:
            value = node.weighted_y[i]
        residual = value - node.weights[i] * sets.means[channel]
        own = sets.group_sums + sets.groups[node.rows[i]]
        key = sets.n_passes * N_CODES + code_at(sets, i, feature, sets.n_levels)
        own.residual *= own.key == key
        squares, products = squares + residual * residual, products + residual * own.residual
        own.key, own.residual = key, own.residual + residual
    return 1 + 2 * products / squares if squares > 0 else 1


cdef inline void measure_noise(SetSearch* sets) noexcept nogil:
    """Sum the rows' squared residuals, in which a row of weight w counts w ** 2 times."""
    cdef const NodeSamples* node = sets.node
    cdef Py_ssize_t i, k, output
    cdef double total = 0, mean_squares = 0, residual, weight
    for k in range(node.channels.size):
        sets.means[k] = 0
        for i in range(sets.n_present):
            sets.means[k] += sets.levels[sets.present[i]].sums[k]
        sets.means[k] /= node.total.weight
        mean_squares += sets.means[k] * sets.means[k]
    for output in range(node.n_outputs):
        for i in range(node.size):
            weight = node.weights[i]
            if node.is_classification:
                k = node.row_channels[output * node.stride + i]
                total += weight * weight * (1 - 2 * sets.means[k] + mean_squares / node.n_outputs)
            else:
                residual = node.weighted_y[output * node.stride + i] - weight * sets.means[output]
                total += residual * residual
    sets.noise = total / node.total.weight


cdef inline void sum_one_channel(SetSearch* sets, int32_t feature) noexcept nogil:
    """Neighbouring rows go to different banks, since they often have the same level."""
    cdef const NodeSamples* node = sets.node
    cdef const int32_t* rows = node.rows
    cdef const double* weights = node.weights
    cdef const double* weighted_y = node.weighted_y
    cdef Matrix X = sets.X[0]
    cdef int32_t counts[MAX_BANKS * N_CODES]
    cdef double weight_sums[MAX_BANKS * N_CODES]
    cdef double totals[MAX_BANKS * N_CODES]
    cdef int32_t cells[LEVEL_BATCH]
    cdef Py_ssize_t i, cell, size, start = 0, last = node.channels.size - 1
    cdef int32_t n_levels = sets.n_levels, n_banks = MAX_BANKS if node.size > 64 * n_levels else 2
    cdef bint unit_weights = node.bag.unit_weights
    cdef double count, weight, total
    cdef Side* level
    for i in range(n_banks * (n_levels + 1)):
        counts[i] = weight_sums[i] = totals[i] = 0
    while start < node.size:
        size = min(node.size - start, <Py_ssize_t>LEVEL_BATCH)
        for i in range(size):
            cell = code_of(dense_cell(&X, rows[start + i], feature), n_levels)
            cells[i] = cell * n_banks + (i & (n_banks - 1))
        for i in range(size):
            counts[cells[i]] += 1
            totals[cells[i]] += weighted_y[start + i]
            if not unit_weights:
                weight_sums[cells[i]] += weights[start + i]
        start += size
    for i in range(n_levels + 1):
        count = weight = total = 0
        for cell in range(i * n_banks, (i + 1) * n_banks):
            count += counts[cell]
            weight += weight_sums[cell]
            total += totals[cell]
        level = sets.levels + i
        level.weight = count if unit_weights else weight
        level.count = level.weight if node.repeats else count
        level.sums[0] = level.weight - total
        level.sums[last] = total


cdef inline double mean_of(const Side* level, Py_ssize_t channel) noexcept nogil:
    return level.sums[channel] / level.weight if level.weight > 0 else 0


cdef inline void score_by_mean(SetSearch* sets) noexcept nogil:
    cdef Py_ssize_t i, code, last = sets.node.channels.size - 1
    for i in range(sets.n_present):
        code = sets.present[i]
        sets.scores[code] = mean_of(sets.levels + code, last)


cdef inline void score_along_axis(SetSearch* sets) noexcept nogil:
    """Power iteration, from the channel in which the levels differ most."""
    cdef Py_ssize_t i, k, n_channels = sets.node.channels.size, first = 0
    cdef double* axis = sets.axis
    cdef double total, size
    cdef const Side* level
    for k in range(n_channels):
        for i in range(sets.n_present):
            sets.scores[sets.present[i]] = mean_of(sets.levels + sets.present[i], k)
        centre_scores(sets)
        axis[k] = covariance(sets, k)
        first = k if axis[k] > axis[first] else first
    for k in range(n_channels):
        axis[k] = k == first
    for _ in range(POWER_ITERATIONS + 1):
        for i in range(sets.n_present):
            level, total = sets.levels + sets.present[i], 0
            for k in range(n_channels):
                total += axis[k] * level.sums[k]
            sets.scores[sets.present[i]] = total / level.weight if level.weight > 0 else 0
        centre_scores(sets)
        size = 0
        for k in range(n_channels):
            axis[k] = covariance(sets, k)
            size = max(fabs(axis[k]), size)
        if size == 0:
            return
        for k in range(n_channels):
            axis[k] /= size


cdef inline void centre_scores(SetSearch* sets) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(sets.n_present):
        total += sets.levels[sets.present[i]].weight * sets.scores[sets.present[i]]
    total /= sets.node.total.weight
    for i in range(sets.n_present):
        sets.scores[sets.present[i]] -= total


cdef inline double covariance(const SetSearch* sets, Py_ssize_t channel) noexcept nogil:
    """Of the centred scores and the channel's means, times the node's weight."""
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(sets.n_present):
        total += sets.scores[sets.present[i]] * sets.levels[sets.present[i]].sums[channel]
    return total


cdef inline void rank_levels(SetSearch* sets, FeatureSampler* sampler) noexcept nogil:
    """Sort `present` by score. Levels of equal score share a rank."""
    cdef int32_t* present = sets.present
    cdef int32_t code, rank = FIRST_SET_RANK
    cdef uint32_t coins
    cdef Py_ssize_t i, j
    if sets.node.rules.random_thresholds:
        for i in range(sets.n_present):
            coins = next_random(sampler)
            sets.scores[present[i]] = coins >> 16 & 1
    elif sets.node.one_sum:
        score_by_mean(sets)
    else:
        score_along_axis(sets)
    for i in range(1, sets.n_present):
        code, j = present[i], i
        while j and sets.scores[present[j - 1]] > sets.scores[code]:
            present[j] = present[j - 1]
            j -= 1
        present[j] = code
    for i in range(sets.n_present):
        rank += i > 0 and sets.scores[present[i]] != sets.scores[present[i - 1]]
        sets.ranks[present[i]] = rank


cdef inline void search_cuts(SetSearch* sets, ExactSearch* search) noexcept nogil:
    """Consider each cut through the ranked levels, from their sums."""
    cdef Py_ssize_t i
    cdef int32_t rank
    search.candidate.has_missing = False
    clear_side(sets.node, &search.left)
    for i in range(sets.n_present - 1):
        join_sides(sets.node, &search.left, &search.left, sets.levels + sets.present[i])
        rank = sets.ranks[sets.present[i]]
        if rank != sets.ranks[sets.present[i + 1]]:
            consider_split(search, &search.left, rank, False)


cdef inline void write_ranks(const SetSearch* sets, int32_t feature, int32_t* out) noexcept nogil:
    """By position, for a search that needs the rows."""
    cdef Py_ssize_t i
    for i in range(sets.node.size):
        out[i] = sets.ranks[code_at(sets, i, feature, sets.n_levels)]


cdef inline void name_sets(const SetSearch* sets, Split* split) noexcept nogil:
    """Turn a cut through the ranked levels into its sets."""
    cdef Py_ssize_t i
    cdef int32_t code, bit
    for i in range(sets.n_present):
        code = sets.present[i]
        bit = code if code < sets.n_levels else MAX_SET_LEVELS
        split.present_levels |= <uint64_t>1 << bit
        split.left_levels |= <uint64_t>(sets.ranks[code] <= split.rank) << bit
    split.has_missing = split.present_levels >> MAX_SET_LEVELS
    split.missing_left = split.left_levels >> MAX_SET_LEVELS


cdef inline void rank_by_set(
    const SetSearch* sets, const Split* split, int32_t* out
) noexcept nogil:
    """Write the split's rank for each row that goes left, and the next one for the others."""
    cdef Py_ssize_t i
    cdef int32_t code
    for i in range(sets.node.size):
        code = code_at(sets, i, split.feature, MAX_SET_LEVELS)
        out[i] = split.rank + 1 - (split.left_levels >> code & 1)


cdef inline double set_threshold(const Split* split) noexcept nogil:
    """The bits of the levels that go left. Those that the node lacks go as NaN does."""
    cdef uint64_t bits = split.left_levels | (~split.present_levels if split.missing_left else 0)
    return <int64_t>(bits & ((<uint64_t>1 << MAX_SET_LEVELS) - 1))
