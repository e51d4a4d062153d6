# A tree's parameters, fixed for a fit. They come from _training.grower.Rules.

from libc.stdint cimport INT32_MAX, int8_t, int32_t, int64_t

from cyboost._kernels.common.arena cimport address_of
from cyboost._kernels.gain.criterion cimport (
    ABSOLUTE_ERROR,
    ENTROPY,
    GINI,
    POISSON,
    SQUARED_ERROR,
    Criterion,
)


cdef struct Rules:
    Criterion criterion
    bint random_thresholds
    bint exhaustive  # evaluate every split, with no pruning: the reference for tests
    int32_t max_features
    int64_t max_depth
    int64_t max_leaf_nodes  # 0 grows depth first, without a limit
    double min_samples_split
    double min_samples_leaf
    double min_weight_fraction_leaf
    double min_impurity_decrease
    const int8_t* monotonic  # NULL, or by feature the sign with which value[0] must follow it


cdef inline Rules read_rules(object given, object monotonic, bint exhaustive) except *:
    """The caller keeps `monotonic`, which is None or an int8 array, alive."""
    cdef Rules rules
    rules.criterion = {
        "gini": GINI,
        "entropy": ENTROPY,
        "squared_error": SQUARED_ERROR,
        "poisson": POISSON,
        "absolute_error": ABSOLUTE_ERROR,
    }[given.criterion]
    rules.random_thresholds, rules.exhaustive = given.splitter == "random", exhaustive
    rules.max_features = given.max_features
    rules.max_depth = given.max_depth or INT32_MAX
    rules.max_leaf_nodes = given.max_leaf_nodes or 0
    rules.min_samples_leaf = given.min_samples_leaf
    rules.min_samples_split = given.min_samples_split
    rules.min_weight_fraction_leaf = given.min_weight_fraction_leaf
    rules.min_impurity_decrease = given.min_impurity_decrease
    rules.monotonic = NULL if monotonic is None else <int8_t*>address_of(monotonic)
    return rules
