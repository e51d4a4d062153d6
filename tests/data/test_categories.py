"""The order of levels, and what it does to a forest."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reading import read
from real_data import load

from cyboost import RandomForestClassifier, RandomForestRegressor


def simulate(n_rows, n_levels, effect, noise=1.0, skew=0.0):
    rng = np.random.default_rng(0)
    shares = np.arange(1.0, n_levels + 1) ** -skew
    level = rng.choice(n_levels, n_rows, p=rng.permutation(shares) / shares.sum())
    X = pd.DataFrame({"level": pd.Categorical(level), "a": rng.normal(size=n_rows)})
    X[["b", "c"]] = rng.normal(size=(n_rows, 2))
    y = X["a"] + effect * rng.normal(size=n_levels)[level] + noise * rng.normal(size=n_rows)
    return X, y.to_numpy()


def test_levels_follow_the_target_whatever_its_form():
    place = np.random.default_rng(0).permutation(12).repeat(40)
    X = pd.DataFrame({"level": np.repeat(list("abcdefghijkl"), 40)})
    upper = np.tile(np.arange(40), 12) < 3 * place
    for y in place, place * 1e200, place * 1e-9 + 1, np.c_[-place, place]:
        assert_array_equal(read(X, y).X[:, 0], place)
    for y in upper, np.where(upper, 2, np.arange(480) % 40 == 39):
        assert_array_equal(read(X, y, labels=True).X[:, 0], place)


def test_the_unit_of_the_weights_and_weightless_rows_do_not_matter():
    X, y = simulate(600, 40, 1.0, skew=1)
    weights = (np.arange(600) < 400) * 2.0**-600
    kept = read(X[:400], y[:400]).schema.columns
    assert read(X, y, weights).schema.columns[0].ranks == kept[0].ranks


def test_noise_has_no_say_in_the_order():
    X, y = simulate(3000, 500, 0.0)
    assert_array_equal(read(X, y).X, read(X, y[::-1]).X)


def test_held_out_ranks_leave_each_row_out():
    X, y = simulate(400, 30, 1.0)
    data = read(X, y)
    ranks, shrinkage = data.X[:, 0], data.schema.columns[0].shrinkage

    def score(rows):
        return (y[rows] - y.mean()).sum() / (rows.sum() + shrinkage)

    scores = np.array([score(ranks == rank) for rank in range(int(ranks.max()) + 1)])
    without = [score((ranks == rank) & (np.arange(400) != row)) for row, rank in enumerate(ranks)]
    expected = np.abs(np.subtract.outer(without, scores)).argmin(axis=1)
    assert_array_equal(data.schema.held_out(data.X, data.target, None)[:, 0], expected)


def ordinal(X):
    return X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)


def assert_no_worse_than_encoders(forest, X, y, noise):
    half = len(y) // 2
    native, *encoded = (
        forest.fit(table[:half], y[:half]).score(table[half:], y[half:])
        for table in (X, ordinal(X), pd.get_dummies(X))
    )
    assert native > max(encoded) - noise


def test_noisy_data_with_unequal_levels():
    X, y = simulate(6000, 100, 0.7, noise=2.0, skew=1.2)
    assert_no_worse_than_encoders(RandomForestRegressor(50, random_state=0), X, y, 0.02)


@pytest.mark.parametrize(
    ("name", "forest"), [("adult", RandomForestClassifier), ("ames", RandomForestRegressor)]
)
def test_real_data(name, forest):
    X, y = load(name)
    assert_no_worse_than_encoders(forest(40, random_state=0), X[:10_000], y[:10_000], 0.01)


@pytest.mark.parametrize("effect", [0.0, 0.5, 1.0])
def test_a_thousand_levels_neither_wreck_the_fit_nor_inflate_the_oob_score(effect):
    X, y = simulate(12_000, 1000, effect)
    forest = RandomForestRegressor(60, oob_score=True, random_state=0)
    without = forest.fit(X.iloc[:4000, 1:], y[:4000]).score(X.iloc[4000:, 1:], y[4000:])
    score = forest.fit(X[:4000], y[:4000]).score(X[4000:], y[4000:])
    assert score > without - 0.02
    assert forest.oob_score_ < score + 0.02


def test_ids_with_many_classes_are_pooled():
    level = np.r_[np.arange(10).repeat(200), 10 + np.arange(8000)]
    y = np.where(level < 10, level, np.arange(10_000) % 1000)
    ranks = read(level[:, None], y, labels=True, categorical=[0]).schema.columns[0].ranks
    assert len(set(ranks[:10])) == 10
    assert len(set(ranks[4200:])) == 1


def test_a_nearly_unique_column_is_not_ranked_by_its_rows_own_targets():
    rng = np.random.default_rng(0)
    home = np.r_[np.arange(3000), np.arange(100)]  # a few are sold twice, at the same price
    size = rng.normal(size=3000)[home]
    X = pd.DataFrame({"address": [f"k{at}" for at in rng.permutation(3000)[home]], "size": size})
    y, new = size + 0.3 * rng.normal(size=3000)[home], (home >= 2000)
    forest = RandomForestRegressor(30, random_state=0).fit(X[~new], y[~new])
    assert forest.score(X[new], y[new]) > 0.85


@pytest.mark.parametrize("n_levels", [3, 8])
def test_many_columns_of_few_levels_give_coin_flips_no_out_of_bag_skill(n_levels):
    scores = []
    for rng in map(np.random.default_rng, range(4)):
        X = pd.DataFrame(rng.integers(n_levels, size=(300, 100))).astype("category")
        forest = RandomForestClassifier(oob_score=True, random_state=0)
        scores.append(forest.fit(X, rng.integers(2, size=300)).oob_score_)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)
