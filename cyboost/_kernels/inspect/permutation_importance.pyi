from collections.abc import Callable

from cyboost._types import Indices, Matrix, TreeArrays

def find_diversions(
    tree: TreeArrays,
    X: Matrix,
    rows: Indices,
    donors: Indices,
    max_features: int,
    checkpoint: Callable[[], None],
) -> Indices: ...
