"""Selecting rows."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from cyboost._data.sparse import for_scipy, set_index_dtypes
from cyboost._types import Matrix


def take_rows(X: Matrix, rows: NDArray[np.intp]) -> Matrix:
    """A copy of the rows of an encoded matrix, in its own layout."""
    if isinstance(X, np.ndarray):
        return X.T.take(rows, axis=-1).T if X.flags.f_contiguous else X[rows]
    taken = for_scipy(X)[rows]
    taken.sort_indices()
    return set_index_dtypes(taken)


def take_rows_as_given(X: Any, rows: NDArray[np.intp]) -> Any:
    """The rows of the user's own X, in the same kind of container."""
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if issparse(X):
        return X.tocsr()[rows]
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame[rows].to_native() if isinstance(frame, nw.DataFrame) else np.asanyarray(X)[rows]
