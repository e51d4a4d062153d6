"""Reads scikit-learn's fitted trees into the model's own format."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._model.level_splits import with_sets
from cyboost._model.level_tables import BY_HASH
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
# Since 1.10, a node has a `split_kind` and a set of so many bits.
BITSET_SPLIT, HASH_SPLIT, N_BITS = 1, 2, 256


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
    ours = Trees(nodes, np.concatenate([tree.value for tree in trees]), offsets)
    n_levels = np.max([getattr(tree, "_n_categories", -1) for tree in trees], axis=0)
    return _read_sets(ours, trees, n_levels) if (n_levels >= 0).any() else ours


def _read_sets(ours: Trees, theirs: Sequence[Any], n_levels: NDArray[np.intp]) -> Trees:
    kinds = np.concatenate([tree.split_kind for tree in theirs])
    words = np.concatenate([tree._left_cat_bitset for tree in theirs])
    by_hash = kinds == HASH_SPLIT
    ours.nodes["table"][by_hash], ours.nodes["threshold"][by_hash] = BY_HASH, words[by_hash, 0]
    for feature in np.flatnonzero(n_levels >= 0):
        splits = np.flatnonzero((kinds == BITSET_SPLIT) & (ours.nodes["feature"] == feature))
        if len(splits):
            octets = words[splits].astype("<u4").view(np.uint8)
            is_left = np.unpackbits(octets, 1, n_levels[feature], "little").view(bool)
            ours = with_sets(ours, splits, is_left)
    return ours
