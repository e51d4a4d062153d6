"""A sum of stumps, regrouped as one table of values for each feature."""

import numpy as np
from numpy.typing import NDArray

from cyboost._data.limits import MAX_LEVELS
from cyboost._kernels.predict import flatten
from cyboost._model.level_splits import goes_left
from cyboost._model.level_tables import BY_HASH, BY_VALUE, MAX_SET_LEVELS
from cyboost._model.paths import leaves_of
from cyboost._model.trees import NODE, Trees, join_trees
from cyboost._types import Floats, Nodes


def are_stumps(trees: Trees) -> bool:
    """Whether no tree has two splits, and some have one. Those by a hash make no table."""
    return bool(np.diff(trees.offsets).max() == 3) and BY_HASH not in trees.nodes["table"]


def as_tables(trees: Trees, leaf_values: Floats) -> tuple[Trees, Floats]:
    """Trees and leaf values with the same sum, in which each feature has one search tree."""
    roots = trees.offsets[:-1]
    has_split = np.diff(trees.offsets) > 1
    constant = leaf_values[roots[~has_split]].sum(axis=0)
    roots = roots[has_split]
    features = trees.nodes["feature"][roots]
    nominal = np.unique(features[trees.nodes["table"][roots] != BY_VALUE])
    parts = [_by_code(trees, roots[features == each], leaf_values) for each in nominal]
    if len(roots := roots[~np.isin(features, nominal)]):
        stumps = trees.nodes.take(roots)
        sides = (leaf_values.take(roots + stumps[side], axis=0) for side in ("left", "right"))
        parts.append(_merge(stumps, *sides))
    tables = join_trees(parts)
    values = tables.values[:, 0]
    values[: tables.offsets[1]] += constant
    return Trees(tables.nodes, values[:, None], tables.offsets), values


def _merge(stumps: Nodes, lefts: Floats, rights: Floats) -> Trees:
    """A search tree for each feature, from stumps that split by value."""
    order = np.lexsort((stumps["threshold"], stumps["feature"]))
    stumps = stumps.take(order)
    groups = np.flatnonzero(np.diff(stumps["feature"], prepend=-1, append=-1)).astype(np.int64)
    offsets = 2 * groups + 3 * np.arange(len(groups))
    nodes, values = np.empty(offsets[-1], NODE), np.zeros((offsets[-1], lefts.shape[1]))
    flatten.merge_stumps(stumps, lefts[order], rights[order], groups, nodes, values)
    return Trees(nodes, values[:, None], offsets)


def _by_code(trees: Trees, roots: NDArray[np.int64], leaf_values: Floats) -> Trees:
    """The search tree of one nominal feature, with a leaf for each run of codes that sum alike."""
    stumps = trees.nodes.take(roots)
    thresholds = stumps["threshold"][stumps["table"] == BY_VALUE]
    sizes = np.diff(trees.tables.starts)[stumps["table"][stumps["table"] > 0] - 1]
    last = int(np.r_[MAX_SET_LEVELS, sizes, thresholds[thresholds < MAX_LEVELS] + 1].max())
    codes = np.append(np.arange(last + 1), np.nan)  # all higher ones go like the last
    sums = np.zeros((len(codes), leaf_values.shape[1]))
    for root, stump in zip(roots, stumps, strict=True):
        children = np.where(goes_left(trees, root, codes), stump["left"], stump["right"])
        sums += leaf_values[root + children]
    ends = np.flatnonzero(np.append((sums[:-2] != sums[1:-1]).any(axis=1), True))
    steps = np.zeros(len(ends), NODE)
    steps["feature"], steps["threshold"] = stumps["feature"][0], ends + 0.5
    tree = _merge(steps, *np.zeros((2, len(steps), sums.shape[1])))
    probes = np.append(codes, last + 1)
    rows = np.broadcast_to(probes[:, None], (len(probes), stumps["feature"][0] + 1))
    tree.values[leaves_of(tree, rows), 0] = np.vstack([sums, sums[-2]])
    return tree
