"""How many trees a worker can take on at once. This decides the passes, and never the forest."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np
from dask.system import CPU_COUNT
from dask.utils import format_bytes
from distributed import Client
from distributed.system import MEMORY_LIMIT

from cyboost._model.trees import NODE
from cyboost._training.grower import Rules
from cyboost._training.row_sampler import MAX_DRAWS
from cyboost.dask._survey import Population

_USABLE_FRACTION = 0.75  # a worker pauses at 80% of its limit
_LIBRARIES = 250_000_000  # bytes of a process that has loaded pandas, pyarrow and scikit-learn
_MIN_FRACTION = 0.1
_BYTES_PER_DRAW = 16  # its place on the way out, and its row on the way back
_GROWING_COPIES = 5  # of a tree's rows: gathered, joined, ranked, and two in the grower
_GROWING_BYTES_PER_ROW = 100


@dataclass(frozen=True)
class Capacity:
    """The tasks that can run at once, and the memory that each can count on."""

    n_threads: int
    room: int

    @classmethod
    def of(cls, client: Client | None) -> "Capacity":
        workers = [(MEMORY_LIMIT, CPU_COUNT)]
        if client is not None:
            client.wait_for_workers(1)
            found = client.scheduler_info(n_workers=-1)["workers"].values()
            workers = [(each["memory_limit"] or MEMORY_LIMIT, each["nthreads"]) for each in found]
        rooms = [
            max(_USABLE_FRACTION * limit - _LIBRARIES, _MIN_FRACTION * limit) / n_threads
            for limit, n_threads in workers
        ]
        return cls(sum(n_threads for _, n_threads in workers), int(min(rooms)))


class Footprint:
    """A generous estimate of the memory that a batch takes."""

    def __init__(self, population: Population, rules: Rules) -> None:
        schema, target = population.reader.schema, population.reader.outcomes.outline()
        value = 8 if schema.wide.any() else 4
        self._row: float = target.values[0].nbytes
        if population.n_stored is None:
            self._row += value * schema.n_features
        else:
            self._row += 8 + (value + 4) * population.n_stored / population.n_rows
        self._node = NODE.itemsize + 8 * target.values.shape[1] * max(target.n_classes or [1])
        self._n_rows = population.n_weighty
        self._rules = rules

    def of_batch(self, n_trees: int, n_draws: int | None) -> int:
        own_rows = min(n_draws or self._n_rows, self._n_rows)
        pieces = min(n_trees * own_rows, self._n_rows) * self._row
        draws = n_trees * (n_draws or 0) * _BYTES_PER_DRAW
        trees = n_trees * 2 * self._max_leaves(own_rows) * self._node
        growing = own_rows * (_GROWING_COPIES * self._row + _GROWING_BYTES_PER_ROW)
        # Pieces and trees are each held twice for a while: as they travel, or as they are joined.
        return int(2 * pieces + draws + 2 * trees + growing)

    def _max_leaves(self, n_rows: int) -> int:
        rules = self._rules
        by_depth = 2 ** min(rules.max_depth or 63, 63)
        return min(n_rows // rules.min_samples_leaf + 1, by_depth, rules.max_leaf_nodes or n_rows)


def plan_passes(
    seeds: list[int], n_draws: int | None, footprint: Footprint, capacity: Capacity
) -> list[list[list[int]]]:
    """The seeds in as few passes as memory allows, each with a batch for every thread."""
    sizes = range(1, len(seeds) + 1)
    largest = bisect_right(sizes, capacity.room, key=lambda size: footprint.of_batch(size, n_draws))
    if not largest:
        raise _too_large(n_draws, footprint, capacity)
    n_passes = -(-len(seeds) // (largest * capacity.n_threads))
    return [
        [batch.tolist() for batch in np.array_split(own, min(capacity.n_threads, len(own)))]
        for own in np.array_split(np.array(seeds), n_passes)
    ]


def _too_large(n_draws: int | None, footprint: Footprint, capacity: Capacity) -> ValueError:
    counts = range(1, MAX_DRAWS + 1)
    fitting = bisect_right(counts, capacity.room, key=lambda count: footprint.of_batch(1, count))
    rounded = int(str(fitting)[:2].ljust(len(str(fitting)), "0"))
    sample, remedy = "every row", f"bootstrap=True and max_samples={rounded}"
    if n_draws is not None:
        sample, remedy = f"{n_draws:,} rows", f"max_samples={rounded}"
    return ValueError(
        f"A tree on {sample} may need {format_bytes(footprint.of_batch(1, n_draws))}, but each "
        f"thread of the smallest worker has room for {format_bytes(capacity.room)}. Set {remedy} "
        "or less, or give the workers more memory or fewer threads."
    )
