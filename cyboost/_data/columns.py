"""How one column's values become numbers."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cyboost._data.cells import (
    Cells,
    Coded,
    as_coded,
    as_duration,
    as_instant,
    as_number,
    as_text,
    is_missing,
    microseconds,
)
from cyboost._data.levels import Level, are_levels, as_level, meaning
from cyboost._data.text import is_gap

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
    category, `levels[i]` becomes `ranks[i]`, and any other value NaN. A category without an order
    is *nominal*: its ranks are codes, and None among its levels stands for a missing value.
    """

    kind: Kind
    levels: list[Level | None] = field(default_factory=list)
    order: list[float] | None = None  # the ranks of an ordered category
    # Whether the levels had so many rows each that a batch with none of them is suspect.
    well_filled: bool = field(default=False, compare=False)
    has_ids: bool = field(default=False, compare=False)  # levels of one row, which were not kept

    @property
    def is_nominal(self) -> bool:
        return self.kind == "category" and self.order is None

    @property
    def ranks(self) -> list[float]:
        return list(map(float, range(len(self.levels)))) if self.order is None else self.order

    def encode_value(self, value: Any) -> float:
        """The one definition. Any quicker way to read a batch must give the same numbers."""
        try:
            if self.kind == "category":
                rank = self._rank_of.get(value) if type(value) in (str, int) else None
                return self._find_rank(value) if rank is None else rank
            if type(value) is float and self.kind == "number":
                return value
            if (text := as_text(value)) is not None:
                return math.nan if is_gap(text) else _READERS[self.kind](text)
            return math.nan if is_missing(value) else _READERS[self.kind](value)
        except (TypeError, ValueError, OverflowError):
            raise UnreadableValueError(value) from None

    def encode(self, cells: Cells) -> NDArray[Any]:
        """`encode_value` of each row, in bulk or once for each distinct value."""
        if not isinstance(cells, Coded) and cells.dtype.kind in _DTYPE_KINDS[self.kind]:
            return cells if self.kind == "number" else microseconds(cells)
        return as_coded(cells).map(self._encode_values, self.encode_value(None))

    def _encode_values(self, values: list[Any]) -> Iterable[float]:
        if self.kind != "category" or not are_levels(values):
            return map(self.encode_value, values)
        if not self.levels:
            return repeat(math.nan, len(values))
        ranks = zip(map(self._rank_of.get, values), values, strict=True)
        return [self._find_rank(value) if rank is None else rank for rank, value in ranks]

    def is_level(self, ranks: NDArray[Any]) -> NDArray[np.bool_]:
        """Which encoded values were neither unknown nor missing."""
        known: NDArray[np.bool_] = ~np.isnan(ranks) & (ranks != self.encode_value(None))
        return known

    def _find_rank(self, value: Any) -> float:
        hash(value)  # refuses a collection
        if (level := as_level(value)) is None:
            return self._rank_of.get(None, math.nan)
        if isinstance(value, float | np.floating) and 2**53 <= abs(float(value)) < math.inf:
            return self._rank_of_rounded.get(float(value), math.nan)
        if level in self._rank_of:
            return self._rank_of[level]
        rank = self._rank_of_meaning.get(meaning(level), math.nan)
        is_blank = math.isnan(rank) and isinstance(level, str) and is_gap(level)
        return self._rank_of.get(None, math.nan) if is_blank else rank

    @cached_property
    def _rank_of(self) -> dict[Level | None, float]:
        return dict(zip(self.levels, self.ranks, strict=True))

    @cached_property
    def _rank_of_meaning(self) -> dict[Hashable, float]:
        return _where_unique(list(map(meaning, self.levels)), self.ranks)

    @cached_property
    def _rank_of_rounded(self) -> dict[Hashable, float]:
        """For a float so large that it may be any of several integers."""
        numbers = (each if isinstance(each, int) else meaning(each) for each in self.levels)
        rounded = [float(n) if isinstance(n, int) and abs(n) < 2**1023 else n for n in numbers]
        return _where_unique(rounded, self.ranks)


def _where_unique(keys: list[Hashable], ranks: list[float]) -> dict[Hashable, float]:
    """The rank for each key that one level alone has."""
    n_levels = Counter(keys)
    return {key: rank for key, rank in zip(keys, ranks, strict=True) if n_levels[key] == 1}


NUMBER = Column("number")
