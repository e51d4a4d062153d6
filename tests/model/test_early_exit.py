"""Leaving out the trees that cannot change a row's class changes no prediction."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import make_classification

import cyboost as cb
from cyboost._model import early_exit, paths


@pytest.mark.parametrize("n_trees", [30, 41])
@pytest.mark.parametrize("n_classes", [1, 2, 6])
@pytest.mark.parametrize("min_samples_leaf", [1, 7])
def test_predict_gives_the_likeliest_class(n_trees, n_classes, min_samples_leaf, monkeypatch):
    monkeypatch.setattr(early_exit, "BLOCK", 700)
    monkeypatch.setattr(paths, "STEPS_PER_THREAD", 1)
    X, y = make_classification(
        3400, 8, n_informative=5, n_classes=max(n_classes, 2), flip_y=0.3, random_state=0
    )
    X[::7, 0] = np.nan
    forest = cb.RandomForestClassifier(n_trees, min_samples_leaf=min_samples_leaf, random_state=0)
    forest.fit(X[:400], y[:400] % n_classes)
    assert early_exit.counting_pays(X, n_trees)
    expected = forest.predict_proba(X).argmax(1)
    for rows in (X, np.asfortranarray(X, np.float32), csr_array(X)):
        for n_jobs in (1, 3):
            assert_array_equal(forest.set_params(n_jobs=n_jobs).predict(rows), expected)


@pytest.mark.parametrize("early", [0, 1])
def test_the_last_trees_can_still_force_a_tie(early):
    X = np.zeros((early_exit.MIN_ROWS, 1))
    forest = cb.RandomForestClassifier(1).fit([[0], [1]], [0, 1])
    votes = [cb.DecisionTreeClassifier().fit([[0], [1]], [vote, 1 - vote]) for vote in (0, 1)]
    forest.estimators_ = [votes[early]] * 25 + [votes[1 - early]] * 25
    assert_array_equal(forest.predict(X), 0)
    forest.estimators_ = [votes[1 - early]] * 5 + [votes[early]] * 25 + [votes[1 - early]] * 20
    assert_array_equal(forest.predict(X), 0)
