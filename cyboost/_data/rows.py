"""Selecting rows of a matrix that is already encoded."""

import numpy as np
from numpy.typing import NDArray

from cyboost._data.sparse import for_scipy, set_index_dtypes
from cyboost._types import Matrix


def take_rows(X: Matrix, rows: NDArray[np.intp]) -> Matrix:
    """A copy of the rows, in X's own layout."""
    if isinstance(X, np.ndarray):
        return X.T.take(rows, axis=-1).T if X.flags.f_contiguous else X[rows]
    taken = for_scipy(X)[rows]
    taken.sort_indices()
    return set_index_dtypes(taken)
