"""From the sums of a row's leaf values to a model's output."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from cyboost._model.votes import Voting
from cyboost._types import Floats

EPSILON = np.finfo(np.float64).eps


@dataclass(frozen=True)
class MeanLink:
    """From the sums of a row's leaf values to their mean, which is the model's output."""

    divisor: Floats  # of no dimensions, which NumPy divides by sooner than by a Python number
    output_name: str

    def output(self, sums: Floats) -> Floats:
        """An affine function of the (rows, width) sums, which it may overwrite."""
        sums /= self.divisor
        return sums

    def change_in_output(self, changes: Floats) -> Floats:
        """What changes in the sums, of any shape, do to `output`. It may overwrite them."""
        return self.output(changes)


@dataclass(frozen=True)
class VoteLink:
    """From summed votes to the decision function. Probabilities are softmax(scale * sums)."""

    voting: Voting
    total_weight: float
    scale: float
    output_name: str = "decision function"

    def output(self, sums: Floats) -> Floats:
        return self.voting.decision(sums, self.total_weight).reshape(len(sums), -1)

    def change_in_output(self, changes: Floats) -> Floats:
        at_zero, at_one = self.voting.decision(np.array([[0.0], [1.0]]), 1.0).ravel()
        changes *= (at_one - at_zero) / self.total_weight
        return changes


@dataclass(frozen=True, eq=False)
class ScoreLink:
    """Gradient boosting's scores are `initial` plus the sums, and are a regressor's prediction.

    A classifier's probabilities are softmax(scale * scores). Of two classes, only the second has a
    score, and it wins at 0 or more.
    """

    initial: Floats  # by column
    n_classes: int  # 0 in a regression
    scale: float

    @property
    def output_name(self) -> str:
        return "decision function" if self.n_classes else "prediction"

    def output(self, sums: Floats) -> Floats:
        sums += self.initial
        return sums

    def change_in_output(self, changes: Floats) -> Floats:
        return changes

    def winners(self, scores: Floats) -> NDArray[np.intp]:
        return (scores[:, 0] >= 0).astype(np.intp) if self.n_classes == 2 else scores.argmax(1)

    def proba(self, scores: Floats) -> Floats:
        return Voting(self.n_classes, real=True).proba(scores, self.scale)

    def log_proba(self, scores: Floats) -> Floats:
        return Voting(self.n_classes, real=True).log_proba(scores, self.scale)

    def scores_of(self, proba: Floats) -> Floats:
        """The inverse of `proba`, with finite scores for probabilities of 0 and 1."""
        proba = np.clip(proba, EPSILON, 1 - EPSILON, dtype=np.float64)
        if self.n_classes == 2:
            return np.asarray(logit(proba[:, 1:]) / self.scale)
        geometric_means = np.exp(np.log(proba).mean(axis=1, keepdims=True))
        return np.asarray(np.log(proba / geometric_means))


Link: TypeAlias = MeanLink | VoteLink | ScoreLink
