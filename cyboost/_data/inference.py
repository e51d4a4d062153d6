"""Deciding, in a fit, what kind each column is."""

from collections.abc import Callable, Iterable
from datetime import date, time, timedelta
from itertools import pairwise
from typing import Any

import numpy as np

from cyboost._data.cells import NUMBER_TYPES, Cells, Coded, as_text, is_missing, is_period
from cyboost._data.columns import Kind
from cyboost._data.dense import Mask
from cyboost._data.text import is_gap, parse_datetime, parse_duration, parse_number

_TYPES: dict[Kind, tuple[type, ...]] = {
    "duration": (timedelta, time, np.timedelta64),  # first: NumPy's counts as an integer too
    "datetime": (date, np.datetime64),
    "number": (*NUMBER_TYPES, complex, np.complexfloating),  # the last two to be refused as such
}
_PARSERS: dict[Kind, Callable[[str], object]] = {
    "number": parse_number,
    "datetime": parse_datetime,
    "duration": parse_duration,
}
MAX_MERGED_FRACTION = 0.01  # of the values. Times in nanoseconds may lose a few to rounding.


def read_categorical_features(choice: Any, n_features: int, names: list[str] | None) -> Mask | None:
    """The columns that the user calls categorical, or None to go by their dtypes."""
    if isinstance(choice, str) and choice == "from_dtype":
        return None
    mask = np.zeros(n_features, bool)
    if choice is None:
        return mask
    chosen = np.asarray(choice, dtype=object).tolist()
    if not isinstance(chosen, list):
        chosen = [None]
    if chosen and all(isinstance(item, bool | np.bool_) for item in chosen):
        if len(chosen) != n_features:
            raise ValueError(
                f"categorical_features is a mask of {len(chosen)} entries, but X has "
                f"{n_features} features."
            )
        return np.array(chosen)
    if all(isinstance(item, int | np.integer) for item in chosen):
        if outside := [int(item) for item in chosen if not 0 <= item < n_features]:
            raise ValueError(
                f"categorical_features holds {outside}, but X's columns are numbered from 0 to "
                f"{n_features - 1}."
            )
        mask[chosen] = True
        return mask
    if not all(isinstance(item, str) for item in chosen):
        raise ValueError(
            "categorical_features must be 'from_dtype', None, or a list of column names, of "
            f"indices or of booleans, but it is {choice!r}."
        )
    if names is None:
        raise ValueError(
            "categorical_features holds names, but X has no feature names. Pass a data frame, or "
            "give the columns' indices."
        )
    if unknown := sorted(set(chosen) - set(names)):
        raise ValueError(f"categorical_features holds {unknown}, which X has no column for.")
    return np.isin(np.array(names, object), chosen)


def infer_kind(cells: Cells, categorical: bool | None) -> Kind:
    """`categorical` is the user's word, if any."""
    if categorical and not (isinstance(cells, Coded) and cells.ordered):
        return "category"
    if not isinstance(cells, Coded):
        kinds: dict[str, Kind] = {"M": "datetime", "m": "duration"}
        return kinds.get(cells.dtype.kind, "number")
    if categorical is not False and cells.categorical:
        are_numbers = all(isinstance(value, NUMBER_TYPES) for value in cells.values)
        ascend = cells.ordered and are_numbers and all(a < b for a, b in pairwise(cells.values))
        return "number" if ascend else "category"
    kind = _common_kind(cells.values)
    if categorical is False:
        return kind or "number"
    return (
        "category" if kind is None or (kind == "number" and _are_long_ids(cells.values)) else kind
    )


def _are_long_ids(values: list[Any]) -> bool:
    """Whether they are text for integers so large that float64 would make many of them one."""
    texts = (text for text in map(as_text, values) if text is not None and len(text) > 15)
    large = {number for number in map(parse_number, texts) if isinstance(number, int)}
    return len(large) - len(set(map(float, large))) > MAX_MERGED_FRACTION * len(values)


def is_blank(value: Any) -> bool:
    """Whether it is missing, or text that marks a gap."""
    text = as_text(value)
    return is_missing(value) if text is None else is_gap(text)


def _common_kind(values: Iterable[Any]) -> Kind | None:
    """The kind, other than a category, of all the values that are not blank."""
    kinds = map(_kind_of, (value for value in values if not is_blank(value)))
    first = next(kinds, None)
    return first if first and all(kind == first for kind in kinds) else None


def _kind_of(value: Any) -> Kind | None:
    if (text := as_text(value)) is not None:
        return next((kind for kind, parse in _PARSERS.items() if parse(text) is not None), None)
    if is_period(value):
        return "datetime"
    return next((kind for kind, types in _TYPES.items() if isinstance(value, types)), None)
