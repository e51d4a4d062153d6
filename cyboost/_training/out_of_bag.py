"""Predictions for the training rows, each from the trees that never drew it."""

from collections.abc import Sequence

import numpy as np

from cyboost._kernels import walk
from cyboost._model.trees import Trees
from cyboost._threads import Workers
from cyboost._training.bootstrap import Bootstrap
from cyboost._types import Floats, Indices, Matrix, Nodes


def undrawn_rows(bootstrap: Bootstrap, seed: int) -> Indices:
    return np.flatnonzero(bootstrap.tree_weights(seed) == 0).astype(np.int32)


def leaves_at(nodes: Nodes, X: Matrix, rows: Indices) -> Indices:
    """The leaf of one tree that each of `rows` reaches."""
    leaves = np.empty(len(rows), np.int32)
    walk.find_leaves(nodes, X, leaves, rows)
    return leaves


def out_of_bag_means(
    trees: Trees, seeds: Sequence[int], bootstrap: Bootstrap, X: Matrix, n_threads: int
) -> Floats:
    """Shape (rows, outputs, classes), with NaN for a row that every tree drew."""

    def predict_undrawn(index: int) -> tuple[Indices, Floats]:
        tree, rows = trees.slice(index, index + 1), undrawn_rows(bootstrap, seeds[index])
        return rows, tree.values.take(leaves_at(tree.nodes, X, rows), axis=0)

    sums = np.zeros((bootstrap.n_rows, *trees.values.shape[1:]))
    counts = np.zeros(bootstrap.n_rows)
    with Workers(n_threads) as workers:
        for rows, values in workers.map(predict_undrawn, range(len(trees))):
            sums[rows] += values
            counts[rows] += 1
    counts[counts == 0] = np.nan
    return sums / counts[:, None, None]
