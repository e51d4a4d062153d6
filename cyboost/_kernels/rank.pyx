"""Replace every value of X by its rank in its column, once per fit."""

from libc.stdint cimport int32_t, uint64_t

from cyboost._kernels.column cimport Column, entry, find_column, sort_column
from cyboost._kernels.matrix cimport Matrix, view_matrix
from cyboost._kernels.pulse cimport Pulse, beat, start_pulse
from cyboost._kernels.sort cimport MISSING, index_of, key_of

import numpy as np

cdef enum:
    BLOCK = 8  # dense columns ranked together, so that their keys are written side by side


def rank_dense(X, int32_t[::1] keys not None, checkpoint, Py_ssize_t start, Py_ssize_t stop):
    """Fill features start to stop of `keys`, which holds the rows one after another."""
    cdef Matrix matrix = view_matrix(X)
    cdef Py_ssize_t n = matrix.n_rows, width, i, j
    cdef uint64_t[:, ::1] items = np.empty((2, n), np.uint64)
    cdef int32_t[:, ::1] block = np.empty((min(<Py_ssize_t>BLOCK, stop - start), n), np.int32)
    cdef Pulse pulse = start_pulse(checkpoint)
    cdef Column column
    cdef uint64_t* ordered
    with nogil:
        while start < stop:
            width = min(<Py_ssize_t>BLOCK, stop - start)
            for j in range(width):
                column = find_column(&matrix, start + j)
                ordered = sort_column(&matrix, &column, &items[0, 0], &items[1, 0])
                for i in range(n):
                    block[j, index_of(ordered[i])] = key_of(ordered[i])
                beat(&pulse, 4 * n)
            for i in range(n):
                for j in range(width):
                    keys[i * matrix.n_features + start + j] = block[j, i]
            start += width


def rank_sparse(
    X,
    int32_t[::1] keys not None,
    int32_t[::1] zero_keys not None,
    checkpoint,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    """Give each stored entry of a CSC matrix a key, leaving one in each column for zero."""
    cdef Matrix matrix = view_matrix(X)
    cdef uint64_t[:, ::1] items = np.empty((2, matrix.n_rows), np.uint64)
    cdef Pulse pulse = start_pulse(checkpoint)
    cdef Py_ssize_t feature, i
    cdef Column column
    cdef uint64_t* ordered
    cdef int32_t key, index, zero_key
    cdef double value
    with nogil:
        for feature in range(start, stop):
            column = find_column(&matrix, feature)
            ordered = sort_column(&matrix, &column, &items[0, 0], &items[1, 0])
            zero_key = 0
            for i in range(column.size):
                key, index = key_of(ordered[i]), index_of(ordered[i])
                value = entry(&matrix, &column, index)
                if value < 0:
                    zero_key = key + 1
                keys[column.first + index] = key + (value > 0) if key != MISSING else key
            zero_keys[feature] = zero_key
            beat(&pulse, 4 * column.size + 4)
