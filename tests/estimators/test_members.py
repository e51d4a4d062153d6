"""`estimators_` reads like a list, and editing it gives the right forest or a clear error."""

import copy
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from twins import assert_same_tree, make_data

from cyboost import DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor

X, y = make_data()


@pytest.fixture
def forest():
    return RandomForestRegressor(6, max_features=3, random_state=0).fit(X, y)


def test_it_reads_like_a_list(forest):
    members = forest.estimators_
    assert len(members) == len(forest) == 6
    assert members[-1] is members[np.int64(5)] is forest[5]
    assert members[::-2] == [members[5], members[3], members[1]]
    assert members == list(forest)
    assert members.index(members[2]) == 2
    with pytest.raises(IndexError):
        members[6]
    assert_allclose(np.mean([tree.predict(X) for tree in members], axis=0), forest.predict(X))
    assert_array_equal(pickle.loads(pickle.dumps(members))[3].predict(X), members[3].predict(X))


def test_a_member_has_the_parameters_that_grew_it(forest):
    forest.set_params(max_features=1)
    counts = np.bincount(forest.estimators_samples_[2], minlength=len(y))
    assert_same_tree(clone(forest[2]).fit(X, y, counts), forest[2])


def test_members_share_the_forests_arrays_but_do_not_keep_it_alive():
    forest = RandomForestRegressor(2).fit(X, y)
    member, alive = forest[1], weakref.ref(forest)
    assert np.shares_memory(member._trees.nodes, forest._trees.nodes)
    del forest
    assert alive() is None


def test_cutting():
    forest = RandomForestRegressor(40, oob_score=True, random_state=0).fit(X, y)
    forest.predict(X)
    forest.estimators_ = forest.estimators_[:2]
    short = RandomForestRegressor(2, random_state=0).fit(X, y)
    assert_array_equal(forest.predict(X), short.predict(X))
    assert_array_equal(forest.estimators_samples_, short.estimators_samples_)
    assert not hasattr(forest, "oob_score_")


def test_merging(forest):
    other = RandomForestRegressor(3, random_state=1).fit(X[:100], y[:100])
    tree = DecisionTreeRegressor(max_depth=2).fit(X, y)
    expected = (6 * forest.predict(X) + 3 * other.predict(X) + tree.predict(X)) / 10
    forest.estimators_ += other.estimators_
    forest.estimators_ += [tree]
    assert_allclose(forest.predict(X), expected)
    assert not hasattr(forest, "estimators_samples_")


def test_trees_that_mean_something_else_are_refused(forest):
    narrow = DecisionTreeRegressor().fit(X[:, :2], y)
    for strangers in ([], ["tree"], [DecisionTreeRegressor()], [narrow]):
        with pytest.raises(ValueError, match="estimators_"):
            forest.estimators_ = strangers

    first, second = (RandomForestClassifier(2).fit([[0], [1]], list(ab)) for ab in ("ab", "bc"))
    with pytest.raises(ValueError, match="classes"):
        first.estimators_ += second.estimators_

    frame = pd.DataFrame({"level": list("abc") * 100})
    rising = np.tile([0, 1, 2], 100)
    first, second, third = (
        RandomForestRegressor(2).fit(X, rising) for X in (frame, frame.replace("a", "d"), frame)
    )
    with pytest.raises(ValueError, match="categories"):
        first.estimators_ += second.estimators_
    first.estimators_ += third.estimators_
    assert_array_equal(first.predict(frame), rising)


def test_edits_in_place_are_refused(forest):
    members = forest.estimators_
    for edit in (members.append, members.extend, members.pop, members.__delitem__):
        with pytest.raises(TypeError, match="assign a new list"):
            edit(0)
    with pytest.raises(ValueError, match="clone"):
        members[0].fit(X, -y)
    with pytest.raises(AttributeError, match="tree_"):
        members[0].tree_ = members[1].tree_
    assert copy.deepcopy(members[0]).fit(X, -y).predict(X).max() <= 0
