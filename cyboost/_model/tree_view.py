"""One tree under the names of scikit-learn's `tree_`."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_matrix

from cyboost._model import paths
from cyboost._model.importances import feature_importances, impurity_decreases
from cyboost._model.level_splits import goes_left
from cyboost._model.trees import NO_CHILD, Trees
from cyboost._types import Floats

if TYPE_CHECKING:
    from cyboost._data.schema import Schema


def _read_only(array: NDArray[Any], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    view = np.asarray(array, dtype).view()
    view.flags.writeable = False
    return view


class TreeView:
    """The structure of a fitted tree, as read-only arrays with an entry for each node.

    This is what a tree's `tree_` holds, under scikit-learn's names. Node 0 is the root. For a split
    on a categorical feature, ask `left_categories` in place of `threshold`.

    Attributes
    ----------
    children_left : ndarray of shape (node_count,)
        Each node's left child, or -1 at a leaf.
    children_right : ndarray of shape (node_count,)
        Each node's right child, or -1 at a leaf.
    feature : ndarray of shape (node_count,)
        The feature on which each node splits, or -2 at a leaf.
    threshold : ndarray of shape (node_count,)
        The largest value of the feature that goes left, or -2 at a leaf.
    missing_go_to_left : ndarray of shape (node_count,)
        1 where a missing value, or a level that `fit` did not see, goes left.
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        The prediction at each node: a number, or the fraction of each class.
    impurity : ndarray of shape (node_count,)
        The impurity of the training rows that reached each node.
    n_node_samples : ndarray of shape (node_count,)
        The number of training rows that reached each node, however often each was drawn.
    weighted_n_node_samples : ndarray of shape (node_count,)
        The weight of the training rows that reached each node.
    n_classes : ndarray of shape (n_outputs,)
        The number of classes of each output, which is 1 in a regression.
    max_depth : int
        The most splits between the root and a leaf.
    n_leaves : int
        The number of leaves.
    node_count : int
        The number of nodes, leaves included.
    capacity : int
        The same as `node_count`.
    n_features : int
        The number of columns of X.
    n_outputs : int
        The number of columns of y.
    max_n_classes : int
        The largest of `n_classes`.

    Examples
    --------
    >>> from cyboost import DecisionTreeRegressor
    >>> nodes = DecisionTreeRegressor().fit([[1], [2], [8], [9]], [1, 1, 10, 10]).tree_
    >>> nodes.children_left.tolist(), nodes.threshold.tolist()
    ([1, -1, -1], [5.0, -2.0, -2.0])
    """

    def __init__(self, trees: Trees, schema: "Schema", n_classes: tuple[int, ...] | None) -> None:
        self._trees = trees
        self._schema = schema
        self._n_classes = n_classes
        self.n_features = schema.n_features
        self.n_outputs, self.max_n_classes = trees.n_outputs, trees.n_classes
        self.capacity = self.node_count = len(trees.nodes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out the cached arrays, which would come back writable."""
        return TreeView, (self._trees, self._schema, self._n_classes)

    @cached_property
    def children_left(self) -> NDArray[np.intp]:
        """Each node's left child, or -1 at a leaf."""
        return _read_only(self._trees.nodes["left"], np.intp)

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        """Each node's right child, or -1 at a leaf."""
        return _read_only(self._trees.nodes["right"], np.intp)

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        """The feature on which each node splits, or -2 at a leaf."""
        return _read_only(self._trees.nodes["feature"], np.intp)

    @cached_property
    def threshold(self) -> Floats:
        """The largest value of the feature that goes left, or -2 at a leaf."""
        return _read_only(self._trees.nodes["threshold"])

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        """1 where a missing value, or a level that `fit` did not see, goes left."""
        return _read_only(self._trees.nodes["missing_left"], np.uint8)

    @cached_property
    def impurity(self) -> Floats:
        """The impurity of the training rows that reached each node."""
        return _read_only(self._trees.nodes["impurity"])

    @cached_property
    def n_node_samples(self) -> NDArray[np.intp]:
        """The number of training rows that reached each node, however often each was drawn."""
        return _read_only(self._trees.nodes["n_samples"], np.intp)

    @cached_property
    def weighted_n_node_samples(self) -> Floats:
        """The weight of the training rows that reached each node."""
        return _read_only(self._trees.nodes["weight"])

    @cached_property
    def value(self) -> Floats:
        """The prediction at each node: a number, or the fraction of each class."""
        return _read_only(self._trees.values)

    @cached_property
    def n_classes(self) -> NDArray[np.intp]:
        """The number of classes of each output, which is 1 in a regression."""
        return _read_only(np.array(self._n_classes or [1] * self.n_outputs), np.intp)

    @cached_property
    def max_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return int(paths.depths_of(self._trees.nodes).max())

    @cached_property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return int(np.count_nonzero(self._trees.nodes["left"] == NO_CHILD))

    def left_categories(self, node: int) -> NDArray[np.object_]:
        """List the levels that a split on a categorical feature sends to its left child.

        Parameters
        ----------
        node : int
            The number of the node.

        Returns
        -------
        levels : ndarray of objects
            A part of that feature's `categories_`, in which None is a missing value.

        Raises
        ------
        ValueError
            If the node does not split on a categorical feature.
        """
        feature = int(self.feature[node])
        column = self._schema.column(feature)
        if column.kind != "category":
            raise ValueError(f"Node {node} does not split on a categorical feature.")
        is_left = goes_left(self._trees, node % self.node_count, column.ranks)
        return np.array(column.levels, object)[is_left]

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row reaches.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to send down the tree.

        Returns
        -------
        leaves : ndarray of shape (n_samples,)
            Node numbers.
        """
        return paths.leaves_of(self._trees, self._schema.encode(X, "tree_")).astype(np.intp)

    def predict(self, X: Any) -> Floats:
        """Look up the `value` of each row's leaf.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to send down the tree.

        Returns
        -------
        values : ndarray of shape (n_samples, n_outputs, max_n_classes)
            With a single output, there is no axis of outputs.
        """
        values = self._trees.values[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> csr_matrix:
        """Find the nodes that each row passes.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to send down the tree.

        Returns
        -------
        indicator : sparse matrix of shape (n_samples, node_count)
            A 1 for each node from the root to the row's leaf.
        """
        return paths.decision_path(self._trees, self.apply(X)[None])

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """Add up the impurity that the splits on each feature removed.

        Parameters
        ----------
        normalize : bool, default=True
            Whether to give fractions of the total. If not, the decreases are per unit of the root's
            weight.

        Returns
        -------
        importances : ndarray of shape (n_features,)
            Each feature's decrease in impurity.
        """
        if normalize:
            return feature_importances(self._trees, self.n_features)
        return impurity_decreases(self._trees.nodes, self.n_features)
