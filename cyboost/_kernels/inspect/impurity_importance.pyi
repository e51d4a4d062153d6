import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Nodes

def add_importances(
    nodes: Nodes,
    values: Floats,
    offsets: NDArray[np.int64],
    tree_weights: Floats,
    gains: Floats,
    out: Floats,
) -> None: ...
def add_decreases(nodes: Nodes, out: Floats) -> None: ...
