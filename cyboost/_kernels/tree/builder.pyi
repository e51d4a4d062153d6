from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Indices, Nodes, PoolState

IS_DEBUG_BUILD: bool

class TreeTarget:
    def __init__(
        self, y: NDArray[Any], n_classes: int, y_ranks: Indices | None, copy: bool = True
    ) -> None: ...

class TreeBuilder:
    def __init__(
        self,
        X: object,
        like: TreeTarget,
        rules: object,
        *,
        monotonic: NDArray[np.int8] | None,
        nominal: object,
        node_dtype: np.dtype[np.void],
        checkpoint: Callable[[], None],
        pool_state: PoolState | None,
        exhaustive: bool,
    ) -> None: ...
    def grow(
        self,
        target: TreeTarget,
        rows: Indices | None,
        weights: Floats | None,
        seed: int,
        repeats: bool,
        keep: bool,
    ) -> tuple[Nodes, Floats]: ...
    def last_leaves(self, leaves: Indices) -> None: ...
    def work_done(self) -> dict[str, int]: ...
