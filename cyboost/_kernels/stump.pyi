from collections.abc import Callable

import numpy as np

from cyboost._types import Floats, Indices, Matrix, Nodes

class StumpSearch:
    def __init__(
        self,
        X: Matrix,
        labels: Indices,
        n_classes: int,
        gini: bool,
        n_parts: int,
        node_dtype: np.dtype[np.void],
        checkpoint: Callable[[], None],
    ) -> None: ...
    def line_up(self, start: int, stop: int) -> None: ...
    def group(self) -> None: ...
    def start(self, weights: Floats, total: float, seed: int) -> None: ...
    def search(self, part: int) -> None: ...
    def finish(self, total: float, one_hot: bool) -> tuple[Nodes, Floats]: ...
