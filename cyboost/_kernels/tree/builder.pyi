from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Board, Floats, Indices, Matrix, Nodes

class TreeGrower:
    def __init__(
        self,
        X: Matrix,
        keys: Indices,
        columns: Indices,
        y: NDArray[Any],
        y_ranks: Indices,
        n_classes: int,
        rules: object,
        monotonic: NDArray[np.int8],
        node_dtype: np.dtype[np.void],
        checkpoint: Callable[[], None],
        screened: bool,
        pool_state: Board | None,
    ) -> None: ...
    def grow(
        self, weights: Floats, seed: int, repeats: bool, keep: bool
    ) -> tuple[Nodes, Floats]: ...
    def work_done(self) -> dict[str, int]: ...
