"""How one column's values become numbers."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

from cyboost._data.cells import (
    Cells,
    Coded,
    Level,
    as_coded,
    as_duration,
    as_instant,
    as_level,
    as_number,
    is_missing,
    microseconds,
)

Kind: TypeAlias = Literal["number", "datetime", "duration", "category"]

_READERS: dict[Kind, Callable[[Any], float]] = {
    "number": as_number,
    "datetime": as_instant,
    "duration": as_duration,
}
_DTYPE_KINDS = {"number": "biuf", "datetime": "M", "duration": "m", "category": ""}


class UnreadableValueError(Exception):
    """A value of the wrong kind. Whoever knows the column's name turns this into a ValueError."""


@dataclass(frozen=True)
class Column:
    """The rule for one column.

    A datetime becomes microseconds since 1970 began in UTC, and a duration microseconds. In a
    category, `levels[i]` becomes the whole number `ranks[i]`, and any other value NaN.
    """

    kind: Kind
    levels: list[Level] = field(default_factory=list)
    ranks: list[int] = field(default_factory=list)
    # The rows' worth of shrinkage in an order learned from y; None if y had no say in the order.
    shrinkage: float | None = None

    def encode(self, cells: Cells) -> NDArray[Any]:
        if not isinstance(cells, Coded) and cells.dtype.kind in _DTYPE_KINDS[self.kind]:
            return cells if self.kind == "number" else microseconds(cells)
        coded = as_coded(cells)
        return coded.spread([self.encode_value(value) for value in coded.values])

    def encode_value(self, value: Any) -> float:
        try:
            if self.kind == "category":
                rank = self._rank_of.get(value)
                return self._rank_if_respelled(value) if rank is None else rank
            if type(value) is float and self.kind == "number":
                return value
            return math.nan if is_missing(value) else _READERS[self.kind](value)
        except (TypeError, ValueError, OverflowError):
            raise UnreadableValueError(value) from None

    def _rank_if_respelled(self, value: Any) -> float:
        """Match 7 with "7", because a CSV reader chooses between them anew for each file."""
        level = as_level(value)
        if level is None:
            return math.nan
        if level in self._rank_of:
            return self._rank_of[level]
        if isinstance(level, str):
            return self._rank_of.get(spelled_number(level), math.nan)
        return self._rank_of_spelled.get(level, math.nan)

    @cached_property
    def _rank_of(self) -> dict[Level | None, float]:
        return dict(zip(self.levels, map(float, self.ranks), strict=True))

    @cached_property
    def _rank_of_spelled(self) -> dict[Level | None, float]:
        """The ranks of text levels by the number that they, and no other level, spell."""
        numbers = {text: spelled_number(text) for text in self.levels if isinstance(text, str)}
        spellings = Counter(numbers.values())
        return {n: self._rank_of[text] for text, n in numbers.items() if spellings[n] == 1}


NUMBER = Column("number")


def spelled_number(text: str) -> float | None:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return None
