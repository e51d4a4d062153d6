from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Nodes

class Columns:
    def __init__(self, columns: dict[str, NDArray[Any]]) -> None: ...

def pack(nodes: Nodes, values: Floats, offsets: NDArray[np.int64], out: Columns) -> None: ...
def unpack(
    stored: Columns,
    offsets: NDArray[np.int64],
    n_features: int,
    n_tables: int,
    statistics: bool,
    nodes: Nodes,
    values: Floats,
) -> None: ...
