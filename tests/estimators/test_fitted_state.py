"""What may be done to a fitted model, and what a fit does to the random generator."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from every_estimator import CLASSES, ESTIMATORS, answers, each, fitted, toy
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeRegressor

import cyboost as cb


@each(ESTIMATORS, "boost")
def test_member_weights_are_assigned_and_not_edited(model):
    X, y = toy(model)
    found = fitted(model, X, y)
    for each_copy in found, pickle.loads(pickle.dumps(found)):
        each_copy.predict(X)
        with pytest.raises(ValueError, match="read-only"):
            each_copy.estimator_weights_[1:] = 0
        each_copy.estimator_weights_ = [2, 0, 0, 0, 0, 0]
        assert_array_equal(each_copy.predict(X), next(found.staged_predict(X)))
    for weights in [1], np.zeros(6), -np.ones(6):
        with pytest.raises(ValueError, match="estimator_weights_ must be 6"):
            found.estimator_weights_ = weights
    with pytest.raises(AttributeError, match="n_estimators_"):
        found.n_estimators_ = 2


def test_new_labels_reach_the_members_and_names_are_read_only():
    X = pd.DataFrame({"a": [0, 1, 2, 3]})
    model = cb.AdaBoostClassifier().fit(X, [0, 0, 1, 1])
    model[0].predict(X)
    model.classes_ = np.array(["no", "yes"])
    assert model.predict(X).tolist() == model[0].predict(X).tolist() == ["no", "no", "yes", "yes"]
    with pytest.raises(ValueError, match="read-only"):
        model.feature_names_in_[0] = "b"


@each(CLASSES)
def test_a_shallow_copy_shares_the_trees_and_outlasts_a_refit(model):
    X, y = toy(model)
    original = fitted(model, X, y)
    twin, expected = copy.copy(original), answers(original, X)
    assert twin._trees is original._trees
    original.fit(X, y[::-1])
    assert_array_equal(answers(twin, X), expected)


def test_others_may_draw_from_the_generator_during_a_fit():
    """As another thread would. Their numbers are theirs alone, and are not taken back."""
    shared, drawn = np.random.RandomState(0), []

    class Drawing(DecisionTreeRegressor):
        def fit(self, X, y):
            drawn.append(shared.random_sample())
            return super().fit(X, y)

    X, y = toy(cb.AdaBoostRegressor())
    model = cb.AdaBoostRegressor(Drawing(max_depth=3), n_estimators=3)
    model.set_params(random_state=shared).fit(X, y)
    twin, expected = np.random.RandomState(0), []
    for _ in range(3):
        twin.randint(2**31 - 1), twin.random_sample(len(y))
        expected.append(twin.random_sample())
    assert drawn == expected
    assert shared.random_sample() == twin.random_sample()
