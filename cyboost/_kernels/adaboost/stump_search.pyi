from collections.abc import Callable

import numpy as np

from cyboost._types import Board, Floats, Indices, Matrix, Nodes

class StumpSearch:
    n_updates: int
    n_kept_cells: int
    def __init__(
        self,
        X: Matrix,
        labels: Indices,
        n_classes: int,
        gini: bool,
        node_dtype: np.dtype[np.void],
        checkpoint: Callable[[], None],
    ) -> None: ...
    def line_up(self, start: int, stop: int) -> None: ...
    def group(self) -> int: ...
    def encode(self, start: int, stop: int) -> None: ...
    def enlist(self, pool_state: Board | None, by_rows: bool) -> None: ...
    def find(
        self, weights: Floats, total: float, seed: int, unit: float, one_hot: bool
    ) -> tuple[Nodes, Floats]: ...
