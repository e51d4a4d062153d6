"""How trees see nominal features while they grow.

A feature is a column of codes, which nodes also split by sets if it has few enough levels. One of
many levels gets further columns, after those of X, with the scores of level_scores.pyx. Trees are
grown on that wider matrix, and then translated into splits by tables on X itself.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from cyboost._data.schema import Schema
from cyboost._data.targets import Target
from cyboost._data.training_set import TrainingSet
from cyboost._kernels.data import level_scores
from cyboost._model.level_tables import BY_VALUE, MAX_SET_LEVELS, LevelTables
from cyboost._model.paths import leaves_of
from cyboost._model.trees import Trees, copy_nodes
from cyboost._types import Floats, Indices, Matrix, PoolState

MAX_SCORES = 6  # of one feature, however many classes or outputs there are
NO_COLUMN = -1


def count_levels(schema: Schema) -> Indices | None:
    """By feature, with 0 for those that are not nominal. None if no feature is.

    A column of ids has many levels, however few of them were kept.
    """
    if not schema.nominal:
        return None
    n_levels = np.zeros(schema.n_features, np.int32)
    for feature, column in schema.nominal.items():
        n_levels[feature] = max(len(column.levels), column.has_ids * (MAX_SET_LEVELS + 1))
    return n_levels


class NominalColumns(NamedTuple):
    """What the tree builder needs to know of the wider matrix. Arrays are by column."""

    n_features: int  # the first columns, from which a node draws
    n_levels: Indices  # of the column's feature; 0 if that is not nominal
    next_columns: Indices  # another one of the same feature, or NO_COLUMN
    # Whether a level that a split has not seen goes either way by lot, as the rows did. Over many
    # trees that averages the feature out. If not, it goes with the majority.
    by_lot: bool
    groups: Indices | None = None  # by row
    group_sizes: NDArray[np.intp] | None = None


class LevelEncoder:
    """Scores the levels of one X. `n_levels` is by feature, and 0 for those that are not nominal.

    A search that has no `sets` gets scores for few levels too. A forest `orders_ids` at random for
    each tree: a split on them then takes up noise that another feature would have been made to fit.
    """

    def __init__(
        self,
        X: Matrix,
        target: Target,
        n_levels: Indices,
        groups: Indices | None = None,
        *,
        sets: bool = True,
        by_lot: bool = True,
        orders_ids: bool = False,
    ) -> None:
        self._groups, self._orders_ids = groups, orders_ids
        self._X, n_features = X, X.shape[1]
        self._scored = np.flatnonzero(
            n_levels > (level_scores.MAX_FEW_LEVELS if sets else 2)
        ).astype(np.int32)
        self._n_levels = n_levels[self._scored]
        self._targets = _project(target) if len(self._scored) else np.empty((0, 0))
        self._codes = np.empty((len(self._scored), X.shape[0]), np.int32)
        for codes, feature in zip(self._codes, self._scored, strict=True):
            codes[:] = np.nan_to_num(X[:, feature], nan=-1)
        owners = np.repeat(self._scored, len(self._targets))
        self._features = np.concatenate([np.arange(n_features), owners], dtype=np.int32)
        self._starts = np.cumsum([0, *n_levels[owners]], dtype=np.int64)
        next_columns = np.full(len(self._features), NO_COLUMN, np.int32)
        for column in reversed(range(n_features, len(self._features))):
            feature = self._features[column]
            next_columns[column], next_columns[feature] = next_columns[feature], column
        sizes = None if groups is None else np.bincount(groups)
        self.columns = NominalColumns(
            n_features, n_levels[self._features], next_columns, by_lot, groups, sizes
        )

    @property
    def has_scores(self) -> bool:
        return bool(len(self._scored))

    def highest_values(self) -> dict[int, int]:
        """For each column that `encode` writes: its values are NaN, or integers from 0 to this."""
        scores = range(self.columns.n_features, len(self._features))
        codes = zip(
            self._scored.tolist(), (self._n_levels + level_scores.MAX_SCORE).tolist(), strict=True
        )
        return dict(codes) | dict.fromkeys(scores, level_scores.MAX_SCORE)

    def widen(self) -> NDArray[Any]:
        """X with room for the scores."""
        wider = np.zeros((self._X.shape[0], len(self._features)), self._X.dtype, order="F")
        wider[:, : self._X.shape[1]] = self._X
        return wider

    def encode(self, wider: NDArray[Any], weights: Floats | None, seed: int) -> LevelTables:
        """Score the levels from the rows of positive weight, and write those rows of `wider`."""
        weights = np.ones(len(wider)) if weights is None else np.ascontiguousarray(weights, float)
        scores = np.empty(self._starts[-1], np.int32)
        nominal = self._codes, self._scored, self._n_levels
        level_scores.score_levels(
            *nominal, self._targets, weights, self._groups, seed, self._orders_ids, wider, scores
        )
        return LevelTables(scores, self._starts)

    def translate(self, tree: Trees, tables: LevelTables) -> Trees:
        """Turn a tree on the wider matrix into one on X. Its nodes are changed in place."""
        columns = tree.nodes["feature"]
        scored = np.flatnonzero(columns >= self.columns.n_features)
        own = columns[scored]
        tree.nodes["table"][scored] = own - (self.columns.n_features - 1)
        columns[scored] = self._features[own]
        return Trees(tree.nodes, tree.stored_values, tree.offsets, tables)

    def translate_back(self, tree: Trees, tables: LevelTables) -> Trees | None:
        """A copy of the tree for the wider matrix, or None if it splits by other tables."""
        nodes = copy_nodes(tree.nodes)
        scored = np.flatnonzero(nodes["table"] > 0)
        numbers = nodes["table"][scored]
        if tree.tables is not tables:  # joining and saving number them anew
            theirs, firsts, places = np.unique(numbers, return_index=True, return_inverse=True)
            pairs = zip(
                map(tree.tables.table, theirs), nodes["feature"][scored[firsts]], strict=True
            )
            found = [self._find_table(tables, *pair) for pair in pairs]
            if None in found:
                return None
            numbers = np.array(found, np.int32)[places]
        nodes["feature"][scored] = numbers + (self.columns.n_features - 1)
        nodes["table"][scored] = BY_VALUE
        return Trees(nodes, tree.stored_values, tree.offsets)

    def _find_table(self, tables: LevelTables, scores: Indices, feature: int) -> int | None:
        numbers = 1 + np.flatnonzero(self._features[self.columns.n_features :] == feature)
        return next((n for n in numbers.tolist() if np.array_equal(tables.table(n), scores)), None)


class Encoding:
    """X with one set of scores, as a lone tree sees it, or all the rounds of boosting."""

    def __init__(
        self, X: Matrix, encoder: LevelEncoder | None, weights: Floats | None, seed: int
    ) -> None:
        self.X = self._plain = X
        self.columns = None if encoder is None else encoder.columns
        self._encoder = encoder if encoder and encoder.has_scores else None
        if self._encoder is not None:
            self.X = self._encoder.widen()
            self._tables = self._encoder.encode(self.X, weights, seed)

    def translate(self, tree: Trees) -> Trees:
        """From the tree as it was grown to the model's form."""
        return tree if self._encoder is None else self._encoder.translate(tree, self._tables)

    def leaves(
        self, tree: Trees, pool_state: PoolState | None = None, rows: Indices | None = None
    ) -> Indices:
        """The training rows' leaves in a translated tree: by held-out scores, if it had these."""
        encoder = self._encoder
        grown = None if encoder is None else encoder.translate_back(tree, self._tables)
        if grown is None:
            return leaves_of(tree, self._plain, pool_state, rows)
        return leaves_of(grown, self.X, pool_state, rows)


def encode_levels(
    data: TrainingSet, seed: int = 0, *, sets: bool = True, by_lot: bool = True
) -> Encoding:
    """Score the levels once, under the data's weights."""
    n_levels, encoder = count_levels(data.schema), None
    if n_levels is not None:
        encoder = LevelEncoder(data.X, data.target, n_levels, data.groups, sets=sets, by_lot=by_lot)
    return Encoding(data.X, encoder, data.weights, seed)


def _project(target: Target) -> Floats:
    """The numbers whose means are the scores, as (scores, rows). Each is of its own row alone.

    There is one for each output or class. If those are too many, each adds up a random half.
    """
    if target.n_classes == (2,):
        return np.ascontiguousarray(target.values.T, float)
    n_dimensions = sum(target.n_classes or [target.values.shape[1]])
    axes = np.eye(n_dimensions) if n_dimensions <= MAX_SCORES else _random_halves(n_dimensions)
    projected, first = np.zeros((len(axes), len(target.values))), 0
    for output, values in enumerate(target.values.T):
        if target.n_classes is None:
            projected += axes[:, output, None] * values
        else:
            projected += axes[:, first + values]
            first += target.n_classes[output]
    return projected


def _random_halves(n_dimensions: int) -> Floats:
    """Each adds up to at most 1, so that no sum overflows."""
    places = RandomState(0).random_sample((MAX_SCORES, n_dimensions)).argsort(axis=1)
    halves: Floats = places % 2 / n_dimensions
    return halves
