"""The order of levels, and what it does to a forest."""

import numpy as np
import pandas as pd
import pytest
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
