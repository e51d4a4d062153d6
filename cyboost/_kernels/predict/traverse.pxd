# Takes rows to their leaves in the serving layout (flat_format.pxd).
#
# Rows come as keys, slot by slot: either a chunk of them for one tree, or one row for many trees.
# A chunk first passes the tree's crown, each split of which is applied to all its rows in vector
# registers. Then all walkers advance a level at a time, without branches, so that their cache
# misses overlap, and every few levels those that have arrived are dropped.

from cython cimport floating
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t
from libc.string cimport memset

from cyboost._kernels.common.float_order cimport ordered_int32, ordered_int64
from cyboost._kernels.common.matrix cimport Matrix, stored
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    equal,
    even_lanes,
    gather_ints,
    gather_pairs,
    gather_unaligned,
    greater,
    ints,
    load_ints,
    odd_lanes,
    prefetch,
    shift_right,
    splat_ints,
    store_ints,
)
from cyboost._kernels.predict.flat_format cimport word

cdef enum:
    CHUNK = 128
    VECTORS = 8  # as many as stay in registers
    BAND = VECTORS * LANES
    LEVELS_BETWEEN_DROPS = 5
    CLEARED_PER_ENTRY = 16  # keys, in the time that it takes to find a sparse entry's


cdef struct Layout:
    const void* nodes
    Py_ssize_t n_trees
    const int64_t* roots  # and, last, the number of nodes
    const int64_t* crowns
    const int64_t* crown_starts
    Py_ssize_t n_used
    const int32_t* features  # slot s holds features[s - 1]
    const int32_t* slots  # by feature; 0 if it is not used
    int slot_bits


cdef inline Py_ssize_t twin_distance(const Layout* layout) noexcept nogil:
    return (<Py_ssize_t>1) << (layout.slot_bits - 1)


cdef inline void store_key(word* key, floating value) noexcept nogil:
    """NaN is stored as the lowest key."""
    cdef word missing = -<word>(value != value)
    if word is int32_t:
        key[0] = (ordered_int32(<float>value) & ~missing) | (missing & ~<word>INT32_MAX)
    else:
        key[0] = (ordered_int64(value) & ~missing) | (missing & ~<word>INT64_MAX)


cdef inline word twin_key(word key) noexcept nogil:
    cdef word highest = <word>(INT32_MAX if word is int32_t else INT64_MAX)
    return highest if key == ~highest else key


cdef inline bint load_dense(
    const Layout* layout,
    const Matrix* X,
    const floating* first_row,
    Py_ssize_t size,
    word* keys,
    Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t slot, i, row_step = X.row_step, twin = twin_distance(layout) * stride
    cdef const floating* column
    cdef floating value
    cdef int32_t has_missing = False
    memset(keys, 0, stride * sizeof(word))
    for slot in range(1, layout.n_used + 1):
        column = first_row + layout.features[slot - 1] * X.feature_step
        for i in range(size):
            value = column[i * row_step]
            has_missing |= value != value
            store_key(keys + slot * stride + i, value)
        if size < stride:
            memset(keys + slot * stride + size, 0, (stride - size) * sizeof(word))
    if has_missing:
        for i in range((layout.n_used + 1) * stride):
            keys[twin + i] = twin_key(keys[i])
    return has_missing


cdef inline bint load_sparse(
    const Layout* layout,
    const Matrix* X,
    Py_ssize_t start,
    Py_ssize_t size,
    word* keys,
    Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t i, at, slot, twin = twin_distance(layout) * stride
    cdef word* key
    cdef bint has_missing = False
    for i in range(size):
        for at in range(X.starts[start + i], X.starts[start + i + 1]):
            slot = layout.slots[X.indices[at]]
            if slot:
                key = keys + slot * stride + i
                store_key(key, stored(X, at))
                if twin_key(key[0]) != key[0]:
                    has_missing = True
    if has_missing:
        for i in range(size):
            for at in range(X.starts[start + i], X.starts[start + i + 1]):
                key = keys + layout.slots[X.indices[at]] * stride + i
                key[twin] = twin_key(key[0])
    return has_missing


cdef inline int64_t load_keys(
    const Layout* layout,
    const Matrix* X,
    Py_ssize_t start,
    Py_ssize_t size,
    word* keys,
    Py_ssize_t stride,
) noexcept nogil:
    """Set keys[slot * stride + i] from row start + i. For sparse X they must be zeros before.

    Returns the mask that takes a link to its slot. Without NaN, it ignores the twins.
    """
    cdef Py_ssize_t origin = start * X.row_step
    cdef bint has_missing
    if X.starts != NULL:
        has_missing = load_sparse(layout, X, start, size, keys, stride)
    elif X.is_double:
        has_missing = load_dense(layout, X, <const double*>X.data + origin, size, keys, stride)
    else:
        has_missing = load_dense(layout, X, <const float*>X.data + origin, size, keys, stride)
    return (twin_distance(layout) << has_missing) - 1


cdef inline void unload_keys(
    const Layout* layout,
    const Matrix* X,
    Py_ssize_t start,
    Py_ssize_t size,
    word* keys,
    Py_ssize_t stride,
    int64_t mask,
) noexcept nogil:
    """Make the keys ready for other rows."""
    cdef Py_ssize_t i, at, twin = (twin_distance(layout) & mask) * stride
    cdef word* key
    if X.starts == NULL:
        return
    cdef Py_ssize_t n_keys = (layout.n_used + 1) * stride
    if n_keys < CLEARED_PER_ENTRY * (X.starts[start + size] - X.starts[start]):
        memset(keys, 0, n_keys * sizeof(word))
        memset(keys + twin, 0, n_keys * sizeof(word) * (twin > 0))
    else:
        for i in range(size):
            for at in range(X.starts[start + i], X.starts[start + i + 1]):
                key = keys + layout.slots[X.indices[at]] * stride + i
                key[0] = key[twin] = 0


cdef inline void advance(
    const Layout* layout,
    const int32_t* keys,
    Py_ssize_t stride,
    size_t mask,
    int32_t* places,
    const int32_t* walkers,
    Py_ssize_t size,
) noexcept nogil:
    """Take a step with whole vectors of walkers: first fetch all nodes, and then all keys."""
    cdef const int32_t* nodes = <const int32_t*>layout.nodes
    cdef int32_t[CHUNK] thresholds, cells
    cdef ints first, second, links, rows, is_right
    cdef ints shift = splat_ints(layout.slot_bits), slot_mask = splat_ints(mask)
    cdef Py_ssize_t i, vector, n_vectors = (size + LANES - 1) // LANES
    for vector in range(n_vectors):
        i = vector * LANES
        first = gather_pairs(nodes, places + i)
        second = gather_pairs(nodes, places + i + DOUBLE_LANES)
        links = odd_lanes(first, second)
        rows = load_ints(walkers + i) if stride > 1 else splat_ints(0)
        store_ints(&thresholds[i], even_lanes(first, second))
        store_ints(&cells[i], (links & slot_mask) * splat_ints(stride) + rows)
        store_ints(places + i, load_ints(places + i) + shift_right(links, shift))
    for vector in range(n_vectors):
        i = vector * LANES
        is_right = greater(gather_ints(keys, &cells[i]), load_ints(&thresholds[i]))
        store_ints(places + i, load_ints(places + i) - is_right)


cdef inline Py_ssize_t descend(
    const Layout* layout,
    const word* keys,
    Py_ssize_t stride,
    size_t mask,
    word* places,
    Py_ssize_t size,
    word* codes,
) noexcept nogil:
    """Walk from each of the places to a leaf, and note its code. Returns the steps taken.

    With a stride of 1 all walkers read one row; otherwise walker i reads row i. There must be
    room for CHUNK places.
    """
    cdef const word* nodes = <const word*>layout.nodes
    cdef int32_t[CHUNK] walkers
    cdef Py_ssize_t i, kept, place, walker, steps = 0
    cdef int shift = layout.slot_bits
    cdef word link, threshold
    for i in range(CHUNK):
        walkers[i] = i
    while size:
        if word is int32_t:
            for i in range(size, size + (-size & (LANES - 1))):  # fill the last vector
                places[i] = places[0]
            for _ in range(LEVELS_BETWEEN_DROPS):
                advance(layout, keys, stride, mask, places, &walkers[0], size)
            steps += LEVELS_BETWEEN_DROPS * size
        kept = 0
        for i in range(size):
            place, walker = places[i], walkers[i]
            threshold, link = nodes[2 * place], nodes[2 * place + 1]
            place += link >> shift
            place += keys[(link & mask) * stride + walker * (stride > 1)] > threshold
            prefetch(nodes + 2 * place)
            codes[walker], places[kept], walkers[kept] = threshold, place, walker
            kept += link != 0
        steps += size
        size = kept
    return steps


cdef inline void pass_crown(
    const Layout* layout, Py_ssize_t tree, const int32_t* keys, size_t mask, int32_t* out
) noexcept nogil:
    """Set out to the places that a band of rows reach by the splits of the crown alone."""
    cdef const int32_t* nodes = <const int32_t*>layout.nodes
    cdef const int32_t* column
    cdef ints[VECTORS] places
    cdef ints here, threshold, distance, step
    cdef Py_ssize_t i, split, place
    for i in range(VECTORS):
        places[i] = splat_ints(layout.roots[tree])
    for split in range(layout.crown_starts[tree], layout.crown_starts[tree + 1]):
        place = layout.crowns[split]
        here, threshold = splat_ints(place), splat_ints(nodes[2 * place])
        distance = splat_ints(nodes[2 * place + 1] >> layout.slot_bits)
        column = keys + (nodes[2 * place + 1] & mask) * CHUNK
        for i in range(VECTORS):
            step = distance - greater(load_ints(column + i * LANES), threshold)
            places[i] += step & equal(places[i], here)
    for i in range(VECTORS):
        store_ints(out + i * LANES, places[i])


cdef inline Py_ssize_t walk_chunk(
    const Layout* layout,
    Py_ssize_t tree,
    const word* keys,
    size_t mask,
    Py_ssize_t size,
    word* codes,
) noexcept nogil:
    """Find the codes of a chunk of rows in one tree. Returns the steps taken."""
    cdef const word* nodes = <const word*>layout.nodes
    cdef word[CHUNK] places
    cdef Py_ssize_t i, n_crowned = 0
    if word is int32_t:
        n_crowned = layout.crown_starts[tree + 1] - layout.crown_starts[tree]
        for i in range((size + BAND - 1) // BAND):
            pass_crown(layout, tree, keys + i * BAND, mask, &places[i * BAND])
    else:  # not every processor compares wide keys in vector registers
        for i in range(size):
            places[i] = layout.roots[tree]
    cdef Py_ssize_t steps = size * (1 + n_crowned // LANES)
    if 2 * n_crowned + 1 < layout.roots[tree + 1] - layout.roots[tree]:
        return steps + descend(layout, keys, CHUNK, mask, &places[0], size, codes)
    if word is int32_t:
        for i in range((size + LANES - 1) // LANES):
            store_ints(codes + i * LANES, gather_unaligned(nodes, &places[i * LANES], 8))
    else:
        for i in range(size):
            codes[i] = nodes[2 * <Py_ssize_t>places[i]]
    return steps


cdef inline Py_ssize_t walk_row(
    const Layout* layout, const word* keys, size_t mask, word* codes
) noexcept nogil:
    """Find the codes of one row in all trees. Returns the steps taken."""
    cdef word[CHUNK] places
    cdef Py_ssize_t first = 0, size, i, steps = 0
    while first < layout.n_trees:
        size = min(<Py_ssize_t>CHUNK, layout.n_trees - first)
        for i in range(size):
            places[i] = layout.roots[first + i]
        steps += descend(layout, keys, 1, mask, &places[0], size, codes + first)
        first += size
    return steps
