from collections.abc import Callable

from cyboost._types import Floats, Indices, Matrix, TreeArrays

def added_losses(
    tree: TreeArrays,
    predictions: Floats,
    X: Matrix,
    y: Floats,
    weights: Floats,
    rows: Indices,
    donors: Indices,
    are_classes: bool,
    checkpoint: Callable[[], None],
) -> Floats: ...
