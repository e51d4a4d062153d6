"""Shapley values of a sum of trees."""

from functools import lru_cache

import numpy as np
from scipy.special import roots_legendre

from cyboost._kernels.inspect import tree_shap
from cyboost._model.paths import STEPS_PER_THREAD, depths_of, each_tree
from cyboost._model.sparse_values import NodeValues
from cyboost._model.trees import Trees
from cyboost._threads import Workers
from cyboost._types import Floats, Matrix


@lru_cache(maxsize=64)
def _quadrature(n_points: int) -> tuple[Floats, Floats]:
    """Points and weights on (0, 1) that integrate a polynomial of degree under 2 * n_points."""
    points, weights = roots_legendre(n_points)
    return (points + 1) / 2, weights / 2


def shapley_values(
    trees: Trees, leaf_values: NodeValues, X: Matrix, n_threads: int = 1
) -> tuple[Floats, Floats]:
    """Split the sum of `leaf_values` (nodes, width) into contributions and an expected value.

    Their shapes are (rows, features, width) and (width,).
    """
    n_rows, n_features = X.shape
    contributions = np.zeros((n_rows, n_features, leaf_values.shape[1]))
    expected = np.zeros(leaf_values.shape[1])
    depths = [int(depths_of(nodes).max()) for nodes in each_tree(trees)]

    def explain(start: int, stop: int) -> None:
        for index, depth in enumerate(depths):
            tree = trees.only(index)
            values = np.ascontiguousarray(leaf_values[slice(*trees.offsets[index : index + 2])])
            if start == 0:
                tree_shap.add_expectation(tree.nodes, values, expected)
            if depth:
                rule = _quadrature((min(depth, n_features) + 1) // 2)
                explainer = tree_shap.Explainer(tree, values, depth, *rule, max(stop - start, 1))
                explainer.add_to(contributions, X, start, stop, workers.checkpoint)
            workers.checkpoint()

    with Workers(min(n_threads, 1 + n_rows * len(trees.nodes) // STEPS_PER_THREAD)) as workers:
        workers.map_slices(explain, n_rows)
    return contributions, expected
