"""One pass over the data that grows some batches of trees, each tree on its own sample.

A tree's seed gives the draws that it would give in memory: see row_sampler.py.
Each partition is sent the draws that fall on it, and
returns those rows, once for a batch however many of its trees drew them. A tree is then grown on
its own rows alone, so it owes nothing to the batches, the passes or the workers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed
from dask.sizeof import sizeof
from numpy.typing import NDArray
from scipy import sparse

from cyboost._data.schema import Schema
from cyboost._data.sparse import for_scipy
from cyboost._data.targets import Target
from cyboost._model.narrow_columns import NarrowColumn
from cyboost._model.packed_trees import AnyTrees, PackedTrees
from cyboost._model.packing import collect_forest
from cyboost._model.trees import Trees
from cyboost._training.forest import ForestPlan, grow_trees
from cyboost._training.grower import Rules
from cyboost._training.nominal import count_levels
from cyboost._training.row_sampler import Bootstrap, draw, find_rows
from cyboost._types import Floats, Indices
from cyboost.dask._partitions import Partition, constant
from cyboost.dask._survey import Population, Reader

Draws = list[NDArray[Any]]  # on one partition, for each tree of a batch


@dataclass(frozen=True)
class Recipe:
    """All that the workers need, apart from the data and the seeds."""

    reader: Reader
    rules: Rules
    balance_each_tree: bool
    n_draws: int | None  # None gives every tree every row
    owner: str


@dataclass(frozen=True)
class _Piece:
    """The rows that one batch takes from one partition."""

    X: Any
    y: NDArray[Any]
    drawn: list[Indices]  # for each tree, its draws among these rows
    weights: Floats | None = None  # of each row, if nothing is drawn


def _size_of_fields(holder: Any) -> int:
    """Dask places tasks, and spills results, by their size."""
    return sum(map(sizeof, vars(holder).values()))


sizeof.register((_Piece, Trees, PackedTrees, NarrowColumn), _size_of_fields)


def plan_draws(population: Population, n_draws: int, batches: list[list[int]]) -> list[Delayed]:
    """For each partition, the `Draws` of each batch of seeds."""
    weighted = population.weights is not None
    ends = constant(np.cumsum(population.weights or population.lengths))
    by_batch = [dask.delayed(_draw)(seeds, n_draws, ends, weighted) for seeds in batches]
    indices = range(len(population.partitions))
    return [dask.delayed([draws[index] for draws in by_batch]) for index in indices]


def plan_trees(
    population: Population, recipe: Recipe, batches: list[list[int]], draws: list[Delayed] | None
) -> list[Delayed]:
    """The `Trees` of each batch of seeds."""
    shared = constant(recipe)
    sources = list(zip(population.partitions, population.lengths, strict=True))
    if draws is None:
        pieces = [partition.apply(_take_all, shared) for partition, _ in sources]
        return [dask.delayed(_grow_on_all)(pieces, shared, seeds) for seeds in batches]
    taken = [
        partition.apply(_take_drawn, length, own, shared)
        for (partition, length), own in zip(sources, draws, strict=True)
    ]
    return [
        dask.delayed(_grow_on_drawn)([pieces[batch] for pieces in taken], shared, seeds)
        for batch, seeds in enumerate(batches)
    ]


def _draw(seeds: list[int], n_draws: int, ends: NDArray[Any], weighted: bool) -> list[Draws]:
    """Each partition's draws for each seed."""
    by_tree = (draw(seed, n_draws, ends, weighted) for seed in seeds)
    return [list(draws) for draws in zip(*by_tree, strict=True)]


def _take_drawn(
    partition: Partition, length: int, batches: list[Draws], recipe: Recipe
) -> list[_Piece | None]:
    if (found := partition[0].shape[0]) != length:
        raise ValueError(
            f"A partition of X had {length} rows and now has {found}. The data is read several "
            "times, so it must stay the same: write it to files first."
        )
    target, weights = recipe.reader.read(partition)
    weights = recipe.reader.weigh(target, weights)
    pieces: list[_Piece | None] = []
    for draws in batches:
        rows, places = np.unique(find_rows(np.concatenate(draws), weights), return_inverse=True)
        drawn = np.split(places.astype(np.int32), np.cumsum(list(map(len, draws)))[:-1])
        X = _encode(partition, rows, recipe) if len(rows) else None
        pieces.append(None if X is None else _Piece(X, target.values[rows], drawn))
    return pieces


def _take_all(partition: Partition, recipe: Recipe) -> _Piece | None:
    target, weights = recipe.reader.read(partition)
    weights = recipe.reader.weigh(target, weights)
    rows = np.arange(len(target.values)) if weights is None else np.flatnonzero(weights)
    if not len(rows):
        return None
    X = _encode(partition, rows, recipe)
    return _Piece(X, target.values[rows], [], None if weights is None else weights[rows])


def _encode(partition: Partition, rows: NDArray[Any], recipe: Recipe) -> Any:
    X = partition[0]
    X = X.tocsr()[rows] if sparse.issparse(X) else X.take(rows, axis=0)
    matrix = recipe.reader.schema.encode(X, recipe.owner)
    return np.ascontiguousarray(matrix) if isinstance(matrix, np.ndarray) else for_scipy(matrix)


def _grow_on_drawn(found: list[_Piece | None], recipe: Recipe, seeds: list[int]) -> AnyTrees:
    pieces = [piece for piece in found if piece is not None]

    def sample(piece: _Piece, tree: int) -> _Piece:
        rows, counts = np.unique(piece.drawn[tree], return_counts=True)
        return _Piece(piece.X[rows], piece.y[rows], [], counts.astype(np.float64))

    def grow(tree: int, seed: int) -> AnyTrees:
        return grow_trees(_assemble([sample(piece, tree) for piece in pieces], recipe), [seed])

    return collect_forest((grow(tree, seed) for tree, seed in enumerate(seeds)), len(seeds))


def _grow_on_all(found: list[_Piece | None], recipe: Recipe, seeds: list[int]) -> AnyTrees:
    return grow_trees(_assemble([piece for piece in found if piece is not None], recipe), seeds)


def _assemble(pieces: Sequence[_Piece], recipe: Recipe) -> ForestPlan:
    """The plan of trees that take all these rows, with their weights."""
    blocks = [piece.X for piece in pieces]
    X = sparse.vstack(blocks) if sparse.issparse(blocks[0]) else np.concatenate(blocks)
    schema = recipe.reader.schema
    X = Schema(schema.n_features, None, schema.wide).encode_training(X, recipe.owner)
    classes = recipe.reader.outcomes.outline().classes
    target = Target(np.concatenate([piece.y for piece in pieces]), classes)
    weights = [piece.weights for piece in pieces if piece.weights is not None]
    every_row = Bootstrap(X.shape[0], None, np.concatenate(weights) if weights else None)
    return ForestPlan(
        X, target, recipe.rules, every_row, count_levels(schema), recipe.balance_each_tree
    )
