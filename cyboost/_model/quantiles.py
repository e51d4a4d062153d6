"""The training targets in each leaf of a forest, and the quantiles that they give a new row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cyboost._kernels.predict import leaf_quantiles
from cyboost._model.serving import LeafFinder, by_row
from cyboost._threads import Workers, lone_checkpoint
from cyboost._types import Floats, Indices, Matrix

# A block's leaves take 8 bytes each. Within that, more rows keep a tree longer in the cache.
LEAVES_PER_BLOCK = 1 << 21


@dataclass(frozen=True, eq=False)
class LeafTargets:
    """Node i holds the entries from starts[i] up to starts[i + 1] of `ranks` and `shares`."""

    values: Floats  # the distinct targets, ascending
    starts: NDArray[np.int64]
    ranks: Indices  # positions in `values`
    shares: Floats  # of the leaf's weight

    def moments(self, values: Floats) -> Floats:
        """For each node, the sums of share, share * value and share * value², given by rank."""
        moments = np.empty((len(self.starts) - 1, 3))
        leaf_quantiles.find_moments(
            self.starts, self.ranks, self.shares, values, moments, lone_checkpoint
        )
        return moments

    def quantiles(self, finder: LeafFinder, X: Matrix, levels: Floats, n_threads: int) -> Floats:
        """Shape (rows, levels): the least target at which each row's distribution reaches each."""
        ascending, positions = np.unique(levels, return_inverse=True)
        X, trees = by_row(X), finder.trees
        engine, n_rows = finder.engine_for(X), X.shape[0]
        out = np.empty((n_rows, len(ascending)))
        step = max(min(LEAVES_PER_BLOCK // len(trees), -(-n_rows // n_threads)), 1)
        entries = self.starts, self.ranks, self.shares, self.values

        def fill(start: int) -> None:
            block = out[start : start + step]
            leaves = np.empty((len(trees), len(block)), np.intp)
            engine.find_codes(X, leaves, workers.checkpoint, start)
            leaf_quantiles.find_quantiles(
                leaves, trees.offsets, *entries, ascending, block, workers.checkpoint
            )

        with Workers(n_threads) as workers:
            list(workers.map(fill, range(0, n_rows, step)))
        return out.take(positions, axis=1)
