"""What gradient boosting minimises, and the constant scores from which it starts."""

from dataclasses import dataclass

import numpy as np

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
