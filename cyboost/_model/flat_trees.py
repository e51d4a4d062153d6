"""Lays trees out for the predictor, as predict/flat_format.pxd describes."""

import numpy as np
from numpy.typing import NDArray

from cyboost._kernels.predict import flatten, predictor
from cyboost._kernels.predict.plan_tops import plan_tops
from cyboost._model.level_tables import NO_SCORE
from cyboost._model.trees import Trees
from cyboost._types import Floats, Indices, Matrix

NARROW_BITS = 31
# With more tables in a tree, a row is looked up only at the splits that it meets.
MAX_SCORE_SLOTS = 48
MAX_FEATURES_FOR_SCORES = 512  # a single row is copied for each tree


def build_predictor(
    trees: Trees, codes: NDArray[np.int64], table: Floats, weights: Floats | None, X: Matrix
) -> predictor.Predictor:
    """For matrices like X: in 8 bytes a node if all fits, otherwise in 16."""
    marks = np.zeros((flatten.N_KINDS_OF_SLOT, X.shape[1] + 1), np.uint8)
    n_by_table = flatten.mark_features(trees.nodes, marks)
    score_slot_by_split, score_slots = _assign_score_slots(trees, X.shape[1])
    kinds, features = np.nonzero(marks[:, 1:])
    n_scores = score_slots.shape[1]
    slots = np.zeros((len(marks), X.shape[1]), np.int32)
    slots[kinds, features] = n_scores + 1 + np.arange(len(features))
    if n_scores:
        score_slots["code_slot"] = np.pad(slots[-1], (0, 1))[score_slots["code_slot"]]
    last_slots = n_scores, n_scores + int((kinds == 0).sum()), n_scores + int((kinds < 2).sum())
    sources = np.pad(features, (n_scores, 0)).astype(np.int32)

    slot_bits = len(sources).bit_length() + 1
    link_bits = slot_bits + int(np.diff(trees.offsets).max()).bit_length()
    code_bits = (len(trees.nodes) + table.shape[1]).bit_length()
    is_narrow = X.dtype == np.float32 and max(link_bits, code_bits) <= NARROW_BITS
    nodes = np.empty((len(trees.nodes), 2), np.int32 if is_narrow else np.int64)
    roots, n_samples = np.ascontiguousarray(trees.offsets), np.empty(len(nodes), np.int32)
    table_splits = np.empty(n_by_table - len(score_slot_by_split), flatten.TABLE_SPLIT)
    depth = flatten.flatten_trees(
        trees, codes, slots, slot_bits, score_slot_by_split, nodes, n_samples, table_splits
    )
    tops = plan_tops(nodes, roots, n_samples, last_slots, slot_bits)
    scores = np.append(trees.tables.scores, np.int32(NO_SCORE))  # an empty table is read too
    levels = last_slots, table_splits, score_slots, scores
    return predictor.Predictor(
        nodes, roots, depth, tops, sources, slots, slot_bits, *levels, table, weights
    )


def _assign_score_slots(trees: Trees, n_features: int) -> tuple[Indices, NDArray[np.void]]:
    """The slot of each split by a table, and each tree's slots; or none, if they would not pay.

    In place of its code slot, a slot has its feature, or -1 if the tree does not use it.
    """
    nothing = np.empty(0, np.int32), np.empty((len(trees), 0), flatten.SCORE_SLOT)
    if not len(trees.tables) or n_features > MAX_FEATURES_FOR_SCORES:
        return nothing
    splits = np.flatnonzero(trees.nodes["table"] > 0)
    owners = np.searchsorted(trees.offsets, splits, "right") - 1
    shape = len(trees), len(trees.tables) + 1, n_features
    uses = owners, trees.nodes["table"][splits], trees.nodes["feature"][splits]
    distinct, inverse = np.unique(np.ravel_multi_index(uses, shape), return_inverse=True)
    owners, numbers, features = np.unravel_index(distinct, shape)
    places = np.arange(len(owners)) - np.searchsorted(owners, owners)
    if not 0 <= (last := places.max(initial=-1)) < MAX_SCORE_SLOTS:
        return nothing
    slots, starts = np.zeros((len(trees), last + 1), flatten.SCORE_SLOT), trees.tables.starts
    slots["code_slot"] = -1
    slots["code_slot"][owners, places] = features
    slots["start"][owners, places] = starts[numbers - 1]
    slots["n_levels"][owners, places] = starts[numbers] - starts[numbers - 1]
    return (places[inverse] + 1).astype(np.int32), slots
