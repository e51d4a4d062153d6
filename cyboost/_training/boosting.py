"""The loop that every kind of AdaBoost shares."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cyboost._kernels.random import mt19937
from cyboost._model.trees import Trees, join_trees
from cyboost._training.algorithms import Algorithm
from cyboost._training.learners import Learner
from cyboost._training.row_weights import RowWeights
from cyboost._types import Floats

HEAVIEST_MEMBER = 1e100  # keeps sums of votes finite at any learning rate
OVERFLOW = math.log(sys.float_info.max)


class Round(NamedTuple):
    member: Any
    seeds: list[int]
    weight: float
    error: float


@dataclass(frozen=True)
class EarlyStopping:
    """Rows that training does not see, and how long to wait for their `score` to rise."""

    X: Any
    score: Callable[[Floats], float]  # of predicted numbers or class codes
    patience: int
    tol: float


class Boosting:
    """One run of boosting. After `run`, the attributes say what came of it."""

    def __init__(
        self, learner: Learner, algorithm: Algorithm, weights: RowWeights, n_rounds: int
    ) -> None:
        self.learner = learner
        self._algorithm = algorithm
        self._weights = weights
        weights.board = learner.board
        self.members: list[Any] = []
        self.seeds: list[list[int]] = []
        self.member_weights = np.zeros(n_rounds)
        self.errors = np.ones(n_rounds)
        self.scores: list[float] = []
        self.stop_reason = "n_estimators"
        self.divergence = 0.0  # the logarithm of the training loss over that of no model

    def run(
        self,
        generator: mt19937.Twister,
        advance: Callable[[int], object],
        earlier: Sequence[Round],
        stopping: EarlyStopping | None,
    ) -> None:
        """Boost, first replaying the `earlier` rounds, which puts weights and generator back."""
        members = self._rounds(generator, advance, earlier)
        if stopping is None:
            for _ in members:
                pass
        else:
            self._stop_early(members, stopping, len(earlier))

    @cached_property
    def trees(self) -> Trees:
        """The members end to end, if the engine grew them."""
        return join_trees(self.members)

    def _rounds(
        self,
        generator: mt19937.Twister,
        advance: Callable[[int], object],
        earlier: Sequence[Round],
    ) -> Iterator[Any]:
        learner, algorithm, weights = self.learner, self._algorithm, self._weights
        for at in range(len(self.errors)):
            if learner.is_foreign:
                weights.normalise()
            weights.settle()
            seeds = learner.draw_seeds(generator)
            uniforms = generator.uniforms(len(weights.values)) if algorithm.resamples else None
            if at < len(earlier):
                member, seeds = earlier[at].member, earlier[at].seeds
            else:
                member = learner.fit(seeds, weights, uniforms)
            outputs = learner.outputs(member, learner.X)
            error = algorithm.error(outputs, weights)
            if at < len(earlier):
                self._admit(at, earlier[at].error)
                self.member_weights[at] = earlier[at].weight
            elif not self._admit(at, error):
                return
            self.members.append(member)
            self.seeds.append(seeds)
            advance(1)
            yield member
            if self.stop_reason != "n_estimators":
                return
            self.divergence += algorithm.reweight(outputs, weights, self.member_weights[at])

    def _admit(self, at: int, error: float) -> bool:
        """Give the new member its weight, note any reason to stop, and say if it is kept."""
        if error <= 0:
            self.stop_reason = "perfect_fit"
            self.member_weights[at], self.errors[at] = 1 + self.member_weights.sum(), 0
        elif error >= self._algorithm.chance:
            self.stop_reason = "no_better_than_chance"
            return at == 0  # with no weight, but a model needs a member
        else:
            weight = min(self._algorithm.member_weight(error), HEAVIEST_MEMBER)
            self.member_weights[at], self.errors[at] = weight, error
            if self.member_weights[at] + math.log(error) >= OVERFLOW - 1:
                self.stop_reason = "diverged"
        return True

    def _stop_early(self, members: Iterator[Any], stopping: EarlyStopping, n_earlier: int) -> None:
        outputs = (self.learner.outputs(member, stopping.X) for member in members)
        to_beat, last_gain = -math.inf, 0
        for at, prediction in enumerate(self._algorithm.staged(outputs, self.member_weights)):
            self.scores.append(stopping.score(prediction))
            if self.scores[at] > to_beat:
                to_beat, last_gain = self.scores[at] + stopping.tol, at
            if at - last_gain >= stopping.patience and at + 1 >= n_earlier:
                self.stop_reason = "early_stopping"
                break
        n_kept = int(np.argmax(self.scores)) + 1
        if n_kept < len(self.members):
            self.stop_reason = "early_stopping"
        del self.members[n_kept:], self.seeds[n_kept:]
        self.member_weights[n_kept:], self.errors[n_kept:] = 0, 1
