"""The loop that every kind of AdaBoost shares."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cyboost._model.trees import Trees, join_trees
from cyboost._training.adaboost.algorithms import Algorithm
from cyboost._training.adaboost.early_stopping import EarlyStopping
from cyboost._training.adaboost.learners import Learner
from cyboost._training.adaboost.row_weights import RowWeights
from cyboost._training.seeds import Generator
from cyboost._types import Floats

MAX_ESTIMATOR_WEIGHT = 1e100  # keeps sums of votes finite at any learning rate
OVERFLOW = math.log(sys.float_info.max)


class Round(NamedTuple):
    base_estimator: Any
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
        weights.pool_state = learner.pool_state
        self.estimators: list[Any] = []
        self.seeds: list[list[int]] = []
        self.estimator_weights = np.zeros(n_rounds)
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
        estimators = self._rounds(generator, advance, earlier)
        if stopping is None:
            for _ in estimators:
                pass
        else:
            self._stop_early(estimators, stopping, len(earlier))

    def join_trees(self) -> Trees:
        """The base estimators so far, end to end, if the engine grew them."""
        if self._joined is None or len(self._joined) != len(self.estimators):
            self._joined = join_trees(self.estimators)
        return self._joined

    def count_splits(self) -> float:
        """Of all the base estimators together. Those that are not trees count as infinite."""
        if not self.learner.is_external:
            return (len(self.join_trees().nodes) - len(self.estimators)) // 2
        trees = (getattr(base_estimator, "tree_", None) for base_estimator in self.estimators)
        n_nodes: float = sum(getattr(tree, "node_count", math.inf) for tree in trees)
        return (n_nodes - len(self.estimators)) / 2

    def _rounds(
        self,
        generator: Generator,
        advance: Callable[[int], object],
        earlier: Sequence[Round],
    ) -> Iterator[Any]:
        learner, algorithm, weights = self.learner, self._algorithm, self._weights
        for at in range(len(self.errors)):
            if learner.is_external:
                weights.normalise()
            weights.apply_floor()
            seeds = learner.draw_seeds(generator)
            uniforms = generator.uniforms(len(weights.values)) if algorithm.resamples else None
            if at < len(earlier):
                base_estimator, seeds = earlier[at].base_estimator, earlier[at].seeds
            else:
                base_estimator = learner.fit(seeds, weights, uniforms)
            outputs = learner.outputs(base_estimator, learner.X)
            error = algorithm.error(outputs, weights)
            if at < len(earlier):
                step = self._replay_step(earlier[at], error)
                if at == len(earlier) - 1 and not self.rows_changed:
                    self._admit(at, earlier[at].error)  # any reason to stop there still holds
                self.estimator_weights[at], self.errors[at] = earlier[at].weight, earlier[at].error
            elif self._admit(at, error):
                step = self.estimator_weights[at]
            else:
                return
            self.estimators.append(base_estimator)
            self.seeds.append(seeds)
            advance(1)
            yield base_estimator
            if self.stop_reason != "n_estimators":
                return
            self.divergence += algorithm.reweight(outputs, weights, step)

    def _replay_step(self, earlier: Round, error: float) -> float:
        """How far an earlier base estimator moves the weights, given its `error` on today's rows.

        On rows that it has not seen, its own weight is too large. A few of them would get all the
        weight, and the next base estimator would outvote the others by fitting just those.
        """
        is_useless = min(error, earlier.error) >= self._algorithm.chance  # such errors are not kept
        if is_useless or math.isclose(error, earlier.error, rel_tol=1e-6):
            return earlier.weight
        self.rows_changed = True
        if not 0 < error < self._algorithm.chance:
            return 0.0
        return min(earlier.weight, self._algorithm.estimator_weight(error))

    def _admit(self, at: int, error: float) -> bool:
        """Give the new base estimator its weight, note any reason to stop, and say if it stays."""
        if error <= 0:
            self.stop_reason = "perfect_fit"
            self.estimator_weights[at], self.errors[at] = 1 + self.estimator_weights.sum(), 0
        elif error >= self._algorithm.chance:
            self.stop_reason = "no_better_than_chance"
            return at == 0  # with no weight, but a model needs a base estimator
        else:
            weight = min(self._algorithm.estimator_weight(error), MAX_ESTIMATOR_WEIGHT)
            self.estimator_weights[at], self.errors[at] = weight, error
            if self.estimator_weights[at] + math.log(error) >= OVERFLOW - 1:
                self.stop_reason = "diverged"
        return True

    def _stop_early(
        self, estimators: Iterator[Any], stopping: EarlyStopping, n_earlier: int
    ) -> None:
        outputs = (
            self.learner.outputs(base_estimator, stopping.X) for base_estimator in estimators
        )
        stages = self._algorithm.staged(outputs, self.estimator_weights)
        self.scores, n_kept = stopping.watch(stages, n_earlier)
        if n_kept < len(self.estimators):
            self.stop_reason = "early_stopping"
        del self.estimators[n_kept:], self.seeds[n_kept:]
        self.estimator_weights[n_kept:], self.errors[n_kept:] = 0, 1
