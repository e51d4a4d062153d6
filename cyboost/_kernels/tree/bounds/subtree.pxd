# The bounds of a whole small subtree, from one table.
#
# Its root compares each pair of rows once (small_node.pxd), and notes for every threshold which
# rows lie above it, and their sums. A node below is then a mask of *members*: it takes its
# sibling's rows off the sums, and reads no rank. The masks also tell which features are constant.

from libc.stdint cimport int32_t, int64_t, uint32_t

from cyboost._kernels.common.arena cimport new_ints
from cyboost._kernels.common.simd cimport (
    LANES,
    abs_floats,
    equal,
    floats,
    ints,
    load_ints,
    popcount,
    splat_floats,
    splat_ints,
    store_ints,
    to_floats,
    trailing_zeros,
)
from cyboost._kernels.tree.bounds.small_node cimport (
    BlockWriter,
    RightSide,
    SmallNodeBounds,
    TopCandidate,
    add_candidate,
    block_priorities,
    no_candidate,
    start_block,
)
from cyboost._kernels.tree.bounds.small_rows cimport (
    MAX_SMALL_ROWS,
    TAG_ROWS,
    SmallRows,
    inherit_units,
)
from cyboost._kernels.tree.bounds.tile cimport IDLE, Slots
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    MIN_RANGE = 1 << 19  # of a node's y, in its root's units. With less, it becomes a root itself.


cdef struct Members:  # as bits, by position in the subtree's root
    uint32_t own  # 0 in the root, and outside a subtree
    uint32_t sibling
    int64_t subtree  # its number


cdef struct Subtree:
    int64_t number  # of the one whose table this is
    SmallNodeBounds* small
    Slots* slots  # the root's, but with the orders of the node at hand
    RightSide* table  # [block][member]
    int32_t rows[MAX_SMALL_ROWS]  # of X, by member
    int32_t* slot_of  # by feature, if it varies in the root
    int32_t* slot_varies  # in the node at hand
    int32_t* feature_varies


cdef inline void allocate_subtree(
    Subtree* subtree, SmallNodeBounds* small, Slots* slots, Py_ssize_t n_features, list arena
) except *:
    cdef Py_ssize_t n_blocks = 2 * (n_features // LANES + 1)
    subtree.small, subtree.slots = small, slots
    subtree.table = <RightSide*>new_ints(arena, n_blocks * MAX_SMALL_ROWS * sizeof(RightSide) // 4)
    subtree.slot_of = new_ints(arena, n_features)
    subtree.slot_varies = new_ints(arena, n_features)
    subtree.feature_varies = new_ints(arena, n_features)


cdef inline void start_subtree(Subtree* subtree, const NodeSamples* root) noexcept nogil:
    """Note the root's rows and slots. `bound_small_node` fills the table."""
    cdef const Slots* slots = subtree.slots
    cdef Py_ssize_t i
    subtree.number += 1
    for i in range(MAX_SMALL_ROWS):
        subtree.rows[i] = root.rows[i]  # the partition is padded
    for i in range(slots.size):
        if slots.orders[i] != IDLE:
            subtree.slot_of[slots.drawn[slots.orders[i]]] = i


cdef inline bint can_inherit(
    const Subtree* subtree, const NodeSamples* node, const Members* members
) noexcept nogil:
    """Not if a later root has taken the table, or an outlier has left the node too few units."""
    if members.own == 0 or members.subtree != subtree.number:
        return False
    cdef const SmallRows* root = &subtree.small.rows
    cdef double units = (node.highest - node.lowest) * root.residual_scale
    return node.size == 2 or units * (root.y_scale / node.y_scale) >= MIN_RANGE


cdef inline uint32_t members_among(
    const Subtree* subtree, uint32_t members, const int32_t* rows, Py_ssize_t n
) noexcept nogil:
    """Return the mask of these rows of X, which ascend and are all among the members."""
    cdef uint32_t found = 0
    cdef Py_ssize_t i = 0
    cdef bint is_next
    while i < n:
        is_next = subtree.rows[trailing_zeros(members)] == rows[i]
        found |= members & -members & -<uint32_t>is_next
        members &= members - 1
        i += is_next
    return found


cdef struct RowList:
    Py_ssize_t size
    int32_t members[MAX_SMALL_ROWS]
    int32_t bits[MAX_SMALL_ROWS]
    int32_t weights[MAX_SMALL_ROWS]
    int32_t residuals[MAX_SMALL_ROWS]
    int32_t weight  # of all
    int32_t residual


cdef inline void list_rows(
    RowList* listed, const SmallRows* rows, uint32_t members, int32_t sign
) noexcept nogil:
    cdef const int32_t* lists = rows.lists
    cdef int32_t member, weight, residual, total_weight = 0, total_residual = 0
    cdef Py_ssize_t n = 0
    while members:
        listed.members[n] = member = trailing_zeros(members)
        listed.bits[n] = members & -members
        listed.weights[n] = weight = sign * (lists[member] >> TAG_ROWS)
        listed.residuals[n] = residual = sign * lists[MAX_SMALL_ROWS + member]
        total_weight += weight
        total_residual += residual
        members &= members - 1
        n += 1
    listed.size, listed.weight, listed.residual = n, total_weight, total_residual


cdef inline void bound_members(
    Subtree* subtree, const Members* members, TopCandidate* top
) noexcept nogil:
    """Bound every threshold of a node below the root, whose parent has been bounded."""
    cdef SmallNodeBounds* small = subtree.small
    cdef RowList own, sibling
    cdef const RowList* changes = &own  # or, if there are fewer of them, the sibling's rows
    cdef ints kept = splat_ints(0), mask = splat_ints(members.own), varies, bit, is_above
    cdef Py_ssize_t block, i, j
    cdef RightSide* entry
    cdef RightSide side
    cdef BlockWriter out
    list_rows(&own, &small.rows, members.own, 1)
    if popcount(members.sibling) < own.size:
        list_rows(&sibling, &small.rows, members.sibling, -1)
        changes, kept = &sibling, splat_ints(-1)
    inherit_units(&small.rows, own.weight)
    cdef floats mean = splat_floats(<float>own.residual / <float>own.weight)
    small.members, small.block_size, out.top = members.own, own.size, no_candidate()
    for block in range(small.n_blocks):
        start_block(&out, small, block)
        varies = splat_ints(0)
        for i in range(own.size):
            entry = subtree.table + block * MAX_SMALL_ROWS + own.members[i]
            side.rows = entry.rows
            side.weight, side.residual = entry.weight & kept, entry.residual & kept
            for j in range(changes.size):
                bit = splat_ints(changes.bits[j])
                is_above = equal(side.rows & bit, bit)
                side.weight += is_above & splat_ints(changes.weights[j])
                side.residual += is_above & splat_ints(changes.residuals[j])
            entry.weight, entry.residual = side.weight, side.residual
            varies |= side.rows & mask
            add_candidate(
                &out,
                side.rows & mask,
                side.weight,
                abs_floats(to_floats(side.residual) - to_floats(side.weight) * mean),
            )
        # A group's last block has the missing values on the right, where they count as a value.
        store_ints(subtree.slot_varies + small.blocks[block].slot, varies)
    top[0] = out.top


cdef inline void compare_pair(Subtree* subtree, uint32_t members) noexcept nogil:
    """All that a node of two rows needs: to know in which slots they differ."""
    cdef SmallNodeBounds* small = subtree.small
    cdef const RightSide* first = subtree.table + trailing_zeros(members)
    cdef const RightSide* second = subtree.table + trailing_zeros(members & (members - 1))
    cdef Py_ssize_t block
    for block in range(small.n_blocks):
        store_ints(
            subtree.slot_varies + small.blocks[block].slot,
            (first[block * MAX_SMALL_ROWS].rows | second[block * MAX_SMALL_ROWS].rows)
            & splat_ints(members),
        )


cdef inline const int32_t* varying_features(Subtree* subtree) noexcept nogil:
    """Return, by feature, whether it varies in the node at hand, if it did in the root."""
    cdef const Slots* slots = subtree.slots
    cdef const int32_t* features = slots.features
    cdef const int32_t* by_slot = subtree.slot_varies
    cdef int32_t* by_feature = subtree.feature_varies
    cdef Py_ssize_t slot
    if slots.in_place:
        return by_slot
    for slot in range(slots.size):
        by_feature[features[slot]] = by_slot[slot]
    return by_feature


cdef inline void order_slots(Subtree* subtree, Py_ssize_t n_drawn) noexcept nogil:
    """Give the candidates the priorities of the node's own draw."""
    cdef SmallNodeBounds* small = subtree.small
    cdef const int32_t* drawn = subtree.slots.drawn
    cdef const int32_t* slot_of = subtree.slot_of
    cdef int32_t* orders = subtree.slots.orders
    cdef Py_ssize_t i
    cdef ints is_constant
    for i in range(n_drawn):
        orders[slot_of[drawn[i]]] = i
    for i in range(small.n_blocks):
        is_constant = equal(load_ints(subtree.slot_varies + small.blocks[i].slot), splat_ints(0))
        store_ints(small.priorities + i * LANES, block_priorities(small, i) | is_constant)
