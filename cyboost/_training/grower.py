"""Grow any number of trees on one X."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeGuard

import numpy as np
from numpy.typing import NDArray

from cyboost._data.targets import Target
from cyboost._kernels.tree import builder
from cyboost._model.paths import leaves_of
from cyboost._model.trees import NODE, Trees
from cyboost._threads import Workers
from cyboost._training.nominal import LevelEncoder, NominalColumns
from cyboost._training.pruning import prune
from cyboost._training.ranking import (
    RankedMatrix,
    RewritableMatrix,
    bin_matrix,
    borrow_values,
    matrix_for_random_thresholds,
    rank_columns,
    rank_matrix,
)
from cyboost._types import Floats, Indices, Matrix

MIN_CELLS_FOR_TIGHT_ROWS = 2_000_000
MIN_BORROWED_COLUMNS = 64
ROWS_SAMPLED_FOR_TIES = 64
MAX_BORROWED_TIES = 0.05
FEATURES_PER_THREAD = 8  # they are bounded together
ROWS_PER_THREAD = 16_000
# A tree on fewer cells has hardly a node that is worth sharing.
MIN_CELLS_FOR_THREADS = 100_000
MIN_ROWS_FOR_LASTING_BINS = 250
LASTING_FEATURES_PER_ROW = 4  # each so many need one more, as a wide histogram outgrows the cache
MAX_LEVELS_FOR_LASTING_BINS = 10
MAX_CLASSES_FOR_LASTING_BINS = 32


@dataclass(frozen=True)
class Rules:
    """A tree's parameters, with synonyms resolved, and fractions as counts that fit an int32."""

    criterion: str
    splitter: str
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    max_features: int
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: NDArray[np.int8] | None


def _ranking_pays(X: Matrix, rules: Rules, n_trees: float) -> bool:
    """Not if the trees, level by level, will look at less of a dense X than ranking does."""
    n_levels = min(rules.max_depth or math.inf, math.log2(X.shape[0] + 1))
    return not isinstance(X, np.ndarray) or n_trees * n_levels * rules.max_features > X.shape[1]


def _is_as_good_as_packed(X: Matrix) -> TypeGuard[NDArray[np.float32]]:
    """Long rows of floats are, if these seldom tie: two rows then show that a feature varies."""
    if not (isinstance(X, np.ndarray) and X.dtype == np.float32 and X.flags.c_contiguous):
        return False
    sample = X[:: max(len(X) // ROWS_SAMPLED_FOR_TIES, 1)]
    n_differences = np.count_nonzero((sample[1:] < sample[:-1]) | (sample[1:] > sample[:-1]))
    is_distinct = n_differences >= (1 - MAX_BORROWED_TIES) * sample[1:].size
    return bool(X.shape[1] >= MIN_BORROWED_COLUMNS and is_distinct)


def lasting_bins_pay(X: Matrix, rules: Rules) -> bool:
    """For many trees, if their time goes into large nodes that look at most of the features."""
    n_levels = min(rules.max_depth or math.inf, math.log2(rules.max_leaf_nodes or X.shape[0]))
    return (
        X.shape[0] >= MIN_ROWS_FOR_LASTING_BINS + X.shape[1] // LASTING_FEATURES_PER_ROW
        and n_levels <= MAX_LEVELS_FOR_LASTING_BINS
        and 3 * rules.max_features >= 2 * X.shape[1]
    )


def _can_use_lasting_bins(X: Matrix, target: Target, rules: Rules) -> bool:
    return (
        isinstance(X, np.ndarray)
        and rules.splitter == "best"
        and rules.criterion != "absolute_error"
        and target.values.shape[1] == 1
        and max(target.n_classes or [0]) <= MAX_CLASSES_FOR_LASTING_BINS
    )


def prepare_matrix(
    X: Matrix, rules: Rules, workers: Workers, n_trees: float, rewritten: Mapping[int, int] = {}
) -> RankedMatrix:
    """Return X in the form in which these trees will read it fastest."""
    draws_few = X.shape[1] > 3 * rules.max_features  # or else features are read side by side
    if rules.splitter == "random" and draws_few and not rewritten and _is_as_good_as_packed(X):
        return borrow_values(X)
    if not _ranking_pays(X, rules, n_trees):
        return RankedMatrix(X)
    if rules.splitter == "random":
        return matrix_for_random_thresholds(X, workers, rewritten)
    # Tight rows take less fetching, but can be read only one feature at a time.
    n_cells = math.prod(X.shape)
    tight = n_cells >= MIN_CELLS_FOR_TIGHT_ROWS and draws_few
    return rank_matrix(X, workers, tight, rewritten)


def _useful_threads(X: Matrix, rules: Rules) -> int:
    """The number of threads that can share the nodes of one tree."""
    has_bins = isinstance(X, np.ndarray) and rules.splitter == "best"
    if not has_bins or X.shape[0] * rules.max_features < MIN_CELLS_FOR_THREADS:
        return 1
    return max(math.ceil(rules.max_features / FEATURES_PER_THREAD), X.shape[0] // ROWS_PER_THREAD)


class Grower:
    """Grows trees on one X, from any number of threads at once.

    If the trees will be grown `one_at_a_time`, the workers share their large nodes. For many
    shallow trees, `lasting_bins` save time. An `exhaustive` search evaluates every split, and is
    for tests. None of these changes a tree.
    With `nominal` features, X and the trees are those of nominal.py's wider matrix.
    """

    def __init__(
        self,
        X: Matrix,
        target: Target,
        rules: Rules,
        workers: Workers,
        n_trees: float = math.inf,
        *,
        nominal: NominalColumns | None = None,
        one_at_a_time: bool = False,
        lasting_bins: bool = False,
        exhaustive: bool = False,
    ) -> None:
        self._rules, self._workers, self._X = rules, workers, X
        if lasting_bins and _can_use_lasting_bins(X, target, rules):
            self._matrix = bin_matrix(X, workers, max(*target.n_classes or [2], 2))
        else:  # only ranked columns are searched by sets
            self._matrix = self._prepare_matrix(n_trees if nominal is None else math.inf)
        self._target = self.prepare_target(target)
        monotonic = rules.monotonic_cst
        if monotonic is not None:
            # The kernel constrains the first class's probability; users mean the second's.
            monotonic = monotonic * np.int8(-1 if target.n_classes else 1)
            monotonic = np.pad(monotonic, (0, X.shape[1] - len(monotonic)))
        self.pool_state = workers.spin_pool(_useful_threads(X, rules)) if one_at_a_time else None
        self._new_builder = partial(
            builder.TreeBuilder,
            like=self._target,
            rules=rules,
            monotonic=monotonic,
            nominal=nominal,
            node_dtype=NODE,
            checkpoint=workers.checkpoint,
            pool_state=self.pool_state,
            exhaustive=exhaustive,
        )
        self._per_thread = threading.local()

    def prepare_target(self, target: Target, copy: bool = True) -> builder.TreeTarget:
        """Return a snapshot of a target, which any number of trees can be grown on.

        Without a `copy`, its values must stay as they are until those trees have been grown.
        """
        y_ranks = None
        if self._rules.criterion == "absolute_error":
            y_ranks = rank_columns(target.values, self._workers)[0]
        return builder.TreeTarget(target.values, max(target.n_classes or [0]), y_ranks, copy)

    def grow(
        self,
        weights: Floats | None,
        stream_seed: int,
        repeats: bool = False,
        keep: bool = True,
        *,
        target: builder.TreeTarget | None = None,
        rows: Indices | None = None,
    ) -> Trees:
        """Return one tree on the rows of positive weight. With `repeats`, a weight counts rows.

        A `target` replaces the grower's own for this tree. Given `rows`, which must ascend, no
        other row is read. Unless the tree is to `keep`, this thread's next one overwrites it.
        """
        weights = None if weights is None else np.ascontiguousarray(weights, float)
        rows = None if rows is None else np.ascontiguousarray(rows, np.int32)
        arrays = self._builder().grow(
            target or self._target, rows, weights, stream_seed, repeats, keep
        )
        tree, alpha = Trees.single(*arrays), self._rules.ccp_alpha
        return prune(tree, alpha, self._workers.checkpoint) if alpha else tree

    def training_leaves(self, tree: Trees, out: Indices | None = None) -> Indices:
        """Return each row's leaf in this thread's last tree, or -1 if it was not grown on it."""
        leaves = np.empty(self._X.shape[0], np.int32) if out is None else out
        self._builder().last_leaves(leaves)
        if self._rules.ccp_alpha:  # pruning has merged and renumbered them
            return np.where(leaves < 0, leaves, leaves_of(tree, self._X))
        return leaves

    def work_done(self) -> dict[str, int]:
        """Return counts of the work that went into this thread's trees, and of the paths taken."""
        return self._builder().work_done()

    def _prepare_matrix(self, n_trees: float) -> RankedMatrix:
        return prepare_matrix(self._X, self._rules, self._workers, n_trees)

    def _builder(self) -> builder.TreeBuilder:
        if not hasattr(self._per_thread, "builder"):
            self._per_thread.builder = self._new_builder(self._matrix)
        own: builder.TreeBuilder = self._per_thread.builder
        return own


class ScoringGrower(Grower):
    """Grows trees that each score the levels anew, so that no other row's target reaches them."""

    def __init__(self, encoder: LevelEncoder, target: Target, rules: Rules, workers: Workers):
        self._encoder, self._rewritten = encoder, encoder.highest_values()
        super().__init__(encoder.widen(), target, rules, workers, nominal=encoder.columns)

    def score_and_grow(self, weights: Floats | None, stream_seed: int, keep: bool = True) -> Trees:
        """Like `grow`, but the tree is one on the encoder's own X."""
        if not hasattr(self._per_thread, "builder"):
            self._per_thread.matrix = RewritableMatrix(self._matrix, self._rewritten)
            self._per_thread.builder = self._new_builder(self._per_thread.matrix.ranked)
        tables = self._encoder.encode(self._per_thread.matrix.values, weights, stream_seed)
        self._per_thread.matrix.update_ranks()
        return self._encoder.translate(self.grow(weights, stream_seed, keep=keep), tables)

    def _prepare_matrix(self, n_trees: float) -> RankedMatrix:
        return prepare_matrix(self._X, self._rules, self._workers, n_trees, self._rewritten)
