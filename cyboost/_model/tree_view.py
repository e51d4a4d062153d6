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

    Attributes
    ----------
    children_left, children_right : ndarray of shape (node_count,)
        A node's children, or -1 at a leaf. Node 0 is the root.
    feature, threshold : ndarray of shape (node_count,)
        A row goes left if its value of the feature is at most the threshold. Both are -2 at a
        leaf. For a categorical feature, ask `left_categories` instead.
    missing_go_to_left : ndarray of shape (node_count,)
        1 where a missing value, or a level that `fit` did not see, goes left.
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        The prediction at a node: a number, or the fraction of each class.
    impurity, n_node_samples, weighted_n_node_samples : ndarray of shape (node_count,)
        The impurity, number and weight of the training rows that reached a node.
    node_count, capacity, n_leaves, max_depth, n_features, n_outputs, max_n_classes : int
        The sizes of the tree. `capacity` equals `node_count`.
    n_classes : ndarray of shape (n_outputs,)
        The classes of each output; ones in a regression.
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
        return _read_only(self._trees.nodes["left"], np.intp)

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        return _read_only(self._trees.nodes["right"], np.intp)

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        return _read_only(self._trees.nodes["feature"], np.intp)

    @cached_property
    def threshold(self) -> Floats:
        return _read_only(self._trees.nodes["threshold"])

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        return _read_only(self._trees.nodes["missing_left"], np.uint8)

    @cached_property
    def impurity(self) -> Floats:
        return _read_only(self._trees.nodes["impurity"])

    @cached_property
    def n_node_samples(self) -> NDArray[np.intp]:
        return _read_only(self._trees.nodes["n_samples"], np.intp)

    @cached_property
    def weighted_n_node_samples(self) -> Floats:
        return _read_only(self._trees.nodes["weight"])

    @cached_property
    def value(self) -> Floats:
        return _read_only(self._trees.values)

    @cached_property
    def n_classes(self) -> NDArray[np.intp]:
        return _read_only(np.array(self._n_classes or [1] * self.n_outputs), np.intp)

    @cached_property
    def max_depth(self) -> int:
        return int(paths.depths_of(self._trees.nodes).max())

    @cached_property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self._trees.nodes["left"] == NO_CHILD))

    def left_categories(self, node: int) -> NDArray[np.object_]:
        """Return the levels that a split on a categorical feature sends to its left child."""
        feature = int(self.feature[node])
        column = self._schema.column(feature)
        if column.kind != "category":
            raise ValueError(f"Node {node} does not split on a categorical feature.")
        is_left = goes_left(self._trees, node % self.node_count, column.ranks)
        return np.array(column.levels, object)[is_left]

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Return the leaf that each row reaches."""
        return paths.leaves_of(self._trees, self._schema.encode(X, "tree_")).astype(np.intp)

    def predict(self, X: Any) -> Floats:
        """Return the `value` of each row's leaf, without the axis of outputs if there is one."""
        values = self._trees.values[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> csr_matrix:
        """Return a sparse matrix that marks the nodes which each row visits."""
        return paths.decision_path(self._trees, self.apply(X)[None])

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """Return the decrease in impurity due to each feature, as fractions if `normalize`."""
        if normalize:
            return feature_importances(self._trees, self.n_features)
        return impurity_decreases(self._trees.nodes, self.n_features)
