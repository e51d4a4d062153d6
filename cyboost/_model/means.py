"""Averaging leaf values without overflow."""

from typing import TypeVar

import numpy as np

from cyboost._model.sparse_values import NodeValues, SparseValues
from cyboost._types import Floats

Values = TypeVar("Values", Floats, NodeValues)


def make_summable(values: Values, n_terms: int) -> tuple[Values, float]:
    """`values` times a power of two under which any `n_terms` have a finite sum, and that power."""
    if isinstance(values, SparseValues):  # class probabilities
        return values, 1.0
    scale = 0.5 ** n_terms.bit_length()
    if max(values.max(), -values.min()) <= scale * np.finfo(np.float64).max:
        return values, 1.0
    return values * scale, scale
