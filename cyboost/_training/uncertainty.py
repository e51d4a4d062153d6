"""What `quantiles=True` learns by passing the training rows through a finished forest."""

import numpy as np

from cyboost._kernels.predict import leaf_quantiles
from cyboost._model.intervals import Calibration, Units, mean_and_spread
from cyboost._model.quantiles import LeafTargets
from cyboost._threads import Workers
from cyboost._training.out_of_bag import OutOfBag
from cyboost._types import Floats, Indices

# Trees can agree by chance, so one of these multiples of the typical spread is added to each.
FLOORS = 2.0 ** np.arange(-5, 2)
MIN_POINT_MASS = 0.02  # the fraction of the rows that must share a target


def collect_targets(out_of_bag: OutOfBag) -> LeafTargets:
    """Each leaf's own rows, with the weights that they had when the tree was grown."""
    y = out_of_bag.data.target.values.ravel()
    counted, ranks = out_of_bag.bootstrap.has_weight(), np.zeros(len(y), np.int32)
    values, ranks[counted] = np.unique(y[counted], return_inverse=True)
    n_nodes = np.diff(out_of_bag.trees.offsets)

    def group(tree: int) -> tuple[Indices, Indices, Floats]:
        weights = out_of_bag.bootstrap.tree_weights(out_of_bag.seeds[tree])
        weights = np.ones(len(y)) if weights is None else weights
        rows = np.flatnonzero(weights > 0)
        leaves = out_of_bag.training_leaves(tree, weights, rows.astype(np.int32))
        return leaf_quantiles.group_by_leaf(leaves, ranks[rows], weights[rows], n_nodes[tree])

    with Workers(out_of_bag.n_threads) as workers:
        sizes, leaf_ranks, fractions = zip(*workers.map(group, range(len(n_nodes))), strict=True)
    starts = np.concatenate([[0], *sizes], dtype=np.int64)
    np.cumsum(starts, out=starts)
    return LeafTargets(values, starts, np.concatenate(leaf_ranks), np.concatenate(fractions))


def calibrate(out_of_bag: OutOfBag, targets: LeafTargets) -> Calibration | None:
    """Score each row that has weight with the trees that left it out. None if there is no such."""
    if out_of_bag.bootstrap.n_draws is None:
        return None
    units, counted, n_trees = (
        Units(targets),
        out_of_bag.bootstrap.has_weight(),
        len(out_of_bag.trees),
    )
    y = units.standardise(out_of_bag.data.target.values[counted, 0])
    halves = np.stack(
        [
            out_of_bag.out_of_bag_sums(units.leaf_moments, out_of_bag.known_trees[first::2])[0][
                counted
            ]
            for first in (0, 1)
        ]
    )
    whole = _Errors(halves.sum(axis=0), y)
    if not len(whole.means):
        return None
    halved = _Errors(np.concatenate(halves), np.tile(y, 2))
    floor = whole.choose_floor()
    # The error that comes of having few trees goes as one over their number.
    ahead, behind = whole.sparseness - 1 / n_trees, halved.sparseness - whole.sparseness
    order = np.argsort(whole.means, kind="stable")
    values, counts = np.unique(out_of_bag.data.target.values[counted, 0], return_counts=True)
    return Calibration(
        means=whole.means[order],
        scores=whole.scores(floor)[order],
        floor=floor,
        halved_scores=halved.scores(floor),
        reach=float(ahead / behind) if 0 <= ahead < behind else 1.0,
        point_masses=values[counts >= max(MIN_POINT_MASS * len(y), 2)],
    )


class _Errors:
    """The rows that some tree left out, from the sums of their leaves' moments."""

    def __init__(self, moments: Floats, y: Floats) -> None:
        known = moments[:, 0] > 0
        self._n_trees = moments[known, 0]
        self.means, self._spreads = mean_and_spread(moments[known])
        self._errors = y[known] - self.means

    @property
    def sparseness(self) -> float:
        return float(np.mean(1 / self._n_trees))

    def scores(self, floor: float) -> Floats:
        return self._errors / (self._spreads + floor)

    def choose_floor(self) -> float:
        """The floor that makes the errors likeliest, as Laplace noise of scale spread + floor."""
        real = self._spreads[self._spreads > 1e-6 * abs(self.means)]  # the rest are rounded zeros
        if not len(real):
            return 1.0

        def typical_width(floor: float) -> float:
            scale = np.exp(np.mean(np.log(self._spreads + floor)))
            return float(scale * np.mean(abs(self.scores(floor))))

        return float(min(FLOORS * np.median(real), key=typical_width))
