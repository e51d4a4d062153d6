"""Sparse matrices as the kernels want them: checked, compressed, sorted and never dense."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csc_array, csc_matrix, csr_array, csr_matrix, issparse, sparray

from cyboost._data.dense import Mask, clip_to_float32, fits_float32, infinity_error
from cyboost._data.limits import MAX_SPARSE_ROWS, check_limit
from cyboost._data.names import Names
from cyboost._kernels.data import float32_cast

_COMPRESSED = {"csr": csr_array, "csc": csc_array}


def compress(X: sparray, layout: Literal["csr", "csc"], names: Names) -> sparray:
    """X in that layout, without infinity or duplicates. It may share X's arrays."""
    if X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: X has dtype {X.dtype}.")
    check_limit(X.shape[0], MAX_SPARSE_ROWS, "A sparse X", "rows")
    try:
        X = _checked(X)
    except ValueError as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}. Build it again.") from None
    shared = X.format == layout
    X = X.asformat(layout)
    if not X.has_canonical_format:
        X = X.copy() if shared else X
        X.sum_duplicates()
    for at in np.flatnonzero(np.isinf(X.data))[:1]:
        line, index = np.searchsorted(X.indptr, at, side="right") - 1, X.indices[at]
        row, feature = (line, index) if layout == "csr" else (index, line)
        raise infinity_error(int(row), int(feature), names)
    return X


def find_wide(X: csc_array) -> Mask:
    wide = np.zeros(X.shape[1], bool)
    if fits_float32(X.dtype):
        return wide
    data = np.require(X.data, np.float64, ["C", "A"])
    if (_as_float32(data) == data).all():
        return wide
    starts = X.indptr.astype(np.int64)
    float32_cast.flag_sparse_suspects(data, starts, X.shape[0], wide)
    for feature in np.flatnonzero(wide):
        values = data[starts[feature] : starts[feature + 1]]
        if len(values) < X.shape[0]:
            values = np.append(values, 0)
        wide[feature] = float32_cast.is_wide(np.sort(values))
    return wide


def round_sparse(X: sparray, wide: Mask) -> sparray:
    """Give the result of `compress` the kernels' dtypes."""
    data: NDArray[Any] = _as_float32(X.data)
    if wide.any():
        at_wide = wide[X.indices] if X.format == "csr" else np.repeat(wide, np.diff(X.indptr))
        data = np.where(at_wide, X.data.astype(np.float64), data)
    X.data = data
    if X.format == "csc" and not data.all():  # the split search takes stored values for non-zero
        X = X.copy()
        X.eliminate_zeros()
    return set_index_dtypes(X)


def set_index_dtypes(X: sparray) -> sparray:
    # Assigned, because SciPy's constructors would give both arrays one dtype.
    X.indices = np.require(X.indices, np.int32, ["C", "A"])
    X.indptr = np.require(X.indptr, np.int64, ["C", "A"])
    return X


def for_scipy(X: sparray) -> sparray:
    """Undo `set_index_dtypes`: SciPy's routines want both index arrays in one dtype."""
    return type(X)((X.data, X.indices, X.indptr), shape=X.shape)


def with_narrow_offsets(X: Any) -> Any:
    """A sparse matrix of our own making as scikit-learn's trees want it; any other X as it is."""
    if issparse(X) and X.indptr.dtype != X.indices.dtype:
        kind = csc_matrix if X.format == "csc" else csr_matrix  # these choose int32 if it will do
        return kind((X.data, X.indices, X.indptr), shape=X.shape)
    return X


def _as_float32(data: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore", under="ignore"):
        rounded = np.require(data, np.float32, ["C", "A"])
    return rounded if fits_float32(data.dtype) else clip_to_float32(rounded)


def _checked(X: sparray) -> sparray:
    """A new matrix on X's arrays, with every index checked and none of X's cached flags.

    SciPy's own conversions trust the indices as much as the kernels do.
    """
    if X.format in _COMPRESSED:
        checked = _COMPRESSED[X.format]((_native(X.data), X.indices, X.indptr), shape=X.shape)
        checked.check_format()
        if not checked.nnz and checked.indptr.any():  # which check_format lets pass
            raise ValueError("indptr must be a non-decreasing sequence")
        return checked
    if X.format == "bsr":
        X = X.copy()
        X.check_format()
    X = X.tocoo()
    return coo_array((_native(X.data), (X.row, X.col)), shape=X.shape)


def _native(data: NDArray[Any]) -> NDArray[Any]:
    return data.astype(data.dtype.newbyteorder("="), copy=False)
