from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Indices, Nodes

def cut_weakest_links(
    nodes: Nodes, max_strength: float, checkpoint: Callable[[], None]
) -> tuple[Indices, Floats, Floats]: ...
def copy_uncut(nodes: Nodes, is_cut: NDArray[np.uint8], kept: Nodes, origins: Indices) -> int: ...
