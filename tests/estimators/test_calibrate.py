"""`calibrate`: split-conformal intervals for forests, and the scale of AdaBoost's probabilities."""

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from real_data import load
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.datasets import make_classification, make_friedman1
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import cyboost as cb

FORESTS = {
    "quantiles": lambda X, y: cb.RandomForestRegressor(20, quantiles=True).fit(X, y),
    "unbagged": lambda X, y: cb.ExtraTreesRegressor(20, quantiles=True).fit(X, y),
    "plain": lambda X, y: cb.RandomForestRegressor(20).fit(X, y),
    "one leaf": lambda X, y: cb.ExtraTreesRegressor(1, min_samples_split=10**6).fit(X, y),
    "converted": lambda X, y: cb.from_sklearn(sklearn.ensemble.RandomForestRegressor(3).fit(X, y)),
}


def drifted(n_later):
    X, y = make_friedman1(600 + n_later, random_state=0)
    y += 4 * X[:, 9] * np.random.default_rng(0).normal(size=len(y))
    return X[:600], y[:600], X[600:], 1.5 * y[600:] + 10


@pytest.mark.parametrize("kind", FORESTS)
def test_the_conformal_guarantee_holds_exactly(kind):
    """Of 40 rows, each is left out in turn. At 90%, just the 2 lowest and 2 highest are missed."""
    X, y, X_later, y_later = drifted(40)
    forest, misses = FORESTS[kind](X, y), np.zeros(2)
    for row, others in enumerate(~np.eye(40, dtype=bool)):
        forest.calibrate(X_later[others], y_later[others])
        ((lower, upper),) = forest.predict_interval(X_later[[row]], 0.9)
        misses += y_later[row] < lower, y_later[row] > upper
    assert misses.tolist() == [2, 2]


@pytest.mark.parametrize("kind", FORESTS)
def test_only_the_intervals_change_and_only_the_last_call_counts(kind, tmp_path):
    X, y, X_later, y_later = drifted(200)
    forest = FORESTS[kind](X, y)
    before = forest.predict(X_later)
    assert forest.calibrate(X_later, y_later) is forest
    expected = forest.predict_interval(X)
    assert_array_equal(forest.predict(X_later), before)
    assert expected.max() > y.max()
    cb.save(forest.calibrate(X, -y), tmp_path / "model")
    loaded = cb.load(tmp_path / "model")
    assert_array_equal(loaded.predict_interval(X), forest.predict_interval(X))
    assert_array_equal(loaded.calibrate(X_later, y_later).predict_interval(X), expected)


def test_a_fit_ends_the_calibration_and_a_refusal_does_not():
    X, y, X_later, y_later = drifted(30)
    forest = cb.RandomForestRegressor(5)
    with pytest.raises(NotFittedError):
        forest.calibrate(X, y)
    expected = forest.fit(X, y).calibrate(X_later, y_later).predict_interval(X)
    for bad, message in [(y[1:], "inconsistent numbers"), (y * np.nan, "y contains NaN")]:
        with pytest.raises(ValueError, match=message):
            forest.calibrate(X, bad)
    assert_array_equal(forest.predict_interval(X), expected)
    with pytest.raises(ValueError, match="call calibrate"):
        forest.fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="single output"):
        forest.fit(X, np.c_[y, y]).calibrate(X, y)


@pytest.mark.parametrize("bootstrap", [True, False])
@pytest.mark.parametrize("form", ["array", "sparse", "frame"])
def test_the_training_rows_are_refused(form, bootstrap, tmp_path):
    X, y, _, _ = drifted(0)
    if form == "sparse":
        X = csr_array(X * (X > 0.5))
    elif form == "frame":
        X = pd.DataFrame({"x": X[:, 0], "time": 1.8e9 + X[:, 1], "gaps": X[:, 2]})
        X["shop"], X["id"] = [f"s{i % 40}" for i in range(600)], [f"r{i}" for i in range(600)]
        X.loc[::3, "gaps"] = np.nan
    forest = cb.RandomForestRegressor(3, bootstrap=bootstrap).fit(X, y)
    cb.save(forest, tmp_path / "model")
    for model in forest, cb.load(tmp_path / "model"):
        with pytest.raises(ValueError, match="X and y are the training rows"):
            model.calibrate(X, y)
    assert forest.calibrate(X, y + 1) is forest  # the same design, measured again


@pytest.mark.parametrize(("coverage", "n_needed"), [(0.5, 3), (0.9, 19), (0.95, 39)])
def test_too_few_rows_give_infinite_intervals(coverage, n_needed):
    X, y, X_later, y_later = drifted(n_needed)
    forest = FORESTS["plain"](X, y)
    for n_rows in 1, n_needed - 1:
        forest.calibrate(X_later[:n_rows], y_later[:n_rows])
        with pytest.warns(UserWarning, match=f"give calibrate {n_needed} rows or more"):
            assert_array_equal(forest.predict_interval(X[:2], coverage), [[-np.inf, np.inf]] * 2)
    widths = np.diff(forest.calibrate(X_later, y_later).predict_interval(X, coverage))
    assert ((widths > 0.01) & (widths < np.inf)).all()


def test_coverage_of_later_bike_rentals():
    X, y = load("bike")
    first, later = (X.yr == 0).to_numpy(), np.flatnonzero((X.yr == 1) & (X.mnth <= 6))
    held, rest = np.array_split(np.random.default_rng(0).permutation(later), 2)
    forest = cb.RandomForestRegressor(40, quantiles=True, random_state=0).fit(X[first], y[first])
    lower, upper = forest.calibrate(X.iloc[held], y[held]).predict_interval(X.iloc[rest]).T
    assert 0.88 <= np.mean((lower <= y[rest]) & (y[rest] <= upper)) <= 0.92


BOOSTERS = {
    "own": lambda X, y: cb.AdaBoostClassifier(random_state=0).fit(X, y),
    "real": lambda X, y: cb.AdaBoostClassifier(algorithm="SAMME.R", random_state=0).fit(X, y),
    "external": lambda X, y: cb.AdaBoostClassifier(LogisticRegression(), n_estimators=3).fit(X, y),
    "converted": lambda X, y: cb.from_sklearn(
        sklearn.ensemble.AdaBoostClassifier(n_estimators=15, random_state=0).fit(X, y)
    ),
}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", BOOSTERS)
def test_adaboost_finds_the_scale_of_least_log_loss(kind, n_classes):
    X, y = make_classification(2000, 6, n_informative=4, n_classes=n_classes, random_state=0)
    y = np.array(["a", "b", "c"])[y]
    model, rng = BOOSTERS[kind](X[:500], y[:500]), np.random.default_rng(0)
    X, y, weights = X[500:] + rng.normal(size=(1500, 6)), y[500:], rng.integers(3, size=1500)
    labels, logits = model.predict(X), model.predict_log_proba(X)
    best = minimize_scalar(
        lambda t: log_loss(y, softmax(np.exp(t) * logits, axis=1), sample_weight=weights),
        bounds=(-5, 5),
    )
    assert model.calibrate(X, y, weights) is model
    found = log_loss(y, model.predict_proba(X), sample_weight=weights)
    assert found == pytest.approx(best.fun, rel=1e-3)
    assert_array_equal(model.predict(X), labels)


def test_adaboost_on_awkward_labels(tmp_path):
    X, y = make_classification(400, random_state=0)
    model = cb.AdaBoostClassifier(random_state=0).fit(X[:200], y[:200])
    expected = model.calibrate(X[200:], y[200:]).predict_proba(X)
    y[:200] = 7
    cb.save(model.calibrate(X, y), tmp_path / "model")
    assert_allclose(cb.load(tmp_path / "model").predict_proba(X), expected)
    with pytest.raises(ValueError, match="none of the labels"):
        model.calibrate(X, y + 2)
    with pytest.raises(ValueError, match="sample_weight is 0"):
        model.calibrate(X, y, y == 7)
    assert model.calibrate(X, model.predict(X)).predict_proba(X).min() > 0
    with pytest.raises(NotFittedError):
        cb.AdaBoostClassifier().calibrate(X, y)
