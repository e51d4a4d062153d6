"""The structure of trees, their paths and their importances, against scikit-learn's."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from sklearn.ensemble import AdaBoostRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_graphviz, export_text

from cyboost._data.schema import Schema
from cyboost._model import paths
from cyboost._model.importances import feature_importances
from cyboost._model.serving import LeafFinder
from cyboost._model.sklearn_trees import ARRAY_NAMES, trees_from_sklearn
from cyboost._model.tree_view import TreeView

X, y = load_diabetes(return_X_y=True)
X = X.astype(np.float32)
SIZES = ["node_count", "capacity", "max_depth", "n_leaves"]
SIZES += ["n_features", "n_outputs", "max_n_classes"]


def trees_of(*members):
    return trees_from_sklearn([member.tree_ for member in members])


@pytest.mark.parametrize(
    ("model", "target", "n_classes"),
    [
        (DecisionTreeRegressor(), y, None),
        (DecisionTreeRegressor(max_leaf_nodes=9), np.c_[y, y % 5], None),
        (DecisionTreeClassifier(), y % 3, (3,)),
        (DecisionTreeClassifier(max_depth=4), np.c_[y % 2, y % 3], (2, 3)),
    ],
)
def test_a_view_equals_the_tree_it_was_read_from(model, target, n_classes):
    theirs = model.fit(X, target).tree_
    ours = pickle.loads(pickle.dumps(TreeView(trees_of(model), Schema.plain(10), n_classes)))
    assert [getattr(ours, name) for name in SIZES] == [getattr(theirs, name) for name in SIZES]
    for name in [*ARRAY_NAMES.values(), "value", "n_classes"]:
        array = getattr(ours, name)
        kept = theirs.children_left >= 0 if name == "missing_go_to_left" else slice(None)
        assert_array_equal(array[kept], getattr(theirs, name)[kept], strict=True)
        assert not array.flags.writeable
    assert_array_equal(ours.apply(X), theirs.apply(X), strict=True)
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
    assert_array_equal(ours.decision_path(X).toarray(), theirs.decision_path(X).toarray())
    for normalize in [True, False]:
        assert_allclose(
            ours.compute_feature_importances(normalize),
            theirs.compute_feature_importances(normalize),
        )
    drawn = export_text(model), export_graphviz(model)
    model.tree_ = ours
    assert (export_text(model), export_graphviz(model)) == drawn


def test_paths_and_importances_of_ensembles(monkeypatch):
    monkeypatch.setattr(paths, "STEPS_PER_THREAD", 1)
    forest = RandomForestRegressor(5, random_state=0).fit(X, y)
    trees = trees_of(*forest)
    leaves = LeafFinder(trees).find(X, 3)
    assert_array_equal(leaves.T, forest.apply(X), strict=True)
    assert (paths.decision_path(trees, leaves) != forest.decision_path(X)[0]).nnz == 0
    assert_allclose(feature_importances(trees, 10), forest.feature_importances_)
    boost = AdaBoostRegressor(n_estimators=9, random_state=0).fit(X, y)
    shares = feature_importances(trees_of(*boost), 10, boost.estimator_weights_)
    assert_allclose(shares, boost.feature_importances_)


@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e160, 1e300])
def test_importances_survive_impurities_out_of_range(scale):
    model = DecisionTreeRegressor(max_depth=5).fit(X, y)
    trees = trees_of(model)
    with np.errstate(over="ignore"):
        trees.nodes["impurity"] = trees.nodes["impurity"] * scale * scale
    trees.values[:] *= scale
    assert_allclose(feature_importances(trees, 10, np.zeros(1)), model.feature_importances_)


def test_importances_without_gain_or_split():
    square, parity = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    stump = DecisionTreeClassifier(max_depth=1).fit(square, parity)
    assert_array_equal(feature_importances(trees_of(stump), 2), np.eye(2)[stump.tree_.feature[0]])
    leaf = DecisionTreeRegressor().fit(square, [1, 1, 1, 1])
    assert_array_equal(feature_importances(trees_of(leaf), 2), [0, 0])
