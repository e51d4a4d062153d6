"""Prediction intervals, calibrated on a forest's out-of-bag errors.

The targets in a row's leaves have a mean and a spread. A training row's score is its out-of-bag
error in units of that spread, and an interval puts two quantiles of the scores back into the units
of a new row. The quantiles come from rows with a similar mean, so that coverage also holds among
the highest and the lowest predictions, where errors are lopsided.

A value that many targets share, such as 0, is a point mass. The scores of its rows may differ only
by the noise of their out-of-bag means, which a new row lacks, so an end that falls among them would
take in all such new rows or none. An end that nearly reaches a point mass is moved out to it.
"""

import math
import warnings
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cyboost._model.quantiles import LeafTargets
from cyboost._model.serving import LeafSum
from cyboost._model.trees import Trees
from cyboost._types import Floats, Matrix

MAX_BANDS = 10
MIN_ROWS_PER_TAIL = 25  # in a band; with fewer, its quantiles are mostly noise
# Where the target takes one exact value, rounding must not leave it just outside.
ROUNDING = 2.0**-44
SNAP_DISTANCE = 1 / 32  # to a point mass, in spreads


class Units:
    """Targets moved and scaled to about [-1, 1], so that squares neither overflow nor cancel."""

    def __init__(self, targets: LeafTargets) -> None:
        values = targets.values
        self._middle = float(values[len(values) // 2])
        self._exponent = math.frexp(max(values[-1] - self._middle, self._middle - values[0]))[1]
        self.leaf_moments = targets.moments(self.standardise(values))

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
class Calibration:
    """The out-of-bag rows, in the order of their means, and in standard units."""

    means: Floats
    scores: Floats
    floor: float  # added to every spread
    # Only a third of the trees leave a row out, so its score is larger than the whole forest's
    # would be. Halving those trees shows by how much, and `reach` says how far to extrapolate.
    halved_scores: Floats
    reach: float
    point_masses: Floats  # ascending, in the target's own units

    def bands(self, coverage: float) -> Floats:
        """Rows for each band's middle mean, and its lower and upper quantile of the scores."""
        tail = (1 - coverage) / 2
        n_bands = min(max(int(len(self.scores) * tail / MIN_ROWS_PER_TAIL), 1), MAX_BANDS)
        # Rows of one mean stay together, or a band would depend on the order of the training set.
        firsts = self.means[np.arange(n_bands) * len(self.means) // n_bands]
        cuts = np.unique(np.searchsorted(self.means, firsts))[1:]
        bands = []
        for means, scores in zip(
            np.split(self.means, cuts), np.split(self.scores, cuts), strict=True
        ):
            # A new score is equally likely to fall in each of the n + 1 gaps between n others.
            n_beyond = max(int(tail * (len(scores) + 1) + 1e-9) - 1, 0)
            ends = [n_beyond, len(scores) - 1 - n_beyond]
            bands.append([means[len(means) // 2], *np.partition(scores, ends)[ends]])
        middles, lower, upper = np.array(bands).T
        whole, halved = (np.quantile(abs(z), coverage) for z in (self.scores, self.halved_scores))
        shrink = (whole / halved) ** self.reach if whole < halved else 1
        return np.array([middles, shrink * lower, shrink * upper])


class Intervals:
    """Serves intervals. It is derived from the fitted state, and safe to share between threads."""

    def __init__(self, trees: Trees, targets: LeafTargets, calibration: Calibration) -> None:
        self._units = Units(targets)
        self._moments = LeafSum(trees, self._units.leaf_moments)
        self._calibration = calibration
        self._bands = lru_cache(16)(calibration.bands)
        self._range = targets.values[[0, -1]]
        self._point_masses = np.concatenate([[-np.inf], calibration.point_masses, [np.inf]])
        self._snap_distance = min(SNAP_DISTANCE, np.abs(calibration.scores).max())

    def predict(self, X: Matrix, coverage: float, n_threads: int) -> Floats:
        n_scores = len(self._calibration.scores)
        if coverage > (reachable := (n_scores - 1) / (n_scores + 1)):
            warnings.warn(
                f"coverage={coverage} is more than {n_scores} out-of-bag rows can calibrate. "
                f"These intervals are the widest known, and cover about {reachable:.4g}.",
                stacklevel=3,
            )
        means, spreads = mean_and_spread(self._moments.predict(X, n_threads))
        spreads += self._calibration.floor
        middles, lower, upper = self._bands(coverage)
        bounds = np.column_stack(
            [
                self._end(means, spreads, np.interp(means, middles, scores), outwards)
                for scores, outwards in [(lower, -1), (upper, 1)]
            ]
        )
        return bounds.clip(*self._range, out=bounds)

    def _end(self, means: Floats, spreads: Floats, scores: Floats, outwards: int) -> Floats:
        """The lower ends if `outwards` is -1, and the upper if it is 1, in the target's units."""
        standard = means + spreads * scores + outwards * ROUNDING * np.abs(means)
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
