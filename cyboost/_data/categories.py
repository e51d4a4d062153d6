"""Which levels a category has. That follows from X, weights and groups, and never from y."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cyboost._data.cells import Cells, Coded, as_coded
from cyboost._data.columns import Column
from cyboost._data.levels import Level, are_levels, as_level, natural_order
from cyboost._data.limits import MAX_LEVELS, check_limit
from cyboost._data.spellings import refuse_other_spellings
from cyboost._types import Indices

WELL_FILLED_ROWS = 10  # a level, on average
# Levels of one row are forgotten if there are more than so many, and each is so unlikely to return.
MAX_LONE_LEVELS = 31
MIN_RETURN_RATE = 0.05


@dataclass(frozen=True)
class LevelCounts:
    """The rows with weight of each level, and under None those that are missing.

    The rows of one group count as one, since it is in a new group that a level would return.
    """

    n_rows: Counter[Level | None]
    declared: list[Level] | None  # by an ordered dtype
    guessed: bool  # neither its dtype nor the user called it a category

    @classmethod
    def of(
        cls,
        cells: Cells,
        has_weight: NDArray[np.bool_],
        chosen: bool,
        holder: str,
        groups: Indices | None = None,
    ) -> Self:
        """`chosen` says that the user listed the categorical columns."""
        coded = as_coded(cells)
        check_limit(len(coded.values), MAX_LEVELS, holder, "levels")
        if groups is not None:
            has_weight = _first_in_each_group(coded, has_weight, groups)
        counts = coded.count_rows(has_weight).astype(np.int64)
        n_rows: Counter[Any] = Counter({None: int(np.count_nonzero(has_weight) - counts.sum())})
        levels = coded.values if are_levels(coded.values) else map(as_level, coded.values)
        for level, count in zip(levels, counts.tolist(), strict=True):
            n_rows[level] = n_rows.get(level, 0) + count  # several values may be one level
        declared = list(n_rows)[1:] if coded.ordered else None
        return cls(n_rows, declared, not (chosen or coded.categorical))

    def learn_column(self, holder: str, earlier: Column | None = None) -> Column:
        """The column of these levels, or the `earlier` one of a warm start, with any new ones."""
        counts = {level: n for level, n in self.n_rows.items() if n and level is not None}
        well_filled = 0 < WELL_FILLED_ROWS * len(counts) <= sum(counts.values())
        if self.declared is not None:
            order = list(map(float, range(len(self.declared))))
            found = Column("category", [*self.declared], order, well_filled)
        else:
            if self.guessed and earlier is None:
                refuse_other_spellings(counts, holder)
            kept = sorted(_worth_keeping(counts), key=natural_order)
            levels = [*kept, *[None] * bool(self.n_rows[None])]
            found = Column("category", levels, None, well_filled, len(kept) < len(counts))
        return found if earlier is None else _extend(earlier, found, holder)


def list_every_level(cells: Cells) -> Column:
    """The nominal column of all the values that are not missing, as Python sorts them."""
    levels = set(map(as_level, as_coded(cells).without_unused().values)) - {None}
    return Column("category", sorted(levels, key=lambda level: (isinstance(level, str), level)))


def _first_in_each_group(
    coded: Coded, has_weight: NDArray[np.bool_], groups: Indices
) -> NDArray[np.bool_]:
    """Mark one row with weight for each pair of a value and a group."""
    rows = np.flatnonzero(has_weight)
    pairs = groups[rows].astype(np.int64) * (len(coded.values) + 1) + coded.codes[rows]
    marked = np.zeros_like(has_weight)
    marked[rows[np.unique(pairs, return_index=True)[1]]] = True
    return marked


def _worth_keeping(counts: dict[Level, int]) -> list[Level]:
    """All levels, unless they are ids.

    In as many new rows again, a level of one row is expected to return twice as often as there are
    levels of two rows for each of its kind (Good, 1953).
    """
    n_levels = Counter(counts.values())
    if n_levels[1] <= MAX_LONE_LEVELS or 2 * n_levels[2] >= MIN_RETURN_RATE * n_levels[1]:
        return list(counts)
    return [level for level, n_rows in counts.items() if n_rows > 1]


def _extend(earlier: Column, found: Column, holder: str) -> Column:
    """Known levels keep their numbers, since earlier trees split by those."""
    ranks = np.array([earlier.encode_value(level) for level in found.levels])
    is_new = np.isnan(ranks)
    if earlier.order is not None:
        is_new &= np.array([level is not None for level in found.levels], bool)
    earlier = replace(earlier, has_ids=found.has_ids)
    if not is_new.any():
        return earlier
    places = np.flatnonzero(is_new)
    levels = earlier.levels + [found.levels[place] for place in places]
    check_limit(len(levels), MAX_LEVELS, holder, "levels")
    if earlier.order is None:
        return replace(earlier, levels=levels)
    new_ranks = max(earlier.order, default=-1) + 1.0 + np.arange(len(places))
    if found.order is not None and not is_new.all():  # between their declared neighbours
        known, n = np.flatnonzero(~is_new), len(ranks)
        ends = min(earlier.order) - n, max(earlier.order) + n
        new_ranks = np.interp(places, [-1, *known, n], [ends[0], *ranks[known], ends[1]])
    return replace(earlier, levels=levels, order=earlier.order + new_ranks.tolist())
