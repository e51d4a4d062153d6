"""A sum of stumps, regrouped as one table of values for each feature."""

import numpy as np

from cyboost._kernels.predict import flatten
from cyboost._model.trees import NODE, Trees
from cyboost._types import Floats


def are_stumps(trees: Trees) -> bool:
    """Whether no tree has two splits, and some have one."""
    return bool(np.diff(trees.offsets).max() == 3)


def as_tables(trees: Trees, leaf_values: Floats) -> tuple[Trees, Floats]:
    """Trees and leaf values with the same sum, in which each feature has one search tree."""
    roots = trees.offsets[:-1]
    has_split = np.diff(trees.offsets) > 1
    constant = leaf_values[roots[~has_split]].sum(axis=0)
    roots = roots[has_split]
    roots = roots[np.lexsort((trees.nodes["threshold"][roots], trees.nodes["feature"][roots]))]
    stumps = trees.nodes.take(roots)
    groups = np.flatnonzero(np.diff(stumps["feature"], prepend=-1, append=-1)).astype(np.int64)
    offsets = 2 * groups + 3 * np.arange(len(groups))
    nodes = np.empty(offsets[-1], NODE)
    values = np.zeros((len(nodes), leaf_values.shape[1]))
    values[: offsets[1]] = constant
    lefts, rights = (leaf_values.take(roots + stumps[side], axis=0) for side in ("left", "right"))
    flatten.merge_stumps(stumps, lefts, rights, groups, nodes, values)
    return Trees(nodes, values[:, None], offsets), values
