"""The rows that each tree of a forest draws. They follow from its seed, so none is ever stored."""

from dataclasses import dataclass
from itertools import repeat
from typing import Protocol

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from cyboost._kernels.random import mt19937, weighted_resample
from cyboost._types import Floats, Indices

SEED_LIMIT = 2**31 - 1
MAX_DRAWS = 2**31 - 1
# Drawing in blocks bounds the memory, and the wait for Ctrl-C, whatever max_samples is.
_DRAWS_PER_BLOCK = 1 << 22


class Generator(Protocol):
    """A source of the numbers that a RandomState gives."""

    def integer(self, limit: int) -> int: ...

    def uniforms(self, n: int) -> Floats: ...


class _SharedGenerator:
    """Draws from the RandomState itself, which other threads and members may draw from too."""

    def __init__(self, source: RandomState) -> None:
        self._source = source

    def integer(self, limit: int) -> int:
        return int(self._source.randint(limit))

    def uniforms(self, n: int) -> Floats:
        return self._source.random_sample(n)


def generator_of(random_state: int | RandomState | None) -> Generator:
    if isinstance(random_state, int | np.integer):
        return mt19937.Twister(int(random_state))
    return _SharedGenerator(check_random_state(random_state))


def draw_seeds(random_state: int | RandomState | None, n_seeds: int) -> NDArray[np.int64]:
    """The seeds that scikit-learn would draw from `random_state`, one after another."""
    if not isinstance(random_state, int):
        return np.asarray(
            check_random_state(random_state).randint(SEED_LIMIT, size=n_seeds), np.int64
        )
    generator = mt19937.Twister(random_state)
    return np.fromiter(map(generator.integer, repeat(SEED_LIMIT, n_seeds)), np.int64, n_seeds)


def stream_seed(tree_seed: int) -> int:
    """The seed of the features' draw in a tree whose `random_state` is `tree_seed`."""
    return mt19937.Twister(tree_seed).integer(SEED_LIMIT)


def sample_size(max_samples: float | None, n_rows: int, weights: Floats | None) -> int:
    """The number of rows that each tree draws."""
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
    # Each output's factors from `class_weight`, if they are part of `weights`.
    class_factors: list[Floats] | None = None
    checksum: int | None = None  # of the rows, if it is known
    first_tree: int = 0  # a warm start's earlier trees may have drawn from other rows

    def draws_like(self, other: "Bootstrap") -> bool:
        sizes = ((each.n_rows, each.n_draws, each.checksum) for each in (self, other))
        if len(set(sizes)) > 1:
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
        generator, counts = mt19937.Twister(seed), np.zeros(self.n_rows)
        for start in range(0, self.n_draws, _DRAWS_PER_BLOCK):
            size = min(_DRAWS_PER_BLOCK, self.n_draws - start)
            if self.weights is None:
                generator.count_integers(size, counts)
            else:
                weighted_resample.count_draws(self.weights, generator.uniforms(size), counts)
        return counts

    def rows(self, seed: int) -> Indices:
        """The rows of the tree of this seed, in the order in which they were drawn."""
        if self.n_draws is None:
            return np.arange(self.n_rows, dtype=np.int32)
        if self.weights is None:
            return RandomState(seed).randint(0, self.n_rows, self.n_draws).astype(np.int32)
        rows = np.empty(self.n_draws, np.intp)
        weighted_resample.find_draws(
            self.weights, mt19937.Twister(seed).uniforms(self.n_draws), rows
        )
        return rows.astype(np.int32)

    def undrawn_rows(self, seed: int) -> Indices:
        return np.flatnonzero(self.tree_weights(seed) == 0).astype(np.int32)
