"""Targets and weights of any size give the fit that ordinary ones do."""

import numpy as np
import pytest
from every_estimator import (
    CLASSIFIERS,
    ESTIMATORS,
    FULL_TREES,
    REGRESSORS,
    answers,
    each,
    each_layout,
    fitted,
    toy,
    trees_of,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.metrics import r2_score

FULL_REGRESSION_TREES = {name: model for name, model in FULL_TREES.items() if name in REGRESSORS}
TAKE_ONE_CLASS = {name: model for name, model in CLASSIFIERS.items() if "gradient" not in name}


def assert_sound_importances(model):
    importances = model.feature_importances_
    assert importances.min() >= 0
    assert importances.sum() == pytest.approx(1)


@pytest.mark.parametrize("power", [-1000, -400, -30, 400, 1015])
@each_layout
@each(REGRESSORS)
def test_the_unit_of_the_target_does_not_matter(model, layout, power):
    X, y = toy(model)
    X, unit = layout(X), 2.0**power
    plain, scaled = fitted(model, X, y), fitted(model, X, y * unit)
    # Poisson's logarithms round otherwise, and past 2 ** 500 squares do not fit a float.
    if "poisson" not in repr(model) and abs(power) < 500:
        assert_allclose(scaled.feature_importances_, plain.feature_importances_, rtol=1e-9)
    assert_allclose(scaled.predict(X) / unit, plain.predict(X), rtol=1e-12)
    assert_sound_importances(scaled)


@pytest.mark.parametrize("whole", [False, True])
@each(REGRESSORS)
def test_the_origin_of_the_target_does_not_matter(model, whole):
    X, y = toy(model, 400)
    y = np.round(100 * y) if whole else 100 * y
    shallow = {} if "Boost" in repr(model) else {"max_depth": 4}
    # Far from zero, Poisson's deviance is the squared error.
    near = shallow | ({"criterion": "squared_error"} if "poisson" in repr(model) else {})
    plain, moved = fitted(model, X, y, **near), fitted(model, X, y + 1e12, **shallow)
    assert r2_score(y, moved.predict(X) - 1e12) == pytest.approx(plain.score(X, y), abs=0.02)
    assert_sound_importances(moved)


@pytest.mark.parametrize("outlier", [1e15, 1e200])
@each_layout
@each(FULL_REGRESSION_TREES)
def test_one_huge_target_does_not_blur_the_others(model, layout, outlier):
    X, y = toy(model, 1500, 12)
    y = y * 1e-3
    y[7] = outlier
    found = fitted(model, layout(X), y)
    assert_allclose(found.predict(X), y, rtol=1e-12)
    assert_sound_importances(found)


@each(REGRESSORS, "squared")
def test_beside_a_huge_target_the_splits_are_as_good_as_without_it(model):
    X, y = toy(model, 3000)
    y = y * 1e-3
    X[0, 2], y[0] = 1e6, 1e15
    unseen_X, unseen_y = toy(model, 3000, seed=1)
    errors = [
        np.median(np.abs(fitted(model, X[first:], y[first:]).predict(unseen_X) - unseen_y * 1e-3))
        for first in (0, 1)
    ]
    assert errors[0] < 1.1 * errors[1]


@each(REGRESSORS)
def test_targets_at_both_ends_of_float64(model):
    X = np.repeat([[0.0], [1.0]], 30, axis=0)
    y = np.repeat([0.01 if "poisson" in repr(model) else -1.0, 1.0], 30) * np.finfo(float).max
    found = fitted(model, X, y)
    assert_allclose(found.predict(X), y, rtol=1e-15)
    assert_sound_importances(found)


@each(FULL_REGRESSION_TREES, "squared")
def test_outputs_in_different_units_are_all_fitted(model):
    X, y = toy(model, 300, 12)
    outputs = np.column_stack([np.sign(X[:, 2]) * 1e12, y * 1e-9, np.full(300, 0.1)])
    assert_allclose(fitted(model, X, outputs).predict(X), outputs, rtol=1e-12)


@pytest.mark.parametrize("value", [0.1, 19.99, 1e-310, 1e308])
@each_layout
@each(REGRESSORS)
def test_a_pure_node_is_a_leaf(model, layout, value):
    X, _ = toy(model)
    weights = np.random.default_rng(0).random(len(X))
    found = fitted(model, layout(X), np.full(len(X), value), weights)
    assert {tree.node_count for tree in trees_of(found)} == {1}
    assert_allclose(found.predict(X), value, rtol=1e-15)


@each(ESTIMATORS)
def test_pure_children_are_leaves_under_float_weights(model):
    rng = np.random.default_rng(0)
    X = np.repeat([[0.0], [1.0]], 700, axis=0) + rng.random((1400, 1)) * 1e-6
    y = np.repeat([1, 2] if is_classifier(model) else [0.1, 1234.567], 700)
    found = fitted(model, X, y, rng.random(1400))
    trees = trees_of(found)
    if "GradientBoostingRegressor" in repr(model):  # its first step leaves nothing to fit
        trees = trees[:1]
    assert {tree.node_count for tree in trees} == {3}


@each_layout
@each(TAKE_ONE_CLASS)
def test_one_class_is_always_predicted(model, layout):
    X, _ = toy(model)
    found = fitted(model, layout(X), ["only"] * len(X))
    assert set(found.predict(X)) == {"only"}
    assert_array_equal(found.predict_proba(X), np.ones((len(X), 1)))


@each_layout
@each(TAKE_ONE_CLASS | REGRESSORS)
def test_one_row(model, layout):
    assert_array_equal(fitted(model, layout([[1.0, 0.0]]), [3]).predict([[5.0, np.nan]]), [3])


@pytest.mark.parametrize("power", [-1020, -60, 60, 1020])
@each_layout
@each(ESTIMATORS)
def test_the_unit_of_the_weights_does_not_matter(model, layout, power):
    X, y = toy(model)
    X, weights = layout(X), np.random.default_rng(0).integers(64, 128, len(y)) / 64
    plain, scaled = fitted(model, X, y, weights), fitted(model, X, y, weights * 2.0**power)
    assert_allclose(answers(scaled, X), answers(plain, X), rtol=1e-9)
    assert_sound_importances(scaled)


@each_layout
@each(ESTIMATORS)
def test_weights_that_span_250_orders_of_magnitude(model, layout):
    X, y = toy(model, 1200, 12)
    weights = 10 ** np.random.default_rng(0).uniform(-125, 125, len(y))
    found = fitted(model, layout(X), y, weights)
    assert np.isfinite(answers(found, X)).all()
    heaviest = weights.argmax()
    if "Boost" not in repr(model) and "Forest" not in repr(model):
        assert found.predict(X)[heaviest] == pytest.approx(y[heaviest])
    if any(tree.node_count > 1 for tree in trees_of(found)):
        assert_sound_importances(found)


@each_layout
@each(FULL_TREES)
def test_a_full_tree_fits_its_lightest_rows_too(model, layout):
    X, y = toy(model, 1200, 12)
    weights = 10 ** np.random.default_rng(0).uniform(-125, 125, len(y))
    assert_allclose(fitted(model, layout(X), y, weights).predict(X), y, rtol=1e-12)


@each_layout
@each(ESTIMATORS)
def test_the_target_of_a_row_of_weight_0_does_not_matter(model, layout):
    X, y = toy(model)
    X, weights = layout(X), np.arange(len(y)) % 3 / 3
    other = np.where(weights > 0, y, 2 - y if is_classifier(model) else 1e300)
    expected = answers(fitted(model, X, y, weights), X)
    assert_array_equal(answers(fitted(model, X, other, weights), X), expected)


@each_layout
@each(ESTIMATORS)
def test_importances_sum_to_1_even_if_the_first_split_gains_nothing(model, layout):
    X = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (25, 1))
    y = np.tile([1, 2, 2, 1], 25)
    if "Boost" in repr(model):
        y[0] = 2  # or no stump is better than chance
    assert_sound_importances(fitted(model, layout(X), y))
