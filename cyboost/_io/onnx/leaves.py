"""The part of the graph that combines the values of the leaves that a row reaches.

The tree operator adds them up itself where it can: TreeEnsemble's leaf holds only one number, and
TreeEnsembleRegressor yields only float32. Elsewhere it finds the leaves, a few trees at a time,
and ordinary operators look their values up and add them in float64.
"""

from itertools import starmap
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cyboost._io.onnx.graph import ML_OPSET, Graph, Matrix
from cyboost._io.onnx.tree_operator import VALUES_AT_ONCE, Terms, groups_of, walk_trees
from cyboost._model.sparse_values import NodeValues
from cyboost._model.trees import NO_CHILD, Trees, runs
from cyboost._types import Floats

_MAX_LEAVES = 2**24  # float32 must count them; their nodes also come near protobuf's 2 GB
_TREES_AT_ONCE = 32  # more would push each other out of the cache
_CASTS_PER_LOOKUP = 16  # looking a leaf up takes as long as casting this many values of X
_NODES_IN_CACHE = 2**16  # past this, the size of a node sets the speed


class Leaves(NamedTuple):
    """The values of all leaves: each has a code, which is its row in a table of distinct ones."""

    codes: NDArray[np.intp]
    table: Floats

    @classmethod
    def of(cls, trees: Trees, node_values: NodeValues) -> Self:
        is_leaf, width = trees.nodes["left"] == NO_CHILD, node_values.shape[1]
        if is_leaf.sum() > _MAX_LEAVES:
            raise ValueError(
                f"This model has {is_leaf.sum():,} leaves, and an ONNX file holds at most "
                f"{_MAX_LEAVES:,}. Fit fewer trees, or set min_samples_leaf."
            )
        if width == 1:
            ascending, ranks = np.unique(node_values[:][is_leaf, 0], return_inverse=True)
            return cls(ranks, ascending[:, None])
        codes, tables, n_rows = [], [], 0
        for first, last in runs(trees.offsets, width):
            run = slice(trees.offsets[first], trees.offsets[last])
            values = np.ascontiguousarray(node_values[run][is_leaf[run]])
            table, own_codes = np.unique(values.view(f"V{8 * width}").ravel(), return_inverse=True)
            codes.append(n_rows + own_codes)
            tables.append(table)
            n_rows += len(table)
        table, merged = np.unique(np.concatenate(tables), return_inverse=True)
        return cls(merged[np.concatenate(codes)], table.view(np.float64).reshape(-1, width))

    def terms(self) -> Terms:
        """The values other than zero, and a zero for each leaf that has none."""
        is_term = self.table != 0
        is_term[:, 0] |= ~is_term.any(axis=1)
        leaves, columns = np.nonzero(is_term[self.codes])
        return Terms(leaves, columns, self.table[self.codes[leaves], columns])


def sum_leaves(graph: Graph, X: Matrix, trees: Trees, leaves: Leaves) -> str:
    """The (rows, width) sums over the trees, in float64."""
    table = leaves.table
    if graph.max_ml_opset < ML_OPSET or np.count_nonzero(table, axis=1).max() > 1:
        return _look_up_and_sum(graph, X, trees, leaves)
    if X.dtype is np.float32:
        if (table == table.round()).all() and abs(table).max() <= 2**24 / len(trees):
            counts = walk_trees(graph, X, trees, leaves.terms(), table.shape[1])  # exact in float32
            return graph.cast(counts, np.float64)
        if _widening_is_dear(X, trees):
            return _look_up_and_sum(graph, X, trees, leaves)
    return walk_trees(graph, _widen(graph, X), trees, leaves.terms(), table.shape[1])


def round_sum_of_leaves(graph: Graph, X: Matrix, trees: Trees, leaves: Leaves) -> str:
    """The same sums with the precision of float32, which TreeEnsembleRegressor gives soonest."""
    if graph.max_ml_opset < 3 or len(trees.tables) or _widening_is_dear(X, trees):
        return _look_up_and_sum(graph, X, trees, leaves)
    sums = walk_trees(graph, _widen(graph, X), trees, leaves.terms(), leaves.table.shape[1])
    return graph.cast(sums, np.float64)


def median_of_leaves(graph: Graph, X: Matrix, trees: Trees, leaves: Leaves, weights: Floats) -> str:
    """(rows, 1): the least prediction whose cumulative weight reaches half the total."""
    ranks, n_trees = _find_codes(graph, X, trees, leaves.codes), len(trees)
    ascending, order = graph.add_several("TopK", 2, ranks, [n_trees], axis=1, largest=0)
    reached = graph.add("CumSum", graph.add("Gather", weights[:n_trees], order), np.int64(1))
    half = graph.add("Mul", graph.columns(reached, n_trees - 1, n_trees), 0.5)
    n_short = graph.add("ReduceSum", graph.cast(graph.add("Less", reached, half), np.int64), [1])
    median = graph.add("GatherElements", ascending, n_short, axis=1)
    return graph.add("Gather", leaves.table[:, 0], median)


def _widening_is_dear(X: Matrix, trees: Trees) -> bool:
    """Whether float32 trees and a lookup are faster than float64 trees on a float64 copy of X."""
    return X.n_columns > _CASTS_PER_LOOKUP * len(trees) or len(trees.nodes) > _NODES_IN_CACHE


def _widen(graph: Graph, X: Matrix) -> Matrix:
    if X.dtype is np.float64:
        return X
    return X._replace(name=graph.cast(X.name, np.float64), dtype=np.float64)


def _look_up_and_sum(graph: Graph, X: Matrix, trees: Trees, leaves: Leaves) -> str:
    table, width = graph.constant(leaves.table), leaves.table.shape[1]

    def sum_group(group: Trees, own: slice) -> str:
        found, tree_axis = _find_codes(graph, X, group, leaves.codes[own]), 1
        if 2 * len(group) * width < VALUES_AT_ONCE:  # onnxruntime is slow to sum short rows
            found, tree_axis = graph.add("Transpose", found, perm=[1, 0]), 0
        return graph.add("ReduceSum", graph.add("Gather", table, found), [tree_axis], keepdims=0)

    step = min(max(VALUES_AT_ONCE // width, 1), _TREES_AT_ONCE)
    return graph.sum(list(starmap(sum_group, groups_of(trees, step))))


def _find_codes(graph: Graph, X: Matrix, trees: Trees, codes: NDArray[np.intp]) -> str:
    """The (rows, trees) codes of the leaves that the rows reach, given one for each leaf."""
    tree_of_leaf = np.repeat(np.arange(len(trees)), (np.diff(trees.offsets) + 1) // 2)
    terms = Terms(np.arange(len(codes)), tree_of_leaf, codes)
    return graph.cast(walk_trees(graph, X, trees, terms, len(trees)), np.int64)
