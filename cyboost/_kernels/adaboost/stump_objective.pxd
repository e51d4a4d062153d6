# What a stump maximises, as a function of the weight of each class on its left.
#
# For Gini impurity the score is scikit-learn's proxy, and the gain is its rise over the unsplit
# node, per unit of weight. For least error, score and gain are both the weight that is right.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from cyboost._kernels.adaboost.weight_deltas cimport IntegerWeights
from cyboost._kernels.common.arena cimport new_doubles, new_ints
from cyboost._kernels.common.simd cimport DOUBLE_LANES
from cyboost._kernels.gain.criterion cimport GINI, Channels, side_proxy


cdef struct StumpObjective:
    bint gini
    Channels classes  # at least two
    const int64_t* totals  # by class
    double total
    double* probabilities  # totals / total, followed by a vector of zeros
    double purity  # the sum of their squares
    double unsplit_score


cdef struct ClassPair:  # what a least-error stump predicts on each side
    int64_t correct  # the weight that it gets right
    Py_ssize_t left
    Py_ssize_t right


cdef inline int init_objective(
    StumpObjective* objective, list arena, const IntegerWeights* weights, bint gini
) except -1:
    objective.gini, objective.totals = gini, weights.by_class
    objective.classes.size, objective.classes.n_outputs = weights.n_classes, 1
    objective.classes.ends = new_ints(arena, 1)
    objective.classes.ends[0] = weights.n_classes
    objective.probabilities = new_doubles(arena, weights.n_classes + DOUBLE_LANES)
    return 0


cdef inline void update_objective(StumpObjective* objective) noexcept nogil:
    """Follow a change of the totals."""
    cdef double* values = objective.probabilities
    cdef Py_ssize_t k, n_classes = objective.classes.size
    objective.total, objective.purity = <double>sum_classes(objective.totals, n_classes), 0
    for k in range(n_classes):
        values[k] = objective.totals[k]
    objective.unsplit_score = side_proxy(GINI, &objective.classes, values, objective.total)
    for k in range(n_classes):
        values[k] /= objective.total
        objective.purity += values[k] * values[k]


cdef inline int64_t sum_classes(const int64_t* by_class, Py_ssize_t n_classes) noexcept nogil:
    cdef int64_t weight = by_class[0] + by_class[1]
    cdef Py_ssize_t k
    for k in range(2, n_classes):
        weight += by_class[k]
    return weight


cdef inline ClassPair best_class_pair(
    const StumpObjective* objective, const int64_t* left
) noexcept nogil:
    """The two different classes that get most weight right; the lowest such, left one first."""
    cdef Py_ssize_t k, other, first = 0, second = 1  # the two heaviest on the right
    cdef const int64_t* totals = objective.totals
    cdef ClassPair pair = ClassPair(-1, 0, 1)
    for k in range(1, objective.classes.size):
        if totals[k] - left[k] > totals[first] - left[first]:
            first, second = k, first
        elif totals[k] - left[k] > totals[second] - left[second]:
            second = k
    for k in range(objective.classes.size):
        other = second if k == first else first
        if left[k] + totals[other] - left[other] > pair.correct:
            pair = ClassPair(left[k] + totals[other] - left[other], k, other)
    return pair


cdef inline int64_t correct_weight(
    const StumpObjective* objective, const int64_t* left, Py_ssize_t n_classes
) noexcept nogil:
    """The weight that the best pair of classes gets right."""
    if n_classes > 2:
        return best_class_pair(objective, left).correct
    return max(left[0] + objective.totals[1] - left[1], left[1] + objective.totals[0] - left[0])


cdef inline double score_split(
    const StumpObjective* objective, const int64_t* left, Py_ssize_t n_classes, double* scratch
) noexcept nogil:
    """The score of a split with rows on both sides. `scratch` has two numbers for each class."""
    cdef double* left_sums = scratch
    cdef double* right_sums = scratch + n_classes
    cdef double left_weight = 0, right_weight = 0
    cdef Py_ssize_t k
    if not objective.gini:
        return correct_weight(objective, left, n_classes)
    for k in range(n_classes):
        left_sums[k], right_sums[k] = left[k], objective.totals[k] - left[k]
        left_weight += left_sums[k]
        right_weight += right_sums[k]
    return (
        side_proxy(GINI, &objective.classes, left_sums, left_weight)
        + side_proxy(GINI, &objective.classes, right_sums, right_weight)
    )


cdef inline double gain_to_match(const StumpObjective* objective, double score) noexcept nogil:
    """A gain below which no split's computed score can reach this one.

    docs/algorithm.md derives the two margins, which cover the rounding of scores and of row tests.
    """
    if not objective.gini:
        return score
    cdef double gain = (score - objective.unsplit_score) / objective.total
    gain = gain * (1 - 1e-6) - (1e-13 + 4 * objective.classes.size * DBL_EPSILON)
    return gain if gain > 0 else -INFINITY
