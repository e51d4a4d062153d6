"""Which levels a fit keeps, and what models make of them on held-out rows."""

import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reading import read
from real_data import load
from sklearn.metrics import roc_auc_score

import cyboost as cb
from cyboost import RandomForestClassifier, RandomForestRegressor


def simulate(n_rows, n_levels, effect, noise=1.0, skew=0.0):
    rng = np.random.default_rng(0)
    shares = np.arange(1.0, n_levels + 1) ** -skew
    level = rng.choice(n_levels, n_rows, p=rng.permutation(shares) / shares.sum())
    X = pd.DataFrame({"level": pd.Categorical(level), "a": rng.normal(size=n_rows)})
    X[["b", "c"]] = rng.normal(size=(n_rows, 2))
    y = X["a"] + effect * rng.normal(size=n_levels)[level] + noise * rng.normal(size=n_rows)
    return X, y.to_numpy()


def held_out_score(model, X, y, is_test=None):
    is_test = np.arange(len(y)) % 2 == 1 if is_test is None else is_test
    return model.fit(X[~is_test], y[~is_test]).score(X[is_test], y[is_test])


def ordinal(X):
    return X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)


def test_levels_are_public_and_a_split_reads_in_terms_of_them():
    X = pd.DataFrame({"size": 1.0, "town": ["10", "b", None, "9", "a"] * 20})
    tree = cb.DecisionTreeRegressor().fit(X, [0, 1, 0, 1, 0] * 20)
    assert tree.categories_[0] is None
    assert tree.categories_[1].tolist() == ["9", "10", "a", "b", None]
    assert tree.tree_.left_categories(0).tolist() == ["10", "a", None]
    assert tree.feature_importances_.tolist() == [0, 1]
    with pytest.raises(ValueError, match="Node 1"):
        tree.tree_.left_categories(1)


def test_weightless_rows_add_no_level():
    X, y = simulate(600, 60, 1.0, skew=1)
    weights = (np.arange(600) < 300) * 2.0**-600
    assert read(X, y, weights).schema.columns == read(X[:300], y[:300]).schema.columns


def test_noisy_data_with_unequal_levels():
    X, y = simulate(6000, 100, 0.7, noise=2.0, skew=1.2)
    forest = RandomForestRegressor(50, random_state=0)
    raw, *encoded = (held_out_score(forest, Z, y) for Z in (X, ordinal(X), pd.get_dummies(X)))
    assert raw > max(encoded) - 0.02


@pytest.mark.parametrize(
    ("name", "kind"), [("adult", RandomForestClassifier), ("ames", RandomForestRegressor)]
)
def test_real_data(name, kind):
    X, y = (part[:10_000] for part in load(name))
    forest = kind(40, random_state=0)
    assert held_out_score(forest, X, y) > held_out_score(forest, ordinal(X), y) - 0.01


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(30),
        cb.ExtraTreesRegressor(30),
        cb.AdaBoostRegressor(),
        cb.GradientBoostingRegressor(),
    ],
)
def test_many_small_levels_help(model):
    X, y = simulate(8000, 1000, 1.0, noise=0.5)
    model.set_params(random_state=0)
    assert held_out_score(model, X, y) > held_out_score(model, ordinal(X), y) + 0.15


def test_many_levels_tell_many_classes_apart():
    rng = np.random.default_rng(0)
    level = rng.integers(500, size=8000)
    y = np.where(rng.random(8000) < 0.8, rng.integers(20, size=500)[level], level[::-1] % 20)
    X = pd.DataFrame({"level": pd.Categorical(level), "noise": rng.random(8000)})
    forest = RandomForestClassifier(30, random_state=0)
    assert held_out_score(forest, X, y) > held_out_score(forest, ordinal(X), y) + 0.05


@pytest.mark.parametrize("n_levels", [30, 50])
def test_each_level_may_have_its_own_slope(n_levels):
    X, _ = simulate(6000, n_levels, 0)
    rng = np.random.default_rng(1)
    y = rng.normal(size=n_levels)[X.level.cat.codes] * X.a + 0.5 * rng.normal(size=6000)
    forest = RandomForestRegressor(30, random_state=0)
    assert held_out_score(forest, X, y) > held_out_score(forest, ordinal(X), y) + 0.04


@pytest.mark.parametrize("effect", [0.0, 0.5, 1.0])
def test_a_thousand_levels_neither_wreck_the_fit_nor_inflate_the_oob_score(effect):
    X, y = simulate(8000, 1000, effect)
    forest = RandomForestRegressor(60, oob_score=True, random_state=0)
    without, score = (held_out_score(forest, Z, y) for Z in (X.iloc[:, 1:], X))
    assert score > without - 0.02
    assert forest.oob_score_ == pytest.approx(score, abs=0.04)


@pytest.mark.parametrize("kind", [RandomForestRegressor, cb.GradientBoostingRegressor])
@pytest.mark.parametrize("homes", ["unique", "a few sold twice", "pairs"])
def test_ids_do_no_harm(homes, kind):
    rng = np.random.default_rng(0)
    home = {
        "unique": np.arange(3000),
        "a few sold twice": np.r_[:3000, :100],
        "pairs": np.arange(3000).repeat(2),
    }[homes]
    size = rng.normal(size=3000)[home]
    X = pd.DataFrame({"address": [f"k{at}" for at in rng.permutation(3000)[home]], "size": size})
    y, model = size + 0.3 * rng.normal(size=3000)[home], kind(n_estimators=40, random_state=0)
    with_ids, without = (held_out_score(model, Z, y, home >= 2000) for Z in (X, X[["size"]]))
    assert with_ids > without - 0.02


def test_ids_cost_the_model_next_to_nothing():
    X, y = simulate(20_000, 5, 1.0)
    forest = RandomForestRegressor(5, max_depth=4, random_state=0)
    with_ids = X.assign(id=[f"customer {at}" for at in range(len(X))])
    assert len(pickle.dumps(forest.fit(with_ids, y))) < len(pickle.dumps(forest.fit(X, y))) + 2000


@pytest.mark.parametrize("kind", [RandomForestRegressor, cb.GradientBoostingRegressor])
@pytest.mark.parametrize("n_levels", [12, 400])
def test_rows_of_a_new_level_fall_back_on_the_other_columns(n_levels, kind):
    X, y = simulate(6000, n_levels, 1.0, noise=0.5)
    model, unseen = kind(n_estimators=60, random_state=0), X[3000:].assign(level="new")
    without = model.fit(X.iloc[:3000, 1:], y[:3000]).score(X.iloc[3000:, 1:], y[3000:])
    with pytest.warns(UserWarning, match="none of the levels") if n_levels == 12 else nullcontext():
        assert model.fit(X[:3000], y[:3000]).score(unseen, y[3000:]) > without - 0.03


def test_a_new_level_is_not_taken_for_a_missing_value():
    X = pd.DataFrame({"pool": ["small", "large", "huge", None] * 50})
    forest = RandomForestRegressor(300, random_state=0).fit(X, [1, 2, 3, -6] * 50)
    missing, new = forest.predict([{"pool": None}, {"pool": "round"}])
    assert missing == forest.predict({"pool": ""}) == forest.predict({"pool": "NA"}) == -6
    assert new == pytest.approx(0, abs=0.6)


@pytest.mark.parametrize(("n_columns", "n_levels"), [(100, 3), (100, 8), (30, 20), (5, 100)])
def test_coin_flips_have_no_out_of_bag_skill(n_columns, n_levels):
    areas = []
    for rng in map(np.random.default_rng, range(4)):
        X = pd.DataFrame(rng.integers(n_levels, size=(300, n_columns))).astype("category")
        y = rng.integers(2, size=300)
        forest = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
        areas.append(roc_auc_score(y, forest.oob_decision_function_[:, 1]))
    assert np.mean(areas) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("n_levels", [2, 10, 100])
def test_a_warm_start_learns_new_levels_which_stay_new_to_the_earlier_trees(n_levels):
    level = np.arange(2 * n_levels).repeat(30)
    X, y = pd.DataFrame({"c": [f"k{code}" for code in level]}), level % 7 + 20.0 * (level % 2)
    forest = RandomForestRegressor(2, warm_start=True, random_state=0)
    before = forest.fit(X[level % 2 == 0], y[level % 2 == 0]).apply(X)
    forest.set_params(n_estimators=100).fit(X, y)
    assert_array_equal(forest.apply(X)[:, :2], before)
    assert_allclose(forest.predict(X), y, atol=1)


def test_a_warm_start_puts_a_newly_declared_level_in_its_place():
    def sizes(*names):
        return pd.DataFrame({"size": pd.Categorical(names * 9, names, ordered=True)})

    forest = RandomForestRegressor(1, warm_start=True).fit(sizes("S", "L"), [1, 3] * 9)
    X = sizes("XS", "S", "M", "L", "XL")
    forest.set_params(n_estimators=2).fit(X, [0, 1, 2, 3, 4] * 9)
    assert (np.diff(forest._encode(X[:5]).ravel()) > 0).all()
