from collections.abc import Callable

import numpy as np

from cyboost._types import Floats, Indices, Matrix, Nodes, PoolState

class StumpSearch:
    n_additions: int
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
    def sort_columns(self, start: int, stop: int) -> None: ...
    def group_columns(self) -> int: ...
    def encode_groups(self, start: int, stop: int) -> None: ...
    def start(self, pool_state: PoolState | None, shard_rows: bool) -> None: ...
    def find(
        self, weights: Floats, total: float, seed: int, root_weight: float, one_hot: bool
    ) -> tuple[Nodes, Floats]: ...
    def work(self) -> dict[str, int]: ...
