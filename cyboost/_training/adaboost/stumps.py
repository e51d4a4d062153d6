"""Stumps for one set of rows, under weights that change from call to call."""

import math

import numpy as np

from cyboost._data.rows import take_rows
from cyboost._data.targets import Target
from cyboost._kernels.adaboost import stump_search
from cyboost._model.trees import NODE, Trees
from cyboost._threads import Workers
from cyboost._training.adaboost.row_weights import RowWeights
from cyboost._types import Matrix

# A thread takes a shard of the rows if that gives it this many, and this many additions to its
# histograms for each cell that must then be merged.
ROWS_PER_THREAD = 16_000
ADDITIONS_PER_CELL = 16
# Otherwise it takes columns, and must fetch each round's deltas from another processor's cache.
# To repay that it needs this many columns, and this many cells in all.
COLUMNS_PER_THREAD = 24
CELLS_PER_THREAD = 100_000
# A weak signal leaves many rows to be scanned, unless the bins are finer. Those cost every round
# as much as scanning one row for so many additions, and to make them costs one row for each.
ADDITIONS_PER_SCANNED_ROW = 25
MIN_ROWS_FOR_FINE_BINS = 30_000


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
        self._search = stump_search.StumpSearch(
            X, labels, n_classes, gini, NODE, workers.checkpoint
        )
        workers.map_slices(self._search.sort_columns, X.shape[1])
        self._workers, self._n_features = workers, X.shape[1]
        n_groups = self._make_bins(is_fine=False)
        n_rows, n_additions = X.shape[0], self._search.n_additions
        repaid = n_additions // (ADDITIONS_PER_CELL * self._search.n_kept_cells + 1)
        by_rows = min(n_rows // ROWS_PER_THREAD, repaid, workers.n_threads)
        by_columns = n_additions // max(COLUMNS_PER_THREAD * n_rows, CELLS_PER_THREAD)
        by_columns = min(by_columns, n_groups, workers.n_threads)
        self.pool_state = workers.spin_pool(max(by_rows, by_columns))
        self._shard_rows = by_rows >= by_columns
        self._search.start(self.pool_state, self._shard_rows)
        # Finer bins are made once the search has scanned this many rows.
        self._patience = n_additions if n_rows >= MIN_ROWS_FOR_FINE_BINS else math.inf

    def find(self, weights: RowWeights, *, seed: int = 0, one_hot: bool, unit: float = 1) -> Trees:
        """Return the best stump, whose root reports a weight of `unit`."""
        if self._search.rows_scanned > self._patience:
            self._patience = math.inf
            self._make_bins(is_fine=True)
            self._search.start(self.pool_state, self._shard_rows)
        self._patience += self._search.n_additions / ADDITIONS_PER_SCANNED_ROW
        values = weights.values[self._rows]
        return Trees.single(*self._search.find(values, weights.total, seed, unit, one_hot))

    def work(self) -> dict[str, int]:
        """Count the work of all calls so far, and the paths that it took."""
        return self._search.work()

    def _make_bins(self, *, is_fine: bool) -> int:
        """Return the number of groups of columns."""
        self._search.reserve_bins(is_fine)
        self._workers.map_slices(self._search.bin_columns, self._n_features)
        n_groups = self._search.group_columns()
        self._workers.map_slices(self._search.encode_groups, n_groups)
        return n_groups
