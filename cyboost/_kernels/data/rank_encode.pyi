from collections.abc import Callable

from cyboost._types import Indices, Matrix

def rank_dense(
    X: Matrix,
    ranks: Indices,
    fields: Indices,
    checkpoint: Callable[[], None],
    start: int,
    stop: int,
) -> None: ...
def new_fields(n_features: int) -> Indices: ...
def lay_out(fields: Indices, n_rows: int, may_be_tight: bool) -> Indices: ...
def pack(
    ranks: Indices,
    fields: Indices,
    packed: Indices,
    checkpoint: Callable[[], None],
    start: int,
    stop: int,
) -> None: ...
def rank_sparse(
    X: Matrix,
    ranks: Indices,
    zero_ranks: Indices,
    checkpoint: Callable[[], None],
    start: int,
    stop: int,
) -> None: ...
def reserve_field(fields: Indices, feature: int, highest: int) -> None: ...
def repack(X: Matrix, features: Indices, fields: Indices, packed: Indices) -> None: ...
