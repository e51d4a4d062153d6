"""The node of the graph that walks trees, and adds up what their leaves hold.

It is TreeEnsemble, of ai.onnx.ml 5. skl2onnx refuses any graph beyond version 3, and version 5
refuses skl2onnx's own trees, so a graph that skl2onnx builds gets TreeEnsembleRegressor instead.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import numpy_helper

from cyboost._io.onnx.graph import ML_OPSET, Graph, Matrix
from cyboost._io.onnx.levels import Splits, widen_for_levels
from cyboost._model.trees import NO_CHILD, Trees
from cyboost._types import Floats, Nodes

VALUES_AT_ONCE = 512  # for each row, so that memory does not grow with the trees
_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6
_SIDES = "left", "right"

Offsets: TypeAlias = NDArray[np.int64]


class Terms(NamedTuple):
    """What the leaves add to the columns of the result. TreeEnsemble takes one for each leaf."""

    leaves: NDArray[np.intp]  # ascending, and counted among the leaves of all the trees
    columns: NDArray[np.intp]
    values: NDArray[Any]


def walk_trees(graph: Graph, X: Matrix, trees: Trees, terms: Terms, width: int) -> str:
    """The (rows, width) sums of the terms of each row's leaves, added in the type of X.

    TreeEnsemble also yields that type, and TreeEnsembleRegressor always float32.
    """
    add = _add_ensemble if graph.max_ml_opset >= ML_OPSET else _add_regressor
    # Each table of scores takes a column, and a forest has tables for each tree.
    step = max(len(trees) * VALUES_AT_ONCE // len(np.unique(trees.nodes["table"])), 1)
    parts = []
    for group, own in groups_of(trees, step):
        at = slice(*np.searchsorted(terms.leaves, [own.start, own.stop]))
        values: NDArray[Any] = terms.values[at].astype(X.dtype)
        own_terms = Terms(terms.leaves[at] - own.start, terms.columns[at], values)
        wider, splits = widen_for_levels(graph, X, group)
        parts.append(add(graph, wider, splits, group.offsets, own_terms, width))
    return graph.sum(parts)


def groups_of(trees: Trees, step: int) -> Iterator[tuple[Trees, slice]]:
    """Each `step` trees, with the place of their leaves among all."""
    first_leaves = (trees.offsets + np.arange(len(trees) + 1)) // 2  # 2n - 1 nodes have n leaves
    for start in range(0, len(trees), step):
        stop = min(start + step, len(trees))
        yield trees.slice(start, stop), slice(first_leaves[start], first_leaves[stop])


def _add_ensemble(
    graph: Graph, X: Matrix, all_splits: Splits, offsets: Offsets, terms: Terms, width: int
) -> str:
    (nodes, n_members, members), roots = all_splits, offsets[:-1]
    is_leaf = nodes["left"] == NO_CHILD
    is_split = ~is_leaf
    is_split[roots] = True  # a lone leaf is written as a split with that leaf on both sides
    splits, split_ids = np.flatnonzero(is_split), np.cumsum(is_split) - 1
    children = np.stack([nodes[side][splits] for side in _SIDES]).clip(0)
    children = children + np.repeat(roots, np.diff(offsets))[splits]
    to_leaf = is_leaf[children]
    ids = np.where(to_leaf, np.cumsum(is_leaf)[children] - 1, split_ids[children])

    # Some releases of onnxruntime take a root for a leaf if both branches have one number, even if
    # one counts leaves and the other splits. A copy of the leaf has a number above every split's.
    clashes = split_ids[roots][np.equal(*ids[:, split_ids[roots]])]
    sides = to_leaf[1, clashes].astype(np.intp)
    leaves = np.concatenate([terms.leaves, ids[sides, clashes]])
    ids[sides, clashes] = np.arange(len(terms.leaves), len(leaves))

    modes = np.where(n_members[splits] > 0, _BRANCH_MEMBER, _BRANCH_LEQ).astype(np.uint8)
    ends = np.cumsum(n_members[n_members > 0])
    sets: NDArray[Any] = np.insert(members.astype(X.dtype), ends, np.nan)
    return graph.add_ml(
        "TreeEnsemble",
        ML_OPSET,
        X.name,
        n_targets=width,
        tree_roots=split_ids[roots].tolist(),
        nodes_modes=numpy_helper.from_array(modes),
        nodes_featureids=nodes["feature"][splits].clip(0).tolist(),
        nodes_splits=numpy_helper.from_array(_thresholds(nodes, X.dtype)[splits]),
        membership_values=numpy_helper.from_array(sets) if len(sets) else None,
        nodes_missing_value_tracks_true=nodes["missing_left"][splits].tolist(),
        nodes_truenodeids=ids[0].tolist(),
        nodes_falsenodeids=ids[1].tolist(),
        nodes_trueleafs=to_leaf[0].astype(int).tolist(),
        nodes_falseleafs=to_leaf[1].astype(int).tolist(),
        leaf_targetids=terms.columns[leaves].tolist(),
        leaf_weights=numpy_helper.from_array(terms.values[leaves]),
    )


def _add_regressor(
    graph: Graph, X: Matrix, splits: Splits, offsets: Offsets, terms: Terms, width: int
) -> str:
    # It has no sets. A chain of tests for equality stands for one, and they share the left child.
    n_copies = splits.n_members.clip(1)
    firsts = np.cumsum([0, *n_copies])  # of each node's copies
    nodes, in_set = splits.nodes.repeat(n_copies), splits.n_members.repeat(n_copies) > 0
    is_leaf = nodes["left"] == NO_CHILD
    tree_ids = np.repeat(np.arange(len(offsets) - 1), np.diff(firsts[offsets]))
    roots = offsets[tree_ids]
    node_ids = np.arange(len(nodes)) - firsts[roots]
    left, right = (firsts[roots + nodes[side].clip(0)] - firsts[roots] for side in _SIDES)
    goes_on = np.ones(len(nodes), bool)
    goes_on[firsts[1:] - 1] = False
    right[goes_on] = node_ids[goes_on] + 1
    thresholds = _thresholds(nodes, X.dtype)
    thresholds[in_set] = splits.members
    modes = np.select([is_leaf, in_set], [b"LEAF", b"BRANCH_EQ"], b"BRANCH_LEQ")
    is_double = X.dtype is np.float64
    numbers: dict[str, Any] = {}
    for name, array in ("nodes_values", thresholds), ("target_weights", terms.values):
        if is_double:
            numbers[f"{name}_as_tensor"] = numpy_helper.from_array(array)
        else:
            numbers[name] = array.tolist()
    return graph.add_ml(
        "TreeEnsembleRegressor",
        3 if is_double else 1,
        X.name,
        n_targets=width,
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=modes.tolist(),
        nodes_featureids=nodes["feature"].clip(0).tolist(),
        nodes_truenodeids=left.tolist(),
        nodes_falsenodeids=right.tolist(),
        nodes_missing_value_tracks_true=nodes["missing_left"].tolist(),
        target_treeids=tree_ids[is_leaf][terms.leaves].tolist(),
        target_nodeids=node_ids[is_leaf][terms.leaves].tolist(),
        target_ids=terms.columns.tolist(),
        **numbers,
    )


def _thresholds(nodes: Nodes, dtype: type) -> NDArray[Any]:
    """In float32 they are rounded down, and so send every float32 the same way."""
    thresholds: Floats = nodes["threshold"].copy()
    if dtype is np.float64:
        return thresholds
    with np.errstate(over="ignore", under="ignore"):
        rounded = thresholds.astype(np.float32)
        return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
