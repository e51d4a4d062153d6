# A dense X as the grower reads it: each value's rank in its column, packed into as few bits as
# the column needs. A node reads its rows here on every level, so their size sets the pace.

from libc.stdint cimport int32_t

from cyboost._kernels.lanes cimport (
    LANES,
    all_ints,
    gather_ints,
    ints,
    largest_of_ints,
    load_ints,
    permute,
    shift_right,
)

cdef enum:  # the rows of the array that describes the fields
    WORD
    SHIFT
    MASK
    BIAS
    HIGHEST
    FIELD_ROWS

cdef enum:
    PADDING = 8  # whole vectors are read, also at the end of the last row or of the fields


cdef struct Keys:
    const int32_t* packed  # row after row
    Py_ssize_t row_size
    # By feature. A field never straddles two words.
    const int32_t* words
    const int32_t* shifts
    const int32_t* masks
    const int32_t* biases  # 1 if values are missing: those are stored as 0, and read as -1


cdef struct Fields:  # those of LANES features
    Py_ssize_t first_word
    bint near  # all lie within one vector from there
    ints words
    ints shifts
    ints masks
    ints biases


cdef inline ints pick(const int32_t* by_feature, const int32_t* features, bint run) noexcept nogil:
    return load_ints(by_feature + features[0]) if run else gather_ints(by_feature, features)


cdef inline Fields find_fields(const Keys* keys, const int32_t* features, bint run) noexcept nogil:
    """With `run`, the features are the one given and those that follow it."""
    cdef Fields fields
    cdef ints words = pick(keys.words, features, run)
    fields.first_word = keys.words[features[0]] if run else 0
    if not run and keys.row_size > LANES:
        fields.first_word = -largest_of_ints(-words)
    fields.words = words - all_ints(fields.first_word)
    fields.near = run or keys.row_size <= LANES or largest_of_ints(fields.words) < LANES
    fields.shifts, fields.masks = pick(keys.shifts, features, run), pick(keys.masks, features, run)
    fields.biases = pick(keys.biases, features, run)
    return fields


cdef inline ints read_fields(const Fields* fields, const int32_t* row) noexcept nogil:
    """`row` points at the first word of the fields."""
    cdef ints words
    if fields.near:
        words = permute(load_ints(row), fields.words)
    else:
        words = gather_ints(row, <const int32_t*>&fields.words)
    return (shift_right(words, fields.shifts) & fields.masks) - fields.biases
