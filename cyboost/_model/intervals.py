"""Prediction intervals, calibrated on a forest's out-of-bag errors or on held-out rows.

The targets in a row's leaves have a mean and a spread. A training row's score is its out-of-bag
error in units of that spread, and an interval puts two quantiles of the scores back into the units
of a new row. The quantiles come from rows with a similar mean, so that coverage also holds among
the highest and the lowest predictions, where errors are lopsided. Where other features make the
scores larger or smaller, a noise model scales the spread to match.

A value that many targets share, such as 0, is a point mass. The scores of its rows may differ only
by the noise of their out-of-bag means, which a new row lacks, so an end that falls among them would
take in all such new rows or none. An end that nearly reaches a point mass is moved out to it.
"""

import math
import warnings
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

import numpy as np

from cyboost._model.packed_trees import AnyTrees
from cyboost._model.quantiles import LeafTargets
from cyboost._model.serving import LeafSum
from cyboost._model.trees import Trees, runs
from cyboost._types import Floats, Matrix

MAX_BANDS = 10
MIN_ROWS_PER_TAIL = 25  # in a band; with fewer, its quantiles are mostly noise
# Where the target takes one exact value, rounding must not leave it just outside.
ROUNDING = 2.0**-44
SNAP_DISTANCE = 1 / 32  # to a point mass, in spreads
MEAN_SIZE = 64  # the unit of a noise model's sizes
MIN_FACTOR = 1 / 8


class Units:
    """Targets moved and scaled to about [-1, 1], so that squares neither overflow nor cancel.

    In a forest that has not kept its targets, a leaf counts as holding its own value alone.
    """

    def __init__(self, trees: AnyTrees, targets: LeafTargets | None) -> None:
        self._trees, self._targets = trees, targets
        values = np.sort(self._own_values()) if targets is None else targets.values
        self._middle = float(values[len(values) // 2])
        self._exponent = math.frexp(max(values[-1] - self._middle, self._middle - values[0]))[1]

    def _own_values(self) -> Floats:
        parts = runs(self._trees.offsets, 1)
        return np.concatenate([self._trees.slice(*run).values[:, 0, 0] for run in parts])

    def leaf_moments(self) -> Floats:
        """Made anew, since they take 24 bytes a node."""
        if self._targets is None:
            return np.vander(self.standardise(self._own_values()), 3, True)
        return self._targets.moments(self.standardise(self._targets.values))

    def standardise(self, y: Floats) -> Floats:
        standard: Floats = np.ldexp(y - self._middle, -self._exponent)
        return standard

    def restore(self, standard: Floats) -> Floats:
        y: Floats = np.ldexp(standard, self._exponent) + self._middle
        return y


def mean_and_spread(moments: Floats) -> tuple[Floats, Floats]:
    """From sums of leaf moments. NaN where a row's leaves hold no targets."""
    mass, first, second = moments.T
    with np.errstate(invalid="ignore"):
        mean = first / mass
        return mean, np.sqrt(np.maximum(second / mass - mean**2, 0))


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """A small forest that predicts the size of a row's score, in units whose mean is MEAN_SIZE."""

    trees: Trees
    exponent: float

    @cached_property
    def _sums(self) -> LeafSum:
        return LeafSum(self.trees, self.trees.values[:, 0])

    def predict(self, X: Matrix, n_threads: int) -> Floats:
        """The rows' factors."""
        return self.factors(self._sums.predict(X, n_threads)[:, 0] / len(self.trees))

    def factors(self, sizes: Floats) -> Floats:
        """By how much to widen the intervals of rows with these predicted sizes."""
        factors: Floats = np.maximum((sizes / MEAN_SIZE) ** self.exponent, MIN_FACTOR)
        return factors


@dataclass(frozen=True, eq=False)
class Calibration:
    """The scored rows, in the order of their means, and in standard units."""

    means: Floats
    scores: Floats
    floor: float  # added to every spread
    noise: NoiseModel | None
    # Only a third of the trees leave a row out, so its score is larger than the whole forest's
    # would be. Halving those trees shows by how much, and `reach` says how far to extrapolate.
    halved_scores: Floats | None = None  # None if the rows were held out of all the trees
    reach: float = 0.0
    point_masses: Floats = field(default_factory=partial(np.empty, 0))  # ascending, in y's units
    design_effect: float = 1.0  # so many of the rows are worth one independent row

    @property
    def is_held_out(self) -> bool:
        return self.halved_scores is None

    @property
    def n_independent(self) -> float:
        return len(self.scores) / self.design_effect

    def bands(self, coverage: float) -> Floats:
        """Rows for each band's middle mean, and its lower and upper quantile of the scores."""
        tail = (1 - coverage) / 2
        if self.halved_scores is None:  # interpolating between bands would void the guarantee
            return np.array([0, *self._ends(self.scores, tail)])[:, None]
        n_bands = min(max(int(self.n_independent * tail / MIN_ROWS_PER_TAIL), 1), MAX_BANDS)
        # Rows of one mean stay together, or a band would depend on the order of the training set.
        firsts = self.means[np.arange(n_bands) * len(self.means) // n_bands]
        cuts = np.unique(np.searchsorted(self.means, firsts))[1:]
        bands = zip(np.split(self.means, cuts), np.split(self.scores, cuts), strict=True)
        middles, lower, upper = np.transpose(
            [[means[len(means) // 2], *self._ends(scores, tail)] for means, scores in bands]
        )
        whole, halved = (np.quantile(abs(z), coverage) for z in (self.scores, self.halved_scores))
        shrink = (whole / halved) ** self.reach if whole < halved else 1
        return np.array([middles, shrink * lower, shrink * upper])

    def _ends(self, scores: Floats, tail: float) -> Floats:
        """The scores that a new one falls below, and above, with probability `tail` at most.

        It is equally likely to fall in each of the n + 1 gaps between n others. If those come in
        runs of m, there are n / m + 1 gaps, and the middle of a run stands for it.
        """
        m = self.design_effect
        n_beyond = max(int(tail * (len(scores) + m) - (m - 1) / 2 + 1e-9) - 1, 0)
        ends = [n_beyond, len(scores) - 1 - n_beyond]
        return np.partition(scores, ends)[ends]


class Scales:
    """Gives rows `like` these their mean, and the scale of their error, in standard units."""

    def __init__(
        self, trees: AnyTrees, units: Units, floor: float, noise: NoiseModel | None, like: Matrix
    ) -> None:
        self._moments = LeafSum(trees, units.leaf_moments()).ready_for(like)
        self._floor, self._noise = floor, noise

    def predict(self, X: Matrix, n_threads: int) -> tuple[Floats, Floats, Floats]:
        """The means, the spreads with the floor, and those times the noise model's factors."""
        means, spreads = mean_and_spread(self._moments.predict(X, n_threads))
        spreads += self._floor
        if self._noise is None:
            return means, spreads, spreads
        return means, spreads, spreads * self._noise.predict(X, n_threads)


class Intervals:
    """Serves intervals. It is derived from the fitted state, and safe to share between threads."""

    def __init__(
        self, trees: AnyTrees, targets: LeafTargets | None, calibration: Calibration, like: Matrix
    ) -> None:
        self._units = Units(trees, targets)
        self._scales = Scales(trees, self._units, calibration.floor, calibration.noise, like)
        self._calibration = calibration
        self._bands = lru_cache(16)(calibration.bands)
        # Data that has drifted may leave the range of the training targets.
        self._range = np.array([-np.inf, np.inf])
        if targets is not None and not calibration.is_held_out:
            self._range = targets.values[[0, -1]]
        self._point_masses = np.concatenate([[-np.inf], calibration.point_masses, [np.inf]])
        self._snap_distance = min(SNAP_DISTANCE, np.abs(calibration.scores).max())

    def predict(self, X: Matrix, coverage: float, n_threads: int) -> Floats:
        n_scores = self._calibration.n_independent
        if coverage > (reachable := (n_scores - 1) / (n_scores + 1)):
            problem = (
                f"coverage={coverage} is more than {n_scores:.0f} independent rows can calibrate."
            )
            if self._calibration.is_held_out:  # no finite interval would keep the guarantee
                n_needed = math.ceil((1 + coverage) / (1 - coverage) - 1e-9)
                remedy = f"The intervals are infinite: give calibrate {n_needed} rows or more."
                warnings.warn(f"{problem} {remedy}", stacklevel=3)
                return np.tile([-np.inf, np.inf], (X.shape[0], 1))
            warnings.warn(
                f"{problem} These intervals are the widest known, and cover about {reachable:.4g}.",
                stacklevel=3,
            )
        means, spreads, scales = self._scales.predict(X, n_threads)
        middles, lower, upper = self._bands(coverage)
        bounds = np.column_stack(
            [
                self._end(means, spreads, scales * np.interp(means, middles, scores), outwards)
                for scores, outwards in [(lower, -1), (upper, 1)]
            ]
        )
        return bounds.clip(*self._range, out=bounds)

    def _end(self, means: Floats, spreads: Floats, errors: Floats, outwards: int) -> Floats:
        """The lower ends if `outwards` is -1, and the upper if it is 1, in the target's units."""
        standard = means + errors + outwards * ROUNDING * np.abs(means)
        end = self._units.restore(standard)
        end += outwards * ROUNDING * np.abs(end)
        masses = self._point_masses
        if len(masses) > 2:
            limit = self._units.restore(standard + outwards * self._snap_distance * spreads)
            if outwards < 0:
                np.minimum(end, masses.take(masses.searchsorted(limit), mode="clip"), out=end)
            else:
                np.maximum(end, masses.take(masses.searchsorted(limit, "right") - 1), out=end)
        return end
