"""The stump search against brute force, as its histograms are carried from round to round."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from seeds import seeds
from split_oracle import (
    SIZES,
    goes_left,
    least_stump_loss,
    random_features,
    random_signal,
    random_weights,
    split_loss,
    to_classes,
    to_sparse,
)

from cyboost._data.targets import Target
from cyboost._threads import Workers
from cyboost._training.adaboost import stumps
from cyboost._training.adaboost.row_weights import RowWeights


@pytest.mark.parametrize("gini", [True, False])
@pytest.mark.parametrize("n_rows", [*SIZES, 20_000])
@pytest.mark.parametrize("seed", seeds(4))
def test_every_stump_is_a_best_one(gini, n_rows, seed):
    rng = np.random.default_rng([seed, n_rows])
    X = random_features(rng, n_rows, rng.integers(1, 11), missing=seed % 2)
    X[rng.random(n_rows) < 0.9, 0] = rng.integers(2)
    y = to_classes(random_signal(rng, X), rng.choice([2, 2, 3, 6]))
    check_rounds(rng, X, y, gini, seed)


@pytest.mark.parametrize("gini", [True, False])
@pytest.mark.parametrize("n_classes", [2, 5, 40])
@pytest.mark.parametrize("seed", seeds(3))
def test_many_groups_of_every_kind_of_column(gini, n_classes, seed):
    rng = np.random.default_rng([seed, n_classes])
    n_rows, n_mixed = (3000, 12) if n_classes > 5 else (400, 200)
    flags = rng.random((n_rows, 21)) < rng.uniform(0.05, 0.95, 21)
    X = np.hstack([random_features(rng, n_rows, n_mixed, missing=seed % 2), flags])
    signal = random_signal(rng, X) + rng.choice([0, 2]) * flags[:, rng.integers(21)]
    y = to_classes(signal, n_classes)
    dense, sparse, by_groups, by_rows = check_rounds(rng, X, y, gini, seed, all_rows=True)
    assert min(dense["byte_groups"], dense["bit_groups"], sparse["sparse_groups"]) > 0
    assert (by_groups["threads"], by_groups["shards"], by_rows["shards"]) == (3, 1, 3)


@pytest.mark.parametrize("gini", [True, False])
@pytest.mark.parametrize("n_values", [254, 255, 256, 257])
def test_a_column_that_fills_a_byte_beside_missing_values(gini, n_values):
    rng = np.random.default_rng(n_values)
    X = np.column_stack([rng.random(20_000), np.arange(20_000) % n_values]).astype(np.float32)
    X[rng.random(len(X)) < 0.3, 0] = np.nan
    check_rounds(rng, X, (X[:, 0] + X[:, 1] / 999 > 0.6).astype(int), gini, 0)


@pytest.mark.parametrize("is_noise", [False, True])
@pytest.mark.parametrize(("n_rows", "n_classes"), [(90, 70), (600, 40), (1500, 100)])
@pytest.mark.parametrize("seed", seeds(2))
def test_many_classes_of_which_few_change_in_a_round(is_noise, n_rows, n_classes, seed):
    """Sub-bins bound these. A spell in which all classes change sets them aside for a while."""
    rng = np.random.default_rng([seed, n_rows])
    X = random_features(rng, n_rows, 7, missing=seed % 2)
    X = np.hstack([X, rng.random((n_rows, 3), np.float32)])
    signal = rng.random(n_rows) if is_noise else random_signal(rng, X) + rng.normal(0, 0.01, n_rows)
    y = signal.argsort().argsort() * n_classes // n_rows
    changing = [y == k for k in rng.integers(n_classes, size=30)]
    changing[10:12] = True, True
    for work in check_rounds(rng, X, y, True, seed, all_rows=True, changing=changing)[::2]:
        assert work["sub_bin_rounds"] > 5


def search_together(by_rows, *arguments, gini):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stumps, "ROWS_PER_THREAD", 1 if by_rows else 10**9)
        patch.setattr(stumps, "ADDITIONS_PER_CELL", 0)
        patch.setattr(stumps, "COLUMNS_PER_THREAD", 0)
        patch.setattr(stumps, "CELLS_PER_THREAD", 1)
        return stumps.Stumps(*arguments, gini=gini)


def check_rounds(rng, X, y, gini, seed, all_rows=False, changing=(True,) * 4):
    """Return the work of each search: dense, sparse, on threads by groups, and by rows.

    `changing` has, for each round, the rows whose weights may change after it.
    """
    n_rows = len(y)
    target = Target(y[:, None].astype(np.int32), [np.arange(y.max() + 1)])
    values = random_weights(rng, n_rows)
    weights = RowWeights(np.where(values > 0, values, values.max() * all_rows), n_rows)
    with Workers(1) as alone, Workers(3) as together:
        searches = [
            stumps.Stumps(X, target, weights, alone, gini=gini),
            stumps.Stumps(to_sparse(X), target, weights, alone, gini=gini),
            search_together(False, X.astype(float), target, weights, together, gini=gini),
            search_together(True, X, target, weights, together, gini=gini),
        ]
        for rows in changing:
            stump, *others = (each.find(weights, seed=seed, one_hot=not gini) for each in searches)
            for other in others:
                assert_array_equal(other.nodes, stump.nodes)
                assert_array_equal(other.values, stump.values)
            assert_is_best(stump, X, y, weights.values, gini)
            weights.values[rows & (rng.random(n_rows) < 0.4)] *= rng.choice([0.01, 1.3, 50])
            weights.total = weights.values.sum()
        return [search.work() for search in searches]


def assert_is_best(stump, X, y, weights, gini):
    least = least_stump_loss(X, y, weights, gini)
    if least is None:
        assert len(stump.nodes) == 1
        assert np.bincount(y, weights)[stump.values.argmax()] == np.bincount(y, weights).max()
        return
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    left = goes_left(stump.nodes[0], X)
    assert stump.nodes["n_samples"].tolist() == [len(y), left.sum(), len(y) - left.sum()]
    if gini:
        found = split_loss("gini", y, weights, left)
    else:
        lower, upper = stump.values[1:, 0].argmax(1)
        assert lower != upper
        found = weights @ (np.where(left, lower, upper) != y)
    assert found == pytest.approx(least, abs=1e-12 * weights.sum())
