"""What single values mean, whichever library held them: a number, a time or nothing."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from narwhals.dependencies import get_pandas
from numpy.typing import NDArray

from cyboost._data.text import parse_datetime, parse_duration, parse_number
from cyboost._types import Floats

NUMBER_TYPES = (Real, Decimal, np.bool_)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Coded:
    """A column as its distinct values and each row's index among them, or -1 for missing."""

    codes: NDArray[np.integer[Any]]
    values: list[Any]
    categorical: bool = False  # its dtype says so
    ordered: bool = False  # its dtype gives `values` in a meaningful order

    def map(self, encode: Callable[[list[Any]], Iterable[float]], missing: float) -> Floats:
        """Each row's entry of `encode(values)`, or `missing`. It gets no value that no row has."""
        used = self.without_unused() if self.ordered else self  # only these list unused values
        return np.array([*encode(used.values), missing]).take(used.codes)

    def without_unused(self) -> "Coded":
        """Without the values that no row has."""
        is_used = self.count_rows() > 0
        codes = np.append(np.cumsum(is_used) - 1, -1)[self.codes]
        return Coded(codes, list(compress(self.values, is_used)), self.categorical)

    def count_rows(self, weights: NDArray[Any] | None = None) -> NDArray[Any]:
        """The number of rows of each value, or their weight."""
        return np.bincount(self.codes.astype(np.intp) + 1, weights, len(self.values) + 1)[1:]


# One column of X: an array of numbers, datetime64 or timedelta64, or anything else, coded.
Cells: TypeAlias = NDArray[Any] | Coded


def code_objects(objects: Sequence[Any], holder: str) -> Coded:
    try:
        codes = {value: code for code, value in enumerate(dict.fromkeys(objects))}
    except TypeError as error:
        raise not_a_value(holder, error) from None
    if have_zones(codes):
        by_fold = code_objects([(value, getattr(value, "fold", 0)) for value in objects], holder)
        return Coded(by_fold.codes, [value for value, _ in by_fold.values])
    return Coded(np.fromiter(map(codes.__getitem__, objects), np.intp, len(objects)), list(codes))


def have_zones(values: Collection[Any]) -> bool:
    """Two such times compare equal if they read alike, in the hour that a clock repeats."""
    has_times = any(issubclass(kind, datetime) for kind in set(map(type, values)))
    return has_times and any(getattr(value, "tzinfo", None) for value in values)


def as_coded(cells: Cells) -> Coded:
    if isinstance(cells, Coded):
        return cells
    values = np.unique(cells)
    return Coded(np.searchsorted(values, cells), list(values))


def exceeds_doubles(numbers: NDArray[Any]) -> bool:
    """Whether some are so large that float64 cannot tell neighbouring integers apart."""
    return bool(((numbers >= 2.0**53) | (numbers <= -(2.0**53))).any())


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


def as_text(value: Any) -> str | None:
    """The value if it is text. NumPy reads a text file into bytes."""
    if isinstance(value, bytes):
        return value.decode("latin-1")
    return value if isinstance(value, str) else None


def as_number(value: Any) -> float:
    if isinstance(value, str):
        value = parse_number(value)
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
        value = parse_datetime(value)
    if not isinstance(value, datetime):
        value = datetime.combine(value, time())
    if value.tzinfo is None:
        value = value.replace(tzinfo=UTC)
    return float((value - EPOCH) // MICROSECOND)


def as_duration(value: Any) -> float:
    """Microseconds. A time of day counts from midnight."""
    if isinstance(value, str):
        value = parse_duration(value)
    if isinstance(value, np.timedelta64):
        return float(microseconds(np.array([value]))[0])
    if isinstance(value, time):
        value = datetime.combine(date.min, value, tzinfo=None) - datetime.min
    if not isinstance(value, timedelta):
        raise TypeError
    return float(value // MICROSECOND)


def microseconds(times: NDArray[Any]) -> Floats:
    """datetime64 or timedelta64 of any unit as whole microseconds, with NaN for NaT."""
    ticks = times.astype(f"{times.dtype.kind}8[us]", copy=False).view(np.int64)
    return np.where(np.isnat(times), np.nan, ticks)
