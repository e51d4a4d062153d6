"""The part of the graph that walks the trees and combines their leaves.

ONNX's long-established tree operator yields only float32. So it is asked only which leaf a row
reaches in each tree, and ordinary operators look the values up and combine them in float64.
"""

import numpy as np
from numpy.typing import NDArray
from onnx import numpy_helper

from cyboost._io.onnx.graph import Graph
from cyboost._model.sparse_values import NodeValues
from cyboost._model.trees import NO_CHILD, Trees, runs
from cyboost._types import Floats

_MAX_LEAVES = 2**24  # float32 must count them; their nodes also come near protobuf's 2 GB
_VALUES_AT_ONCE = 1024  # for each row, so that memory does not grow with trees times classes


def sum_leaves(graph: Graph, X: str, is_wide: bool, trees: Trees, node_values: NodeValues) -> str:
    """The (rows, width) sums over the trees of `node_values` at each row's leaf."""
    codes, values = _distinct_leaves(trees, node_values)
    found, table = _find_codes(graph, X, is_wide, trees, codes), graph.constant(values)
    step = max(_VALUES_AT_ONCE // values.shape[1], 1)
    total = ""
    for start in range(0, len(trees), step):
        leaves = graph.add("Gather", table, graph.columns(found, start, start + step))
        part = graph.add("ReduceSum", leaves, [1], keepdims=0)
        total = graph.add("Add", total, part) if total else part
    return total


def _distinct_leaves(trees: Trees, node_values: NodeValues) -> tuple[NDArray[np.intp], Floats]:
    """Each leaf's row in a table of the distinct ones, which is gathered a few trees at a time."""
    width = node_values.shape[1]
    codes, tables, n_rows = [], [], 0
    for first, last in runs(trees.offsets, width):
        run = slice(trees.offsets[first], trees.offsets[last])
        values = np.ascontiguousarray(node_values[run][trees.nodes["left"][run] == NO_CHILD])
        table, own_codes = np.unique(values.view(f"V{8 * width}").ravel(), return_inverse=True)
        codes.append(n_rows + own_codes)
        tables.append(table)
        n_rows += len(table)
    table, merged = np.unique(np.concatenate(tables), return_inverse=True)
    return merged[np.concatenate(codes)], table.view(np.float64).reshape(-1, width)


def median_of_leaves(graph: Graph, X: str, is_wide: bool, trees: Trees, weights: Floats) -> str:
    """(rows, 1): the least prediction whose cumulative weight reaches half the total."""
    values = trees.values[trees.nodes["left"] == NO_CHILD, 0, 0]
    table, ranks = np.unique(values, return_inverse=True)
    found, n_trees = _find_codes(graph, X, is_wide, trees, ranks), len(trees)
    ascending, order = graph.add_several("TopK", 2, found, [n_trees], axis=1, largest=0)
    reached = graph.add("CumSum", graph.add("Gather", weights[:n_trees], order), np.int64(1))
    half = graph.add("Mul", graph.columns(reached, n_trees - 1, n_trees), 0.5)
    n_short = graph.add("ReduceSum", graph.cast(graph.add("Less", reached, half), np.int64), [1])
    return graph.add("Gather", table, graph.add("GatherElements", ascending, n_short, axis=1))


def _find_codes(graph: Graph, X: str, is_wide: bool, trees: Trees, codes: NDArray[np.intp]) -> str:
    """The (rows, trees) codes of the leaves that the rows reach, given one for each leaf."""
    if len(codes) > _MAX_LEAVES:
        raise ValueError(
            f"This model has {len(codes):,} leaves, and an ONNX file holds at most "
            f"{_MAX_LEAVES:,}. Fit fewer trees, or set min_samples_leaf."
        )
    nodes, is_leaf = trees.nodes, trees.nodes["left"] == NO_CHILD
    tree_ids = np.repeat(np.arange(len(trees)), np.diff(trees.offsets))
    node_ids = np.arange(len(nodes)) - trees.offsets[tree_ids]
    if is_wide:
        thresholds = {"nodes_values_as_tensor": numpy_helper.from_array(nodes["threshold"].copy())}
    else:
        thresholds = {"nodes_values": _round_down(nodes["threshold"]).tolist()}
    found = graph.add_ml(
        "TreeEnsembleRegressor",
        3 if is_wide else 1,
        X,
        n_targets=len(trees),
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=[b"LEAF" if leaf else b"BRANCH_LEQ" for leaf in is_leaf.tolist()],
        nodes_featureids=nodes["feature"].clip(0).tolist(),
        nodes_truenodeids=nodes["left"].clip(0).tolist(),
        nodes_falsenodeids=nodes["right"].clip(0).tolist(),
        nodes_missing_value_tracks_true=nodes["missing_left"].tolist(),
        target_treeids=tree_ids[is_leaf].tolist(),
        target_nodeids=node_ids[is_leaf].tolist(),
        target_ids=tree_ids[is_leaf].tolist(),
        target_weights=codes.astype(np.float32).tolist(),
        **thresholds,
    )
    return graph.cast(found, np.int64)


def _round_down(thresholds: Floats) -> NDArray[np.float32]:
    """The float32 thresholds that send every float32 the same way."""
    with np.errstate(over="ignore", under="ignore"):
        rounded = thresholds.astype(np.float32)
        return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
