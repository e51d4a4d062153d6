from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Matrix

class BackgroundExplainer:
    def __init__(
        self,
        run: Any,
        weights: Floats,
        background: Matrix,
        n_rows: int,
        by_pairs: NDArray[np.bool_],
    ) -> None: ...
    def add_to(
        self,
        out: Floats,
        X: Matrix,
        start: int,
        stop: int,
        expected: Floats,
        checkpoint: Callable[[], None],
    ) -> None: ...
