"""Splits on nominal features, in the terms that ONNX's tree operators have.

A split by a table becomes a threshold on a further column, which holds the level's score. A split
by a set tests a further column that holds the code plus 1: onnxruntime packs only sets of positive
numbers into a mask of bits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cyboost._io.onnx.graph import Graph, Matrix
from cyboost._model.level_splits import goes_left
from cyboost._model.level_tables import BY_SET, BY_VALUE, MAX_SET_LEVELS, NO_SCORE
from cyboost._model.trees import NO_CHILD, Trees, copy_nodes
from cyboost._types import Floats, Nodes


class Splits(NamedTuple):
    """Nodes for the widened matrix. One that has members sends those left, and no other number."""

    nodes: Nodes
    n_members: NDArray[np.intp]  # by node
    members: NDArray[np.intp]  # of all the nodes, end to end


def widen_for_levels(graph: Graph, X: Matrix, trees: Trees) -> tuple[Matrix, Splits]:
    """X with the further columns that these trees need, and their splits on it."""
    nodes = copy_nodes(trees.nodes)
    by_level = (nodes["table"] != BY_VALUE) & (nodes["left"] != NO_CHILD)
    if not by_level.any():
        return X, Splits(nodes, np.zeros(len(nodes), np.intp), np.empty(0, np.intp))
    parts, n_columns = [X.name], X.n_columns
    for feature in np.unique(nodes["feature"][by_level]).tolist():
        own = by_level & (trees.nodes["feature"] == feature)
        numbers, columns = np.unique(nodes["table"][own].clip(0), return_inverse=True)
        n_levels = X.n_levels[feature]
        table = np.column_stack([_by_code(trees, number, n_levels) for number in numbers])
        codes = graph.add("Gather", X.name, np.int64(feature), axis=1)
        codes = graph.add("Where", graph.add("IsNaN", codes), X.dtype(n_levels), codes)
        parts.append(graph.add("Gather", table.astype(X.dtype), graph.cast(codes, np.int64)))
        nodes["feature"][own] = n_columns + columns
        n_columns += len(numbers)
    wider = X._replace(name=graph.add("Concat", *parts, axis=1), n_columns=n_columns)
    by_set = np.flatnonzero(by_level & (nodes["table"] < 0))
    sets = [_members(trees, at, X.n_levels[trees.nodes["feature"][at]]) for at in by_set.tolist()]
    n_members = np.zeros(len(nodes), np.intp)
    n_members[by_set] = list(map(len, sets))
    return wider, Splits(nodes, n_members, np.array([x for each in sets for x in each], np.intp))


def _by_code(trees: Trees, number: int, n_levels: int) -> Floats:
    """A further column's value for each code and, last, for a new level. Sets have number 0."""
    scores = trees.tables.table(number)[:n_levels] if number else np.arange(1, n_levels + 1)
    values = np.full(n_levels + 1, np.nan)
    values[: len(scores)] = np.where(scores == NO_SCORE, np.nan, scores)
    return values


def _members(trees: Trees, at: int, n_levels: int) -> list[int]:
    """A set needs a member, so an empty one gets a number that no level has."""
    node = trees.nodes[at]
    if node["table"] == BY_SET and n_levels <= MAX_SET_LEVELS:  # as below, but sooner
        bits = int(node["threshold"])
        return [code + 1 for code in range(n_levels) if bits >> code & 1] or [n_levels + 1]
    left = np.flatnonzero(goes_left(trees, at, np.arange(float(n_levels))))
    return (left + 1).tolist() or [n_levels + 1]
