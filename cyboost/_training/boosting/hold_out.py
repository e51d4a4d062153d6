"""Rows that boosting does not see: for early stopping, and for the scale of its probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.rows import take_rows
from cyboost._data.targets import Target, read_labels, read_numbers
from cyboost._data.training_set import TrainingSet
from cyboost._data.weights import read_weights


def choose_held_out(data: TrainingSet, fraction: float, seed: int) -> NDArray[np.bool_]:
    """Mark a random fraction of the rows with weight: the same of each class, but never all."""
    y = data.target.values[:, 0]
    rows = np.arange(len(y)) if data.weights is None else np.flatnonzero(data.weights)
    rows = np.random.default_rng(seed).permutation(rows)
    firsts = np.zeros(1, np.intp)
    if data.target.classes is not None:
        rows = rows[np.argsort(y[rows].astype(np.uint16), kind="stable")]  # a radix sort
        firsts = np.flatnonzero(np.diff(y[rows], prepend=-1))
    n_held = int(np.ceil(fraction * len(rows)))
    held = np.zeros(len(y), bool)
    if n_held < len(rows):
        held[rows[(2 * np.arange(n_held) + 1) * len(rows) // (2 * n_held)]] = True
        held[rows[firsts[np.logical_and.reduceat(held[rows], firsts)]]] = False
    return held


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
    )


def read_validation(X: Any, y: Any, weights: Any, training: TrainingSet) -> TrainingSet:
    """Add y and weights to rows already read. A label that training lacks gets the code -1."""
    n_rows, classes = X.shape[0], training.target.classes
    try:
        target = (read_numbers if classes is None else read_labels)(y, n_rows, multi_output=False)
        weights = read_weights(weights, n_rows)
    except ValueError as error:
        raise ValueError(f"In y_val or sample_weight_val: {error}") from None
    if classes is not None and target.classes is not None:
        known = {label: code for code, label in enumerate(classes[0].tolist())}
        codes = np.array([known.get(label, -1) for label in target.classes[0].tolist()])
        if codes.max() < 0:
            raise ValueError(f"y_val has none of the labels of y, which are {list(known)}.")
        target = Target(codes[target.values], classes)
    return TrainingSet(X, target, weights, training.schema)
