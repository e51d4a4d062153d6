"""What `quantiles=True` learns by passing the training rows through a finished forest."""

import numpy as np

from cyboost._kernels import quantile
from cyboost._model.intervals import Calibration, Units
from cyboost._model.quantiles import LeafTargets
from cyboost._threads import Workers
from cyboost._training.replay import Replay
from cyboost._types import Floats, Indices


def collect_targets(replay: Replay) -> LeafTargets:
    """Each leaf's own rows, with the weights that they had when the tree was grown."""
    y = replay.data.target.values.ravel()
    values = np.unique(y[replay.bootstrap.has_weight()]).astype(np.float64, copy=False)
    ranks = np.searchsorted(values, y).astype(np.int32)
    n_nodes = np.diff(replay.trees.offsets)

    def group(tree: int) -> tuple[Indices, Indices, Floats]:
        weights = replay.bootstrap.tree_weights(replay.seeds[tree])
        weights = np.ones(len(y)) if weights is None else weights
        rows = np.flatnonzero(weights > 0)
        leaves = replay.leaves(tree, replay.data.X, rows.astype(np.int32))
        return quantile.group_by_leaf(leaves, ranks[rows], weights[rows], n_nodes[tree])

    with Workers(replay.n_threads) as workers:
        sizes, leaf_ranks, shares = zip(*workers.map(group, range(len(n_nodes))), strict=True)
    starts = np.cumsum(np.concatenate([[0], *sizes]), dtype=np.int64)
    return LeafTargets(values, starts, np.concatenate(leaf_ranks), np.concatenate(shares))


def calibrate(replay: Replay, targets: LeafTargets) -> Calibration | None:
    """Score each row that has weight with the trees that left it out. None if there is no such."""
    if replay.bootstrap.n_draws is None:
        return None
    units, counted = Units(targets), replay.bootstrap.has_weight()
    moments = replay.out_of_bag_means(units.leaf_moments)[counted]
    y = units.standardise(replay.data.target.values[counted, 0])
    calibration = Calibration.from_out_of_bag(moments, y)
    return calibration if len(calibration.scores) else None
