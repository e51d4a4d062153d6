"""Prediction from layouts derived from the trees. They are immutable, so threads may share them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from cyboost._data.sparse import set_index_dtypes
from cyboost._kernels import layout, median, predict
from cyboost._model.paths import each_tree, leaves_of, useful_threads
from cyboost._model.stump_tables import are_stumps, as_tables
from cyboost._model.trees import NO_CHILD, Trees
from cyboost._threads import Workers, lone_checkpoint
from cyboost._types import Floats, Matrix

NARROW_BITS = 31
# With more rows and features than this, a lone tree reads too few cells to repay making keys.
DIRECT_WALK_SIZE = 100


def _build_engine(
    trees: Trees, codes: NDArray[np.int64], table: Floats, weights: Floats | None, X: Matrix
) -> predict.Engine:
    """Lay the trees out for matrices like X: in 8 bytes a node if all fits, otherwise in 16."""
    used = np.zeros(X.shape[1] + 1, np.uint8)
    layout.mark_features(trees.nodes, used)
    features = np.flatnonzero(used[1:]).astype(np.int32)
    slots = np.zeros(X.shape[1], np.int32)
    slots[features] = np.arange(1, len(features) + 1)
    slot_bits = len(features).bit_length() + 1
    link_bits = slot_bits + int(np.diff(trees.offsets).max()).bit_length()
    code_bits = (len(trees.nodes) + table.shape[1]).bit_length()
    is_narrow = X.dtype == np.float32 and max(link_bits, code_bits) <= NARROW_BITS
    nodes = np.empty((len(trees.nodes), 2), np.int32 if is_narrow else np.int64)
    roots = np.ascontiguousarray(trees.offsets)
    crowns, crown_starts = layout.lay_out(trees.nodes, roots, codes, slots, slot_bits, nodes)
    return predict.Engine(
        nodes, roots, crowns, crown_starts, features, slots, slot_bits, table, weights
    )


class _Predictor(ABC):
    """Builds its engine from the first matrix, whose precision decides that of the thresholds."""

    def __init__(self, trees: Trees, leaf_values: Floats) -> None:
        self._trees = trees
        self._leaf_values = leaf_values
        self._width = leaf_values.shape[1]
        self._engines: dict[object, predict.Engine] = {}

    @abstractmethod
    def _build(self, X: Matrix) -> predict.Engine: ...

    def _run(self, X: Matrix, n_threads: int) -> Floats:
        if isinstance(X, csc_array):
            X = set_index_dtypes(X.tocsr())
        engine = self._engines.get(X.dtype)
        if engine is None:
            engine = self._engines[X.dtype] = self._build(X)
        n_rows = X.shape[0]
        out = np.zeros((n_rows, self._width))
        if n_threads == 1 or (n_threads := useful_threads(self._trees, n_rows, n_threads)) == 1:
            engine.run(X, out, lone_checkpoint, 0, n_rows)
            return out
        with Workers(n_threads) as workers:
            workers.share(partial(engine.run, X, out, workers.checkpoint), n_rows)
        return out

    def _tree_outputs(self, X: Matrix) -> Iterator[Floats]:
        for root, nodes in zip(self._trees.offsets, each_tree(self._trees), strict=False):
            yield self._leaf_values[root : root + len(nodes)].take(leaves_of(nodes, X), axis=0)


class LeafSum(_Predictor):
    """The sum over the trees of `leaf_values` (nodes, width) at each row's leaf.

    The sum is in tree order, unless `regroup` allows stumps to be summed feature by feature.
    """

    def __init__(self, trees: Trees, leaf_values: Floats, *, regroup: bool = False) -> None:
        super().__init__(trees, leaf_values)
        self._regroup = regroup
        self._is_one_tree = len(trees) == 1

    def _build(self, X: Matrix) -> predict.Engine:
        trees, values = self._trees, self._leaf_values
        if self._regroup and are_stumps(trees):
            trees, values = as_tables(trees, values)
        codes, table = layout.tabulate(trees.nodes, values)
        return _build_engine(trees, codes, table, None, X)

    def predict(self, X: Matrix, n_threads: int = 1) -> Floats:
        """The sums (rows, width), in a new array."""
        if self._is_one_tree and min(X.shape) > DIRECT_WALK_SIZE:
            return next(self.staged(X))
        return self._run(X, n_threads)

    def staged(self, X: Matrix) -> Iterator[Floats]:
        """Yield the sum after each tree, each in a new array."""
        total = np.zeros((X.shape[0], self._width))
        for output in self._tree_outputs(X):
            total += output
            output[:] = total
            yield output


class LeafMedian(_Predictor):
    """The weighted median over regression trees of the value at each row's leaf."""

    def __init__(self, trees: Trees, tree_weights: Floats) -> None:
        super().__init__(trees, trees.values[:, 0])
        self._weights = np.array(tree_weights[: len(trees)], np.float64)

    def _build(self, X: Matrix) -> predict.Engine:
        is_leaf = self._trees.nodes["left"] == NO_CHILD
        table, ranks = np.unique(self._leaf_values[is_leaf, 0], return_inverse=True)
        return _build_engine(self._trees, ranks.astype(np.int64), table[:, None], self._weights, X)

    def predict(self, X: Matrix, n_threads: int = 1) -> Floats:
        return self._run(X, n_threads).ravel()

    def staged(self, X: Matrix) -> Iterator[Floats]:
        """Yield the median after each tree."""
        outputs = (output.ravel() for output in self._tree_outputs(X))
        return median.staged_medians(outputs, self._weights)
