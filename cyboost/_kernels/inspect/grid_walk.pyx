"""The sums of trees for every combination of a row with a point of a grid over two features.

The rows and the grid's two axes are three lists. A split divides the list that supplies its
feature, so a leaf is reached by all combinations of what is left of the three, and each tree is
walked once. While an axis is undivided, a leaf adds to one extra cell that stands for all of it.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from cyboost._kernels.common.arena cimport allocate, new_ints
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.levels cimport LevelTables, sends_left, view_level_tables
from cyboost._kernels.common.matrix cimport Matrix, cell, view_matrix
from cyboost._kernels.common.node cimport NO_CHILD, Node

cdef enum:
    ROWS = 2  # the list after the grid's two


cdef struct GridAxis:
    int32_t feature
    int32_t size
    const double* values
    int32_t* order  # its points, which splits permute, and then the extra cell


cdef struct Box:  # a node, and the part of each list that reaches it
    int32_t node
    int32_t[3] starts
    int32_t[3] stops


cdef inline int32_t divide_axis(
    const GridAxis* axis, const Node* split, const LevelTables* tables, int32_t start, int32_t stop,
    const Matrix* X,
) noexcept nogil:
    """Move what goes left to the front of a part, and return where the rest begins."""
    cdef int32_t at, item, middle = start
    cdef double value
    for at in range(start, stop):
        item = axis.order[at]
        value = cell(X, item, split.feature) if axis.values == NULL else axis.values[item]
        axis.order[at] = axis.order[middle]
        axis.order[middle] = item
        middle += sends_left(split, tables, value)
    return middle


cdef inline Py_ssize_t add_to_box(
    const GridAxis* axes, Box box, const double* values, const double* weights,
    double[:, :, :, ::1] out,
) noexcept nogil:
    """Add a leaf's values to its cells, and return about how many those are."""
    cdef Py_ssize_t axis, output, row, i, j, n_cells = 0
    cdef double weight = 1, value
    cdef double* line
    for axis in range(2):
        if box.stops[axis] - box.starts[axis] == axes[axis].size:
            box.starts[axis], box.stops[axis] = axes[axis].size, axes[axis].size + 1
    if weights != NULL:
        weight = 0
        for row in range(box.starts[ROWS], box.stops[ROWS]):
            weight += weights[axes[ROWS].order[row]]
        box.stops[ROWS] = box.starts[ROWS] + 1
    cdef const int32_t* points = axes[1].order + box.starts[1]
    cdef Py_ssize_t n_points = box.stops[1] - box.starts[1]
    cdef int32_t lowest = points[0], highest = points[0]
    for j in range(n_points):
        lowest, highest = min(lowest, points[j]), max(highest, points[j])
    cdef bint is_range = highest - lowest == n_points - 1  # as on a sorted grid of numbers
    for output in range(out.shape[1]):
        value = weight * values[output]
        if value == 0:
            continue
        for row in range(box.starts[ROWS], box.stops[ROWS]):
            for i in range(box.starts[0], box.stops[0]):
                line = &out[
                    axes[ROWS].order[row] if weights == NULL else 0, output, axes[0].order[i], 0
                ]
                if is_range:
                    line += lowest
                    for j in range(n_points):
                        line[j] += value
                else:
                    for j in range(n_points):
                        line[points[j]] += value
                n_cells += n_points
    return n_cells


def add_grid_sums(
    trees, const double[:, ::1] values not None, X, features, grids, const double[::1] weights,
    double[:, :, :, ::1] out not None, checkpoint,
):
    """Add to out (rows, outputs, first grid + 1, second grid + 1).

    With `weights`, it has one row, which gets the weighted sum of the rows.
    """
    cdef const Node[::1] nodes = trees.nodes
    cdef const int64_t[::1] offsets = trees.offsets
    cdef LevelTables tables = view_level_tables(trees.tables)
    cdef Matrix matrix = view_matrix(X)
    cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
    cdef list arena = []
    cdef GridAxis[3] axes
    cdef const double[::1] grid
    cdef Box whole, box
    cdef Py_ssize_t axis, at, tree, n_waiting, work
    for axis in range(2):
        grid = grids[axis]
        axes[axis] = GridAxis(features[axis], grid.shape[0], &grid[0], NULL)
    axes[ROWS] = GridAxis(-1, matrix.n_rows, NULL, NULL)
    whole.node = 0
    for axis in range(3):
        axes[axis].order = new_ints(arena, axes[axis].size + 1)
        whole.starts[axis], whole.stops[axis] = 0, axes[axis].size
    cdef Box* waiting = <Box*>allocate(arena, np.diff(trees.offsets).max() // 2 + 1, sizeof(Box))
    cdef const double* row_weights = NULL
    if weights is not None:
        row_weights = &weights[0]
    cdef const Node* node
    cdef int32_t middle
    with nogil:
        for tree in range(offsets.shape[0] - 1):
            for axis in range(3):
                for at in range(axes[axis].size + 1):
                    axes[axis].order[at] = at
            waiting[0], n_waiting = whole, 1
            while n_waiting:
                n_waiting -= 1
                box = waiting[n_waiting]
                at = offsets[tree] + box.node
                node = &nodes[at]
                if node.left == NO_CHILD:
                    work = add_to_box(axes, box, &values[at, 0], row_weights, out)
                else:
                    axis = 0
                    while axis < ROWS and axes[axis].feature != node.feature:
                        axis += 1
                    work = box.stops[axis] - box.starts[axis]
                    middle = divide_axis(
                        &axes[axis], node, &tables, box.starts[axis], box.stops[axis], &matrix
                    )
                    if middle < box.stops[axis]:
                        waiting[n_waiting] = box
                        waiting[n_waiting].node = node.right
                        waiting[n_waiting].starts[axis] = middle
                        n_waiting += 1
                    if middle > box.starts[axis]:
                        box.node, box.stops[axis] = node.left, middle
                        waiting[n_waiting] = box
                        n_waiting += 1
                check_interrupt(&interrupt, work)
