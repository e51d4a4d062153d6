"""The part of the graph that does what `predict` and `predict_proba` do with encoded rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cyboost._data.targets import Classes
from cyboost._io.onnx.graph import Graph
from cyboost._io.onnx.leaves import median_of_leaves, sum_leaves
from cyboost._model.tree_model import MeanLink, TreeModel


class Output(NamedTuple):
    source: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # after the axis of rows


_FLOAT64 = np.dtype(np.float64)


def add_outputs(graph: Graph, model: TreeModel, X: str) -> dict[str, Output]:
    trees, link, is_wide = model.trees, model.link, bool(model.schema.wide.any())
    n_outputs, n_classes = trees.n_outputs, trees.n_classes
    outputs = () if n_outputs == 1 else (n_outputs,)
    if model.median_weights is not None:
        scores = median_of_leaves(graph, X, is_wide, trees, model.median_weights)
    else:
        scores = sum_leaves(graph, X, is_wide, trees, model.leaf_values)
    if isinstance(link, MeanLink):
        scores = result = graph.add("Div", scores, link.divisor)
    else:
        if n_classes == 2:  # the one sum is the second class's lead
            scores = graph.add("Mul", scores, [0.0, 1.0])
        result = graph.add("Softmax", graph.add("Mul", scores, link.scale), axis=1)
    if model.classes is None:
        return {
            "prediction": Output(graph.add("Reshape", result, [-1, *outputs]), _FLOAT64, outputs)
        }

    shape = (*outputs, n_classes)
    winners = graph.add("ArgMax", graph.add("Reshape", scores, [-1, *shape]), axis=-1, keepdims=0)
    if outputs:
        starts = np.cumsum([0, *map(len, model.classes[:-1])], dtype=np.int64)
        winners = graph.add("Add", winners, starts)
    labels = label_table(model.classes)
    return {
        "label": Output(graph.add("Gather", labels, winners), labels.dtype, outputs),
        "probabilities": Output(graph.add("Reshape", result, [-1, *shape]), _FLOAT64, shape),
    }


def label_table(classes: Classes) -> NDArray[Any]:
    """All outputs' labels in one of ONNX's types. What is no number goes by its spelling."""
    labels = [label for labels in classes for label in labels]
    if all(isinstance(label, bool | np.bool_) for label in labels):
        return np.array(labels)
    is_integer = (type(label) is int or np.dtype(type(label)).kind in "iu" for label in labels)
    if all(is_integer) and all(-(2**63) <= int(label) < 2**63 for label in labels):
        return np.array(labels, np.int64)
    if all(isinstance(label, float | np.floating) for label in labels):
        return np.array(labels, np.float64)
    return np.array([x.decode() if isinstance(x, bytes) else str(x) for x in labels], object)
