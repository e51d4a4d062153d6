"""Rows that boosting does not see: for early stopping, and for the scale of its probabilities."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.rows import take_rows
from cyboost._data.schema import Schema
from cyboost._data.targets import Classes, Target, read_labels, read_numbers
from cyboost._data.training_set import TrainingSet
from cyboost._data.weights import read_weights
from cyboost._types import Indices


def choose_held_out(data: TrainingSet, fraction: float, seed: int) -> NDArray[np.bool_]:
    """Mark a random fraction of the rows with weight: the same of each class, but never all.

    If there are groups, it is a fraction of those, and each stays whole.
    """
    y = data.target.values[:, 0]
    rows = np.arange(len(y)) if data.weights is None else np.flatnonzero(data.weights)
    if data.groups is not None:
        classes = np.zeros(len(rows), np.int32) if data.target.classes is None else y[rows]
        held = np.zeros(len(y), bool)
        held[rows] = _hold_out_groups(data.groups[rows], classes, fraction, seed)
        return held
    rows = np.random.default_rng(seed).permutation(rows)
    firsts = np.zeros(1, np.intp)
    if data.target.classes is not None:
        rows = rows[np.argsort(y[rows].astype(np.uint16), kind="stable")]  # a radix sort
        firsts = np.flatnonzero(np.diff(y[rows], prepend=-1))
    n_held = int(np.ceil(fraction * len(rows)))
    held = np.zeros(len(y), bool)
    if n_held < len(rows):
        held[_evenly_spaced(rows, n_held)] = True
        held[rows[firsts[np.logical_and.reduceat(held[rows], firsts)]]] = False
    return held


def _hold_out_groups(
    groups: Indices, classes: Indices, fraction: float, seed: int
) -> NDArray[np.bool_]:
    """Mark the rows of a fraction of the groups. A group counts for the rarest class in it."""
    sizes, class_sizes = np.bincount(groups), np.bincount(classes)
    rarity = class_sizes.argsort(kind="stable").argsort()
    strata = np.full(len(sizes), len(rarity))
    np.minimum.at(strata, groups, rarity[classes])
    # A giant would take much of the training set with it, and decide the score alone.
    largest = max(fraction * len(groups), 2 * np.median(sizes[sizes > 0]))
    order = np.random.default_rng(seed).permutation(
        np.flatnonzero((sizes > 0) & (sizes <= largest))
    )
    order = order[np.argsort(strata[order], kind="stable")]
    n_held = min(math.ceil(fraction * np.count_nonzero(sizes)), len(order))
    is_held = np.zeros(len(sizes), bool)
    is_held[_evenly_spaced(order, n_held)] = True
    n_kept = np.bincount(classes, ~is_held[groups])
    for lost in np.flatnonzero((class_sizes > 0) & (n_kept == 0)):
        own = groups[classes == lost]
        if is_held[own].all():
            is_held[own[0]] = False
    return is_held[groups]


def _evenly_spaced(items: NDArray[np.intp], n_chosen: int) -> NDArray[np.intp]:
    return items[(2 * np.arange(n_chosen) + 1) * len(items) // (2 * n_chosen)]


def split_like_sklearn(
    data: TrainingSet, fraction: float, random_state: Any
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows that scikit-learn's gradient boosting trains on, in its order, and the others."""
    from sklearn.model_selection import train_test_split

    y, classes = data.target.values[:, 0], data.target.classes
    advice = "Use n_iter_no_change='auto', or pass X_val and y_val."
    if classes is not None and len(lone := classes[0][np.bincount(y) < 2]):
        raise ValueError(
            f"The least populated classes in y have only 1 member, which early stopping cannot "
            f"divide: {lone.tolist()}. {advice}"
        )
    strata = None if classes is None else y
    kept, held = train_test_split(
        np.arange(len(y)), test_size=fraction, random_state=random_state, stratify=strata
    )
    if classes is not None and np.count_nonzero(np.bincount(y[kept])) < len(classes[0]):
        raise ValueError(f"The training data after the early stopping split lack a class. {advice}")
    if data.weights is not None and not (data.weights[kept].any() and data.weights[held].any()):
        raise ValueError(f"One side of the early stopping split has no weight. {advice}")
    return kept, held


def split(data: TrainingSet, held: NDArray[np.bool_]) -> tuple[TrainingSet, TrainingSet]:
    """The other rows and the `held` ones."""
    return subset(data, np.flatnonzero(~held)), subset(data, np.flatnonzero(held))


def subset(data: TrainingSet, rows: NDArray[np.intp]) -> TrainingSet:
    return replace(
        data,
        X=take_rows(data.X, rows),
        target=replace(data.target, values=data.target.values[rows]),
        weights=None if data.weights is None else data.weights[rows],
        groups=None if data.groups is None else data.groups[rows],
    )


def read_validation(X: Any, y: Any, weights: Any, training: TrainingSet) -> TrainingSet:
    """`read_unseen` for the arguments of `fit`."""
    try:
        return read_unseen(X, y, weights, training.schema, training.target.classes)
    except ValueError as error:
        raise ValueError(f"In y_val or sample_weight_val: {error}") from None


def read_unseen(
    X: Any, y: Any, weights: Any, schema: Schema, classes: Classes | None
) -> TrainingSet:
    """Add y and weights to rows already read. A label that `classes` lack gets the code -1."""
    n_rows = X.shape[0]
    target = (read_numbers if classes is None else read_labels)(y, n_rows, multi_output=False)
    if classes is not None and target.classes is not None:
        known = {label: code for code, label in enumerate(classes[0].tolist())}
        codes = np.array([known.get(label, -1) for label in target.classes[0].tolist()])
        if codes.max() < 0:
            raise ValueError(f"y has none of the labels of the fit, which are {list(known)}.")
        target = Target(codes[target.values], classes)
    return TrainingSet(X, target, read_weights(weights, n_rows), schema)
