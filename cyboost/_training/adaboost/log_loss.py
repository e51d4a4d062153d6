"""The log loss of softmax(scale * votes), and the scale at which it is least.

Let a class's gap be its votes less those of the row's leading class, so that no gap is positive.
The mean loss is then  scale * shortfall + mean(log(sum(exp(scale * gaps)))),  where the shortfall
is minus the mean gap of the true class. It is convex, and least where the shortfall that the
probabilities expect equals the one observed.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from cyboost._kernels.predict import predictor
from cyboost._types import Floats, Indices

# Votes that say nothing get this mean gap in log odds. At 0, no class would be the likeliest.
MIN_LOG_ODDS = 1e-3
MAX_STEPS = 60
# Held-out rows that are all right say only that mistakes are rare. Half of one is Jeffreys's prior.
N_DOUBTS = 0.5
# So many rows stand for all in the expected shortfall, if they are chosen by their leads.
N_STRATA = 1024


def effective_count(weights: Floats) -> float:
    """How many rows of equal weight would give as steady a mean."""
    if not weights.any():
        return 0.0
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / np.square(weights).sum())


class Minimum(NamedTuple):
    scale: float
    loss: float
    curvature: float  # the second derivative of the loss, times scale²


class LogLoss:
    """The loss on some rows. With two classes, `sums` has one column: the second class's lead."""

    def __init__(self, sums: Floats, labels: Indices, weights: Floats | None) -> None:
        n_rows = len(sums)
        self._weights = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
        self._n_rows = n_rows if weights is None else effective_count(weights)
        self._sums, self._is_thinned = sums, False
        if sums.shape[1] == 1:
            self._leads, self._winners = np.abs(sums[:, 0]), np.zeros(n_rows, np.intp)
            missed = np.maximum(sums[:, 0] * (1 - 2 * labels), 0)
        else:
            rows, self._winners = np.arange(n_rows), sums.argmax(axis=1)
            self._leads = predictor.find_leads(np.ascontiguousarray(sums))
            missed = sums[rows, self._winners] - sums[rows, labels]
        self.shortfall = self._mean(missed)
        self.n_mistakes = effective_count(self._weights[missed > 0])
        self.mean_lead = self._mean(self._leads)

    def thin(self) -> "LogLoss":
        """Keep few rows, and more of those with small leads, where the expected shortfall lies."""
        n_rows = len(self._leads)
        if n_rows > 2 * N_STRATA:
            # With the row's number in the key, no two tie, and every sort gives the same order.
            keys = np.abs(self._leads).clip(max=1e38).astype(np.float32).view(np.uint32)
            keys = np.sort(keys.astype(np.int64) << 32 | np.arange(n_rows))
            order = keys & 0xFFFFFFFF
            edges = np.unique(np.arange(N_STRATA + 1) ** 2 * n_rows // N_STRATA**2)
            kept = order[(edges[:-1] + edges[1:]) // 2]
            self._weights = np.add.reduceat(self._weights[order], edges[:-1])
            self._sums, self._leads = self._sums[kept], self._leads[kept]
            self._winners, self._is_thinned = self._winners[kept], True
        return self

    def _find_gaps(self) -> Floats:
        """By class and row. The leading class's own gap is 0, and is left out."""
        sums = self._sums
        if sums.shape[1] == 1:
            return -self._leads[None]
        rows, winners = np.arange(len(sums)), self._winners
        # The layout decides the order in which NumPy sums the classes, and so the scale's last bit.
        gaps = np.subtract(sums.T, sums[rows, winners], order="F" if self._is_thinned else "C")
        gaps[winners, rows] = gaps[-1]
        return np.asarray(gaps[:-1])

    def minimise(self, n_doubts: float = 0, start: float | None = None) -> Minimum:
        """Newton's method on the logarithm of the expected shortfall, which is nearly linear.

        `n_doubts` more rows are taken to be wrong by the mean lead. Without them, rows that are
        all right have no finite minimum. They move the scale, but are not part of the loss.
        """
        gaps = self._find_gaps()
        unit = self._mean(-gaps.mean(axis=0))  # scales are in this unit until the end
        if not unit:
            return Minimum(1.0, math.log(len(gaps) + 1), 0.0)
        gaps, shortfall = gaps / unit, self.shortfall / unit
        observed = shortfall + n_doubts * (self.mean_lead / unit or 1) / self._n_rows
        scale, low, high = max(start * unit if start else 1, MIN_LOG_ODDS), 0.0, math.inf
        for _ in range(MAX_STEPS):
            spread, expected, variance = self._evaluate(gaps, scale)
            low, high = (scale, high) if expected > observed else (low, scale)
            better = math.nan
            if expected > 0 and variance > 0:
                better = scale + math.log(expected / observed) * expected / variance
            if not low <= better <= high:
                better = min(max(math.sqrt(low * high), scale / 8), 8 * scale)
            step = max(better, MIN_LOG_ODDS) - scale
            scale += step
            if abs(step) < 1e-4 * scale:
                break
        loss = scale * shortfall + spread - step * expected + step**2 * variance / 2
        return Minimum(min(scale / unit, sys.float_info.max), loss, variance * scale**2)

    def _evaluate(self, gaps: Floats, scale: float) -> tuple[float, float, float]:
        """The second term of the loss, and the mean and variance of the expected shortfall."""
        terms = np.exp(np.maximum(scale * gaps, -700))  # below that, exp is slow
        others = terms.sum(axis=0)
        terms *= gaps
        first = terms.sum(axis=0) / (1 + others)
        terms *= gaps
        second = terms.sum(axis=0) / (1 + others)
        return self._mean(np.log1p(others)), -self._mean(first), self._mean(second - first**2)

    def _mean(self, values: Floats) -> float:
        return float((self._weights * values).sum())  # BLAS's last bits depend on its threads
