"""Scoring out-of-bag predictions, so that rows without one do not change the mix of classes."""

import inspect
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.targets import Target
from cyboost._training.row_sampler import Bootstrap
from cyboost._types import Floats


def score_out_of_bag(
    metric: Callable[..., float],
    target: Target,
    predictions: NDArray[Any],
    predicted: NDArray[np.bool_],
    bootstrap: Bootstrap,
    n_trees: int,
) -> float:
    """The metric of the rows with weight, of which only the `predicted` ones were ever left out.

    Each of those stands in for an equal part of its class's other rows.
    """
    counted = bootstrap.has_weight()
    rows = np.flatnonzero(counted & predicted)
    if (problem := find_unscored_class(target, predicted, bootstrap, n_trees)) is not None:
        warnings.warn(f"oob_score_ is NaN. {problem}", stacklevel=4)
        return np.nan
    if not predicted.all():
        warnings.warn(
            f"Some inputs do not have OOB scores: every tree drew {np.sum(~predicted)} of the "
            f"{len(predicted)} rows. Their out-of-bag predictions are NaN, and oob_score_ rests on "
            "the others. More trees or a lower max_samples would cover them.",
            stacklevel=4,
        )
    if not len(rows):
        return np.nan
    options = {}
    if target.classes is not None and len(rows) < counted.sum():
        if "sample_weight" in inspect.signature(metric).parameters:
            options = {"sample_weight": _class_weights(target, rows, counted)}
        else:
            rows = repeat_to_class_counts(target, rows, counted)
    pair = [target.values[rows], predictions[rows]]
    return metric(*(each.ravel() if each.shape[1:] == (1,) else each for each in pair), **options)


def _class_weights(target: Target, rows: NDArray[np.intp], counted: NDArray[np.bool_]) -> Floats:
    """How many of its class's counted rows each of `rows` stands for."""
    strata = target.number_combinations()
    n_wanted = np.bincount(strata, counted)
    return np.asarray(n_wanted[strata[rows]] / np.bincount(strata[rows])[strata[rows]])


def repeat_to_class_counts(
    target: Target, rows: NDArray[np.intp], counted: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """Whole copies of the rows, which add up to each class's count."""
    order = np.argsort(target.number_combinations()[rows], kind="stable")
    reached = np.cumsum(_class_weights(target, rows, counted)[order]).round()
    return np.sort(rows[order].repeat(np.diff(reached, prepend=0).astype(np.intp)))


def find_unscored_class(
    target: Target, left_out: NDArray[np.bool_], bootstrap: Bootstrap, n_trees: int
) -> str | None:
    """If a class with weight has no row that a tree `left_out`, say which and what would help."""
    counted = bootstrap.has_weight()
    weights = np.ones(len(counted)) if bootstrap.weights is None else bootstrap.weights
    names, affected = [], np.zeros_like(counted)
    for labels, codes in zip(target.classes or [], target.values.T, strict=False):
        n_rows, n_scored = (
            np.bincount(codes, rows, len(labels)) for rows in (counted, counted & left_out)
        )
        is_unscored = (n_rows > 0) & (n_scored == 0)
        names += labels[is_unscored].tolist()
        affected |= is_unscored[codes]
    if not names:
        return None
    more = f" (and of {len(names) - 1} more)" if len(names) > 1 else ""
    if bootstrap.groups is None:
        n_draws = _draws_that_leave_out(weights[affected].max() / weights.sum(), n_trees)
        remedy = f"max_samples={n_draws} would leave such rows out"
    else:
        remedy = "More trees or a lower max_samples would leave their groups out"
    return (
        f"Every tree drew every row of class {names[0]!r}{more}, so out-of-bag results would speak "
        f"of the other classes alone. {remedy}."
    )


def _draws_that_leave_out(probability: float, n_trees: int) -> int:
    """A sample size at which a row of this probability is out of about a third of the trees.

    With few trees it is smaller, so that the row is out of at least one 99 times in 100.
    """
    chance_out = max(1 / math.e, 1 - 0.01 ** (1 / n_trees))
    return max(int(math.log(chance_out) / math.log1p(-min(probability, 0.5))), 1)
