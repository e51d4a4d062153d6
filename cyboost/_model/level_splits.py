"""Splits on categories, in terms of their levels."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cyboost._data.schema import Schema
from cyboost._model.level_tables import BY_VALUE, LevelTables
from cyboost._model.paths import leaves_of
from cyboost._model.trees import NO_CHILD, Trees, copy_nodes
from cyboost._types import Floats


def goes_left(trees: Trees, node: int, values: Floats) -> NDArray[np.bool_]:
    """Which values of its feature a split sends left. `node` counts through all the trees."""
    stump = np.repeat(trees.nodes[node : node + 1], 3)
    stump["left"], stump["right"], stump["feature"] = (1, NO_CHILD, NO_CHILD), 2, 0
    tree = Trees.single(stump, np.empty((3, 0, 0)), trees.tables)
    is_left: NDArray[np.bool_] = leaves_of(tree, np.asarray(values, float)[:, None]) == 1
    return is_left


def hide_new_levels(trees: Trees, before: Schema, after: Schema) -> Trees:
    """The trees of an earlier fit, for a schema with more levels, which they must take as unknown.

    Sets and tables do. A threshold on the codes gets a table that maps each old code to itself.
    """
    sizes = {
        feature: len(column.levels)
        for feature, column in before.nominal.items()
        if len(column.levels) < len(after.columns[feature].levels)
    }
    if not sizes:
        return trees
    nodes, old = copy_nodes(trees.nodes), trees.tables
    for number, feature in enumerate(sizes, len(old) + 1):
        nodes["table"][(nodes["feature"] == feature) & (nodes["table"] == BY_VALUE)] = number
    scores = np.concatenate([old.scores, *map(np.arange, sizes.values())], dtype=np.int32)
    starts = np.append(old.starts, old.starts[-1] + np.cumsum([*sizes.values()]))
    return replace(trees, nodes=nodes, tables=LevelTables(scores, starts))
