import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Indices, Nodes

def cut_weakest_links(nodes: Nodes, max_strength: float) -> tuple[Indices, Floats, Floats]: ...
def copy_uncut(nodes: Nodes, is_cut: NDArray[np.uint8], kept: Nodes, origins: Indices) -> int: ...
