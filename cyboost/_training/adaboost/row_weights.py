"""The weights that boosting moves from round to round."""

import math
import sys

import numpy as np

from cyboost._data.weights import scale_to_unit
from cyboost._kernels.adaboost import reweight
from cyboost._types import Floats, PoolState

# The total may drift this many powers of two from 1. Not normalising leaves most weights the
# same to the bit from one round to the next, which the stump search turns into speed.
MAX_DRIFT = 64


class RowWeights:
    """Non-negative `values` and their `total`. Only their ratios mean anything."""

    def __init__(self, weights: Floats | None, n_rows: int) -> None:
        self.pool_state: PoolState | None = None  # of a spin pool to share the passes over them
        self.values = np.ones(n_rows) if weights is None else scale_to_unit(weights)
        self.total = float(self.values.sum())
        self.lower_bound = float(self.values.min())  # whoever lowers a value must lower it too

    def apply_floor(self) -> None:
        """Before a round: raise weights that have all but vanished, as scikit-learn does."""
        drift = math.frexp(self.total)[1]
        factor = math.ldexp(1, -drift) if abs(drift) > MAX_DRIFT else 1.0
        if factor == 1 and self.lower_bound >= self.total * sys.float_info.epsilon:
            return
        reweight.raise_to_floor(self.pool_state, self.values, self.total, factor)
        self.total *= factor
        self.lower_bound *= factor

    def normalise(self) -> None:
        self.values /= self.total
        self.lower_bound /= self.total
        self.total = 1.0
