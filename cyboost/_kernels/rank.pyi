from collections.abc import Callable

from cyboost._types import Indices, Matrix

def rank_dense(
    X: Matrix, keys: Indices, checkpoint: Callable[[], None], start: int, stop: int
) -> None: ...
def rank_sparse(
    X: Matrix,
    keys: Indices,
    zero_keys: Indices,
    checkpoint: Callable[[], None],
    start: int,
    stop: int,
) -> None: ...
