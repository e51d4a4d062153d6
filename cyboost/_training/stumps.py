"""Stumps for one set of rows, under weights that change from call to call."""

import numpy as np

from cyboost._data.rows import take_rows
from cyboost._data.targets import Target
from cyboost._kernels import stump
from cyboost._model.trees import NODE, Trees
from cyboost._threads import Workers
from cyboost._training.row_weights import RowWeights
from cyboost._types import Matrix

# A round on fewer cells takes about as long as waking a second thread.
MIN_CELLS_FOR_THREADS = 500_000


class Stumps:
    """Finds the stump of least Gini impurity, or of least error.

    `weights` only says which rows count: those of weight 0 must keep that weight.
    """

    def __init__(
        self,
        X: Matrix,
        target: Target,
        weights: RowWeights,
        workers: Workers,
        *,
        gini: bool,
    ) -> None:
        assert target.n_classes is not None
        labels, n_classes = target.values[:, 0], target.n_classes[0]
        self._rows = slice(None) if weights.values.all() else np.flatnonzero(weights.values)
        if not isinstance(self._rows, slice):
            X, labels = take_rows(X, self._rows), labels[self._rows]
        self._workers = workers
        self._n_parts = workers.n_threads if X.size >= MIN_CELLS_FOR_THREADS else 1
        self._search = stump.StumpSearch(
            X, labels, n_classes, gini, self._n_parts, NODE, workers.checkpoint
        )
        workers.share(self._search.line_up, X.shape[1])
        workers.share(self._search.encode, self._search.group())

    def find(self, weights: RowWeights, *, seed: int = 0, one_hot: bool, unit: float = 1) -> Trees:
        """The best stump. Its root reports a weight of `unit`."""
        self._search.start(weights.values[self._rows], weights.total, seed)
        self._workers.share(lambda part, _: self._search.search(part), self._n_parts)
        return Trees.single(*self._search.finish(unit, one_hot))
