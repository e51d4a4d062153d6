"""Move the marked ones of many values to or from a short array. A mark is a bit of a word."""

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
