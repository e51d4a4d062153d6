"""The scores that AdaBoost's early stopping can watch without asking scikit-learn."""

import numpy as np

from cyboost._data.training_set import TrainingSet
from cyboost._model.votes import Voting
from cyboost._training.adaboost.log_loss import N_DOUBTS, LogLoss, Minimum
from cyboost._training.boosting.early_stopping import Score
from cyboost._types import Floats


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
