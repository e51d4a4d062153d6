"""The rows that each tree of a forest draws. They follow from its seed, so none is ever stored.

The rows may lie in several partitions. `draw` then deals a tree's draws out among them, and each
partition finds its own rows with `find_rows`. Rows in memory are the case of one partition.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from cyboost._kernels.random import mt19937, weighted_resample
from cyboost._types import Floats, Indices

MAX_DRAWS = 2**31 - 1
# Drawing in blocks bounds the memory, and the wait for Ctrl-C, whatever max_samples is.
_DRAWS_PER_BLOCK = 1 << 22


def sample_size(max_samples: float | None, n_rows: int, total_weight: float, n_weighty: int) -> int:
    """The number of rows that each tree draws. `n_weighty` rows have a weight above 0."""
    if max_samples is None:
        return n_rows
    wanted: float = max_samples
    if not isinstance(max_samples, (int, np.integer)):
        # Weights may count repeated rows, or be scaled to sum to 1, which means no fewer rows.
        wanted *= max(total_weight, n_weighty)
    if wanted > MAX_DRAWS:
        raise ValueError(
            f"max_samples={max_samples!r} asks for {wanted} draws for each tree, and the limit is "
            f"{MAX_DRAWS}. A float is a fraction of the sum of the weights: give an int instead."
        )
    return max(int(wanted), 1)


def draw(seed: int, n_draws: int, ends: NDArray[Any], weighted: bool) -> list[NDArray[Any]]:
    """One tree's draws on each partition, in order. `ends` are the partitions' running totals.

    Without weights those count rows, and a draw is a row of its partition. With weights, a draw is
    a fraction of its partition's weight.
    """
    places: NDArray[Any]
    if weighted:
        places, ends = mt19937.Twister(seed).uniforms(n_draws), ends / ends[-1]
    else:
        places = RandomState(seed).randint(0, ends[-1], n_draws, dtype=np.int64)
    owners = np.searchsorted(ends, places, "right")
    starts = np.concatenate([[0], ends[:-1]])
    places = places - starts[owners]
    if weighted:
        places = (places / (ends - starts)[owners]).clip(max=np.nextafter(1, 0))
    else:
        places = places.astype(np.int32)
    counts = np.bincount(owners, minlength=len(ends))
    return np.split(places[np.argsort(owners, kind="stable")], np.cumsum(counts)[:-1])


def find_rows(draws: NDArray[Any], weights: Floats | None) -> Indices:
    """The rows of one partition on which its `draws` fall."""
    if weights is None or not len(draws):
        return draws.astype(np.int32)
    rows = np.empty(len(draws), np.intp)
    weighted_resample.find_draws(weights, np.require(draws, None, ["C", "A"]), rows)
    return rows.astype(np.int32)


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """`n_draws` rows of one partition with replacement, in proportion to `weights`.

    Without `n_draws` nothing is drawn: every tree gets every row, with its weight.
    """

    n_rows: int
    n_draws: int | None
    weights: Floats | None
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

    def rows(self, seed: int) -> Indices:
        """The rows of the tree of this seed, in the order in which they were drawn."""
        if self.n_draws is None:
            return np.arange(self.n_rows, dtype=np.int32)
        (draws,) = draw(seed, self.n_draws, np.array([self.n_rows]), self.weights is not None)
        return find_rows(draws, self.weights)

    def tree_weights(self, seed: int) -> Floats | None:
        """How often each row is among `rows(seed)`, counted without listing them."""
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

    def undrawn_rows(self, seed: int) -> Indices:
        return np.flatnonzero(self.tree_weights(seed) == 0).astype(np.int32)
