"""Sort the columns once, then grow any number of trees on them."""

import math
import threading
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from cyboost._data.targets import Target
from cyboost._kernels.data import rank_encode
from cyboost._kernels.tree import builder
from cyboost._model.trees import NODE, Trees
from cyboost._threads import Workers
from cyboost._training.pruning import prune
from cyboost._types import Floats, Indices, Matrix

UNUSED: Indices = np.empty(0, np.int32)
MIN_CELLS_FOR_TIGHT_ROWS = 2_000_000
FEATURES_PER_HAND = 8  # they are screened together
# A tree on fewer cells has hardly a node that is worth sharing.
MIN_CELLS_FOR_THREADS = 100_000


@dataclass(frozen=True)
class Rules:
    """A tree's parameters, with fractions resolved to numbers of rows and features."""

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


def rank_dense(X: Matrix, workers: Workers) -> tuple[Indices, Indices]:
    """Each value's rank in its column, with shape (features, rows), and the columns' ranges."""
    ranks, fields = np.empty(X.shape[::-1], np.int32), rank_encode.new_fields(X.shape[1])
    workers.share(partial(rank_encode.rank_dense, X, ranks, fields, workers.checkpoint), X.shape[1])
    return ranks, fields


def make_keys(X: Matrix, rules: Rules, workers: Workers) -> tuple[Indices, Indices]:
    """The ranks as the kernel reads them, and what it must know of each column.

    That is where its field lies in a packed row or, if X is sparse, the rank of zero.
    """
    if isinstance(X, np.ndarray):
        ranks, fields = rank_dense(X, workers)
        # Tight rows take less fetching, but can be read only one feature at a time.
        tight = X.size >= MIN_CELLS_FOR_TIGHT_ROWS and X.shape[1] > 3 * rules.max_features
        packed = rank_encode.lay_out(fields, len(X), tight)
        workers.share(partial(rank_encode.pack, ranks, fields, packed, workers.checkpoint), len(X))
        return packed, fields.ravel()
    keys, zero_keys = np.empty(X.nnz, np.int32), np.empty(X.shape[1], np.int32)
    workers.share(
        partial(rank_encode.rank_sparse, X, keys, zero_keys, workers.checkpoint), X.shape[1]
    )
    return keys, zero_keys


def _ranking_pays(X: Matrix, rules: Rules, n_trees: float) -> bool:
    """Not if the trees, level by level, will look at less of a dense X than ranking does."""
    n_levels = min(rules.max_depth or math.inf, math.log2(X.shape[0] + 1))
    return not isinstance(X, np.ndarray) or n_trees * n_levels * rules.max_features > X.shape[1]


def _useful_hands(X: Matrix, rules: Rules) -> int:
    is_shared = isinstance(X, np.ndarray) and rules.splitter == "best"
    if not is_shared or X.shape[0] * rules.max_features < MIN_CELLS_FOR_THREADS:
        return 1
    return math.ceil(rules.max_features / FEATURES_PER_HAND)


class Grower:
    """Grows trees on one training set, from any number of threads at once.

    Without `screened` every feature of every node is sorted and scanned, to the same result. If
    the trees will be grown `one_at_a_time`, the workers share the features of their large nodes.
    """

    def __init__(
        self,
        X: Matrix,
        target: Target,
        rules: Rules,
        workers: Workers,
        n_trees: float = math.inf,
        screened: bool = True,
        one_at_a_time: bool = False,
    ) -> None:
        keys = columns = y_ranks = UNUSED
        if rules.splitter == "best":
            if _ranking_pays(X, rules, n_trees):
                keys, columns = make_keys(X, rules, workers)
        elif isinstance(X, np.ndarray):
            X = np.ascontiguousarray(X)  # small nodes read whole rows
            columns = np.zeros(X.shape[1], np.int32)
            if np.isnan(X.max()):  # which is far quicker than by column
                columns[np.isnan(X.max(axis=0))] = 1
        if rules.criterion == "absolute_error":
            y_ranks = rank_dense(target.values, workers)[0].ravel()
        n_classes = max(target.n_classes or [0])
        monotonic = np.empty(0, np.int8)
        if rules.monotonic_cst is not None:
            # The kernel constrains the first class's share; users mean the second's.
            monotonic = rules.monotonic_cst * np.int8(-1 if n_classes else 1)
        self.board = workers.crew(_useful_hands(X, rules)) if one_at_a_time else None
        self._make_kernel = partial(
            builder.TreeGrower,
            *(X, keys, columns, target.values, y_ranks, n_classes, rules, monotonic),
            *(NODE, workers.checkpoint, screened, self.board),
        )
        self._n_rows = X.shape[0]
        self._checkpoint = workers.checkpoint
        self._ccp_alpha = rules.ccp_alpha
        self._per_thread = threading.local()

    def grow(
        self, weights: Floats | None, stream_seed: int, repeats: bool = False, keep: bool = True
    ) -> Trees:
        """One tree on the rows of positive weight. With `repeats`, a weight is a count of rows.

        Unless it is to `keep`, this thread's next tree overwrites it.
        """
        if not hasattr(self._per_thread, "kernel"):
            self._per_thread.kernel = self._make_kernel()
        weights = np.ones(self._n_rows) if weights is None else np.ascontiguousarray(weights, float)
        tree = Trees.single(*self._per_thread.kernel.grow(weights, stream_seed, repeats, keep))
        return prune(tree, self._ccp_alpha, self._checkpoint) if self._ccp_alpha else tree

    def work_done(self) -> dict[str, int]:
        """Counts of the work that went into this thread's trees, and of the paths that it took."""
        counts: dict[str, int] = self._per_thread.kernel.work_done()
        return counts
