"""The stored forms of narrow columns, and the checks that they pass when they are read."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cyboost._format.expect import expect, expect_array, expect_within
from cyboost._model.narrow_columns import NARROW_DTYPES, MarkedColumn, NarrowColumn, count_marks


def write_column(column: NarrowColumn | MarkedColumn) -> Any:
    if isinstance(column, MarkedColumn):
        return {"marks": column.marks, "kept": write_column(column.kept)}
    if not len(column.at):
        return column.most
    return {"most": column.most, "at": column.at, "exact": column.exact}


def read_column(stored: Any, name: str, dtype: DTypeLike, length: int) -> NarrowColumn:
    if isinstance(stored, dict):
        at = expect_array(stored["at"], name, np.int64, None)
        exact = expect_array(stored["exact"], name, dtype, len(at))
        expect_within(at, name, 0, length - 1)
        expect((np.diff(at) > 0).all(), f"{name} lists its exceptions out of order")
        column = NarrowColumn(stored["most"], at, exact)
    else:
        column = NarrowColumn.plain(stored, dtype)
    found = expect_array(column.most, name, None, length).dtype
    is_known = np.dtype(found.type) in NARROW_DTYPES[np.dtype(dtype).kind]
    expect(is_known, f"{name} has the dtype {found}")
    return column


def read_marked_column(
    stored: dict[str, Any], name: str, dtype: DTypeLike, length: int, width: int
) -> MarkedColumn:
    marks = expect_array(stored["marks"], name, np.uint8, length // width, -(-width // 8))
    padding = (1 << -width % 8) - 1
    expect(not (marks[:, -1] & padding).any(), f"{name} marks a value that it lacks")
    kept = read_column(stored["kept"], name, dtype, count_marks(marks))
    return MarkedColumn(marks, kept, width)


def write_array(array: Any) -> Any:
    """One of int64 or float64, narrowed."""
    return write_column(NarrowColumn.of(np.ascontiguousarray(array)))


def read_array(stored: Any, name: str, dtype: DTypeLike, length: int) -> Any:
    return read_column(stored, name, dtype, length).whole()
