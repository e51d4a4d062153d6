"""The rounds of every kind of AdaBoost."""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cyboost._training.adaboost.algorithms import Algorithm
from cyboost._training.adaboost.learners import Learner
from cyboost._training.adaboost.row_weights import RowWeights
from cyboost._training.boosting.loop import Boosting
from cyboost._training.seeds import Generator
from cyboost._types import Floats

MAX_ESTIMATOR_WEIGHT = 1e100  # keeps sums of votes finite at any learning rate
OVERFLOW = math.log(sys.float_info.max)


class Round(NamedTuple):
    base_estimator: Any
    seeds: list[int]
    weight: float
    error: float


class AdaBoost(Boosting):
    """Replaying the `earlier` rounds puts the weights and the generator back as they were."""

    def __init__(
        self,
        learner: Learner,
        algorithm: Algorithm,
        weights: RowWeights,
        max_rounds: int,
        earlier: Sequence[Round],
    ) -> None:
        super().__init__(max_rounds, len(earlier))
        self.learner = learner
        self._algorithm = algorithm
        self._weights = weights
        self._earlier = earlier
        weights.pool_state = learner.pool_state
        self.seeds: list[list[int]] = []
        self.estimator_weights = np.zeros(max_rounds)
        self.errors = np.ones(max_rounds)
        self.rows_changed = False  # since the earlier rounds of a warm start
        self.divergence = 0.0  # the logarithm of the training loss over that of no model

    def count_splits(self) -> float:
        """Of all the base estimators together. Those that are not trees count as infinite."""
        if not self.learner.is_external:
            return (len(self.join_trees().nodes) - len(self.estimators)) // 2
        trees = (getattr(base_estimator, "tree_", None) for base_estimator in self.estimators)
        n_nodes: float = sum(getattr(tree, "node_count", math.inf) for tree in trees)
        return (n_nodes - len(self.estimators)) / 2

    def _rounds(self, generator: Generator) -> Iterator[None]:
        learner, algorithm, weights = self.learner, self._algorithm, self._weights
        earlier = self._earlier
        for at in range(self.max_rounds):
            if learner.is_external:
                weights.normalise()
            weights.apply_floor()
            seeds = learner.draw_seeds(generator)
            uniforms = generator.uniforms(len(weights.values)) if algorithm.resamples else None
            if at < len(earlier):
                base_estimator, seeds = earlier[at].base_estimator, earlier[at].seeds
            else:
                base_estimator = learner.fit(seeds, weights, uniforms)
            outputs = learner.outputs(base_estimator)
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
            yield
            self.divergence += algorithm.reweight(outputs, weights, step)
            weights.lower_bound *= algorithm.least_factor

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

    def _stages(self, rounds: Iterator[None], X: Any) -> Iterator[Floats]:
        outputs = (self.learner.outputs(self.estimators[-1], X) for _ in rounds)
        return self._algorithm.staged(outputs, self.estimator_weights)

    def _keep(self, n_rounds: int) -> None:
        super()._keep(n_rounds)
        del self.seeds[n_rounds:]
        self.estimator_weights[n_rounds:], self.errors[n_rounds:] = 0, 1
