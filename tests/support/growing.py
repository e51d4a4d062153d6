"""The tree grower, called directly on arrays."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_array_equal
from split_oracle import random_signal, to_classes

from cyboost._data.targets import Target
from cyboost._threads import Workers
from cyboost._training.grower import Grower, Rules

CLASSIFICATION = ["gini", "entropy"]
CRITERIA = [*CLASSIFICATION, "squared_error", "poisson", "absolute_error"]


def make_rules(criterion, n_features, **changes):
    rules = Rules(criterion, "best", None, 2, 1, 0.0, n_features, None, 0.0, 0.0, None)
    rules = replace(rules, **changes)
    return replace(
        rules, min_samples_split=max(rules.min_samples_split, 2 * rules.min_samples_leaf)
    )


def make_target(y, criterion):
    values = np.ascontiguousarray(y.reshape(len(y), -1))
    if criterion in CLASSIFICATION:
        return Target(values.astype(np.int32), [np.arange(top + 1) for top in values.max(0)])
    return Target(values.astype(float), None)


def random_target(rng, X, criterion):
    signal = random_signal(rng, X)
    if criterion in CLASSIFICATION:
        return to_classes(signal, rng.choice([2, 2, 3, 7, 30]))
    return np.maximum(signal - signal.min() - 0.5, 0) + 1e-3 if criterion == "poisson" else signal


def random_outputs(rng, X, criterion):
    outputs = [random_target(rng, X, criterion) for _ in range(rng.choice([1, 1, 1, 3]))]
    return np.column_stack(outputs) if len(outputs) > 1 else outputs[0]


def random_options(rng, n_features, y):
    options = {
        "max_features": int(rng.integers(1, n_features + 1)),
        "min_samples_leaf": int(rng.integers(2, 9)),
        "min_samples_split": int(rng.integers(2, 20)),
        "min_weight_fraction_leaf": rng.uniform(0, 0.1),
        "min_impurity_decrease": rng.uniform(0, 0.01),
        "max_depth": int(rng.integers(1, 9)),
        "max_leaf_nodes": int(rng.integers(2, 60)),
    }
    if y.ndim == 1 and (y.dtype.kind == "f" or y.max() < 2):
        options["monotonic_cst"] = rng.integers(-1, 2, n_features).astype(np.int8)
    return {name: value for name, value in options.items() if rng.random() < 0.2}


def grow_and_count(
    X, y, weights, rules, seed=1, repeats=False, n_trees=np.inf, n_threads=1, **options
):
    """A tree, and the counts of the work that it took. The options are the grower's."""
    target = make_target(y, rules.criterion)
    with Workers(n_threads) as workers:
        grower = Grower(X, target, rules, workers, n_trees, one_at_a_time=True, **options)
        return grower.grow(weights, seed, repeats), grower.work_done()


def grow(*problem, **options):
    return grow_and_count(*problem, **options)[0]


def assert_same_bits(tree, other):
    assert_array_equal(tree.nodes, other.nodes)
    assert_array_equal(tree.values, other.values)
