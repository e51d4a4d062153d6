"""Casts a column of int64 or float64 to a narrower type, and marks the entries that change."""

from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcpy

ctypedef fused narrow_integer:
    uint8_t
    int8_t
    uint16_t
    int16_t
    int32_t

ctypedef fused narrow_float:  # the types that stand for a float64
    uint8_t
    uint16_t
    float


cdef inline bint differ(double first, double second) noexcept nogil:
    """By their bits, which tells -0.0 from 0.0, and one NaN from another."""
    cdef int64_t first_bits, second_bits
    memcpy(&first_bits, &first, sizeof(double))
    memcpy(&second_bits, &second, sizeof(double))
    return first_bits != second_bits


cdef inline double as_small_integer(double value, int32_t most) noexcept nogil:
    """The value if it is a whole number up to `most`; else some other. No cast overflows."""
    value = value if value > 0 else 0
    return <int32_t>(value if value < most else most)


def cast_integers(
    const int64_t[::1] column not None, narrow_integer[::1] out not None, uint8_t[::1] lost not None
):
    cdef const int64_t* entries = &column[0]
    cdef narrow_integer* cast = &out[0]
    cdef uint8_t* marks = &lost[0]
    cdef Py_ssize_t i
    with nogil:
        for i in range(column.shape[0]):
            cast[i], marks[i] = <narrow_integer>entries[i], <narrow_integer>entries[i] != entries[i]


def cast_floats(
    const double[::1] column not None, narrow_float[::1] out not None, uint8_t[::1] lost not None
):
    cdef const double* entries = &column[0]
    cdef narrow_float* cast = &out[0]
    cdef uint8_t* marks = &lost[0]
    cdef Py_ssize_t i
    cdef double kept
    with nogil:
        for i in range(column.shape[0]):
            if narrow_float is float:
                kept = <float>entries[i]
            else:
                kept = as_small_integer(entries[i], <narrow_float>INT32_MAX)
            cast[i], marks[i] = <narrow_float>kept, differ(kept, entries[i])


def count_lost_integers(const int64_t[:] sample not None):
    """Return how many entries each `narrow_integer` would change."""
    cdef Py_ssize_t i, u8 = 0, i8 = 0, u16 = 0, i16 = 0, i32 = 0
    cdef int64_t entry
    for i in range(sample.shape[0]):
        entry = sample[i]
        u8 += <uint8_t>entry != entry
        i8 += <int8_t>entry != entry
        u16 += <uint16_t>entry != entry
        i16 += <int16_t>entry != entry
        i32 += <int32_t>entry != entry
    return u8, i8, u16, i16, i32


def count_lost_floats(const double[:] sample not None):
    """Return how many entries each `narrow_float` would change."""
    cdef Py_ssize_t i, u8 = 0, u16 = 0, f32 = 0
    cdef double entry
    for i in range(sample.shape[0]):
        entry = sample[i]
        u8 += differ(as_small_integer(entry, <uint8_t>INT32_MAX), entry)
        u16 += differ(as_small_integer(entry, <uint16_t>INT32_MAX), entry)
        f32 += differ(<float>entry, entry)
    return u8, u16, f32
