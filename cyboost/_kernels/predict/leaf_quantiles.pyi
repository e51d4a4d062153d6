from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Indices

def group_by_leaf(
    leaves: Indices, ranks: Indices, weights: Floats, n_nodes: int
) -> tuple[Indices, Indices, Floats]: ...
def find_moments(
    starts: NDArray[np.int64],
    ranks: Indices,
    fractions: Floats,
    values: Floats,
    out: Floats,
    checkpoint: Callable[[], None],
) -> None: ...
def find_quantiles(
    leaves: NDArray[np.intp],
    roots: NDArray[np.int64],
    starts: NDArray[np.int64],
    ranks: Indices,
    fractions: Floats,
    values: Floats,
    levels: Floats,
    out: Floats,
    checkpoint: Callable[[], None],
) -> None: ...
