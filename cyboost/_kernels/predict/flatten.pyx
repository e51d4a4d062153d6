"""Builds the flat trees of flat_format.pxd, and their table of values, from fitted nodes."""

import numpy as np

from libc.math cimport INFINITY, floor
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from cyboost._kernels.common.float_order cimport ordered_int64, ordered_threshold
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.levels cimport NO_CODE, left_bits
from cyboost._kernels.common.node cimport BY_SET, BY_VALUE, NO_CHILD, Node, new_leaf
from cyboost._kernels.predict.flat_format cimport MAX_UNROLLED_WIDTH, TableSplit, word


cdef struct IntervalRange:  # of those into which a feature's thresholds divide its values
    int64_t first
    int64_t size


INTERVAL_RANGE = np.dtype([("first", np.int64), ("size", np.int64)])
TABLE_SPLIT = np.dtype("i8, i4, i4, f8")
SCORE_SLOT = np.dtype([("start", "i8"), ("n_levels", "i4"), ("code_slot", "i4")])
N_KINDS_OF_SLOT = 3


cdef inline Py_ssize_t kind_of_slot(const Node* node) noexcept nogil:
    """0 for a split by value, 1 for one by a set that fits a word, and 2 for a TableSplit."""
    if node.table != BY_SET:
        return 2 * (node.table != BY_VALUE)
    cdef int64_t bits = left_bits(node.threshold, node.missing_left)
    return 1 if bits == <int32_t>bits else 2


def mark_features(const Node[::1] nodes not None, uint8_t[:, ::1] used not None):
    """Set used[kind of slot, feature + 1] for every split. Return how many are of the last."""
    cdef Py_ssize_t at, n_by_table = 0
    cdef const Node* node
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    with nogil:
        for at in range(nodes.shape[0]):
            node = &nodes[at]
            used[kind_of_slot(node), (<Py_ssize_t>node.feature + 1) * (node.left != NO_CHILD)] = 1
            n_by_table += kind_of_slot(node) == 2
            check_interrupt(&interrupt, 1)
    return n_by_table


def mark_tests(const int64_t[::1] tests not None, uint8_t[::1] used not None):
    """The same for packed trees that split only by value. An impossible test is passed over."""
    cdef Py_ssize_t at
    cdef uint64_t place
    for at in range(tests.shape[0]):
        place = (<uint64_t>tests[at] + 1) >> 1
        if place < <uint64_t>used.shape[0]:
            used[place] = 1


def start_table(Py_ssize_t width):
    """Return the rows of the table of values that come before those of any leaf."""
    return np.eye(0 if width > MAX_UNROLLED_WIDTH else width, width)


def tabulate(const Node[::1] nodes not None, const double[:, :] values not None, int64_t n_rows):
    """Return a code for each leaf, in order, and its row to follow the n_rows of earlier leaves.

    Leaves that hold a single 1, as pure leaves of a classifier do, share the first codes instead.
    """
    cdef Py_ssize_t width = values.shape[1], at, leaf, column, hot, n_leaves = 0, n_nonzero
    cdef Py_ssize_t n_new = 0
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    leaf_array = np.empty(nodes.shape[0], np.int64)
    cdef int64_t[::1] leaves = leaf_array
    with nogil:
        for at in range(nodes.shape[0]):
            leaves[n_leaves] = at
            n_leaves += nodes[at].left == NO_CHILD
            check_interrupt(&interrupt, 1)
    table_array = np.empty((n_leaves, width))
    cdef double[:, ::1] table = table_array
    with nogil:
        for leaf in range(n_leaves):
            at, hot, n_nonzero = leaves[leaf], 0, 0
            for column in range(width):
                table[n_new, column] = values[at, column]
                n_nonzero += values[at, column] != 0
                hot += column * (values[at, column] != 0)
            if n_nonzero == 1 and values[at, hot] == 1:
                leaves[leaf] = hot
            else:
                leaves[leaf] = width + n_rows + n_new
                n_new += 1
            check_interrupt(&interrupt, width)
    return leaf_array[:n_leaves], table_array[:n_new]


cdef inline TableSplit describe_split(const Node* node, const int64_t* starts) noexcept nogil:
    if node.table < BY_VALUE:
        return TableSplit(node.table, 0, node.missing_left, node.threshold)
    cdef int64_t start = starts[node.table - 1]
    return TableSplit(start, starts[node.table] - start, node.missing_left, node.threshold)


def flatten_trees(
    trees,
    const int64_t[::1] codes not None,
    const int32_t[:, ::1] slots not None,
    int slot_bits,
    const int32_t[::1] score_slots not None,
    word[:, ::1] out not None,
    int32_t[::1] n_samples not None,
    TableSplit[::1] table_splits not None,
    Py_ssize_t n_by_score,
    Py_ssize_t n_by_table,
):
    """Fill `out` and `n_samples`, given the leaves' codes and the slots by kind and feature.

    `score_slots` has one for each split by a table, or is empty. Earlier trees have taken
    `n_by_score` of those, and filled `n_by_table` of the `table_splits`. Return the greatest depth,
    and the new counts.
    """
    cdef const Node[::1] nodes = trees.nodes
    cdef const int64_t[::1] offsets = trees.offsets, table_starts = trees.tables.starts
    cdef int64_t[::1] positions = np.empty(np.diff(offsets).max(), np.int64)
    cdef int32_t[::1] depths = np.zeros(positions.shape[0], np.int32)
    # Listed apart, since their turns cannot be predicted.
    cdef int32_t[::1] splits = np.empty_like(depths), leaves = np.empty_like(depths)
    cdef Py_ssize_t tree, root, size, i, at, position, vacant, slot, n_splits, n_leaves = 0
    cdef bint compares
    cdef int32_t depth = 0
    cdef int64_t twin = (<int64_t>1) << (slot_bits - 1)
    cdef const Node* node
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    with nogil:
        for tree in range(offsets.shape[0] - 1):
            root, size = offsets[tree], offsets[tree + 1] - offsets[tree]
            positions[0], vacant, n_splits = root, root + 1, 0
            for at in range(size):
                splits[n_splits] = leaves[at - n_splits] = at
                n_splits += nodes[root + at].left != NO_CHILD
            for i in range(n_splits):
                at = splits[i]
                node, position = &nodes[root + at], positions[at]
                n_samples[position] = node.n_samples
                slot, compares = slots[kind_of_slot(node), node.feature], node.table == BY_VALUE
                if node.table > 0 and score_slots.shape[0]:
                    out[position, 0] = <int32_t>floor(min(max(node.threshold, -1), NO_CODE))
                    slot, compares = score_slots[n_by_score], True
                    n_by_score += 1
                elif kind_of_slot(node) == 1:
                    out[position, 0] = <int32_t>left_bits(node.threshold, node.missing_left)
                elif node.table != BY_VALUE:
                    out[position, 0] = n_by_table
                    table_splits[n_by_table] = describe_split(node, &table_starts[0])
                    n_by_table += 1
                elif word is int32_t:
                    out[position, 0] = ordered_threshold(node.threshold)
                else:
                    out[position, 0] = ordered_int64(node.threshold)
                slot |= twin * ((node.missing_left == 0) & compares)
                out[position, 1] = (vacant - position) << slot_bits | slot
                positions[node.left], positions[node.right] = vacant, vacant + 1
                vacant += 2
                depths[node.left] = depths[node.right] = depths[at] + 1
            for i in range(size - n_splits):
                at = leaves[i]
                position, depth = positions[at], max(depths[at], depth)
                out[position, 0], out[position, 1] = codes[n_leaves + i], 0
                n_samples[position] = nodes[root + at].n_samples
            n_leaves += size - n_splits
            check_interrupt(&interrupt, size)
    return depth, n_by_score, n_by_table


def merge_stumps(
    const Node[::1] stumps not None,
    const double[:, ::1] lefts not None,
    const double[:, ::1] rights not None,
    const int64_t[::1] groups not None,
    Node[::1] nodes not None,
    double[:, ::1] values not None,
):
    """Write each group of stumps, on one feature and sorted by threshold, as one tree.

    The tree is the feature's table of summed values: its root sets NaN apart, and a binary search
    does the rest. A group of n stumps takes 2n + 3 nodes. The values must start as zeros.
    """
    cdef IntervalRange[::1] ranges = np.empty(nodes.shape[0], INTERVAL_RANGE)
    cdef int64_t[::1] leaves = np.empty(stumps.shape[0] + 1, np.int64)
    cdef Py_ssize_t group, first, n, root, i, column
    cdef double below, above
    for group in range(groups.shape[0] - 1):
        first, n = groups[group], groups[group + 1] - groups[group]
        root = 2 * first + 3 * group
        write_search_tree(&stumps[first], n, &nodes[root], &ranges[0], &leaves[0])
        for column in range(values.shape[1]):
            below = above = 0
            for i in range(n):
                below += rights[first + i, column]
                values[root + leaves[i + 1], column] += below
                above += lefts[first + n - 1 - i, column]
                values[root + leaves[n - 1 - i], column] += above
                if stumps[first + i].missing_left:
                    values[root + 2, column] += lefts[first + i, column]
                else:
                    values[root + 2, column] += rights[first + i, column]


cdef void write_search_tree(
    const Node* stumps, Py_ssize_t n, Node* nodes, IntervalRange* ranges, int64_t* leaves
) noexcept:
    """Write the nodes of one feature's tree, in which node 2 is the leaf of NaN.

    Set leaves[i] to the leaf of interval i: the values above exactly i of the thresholds.
    """
    cdef Py_ssize_t at, first, size, vacant = 3
    ranges[0] = ranges[1] = IntervalRange(0, n + 1)
    ranges[2] = IntervalRange(0, 0)
    for at in range(2 * n + 3):
        first, size = ranges[at].first, ranges[at].size
        # To choose the top splits, take it that each interval gets one row.
        nodes[at] = new_leaf(size)
        if at == 0:
            set_split(nodes, 1, stumps.feature, INFINITY, False)
        elif size == 1:
            leaves[first] = at
        elif size > 1:
            set_split(
                nodes + at, vacant, stumps.feature, stumps[first + size // 2 - 1].threshold, True
            )
            ranges[vacant] = IntervalRange(first, size // 2)
            ranges[vacant + 1] = IntervalRange(first + size // 2, size - size // 2)
            vacant += 2


cdef inline void set_split(
    Node* node, int32_t left, int32_t feature, double threshold, bint missing_left
) noexcept:
    node.left, node.right, node.feature = left, left + 1, feature
    node.threshold, node.missing_left = threshold, missing_left
