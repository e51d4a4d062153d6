"""How each kind of AdaBoost judges a base estimator and moves the weights after it."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from cyboost._kernels.adaboost import reweight
from cyboost._kernels.predict import weighted_median
from cyboost._model.votes import Voting
from cyboost._training.adaboost.learners import Outputs
from cyboost._training.adaboost.row_weights import RowWeights
from cyboost._types import Floats, Indices

# Past this, the weights on the light side end at the floor whatever the exponent is.
LARGEST_EXPONENT = 300.0


def running_sums(
    voting: Voting, outputs: Iterable[Outputs], estimator_weights: Floats
) -> Iterator[Floats]:
    """Each row's summed votes after each base estimator."""
    sums = np.zeros(())
    for base_estimator, (leaves, table) in enumerate(outputs):
        sums = sums + (estimator_weights[base_estimator] * voting.votes(table))[leaves]
        yield sums


def last_stage(stages: Iterator[Floats]) -> Floats:
    return deque(stages, maxlen=1)[0]


class Algorithm(ABC):
    """`error` comes first in a round, and `reweight` may rely on what it found."""

    resamples = False
    chance: float  # a base estimator with this error or more is of no use
    least_factor = 0.0  # the last `reweight` multiplied no weight by less

    def __init__(self, learning_rate: float) -> None:
        self.learning_rate = learning_rate

    @abstractmethod
    def error(self, outputs: Outputs, weights: RowWeights) -> float:
        """The base estimator's weighted error, from 0 to 1."""

    @abstractmethod
    def estimator_weight(self, error: float) -> float:
        """Its say in the ensemble."""

    @abstractmethod
    def reweight(self, outputs: Outputs, weights: RowWeights, estimator_weight: float) -> float:
        """Move the weights. Return the logarithm of the factor by which the loss has changed."""

    @abstractmethod
    def staged(self, outputs: Iterable[Outputs], estimator_weights: Floats) -> Iterator[Floats]:
        """The predicted numbers or summed votes after each base estimator, reading both lazily."""


class Samme(Algorithm):
    """Discrete AdaBoost for any number of classes (Zhu, Zou, Rosset and Hastie, 2009)."""

    def __init__(self, labels: Indices, n_classes: int, learning_rate: float) -> None:
        super().__init__(learning_rate)
        self._labels = labels
        self._mistakes = np.empty(len(labels), np.int32)
        self._ballot = Voting(n_classes, real=False)
        self.chance = 1.0 - 1.0 / n_classes

    def error(self, outputs: Outputs, weights: RowWeights) -> float:
        votes = outputs.table.argmax(1).astype(np.int32)
        wrong, weights.total, self._n_wrong = reweight.weigh_mistakes(
            weights.pool_state, weights.values, self._labels, outputs.leaves, votes, self._mistakes
        )
        return wrong / weights.total

    def estimator_weight(self, error: float) -> float:
        odds = np.log((1.0 - error) / error) + np.log(self._ballot.n_classes - 1.0)
        return float(self.learning_rate) * float(odds)

    def reweight(self, outputs: Outputs, weights: RowWeights, estimator_weight: float) -> float:
        # Raising the wrong rows and lowering the right ones come to the same: touch the fewer.
        exponent = min(estimator_weight, LARGEST_EXPONENT)
        lowered = exponent if 2 * self._n_wrong > len(self._labels) else 0.0
        before, factors = weights.total, (math.exp(exponent - lowered), math.exp(-lowered))
        self.least_factor = min(factors)
        weights.total = reweight.scale_by_mistake(
            weights.pool_state, weights.values, self._mistakes, *factors
        )
        return math.log(weights.total / before) + lowered - exponent * self.chance

    def staged(self, outputs: Iterable[Outputs], estimator_weights: Floats) -> Iterator[Floats]:
        return running_sums(self._ballot, outputs, estimator_weights)


class LiteralSamme(Samme):
    """SAMME in the NumPy calls that scikit-learn makes, so that the weights have its bits."""

    def error(self, outputs: Outputs, weights: RowWeights) -> float:
        self._wrong = outputs.table.argmax(1)[outputs.leaves] != self._labels
        return float(np.average(self._wrong, weights=weights.values))

    def reweight(self, outputs: Outputs, weights: RowWeights, estimator_weight: float) -> float:
        with np.errstate(divide="ignore"):
            weights.values = np.exp(np.log(weights.values) + estimator_weight * self._wrong)
        weights.total = float(weights.values.sum())
        return math.log(weights.total) - estimator_weight * self.chance


class RealSamme(Samme):
    """SAMME.R, in which a base estimator votes with the logarithms of its class probabilities."""

    def __init__(self, labels: Indices, n_classes: int, learning_rate: float) -> None:
        super().__init__(labels, n_classes, learning_rate)
        self._ballot = Voting(n_classes, real=True)
        self.chance = math.inf  # probabilities are of use even where the likeliest class is not

    def estimator_weight(self, error: float) -> float:
        return 1.0

    def reweight(self, outputs: Outputs, weights: RowWeights, estimator_weight: float) -> float:
        with np.errstate(over="ignore"):
            exponents = -self.learning_rate * self._ballot.by_class(outputs.table)
        factors = np.exp(exponents.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))
        before = weights.total
        weights.total = reweight.scale_by_leaf(
            weights.pool_state, weights.values, self._labels, outputs.leaves, factors
        )
        return math.log(weights.total / before)


class R2(Algorithm):
    """AdaBoost.R2 (Drucker, 1997)."""

    resamples = True
    chance = 0.5

    def __init__(self, y: Floats, loss: str, learning_rate: float) -> None:
        super().__init__(learning_rate)
        self._y = y
        self._loss = loss
        self._losses = np.empty(len(y))

    def error(self, outputs: Outputs, weights: RowWeights) -> float:
        loss, weights.total = reweight.weigh_losses(
            weights.pool_state,
            weights.values,
            self._y,
            outputs.leaves,
            outputs.table[:, 0],
            self._loss,
            self._losses,
        )
        return loss / weights.total

    def estimator_weight(self, error: float) -> float:
        return self.learning_rate * (math.log1p(-error) - math.log(error))

    def reweight(self, outputs: Outputs, weights: RowWeights, estimator_weight: float) -> float:
        before = weights.total
        weights.total = reweight.scale_by_loss(
            weights.pool_state, weights.values, self._losses, estimator_weight
        )
        return math.log(weights.total / before) + estimator_weight / 2

    def staged(self, outputs: Iterable[Outputs], estimator_weights: Floats) -> Iterator[Floats]:
        predictions = (table[leaves, 0] for leaves, table in outputs)
        return weighted_median.staged_medians(predictions, estimator_weights)
