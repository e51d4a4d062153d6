"""Turning whatever holds y or the weights into a NumPy array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from cyboost._data.cells import is_missing
from cyboost._types import Floats


class SparseVectorError(TypeError, ValueError):
    """Both, because scikit-learn's trees raise the one and its forests the other."""


def as_array(values: Any, argument: str) -> NDArray[Any]:
    if issparse(values):
        raise SparseVectorError(
            f"{argument} is sparse, and a sparse multilabel-indicator for {argument} is not "
            f"supported. Pass {argument}.toarray()."
        )
    if np.ma.is_masked(values):
        raise ValueError(f"{argument} has masked entries. Drop those rows or fill them in.")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{argument} is not a rectangular array: {error}") from None
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {argument} has dtype {array.dtype}.")
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        # NumPy spells out what it finds among strings: right for a number, but not for a NaN.
        objects = np.array(values, dtype=object)
        if any(map(is_missing, set(objects.flat))):
            return objects
    return array


def as_floats(array: NDArray[Any], argument: str) -> Floats:
    """A finite float64 copy in C order."""
    if array.dtype.kind in "mM":
        raise ValueError(f"{argument} has dtype {array.dtype}. Convert it to numbers, in any unit.")
    try:
        floats = np.array(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        refuse_missing(array, argument)
        raise ValueError(f"{argument} must hold numbers: {error}.") from None
    check_finite(floats, argument)
    return floats


def check_finite(array: NDArray[Any], argument: str) -> None:
    finite = np.isfinite(array)
    if not finite.all():
        at = np.argwhere(np.atleast_1d(~finite))[0]
        found = "NaN" if np.isnan(np.atleast_1d(array)[tuple(at)]) else "infinity"
        raise _unusable(argument, found, at[0])


def refuse_missing(array: NDArray[Any], argument: str) -> None:
    for at, value in np.ndenumerate(np.atleast_1d(array)):
        if is_missing(value):
            raise _unusable(argument, f"NaN or another missing value ({value})", at[0])


def _unusable(argument: str, found: str, row: int) -> ValueError:
    return ValueError(
        f"Input {argument} contains {found}, first in row {row}. Drop such rows or fill them in."
    )
