"""A model's sums when one or two features take every value of a grid."""

from collections.abc import Callable, Sequence

import numpy as np

from cyboost._kernels.inspect import grid_walk
from cyboost._model.paths import each_run
from cyboost._model.tree_model import TreeModel
from cyboost._model.trees import NO_FEATURE
from cyboost._types import Floats, Matrix


def grid_sums(
    model: TreeModel,
    X: Matrix,
    grids: Sequence[tuple[int, Floats]],
    weights: Floats | None,
    checkpoint: Callable[[], None],
) -> Floats:
    """With shape (rows, columns, points), for pairs of a feature and its values.

    The last feature varies fastest. With `weights`, one row holds the weighted sum of all.
    """
    features, points = zip(*[(NO_FEATURE, np.zeros(1)), *grids][-2:], strict=True)
    n_rows = X.shape[0] if weights is None else 1
    shape = n_rows, model.leaf_values.shape[1], len(points[0]) + 1, len(points[1]) + 1
    sums = np.empty((n_rows, model.n_interleaved, shape[1], *map(len, points)))
    for column, part in enumerate(model.by_column):
        cells = np.zeros(shape)
        for trees, values in each_run(part.trees, part.leaf_values):
            grid_walk.add_grid_sums(trees, values, X, features, points, weights, cells, checkpoint)
            checkpoint()
        # The last cell along an axis stands for all the others.
        cells[:, :, :-1] += cells[:, :, -1:]
        np.add(cells[:, :, :-1, :-1], cells[:, :, :-1, -1:], out=sums[:, column])
    return sums.reshape(n_rows, model.n_interleaved * shape[1], -1)
