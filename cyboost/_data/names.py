"""Feature names: reading them, checking them, and using them in messages."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Names: TypeAlias = Sequence[Any] | NDArray[np.object_] | None

_MAX_LISTED = 10


def describe_column(feature: int, names: Names) -> str:
    return f"Column {feature if names is None else names[feature]!r} of X"


def read_names(labels: Sequence[Any] | None) -> list[str] | None:
    """A frame's column labels as feature names. As in scikit-learn, only strings count."""
    if labels is None:
        return None
    refuse_repeats(labels)
    names = [str(label) for label in labels if isinstance(label, str)]
    if 0 < len(names) < len(labels):
        other = next(label for label in labels if not isinstance(label, str))
        raise TypeError(
            f"Feature names are only supported if all input features have string names, but X "
            f"also has a column {other!r}. Use X.columns = X.columns.astype(str)."
        )
    return names or None


def refuse_repeats(labels: Sequence[Any]) -> None:
    if len(set(labels)) < len(labels):
        repeated = [label for label, count in Counter(labels).items() if count > 1]
        raise ValueError(f"X has several columns named {repeated}. Give each its own name.")


def numbered_names(n_features: int) -> list[str]:
    """What to call features that have no names."""
    return [f"x{feature}" for feature in range(n_features)]


def check_count(n_fitted: int, n_given: int, owner: str) -> None:
    if n_given != n_fitted:
        raise ValueError(
            f"X has {n_given} features, but {owner} is expecting {n_fitted} features as input."
        )


def find_columns(fitted: list[str], given: list[str]) -> list[int] | None:
    """The position among the `given` labels of each fitted one.

    None if the columns go by position, as an array's do. That is if both sides merely number
    them from 0, or one side does and they share no label.
    """
    wanted = set(fitted)
    n_numbered = _are_positions(fitted) + _are_positions(given)
    if n_numbered == 2 or (n_numbered and wanted.isdisjoint(given)):
        return None
    if not wanted.issubset(given):
        raise name_mismatch(fitted, given)
    refuse_repeats([label for label in given if label in wanted])
    position = {label: at for at, label in enumerate(given)}
    return [position[label] for label in fitted]


def _are_positions(labels: list[str]) -> bool:
    return all(label == str(at) for at, label in enumerate(labels))


def name_mismatch(fitted: Sequence[str], given: Sequence[Any]) -> ValueError:
    # The headings are those that scikit-learn's estimator checks look for.
    message = "The feature names should match those that were passed during fit.\n"
    if unseen := sorted(map(str, set(given) - set(fitted))):
        message += "Feature names unseen at fit time:\n" + _bullets(unseen)
    if absent := sorted(set(fitted) - set(given)):
        message += "Feature names seen at fit time, yet now missing:\n" + _bullets(absent)
    return ValueError(message + "The model's feature_names_in_ lists the columns that it needs.")


def _bullets(items: list[str]) -> str:
    if len(items) > _MAX_LISTED:
        items = [*items[:_MAX_LISTED], f"and {len(items) - _MAX_LISTED} more"]
    return "".join(f"- {item}\n" for item in items)
