from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Indices, Matrix

class Predictor:
    def __init__(
        self,
        nodes: NDArray[np.int32] | NDArray[np.int64],
        roots: NDArray[np.int64],
        depth: int,
        tops: dict[str, Any],
        features: Indices,
        slots: Indices,
        slot_bits: int,
        last_slots: tuple[int, int, int],
        table_splits: NDArray[np.void],
        score_slots: NDArray[np.void],
        scores: Indices,
        table: Floats,
        weights: Floats | None,
    ) -> None: ...
    def run(
        self,
        X: Matrix,
        out: Floats,
        checkpoint: Callable[[], None],
        start: int,
        stop: int,
        first_tree: int = 0,
        n_trees: int = 0,
    ) -> None: ...
    def run_few(self, X: object, n_features: int, divisor: float, flat: bool) -> Floats | None: ...
    def find_codes(
        self, X: Matrix, out: NDArray[np.intp], checkpoint: Callable[[], None], start: int
    ) -> None: ...
    def describe_path(self, n_rows: int) -> dict[str, int]: ...

def find_leads(sums: Floats) -> Floats: ...
def list_undecided(sums: Floats, lead: float, rows: NDArray[np.intp]) -> int: ...
