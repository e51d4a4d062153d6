# Turns rows of X into the keys of flat_format.pxd, as keys[slot * stride + row].
#
# Twin slots are written only for rows among which a value is missing. A sparse row writes only its
# stored entries, so the keys must be zeros beforehand, and `clear_keys` makes them so again. It
# never meets a split on levels.

from cython cimport floating
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t
from libc.string cimport memset

from cyboost._kernels.common.float_order cimport ordered_int32, ordered_int64
from cyboost._kernels.common.levels cimport NO_CODE, code_of
from cyboost._kernels.common.matrix cimport Matrix, stored
from cyboost._kernels.predict.flat_format cimport CHUNK_ROWS, LAST_BIT, FlatTrees, ScoreSlot, word

cdef enum:
    CLEARED_PER_ENTRY = 16  # keys that memset clears in the time that it takes to find an entry's


cdef inline Py_ssize_t twin_distance(const FlatTrees* trees) noexcept nogil:
    return (<Py_ssize_t>1) << (trees.slot_bits - 1)


cdef inline void store_key(word* key, floating value) noexcept nogil:
    """Store the key of a value, which for NaN is the lowest."""
    cdef word missing = -<word>(value != value)
    if word is int32_t:
        key[0] = (ordered_int32(<float>value) & ~missing) | (missing & ~<word>INT32_MAX)
    else:
        key[0] = (ordered_int64(value) & ~missing) | (missing & ~<word>INT64_MAX)


cdef inline word twin_key(word key) noexcept nogil:
    """The same key, except that NaN's becomes the highest."""
    cdef word highest = <word>(INT32_MAX if word is int32_t else INT64_MAX)
    return highest if key == ~highest else key


cdef inline bint load_dense(
    const FlatTrees* trees,
    const Matrix* X,
    const floating* first_row,
    Py_ssize_t size,
    word* keys,
    Py_ssize_t stride,
) noexcept nogil:
    """Load `size` rows, padded with zeros. Return whether a value is missing."""
    cdef Py_ssize_t slot, i, row_step = X.row_step, twin = twin_distance(trees) * stride
    cdef const floating* column
    cdef floating value
    cdef int32_t has_missing = trees.last_score_slot > 0
    memset(keys, 0, stride * sizeof(word))
    for slot in range(1, trees.n_used + 1):
        column = first_row + trees.features[slot - 1] * X.feature_step
        if slot <= trees.last_value_slot:
            for i in range(size):
                value = column[i * row_step]
                has_missing |= value != value
                store_key(keys + slot * stride + i, value)
        elif slot <= trees.last_set_slot:
            for i in range(size):
                keys[slot * stride + i] = <int32_t>(1U << code_of(column[i * row_step], LAST_BIT))
        else:
            for i in range(size):
                keys[slot * stride + i] = code_of(column[i * row_step], NO_CODE)
        if size < stride:
            memset(keys + slot * stride + size, 0, (stride - size) * sizeof(word))
    if has_missing:
        for i in range((trees.last_value_slot + 1) * stride):
            keys[twin + i] = twin_key(keys[i])
    return has_missing


cdef inline bint load_sparse(
    const FlatTrees* trees,
    const Matrix* X,
    Py_ssize_t start,
    Py_ssize_t size,
    word* keys,
    Py_ssize_t stride,
) noexcept nogil:
    """Load `size` rows of a CSR matrix. Return whether a value is missing."""
    cdef Py_ssize_t i, at, slot, twin = twin_distance(trees) * stride
    cdef word* key
    cdef bint has_missing = False
    for i in range(size):
        for at in range(X.starts[start + i], X.starts[start + i + 1]):
            slot = trees.slots[X.indices[at]]
            if slot:
                key = keys + slot * stride + i
                store_key(key, stored(X, at))
                if twin_key(key[0]) != key[0]:
                    has_missing = True
    if has_missing:
        for i in range(size):
            for at in range(X.starts[start + i], X.starts[start + i + 1]):
                key = keys + trees.slots[X.indices[at]] * stride + i
                key[twin] = twin_key(key[0])
    return has_missing


cdef inline int64_t load_keys(
    const FlatTrees* trees,
    const Matrix* X,
    Py_ssize_t start,
    Py_ssize_t size,
    word* keys,
    Py_ssize_t stride,
) noexcept nogil:
    """Set keys[slot * stride + i] from row start + i, for `size` rows.

    Return the mask that takes a link to its slot. If no value is missing, it ignores the twins.
    """
    cdef Py_ssize_t origin = start * X.row_step
    cdef bint has_missing
    if X.starts != NULL:
        has_missing = load_sparse(trees, X, start, size, keys, stride)
    elif X.is_double:
        has_missing = load_dense(trees, X, <const double*>X.data + origin, size, keys, stride)
    else:
        has_missing = load_dense(trees, X, <const float*>X.data + origin, size, keys, stride)
    return (twin_distance(trees) << has_missing) - 1


cdef inline void load_scores(
    const FlatTrees* trees, Py_ssize_t tree, word* keys, Py_ssize_t size
) noexcept nogil:
    """Fill a tree's score slots and their twins, for the first rows of a chunk."""
    cdef Py_ssize_t slot, i, twin = twin_distance(trees) * CHUNK_ROWS
    cdef word highest = <word>(INT32_MAX if word is int32_t else INT64_MAX)
    cdef word code, score
    cdef ScoreSlot own
    for slot in range(1, trees.last_score_slot + 1):
        own = trees.score_slots[tree * trees.last_score_slot + slot - 1]
        for i in range(size if own.code_slot else 0):
            code = keys[own.code_slot * CHUNK_ROWS + i]
            score = trees.scores[own.start + code * (code < own.n_levels)] | -(code >= own.n_levels)
            keys[slot * CHUNK_ROWS + i] = score
            keys[twin + slot * CHUNK_ROWS + i] = score & highest


cdef inline void repeat_first_row(const FlatTrees* trees, word* keys) noexcept nogil:
    """Make every row of a chunk a copy of the first."""
    cdef Py_ssize_t slot, i
    cdef word* column
    for slot in range(2 * (trees.n_used + 1)):
        column = keys + ((slot >> 1) + (slot & 1) * twin_distance(trees)) * CHUNK_ROWS
        for i in range(CHUNK_ROWS):
            column[i] = column[0]


cdef inline void clear_keys(
    const FlatTrees* trees,
    const Matrix* X,
    Py_ssize_t start,
    Py_ssize_t size,
    word* keys,
    Py_ssize_t stride,
    int64_t mask,
) noexcept nogil:
    """Undo `load_keys`, which returned `mask`, as far as other rows need it."""
    cdef Py_ssize_t i, at, twin = (twin_distance(trees) & mask) * stride
    cdef word* key
    if X.starts == NULL:
        return
    cdef Py_ssize_t n_keys = (trees.n_used + 1) * stride
    if n_keys < CLEARED_PER_ENTRY * (X.starts[start + size] - X.starts[start]):
        memset(keys, 0, n_keys * sizeof(word))
        memset(keys + twin, 0, n_keys * sizeof(word) * (twin > 0))
    else:
        for i in range(size):
            for at in range(X.starts[start + i], X.starts[start + i + 1]):
                key = keys + trees.slots[X.indices[at]] * stride + i
                key[0] = key[twin] = 0
