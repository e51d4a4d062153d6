"""Chooses the top of each flat tree, and lays it out as top_format.pxd describes."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.predict.flat_format cimport word
from cyboost._kernels.predict.top_format cimport MAX_PIVOTS, MAX_TOP_SPLITS, Top

cdef enum:
    ROWS_PER_TOP_VISIT = 96  # in a larger tree, more than one row in so many meets a top split
    KEY_STEP_COST = 6  # in splits by rank
    NO_SPLIT = -1
    FOUR_TIMES = 0x01010101


cdef struct TopSplit:
    int64_t position
    int32_t children[2]  # among the top splits, or NO_SPLIT
    int32_t places[2]  # the first exit on each side
    bint has_own_step


cdef struct Draft:  # of one tree's top
    const int32_t* n_samples  # by position
    int64_t min_samples
    int slot_bits
    int64_t last_score_slot
    int64_t last_value_slot
    int64_t last_set_slot
    TopSplit splits[MAX_TOP_SPLITS]  # parents first
    int32_t n_splits  # counts on if there are too many
    int64_t exits[MAX_TOP_SPLITS + 1]
    int32_t n_exits


TOP = np.dtype("i8, i8, i4, i4")
STEP = np.dtype([("slots", "i4", 3), ("tests", "i4", 3), ("places", "i4", 4)])
RANKED_FEATURE = np.dtype("i8, i4, i4, i4, i4, i4", align=True)


def plan_tops(nodes, roots, n_samples, last_slots, int slot_bits):
    """Return the arrays of Tops, given flat nodes and the training rows that met each.

    `last_slots` are those of scores, of values and of sets.
    """
    n_trees, (last_score_slot, last_value_slot, _) = len(roots) - 1, last_slots
    room = np.minimum(np.diff(roots) // 2, MAX_TOP_SPLITS).sum()
    tops, exits = np.empty(n_trees, TOP), np.empty(room + n_trees, nodes.dtype)
    splits, places = np.empty((room, 3), np.int64), np.empty((room, 4), np.int32)
    limits = slot_bits, *last_slots
    n_steps, n_exits = list_steps(nodes, roots, n_samples, *limits, tops, exits, splits, places)
    splits, steps = splits[:n_steps], np.zeros(n_steps, STEP)
    steps["places"] = (places[:n_steps].astype(np.uint32) * FOUR_TIMES).view(np.int32)

    tests, links = nodes[splits, 0], np.where(splits == NO_SPLIT, 0, nodes[splits, 1])
    key_slots, is_twin = links & (1 << slot_bits - 1) - 1, links >> slot_bits - 1 & 1
    by_set = key_slots > last_value_slot
    by_value = (key_slots > last_score_slot) & ~by_set
    by_keys = (key_slots > 0) & ~by_value
    features, thresholds, rank_slots, ranks = rank_thresholds(key_slots[by_value], tests[by_value])
    rank_bits = int(rank_slots.max(initial=0)).bit_length() + 1
    steps["slots"][by_value] = rank_slots | is_twin[by_value] << rank_bits - 1
    steps["tests"][by_value] = ((ranks ^ 128).astype(np.uint32) * FOUR_TIMES).view(np.int32)
    steps["slots"][by_keys] = -(links[by_keys] & (1 << slot_bits) - 1)
    steps["slots"][by_set[:, 0], 1], steps["tests"][by_keys] = True, tests[by_keys]
    return {
        "of_trees": tops,
        "steps": steps,
        "exits": exits[:n_exits].copy(),
        "features": features,
        "thresholds": thresholds,
        "rank_bits": rank_bits,
    }


def rank_thresholds(key_slots, keys):
    """Return the RankedFeatures and their thresholds, and each split's rank slot and rank in it."""
    order = np.lexsort((keys, key_slots))
    key_slots, keys = key_slots[order], keys[order]
    is_new_slot = np.diff(key_slots, prepend=0) != 0
    is_new = is_new_slot | (keys != np.roll(keys, 1))
    owners, numbers = np.cumsum(is_new_slot) - 1, np.cumsum(is_new) - 1
    ranks = numbers - numbers[is_new_slot][owners]
    sizes = np.bincount(owners[is_new])
    strides = 2 ** np.frexp(sizes // (MAX_PIVOTS + 1))[1].astype(np.int64)
    n_pivots, n_rank_slots = sizes // strides, -(-sizes // MAX_TOP_SPLITS)
    rooms = (n_pivots + 1) * strides
    firsts, first_rank_slots = np.cumsum(rooms) - rooms, 1 + np.cumsum(n_rank_slots) - n_rank_slots
    fields = firsts, n_pivots, strides, key_slots[is_new_slot], first_rank_slots, n_rank_slots
    features = np.empty(len(sizes), RANKED_FEATURE)
    for name, field in zip(RANKED_FEATURE.names, fields):
        features[name] = field
    thresholds = np.full(rooms.sum(), np.iinfo(keys.dtype).max, keys.dtype)
    thresholds[firsts[owners] + ranks] = keys
    rank_slots, places = np.empty((2, len(order)), np.int64)
    rank_slots[order] = first_rank_slots[owners] + ranks // MAX_TOP_SPLITS
    places[order] = ranks % MAX_TOP_SPLITS
    return features, thresholds, rank_slots, places


def list_steps(
    const word[:, ::1] nodes not None,
    const int64_t[::1] roots not None,
    const int32_t[::1] n_samples not None,
    int slot_bits,
    int64_t last_score_slot,
    int64_t last_value_slot,
    int64_t last_set_slot,
    Top[::1] tops not None,
    word[::1] exits not None,
    int64_t[:, ::1] splits not None,
    int32_t[:, ::1] places not None,
):
    """Fill in each step's positions and places. Return the numbers of steps and of exits."""
    cdef int32_t[::1] heights = np.empty(np.diff(roots).max(), np.int32)
    cdef Py_ssize_t tree, root, size, i, n_steps = 0, n_exits = 0
    cdef int32_t depth
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    cdef Draft draft
    draft.n_samples, draft.slot_bits = &n_samples[0], slot_bits
    draft.last_score_slot = last_score_slot
    draft.last_value_slot, draft.last_set_slot = last_value_slot, last_set_slot
    with nogil:
        for tree in range(tops.shape[0]):
            root, size = roots[tree], roots[tree + 1] - roots[tree]
            draft_top(&draft, &nodes[0, 0], root, size)
            measure_heights(&nodes[root, 0], size, slot_bits, &heights[0])
            depth = 0
            for i in range(draft.n_exits):
                depth = max(heights[draft.exits[i] - root], depth)
            tops[tree] = Top(n_steps, n_exits, 0, depth)
            for i in range(draft.n_exits):
                exits[n_exits + i] = draft.exits[i] if depth else nodes[draft.exits[i], 0]
            for i in range(draft.n_splits):
                if draft.splits[i].has_own_step:
                    write_step(&draft, i, &splits[n_steps, 0], &places[n_steps, 0])
                    n_steps += 1
            tops[tree].n_steps, n_exits = n_steps - tops[tree].first_step, n_exits + draft.n_exits
            check_interrupt(&interrupt, size)
    return n_steps, n_exits


cdef void measure_heights(
    const word* nodes, Py_ssize_t size, int slot_bits, int32_t* heights
) noexcept nogil:
    cdef Py_ssize_t at, left
    for at in reversed(range(size)):
        left, heights[at] = at + (nodes[2 * at + 1] >> slot_bits), -1
        heights[at] = 1 + max(heights[left], heights[left + (left > at)])


cdef void draft_top(Draft* draft, const word* nodes, int64_t root, int64_t size) noexcept nogil:
    """A small tree is all top. Of any other, rarer splits are left out until the rest fit."""
    draft.min_samples = 0
    if size > 2 * MAX_TOP_SPLITS + 1:
        draft.min_samples = 1 + draft.n_samples[root] // ROWS_PER_TOP_VISIT
    while True:
        draft.n_splits = draft.n_exits = 0
        add_subtree(draft, nodes, root)
        if draft.n_splits <= MAX_TOP_SPLITS:
            return
        draft.min_samples += 1 + draft.min_samples // 2


cdef int32_t add_subtree(Draft* draft, const word* nodes, int64_t position) noexcept nogil:
    """Return the number of the top split at this position, or NO_SPLIT if it is an exit."""
    cdef int64_t link = nodes[2 * position + 1]
    cdef int64_t slot = link & ((<int64_t>1 << draft.slot_bits - 1) - 1)
    cdef bint by_rank = is_by_rank(draft, link)
    cdef int64_t min_samples = draft.min_samples * (1 if by_rank else KEY_STEP_COST)
    cdef int32_t side, child, number = draft.n_splits
    cdef TopSplit* split
    if link and slot <= draft.last_set_slot and draft.n_samples[position] >= min_samples:
        draft.n_splits += 1
    if draft.n_splits > MAX_TOP_SPLITS:
        return NO_SPLIT
    if draft.n_splits == number:
        draft.exits[draft.n_exits] = position
        draft.n_exits += 1
        return NO_SPLIT
    split = &draft.splits[number]
    split.position, split.has_own_step = position, True
    for side in range(2):
        split.places[side] = draft.n_exits
        child = add_subtree(draft, nodes, position + (link >> draft.slot_bits) + side)
        # From the bottom up, a step takes in those children that have taken in none.
        if child == NO_SPLIT or not by_rank or not is_lone(draft, nodes, child):
            child = NO_SPLIT
        else:
            draft.splits[child].has_own_step = False
        split.children[side] = child
    return number


cdef inline bint is_lone(const Draft* draft, const word* nodes, int32_t number) noexcept nogil:
    """Whether it is a split by value with no child in its step."""
    cdef const TopSplit* split = &draft.splits[number]
    cdef bint has_no_child = split.children[0] == split.children[1] == NO_SPLIT
    return has_no_child and is_by_rank(draft, nodes[2 * split.position + 1])


cdef inline bint is_by_rank(const Draft* draft, int64_t link) noexcept nogil:
    cdef int64_t slot = link & ((<int64_t>1 << draft.slot_bits - 1) - 1)
    return draft.last_score_slot < slot <= draft.last_value_slot


cdef void write_step(
    const Draft* draft, Py_ssize_t number, int64_t* positions, int32_t* places
) noexcept nogil:
    cdef const TopSplit* split = &draft.splits[number]
    cdef const TopSplit* child
    cdef Py_ssize_t side
    positions[0] = split.position
    for side in range(2):
        positions[1 + side] = NO_SPLIT
        places[2 * side] = places[2 * side + 1] = split.places[side]
        if split.children[side] != NO_SPLIT:
            child = &draft.splits[split.children[side]]
            positions[1 + side], places[2 * side + 1] = child.position, child.places[1]
