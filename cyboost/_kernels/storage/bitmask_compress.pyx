"""Compresses an array to the values that a bit mask marks, and expands it again."""

from libc.stdint cimport uint32_t

from cyboost._kernels.common.simd cimport trailing_zeros

cdef enum:
    MARKS_PER_WORD = 32


def move(
    const uint32_t[::1] marks not None,
    const double[::1] source not None,
    double[::1] target not None,
    bint to_short,
):
    """Copy the marked values from a full array to a short one or, without `to_short`, back.

    Bit i of marks[word] marks value 32 * word + i. The others of a full target are left alone.
    """
    cdef Py_ssize_t word, at, n = 0
    cdef uint32_t bits
    with nogil:
        for word in range(marks.shape[0]):
            bits = marks[word]
            while bits:
                at = word * MARKS_PER_WORD + trailing_zeros(bits)
                target[n if to_short else at] = source[at if to_short else n]
                bits &= bits - 1
                n += 1
