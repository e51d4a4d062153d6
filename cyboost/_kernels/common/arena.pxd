# Scratch memory, owned by a list: freed with it, and MemoryError if there is none.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t

from cyboost._kernels.common.simd cimport LANES

cdef enum:
    SMALL = 1 << 14


cdef inline void* address_of(object array) except NULL:
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    PyBuffer_Release(&buffer)
    return buffer.buf


cdef inline void* allocate(list arena, Py_ssize_t n_items, size_t item_size) except NULL:
    """Zeroed and aligned to a cache line, with room to run one vector past the end."""
    cdef size_t size = (n_items + LANES) * item_size + 63
    if size < SMALL:
        arena.append(bytearray(size))
    else:  # NumPy leaves pages untouched, and asks for huge ones
        import numpy

        arena.append(numpy.zeros(size, numpy.uint8))
    return <void*>((<size_t>address_of(arena[len(arena) - 1]) + 63) & ~<size_t>63)


cdef inline double* new_doubles(list arena, Py_ssize_t n) except NULL:
    return <double*>allocate(arena, n, sizeof(double))


cdef inline float* new_floats(list arena, Py_ssize_t n) except NULL:
    return <float*>allocate(arena, n, sizeof(float))


cdef inline int32_t* new_ints(list arena, Py_ssize_t n) except NULL:
    return <int32_t*>allocate(arena, n, sizeof(int32_t))


cdef inline int64_t* new_longs(list arena, Py_ssize_t n) except NULL:
    return <int64_t*>allocate(arena, n, sizeof(int64_t))
