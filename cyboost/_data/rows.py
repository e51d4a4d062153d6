"""Selecting rows of a matrix that is already encoded."""

import numpy as np
from numpy.typing import NDArray

from cyboost._data.sparse import set_index_dtypes
from cyboost._types import Matrix


def take_rows(X: Matrix, rows: NDArray[np.intp]) -> Matrix:
    """A copy of the rows, in X's own layout."""
    if isinstance(X, np.ndarray):
        return X.T.take(rows, axis=1).T if X.flags.f_contiguous else X[rows]
    # Built anew, because SciPy's routines want both index arrays in one dtype.
    taken = type(X)((X.data, X.indices, X.indptr), shape=X.shape)[rows]
    taken.sort_indices()
    return set_index_dtypes(taken)
