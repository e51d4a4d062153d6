"""The tables by which trees split nominal features of many levels.

X holds such a feature as the code of a level. A split's `table` says how it reads that:

- BY_VALUE: as a number, like any other feature.
- BY_SET: its threshold is an integer with a bit for each code that goes left.
- BY_HASH: its threshold seeds a hash of the code, as in scikit-learn's extra trees.
- 1, 2, ...: as the code's score in that table, which is then compared with the threshold.

A code beyond the set's bits or the table's end, or whose score is NO_SCORE, counts as missing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Indices

BY_VALUE = 0
BY_SET = -1
BY_HASH = -2
MAX_SET_LEVELS = 53
NO_SCORE = -1


@dataclass(frozen=True, eq=False)
class LevelTables:
    """Tables laid end to end. Any number of splits, in any of the trees, may share one."""

    scores: Indices
    starts: NDArray[np.int64]  # and, last, where the last table ends

    @classmethod
    def of(cls, tables: Sequence[Indices]) -> "LevelTables":
        starts = np.cumsum([0, *map(len, tables)], dtype=np.int64)
        return cls(np.concatenate([np.empty(0, np.int32), *tables], dtype=np.int32), starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def table(self, number: int) -> Indices:
        """Counted from 1, as splits count them."""
        return self.scores[self.starts[number - 1] : self.starts[number]]

    def followed_by(self, tables: Sequence[Indices] | Indices) -> "LevelTables":
        later = LevelTables.of(list(tables))
        starts = np.append(self.starts, len(self.scores) + later.starts[1:])
        return LevelTables(np.append(self.scores, later.scores), starts)

    def keep_used(self, numbers: NDArray[np.integer]) -> "LevelTables":
        """Only the tables that some nodes' `numbers` name, which are changed to match."""
        if not len(self):
            return self
        by_table = np.flatnonzero(numbers > 0)
        is_used = np.bincount(numbers[by_table], minlength=1) > 0
        if len(used := np.flatnonzero(is_used)) == len(self):
            return self
        numbers[by_table] = np.cumsum(is_used)[numbers[by_table]]
        return LevelTables.of([self.table(number) for number in used.tolist()])


NO_TABLES = LevelTables.of([])


class TableCollector:
    """Joins the tables of several sets of trees. Those that sets share are kept once."""

    def __init__(self) -> None:
        self._shifts: dict[LevelTables, int] = {}
        self._n_tables = 0

    def shift_of(self, tables: LevelTables) -> int:
        """Take in the tables, and return how many come before them."""
        if len(tables) and tables not in self._shifts:
            self._shifts[tables] = self._n_tables
            self._n_tables += len(tables)
        return self._shifts.get(tables, 0)

    def add(self, tables: LevelTables, numbers: NDArray[np.integer]) -> None:
        """Take in the tables, and change the splits' `numbers` to those in the joined ones."""
        if shift := self.shift_of(tables):
            numbers += np.int32(shift) * (numbers > 0)

    def finish(self) -> LevelTables:
        if len(self._shifts) <= 1:
            return next(iter(self._shifts), NO_TABLES)
        sizes = np.concatenate([[0], *(np.diff(each.starts) for each in self._shifts)])
        scores = np.concatenate([each.scores for each in self._shifts])
        return LevelTables(scores, np.cumsum(sizes, dtype=np.int64))
