"""Move the marked ones of many values to and from a short array. A mark is a bit of a word."""

from libc.stdint cimport uint32_t

from cyboost._kernels.lanes cimport lowest_bit

cdef enum:
    MARKS_PER_WORD = 32


def gather(
    const uint32_t[::1] marks not None, const double[::1] values not None, double[::1] kept not None
):
    cdef Py_ssize_t word, n = 0
    cdef uint32_t bits
    with nogil:
        for word in range(marks.shape[0]):
            bits = marks[word]
            while bits:
                kept[n] = values[word * MARKS_PER_WORD + lowest_bit(bits)]
                bits &= bits - 1
                n += 1


def scatter(
    const uint32_t[::1] marks not None, const double[::1] kept not None, double[::1] values not None
):
    cdef Py_ssize_t word, n = 0
    cdef uint32_t bits
    with nogil:
        for word in range(marks.shape[0]):
            bits = marks[word]
            while bits:
                values[word * MARKS_PER_WORD + lowest_bit(bits)] = kept[n]
                bits &= bits - 1
                n += 1
