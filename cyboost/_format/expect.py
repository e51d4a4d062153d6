"""Checks on stored values. A failure's message reads as the end of "The file is damaged: ..."."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def expect(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def expect_integer(value: Any, name: str, low: int, high: int) -> int:
    is_integer = isinstance(value, int | np.integer) and not isinstance(value, bool)
    expect(is_integer and low <= value <= high, f"{name} is not an integer from {low} to {high}")
    return int(value)


def expect_float(value: Any, name: str, low: float, high: float) -> None:
    expect(isinstance(value, float) and low <= value <= high, f"{name} is not from {low} to {high}")


def expect_array(
    value: Any, name: str, dtype: DTypeLike | None, *shape: int | None
) -> NDArray[Any]:
    """None stands for any dtype, or any length."""
    expect(isinstance(value, np.ndarray), f"{name} is not an array")
    array: NDArray[Any] = value
    expect(dtype is None or array.dtype == dtype, f"{name} has the dtype {array.dtype}")
    fits = array.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    )
    expect(fits, f"{name} has the shape {array.shape}")
    return array


def expect_within(array: NDArray[Any], name: str, low: float, high: float) -> None:
    expect(
        not array.size or low <= array.min() <= array.max() <= high,
        f"{name} holds a value that is not from {low} to {high}",
    )
