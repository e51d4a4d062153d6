"""Deciding, in a fit, what kind each column is and which levels it has."""

import math
import re
import warnings
from datetime import date, time, timedelta
from itertools import pairwise
from typing import Any

import numpy as np

from cyboost._data.categories import Response, learn_ranks
from cyboost._data.cells import (
    NUMBER_TYPES,
    Cells,
    Coded,
    Level,
    as_coded,
    as_level,
    is_missing,
    is_period,
)
from cyboost._data.columns import NUMBER, Column, Kind, spelled_number
from cyboost._data.dense import Mask
from cyboost._data.limits import MAX_LEVELS, check_limit

_TYPES: dict[Kind, tuple[type, ...]] = {
    "duration": (timedelta, time, np.timedelta64),  # first: NumPy's counts as an integer too
    "datetime": (date, np.datetime64),
    "number": NUMBER_TYPES,
}
_FIGURES = re.compile(r"[\s$€£(+-]*\d[\d\s.,'/:TZeE+-]*[\s%$€£)]*")
_MANY_FIGURES = 20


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


def infer_kind(cells: Cells, categorical: bool | None, typed: bool) -> Kind:
    """`categorical` is the user's word, if any. In a `typed` table, digits in text stay text."""
    if not isinstance(cells, Coded):
        kinds: dict[str, Kind] = {"M": "datetime", "m": "duration"}
        return "category" if categorical else kinds.get(cells.dtype.kind, "number")
    values = [value for value in cells.values if not is_missing(value)]
    types = {date if is_period(value) else type(value) for value in values}
    held = next((k for k, of in _TYPES.items() if all(issubclass(t, of) for t in types)), None)
    if categorical is False:
        return held if held and values else "number"
    if cells.ordered and held == "number" and all(a < b for a, b in pairwise(values)):
        return "number"
    if categorical or cells.categorical or not values:
        return "category"
    if any(issubclass(kind, complex | np.complexfloating) for kind in types):
        return "number"  # to be refused as one
    if held is None and not typed and all(map(_is_number, values)):
        return "number"
    return held or "category"


def learn_column(cells: Cells, kind: Kind, response: Response, holder: str) -> Column:
    if kind != "category":
        return NUMBER if kind == "number" else Column(kind)
    coded = as_coded(cells)
    check_limit(len(coded.values), MAX_LEVELS, holder, "levels")
    found = [as_level(value) for value in coded.values]
    if coded.ordered:
        declared = [level for level in dict.fromkeys(found) if level is not None]
        return Column(kind, declared, list(range(len(declared))))
    # Only levels with weight count, in an order that owes nothing to codes or to the library.
    weights = np.bincount(coded.codes + 1, response.weights, len(found) + 1)[1:]
    weighty = (level for level, weight in zip(found, weights, strict=True) if weight > 0)
    levels = sorted(
        dict.fromkeys(level for level in weighty if level is not None),
        key=natural_order,
    )
    place: dict[Level | None, int] = {level: code for code, level in enumerate(levels)}
    codes = np.array([*(place.get(level, -1) for level in found), -1])[coded.codes]
    ranks, shrinkage = learn_ranks(codes, len(levels), response)
    return Column(kind, levels, ranks.tolist(), shrinkage)


def warn_of_figures_in_text(column: Column, holder: str) -> None:
    """A stray "?" or a decimal comma makes a CSV reader take a whole column for text."""
    texts = [level for level in column.levels if isinstance(level, str)]
    if len(texts) < _MANY_FIGURES or all(text.isdecimal() for text in texts):
        return  # codes, such as postcodes
    others = [text for text in texts if not _FIGURES.fullmatch(text)]
    if len(others) <= len(texts) // 10:
        examples = [*others[:2], texts[len(texts) // 2]]
        warnings.warn(
            f"{holder} is text that looks like numbers or dates ({examples}), and is split as "
            "unordered categories. If the order matters, convert it, for instance with the CSV "
            "reader's options for missing values, decimal marks and dates. If not, give it a "
            "categorical dtype or list it in categorical_features.",
            stacklevel=2,
        )


def natural_order(level: Level) -> tuple[float, str]:
    """Numbers by size, even if they are written as text, and then other text by code point."""
    number = spelled_number(level) if isinstance(level, str) else level
    return math.inf if number is None or number != number else number, str(level)


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True
