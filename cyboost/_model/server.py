"""From rows as the user holds them to predictions, with little delay and in bounded memory."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.schema import Schema
from cyboost._model.serving import FlatModel, LeafMedian, LeafSum, by_row, no_rows_of
from cyboost._types import Floats, Matrix

CELLS_PER_BLOCK = 1 << 21  # of X or of the sums, whichever is wider
MIN_BLOCK_ROWS = 128

Finish = Callable[[Floats], NDArray[Any]]  # from some rows' (rows, width) sums to their results


class Server:
    """It holds flat models wherever those serve best, and then the trees can be put away.

    The `parts` give the sums' columns, side by side. The sums are divided by `divisor`, and then
    `offset(rows)` is added. If they are `flat`, they have one column and no axis for it.
    """

    def __init__(
        self,
        schema: Schema,
        parts: Sequence[LeafSum | LeafMedian],
        owner: str,
        threads_for: Callable[[Matrix, int | None], int],
        *,
        divisor: float = 1.0,
        offset: Callable[[Matrix], Floats] | None = None,
        flat: bool = False,
    ) -> None:
        self._schema, self._owner, self._threads_for = schema, owner, threads_for
        self._divisor, self._offset, self._flat = divisor, offset, flat
        self._parts = [part.ready_for(no_rows_of(schema)) for part in parts]
        width = sum(part.width for part in self._parts)
        self._block_rows = max(CELLS_PER_BLOCK // max(schema.n_features, width), MIN_BLOCK_ROWS)
        quick = [part.predictor.run_few for part in self._parts if isinstance(part, FlatModel)]
        self._n_features = schema.n_features
        self._run_few: Callable[[Any, int, float, bool], Floats | None] = lambda *_: None
        if len(quick) == len(parts) and schema.takes_bare_floats and offset is None:
            self._run_few = quick[0] if len(quick) == 1 else _side_by_side(quick)

    def predict(
        self, X: Any, n_jobs: int | None, finish: Finish | None = None, until_decided: bool = False
    ) -> NDArray[Any]:
        """With `until_decided`, only the position of each row's largest sum can be relied on."""
        sums = self._run_few(X, self._n_features, self._divisor, self._flat)
        if sums is not None:
            return sums if finish is None else finish(sums)
        n_rows, blocks = self._schema.encode_blocks(X, self._owner, self._block_rows)
        out, start = None, 0
        for rows in blocks:
            sums = self._sums(by_row(rows), n_jobs, until_decided)
            results = sums if finish is None else finish(sums)
            if len(results) == n_rows:
                return results
            if out is None:
                out = np.empty((n_rows, *results.shape[1:]), results.dtype)
            out[start : (start := start + len(results))] = results
        assert out is not None
        return out

    def _sums(self, rows: Matrix, n_jobs: int | None, until_decided: bool) -> Floats:
        n_threads = self._threads_for(rows, n_jobs)
        columns = [part.predict(rows, n_threads, until_decided) for part in self._parts]
        sums = columns[0] if len(columns) == 1 else np.concatenate(columns, axis=1)
        if self._divisor != 1:
            sums /= self._divisor
        if self._offset is not None:
            sums += self._offset(rows)
        return sums.ravel() if self._flat else sums


def _side_by_side(runs: list[Callable[..., Any]]) -> Callable[..., Floats | None]:
    def run_all(*arguments: Any) -> Floats | None:
        if (first := runs[0](*arguments)) is None:
            return None
        return np.concatenate([first, *(run(*arguments) for run in runs[1:])], axis=1)

    return run_all
