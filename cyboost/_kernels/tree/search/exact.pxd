# The exact search, for criteria that depend only on each side's sums.
#
# It takes a range of one feature's ranks. One vector pass sums the rows below the range, and only
# the rows inside it are sorted and scanned. At each threshold the bound of criterion.pxd, which
# needs no division or logarithm, decides whether the criterion's own formula is evaluated.

from libc.stdint cimport int32_t, uint64_t

from cyboost._kernels.common.arena cimport new_doubles, new_ints
from cyboost._kernels.common.radix_sort cimport (
    MISSING,
    SortBuffers,
    index_of,
    key_of,
    make_item,
    new_sort_buffers,
    sort_items,
)
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    compress,
    doubles,
    doubles_up_to,
    equal,
    greater,
    ints,
    keep_high,
    keep_low,
    lane_numbers,
    load_doubles,
    load_ints,
    mask_to_bits,
    min_unsigned,
    popcount,
    reduce_sum_doubles,
    reduce_sum_ints,
    splat_doubles,
    splat_ints,
    store_doubles,
    store_ints,
)
from cyboost._kernels.gain.criterion cimport Criterion, side_proxy
from cyboost._kernels.gain.multiclass_bound cimport (
    MAX_RUNNING_ROWS,
    RunningGain,
    may_reach,
    move_left,
    start_running_gain,
)
from cyboost._kernels.tree.counters cimport WorkCounters
from cyboost._kernels.tree.search.best_split cimport BestSplit, update_best
from cyboost._kernels.tree.search.column cimport NodeColumn
from cyboost._kernels.tree.slices cimport MAX_SLICES, for_slices, is_shared
from cyboost._kernels.tree.split cimport Split
from cyboost._kernels.tree.stats.classification cimport count_by_class, sum_by_class
from cyboost._kernels.tree.stats.node_samples cimport (
    NodeSamples,
    Side,
    add_to_side,
    clear_side,
    join_sides,
    leaves_are_big_enough,
    weight_at,
    weighted_y_at,
)
from cyboost._kernels.tree.stats.quantize cimport BANKS

cdef enum:
    BEFORE_ALL_RANKS = -1
    LAST_RANK = 0x7FFFFFFE


cdef struct ExactSearch:
    const NodeSamples* node
    WorkCounters* work
    BestSplit best
    double* best_right_sums
    Split candidate
    Side left  # the rows up to the candidate's rank, without the missing values
    Side missing
    Side left_and_missing
    double* right_sums
    double* left_weights  # by position: zero on the right. For three classes or more
    int32_t* in_range  # positions
    SortBuffers by_rank  # items of (rank, position)


cdef inline void allocate_exact_search(
    ExactSearch* search, const NodeSamples* node, WorkCounters* work, list arena
) except *:
    cdef Py_ssize_t width = node.max_channels
    search.node, search.work = node, work
    search.left.sums = new_doubles(arena, BANKS * width)
    search.missing.sums = new_doubles(arena, width)
    search.left_and_missing.sums = new_doubles(arena, width)
    search.right_sums, search.best_right_sums = new_doubles(arena, width), new_doubles(arena, width)
    search.in_range = new_ints(arena, node.stride)
    search.by_rank = new_sort_buffers(arena, node.stride)
    if node.is_classification:
        search.left_weights = new_doubles(arena, node.stride)


cdef inline void start_feature(ExactSearch* search, int32_t feature, int32_t order) noexcept nogil:
    search.candidate.feature, search.candidate.order = feature, order


cdef inline void search_ranks(
    ExactSearch* search, const NodeColumn* column, int32_t first, int32_t last
) noexcept nogil:
    """Consider the splits after each rank from `first` to `last`, both included."""
    cdef const NodeSamples* node = search.node
    cdef Py_ssize_t i
    search.candidate.has_missing = column.has_missing
    if column.has_missing:
        clear_side(node, &search.missing)
        for i in range(node.size):
            if column.ranks[i] == MISSING:
                add_to_side(node, &search.missing, i, 1)
    if first == BEFORE_ALL_RANKS:
        clear_side(node, &search.left)
    else:
        sum_left_side(search, column.ranks, first)
        consider_rank(search, first)
    if last > first:
        scan_items(search, collect_items(search, column.ranks, first, last))


cdef struct LeftSums:
    Py_ssize_t count
    double weight
    double total  # of the first output's weighted y


cdef struct RankPass:  # over a column, by slices
    const ExactSearch* search
    const int32_t* ranks
    int32_t after
    int32_t last
    LeftSums sums[MAX_SLICES]
    Py_ssize_t starts[MAX_SLICES]
    Py_ssize_t n_found[MAX_SLICES]


cdef inline LeftSums sum_left_rows(
    const ExactSearch* search, const int32_t* ranks, int32_t last, Py_ssize_t i, Py_ssize_t stop
) noexcept nogil:
    """With three classes or more it writes `left_weights`, and has no total."""
    cdef const NodeSamples* node = search.node
    cdef const double* weights = node.weights
    cdef const double* weighted_y = node.weighted_y
    cdef double* left_weights = search.left_weights
    cdef Py_ssize_t count = 0
    cdef bint has_y = node.one_sum or not node.is_classification
    cdef bint unit_weights = node.bag.unit_weights and has_y
    cdef doubles low, high, weight = splat_doubles(0), total = weight
    cdef ints rank, is_left
    while i < stop:
        rank = load_ints(ranks + i)
        is_left = equal(min_unsigned(rank, splat_ints(last)), rank)
        count += popcount(mask_to_bits(is_left))
        if not unit_weights:
            low = keep_low(load_doubles(weights + i), is_left)
            high = keep_high(load_doubles(weights + i + DOUBLE_LANES), is_left)
            weight += low + high
            if not has_y:
                store_doubles(left_weights + i, low)
                store_doubles(left_weights + i + DOUBLE_LANES, high)
        if has_y:
            low = keep_low(load_doubles(weighted_y + i), is_left)
            total += low + keep_high(load_doubles(weighted_y + i + DOUBLE_LANES), is_left)
        i += LANES
    return LeftSums(
        count, count if unit_weights else reduce_sum_doubles(weight), reduce_sum_doubles(total)
    )


cdef inline void sum_left_slice(
    void* context, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef RankPass* task = <RankPass*>context
    task.sums[index] = sum_left_rows(task.search, task.ranks, task.last, start, stop)


cdef inline void sum_left_side(
    ExactSearch* search, const int32_t* ranks, int32_t last
) noexcept nogil:
    """Make `search.left` the rows with ranks up to `last`."""
    cdef const NodeSamples* node = search.node
    cdef const double* weighted_y = node.weighted_y
    cdef Side* left = &search.left
    cdef Py_ssize_t i, output, n = node.size
    cdef LeftSums sums = LeftSums(0, 0, 0)
    cdef RankPass task
    search.work.rows_summed += n
    if node.is_counted:
        count_left_side(search, ranks, last)
        return
    if is_shared(node.pool, n):
        task.search, task.ranks, task.last = search, ranks, last
        for i in range(for_slices(node.pool, sum_left_slice, &task, n)):
            sums.count += task.sums[i].count
            sums.weight += task.sums[i].weight
            sums.total += task.sums[i].total
    else:
        sums = sum_left_rows(search, ranks, last, 0, n)
    left.weight = sums.weight
    left.count = left.weight if node.repeats else sums.count
    if not node.is_classification:
        left.sums[0] = sums.total
        for output in range(1, node.n_outputs):
            left.sums[output] = sum_up_to_rank(weighted_y + output * node.stride, ranks, n, last)
    elif node.one_sum:
        left.sums[1] = sums.total
        left.sums[0] = left.weight - left.sums[1]
    else:
        sum_by_class(node, search.left_weights, node.channels.size, left.sums)


cdef inline void count_left_side(
    ExactSearch* search, const int32_t* ranks, int32_t last
) noexcept nogil:
    """The same in a counted node."""
    cdef const NodeSamples* node = search.node
    cdef const int32_t* counts = node.counts
    cdef const int32_t* second_counts = node.second_counts
    cdef int32_t* left_counts = <int32_t*>search.left_weights
    cdef Side* left = &search.left
    cdef Py_ssize_t i = 0, n = node.size
    cdef bint one_sum = node.one_sum
    cdef ints rank, is_left, count, n_rows = splat_ints(0), weight = n_rows, second = n_rows
    while i < n:
        rank = load_ints(ranks + i)
        is_left = equal(min_unsigned(rank, splat_ints(last)), rank)
        count = load_ints(counts + i) & is_left
        n_rows -= is_left
        weight += count
        if one_sum:
            second += load_ints(second_counts + i) & is_left
        else:
            store_ints(left_counts + i, count)
        i += LANES
    left.weight = reduce_sum_ints(weight)
    left.count = left.weight if node.repeats else reduce_sum_ints(n_rows)
    if one_sum:
        left.sums[1] = reduce_sum_ints(second)
        left.sums[0] = left.weight - left.sums[1]
    else:
        count_by_class(node, left_counts, left.sums)


cdef inline double sum_up_to_rank(
    const double* values, const int32_t* ranks, Py_ssize_t n, int32_t last
) noexcept nogil:
    cdef doubles total = splat_doubles(0)
    cdef Py_ssize_t i = 0
    while i < n:
        total += doubles_up_to(values + i, ranks + i, last)
        i += DOUBLE_LANES
    return reduce_sum_doubles(total)


cdef inline void find_in_slice(
    void* context, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """List the positions whose ranks are in the range, from the slice's start in `in_range` on."""
    cdef RankPass* task = <RankPass*>context
    cdef const int32_t* ranks = task.ranks
    cdef int32_t* positions = task.search.in_range + start
    cdef Py_ssize_t i = start, n_found = 0
    cdef ints rank, after = splat_ints(task.after), beyond = splat_ints(task.last + 1)
    cdef unsigned int hits
    while i < stop:
        rank = load_ints(ranks + i)
        hits = mask_to_bits(greater(rank, after) & greater(beyond, rank))
        store_ints(positions + n_found, compress(splat_ints(i) + lane_numbers(), hits))
        n_found += popcount(hits)
        i += LANES
    task.starts[index], task.n_found[index] = start, n_found


cdef inline Py_ssize_t collect_items(
    ExactSearch* search, const int32_t* ranks, int32_t after, int32_t last
) noexcept nogil:
    """Make items of the rows with after < rank <= last, and return their number."""
    cdef uint64_t* items = search.by_rank.items
    cdef const int32_t* positions
    cdef Py_ssize_t index, i, n_found, n_items = 0
    cdef RankPass task
    task.search, task.ranks, task.after, task.last = search, ranks, after, last
    for index in range(for_slices(search.node.pool, find_in_slice, &task, search.node.size)):
        positions, n_found = search.in_range + task.starts[index], task.n_found[index]
        for i in range(n_found):
            items[n_items + i] = make_item(ranks[positions[i]], positions[i])
        n_items += n_found
    return n_items


cdef inline void scan_items(ExactSearch* search, Py_ssize_t n) noexcept nogil:
    """Sort the first n items, move them left one by one, and consider each split on the way."""
    cdef const NodeSamples* node = search.node
    cdef const uint64_t* items = sort_items(search.by_rank.items, search.by_rank.spare, n)
    cdef Side* left = &search.left
    cdef Py_ssize_t i
    search.work.rows_scanned += n
    if node.n_outputs == 1 and not search.candidate.has_missing:
        if node.one_sum:
            scan_one_sum(search, items, n)
        else:
            scan_many_classes(search, items, n)
        return
    for i in range(n):
        add_to_side(node, left, index_of(items[i]), 1)
        if is_last_of_rank(items, i, n):
            consider_rank(search, key_of(items[i]))


cdef inline bint is_last_of_rank(const uint64_t* items, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    return i + 1 == n or key_of(items[i + 1]) != key_of(items[i])


cdef inline double one_sum_coefficient(const NodeSamples* node) noexcept nogil:
    """Of two classes, the first has the same residuals as the second, but for their sign."""
    cdef Py_ssize_t last = node.channels.size - 1
    return node.total.weight * (node.coefficients[last] + last * node.coefficients[0])


cdef inline void scan_one_sum(
    ExactSearch* search, const uint64_t* items, Py_ssize_t n
) noexcept nogil:
    """The scan for one output or two classes, which keeps its sums in registers."""
    cdef const NodeSamples* node = search.node
    cdef Side* left = &search.left
    cdef Py_ssize_t i, last = node.channels.size - 1
    cdef double count = left.count, weight = left.weight, total = left.sums[last], residual
    cdef double node_weight = node.total.weight, mean = node.means[last]
    cdef double coefficient = one_sum_coefficient(node)
    for i in range(n):
        weight += weight_at(node, index_of(items[i]))
        total += weighted_y_at(node, index_of(items[i]))
        residual = total - weight * mean
        if coefficient * residual * residual < search.best.min_gain * weight * (
            node_weight - weight
        ):
            continue
        if is_last_of_rank(items, i, n):
            left.count, left.weight = weight if node.repeats else count + i + 1, weight
            left.sums[0] = weight - total
            left.sums[last] = total
            if leaves_are_big_enough(node, left.count, weight):
                evaluate_split(search, left, key_of(items[i]), False)


cdef inline void scan_many_classes(
    ExactSearch* search, const uint64_t* items, Py_ssize_t n
) noexcept nogil:
    """The scan for one output of many classes, which rules most splits out in constant time."""
    cdef const NodeSamples* node = search.node
    cdef Side* left = &search.left
    cdef RunningGain gain = RunningGain(0, 0, 0)
    cdef Py_ssize_t i, k
    cdef bint repeats = node.repeats
    cdef double weight, node_weight = node.total.weight
    for i in range(n):
        if <size_t>i % MAX_RUNNING_ROWS == 0:
            gain = start_running_gain(left.sums, node.means, node.coefficients, node.channels.size)
        k, weight = node.row_channels[index_of(items[i])], weight_at(node, index_of(items[i]))
        move_left(&gain, left.sums[k], weight, node.means[k], node.coefficients[k])
        left.sums[k] += weight
        left.weight += weight
        left.count += weight if repeats else 1
        if may_reach(&gain, left.weight, node_weight, search.best.min_gain / node_weight):
            if is_last_of_rank(items, i, n):
                consider_split(search, left, key_of(items[i]), False)


cdef inline void consider_rank(ExactSearch* search, int32_t rank) noexcept nogil:
    """Consider the split after `search.left`, with any missing values on either side."""
    consider_split(search, &search.left, rank, False)
    if search.candidate.has_missing:
        join_sides(search.node, &search.left_and_missing, &search.left, &search.missing)
        consider_split(search, &search.left_and_missing, rank, True)


cdef inline double squared_residuals(const NodeSamples* node, const Side* left) noexcept nogil:
    """Return the sum over the channels of coefficient * (the side's residual sum) ** 2."""
    cdef double residual, total = 0
    cdef doubles residuals, totals
    cdef Py_ssize_t k = 0
    if node.channels.size <= LANES:
        for k in range(node.channels.size):
            residual = left.sums[k] - left.weight * node.means[k]
            total += node.coefficients[k] * residual * residual
        return total
    totals = splat_doubles(0)
    while k < node.channels.size:
        residuals = load_doubles(left.sums + k)
        residuals -= splat_doubles(left.weight) * load_doubles(node.means + k)
        totals += load_doubles(node.coefficients + k) * residuals * residuals
        k += DOUBLE_LANES
    return reduce_sum_doubles(totals)


cdef inline void consider_split(
    ExactSearch* search, const Side* left, int32_t rank, bint missing_left
) noexcept nogil:
    """Evaluate a split if its bound reaches the best gain and its leaves are big enough."""
    cdef const NodeSamples* node = search.node
    cdef double needed = search.best.min_gain * left.weight * (node.total.weight - left.weight)
    if squared_residuals(node, left) * node.total.weight >= needed:
        if leaves_are_big_enough(node, left.count, left.weight):
            evaluate_split(search, left, rank, missing_left)


cdef inline void evaluate_split(
    ExactSearch* search, const Side* left, int32_t rank, bint missing_left
) noexcept nogil:
    """Compute a split's proxy by scikit-learn's formula, and offer it as the best."""
    cdef const NodeSamples* node = search.node
    cdef Criterion criterion = node.rules.criterion
    cdef Split* candidate = &search.candidate
    cdef double* right_sums = search.right_sums
    cdef double proxy, right_weight = node.total.weight - left.weight
    cdef Py_ssize_t k
    for k in range(node.channels.size):
        right_sums[k] = node.total.sums[k] - left.sums[k]
    search.work.splits_evaluated += 1
    candidate.rank, candidate.missing_left, candidate.left_count = rank, missing_left, left.count
    if node.rules.monotonic != NULL:
        candidate.left_value = node.centres[0] + left.sums[0] / left.weight / node.y_scale
        candidate.right_value = node.centres[0] + right_sums[0] / right_weight / node.y_scale
    proxy = side_proxy(criterion, &node.channels, left.sums, left.weight)
    proxy += side_proxy(criterion, &node.channels, right_sums, right_weight)
    if update_best(&search.best, node, candidate, proxy):
        search.right_sums, search.best_right_sums = search.best_right_sums, right_sums
