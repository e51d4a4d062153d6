import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Indices, Matrix, Nodes, PoolState, TreeArrays

def find_leaves(
    tree: TreeArrays,
    X: Matrix,
    out: Indices,
    rows: Indices | None = None,
    pool_state: PoolState | None = None,
) -> None: ...
def route_values(
    trees: TreeArrays, splits: NDArray[np.intp], values: Floats
) -> NDArray[np.bool_]: ...
def trace_ancestry(nodes: Nodes, out: Indices) -> None: ...
def list_paths(
    ancestry: Indices,
    roots: NDArray[np.int64],
    leaves: NDArray[np.intp],
    starts: NDArray[np.int64],
    out: NDArray[np.int32 | np.int64],
    ones: NDArray[np.intp],
) -> None: ...
