from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Indices, Matrix, Nodes

def find_leaves(
    nodes: Nodes,
    X: Matrix,
    out: Indices,
    rows: Indices | None = None,
    checkpoint: Callable[[], None] = ...,
) -> None: ...
def find_depths(nodes: Nodes, out: Indices) -> None: ...
def list_paths(
    parents: NDArray[np.int64],
    leaves: NDArray[np.int64],
    out: NDArray[np.int32 | np.int64],
    ones: NDArray[np.intp],
) -> None: ...
