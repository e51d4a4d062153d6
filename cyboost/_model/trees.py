"""The model's own format: the nodes and values of any number of trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cyboost._model.level_tables import NO_TABLES, LevelTables, TableCollector
from cyboost._model.sparse_values import CompressedTree, NodeValues, SparseValues, compression_pays
from cyboost._types import Floats, Nodes

NODE = np.dtype(
    [
        ("left", np.int32),
        ("right", np.int32),
        ("feature", np.int32),
        ("missing_left", np.int32),
        ("threshold", np.float64),
        ("table", np.int32),
        ("n_samples", np.int32),
        ("impurity", np.float64),
        ("weight", np.float64),
    ],
    align=True,
)
NO_CHILD = -1
NO_FEATURE = -2
VALUES_PER_RUN = 1 << 15


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees laid end to end, each numbered as scikit-learn numbers its nodes.

    A row goes left if its value is at most the threshold, or is NaN and `missing_left` is set.
    level_tables.py says what a split on a nominal feature takes for the value.
    """

    nodes: Nodes
    stored_values: NodeValues  # (nodes, outputs, classes); a regression has one "class"
    offsets: NDArray[np.int64]  # tree t is nodes[offsets[t]:offsets[t + 1]]
    tables: LevelTables = NO_TABLES

    @classmethod
    def single(cls, nodes: Nodes, values: Floats, tables: LevelTables = NO_TABLES) -> "Trees":
        return cls(nodes, values, np.array([0, len(nodes)], dtype=np.int64), tables)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def values(self) -> Floats:
        """As a plain array. If they are stored without zeros, it is made anew: prefer `runs`."""
        return self.stored_values[:]

    @property
    def n_outputs(self) -> int:
        return self.stored_values.shape[1]

    @property
    def n_classes(self) -> int:
        """The most of any output."""
        return self.stored_values.shape[2]

    def slice(self, start: int, stop: int) -> "Trees":
        """Trees start to stop, sharing their nodes and values with these."""
        first, last = self.offsets[start], self.offsets[stop]
        offsets = self.offsets[start : stop + 1] - first
        values = self.stored_values
        values = (
            values[first:last] if isinstance(values, np.ndarray) else values.of_trees(start, stop)
        )
        return Trees(self.nodes[first:last], values, offsets, self.tables)

    def only(self, index: int) -> "Trees":
        return self.slice(index, index + 1)

    def without_unused_tables(self) -> "Trees":
        if not len(self.tables):
            return self
        nodes = copy_nodes(self.nodes)
        return replace(self, nodes=nodes, tables=self.tables.keep_used(nodes["table"]))


def copy_nodes(nodes: Nodes) -> Nodes:
    """As bytes: NumPy copies records field by field."""
    return nodes.view(np.uint8).copy().view(NODE)


def runs(offsets: NDArray[np.int64], width: int) -> Iterator[tuple[int, int]]:
    """The start and stop of runs of trees whose values, `width` a node, stay in the cache."""
    if len(offsets) == 2:
        return iter([(0, 1)])
    firsts = np.flatnonzero(np.diff(offsets[:-1] * width // VALUES_PER_RUN, prepend=-1))
    return pairwise([*firsts.tolist(), len(offsets) - 1])


class TreeCollector:
    """Appends trees to arrays sized from the trees so far, so a model is never held twice."""

    def __init__(self, n_expected: int, n_nodes: int | None = None, sparse: bool = False) -> None:
        """The values are stored without zeros if `sparse`, or if the first tree's suggest it."""
        self._n_expected = n_expected
        self._n_nodes = n_nodes  # the most in all the trees, if that is known
        self._nodes = np.empty(0, NODE)
        self._values = np.empty((0, 0, 0))  # with no rows, if they are compressed instead
        self._compressed: list[CompressedTree] | None = [] if sparse else None
        self._offsets = [0]
        self._tables = TableCollector()

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def extend(self, trees: Trees) -> None:
        start = self._offsets[-1]
        if start == 0 and self._n_expected > 1 and compression_pays(trees.only(0).values):
            self._compressed = []
        self._offsets += (start + trees.offsets[1:]).tolist()
        stop = self._offsets[-1]
        if stop > len(self._nodes):
            # Boosting may stop long before the rounds that were asked for.
            growth = min(max(self._n_expected / len(self), 1), 1024)
            capacity = self._n_nodes or int(1.05 * stop * growth)
            if start == 0:  # unlike resize, this touches no page
                self._nodes = np.empty(capacity, NODE)
                n_rows = capacity if self._compressed is None else 0
                self._values = np.empty((n_rows, trees.n_outputs, trees.n_classes))
            else:
                self._resize(capacity)
        # As bytes: NumPy copies records field by field.
        self._nodes[start:stop].view(np.uint8)[:] = trees.nodes.view(np.uint8)
        self._tables.add(trees.tables, self._nodes["table"][start:stop])
        if self._compressed is None:
            self._values[start:stop] = trees.values
        elif isinstance(trees.stored_values, SparseValues):
            self._compressed += trees.stored_values.trees
        else:
            self._compressed += (
                CompressedTree.of(trees.only(at).values) for at in range(len(trees))
            )

    def finish(self) -> Trees:
        self._resize(self._offsets[-1])
        values: NodeValues = self._values
        if self._compressed is not None:
            shape = len(self._nodes), *self._values.shape[1:]
            values = SparseValues(self._compressed, self._offsets, shape)
        tables = self._tables.finish().keep_used(self._nodes["table"])
        return Trees(self._nodes, values, np.array(self._offsets, dtype=np.int64), tables)

    def _resize(self, capacity: int) -> None:
        self._nodes.resize(capacity, refcheck=False)
        if self._compressed is None:
            self._values.resize((capacity, *self._values.shape[1:]), refcheck=False)


def join_trees(parts: Sequence[Trees]) -> Trees:
    """The trees of all the parts, in order."""
    sizes = [len(part.nodes) for part in parts]
    n_trees = sum(map(len, parts))
    sparse = any(isinstance(part.stored_values, SparseValues) for part in parts)
    tables = parts[0].tables
    are_alike = n_trees == len(parts) and all(part.tables is tables for part in parts)
    if are_alike and not sparse and not compression_pays(parts[0].values):
        # Boosting's many small trees. As bytes: NumPy copies records field by field.
        nodes = np.concatenate([part.nodes.view(np.uint8) for part in parts]).view(NODE)
        values = np.concatenate([part.values for part in parts])
        offsets = np.cumsum([0, *sizes], dtype=np.int64)
        return Trees(nodes, values, offsets, tables.keep_used(nodes["table"]))
    collector = TreeCollector(n_trees, sum(sizes), sparse)
    for part in parts:
        collector.extend(part)
    return collector.finish()
