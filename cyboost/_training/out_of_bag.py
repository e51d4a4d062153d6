"""Passing the training rows through a finished forest, in bag or out of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cyboost._data.training_set import TrainingSet
from cyboost._model.means import make_summable
from cyboost._model.paths import leaves_of
from cyboost._model.sparse_values import NodeValues
from cyboost._model.trees import Trees
from cyboost._threads import Workers
from cyboost._training.nominal import Encoding, LevelEncoder
from cyboost._training.row_sampler import Bootstrap
from cyboost._training.seeds import stream_seed
from cyboost._types import Floats, Indices


@dataclass(frozen=True, eq=False)
class OutOfBag:
    """A forest with its training set, and what it takes to draw each tree's rows again."""

    trees: Trees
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
        return encoding.leaves(self.trees.only(tree), rows=rows)

    def out_of_bag_sums(self, node_values: NodeValues, trees: range) -> tuple[Floats, Floats]:
        """For each row, the sum of its leaves in the `trees` that left it out, and their number."""

        def predict_undrawn(tree: int) -> tuple[NDArray[np.intp], Floats]:
            rows = self.bootstrap.undrawn_rows(self.seeds[tree])
            own_values = node_values[self.trees.offsets[tree] : self.trees.offsets[tree + 1]]
            leaves = leaves_of(self.trees.only(tree), self.data.X, rows=rows)
            return rows.astype(np.intp), own_values.take(leaves, axis=0)

        sums = np.zeros((self.bootstrap.n_rows, *node_values.shape[1:]))
        counts = np.zeros(self.bootstrap.n_rows)
        with Workers(self.n_threads) as workers:
            for rows, values in workers.map(predict_undrawn, trees):
                sums[rows] = sums.take(rows, axis=0) + values
                counts[rows] += 1
        return sums, counts

    def out_of_bag_means(self) -> Floats:
        """Shape (rows, outputs, classes), with NaN for a row that every tree drew."""
        values, scale = make_summable(self.trees.stored_values, len(self.trees))
        sums, counts = self.out_of_bag_sums(values, self.known_trees)
        sums /= np.where(counts, scale * counts, np.nan)[:, None, None]
        return sums
