import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Indices

MAX_SCORE: int
MAX_FEW_LEVELS: int

def score_levels(
    codes: Indices,
    features: Indices,
    n_levels: Indices,
    targets: Floats,
    weights: Floats,
    groups: Indices | None,
    seed: int,
    orders_ids: bool,
    out: NDArray[np.float32] | NDArray[np.float64],
    tables: Indices,
) -> None: ...
