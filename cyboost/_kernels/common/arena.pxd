# Scratch memory, owned by a list: it is freed with the list, and its lack raises MemoryError.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t

from cyboost._kernels.common.checks cimport poison
from cyboost._kernels.common.simd cimport LANES

cdef enum:
    CACHE_LINE = 64
    MIN_NUMPY_BYTES = 1 << 14


cdef inline void* address_of(object array) except NULL:
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    PyBuffer_Release(&buffer)
    return buffer.buf


cdef inline void* allocate(list arena, Py_ssize_t n_items, size_t item_size) except NULL:
    """Return zeros, aligned to a cache line, for n_items and LANES more: one vector may overrun.

    In a debug build, AddressSanitizer reports the first byte on either side of that.
    """
    cdef size_t size = (n_items + LANES) * item_size, slack = CACHE_LINE - 1
    if size + slack < MIN_NUMPY_BYTES:
        arena.append(bytearray(size + slack))
    else:  # NumPy leaves pages untouched, and asks for huge ones
        import numpy

        arena.append(numpy.zeros(size + slack, numpy.uint8))
    cdef char* block = <char*>address_of(arena[len(arena) - 1])
    cdef size_t skipped = -<size_t>block % CACHE_LINE
    poison(block, skipped)
    poison(block + skipped + size, slack - skipped)
    return block + skipped


cdef inline double* new_doubles(list arena, Py_ssize_t n) except NULL:
    return <double*>allocate(arena, n, sizeof(double))


cdef inline float* new_floats(list arena, Py_ssize_t n) except NULL:
    return <float*>allocate(arena, n, sizeof(float))


cdef inline int32_t* new_ints(list arena, Py_ssize_t n) except NULL:
    return <int32_t*>allocate(arena, n, sizeof(int32_t))


cdef inline int64_t* new_longs(list arena, Py_ssize_t n) except NULL:
    return <int64_t*>allocate(arena, n, sizeof(int64_t))
