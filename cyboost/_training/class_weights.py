"""`class_weight`, turned into weights for the rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.targets import Target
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
    if isinstance(class_weight, str):
        factors = balancing_factors(target, weights if balance_weights else None)
    else:
        factors = _given_factors(class_weight, target)
    with np.errstate(over="ignore"):
        product = factors if weights is None else weights * factors
        total = product.sum()
    if not 0 < total < np.inf:
        raise ValueError(
            f"With class_weight={class_weight!r} the rows' weights sum to {total}. "
            "The sum must be positive and finite."
        )
    return product


def balancing_factors(target: Target, weights: Floats | None) -> Floats:
    """For each row, the factor that gives every class that has weight the same total."""
    factors = np.ones(len(target.values))
    for codes in target.values.T:
        totals = np.bincount(codes, weights)
        present = totals > 0
        of_class = np.zeros(len(totals))
        of_class[present] = totals.sum() / (present.sum() * totals[present])
        factors *= of_class[codes]
    return factors


def _given_factors(class_weight: Any, target: Target) -> Floats:
    assert target.classes is not None
    tables = class_weight if isinstance(class_weight, list) else [class_weight]
    if len(tables) != len(target.classes) or not all(isinstance(each, dict) for each in tables):
        raise ValueError(
            "The number of elements in class_weight should match number of outputs. y has "
            f"{len(target.classes)}, so give a list of as many dicts, not {class_weight!r}."
        )
    factors = np.ones(len(target.values))
    for table, labels, codes in zip(tables, target.classes, target.values.T, strict=True):
        factors *= _look_up(table, labels)[codes]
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
