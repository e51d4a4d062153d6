"""The tree grower, called directly on arrays."""

from dataclasses import replace

import numpy as np
from numpy.testing import assert_array_equal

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


def grow_and_count(
    X, y, weights, rules, seed=1, exhaustive=False, repeats=False, n_trees=np.inf, n_threads=1
):
    """A tree, and the counts of the work that it took."""
    target = make_target(y, rules.criterion)
    with Workers(n_threads) as workers:
        grower = Grower(
            X, target, rules, workers, n_trees, one_at_a_time=True, exhaustive=exhaustive
        )
        return grower.grow(weights, seed, repeats), grower.work_done()


def grow(*problem, **options):
    return grow_and_count(*problem, **options)[0]


def assert_same_bits(tree, other):
    assert_array_equal(tree.nodes, other.nodes)
    assert_array_equal(tree.values, other.values)
