"""The node of the graph that walks trees, and adds up what their leaves hold.

It is TreeEnsemble, of ai.onnx.ml 5. skl2onnx refuses any graph beyond version 3, and version 5
refuses skl2onnx's own trees, so a graph that skl2onnx builds gets TreeEnsembleRegressor instead.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import numpy_helper

from cyboost._io.onnx.graph import ML_OPSET, Graph, Matrix
from cyboost._model.trees import NO_CHILD, Trees
from cyboost._types import Floats

_BRANCH_LEQ = 0


class Terms(NamedTuple):
    """What the leaves add to the columns of the result. TreeEnsemble takes one for each leaf."""

    leaves: NDArray[np.intp]  # ascending, and counted among the leaves of all the trees
    columns: NDArray[np.intp]
    values: NDArray[Any]


def walk_trees(graph: Graph, X: Matrix, trees: Trees, terms: Terms, width: int) -> str:
    """The (rows, width) sums of the terms of each row's leaves, added in the type of X.

    TreeEnsemble also yields that type, and TreeEnsembleRegressor always float32.
    """
    thresholds = trees.nodes["threshold"]
    if X.dtype is np.float32:
        thresholds = _round_down(thresholds)
    terms = terms._replace(values=terms.values.astype(X.dtype))
    add = _add_ensemble if graph.max_ml_opset >= ML_OPSET else _add_regressor
    return add(graph, X, trees, thresholds, terms, width)


def _add_ensemble(
    graph: Graph, X: Matrix, trees: Trees, thresholds: NDArray[Any], terms: Terms, width: int
) -> str:
    nodes, roots = trees.nodes, trees.offsets[:-1]
    is_leaf = nodes["left"] == NO_CHILD
    is_split = ~is_leaf
    is_split[roots] = True  # a lone leaf is written as a split with that leaf on both sides
    splits, split_ids = np.flatnonzero(is_split), np.cumsum(is_split) - 1
    children = np.stack([nodes["left"][splits], nodes["right"][splits]]).clip(0)
    children = children + np.repeat(roots, np.diff(trees.offsets))[splits]
    to_leaf = is_leaf[children]
    ids = np.where(to_leaf, np.cumsum(is_leaf)[children] - 1, split_ids[children])

    # onnxruntime 1.21 takes a root for a leaf if its two branches have the same number, even if
    # one counts leaves and the other splits. A copy of the leaf has a number above every split's.
    clashes = split_ids[roots][np.equal(*ids[:, split_ids[roots]])]
    sides = to_leaf[1, clashes].astype(np.intp)
    leaves = np.concatenate([terms.leaves, ids[sides, clashes]])
    ids[sides, clashes] = np.arange(len(terms.leaves), len(leaves))

    return graph.add_ml(
        "TreeEnsemble",
        ML_OPSET,
        X.name,
        n_targets=width,
        tree_roots=split_ids[roots].tolist(),
        nodes_modes=numpy_helper.from_array(np.full(len(splits), _BRANCH_LEQ, np.uint8)),
        nodes_featureids=nodes["feature"][splits].clip(0).tolist(),
        nodes_splits=numpy_helper.from_array(thresholds[splits]),
        nodes_missing_value_tracks_true=nodes["missing_left"][splits].tolist(),
        nodes_truenodeids=ids[0].tolist(),
        nodes_falsenodeids=ids[1].tolist(),
        nodes_trueleafs=to_leaf[0].astype(int).tolist(),
        nodes_falseleafs=to_leaf[1].astype(int).tolist(),
        leaf_targetids=terms.columns[leaves].tolist(),
        leaf_weights=numpy_helper.from_array(terms.values[leaves]),
    )


def _add_regressor(
    graph: Graph, X: Matrix, trees: Trees, thresholds: NDArray[Any], terms: Terms, width: int
) -> str:
    nodes, is_leaf = trees.nodes, trees.nodes["left"] == NO_CHILD
    tree_ids = np.repeat(np.arange(len(trees)), np.diff(trees.offsets))
    node_ids = np.arange(len(nodes)) - trees.offsets[tree_ids]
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
        nodes_modes=[b"LEAF" if leaf else b"BRANCH_LEQ" for leaf in is_leaf.tolist()],
        nodes_featureids=nodes["feature"].clip(0).tolist(),
        nodes_truenodeids=nodes["left"].clip(0).tolist(),
        nodes_falsenodeids=nodes["right"].clip(0).tolist(),
        nodes_missing_value_tracks_true=nodes["missing_left"].tolist(),
        target_treeids=tree_ids[is_leaf][terms.leaves].tolist(),
        target_nodeids=node_ids[is_leaf][terms.leaves].tolist(),
        target_ids=terms.columns.tolist(),
        **numbers,
    )


def _round_down(thresholds: Floats) -> NDArray[np.float32]:
    """The float32 thresholds that send every float32 the same way."""
    with np.errstate(over="ignore", under="ignore"):
        rounded = thresholds.astype(np.float32)
        return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
