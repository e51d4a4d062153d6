"""Packs trees as they come, so that a large forest is never held at full size."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from math import prod

import numpy as np

from cyboost._kernels.storage import tree_codec
from cyboost._model.level_tables import LevelTables, TableCollector
from cyboost._model.narrow_columns import MarkedColumn, NarrowColumn
from cyboost._model.packed_trees import COLUMNS, AnyTrees, Block, PackedTrees, unpack, wide_columns
from cyboost._model.sparse_values import SparseValues, compression_pays
from cyboost._model.trees import VALUES_PER_RUN, TreeCollector, Trees, copy_nodes, join_trees, runs

# Smaller forests have little to save, and smaller trees are slow to unpack one by one.
MIN_FOREST_NODES = 1 << 16
MIN_TREE_NODES = 1 << 10
# With more, if most values are 0, leaving those out saves the most, in far less time than packing.
MAX_SPARSE_WIDTH = 8
SAMPLE_SIZE = 256  # that chooses the dtype of a block's column


def collect_forest(parts: Iterable[AnyTrees], n_trees: int) -> AnyTrees:
    """The trees of all the parts, packed if that pays. A part may be overwritten by the next."""
    rest = iter(parts)
    first = next(rest)
    if _packing_pays(first, n_trees):
        return pack_trees(chain([first], rest))
    collector = TreeCollector(n_trees)
    for part in chain([first], rest):
        collector.extend(unpack(part))
    return collector.finish()


def join_forests(parts: Sequence[AnyTrees]) -> AnyTrees:
    """The same for parts that are all at hand."""
    if _packing_pays(parts[0], sum(map(len, parts))):
        return pack_trees(parts, isinstance(parts[0], PackedTrees) and parts[0].is_marked)
    return join_trees(list(map(unpack, parts)))


def detach_tree(tree: Trees, n_trees: int) -> AnyTrees:
    """A tree of a forest, in memory of its own. A thread so does its share of the packing."""
    if _fills_a_block(tree) and _packing_pays(tree, n_trees):
        return pack_trees([tree])
    return replace(tree, nodes=copy_nodes(tree.nodes), stored_values=tree.values.copy())


def take_tree(trees: AnyTrees, index: int) -> AnyTrees:
    """One tree, which shares the unpacked nodes if there are any, and otherwise stays packed."""
    is_large = trees.offsets[index + 1] - trees.offsets[index] >= MIN_TREE_NODES
    if isinstance(trees, PackedTrees) and is_large and not trees.kept:
        return trees.only_packed(index)
    return trees.only(index)


def drops_zeros(trees: AnyTrees) -> bool:
    if isinstance(trees, PackedTrees):
        return trees.drops_zeros
    return isinstance(trees.stored_values, SparseValues)


def _has_mostly_zeros(trees: AnyTrees) -> bool:
    """As `TreeCollector` would judge it."""
    is_plain = isinstance(trees, Trees) and not drops_zeros(trees)
    return compression_pays(trees.only(0).values) if is_plain else drops_zeros(trees)


def _count_values(trees: AnyTrees) -> int:
    return int(trees.offsets[-1]) * trees.n_outputs * trees.n_classes


def _fills_a_block(trees: Trees) -> bool:
    return _count_values(trees) >= VALUES_PER_RUN // 2


def _packing_pays(first: AnyTrees, n_trees: int) -> bool:
    size = int(first.offsets[1])
    if n_trees == 1 or size < MIN_TREE_NODES or size * n_trees < MIN_FOREST_NODES:
        return False
    is_narrow = first.n_outputs * first.n_classes <= MAX_SPARSE_WIDTH
    return is_narrow or isinstance(first, PackedTrees) or not _has_mostly_zeros(first)


def pack_trees(parts: Iterable[AnyTrees], marked: bool = False) -> PackedTrees:
    """If `marked`, the columns of values leave out their zeros."""
    rest = iter(parts)
    first = next(rest)
    packer = _Packer(marked, marked or _has_mostly_zeros(first))
    for part in chain([first], rest):
        packer.extend(part)
    return packer.finish()


class _Packer:
    """Small trees wait for others, so that each block is worth its bookkeeping."""

    def __init__(self, marked: bool, drops_zeros: bool) -> None:
        self._marked, self._drops_zeros = marked, drops_zeros
        self._blocks: list[Block] = []
        self._block_starts: list[int] = []
        self._offsets = [0]
        self._tables = TableCollector()
        self._shape = 0, 0
        self._waiting: TreeCollector | None = None
        self._n_waiting = 0  # values

    def extend(self, trees: AnyTrees) -> None:
        self._shape = trees.n_outputs, trees.n_classes
        if isinstance(trees, PackedTrees) or _fills_a_block(trees):
            self._pack_waiting()
            self._append(trees)
            return
        if self._waiting is None:
            self._waiting = TreeCollector(1, n_nodes=3 * VALUES_PER_RUN // (2 * prod(self._shape)))
        self._waiting.extend(trees)
        self._n_waiting += _count_values(trees)
        if self._n_waiting >= VALUES_PER_RUN:
            self._pack_waiting()

    def finish(self) -> PackedTrees:
        self._pack_waiting()
        offsets = np.array(self._offsets, np.int64)
        tables = self._tables.finish()
        return PackedTrees(
            self._blocks, self._block_starts, offsets, *self._shape, tables, self._drops_zeros
        )

    def _pack_waiting(self) -> None:
        if self._waiting is not None:
            self._append(self._waiting.finish())
        self._waiting, self._n_waiting = None, 0

    def _append(self, trees: AnyTrees) -> None:
        n_earlier = len(self._offsets) - 1
        self._offsets += (self._offsets[-1] + trees.offsets[1:]).tolist()
        if isinstance(trees, Trees):
            trees = trees.without_unused_tables()
        elif trees.is_marked == self._marked:
            self._blocks += (self._renumber_tables(block, trees.tables) for block in trees.blocks)
            self._block_starts += (n_earlier + start for start in trees.block_starts)
            return
        for first, last in runs(trees.offsets, trees.n_outputs * trees.n_classes):
            self._blocks.append(self._pack(trees.slice(first, last)))
            self._block_starts.append(n_earlier + first)

    def _renumber_tables(self, block: Block, tables: LevelTables) -> Block:
        column = block.get("table")
        if not self._tables.shift_of(tables) or not isinstance(column, NarrowColumn):
            return block
        numbers = column.whole()
        self._tables.add(tables, numbers)
        return block | {"table": NarrowColumn.of(numbers, SAMPLE_SIZE)}

    def _pack(self, run: Trees) -> Block:
        width = run.n_outputs * run.n_classes
        wide = wide_columns(len(run), len(run.nodes), width)
        values = np.ascontiguousarray(run.values)
        tree_codec.pack(run.nodes, values, run.offsets, tree_codec.Columns(wide))
        self._tables.add(run.tables, wide["table"])
        block: Block = {}
        for name, column in wide.items():
            if self._marked and COLUMNS[name].by_value:
                block[name] = MarkedColumn.of(column, width)
            elif not COLUMNS[name].is_correction or np.count_nonzero(column):
                block[name] = NarrowColumn.of(column, SAMPLE_SIZE)
        return block
