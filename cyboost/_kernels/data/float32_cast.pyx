"""Single passes over X: round it to float32, and find the columns that float32 would flatten.

A gap between neighbouring values of a column is *lost* if both ends round to one float32 although
it is more than noise: it exceeds 2^-40 of their size, or both are whole. A column is *wide* if it
loses as many gaps as it keeps, or loses one that exceeds 2^-16 of its range. `is_wide` decides
that from the sorted column. Sorting is too dear for every column of every fit, so `is_suspect`
first tries to prove the opposite by hashing, which bounds the kept gaps from below and the lost
ones from above. Cheaper still, `confirm_decimals` finds the columns that were written with so few
digits that they lose no gap at all.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport FLT_MIN
from libc.math cimport INFINITY, fabs, fabsf, floor
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from cyboost._kernels.common.arena cimport address_of
from cyboost._kernels.common.few_rows cimport read_few_rows
from cyboost._kernels.common.simd cimport prefetch

import numpy as np

cdef object empty = np.empty
cdef object FLOAT32 = np.dtype(np.float32)

cdef double NOISE = 2.0 ** -40
cdef double NOTICEABLE = 2.0 ** -16
cdef double FLOAT32_STEP = 2.0 ** -23
cdef double MAX_UNITS = 8e6  # up to here, float32 tells multiples of a unit apart
cdef double ROUNDER = 1.5 * 2.0 ** 52  # adding it drops the fraction

cdef enum:
    SMALL_CELLS = 16384  # so little work that it may hold the GIL
    SCAN_CELLS = 1 << 24  # between checks for Ctrl-C
    TILE_ROWS = 64  # a tile of a row-major X stays in cache while its columns are written out
    LINE_CELLS = 8  # doubles in a cache line
    TRIAL_ROWS = 256
    INFINITY_BITS = 0x7F800000


cdef inline uint32_t bits_of(float value) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &value, 4)
    return bits


cdef inline bint any_infinite(const float* values, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    cdef int found = 0
    for i in range(size):
        found |= fabsf(values[i]) == <float>INFINITY
    return found


def has_infinity(const float[::1] values not None):
    cdef Py_ssize_t start = 0, size = values.shape[0]
    cdef bint found = False
    while start < size and not found:
        PyErr_CheckSignals()
        with nogil:
            found = any_infinite(&values[start], min(<Py_ssize_t>SCAN_CELLS, size - start))
        start += SCAN_CELLS
    return found


def round_all(const double[::1] values not None, float[::1] rounded not None):
    """Round `values` into `rounded`. Give up, and return False, if a result is infinite."""
    cdef Py_ssize_t i, start = 0, size = values.shape[0]
    cdef int infinite = False
    while start < size and not infinite:
        PyErr_CheckSignals()
        with nogil:
            for i in range(start, min(start + SCAN_CELLS, size)):
                rounded[i] = <float>values[i]
                infinite |= fabsf(rounded[i]) == <float>INFINITY
        start += SCAN_CELLS
    return not infinite


def small_as_float32(X, Py_ssize_t n_features):
    """The ndarray X as float32 if it is small and needs no other care, or else None."""
    cdef Py_ssize_t size = X.size
    if not 0 < size <= SMALL_CELLS:
        return None
    rounded = empty(X.shape, FLOAT32)
    cdef float* cells = <float*>address_of(rounded)
    return rounded if read_few_rows(X, n_features, size, size, cells) else None


def round_columns(
    const double[:, :] block not None,
    float[:, :] rounded not None,
    uint8_t[::1] inexact not None,
):
    """Round `block` into `rounded`, whose columns are contiguous, and flag those that change.

    Returns whether any result is infinite.
    """
    cdef Py_ssize_t n_rows = block.shape[0], step = block.strides[0] // 8
    cdef Py_ssize_t tile = n_rows if step == 1 else TILE_ROWS
    cdef Py_ssize_t start = 0, size, feature, i
    cdef const double* source
    cdef float* target
    cdef int64_t changed
    cdef bint infinite = False
    with nogil:
        while start < n_rows:
            size = min(tile, n_rows - start)
            for feature in range(block.shape[1]):
                source, target = &block[start, feature], &rounded[start, feature]
                if step != 1:  # a share of the next tile, which is read against the grain
                    for i in range(TILE_ROWS // LINE_CELLS):
                        prefetch(source + (size + i * LINE_CELLS + feature % LINE_CELLS) * step)
                for i in range(size):
                    target[i] = <float>source[i * step]
                infinite |= any_infinite(target, size)
                if not inexact[feature]:
                    changed = 0
                    for i in range(size):
                        changed |= fabs(source[i * step] - target[i]) > 0  # false for NaN
                    inexact[feature] = changed
            start += size
    return infinite


cdef inline uint64_t slot_of(float value, int slot_bits) noexcept nogil:
    # Adding zero turns -0.0 into 0.0, which is the same value.
    return (bits_of(value + <float>0) * 0x9E3779B97F4A7C15ULL) >> (64 - slot_bits)


cdef inline int bits_to_count(Py_ssize_t size) noexcept nogil:
    cdef int bits = 6
    while (<Py_ssize_t>1 << bits) < size:
        bits += 1
    return bits


cdef inline float max_magnitude(const float* rounded, Py_ssize_t size) noexcept nogil:
    cdef int32_t largest = 0, magnitude
    cdef float top
    cdef Py_ssize_t i
    for i in range(size):  # on the bits, which lets the compiler use vectors
        magnitude = bits_of(rounded[i]) & 0x7FFFFFFF
        magnitude &= -(magnitude <= <int32_t>INFINITY_BITS)
        largest = max(largest, magnitude)
    memcpy(&top, &largest, 4)
    return top


cdef inline bint are_decimals(
    const double* values, Py_ssize_t step, const float* rounded, Py_ssize_t size
) noexcept nogil:
    """Whether all are, but for noise, small multiples of one power of ten.

    Two such values round alike only if they are the same multiple, even if their powers differ.
    """
    cdef double top = max_magnitude(rounded, size), scale = 1, noise = NOISE / 8, units
    cdef int64_t stray = top > MAX_UNITS
    cdef Py_ssize_t i
    while 0 < 10 * scale * top <= MAX_UNITS and scale < 1e22:  # the last power that is exact
        scale *= 10
    for i in range(size):
        units = values[i * step] * scale
        stray |= fabs((units + ROUNDER) - ROUNDER - units) > noise * fabs(units)  # false for NaN
    return not stray


def confirm_decimals(
    const double[:, :] block not None,
    const float[:, :] rounded not None,
    uint8_t[::1] decimal not None,
):
    """Of the columns flagged as short decimals, unflag those that are not."""
    cdef Py_ssize_t n_rows = block.shape[0], step = block.strides[0] // 8, start = 0, feature
    cdef Py_ssize_t size = 1  # one value is enough to rule out most other columns
    with nogil:
        while start < n_rows:
            for feature in range(block.shape[1]):
                decimal[feature] = decimal[feature] and are_decimals(
                    &block[start, feature], step, &rounded[start, feature], size
                )
            start += size
            size = min(<Py_ssize_t>TRIAL_ROWS, n_rows - start)


cdef bint steps_are_fine(const float* rounded, Py_ssize_t size) noexcept nogil:
    """Whether float32's steps are too small, against the range, to lose a noticeable gap."""
    cdef float low = INFINITY, high = -INFINITY
    cdef double needed = 2 * FLOAT32_STEP * max(max_magnitude(rounded, size), FLT_MIN) / NOTICEABLE
    cdef Py_ssize_t i
    for i in range(size):  # nearly always settled by the first few values
        if rounded[i] < low:
            low = rounded[i]
        if rounded[i] > high:
            high = rounded[i]
        if <double>high - low > needed:
            return True
    return False


cdef int mostly_distinct(const float* rounded, Py_ssize_t size) except -1 nogil:
    """Whether a bitmap proves that most gaps are kept. It gives up early on repetitive columns."""
    cdef int slot_bits = bits_to_count(8 * size)
    cdef uint64_t* seen = <uint64_t*>calloc(<size_t>1 << (slot_bits - 6), 8)
    cdef Py_ssize_t distinct = 0, present = size, start = 0, i
    cdef Py_ssize_t stride = min(<Py_ssize_t>TRIAL_ROWS, size * 5 // 8 + 1)
    cdef uint64_t slot, bit
    if seen == NULL:
        raise MemoryError()
    while start < size and 2 * distinct <= present + 1 and 2 * distinct >= start - size + present:
        for i in range(start, min(start + stride, size)):
            if rounded[i] != rounded[i]:
                present -= 1
                continue
            slot = slot_of(rounded[i], slot_bits)
            bit = 1ULL << (slot & 63)
            distinct += (seen[slot >> 6] & bit) == 0
            seen[slot >> 6] |= bit
        start += stride
    free(seen)
    return 2 * distinct > present + 1


cdef int few_collisions(
    const double* values, Py_ssize_t step, Py_ssize_t size, bint fine_steps
) except -1 nogil:
    """Whether a table of the first value to reach each slot proves that few gaps are lost.

    Values that round alike share a slot, so each lost gap causes at least one clash.
    """
    cdef int slot_bits = bits_to_count(size + min(3 * size, 8192))
    cdef uint64_t* first = <uint64_t*>calloc(<size_t>1 << slot_bits, 8)
    cdef Py_ssize_t distinct = 0, collisions = 0, i
    cdef uint64_t slot, mark, held
    cdef double value
    if first == NULL:
        raise MemoryError()
    for i in range(size):
        value = values[i * step]
        if value != value:
            continue
        memcpy(&mark, &value, 8)
        mark = ~mark  # only a NaN would become 0, which stands for an empty slot
        slot = slot_of(<float>value, slot_bits)
        held = first[slot]
        if held == mark:  # with few values, storing it again would stall the next load
            continue
        distinct += held == 0
        held |= mark & -<uint64_t>(held == 0)
        collisions += held != mark
        first[slot] = held
    free(first)
    return collisions == 0 or (fine_steps and collisions < distinct - 1)


cdef int is_suspect(
    const double* values, Py_ssize_t step, const float* rounded, Py_ssize_t size
) except -1 nogil:
    cdef bint fine_steps = steps_are_fine(rounded, size)
    if fine_steps and mostly_distinct(rounded, size):
        return False
    return not few_collisions(values, step, size, fine_steps)


def confirm_suspects(
    const double[:, :] columns not None,
    const float[:, :] rounded not None,
    uint8_t[::1] suspect not None,
):
    """Unflag the columns that are certainly not wide. `rounded` is their finite float32 form."""
    cdef Py_ssize_t feature, step = columns.strides[0] // 8
    with nogil:
        for feature in range(columns.shape[1]):
            suspect[feature] = suspect[feature] and is_suspect(
                &columns[0, feature], step, &rounded[0, feature], columns.shape[0]
            )


def flag_sparse_suspects(
    const double[::1] data not None,
    const int64_t[::1] starts not None,
    Py_ssize_t n_rows,
    uint8_t[::1] suspects not None,
):
    """Flag the columns of a CSC matrix that may be wide, with the zero that it does not store."""
    cdef double[::1] values = np.empty(np.diff(starts).max() + 1)
    cdef float[::1] rounded = np.empty(values.shape[0], FLOAT32)
    cdef Py_ssize_t feature, size, i
    for feature in range(suspects.shape[0]):
        PyErr_CheckSignals()
        size = starts[feature + 1] - starts[feature]
        for i in range(size):
            values[i] = data[starts[feature] + i]
            rounded[i] = <float>values[i]
        values[size] = rounded[size] = 0
        size += size < n_rows
        suspects[feature] = (
            any_infinite(&rounded[0], size) or is_suspect(&values[0], 1, &rounded[0], size)
        )


def is_wide(const double[::1] ordered not None):
    """Whether a column is wide, from its sorted values with any NaN last."""
    cdef Py_ssize_t size = ordered.shape[0], kept = 0, lost = 0, i
    cdef double low, high, widest_lost = 0
    while size and ordered[size - 1] != ordered[size - 1]:
        size -= 1
    if size == 0:
        return False
    if <float>ordered[0] == -INFINITY or <float>ordered[size - 1] == INFINITY:
        return True
    with nogil:
        for i in range(1, size):
            low, high = ordered[i - 1], ordered[i]
            kept += <float>low != <float>high
            if (<float>low == <float>high) & (low != high) and (
                high - low > NOISE * max(fabs(low), fabs(high))
                or (low == floor(low) and high == floor(high))
            ):
                lost += 1
                widest_lost = max(widest_lost, high - low)
    return lost > 0 and (
        lost >= kept or widest_lost > NOTICEABLE * (ordered[size - 1] - ordered[0])
    )
