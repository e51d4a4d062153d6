"""What single values mean, whichever library held them: a number, a time, a level or nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from narwhals.dependencies import get_pandas
from numpy.typing import NDArray

from cyboost._types import Floats

Level: TypeAlias = str | int | float | bool

NUMBER_TYPES = (Real, Decimal, np.bool_)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Coded:
    """A column as its distinct values and each row's index among them, or -1 for missing."""

    codes: NDArray[np.integer[Any]]
    values: list[Any]
    categorical: bool = False  # its dtype says so
    ordered: bool = False  # its dtype gives `values` in a meaningful order

    def spread(self, numbers: Sequence[float]) -> Floats:
        """Each row's number, given one for each of `values`."""
        return np.array([*numbers, np.nan]).take(self.codes)


# One column of X: an array of numbers, datetime64 or timedelta64, or anything else, coded.
Cells: TypeAlias = NDArray[Any] | Coded


def code_objects(objects: Sequence[Any], holder: str) -> Coded:
    try:
        codes = {value: code for code, value in enumerate(dict.fromkeys(objects))}
    except TypeError as error:
        raise not_a_value(holder, error) from None
    return Coded(np.fromiter(map(codes.__getitem__, objects), np.intp, len(objects)), list(codes))


def as_coded(cells: Cells) -> Coded:
    if isinstance(cells, Coded):
        return cells
    values = np.unique(cells)
    return Coded(np.searchsorted(values, cells), list(values))


def not_a_value(holder: str, error: Exception) -> TypeError:
    return TypeError(
        f"{holder} holds a collection ({error}), but each entry of the argument must be a "
        "string, a number or a time."
    )


def is_missing(value: Any) -> bool:
    if value is None or ((pandas := get_pandas()) is not None and value is pandas.NA):
        return True
    return (value != value) is True or (isinstance(value, np.generic) and bool(value != value))


def is_period(value: Any) -> bool:
    return (pandas := get_pandas()) is not None and isinstance(value, pandas.Period)


def as_level(value: Any) -> Level | None:
    """The value as JSON can hold it. What is neither text nor a number goes by its spelling."""
    if is_missing(value):
        return None
    if isinstance(value, date | np.datetime64):
        return (_EPOCH + _MICROSECOND * as_instant(value)).isoformat()
    if isinstance(value, timedelta | np.timedelta64):
        return str(_MICROSECOND * as_duration(value))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool):
        return value
    if isinstance(value, NUMBER_TYPES) and math.isfinite(value):
        number: Any = value
        return int(number) if number % 1 == 0 else float(number)
    return str(value)


def as_number(value: Any) -> float:
    if isinstance(value, np.complexfloating | np.datetime64 | np.timedelta64):
        raise TypeError  # float() would quietly make something of these
    return float(value)


def as_instant(value: Any) -> float:
    """Microseconds since 1970 began in UTC. A time without a zone is taken to be in UTC."""
    if isinstance(value, np.datetime64):
        return float(microseconds(np.array([value]))[0])
    if is_period(value):
        value = value.start_time
    if isinstance(value, str):
        value = datetime.fromisoformat(value)
    if not isinstance(value, datetime):
        value = datetime.combine(value, time())
    if value.tzinfo is None:
        value = value.replace(tzinfo=UTC)
    return float((value - _EPOCH) // _MICROSECOND)


def as_duration(value: Any) -> float:
    """Microseconds. A time of day counts from midnight."""
    if isinstance(value, np.timedelta64):
        return float(microseconds(np.array([value]))[0])
    if isinstance(value, time):
        value = datetime.combine(date.min, value, tzinfo=None) - datetime.min
    if not isinstance(value, timedelta):
        raise TypeError
    return float(value // _MICROSECOND)


def microseconds(times: NDArray[Any]) -> Floats:
    """datetime64 or timedelta64 of any unit as whole microseconds, with NaN for NaT."""
    ticks = times.astype(f"{times.dtype.kind}8[us]", copy=False).view(np.int64)
    return np.where(np.isnat(times), np.nan, ticks)
