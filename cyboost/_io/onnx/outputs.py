"""The part of the graph that does what `predict` and `predict_proba` do with encoded rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cyboost._data.targets import Classes
from cyboost._io.onnx.graph import Graph, Matrix
from cyboost._io.onnx.leaves import Leaves, median_of_leaves, round_sum_of_leaves, sum_leaves
from cyboost._model.links import Link, MeanLink, ScoreLink
from cyboost._model.tree_model import TreeModel
from cyboost._types import Floats


class Output(NamedTuple):
    source: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # after the axis of rows


_FLOAT64 = np.dtype(np.float64)


def add_outputs(
    graph: Graph, model: TreeModel, X: Matrix, *, to_float32: bool = False, raw_scores: bool = False
) -> dict[str, Output]:
    """If the results are going `to_float32`, they may be rounded to it sooner.

    With `raw_scores`, a decision function takes the place of the probabilities, if there is one.
    """
    if rounds_scores := to_float32 and isinstance(model.link, ScoreLink):
        model = _with_initial_scores_in_leaves(model)
    trees, link = model.trees, model.link
    n_outputs, n_classes = trees.n_outputs, model.n_classes
    outputs = () if n_outputs == 1 else (n_outputs,)
    if model.median_weights is not None:
        leaves = Leaves.of(trees, model.leaf_values)
        scores = result = median_of_leaves(graph, X, trees, leaves, model.median_weights)
    elif isinstance(link, MeanLink):
        leaves = Leaves.of(trees, model.leaf_values)
        scores = result = _mean(graph, X, model, leaves, link.divisor, to_float32)
    else:
        sums = scores = _sum_by_column(graph, X, model, rounds_scores)
        if isinstance(link, ScoreLink):  # onnxruntime drops an Add of what is 0 in float32
            scores = graph.add("Sum", sums, link.initial)
        if n_classes == 2:  # the one score is the second's lead
            scores = graph.add("Mul", scores, [0.0, 1.0])
        if model.classes is None:
            result = scores
        elif raw_scores:
            result = _decision(graph, sums, link, n_classes)
        else:
            result = graph.add("Softmax", graph.add("Mul", scores, link.scale), axis=1)
    if model.classes is None:
        return {
            "prediction": Output(graph.add("Reshape", result, [-1, *outputs]), _FLOAT64, outputs)
        }

    shape = (*outputs, n_classes)
    scores = graph.add("Reshape", scores, [-1, *shape])
    second_wins_ties = int(isinstance(link, ScoreLink) and n_classes == 2)
    winners = graph.add("ArgMax", scores, axis=-1, keepdims=0, select_last_index=second_wins_ties)
    if outputs:
        starts = np.cumsum([0, *map(len, model.classes[:-1])], dtype=np.int64)
        winners = graph.add("Add", winners, starts)
    labels = label_table(model.classes)
    return {
        "label": Output(graph.add("Gather", labels, winners), labels.dtype, outputs),
        "probabilities": Output(graph.add("Reshape", result, [-1, *shape]), _FLOAT64, shape),
    }


def _mean(
    graph: Graph, X: Matrix, model: TreeModel, leaves: Leaves, divisor: Floats, to_float32: bool
) -> str:
    trees = model.trees
    if to_float32:
        return round_sum_of_leaves(graph, X, trees, leaves._replace(table=leaves.table / divisor))
    if leaves.table.shape[1] == 2 == trees.n_classes:  # the first class has what the second leaves
        second = sum_leaves(graph, X, trees, leaves._replace(table=leaves.table[:, 1:]))
        sums = graph.add("Concat", graph.add("Sub", divisor, second), second, axis=1)
    else:
        sums = sum_leaves(graph, X, trees, leaves)
    return graph.add("Div", sums, divisor)


def _with_initial_scores_in_leaves(model: TreeModel) -> TreeModel:
    """The same model, whose sums are its scores, so that those are rounded only once."""
    link, values = model.link, model.leaf_values[:].copy()
    assert isinstance(link, ScoreLink)
    first_round = model.trees.offsets[: len(link.initial) + 1]
    values[: first_round[-1], 0] += link.initial.repeat(np.diff(first_round))
    return replace(model, leaf_values=values, link=replace(link, initial=0 * link.initial))


def _sum_by_column(graph: Graph, X: Matrix, model: TreeModel, to_float32: bool) -> str:
    add_up = round_sum_of_leaves if to_float32 else sum_leaves
    sums = [
        add_up(graph, X, each.trees, Leaves.of(each.trees, each.leaf_values))
        for each in model.by_column
    ]
    return sums[0] if len(sums) == 1 else graph.add("Concat", *sums, axis=1)


def _decision(graph: Graph, sums: str, link: Link, n_classes: int) -> str:
    """As in skl2onnx, two classes get a column each, the first with the sign turned."""
    at_zero = link.output(np.zeros((1, 1 if n_classes == 2 else n_classes)))
    slope = link.change_in_output(np.ones(1))
    decision = graph.add("Add", graph.add("Mul", sums, slope), at_zero)
    return graph.add("Mul", decision, [-1.0, 1.0]) if n_classes == 2 else decision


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
