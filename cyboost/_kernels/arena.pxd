# Scratch memory, owned by a list of NumPy arrays: freed with it, and MemoryError if there is none.

from cyboost._kernels.lanes cimport LANES


cdef inline void* address_of(object array) except NULL:
    return <void*><size_t>array.__array_interface__["data"][0]


cdef inline void* allocate(list arena, Py_ssize_t n_items, size_t item_size) except NULL:
    """Zeroed and aligned to a cache line, with room to run one vector past the end."""
    import numpy

    arena.append(numpy.zeros((n_items + LANES) * item_size + 63, numpy.uint8))
    return <void*>((<size_t>address_of(arena[len(arena) - 1]) + 63) & ~<size_t>63)
