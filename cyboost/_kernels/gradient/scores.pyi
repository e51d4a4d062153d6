from typing import overload

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Indices, PoolState

class Scores:
    def __init__(
        self,
        loss: str,
        y: Floats,
        weights: Floats | None,
        in_bag: NDArray[np.uint8] | None,
        scores: Floats,
        residuals: Floats,
        pool_state: PoolState | None,
    ) -> None: ...
    def evaluate(self, parameter: float) -> tuple[float, float]: ...
    @overload
    def add(self, column: int, leaves: Indices, values: Floats, rate: float) -> None: ...
    @overload
    def add(
        self, column: int, leaves: Indices, values: Floats, rate: float, parameter: float
    ) -> tuple[float, float]: ...
