"""What gradient boosting minimises, and the constant scores from which it starts."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cyboost._data.targets import Target
from cyboost._data.training_set import TrainingSet
from cyboost._data.weights import scale_to_unit
from cyboost._kernels.gradient import scores as scores_kernel
from cyboost._model.links import ScoreLink
from cyboost._types import Floats, PoolState


@dataclass(frozen=True)
class Loss:
    """A value of the `loss` parameter, for a number of classes: 0 in a regression."""

    name: str
    n_classes: int = 0
    alpha: float = 0.5  # the quantile that is predicted, or at which Huber's loss turns linear

    @property
    def n_columns(self) -> int:
        """Of the scores, and so the trees in a round."""
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def kernel_name(self) -> str:
        if self.name == "log_loss":
            return "binomial" if self.n_classes == 2 else "multinomial"
        return self.name

    @property
    def quantile(self) -> float:
        """Of y, at which a robust loss starts."""
        return self.alpha if self.name == "quantile" else 0.5

    def link(self, initial: Floats | None = None) -> ScoreLink:
        initial = np.zeros(self.n_columns) if initial is None else initial
        return ScoreLink(initial, self.n_classes, 2.0 if self.name == "exponential" else 1.0)

    def best_constant(self, data: TrainingSet) -> Floats:
        """A score for each column: from the classes' shares, or the mean or a quantile of y."""
        y = data.target.values[:, 0]
        weights = None if data.weights is None else scale_to_unit(data.weights)
        if self.n_classes:
            totals = np.bincount(y, weights, self.n_classes)
            scores: Floats = self.link().scores_of(totals[None] / totals.sum())[0]
            return scores
        # In units of a power of two, which is exact, neither a sum nor a difference overflows.
        y = y if weights is None else np.where(weights > 0, y, 0)
        exponent = np.frexp(np.abs(y).max())[1]
        return np.ldexp([self._centre(np.ldexp(y, -exponent), weights)], exponent)

    def _centre(self, y: Floats, weights: Floats | None) -> float:
        if self.name == "squared_error":
            return float(np.average(y, weights=weights))
        if weights is None:
            return float(np.quantile(y, self.quantile))
        order = np.argsort(y, kind="stable")
        totals = np.cumsum(weights[order])
        return float(y[order[np.searchsorted(totals, self.quantile * totals[-1])]])


class RowScores:
    """The `scores` (columns, rows) of some rows, their `residuals`, and the kernel for both."""

    def __init__(
        self,
        loss: Loss,
        rows: TrainingSet,
        initial: Floats,
        pool_state: PoolState | None,
        subsampled: bool = False,
    ) -> None:
        """`initial` is (rows, columns), or one such row for all."""
        y, weights = rows.target.values[:, 0], rows.weights
        if loss.n_classes and y.min() < 0:  # held-out labels that training lacks
            weights = np.where(y < 0, 0, 1.0 if weights is None else weights)
        # The y of a row without weight can then neither overflow nor change any rounding.
        self.y = (y if weights is None else np.where(weights > 0, y, 0)).astype(np.float64)
        self.weights = None if weights is None else scale_to_unit(weights)
        self.scores = np.empty((loss.n_columns, len(self.y)))
        self.scores[:] = initial.T
        self.residuals = np.empty_like(self.scores)
        self.in_bag = np.ones(len(self.y), np.uint8) if subsampled else None
        arrays = self.y, self.weights, self.in_bag, self.scores, self.residuals
        self.kernel = scores_kernel.Scores(loss.kernel_name, *arrays, pool_state)


class RelativeLoss:
    """The mean loss of some rows, as a fraction of that at their `initial` scores, the `unit`.

    Errors are measured in a power of two near the largest, so that no square leaves float64.
    """

    def __init__(self, loss: Loss, rows: TrainingSet, initial: Floats, parameter: float) -> None:
        assert not loss.n_classes
        y = rows.target.values
        errors = np.abs(y / 2 - initial / 2)[:, 0]
        largest = errors.max(initial=0, where=rows.weights is None or rows.weights > 0)
        self._exponent = -math.frexp(largest)[1]
        with np.errstate(over="ignore"):
            scaled = replace(rows, target=Target(np.ldexp(y, self._exponent)))
            self._parameter = parameter
            if loss.name == "huber":
                self._parameter = float(np.ldexp(parameter, self._exponent))
            self._rows, self._at_first = RowScores(loss, scaled, initial, None), 1.0
            self._at_first = self(initial) or 1.0
            power = 2 if loss.name in ("squared_error", "huber") else 1
            self.unit = float(np.ldexp(self._at_first, -power * self._exponent))

    def __call__(self, scores: Floats) -> float:
        np.ldexp(scores.T, self._exponent, out=self._rows.scores)
        return self._rows.kernel.evaluate(self._parameter)[0] / self._at_first
