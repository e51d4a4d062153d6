"""Boosting stays finite, says why it stopped, and gives probabilities that can be used."""

import numpy as np
import pytest
from every_estimator import CLASSIFIERS, ESTIMATORS, answers, each, each_layout, fitted, toy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

import cyboost as cb


def assert_finite(model, X):
    assert np.isfinite(model.estimator_weights_).all()
    assert np.isfinite(model.estimator_errors_).all()
    assert np.isfinite(answers(model, X)).all()
    assert model.feature_importances_.sum() == pytest.approx(1)
    if is_classifier(model):
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@each(CLASSIFIERS, "boost")
def test_ten_thousand_rounds(model):
    X, y = toy(model, 60)
    X[:2], y[:2] = X[0], [0, 2]  # twins that no member can both get right
    found = fitted(model, X, y, n_estimators=10_000)
    assert_finite(found, X)
    assert (len(found.estimators_), found.stop_reason_) == (10_000, "n_estimators")
    assert (found.estimator_weights_ > 0).all()
    assert found.score(X, y) > 0.8


def test_ten_thousand_rounds_of_r2():
    X, y = toy(cb.AdaBoostRegressor(), 60)
    found = cb.AdaBoostRegressor(n_estimators=10_000, loss="exponential", random_state=0).fit(X, y)
    assert (found.n_estimators_, found.stop_reason_) == (10_000, "n_estimators")
    assert_finite(found, X)
    assert found.score(X, y) > 0.9


@pytest.mark.parametrize("learning_rate", [5, 25, 1e308])
@each(ESTIMATORS, "boost")
def test_a_diverging_learning_rate_warns_and_stays_finite(model, learning_rate):
    X, y = toy(model)
    with pytest.warns(UserWarning, match="learning_rate"):
        found = fitted(model, X, y, learning_rate=learning_rate, n_estimators=50)
    assert_finite(found, X)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("learning_rate", [1e-300, 0.01, 1])
@each(ESTIMATORS, "boost")
def test_other_learning_rates_do_not_warn(model, learning_rate):
    X, y = toy(model)
    assert_finite(fitted(model, X, y, learning_rate=learning_rate, n_estimators=50), X)


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("kind", ["SAMME", "SAMME.R", "R2"])
def test_a_flawless_member_outweighs_all_before_it(kind, native):
    options = {"n_estimators": 8, "random_state": 0, "native": native}
    if kind == "R2":
        model = cb.AdaBoostRegressor(cb.DecisionTreeRegressor(max_depth=3), **options)
    else:
        member = cb.DecisionTreeClassifier(max_depth=3)
        model = cb.AdaBoostClassifier(member, algorithm=kind, **options)
    late = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = np.unique(rng.integers(0, 6, size=(12, 2)), axis=0).repeat(3, axis=0)
        y = rng.integers(0, 2, len(X) // 3).repeat(3)
        model.fit(X, y)
        if model.stop_reason_ == "perfect_fit":
            late += model.n_estimators_ > 1
            assert_array_equal(model.predict(X), y)
            assert_array_equal(list(model.staged_predict(X))[-1], y)
    assert late


@each(CLASSIFIERS, "boost")
def test_probabilities_are_not_squeezed_and_change_no_prediction(model):
    X, y = make_classification(
        1600, 8, n_informative=6, n_classes=7, n_clusters_per_class=1, class_sep=3, random_state=0
    )
    found = fitted(model, X[:800], y[:800], n_estimators=60)
    X, y = X[800:], y[800:]
    proba, decision = found.predict_proba(X), found.decision_function(X)
    assert_array_equal(proba.argmax(axis=1), found.predict(X))
    assert proba.max(axis=1).mean() == pytest.approx(found.score(X, y), abs=0.25)
    found.set_params(probability="sklearn")
    if model.algorithm == "SAMME":  # SAMME.R's were never squeezed
        assert log_loss(y, proba) < log_loss(y, found.predict_proba(X))
    assert_array_equal(found.decision_function(X), decision)


@each_layout
@each(ESTIMATORS, "boost")
def test_the_last_stage_is_the_prediction_with_missing_and_wide_values(model, layout):
    X, y = toy(model)
    X[:, 0] = np.round(X[:, 0] * 10) + 1.8e12
    X[::5, :2] = np.nan
    X = layout(X)
    found = fitted(model, X, y)
    assert_array_equal(list(found.staged_predict(X))[-1], found.predict(X))
    assert found.score(X, y) > 0.5
