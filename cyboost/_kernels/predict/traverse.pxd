# Takes rows to their leaves in flat trees: a chunk of rows in one tree, or one row in many trees.
#
# A chunk first passes the tree's top (apply_tops.pxd). Then each row, or each tree, has a cursor.
# All cursors step down a level at a time, without branches, so that their cache misses overlap. Now
# and then, those at a leaf are dropped.

from libc.stdint cimport INT32_MAX, int32_t, uint8_t

from cyboost._kernels.common.levels cimport hash_goes_left, score_goes_left, set_goes_left
from cyboost._kernels.common.node cimport BY_HASH, BY_SET
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    equal,
    even_lanes,
    gather_ints,
    gather_pairs,
    greater,
    ints,
    load_ints,
    odd_lanes,
    prefetch,
    select_ints,
    shift_right,
    splat_ints,
    store_ints,
)
from cyboost._kernels.predict.flat_format cimport CHUNK_ROWS, FlatTrees, TableSplit, word
from cyboost._kernels.predict.row_keys cimport load_scores
from cyboost._kernels.predict.top_format cimport Top, Tops

cdef enum:
    LEVELS_BETWEEN_DROPS = 4
    MAX_LEVELS_WITHOUT_DROP = 8


cdef inline bint has_level_splits(const FlatTrees* trees) noexcept nogil:
    return trees.last_set_slot > trees.last_value_slot or trees.table_splits != NULL


cdef inline Py_ssize_t untwinned(const FlatTrees* trees) noexcept nogil:
    """The mask that takes a link to its slot, or to the one whose twin that is."""
    return ((<Py_ssize_t>1) << (trees.slot_bits - 1)) - 1


cdef inline bint table_goes_right(
    const FlatTrees* trees, Py_ssize_t number, int32_t code
) noexcept nogil:
    cdef const TableSplit* split = trees.table_splits + number
    if split.start == BY_SET:
        return not set_goes_left(code, split.threshold, split.missing_left)
    if split.start == BY_HASH:
        return not hash_goes_left(code, split.threshold, split.missing_left)
    return not score_goes_left(
        trees.scores + split.start, split.n_levels, code, split.threshold, split.missing_left
    )


cdef inline bint goes_right(const FlatTrees* trees, word test, word link, word key) noexcept nogil:
    """The rule of any flat node, given its two words."""
    cdef Py_ssize_t slot = link & untwinned(trees)
    cdef bint by_set = slot > trees.last_value_slot
    if slot > trees.last_set_slot:
        return table_goes_right(trees, test, key)
    return (by_set & (key & test == 0)) | ((not by_set) & (key > test))


cdef inline void settle_table_splits(
    const FlatTrees* trees,
    const int32_t* keys,
    const int32_t* cells,
    const int32_t* slots,
    int32_t* tests,
    Py_ssize_t size,
) noexcept nogil:
    """Replace the test of each TableSplit with a threshold that sends its row the same way."""
    cdef int32_t[CHUNK_ROWS] listed
    cdef Py_ssize_t i, at, n = 0
    for i in range(size):
        listed[n] = i
        n += slots[i] > trees.last_set_slot
    for i in range(n):
        at = listed[i]
        tests[at] = INT32_MAX | -table_goes_right(trees, tests[at], keys[cells[at]])


cdef inline void step_down(
    const FlatTrees* trees,
    const int32_t* keys,
    Py_ssize_t stride,
    size_t mask,
    int32_t* positions,
    const int32_t* cursors,
    Py_ssize_t size,
    bint with_levels,
) noexcept nogil:
    """Move whole vectors of cursors down one level: first fetch all nodes, then all keys."""
    cdef const int32_t* nodes = <const int32_t*>trees.nodes
    cdef int32_t[CHUNK_ROWS] tests, cells, slots
    cdef ints first, second, links, rows, key, test, slot, by_set, is_right
    cdef ints shift = splat_ints(trees.slot_bits), slot_mask = splat_ints(mask)
    cdef Py_ssize_t i, vector, n_vectors = (size + LANES - 1) // LANES
    for vector in range(n_vectors):
        i = vector * LANES
        first = gather_pairs(nodes, positions + i)
        second = gather_pairs(nodes, positions + i + DOUBLE_LANES)
        links = odd_lanes(first, second)
        rows = load_ints(cursors + i) if stride > 1 else splat_ints(0)
        if with_levels:
            store_ints(&slots[i], links & splat_ints(untwinned(trees)))
        store_ints(&tests[i], even_lanes(first, second))
        store_ints(&cells[i], (links & slot_mask) * splat_ints(stride) + rows)
        store_ints(positions + i, load_ints(positions + i) + shift_right(links, shift))
    if with_levels and trees.table_splits != NULL:
        settle_table_splits(trees, keys, &cells[0], &slots[0], &tests[0], n_vectors * LANES)
    for vector in range(n_vectors):
        i = vector * LANES
        key, test = gather_ints(keys, &cells[i]), load_ints(&tests[i])
        is_right = greater(key, test)
        if with_levels:
            slot = load_ints(&slots[i])
            by_set = greater(slot, splat_ints(trees.last_value_slot))
            by_set &= ~greater(slot, splat_ints(trees.last_set_slot))
            is_right = select_ints(by_set, equal(key & test, splat_ints(0)), is_right)
        store_ints(positions + i, load_ints(positions + i) - is_right)


cdef inline Py_ssize_t descend_to_leaves(
    const FlatTrees* trees,
    const word* keys,
    Py_ssize_t stride,
    size_t mask,
    word* positions,
    Py_ssize_t size,
    Py_ssize_t depth,
    word* codes,
) noexcept nogil:
    """Go from each position to a leaf, at most `depth` levels down, and note its code.

    Return the steps taken.

    With a stride of 1 all cursors read one row; otherwise cursor i reads row i. There must be
    room for CHUNK_ROWS positions.
    """
    if has_level_splits(trees):  # each of these calls compiles to a loop of its own
        return descend(trees, keys, stride, mask, positions, size, depth, codes, True)
    return descend(trees, keys, stride, mask, positions, size, depth, codes, False)


cdef inline Py_ssize_t descend(
    const FlatTrees* trees,
    const word* keys,
    Py_ssize_t stride,
    size_t mask,
    word* positions,
    Py_ssize_t size,
    Py_ssize_t depth,
    word* codes,
    bint with_levels,
) noexcept nogil:
    cdef const word* nodes = <const word*>trees.nodes
    cdef int32_t[CHUNK_ROWS] cursors
    cdef Py_ssize_t i, kept, position, cursor, n_levels, steps = 0
    cdef int shift = trees.slot_bits
    cdef word link, test, key
    for i in range(CHUNK_ROWS):
        cursors[i] = i
    while size:
        if word is int32_t:
            for i in range(size, size + (-size & (LANES - 1))):  # fill the last vector
                positions[i] = positions[0]
            n_levels = depth if depth <= MAX_LEVELS_WITHOUT_DROP else LEVELS_BETWEEN_DROPS
            for _ in range(n_levels):
                step_down(trees, keys, stride, mask, positions, &cursors[0], size, with_levels)
            steps, depth = steps + n_levels * size, depth - n_levels
        if depth == 0:
            for i in range(size):
                codes[cursors[i]] = nodes[2 * <Py_ssize_t>positions[i]]
            break
        kept = 0
        for i in range(size):
            position, cursor = positions[i], cursors[i]
            test, link = nodes[2 * position], nodes[2 * position + 1]
            position += link >> shift
            key = keys[(link & mask) * stride + cursor * (stride > 1)]
            position += goes_right(trees, test, link, key) if with_levels else key > test
            prefetch(nodes + 2 * position)
            codes[cursor], positions[kept], cursors[kept] = test, position, cursor
            kept += link != 0
        steps, depth, size = steps + size, depth - 1, kept
    return steps


cdef inline Py_ssize_t descend_from_exits(
    const FlatTrees* trees,
    const Tops* tops,
    const Top* top,
    const word* keys,
    size_t mask,
    const uint8_t* exits,
    Py_ssize_t size,
    word* codes,
) noexcept nogil:
    """Find the codes of a chunk of rows that have passed a tree's top. Return the steps taken."""
    cdef const word* by_exit = <const word*>tops.exits + top.first_exit
    cdef word[CHUNK_ROWS] positions
    cdef word* found = &positions[0] if top.depth_below else codes
    cdef Py_ssize_t i
    for i in range(size):
        found[i] = by_exit[exits[i]]
    if not top.depth_below:
        return size
    return descend_to_leaves(trees, keys, CHUNK_ROWS, mask, found, size, top.depth_below, codes)


cdef inline Py_ssize_t traverse_row(
    const FlatTrees* trees, word* keys, Py_ssize_t stride, size_t mask, word* codes
) noexcept nogil:
    """Find the codes of one row in all trees. Return the steps taken.

    With scores, the keys are a chunk of copies of the row, so that each tree can have its own.
    """
    cdef word[CHUNK_ROWS] positions
    cdef Py_ssize_t first = 0, size, i, steps = 0
    while first < trees.n_trees:
        size = min(<Py_ssize_t>CHUNK_ROWS, trees.n_trees - first)
        for i in range(size):
            positions[i] = trees.roots[first + i]
        for i in range(size if stride > 1 else 0):
            load_scores(trees, first + i, keys + i, 1)
        steps += descend_to_leaves(
            trees, keys, stride, mask, &positions[0], size, trees.depth, codes + first
        )
        first += size
    return steps
