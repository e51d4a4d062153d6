"""Averaging leaf values without overflow."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from cyboost._model.packed_trees import AnyTrees, PackedTrees
from cyboost._model.sparse_values import NodeValues, SparseValues, by_node
from cyboost._model.trees import Trees
from cyboost._types import Floats


@dataclass(frozen=True)
class OwnValues:
    """Stands for the values of packed trees, times `scale`, which are unpacked with their nodes."""

    shape: tuple[int, int]
    scale: float


LeafValues: TypeAlias = NodeValues | OwnValues  # (nodes, width)


def summable_values(trees: Trees) -> tuple[NodeValues, float]:
    """The values times a power of two under which their sum is finite, and that power."""
    values = by_node(trees.stored_values)
    if isinstance(values, SparseValues):  # class probabilities
        return values, 1.0
    scale = _safe_scale(values, len(trees))
    return values if scale == 1 else values * scale, scale


def summands(trees: AnyTrees) -> tuple[LeafValues, float]:
    """The same, with packed trees left as they are."""
    if not isinstance(trees, PackedTrees):
        return summable_values(trees)
    scale = min(_safe_scale(values, len(trees)) for values in trees.column_parts("leaf_value"))
    return OwnValues((int(trees.offsets[-1]), trees.n_outputs * trees.n_classes), scale), scale


def _safe_scale(values: Floats, n_terms: int) -> float:
    scale = 0.5 ** n_terms.bit_length()
    return 1.0 if max(values.max(), -values.min()) <= scale * np.finfo(np.float64).max else scale
