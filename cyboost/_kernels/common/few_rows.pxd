# Reads a small array of floats without NumPy, whose calls would take longer than the prediction.

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, fabsf
from libc.string cimport strcmp


cdef inline Py_ssize_t read_few_rows(
    object X, Py_ssize_t n_features, Py_ssize_t max_rows, Py_ssize_t max_cells, float* out
) except -1:
    """Round an ndarray into `out`, row by row, and return its rows.

    Return 0 if it is too large, is not floats in so many columns, or comes to hold an infinity.
    """
    cdef Py_buffer source
    cdef Py_ssize_t row, i, step, n_rows = 0
    cdef const char* cells
    cdef int is_infinite = False
    try:
        PyObject_GetBuffer(X, &source, PyBUF_RECORDS_RO)
    except ValueError:  # a dtype that buffers cannot describe
        return 0
    # NumPy prefixes the format of an array that is unaligned or byte-swapped.
    cdef bint is_double = strcmp(source.format, b"d") == 0
    if (is_double or strcmp(source.format, b"f") == 0) and source.ndim == 2:
        if source.shape[1] == n_features and source.shape[0] <= max_rows:
            n_rows = source.shape[0] if source.shape[0] * n_features <= max_cells else 0
    for row in range(n_rows):
        cells, step = <char*>source.buf + row * source.strides[0], source.strides[1]
        for i in range(n_features):
            out[i] = (<double*>cells)[0] if is_double else (<float*>cells)[0]
            cells += step
            is_infinite |= fabsf(out[i]) == <float>INFINITY
        out += n_features
    PyBuffer_Release(&source)
    return 0 if is_infinite else n_rows
