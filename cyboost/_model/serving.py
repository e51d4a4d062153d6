"""Prediction from layouts derived from the trees. They are immutable, so threads may share them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from cyboost._data.schema import Schema
from cyboost._data.sparse import set_index_dtypes
from cyboost._kernels.predict import flatten, predictor, weighted_median
from cyboost._model.early_exit import counting_pays, sum_until_decided
from cyboost._model.flat_trees import PredictorBuilder
from cyboost._model.means import LeafValues, OwnValues
from cyboost._model.packed_trees import AnyTrees, PackedTrees, unpack
from cyboost._model.paths import (
    each_run,
    each_slice,
    leaves_of,
    steps_per_row,
    take_run,
    useful_threads,
)
from cyboost._model.sparse_sum import SparseTable, table_is_too_large, table_may_be_too_large
from cyboost._model.sparse_values import SparseValues
from cyboost._model.stump_tables import are_stumps, as_tables
from cyboost._model.trees import NO_CHILD, Trees
from cyboost._threads import Workers, lone_checkpoint
from cyboost._types import Floats, Matrix

# A block's leaves take 8 bytes each. Within that, more rows keep a tree longer in the cache.
LEAVES_PER_BLOCK = 1 << 21
# With more rows and features than this, a lone tree reads too few cells to repay making keys.
DIRECT_WALK_SIZE = 100


def may_serve_unflattened(trees: PackedTrees) -> bool:
    """Whether `LeafSum` might do better with all the nodes than with flat trees."""
    width = trees.n_outputs * trees.n_classes
    return len(trees) == 1 or (trees.drops_zeros and table_may_be_too_large(width))


def no_rows_of(schema: Schema) -> Matrix:
    """A matrix like those that the schema encodes."""
    return np.empty((0, schema.n_features), np.float64 if schema.wide.any() else np.float32)


def by_row(X: Matrix) -> Matrix:
    """X as the engines read it."""
    return set_index_dtypes(X.tocsr()) if isinstance(X, csc_array) else X


class _Layout(ABC):
    """Builds its engine from the first matrix, whose precision decides that of the thresholds."""

    def __init__(self, trees: AnyTrees) -> None:
        self.trees = trees
        self._predictors: dict[object, predictor.Predictor] = {}

    @abstractmethod
    def _build(self, X: Matrix) -> predictor.Predictor: ...

    def predictor_for(self, X: Matrix) -> predictor.Predictor:
        flat = self._predictors.get(X.dtype)
        if flat is None:
            flat = self._predictors[X.dtype] = self._build(X)
        return flat


class LeafFinder(_Layout):
    """Each row's leaf in each tree, counted from that tree's root."""

    def _build(self, X: Matrix) -> predictor.Predictor:
        builder = PredictorBuilder(self.trees, 1, X)
        for run in each_slice(self.trees):
            leaves = np.flatnonzero(run.nodes["left"] == NO_CHILD)
            builder.add(run, leaves - np.repeat(run.offsets[:-1], (np.diff(run.offsets) + 1) // 2))
        return builder.finish(np.empty((0, 1)))

    def find(self, X: Matrix, n_threads: int = 1) -> NDArray[np.intp]:
        """With shape (trees, rows)."""
        X = by_row(X)
        flat, leaves = self.predictor_for(X), np.empty((len(self.trees), X.shape[0]), np.intp)

        def fill(start: int, stop: int) -> None:
            flat.find_codes(X, leaves[:, start:stop], workers.checkpoint, start)

        with Workers(useful_threads(X.shape[0] * steps_per_row(self.trees), n_threads)) as workers:
            workers.map_slices(fill, X.shape[0])
        return leaves

    def for_each_block(
        self,
        X: Matrix,
        n_threads: int,
        use: Callable[[slice, NDArray[np.intp], Callable[[], None]], None],
    ) -> None:
        """Call `use(rows, their leaves, checkpoint)` on blocks of rows, in bounded memory."""
        X = by_row(X)
        flat, n_rows, n_trees = self.predictor_for(X), X.shape[0], len(self.trees)
        step = max(min(LEAVES_PER_BLOCK // n_trees, -(-n_rows // n_threads)), 1)

        def visit(start: int) -> None:
            stop = min(start + step, n_rows)
            leaves = np.empty((n_trees, stop - start), np.intp)
            flat.find_codes(X, leaves, workers.checkpoint, start)
            use(slice(start, stop), leaves, workers.checkpoint)

        with Workers(n_threads) as workers:
            list(workers.map(visit, range(0, n_rows, step)))


class FlatModel:
    """Predicts (rows, width) from the flat trees alone."""

    def __init__(self, flat: predictor.Predictor, trees: AnyTrees, width: int) -> None:
        self.predictor, self.width = flat, width
        self._n_trees, self._steps_per_row = len(trees), steps_per_row(trees)

    def predict(self, X: Matrix, n_threads: int = 1, until_decided: bool = False) -> Floats:
        X, n_rows = by_row(X), X.shape[0]
        run: Callable[..., None] = self.predictor.run
        if until_decided and counting_pays(X, self._n_trees):
            run = partial(sum_until_decided, self._n_trees, self.predictor)
        out = np.zeros((n_rows, self.width))
        if (n_threads := useful_threads(n_rows * self._steps_per_row, n_threads)) == 1:
            run(X, out, lone_checkpoint, 0, n_rows)
            return out
        with Workers(n_threads) as workers:
            workers.map_slices(partial(run, X, out, workers.checkpoint), n_rows)
        return out


class _Predictor(_Layout):
    def __init__(self, trees: AnyTrees, leaf_values: LeafValues) -> None:
        super().__init__(trees)
        self._leaf_values = leaf_values
        self.width = leaf_values.shape[1]

    def _flat_for(self, X: Matrix) -> FlatModel:
        return FlatModel(self.predictor_for(X), self.trees, self.width)

    def _tree_outputs(self, X: Matrix) -> Iterator[Floats]:
        for index in range(len(self.trees)):
            tree, values = take_run(self.trees, self._leaf_values, index, index + 1)
            yield values.take(leaves_of(tree, X), axis=0)


class LeafSum(_Predictor):
    """The sum over the trees of `leaf_values` (nodes, width) at each row's leaf.

    The sum is in tree order, unless `regroup` allows stumps to be summed feature by feature.
    """

    def __init__(self, trees: AnyTrees, leaf_values: LeafValues, *, regroup: bool = False) -> None:
        super().__init__(trees, leaf_values)
        self._regroup = regroup
        self._n_trees = len(trees)

    def _build(self, X: Matrix) -> predictor.Predictor:
        trees, values = self.trees, self._leaf_values
        if self._regroup and are_stumps(whole := unpack(trees)):
            assert not isinstance(values, OwnValues)
            trees, values = as_tables(whole, values[:])
        builder = PredictorBuilder(trees, self.width, X)
        tables, n_rows = [flatten.start_table(self.width)], 0
        for run, own_values in each_run(trees, values):
            codes, rows = flatten.tabulate(run.nodes, own_values, n_rows)
            builder.add(run, codes)
            tables.append(rows if 2 * len(rows) > len(codes) else rows.copy())  # frees the rest
            n_rows += len(rows)
        return builder.finish(np.concatenate(tables))

    @cached_property
    def _sparse_server(self) -> tuple[LeafFinder, SparseTable] | None:
        """What serves in place of an engine, if that would need too large a table."""
        values = self._leaf_values
        if not isinstance(values, SparseValues):
            return None
        if not table_is_too_large(trees := unpack(self.trees), values):
            return None
        return LeafFinder(trees), SparseTable(trees, values)

    def predict(self, X: Matrix, n_threads: int = 1, until_decided: bool = False) -> Floats:
        """The sums (rows, width), in a new array.

        If the values lie between 0 and 1, a row may be summed only `until_decided`: until the
        remaining trees could not change which column leads.
        """
        if self._n_trees == 1 and min(X.shape) > DIRECT_WALK_SIZE and not isinstance(X, csr_array):
            return next(self.staged(X))
        if self._sparse_server is not None:
            (finder, table), out = self._sparse_server, np.empty((X.shape[0], self.width))
            finder.for_each_block(X, n_threads, partial(table.add_up, out))
            return out
        return self._flat_for(X).predict(X, n_threads, until_decided)

    def ready_for(self, X: Matrix) -> "FlatModel | LeafSum":
        """What predicts any rows like these as this does: without the trees, if it can."""
        if self._n_trees == 1 and X.shape[1] > DIRECT_WALK_SIZE:
            return self
        return self if self._sparse_server else self._flat_for(X)

    def staged(self, X: Matrix) -> Iterator[Floats]:
        """Yield the sum after each tree, each in a new array."""
        total = np.zeros((X.shape[0], self.width))
        for output in self._tree_outputs(X):
            total += output
            output[:] = total
            yield output


class LeafMedian(_Predictor):
    """The weighted median over regression trees of the value at each row's leaf."""

    def __init__(self, trees: Trees, tree_weights: Floats) -> None:
        super().__init__(trees, trees.values[:, 0])
        self._weights = np.array(tree_weights[: len(trees)], np.float64)

    def _build(self, X: Matrix) -> predictor.Predictor:
        trees = unpack(self.trees)
        is_leaf = trees.nodes["left"] == NO_CHILD
        table, ranks = np.unique(trees.values[is_leaf, 0, 0], return_inverse=True)
        builder = PredictorBuilder(trees, 1, X)
        builder.add(trees, ranks.astype(np.int64))
        return builder.finish(table[:, None], self._weights)

    def predict(self, X: Matrix, n_threads: int = 1) -> Floats:
        return self._flat_for(X).predict(X, n_threads).ravel()

    def ready_for(self, X: Matrix) -> FlatModel:
        return self._flat_for(X)

    def staged(self, X: Matrix) -> Iterator[Floats]:
        """Yield the median after each tree."""
        outputs = (output.ravel() for output in self._tree_outputs(X))
        return weighted_median.staged_medians(outputs, self._weights)
