"""The pass over all rows that ends a round: a tree is added to the scores, and the loss evaluated.

A sum has the same bits at any vector width and on any number of threads: it runs in interleaved
parts within each span of rows, and the spans are added in order.
"""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport allocate
from cyboost._kernels.common.interrupt cimport InterruptCheck, new_interrupt_check
from cyboost._kernels.common.spin_pool cimport (
    SPAN,
    SpinPool,
    as_pool,
    count_spans,
    parallel_for_spans,
)
from cyboost._kernels.gradient.losses cimport (
    LOSS_ROWS,
    LossBlock,
    LossKind,
    evaluate_loss,
    read_loss,
)


cdef enum:  # what is summed over the rows
    BAG_LOSS
    BAG_WEIGHT
    OTHER_LOSS
    OTHER_WEIGHT
    N_SUMS


cdef struct ScorePass:
    LossKind kind
    LossBlock rows  # all of them
    const double* weights  # or NULL
    const uint8_t* in_bag  # or NULL
    double* by_span  # [span][N_SUMS]
    bint evaluates
    # The tree to add first, unless `leaves` is NULL.
    const int32_t* leaves
    const double* values
    double rate
    double* column


@cython.final
cdef class Scores:
    """Moves the `scores` of some rows, and keeps their `residuals`. Both are (columns, rows).

    `weights` and the mask `in_bag` may be None. The caller may rewrite the mask between calls.
    """

    cdef ScorePass call
    cdef SpinPool* pool
    cdef list arena

    def __init__(
        self,
        str loss,
        const double[::1] y not None,
        const double[::1] weights,
        const uint8_t[::1] in_bag,
        double[:, ::1] scores not None,
        double[:, ::1] residuals not None,
        pool_state,
    ):
        cdef ScorePass* call = &self.call
        cdef Py_ssize_t n_rows = y.shape[0]
        self.arena = [y, weights, in_bag, scores, residuals, pool_state]
        self.pool = as_pool(pool_state)
        call.kind = read_loss(loss)
        call.rows.size = call.rows.column_step = n_rows
        call.rows.y, call.rows.scores, call.rows.residuals = &y[0], &scores[0, 0], &residuals[0, 0]
        call.rows.n_columns = scores.shape[0]
        call.rows.only_sum = weights is None and in_bag is None
        if weights is not None:  # Cython zeroes a new object, so the others stay NULL
            call.weights = &weights[0]
        if in_bag is not None:
            call.in_bag = &in_bag[0]
        call.by_span = <double*>allocate(self.arena, count_spans(n_rows), N_SUMS * sizeof(double))

    def evaluate(self, double parameter):
        """Write the residuals, and return the mean loss in the bag and out of it.

        The `parameter` is the quantile or Huber's delta. The mean over no weight is NaN.
        """
        self.call.leaves, self.call.evaluates, self.call.rows.parameter = NULL, True, parameter
        return self.run()

    def add(
        self,
        Py_ssize_t column,
        const int32_t[::1] leaves not None,
        const double[:, :, ::1] values not None,
        double rate,
        parameter=None,
    ):
        """Add rate * values[leaves] to a column. Given a `parameter`, go on to `evaluate`."""
        cdef ScorePass* call = &self.call
        call.leaves, call.values, call.rate = &leaves[0], &values[0, 0, 0], rate
        call.column = <double*>call.rows.scores + column * call.rows.column_step
        call.evaluates = parameter is not None
        if call.evaluates:
            call.rows.parameter = parameter
        return self.run()

    cdef tuple run(self):
        cdef InterruptCheck interrupt = new_interrupt_check(None)
        cdef double[<int>N_SUMS] sums
        cdef Py_ssize_t i
        with nogil:
            parallel_for_spans(self.pool, score_span, &self.call, self.call.rows.size, &interrupt)
        if not self.call.evaluates:
            return None
        memset(sums, 0, sizeof(sums))
        for i in range(count_spans(self.call.rows.size) * N_SUMS):
            sums[i % N_SUMS] += self.call.by_span[i]
        return mean_loss(sums + <int>BAG_LOSS), mean_loss(sums + <int>OTHER_LOSS)


cdef inline double mean_loss(const double* loss_and_weight) noexcept:
    return loss_and_weight[0] / loss_and_weight[1] if loss_and_weight[1] > 0 else NAN


cdef Py_ssize_t score_span(void* context, Py_ssize_t span, Py_ssize_t thread) noexcept nogil:
    """The task that takes one span of rows through the pass, a block at a time."""
    cdef const ScorePass* call = <ScorePass*>context
    cdef Py_ssize_t start = span * SPAN, stop = min(start + SPAN, call.rows.size)
    cdef double[LOSS_ROWS] losses
    cdef double[<int>N_SUMS] sums
    cdef LossBlock block = call.rows
    block.losses = losses
    memset(sums, 0, sizeof(sums))
    while start < stop:
        block.size = min(stop - start, <Py_ssize_t>LOSS_ROWS)
        if call.leaves != NULL:
            add_tree(call, start, block.size)
        if call.evaluates:
            block.y, block.scores = call.rows.y + start, call.rows.scores + start
            block.residuals = call.rows.residuals + start
            evaluate_loss(call.kind, block)
            sum_losses(call, start, block.size, losses, sums)
        start += LOSS_ROWS
    for start in range(N_SUMS):
        call.by_span[span * N_SUMS + start] = sums[start]
    return SPAN * (call.rows.n_columns if call.evaluates else 1)


cdef inline void add_tree(const ScorePass* call, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
    cdef const int32_t* leaves = call.leaves + start
    cdef const double* values = call.values
    cdef double* scores = call.column + start
    cdef double rate = call.rate
    cdef double[LOSS_ROWS] found
    cdef Py_ssize_t i
    for i in range(size):
        found[i] = values[leaves[i]]
    for i in range(size):
        scores[i] += rate * found[i]


cdef inline void sum_losses(
    const ScorePass* call, Py_ssize_t start, Py_ssize_t size, double* losses, double* sums
) noexcept nogil:
    """Add a block's weighted losses, which are overwritten, and its weights to the sums."""
    cdef double[LOSS_ROWS] weights
    cdef const double* given = call.weights + start if call.weights != NULL else NULL
    cdef Py_ssize_t i
    if call.rows.only_sum:
        sums[<int>BAG_LOSS] += fold(losses, size)
        sums[<int>BAG_WEIGHT] += size
        return
    for i in range(size):
        weights[i] = 1 if given == NULL else given[i]
    if given != NULL:
        for i in range(size):  # the loss of a row without weight may be infinite
            losses[i] = weights[i] * losses[i] if weights[i] > 0 else 0
    if call.in_bag != NULL:
        sums[<int>OTHER_LOSS] += take_out_of_bag(losses, call.in_bag + start, size)
        sums[<int>OTHER_WEIGHT] += take_out_of_bag(weights, call.in_bag + start, size)
    sums[<int>BAG_LOSS] += fold(losses, size)
    sums[<int>BAG_WEIGHT] += fold(weights, size)


cdef inline double take_out_of_bag(
    double* values, const uint8_t* in_bag, Py_ssize_t size
) noexcept nogil:
    """Set the values of the rows outside the bag to 0, and return their sum."""
    cdef double[LOSS_ROWS] taken
    cdef double value
    cdef Py_ssize_t i
    for i in range(size):
        value = values[i]
        taken[i], values[i] = 0 if in_bag[i] else value, value if in_bag[i] else 0
    return fold(taken, size)


cdef inline double fold(double* values, Py_ssize_t size) noexcept nogil:
    """Sum a block pairwise, in place."""
    cdef Py_ssize_t i, half = LOSS_ROWS // 2
    memset(values + size, 0, (LOSS_ROWS - size) * sizeof(double))
    while half:
        for i in range(half):
            values[i] += values[half + i]
        half //= 2
    return values[0]
