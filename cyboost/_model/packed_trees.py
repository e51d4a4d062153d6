"""Trees in about a fifth of their memory: narrow columns, from which nodes are made on demand.

A column has an entry for every node, every leaf or every split. storage/tree_codec.pyx says how a
split's statistics follow from its children's. Files hold the same columns.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cyboost._data.limits import MAX_FEATURES
from cyboost._kernels.storage import tree_codec
from cyboost._model.level_tables import NO_TABLES, LevelTables
from cyboost._model.narrow_columns import MarkedColumn, NarrowColumn
from cyboost._model.sparse_values import CompressedTree, SparseValues
from cyboost._model.trees import NODE, Trees, runs
from cyboost._types import Floats, Nodes


class Layout(NamedTuple):
    owner: str
    dtype: type
    by_value: bool = False  # an entry for each output and class
    is_correction: bool = False  # to the kernel's guess; left out if all are 0


COLUMNS = {
    "test": Layout("node", np.int64),  # 0 at a leaf, or 1 + 2 * feature + missing_left
    "leaf_count": Layout("leaf", np.int64),
    "leaf_weight": Layout("leaf", np.float64),
    "leaf_impurity": Layout("leaf", np.float64),
    "leaf_value": Layout("leaf", np.float64, by_value=True),
    "table": Layout("split", np.int64, is_correction=True),
    "threshold": Layout("split", np.float64),
    "threshold_tail": Layout("split", np.int64, is_correction=True),
    "left": Layout("split", np.int64, is_correction=True),
    "right": Layout("split", np.int64, is_correction=True),
    "count": Layout("split", np.int64, is_correction=True),
    "weight": Layout("split", np.int64, is_correction=True),
    "impurity": Layout("split", np.int64, is_correction=True),
    "value": Layout("split", np.int64, by_value=True, is_correction=True),
}
_STATISTICS = {"leaf_weight", "leaf_impurity", "weight", "impurity", "value"}

Block: TypeAlias = dict[str, NarrowColumn | MarkedColumn]  # the columns of some consecutive trees


def count_entries(n_trees: int, n_nodes: int, width: int) -> dict[str, int]:
    """The length of each column. A tree has one more leaf than splits."""
    counts = {"node": n_nodes, "leaf": (n_nodes + n_trees) // 2, "split": (n_nodes - n_trees) // 2}
    return {
        name: counts[layout.owner] * (width if layout.by_value else 1)
        for name, layout in COLUMNS.items()
    }


def wide_columns(n_trees: int, n_nodes: int, width: int) -> dict[str, NDArray[Any]]:
    """Room for the columns at full width. One allocation is reused sooner than many."""
    lengths = count_entries(n_trees, n_nodes, width)
    room, start = np.empty(sum(lengths.values()), np.int64), 0
    return {
        name: room[start : (start := start + length)].view(COLUMNS[name].dtype)
        for name, length in lengths.items()
    }


@dataclass(frozen=True, eq=False)
class PackedTrees:
    """Stands for `Trees`, wherever they are read a slice at a time.

    Unpacking checks every index, so damaged columns raise ValueError there.
    """

    blocks: Sequence[Block]
    block_starts: Sequence[int]  # the first tree of each
    offsets: NDArray[np.int64]
    n_outputs: int
    n_classes: int
    tables: LevelTables
    drops_zeros: bool  # from the values, when they are unpacked with the statistics
    n_features: int = MAX_FEATURES
    kept: list[Trees] = field(default_factory=list, init=False)  # by `unpacked`

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def is_marked(self) -> bool:
        """Whether the columns of values leave out their zeros."""
        return isinstance(self.blocks[0]["leaf_value"], MarkedColumn)

    def unpacked(self) -> Trees:
        """All the trees, which are then kept. Later slices share their memory."""
        # Before Python 3.12 cached_property holds a lock, for which a forked child would wait.
        if not self.kept:
            self.kept[:] = [self.slice(0, len(self))]
        return self.kept[0]

    def slice(self, start: int, stop: int, statistics: bool = True) -> Trees:
        """Without `statistics`, the weights, the impurities and the splits' values may be 0."""
        if self.kept:
            return self.kept[0].slice(start, stop)
        offsets = self.offsets[start : stop + 1] - self.offsets[start]
        nodes, shape = np.empty(offsets[-1], NODE), (self.n_outputs, self.n_classes)
        if self.drops_zeros and statistics:
            trees = []
            for tree, (root, end) in enumerate(pairwise(offsets), start):
                values = np.empty((end - root, *shape))
                self._unpack(tree, tree + 1, statistics, nodes[root:end], values)
                trees.append(CompressedTree.of(values))
            sparse = SparseValues(trees, offsets.tolist(), (len(nodes), *shape))
            return Trees(nodes, sparse, offsets, self.tables)
        values = np.empty((len(nodes), *shape))
        for first, last in self._pieces(start, stop):
            own = np.s_[offsets[first - start] : offsets[last - start]]
            self._unpack(first, last, statistics, nodes[own], values[own])
        return Trees(nodes, values, offsets, self.tables)

    def only(self, index: int) -> Trees:
        return self.slice(index, index + 1)

    def only_packed(self, index: int) -> "PackedTrees":
        """A copy of one tree's columns, with the tables that it uses."""
        block, starts = self._locate(index)
        lengths = count_entries(*self._extent(index, index + 1))
        own = {name: block[name].part(starts[name], starts[name] + lengths[name]) for name in block}
        tables = NO_TABLES
        if isinstance(column := own.get("table"), NarrowColumn):
            tables = self.tables.keep_used(numbers := column.whole())
            own["table"] = NarrowColumn.of(numbers)
        offsets = self.offsets[index : index + 2] - self.offsets[index]
        return replace(self, blocks=[own], block_starts=[0], offsets=offsets, tables=tables)

    def has_column(self, name: str) -> bool:
        return any(name in block for block in self.blocks)

    def whole_column(self, name: str) -> NarrowColumn | MarkedColumn:
        """That of all the blocks, in one piece."""
        parts: list[Any] = []
        ends = pairwise([*self.block_starts, len(self)])
        for block, (first, last) in zip(self.blocks, ends, strict=True):
            length = count_entries(*self._extent(first, last))[name]
            zeros = NarrowColumn.plain(np.broadcast_to(np.uint8(0), length), np.int64)
            parts.append(block.get(name, zeros))
        joined: NarrowColumn | MarkedColumn = parts[0].join(parts)
        return joined

    def column_parts(self, name: str) -> Iterator[NDArray[Any]]:
        """A column that is no correction, at full width, for a few trees at a time."""
        for first, last in self._pieces(0, len(self)):
            block, starts = self._locate(first)
            length = count_entries(*self._extent(first, last))[name]
            yield block[name].widen(starts[name], np.empty(length, COLUMNS[name].dtype))

    def _pieces(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Runs of these trees that each lie in one block."""
        low, high = (bisect_right(self.block_starts, tree) for tree in (start, stop - 1))
        for first, last in pairwise([start, *self.block_starts[low:high], stop]):
            offsets = self.offsets[first : last + 1] - self.offsets[first]
            for begin, end in runs(offsets, self.n_outputs * self.n_classes):
                yield first + begin, first + end

    def _extent(self, first: int, last: int) -> tuple[int, int, int]:
        n_nodes = int(self.offsets[last] - self.offsets[first])
        return last - first, n_nodes, self.n_outputs * self.n_classes

    def _locate(self, tree: int) -> tuple[Block, dict[str, int]]:
        """A tree's block, and where it starts in each column of that."""
        index = bisect_right(self.block_starts, tree) - 1
        return self.blocks[index], count_entries(*self._extent(self.block_starts[index], tree))

    def _unpack(
        self, first: int, last: int, statistics: bool, nodes: Nodes, values: Floats
    ) -> None:
        block, starts = self._locate(first)
        wide = wide_columns(*self._extent(first, last))
        for name, column in wide.items():
            if name not in block:
                column.view(np.uint8).fill(0)
            elif statistics or name not in _STATISTICS:
                block[name].widen(starts[name], column)
        offsets = self.offsets[first : last + 1] - self.offsets[first]
        limits = self.n_features, len(self.tables)
        tree_codec.unpack(tree_codec.Columns(wide), offsets, *limits, statistics, nodes, values)


AnyTrees: TypeAlias = Trees | PackedTrees


def unpack(trees: AnyTrees) -> Trees:
    """All the nodes, for as long as the caller holds them."""
    return trees if isinstance(trees, Trees) else trees.slice(0, len(trees))


def slice_for_walking(trees: AnyTrees, start: int, stop: int) -> Trees:
    """Those trees, to send rows down. Only their splits, counts and leaves' values are valid."""
    if isinstance(trees, Trees):
        return trees.slice(start, stop)
    return trees.slice(start, stop, statistics=False)
