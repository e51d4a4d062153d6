# Takes a chunk of rows through the top of a tree, as top_format.pxd lays it out.

from libc.stdint cimport INT32_MAX, INT64_MAX, int8_t, int32_t, uint8_t

from cyboost._kernels.common.simd cimport (
    LANES,
    OCTET_LANES,
    equal,
    equal_octets,
    greater_octets,
    ints,
    load_ints,
    load_octets,
    narrow_to_octets,
    octets,
    repeat_octets,
    select_octets,
    splat_ints,
    store_octets,
)
from cyboost._kernels.predict.flat_format cimport CHUNK_ROWS, word
from cyboost._kernels.predict.top_format cimport MAX_TOP_SPLITS, RankedFeature, Top, Tops, TopStep

cdef enum:
    CHUNK_VECTORS = CHUNK_ROWS // OCTET_LANES


cdef inline size_t rank_chunk(
    const Tops* tops, const word* keys, Py_ssize_t size, bint has_missing, int8_t* out
) noexcept nogil:
    """Fill the rank slots from the keys. Return the mask that takes a step's slots to them."""
    cdef int32_t[CHUNK_ROWS] ranks
    cdef Py_ssize_t i, f, twin = <Py_ssize_t>1 << tops.rank_bits - 1
    cdef const RankedFeature* feature
    cdef const word* column
    cdef word missing = ~<word>(INT32_MAX if word is int32_t else INT64_MAX)
    for i in range(CHUNK_ROWS):
        out[i] = 0
    for f in range(tops.n_features):
        feature = tops.features + f
        column = keys + feature.slot * CHUNK_ROWS
        rank_keys(feature, <const word*>tops.thresholds + feature.first_threshold, column, size, ranks)
        store_ranks(feature, ranks, out)
        if has_missing:
            for i in range(CHUNK_ROWS):
                ranks[i] |= (INT32_MAX >> 1) * (column[i] == missing)
            store_ranks(feature, ranks, out + twin * CHUNK_ROWS)
    return (twin << has_missing) - 1


cdef inline void rank_keys(
    const RankedFeature* feature,
    const word* thresholds,
    const word* keys,
    Py_ssize_t size,
    int32_t* ranks,
) noexcept nogil:
    """Count the thresholds below each key: first the pivots, in vectors, and then by bisection."""
    cdef Py_ssize_t i, pivot
    cdef int32_t step = feature.stride, rank
    cdef word threshold
    for i in range(CHUNK_ROWS):
        ranks[i] = 0
    for pivot in range(feature.n_pivots):
        threshold = thresholds[(pivot + 1) * step - 1]
        for i in range(CHUNK_ROWS):
            ranks[i] += step & -<int32_t>(keys[i] > threshold)
    while step > 1:
        step >>= 1
        for i in range(size):
            rank = ranks[i]
            ranks[i] = rank + (step & -<int32_t>(keys[i] > thresholds[rank + step - 1]))


cdef inline void store_ranks(
    const RankedFeature* feature, const int32_t* ranks, int8_t* out
) noexcept nogil:
    """Write each rank slot's part of the ranks, less 128, since bytes are compared with a sign."""
    cdef Py_ssize_t slot, v
    cdef const int32_t* four
    cdef ints below
    for slot in range(feature.n_rank_slots):
        below = splat_ints(slot * MAX_TOP_SPLITS + 128)
        for v in range(CHUNK_VECTORS):
            four = ranks + v * OCTET_LANES
            store_octets(
                out + (feature.first_rank_slot + slot) * CHUNK_ROWS + v * OCTET_LANES,
                narrow_to_octets(
                    load_ints(four) - below,
                    load_ints(four + LANES) - below,
                    load_ints(four + 2 * LANES) - below,
                    load_ints(four + 3 * LANES) - below,
                ),
            )


cdef inline void find_exits(
    const Tops* tops,
    const Top* top,
    const word* keys,
    const int8_t* ranks,
    size_t mask,
    uint8_t* exits,
) noexcept nogil:
    cdef octets[CHUNK_VECTORS] places
    cdef octets here, left, right, is_right
    cdef const TopStep* step
    cdef const int8_t* columns[3]
    cdef Py_ssize_t s, i, v
    for v in range(CHUNK_VECTORS):
        places[v] = repeat_octets(0)
    for s in range(top.n_steps):
        step = tops.steps + top.first_step + s
        here = repeat_octets(step.places[0])
        if step.slots[0] < 0:
            for v in range(CHUNK_VECTORS):
                is_right = outside_set(keys - step.slots[0] * CHUNK_ROWS, v, step.tests[0])
                is_right &= equal_octets(places[v], here)
                places[v] = select_octets(is_right, repeat_octets(step.places[2]), places[v])
            continue
        for i in range(3):
            columns[i] = ranks + (step.slots[i] & mask) * CHUNK_ROWS
        for v in range(CHUNK_VECTORS):
            left = select_octets(above(step, columns, 1, v), repeat_octets(step.places[1]), here)
            right = select_octets(
                above(step, columns, 2, v),
                repeat_octets(step.places[3]),
                repeat_octets(step.places[2]),
            )
            right = select_octets(above(step, columns, 0, v), right, left)
            places[v] = select_octets(equal_octets(places[v], here), right, places[v])
    for v in range(CHUNK_VECTORS):
        store_octets(<int8_t*>exits + v * OCTET_LANES, places[v])


cdef inline octets above(
    const TopStep* step, const int8_t** columns, Py_ssize_t split, Py_ssize_t v
) noexcept nogil:
    cdef octets ranks = load_octets(columns[split] + v * OCTET_LANES)
    return greater_octets(ranks, repeat_octets(step.tests[split]))


cdef inline octets outside_set(const word* bits, Py_ssize_t v, int32_t members) noexcept nogil:
    cdef int32_t[OCTET_LANES] narrowed
    cdef ints[4] is_outside
    cdef Py_ssize_t i
    for i in range(OCTET_LANES):
        narrowed[i] = <int32_t>bits[v * OCTET_LANES + i]
    for i in range(4):
        is_outside[i] = equal(load_ints(&narrowed[i * LANES]) & splat_ints(members), splat_ints(0))
    return narrow_to_octets(is_outside[0], is_outside[1], is_outside[2], is_outside[3])
