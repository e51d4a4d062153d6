# A block of the rows that are being explained, laid out so that neighbouring rows fill a vector.
#
# It has a column for each feature that the trees split on, so its size owes nothing to the others.

from libc.stdint cimport int32_t

from cyboost._kernels.common.arena cimport new_doubles, new_ints
from cyboost._kernels.common.levels cimport LevelTables, sends_left
from cyboost._kernels.common.matrix cimport Matrix, cell
from cyboost._kernels.common.node cimport BY_VALUE, Node, goes_left

cdef enum:
    ROW_PADDING = 8  # keeps the columns of a block of 2^k rows out of each other's cache sets


cdef struct RowBlock:
    Py_ssize_t first_row, n_rows
    Py_ssize_t stride  # between two columns, or two lines of sums
    Py_ssize_t n_columns, width
    const int32_t* features  # by column
    int32_t* column_of  # by feature
    double* cells  # by column and row
    double* sums  # by term (a column, or a pair of them), output and row


cdef inline RowBlock new_row_block(
    list arena, const int32_t[::1] features, Py_ssize_t n_terms, Py_ssize_t width,
    Py_ssize_t capacity,
) except *:
    """`features` are in ascending order, and there is at least one."""
    cdef Py_ssize_t column, n_columns = features.shape[0], stride = capacity + ROW_PADDING
    cdef int32_t* column_of = new_ints(arena, features[n_columns - 1] + 1)
    for column in range(n_columns):
        column_of[features[column]] = column
    return RowBlock(
        0, 0, stride, n_columns, width, &features[0], column_of,
        new_doubles(arena, n_columns * stride), new_doubles(arena, n_terms * width * stride),
    )


cdef inline void load_rows(
    RowBlock* block, const Matrix* X, Py_ssize_t first_row, Py_ssize_t n_rows
) noexcept nogil:
    cdef Py_ssize_t row, column
    block.first_row, block.n_rows = first_row, n_rows
    for row in range(n_rows):
        for column in range(block.n_columns):
            block.cells[column * block.stride + row] = cell(
                X, first_row + row, block.features[column]
            )


cdef inline const double* cells_of(const RowBlock* block, int32_t feature) noexcept nogil:
    return block.cells + block.column_of[feature] * block.stride


cdef inline double* sums_of(
    const RowBlock* block, Py_ssize_t term, Py_ssize_t output
) noexcept nogil:
    return block.sums + (term * block.width + output) * block.stride


cdef inline void unload_sums(RowBlock* block, double[:, :, :] out) noexcept nogil:
    """Move the columns' sums to out (rows, features, outputs), adding them to what it holds."""
    cdef Py_ssize_t row, column, output
    cdef double* total
    for row in range(block.n_rows):
        for column in range(block.n_columns):
            for output in range(block.width):
                total = sums_of(block, column, output) + row
                out[block.first_row + row, block.features[column], output] += total[0]
                total[0] = 0


cdef inline void route_cells(
    const Node* split, const LevelTables* tables, const double* cells, Py_ssize_t n_rows,
    int32_t* sides,
) noexcept nogil:
    """Write 0 for each value that goes left, and 1 for the others."""
    cdef double threshold = split.threshold
    cdef bint missing_left = split.missing_left
    cdef Py_ssize_t row
    if split.table == BY_VALUE:  # apart, so that the compiler makes vectors of it
        for row in range(n_rows):
            sides[row] = not goes_left(cells[row], threshold, missing_left)
    else:
        for row in range(n_rows):
            sides[row] = not sends_left(split, tables, cells[row])
