"""A forest's winning class, without asking the trees that could no longer change it."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from cyboost._data.rows import take_rows
from cyboost._kernels.predict import predictor
from cyboost._types import Floats, Matrix

COUNTS = 0.6, 0.72, 0.86, 1  # the votes are counted after these fractions of the trees
BLOCK = 1 << 15  # rows
MIN_ROWS = 1024
MIN_TREES = 30
ROUNDING = 1e-6  # more than adding one tree's probabilities can lose


def counting_pays(X: Matrix, n_trees: int) -> bool:
    """Undecided rows are copied and read again, which costs about a tree for every 8 features."""
    return bool(X.shape[0] >= MIN_ROWS and n_trees >= max(X.shape[1], MIN_TREES))


def sum_until_decided(
    n_trees: int,
    flat: predictor.Predictor,
    X: Matrix,
    out: Floats,
    checkpoint: Callable[[], None],
    start: int,
    stop: int,
) -> None:
    """As `flat.run`, but a row drops out once one class leads by more than the trees left."""
    counts = sorted({math.ceil(fraction * n_trees) for fraction in COUNTS})
    for first in range(start, stop, BLOCK):
        last = min(first + BLOCK, stop)
        flat.run(X, out, checkpoint, first, last, 0, counts[0])
        rows, sums, room = np.arange(first, last), out[first:last], np.empty(last - first, np.intp)
        for done, goal in pairwise(counts):
            kept = room[: predictor.list_undecided(sums, n_trees * (1 + ROUNDING) - done, room)]
            rows, sums = rows.take(kept), sums.take(kept, axis=0)
            flat.run(take_rows(X, rows), sums, checkpoint, 0, len(rows), done, goal - done)
            out[rows] = sums
