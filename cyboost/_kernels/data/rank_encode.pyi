from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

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
def place_fields(fields: Indices, tight: bool) -> int: ...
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
    entries: NDArray[np.uint64],
    zero_ranks: Indices,
    checkpoint: Callable[[], None],
    start: int,
    stop: int,
) -> None: ...
def reserve_field(fields: Indices, feature: int, highest: int) -> None: ...
def repack(X: Matrix, features: Indices, fields: Indices, packed: Indices) -> None: ...
def measure_sparse(X: Matrix, entries: NDArray[np.uint64], zero_ranks: Indices) -> Indices: ...
def pack_sparse(
    X: Matrix,
    entries: NDArray[np.uint64],
    zero_ranks: Indices,
    fields: Indices,
    packed: Indices,
    checkpoint: Callable[[], None],
) -> None: ...
def measure_values(X: Matrix, checkpoint: Callable[[], None]) -> Indices: ...
def reserve_floats(fields: Indices, feature: int) -> None: ...
def set_value_biases(fields: Indices) -> None: ...
def pack_values(
    X: Matrix,
    features: Indices,
    fields: Indices,
    packed: Indices,
    checkpoint: Callable[[], None] | None,
) -> None: ...
