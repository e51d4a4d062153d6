"""A sum of stumps, regrouped as one step function of each feature."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cyboost._model.trees import NO_CHILD, Trees
from cyboost._types import Floats


@dataclass(frozen=True)
class StumpSum:
    """Stumps by rising threshold, with what each adds to every output."""

    features: NDArray[np.int32]
    thresholds: Floats
    lower: Floats  # (stumps, outputs)
    upper: Floats
    missing: Floats
    offset: Floats  # each used feature's equal part of what the trees without a split add

    @classmethod
    def of(cls, trees: Trees, node_values: Floats) -> "StumpSum":
        roots = trees.offsets[:-1]
        is_split = trees.nodes["left"][roots] != NO_CHILD
        if not is_split.any():
            raise ValueError("The model has no split, so there is no step function to draw.")
        constant = node_values[roots[~is_split]].sum(0)
        roots = roots[is_split]
        roots = roots[np.argsort(trees.nodes["threshold"][roots], kind="stable")]
        nodes = trees.nodes[roots]
        lower, upper = (node_values[roots + nodes[side]] for side in ("left", "right"))
        missing = np.where(nodes["missing_left"][:, None], lower, upper)
        offset = constant / len(np.unique(nodes["feature"]))
        return cls(nodes["feature"], nodes["threshold"], lower, upper, missing, offset)

    def steps(self, feature: int) -> tuple[Floats, Floats, Floats]:
        """A feature's edges, its heights up to each edge and past the last, and that of NaN."""
        own = self.features == feature
        thresholds, offset = self.thresholds[own], self.offset * own.any()
        edges = np.unique(thresholds[thresholds < np.inf])  # at infinity, only NaN is split off
        rises = np.vstack([self.lower[own].sum(0) + offset, self.upper[own] - self.lower[own]])
        passed = np.searchsorted(thresholds, np.append(edges, np.inf))
        return edges, rises.cumsum(0)[passed], self.missing[own].sum(0) + offset
