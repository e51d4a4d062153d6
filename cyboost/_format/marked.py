"""A column with many numbers for each node, nearly all zero: a bit for each, and the others."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cyboost._format.downcast import Upcaster, downcast
from cyboost._format.expect import expect, expect_array

_N_BITS_SET = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).sum(1, np.uint8)


class Marker:
    """Collects a column a part at a time. A node's `width` marks start on a byte."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._marks: list[NDArray[np.uint8]] = []
        self._kept: list[NDArray[Any]] = []

    def append(self, part: NDArray[Any]) -> None:
        is_kept = part.view(np.int64) != 0  # which keeps -0.0
        self._marks.append(np.packbits(is_kept.reshape(-1, self._width), axis=1))
        self._kept.append(part[is_kept])

    def finish(self) -> dict[str, Any]:
        return {"marks": np.concatenate(self._marks), "kept": downcast(np.concatenate(self._kept))}


class Unmarker:
    """Checks a marked column of a known length, and restores whole nodes a part at a time."""

    def __init__(
        self, stored: dict[str, Any], name: str, dtype: DTypeLike, length: int, width: int
    ) -> None:
        self._marks = expect_array(stored["marks"], name, np.uint8, length // width, -(-width // 8))
        padding = (1 << -width % 8) - 1
        expect(not (self._marks[:, -1] & padding).any(), f"{name} marks a value that it lacks")
        self._starts = np.zeros(len(self._marks) + 1, np.int64)
        np.cumsum(_N_BITS_SET[self._marks].sum(axis=1, dtype=np.int64), out=self._starts[1:])
        self._kept = Upcaster(stored["kept"], name, dtype, int(self._starts[-1]))
        self._dtype, self._width = dtype, width

    def upcast(self, start: int, stop: int) -> NDArray[Any]:
        first, last = start // self._width, stop // self._width
        is_kept = np.unpackbits(self._marks[first:last], axis=1, count=self._width).view(bool)
        part = np.zeros(stop - start, self._dtype)
        part[is_kept.ravel()] = self._kept.upcast(self._starts[first], self._starts[last])
        return part
