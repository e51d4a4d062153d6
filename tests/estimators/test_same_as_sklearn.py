"""The same seed gives scikit-learn's trees, for every option and kind of input."""

import inspect

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from real_data import load
from sklearn.datasets import load_diabetes
from sklearn.metrics import f1_score
from twins import assert_same_forest, assert_same_tree, make_data, skip_if_drawn_otherwise

import cyboost

pytestmark = pytest.mark.needs_sklearn_1_9

TREES = ["DecisionTreeClassifier", "DecisionTreeRegressor"]
TREES += ["ExtraTreeClassifier", "ExtraTreeRegressor"]
FORESTS = ["RandomForestClassifier", "RandomForestRegressor"]
FORESTS += ["ExtraTreesClassifier", "ExtraTreesRegressor"]
LAYOUTS = ["dense", "nan", "sparse"]
MONOTONIC = {"monotonic_cst": [1, -1, 0, 1, 0, 0, 0]}
GROWTH = [
    {},
    {"max_depth": 4},
    {"min_samples_split": 11},
    {"min_samples_split": 0.1},
    {"min_samples_leaf": 4},
    {"min_samples_leaf": 0.03},
    {"min_weight_fraction_leaf": 0.04},
    {"max_features": 1},
    {"max_features": 0.5},
    {"max_features": "log2"},
    {"max_leaf_nodes": 25},
    {"max_leaf_nodes": 25, "max_depth": 4, "max_features": "sqrt"},
    {"min_impurity_decrease": 0.004},
    {"ccp_alpha": 0.006},
    MONOTONIC,
    {**MONOTONIC, "max_leaf_nodes": 20},
]


def twin_of(name):
    return getattr(sklearn.tree if name in TREES else sklearn.ensemble, name)


def fit_both(name, X, y, weights=None, *, ours=(), **options):
    twin = twin_of(name)(random_state=0, **options)
    skip_if_drawn_otherwise(twin, X)
    return (
        getattr(cyboost, name)(random_state=0, **options, **dict(ours)).fit(X, y, weights),
        twin.fit(X, y, weights),
    )


def data_for(name, layout, classes=3, **options):
    return make_data(layout, classes=classes if "Classifier" in name else None, **options)


def whole_weights(y):
    return np.random.default_rng(1).integers(0, 4, len(y)).astype(float)


@pytest.mark.parametrize("name", TREES + FORESTS)
def test_parameters(name):
    theirs = inspect.signature(twin_of(name)).parameters.values()
    ours = inspect.signature(getattr(cyboost, name)).parameters.values()
    shape = [[(each.name, each.kind, each.default) for each in one] for one in (ours, theirs)]
    if shape[1][-1][0] == "categorical_features":  # since 1.10, and there None by default
        shape[1][-1] = (*shape[1][-1][:2], "from_dtype")
    assert shape[0][: len(theirs)] == shape[1]


@pytest.mark.parametrize("options", GROWTH, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", TREES)
def test_growth_options(name, layout, options):
    X, y = data_for(name, layout, classes=2 if "monotonic_cst" in options else 3)
    if "Regressor" in name:  # these impurities are about 100 times those of classes
        prices = {"ccp_alpha", "min_impurity_decrease"} & options.keys()
        options = options | {price: 100 * options[price] for price in prices}
    assert_same_tree(*fit_both(name, X, y, **options))
    assert_same_tree(*fit_both(name, X, y, whole_weights(y), **options))


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "criterion", ["gini", "entropy", "log_loss", "squared_error", "absolute_error", "poisson"]
)
def test_criteria(criterion, layout, splitter, outputs):
    name = TREES[criterion in ("squared_error", "absolute_error", "poisson")]
    X, y = data_for(name, layout, outputs=outputs)
    for weights in (None, whole_weights(y)):
        ours, theirs = fit_both(name, X, y, weights, criterion=criterion, splitter=splitter)
        assert_same_tree(ours, theirs)
        assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", TREES[:2])
def test_what_a_tree_reports(name, layout):
    X, y = data_for(name, layout)
    ours, theirs = fit_both(name, X, y, max_features="sqrt")
    assert_array_equal(ours.apply(X), theirs.apply(X))
    assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert ours.max_features_ == theirs.max_features_
    our_path, their_path = (each.cost_complexity_pruning_path(X, y) for each in (ours, theirs))
    assert_allclose(our_path.ccp_alphas, their_path.ccp_alphas, atol=1e-12)
    assert_allclose(our_path.impurities, their_path.impurities, atol=1e-12)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("outputs", "class_weight"), [(1, {0: 3, 2: 2}), (2, [{0: 2, 1: 1, 2: 3}, {1: 4}])]
)
def test_class_weight_in_a_tree(layout, outputs, class_weight):
    X, y = make_data(layout, classes=3, outputs=outputs)
    assert_same_tree(*fit_both(TREES[0], X, y, whole_weights(y), class_weight=class_weight))


def test_balanced_class_weight_in_a_tree():
    X, y = make_data(classes=3)
    y = y > 0
    ours, theirs = fit_both(TREES[0], X, y, whole_weights(y), class_weight="balanced", max_depth=2)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bootstrap": False},
        {"bootstrap": True, "max_samples": 90},
        {"bootstrap": True, "max_samples": 1.3, "min_samples_leaf": 0.02},
        {"min_weight_fraction_leaf": 0.05, "ccp_alpha": 0.005, "max_leaf_nodes": 9},
        MONOTONIC,
    ],
    ids=str,
)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", FORESTS)
def test_forests(name, layout, options):
    X, y = data_for(name, layout, classes=2, n_rows=150)
    for weights in (None, whole_weights(y)):
        ours, theirs = fit_both(name, X, y, weights, n_estimators=3, **options)
        assert_same_forest(ours, theirs)
        assert_array_equal(ours.estimators_samples_, theirs.estimators_samples_)


@pytest.mark.parametrize("class_weight", [{0: 0.3, 1: 2.5}, "balanced", "balanced_subsample"])
@pytest.mark.parametrize("bootstrap", [True, False])
def test_class_weight_in_a_forest(class_weight, bootstrap):
    X, y = make_data(classes=4)
    y = np.minimum(y, 1)
    options = {"class_weight": class_weight, "bootstrap": bootstrap, "n_estimators": 3}
    assert_same_forest(*fit_both(FORESTS[0], X, y, y + 0.7, ours={"native": False}, **options))
    ours, theirs = fit_both(FORESTS[0], X, y, y + 0.7, max_depth=1, **options)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", FORESTS[:2])
def test_what_a_forest_reports(name, layout, outputs):
    X, y = data_for(name, layout, classes=2, outputs=outputs, n_rows=100)
    ours, theirs = fit_both(name, X, y, n_estimators=20, max_samples=50, oob_score=True)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.apply(X), theirs.apply(X))
    (our_path, our_ends), (their_path, their_ends) = ours.decision_path(X), theirs.decision_path(X)
    assert (our_path != their_path).nnz == 0
    assert_array_equal(our_ends, their_ends)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    assert ours.oob_score_ == theirs.oob_score_
    if "Classifier" in name:
        assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
        assert_array_equal(ours.oob_decision_function_, theirs.oob_decision_function_)
    else:
        assert_array_equal(ours.oob_prediction_, theirs.oob_prediction_)


def test_a_callable_oob_score_and_members_see_class_codes():
    X, y = make_data(classes=2)
    y = np.array(["no", "yes"])[y]
    ours, theirs = fit_both(FORESTS[0], X, y, n_estimators=25, oob_score=f1_score)
    assert ours.oob_score_ == theirs.oob_score_
    assert_array_equal(ours[0].predict(X), theirs[0].predict(X))


@pytest.mark.parametrize("name", FORESTS)
def test_warm_start(name):
    X, y = data_for(name, "dense")
    forests = fit_both(name, X, y, n_estimators=2, warm_start=True)
    assert_same_forest(*(f.set_params(n_estimators=5).fit(X[99:], y[99:]) for f in forests))


def assert_same_regression(X, y, native, **options):
    ours, theirs = fit_both(FORESTS[1], X, y, oob_score=True, ours={"native": native}, **options)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.oob_prediction_, theirs.oob_prediction_)
    assert ours.oob_score_ == theirs.oob_score_
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, rtol=1e-12)


def test_diabetes():
    assert_same_regression(*load_diabetes(return_X_y=True), native=True)


def test_boston_in_whole_numbers():
    X, y = load("boston")
    assert_same_regression(X.astype(float), (10 * y).round(), native=True)


def test_raw_boston_with_scikit_learns_trees():
    X, y = load("boston")
    assert_same_regression(X.astype(float), y, native=False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_scikit_learns_trees_on_any_data(layout):
    X, y = make_data(layout)
    if layout != "sparse":
        X[:, -1] = 1_800_000_000 + y  # float32 flattens this column
    weights = np.random.default_rng(0).random(len(y))
    ours, theirs = fit_both(FORESTS[1], X, y / 7, weights, n_estimators=4, ours={"native": False})
    assert_same_forest(ours, theirs)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    "dataset", ["abalone", "bike", "wine_quality", "letter", "skin", "spambase", "covertype93k"]
)
def test_larger_real_sets(dataset):
    X, y = load(dataset)
    X = X.select_dtypes("number")[:30_000]
    name = FORESTS[dataset in ("abalone", "bike", "wine_quality")]
    assert_same_forest(*fit_both(name, X, y[:30_000], n_estimators=2))
