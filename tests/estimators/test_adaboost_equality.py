"""The same seed gives scikit-learn's boosted model, and the textbook's."""

import numpy as np
import pytest
import real_data
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import ensemble, tree
from sklearn.datasets import (
    load_breast_cancer,
    load_diabetes,
    load_digits,
    load_iris,
    make_friedman1,
)
from sklearn.linear_model import LogisticRegression, Ridge
from split_oracle import least_stump_loss

import cyboost


def load(name):
    bundled = {
        "cancer": load_breast_cancer,
        "diabetes": load_diabetes,
        "digits": load_digits,
        "iris": load_iris,
    }
    if name == "friedman":
        return make_friedman1(500, noise=1, random_state=0)
    if name in bundled:
        return bundled[name](return_X_y=True)
    X, y = real_data.load(name.removesuffix("_whole"))
    X = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    return X.to_numpy(float), np.asarray((10 * y).round() if name.endswith("_whole") else y)


def fit_both(name, X, y, weights=None, ours=(), **parameters):
    mine = getattr(cyboost, name)(random_state=0, **parameters, **dict(ours))
    theirs = getattr(ensemble, name)(random_state=0, **parameters)
    mine.fit(X, y, weights), theirs.fit(X, y, weights)
    assert len(mine.estimators_) == len(theirs.estimators_)
    assert_allclose(mine.estimator_errors_, theirs.estimator_errors_, rtol=1e-9)
    assert_allclose(mine.estimator_weights_, theirs.estimator_weights_, rtol=1e-9, atol=1e-12)
    assert_array_equal(mine.predict(X), theirs.predict(X))
    return mine, theirs


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize("name", ["diabetes", "boston_whole"])
@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_r2(name, loss):
    X, y = load(name)
    mine, theirs = fit_both("AdaBoostRegressor", X, y, loss=loss)
    assert_allclose(mine.feature_importances_, theirs.feature_importances_, atol=1e-12)
    assert_array_equal(list(mine.staged_predict(X)), list(theirs.staged_predict(X)))
    assert_allclose(list(mine.staged_score(X, y)), list(theirs.staged_score(X, y)))
    for member, twin in zip(mine.estimators_, theirs.estimators_, strict=True):
        assert member.random_state == twin.random_state
        assert_array_equal(member.tree_.n_node_samples, twin.tree_.n_node_samples)
        assert_array_equal(member.predict(X), twin.predict(X))


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize("name", ["abalone", "ames", "bike", "wine_quality"])
def test_r2_on_larger_sets(name):
    X, y = load(name)
    fit_both("AdaBoostRegressor", np.nan_to_num(X), y, n_estimators=25)


@pytest.mark.needs_sklearn_1_9
def test_r2_with_weights_a_deeper_tree_and_sparse_input():
    X, y = load("diabetes")
    weights = np.random.default_rng(0).poisson(2, len(y))
    member = tree.DecisionTreeRegressor(max_depth=6, min_samples_leaf=4, max_features=0.5)
    X = csr_array(np.maximum(X, 0))
    fit_both("AdaBoostRegressor", X, y, weights, estimator=member, learning_rate=0.3)


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize("name", ["friedman", "boston"])
@pytest.mark.parametrize("member", [None, Ridge()])
def test_r2_that_is_not_native_on_fractional_targets(member, name):
    X, y = load(name)
    mine, _ = fit_both("AdaBoostRegressor", X, y, estimator=member, ours={"native": False})
    assert type(mine.estimators_[0]).__module__.startswith("sklearn")


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize("name", ["cancer", "iris", "digits"])
def test_default_boosting(name):
    X, y = load(name)
    mine, theirs = fit_both("AdaBoostClassifier", X, y, ours={"probability": "sklearn"})
    for method in ["decision_function", "predict_proba", "predict_log_proba"]:
        assert_allclose(getattr(mine, method)(X), getattr(theirs, method)(X), atol=1e-12)
    for method in ["staged_decision_function", "staged_predict_proba", "staged_predict"]:
        assert_allclose(*(list(getattr(model, method)(X)) for model in (mine, theirs)), atol=1e-12)


@pytest.mark.needs_sklearn_1_9
def test_default_boosting_past_the_floor_on_weights():
    mine, theirs = fit_both("AdaBoostClassifier", *load("cancer"), n_estimators=400)
    assert_allclose(mine.feature_importances_, theirs.feature_importances_, atol=1e-12)


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize("name", ["adult", "covertype93k", "letter", "mnist5k", "skin", "spambase"])
def test_default_boosting_on_larger_sets(name):
    fit_both("AdaBoostClassifier", *load(name), n_estimators=15)


@pytest.mark.needs_sklearn_1_9
def test_samme_with_weights_and_a_deeper_tree():
    X, y = load("digits")
    weights = np.random.default_rng(0).poisson(2, len(y))
    member = tree.DecisionTreeClassifier(max_depth=2, criterion="entropy")
    fit_both("AdaBoostClassifier", X, y, weights, estimator=member, n_estimators=10)


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize(
    "member", [tree.DecisionTreeClassifier(max_depth=4), LogisticRegression(solver="liblinear")]
)
def test_samme_that_is_not_native_has_the_same_bits(member):
    X, y = load("cancer")
    mine, theirs = fit_both("AdaBoostClassifier", X, y, estimator=member, ours={"native": False})
    assert_array_equal(mine.estimator_weights_, theirs.estimator_weights_)


@pytest.mark.parametrize(
    ("name", "n_rounds"),
    [
        ("cancer", 50),
        ("digits", 10),
        ("adult", 8),
        ("covertype93k", 2),
        ("skin", 5),
        ("spambase", 20),
    ],
)
def test_every_textbook_round_has_the_least_error(name, n_rounds):
    X, y = load(name)
    X, y = X.astype(np.float32), np.unique(y, return_inverse=True)[1]
    model = cyboost.AdaBoostClassifier(cyboost.DecisionStump(), n_estimators=n_rounds).fit(X, y)
    assert model.n_estimators_ == n_rounds
    weights = np.full(len(y), 1 / len(y))
    rounds = zip(model, model.estimator_errors_, model.estimator_weights_, strict=True)
    for stump, error, alpha in rounds:
        wrong = stump.predict(X) != y
        assert error == pytest.approx(weights @ wrong, abs=1e-11)
        assert error == pytest.approx(least_stump_loss(X, y, weights, gini=False), abs=1e-11)
        assert alpha == pytest.approx(np.log((1 - error) / error * y.max()))
        weights *= np.exp(alpha * wrong)
        weights /= weights.sum()
