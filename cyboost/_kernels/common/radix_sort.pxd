# Stable sorting of items: a 32-bit key in the high half, and an index in the low half.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from cyboost._kernels.common.arena cimport allocate
from cyboost._kernels.common.simd cimport bit_length, trailing_zeros

cdef enum:
    MISSING = -1  # the key of NaN; items are sorted as unsigned, so it comes last
    INSERTION_LIMIT = 24
    WIDEST_DIGIT = 11
    MODE_SAMPLE = 32


cdef struct SortBuffers:
    uint64_t* items
    uint64_t* spare


cdef inline SortBuffers new_sort_buffers(list arena, Py_ssize_t n) except *:
    return SortBuffers(
        <uint64_t*>allocate(arena, n, sizeof(uint64_t)),
        <uint64_t*>allocate(arena, n, sizeof(uint64_t)),
    )


cdef inline uint64_t make_item(uint32_t key, uint32_t index) noexcept nogil:
    return (<uint64_t>key << 32) | index


cdef inline int32_t key_of(uint64_t item) noexcept nogil:
    return <int32_t>(item >> 32)


cdef inline int32_t index_of(uint64_t item) noexcept nogil:
    return <int32_t>item


cdef inline uint64_t* sort_items(uint64_t* items, uint64_t* spare, Py_ssize_t n) noexcept nogil:
    """Sort by key, and return whichever of the two buffers ends up holding the items."""
    cdef Py_ssize_t i, j
    cdef uint64_t item
    if n > INSERTION_LIMIT:
        return radix_sort(items, spare, n)
    for i in range(1, n):
        item, j = items[i], i
        while j and items[j - 1] >> 32 > item >> 32:
            items[j] = items[j - 1]
            j -= 1
        items[j] = item
    return items


cdef inline uint64_t* sort_around_mode(
    uint64_t* items, uint64_t* spare, Py_ssize_t n
) noexcept nogil:
    """As `sort_items`, but if most keys are the same, only the others are sorted."""
    cdef Py_ssize_t i, n_mode = 0, n_others = 0, n_below = 0
    cdef uint64_t mode = 0, item
    cdef uint64_t* others
    if n < 4 * MODE_SAMPLE:
        return sort_items(items, spare, n)
    for i in range(MODE_SAMPLE):  # Boyer and Moore's majority vote
        item = items[i * n // MODE_SAMPLE] >> 32
        mode = mode if n_mode else item
        n_mode += 1 if item == mode else -1
    if n_mode < MODE_SAMPLE // 4:
        return sort_items(items, spare, n)
    for i in range(n):
        item = items[i]
        items[i - n_others] = spare[n_others] = item
        n_others += item >> 32 != mode
        n_below += item >> 32 < mode
    n_mode = n - n_others
    others = sort_items(spare, items + n_mode, n_others)
    if others != spare:
        memcpy(spare, others, n_others * sizeof(uint64_t))
    memmove(items + n_below, items, n_mode * sizeof(uint64_t))
    memcpy(items, spare, n_below * sizeof(uint64_t))
    memcpy(items + n_below + n_mode, spare + n_below, (n_others - n_below) * sizeof(uint64_t))
    return items


cdef inline uint64_t* radix_sort(uint64_t* items, uint64_t* spare, Py_ssize_t n) noexcept nogil:
    """Sort by the least significant digit first, over only the bits in which the keys differ."""
    cdef uint32_t places[1 << WIDEST_DIGIT]
    cdef uint32_t varying = 0, mask, total, count, digit
    cdef Py_ssize_t i
    cdef int shift, bits, width, n_passes
    for i in range(n):
        varying |= (items[i] ^ items[0]) >> 32
    if varying == 0:
        return items
    shift = 32 + trailing_zeros(varying)
    bits = 32 + bit_length(varying) - shift
    width = min(bit_length(n), <int>WIDEST_DIGIT)
    n_passes = (bits + width - 1) // width
    width = (bits + n_passes - 1) // n_passes
    mask = (1 << width) - 1
    for _ in range(n_passes):
        memset(places, 0, sizeof(uint32_t) << width)
        for i in range(n):
            places[(items[i] >> shift) & mask] += 1
        total = 0
        for digit in range(mask + 1):
            count = places[digit]
            places[digit] = total
            total += count
        for i in range(n):
            digit = (items[i] >> shift) & mask
            spare[places[digit]] = items[i]
            places[digit] += 1
        items, spare = spare, items
        shift += width
    return items
