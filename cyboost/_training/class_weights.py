"""`class_weight`, turned into weights for the rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.targets import Classes, Target
from cyboost._types import Floats


def weigh_classes(
    class_weight: Any, target: Target, weights: Floats | None, *, balance_weights: bool = False
) -> Floats | None:
    """Multiply `weights` by the factor of each row's class.

    "balanced" evens out the classes' numbers of rows, or with `balance_weights` their weights.
    scikit-learn does the first in a tree and the second in a forest.
    """
    if class_weight is None:
        return weights
    assert target.classes is not None
    totals = class_totals(target, weights if balance_weights else None)
    factors = class_factors(class_weight, target.classes, totals)
    return check_total(apply_factors(factors, target, weights), class_weight)


def class_totals(target: Target, weights: Floats | None) -> list[Floats]:
    """For each output, the weight of each class."""
    assert target.n_classes is not None
    outputs = zip(target.values.T, target.n_classes, strict=True)
    return [np.bincount(codes, weights, n_classes).astype(float) for codes, n_classes in outputs]


def class_factors(class_weight: Any, classes: Classes, totals: list[Floats]) -> list[Floats]:
    """For each output, the factor of each class. A text asks to even out the `totals`."""
    if isinstance(class_weight, str):
        return [_balance(each) for each in totals]
    tables = class_weight if isinstance(class_weight, list) else [class_weight]
    if len(tables) != len(classes) or not all(isinstance(each, dict) for each in tables):
        raise ValueError(
            "The number of elements in class_weight should match number of outputs. y has "
            f"{len(classes)}, so give a list of as many dicts, not {class_weight!r}."
        )
    return list(map(_look_up, tables, classes))


def apply_factors(factors: list[Floats], target: Target, weights: Floats | None) -> Floats:
    """`weights` times the factors of each row's classes."""
    product = np.ones(len(target.values))
    with np.errstate(over="ignore"):
        for of_class, codes in zip(factors, target.values.T, strict=True):
            product *= of_class[codes]
        return product if weights is None else weights * product


def check_total(weights: Floats, class_weight: Any) -> Floats:
    with np.errstate(over="ignore"):
        total = weights.sum()
    if not 0 < total < np.inf:
        raise ValueError(
            f"With class_weight={class_weight!r} the rows' weights sum to {total}. "
            "The sum must be positive and finite."
        )
    return weights


def _balance(totals: Floats) -> Floats:
    """The factors that give every class that has weight the same total."""
    present, factors = totals > 0, np.zeros(len(totals))
    factors[present] = totals.sum() / (present.sum() * totals[present])
    return factors


def _look_up(table: Mapping[Any, float], labels: NDArray[Any]) -> Floats:
    unlisted = [label for label in labels if label not in table]
    # A key too many is a class absent from this fold. With a class left out too, it is a slip.
    if unlisted and len(labels) - len(unlisted) < len(table):
        raise ValueError(
            f"The classes, {np.array(unlisted).tolist()}, are not in class_weight, whose keys "
            f"are {list(table)}. Use the labels of y as keys."
        )
    problem = f"class_weight must map labels to finite numbers of 0 or more, but is {table!r}."
    try:
        factors = np.array([float(table.get(label, 1)) for label in labels])
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(problem)
    return factors
