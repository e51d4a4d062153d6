"""The rows that each tree of a forest draws. They follow from its seed, so none is ever stored."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from cyboost._kernels import resample
from cyboost._types import Floats, Indices

SEED_LIMIT = 2**31 - 1
MAX_DRAWS = 2**31 - 1
# Drawing in blocks bounds the memory, and the wait for Ctrl-C, whatever max_samples is.
_DRAWS_PER_BLOCK = 1 << 22

_this_thread = threading.local()


def seeded(seed: int) -> RandomState:
    """This thread's generator, restarted: that is 50 times cheaper than making a new one."""
    try:
        generator: RandomState = _this_thread.generator
    except AttributeError:
        generator = _this_thread.generator = RandomState(0)
    generator.seed(seed)
    return generator


def draw_seeds(random_state: int | RandomState | None, n_seeds: int) -> NDArray[np.int64]:
    """The seeds that scikit-learn would draw from `random_state`, one after another."""
    if isinstance(random_state, int):
        random_state = seeded(random_state)
    generator: RandomState = check_random_state(random_state)
    return generator.randint(SEED_LIMIT, size=n_seeds).astype(np.int64, copy=False)


def count_draws(max_samples: float | None, n_rows: int, weights: Floats | None) -> int:
    """The size of each tree's sample."""
    if max_samples is None:
        return n_rows
    wanted: float = max_samples
    if not isinstance(max_samples, (int, np.integer)):
        # Weights may count repeated rows, or be scaled to sum to 1, which means no fewer rows.
        wanted *= n_rows if weights is None else max(weights.sum(), np.count_nonzero(weights))
    if wanted > MAX_DRAWS:
        raise ValueError(
            f"max_samples={max_samples!r} asks for {wanted} draws for each tree, and the limit is "
            f"{MAX_DRAWS}. A float is a share of the sum of the weights: give an int instead."
        )
    return max(int(wanted), 1)


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """`n_draws` rows with replacement, in proportion to `weights`.

    Without `n_draws` nothing is drawn: every tree gets every row, with its weight.
    """

    n_rows: int
    n_draws: int | None
    weights: Floats | None

    def draws_like(self, other: "Bootstrap") -> bool:
        if (self.n_rows, self.n_draws) != (other.n_rows, other.n_draws):
            return False
        if self.weights is None or other.weights is None:
            return self.weights is other.weights
        return np.array_equal(self.weights, other.weights)

    def has_weight(self) -> NDArray[np.bool_]:
        return np.ones(self.n_rows, bool) if self.weights is None else self.weights > 0

    def tree_weights(self, seed: int) -> Floats | None:
        """The weight of each row in the tree of this seed: how often it was drawn."""
        if self.n_draws is None:
            return self.weights
        blocks = self._count_in_blocks(seeded(seed), self.n_draws)
        counts = next(blocks)
        for more in blocks:
            counts += more
        return counts

    def rows(self, seed: int) -> Indices:
        """The rows of the tree of this seed, in the order in which they were drawn."""
        if self.n_draws is None:
            return np.arange(self.n_rows, dtype=np.int32)
        if self.weights is None:
            return seeded(seed).randint(0, self.n_rows, self.n_draws).astype(np.int32)
        rows = np.empty(self.n_draws, np.intp)
        resample.find_draws(self.weights, seeded(seed).random_sample(self.n_draws), rows)
        return rows.astype(np.int32)

    def undrawn_rows(self, seed: int) -> Indices:
        return np.flatnonzero(self.tree_weights(seed) == 0).astype(np.int32)

    def _count_in_blocks(self, generator: RandomState, n_draws: int) -> Iterator[Floats]:
        for start in range(0, n_draws, _DRAWS_PER_BLOCK):
            size = min(_DRAWS_PER_BLOCK, n_draws - start)
            if self.weights is None:
                rows = generator.randint(0, self.n_rows, size)
                yield np.bincount(rows, minlength=self.n_rows).astype(np.float64)
            else:
                counts = np.empty(self.n_rows)
                resample.count_draws(self.weights, generator.random_sample(size), counts)
                yield counts
