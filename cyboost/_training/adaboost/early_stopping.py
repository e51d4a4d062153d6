"""When boosting stops early, and the scores that it can watch without asking scikit-learn."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cyboost._data.training_set import TrainingSet
from cyboost._model.votes import Voting
from cyboost._training.adaboost.log_loss import N_DOUBTS, LogLoss, Minimum
from cyboost._types import Floats

MIN_PATIENCE = 50

# From a stage, which is the held-out rows' summed votes or predicted numbers. Higher is better.
Score = Callable[[Floats], float]


@dataclass(frozen=True)
class EarlyStopping:
    """Rows that training does not see, and how long to wait for their `score` to rise."""

    X: Any
    score: Score
    patience: int | None  # None grows with the rounds
    tol: float
    unit: float = 1.0  # of the score and of `tol`

    def watch(self, stages: Iterable[Floats], n_earlier: int) -> tuple[Floats, int]:
        """Score stages until patience runs out. Return the scores, and how many rounds to keep.

        The `n_earlier` rounds of a warm start are always kept.
        """
        scores: list[float] = []
        to_beat, n_at_last_gain = -math.inf, 0
        for n_rounds, stage in enumerate(stages, 1):
            scores.append(self.score(stage))
            if math.isnan(scores[-1]):
                raise ValueError(
                    f"The held-out score is NaN after round {n_rounds}. Choose another scoring, or "
                    "hold out more rows."
                )
            if n_rounds <= n_earlier or scores[-1] > to_beat:
                to_beat, n_at_last_gain = scores[-1] + self.tol, n_rounds
            patience = self.patience or max(MIN_PATIENCE, n_at_last_gain // 2)
            if n_rounds - n_at_last_gain >= patience:
                break
        first = min(max(n_earlier, 1), len(scores)) - 1
        with np.errstate(over="ignore", invalid="ignore"):
            return self.unit * np.array(scores), first + int(np.argmax(scores[first:])) + 1


class HeldOutLoss:
    """The log loss of held-out rows at each stage's best scale, without labels new to the fit."""

    def __init__(self, rows: TrainingSet) -> None:
        labels = rows.target.values[:, 0]
        self._rows = slice(None) if labels.min() >= 0 else np.flatnonzero(labels >= 0)
        self._labels = labels[self._rows]
        self._weights = None if rows.weights is None else rows.weights[self._rows]
        self._scale: float | None = None

    def of(self, sums: Floats) -> LogLoss:
        return LogLoss(sums[self._rows], self._labels, self._weights)

    def minimise(self, sums: Floats) -> Minimum:
        best = self.of(sums).minimise(N_DOUBTS, self._scale)  # it moves little in a round
        self._scale = best.scale
        return best

    def __call__(self, sums: Floats) -> float:
        return -self.minimise(sums).loss


def accuracy(rows: TrainingSet, voting: Voting) -> Score:
    labels = rows.target.values[:, 0]
    return lambda sums: float(np.average(voting.winners(sums) == labels, weights=rows.weights))


def squared_error(rows: TrainingSet) -> tuple[Score, float]:
    """Minus the mean squared error as a fraction of the targets' variance, and that variance."""
    y, weights = rows.target.values[:, 0], rows.weights
    deviations = y - np.average(y, weights=weights)
    unit = float(np.abs(deviations).max()) or 1.0  # squares stay finite
    variance = float(np.average((deviations / unit) ** 2, weights=weights)) or 1.0

    def score(predicted: Floats) -> float:
        return -float(np.average(((predicted - y) / unit) ** 2, weights=weights)) / variance

    return score, variance * unit * unit
