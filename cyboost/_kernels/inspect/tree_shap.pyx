"""Exact path-dependent TreeSHAP, by Gauss-Legendre quadrature.

On the path to a leaf, let the cover z be the fraction of the training weight that passes all splits
on one feature, and let s be 1 if the row passes them too, else 0. Give the feature the factor
f(t) = z (1 - t) + s t. The leaf then adds to that feature's Shapley value

    the integral over 0 < t < 1 of  value * (product of all factors) * (s - z) / f(t),

a polynomial of lower degree than the path has features, so half as many points integrate it
exactly. Products are carried down the tree and their sums, times the leaf values, back up. Each
edge credits its feature with the change that it makes to (s - z) / f, which along a path adds up
to the last one. That is linear in the nodes, and no step divides by anything smaller than t.

Rows differ only in s, so a block of them shares every division and fills the vector registers.
Outputs that are zero throughout a subtree, as most classes are, cost nothing there.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.levels cimport LevelTables, sends_left, view_level_tables
from cyboost._kernels.common.matrix cimport Matrix, cell, view_matrix
from cyboost._kernels.common.node cimport NO_CHILD, Node

cdef enum:
    MAX_BLOCK_ROWS = 32
    MAX_BLOCK_SUMS = 1 << 22  # fewer rows share a block if their sums would outnumber this


cdef struct PathLevel:  # a node on the current path, and the edge that led to it
    int32_t node
    int32_t children_done
    int32_t feature
    int32_t earlier  # the last level above on that feature; 0, the root's, if there is none
    double cover  # z


PATH_LEVEL = np.dtype("i4, i4, i4, i4, f8")


cdef inline double cover_fraction(const Node* child, const Node* parent) noexcept nogil:
    return child.weight / parent.weight if parent.weight > 0 else 0.5


def add_expectation(
    const Node[::1] nodes not None, const double[:, ::1] values not None, double[::1] out not None
):
    """Add the mean of one tree's leaf values, by training weight, to out."""
    cdef double[::1] reach = np.ones(nodes.shape[0])
    cdef Py_ssize_t at, output
    cdef const Node* node
    for at in range(nodes.shape[0]):
        node = &nodes[at]
        if node.left == NO_CHILD:
            for output in range(out.shape[0]):
                out[output] += reach[at] * values[at, output]
        else:
            reach[node.left] = reach[at] * cover_fraction(&nodes[node.left], node)
            reach[node.right] = reach[at] * cover_fraction(&nodes[node.right], node)


@cython.final
cdef class Explainer:
    """Explains one tree, by a quadrature rule of points and weights on (0, 1), on one thread."""

    cdef object tree
    cdef const Node[::1] nodes
    cdef LevelTables tables
    cdef const double[:, ::1] values
    cdef const double[::1] points, weights
    cdef PathLevel[::1] levels
    cdef int32_t[::1] last_level  # by feature
    cdef double[:, ::1] passed  # s, by level and row
    cdef double[:, :, ::1] changes  # by level and point: for rows that pass, and that drop out
    cdef double[:, :, ::1] products  # by level, point and row
    cdef double[:, :, :, ::1] sums  # by level, output, point and row
    cdef uint8_t[:, ::1] has_sum  # by level and output
    cdef Matrix X
    cdef Py_ssize_t first_row, n_rows

    def __init__(self, tree, values, depth, points, weights, n_rows):
        self.tree, self.nodes, self.tables = tree, tree.nodes, view_level_tables(tree.tables)
        self.values, self.points, self.weights = values, points, weights
        n_levels, n_points, width = depth + 1, len(points), values.shape[1]
        block = min(max(MAX_BLOCK_SUMS // (n_levels * n_points * width), 1), n_rows, MAX_BLOCK_ROWS)
        self.levels = np.zeros(n_levels, PATH_LEVEL)
        self.passed = np.ones((n_levels, block))
        self.changes = np.empty((n_levels, n_points, 2))
        self.products = np.ones((n_levels, n_points, block))
        self.sums = np.empty((n_levels, width, n_points, block))
        self.has_sum = np.empty((n_levels, width), np.uint8)

    def add_to(
        self, double[:, :, ::1] out not None, X, Py_ssize_t start, Py_ssize_t stop, checkpoint
    ):
        """Add the Shapley values of rows start to stop to out (rows, features, outputs)."""
        cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
        self.X = view_matrix(X)
        self.last_level = np.zeros(self.X.n_features, np.int32)
        self.first_row = start
        with nogil:
            while self.first_row < stop:
                self.n_rows = min(self.passed.shape[1], stop - self.first_row)
                self.traverse(&out[self.first_row, 0, 0], &interrupt)
                self.first_row += self.n_rows

    cdef int traverse(self, double* out, InterruptCheck* interrupt) except -1 nogil:
        """Visit the whole tree depth first, for the present block of rows."""
        cdef Py_ssize_t depth = 0, width = self.values.shape[1]
        cdef PathLevel* level
        self.levels[0] = PathLevel(0, 0, 0, 0, 1)
        while True:
            level = &self.levels[depth]
            if self.nodes[level.node].left != NO_CHILD and level.children_done < 2:
                depth += 1
                self.go_down(depth, level.children_done == 0)
                level.children_done += 1
            elif depth:
                check_interrupt(
                    interrupt, self.go_up(depth, out) * self.n_rows * self.points.shape[0] + width
                )
                depth -= 1
            else:
                return 0

    cdef void go_down(self, Py_ssize_t depth, bint left) noexcept nogil:
        """Extend the path to a child, and multiply the products by its edge's factor."""
        cdef const Node* parent = &self.nodes[self.levels[depth - 1].node]
        cdef int32_t child = parent.left if left else parent.right
        cdef int32_t earlier = self.last_level[parent.feature]
        cdef double edge = cover_fraction(&self.nodes[child], parent)
        cdef double old_cover = self.levels[earlier].cover, cover = old_cover * edge
        cdef double* passed = &self.passed[depth, 0]
        cdef double[MAX_BLOCK_ROWS] passes, drops, already_out
        cdef double t, weight, value, old_inverse, factor, old_credit, if_passes, if_drops
        cdef const double* above
        cdef double* product
        cdef Py_ssize_t row, point
        self.levels[depth] = PathLevel(child, 0, parent.feature, earlier, cover)
        self.last_level[parent.feature] = depth
        memset(&self.has_sum[depth, 0], 0, self.values.shape[1])
        for row in range(self.n_rows):
            if left:
                value = cell(&self.X, self.first_row + row, parent.feature)
                passed[row] = sends_left(parent, &self.tables, value)
            else:  # this level still holds the left sibling's
                passed[row] = 1 - passed[row]
        for row in range(self.n_rows):
            passed[row] = passes[row] = passed[row] * self.passed[earlier, row]
            drops[row] = self.passed[earlier, row] - passes[row]
            already_out[row] = (1 - self.passed[earlier, row]) * edge
        for point in range(self.points.shape[0]):
            t, weight = self.points[point], self.weights[point]
            old_inverse, factor = 1 / (old_cover * (1 - t) + t), cover * (1 - t) + t
            old_credit = (1 - old_cover) * old_inverse
            self.changes[depth, point, 0] = weight * ((1 - cover) / factor - old_credit)
            self.changes[depth, point, 1] = weight * (-1 / (1 - t) - old_credit)
            if_passes, if_drops = factor * old_inverse, cover * (1 - t) * old_inverse
            above, product = &self.products[depth - 1, point, 0], &self.products[depth, point, 0]
            for row in range(self.n_rows):
                product[row] = above[row] * (
                    passes[row] * if_passes + drops[row] * if_drops + already_out[row]
                )

    cdef Py_ssize_t go_up(self, Py_ssize_t depth, double* out) noexcept nogil:
        """Credit the edge, and pass the sums on. Return how many outputs that took, plus one."""
        cdef const PathLevel* level = &self.levels[depth]
        cdef Py_ssize_t output, n_done = 1, width = self.values.shape[1]
        cdef bint is_leaf = self.nodes[level.node].left == NO_CHILD
        cdef const double* sums
        cdef double scale
        for output in range(width):
            scale = self.values[level.node, output] if is_leaf else self.has_sum[depth, output]
            if scale != 0:
                sums = &self.products[depth, 0, 0] if is_leaf else &self.sums[depth, output, 0, 0]
                self.credit(depth, sums, scale, out + level.feature * width + output)
                if depth > 1:
                    self.add_sums(depth - 1, output, sums, scale)
                n_done += 1
        self.last_level[level.feature] = level.earlier
        return n_done

    cdef void credit(
        self, Py_ssize_t depth, const double* sums, double scale, double* out
    ) noexcept nogil:
        """Integrate one output's sums, times the edge's change, into its feature's values."""
        cdef double[MAX_BLOCK_ROWS] if_passes, if_drops
        cdef const double* passed = &self.passed[depth, 0]
        cdef const double* passed_earlier = &self.passed[self.levels[depth].earlier, 0]
        cdef Py_ssize_t row, point, row_step = self.X.n_features * self.values.shape[1]
        cdef double passing, dropping
        for row in range(MAX_BLOCK_ROWS):
            if_passes[row] = if_drops[row] = 0
        for point in range(self.points.shape[0]):
            passing, dropping = self.changes[depth, point, 0], self.changes[depth, point, 1]
            for row in range(self.n_rows):
                if_passes[row] += sums[row] * passing
                if_drops[row] += sums[row] * dropping
            sums += self.passed.shape[1]
        for row in range(self.n_rows):
            out[row * row_step] += scale * (
                passed[row] * if_passes[row] + (passed_earlier[row] - passed[row]) * if_drops[row]
            )

    cdef void add_sums(
        self, Py_ssize_t depth, Py_ssize_t output, const double* sums, double scale
    ) noexcept nogil:
        """Add a child's sums, times scale, to those of the node at this depth."""
        cdef double* total = &self.sums[depth, output, 0, 0]
        cdef Py_ssize_t i, size = self.points.shape[0] * self.passed.shape[1]
        if self.has_sum[depth, output]:
            for i in range(size):
                total[i] += scale * sums[i]
        else:
            for i in range(size):
                total[i] = scale * sums[i]
        self.has_sum[depth, output] = True
