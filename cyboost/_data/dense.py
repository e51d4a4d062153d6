"""Arrays of numbers as the kernels want them: float32, or float64 where a column is wide."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cyboost._data.names import Names, describe_column
from cyboost._kernels.data import float32_cast
from cyboost._types import Floats

Mask: TypeAlias = NDArray[np.bool_]

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_BLOCK_CELLS = 2**16  # a block stays in cache between passes, and Ctrl-C is heard between blocks
_BLOCK_LINES = 64


class InfinityError(ValueError):
    def __init__(self, row: int, holder: str) -> None:
        super().__init__(row, holder)
        self.row, self.holder = row, holder

    def __str__(self) -> str:
        return (
            f"{self.holder} contains infinity in row {self.row}. Replace it with a finite number, "
            "or with NaN if the value is missing."
        )


def round_and_find_wide(X: NDArray[Any], names: Names) -> tuple[NDArray[Any], Mask]:
    """The training matrix, and which of its columns are wide."""
    wide = np.zeros(X.shape[1], bool)
    if fits_float32(X.dtype):
        return round_dense(X, wide, names, "F"), wide
    rounded = np.empty(X.shape, np.float32, order="F")
    inexact = np.zeros_like(wide)
    for rows, features in _blocks(X):
        block = _as_doubles(X[rows, features])
        if float32_cast.round_columns(block, rounded[rows, features], inexact[features]):
            _refuse_infinity(block, rows, features, names)
            wide[features] |= np.isinf(rounded[rows, features]).any(axis=0)
    decimal = inexact.copy()
    for rows, features in _blocks(X):
        if decimal[features].any():
            block = _as_doubles(X[rows, features])
            float32_cast.confirm_decimals(block, rounded[rows, features], decimal[features])
    suspect, width = inexact & ~decimal & ~wide, max(_BLOCK_CELLS // len(X), 1)
    for first in range(0, len(wide), width):
        features = slice(first, first + width)
        if suspect[features].any():
            columns = _as_doubles(X[:, features])
            float32_cast.confirm_suspects(columns, rounded[:, features], suspect[features])
    for feature in np.flatnonzero(suspect).tolist():
        wide[feature] = float32_cast.is_wide(np.sort(_as_doubles(X[:, feature])))
    if wide.any():
        del rounded
        return round_dense(X, wide, names, "F"), wide
    return rounded, wide


def round_dense(
    X: NDArray[Any], wide: Mask, names: Names, order: Literal["F", "K"]
) -> NDArray[Any]:
    """The matrix for columns whose wideness is known. `order` applies only if X is copied."""
    dtype = np.float64 if wide.any() else np.float32
    usable = X.dtype == dtype == np.float32 and X.flags.aligned
    if usable and X.flags.forc and not float32_cast.has_infinity(X.ravel("K")):
        return X
    matrix: NDArray[Any] = X if usable else np.empty_like(X, dtype, order)
    if _lie_alike(X, matrix) and float32_cast.round_all(X.ravel("K"), matrix.ravel("K")):
        return matrix
    with np.errstate(over="ignore", under="ignore"):
        for rows, features in _blocks(X):
            block = X[rows, features]
            if X.itemsize >= 8:  # rounded twice, as a value is that comes by itself
                block = _as_doubles(block)
            rounded = block.astype(np.float32, copy=False)
            if np.isinf(rounded).any():
                _refuse_infinity(_as_doubles(block), rows, features, names)
                rounded = clip_to_float32(rounded)
            if not usable:
                matrix[rows, features] = rounded
            if dtype is np.float64:
                np.copyto(matrix[rows, features], block, where=wide[features])
    return matrix


def _lie_alike(X: NDArray[Any], matrix: NDArray[Any]) -> bool:
    """Whether they are float64 and float32, with their cells in one unbroken order."""
    is_unbroken = X.flags.c_contiguous if matrix.flags.c_contiguous else X.flags.f_contiguous
    return X.dtype == np.float64 and matrix.dtype == np.float32 and X.flags.aligned and is_unbroken


def fits_float32(dtype: np.dtype[Any]) -> bool:
    return bool(np.can_cast(dtype, np.float32))


def clip_to_float32(rounded: NDArray[np.float32]) -> NDArray[np.float32]:
    """A finite value that overflowed is beyond every threshold, as float32's largest is."""
    return np.clip(rounded, -_FLOAT32_MAX, _FLOAT32_MAX)


def infinity_error(row: int, feature: int, names: Names) -> InfinityError:
    return InfinityError(row, describe_column(int(feature), names))


def _refuse_infinity(block: Floats, rows: slice, features: slice, names: Names) -> None:
    for row, feature in np.argwhere(np.isinf(block))[:1]:
        raise infinity_error(rows.start + row, features.start + feature, names)


def _as_doubles(values: NDArray[Any]) -> Floats:
    return values.astype(np.float64, copy=not values.flags.aligned)


def _blocks(X: NDArray[Any]) -> Iterator[tuple[slice, slice]]:
    """Rectangles that cover X, long in the direction in which it lies in memory."""
    n_rows, n_features = X.shape
    if abs(X.strides[0]) < abs(X.strides[1]):
        height = min(n_rows, _BLOCK_CELLS)
        width = _BLOCK_CELLS // height
    else:
        width = min(n_features, _BLOCK_CELLS // min(n_rows, _BLOCK_LINES))
        height = _BLOCK_CELLS // width
    for row in range(0, n_rows, height):
        for feature in range(0, n_features, width):
            yield slice(row, row + height), slice(feature, feature + width)
