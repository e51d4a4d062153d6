"""The part of the graph that does what `Schema.encode` does."""

from typing import Any

import numpy as np
from onnx import numpy_helper

from cyboost._data.names import describe_column
from cyboost._data.schema import Schema
from cyboost._io.onnx.graph import Graph, Matrix


def has_categories(schema: Schema) -> bool:
    return any(column.kind == "category" for column in schema.columns.values())


def matrix_dtype(schema: Schema) -> type:
    return np.float64 if schema.wide.any() else np.float32


def column_dtype(schema: Schema, feature: int) -> type:
    """The type of a column's own input; `object` is text."""
    column = schema.column(feature)
    if column.kind != "category":
        return np.float64 if schema.wide[feature] else np.float32
    if any(isinstance(level, str) for level in column.levels):
        return object
    if not any(isinstance(level, int) and abs(level) > 2**53 for level in column.levels):
        return np.float64  # which leaves NaN for a missing value
    fit_int64 = (isinstance(level, int) and -(2**63) <= level < 2**63 for level in column.levels)
    return np.int64 if all(fit_int64) else object


def encode_matrix(graph: Graph, schema: Schema, matrix: str) -> Matrix:
    """Round to float32 all but the wide columns of a matrix of any numbers."""
    encoded = graph.cast(matrix, np.float32)
    if schema.wide.any():
        exact = graph.cast(matrix, np.float64)
        encoded = graph.add("Where", schema.wide, exact, graph.cast(encoded, np.float64))
    return Matrix(encoded, matrix_dtype(schema), schema.n_features)


def encode_columns(graph: Graph, schema: Schema, columns: list[str]) -> Matrix:
    """The same from a (rows, 1) input for each column, with categories replaced by their ranks."""
    numbers = []
    for feature, source in enumerate(columns):
        if schema.column(feature).kind == "category":
            source = _rank_levels(graph, schema, feature, source)
        elif not schema.wide[feature]:
            source = graph.cast(source, np.float32)
        numbers.append(graph.cast(source, matrix_dtype(schema)))
    return Matrix(graph.add("Concat", *numbers, axis=1), matrix_dtype(schema), schema.n_features)


def _rank_levels(graph: Graph, schema: Schema, feature: int, source: str) -> str:
    column, dtype = schema.column(feature), column_dtype(schema, feature)
    if not column.levels:  # a table must have a key
        return graph.add("Mul", graph.cast(source, np.float32), np.float32(np.nan))
    if dtype is object:
        keys = [str(level) for level in column.levels]
        if len(set(keys)) < len(keys):
            raise ValueError(
                f"{describe_column(feature, schema.names)} has a number and a text that are "
                "spelled alike. ONNX cannot express that, for an input has one type. Make the "
                "levels all text before fitting."
            )
        return _look_up(graph, source, column.ranks, keys_strings=keys)
    source = graph.cast(source, dtype)
    if all(isinstance(level, int) for level in column.levels):
        whole = graph.cast(source, np.int64)
        ranks = _look_up(graph, whole, column.ranks, keys_int64s=list(map(int, column.levels)))
        is_whole = graph.add("Equal", graph.cast(whole, dtype), source)
        return graph.add("Where", is_whole, ranks, np.float32(np.nan))
    tables = {"keys": column.levels, "values": column.ranks, "default": [np.nan]}
    tensors = {
        f"{role}_tensor": numpy_helper.from_array(np.array(entries, np.float64))
        for role, entries in tables.items()
    }
    return graph.add_ml("LabelEncoder", 4, source, **tensors)


def _look_up(graph: Graph, source: str, ranks: list[int], **keys: list[Any]) -> str:
    return graph.add_ml(
        "LabelEncoder",
        2,
        source,
        values_floats=list(map(float, ranks)),
        default_float=np.nan,
        **keys,
    )
