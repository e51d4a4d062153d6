"""Writes a tree into scikit-learn's `Tree`, which has no public way in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.tree._tree import NODE_DTYPE

from cyboost._model.paths import depths_of
from cyboost._model.trees import NO_CHILD, Trees

KNOWS_CATEGORIES = "split_kind" in NODE_DTYPE.names  # since scikit-learn 1.10
# The fields of scikit-learn's node, with ours for each.
_FIELDS = {
    "left_child": "left",
    "right_child": "right",
    "feature": "feature",
    "threshold": "threshold",
    "impurity": "impurity",
    "n_node_samples": "n_samples",
    "weighted_n_node_samples": "weight",
    "missing_go_to_left": "missing_left",
}


def sklearn_nodes(tree: Trees) -> NDArray[np.void]:
    """One tree's nodes in scikit-learn's form, with every split taken for a threshold."""
    nodes = np.zeros(len(tree.nodes), NODE_DTYPE)
    for theirs, ours in _FIELDS.items():
        nodes[theirs] = tree.nodes[ours]
    if KNOWS_CATEGORIES:
        nodes["split_kind"] = np.where(tree.nodes["left"] == NO_CHILD, -1, 0)  # leaf or numeric
    return nodes


def fill_tree(theirs: Any, tree: Trees, nodes: NDArray[np.void] | None = None) -> None:
    """Copy the tree in. Given `nodes` stand for its `sklearn_nodes`."""
    theirs.__setstate__(
        {
            "max_depth": int(depths_of(tree.nodes).max()),
            "node_count": len(tree.nodes),
            "nodes": sklearn_nodes(tree) if nodes is None else nodes,
            "values": np.ascontiguousarray(tree.values),
        }
    )
