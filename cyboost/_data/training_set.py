"""The one way in for a fit's X, y, weights and groups."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import sparray

from cyboost._data.categories import LevelCounts
from cyboost._data.cells import Cells, as_coded
from cyboost._data.columns import NUMBER, Column
from cyboost._data.dense import Mask, round_and_find_wide
from cyboost._data.frames import Frame
from cyboost._data.groups import read_groups
from cyboost._data.inference import infer_kind, read_categorical_features
from cyboost._data.limits import MAX_ROWS, check_limit
from cyboost._data.names import describe_column, read_names
from cyboost._data.schema import Schema, encode_columns
from cyboost._data.sparse import compress, find_wide, round_sparse
from cyboost._data.tables import Grid, Table, as_table
from cyboost._data.targets import Target, read_labels, read_numbers
from cyboost._data.weights import read_weights
from cyboost._types import Floats, Indices, Matrix


@dataclass(frozen=True)
class TrainingSet:
    """Checked input. X is CSC, a Fortran-ordered copy, or the caller's own float32 array."""

    X: Matrix
    target: Target
    weights: Floats | None
    schema: Schema
    groups: Indices | None = None


def read_training_set(
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    classification: bool,
    multi_output: bool,
    categorical_features: Any,
    owner: str,
    schema: Schema | None = None,
    learn_levels: bool = True,
    counts: bool = False,
    groups: Any = None,
) -> TrainingSet:
    """Check and encode a fit's input.

    Given the `schema` of an earlier fit, X must follow it, but may add levels if `learn_levels`.
    """
    table = as_table(X)
    n_rows = table.shape[0]
    check_limit(n_rows, MAX_ROWS, "X", "rows")
    if classification:
        target = read_labels(y, n_rows, multi_output=multi_output)
    else:
        target = read_numbers(y, n_rows, multi_output=multi_output, counts=counts)
    weights = read_weights(sample_weight, n_rows)
    groups = read_groups(groups, n_rows, weights)
    has_weight = np.ones(n_rows, bool) if weights is None else weights > 0
    if schema is not None:
        table = schema.align(table, owner, exactly=True)
        if learn_levels and isinstance(table, Grid | Frame):
            schema = _add_levels(schema, table, has_weight, groups)
        matrix = schema.encode_aligned(table, owner, training=True)
    elif isinstance(table, Grid | Frame):
        matrix, schema = _read_table(table, categorical_features, has_weight, groups)
    else:
        matrix, schema = _read_sparse(table, categorical_features)
    return TrainingSet(matrix, target, weights, schema, groups)


def _add_levels(schema: Schema, table: Table, has_weight: Mask, groups: Indices | None) -> Schema:
    columns = dict(schema.columns)
    for feature in (j for j, column in schema.columns.items() if column.kind == "category"):
        cells = next(table.take_columns([feature]).columns())
        holder = describe_column(feature, schema.names)
        counts = LevelCounts.of(cells, has_weight, True, holder, groups)
        columns[feature] = counts.learn_column(holder, columns[feature])
    return replace(schema, columns=columns)


def _read_sparse(X: sparray, categorical_features: Any) -> tuple[Matrix, Schema]:
    chosen = read_categorical_features(categorical_features, X.shape[1], None)
    if chosen is not None and chosen.any():
        raise ValueError(
            "categorical_features names columns of a sparse X, which can hold only numbers. Pass "
            "a dense array or a data frame."
        )
    return _read_entries(X, None)


def _read_entries(X: sparray, labels: list[Any] | None) -> tuple[Matrix, Schema]:
    X = compress(X, "csc", read_names(labels))
    wide = find_wide(X)
    return round_sparse(X, wide), Schema.of(labels, wide)


def _read_table(
    table: Table, categorical_features: Any, has_weight: Mask, groups: Indices | None
) -> tuple[Matrix, Schema]:
    names = read_names(table.labels)
    chosen = read_categorical_features(categorical_features, table.shape[1], names)
    columns: dict[int, Column] = {}
    numbers = table.numbers() if chosen is None or not chosen.any() else None
    if numbers is None:
        numbers, columns = _learn_columns(table, names, chosen, has_weight, groups)
    elif not isinstance(numbers, np.ndarray):
        return _read_entries(numbers, table.labels)
    matrix, wide = round_and_find_wide(numbers, names)
    return matrix, Schema.of(table.labels, wide, columns)


def _learn_columns(
    table: Table,
    names: list[str] | None,
    chosen: Mask | None,
    has_weight: Mask,
    groups: Indices | None,
) -> tuple[NDArray[np.float64], dict[int, Column]]:
    columns = {}

    def learn_each() -> Iterator[tuple[Column, Cells]]:  # so that one is taken apart at a time
        for feature, cells in enumerate(table.columns()):
            holder = describe_column(feature, names)
            categorical = None if chosen is None else bool(chosen[feature])
            kind = infer_kind(cells, categorical)
            column = NUMBER if kind == "number" else Column(kind)
            if kind == "category":
                cells = as_coded(cells)
                counts = LevelCounts.of(cells, has_weight, chosen is not None, holder, groups)
                column = counts.learn_column(holder)
            if column is not NUMBER:
                columns[feature] = column
            yield column, cells

    return encode_columns(learn_each(), table.shape, names), columns
