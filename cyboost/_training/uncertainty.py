"""What quantiles and intervals need, learned by passing rows through a finished forest."""

import numpy as np
from numpy.typing import NDArray

from cyboost._kernels.predict import leaf_quantiles
from cyboost._model.intervals import Calibration, Scales, Units, mean_and_spread
from cyboost._model.packed_trees import AnyTrees
from cyboost._model.paths import each_slice
from cyboost._model.quantiles import LeafTargets
from cyboost._model.trees import NO_CHILD
from cyboost._threads import Workers
from cyboost._training.design_effect import design_effect
from cyboost._training.noise import learn_noise, typical_width
from cyboost._training.out_of_bag import OutOfBag
from cyboost._types import Floats, Indices, Matrix

# Trees can agree by chance, so one of these multiples of the typical spread is added to each.
FLOORS = 2.0 ** np.arange(-5, 2)
DEFAULT_FLOOR = 1 / 16  # without out-of-bag rows, in standard deviations of the leaves' means
TAIL = 0.1  # the fraction of the scores that stands for either tail, at any coverage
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


def calibrate_out_of_bag(out_of_bag: OutOfBag, targets: LeafTargets) -> Calibration | None:
    """Score each row that has weight with the trees that left it out. None if there is no such."""
    if out_of_bag.bootstrap.n_draws is None:
        return None
    units, data = Units(out_of_bag.trees, targets), out_of_bag.data
    rows = np.flatnonzero(out_of_bag.bootstrap.has_weight())
    y = units.standardise(data.target.values[rows, 0])
    moments = units.leaf_moments()
    halves = [
        out_of_bag.out_of_bag_sums(moments, out_of_bag.known_trees[first::2])[0][rows]
        for first in (0, 1)
    ]
    whole = _Errors(halves[0] + halves[1], y, rows)
    if not len(whole.means):
        return None
    halved = _Errors(np.concatenate(halves), np.tile(y, 2), np.tile(rows, 2))
    floor = whole.choose_floor()
    noise, factors = learn_noise(out_of_bag, whole.rows, whole.scores(floor))
    scores = whole.scores(floor) / factors[whole.rows]
    # The error that comes of having few trees goes as one over their number.
    ahead = whole.sparseness - 1 / len(out_of_bag.trees)
    behind = halved.sparseness - whole.sparseness
    order = np.argsort(whole.means, kind="stable")
    values, counts = np.unique(data.target.values[rows, 0], return_counts=True)
    return Calibration(
        means=whole.means[order],
        scores=scores[order],
        floor=floor,
        noise=noise,
        halved_scores=halved.scores(floor) / factors[halved.rows],
        reach=float(ahead / behind) if 0 <= ahead < behind else 1.0,
        point_masses=values[counts >= max(MIN_POINT_MASS * len(y), 2)],
        design_effect=1.0 if data.groups is None else _tail_effect(scores, data.groups[whole.rows]),
    )


def _tail_effect(scores: Floats, groups: Indices) -> float:
    """The design effect of being among the lowest or among the highest scores."""
    low, high = np.quantile(scores, [TAIL, 1 - TAIL])
    return (design_effect(scores < low, groups) + design_effect(scores > high, groups)) / 2


def calibrate_held_out(
    trees: AnyTrees,
    targets: LeafTargets | None,
    earlier: Calibration | None,
    X: Matrix,
    y: Floats,
    n_threads: int,
) -> Calibration:
    """Score rows that no tree has seen. For the guarantee, they have no say in the scales."""
    units = Units(trees, targets)
    if earlier is None:
        is_leaf = np.concatenate([run.nodes["left"] == NO_CHILD for run in each_slice(trees)])
        means, _ = mean_and_spread(units.leaf_moments()[is_leaf])
        floor, noise = DEFAULT_FLOOR * float(np.nanstd(means)) or 1.0, None
    else:
        floor, noise = earlier.floor, earlier.noise
    means, _, scales = Scales(trees, units, floor, noise, X).predict(X, n_threads)
    order = np.argsort(means, kind="stable")
    return Calibration(means[order], ((units.standardise(y) - means) / scales)[order], floor, noise)


class _Errors:
    """The rows that some tree left out, from the sums of their leaves' moments."""

    def __init__(self, moments: Floats, y: Floats, rows: NDArray[np.intp]) -> None:
        known = moments[:, 0] > 0
        self.rows = rows[known]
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
        floors = FLOORS * np.median(real)
        return float(
            min(floors, key=lambda each: typical_width(self._errors, self._spreads + each))
        )
