"""Lasting bins, huge nodes and passes that threads share, against the exhaustive search."""

from dataclasses import replace

import numpy as np
import pytest
from growing import (
    CLASSIFICATION,
    CRITERIA,
    assert_same_bits,
    grow,
    grow_and_count,
    make_rules,
    make_target,
    random_options,
    random_target,
)
from numpy.testing import assert_array_equal
from seeds import seeds
from split_oracle import random_features, random_weights

from cyboost._model.paths import leaves_of
from cyboost._threads import Workers
from cyboost._training.grower import Grower
from cyboost._training.nominal import Encoding, LevelEncoder

BOUNDED = CRITERIA[:4]


def hard_target(rng, X, criterion):
    """Regressions in which a child's spread, or its mean, is nothing like its parent's."""
    y = random_target(rng, X, criterion)
    if criterion in CLASSIFICATION:
        return y
    is_high = np.nan_to_num(X[:, 0]) > np.median(np.nan_to_num(X[:, 0]))
    return [
        y,
        np.round(4 * y),
        y + 1e6 * is_high,
        y * np.where(is_high, 1, 1e-14),
        y * np.exp(rng.normal(0, 3, len(y))),
        y + 2.0**52,
        y * 1e-200,
        y * 1e100,
    ][rng.integers(8)]


def hard_weights(rng, n_rows):
    """None, or those of `random_weights`, or some at the floor as in a long run of AdaBoost."""
    weights = random_weights(rng, n_rows)
    floored = np.where(rng.random(n_rows) < 0.1, rng.random(n_rows), 1e-16)
    return [None, None, weights, weights, weights, floored, np.round(weights * 1e9)][
        rng.integers(7)
    ]


@pytest.mark.parametrize("criterion", BOUNDED)
@pytest.mark.parametrize("n_rows", [70, 400, 2500, 9000])
@pytest.mark.parametrize("seed", seeds(10))
def test_lasting_bins_change_no_bit(criterion, n_rows, seed):
    """Several trees in a row, so that each meets what the last has left behind."""
    rng = np.random.default_rng([seed, n_rows])
    X = random_features(rng, n_rows, rng.integers(1, 20), missing=seed % 2)
    X = X.astype(float) if seed % 5 == 0 else X
    y = hard_target(rng, X, criterion)
    options = {"max_depth": 7} | random_options(rng, X.shape[1], y)
    rules, like = make_rules(criterion, X.shape[1], **options), make_target(y, criterion)
    lasting = Grower(X, like, rules, Workers(1), lasting_bins=True)
    exhaustive = Grower(X, like, rules, Workers(1), exhaustive=True)
    for tree in range(3):
        weights = hard_weights(rng, n_rows)
        rows = np.flatnonzero(rng.random(n_rows) < 0.7) if tree == 1 else None
        if rows is not None and weights is not None:
            weights[rows[0]] = 1
        repeats = weights is not None and weights.max() < 20 and not (weights % 1).any()
        target = lasting.prepare_target(make_target(y, criterion))
        assert_same_bits(
            *(
                g.grow(weights, tree, repeats, target=target, rows=rows)
                for g in (lasting, exhaustive)
            )
        )
        y = y[::-1] if criterion in CLASSIFICATION else hard_target(rng, X, criterion)


@pytest.mark.parametrize("criterion", BOUNDED)
@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("seed", seeds(2))
def test_wide_rows_that_are_mostly_one_value(criterion, n_threads, seed):
    """Such rows list only their other bins, and take several blocks of codes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1200, 900)).astype(np.float32)
    X[rng.random(X.shape) < rng.choice([0, 0.6, 0.9], 900)] = 0.5
    X[:, ::7][rng.random((1200, 129)) < 0.1 * (seed % 2)] = np.nan
    y, weights = random_target(rng, X, criterion), random_weights(rng, 1200)
    rules = make_rules(criterion, 900, max_depth=3)
    tree, work = grow_and_count(X, y, weights, rules, n_threads=n_threads, lasting_bins=True)
    assert work["lasting_nodes"] > 0
    assert_same_bits(tree, grow(X, y, weights, rules))


@pytest.mark.parametrize("criterion", BOUNDED)
@pytest.mark.parametrize("seed", seeds(4))
def test_huge_nodes_and_shared_passes_change_no_bit(criterion, seed):
    rng = np.random.default_rng([seed, BOUNDED.index(criterion)])
    X = random_features(rng, 210_000, rng.choice([2, 5]), missing=seed % 2)
    X[:, 0] = rng.normal(size=len(X))
    y, weights = hard_target(rng, X, criterion), hard_weights(rng, len(X))
    y = np.column_stack([y, y[::-1]]) if seed % 4 == 3 else y
    options = random_options(rng, X.shape[1], y) | {"max_depth": 2}
    rules = make_rules(criterion, X.shape[1], **options)
    expected = grow(X, y, weights, rules, exhaustive=True)
    assert_same_bits(grow(X, y, weights, rules), expected)
    assert_same_bits(grow(X, y, weights, rules, n_threads=3, lasting_bins=True), expected)


@pytest.mark.parametrize("lasting_bins", [False, True])
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_bounds_prune_in_pure_noise(lasting_bins, criterion, is_weighted):
    """With 1,024 bins and sums of 32 bits, most of these cells would be scanned."""
    rng = np.random.RandomState(0)
    X, y = rng.random_sample((600_000, 4)).astype(np.float32), rng.standard_normal(600_000)
    weights = 0.5 + rng.random_sample(len(y)) if is_weighted else None
    y, rules = y > 0 if criterion == "gini" else y, make_rules(criterion, 4, max_depth=1)
    work = grow_and_count(X, y, weights, rules, lasting_bins=lasting_bins)[1]
    assert work["lasting_nodes" if lasting_bins else "huge_nodes"] == 1
    assert work["rows_scanned"] < (0.01 if lasting_bins else 0.1) * X.size
    assert work["rows_refined"] < 0.15 * X.size


@pytest.mark.parametrize("criterion", BOUNDED)
@pytest.mark.parametrize("seed", seeds(8))
def test_the_bound_on_sets_of_levels_changes_no_bit(criterion, seed):
    rng, n_levels = np.random.default_rng(seed), np.int32([0, 4, 9, 20, 53, 7, 300])
    X = np.floor(rng.random((4000, 7)) ** 3 * [500, *n_levels[1:]]).astype(np.float32, order="F")
    effects = rng.normal(size=(7, 500)) * rng.choice([0, 0.2, 1], (7, 1))
    effect = effects[np.arange(7), X.astype(int)].sum(axis=1)
    X[rng.random(X.shape) < 0.05 * (seed % 2)] = np.nan
    y, weights = random_target(rng, effect[:, None], criterion), hard_weights(rng, len(X))
    encoding = Encoding(X, LevelEncoder(X, make_target(y, criterion), n_levels), None, 0)
    problem = encoding.X, y, weights, make_rules(criterion, 7, max_depth=5)
    tree = grow(*problem, nominal=encoding.columns, lasting_bins=True)
    assert_same_bits(tree, grow(*problem, nominal=encoding.columns, exhaustive=True))


def test_sets_are_not_tried_beside_a_far_better_threshold():
    rng = np.random.RandomState(0)
    X = np.asfortranarray(rng.randint([900, 12, 30], size=(5000, 3)), np.float32)
    y, rules = X[:, 0] + rng.random_sample(5000), make_rules("squared_error", 3, max_depth=1)
    nominal = LevelEncoder(X, make_target(y, "squared_error"), np.int32([0, 12, 30])).columns
    for lasting_bins, n_passes in (False, 3), (True, 1):
        work = grow_and_count(X, y, None, rules, nominal=nominal, lasting_bins=lasting_bins)[1]
        assert work["rows_summed"] == n_passes * len(X)


def test_only_the_smaller_child_is_summed():
    rng = np.random.RandomState(0)
    X = rng.random_sample((20_000, 6)).astype(np.float32)
    y = X[:, :3].sum(axis=1) + rng.random_sample(20_000)
    rules = make_rules("squared_error", 6, max_depth=3)
    tree, work = grow_and_count(X, y, None, rules, lasting_bins=True)
    sizes, left, right = (tree.nodes[field] for field in ("n_samples", "left", "right"))
    parents = [0, left[0], right[0]]
    assert work["lasting_nodes"] == 7
    assert work["rows_binned"] == len(y) + np.minimum(sizes[left], sizes[right])[parents].sum()


@pytest.mark.parametrize(
    "options", [{}, {"max_leaf_nodes": 6}, {"min_impurity_decrease": 0.01}], ids=str
)
@pytest.mark.parametrize("share", [1, 0.6])
def test_threads_find_each_row_its_leaf(options, share):
    rng = np.random.default_rng(0)
    X = rng.random((60_000, 3), np.float32)
    target = make_target(X.sum(axis=1) + rng.random(len(X)), "squared_error")
    rules = replace(make_rules("squared_error", 3, max_depth=4), **options)
    is_listed = rng.random(len(X)) < share
    with Workers(3) as workers:
        grower = Grower(X, target, rules, workers, one_at_a_time=True, lasting_bins=True)
        tree = grower.grow(None, 1, rows=np.flatnonzero(is_listed))
        assert grower.pool_state is not None
        assert_array_equal(
            grower.training_leaves(tree), np.where(is_listed, leaves_of(tree, X), -1)
        )
