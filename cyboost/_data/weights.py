"""Reading `sample_weight`."""

import math
import sys
from typing import Any

import numpy as np

from cyboost._data.limits import MAX_ROWS
from cyboost._data.vectors import as_array, as_floats
from cyboost._types import Floats

_LARGEST = np.finfo(np.float64).max


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """A fresh array of finite, non-negative weights, not all zero. None stays None."""
    if sample_weight is None:
        return None
    weights = as_floats(as_array(sample_weight, "sample_weight"), "sample_weight")
    if weights.ndim == 0:
        if isinstance(sample_weight, np.ndarray):
            raise TypeError(
                "Input should have at least 1 dimension i.e. satisfy `len(x.shape) > 0`, got "
                f"scalar `{weights!r}` instead. Give sample_weight as one weight for each row."
            )
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}: "
            "give one weight for each row of X."
        )
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(
            f"Negative values in data passed to `sample_weight`: row {row} has {weights[row]}. "
            "Use 0 to leave a row out."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. At least one row needs a positive weight.")
    if weights.max() > _LARGEST / (2 * n_rows):
        weights /= 2 * MAX_ROWS  # a power of two keeps their ratios exact, and their sum finite
    return weights


def scale_to_unit(weights: Floats) -> Floats:
    """The weights in a unit that puts the largest between 1/2 and 1. None becomes zero."""
    # A power of two is exact, so weights that tie on paper still do.
    scaled = np.ldexp(weights, -math.frexp(weights.max())[1])
    scaled[(scaled == 0) & (weights > 0)] = sys.float_info.min
    return scaled
