# Absolute error, whose best value is a median and so does not follow from a side's sums.
#
# Rows join a side one by one, each at its place in the node's order of y, and a cursor follows
# the median. It seldom moves far. When it must, a pyramid of sums lets it take strides of 8, 64,
# ... places, so that a feature costs n log n at worst.

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from cyboost._kernels.common.interrupt cimport check_interrupt
from cyboost._kernels.common.node cimport Node
from cyboost._kernels.common.radix_sort cimport MISSING, index_of, key_of, make_item, sort_items
from cyboost._kernels.tree.engine cimport Engine, Medians, Sample, Split
from cyboost._kernels.tree.search.exact cimport leaves_are_big_enough, offer

cdef enum:
    FAN_BITS = 3
    FAN = 1 << FAN_BITS
    MOST_LEVELS = 11
    ROW_COST = 32  # in cells of X visited


cdef struct Cursor:
    double* weights
    double* amounts
    Py_ssize_t levels[MOST_LEVELS + 1]  # where each level of the pyramid starts
    Py_ssize_t n_levels
    Py_ssize_t at
    double weight_below  # of the places before `at`
    double amount_below
    double weight
    double amount


cdef inline void describe_medians(Engine* e, Node* node, double* value) noexcept nogil:
    """Correct an impure node's value and impurity, and put its rows in order of y."""
    cdef const Sample* s = &e.sample
    cdef Py_ssize_t output, i, n = s.size, n_outputs = e.data.n_outputs
    cdef const uint64_t* items
    cdef const int32_t* ranks
    cdef double* ordered
    cdef double below, weight, loss = 0
    for output in range(n_outputs):
        ranks = e.data.y_ranks + output * e.data.X.n_rows
        for i in range(n):
            e.search.items[i] = make_item(ranks[s.rows[i]], i)
        items = sort_items(e.search.items, e.search.spare_items, n)
        ordered = e.medians.ordered_y + output * s.stride
        for i in range(n):
            e.medians.places[output * s.stride + index_of(items[i])] = i
            ordered[i] = e.data.y[s.rows[index_of(items[i])] * n_outputs + output]
        i, below = 0, s.weights[index_of(items[0])]
        while 2 * below < node.weight and i + 1 < n:
            i += 1
            below += s.weights[index_of(items[i])]
        value[output] = ordered[i]
        if 2 * below == node.weight and i + 1 < n:
            value[output] = ordered[i] / 2 + ordered[i + 1] / 2
        for i in range(n):
            weight = s.weights[index_of(items[i])] * s.weight_scale
            loss += weight * fabs(ordered[i] - value[output])
    node.impurity = loss / (s.total.weight * n_outputs)


cdef inline void start_cursor(Cursor* cursor, const Medians* medians, Py_ssize_t n) noexcept nogil:
    cursor.weights, cursor.amounts = medians.weights, medians.amounts
    cursor.levels[0], cursor.levels[1], cursor.n_levels = 0, n + 1, 1
    while n > FAN * FAN:
        n >>= FAN_BITS
        cursor.levels[cursor.n_levels + 1] = cursor.levels[cursor.n_levels] + n + 1
        cursor.n_levels += 1
    memset(cursor.weights, 0, cursor.levels[cursor.n_levels] * sizeof(double))
    memset(cursor.amounts, 0, cursor.levels[cursor.n_levels] * sizeof(double))
    cursor.at = 0
    cursor.weight_below = cursor.amount_below = cursor.weight = cursor.amount = 0


cdef inline void insert(Cursor* c, Py_ssize_t place, double weight, double amount) noexcept nogil:
    cdef Py_ssize_t level
    for level in range(c.n_levels):
        c.weights[c.levels[level] + (place >> FAN_BITS * level)] += weight
        c.amounts[c.levels[level] + (place >> FAN_BITS * level)] += amount
    c.weight += weight
    c.amount += amount
    c.weight_below += weight * (place < c.at)
    c.amount_below += amount * (place < c.at)


cdef inline void seek(Cursor* c, double target) noexcept nogil:
    """Move to the place at which the running weight first reaches the target."""
    cdef Py_ssize_t level = 0, cell
    while c.weight_below >= target:
        if level + 1 < c.n_levels and (c.at >> FAN_BITS * level) % FAN == 0:
            level += 1
            continue
        c.at -= <Py_ssize_t>1 << FAN_BITS * level
        cell = c.levels[level] + (c.at >> FAN_BITS * level)
        c.weight_below -= c.weights[cell]
        c.amount_below -= c.amounts[cell]
    while True:
        cell = c.levels[level] + (c.at >> FAN_BITS * level)
        if c.weight_below + c.weights[cell] < target:
            c.weight_below += c.weights[cell]
            c.amount_below += c.amounts[cell]
            c.at += <Py_ssize_t>1 << FAN_BITS * level
            level += level + 1 < c.n_levels and (c.at >> FAN_BITS * level) % FAN == 0
        elif level:
            level -= 1
        else:
            return


cdef inline double middle_value(const Cursor* c, const double* ordered_y) noexcept nogil:
    """The median; midway between two rows if the first completes exactly half the weight."""
    cdef Py_ssize_t after = c.at + 1
    if 2 * (c.weight_below + c.weights[c.at]) != c.weight:
        return ordered_y[c.at]
    while c.weights[after] == 0:
        after += 1
    return ordered_y[c.at] / 2 + ordered_y[after] / 2


cdef inline int sweep_losses(
    Engine* e, const uint64_t* items, Py_ssize_t output, bint backwards
) except -1 nogil:
    """Add the loss of the rows before each cut, or of those after it."""
    cdef const Sample* s = &e.sample
    cdef Py_ssize_t n = s.size, k, i, row, cut
    cdef const double* ordered_y = e.medians.ordered_y + output * s.stride
    cdef const double* amounts = s.amounts + output * s.stride
    cdef const int32_t* places = e.medians.places + output * s.stride
    cdef double median
    cdef Cursor c
    start_cursor(&c, &e.medians, n)
    for k in range(n - 1):
        i = n - 1 - k if backwards else k
        row, cut = index_of(items[i]), i + 1 - backwards
        check_interrupt(&e.interrupt, ROW_COST)
        insert(&c, places[row], s.weights[row], amounts[row])
        if key_of(items[cut - 1]) == key_of(items[cut]):
            continue
        seek(&c, c.weight / 2)
        median = ordered_y[c.at] * s.y_scale - s.centres[output] * s.y_scale
        e.medians.losses[backwards * n + cut] += (
            c.amount - 2 * c.amount_below + median * (2 * c.weight_below - c.weight)
        )
        if e.rules.monotonic != NULL:
            e.medians.values[backwards * n + cut] = middle_value(&c, ordered_y)
    return 0


cdef inline int scan_medians(Engine* e, const uint64_t* items, bint missing_left) except -1 nogil:
    cdef const Sample* s = &e.sample
    cdef Split* trial = &e.search.trial
    cdef Py_ssize_t output, cut, n = s.size, n_outputs = e.data.n_outputs
    cdef const double* losses = e.medians.losses
    cdef double left = 0, right
    memset(e.medians.losses, 0, 2 * n * sizeof(double))
    for output in range(n_outputs):
        sweep_losses(e, items, output, False)
        sweep_losses(e, items, output, True)
    for cut in range(1, n):
        check_interrupt(&e.interrupt, ROW_COST)
        left += s.weights[index_of(items[cut - 1])]
        right = s.total.weight - left
        trial.cut, trial.missing_left = key_of(items[cut - 1]), missing_left
        trial.left_count = left if e.bag.repeats else cut
        if trial.cut == MISSING or trial.cut == key_of(items[cut]):
            continue
        if leaves_are_big_enough(e, trial.left_count, left):
            if e.rules.monotonic != NULL:
                trial.left_value = e.medians.values[cut]
                trial.right_value = e.medians.values[n + cut]
            offer(
                e,
                -right * (losses[n + cut] / (right * n_outputs))
                - left * (losses[cut] / (left * n_outputs)),
            )
    return 0


cdef inline int search_medians(Engine* e) except -1 nogil:
    """Consider every cut of `search.column`."""
    cdef Py_ssize_t i, n = e.sample.size, n_missing = 0
    cdef uint64_t* items
    cdef uint64_t* rotated
    for i in range(n):
        e.search.items[i] = make_item(e.search.column[i], i)
        n_missing += e.search.column[i] == MISSING
    items = sort_items(e.search.items, e.search.spare_items, n)
    check_interrupt(&e.interrupt, n * ROW_COST)
    e.screen.bench.work.rows_scanned += n
    e.search.trial.has_missing = n_missing > 0
    scan_medians(e, items, False)
    if n_missing:
        rotated = e.search.spare_items if items == e.search.items else e.search.items
        memcpy(rotated, items + n - n_missing, n_missing * sizeof(uint64_t))
        memcpy(rotated + n_missing, items, (n - n_missing) * sizeof(uint64_t))
        scan_medians(e, rotated, True)
    return 0
