# Adds the values of leaves to the rows that reached them.
#
# Each row's sum is formed in the order of the trees, so its bits do not depend on the batch.

from libc.stdint cimport int32_t, uint8_t

from cyboost._kernels.common.simd cimport DOUBLE_LANES, gather_doubles, load_doubles, store_doubles
from cyboost._kernels.predict.flat_format cimport MAX_UNROLLED_WIDTH, word


cdef struct LeafTable:  # what the leaves' codes stand for
    const double* values  # [code][column]
    Py_ssize_t n_rows
    Py_ssize_t width


cdef inline void add_values(
    const LeafTable* table, const word* codes, Py_ssize_t size, double* out, Py_ssize_t row_step
) noexcept nogil:
    """Add the value of codes[i] to row i * row_step of out."""
    cdef Py_ssize_t i, width = table.width
    if word is int32_t and width == 1 and row_step == 1:
        add_scalars(table.values, <const int32_t*>codes, size, out)
    elif width == 1:  # a constant width lets the compiler unroll
        add_unrolled(table.values, 1, codes, size, out, row_step)
    elif width == 2:
        add_unrolled(table.values, 2, codes, size, out, row_step)
    elif width == 3:
        add_unrolled(table.values, 3, codes, size, out, row_step)
    elif width == MAX_UNROLLED_WIDTH:
        add_unrolled(table.values, MAX_UNROLLED_WIDTH, codes, size, out, row_step)
    else:
        for i in range(size):
            if codes[i] < width:
                out[codes[i]] += 1
            else:
                add_wide_row(table.values + (codes[i] - width) * width, width, out)
            out += row_step * width


cdef inline void add_scalars(
    const double* table, const int32_t* codes, Py_ssize_t size, double* out
) noexcept nogil:
    """Add values of one column to consecutive rows, a vector at a time."""
    cdef Py_ssize_t i = 0
    while i + DOUBLE_LANES <= size:
        store_doubles(out + i, load_doubles(out + i) + gather_doubles(table, codes + i, 1))
        i += DOUBLE_LANES
    add_unrolled(table, 1, codes + i, size - i, out + i, 1)


cdef inline void add_by_exit(
    const double* values, const uint8_t* exits, Py_ssize_t size, double* out
) noexcept nogil:
    """The same for a tree that is all top, straight from its exits."""
    cdef int32_t[DOUBLE_LANES] at
    cdef Py_ssize_t lane, i = 0
    while i + DOUBLE_LANES <= size:
        for lane in range(DOUBLE_LANES):
            at[lane] = exits[i + lane]
        store_doubles(out + i, load_doubles(out + i) + gather_doubles(values, at, 1))
        i += DOUBLE_LANES
    for i in range(i, size):
        out[i] += values[exits[i]]


cdef inline void add_unrolled(
    const double* table,
    Py_ssize_t width,
    const word* codes,
    Py_ssize_t size,
    double* out,
    Py_ssize_t row_step,
) noexcept nogil:
    cdef double[MAX_UNROLLED_WIDTH] total
    cdef Py_ssize_t i, column
    for i in range(size):
        for column in range(width):  # reading first spares the compiler a check for overlap
            total[column] = out[column] + table[codes[i] * width + column]
        for column in range(width):
            out[column] = total[column]
        out += row_step * width


cdef inline void add_wide_row(const double* values, Py_ssize_t width, double* out) noexcept nogil:
    cdef Py_ssize_t column
    for column in range(width):
        out[column] += values[column]
