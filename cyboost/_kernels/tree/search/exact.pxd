# The last word on every split: exact sums, the rules on leaves, the proxy, and ties.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from cyboost._kernels.common.radix_sort cimport MISSING, index_of, key_of, make_item, sort_items
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    compress,
    doubles,
    doubles_up_to,
    equal,
    gather_ints,
    greater,
    ints,
    keep_high,
    keep_low,
    lane_numbers,
    lanes_below,
    load_doubles,
    load_ints,
    mask_to_bits,
    min_unsigned,
    popcount,
    reduce_sum_doubles,
    select_ints,
    splat_doubles,
    splat_ints,
    store_doubles,
    store_ints,
)
from cyboost._kernels.data.packed_ranks cimport Field, field_of, read_field
from cyboost._kernels.gain.criterion cimport side_proxy
from cyboost._kernels.gain.multiclass_bound cimport (
    RunningGain,
    may_reach,
    move_left,
    start_running_gain,
)
from cyboost._kernels.tree.engine cimport Engine, Sample, Search, Side, Split
from cyboost._kernels.tree.stats.classification cimport tally_classes

cdef enum:
    ZEROS = -1  # the index of the item that stands for all the zeros of a sparse column
    BEYOND = 0x7FFFFFFF  # the key that fills up a column's last vector


cdef inline void clear(const Engine* e, Side* side) noexcept nogil:
    side.count = side.weight = side.sums[0] = side.sums[1] = 0
    if e.sample.channels.size > 2:
        memset(side.sums, 0, e.sample.channels.size * sizeof(double))


cdef inline void add_row(const Engine* e, Side* side, Py_ssize_t i, double times) noexcept nogil:
    cdef const Sample* s = &e.sample
    cdef double weight = s.weights[i] * times
    cdef Py_ssize_t output
    side.count += weight if e.bag.repeats else times
    side.weight += weight
    for output in range(e.data.n_outputs):
        if e.data.labels != NULL:
            side.sums[s.classes[output * s.stride + i]] += weight
        else:
            side.sums[output] += s.amounts[output * s.stride + i] * times


cdef inline void join(const Engine* e, Side* out, const Side* a, const Side* b) noexcept nogil:
    cdef Py_ssize_t k
    out.count, out.weight = a.count + b.count, a.weight + b.weight
    for k in range(e.sample.channels.size):
        out.sums[k] = a.sums[k] + b.sums[k]


cdef inline void try_feature(Engine* e, int32_t feature, int32_t visit) noexcept nogil:
    e.search.trial.feature, e.search.trial.visit = feature, visit


cdef inline bint leaves_are_big_enough(const Engine* e, double count, double weight) noexcept nogil:
    cdef const Sample* s = &e.sample
    return (
        min(count, s.total.count - count) >= e.rules.min_samples_leaf
        and min(weight, s.total.weight - weight) >= s.min_leaf_weight
    )


cdef inline bint is_monotonic(const Engine* e, const Split* split) noexcept nogil:
    cdef int sign = e.rules.monotonic[split.feature]
    return sign == 0 or (
        min(split.left_value, split.right_value) >= e.sample.lower
        and max(split.left_value, split.right_value) <= e.sample.upper
        and (split.left_value - split.right_value) * sign <= 0
    )


cdef inline bint comes_before(const Split* a, const Split* b) noexcept nogil:
    """In scikit-learn's order of search, where the first of equal splits wins."""
    if a.visit != b.visit:
        return a.visit < b.visit
    if a.missing_left != b.missing_left:
        return b.missing_left
    return a.cut < b.cut


cdef inline bint offer(Engine* e, double proxy) noexcept nogil:
    """Make the trial split the best one, if it is, and say so."""
    cdef Search* search = &e.search
    if not (proxy >= search.best_proxy and proxy > -INFINITY):
        return False
    if proxy == search.best_proxy and not comes_before(&search.trial, &search.best):
        return False
    if e.rules.monotonic != NULL and not is_monotonic(e, &search.trial):
        return False
    search.best, search.best_proxy = search.trial, proxy
    search.bar = (proxy - search.unsplit_proxy) * (1 - 1e-6) - search.noise
    return True


cdef inline double many_excesses(const Sample* s, const Side* left) noexcept nogil:
    """The coefficients past the last channel are zero."""
    cdef doubles excess, total = splat_doubles(0)
    cdef Py_ssize_t k = 0
    while k < s.channels.size:
        excess = (
            load_doubles(left.sums + k) - splat_doubles(left.weight) * load_doubles(s.means + k)
        )
        total += load_doubles(s.coefficients + k) * excess * excess
        k += DOUBLE_LANES
    return reduce_sum_doubles(total)


cdef inline void consider(
    Engine* e, const Side* left, int32_t cut, bint missing_left
) noexcept nogil:
    cdef const Sample* s = &e.sample
    cdef double excess, gain = 0
    cdef Py_ssize_t k
    if s.channels.size > LANES:
        gain = many_excesses(s, left)
    else:
        for k in range(s.channels.size):
            excess = left.sums[k] - left.weight * s.means[k]
            gain += s.coefficients[k] * excess * excess
    if gain * s.total.weight >= e.search.bar * left.weight * (s.total.weight - left.weight):
        if leaves_are_big_enough(e, left.count, left.weight):
            judge(e, left, cut, missing_left)


cdef inline void judge(Engine* e, const Side* left, int32_t cut, bint missing_left) noexcept nogil:
    cdef const Sample* s = &e.sample
    cdef Split* trial = &e.search.trial
    cdef double* right_sums = e.search.right_sums
    cdef double proxy, right_weight = s.total.weight - left.weight
    cdef Py_ssize_t k
    for k in range(s.channels.size):
        right_sums[k] = s.total.sums[k] - left.sums[k]
    trial.cut, trial.missing_left, trial.left_count = cut, missing_left, left.count
    if e.rules.monotonic != NULL:
        trial.left_value = s.centres[0] + left.sums[0] / left.weight / s.y_scale
        trial.right_value = s.centres[0] + right_sums[0] / right_weight / s.y_scale
    e.screen.bench.work.splits_evaluated += 1
    proxy = side_proxy(e.rules.criterion, &s.channels, left.sums, left.weight)
    proxy += side_proxy(e.rules.criterion, &s.channels, right_sums, right_weight)
    if offer(e, proxy):
        e.search.right_sums, e.search.best_right = e.search.best_right, right_sums


cdef inline void consider_cut(Engine* e, int32_t cut) noexcept nogil:
    """`search.left` holds the rows with keys up to the cut. Missing values may go either way."""
    cdef Search* search = &e.search
    consider(e, &search.left, cut, False)
    if search.trial.has_missing:
        join(e, &search.joined, &search.left, &search.missing)
        consider(e, &search.joined, cut, True)


cdef inline bint is_plain(const Engine* e) noexcept nogil:
    return e.data.n_outputs == 1 and e.data.X.starts == NULL and not e.search.trial.has_missing


cdef inline void scan_one_sum(Engine* e, const uint64_t* items, Py_ssize_t n) noexcept nogil:
    """As `scan`, with the sums in registers until a cut may reach the bar."""
    cdef const Sample* s = &e.sample
    cdef Side* left = &e.search.left
    cdef Py_ssize_t i, last = s.channels.size - 1
    cdef double count = left.count, weight = left.weight, amount = left.sums[last], excess
    cdef double total = s.total.weight, mean = s.means[last]
    cdef double emphasis = total * (s.coefficients[last] + last * s.coefficients[0])
    for i in range(n):
        weight += s.weights[index_of(items[i])]
        amount += s.amounts[index_of(items[i])]
        excess = amount - weight * mean
        if emphasis * excess * excess < e.search.bar * weight * (total - weight):
            continue
        if ends_value(items, i, n):
            left.count, left.weight = weight if e.bag.repeats else count + i + 1, weight
            left.sums[0] = weight - amount
            left.sums[last] = amount
            if leaves_are_big_enough(e, left.count, weight):
                judge(e, left, key_of(items[i]), False)


cdef inline bint ends_value(const uint64_t* items, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    return i + 1 == n or key_of(items[i + 1]) != key_of(items[i])


cdef inline void scan_many_classes(Engine* e, const uint64_t* items, Py_ssize_t n) noexcept nogil:
    """As `scan`, but most cuts are ruled out without a look at every class."""
    cdef const Sample* s = &e.sample
    cdef Side* left = &e.search.left
    cdef RunningGain running = start_running_gain(
        left.sums, s.means, s.coefficients, s.channels.size
    )
    cdef Py_ssize_t i, k
    cdef double weight
    for i in range(n):
        k, weight = s.classes[index_of(items[i])], s.weights[index_of(items[i])]
        move_left(&running, left.sums[k], weight, s.means[k], s.coefficients[k])
        left.sums[k] += weight
        left.weight += weight
        left.count += weight if e.bag.repeats else 1
        if may_reach(&running, left.weight, s.total.weight, e.search.bar / s.total.weight):
            if ends_value(items, i, n):
                consider(e, left, key_of(items[i]), False)


cdef inline void scan(Engine* e, Py_ssize_t n) noexcept nogil:
    """Move the first n items to the left in order of key, and consider every cut on the way."""
    cdef const uint64_t* items = sort_items(e.search.items, e.search.spare_items, n)
    cdef Side* left = &e.search.left
    cdef Py_ssize_t i
    e.screen.bench.work.rows_scanned += n
    if is_plain(e):
        if e.sample.single:
            scan_one_sum(e, items, n)
        else:
            scan_many_classes(e, items, n)
        return
    for i in range(n):
        if index_of(items[i]) == ZEROS:
            join(e, left, left, &e.search.zeros)
        else:
            add_row(e, left, index_of(items[i]), 1)
        if ends_value(items, i, n):
            consider_cut(e, key_of(items[i]))


cdef inline void load_column(
    Engine* e, int32_t feature, const int32_t* tile, Py_ssize_t step
) noexcept nogil:
    """Gather a dense feature's keys for the node's rows: from every step-th of a tile, if given."""
    cdef Field field = field_of(&e.data.keys, feature)
    cdef const int32_t* rows = e.sample.rows
    cdef int32_t* column = e.search.column
    cdef Py_ssize_t i = 0, n = e.sample.size
    cdef ints some, signs = splat_ints(0), places = lane_numbers() * splat_ints(LANES)
    if e.search.column_feature == feature:
        return
    while i < n:
        if tile == NULL:
            some = read_field(&field, rows + i)
        elif step == 1:
            some = load_ints(tile + i)
        else:
            some = gather_ints(tile + i * LANES, <const int32_t*>&places)
        some = select_ints(lanes_below(n - i), some, splat_ints(BEYOND))
        store_ints(column + i, some)
        signs |= some
        i += LANES
    e.search.column_feature, e.search.column_has_missing = feature, mask_to_bits(signs) != 0


cdef inline void adopt_column(Engine* e, int32_t feature, bint has_missing) noexcept nogil:
    """For keys that have been written to `search.column` one by one."""
    store_ints(e.search.column + e.sample.size, splat_ints(BEYOND))
    e.search.column_feature, e.search.column_has_missing = feature, has_missing


cdef inline void sum_up_to(Engine* e, int32_t cut) noexcept nogil:
    """Make `search.left` the rows with keys up to the cut."""
    cdef const Sample* s = &e.sample
    cdef const int32_t* column = e.search.column
    cdef const double* weights = s.weights
    cdef double* amounts = s.amounts  # free, if there are many classes
    cdef Side* left = &e.search.left
    cdef Py_ssize_t i = 0, output, n = s.size, count = 0
    cdef bint has_amounts = s.single or e.data.labels == NULL
    cdef doubles low, high, weight = splat_doubles(0), amount = weight
    cdef ints keys, inside
    while i < n:
        keys = load_ints(column + i)
        inside = equal(min_unsigned(keys, splat_ints(cut)), keys)
        count += popcount(mask_to_bits(inside))
        low = keep_low(load_doubles(weights + i), inside)
        high = keep_high(load_doubles(weights + i + DOUBLE_LANES), inside)
        weight += low + high
        if has_amounts:
            low = keep_low(load_doubles(amounts + i), inside)
            amount += low + keep_high(load_doubles(amounts + i + DOUBLE_LANES), inside)
        else:
            store_doubles(amounts + i, low)
            store_doubles(amounts + i + DOUBLE_LANES, high)
        i += LANES
    left.weight = reduce_sum_doubles(weight)
    left.count = left.weight if e.bag.repeats else count
    if e.data.labels == NULL:
        left.sums[0] = reduce_sum_doubles(amount)
        for output in range(1, e.data.n_outputs):
            left.sums[output] = masked_sum(amounts + output * s.stride, column, n, cut)
    elif s.single:
        left.sums[1] = reduce_sum_doubles(amount)
        left.sums[0] = left.weight - left.sums[1]
    else:
        tally_classes(s, amounts, e.data.n_outputs, s.channels.size, left.sums)


cdef inline double masked_sum(
    const double* values, const int32_t* keys, Py_ssize_t n, int32_t cut
) noexcept nogil:
    cdef doubles total = splat_doubles(0)
    cdef Py_ssize_t i = 0
    while i < n:
        total += doubles_up_to(values + i, keys + i, cut)
        i += DOUBLE_LANES
    return reduce_sum_doubles(total)


cdef inline Py_ssize_t collect(Engine* e, int32_t after, int32_t last) noexcept nogil:
    """Make items of the rows with after < key <= last, and return how many they are."""
    cdef const int32_t* column = e.search.column
    cdef uint64_t* items = e.search.items
    cdef int32_t* places = <int32_t*>e.search.spare_items
    cdef Py_ssize_t i = 0, n = e.sample.size, n_items = 0
    cdef ints keys
    cdef unsigned int hits
    while i < n:
        keys = load_ints(column + i)
        hits = mask_to_bits(greater(keys, splat_ints(after)) & greater(splat_ints(last + 1), keys))
        store_ints(places + n_items, compress(splat_ints(i) + lane_numbers(), hits))
        n_items += popcount(hits)
        i += LANES
    for i in range(n_items):
        items[i] = make_item(column[places[i]], places[i])
    return n_items


cdef inline void search_keys(Engine* e, int32_t first, int32_t last) noexcept nogil:
    """Consider every cut of `search.column` from first to last. First may be -1, for all."""
    cdef Search* search = &e.search
    cdef Py_ssize_t i
    search.trial.has_missing = search.column_has_missing
    if search.column_has_missing:
        clear(e, &search.missing)
        for i in range(e.sample.size):
            if search.column[i] == MISSING:
                add_row(e, &search.missing, i, 1)
    if first < 0:
        clear(e, &search.left)
    else:
        sum_up_to(e, first)
        e.screen.bench.work.rows_summed += e.sample.size
        consider_cut(e, first)
    if last > first:
        scan(e, collect(e, first, last))
