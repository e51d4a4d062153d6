"""A forest of many classes keeps no zeros, and behaves as if it did."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs

import cyboost as cb
from cyboost._model import sparse_values
from cyboost._model.sparse_values import CompressedTree, SparseValues

X, labels = make_blobs(700, 5, centers=23, cluster_std=4, random_state=0)


@pytest.mark.parametrize("sizes", [[1], [3, 1, 31], [32, 64, 33]])
@pytest.mark.parametrize("density", [0, 0.2, 1])
def test_any_run_of_trees_comes_back(sizes, density):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(sum(sizes), 2, 3)) * (rng.random((sum(sizes), 2, 3)) < density)
    offsets = np.cumsum([0, *sizes]).tolist()
    trees = [CompressedTree.of(part) for part in np.split(values, offsets[1:-1])]
    stored = SparseValues(trees, offsets, values.shape)
    for first, start in enumerate(offsets):
        for stop in offsets[first:]:
            assert_array_equal(stored[start:stop], values[start:stop], strict=True)


def everything_from(forest):
    return [
        forest.predict(X),
        *forest.predict_proba(X),
        getattr(forest, "oob_decision_function_", None),
        forest.feature_importances_,
        cb.shap_values(forest, X[:3]).values,
        forest[2].tree_.value,
        cb.to_sklearn(forest).estimators_[3].tree_.value,
    ]


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
@pytest.mark.parametrize("y", [labels, np.c_[labels % 3, labels]], ids=["one output", "two"])
def test_a_compressed_forest_is_the_same_forest(y, monkeypatch):
    model = cb.RandomForestClassifier(4, oob_score=y.ndim == 1, warm_start=True, random_state=0)
    squeezed = clone(model).fit(X, y).set_params(n_estimators=7).fit(X, y)
    loaded = pickle.loads(pickle.dumps(squeezed))
    monkeypatch.setattr(sparse_values, "MIN_VALUES", np.inf)
    plain = clone(model).set_params(n_estimators=7).fit(X, y)
    assert isinstance(plain._trees.stored_values, np.ndarray)
    for forest in (squeezed, loaded):
        held = sum(part.nbytes for tree in forest._trees.stored_values.trees for part in tree)
        assert held < plain._trees.values.nbytes / 4
        for found, expected in zip(everything_from(forest), everything_from(plain), strict=True):
            assert_array_equal(found, expected)
