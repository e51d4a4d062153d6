"""Only the order of a feature's values matters, whatever their size."""

import numpy as np
import pytest
from every_estimator import ESTIMATORS, FULL_TREES, answers, each, each_layout, fitted, toy
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier

STEPS = np.arange(64.0)
FLOAT32, FLOAT64 = np.finfo(np.float32), np.finfo(np.float64)
COLUMNS = {
    "tiny units": STEPS * 2.0**-30,
    "float32 subnormals": (STEPS - 32) * float(FLOAT32.smallest_subnormal),
    "below float32": (STEPS - 32) * 1e-300,
    "float64 subnormals": (STEPS - 32) * FLOAT64.smallest_subnormal,
    "adjacent float32": 1 + STEPS * float(FLOAT32.eps),
    "all of float32": np.linspace(-1, 1, 64) * float(FLOAT32.max),
    "top of float32": np.linspace(0.9, 1, 64) * float(FLOAT32.max),
    "epoch seconds": 1_800_000_000 + STEPS,
    "negative epoch milliseconds": STEPS - 1_800_000_000_000,
    "adjacent ids": 2.0**53 - 64 + STEPS,
    "coordinates": 51.5 + STEPS * 1e-8,
    "1e300": (STEPS + 1) * 1e300,
    "all of float64": np.linspace(-1, 1, 64) * FLOAT64.max,
    "top of float64": np.linspace(0.9, 1, 64) * FLOAT64.max,
}


@each_layout
@each(FULL_TREES)
def test_a_full_tree_tells_all_values_apart(model, layout):
    y = np.arange(64) % 3 + (0 if is_classifier(model) else 0.5)
    for name, values in COLUMNS.items():
        X = layout(values[:, None])
        assert_array_equal(fitted(model, X, y).predict(X), y, err_msg=name)


@each_layout
@each(ESTIMATORS)
def test_a_step_between_neighbouring_values_is_found(model, layout):
    y = np.repeat([1, 2], 50)
    for name, values in COLUMNS.items():
        for pair in (values[:2], values[31:33], values[-2:], values[[0, -1]]):
            # Rows of weight 0 give the column its range, and leave just this step to be found.
            X = layout(np.append(np.repeat(pair, 50), values)[:, None])
            weights = np.repeat([1, 0], [100, 64])
            found = fitted(model, X, np.append(y, np.ones(64, int)), weights)
            assert_array_equal(found.predict(X[:100]), y, err_msg=name)
            assert_array_equal(found.predict(X[[50]]), [2], err_msg=name)


@each_layout
@each(ESTIMATORS)
def test_the_unit_of_a_feature_does_not_matter(model, layout):
    X, y = toy(model)
    X = X.astype(np.float32).astype(np.float64)
    expected = answers(fitted(model, layout(X), y), layout(X))
    for unit in (2.0**-40, 2.0**-100, 2.0**100):
        scaled = layout(X * unit)
        assert_array_equal(answers(fitted(model, scaled, y), scaled), expected, err_msg=f"{unit}")


@each(ESTIMATORS)
def test_a_wide_column_leaves_the_rounding_of_others_alone(model):
    X = np.column_stack([np.tile([0.1 + 0.2, 0.3], 50), np.full(100, 1e300)])
    y = np.where(np.arange(100) % 10, np.tile([1, 2], 50), 2)
    assert len(np.unique(fitted(model, X, y).predict(X))) == 1


@each_layout
@each(ESTIMATORS)
def test_a_value_beyond_float32_is_beyond_every_threshold(model, layout):
    X, y = toy(model)
    found = fitted(model, X, y)
    signs = np.array([[1.0, -1, 1], [-1, 1, -1]])
    assert_array_equal(answers(found, layout(1e300 * signs)), answers(found, 1e6 * signs))


@pytest.mark.parametrize("present", [[1, 2, 3, 4], [7, 7, 7, 7], [0, 0, 0, 0], [1e300, -1e300] * 2])
@each_layout
@each({name: model for name, model in ESTIMATORS.items() if "extra" not in name})
def test_missingness_alone_is_split_on(model, layout, present):
    X, y = layout(np.array(present * 10 + [np.nan] * 40)[:, None]), np.repeat([1, 2], 40)
    assert_array_equal(fitted(model, X, y).predict(X), y)


@each_layout
@each(ESTIMATORS)
def test_constant_columns_give_one_leaf(model, layout):
    X = layout(np.tile([0.0, 3.5, np.nan, 1e300], (60, 1)))
    found = fitted(model, X, np.repeat([1, 2], [50, 10]))
    assert not found.feature_importances_.any()
    assert len(np.unique(answers(found, X), axis=0)) == 1
    if is_classifier(model):
        assert found.predict(X)[0] == 1


@each(ESTIMATORS)
def test_the_two_zeros_are_one_value(model):
    X = np.repeat([[-0.0], [0.0]], [50, 10], axis=0)
    assert not fitted(model, X, np.repeat([1, 2], [50, 10])).feature_importances_.any()
