# Takes a chunk of rows through the top of a tree, as top_format.pxd lays it out.

from libc.stdint cimport INT32_MAX, INT64_MAX, int8_t, int32_t, uint8_t

from cyboost._kernels.common.simd cimport (
    LANES,
    OCTET_LANES,
    equal_octets,
    greater,
    greater_octets,
    ints,
    load_ints,
    load_octets,
    narrow_to_octets,
    octets,
    repeat_octets,
    select_octets,
    splat_ints,
    store_ints,
    store_octets,
)
from cyboost._kernels.predict.flat_format cimport CHUNK_ROWS, word
from cyboost._kernels.predict.top_format cimport MAX_TOP_SPLITS, RankedFeature, Top, Tops, TopStep

cdef enum:
    CHUNK_VECTORS = CHUNK_ROWS // OCTET_LANES
    BAND_VECTORS = 4  # as many as stay in registers
    PIVOT_VECTORS = 8  # likewise
    PIVOT_ROWS = PIVOT_VECTORS * LANES


cdef inline void clear_bytes(int8_t* chunk) noexcept nogil:
    """Compilers make a memset of this size a string instruction, which is slow to start."""
    cdef Py_ssize_t v
    for v in range(CHUNK_VECTORS):
        store_octets(chunk + v * OCTET_LANES, repeat_octets(0))


cdef inline size_t rank_chunk(
    const Tops* tops, const word* keys, Py_ssize_t size, bint has_missing, int8_t* out
) noexcept nogil:
    """Fill the rank slots from the keys. Return the mask that takes a step's slots to them."""
    cdef int32_t[CHUNK_ROWS] ranks
    cdef Py_ssize_t i, f, twin = <Py_ssize_t>1 << tops.rank_bits - 1
    cdef const RankedFeature* feature
    cdef const word* column
    cdef word missing = ~<word>(INT32_MAX if word is int32_t else INT64_MAX)
    clear_bytes(out)
    for f in range(tops.n_features):
        feature = tops.features + f
        column = keys + feature.slot * CHUNK_ROWS
        rank_keys(feature, <const word*>tops.thresholds, column, size, ranks)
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
    cdef Py_ssize_t i, band
    cdef int32_t step = feature.stride, rank
    thresholds += feature.first_threshold
    for band in range(CHUNK_ROWS // PIVOT_ROWS):
        count_pivots(feature, thresholds, keys + band * PIVOT_ROWS, ranks + band * PIVOT_ROWS)
    while step > 1:
        step >>= 1
        for i in range(size):
            rank = ranks[i]
            ranks[i] = rank + (step & -<int32_t>(keys[i] > thresholds[rank + step - 1]))


cdef inline void count_pivots(
    const RankedFeature* feature, const word* thresholds, const word* keys, int32_t* ranks
) noexcept nogil:
    """Rank a band of keys to a multiple of the stride. Their counts stay in registers."""
    cdef ints[PIVOT_VECTORS] counts
    cdef Py_ssize_t v, pivot
    cdef word threshold
    for v in range(PIVOT_VECTORS):
        counts[v] = splat_ints(0)
    for pivot in range(feature.n_pivots):
        threshold = thresholds[(pivot + 1) * feature.stride - 1]
        for v in range(PIVOT_VECTORS):
            counts[v] -= keys_above(keys + v * LANES, threshold)
    for v in range(PIVOT_VECTORS):
        store_ints(ranks + v * LANES, counts[v] * splat_ints(feature.stride))


cdef inline ints keys_above(const word* keys, word threshold) noexcept nogil:
    cdef int32_t[LANES] mask
    cdef Py_ssize_t lane
    if word is int32_t:
        return greater(load_ints(keys), splat_ints(threshold))
    else:
        for lane in range(LANES):
            mask[lane] = -<int32_t>(keys[lane] > threshold)
        return load_ints(mask)


cdef inline void store_ranks(
    const RankedFeature* feature, const int32_t* ranks, int8_t* out
) noexcept nogil:
    """Write each rank slot's part of the ranks, less 128, since bytes are compared with a sign."""
    cdef Py_ssize_t slot, v
    for slot in range(feature.n_rank_slots):
        for v in range(CHUNK_VECTORS):
            store_octets(
                out + (feature.first_rank_slot + slot) * CHUNK_ROWS + v * OCTET_LANES,
                narrow_less(ranks + v * OCTET_LANES, slot * MAX_TOP_SPLITS + 128),
            )


cdef inline octets narrow_less(const int32_t* numbers, int32_t amount) noexcept nogil:
    return narrow_to_octets(
        load_ints(numbers) - splat_ints(amount),
        load_ints(numbers + LANES) - splat_ints(amount),
        load_ints(numbers + 2 * LANES) - splat_ints(amount),
        load_ints(numbers + 3 * LANES) - splat_ints(amount),
    )


cdef inline void find_exits(
    const Tops* tops,
    const Top* top,
    const word* keys,
    const int8_t* ranks,
    size_t mask,
    uint8_t* exits,
) noexcept nogil:
    cdef const TopStep* step = tops.steps + top.first_step
    cdef const TopStep* stop = step + top.n_steps
    cdef const TopStep* reached = step
    cdef int8_t* places = <int8_t*>exits
    cdef Py_ssize_t band, row
    clear_bytes(places)
    while step < stop:
        if step.slots[0] < 0:
            step_by_keys(step, keys - step.slots[0] * CHUNK_ROWS, places)
            step += 1
            continue
        for band in range(CHUNK_VECTORS // BAND_VECTORS):
            row = band * BAND_VECTORS * OCTET_LANES
            reached = steps_by_value(step, stop, ranks + row, mask, places + row)
        step = reached


cdef inline const TopStep* steps_by_value(
    const TopStep* step, const TopStep* stop, const int8_t* ranks, size_t mask, int8_t* out
) noexcept nogil:
    """Move a band of rows on, up to the next step by keys. Return where it stopped."""
    cdef octets[BAND_VECTORS] places
    cdef octets here, left, right
    cdef Py_ssize_t v
    for v in range(BAND_VECTORS):
        places[v] = load_octets(out + v * OCTET_LANES)
    while step < stop and step.slots[0] >= 0:
        here = repeat_octets(step.places[0])
        for v in range(BAND_VECTORS):
            left = select_octets(
                above(step, 1, ranks, mask, v), repeat_octets(step.places[1]), here
            )
            right = select_octets(
                above(step, 2, ranks, mask, v),
                repeat_octets(step.places[3]),
                repeat_octets(step.places[2]),
            )
            right = select_octets(above(step, 0, ranks, mask, v), right, left)
            places[v] = select_octets(equal_octets(places[v], here), right, places[v])
        step += 1
    for v in range(BAND_VECTORS):
        store_octets(out + v * OCTET_LANES, places[v])
    return step


cdef inline octets above(
    const TopStep* step, Py_ssize_t split, const int8_t* ranks, size_t mask, Py_ssize_t v
) noexcept nogil:
    ranks += (step.slots[split] & mask) * CHUNK_ROWS + v * OCTET_LANES
    return greater_octets(load_octets(ranks), repeat_octets(step.tests[split]))


cdef inline void step_by_keys(const TopStep* step, const word* keys, int8_t* places) noexcept nogil:
    cdef int32_t[CHUNK_ROWS] is_right
    cdef int32_t test = step.tests[0]
    cdef Py_ssize_t i
    cdef octets place, moves
    if step.slots[1]:
        for i in range(CHUNK_ROWS):
            is_right[i] = -<int32_t>(<int32_t>keys[i] & test == 0)
    else:
        for i in range(CHUNK_ROWS):
            is_right[i] = -<int32_t>(keys[i] > test)
    for i in range(CHUNK_VECTORS):
        place = load_octets(places + i * OCTET_LANES)
        moves = equal_octets(place, repeat_octets(step.places[0]))
        moves &= narrow_less(&is_right[i * OCTET_LANES], 0)
        place = select_octets(moves, repeat_octets(step.places[2]), place)
        store_octets(places + i * OCTET_LANES, place)
