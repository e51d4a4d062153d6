"""Names for the arrays that travel between the layers."""

from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

PoolState: TypeAlias = NDArray[np.int64]  # what spinning threads share: see spin_pool.pxd
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int32]
Nodes: TypeAlias = NDArray[np.void]

# X as every kernel expects it: float32, or float64 if a column is wide (the other columns then
# hold values rounded to float32). Dense, it is aligned and native-endian, with any strides, and
# NaN for missing. Sparse, it has sorted int32 indices without duplicates, and an int64 indptr.
Matrix: TypeAlias = NDArray[np.float32] | NDArray[np.float64] | csc_array | csr_array


class TableArrays(Protocol):
    """What kernels read of _model.level_tables.LevelTables."""

    @property
    def scores(self) -> Indices: ...
    @property
    def starts(self) -> NDArray[np.int64]: ...


class TreeArrays(Protocol):
    """What kernels read of _model.trees.Trees."""

    @property
    def nodes(self) -> Nodes: ...
    @property
    def offsets(self) -> NDArray[np.int64]: ...
    @property
    def tables(self) -> TableArrays: ...
