"""Feature names: reading them, checking them, and using them in messages."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Names: TypeAlias = Sequence[Any] | NDArray[np.object_] | None

_MOST_LISTED = 10


def describe_column(feature: int, names: Names) -> str:
    return f"Column {feature if names is None else names[feature]!r} of X"


def read_names(labels: Sequence[Any] | None) -> list[str] | None:
    """A frame's column labels as feature names. As in scikit-learn, only strings count."""
    if labels is None:
        return None
    if len(set(labels)) < len(labels):
        repeated = [label for label, count in Counter(labels).items() if count > 1]
        raise ValueError(f"X has several columns named {repeated}. Give each its own name.")
    names = [str(label) for label in labels if isinstance(label, str)]
    if 0 < len(names) < len(labels):
        other = next(label for label in labels if not isinstance(label, str))
        raise TypeError(
            f"Feature names are only supported if all input features have string names, but X "
            f"also has a column {other!r}. Use X.columns = X.columns.astype(str)."
        )
    return names or None


def numbered_names(n_features: int) -> list[str]:
    """What to call features that have no names."""
    return [f"x{feature}" for feature in range(n_features)]


def check_count(n_fitted: int, n_given: int, owner: str) -> None:
    if n_given != n_fitted:
        raise ValueError(
            f"X has {n_given} features, but {owner} is expecting {n_fitted} features as input."
        )


def check_names(fitted: list[str] | None, labels: Sequence[Any] | None, owner: str) -> None:
    """Refuse other names than those of the fit, and warn if only one side has names."""
    if labels == fitted or (given := read_names(labels)) == fitted:
        return
    if given is None:
        message = f"X does not have valid feature names, but {owner} was fitted with feature names"
    elif fitted is None:
        message = f"X has feature names, but {owner} was fitted without feature names"
    else:
        raise name_mismatch(fitted, given)
    warnings.warn(message, stacklevel=2)


def name_mismatch(fitted: Sequence[str], given: Sequence[Any]) -> ValueError:
    # The headings are those that scikit-learn's estimator checks look for.
    message = "The feature names should match those that were passed during fit.\n"
    if unseen := sorted(map(str, set(given) - set(fitted))):
        message += "Feature names unseen at fit time:\n" + _bullets(unseen)
    if absent := sorted(set(fitted) - set(given)):
        message += "Feature names seen at fit time, yet now missing:\n" + _bullets(absent)
    if not unseen and not absent:
        moved = [f"{a} is where {b} was" for a, b in zip(given, fitted, strict=True) if a != b]
        message += "Feature names must be in the same order as they were in fit.\n"
        message += _bullets(moved)
    return ValueError(message + "The model's feature_names_in_ lists the columns that it needs.")


def _bullets(items: list[str]) -> str:
    if len(items) > _MOST_LISTED:
        items = [*items[:_MOST_LISTED], f"and {len(items) - _MOST_LISTED} more"]
    return "".join(f"- {item}\n" for item in items)
