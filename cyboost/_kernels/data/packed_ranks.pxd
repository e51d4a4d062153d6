# A dense X as the grower reads it: each value's rank in its column, packed into as few bits as
# the column needs. A node reads its rows here on every level, so their size sets the pace.

from libc.stdint cimport int32_t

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

cdef enum:  # the rows of the array that describes the fields
    BYTE
    SHIFT
    MASK
    BIAS
    HIGHEST
    FIELD_ROWS

cdef enum:
    BLOCK_BITS = 128  # the narrowest vector
    PADDING = 8  # whole vectors are read, also at the end of the last row or of the fields


cdef struct Keys:
    const int32_t* packed  # row after row
    Py_ssize_t row_size
    bint tight  # fields may straddle words, though never a BLOCK_BITS boundary
    # By feature. A field lies within the 32 bits that start at its byte.
    const int32_t* bytes
    const int32_t* shifts
    const int32_t* masks
    const int32_t* biases  # 1 if values are missing: those are stored as 0, and read as -1


cdef struct Fields:  # those of LANES features
    Py_ssize_t first_word
    bint near  # all lie within one vector from there
    ints places  # in words if they are near, and otherwise in bytes
    ints shifts
    ints masks
    ints biases


cdef inline ints pick(const int32_t* by_feature, const int32_t* features, bint run) noexcept nogil:
    return load_ints(by_feature + features[0]) if run else gather_ints(by_feature, features)


cdef inline Fields find_fields(const Keys* keys, const int32_t* features, bint run) noexcept nogil:
    """With `run`, the features are the one given and those that follow it."""
    cdef Fields fields
    cdef ints places = pick(keys.bytes, features, run)
    fields.first_word = keys.bytes[features[0]] // 4 if run else 0
    if not run and keys.row_size > LANES:
        fields.first_word = -reduce_max_ints(-places) // 4
    places -= splat_ints(4 * fields.first_word)
    fields.near = not keys.tight and (
        run or keys.row_size <= LANES or reduce_max_ints(places) < 4 * LANES
    )
    fields.places = shift_right(places, splat_ints(2)) if fields.near else places
    fields.shifts, fields.masks = pick(keys.shifts, features, run), pick(keys.masks, features, run)
    fields.biases = pick(keys.biases, features, run)
    return fields


cdef inline ints read_fields(const Fields* fields, const int32_t* row) noexcept nogil:
    """`row` points at the first word of the fields."""
    cdef ints words
    if fields.near:
        words = permute(load_ints(row), fields.places)
    else:
        words = gather_unaligned(row, <const int32_t*>&fields.places, 1)
    return (shift_right(words, fields.shifts) & fields.masks) - fields.biases


cdef struct Field:  # of one feature, to be read in LANES rows at a time
    const char* first
    Py_ssize_t step
    ints shift
    ints mask
    ints bias


cdef inline Field field_of(const Keys* keys, int32_t feature) noexcept nogil:
    cdef Field field
    field.first, field.step = <const char*>keys.packed + keys.bytes[feature], 4 * keys.row_size
    field.shift, field.mask = splat_ints(keys.shifts[feature]), splat_ints(keys.masks[feature])
    field.bias = splat_ints(keys.biases[feature])
    return field


cdef inline ints read_field(const Field* field, const int32_t* rows) noexcept nogil:
    cdef ints words = gather_unaligned(field.first, rows, field.step)
    return (shift_right(words, field.shift) & field.mask) - field.bias
