# A borrowed view of X as the data layer threads it over: see _types.Matrix.

from cpython.buffer cimport (
    PyBUF_STRIDES,
    PyBuffer_Release,
    PyObject_CheckBuffer,
    PyObject_GetBuffer,
)
from libc.stdint cimport int32_t, int64_t


cdef struct Matrix:
    Py_ssize_t n_rows
    Py_ssize_t n_features
    bint is_double
    const void* data
    Py_ssize_t row_step  # dense only; in items
    Py_ssize_t feature_step
    const int64_t* starts  # NULL if dense; otherwise where each compressed line begins
    const int32_t* indices
    bint by_column  # sparse only: CSC, not CSR


cdef inline Matrix view_matrix(object X) except *:
    """The view is valid for as long as the caller holds X."""
    cdef Matrix view
    cdef Py_buffer cells
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] indices
    view.starts = view.indices = NULL
    view.by_column = False
    if not PyObject_CheckBuffer(X):
        view.n_rows, view.n_features = X.shape
        starts, indices = X.indptr, X.indices
        view.starts = &starts[0]
        view.indices = &indices[0] if indices.shape[0] else NULL
        view.by_column = X.format == "csc"
        X = X.data[None]
    PyObject_GetBuffer(X, &cells, PyBUF_STRIDES)
    if view.starts == NULL:
        view.n_rows, view.n_features = cells.shape[0], cells.shape[1]
    view.data, view.is_double = cells.buf, cells.itemsize == 8
    view.row_step = cells.strides[0] // cells.itemsize
    view.feature_step = cells.strides[1] // cells.itemsize
    PyBuffer_Release(&cells)
    return view


cdef inline double stored(const Matrix* X, Py_ssize_t at) noexcept nogil:
    return (<const double*>X.data)[at] if X.is_double else (<const float*>X.data)[at]


cdef inline double dense_cell(const Matrix* X, Py_ssize_t row, Py_ssize_t feature) noexcept nogil:
    return stored(X, row * X.row_step + feature * X.feature_step)


cdef inline double sparse_cell(const Matrix* X, Py_ssize_t row, Py_ssize_t feature) noexcept nogil:
    cdef Py_ssize_t line = feature if X.by_column else row
    cdef Py_ssize_t wanted = row if X.by_column else feature
    cdef Py_ssize_t at = X.starts[line], size = X.starts[line + 1] - at, half
    if size == 0:
        return 0
    while size > 1:
        half = size >> 1
        at += half * (X.indices[at + half] <= wanted)
        size -= half
    return stored(X, at) if X.indices[at] == wanted else 0


cdef inline double cell(const Matrix* X, Py_ssize_t row, Py_ssize_t feature) noexcept nogil:
    return dense_cell(X, row, feature) if X.starts == NULL else sparse_cell(X, row, feature)
