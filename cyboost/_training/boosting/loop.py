"""The loop that every kind of boosting shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from cyboost._model.trees import Trees, join_trees
from cyboost._training.boosting.early_stopping import EarlyStopping
from cyboost._training.seeds import Generator
from cyboost._types import Floats


class Boosting(ABC):
    """One run of boosting. After `run`, the attributes say what came of it.

    The first `n_earlier` rounds are those of a warm start. They are replayed, not fitted.
    """

    def __init__(self, max_rounds: int, n_earlier: int, n_per_round: int = 1) -> None:
        self.max_rounds, self.n_earlier, self.n_per_round = max_rounds, n_earlier, n_per_round
        self.estimators: list[Any] = []
        self.validation_scores: Floats | None = None  # after each round that was run
        self.stop_reason = "n_estimators"
        self._joined: Trees | None = None

    @abstractmethod
    def _rounds(self, generator: Generator) -> Iterator[None]:
        """Add a round's base estimators before each yield. To be the last, set `stop_reason`."""

    @abstractmethod
    def _stages(self, rounds: Iterator[None], X: Any) -> Iterator[Floats]:
        """Yield what the model so far says of the held-out rows X, after each of the rounds."""

    def _keep(self, n_rounds: int) -> None:
        """Forget the later rounds."""
        del self.estimators[n_rounds * self.n_per_round :]

    @property
    def n_rounds(self) -> int:
        return len(self.estimators) // self.n_per_round

    def run(
        self,
        generator: Generator,
        advance: Callable[[int], object],
        stopping: EarlyStopping | None,
        monitor: Callable[[], object] | None = None,
    ) -> None:
        """Boost. A `monitor` is called after each new round, and ends the run by returning true."""
        rounds = self._until_stopped(self._rounds(generator), advance, monitor)
        if stopping is None:
            for _ in rounds:
                pass
            return
        stages = self._stages(rounds, stopping.X)
        self.validation_scores, n_kept = stopping.watch(stages, self.n_earlier)
        if n_kept < (self.max_rounds if self.stop_reason == "n_estimators" else self.n_rounds):
            self.stop_reason = "early_stopping"
        self._keep(n_kept)

    def _until_stopped(
        self,
        rounds: Iterator[None],
        advance: Callable[[int], object],
        monitor: Callable[[], object] | None,
    ) -> Iterator[None]:
        for _ in rounds:
            advance(1)
            if monitor is not None and self.n_rounds > self.n_earlier and monitor():
                self.stop_reason = "monitor"
            yield
            if self.stop_reason != "n_estimators":
                return

    def join_trees(self) -> Trees:
        """The base estimators so far, end to end, if the engine grew them."""
        if self._joined is None or len(self._joined) != len(self.estimators):
            self._joined = join_trees(self.estimators)
        return self._joined
