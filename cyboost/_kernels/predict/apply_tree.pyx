"""Walks over one tree in the model's own format, for trees too fresh to have a serving layout.

The splits that most rows meet, the crown, are applied to whole columns in vector registers. Below
it a chunk of rows advances a level at a time, without branches, so that their cache misses overlap.
A matrix stored by column is instead dealt down the tree, one column at a time.
"""

import numpy as np

from cython cimport floating
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from cyboost._kernels.common.float_order cimport float32_threshold
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.matrix cimport Matrix, cell, sparse_cell, stored, view_matrix
from cyboost._kernels.common.node cimport NO_CHILD, Node, goes_left
from cyboost._kernels.common.simd cimport prefetch
from cyboost._kernels.common.spin_pool cimport SPAN, SpinPool, as_pool, parallel_for_spans

cdef enum:
    CHUNK = 256
    MAX_CROWN = 64
    MAX_STRIDED_CROWN = 15  # if columns have to be gathered first
    COLUMN_GAIN = 32  # rows that a split is applied to in the time of one step of one row
    SEARCH_COST = 8  # entries of a sparse column that are spread out in the time of one search


cdef enum:  # the columns of an ancestry
    PARENT
    DEPTH


ctypedef fused node_number:
    int32_t
    int64_t


cdef struct Crown:
    int size
    bint is_whole_tree
    int32_t splits[MAX_CROWN]  # parents first
    float thresholds[MAX_CROWN]  # rounded down, which sends every float32 the same way


cdef struct Walk:
    const Node* nodes
    Matrix X
    const int32_t* rows  # NULL for all
    int32_t* out
    Py_ssize_t n_rows
    Crown crown


cdef struct Pile:  # rows that have come as far as a node
    int32_t node
    int32_t start
    int32_t stop


PILE = np.dtype([("node", np.int32), ("start", np.int32), ("stop", np.int32)])


def find_leaves(
    const Node[::1] nodes not None,
    X,
    int32_t[::1] out not None,
    const int32_t[::1] rows=None,
    pool_state=None,
):
    """Set out[i] to the leaf of row i, or of rows[i]."""
    if out.shape[0] == 0:
        return
    cdef Walk walk
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    cdef SpinPool* pool = as_pool(pool_state)
    walk.nodes, walk.X, walk.rows = &nodes[0], view_matrix(X), NULL
    walk.out, walk.n_rows = &out[0], out.shape[0]
    if rows is not None:
        walk.rows = &rows[0]
    if walk.X.by_column:
        deal_rows(nodes, &walk.X, walk.rows, out, &interrupt)
        return
    with nogil:
        walk.crown.size, walk.crown.is_whole_tree = 0, False
        if walk.X.starts == NULL and walk.rows == NULL:
            choose_crown(
                walk.nodes, MAX_CROWN if walk.X.row_step == 1 else MAX_STRIDED_CROWN, &walk.crown
            )
        parallel_for_spans(pool, walk_span, &walk, walk.n_rows, &interrupt)


cdef Py_ssize_t walk_span(void* context, Py_ssize_t span, Py_ssize_t thread) noexcept nogil:
    cdef const Walk* walk = <Walk*>context
    cdef Py_ssize_t size, work = 0, start = span * SPAN, stop = min(start + SPAN, walk.n_rows)
    while start < stop:
        size = min(<Py_ssize_t>CHUNK, stop - start)
        if walk.X.is_double:
            work += walk_chunk(walk, <const double*>walk.X.data, start, size)
        else:
            work += walk_chunk(walk, <const float*>walk.X.data, start, size)
        start += size
    return work


cdef Py_ssize_t walk_chunk(
    const Walk* walk, const floating* data, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    """Return the work done."""
    cdef const Node* nodes = walk.nodes
    cdef const Crown* crown = &walk.crown
    cdef int32_t* at = walk.out + start
    cdef Py_ssize_t i, row, step = walk.X.row_step
    cdef floating[CHUNK] gathered
    cdef const floating* column
    cdef const Node* node
    memset(at, 0, size * sizeof(int32_t))
    for i in range(crown.size):
        node = nodes + crown.splits[i]
        column = data + node.feature * walk.X.feature_step + start * step
        if step != 1:
            for row in range(size):
                gathered[row] = column[row * step]
            column = &gathered[0]
        if floating is float:
            split_column(nodes, node, column, crown.thresholds[i], at, size)
        else:
            split_column(nodes, node, column, node.threshold, at, size)
    if crown.is_whole_tree:
        return size * crown.size
    return size * crown.size + 4 * descend(nodes, walk.X, data, walk.rows, start, size, at)


cdef void choose_crown(const Node* nodes, int limit, Crown* crown) noexcept nogil:
    cdef int32_t[2 * MAX_CROWN + 1] queue
    cdef int visited = 0, queued = 1
    cdef const Node* node
    queue[0] = 0
    crown.is_whole_tree = True
    while visited < queued:
        node = nodes + queue[visited]
        visited += 1
        if node.left == NO_CHILD:
            continue
        # A few rare splits cost less than starting a descent at all.
        if crown.size == limit or (
            crown.size >= COLUMN_GAIN and node.n_samples < nodes.n_samples // COLUMN_GAIN
        ):
            crown.is_whole_tree = False
            continue
        crown.splits[crown.size] = node - nodes
        crown.thresholds[crown.size] = float32_threshold(node.threshold)
        crown.size += 1
        queue[queued], queue[queued + 1] = node.left, node.right
        queued += 2


cdef inline void split_column(
    const Node* nodes,
    const Node* node,
    const floating* column,
    floating threshold,
    int32_t* at,
    Py_ssize_t size,
) noexcept nogil:
    """Move on the rows that are at this node. The rule is goes_left, in a form that vectorises."""
    cdef int32_t here = node - nodes, left = node.left, right = node.right, child
    cdef Py_ssize_t i
    if node.missing_left:
        for i in range(size):
            child = right if column[i] > threshold else left
            at[i] ^= (child ^ here) & -<int32_t>(at[i] == here)
    else:
        for i in range(size):
            child = left if column[i] <= threshold else right
            at[i] ^= (child ^ here) & -<int32_t>(at[i] == here)


cdef inline Py_ssize_t descend(
    const Node* nodes,
    Matrix X,
    const floating* data,
    const int32_t* rows,
    Py_ssize_t start,
    Py_ssize_t size,
    int32_t* at,
) noexcept nogil:
    """Take a chunk of rows from the nodes they are at to their leaves. Returns the steps taken."""
    cdef int32_t[CHUNK] walking
    cdef Py_ssize_t[CHUNK] origins
    cdef Py_ssize_t i, row, kept, steps = 0
    cdef const Node* node
    cdef int32_t child
    cdef double value
    for i in range(size):
        row = start + i if rows == NULL else rows[start + i]
        origins[i] = row * X.row_step if X.starts == NULL else row
        walking[i] = i
    while size:
        steps += size
        kept = 0
        for i in range(size):
            walking[kept] = row = walking[i]
            kept += nodes[at[row]].left != NO_CHILD
        size = kept
        for i in range(size):
            row = walking[i]
            node = nodes + at[row]
            if X.starts == NULL:
                value = data[origins[row] + node.feature * X.feature_step]
            else:
                value = sparse_cell(&X, origins[row], node.feature)
            child = (&node.left)[not goes_left(value, node.threshold, node.missing_left)]
            at[row] = child
            prefetch(nodes + child)
            prefetch(&nodes[child].threshold)
    return steps


cdef int deal_rows(
    const Node[::1] nodes,
    const Matrix* X,
    const int32_t* rows,
    int32_t[::1] out,
    InterruptCheck* interrupt,
) except -1:
    """Partition the rows node by node, spreading out a node's column where that is worth it."""
    cdef int32_t[::1] order = np.arange(out.shape[0], dtype=np.int32)
    cdef int32_t[::1] rights = np.empty(out.shape[0], np.int32)
    cdef double[::1] column = np.zeros(X.n_rows)
    cdef Pile[::1] piles = np.empty(nodes.shape[0], PILE)
    cdef Py_ssize_t n_piles = 1, i, row, first, last, middle, n_right
    cdef Pile pile
    cdef Node node
    cdef int32_t item
    cdef bint spread, left
    cdef double value
    piles[0] = Pile(0, 0, out.shape[0])
    with nogil:
        while n_piles:
            n_piles -= 1
            pile = piles[n_piles]
            node = nodes[pile.node]
            if node.left == NO_CHILD or pile.start == pile.stop:
                for i in range(pile.start, pile.stop):
                    out[order[i]] = pile.node
                continue
            first, last = X.starts[node.feature], X.starts[node.feature + 1]
            spread = (last - first) // SEARCH_COST < pile.stop - pile.start
            if spread:
                for i in range(first, last):
                    column[X.indices[i]] = stored(X, i)
            middle, n_right = pile.start, 0
            for i in range(pile.start, pile.stop):
                item = order[i]
                row = item if rows == NULL else rows[item]
                value = column[row] if spread else cell(X, row, node.feature)
                left = goes_left(value, node.threshold, node.missing_left)
                order[middle] = rights[n_right] = item
                middle += left
                n_right += not left
            memcpy(&order[0] + middle, &rights[0], n_right * sizeof(int32_t))
            if spread:
                for i in range(first, last):
                    column[X.indices[i]] = 0
            piles[n_piles] = Pile(node.right, middle, pile.stop)
            piles[n_piles + 1] = Pile(node.left, pile.start, middle)
            n_piles += 2
            check_interrupt(interrupt, pile.stop - pile.start)
    return 0


def trace_ancestry(const Node[::1] nodes not None, int32_t[:, ::1] out not None):
    """Set out to the parent and the depth of each node of one tree. The root is its own parent."""
    cdef Py_ssize_t at, left, right
    with nogil:
        out[0, <int>PARENT] = out[0, <int>DEPTH] = 0
        for at in range(nodes.shape[0]):
            left, right = nodes[at].left, nodes[at].right
            if left != NO_CHILD:
                out[left, <int>PARENT] = out[right, <int>PARENT] = at
                out[left, <int>DEPTH] = out[right, <int>DEPTH] = out[at, <int>DEPTH] + 1


def list_paths(
    const int32_t[:, ::1] ancestry not None,
    const int64_t[:] roots not None,
    const Py_ssize_t[:, ::1] leaves not None,
    const int64_t[::1] starts not None,
    node_number[::1] out not None,
    Py_ssize_t[::1] ones not None,
):
    """From starts[row] on, list the nodes from the root to leaves[tree, row], tree after tree."""
    cdef int64_t[CHUNK] ends
    cdef Py_ssize_t chunk, first, last, row, tree, root, at, place, begin, n_rows = leaves.shape[1]
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    with nogil:
        for chunk in range((n_rows + CHUNK - 1) // CHUNK):  # its rows share the fetching of a tree
            first, last = chunk * CHUNK, min((chunk + 1) * CHUNK, n_rows)
            memcpy(ends, &starts[first], (last - first) * sizeof(int64_t))
            for tree in range(leaves.shape[0]):
                root = roots[tree]
                for row in range(first, last):
                    prefetch(&ancestry[root + leaves[tree, min(row + 8, last - 1)], 0])
                    at, begin = root + leaves[tree, row], ends[row - first]
                    ends[row - first] += ancestry[at, <int>DEPTH] + 1
                    for place in range(ends[row - first] - 1, begin - 1, -1):
                        out[place] = at
                        at = root + ancestry[at, <int>PARENT]
                    check_interrupt(&interrupt, 4 * (ends[row - first] - begin))
            for place in range(starts[first], starts[last]):
                ones[place] = 1
