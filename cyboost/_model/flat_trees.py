"""Lays trees out for the predictor, as predict/flat_format.pxd describes."""

import numpy as np
from numpy.typing import NDArray

from cyboost._kernels.predict import flatten, predictor
from cyboost._kernels.predict.plan_tops import plan_tops
from cyboost._model.level_tables import NO_SCORE
from cyboost._model.packed_trees import AnyTrees, PackedTrees
from cyboost._model.paths import each_slice
from cyboost._model.trees import Trees
from cyboost._types import Floats, Indices, Matrix

NARROW_BITS = 31
# With more tables in a tree, a row is looked up only at the splits that it meets.
MAX_SCORE_SLOTS = 48
MAX_FEATURES_FOR_SCORES = 512  # a single row is copied for each tree


class PredictorBuilder:
    """For matrices like X: in 8 bytes a node if all fits, otherwise in 16.

    `add` takes the trees in order, a few at a time, so packed ones are never unpacked whole.
    """

    def __init__(self, trees: AnyTrees, width: int, X: Matrix) -> None:
        n_nodes, n_features = int(trees.offsets[-1]), X.shape[1]
        marks, n_by_table, table_uses = _survey(trees, n_features)
        self._score_slot_by_split, score_slots = _assign_score_slots(trees, table_uses, n_features)
        kinds, features = np.nonzero(marks[:, 1:])
        n_scores = score_slots.shape[1]
        slots = np.zeros((len(marks), n_features), np.int32)
        slots[kinds, features] = n_scores + 1 + np.arange(len(features))
        if n_scores:
            score_slots["code_slot"] = np.pad(slots[-1], (0, 1))[score_slots["code_slot"]]
        self._trees, self._slots, self._score_slots = trees, slots, score_slots
        self._last_slots = (
            n_scores,
            n_scores + int((kinds == 0).sum()),
            n_scores + int((kinds < 2).sum()),
        )
        self._sources = np.pad(features, (n_scores, 0)).astype(np.int32)

        self._slot_bits = len(self._sources).bit_length() + 1
        link_bits = self._slot_bits + int(np.diff(trees.offsets).max()).bit_length()
        code_bits = (n_nodes + width).bit_length()
        is_narrow = X.dtype == np.float32 and max(link_bits, code_bits) <= NARROW_BITS
        self._nodes = np.empty((n_nodes, 2), np.int32 if is_narrow else np.int64)
        self._n_samples = np.empty(n_nodes, np.int32)
        n_table_splits = n_by_table - len(self._score_slot_by_split)
        self._table_splits = np.empty(n_table_splits, flatten.TABLE_SPLIT)
        self._n_nodes = self._depth = self._n_by_score = self._n_by_table = 0

    def add(self, run: Trees, leaf_codes: NDArray[np.int64]) -> None:
        own = slice(self._n_nodes, self._n_nodes + len(run.nodes))
        depth, self._n_by_score, self._n_by_table = flatten.flatten_trees(
            *(run, leaf_codes, self._slots, self._slot_bits, self._score_slot_by_split),
            *(self._nodes[own], self._n_samples[own], self._table_splits),
            *(self._n_by_score, self._n_by_table),
        )
        self._n_nodes, self._depth = own.stop, max(depth, self._depth)

    def finish(self, table: Floats, weights: Floats | None = None) -> predictor.Predictor:
        """The `table` has the values that the codes refer to. With `weights`, it gives medians."""
        nodes, roots = self._nodes, np.ascontiguousarray(self._trees.offsets)
        tops = plan_tops(nodes, roots, self._n_samples, self._last_slots, self._slot_bits)
        scores = np.append(self._trees.tables.scores, np.int32(NO_SCORE))  # an empty table is read
        return predictor.Predictor(
            *(nodes, roots, self._depth, tops, self._sources, self._slots, self._slot_bits),
            *(self._last_slots, self._table_splits, self._score_slots, scores, table, weights),
        )


def _survey(trees: AnyTrees, n_features: int) -> tuple[NDArray[np.uint8], int, NDArray[np.int64]]:
    """What `mark_features` finds, and the tree, table and feature of each split by a table."""
    marks = np.zeros((flatten.N_KINDS_OF_SLOT, n_features + 1), np.uint8)
    n_by_table, n_earlier, uses = 0, 0, [np.empty((3, 0), np.int64)]
    if isinstance(trees, PackedTrees) and not trees.has_column("table"):
        for tests in trees.column_parts("test"):  # quicker than unpacking, which checks them later
            flatten.mark_tests(tests, marks[0])
        return marks, 0, uses[0]
    for run in each_slice(trees):
        n_by_table += flatten.mark_features(run.nodes, marks)
        if len(trees.tables):
            splits = np.flatnonzero(run.nodes["table"] > 0)
            owners = n_earlier + np.searchsorted(run.offsets, splits, "right") - 1
            uses.append(
                np.array([owners, run.nodes["table"][splits], run.nodes["feature"][splits]])
            )
        n_earlier += len(run)
    return marks, n_by_table, np.hstack(uses)


def _assign_score_slots(
    trees: AnyTrees, uses: NDArray[np.int64], n_features: int
) -> tuple[Indices, NDArray[np.void]]:
    """The slot of each split by a table, and each tree's slots; or none, if they would not pay.

    In place of its code slot, a slot has its feature, or -1 if the tree does not use it.
    """
    nothing = np.empty(0, np.int32), np.empty((len(trees), 0), flatten.SCORE_SLOT)
    if not len(trees.tables) or n_features > MAX_FEATURES_FOR_SCORES:
        return nothing
    shape = len(trees), len(trees.tables) + 1, n_features
    distinct, inverse = np.unique(np.ravel_multi_index(tuple(uses), shape), return_inverse=True)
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
