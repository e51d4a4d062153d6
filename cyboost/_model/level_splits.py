"""Splits on categories, in terms of their levels."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cyboost._data.schema import Schema
from cyboost._kernels.predict import apply_tree
from cyboost._model.level_tables import BY_HASH, BY_SET, BY_VALUE, MAX_SET_LEVELS
from cyboost._model.packed_trees import AnyTrees, unpack
from cyboost._model.trees import Trees, copy_nodes

Earlier = TypeVar("Earlier", bound=AnyTrees)


def goes_left(trees: Trees, splits: ArrayLike, values: ArrayLike) -> NDArray[np.bool_]:
    """Which values of its feature a split sends left, or each of several, counted in all trees."""
    listed, values = np.array(splits, np.intp, ndmin=1), np.ascontiguousarray(values, float)
    return apply_tree.route_values(trees, listed, values).reshape(*np.shape(splits), len(values))


def with_sets(trees: Trees, splits: NDArray[np.intp], is_left: NDArray[np.bool_]) -> Trees:
    """The trees, with these splits sending left the codes that `is_left` (splits, codes) marks."""
    nodes, tables, n_codes = copy_nodes(trees.nodes), trees.tables, is_left.shape[1]
    if n_codes <= MAX_SET_LEVELS:
        unknown = nodes["missing_left"][splits] * np.int64(2**MAX_SET_LEVELS - 2**n_codes)
        nodes["table"][splits] = BY_SET
        nodes["threshold"][splits] = is_left @ 2 ** np.arange(n_codes, dtype=np.int64) + unknown
    else:
        nodes["table"][splits] = len(tables) + 1 + np.arange(len(splits))
        nodes["threshold"][splits] = 0.5
        tables = tables.followed_by((~is_left).astype(np.int32))
    return replace(trees, nodes=nodes, tables=tables)


def hide_new_levels(trees: Earlier, before: Schema, after: Schema) -> Earlier | Trees:
    """The trees of an earlier fit, for a schema with more levels, which they must take as unknown.

    Sets and tables do, so a hash becomes one of those. A threshold on the codes gets a table that
    maps each old code to itself.
    """
    sizes = {
        feature: len(column.levels)
        for feature, column in before.nominal.items()
        if len(column.levels) < len(after.columns[feature].levels)
    }
    return _hide_levels_from(unpack(trees), sizes) if sizes else trees


def _hide_levels_from(trees: Trees, sizes: dict[int, int]) -> Trees:
    for feature, size in sizes.items():
        hashed = np.flatnonzero(
            (trees.nodes["feature"] == feature) & (trees.nodes["table"] == BY_HASH)
        )
        if len(hashed):
            trees = with_sets(trees, hashed, goes_left(trees, hashed, np.arange(size)))
    nodes = copy_nodes(trees.nodes)
    for number, feature in enumerate(sizes, len(trees.tables) + 1):
        nodes["table"][(nodes["feature"] == feature) & (nodes["table"] == BY_VALUE)] = number
    tables = trees.tables.followed_by([np.arange(n, dtype=np.int32) for n in sizes.values()])
    return replace(trees, nodes=nodes, tables=tables)
