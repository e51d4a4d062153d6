from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Indices

def plan_tops(
    nodes: NDArray[np.int32] | NDArray[np.int64],
    roots: NDArray[np.int64],
    n_samples: Indices,
    last_slots: tuple[int, int, int],
    slot_bits: int,
) -> dict[str, Any]: ...
