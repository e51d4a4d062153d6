# Where a split is chosen. Every search of a tree offers its candidates to `update_best`, unless
# the bounds of a small node leave only one (bounds/small_search.pxd).
#
# The winner has the highest proxy (criterion.pxd), and among equals comes first in scikit-learn's
# order. So it does not matter in which order candidates are offered, nor whether those that gain
# less than `min_gain` are offered at all. That is what allows pruning.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from cyboost._kernels.gain.criterion cimport (
    ABSOLUTE_ERROR,
    POISSON,
    SQUARED_ERROR,
    Criterion,
    side_proxy,
)
from cyboost._kernels.gain.split_rules cimport wins_tie
from cyboost._kernels.tree.split cimport NO_SPLIT, Split, search_order
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples


cdef struct BestSplit:
    Split split
    double proxy
    double unsplit_proxy  # gain = proxy - unsplit_proxy
    double proxy_error  # the most that rounding can add to a gain
    double min_gain  # a split whose true gain is less can neither beat the best nor tie with it


cdef inline void reset_best(BestSplit* best, const NodeSamples* node) noexcept nogil:
    """Start on a node. docs/algorithm.md derives the margin."""
    cdef Criterion criterion = node.rules.criterion
    cdef double magnitude = node.total.weight
    cdef Py_ssize_t k
    best.split.feature = NO_SPLIT
    best.proxy = best.min_gain = -INFINITY
    if criterion == ABSOLUTE_ERROR:  # whose bounds are on the proxy itself
        return
    best.unsplit_proxy = side_proxy(criterion, &node.channels, node.total.sums, node.total.weight)
    if criterion == SQUARED_ERROR:
        magnitude = node.squares
        for k in range(node.n_outputs):
            magnitude += fabs(node.total.sums[k]) * (node.highest - node.lowest)
    elif criterion == POISSON:
        magnitude = node.n_outputs * sqrt(node.total.weight * node.squares)
    best.proxy_error = (
        (64 + 4 * node.channels.size) * DBL_EPSILON * (magnitude + fabs(best.unsplit_proxy))
    )
    if node.rules.exhaustive:
        best.proxy_error = INFINITY


cdef inline double min_gain_to_match(const BestSplit* best, double proxy) noexcept nogil:
    """Return a gain that every split has whose computed proxy is at least this one."""
    return (proxy - best.unsplit_proxy) * (1 - 1e-6) - best.proxy_error


cdef inline bint is_monotonic(const NodeSamples* node, const Split* split) noexcept nogil:
    cdef int sign = node.rules.monotonic[split.feature]
    return sign == 0 or (
        min(split.left_value, split.right_value) >= node.min_value
        and max(split.left_value, split.right_value) <= node.max_value
        and (split.left_value - split.right_value) * sign <= 0
    )


cdef inline bint update_best(
    BestSplit* best, const NodeSamples* node, const Split* candidate, double proxy
) noexcept nogil:
    """Keep the candidate if it is the best so far, and return whether it is.

    The caller has checked that its leaves are big enough.
    """
    if not (proxy >= best.proxy and proxy > -INFINITY):
        return False
    if proxy == best.proxy and not wins_tie(search_order(candidate), search_order(&best.split)):
        return False
    if node.rules.monotonic != NULL and not is_monotonic(node, candidate):
        return False
    best.split, best.proxy, best.min_gain = candidate[0], proxy, min_gain_to_match(best, proxy)
    return True
