"""Categories beside scikit-learn, which splits them by sets since 1.10."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

import cyboost as cb

needs_sets = pytest.mark.needs_sklearn_1_10
HAS_SETS = hasattr(sklearn.tree.DecisionTreeRegressor(), "categorical_features")
NAMES = ["DecisionTreeClassifier", "ExtraTreeRegressor", "RandomForestRegressor"]
NAMES += ["ExtraTreesClassifier"]


def make(module, name, **parameters):
    if module is sklearn:
        module = sklearn.tree if hasattr(sklearn.tree, name) else sklearn.ensemble
    model = getattr(module, name)(random_state=0, **parameters)
    return model.set_params(n_estimators=5) if hasattr(model, "n_estimators") else model


def problem(name, n_levels=(6, 45, 200)):
    """Training rows, their targets, and further rows with new levels and missing values."""
    rng = np.random.default_rng(0)
    codes = rng.integers(n_levels, size=(3000, 3))
    X = pd.DataFrame({"few": codes[:, 0].astype(str), "x": rng.normal(size=3000)})
    X["few"] = X.few.map("k{}".format).where(rng.random(3000) > 0.1)
    X["some"], X["many"] = 3 * codes[:, 1], [f"town {code}" for code in codes[:, 2]]
    y = rng.normal(size=(3, max(n_levels)))[np.arange(3), codes].sum(axis=1) + X.x
    further = X[2500:].copy()
    further.loc[::7, "many"], further.loc[1::7, "many"], further.loc[::5, "some"] = "new", None, 1
    return X[:2500], (y > 0 if "Classifier" in name else y)[:2500], further


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@needs_sets
@pytest.mark.parametrize("name", NAMES)
def test_their_sets_are_served_saved_and_given_back(name, tmp_path):
    X, y, further = problem(name, (6, 45, 900 if "Extra" in name else 200))
    theirs = make(sklearn, name, categorical_features=["few", "some", "many"]).fit(X, y)
    cb.save(cb.from_sklearn(theirs), tmp_path / "model")
    ours = cb.load(tmp_path / "model")
    further.loc[::3, "few"] = "new"
    assert ours.categorical_features == ["few", "some", "many"]
    for twin in ours, cb.to_sklearn(ours):
        assert_array_equal(twin.apply(further), theirs.apply(further))


@needs_sets
def test_a_warm_starts_new_levels_stay_new_to_their_hashes():
    X, y, further = problem("ExtraTreesRegressor")
    theirs = make(sklearn, "ExtraTreesRegressor", categorical_features=["few", "some", "many"])
    ours = cb.from_sklearn(theirs.fit(X, y)).set_params(warm_start=True, n_estimators=6)
    assert_array_equal(ours.fit(further, further.x).apply(further)[:, :5], theirs.apply(further))


@needs_sets
def test_each_round_of_their_adaboost_may_have_seen_other_levels():
    rng = np.random.default_rng(0)
    X = rng.integers([8, 150], size=(400, 2)).astype(float)
    y = np.sin(X).sum(axis=1)
    for kind in sklearn.tree.DecisionTreeRegressor, sklearn.tree.ExtraTreeRegressor:
        tree = kind(max_depth=4, categorical_features=[0, 1])
        theirs = sklearn.ensemble.AdaBoostRegressor(tree, n_estimators=9, random_state=0).fit(X, y)
        assert_array_equal(cb.from_sklearn(theirs).predict(X + 1), theirs.predict(X + 1))


@needs_sets
@pytest.mark.parametrize("name", NAMES)
def test_they_predict_the_same_from_our_sets_and_tables(name):
    X, y, further = problem(name)
    for frame in X, further:
        frame["some"] = pd.Categorical(frame.some, range(135))
        frame["id"], frame["size"] = (
            frame.index.map("n{}".format),
            pd.cut(frame.x, 3, labels=[*"SML"]),
        )
    ours = make(cb, name).fit(X, y)
    theirs = pickle.loads(pickle.dumps(cb.to_sklearn(ours)))
    assert_allclose(outputs(theirs, further), outputs(ours, further), rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "levels", "reason"),
    [
        ("AdaBoostRegressor", ["a", "b"], "categories"),
        pytest.param("DecisionTreeRegressor", ["a", 1], "text and numbers", marks=needs_sets),
        pytest.param("DecisionTreeRegressor", range(300), "300 levels", marks=needs_sets),
        pytest.param("ExtraTreeRegressor", pd.cut([1, 9], 2), "intervals", marks=needs_sets),
    ],
)
def test_what_they_cannot_express_is_refused_by_name(name, levels, reason):
    X = pd.DataFrame({"odd one": pd.Categorical([*levels] * 9)})
    with pytest.raises(ValueError, match=f"'odd one'.*{reason}"):
        cb.to_sklearn(make(cb, name).fit(X, X["odd one"].cat.codes))


@needs_sets
@pytest.mark.parametrize("name", NAMES[2:])
def test_an_audit_of_listed_categories_is_their_forest(name):
    X, y, further = problem(name)
    listed = {"categorical_features": ["few", "some", "many"]}
    ours, theirs = make(cb, name, native=False, **listed), make(sklearn, name, **listed)
    assert_array_equal(ours.fit(X, y).apply(further), theirs.fit(X, y).apply(further))
    with pytest.raises(ValueError, match="cannot add trees"):
        ours.set_params(warm_start=True, n_estimators=9).fit(X, y)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "AdaBoostRegressor"])
def test_an_audit_hands_listed_categories_on_or_refuses_them(name):
    X = np.arange(90.0)[:, None] % 9
    model = make(cb, name, native=False, categorical_features=[0])
    if HAS_SETS:
        first = model.fit(X, X[:, 0] % 2).estimators_[0]
        assert first.tree_.node_count == 3
    else:
        with pytest.raises(ValueError, match=r"before 1\.10"):
            model.fit(X, X[:, 0] % 2)
