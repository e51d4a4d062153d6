"""Passing the training rows through a finished forest, in bag or out of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cyboost._data.training_set import TrainingSet
from cyboost._model.means import LeafValues, summands
from cyboost._model.packed_trees import AnyTrees, slice_for_walking
from cyboost._model.paths import leaves_of, take_run
from cyboost._threads import Workers
from cyboost._training.nominal import Encoding, LevelEncoder
from cyboost._training.row_sampler import Bootstrap
from cyboost._training.seeds import stream_seed
from cyboost._types import Floats, Indices


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """A forest with its training set, and what it takes to draw each tree's rows again."""

    trees: AnyTrees
    seeds: NDArray[np.int64]
    bootstrap: Bootstrap
    data: TrainingSet
    n_threads: int
    encoder: LevelEncoder | None  # by which the known trees scored levels

    @property
    def known_trees(self) -> range:
        """Those that drew from these rows. No other is known to have left a row out."""
        return range(self.bootstrap.first_tree, len(self.trees))

    def training_leaves(self, tree: int, weights: Floats, rows: Indices) -> Indices:
        """The leaves in which a tree had its `rows`, when it was grown under these weights."""
        encoder = self.encoder if tree in self.known_trees else None
        encoding = Encoding(self.data.X, encoder, weights, stream_seed(self.seeds[tree]))
        return encoding.leaves(slice_for_walking(self.trees, tree, tree + 1), rows=rows)

    def out_of_bag_sums(self, node_values: LeafValues, trees: range) -> tuple[Floats, Floats]:
        """For each row, the sum of its leaves in the `trees` that left it out, and their number."""

        def predict_undrawn(tree: int) -> tuple[NDArray[np.intp], Floats]:
            rows = self.bootstrap.undrawn_rows(self.seeds[tree])
            own, own_values = take_run(self.trees, node_values, tree, tree + 1)
            leaves = leaves_of(own, self.data.X, rows=rows)
            return rows.astype(np.intp), own_values.take(leaves, axis=0)

        sums = np.zeros((self.bootstrap.n_rows, node_values.shape[1]))
        counts = np.zeros(self.bootstrap.n_rows)
        with Workers(self.n_threads) as workers:
            for rows, values in workers.map(predict_undrawn, trees):
                sums[rows] = sums.take(rows, axis=0) + values
                counts[rows] += 1
        return sums, counts

    def out_of_bag_means(self) -> Floats:
        """Shape (rows, outputs, classes), with NaN for a row that every tree drew."""
        values, scale = summands(self.trees)
        sums, counts = self.out_of_bag_sums(values, self.known_trees)
        sums /= np.where(counts, scale * counts, np.nan)[:, None]
        return sums.reshape(-1, self.trees.n_outputs, self.trees.n_classes)
