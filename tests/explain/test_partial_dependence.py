"""Partial dependence against scikit-learn's, and against setting a column and predicting."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_frames import SIZES, raw_frame
from scipy.sparse import csc_array
from sklearn import inspection
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import cyboost as cb
from cyboost._explain import responses

rng = np.random.default_rng(0)
X = np.c_[rng.normal(size=(120, 3)), rng.integers(3, size=120)]
y = X[:, 0] * X[:, 3] + X[:, 1]
TWO, THREE = y > 0, np.digitize(y, [-1, 1])
FRAME, TARGET = raw_frame()


@pytest.mark.parametrize(
    ("model", "target", "method"),
    [
        (cb.DecisionTreeRegressor(), y, "auto"),
        (cb.DecisionStump(), TWO, "auto"),
        (cb.RandomForestRegressor(3), np.c_[y, -y * y], "auto"),
        (cb.ExtraTreesClassifier(3), THREE, "auto"),
        (cb.AdaBoostClassifier(n_estimators=9), TWO, "auto"),
        (cb.AdaBoostClassifier(n_estimators=9), THREE, "decision_function"),
        (cb.AdaBoostClassifier(n_estimators=9, algorithm="SAMME.R"), THREE, "predict_proba"),
        (cb.GradientBoostingRegressor(n_estimators=9), y, "auto"),
        (cb.GradientBoostingClassifier(n_estimators=9), TWO, "decision_function"),
        (cb.GradientBoostingClassifier(n_estimators=9), THREE, "auto"),
        # Those that are not sums of trees:
        (cb.AdaBoostRegressor(n_estimators=3), y, "auto"),
        (cb.AdaBoostRegressor(LinearRegression(), n_estimators=2), y, "auto"),
        (cb.GradientBoostingRegressor(n_estimators=3, init=LinearRegression()), y, "auto"),
        (make_pipeline(cb.RandomForestRegressor(2)), y, "auto"),
    ],
)
def test_equals_the_brute_method_of_sklearn(model, target, method, monkeypatch):
    monkeypatch.setattr(responses, "MAX_BLOCK_ROWS", 50)
    model.fit(X, target)
    options = {"grid_resolution": 4, "response_method": method, "sample_weight": np.arange(120) % 3}
    for features in [0], [3, 1]:
        expected = inspection.partial_dependence(
            model, X, features, method="brute", kind="both", **options
        )
        for kind in "average", "individual", "both":
            found = cb.partial_dependence(model, X, features, kind=kind, **options)
            names = {"average", "individual"} if kind == "both" else {kind}
            assert set(found) == {"grid_values", *names}
            for name in names:
                assert found[name].shape == expected[name].shape
                assert_allclose(found[name], expected[name], rtol=0, atol=1e-12)
            for own, theirs in zip(found.grid_values, expected.grid_values, strict=True):
                assert_allclose(own, theirs, rtol=1e-15)


def test_a_pair_may_be_wrapped_in_a_list():
    model = cb.DecisionTreeRegressor().fit(X, y)
    found = cb.partial_dependence(model, X, [(3, 1)], grid_resolution=4)
    expected = inspection.partial_dependence(model, X, [3, 1], grid_resolution=4, method="brute")
    assert_allclose(found.average, expected.average, rtol=0, atol=1e-12)


def test_custom_values_of_another_feature_are_pointed_out():
    with pytest.warns(UserWarning, match=r"\['x1'\] are ignored"):
        cb.partial_dependence(cb.DecisionTreeRegressor().fit(X, y), X, 0, custom_values={1: [0]})


def by_predicting(model, frame, features, grids):
    outputs = np.empty((len(frame), *map(len, grids)))
    for point in np.ndindex(outputs.shape[1:]):
        values = {name: grid[at] for name, grid, at in zip(features, grids, point, strict=True)}
        outputs[(slice(None), *point)] = model.predict(frame.assign(**values))
    return outputs


@pytest.mark.filterwarnings("ignore:.*none of the levels")
@pytest.mark.parametrize(
    "features", [["street"], ["town", "sold"], ["wait", "size"], ["area", "size", "sold"]]
)
@pytest.mark.parametrize(
    "model",
    [
        cb.RandomForestRegressor(3, random_state=0),
        cb.GradientBoostingRegressor(n_estimators=9),
        cb.AdaBoostRegressor(n_estimators=3, random_state=0),
    ],
)
def test_a_raw_frame(model, features):
    model.fit(FRAME, TARGET)
    rows = FRAME[:40]
    found = cb.partial_dependence(model, rows, features, grid_resolution=3, kind="both")
    expected = by_predicting(model, rows, features, found.grid_values)
    assert_allclose(found.individual[0], expected, rtol=0, atol=1e-12)
    found = cb.partial_dependence(model, rows, features, grid_resolution=3)
    assert_allclose(found.average[0], expected.mean(axis=0), rtol=0, atol=1e-12)


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
def test_three_boosted_classes_on_a_raw_frame(method):
    model = cb.GradientBoostingClassifier(n_estimators=5).fit(FRAME, np.digitize(TARGET, [8, 11]))
    rows, options = FRAME[:40], {"grid_resolution": 3, "response_method": method}
    found = cb.partial_dependence(model, rows, ["town", "sold"], **options)
    for (i, town), (j, sold) in product(*map(enumerate, found.grid_values)):
        outputs = getattr(model, method)(rows.assign(town=town, sold=sold))
        assert_allclose(found.average[:, i, j], outputs.mean(axis=0), rtol=0, atol=1e-12)


@pytest.mark.parametrize("form", [lambda frame: frame, pl.from_pandas])
def test_grids_hold_values_as_they_were_given(form):
    model = cb.DecisionTreeRegressor().fit(FRAME, TARGET)

    def grid(feature, **options):
        return cb.partial_dependence(model, form(FRAME), feature, **options).grid_values[0]

    assert grid("town").tolist() == ["Ayr", "Ely", "Rye", "Wem", None]
    assert grid("size").tolist() == [*SIZES, None]
    assert list(grid("sold", percentiles=(0, 1))[[0, -1]]) == [FRAME.sold.min(), FRAME.sold.max()]
    assert pd.Series(grid("wait")).equals(
        FRAME.wait.drop_duplicates().sort_values(ignore_index=True).dt.as_unit("us")
    )
    assert_array_equal(grid("area", categorical_features=["area"]), np.unique(FRAME.area))


def test_custom_values_in_any_order_with_gaps_and_new_levels():
    model = cb.RandomForestRegressor(3, random_state=0).fit(FRAME, TARGET)
    custom = {"town": ["Wem", "Oz", None, "Ayr"], "area": [80, np.nan, 0.1, 60]}
    found = cb.partial_dependence(model, FRAME[:9], list(custom), custom_values=custom)
    expected = by_predicting(model, FRAME[:9], list(custom), list(custom.values()))
    assert_allclose(found.average[0], expected.mean(axis=0), rtol=0, atol=1e-12)


def test_a_grid_is_rounded_as_rows_are():
    """Thresholds lie between float32 values, or in a wide column between float64 ones."""
    for column in 1 + np.arange(20) * 2.0**-23, 1.8e9 + np.arange(20):
        model = cb.DecisionTreeRegressor().fit(column[:, None], np.arange(20))
        grid = np.r_[column, (column[1:] + column[:-1]) / 2]
        found = cb.partial_dependence(model, column[:, None], 0, custom_values={0: grid})
        assert_allclose(found.average[0], model.predict(grid[:, None]), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "model", [cb.RandomForestRegressor(3), cb.AdaBoostRegressor(n_estimators=3)]
)
def test_sparse_rows_and_threads_change_nothing(model, monkeypatch):
    monkeypatch.setattr(responses, "MAX_BLOCK_ROWS", 50)
    rows = np.maximum(X, 0).astype(np.float32)
    options = {"features": [0, 3], "grid_resolution": 5}
    expected = cb.partial_dependence(model.fit(rows, y), rows, **options)
    found = cb.partial_dependence(model, csc_array(rows), n_jobs=2, **options)
    assert_array_equal(found.average, expected.average)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "age"}, "'age', which is neither"),
        ({"features": [0, "area"]}, "each once"),
        ({"features": []}, "one or more"),
        ({"features": [True, False]}, "mask of 2"),
        ({"method": "recursion"}, "no 'recursion'"),
        ({"kind": "mean"}, "kind must"),
        ({"percentiles": (5, 95)}, "from 0 to 1"),
        ({"grid_resolution": 1}, "above 1"),
        ({"response_method": "predict_proba"}, "must be 'auto'"),
        ({"custom_values": {"area": ["big"]}}, "'big', which is not a number"),
        ({"custom_values": {"area": [np.inf]}}, "infinity"),
        ({"custom_values": {"area": []}}, "one or more values"),
        ({"sample_weight": [1, 2]}, "sample_weight"),
    ],
)
def test_bad_arguments(options, message):
    model = cb.DecisionTreeRegressor(max_depth=1).fit(FRAME, TARGET)
    with pytest.raises(ValueError, match=message):
        cb.partial_dependence(model, FRAME, **{"features": "area", **options})


def test_models_that_are_refused():
    with pytest.raises(NotFittedError):
        cb.partial_dependence(cb.RandomForestRegressor(), X, 0)
    with pytest.raises(ValueError, match="several outputs"):
        cb.partial_dependence(cb.DecisionTreeClassifier().fit(X, np.c_[TWO, THREE]), X, 0)
