from collections.abc import Callable, Sequence

from cyboost._types import Floats, Matrix, TreeArrays

def add_grid_sums(
    trees: TreeArrays,
    values: Floats,
    X: Matrix,
    features: Sequence[int],
    grids: Sequence[Floats],
    weights: Floats | None,
    out: Floats,
    checkpoint: Callable[[], None],
) -> None: ...
