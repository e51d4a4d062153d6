"""The training targets in each leaf of a forest, and the quantiles that they give a new row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cyboost._kernels.predict import leaf_quantiles
from cyboost._model.serving import LeafFinder
from cyboost._threads import lone_checkpoint
from cyboost._types import Floats, Indices, Matrix


@dataclass(frozen=True, eq=False)
class LeafTargets:
    """Node i holds the entries from starts[i] up to starts[i + 1] of `ranks` and `fractions`."""

    values: Floats  # the distinct targets, ascending
    starts: NDArray[np.int64]
    ranks: Indices  # positions in `values`
    fractions: Floats  # of the leaf's weight

    def moments(self, values: Floats) -> Floats:
        """For each node, the sums of f, f * value and f * value², for fractions f of its weight."""
        moments = np.empty((len(self.starts) - 1, 3))
        leaf_quantiles.find_moments(
            self.starts, self.ranks, self.fractions, values, moments, lone_checkpoint
        )
        return moments

    def quantiles(self, finder: LeafFinder, X: Matrix, levels: Floats, n_threads: int) -> Floats:
        """Shape (rows, levels): the least target at which each row's distribution reaches each."""
        ascending, positions = np.unique(levels, return_inverse=True)
        out = np.empty((X.shape[0], len(ascending)))
        entries = finder.trees.offsets, self.starts, self.ranks, self.fractions, self.values

        def fill(rows: slice, leaves: NDArray[np.intp], checkpoint: Callable[[], None]) -> None:
            leaf_quantiles.find_quantiles(leaves, *entries, ascending, out[rows], checkpoint)

        finder.for_each_block(X, n_threads, fill)
        return out.take(positions, axis=1)
