"""Shapes on which tree builders overflow a stack or lose their way."""

import pickle

import numpy as np
import pytest
import sklearn.tree
from every_estimator import CLASSES, FULL_TREES, answers, each, each_layout, fitted
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import is_classifier
from split_oracle import least_stump_loss, split_loss
from twins import assert_same_tree

import cyboost as cb

ROWS = np.arange(3000)
ORDERS = {
    "ascending": ROWS,
    "descending": ROWS[::-1],
    "organ pipe": np.minimum(2 * ROWS, 5999 - 2 * ROWS),
    "sawtooth": ROWS % 50 * 60 + ROWS // 50,
}


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
@each(FULL_TREES)
def test_sorted_columns_beside_constant_ones(model, order):
    X, y = np.column_stack([np.ones(3000), order, order, np.zeros(3000)]), 1 + order // 500 % 3
    assert_array_equal(fitted(model, X, y).predict(X), y)


@pytest.mark.parametrize("max_leaf_nodes", [None, 3000])
@pytest.mark.parametrize("kind", [cb.DecisionTreeClassifier, cb.DecisionTreeRegressor])
@each_layout
def test_a_tree_thousands_of_levels_deep(kind, layout, max_leaf_nodes):
    X, y = layout(ROWS[:, None]), ROWS % 2  # each split can only peel off one row
    tree = pickle.loads(pickle.dumps(kind(max_leaf_nodes=max_leaf_nodes).fit(X, y)))
    assert tree.get_depth() == 2999
    assert_array_equal(tree.predict(X), y)
    assert tree.decision_path(X[-1:]).nnz == 3000
    assert_array_equal(tree.feature_importances_, [1])
    assert tree.set_params(ccp_alpha=1.0).fit(X, y).get_depth() == 0


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_thousand_classes(criterion):
    rng = np.random.default_rng(0)
    y = rng.permutation(ROWS % 1000)
    X = np.column_stack([y + rng.integers(0, 40, 3000), rng.integers(0, 3000, 3000)])
    options = {"criterion": criterion, "max_depth": 7, "random_state": 0}
    theirs = sklearn.tree.DecisionTreeClassifier(**options).fit(X, y)
    assert_same_tree(cb.DecisionTreeClassifier(**options).fit(X, y), theirs)


@pytest.mark.parametrize("algorithm", ["SAMME", "SAMME.R"])
@pytest.mark.parametrize("member", [None, cb.DecisionStump()])
def test_boosting_a_thousand_classes(member, algorithm):
    X, y = ROWS[:, None], ROWS // 3
    model = cb.AdaBoostClassifier(member, n_estimators=5, algorithm=algorithm).fit(X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert len(model.estimators_) == 5
    # The best that a stump can do is to get two classes right, and to divide none.
    assert model.estimator_errors_[0] == pytest.approx(0.998, abs=1e-12)
    left = X[:, 0] <= model.estimators_[0].tree_.threshold[0]
    if member is None:
        least = least_stump_loss(X.astype(np.float32), y, np.ones(3000), gini=True)
        assert split_loss("gini", y, np.ones(3000), left) == pytest.approx(least, abs=1e-9)
    assert not set(y[left]) & set(y[~left])


@pytest.mark.parametrize("dense", [True, False])
@each(CLASSES)
def test_the_last_of_70_000_features_is_found(model, dense):
    rng = np.random.default_rng(0)
    y = np.tile([1, 2], 10)
    X = (rng.random((20, 70_000), np.float32) < 0.02).astype(np.float32)
    X[:, -1] = y - 1
    X = X if dense else csr_array(X)
    every = {"max_features": None} if "max_features" in model.get_params() else {}
    found = fitted(model, X, y, **every)
    assert found.feature_importances_.argmax() == 69_999
    assert_array_equal(
        answers(found, X).argmax(1) + 1 if is_classifier(model) else found.predict(X), y
    )


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_data_on_which_every_bucket_looks_as_good_as_the_best(name):
    rows = np.arange(20_000)
    X = np.column_stack([rows * step % 20_000 for step in (1, 3, 7, 9)])  # y alternates along each
    theirs = getattr(sklearn.tree, name)(max_depth=4, random_state=0).fit(X, rows % 2)
    assert_same_tree(getattr(cb, name)(max_depth=4, random_state=0).fit(X, rows % 2), theirs)
