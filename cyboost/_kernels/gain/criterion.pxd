# The criteria: a node's impurity, the proxy by which its splits are ranked, and a bound on that.
#
# A split's proxy is the sum of its sides' `side_proxy`, and its gain is that less the node's own.
# The order of operations is scikit-learn's and must stay so: between two splits that are equally
# good on paper, it is the rounding of these formulas that decides.

from libc.math cimport INFINITY, log, log1p
from libc.stdint cimport int32_t


cdef enum Criterion:
    GINI
    ENTROPY
    SQUARED_ERROR
    POISSON
    ABSOLUTE_ERROR


cdef struct Channels:
    # The sums kept for each side of a split: one weight a class, or one weight * y an output.
    Py_ssize_t size
    Py_ssize_t n_outputs
    int32_t* ends  # classes only: output o owns the channels up to ends[o]
    const double* means  # if given, Poisson's proxy is measured from them, and keeps its digits


cdef inline Py_ssize_t first_channel(const Channels* channels, Py_ssize_t output) noexcept nogil:
    return channels.ends[output - 1] if output else 0


cdef inline double log_base_2(double x) noexcept nogil:
    """Not libm's log2, which rounds otherwise."""
    return log(x) / log(2.0)


cdef inline double divergence(double observed, double expected) noexcept nogil:
    """Return half the Poisson deviance, accurate also when the two are large and close."""
    cdef double residual = observed - expected
    if 2 * observed > expected:
        return observed * log1p(residual / expected) - residual
    return observed * log(observed / expected) - residual if observed > 0 else expected


cdef inline double class_impurity(
    Criterion criterion, const Channels* channels, const double* sums, double weight
) noexcept nogil:
    cdef double total = 0, squares, fraction
    cdef Py_ssize_t output, k
    if criterion == GINI and channels.size == 2 and channels.n_outputs == 1:  # without loops
        return 1.0 - (sums[0] * sums[0] + sums[1] * sums[1]) / (weight * weight)
    if criterion == ENTROPY:
        for k in range(channels.size):
            fraction = sums[k] / weight
            if fraction > 0:
                total -= fraction * log_base_2(fraction)
    else:
        for output in range(channels.n_outputs):
            squares = 0
            for k in range(first_channel(channels, output), channels.ends[output]):
                squares += sums[k] * sums[k]
            total += 1.0 - squares / (weight * weight)
    return total if channels.n_outputs == 1 else total / channels.n_outputs


cdef inline double side_proxy(
    Criterion criterion, const Channels* channels, const double* sums, double weight
) noexcept nogil:
    """Return one side's part of a split's proxy; higher is better. Not for absolute error."""
    cdef double total = 0
    cdef Py_ssize_t k
    if criterion == SQUARED_ERROR:
        total = sums[0] * sums[0]
        for k in range(1, channels.size):
            total += sums[k] * sums[k]
        return total / weight
    if criterion == POISSON:
        for k in range(channels.size):
            if sums[k] <= 0:
                return -INFINITY
            if channels.means == NULL:
                total += sums[k] * log_base_2(sums[k] / weight)
            else:
                total += divergence(sums[k], weight * channels.means[k]) / log(2.0)
        return total
    return -weight * class_impurity(criterion, channels, sums, weight)


cdef inline double bound_coefficient(
    Criterion criterion, const Channels* channels, double mean
) noexcept nogil:
    """Return a channel's c in: gain <= sum(c * S ** 2) * W / (W_left * W_right).

    S is the residual sum on the left: the channel's sum there, less W_left * mean. For Gini and
    squared error this is an equality. For the others it is the chi-squared bound on a
    Kullback-Leibler divergence.
    """
    if criterion == SQUARED_ERROR:
        return 1
    if criterion == GINI:
        return 1.0 / channels.n_outputs
    return 1 / (mean * log(2.0) * (channels.n_outputs if criterion == ENTROPY else 1))
