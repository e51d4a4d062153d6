from collections.abc import Callable

from cyboost._types import Indices, Matrix

class BinEncoder:
    view: bytearray
    def __init__(
        self,
        X: Matrix,
        ranks: Indices,
        fields: Indices,
        n_channels: int,
        checkpoint: Callable[[], object] | None,
    ) -> None: ...
    def rank_columns(self, start: int, stop: int) -> None: ...
    def lay_out(self) -> None: ...
    def encode_rows(self, start: int, stop: int) -> None: ...
