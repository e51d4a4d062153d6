# The ranks of a dense X, packed row by row. rank_encode.pyx writes them.
#
# Each feature has a bit field, as wide as its number of distinct values needs. A tree reads its
# rows again on every level, so their size sets its pace. A missing value reads as the rank -1.

from libc.stdint cimport int32_t

from cyboost._kernels.common.checks cimport static_assert
from cyboost._kernels.common.simd cimport (
    LANES,
    gather_ints,
    gather_unaligned,
    ints,
    load_ints,
    permute,
    reduce_max_ints,
    shift_right,
    splat_ints,
)

cdef enum:  # the rows of the table of fields, which has a column for each feature
    BYTE
    SHIFT
    MASK
    BIAS
    HIGHEST  # rank
    FIELD_ROWS

cdef enum:
    BLOCK_BITS = 128  # the narrowest vector, which no field straddles
    PADDING = 8  # the widest, in words: it follows the last row, and the last column of fields


cdef struct PackedRanks:
    const int32_t* words  # row after row
    Py_ssize_t row_size  # in words
    bint tight  # fields may straddle words
    # By feature: rank = ((the 32 bits from `byte` on) >> shift & mask) - bias
    const int32_t* bytes
    const int32_t* shifts
    const int32_t* masks
    const int32_t* biases  # 1 if values are missing, as those are stored as 0
    const int32_t* by_column  # NULL, or the same ranks unpacked, as [feature][row]
    Py_ssize_t n_rows  # of those


cdef inline PackedRanks view_packed_ranks(
    const int32_t* words, const int32_t* fields, Py_ssize_t n_fields
) noexcept:
    cdef PackedRanks packed
    cdef Py_ssize_t feature
    packed.by_column, packed.n_rows = NULL, 0
    static_assert(<int>PADDING >= <int>LANES)
    packed.bytes, packed.shifts = fields + BYTE * n_fields, fields + SHIFT * n_fields
    packed.masks, packed.biases = fields + MASK * n_fields, fields + BIAS * n_fields
    packed.words, packed.row_size, packed.tight = words, packed.bytes[n_fields - 1] // 4 + 1, False
    for feature in range(n_fields):  # fields that are all read from the start of a word fit it
        packed.tight |= packed.bytes[feature] % 4 != 0
    return packed


cdef struct Fields:  # of LANES features, to be read from one row at a time
    Py_ssize_t first_word
    bint in_one_vector  # from that word on
    ints offsets  # from that word: in words if `in_one_vector`, and otherwise in bytes
    ints shifts
    ints masks
    ints biases


cdef inline ints for_features(
    const int32_t* table, const int32_t* features, bint consecutive
) noexcept nogil:
    return load_ints(table + features[0]) if consecutive else gather_ints(table, features)


cdef inline Fields find_fields(
    const PackedRanks* packed, const int32_t* features, bint consecutive
) noexcept nogil:
    """Locate LANES features: those listed or, if `consecutive`, the first and its successors."""
    cdef Fields fields
    cdef ints offsets = for_features(packed.bytes, features, consecutive)
    fields.first_word = packed.bytes[features[0]] // 4 if consecutive else 0
    if not consecutive and packed.row_size > LANES:
        fields.first_word = -reduce_max_ints(-offsets) // 4
    offsets -= splat_ints(4 * fields.first_word)
    fields.in_one_vector = not packed.tight and (
        consecutive or packed.row_size <= LANES or reduce_max_ints(offsets) < 4 * LANES
    )
    fields.offsets = shift_right(offsets, splat_ints(2)) if fields.in_one_vector else offsets
    fields.shifts = for_features(packed.shifts, features, consecutive)
    fields.masks = for_features(packed.masks, features, consecutive)
    fields.biases = for_features(packed.biases, features, consecutive)
    return fields


cdef inline ints read_fields(const Fields* fields, const int32_t* row) noexcept nogil:
    """Return one row's ranks in LANES features. `row` points at the fields' first word."""
    cdef ints words
    if fields.in_one_vector:
        words = permute(load_ints(row), fields.offsets)
    else:
        words = gather_unaligned(row, <const int32_t*>&fields.offsets, 1)
    return (shift_right(words, fields.shifts) & fields.masks) - fields.biases


cdef struct Field:  # of one feature, to be read from LANES rows at a time
    const char* first  # in row 0
    Py_ssize_t step  # in bytes
    ints shift
    ints mask
    ints bias


cdef inline Field find_field(const PackedRanks* packed, int32_t feature) noexcept nogil:
    cdef Field field
    if packed.by_column != NULL:
        field.first, field.step = <const char*>(packed.by_column + feature * packed.n_rows), 4
        field.shift, field.mask, field.bias = splat_ints(0), splat_ints(-1), splat_ints(0)
        return field
    field.first, field.step = <const char*>packed.words + packed.bytes[feature], 4 * packed.row_size
    field.shift, field.mask = splat_ints(packed.shifts[feature]), splat_ints(packed.masks[feature])
    field.bias = splat_ints(packed.biases[feature])
    return field


cdef inline ints read_field(const Field* field, const int32_t* rows) noexcept nogil:
    """Return one feature's ranks in LANES rows."""
    cdef ints words = gather_unaligned(field.first, rows, field.step)
    return (shift_right(words, field.shift) & field.mask) - field.bias
