import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Indices, Nodes, PoolState

class LineSearch:
    def __init__(
        self,
        loss: str,
        y: Floats,
        weights: Floats | None,
        scores: Floats,
        residuals: Floats,
        monotonic: NDArray[np.int8] | None,
        pool_state: PoolState | None,
    ) -> None: ...
    def quantile_of_errors(self, fraction: float) -> float: ...
    def set_values(
        self,
        nodes: Nodes,
        values: Floats,
        column: int,
        leaves: Indices,
        rows: Indices | None,
        parameter: float,
    ) -> None: ...
