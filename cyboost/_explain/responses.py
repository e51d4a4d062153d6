"""What a model would give for each row, were some features set to each point of a grid."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import is_classifier

from cyboost._data.dense import round_dense
from cyboost._data.rows import take_rows
from cyboost._data.sparse import for_scipy
from cyboost._estimators.base import Estimator, model_of
from cyboost._explain.arguments import exact_numbers
from cyboost._explain.grids import FeatureGrid
from cyboost._model.grid_sums import grid_sums
from cyboost._model.links import ScoreLink, VoteLink
from cyboost._model.tree_model import TreeModel
from cyboost._threads import Workers
from cyboost._types import Floats

# A block of rows has about this many responses, so that memory does not grow with the rows.
BLOCK_CELLS = 1 << 20
MAX_BLOCK_ROWS = 4096


class Responses:
    """One method of a fitted estimator, on the rows of X."""

    def __init__(self, estimator: Estimator, X: Any, method: str) -> None:
        self.estimator, self.method = estimator, method
        self.schema, owner = estimator._fitted_schema(), type(estimator).__name__
        self.table = self.schema.align(X, owner)
        self.matrix = self.schema.encode_aligned(self.table, owner)
        self._n_classes = len(estimator.classes_) if is_classifier(estimator) else 0

    @cached_property
    def _unrounded(self) -> Any:
        """What the loop passes on: an external base estimator may read X at full precision."""
        if issparse(self.matrix):
            return for_scipy(self.matrix)
        return exact_numbers(self.table, self.schema)

    def of_rows(self, rows: NDArray[np.intp]) -> "Responses":
        """For `on_grid` alone."""
        some = copy.copy(self)
        some.matrix, some._unrounded = take_rows(self.matrix, rows), self._unrounded[rows]
        return some

    def cells(self, feature: int) -> Any:
        """One column of X, as it was given."""
        if not isinstance(self.matrix, np.ndarray):
            return self._unrounded[:, [feature]].toarray().ravel()
        return next(self.table.take_columns([feature]).columns())

    def on_grid(
        self, grids: Sequence[FeatureGrid], weights: Floats, by_row: bool, n_threads: int
    ) -> tuple[Floats, Floats | None]:
        """The mean (outputs, *grid) by weights that sum to 1, and (outputs, rows, *grid)."""
        model = model_of(self.estimator)
        n_rows, shape = self.matrix.shape[0], [len(grid.encoded) for grid in grids]
        width = max(self._n_classes, getattr(self.estimator, "n_outputs_", 1))
        row_cells = width * math.prod(size + 1 for size in shape)
        mean_first = False
        if model is not None and model.is_additive and len(grids) <= 2:
            is_linear = self.method != "predict_proba" or model.link.output_name == "probability"
            mean_first = is_linear and not by_row
            respond = self._walker(model, grids, weights if mean_first else None)
        else:
            respond, row_cells, n_threads = self._looper(grids), row_cells + self.table.shape[1], 1
        height = MAX_BLOCK_ROWS if mean_first else min(BLOCK_CELLS // row_cells + 1, MAX_BLOCK_ROWS)
        blocks = [np.arange(at, min(at + height, n_rows)) for at in range(0, n_rows, height)]

        def summarise(rows: Any) -> tuple[Floats, Floats | None]:
            responses = respond(rows, workers.checkpoint)
            if mean_first:
                return responses[0], None
            return np.einsum("r,rop->op", weights[rows], responses), responses if by_row else None

        total: Any = 0
        individual = None
        with Workers(min(n_threads, len(blocks))) as workers:
            for rows, (part, responses) in zip(blocks, workers.map(summarise, blocks), strict=True):
                total = total + part
                if responses is not None:
                    if individual is None:
                        individual = np.empty((len(part), n_rows, *shape))
                    by_output = responses.swapaxes(0, 1).reshape(-1, len(rows), *shape)
                    individual[:, rows[0] : rows[-1] + 1] = by_output
        if mean_first:
            assert model is not None
            total = self._from_sums(model, total[None])[0]
        return total.reshape(-1, *shape), individual

    def _walker(
        self, model: TreeModel, grids: Sequence[FeatureGrid], weights: Floats | None
    ) -> Callable[..., Floats]:
        """From rows to their responses (rows, outputs, points), or to their weighted sums."""
        axes = []
        for grid in grids:
            rounded = round_dense(
                grid.encoded[:, None], self.schema.wide[[grid.feature]], None, "F"
            )
            axes.append((grid.feature, rounded[:, 0].astype(np.float64)))

        def respond(rows: Any, checkpoint: Callable[[], None]) -> Floats:
            block = take_rows(self.matrix, rows)
            if weights is not None:
                return grid_sums(model, block, axes, weights[rows], checkpoint)
            return self._from_sums(model, grid_sums(model, block, axes, None, checkpoint))

        return respond

    def _from_sums(self, model: TreeModel, sums: Floats) -> Floats:
        """Both have shape (rows, columns, points)."""
        link, flat = model.link, sums.swapaxes(1, 2).reshape(-1, sums.shape[1])
        if self.method == "predict_proba" and isinstance(link, VoteLink):
            flat = link.voting.proba(flat, link.scale)
        elif self.method == "predict_proba" and isinstance(link, ScoreLink):
            flat = link.proba(link.output(flat))
        else:
            flat = link.output(flat)
        return self._reported(flat).reshape(len(sums), sums.shape[2], -1).swapaxes(1, 2)

    def _looper(self, grids: Sequence[FeatureGrid]) -> Callable[..., Floats]:
        """As `_walker`, by one prediction for each point."""
        twin = copy.copy(self.estimator)  # which takes rows that are already encoded
        twin._schema = replace(self.schema, names=None, labels=None, columns={})
        features = [grid.feature for grid in grids]
        X = self._unrounded

        def respond(rows: Any, _: Callable[[], None]) -> Floats:
            block = X[rows].toarray().astype(np.float64) if issparse(X) else X[rows]
            responses = []
            for point in product(*(grid.encoded for grid in grids)):
                block[:, features] = point
                found = getattr(twin, self.method)(block)
                responses.append(self._reported(found.reshape(len(rows), -1)))
            return np.stack(responses, axis=-1)

        return respond

    def _reported(self, outputs: Floats) -> Floats:
        """Of two classes, only the second."""
        return outputs[:, -1:] if self._n_classes == 2 else outputs
