"""The step function of each feature in a sum of stumps, read from the tables that predict it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cyboost._model.paths import leaves_of
from cyboost._model.stump_tables import as_tables
from cyboost._model.trees import NO_CHILD, Trees
from cyboost._types import Floats


@dataclass(frozen=True)
class StumpSum:
    """One search tree for each feature that is used, whose leaves hold what it adds."""

    features: NDArray[np.int32]
    tables: Trees
    offset: Floats  # each used feature's equal part of what the trees without a split add

    @classmethod
    def of(cls, trees: Trees, node_values: Floats) -> "StumpSum":
        roots = trees.offsets[:-1]
        lone_leaves = roots[trees.nodes["left"][roots] == NO_CHILD]
        if len(lone_leaves) == len(roots):
            raise ValueError("The model has no split, so there is no step function to draw.")
        of_stumps = node_values.copy()
        of_stumps[lone_leaves] = 0
        tables, _ = as_tables(trees, of_stumps)
        features = tables.nodes["feature"][tables.offsets[:-1]]
        return cls(features, tables, node_values[lone_leaves].sum(0) / len(features))

    def steps(self, feature: int) -> tuple[Floats, Floats, Floats]:
        """A feature's edges, its heights up to each edge and past the last, and that of NaN."""
        if feature not in self.features:
            return np.empty(0), np.zeros((1, len(self.offset))), np.zeros(len(self.offset))
        at = self.features.tolist().index(feature)
        table = slice(*self.tables.offsets[at : at + 2])
        nodes = self.tables.nodes[table]
        thresholds = nodes["threshold"][nodes["left"] != NO_CHILD]
        edges = np.unique(thresholds[thresholds < np.inf])  # at infinity, only NaN is split off
        probes = np.append(edges, [np.inf, np.nan])
        rows = np.broadcast_to(probes[:, None], (len(probes), feature + 1))
        heights = self.tables.values[table, 0][leaves_of(self.tables.only(at), rows)] + self.offset
        return edges, heights[:-1], heights[-1]
