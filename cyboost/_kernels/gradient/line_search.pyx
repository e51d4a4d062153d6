"""Gives each leaf of a tree the step that lowers the loss of its rows the most (Friedman, 2001).

A classifier takes one Newton step. Absolute error and the quantile loss take a quantile of the
errors, and Huber's loss their median plus the mean of their clipped distances from it.

The rows are divided into shards, whose number does not depend on the threads. Each has its own
sums by node, and those are added in order.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int8_t, int32_t
from libc.string cimport memcpy, memset

from cyboost._kernels.common.arena cimport allocate, new_doubles
from cyboost._kernels.common.interrupt cimport InterruptCheck, new_interrupt_check
from cyboost._kernels.common.node cimport NO_CHILD, Node
from cyboost._kernels.common.spin_pool cimport (
    DYNAMIC,
    MIN_PARALLEL_SPANS,
    SPAN,
    STATIC,
    SpinPool,
    Task,
    as_pool,
    parallel_for,
)
from cyboost._kernels.gradient.losses cimport (
    ABSOLUTE_LOSS,
    HUBER_LOSS,
    MULTINOMIAL_LOSS,
    QUANTILE_LOSS,
    LossKind,
    clip_to,
    curvature,
    read_loss,
)
from cyboost._kernels.gradient.selection cimport select_quantile

cdef enum:
    MAX_SHARDS = 64
    ROWS_PER_NODE = 64  # in a shard, to repay clearing and adding up its sums
    STEP_BANKS = 4  # sums of one node, so that neighbouring rows need not wait for each other
    STEP_ROWS = 256

# A leaf with less curvature has no step, as in scikit-learn.
cdef double MIN_CURVATURE = 1e-150


cdef struct Step:  # its size is their quotient
    double pull
    double resistance


cdef struct StepSearch:
    LossKind kind
    double parameter
    const double* y
    const double* weights  # or NULL
    const double* scores
    const double* residuals  # of the tree's column
    const int32_t* leaves
    const int32_t* rows  # in the bag, or NULL for all
    Py_ssize_t n_listed
    Py_ssize_t n_shards
    Py_ssize_t n_nodes
    double* values  # by node
    Step* steps  # [shard][node][bank]
    # For quantiles, the rows' errors and weights are grouped by leaf.
    int32_t* places  # [shard][node], the next in those groups
    double* errors
    double* error_weights


@cython.final
cdef class LineSearch:
    """Reads the arrays that `Scores` keeps. `monotonic` is None, or has a sign for each feature."""

    cdef StepSearch search
    cdef const double* residuals
    cdef const int8_t* monotonic
    cdef Py_ssize_t n_rows, n_columns, capacity
    cdef SpinPool* pool
    cdef list arena, tables

    def __init__(
        self,
        str loss,
        const double[::1] y not None,
        const double[::1] weights,
        const double[:, ::1] scores not None,
        const double[:, ::1] residuals not None,
        const int8_t[::1] monotonic,
        pool_state,
    ):
        cdef StepSearch* search = &self.search
        self.arena = [y, weights, scores, residuals, monotonic, pool_state]
        self.pool, self.residuals = as_pool(pool_state), &residuals[0, 0]
        self.n_rows, self.n_columns = y.shape[0], scores.shape[0]
        search.kind, search.y, search.scores = read_loss(loss), &y[0], &scores[0, 0]
        if weights is not None:  # Cython zeroes a new object, so the others stay NULL
            search.weights = &weights[0]
        if monotonic is not None:
            self.monotonic = &monotonic[0]
        if takes_quantiles(search.kind):
            search.errors = new_doubles(self.arena, self.n_rows)
            if weights is not None:
                search.error_weights = new_doubles(self.arena, self.n_rows)

    def quantile_of_errors(self, double fraction):
        """Return that quantile of all rows' absolute errors."""
        cdef const StepSearch* search = &self.search
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.n_rows):
                search.errors[i] = fabs(search.y[i] - search.scores[i])
            if search.weights != NULL:
                memcpy(search.error_weights, search.weights, self.n_rows * sizeof(double))
            fraction = select_quantile(search.errors, search.error_weights, self.n_rows, fraction)
        return fraction

    def set_values(
        self,
        const Node[::1] nodes not None,
        double[:, :, ::1] values not None,
        Py_ssize_t column,
        const int32_t[::1] leaves not None,
        const int32_t[::1] rows,
        double parameter,
    ):
        """Overwrite the values of a tree that was grown on `rows`, or on all if that is None.

        `leaves` is by row. A split gets the mean of its children's steps, by their resistance.
        """
        cdef StepSearch* search = &self.search
        cdef InterruptCheck interrupt = new_interrupt_check(None)
        search.parameter, search.leaves, search.values = parameter, &leaves[0], &values[0, 0, 0]
        search.residuals = self.residuals + column * self.n_rows
        search.rows, search.n_listed = NULL, self.n_rows
        if rows is not None:
            search.rows, search.n_listed = &rows[0], rows.shape[0]
        self.divide_rows(nodes.shape[0])
        with nogil:
            if takes_quantiles(search.kind):
                self.find_quantiles(&interrupt)
            if search.kind != ABSOLUTE_LOSS and search.kind != QUANTILE_LOSS:
                self.for_each_shard(sum_steps, &interrupt)
            finish_leaves(search, &nodes[0], self.n_columns)
            pool_steps(search, &nodes[0])
            if self.monotonic != NULL:
                enforce_monotony(search, &nodes[0], self.monotonic)

    cdef int divide_rows(self, Py_ssize_t n_nodes) except -1:
        cdef StepSearch* search = &self.search
        cdef Py_ssize_t n_shards = search.n_listed // max(<Py_ssize_t>SPAN, ROWS_PER_NODE * n_nodes)
        search.n_nodes, search.n_shards = n_nodes, min(max(n_shards, 1), <Py_ssize_t>MAX_SHARDS)
        if search.n_shards * n_nodes > self.capacity:
            self.capacity, self.tables = 0, []
            n_nodes *= 2 * search.n_shards
            search.steps = <Step*>allocate(self.tables, n_nodes * STEP_BANKS, sizeof(Step))
            search.places = <int32_t*>allocate(self.tables, n_nodes, sizeof(int32_t))
            self.capacity = n_nodes
        return 0

    cdef inline SpinPool* useful_pool(self) noexcept nogil:
        return self.pool if self.search.n_listed >= MIN_PARALLEL_SPANS * SPAN else NULL

    cdef inline int for_each_shard(self, Task task, InterruptCheck* interrupt) except -1 nogil:
        cdef Py_ssize_t n_shards = self.search.n_shards
        return parallel_for(self.useful_pool(), task, &self.search, n_shards, STATIC, interrupt)

    cdef int find_quantiles(self, InterruptCheck* interrupt) except -1 nogil:
        """Sort the errors by leaf, by counting, and select within each leaf."""
        cdef StepSearch* search = &self.search
        cdef Py_ssize_t node, shard
        cdef int32_t total = 0
        cdef int32_t* place
        self.for_each_shard(count_by_leaf, interrupt)
        for node in range(search.n_nodes):
            for shard in range(search.n_shards):
                place = search.places + shard * search.n_nodes + node
                place[0], total = total, total + place[0]
        self.for_each_shard(group_by_leaf, interrupt)
        return parallel_for(
            self.useful_pool(), select_in_leaf, search, search.n_nodes, DYNAMIC, interrupt
        )


cdef inline bint takes_quantiles(LossKind kind) noexcept nogil:
    return kind == ABSOLUTE_LOSS or kind == QUANTILE_LOSS or kind == HUBER_LOSS


cdef inline Py_ssize_t shard_start(const StepSearch* search, Py_ssize_t shard) noexcept nogil:
    return search.n_listed * shard // search.n_shards


cdef inline Py_ssize_t bag_row(const StepSearch* search, Py_ssize_t i) noexcept nogil:
    return i if search.rows == NULL else search.rows[i]


cdef Py_ssize_t count_by_leaf(void* context, Py_ssize_t shard, Py_ssize_t thread) noexcept nogil:
    cdef StepSearch search = (<StepSearch*>context)[0]  # a copy, which no store can alias
    cdef int32_t* counts = search.places + shard * search.n_nodes
    cdef Py_ssize_t i
    memset(counts, 0, search.n_nodes * sizeof(int32_t))
    for i in range(shard_start(&search, shard), shard_start(&search, shard + 1)):
        counts[search.leaves[bag_row(&search, i)]] += 1
    return search.n_listed // search.n_shards


cdef Py_ssize_t group_by_leaf(void* context, Py_ssize_t shard, Py_ssize_t thread) noexcept nogil:
    cdef StepSearch search = (<StepSearch*>context)[0]
    cdef int32_t* places = search.places + shard * search.n_nodes
    cdef Py_ssize_t i, row, leaf, place
    for i in range(shard_start(&search, shard), shard_start(&search, shard + 1)):
        row = bag_row(&search, i)
        leaf = search.leaves[row]
        place = places[leaf]
        places[leaf] = place + 1
        search.errors[place] = search.y[row] - search.scores[row]
        if search.weights != NULL:
            search.error_weights[place] = search.weights[row]
    return search.n_listed // search.n_shards


cdef Py_ssize_t select_in_leaf(void* context, Py_ssize_t node, Py_ssize_t thread) noexcept nogil:
    cdef const StepSearch* search = <StepSearch*>context
    cdef const int32_t* stops = search.places + (search.n_shards - 1) * search.n_nodes
    cdef Py_ssize_t start = stops[node - 1] if node else 0
    search.values[node] = select_quantile(
        search.errors + start,
        NULL if search.weights == NULL else search.error_weights + start,
        stops[node] - start,
        search.parameter if search.kind == QUANTILE_LOSS else 0.5,
    )
    return 4 * (stops[node] - start)


cdef Py_ssize_t sum_steps(void* context, Py_ssize_t shard, Py_ssize_t thread) noexcept nogil:
    """The task that sums one shard's steps by leaf."""
    cdef StepSearch search = (<StepSearch*>context)[0]
    cdef Step* steps = search.steps + shard * search.n_nodes * STEP_BANKS
    cdef Py_ssize_t i, size, start = shard_start(&search, shard)
    cdef Py_ssize_t stop = shard_start(&search, shard + 1)
    cdef Step[STEP_ROWS] terms
    cdef int32_t[STEP_ROWS] banks
    cdef Step* step
    memset(steps, 0, search.n_nodes * STEP_BANKS * sizeof(Step))
    while start < stop:
        size = min(stop - start, <Py_ssize_t>STEP_ROWS)
        list_steps(&search, start, size, terms, banks)
        for i in range(size):
            step = steps + banks[i]
            step[0] = Step(step.pull + terms[i].pull, step.resistance + terms[i].resistance)
        start += size
    return search.n_listed // search.n_shards


cdef inline void list_steps(
    const StepSearch* search, Py_ssize_t start, Py_ssize_t size, Step* terms, int32_t* banks
) noexcept nogil:
    """Write what each of a block of rows adds, and to which sum."""
    cdef Py_ssize_t row
    cdef int32_t i
    cdef double term
    if search.kind == HUBER_LOSS:
        for i in range(size):
            row = bag_row(search, start + i)
            term = search.y[row] - search.scores[row] - search.values[search.leaves[row]]
            terms[i] = Step(clip_to(term, search.parameter), 1)
    else:
        for i in range(size):
            term = search.residuals[bag_row(search, start + i)]
            terms[i] = Step(term, curvature(search.kind, term))
    for i in range(size):
        banks[i] = search.leaves[bag_row(search, start + i)] * STEP_BANKS + (i & (STEP_BANKS - 1))
    if search.weights != NULL:
        for i in range(size):
            term = search.weights[bag_row(search, start + i)]
            terms[i] = Step(terms[i].pull * term, terms[i].resistance * term)


cdef void finish_leaves(
    const StepSearch* search, const Node* nodes, Py_ssize_t n_columns
) noexcept nogil:
    """Give each leaf its value, and leave its resistance in the first of its sums."""
    cdef Py_ssize_t node, shard, bank
    cdef const Step* banks
    cdef Step total
    for node in range(search.n_nodes):
        if nodes[node].left != NO_CHILD:
            continue
        if search.kind == ABSOLUTE_LOSS or search.kind == QUANTILE_LOSS:
            search.steps[node * STEP_BANKS].resistance = nodes[node].weight
            continue
        total = Step(0, 0)
        for shard in range(search.n_shards):
            banks = search.steps + (shard * search.n_nodes + node) * STEP_BANKS
            for bank in range(STEP_BANKS):
                total.pull += banks[bank].pull
                total.resistance += banks[bank].resistance
        search.steps[node * STEP_BANKS] = total
        if search.kind == HUBER_LOSS:
            search.values[node] += total.pull / total.resistance if total.resistance > 0 else 0
        elif not total.resistance > MIN_CURVATURE:
            search.values[node] = 0
        elif search.kind == MULTINOMIAL_LOSS:  # the classes' steps are taken all at once
            search.values[node] = total.pull * (n_columns - 1) / n_columns / total.resistance
        else:
            search.values[node] = total.pull / total.resistance


cdef void pool_steps(const StepSearch* search, const Node* nodes) noexcept nogil:
    """Give each split its value."""
    cdef Py_ssize_t node, left, right
    cdef double total, share
    for node in range(search.n_nodes - 1, -1, -1):  # children come after their parent
        left, right = nodes[node].left, nodes[node].right
        if left != NO_CHILD:
            share = search.steps[left * STEP_BANKS].resistance
            total = share + search.steps[right * STEP_BANKS].resistance
            share = share / total if total > 0 else 0.5
            search.steps[node * STEP_BANKS].resistance = total
            search.values[node] = share * search.values[left] + (1 - share) * search.values[right]


cdef struct Limits:
    double low
    double high


cdef void enforce_monotony(
    const StepSearch* search, const Node* nodes, const int8_t* monotonic
) noexcept nogil:
    """Clip the values, which unlike the mean residuals that they replace may be out of order.

    One limit parts the two sides of a constrained split: midway between their values if those are
    in order, and otherwise at the value that they have together.
    """
    cdef Limits* limits = <Limits*>search.steps  # the sums have served
    cdef double* values = search.values
    cdef Py_ssize_t node, lower, upper
    cdef double middle
    cdef Limits own
    limits[0] = Limits(-INFINITY, INFINITY)
    for node in range(search.n_nodes):
        own, lower, upper = limits[node], nodes[node].left, nodes[node].right
        values[node] = middle = min(max(values[node], own.low), own.high)
        if lower == NO_CHILD:
            continue
        limits[lower] = limits[upper] = own
        if monotonic[nodes[node].feature] < 0:
            lower, upper = upper, lower
        if monotonic[nodes[node].feature]:
            if values[lower] <= values[upper]:
                middle = min(max(values[lower] / 2 + values[upper] / 2, own.low), own.high)
            limits[lower].high = limits[upper].low = middle
