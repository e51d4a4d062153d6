"""Pruning against scikit-learn's, on scikit-learn's own trees, so that rounding must agree too."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from cyboost._model.sklearn_trees import trees_from_sklearn
from cyboost._training.pruning import prune, pruning_path


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("max_leaf_nodes", [None, 40])
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_every_step_is_scikit_learns(kind, max_leaf_nodes, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(200, 3)), rng.integers(0, 4, 200)  # noise has many equal links
    X[rng.random(X.shape) < 0.1] = np.nan
    weights = rng.random(200) if seed % 2 else None
    model = kind(max_leaf_nodes=max_leaf_nodes, random_state=0).fit(X, y, weights)
    tree = trees_from_sklearn([model.tree_])

    alphas, impurities = pruning_path(tree)
    path = model.cost_complexity_pruning_path(X, y, weights)
    assert_array_equal(alphas, np.maximum(path.ccp_alphas, 0))
    assert_array_equal(impurities, path.impurities)

    for alpha in [*alphas[alphas > 0][::9], alphas[-1], 1e9]:
        theirs = clone(model).set_params(ccp_alpha=alpha).fit(X, y, weights)
        expected, pruned = trees_from_sklearn([theirs.tree_]), prune(tree, alpha)
        assert_array_equal(pruned.nodes, expected.nodes)
        assert_array_equal(pruned.values, expected.values)


def test_a_lone_leaf():
    tree = trees_from_sklearn([DecisionTreeRegressor().fit([[0], [0]], [0, 2]).tree_])
    assert_array_equal(pruning_path(tree), [[0], [1]])
    assert_array_equal(prune(tree, 1.0).nodes, tree.nodes)
