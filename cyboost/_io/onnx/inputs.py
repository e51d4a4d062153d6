"""The part of the graph that does what `Schema.encode` does."""

from typing import Any

import numpy as np
from onnx import numpy_helper

from cyboost._data.names import describe_column
from cyboost._data.schema import Schema
from cyboost._io.onnx.graph import Graph, Matrix

_MISSING_INT64 = -(2**63)


def has_categories(schema: Schema) -> bool:
    return any(column.kind == "category" for column in schema.columns.values())


def matrix_dtype(schema: Schema) -> type:
    return np.float64 if schema.wide.any() else np.float32


def column_dtype(schema: Schema, feature: int) -> type:
    """The type of a column's own input; `object` is text."""
    column = schema.column(feature)
    if column.kind != "category":
        return np.float64 if schema.wide[feature] else np.float32
    levels = [level for level in column.levels if level is not None]
    only_ids = column.has_ids and not levels  # whose type is not kept; most ids are text
    if only_ids or any(isinstance(level, str) for level in levels):
        return object
    if not any(isinstance(level, int) and abs(level) > 2**53 for level in levels):
        return np.float64  # which leaves NaN for a missing value
    fit_int64 = (isinstance(level, int) and -(2**63) <= level < 2**63 for level in levels)
    return np.int64 if all(fit_int64) else object


def encode_matrix(graph: Graph, schema: Schema, matrix: str) -> Matrix:
    """Round to float32 all but the wide columns of a matrix of any numbers."""
    encoded = graph.cast(matrix, np.float32)
    if schema.wide.any():
        exact = graph.cast(matrix, np.float64)
        encoded = graph.add("Where", schema.wide, exact, graph.cast(encoded, np.float64))
    return _describe(encoded, schema)


def encode_columns(graph: Graph, schema: Schema, columns: list[str]) -> Matrix:
    """The same from a (rows, 1) input for each column, with categories replaced by their ranks."""
    numbers = []
    for feature, source in enumerate(columns):
        if schema.column(feature).kind == "category":
            source = _rank_levels(graph, schema, feature, source)
        elif not schema.wide[feature]:
            source = graph.cast(source, np.float32)
        numbers.append(graph.cast(source, matrix_dtype(schema)))
    return _describe(graph.add("Concat", *numbers, axis=1), schema)


def _describe(name: str, schema: Schema) -> Matrix:
    n_levels = {j: len(column.levels) for j, column in schema.columns.items() if column.is_nominal}
    return Matrix(name, matrix_dtype(schema), schema.n_features, n_levels)


def _rank_levels(graph: Graph, schema: Schema, feature: int, source: str) -> str:
    column, dtype = schema.column(feature), column_dtype(schema, feature)
    rank_of: dict[Any, float] = dict(zip(column.levels, column.ranks, strict=True))
    missing = rank_of.pop(None, np.nan)
    if dtype is object:
        by_text = {str(level): rank for level, rank in rank_of.items()}
        if len(by_text) < len(rank_of):
            raise ValueError(
                f"{describe_column(feature, schema.names)} has a number and a text that are "
                "spelled alike. ONNX cannot express that, for an input has one type. Make the "
                "levels all text before fitting."
            )
        return _look_up(graph, source, "keys_strings", {"": missing} | by_text)
    source = graph.cast(source, dtype)
    if dtype is np.int64:
        return _look_up(graph, source, "keys_int64s", {_MISSING_INT64: missing} | rank_of)
    if not rank_of:  # a table must have a key
        ranks = graph.add("Mul", graph.cast(source, np.float32), np.float32(np.nan))
    elif all(isinstance(level, int) for level in rank_of):
        whole, by_int = graph.cast(source, np.int64), {int(x): rank_of[x] for x in rank_of}
        ranks = _look_up(graph, whole, "keys_int64s", by_int)
        is_whole = graph.add("Equal", graph.cast(whole, dtype), source)
        ranks = graph.add("Where", is_whole, ranks, np.float32(np.nan))
    else:
        tables = {"keys": [*rank_of], "values": [*rank_of.values()], "default": [np.nan]}
        tensors = {
            f"{role}_tensor": numpy_helper.from_array(np.array(entries, np.float64))
            for role, entries in tables.items()
        }
        ranks = graph.cast(graph.add_ml("LabelEncoder", 4, source, **tensors), np.float32)
    return graph.add("Where", graph.add("IsNaN", source), np.float32(missing), ranks)


def _look_up(graph: Graph, source: str, keys_name: str, rank_of: dict[Any, float]) -> str:
    table = {keys_name: [*rank_of], "values_floats": [*rank_of.values()]}
    return graph.add_ml("LabelEncoder", 2, source, default_float=np.nan, **table)
