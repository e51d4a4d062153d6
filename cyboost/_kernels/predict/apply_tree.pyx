"""Finds rows' leaves and decision paths in one tree as it was grown, without flattening it.

That is the way for a tree that is used once, as in a round of boosting. It reads only the cells of
X that it compares.

The top splits, which most rows meet, are applied to whole columns in vector registers. Below them
a chunk of rows descends a level at a time, without branches, so that their cache misses overlap.
The rows of a CSC matrix are instead partitioned node by node, one column at a time.
"""

import numpy as np

from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

from cyboost._kernels.common.checks cimport left_to_right, static_assert
from cyboost._kernels.common.float_order cimport float32_threshold
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.levels cimport LevelTables, sends_left, view_level_tables
from cyboost._kernels.common.matrix cimport Matrix, cell, sparse_cell, stored, view_matrix
from cyboost._kernels.common.node cimport BY_VALUE, NO_CHILD, Node
from cyboost._kernels.common.simd cimport prefetch
from cyboost._kernels.common.spin_pool cimport SPAN, SpinPool, as_pool, parallel_for_spans

cdef enum:
    APPLY_ROWS = 256  # in a chunk
    MAX_TOP_SPLITS = 64
    MAX_STRIDED_TOP_SPLITS = 15  # if columns have to be gathered first
    SPLITS_PER_STEP = 32  # top splits that a row passes in the time of one step of a descent
    SEARCH_COST = 8  # entries of a sparse column that are scattered in the time of one search


cdef enum:  # the columns of an ancestry
    PARENT
    DEPTH


ctypedef fused node_number:
    int32_t
    int64_t


cdef struct TopSplits:
    int size
    bint is_whole_tree
    int32_t splits[MAX_TOP_SPLITS]  # parents first
    float thresholds[MAX_TOP_SPLITS]  # rounded down, which sends every float32 the same way


cdef struct ApplyCall:  # what the threads of one `find_leaves` read
    const Node* nodes
    LevelTables tables
    Matrix X
    const int32_t* rows  # NULL for all
    int32_t* out
    Py_ssize_t n_rows
    TopSplits top


cdef struct NodeRows:  # rows that have come as far as a node
    int32_t node
    int32_t start
    int32_t stop


NODE_ROWS = np.dtype([("node", np.int32), ("start", np.int32), ("stop", np.int32)])


def find_leaves(
    tree,
    X,
    int32_t[::1] out not None,
    const int32_t[::1] rows=None,
    pool_state=None,
):
    """Set out[i] to the leaf of row i, or of rows[i]."""
    if out.shape[0] == 0:
        return
    cdef const Node[::1] nodes = tree.nodes
    cdef ApplyCall call
    cdef int limit
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    cdef SpinPool* pool = as_pool(pool_state)
    call.nodes, call.X, call.rows = &nodes[0], view_matrix(X), NULL
    call.out, call.n_rows, call.tables = &out[0], out.shape[0], view_level_tables(tree.tables)
    if rows is not None:
        call.rows = &rows[0]
    if call.X.by_column:
        partition_csc_rows(nodes, &call.tables, &call.X, call.rows, out, &interrupt)
        return
    with nogil:
        call.top.size, call.top.is_whole_tree = 0, False
        if call.X.starts == NULL and call.rows == NULL:
            limit = MAX_TOP_SPLITS if call.X.row_step == 1 else MAX_STRIDED_TOP_SPLITS
            choose_top_splits(call.nodes, limit, &call.top)
        parallel_for_spans(pool, apply_to_span, &call, call.n_rows, &interrupt)


cdef Py_ssize_t apply_to_span(void* context, Py_ssize_t span, Py_ssize_t thread) noexcept nogil:
    """The task that finds the leaves of one span of rows."""
    cdef const ApplyCall* call = <ApplyCall*>context
    cdef Py_ssize_t size, work = 0, start = span * SPAN, stop = min(start + SPAN, call.n_rows)
    while start < stop:
        size = min(<Py_ssize_t>APPLY_ROWS, stop - start)
        if call.X.is_double:
            work += apply_to_chunk(call, <const double*>call.X.data, start, size)
        else:
            work += apply_to_chunk(call, <const float*>call.X.data, start, size)
        start += size
    return work


cdef Py_ssize_t apply_to_chunk(
    const ApplyCall* call, const floating* data, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    """Find the leaves of `size` rows from `start` on. Return the work done."""
    cdef const Node* nodes = call.nodes
    cdef const TopSplits* top = &call.top
    cdef int32_t* at = call.out + start
    cdef Py_ssize_t i, row, step = call.X.row_step
    cdef floating[APPLY_ROWS] gathered
    cdef const floating* column
    cdef const Node* node
    memset(at, 0, size * sizeof(int32_t))
    for i in range(top.size):
        node = nodes + top.splits[i]
        column = data + node.feature * call.X.feature_step + start * step
        if step != 1:
            for row in range(size):
                gathered[row] = column[row * step]
            column = &gathered[0]
        if node.table != BY_VALUE:
            split_levels(nodes, node, &call.tables, column, at, size)
        elif floating is float:
            split_column(nodes, node, column, top.thresholds[i], at, size)
        else:
            split_column(nodes, node, column, node.threshold, at, size)
    if top.is_whole_tree:
        return size * top.size
    return size * top.size + 4 * descend_by_levels(call, data, start, size)


cdef void choose_top_splits(const Node* nodes, int limit, TopSplits* top) noexcept nogil:
    """Take up to `limit` splits, breadth first."""
    cdef int32_t[2 * MAX_TOP_SPLITS + 1] queue
    cdef int visited = 0, queued = 1
    cdef const Node* node
    queue[0] = 0
    top.is_whole_tree = True
    while visited < queued:
        node = nodes + queue[visited]
        visited += 1
        if node.left == NO_CHILD:
            continue
        # A few rare splits cost less than starting a descent at all.
        if top.size == limit or (
            top.size >= SPLITS_PER_STEP and node.n_samples < nodes.n_samples // SPLITS_PER_STEP
        ):
            top.is_whole_tree = False
            continue
        top.splits[top.size] = node - nodes
        top.thresholds[top.size] = float32_threshold(node.threshold)
        top.size += 1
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


cdef inline void split_levels(
    const Node* nodes,
    const Node* node,
    const LevelTables* tables,
    const floating* column,
    int32_t* at,
    Py_ssize_t size,
) noexcept nogil:
    """The same for a split on levels, which is worked out only for the rows that meet it."""
    cdef int32_t[APPLY_ROWS] rows
    cdef int32_t here = node - nodes
    cdef Py_ssize_t i, n = 0
    for i in range(size):
        rows[n] = i
        n += at[i] == here
    for i in range(n):
        at[rows[i]] = choose_child(node, tables, column[rows[i]])


cdef inline int32_t choose_child(
    const Node* node, const LevelTables* tables, double value
) noexcept nogil:
    """The child to which a value goes, without a branch, which would often be mispredicted."""
    static_assert(left_to_right(node) == sizeof(int32_t))
    return (&node.left)[not sends_left(node, tables, value)]


cdef inline Py_ssize_t descend_by_levels(
    const ApplyCall* call, const floating* data, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    """Take a chunk of rows from the nodes they are at to their leaves. Return the steps taken."""
    cdef const Node* nodes = call.nodes
    cdef const int32_t* rows = call.rows
    cdef Matrix X = call.X
    cdef int32_t* at = call.out + start
    cdef int32_t[APPLY_ROWS] active
    cdef Py_ssize_t[APPLY_ROWS] origins
    cdef Py_ssize_t i, row, kept, steps = 0
    cdef const Node* node
    cdef int32_t child
    cdef double value
    for i in range(size):
        row = start + i if rows == NULL else rows[start + i]
        origins[i] = row * X.row_step if X.starts == NULL else row
        active[i] = i
    while size:
        steps += size
        kept = 0
        for i in range(size):
            active[kept] = row = active[i]
            kept += nodes[at[row]].left != NO_CHILD
        size = kept
        for i in range(size):
            row = active[i]
            node = nodes + at[row]
            if X.starts == NULL:
                value = data[origins[row] + node.feature * X.feature_step]
            else:
                value = sparse_cell(&X, origins[row], node.feature)
            at[row] = child = choose_child(node, &call.tables, value)
            prefetch(nodes + child)
            prefetch(&nodes[child].threshold)
    return steps


cdef int partition_csc_rows(
    const Node[::1] nodes,
    const LevelTables* tables,
    const Matrix* X,
    const int32_t* rows,
    int32_t[::1] out,
    InterruptCheck* interrupt,
) except -1:
    """Partition the rows node by node, scattering a column to a dense one where that pays."""
    cdef int32_t[::1] order = np.arange(out.shape[0], dtype=np.int32)
    cdef int32_t[::1] rights = np.empty(out.shape[0], np.int32)
    cdef double[::1] column = np.zeros(X.n_rows)
    cdef NodeRows[::1] stack = np.empty(nodes.shape[0], NODE_ROWS)
    cdef Py_ssize_t n_stacked = 1, i, row, first, last, middle, n_right
    cdef NodeRows reached
    cdef Node node
    cdef int32_t item
    cdef bint scatters, left
    cdef double value
    stack[0] = NodeRows(0, 0, out.shape[0])
    with nogil:
        while n_stacked:
            n_stacked -= 1
            reached = stack[n_stacked]
            node = nodes[reached.node]
            if node.left == NO_CHILD or reached.start == reached.stop:
                for i in range(reached.start, reached.stop):
                    out[order[i]] = reached.node
                continue
            first, last = X.starts[node.feature], X.starts[node.feature + 1]
            scatters = (last - first) // SEARCH_COST < reached.stop - reached.start
            if scatters:
                for i in range(first, last):
                    column[X.indices[i]] = stored(X, i)
            middle, n_right = reached.start, 0
            for i in range(reached.start, reached.stop):
                item = order[i]
                row = item if rows == NULL else rows[item]
                value = column[row] if scatters else cell(X, row, node.feature)
                left = sends_left(&node, tables, value)
                order[middle] = rights[n_right] = item
                middle += left
                n_right += not left
            memcpy(&order[0] + middle, &rights[0], n_right * sizeof(int32_t))
            if scatters:
                for i in range(first, last):
                    column[X.indices[i]] = 0
            stack[n_stacked] = NodeRows(node.right, middle, reached.stop)
            stack[n_stacked + 1] = NodeRows(node.left, reached.start, middle)
            n_stacked += 2
            check_interrupt(interrupt, reached.stop - reached.start)
    return 0


def route_values(trees, const Py_ssize_t[::1] splits not None, const double[::1] values not None):
    """Return, for each of these splits and each value of its feature, whether it goes left."""
    cdef const Node[::1] nodes = trees.nodes
    cdef LevelTables tables = view_level_tables(trees.tables)
    result = np.empty((splits.shape[0], values.shape[0]), np.uint8)
    cdef uint8_t[:, ::1] is_left = result
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(splits.shape[0]):
            for j in range(values.shape[0]):
                is_left[i, j] = sends_left(&nodes[splits[i]], &tables, values[j])
    return result.view(bool)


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
    """From starts[row] on, list the nodes from the root to leaves[tree, row], tree after tree.

    Set the same places of `ones` to 1, which makes the two the indices and data of a CSR matrix.
    """
    cdef int64_t[APPLY_ROWS] ends
    cdef Py_ssize_t chunk, first, last, row, tree, root, at, place, begin, n_rows = leaves.shape[1]
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    with nogil:
        # The rows of a chunk share the cost of fetching a tree.
        for chunk in range((n_rows + APPLY_ROWS - 1) // APPLY_ROWS):
            first, last = chunk * APPLY_ROWS, min((chunk + 1) * APPLY_ROWS, n_rows)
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
