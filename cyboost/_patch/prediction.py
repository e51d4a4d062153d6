"""Predicting with scikit-learn's ensembles, to the same bits.

Users edit trees, weights and lists of estimators in place, which no cache would notice. So each
call lays the trees out anew, and only if the rows repay that.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from cyboost._data.schema import Schema
from cyboost._estimators.base import threads_for
from cyboost._io.catalogue import SKLEARN_TREES
from cyboost._model.score_sum import ScoreSum
from cyboost._model.serving import LeafMedian, LeafSum
from cyboost._model.sklearn_trees import trees_from_sklearn
from cyboost._model.trees import NO_CHILD, Trees
from cyboost._types import Floats, Matrix

# So many nodes are laid out in the time that scikit-learn spends on a tree: a row, and a call.
_NODES_PER_ROW, _NODES_PER_CALL = 1.5, 600
_MIN_ROWS_FOR_STAGES = 2000  # gradient boosting makes one call for all its trees


def average(original: Any, forest: Any, X: Any) -> Any:
    """A forest's `predict_proba`, or a regression forest's `predict`."""
    members = getattr(forest, "estimators_", [])
    trees = None if forest.verbose else _read_trees(members, X, _shape_of_values(forest))
    if trees is None:
        return original(forest, X)
    rows = _encode(forest._validate_X_predict(X))
    values = trees.values.reshape(len(trees.nodes), -1)
    means = LeafSum(trees, values).predict(rows, threads_for(rows, forest.n_jobs))
    means /= len(trees)
    if not is_classifier(forest):
        return means if trees.n_outputs > 1 else means.ravel()
    if trees.n_outputs == 1:
        return means
    by_output = means.reshape(len(means), trees.n_outputs, -1)
    return [by_output[:, j, :n_classes].copy() for j, n_classes in enumerate(forest.n_classes_)]


def vote(original: Any, model: Any, X: Any) -> Any:
    """AdaBoost's `decision_function`."""
    members, n_classes = getattr(model, "estimators_", []), getattr(model, "n_classes_", 1)
    trees = _read_trees(members, X, (1, n_classes)) if n_classes > 1 else None
    if (
        trees is None
        or len(weights := model.estimator_weights_) < len(trees)
        or not all(np.array_equal(member.classes_, model.classes_) for member in members)
    ):
        return original(model, X)
    rows = _encode(members[0]._validate_X_predict(model._check_X(X), True))
    of_node = np.repeat(weights[: len(trees)], np.diff(trees.offsets))[:, None]
    is_chosen = trees.values[:, 0].argmax(axis=1)[:, None] == np.arange(n_classes)
    votes = np.where(is_chosen, of_node, -1 / (n_classes - 1) * of_node)
    decision = LeafSum(trees, votes.astype(np.float64)).predict(rows) / weights.sum()
    return decision[:, 1] - decision[:, 0] if n_classes == 2 else decision


def median(original: Any, model: Any, X: Any, limit: int) -> Any:
    """The weighted median of AdaBoost's first trees, on rows that it has checked."""
    members, weights = model.estimators_[:limit], np.asarray(model.estimator_weights_[:limit])
    are_weights = (
        len(weights) == len(members) and (weights >= 0).all() and 0 < weights.sum() < 1e300
    )
    trees = _read_trees(members, X, (1, 1)) if are_weights else None
    if trees is None:
        return original(model, X, limit)
    return LeafMedian(trees, weights).predict(_encode(members[0]._validate_X_predict(X, True)))


def add_stages(original: Any, stages: Any, X: Any, rate: float, out: Floats) -> None:
    """Add gradient boosting's trees to the initial scores in `out`, if all rows have the same."""
    is_checked = getattr(X, "dtype", None) == np.float32 and getattr(X, "format", "csr") == "csr"
    pays = is_checked and len(out) >= _MIN_ROWS_FOR_STAGES
    is_plain = pays and stages.shape[1:] == out.shape[1:] and (out == out[0]).all()
    columns = [_read_trees(members, X, (1, 1)) for members in stages.T] if is_plain else [None]
    if None in columns:
        original(stages, X, rate, out)
        return
    steps = [(trees, rate * trees.values[:, 0]) for trees in filter(None, columns)]
    out[:] = ScoreSum(steps, out[0].copy(), regroup=False).predict(_encode(X), 1)


def _shape_of_values(forest: Any) -> tuple[int, int]:
    return getattr(forest, "n_outputs_", 0), int(np.max(getattr(forest, "n_classes_", 1)))


def _encode(X: Any) -> Matrix:
    return Schema.plain(X.shape[1], None).encode(X, "scikit-learn")


def _read_trees(members: Sequence[Any], X: Any, shape: tuple[int, int]) -> Trees | None:
    """Their trees, if X is worth it and they are plain, with values of this shape for each node."""
    if len(getattr(X, "shape", ())) != 2 or not len(members) or not all(map(_is_plain, members)):
        return None
    theirs = [member.tree_ for member in members]
    n_nodes = sum(tree.node_count for tree in theirs)
    if n_nodes > len(theirs) * (_NODES_PER_ROW * X.shape[0] + _NODES_PER_CALL):
        return None
    sizes = {(tree.n_features, tree.n_outputs, tree.max_n_classes) for tree in theirs}
    if sizes != {(X.shape[1], *shape)}:
        return None
    trees = trees_from_sklearn(theirs)
    return trees if _are_sound(trees, X.shape[1]) else None


def _is_plain(member: Any) -> bool:
    own = vars(member) if type(member) in SKLEARN_TREES.values() else {}
    is_edited = "predict" in own or "predict_proba" in own
    return "tree_" in own and not is_edited and own.get("is_categorical_") is None


def _are_sound(trees: Trees, n_features: int) -> bool:
    """Whether the kernels can trust them. Pruning by hand leaves nodes that nothing leads to."""
    nodes, sizes = trees.nodes, np.diff(trees.offsets)
    splits = np.flatnonzero(nodes["left"] != NO_CHILD)
    roots, ends = (np.repeat(at, sizes)[splits] for at in (trees.offsets[:-1], trees.offsets[1:]))
    children = np.stack([nodes["left"][splits], nodes["right"][splits]]) + roots
    features = nodes["feature"][splits]
    return bool(
        ((splits < children) & (children < ends)).all()
        and children.size == len(nodes) - len(trees)
        and np.bincount(children.ravel(), minlength=1).max() <= 1
        and ((features >= 0) & (features < n_features)).all()
        and not np.isnan(nodes["threshold"]).any()
        and np.isfinite(trees.values).all()
    )
