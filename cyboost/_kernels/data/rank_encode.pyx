"""Replace every value of X by its rank in its column, once per fit. See packed_ranks.pxd.

Random thresholds need no ranks, and get the values themselves in the same layout.
"""

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from cyboost._kernels.common.arena cimport CACHE_LINE, address_of
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.matrix cimport Matrix, dense_cell, view_matrix
from cyboost._kernels.common.radix_sort cimport MISSING, index_of, key_of, make_item
from cyboost._kernels.common.simd cimport bit_length
from cyboost._kernels.data.argsort_column cimport Column, entry, find_column, sort_column
from cyboost._kernels.data.packed_ranks cimport (
    BIAS,
    BLOCK_BITS,
    BYTE,
    FIELD_ROWS,
    HIGHEST,
    MASK,
    PADDING,
    SHIFT,
)
from cyboost._kernels.data.packed_values cimport INTEGER_BASE, MAX_SMALL_INTEGER

import numpy as np

cdef enum:
    BLOCK = 2048  # rows packed at a time
    CACHED_ROWS = 64


cdef struct FieldWriter:
    char* first  # in row 0
    Py_ssize_t step  # in bytes
    uint32_t shift
    uint32_t kept  # the bits of other fields


cdef inline FieldWriter field_writer(
    char* rows, Py_ssize_t step, const int32_t* column, Py_ssize_t n_columns
) noexcept nogil:
    """Locate a field, given its column in the table of fields."""
    cdef uint32_t shift = column[SHIFT * n_columns], mask = column[MASK * n_columns]
    return FieldWriter(rows + column[BYTE * n_columns], step, shift, ~(mask << shift))


cdef inline void write_field(
    const FieldWriter* field, Py_ssize_t row, uint32_t bits
) noexcept nogil:
    cdef uint32_t word
    memcpy(&word, field.first + row * field.step, sizeof(word))
    word = word & field.kept | bits << field.shift
    memcpy(field.first + row * field.step, &word, sizeof(word))


cdef inline bint is_constant(const Matrix* X, const Column* column) noexcept nogil:
    cdef double first = entry(X, column, 0)
    cdef Py_ssize_t i
    for i in range(column.size):
        if entry(X, column, i) != first:
            return False
    return True


def rank_dense(
    X,
    int32_t[:, ::1] ranks not None,
    int32_t[:, ::1] fields not None,
    checkpoint,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    """Fill `ranks`, of shape (features, rows), and note the range of each feature in `fields`."""
    cdef Matrix matrix = view_matrix(X)
    cdef Py_ssize_t n = matrix.n_rows, feature, i
    cdef uint64_t[:, ::1] items = np.empty((2, n), np.uint64)
    cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
    cdef Column column
    cdef uint64_t* ordered
    cdef int32_t highest
    with nogil:
        for feature in range(start, stop):
            column = find_column(&matrix, feature)
            if is_constant(&matrix, &column):  # its range stays 0 to 0
                memset(&ranks[feature, 0], 0, n * sizeof(int32_t))
                check_interrupt(&interrupt, n)
                continue
            ordered, highest = sort_column(&matrix, &column, &items[0, 0], &items[1, 0]), MISSING
            for i in range(n):
                ranks[feature, index_of(ordered[i])] = key_of(ordered[i])
                highest = max(key_of(ordered[i]), highest)
            fields[<int>HIGHEST, feature] = highest
            fields[<int>BIAS, feature] = key_of(ordered[n - 1]) == MISSING
            check_interrupt(&interrupt, 4 * n)


def new_fields(Py_ssize_t n_features):
    return np.zeros((FIELD_ROWS, n_features + PADDING), np.int32)


def reserve_field(int32_t[:, ::1] fields not None, Py_ssize_t feature, int32_t highest):
    """Make the feature's field wide enough for `repack`, of NaN and integers up to `highest`."""
    fields[<int>HIGHEST, feature], fields[<int>BIAS, feature] = highest, 1


def lay_out(int32_t[:, ::1] fields not None, Py_ssize_t n_rows, bint may_be_tight):
    """Give each feature its bit field in a packed row, and return room for all the rows."""
    cdef Py_ssize_t row_size = place_fields(fields, False)
    if may_be_tight and row_size > PADDING:  # a shorter row is read as one vector
        row_size = place_fields(fields, True)
    # Start on a cache line. Otherwise how many lines a row touches would be up to the allocator.
    cdef Py_ssize_t size = n_rows * row_size + PADDING
    words = np.zeros(size + CACHE_LINE // 4, np.int32)
    cdef Py_ssize_t skipped = -<size_t>address_of(words) % CACHE_LINE // 4
    return words[skipped:skipped + size]


cpdef Py_ssize_t place_fields(int32_t[:, ::1] fields, bint tight) noexcept:
    """Fill in the table of fields, and return the size of a row in words.

    A field of no width, as those of the padding are, lies in the last word before it.
    """
    cdef Py_ssize_t feature, at = 0, byte = 0, block = BLOCK_BITS if tight else 32
    cdef int width, shift = 0
    for feature in range(fields.shape[1]):
        width = bit_length(fields[<int>HIGHEST, feature] + fields[<int>BIAS, feature])
        if tight and at % 8 + width > 32:
            at += 8 - at % 8
        if at % block + width > block:
            at += block - at % block
        if width:
            byte = at // 8 if tight else at // 32 * 4
            shift = at - 8 * byte
        else:
            byte, shift = max(at - 1, 0) // 32 * 4, 0
        fields[<int>BYTE, feature], fields[<int>SHIFT, feature] = byte, shift
        fields[<int>MASK, feature] = (<int64_t>1 << width) - 1
        at += width
    return byte // 4 + 1


def pack(
    const int32_t[:, ::1] ranks not None,
    const int32_t[:, ::1] fields not None,
    int32_t[::1] packed not None,
    checkpoint,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    """Write the ranks of rows start to stop into their bit fields."""
    cdef uint64_t pending[BLOCK]  # each row's present word, and what straddles into the next
    cdef Py_ssize_t feature, i, size, word, byte, n_features = ranks.shape[0]
    cdef Py_ssize_t row_size = fields[<int>BYTE, n_features] // 4 + 1
    cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
    cdef int32_t bias, shift
    with nogil:
        while start < stop:
            size, word = min(stop - start, <Py_ssize_t>BLOCK), 0
            memset(pending, 0, size * sizeof(uint64_t))
            for feature in range(n_features + 1):
                if feature < n_features and not fields[<int>MASK, feature]:
                    continue
                byte = fields[<int>BYTE, feature] if feature < n_features else 4 * row_size
                while word < byte // 4:
                    for i in range(size):
                        packed[(start + i) * row_size + word] = <int32_t>pending[i]
                        pending[i] >>= 32
                    word += 1
                if feature == n_features:
                    break
                bias, shift = fields[<int>BIAS, feature], fields[<int>SHIFT, feature] + byte % 4 * 8
                for i in range(size):
                    pending[i] |= <uint64_t><uint32_t>(ranks[feature, start + i] + bias) << shift
                check_interrupt(&interrupt, size)
            start += size


def repack(
    X,
    const int32_t[::1] features not None,
    const int32_t[:, ::1] fields not None,
    int32_t[::1] packed not None,
):
    """Write these features of a dense X into their reserved fields, each value as its own rank."""
    cdef Matrix matrix = view_matrix(X)
    cdef Py_ssize_t i, row, feature, step = 4 * (packed.shape[0] - PADDING) // matrix.n_rows
    cdef FieldWriter field
    cdef double value
    with nogil:
        for i in range(features.shape[0]):
            feature = features[i]
            field = field_writer(<char*>&packed[0], step, &fields[0, feature], fields.shape[1])
            for row in range(matrix.n_rows):
                value = dense_cell(&matrix, row, feature)
                write_field(&field, row, <int32_t>(value if value > -1 else -1) + 1)


def rank_sparse(
    X,
    uint64_t[::1] entries not None,
    int32_t[::1] zero_ranks not None,
    checkpoint,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    """Sort each column of a CSC matrix into items of (rank, row), and rank zero among them."""
    cdef Matrix matrix = view_matrix(X)
    cdef uint64_t[:, ::1] items = np.empty((2, matrix.n_rows), np.uint64)
    cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
    cdef Py_ssize_t feature, i
    cdef Column column
    cdef uint64_t* ordered
    cdef int32_t rank, index, zero_rank
    cdef double value
    with nogil:
        for feature in range(start, stop):
            column = find_column(&matrix, feature)
            ordered = sort_column(&matrix, &column, &items[0, 0], &items[1, 0])
            zero_rank = 0
            for i in range(column.size):
                rank, index = key_of(ordered[i]), index_of(ordered[i])
                value = entry(&matrix, &column, index)
                if value < 0:
                    zero_rank = rank + 1
                entries[column.first + i] = make_item(
                    rank + (value > 0), matrix.indices[column.first + index]
                )
            zero_ranks[feature] = zero_rank
            check_interrupt(&interrupt, 4 * column.size + 4)


def measure_sparse(X, const uint64_t[::1] entries not None, const int32_t[::1] zero_ranks not None):
    """Return a table of fields with the range of each column's ranks, given `rank_sparse`'s."""
    cdef Matrix matrix = view_matrix(X)
    table = new_fields(matrix.n_features)
    cdef int32_t[:, ::1] fields = table
    cdef Py_ssize_t feature, at
    cdef int32_t highest
    with nogil:
        for feature in range(matrix.n_features):
            highest = zero_ranks[feature]
            for at in range(matrix.starts[feature + 1] - 1, matrix.starts[feature] - 1, -1):
                if key_of(entries[at]) != MISSING:
                    highest = max(key_of(entries[at]), highest)
                    break
                fields[<int>BIAS, feature] = 1
            fields[<int>HIGHEST, feature] = highest
    return table


def pack_sparse(
    X,
    const uint64_t[::1] entries not None,
    const int32_t[::1] zero_ranks not None,
    const int32_t[:, ::1] fields not None,
    int32_t[::1] packed not None,
    checkpoint,
):
    """Write those ranks into their bit fields: a row of zeros everywhere, and then the entries."""
    cdef Matrix matrix = view_matrix(X)
    cdef Py_ssize_t feature, row, at, step = 4 * (packed.shape[0] - PADDING) // matrix.n_rows
    cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
    cdef char* rows = <char*>&packed[0]
    cdef FieldWriter field
    with nogil:
        for feature in range(matrix.n_features):
            field = field_writer(rows, step, &fields[0, feature], fields.shape[1])
            write_field(&field, 0, zero_ranks[feature] + fields[<int>BIAS, feature])
        for row in range(1, matrix.n_rows):
            memcpy(rows + row * step, rows, step)
            check_interrupt(&interrupt, step)
        for feature in range(matrix.n_features):
            field = field_writer(rows, step, &fields[0, feature], fields.shape[1])
            for at in range(matrix.starts[feature], matrix.starts[feature + 1]):
                write_field(
                    &field, index_of(entries[at]), key_of(entries[at]) + fields[<int>BIAS, feature]
                )
            check_interrupt(&interrupt, 4 * (matrix.starts[feature + 1] - matrix.starts[feature]))


def measure_values(X, checkpoint):
    """Return a table of fields, to be laid out for the values of a float32 X, dense or CSC."""
    cdef Matrix matrix = view_matrix(X)
    table = new_fields(matrix.n_features)
    cdef int32_t[:, ::1] fields = table
    cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
    cdef Py_ssize_t feature, i, start = 0
    cdef Py_ssize_t block = block_of_rows(&matrix)
    cdef Column column
    cdef int32_t bits
    cdef float value
    with nogil:
        while start < matrix.n_rows:
            for feature in range(matrix.n_features):
                column, bits = find_column(&matrix, feature), fields[<int>HIGHEST, feature]
                for i in range(start, min(start + block, column.size)):
                    value = (<const float*>matrix.data)[column.first + i * column.step]
                    if bits < 0 or not (0 <= value <= MAX_SMALL_INTEGER and value == <int>value):
                        bits = -1
                        break
                    bits |= <int32_t>value
                fields[<int>HIGHEST, feature] = bits
                check_interrupt(&interrupt, min(block, column.size))
            start += block
    return table


def reserve_floats(int32_t[:, ::1] fields not None, Py_ssize_t feature):
    """Make the feature's field wide enough for any value."""
    fields[<int>HIGHEST, feature] = -1


def set_value_biases(int32_t[:, ::1] fields not None):
    """Complete a table of fields for values, once it has been laid out."""
    cdef Py_ssize_t feature
    for feature in range(fields.shape[1]):
        fields[<int>BIAS, feature] = 0 if fields[<int>HIGHEST, feature] < 0 else -INTEGER_BASE


def pack_values(
    X,
    const int32_t[::1] features not None,
    const int32_t[:, ::1] fields not None,
    int32_t[::1] packed not None,
    checkpoint,
):
    """Write these features' values into their fields. See packed_values.pxd."""
    cdef Matrix matrix = view_matrix(X)
    cdef Py_ssize_t j, i, start = 0, step = 4 * (packed.shape[0] - PADDING) // matrix.n_rows
    cdef Py_ssize_t row, block = block_of_rows(&matrix)
    cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
    cdef FieldWriter field
    cdef Column column
    cdef bint is_narrow
    cdef float value
    with nogil:
        while start < matrix.n_rows:
            for j in range(features.shape[0]):
                column = find_column(&matrix, features[j])
                field = field_writer(
                    <char*>&packed[0], step, &fields[0, features[j]], fields.shape[1]
                )
                is_narrow = fields[<int>BIAS, features[j]] != 0
                for i in range(start, min(start + block, column.size)):
                    value = (<const float*>matrix.data)[column.first + i * column.step]
                    row = i if matrix.starts == NULL else matrix.indices[column.first + i]
                    write_field(&field, row, <int32_t>value if is_narrow else float_bits(value))
                check_interrupt(&interrupt, min(block, column.size))
            start += block


cdef inline Py_ssize_t block_of_rows(const Matrix* X) noexcept nogil:
    """Return how many rows to read column by column, so that those of a dense X stay cached."""
    return CACHED_ROWS if X.starts == NULL else X.n_rows


cdef inline uint32_t float_bits(float value) noexcept nogil:
    """Both zeros have the same, and so has every NaN."""
    cdef uint32_t bits
    value = value + <float>0 if value == value else <float>NAN
    memcpy(&bits, &value, sizeof(bits))
    return bits
