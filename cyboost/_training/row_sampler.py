"""The rows that each tree of a forest draws. They follow from its seed, so none is ever stored.

The rows may lie in several partitions. `draw` then deals a tree's draws out among them, and each
partition finds its own rows with `find_rows`. Rows in memory are the case of one partition.

With groups, a tree draws those and not rows, so that it leaves whole groups out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from cyboost._kernels.random import mt19937, weighted_resample
from cyboost._types import Floats, Indices

MAX_DRAWS = 2**31 - 1
# Drawing in blocks bounds the memory, and the wait for Ctrl-C, whatever max_samples is.
_DRAWS_PER_BLOCK = 1 << 22
_BELOW_ONE = np.nextafter(1, 0)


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
        places = (places / (ends - starts)[owners]).clip(max=_BELOW_ONE)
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

    Without `n_draws` nothing is drawn: every tree gets every row, with its weight. With `groups`
    it is the number of rows that a tree gets on average.
    """

    n_rows: int
    n_draws: int | None
    weights: Floats | None
    checksum: int | None = None  # of the rows, if it is known
    first_tree: int = 0  # a warm start's earlier trees may have drawn from other rows
    groups: Indices | None = None

    def draws_like(self, other: "Bootstrap") -> bool:
        sizes = ((each.n_rows, each.n_draws, each.checksum) for each in (self, other))
        if len(set(sizes)) > 1:
            return False
        return all(
            own is theirs if own is None or theirs is None else np.array_equal(own, theirs)
            for own, theirs in [(self.weights, other.weights), (self.groups, other.groups)]
        )

    def has_weight(self) -> NDArray[np.bool_]:
        return np.ones(self.n_rows, bool) if self.weights is None else self.weights > 0

    def rows(self, seed: int) -> Indices:
        """The rows of the tree of this seed, in the order of the draw, or with groups ascending."""
        if self.n_draws is None:
            return np.arange(self.n_rows, dtype=np.int32)
        if self.groups is not None:
            counts = self._group_sampler.count_rows(seed).astype(np.intp)
            return np.arange(self.n_rows, dtype=np.int32).repeat(counts)
        (draws,) = draw(seed, self.n_draws, np.array([self.n_rows]), self.weights is not None)
        return find_rows(draws, self.weights)

    def tree_weights(self, seed: int) -> Floats | None:
        """How often each row is among `rows(seed)`, counted without listing them."""
        if self.n_draws is None:
            return self.weights
        if self.groups is not None:
            return self._group_sampler.count_rows(seed)
        generator, counts = mt19937.Twister(seed), np.zeros(self.n_rows)
        for _, size in _blocks(self.n_draws):
            if self.weights is None:
                generator.count_integers(size, counts)
            else:
                weighted_resample.count_draws(self.weights, generator.uniforms(size), counts)
        return counts

    def undrawn_rows(self, seed: int) -> Indices:
        """The rows that are out of bag: with groups, those of which no fellow was drawn."""
        if self.groups is None or self.n_draws is None:
            return np.flatnonzero(self.tree_weights(seed) == 0).astype(np.int32)
        drawn = self._group_sampler.draw_groups(mt19937.Twister(seed))
        return np.flatnonzero(drawn == 0).astype(np.int32)

    @cached_property
    def _group_sampler(self) -> "_GroupSampler":
        assert self.groups is not None
        assert self.n_draws is not None
        return _GroupSampler(self.groups, self.weights, self.n_draws)


class _GroupSampler:
    """Draws groups with replacement, all with the same chance, whatever their size or weight.

    So each is left out of at least a third of the trees, unless the sample is to be larger than X.
    A drawn group's rows are all taken once. If their weights differ, they are thinned or repeated
    in proportion to them, so counts stay whole and a rare class can still be evened out.
    """

    def __init__(self, groups: Indices, weights: Floats | None, n_draws: int) -> None:
        counted = np.ones(len(groups), bool) if weights is None else weights > 0
        is_drawable = np.bincount(groups, counted) > 0
        self._n_groups = int(is_drawable.sum())
        # Groups without weight share a last place, which is never drawn.
        self._places = np.where(is_drawable, is_drawable.cumsum() - 1, self._n_groups)[groups]
        self._weights, self._counted = weights, counted
        # As few groups as let the heaviest row be taken once, and no more than there are.
        fraction = n_draws / counted.sum()
        heaviest = 1 if weights is None else 1 / np.mean(weights[counted] / weights.max())
        of_groups = min(fraction * heaviest, max(fraction, 1))
        self._n_draws = max(round(of_groups * self._n_groups), 1)
        self._thinning = fraction / of_groups

    def draw_groups(self, generator: mt19937.Twister) -> Floats:
        """For each row, how often its group is drawn."""
        counts = np.zeros(self._n_groups + 1)
        for _, size in _blocks(self._n_draws):
            generator.count_integers(size, counts[:-1])
        return counts.take(self._places)

    def count_rows(self, seed: int) -> Floats:
        """How often each row is in the sample."""
        generator = mt19937.Twister(seed)
        drawn = self.draw_groups(generator)
        if self._weights is None:
            return drawn
        drawn *= self._counted
        n_rows = max(round(self._thinning * drawn.sum()), 1)
        chances = self._weights * (drawn > 0)
        chances /= chances.max()
        chances *= drawn
        counts = np.zeros(len(drawn))
        for start, size in _blocks(n_rows):
            # Stratified: one draw from each equal part of the weight, so equal rows get one each.
            places = (generator.uniforms(size) + np.arange(start, start + size)) / n_rows
            weighted_resample.count_draws(chances, places.clip(max=_BELOW_ONE), counts)
        return counts


def _blocks(n_draws: int) -> Iterator[tuple[int, int]]:
    """The start and size of each."""
    for start in range(0, n_draws, _DRAWS_PER_BLOCK):
        yield start, min(_DRAWS_PER_BLOCK, n_draws - start)
