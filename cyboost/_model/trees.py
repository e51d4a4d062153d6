"""The model's own format: any number of trees in three arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Nodes

NODE = np.dtype(
    [
        ("left", np.int32),
        ("right", np.int32),
        ("feature", np.int32),
        ("missing_left", np.int32),
        ("threshold", np.float64),
        ("impurity", np.float64),
        ("weight", np.float64),
        ("n_samples", np.int64),
    ],
    align=True,
)
NO_CHILD = -1
NO_FEATURE = -2


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees laid end to end, each numbered as scikit-learn numbers its nodes.

    A row goes left if its value is at most the threshold, or is NaN and `missing_left` is set.
    """

    nodes: Nodes
    values: Floats  # (nodes, outputs, classes); a regression has one "class"
    offsets: NDArray[np.int64]  # tree t is nodes[offsets[t]:offsets[t + 1]]

    @classmethod
    def single(cls, nodes: Nodes, values: Floats) -> "Trees":
        return cls(nodes, values, np.array([0, len(nodes)], dtype=np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def slice(self, start: int, stop: int) -> "Trees":
        """Trees start to stop, sharing memory with these."""
        first, last = self.offsets[start], self.offsets[stop]
        offsets = self.offsets[start : stop + 1] - first
        return Trees(self.nodes[first:last], self.values[first:last], offsets)

    def only(self, index: int) -> "Trees":
        """One tree, sharing memory with these."""
        return self.slice(index, index + 1)


class TreeCollector:
    """Appends trees to arrays sized from the trees so far, so a model is never held twice."""

    def __init__(self, n_expected: int) -> None:
        self._n_expected = n_expected
        self._nodes = np.empty(0, NODE)
        self._values = np.empty((0, 0, 0))
        self._offsets = [0]

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def extend(self, trees: Trees) -> None:
        start = self._offsets[-1]
        self._offsets += (start + trees.offsets[1:]).tolist()
        stop = self._offsets[-1]
        if stop > len(self._nodes):
            # Boosting may stop long before the rounds that were asked for.
            growth = min(max(self._n_expected / len(self), 1), 1024)
            capacity = int(1.05 * stop * growth)
            if start == 0:  # unlike resize, this touches no page
                self._nodes = np.empty(capacity, NODE)
                self._values = np.empty((capacity, *trees.values.shape[1:]))
            else:
                self._resize(capacity)
        # As bytes: NumPy copies records field by field.
        self._nodes[start:stop].view(np.uint8)[:] = trees.nodes.view(np.uint8)
        self._values[start:stop] = trees.values

    def finish(self) -> Trees:
        self._resize(self._offsets[-1])
        return Trees(self._nodes, self._values, np.array(self._offsets, dtype=np.int64))

    def _resize(self, capacity: int) -> None:
        self._nodes.resize(capacity, refcheck=False)
        self._values.resize((capacity, *self._values.shape[1:]), refcheck=False)


def join_trees(parts: Sequence[Trees]) -> Trees:
    """The trees of all the parts, in order."""
    collector = TreeCollector(sum(map(len, parts)))
    for part in parts:
        collector.extend(part)
    return collector.finish()
