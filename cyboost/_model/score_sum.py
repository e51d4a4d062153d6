"""Gradient boosting's scores. Each column has its own trees, so K columns cost K times one."""

from collections.abc import Iterator, Sequence

import numpy as np

from cyboost._model.serving import LeafSum, by_row
from cyboost._model.trees import Trees
from cyboost._types import Floats, Matrix


class ScoreSum:
    """Sums from the `initial` score on, in scikit-learn's order unless it may `regroup` stumps."""

    def __init__(
        self, columns: Sequence[tuple[Trees, Floats]], initial: Floats, regroup: bool = True
    ) -> None:
        self.columns = []
        for (trees, leaf_values), start in zip(columns, initial, strict=True):
            values = leaf_values.copy()
            values[: trees.offsets[1]] += start
            self.columns.append(LeafSum(trees, values, regroup=regroup))

    def predict(self, X: Matrix, n_threads: int = 1) -> Floats:
        """The scores (rows, columns), in a new array."""
        if len(self.columns) == 1:
            return self.columns[0].predict(X, n_threads)
        X = by_row(X)
        return np.concatenate([column.predict(X, n_threads) for column in self.columns], axis=1)

    def staged(self, X: Matrix) -> Iterator[Floats]:
        """Yield the scores after each round, each in a new array."""
        for columns in zip(*(column.staged(X) for column in self.columns), strict=True):
            yield np.concatenate(columns, axis=1)
