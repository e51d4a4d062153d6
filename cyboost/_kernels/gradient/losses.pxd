# The losses of gradient boosting, each for a block of rows, in loops that vectorise.
#
# A row's *score* is the model's output before the link, and its *residual* is minus the gradient
# of the loss by that score. The losses are on the scale of scikit-learn's `train_score_`: those of
# squared error and of two classes are twice the function whose gradient is taken.

from libc.math cimport fabs

from cyboost._kernels.common.exp_log cimport exp_negative, log_one_plus

cdef enum:
    LOSS_ROWS = 256  # in a block
    POOLED_ROWS = 8  # that share a logarithm


cdef enum LossKind:
    SQUARED_LOSS
    ABSOLUTE_LOSS
    QUANTILE_LOSS
    HUBER_LOSS
    BINOMIAL_LOSS
    MULTINOMIAL_LOSS
    EXPONENTIAL_LOSS


cdef struct LossBlock:
    Py_ssize_t size
    const double* y  # numbers, or class codes
    const double* scores
    double* residuals
    double* losses
    bint only_sum  # whether the losses will be summed as they are, so that rows may pool them
    Py_ssize_t n_columns  # of the scores and residuals
    Py_ssize_t column_step
    double parameter  # the quantile, or Huber's delta


cdef inline LossKind read_loss(str name) except *:
    return {
        "squared_error": SQUARED_LOSS,
        "absolute_error": ABSOLUTE_LOSS,
        "quantile": QUANTILE_LOSS,
        "huber": HUBER_LOSS,
        "binomial": BINOMIAL_LOSS,
        "multinomial": MULTINOMIAL_LOSS,
        "exponential": EXPONENTIAL_LOSS,
    }[name]


cdef inline void evaluate_loss(LossKind kind, LossBlock b) noexcept nogil:
    """Write the rows' residuals and losses."""
    if kind == SQUARED_LOSS:
        squared_loss(b)
    elif kind == ABSOLUTE_LOSS:
        pinball_loss(b, 1, -1)
    elif kind == QUANTILE_LOSS:
        pinball_loss(b, b.parameter, b.parameter - 1)
    elif kind == HUBER_LOSS:
        huber_loss(b)
    elif kind == BINOMIAL_LOSS:
        binomial_loss(b)
    elif kind == MULTINOMIAL_LOSS:
        multinomial_loss(b)
    else:
        exponential_loss(b)


cdef inline double curvature(LossKind kind, double residual) noexcept nogil:
    """The second derivative of a classifier's loss, at a row with this residual."""
    cdef double size = fabs(residual)
    return size if kind == EXPONENTIAL_LOSS else size * (1 - size)


cdef inline double clip_to(double value, double limit) noexcept nogil:
    return min(max(value, -limit), limit)


cdef inline void squared_loss(LossBlock b) noexcept nogil:
    cdef Py_ssize_t i
    cdef double error
    for i in range(b.size):
        b.residuals[i] = error = b.y[i] - b.scores[i]
        b.losses[i] = error * error


cdef inline void pinball_loss(LossBlock b, double above, double below) noexcept nogil:
    """The error times one slope where y is at or above the score, and another where it is below."""
    cdef Py_ssize_t i
    cdef double error, slope
    for i in range(b.size):
        error = b.y[i] - b.scores[i]
        b.residuals[i] = slope = above if error >= 0 else below
        b.losses[i] = slope * error


cdef inline void huber_loss(LossBlock b) noexcept nogil:
    cdef Py_ssize_t i
    cdef double error, clipped
    for i in range(b.size):
        error = b.y[i] - b.scores[i]
        b.residuals[i] = clipped = clip_to(error, b.parameter)
        b.losses[i] = clipped * (error - clipped / 2)


cdef inline void add_logarithms(LossBlock b, double* odds, double factor) noexcept nogil:
    """Add factor * log(1 + odds) to the losses. The odds are overwritten.

    Two rows can pool theirs as a + b + ab, which unlike (1 + a)(1 + b) keeps small odds accurate.
    """
    cdef Py_ssize_t i, size = b.size
    while b.only_sum and size % 2 == 0 and size * POOLED_ROWS > b.size:
        size //= 2
        for i in range(size):
            odds[i] = (odds[i] + odds[size + i]) + odds[i] * odds[size + i]
    for i in range(size):
        b.losses[i] += factor * log_one_plus(odds[i])


cdef inline void binomial_loss(LossBlock b) noexcept nogil:
    """The loss is log(1 + exp(-margin)), where the margin is the log odds of the row's class."""
    cdef double[LOSS_ROWS] odds  # against the likelier class
    cdef Py_ssize_t i
    cdef double sign, margin
    for i in range(b.size):  # short loops keep more rows in flight than one long one
        odds[i] = exp_negative(fabs(b.scores[i]))
    for i in range(b.size):
        sign = 2 * b.y[i] - 1
        margin = sign * b.scores[i]
        b.residuals[i] = sign * (odds[i] if margin > 0 else 1) / (1 + odds[i])
        b.losses[i] = 2 * max(-margin, 0)
    add_logarithms(b, odds, 2)


cdef inline void exponential_loss(LossBlock b) noexcept nogil:
    cdef Py_ssize_t i
    cdef double sign, small, loss
    for i in range(b.size):
        sign, small = 2 * b.y[i] - 1, exp_negative(fabs(b.scores[i]))
        b.losses[i] = loss = small if sign * b.scores[i] > 0 else 1 / small
        b.residuals[i] = sign * loss


cdef inline void multinomial_loss(LossBlock b) noexcept nogil:
    """Minus the logarithm of the softmax at the row's class."""
    cdef double[LOSS_ROWS] largest, odds, inverses
    cdef Py_ssize_t i, column, own
    cdef const double* scores
    cdef double* residuals
    for i in range(b.size):
        largest[i], odds[i] = b.scores[i], 0
    for column in range(1, b.n_columns):
        scores = b.scores + column * b.column_step
        for i in range(b.size):
            largest[i] = max(scores[i], largest[i])
    for column in range(b.n_columns):
        scores, residuals = b.scores + column * b.column_step, b.residuals + column * b.column_step
        for i in range(b.size):
            residuals[i] = exp_negative(largest[i] - scores[i])
            odds[i] += residuals[i]
    for i in range(b.size):
        inverses[i], odds[i] = -1 / odds[i], odds[i] - 1
    for column in range(b.n_columns):
        residuals = b.residuals + column * b.column_step
        for i in range(b.size):
            residuals[i] *= inverses[i]
    for i in range(b.size):
        own = <Py_ssize_t>b.y[i] * b.column_step + i
        b.residuals[own] += 1
        b.losses[i] = largest[i] - b.scores[own]
    add_logarithms(b, odds, 1)
