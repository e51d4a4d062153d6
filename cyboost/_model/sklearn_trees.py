"""Reads scikit-learn's fitted trees into the model's own format."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cyboost._model.trees import NO_CHILD, NODE, Trees

ARRAY_NAMES = {
    "left": "children_left",
    "right": "children_right",
    "feature": "feature",
    "missing_left": "missing_go_to_left",
    "threshold": "threshold",
    "impurity": "impurity",
    "weight": "weighted_n_node_samples",
    "n_samples": "n_node_samples",
}


def trees_from_sklearn(trees: Sequence[Any]) -> Trees:
    """Copy `tree_` objects, which must agree in their outputs and classes."""
    offsets = np.cumsum([0, *(tree.node_count for tree in trees)], dtype=np.int64)
    nodes = np.zeros(offsets[-1], NODE)
    for tree, start in zip(trees, offsets, strict=False):
        part = nodes[start : start + tree.node_count]
        for field, name in ARRAY_NAMES.items():
            part[field] = getattr(tree, name)
        # scikit-learn leaves this byte of a leaf uninitialised.
        part["missing_left"] = (part["missing_left"] != 0) & (part["left"] != NO_CHILD)
    return Trees(nodes, np.concatenate([tree.value for tree in trees]), offsets)
