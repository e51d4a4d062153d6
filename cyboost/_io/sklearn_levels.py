"""Categories to and from scikit-learn, whose trees and forests split them by sets since 1.10."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.columns import Column
from cyboost._data.levels import Level, as_level, meaning
from cyboost._data.schema import Schema
from cyboost._model.level_splits import goes_left, with_sets
from cyboost._model.level_tables import BY_HASH
from cyboost._model.sklearn_trees import BITSET_SPLIT, HASH_SPLIT, N_BITS, trees_from_sklearn
from cyboost._model.trees import Trees, join_trees


def read_schema(schema: Schema, encoders: Sequence[Any]) -> Schema:
    """Add the levels that any of these trees or forests has seen, in the order of their codes."""
    levels: dict[int, dict[Level | None, None]] = {}
    for encoder in encoders:
        for feature, own in _levels_of(encoder).items():
            levels.setdefault(feature, {}).update(dict.fromkeys(own))
    return replace(schema, columns={j: Column("category", list(own)) for j, own in levels.items()})


def read_trees(estimators: Sequence[Any], schema: Schema) -> Trees:
    """Of trees that each numbered the levels in their own way, as those of AdaBoost do."""
    if not schema.columns:
        return trees_from_sklearn([estimator.tree_ for estimator in estimators])
    parts = []
    for estimator in estimators:
        tree = trees_from_sklearn([estimator.tree_])
        for feature, levels in _levels_of(estimator).items():
            if levels != (wanted := schema.columns[feature].levels):
                splits = np.flatnonzero(tree.nodes["feature"] == feature)
                codes = list(map(Column("category", levels).encode_value, wanted))
                tree = with_sets(tree, splits, goes_left(tree, splits, np.array(codes)))
        parts.append(tree)
    return join_trees(parts)


def _levels_of(estimator: Any) -> dict[int, list[Level | None]]:
    if getattr(estimator, "is_categorical_", None) is None:
        return {}
    features = np.flatnonzero(estimator.is_categorical_).tolist()
    found = zip(features, estimator._categorical_encoder.categories_, strict=True)
    counts = estimator._categorical_counts  # they leave out NaN, which comes last
    return {j: [as_level(value) for value in values[: counts[j]]] for j, values in found}


def find_obstacle(column: Column, trees: Trees, feature: int) -> str | None:
    """Why scikit-learn's trees could not split this category as these do, if they could not."""
    levels = [level for level in column.levels if level is not None]
    if len({isinstance(level, str) for level in levels}) > 1:
        return "has both text and numbers for levels, which scikit-learn cannot sort"
    if any(isinstance(meaning(level), tuple) for level in levels):
        return "has times or intervals for levels, which cyboost keeps only as text"
    kinds = trees.nodes["table"][trees.nodes["feature"] == feature]
    if len(levels) > N_BITS and len(kinds) and not _keeps_hashes(column, kinds):
        return f"has {len(levels):,} levels, and scikit-learn's sets hold {N_BITS}"
    return None


def give_encoder(twin: Any, schema: Schema) -> None:
    """Have a tree or forest number the levels as if it had seen them all."""
    import pandas

    columns = {j: column for j, column in schema.columns.items() if column.kind == "category"}
    n_rows = max(1, *(len(column.levels) for column in columns.values()))
    sample = pandas.DataFrame(np.zeros((n_rows, schema.n_features)), columns=schema.names)
    for feature, column in columns.items():
        sample.isetitem(feature, list(islice(cycle(_sorted_levels(column) or [np.nan]), n_rows)))
    twin.categorical_features = list(columns)
    twin.is_categorical_ = np.isin(np.arange(schema.n_features), list(columns))
    twin._preprocess_X(sample, reset=True)


def write_sets(nodes: NDArray[np.void], tree: Trees, schema: Schema) -> NDArray[np.intp]:
    """Complete scikit-learn's `nodes`. Return the levels of each feature that they split, or -1."""
    n_levels = np.full(schema.n_features, -1, np.intp)
    for feature, column in schema.columns.items():
        splits = np.flatnonzero(tree.nodes["feature"] == feature)
        if column.kind != "category" or not len(splits):
            continue
        if _keeps_hashes(column, tree.nodes["table"][splits]):
            nodes["split_kind"][splits] = HASH_SPLIT
            nodes["left_cat_bitset"][splits, 0] = tree.nodes["threshold"][splits]
        else:
            values = [*_sorted_levels(column), None]
            is_left = goes_left(tree, splits, np.array(list(map(column.encode_value, values))))
            bits = np.pad(is_left[:, :-1], ((0, 0), (0, N_BITS + 1 - len(values))))
            nodes["left_cat_bitset"][splits] = np.packbits(bits, 1, "little").view("<u4")
            nodes["split_kind"][splits] = BITSET_SPLIT
            nodes["missing_go_to_left"][splits] = is_left[:, -1]
        nodes["threshold"][splits], n_levels[feature] = -np.inf, len(_sorted_levels(column))
    return n_levels


def _sorted_levels(column: Column) -> list[Any]:
    levels: list[Any] = [level for level in column.levels if level is not None]
    return sorted(levels)


def _keeps_hashes(column: Column, kinds: NDArray[np.int32]) -> bool:
    """Whether the splits are scikit-learn's own, on the codes that it would give the levels."""
    return bool((kinds == BY_HASH).all()) and column.levels == _sorted_levels(column)
