# Interventional values of a few rows, by following only the pairs that can reach a node.
#
# A row and a background row can reach a node together unless both fail the same condition on the
# way. In a deep tree few pairs can, and most subtrees are out of reach for all. So the walk carries
# a list of the background rows that still have a partner, each with a bit for each partner.

from libc.stdint cimport int32_t, uint8_t, uint32_t

from cyboost._kernels.common.arena cimport new_doubles, new_ints
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt
from cyboost._kernels.common.levels cimport LevelTables, sends_left
from cyboost._kernels.common.matrix cimport Matrix, cell
from cyboost._kernels.common.node cimport BY_VALUE, NO_CHILD, Node, goes_left
from cyboost._kernels.common.simd cimport (
    LANES,
    bits_to_mask,
    compress,
    equal,
    ints,
    load_ints,
    mask_to_bits,
    popcount,
    prefetch,
    splat_ints,
    store_ints,
    trailing_zeros,
)
from cyboost._kernels.inspect.path cimport Path, PathStep, child_on, pop_step, push_step
from cyboost._kernels.inspect.patterns cimport n_words_for
from cyboost._kernels.inspect.row_block cimport RowBlock, cells_of, route_cells
from cyboost._kernels.inspect.slot_sums cimport (
    OCTET,
    LeafValues,
    SlotSums,
    Weights,
    add_scaled,
    add_to_expected,
    move_octet,
    n_octets_for,
    new_slot_sums,
    pending_of,
    read_leaf,
    settle,
)

cdef enum:
    WALK_ROWS = 32  # the bits of a word of partners


cdef struct Others:  # a list of background rows, as a part of each of the walk's arrays of them
    Py_ssize_t start, size


cdef struct PairWalk:
    # Shared with the caller:
    Path* path
    RowBlock* block
    const LevelTables* tables
    const Matrix* background
    LeafValues* leaf
    Weights weights
    # A stack of lists of background rows:
    Py_ssize_t stride  # between words
    int32_t* others  # their numbers
    int32_t* partners  # the rows that fail no slot which they fail
    int32_t* other_patterns  # by word: the slots that they fail
    # Of the rows:
    Py_ssize_t n_words
    int32_t* patterns  # by depth, word and row
    int32_t* failing  # by slot: the rows that fail it
    int32_t* sides
    double* shares  # by octet, row and slot; zero between leaves
    double* losses  # by row: what each slot that it fails gives up
    SlotSums sums
    # Set for each walk:
    Py_ssize_t first_row, n_rows  # in the block
    const double* values  # of the tree
    double* expected  # by output, or NULL
    InterruptCheck* interrupt


cdef inline Py_ssize_t whole_vectors(size_t size) noexcept nogil:
    return size + -size % LANES


cdef inline int allocate_pair_walk(
    PairWalk* walk, list arena, Py_ssize_t depth, Py_ssize_t n_slots
) except -1:
    walk.stride = (depth + 1) * whole_vectors(walk.background.n_rows)
    walk.n_words = n_words_for(n_slots)
    walk.others, walk.partners = new_ints(arena, walk.stride), new_ints(arena, walk.stride)
    walk.other_patterns = new_ints(arena, walk.n_words * walk.stride)
    walk.patterns = new_ints(arena, (depth + 1) * walk.n_words * WALK_ROWS)
    walk.failing, walk.sides = new_ints(arena, n_slots), new_ints(arena, WALK_ROWS)
    walk.shares = new_doubles(arena, n_octets_for(n_slots) * WALK_ROWS * OCTET)
    walk.losses = new_doubles(arena, WALK_ROWS)
    walk.sums = new_slot_sums(arena, WALK_ROWS, n_octets_for(n_slots), walk.block.width)
    return 0


cdef inline int walk_pairs(PairWalk* walk, const Node* root) except -1 nogil:
    """Add the values of one tree, which has a split, to the block's sums."""
    cdef int32_t everyone = <uint32_t>((1ULL << walk.n_rows) - 1)
    cdef Py_ssize_t row, n_others = walk.background.n_rows
    for row in range(n_others):
        walk.others[row], walk.partners[row] = row, everyone
    walk.path.root = root
    return follow_pairs(walk, root, Others(0, n_others))


cdef inline int follow_pairs(PairWalk* walk, const Node* split, Others others) except -1 nogil:
    check_interrupt(walk.interrupt, (others.size + WALK_ROWS) * walk.n_words)
    prefetch(walk.path.root + split.right)
    cdef const PathStep* step = push_step(walk.path, split)
    cdef int32_t side, before = walk.failing[step.slot], on_right = rows_on_right(walk, split)
    cdef int32_t[2] failing
    failing[0], failing[1] = before | on_right, before | ~on_right
    cdef Others[2] below
    divide_others(walk, step, failing, others, below)
    cdef const Node* child
    for side in range(2):
        if below[side].size == 0:
            continue
        walk.failing[step.slot] = failing[side]
        note_failures(walk, step.slot)
        child = child_on(walk.path, split, side)
        if child.left == NO_CHILD:
            add_pairs_at_leaf(walk, child, below[side])
        else:
            follow_pairs(walk, child, below[side])
    walk.failing[step.slot] = before
    if not step.earlier:
        settle(&walk.sums, step, walk.block, walk.first_row, walk.n_rows)
    pop_step(walk.path)
    return 0


cdef inline int32_t rows_on_right(PairWalk* walk, const Node* split) noexcept nogil:
    cdef const double* cells = cells_of(walk.block, split.feature) + walk.first_row
    cdef uint32_t rows = 0
    cdef int i
    route_cells(split, walk.tables, cells, whole_vectors(walk.n_rows), walk.sides)
    for i in range(whole_vectors(walk.n_rows) // LANES):
        rows |= mask_to_bits(-load_ints(walk.sides + i * LANES)) << i * LANES
    return rows


cdef inline int32_t* patterns_of_rows(const PairWalk* walk) noexcept nogil:
    return walk.patterns + walk.path.depth * walk.n_words * WALK_ROWS


cdef inline void note_failures(PairWalk* walk, uint32_t slot) noexcept nogil:
    """Work out the rows' patterns below the last split, from those above it."""
    cdef int32_t* below = patterns_of_rows(walk)
    cdef const int32_t* above = below - walk.n_words * WALK_ROWS
    cdef uint32_t failing = walk.failing[slot]
    cdef Py_ssize_t word, i, at, n_vectors = whole_vectors(walk.n_rows) // LANES
    cdef ints bit
    for word in range(walk.n_words):
        bit = splat_ints(<uint32_t>(word == slot // 32) << slot % 32)
        for i in range(n_vectors):
            at = word * WALK_ROWS + i * LANES
            store_ints(below + at, load_ints(above + at) | bit & bits_to_mask(failing >> i * LANES))


cdef inline unsigned int others_on_left(
    const PairWalk* walk, const Node* split, const int32_t* rows, Py_ssize_t n_rows
) noexcept nogil:
    """A bit for each of a vector of background rows. Those past `n_rows` do not matter."""
    cdef const Matrix* X = walk.background
    cdef const float* column
    cdef unsigned int found = 0
    cdef int i
    if split.table == BY_VALUE and X.starts == NULL and not X.is_double:  # without branches
        column = <const float*>X.data + split.feature * X.feature_step
        for i in range(LANES):
            found |= goes_left(column[rows[i]], split.threshold, split.missing_left) << i
    else:
        for i in range(min(n_rows, <Py_ssize_t>LANES)):
            found |= (sends_left(split, walk.tables, cell(X, rows[i], split.feature)) != 0) << i
    return found


cdef inline void divide_others(
    const PairWalk* shared, const PathStep* step, const int32_t* failing, Others others,
    Others* below,
) noexcept nogil:
    """Put the left child's list after this one, and the right child's in its place."""
    cdef int32_t* rows = shared.others
    cdef int32_t* partners = shared.partners
    cdef int32_t* patterns = shared.other_patterns
    cdef size_t slot = step.slot, own_word = slot // 32 * shared.stride
    cdef size_t word, words_end = n_words_for(step.n_slots) * shared.stride, stride = shared.stride
    cdef Py_ssize_t at = others.start, stop = at + others.size, side
    cdef Py_ssize_t[2] ends
    ends[0], ends[1] = whole_vectors(stop), at
    cdef ints bit = splat_ints(1U << slot % 32), zeros = splat_ints(0)
    cdef ints in_use = splat_ints(-(slot % 32 != 0 or step.earlier != 0))  # or it is a new word
    cdef ints numbers, own, before, on_left, pattern, other_word, remaining
    cdef unsigned int kept, present
    while at < stop:
        present = (1U << min(stop - at, <Py_ssize_t>LANES)) - 1
        on_left = bits_to_mask(others_on_left(shared, step.split, rows + at, stop - at))
        numbers, own = load_ints(rows + at), load_ints(partners + at)
        before = load_ints(patterns + own_word + at) & in_use
        for side in range(2):
            pattern = before | bit & (on_left if side else ~on_left)
            remaining = own & ~(splat_ints(failing[side]) & equal(pattern & bit, bit))
            kept = present & ~mask_to_bits(equal(remaining, zeros))
            word = 0
            while words_end > stride and word < words_end:  # the rest of a long pattern
                if word != own_word:
                    other_word = load_ints(patterns + word + at)
                    store_ints(patterns + word + ends[side], compress(other_word, kept))
                word += stride
            store_ints(rows + ends[side], compress(numbers, kept))
            store_ints(partners + ends[side], compress(remaining, kept))
            store_ints(patterns + own_word + ends[side], compress(pattern, kept))
            ends[side] += popcount(kept)
        at += LANES
    below[0] = Others(whole_vectors(stop), ends[0] - whole_vectors(stop))
    below[1] = Others(others.start, ends[1] - others.start)


cdef inline int add_pairs_at_leaf(PairWalk* walk, const Node* leaf, Others others) except -1 nogil:
    cdef const double* values = walk.values + (leaf - walk.path.root) * walk.block.width
    cdef Py_ssize_t n_inside, n_octets = n_octets_for(walk.path.steps[walk.path.depth].n_slots)
    if not read_leaf(walk.leaf, values, &walk.weights, &walk.sums, n_octets):
        return 0
    if n_octets == 1:  # for the compiler to drop the loops over octets
        n_inside = add_pairs(walk, others, 1)
    elif n_octets == 2:
        n_inside = add_pairs(walk, others, 2)
    else:
        n_inside = add_pairs(walk, others, n_octets)
    if n_inside and walk.expected != NULL:
        add_to_expected(walk.leaf, values, n_inside / <double>walk.background.n_rows, walk.expected)
    return check_interrupt(walk.interrupt, (others.size + walk.leaf.size) * WALK_ROWS * n_octets)


cdef inline int count_slots(
    const int32_t* pattern, Py_ssize_t stride, Py_ssize_t n_octets
) noexcept nogil:
    cdef int count = 0
    cdef Py_ssize_t word
    for word in range((n_octets + 3) // 4):
        count += popcount(pattern[word * stride])
    return count


cdef inline const double* slots_in(
    const double* bits, const int32_t* pattern, Py_ssize_t stride, size_t octet
) noexcept nogil:
    return bits + (<const uint8_t*>(pattern + octet // 4 * stride))[octet % 4] * OCTET


cdef inline Py_ssize_t add_pairs(PairWalk* walk, Others others, Py_ssize_t n_octets) noexcept nogil:
    """Share the leaf out. Return how many background rows fail nothing."""
    cdef Weights weights = walk.weights
    cdef LeafValues leaf = walk.leaf[0]
    cdef SlotSums sums = walk.sums
    cdef const int32_t* patterns = patterns_of_rows(walk)
    cdef const int32_t* pattern
    cdef double* shares = walk.shares
    cdef double* losses = walk.losses
    cdef Py_ssize_t at, row, octet, line, place, n_inside = 0, stride = walk.stride
    cdef uint32_t rows, reached = 0
    cdef double gain
    for at in range(others.start, others.start + others.size):
        pattern, rows = walk.other_patterns + at, walk.partners[at]
        line = count_slots(pattern, stride, n_octets) * weights.stride
        n_inside += line == 0
        reached |= rows
        while rows:
            row, rows = trailing_zeros(rows), rows & (rows - 1)
            place = line + count_slots(patterns + row, WALK_ROWS, n_octets)
            gain = weights.gains[place]
            losses[row] += weights.costs[place]
            for octet in range(n_octets):
                add_scaled(
                    shares + (octet * WALK_ROWS + row) * OCTET, gain,
                    slots_in(weights.bits, pattern, stride, octet),
                )
    cdef double[OCTET] share
    while reached:
        row, reached = trailing_zeros(reached), reached & (reached - 1)
        for octet in range(n_octets):
            move_octet(shares + (octet * WALK_ROWS + row) * OCTET, share)
            add_scaled(
                share, -losses[row], slots_in(weights.bits, patterns + row, WALK_ROWS, octet)
            )
            for at in range(leaf.size):
                add_scaled(
                    pending_of(&sums, leaf.outputs[at], octet) + row * OCTET, leaf.values[at], share
                )
        losses[row] = 0
    return n_inside
