"""The rounds of gradient boosting (Friedman, 2001 and 2002)."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cyboost._data.targets import Target
from cyboost._data.training_set import TrainingSet
from cyboost._kernels.gradient import line_search, subsample
from cyboost._model.paths import leaves_of
from cyboost._model.trees import Trees
from cyboost._threads import Workers
from cyboost._training.boosting.loop import Boosting
from cyboost._training.boosting.trees import prepare_grower
from cyboost._training.gradient.losses import Loss, RowScores
from cyboost._training.grower import Rules
from cyboost._training.seeds import SEED_LIMIT, Generator
from cyboost._types import Floats, Indices


class Round(NamedTuple):
    """What is kept of a round, besides its trees."""

    rate: float
    n_uniforms: int  # drawn for its subsample
    train_loss: float  # in the bag
    oob_loss: float
    oob_improvement: float


class Settings(NamedTuple):
    loss: Loss
    rules: Rules
    max_rounds: int
    rate: float
    subsample: float


class Start(NamedTuple):
    """Rows, and their scores (rows or 1, columns) before the first round."""

    rows: TrainingSet
    scores: Floats


class Earlier(NamedTuple):
    """The rounds of a warm start. If they are to `redraw`, the generator has been seeded anew."""

    trees: Sequence[Trees] = ()
    rounds: Sequence[Round] = ()
    redraw: bool = False


class GradientBoosting(Boosting):
    """Each round fits a tree to each column of residuals, and moves the scores by its steps."""

    def __init__(
        self,
        settings: Settings,
        training: Start,
        held_out: Start | None,
        earlier: Earlier,
        workers: Workers,
    ) -> None:
        loss, data, n_rows = settings.loss, training.rows, training.rows.X.shape[0]
        super().__init__(settings.max_rounds, len(earlier.rounds), loss.n_columns)
        self._settings, self._earlier, self._weights = settings, earlier, data.weights
        like = Target(np.zeros((n_rows, 1)))
        self._grower, self._encoding = prepare_grower(data, like, settings.rules, workers)
        self._pool_state = pool_state = self._grower.pool_state
        self.rows = rows = RowScores(loss, *training, pool_state, settings.subsample < 1)
        self._held_out = held_out and RowScores(loss, *held_out, pool_state)
        self._line_search = line_search.LineSearch(
            loss.kernel_name,
            *(rows.y, rows.weights, rows.scores, rows.residuals),
            settings.rules.monotonic_cst,
            pool_state,
        )
        self._targets = [Target(column[:, None]) for column in rows.residuals]
        self._bag = np.empty(max(int(settings.subsample * n_rows), 1) + 1, np.int32)
        self._leaves = np.empty(n_rows, np.int32)
        self._has_all_rows = data.weights is None or bool(data.weights.all())
        self.history: list[Round] = []
        self.parameter = loss.alpha  # under Huber's loss, the present delta instead
        self._first_loss, _ = self._evaluate_afresh()
        self.first_parameter = self.parameter
        self._has_rolled_back = False

    def _rounds(self, generator: Generator) -> Iterator[None]:
        for record in self._earlier.rounds:
            self._replay(record, generator)
            yield
        for at in range(self.n_earlier, self.max_rounds):
            bag = self._draw_bag(generator)
            if at == self.n_earlier or self._settings.loss.name == "huber":
                _, oob_before = self._evaluate_afresh()
            if self.history and self.history[-1].n_uniforms:
                oob_before = self.history[-1].oob_loss
            train_loss, oob_loss = self._fit_trees(bag, generator)
            if not math.isfinite(train_loss + (0 if bag is None else oob_loss)):
                self._refuse_overflow()
            out_of_bag = (0.0, 0.0) if bag is None else (oob_loss, oob_before - oob_loss)
            n_uniforms = 0 if bag is None else len(self.rows.y)
            self.history.append(Round(self._settings.rate, n_uniforms, train_loss, *out_of_bag))
            yield

    def _replay(self, record: Round, generator: Generator) -> None:
        first = len(self.estimators)
        trees = self._earlier.trees[first : first + self.n_per_round]
        if self._earlier.redraw:
            generator.uniforms(record.n_uniforms)
            for _ in trees:
                generator.integer(SEED_LIMIT)
        if self._held_out is not None:
            self._update_delta()
        self.estimators += trees
        self.history.append(record)
        self._add_last_round(self.rows, self._encoding.leaves)

    def _add_last_round(self, rows: RowScores, find_leaves: Callable[..., Indices]) -> None:
        for column, tree in enumerate(self.estimators[-self.n_per_round :]):
            leaves = find_leaves(tree, pool_state=self._pool_state)
            rows.kernel.add(column, leaves, tree.values, self.history[-1].rate)

    def _draw_bag(self, generator: Generator) -> Indices | None:
        """The rows of this round, or None for all."""
        if (in_bag := self.rows.in_bag) is None:
            return None
        subsample.choose_rows(generator.uniforms(len(in_bag)), in_bag, self._bag)
        bag = self._bag[:-1]
        if self._weights is None or self._has_all_rows or self._weights[bag].any():
            return bag
        in_bag[:] = 1  # a tree needs some weight
        return np.arange(len(in_bag), dtype=np.int32)

    def _update_delta(self) -> None:
        if (loss := self._settings.loss).name == "huber":
            self.parameter = self._line_search.quantile_of_errors(loss.alpha)

    def _evaluate_afresh(self) -> tuple[float, float]:
        """Compute residuals where no round has left them. Return the loss in and out of the bag."""
        self._update_delta()
        losses = self.rows.kernel.evaluate(self.parameter)
        if not math.isfinite(losses[0]):
            self._refuse_overflow()
        return losses

    def _fit_trees(self, bag: Indices | None, generator: Generator) -> tuple[float, float]:
        """Add a round. Return the loss after it, in the bag and out of it."""
        grower, rate, scores = self._grower, self._settings.rate, self.rows.kernel
        for column, residuals in enumerate(self._targets):
            target = grower.prepare_target(residuals, copy=False)
            seed = generator.integer(SEED_LIMIT)
            tree = grower.grow(self._weights, seed, target=target, rows=bag)
            if bag is None and self._has_all_rows:
                leaves = grower.training_leaves(tree, self._leaves)
            else:
                leaves = leaves_of(tree, self._encoding.X, self._pool_state)
            tree, values = self._encoding.translate(tree), tree.values
            if self._settings.loss.name != "squared_error":  # whose step is the mean residual
                self._line_search.set_values(
                    tree.nodes, values, column, leaves, bag, self.parameter
                )
            self.estimators.append(tree)
            if column < self.n_per_round - 1:
                scores.add(column, leaves, values, rate)
        return scores.add(column, leaves, values, rate, self.parameter)

    def _refuse_overflow(self) -> None:
        """The loss of a huge y may be infinite, but no score or residual."""
        if not (np.isfinite(self.rows.scores).all() and np.isfinite(self.rows.residuals).all()):
            raise ValueError(
                f"The scores of gradient boosting overflowed after {self.n_rounds} round(s). Lower "
                f"learning_rate={self._settings.rate}, or rescale y."
            )

    def _stages(self, rounds: Iterator[None], X: Any) -> Iterator[Floats]:
        assert self._held_out is not None
        for _ in rounds:
            self._add_last_round(self._held_out, partial(leaves_of, X=X))
            yield self._held_out.scores.T

    def held_out_loss(self) -> float:
        """The mean loss of the held-out rows, after the rounds so far."""
        assert self._held_out is not None
        return self._held_out.kernel.evaluate(self.parameter)[0]

    def _keep(self, n_rounds: int) -> None:
        self._has_rolled_back = n_rounds < self.n_rounds
        super()._keep(n_rounds)
        del self.history[n_rounds:]

    def has_diverged(self) -> bool:
        """Whether the rounds that were kept have doubled the loss over all the training rows."""
        if self.rows.in_bag is not None:
            self.rows.in_bag[:] = 1
        loss, _ = self.rows.kernel.evaluate(self.first_parameter)
        return loss > 2 * self._first_loss and not self._has_rolled_back
