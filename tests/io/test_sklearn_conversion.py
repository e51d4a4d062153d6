import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
import sklearn.tree
from every_estimator import members
from model_zoo import (
    CASES,
    NAMES,
    assert_identical,
    fitted,
    make,
    make_rows,
    target_for,
    two_outputs,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils import get_tags
from twins import assert_same_tree

import cyboost as cb


def theirs_named(name, **parameters):
    model = (getattr(sklearn.tree, name, None) or getattr(sklearn.ensemble, name))(random_state=0)
    small = {"n_estimators": 6} if "n_estimators" in model.get_params() else {}
    return model.set_params(**{**small, **parameters})


def assert_same_outputs(ours, theirs, X):
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for method in ("predict_proba", "decision_function", "apply"):
        if hasattr(theirs, method) and hasattr(ours, method):
            got, wanted = (np.hstack(getattr(each, method)(X)) for each in (ours, theirs))
            assert_allclose(got, wanted, rtol=1e-12, atol=1e-14, err_msg=method)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", [name for name in NAMES if name != "DecisionStump"])
def test_from_sklearn_and_back(name, n_classes, tmp_path):
    kind = "plain" if "Boost" in name else "nan"
    (X, signal), rows, theirs = make_rows(kind), make_rows(kind, 1)[0], theirs_named(name)
    X, rows = (pd.DataFrame(each, columns=list("abcd")) for each in (X, rows))
    ours = cb.from_sklearn(theirs.fit(X, target_for(theirs, signal, n_classes)))
    assert type(ours) is getattr(cb, name)
    assert_same_outputs(ours, theirs, rows)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    cb.save(ours, tmp_path / "model")
    assert_identical(cb.load(tmp_path / "model"), ours)
    back = cb.to_sklearn(ours)
    assert (type(back), back.get_params()) == (type(theirs), theirs.get_params())
    assert_same_outputs(back, theirs, rows)
    for pair in zip(members(back), members(theirs), strict=True):
        assert_same_tree(*pair)
        if "Gradient" not in name:  # whose trees all draw from the ensemble's generator
            assert pair[0].get_params() == pair[1].get_params()


@pytest.mark.parametrize(
    "name", ["DecisionTreeClassifier", "ExtraTreesClassifier", "RandomForestRegressor"]
)
def test_from_sklearn_with_several_outputs(name):
    (X, signal), theirs = make_rows("nan"), theirs_named(name, max_leaf_nodes=12)
    theirs.fit(X, two_outputs(theirs, signal))
    assert_same_outputs(cb.from_sklearn(theirs), theirs, make_rows("nan", 1)[0])


@pytest.mark.parametrize(
    "name", ["RandomForestRegressor", "AdaBoostRegressor", "AdaBoostClassifier"]
)
def test_a_converted_model_can_be_added_to(name):
    (X, signal), theirs = make_rows("plain"), theirs_named(name)
    y = target_for(theirs, signal)
    ours = cb.from_sklearn(theirs.fit(X, y)).set_params(warm_start=True, n_estimators=8).fit(X, y)
    assert len(ours) == 8
    assert_same_tree(ours[5], theirs[5])


def test_out_of_bag_results_and_early_stops_carry_over():
    X, y = make_rows("plain")
    forest = theirs_named("RandomForestRegressor", n_estimators=30, oob_score=True).fit(X, y)
    assert cb.to_sklearn(cb.from_sklearn(forest)).oob_score_ == forest.oob_score_
    theirs = theirs_named("AdaBoostClassifier").fit(X, X[:, 0] > 0)
    ours = cb.from_sklearn(theirs)
    assert (ours.n_estimators_, ours.stop_reason_) == (1, "perfect_fit")
    assert_same_outputs(ours, theirs, X)


@pytest.mark.parametrize("member", [LinearRegression(), LogisticRegression()])
def test_foreign_members_are_copied(member):
    name = "AdaBoostClassifier" if is_classifier(member) else "AdaBoostRegressor"
    (X, signal), theirs = make_rows("plain"), theirs_named(name, estimator=member)
    ours = cb.from_sklearn(theirs.fit(X, target_for(theirs, signal)))
    assert ours[0] is not theirs[0]
    assert_same_outputs(ours, theirs, X)
    assert_same_outputs(cb.to_sklearn(ours), theirs, X)


def test_what_from_sklearn_refuses():
    with pytest.raises(NotFittedError):
        cb.from_sklearn(sklearn.ensemble.RandomForestRegressor())
    for model in (sklearn.ensemble.BaggingRegressor(), cb.DecisionTreeRegressor(), None):
        with pytest.raises(TypeError, match=type(model).__name__):
            cb.from_sklearn(model)


@pytest.mark.parametrize(
    "case", [case for case in CASES if CASES[case][1] in ("plain", "nan") and "real" not in case]
)
def test_to_sklearn_predicts_the_same(case):
    model, X = fitted(case)
    theirs = cb.to_sklearn(model)
    assert b"cyboost" not in pickle.dumps(theirs)
    X = X.copy()
    for row, member in zip(X, members(model), strict=False):
        if np.isfinite(member.tree_.threshold[0]):
            row[member.tree_.feature[0]] = member.tree_.threshold[0]
    if not get_tags(theirs).input_tags.allow_nan:
        X = np.nan_to_num(X)
    if hasattr(model, "probability"):
        model = copy.copy(model).set_params(probability="sklearn")
    assert_same_outputs(model, theirs, X)
    with warnings.catch_warnings(action="ignore"):
        clone(theirs).fit(np.nan_to_num(X), model.predict(X))  # its parameters are valid


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ([1_800_000_000, 1_800_000_001], "float64"),
        (pd.to_datetime(["2020", "2021"]), "datetimes"),
    ],
)
def test_a_split_that_sklearn_lacks_is_refused_by_name(values, reason):
    X = pd.DataFrame({"plain": [0, 0], "odd one": values})
    with pytest.raises(ValueError, match=f"'odd one'.*{reason}"):
        cb.to_sklearn(cb.DecisionTreeRegressor().fit(X, [0, 1]))


def test_a_wide_column_without_splits_does_no_harm():
    X = np.array([[0, 1.8e9], [1, 1.8e9 + 1], [0, 1.8e9 + 2], [1, 1.8e9 + 3]])
    assert_array_equal(
        cb.to_sklearn(cb.DecisionTreeRegressor().fit(X, X[:, 0])).predict(X), X[:, 0]
    )


def test_what_else_to_sklearn_refuses():
    with pytest.raises(ValueError, match=r"SAMME\.R"):
        cb.to_sklearn(fitted("real")[0])
    with pytest.raises(NotFittedError):
        cb.to_sklearn(make("DecisionStump"))


def test_plot_tree_draws_every_node():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    pytest.importorskip("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
    tree = fitted("pruned")[0]
    boxes = sklearn.tree.plot_tree(cb.to_sklearn(tree), ax=figure.subplots(), filled=True)
    assert sum("samples" in box.get_text() for box in boxes) == tree.tree_.node_count


@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesClassifier"])
def test_shap_and_treelite_reproduce_the_predictions(name):
    model, X = fitted(f"{name}-nan")
    X, theirs = X.astype(np.float32), cb.to_sklearn(model)
    wanted = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    explanation = pytest.importorskip("shap").TreeExplainer(theirs)(X)
    assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, wanted, atol=1e-9)
    treelite = pytest.importorskip("treelite")
    served = treelite.gtil.predict(treelite.sklearn.import_model(theirs), X.astype(np.float64))
    assert_allclose(served.squeeze(), wanted, atol=1e-12)


def test_leaves_that_overflowed_in_sklearn_survive_a_file(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        theirs = sklearn.tree.DecisionTreeRegressor().fit([[0], [0]], [1e308, 1e308])
        cb.save(cb.from_sklearn(theirs), tmp_path / "model")
        assert cb.load(tmp_path / "model").predict([[0]]) == theirs.predict([[0]]) == np.inf
