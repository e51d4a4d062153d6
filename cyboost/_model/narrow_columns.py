"""Long columns of int64 or float64 in little room, without the change of a bit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cyboost._kernels.storage import narrowing

# By the kind of the column, in the kernel's order. The last changes nothing.
NARROW_DTYPES = {
    "i": tuple(map(np.dtype, (np.uint8, np.int8, np.uint16, np.int16, np.int32, np.int64))),
    "f": tuple(map(np.dtype, (np.uint8, np.uint16, np.float32, np.float64))),
}
_BYTES_PER_EXCEPTION = 16
_SAMPLE_SIZE = 4096
_ROWS_PER_COUNT = 4096
_NOWHERE = np.empty(0, np.int64)
_N_BITS_SET = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).sum(1, np.uint8)


@dataclass(frozen=True, eq=False)
class NarrowColumn:
    """The entries in the dtype that suits `most` of them, and those `at` some positions apart."""

    most: NDArray[Any]
    at: NDArray[np.int64]
    exact: NDArray[Any]  # in the column's own dtype

    @classmethod
    def plain(cls, entries: NDArray[Any], dtype: DTypeLike) -> Self:
        """A column without exceptions."""
        return cls(entries, _NOWHERE, np.empty(0, dtype))

    @classmethod
    def of(cls, column: NDArray[Any], sample_size: int = _SAMPLE_SIZE) -> Self:
        """About so many entries choose the dtype; all are then checked against it."""
        return cls._cast(column, _cheapest_dtype(column[:: (len(column) // sample_size) | 1]))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """What `of` would make of all their entries. Most parts need not be widened for that."""
        *starts, length = accumulate((len(part.most) for part in parts), initial=0)
        step, placed = (length // _SAMPLE_SIZE) | 1, list(zip(parts, starts, strict=True))
        dtype = _cheapest_dtype(np.concatenate([p._every(step, -at % step) for p, at in placed]))
        parts = [p if p.most.dtype == dtype else cls._cast(p.whole(), dtype) for p in parts]
        return cls(
            np.concatenate([part.most for part in parts]),
            np.concatenate([part.at + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.exact for part in parts]),
        )

    @classmethod
    def _cast(cls, column: NDArray[Any], dtype: np.dtype[Any]) -> Self:
        if dtype == column.dtype or not len(column):
            return cls.plain(column.astype(dtype), column.dtype)
        most, lost = np.empty(len(column), dtype), np.empty(len(column), np.uint8)
        cast = narrowing.cast_floats if column.dtype.kind == "f" else narrowing.cast_integers
        cast(column, most, lost)
        at = lost.view(bool).nonzero()[0].astype(np.int64, copy=False)
        most[at] = 0
        return cls(most, at, column[at])

    def part(self, start: int, stop: int) -> Self:
        """A copy of those entries."""
        own = slice(*self.at.searchsorted([start, stop]))
        return type(self)(
            self.most[start:stop].copy(), self.at[own] - start, self.exact[own].copy()
        )

    def _every(self, step: int, first: int) -> NDArray[Any]:
        is_met = self.at % step == first
        entries = NarrowColumn(self.most[first::step], self.at[is_met] // step, self.exact[is_met])
        return entries.whole()

    def whole(self) -> NDArray[Any]:
        return self.widen(0, np.empty(len(self.most), self.exact.dtype))

    def widen(self, start: int, out: NDArray[Any]) -> NDArray[Any]:
        """Fill `out` with the entries from `start` on, and return it."""
        stop = start + len(out)
        with np.errstate(invalid="ignore"):
            out[:] = self.most[start:stop]
        if len(self.at):
            first, last = self.at.searchsorted([start, stop])
            out[self.at[first:last] - start] = self.exact[first:last]
        return out


def _cheapest_dtype(sample: NDArray[Any]) -> np.dtype[Any]:
    count = (
        narrowing.count_lost_floats if sample.dtype.kind == "f" else narrowing.count_lost_integers
    )
    dtypes = NARROW_DTYPES[sample.dtype.kind]
    costs = [
        dtype.itemsize * len(sample) + _BYTES_PER_EXCEPTION * n_lost
        for dtype, n_lost in zip(dtypes, (*count(sample), 0), strict=True)
    ]
    return dtypes[costs.index(min(costs))]


def count_marks(marks: NDArray[np.uint8]) -> int:
    return int(_N_BITS_SET[marks].sum(dtype=np.int64))


@dataclass(frozen=True, eq=False)
class MarkedColumn:
    """Rows of `width` entries, nearly all zero: a bit for each entry, and those that are not."""

    marks: NDArray[np.uint8]  # (rows, bytes)
    kept: NarrowColumn
    width: int

    @classmethod
    def of(cls, column: NDArray[Any], width: int) -> Self:
        is_kept = column.view(np.int64) != 0  # which keeps -0.0
        marks = np.packbits(is_kept.reshape(-1, width), axis=1)
        return cls(marks, NarrowColumn.of(column[is_kept]), width)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        marks = np.concatenate([part.marks for part in parts])
        return cls(marks, NarrowColumn.join([part.kept for part in parts]), parts[0].width)

    @cached_property
    def _counts(self) -> list[int]:
        """How many entries are kept before every so many rows."""
        parts = np.split(self.marks, range(_ROWS_PER_COUNT, len(self.marks), _ROWS_PER_COUNT))
        return list(accumulate(map(count_marks, parts), initial=0))

    def _kept_before(self, row: int) -> int:
        index, n_more = divmod(row, _ROWS_PER_COUNT)
        return self._counts[index] + count_marks(self.marks[row - n_more : row])

    def part(self, start: int, stop: int) -> Self:
        """A copy of those entries, which make whole rows."""
        first, last = start // self.width, stop // self.width
        kept = self.kept.part(self._kept_before(first), self._kept_before(last))
        return type(self)(self.marks[first:last].copy(), kept, self.width)

    def widen(self, start: int, out: NDArray[Any]) -> NDArray[Any]:
        """Fill `out` with the whole rows from entry `start` on, and return it."""
        first, last = start // self.width, (start + len(out)) // self.width
        is_kept = np.unpackbits(self.marks[first:last], axis=1, count=self.width).view(bool)
        kept = np.empty(np.count_nonzero(is_kept), out.dtype)
        out[:] = 0
        out[is_kept.ravel()] = self.kept.widen(self._kept_before(first), kept)
        return out
