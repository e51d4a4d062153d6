"""A long column of numbers in the dtype that suits most of them, with the rest listed apart."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cyboost._format.expect import expect, expect_array, expect_within

# An array, or {"most": array, "at": positions, "exact": the entries there}.
Downcast = NDArray[Any] | dict[str, NDArray[Any]]

_DTYPES = {
    "i": (np.uint8, np.int8, np.uint16, np.int16, np.int32, np.int64),
    "f": (np.uint8, np.uint16, np.float32, np.float64),
}
_BYTES_PER_EXCEPTION = 16
_SAMPLE = 4096  # about this many entries choose the dtype; all are then checked against it


def downcast(column: NDArray[Any]) -> Downcast:
    """Shrink int64 or float64 entries without changing a bit of any."""
    sample = column[:: (len(column) // _SAMPLE) | 1]

    def cost(dtype: DTypeLike) -> int:
        most, lost = _cast(sample, dtype)
        return most.nbytes + _BYTES_PER_EXCEPTION * int(np.count_nonzero(lost))

    most, lost = _cast(column, min(_DTYPES[column.dtype.kind], key=cost))
    if not lost.any():
        return most
    at = np.flatnonzero(lost).astype(np.int64, copy=False)
    most[at] = 0  # what a cast makes of a number that is out of range depends on the processor
    return {"most": most, "at": at, "exact": column[at]}


def _cast(column: NDArray[Any], dtype: DTypeLike) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    with np.errstate(all="ignore"):
        cast = column.astype(dtype, copy=False)
        back = cast.astype(column.dtype, copy=False)
    return cast, back.view(np.int64) != column.view(np.int64)


class Upcaster:
    """Checks a narrowed column of a known length, and restores it a part at a time."""

    def __init__(self, stored: Downcast, name: str, dtype: DTypeLike, length: int) -> None:
        self._dtype = np.dtype(dtype)
        self._at = self._exact = np.empty(0, np.int64)
        if isinstance(stored, dict):
            self._at = expect_array(stored["at"], name, np.int64, None)
            self._exact = expect_array(stored["exact"], name, dtype, len(self._at))
            expect_within(self._at, name, 0, length - 1)
            expect((np.diff(self._at) > 0).all(), f"{name} lists its exceptions out of order")
            stored = stored["most"]
        self._most = expect_array(stored, name, None, length)
        is_known = self._most.dtype.type in _DTYPES[self._dtype.kind]
        expect(is_known, f"{name} has the dtype {self._most.dtype}")

    def upcast(self, start: int, stop: int) -> NDArray[Any]:
        with np.errstate(invalid="ignore"):
            part = np.array(self._most[start:stop], self._dtype)
        if len(self._at):
            first, last = np.searchsorted(self._at, [start, stop])
            part[self._at[first:last] - start] = self._exact[first:last]
        return part
