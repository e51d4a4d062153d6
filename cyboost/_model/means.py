"""Averaging leaf values without overflow."""

import numpy as np

from cyboost._types import Floats


def make_summable(values: Floats, n_terms: int) -> tuple[Floats, float]:
    """`values` times a power of two under which any `n_terms` have a finite sum, and that power."""
    scale = 0.5 ** n_terms.bit_length()
    if max(values.max(), -values.min()) <= scale * np.finfo(np.float64).max:
        return values, 1.0
    return values * scale, scale
