import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Indices

MAX_SCORE: int

def score_levels(
    codes: Indices,
    features: Indices,
    n_levels: Indices,
    targets: Floats,
    weights: Floats,
    seed: int,
    out: NDArray[np.float32] | NDArray[np.float64],
    tables: Indices,
) -> None: ...
