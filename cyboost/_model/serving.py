"""Prediction from layouts derived from the trees. They are immutable, so threads may share them."""

from collections.abc import Iterator

import numpy as np

from cyboost._kernels import median
from cyboost._model.paths import each_tree, leaves_of
from cyboost._model.trees import Trees
from cyboost._types import Floats, Matrix


def _tree_outputs(trees: Trees, leaf_values: Floats, X: Matrix) -> Iterator[Floats]:
    for root, nodes in zip(trees.offsets, each_tree(trees), strict=False):
        yield leaf_values[root:].take(leaves_of(nodes, X), axis=0)


class LeafSum:
    """The sum over the trees of `leaf_values` (nodes, width) at each row's leaf.

    The sum is in tree order, unless `regroup` allows stumps to be summed feature by feature.
    """

    def __init__(self, trees: Trees, leaf_values: Floats, *, regroup: bool = False) -> None:
        self._trees = trees
        self._leaf_values = leaf_values

    def predict(self, X: Matrix, n_threads: int = 1) -> Floats:
        return np.asarray(sum(_tree_outputs(self._trees, self._leaf_values, X)))

    def staged(self, X: Matrix) -> Iterator[Floats]:
        """Yield the sum after each tree, each in a new array."""
        total = np.zeros((X.shape[0], self._leaf_values.shape[1]))
        for output in _tree_outputs(self._trees, self._leaf_values, X):
            total = total + output
            yield total.copy()


class LeafMedian:
    """The weighted median over regression trees of the value at each row's leaf."""

    def __init__(self, trees: Trees, tree_weights: Floats) -> None:
        self._trees = trees
        self._weights = np.array(tree_weights[: len(trees)], np.float64)

    def predict(self, X: Matrix, n_threads: int = 1) -> Floats:
        out = np.empty(X.shape[0])
        outputs = list(_tree_outputs(self._trees, self._trees.values[:, 0, 0], X))
        median.weighted_median(np.array(outputs), self._weights, out)
        return out

    def staged(self, X: Matrix) -> Iterator[Floats]:
        """Yield the median after each tree."""
        outputs = _tree_outputs(self._trees, self._trees.values[:, 0, 0], X)
        return median.staged_medians(outputs, self._weights)
