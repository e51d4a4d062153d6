# Impurities, and the proxies by which splits are ranked.
#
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
    # What is summed on each side of a split: a weight per class, or weight * y per output.
    Py_ssize_t size
    Py_ssize_t n_outputs
    int32_t* ends  # classes only: output o owns the channels up to ends[o]
    const double* means  # if given, Poisson's proxy is measured from them, and keeps its digits


cdef inline Py_ssize_t first_channel(const Channels* channels, Py_ssize_t output) noexcept nogil:
    return channels.ends[output - 1] if output else 0


cdef inline double bits(double x) noexcept nogil:
    return log(x) / log(2.0)


cdef inline double divergence(double observed, double expected) noexcept nogil:
    """Half the Poisson deviance, accurate also when the two are large and close."""
    cdef double excess = observed - expected
    if 2 * observed > expected:
        return observed * log1p(excess / expected) - excess
    return observed * log(observed / expected) - excess if observed > 0 else expected


cdef inline double class_impurity(
    Criterion criterion, const Channels* channels, const double* sums, double weight
) noexcept nogil:
    cdef double total = 0, squares, share
    cdef Py_ssize_t output, k
    if criterion == ENTROPY:
        for k in range(channels.size):
            share = sums[k] / weight
            if share > 0:
                total -= share * bits(share)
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
    """One side's part of a split's proxy; higher is better. Absolute error has its own."""
    cdef double total = 0
    cdef Py_ssize_t k
    if criterion == SQUARED_ERROR:
        for k in range(channels.size):
            total += sums[k] * sums[k]
        return total / weight
    if criterion == POISSON:
        for k in range(channels.size):
            if sums[k] <= 0:
                return -INFINITY
            if channels.means == NULL:
                total += sums[k] * bits(sums[k] / weight)
            else:
                total += divergence(sums[k], weight * channels.means[k]) / log(2.0)
        return total
    return -weight * class_impurity(criterion, channels, sums, weight)


cdef inline double emphasis(
    Criterion criterion, const Channels* channels, double mean
) noexcept nogil:
    """The factor c of a channel in: gain <= sum(c * excess**2) * W / (W_left * W_right).

    The excess is how far the left sum lies from W_left * mean. For Gini and squared error this
    is an equality; for the others it is the chi-squared bound on a Kullback-Leibler divergence.
    """
    if criterion == SQUARED_ERROR:
        return 1
    if criterion == GINI:
        return 1.0 / channels.n_outputs
    return 1 / (mean * log(2.0) * (channels.n_outputs if criterion == ENTROPY else 1))
