from collections.abc import Callable

from cyboost._types import Floats, Matrix, Nodes, TreeArrays

def add_expectation(nodes: Nodes, values: Floats, out: Floats) -> None: ...

class Explainer:
    def __init__(
        self,
        tree: TreeArrays,
        values: Floats,
        depth: int,
        points: Floats,
        weights: Floats,
        n_rows: int,
    ) -> None: ...
    def add_to(
        self, out: Floats, X: Matrix, start: int, stop: int, checkpoint: Callable[[], None]
    ) -> None: ...
