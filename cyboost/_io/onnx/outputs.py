"""The part of the graph that does what `predict` and `predict_proba` do with encoded rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from cyboost._estimators.base_adaboost import BaseAdaBoost
from cyboost._io.catalogue import name_of, refuse_foreign_members
from cyboost._io.onnx.graph import Graph
from cyboost._io.onnx.leaves import median_of_leaves, sum_leaves
from cyboost._model.means import make_summable
from cyboost._model.sparse_values import by_node


class Output(NamedTuple):
    source: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # after the axis of rows


_FLOAT64 = np.dtype(np.float64)


def check_exportable(model: Any) -> None:
    name_of(model, "export")
    check_is_fitted(model)
    refuse_foreign_members(model, "export")


def add_outputs(graph: Graph, model: Any, X: str) -> dict[str, Output]:
    trees, is_wide = model._trees, bool(model._schema.wide.any())
    n_outputs, n_classes = trees.n_outputs, trees.n_classes
    outputs = () if n_outputs == 1 else (n_outputs,)
    if not isinstance(model, BaseAdaBoost):
        values, scale = make_summable(trees.stored_values, len(trees))
        sums = sum_leaves(graph, X, is_wide, trees, by_node(values))
        scores = result = graph.add("Div", sums, scale * len(trees))
    elif is_classifier(model):
        votes = model._ballot.node_votes(trees, model.estimator_weights_)
        scores = sum_leaves(graph, X, is_wide, trees, votes)
        if n_classes == 2:  # the one sum is the second class's lead
            scores = graph.add("Mul", scores, [0.0, 1.0])
        result = graph.add("Softmax", graph.add("Mul", scores, model._scale_at()), axis=1)
    else:
        result = median_of_leaves(graph, X, is_wide, trees, model.estimator_weights_)
    if not is_classifier(model):
        return {
            "prediction": Output(graph.add("Reshape", result, [-1, *outputs]), _FLOAT64, outputs)
        }

    shape = (*outputs, n_classes)
    winners = graph.add("ArgMax", graph.add("Reshape", scores, [-1, *shape]), axis=-1, keepdims=0)
    if outputs:
        winners = graph.add("Add", winners, np.cumsum([0, *model.n_classes_[:-1]], dtype=np.int64))
    labels = label_table(model)
    return {
        "label": Output(graph.add("Gather", labels, winners), labels.dtype, outputs),
        "probabilities": Output(graph.add("Reshape", result, [-1, *shape]), _FLOAT64, shape),
    }


def label_table(model: Any) -> NDArray[Any]:
    """All outputs' labels in one of ONNX's types. What is no number goes by its spelling."""
    classes = model.classes_ if isinstance(model.classes_, list) else [model.classes_]
    labels = [label for labels in classes for label in labels]
    if all(isinstance(label, bool | np.bool_) for label in labels):
        return np.array(labels)
    is_integer = (type(label) is int or np.dtype(type(label)).kind in "iu" for label in labels)
    if all(is_integer) and all(-(2**63) <= int(label) < 2**63 for label in labels):
        return np.array(labels, np.int64)
    if all(isinstance(label, float | np.floating) for label in labels):
        return np.array(labels, np.float64)
    return np.array([x.decode() if isinstance(x, bytes) else str(x) for x in labels], object)
