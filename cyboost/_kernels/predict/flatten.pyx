"""Builds the serving layout that flat_format.pxd describes, in a few passes over the nodes."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t

from cyboost._kernels.common.float_order cimport ordered_int64, ordered_threshold
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.node cimport NO_CHILD, NO_FEATURE, Node
from cyboost._kernels.predict.flat_format cimport FEW_COLUMNS, word

cdef enum:
    # A split joins its tree's crown, and is applied to all rows at once, if one row in this many
    # meets it, or if the tree has no more than SMALL_TREE nodes.
    CROWN_SHARE = 16
    SMALL_TREE = 63


def mark_features(const Node[::1] nodes not None, uint8_t[::1] used not None):
    """Set used[feature + 1] for the feature of every split, and used[0]."""
    cdef Py_ssize_t at
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    with nogil:
        for at in range(nodes.shape[0]):
            used[(<Py_ssize_t>nodes[at].feature + 1) * (nodes[at].left != NO_CHILD)] = True
            check_interrupt(&interrupt, 1)


def start_table(Py_ssize_t width):
    """The rows of the table of values that come before those of any leaf."""
    return np.eye(0 if width > FEW_COLUMNS else width, width)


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


def lay_out(
    const Node[::1] nodes not None,
    const int64_t[::1] offsets not None,
    const int64_t[::1] codes not None,
    const int32_t[::1] slots not None,
    int slot_bits,
    word[:, ::1] out not None,
):
    """Fill out with the nodes, given the leaves' codes and the features' slots.

    Returns the splits of all crowns, parents first, and where each tree's begin.
    """
    crown_array = np.empty(nodes.shape[0], np.int64)
    start_array = np.zeros(offsets.shape[0], np.int64)
    cdef int64_t[::1] crowns = crown_array, crown_starts = start_array
    cdef int64_t[::1] places = np.empty(np.diff(offsets).max(), np.int64)
    cdef Py_ssize_t tree, root, size, at, place, vacant, n_leaves = 0, n_crowned = 0
    cdef int64_t common, twin = (<int64_t>1) << (slot_bits - 1)
    cdef const Node* node
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    with nogil:
        for tree in range(offsets.shape[0] - 1):
            root, size = offsets[tree], offsets[tree + 1] - offsets[tree]
            common = 0 if size <= SMALL_TREE else 1 + nodes[root].n_samples // CROWN_SHARE
            places[0], vacant = root, root + 1
            for at in range(size):
                node, place = &nodes[root + at], places[at]
                if node.left == NO_CHILD:
                    out[place, 0], out[place, 1] = codes[n_leaves], 0
                    n_leaves += 1
                    continue
                if word is int32_t:
                    out[place, 0] = ordered_threshold(node.threshold)
                else:
                    out[place, 0] = ordered_int64(node.threshold)
                out[place, 1] = (
                    (vacant - place) << slot_bits
                    | slots[node.feature]
                    | twin * (node.missing_left == 0)
                )
                places[node.left], places[node.right] = vacant, vacant + 1
                vacant += 2
                crowns[n_crowned] = place
                n_crowned += node.n_samples >= common
            crown_starts[tree + 1] = n_crowned
            check_interrupt(&interrupt, size)
    return crown_array[:n_crowned].copy(), start_array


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
    cdef int64_t[::1] firsts = np.empty(nodes.shape[0], np.int64)
    cdef int64_t[::1] leaves = np.empty(stumps.shape[0] + 1, np.int64)
    cdef Py_ssize_t group, first, n, root, i, column
    cdef double below, above
    for group in range(groups.shape[0] - 1):
        first, n = groups[group], groups[group + 1] - groups[group]
        root = 2 * first + 3 * group
        write_search(&stumps[first], n, &nodes[root], &firsts[0], &leaves[0])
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


cdef void write_search(
    const Node* stumps, Py_ssize_t n, Node* nodes, int64_t* firsts, int64_t* leaves
) noexcept:
    """Node 2 is the leaf of NaN, and leaves[i] that of the values above i of the thresholds."""
    cdef Py_ssize_t at, size, middle, vacant = 3
    cdef int32_t feature = stumps.feature
    cdef double threshold
    # A node covers n_samples of those intervals, starting from firsts[node].
    nodes[0] = Node(1, 2, feature, False, INFINITY, 0, 0, n + 1)
    nodes[1], firsts[1] = new_leaf(n + 1), 0
    nodes[2] = new_leaf(0)
    for at in range(1, 2 * n + 3):
        size = nodes[at].n_samples
        if size == 1:
            leaves[firsts[at]] = at
        elif size > 1:
            middle = firsts[at] + size // 2
            threshold = stumps[middle - 1].threshold
            nodes[at] = Node(vacant, vacant + 1, feature, True, threshold, 0, 0, size)
            nodes[vacant], firsts[vacant] = new_leaf(size // 2), firsts[at]
            nodes[vacant + 1], firsts[vacant + 1] = new_leaf(size - size // 2), middle
            vacant += 2


cdef inline Node new_leaf(int64_t n_samples) noexcept:
    return Node(NO_CHILD, NO_CHILD, NO_FEATURE, False, NO_FEATURE, 0, 0, n_samples)
