from collections.abc import Callable

from cyboost._types import Floats, Indices, Matrix, Nodes

def added_losses(
    nodes: Nodes,
    predictions: Floats,
    X: Matrix,
    y: Floats,
    weights: Floats,
    rows: Indices,
    donors: Indices,
    are_classes: bool,
    checkpoint: Callable[[], None],
) -> Floats: ...
