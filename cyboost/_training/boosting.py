"""The loop that every kind of AdaBoost shares."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cyboost._model.trees import Trees, join_trees
from cyboost._training.algorithms import Algorithm
from cyboost._training.early_stopping import EarlyStopping
from cyboost._training.learners import Learner
from cyboost._training.row_weights import RowWeights
from cyboost._training.seeds import Generator
from cyboost._types import Floats

HEAVIEST_MEMBER = 1e100  # keeps sums of votes finite at any learning rate
OVERFLOW = math.log(sys.float_info.max)


class Round(NamedTuple):
    member: Any
    seeds: list[int]
    weight: float
    error: float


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
        self.scores: Floats | None = None  # of the held-out rows, after each round that was run
        self._joined: Trees | None = None
        self.stop_reason = "n_estimators"
        self.rows_changed = False  # since the earlier rounds of a warm start
        self.divergence = 0.0  # the logarithm of the training loss over that of no model

    def run(
        self,
        generator: Generator,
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

    def join_trees(self) -> Trees:
        """The members so far, end to end, if the engine grew them."""
        if self._joined is None or len(self._joined) != len(self.members):
            self._joined = join_trees(self.members)
        return self._joined

    def count_splits(self) -> float:
        """Of all the members together. Members that are not trees may be as flexible as any."""
        if not self.learner.is_foreign:
            return (len(self.join_trees().nodes) - len(self.members)) // 2
        trees = (getattr(member, "tree_", None) for member in self.members)
        n_nodes: float = sum(getattr(tree, "node_count", math.inf) for tree in trees)
        return (n_nodes - len(self.members)) / 2

    def _rounds(
        self,
        generator: Generator,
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
                step = self._replay_step(earlier[at], error)
            elif self._admit(at, error):
                step = self.member_weights[at]
            else:
                return
            self.members.append(member)
            self.seeds.append(seeds)
            advance(1)
            yield member
            if self.stop_reason != "n_estimators":
                return
            self.divergence += algorithm.reweight(outputs, weights, step)

    def _replay_step(self, earlier: Round, error: float) -> float:
        """How far an earlier member moves the weights, given its `error` on today's rows.

        On rows that it has not seen, its own weight is too large. A few of them would get all the
        weight, and the next member would outvote the others by fitting just those.
        """
        if math.isclose(error, earlier.error, rel_tol=1e-6):
            return earlier.weight
        self.rows_changed = True
        if not 0 < error < self._algorithm.chance:
            return 0.0
        return min(earlier.weight, self._algorithm.member_weight(error))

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
        stages = self._algorithm.staged(outputs, self.member_weights)
        self.scores, n_kept = stopping.watch(stages, n_earlier)
        if n_kept < len(self.members):
            self.stop_reason = "early_stopping"
        del self.members[n_kept:], self.seeds[n_kept:]
        self.member_weights[n_kept:], self.errors[n_kept:] = 0, 1
