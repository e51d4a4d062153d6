"""Quantiles against a dense NumPy oracle and the quantile-forest package; intervals by coverage."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from real_data import load
from twins import make_data

from cyboost import ExtraTreesRegressor, RandomForestRegressor, save
from cyboost import load as load_model
from cyboost._model import serving

LEVELS = [0.9, 0, 0.05, 1 / 3, 0.5, 0.5, 1]


def oracle(forest, X, y, weights, X_new):
    """Meinshausen's weights of every training row for every new row, and their quantiles."""
    mass = 0
    for tree, drawn in zip(forest, forest.estimators_samples_, strict=True):
        counts = np.bincount(drawn, minlength=len(y)) if forest.bootstrap else weights
        together = (tree.apply(X_new)[:, None] == tree.apply(X)) * counts
        mass += together / together.sum(axis=1, keepdims=True) / len(forest)
    assert_allclose(mass @ y, forest.predict(X_new))
    order = np.argsort(y)
    reached = np.cumsum(mass[:, order], axis=1)
    return np.transpose([y[order][(reached > max(q - 1e-11, 0)).argmax(axis=1)] for q in LEVELS])


@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
@pytest.mark.parametrize("layout", ["dense", "nan", "sparse"])
@pytest.mark.parametrize(("n_rows", "min_samples_leaf"), [(40, 1), (300, 7), (2500, 100)])
def test_quantiles_equal_the_oracle(kind, layout, n_rows, min_samples_leaf, monkeypatch):
    monkeypatch.setattr(serving, "LEAVES_PER_BLOCK", 100)
    rng = np.random.default_rng(n_rows)
    X, y = make_data(layout, n_rows=n_rows)
    y = y + rng.random(n_rows) * (y % 3 > 0)  # distinct targets, and repeated ones
    weights = rng.random(n_rows) * (rng.random(n_rows) < 0.9)
    X_new, _ = make_data(layout, n_rows=45, seed=1)
    forest = kind(6, min_samples_leaf=min_samples_leaf, quantiles=True, random_state=0)
    found = forest.fit(X, y, weights).predict_quantiles(X_new, LEVELS)
    assert_array_equal(found, oracle(forest, X, y, weights, X_new))
    assert_array_equal(forest.predict_quantiles(X_new, 0.9), found[:, 0])


@pytest.mark.needs_sklearn_1_9
def test_quantiles_equal_those_of_quantile_forest():
    """With one target in a leaf and a whole number for q * (trees - 1), nothing is interpolated."""
    peer = pytest.importorskip("quantile_forest")
    (X, y), (X_new, _) = make_data(), make_data(seed=1)
    levels = [0.05, 0.25, 0.5, 0.9]
    theirs = peer.RandomForestQuantileRegressor(21, random_state=0).fit(X, y)
    ours = RandomForestRegressor(21, quantiles=True, random_state=0).fit(X, y)
    assert_allclose(ours.predict_quantiles(X_new, levels), theirs.predict(X_new, levels))


def covered(forest, X, y, coverage=0.9):
    lower, upper = forest.predict_interval(X, coverage).T
    return (lower <= y) & (y <= upper)


def uneven_noise(n_rows):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 3))
    noisy = X[:, 1] > 0.5
    return X, 8 * X[:, 0] + 2 * noisy + np.where(noisy, 1, 0.2) * rng.normal(size=n_rows)


@pytest.mark.parametrize("min_samples_leaf", [1, 20])
def test_intervals_cover_and_follow_the_noise(min_samples_leaf):
    X, y = uneven_noise(8000)
    forest = RandomForestRegressor(
        min_samples_leaf=min_samples_leaf, quantiles=True, random_state=0
    )
    forest.fit(X[:3000], y[:3000])
    X, y = X[3000:], y[3000:]
    for coverage in (0.5, 0.9, 0.98):
        assert covered(forest, X, y, coverage).mean() == pytest.approx(coverage, abs=0.03)
    widths = np.diff(forest.predict_interval(X))
    assert widths[X[:, 1] > 0.5].mean() > 2 * widths[X[:, 1] < 0.5].mean()


@pytest.mark.parametrize("min_samples_leaf", [1, 20])
@pytest.mark.parametrize("is_category", [False, True])
def test_intervals_follow_noise_that_the_mean_does_not_show(
    is_category, min_samples_leaf, tmp_path
):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((12_000, 4)), columns=["a", "b", "c", "spread"])
    spread = X.spread.to_numpy()
    y = 4 * X.a + 2 * X.b + (0.3 + 2 * spread) * rng.normal(size=len(X))
    if is_category:
        X["spread"] = pd.Categorical(rng.permutation(60)[(60 * spread).astype(int)])
    forest = RandomForestRegressor(
        60, min_samples_leaf=min_samples_leaf, quantiles=True, random_state=0
    )
    save(forest.fit(X[:5000], y[:5000]), tmp_path / "model")
    assert_array_equal(
        load_model(tmp_path / "model").predict_interval(X), forest.predict_interval(X)
    )
    inside = covered(forest, X[5000:], y[5000:])
    for fifth in spread[5000:] < 0.2, spread[5000:] > 0.8:
        assert inside[fifth].mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("dataset", ["california", "protein", "bike"])
def test_coverage_on_real_data(dataset):
    X, y = load(dataset)
    forest = RandomForestRegressor(quantiles=True, random_state=0).fit(X[:8000], y[:8000])
    X, y = X[8000:17_000], y[8000:17_000]
    inside, predictions = covered(forest, X, y), forest.predict(X)
    assert 0.88 <= inside.mean() <= 0.92
    assert inside[predictions >= np.quantile(predictions, 0.8)].mean() >= 0.85


@pytest.mark.parametrize(("scale", "shift"), [(2.0**-500, 0), (2.0**500, 0), (1, 2.0**30)])
def test_intervals_do_not_depend_on_the_unit(scale, shift):
    X, y = make_data()
    forest = RandomForestRegressor(20, max_depth=2, quantiles=True, random_state=0)
    expected = forest.fit(X, y).predict_interval(X)
    moved = forest.fit(X, y * scale + shift).predict_interval(X)
    assert_allclose((moved - shift) / scale, expected, atol=1e-3)


@pytest.mark.parametrize("steps", [[0.1], [0.1, 0.7, 19.99, 1234.567]])
def test_targets_without_noise_are_covered_tightly(steps):
    X = np.arange(400)[:, None] % len(steps)
    y = np.take(steps, X[:, 0])
    forest = RandomForestRegressor(30, quantiles=True, random_state=0).fit(X, y)
    assert covered(forest, X, y).all()
    assert np.diff(forest.predict_interval(X)).max() < 1e-9


@pytest.mark.parametrize("coverage", [0.2, 0.5, 0.9])
@pytest.mark.parametrize("limits", [{"max_depth": 2}, {"min_samples_leaf": 20}, {}])
@pytest.mark.parametrize("kind", ["zero on one side", "zero at random", "common in the middle"])
def test_intervals_cover_when_many_targets_are_one_value(kind, limits, coverage):
    rng = np.random.default_rng(1)
    X = rng.random((8000, 4))
    amounts = np.exp(rng.normal(size=8000) + 2 * X[:, 0] + X[:, 1])
    y = {
        "zero on one side": (X[:, 0] > 0.5) * amounts,
        "zero at random": (rng.random(8000) > 0.6) * amounts,
        "common in the middle": 7.3 + (X[:, 0] > 0.6) * rng.normal(size=8000),
    }[kind]
    forest = RandomForestRegressor(50, quantiles=True, random_state=1, **limits)
    forest.fit(X[:2000], y[:2000])
    assert covered(forest, X[2000:], y[2000:], coverage).mean() > coverage - 0.03


@pytest.mark.parametrize("later", [slice(1999, None, -1), slice(2000, 4000)])
def test_intervals_cover_after_a_warm_start_on_other_rows(later):
    X, y = uneven_noise(7000)
    forest = RandomForestRegressor(50, quantiles=True, warm_start=True, random_state=0)
    forest.fit(X[:2000], y[:2000]).set_params(n_estimators=100)
    with pytest.warns(UserWarning, match="50 later trees alone"):
        forest.fit(X[later], y[later])
    assert covered(forest, X[4000:], y[4000:]).mean() == pytest.approx(0.9, abs=0.025)


def test_many_useless_categories_do_not_narrow_the_intervals():
    X, y = uneven_noise(6000)
    X = pd.DataFrame(X).add_prefix("x")
    X["id"] = np.random.default_rng(1).integers(0, 500, len(y))
    X["id"] = X["id"].astype("category")
    forest = RandomForestRegressor(50, quantiles=True, random_state=0).fit(X[:2000], y[:2000])
    assert covered(forest, X[2000:], y[2000:]).mean() == pytest.approx(0.9, abs=0.03)


def test_what_is_refused():
    X, y = make_data()
    forest = RandomForestRegressor(5, quantiles=True).fit(X, y)
    for q in (-0.1, 50, np.nan, "median", [], [[0.5]], None):
        with pytest.raises(ValueError, match="q must be"):
            forest.predict_quantiles(X, q)
    for coverage in (0, 1, 90, np.nan, [0.9]):
        with pytest.raises(ValueError, match="coverage must be"):
            forest.predict_interval(X, coverage)
    with pytest.warns(UserWarning, match="can calibrate"):
        forest.predict_interval(X, 0.9999)
    with pytest.raises(ValueError, match="single output"):
        forest.fit(X, np.c_[y, y])
    with pytest.raises(ValueError, match="quantiles=True"):
        RandomForestRegressor(2).fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="bootstrap=True"):
        ExtraTreesRegressor(2, quantiles=True).fit(X, y).predict_interval(X)
