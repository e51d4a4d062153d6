"""When boosting stops early."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cyboost._types import Floats

MIN_PATIENCE = 50

# From a stage, which is the held-out rows' summed votes or predicted numbers. Higher is better.
Score = Callable[[Floats], float]


@dataclass(frozen=True)
class EarlyStopping:
    """Rows that training does not see, and how long to wait for their `score` to rise."""

    X: Any
    score: Score
    patience: int | None  # None grows with the rounds
    tol: float
    unit: float = 1.0  # of the score and of `tol`

    def watch(self, stages: Iterable[Floats], n_earlier: int) -> tuple[Floats, int]:
        """Score stages until patience runs out. Return the scores, and how many rounds to keep.

        The `n_earlier` rounds of a warm start are always kept.
        """
        scores, n_kept = self._follow(self._scores_of(stages), n_earlier)
        with np.errstate(over="ignore", invalid="ignore"):
            return self.unit * np.array(scores), n_kept

    def _scores_of(self, stages: Iterable[Floats]) -> Iterator[float]:
        for n_rounds, stage in enumerate(stages, 1):
            if math.isnan(score := self.score(stage)):
                raise ValueError(
                    f"The held-out score is NaN after round {n_rounds}. Choose another scoring, or "
                    "hold out more rows."
                )
            yield score

    def _follow(self, coming: Iterator[float], n_earlier: int) -> tuple[list[float], int]:
        """Wait for a new best score, and keep the rounds up to the best."""
        scores: list[float] = []
        to_beat, n_at_last_gain = -math.inf, 0
        for n_rounds, score in enumerate(coming, 1):
            scores.append(score)
            if n_rounds <= n_earlier or score > to_beat:
                to_beat, n_at_last_gain = score + self.tol, n_rounds
            patience = self.patience or max(MIN_PATIENCE, n_at_last_gain // 2)
            if n_rounds - n_at_last_gain >= patience:
                break
        first = min(max(n_earlier, 1), len(scores)) - 1
        return scores, first + int(np.argmax(scores[first:])) + 1


class WindowStopping(EarlyStopping):
    """The rule of scikit-learn's gradient boosting, which keeps every round that it ran.

    It stops at the first score that beats none of the `patience` scores before it by `tol`.
    """

    def _follow(self, coming: Iterator[float], n_earlier: int) -> tuple[list[float], int]:
        assert self.patience is not None
        scores: list[float] = []
        for score in coming:
            window = scores[-self.patience :]
            scores.append(score)
            if len(scores) > max(self.patience, n_earlier) and score - self.tol <= min(window):
                break
        return scores, len(scores)
