"""A forest's class probabilities without their zeros: most nodes hold one or two classes."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cyboost._kernels.storage import bitmask_compress
from cyboost._types import Floats

# Trees with fewer values would spend on bookkeeping what they save.
MIN_VALUES = 4096


class CompressedTree(NamedTuple):
    """One tree's values."""

    marks: NDArray[np.uint32]  # a bit for each, set unless it is zero
    kept: Floats

    @classmethod
    def of(cls, values: Floats) -> "CompressedTree":
        flat = values.ravel()
        is_kept = flat != 0
        bits = np.packbits(is_kept, bitorder="little")
        words = np.concatenate([bits, np.zeros(-len(bits) % 4, np.uint8)]).view("<u4")
        tree = cls(words.astype(np.uint32, copy=False), np.empty(np.count_nonzero(is_kept)))
        bitmask_compress.move(tree.marks, flat, tree.kept, to_short=True)
        return tree


def compression_pays(values: Floats) -> bool:
    """Whether a forest of trees with values (nodes, outputs, classes) like these drops zeros."""
    is_large = values.shape[2] > 2 and values.size >= MIN_VALUES
    return is_large and 2 * int(np.count_nonzero(values)) < values.size


@dataclass(frozen=True, eq=False)
class SparseValues:
    """Stands for an array with a row for each node. A slice of whole trees is that array's."""

    trees: list[CompressedTree]
    offsets: list[int]
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, nodes: slice) -> Floats:
        start, stop, _ = nodes.indices(len(self))
        part = self.of_trees(bisect_left(self.offsets, start), bisect_left(self.offsets, stop))
        assert len(part) == stop - start
        values = np.zeros(part.shape)
        for tree, root in zip(part.trees, part.offsets, strict=False):
            bitmask_compress.move(*tree, values[root:].ravel(), to_short=False)
        return values

    def of_trees(self, first: int, last: int) -> "SparseValues":
        offsets = [offset - self.offsets[first] for offset in self.offsets[first : last + 1]]
        return SparseValues(self.trees[first:last], offsets, (offsets[-1], *self.shape[1:]))

    def map_trees(self, change: Callable[[int, Floats], Floats]) -> "SparseValues":
        """The values `change(tree, its values)`, made a tree at a time."""
        trees = []
        for tree in range(len(self.trees)):
            values = change(tree, self.of_trees(tree, tree + 1)[:])
            trees.append(CompressedTree.of(values))
        return SparseValues(trees, self.offsets, (len(self), *values.shape[1:]))


NodeValues: TypeAlias = Floats | SparseValues


def by_node(values: NodeValues) -> NodeValues:
    """With all of a node's values in one row."""
    shape = len(values), math.prod(values.shape[1:])
    return values.reshape(shape) if isinstance(values, np.ndarray) else replace(values, shape=shape)
