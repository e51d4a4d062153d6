"""Where one tree's rows go when a feature is shuffled (Breiman 2001), for all features at once.

A row takes the shuffled feature from a donor row. That changes its leaf only from the first node
on its path that splits on this feature and sends the donor the other way. So the work for a row
follows the depth of the tree, and not the number of features.
"""

import numpy as np

from libc.stdint cimport int32_t

from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.levels cimport LevelTables, sends_left, view_level_tables
from cyboost._kernels.common.matrix cimport Matrix, cell, view_matrix
from cyboost._kernels.common.node cimport NO_CHILD, Node


cdef struct Walk:  # a tree, and the rows that go down it
    const Node* nodes
    LevelTables tables
    Matrix X


cdef inline int32_t child_of_row(const Walk* walk, int32_t at, Py_ssize_t row) noexcept nogil:
    cdef const Node* node = walk.nodes + at
    cdef double value = cell(&walk.X, row, node.feature)
    return node.left if sends_left(node, &walk.tables, value) else node.right


cdef inline int32_t find_permuted_leaf(
    const Walk* walk, int32_t at, int32_t row, int32_t donor, int32_t shuffled
) noexcept nogil:
    """The leaf below node `at` of a row that takes the shuffled feature from the donor."""
    while walk.nodes[at].left != NO_CHILD:
        at = child_of_row(walk, at, donor if walk.nodes[at].feature == shuffled else row)
    return at


def find_diversions(
    tree,
    X,
    const int32_t[::1] rows not None,
    const int32_t[::1] donors not None,
    Py_ssize_t max_features,
    checkpoint,
):
    """Return the row, the feature, the old leaf and the new one, wherever a shuffle moves a row.

    No path of the tree may split on more than `max_features` features.
    """
    cdef const Node[::1] nodes = tree.nodes
    cdef Walk walk = Walk(&nodes[0], view_level_tables(tree.tables), view_matrix(X))
    diversions = np.empty((4, rows.shape[0] * max_features), np.int32)
    cdef int32_t[:, ::1] out = diversions
    cdef int32_t[::1] last_diverted = np.full(walk.X.n_features, -1, np.int32)
    cdef Py_ssize_t i, j, depth, first, n_found = 0
    cdef int32_t row, donor, at, other, feature
    cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
    with nogil:
        for i in range(rows.shape[0]):
            row, donor, first = rows[i], donors[i], n_found
            at = depth = 0
            while nodes[at].left != NO_CHILD:
                depth += 1
                feature = nodes[at].feature
                other = child_of_row(&walk, at, donor)
                at = child_of_row(&walk, at, row)
                if other != at and last_diverted[feature] != row:
                    last_diverted[feature] = row
                    out[0, n_found], out[1, n_found] = row, feature
                    out[3, n_found] = find_permuted_leaf(&walk, other, row, donor, feature)
                    n_found += 1
            for j in range(first, n_found):
                out[2, j] = at
            check_interrupt(&interrupt, depth * depth)
    return diversions[:, :n_found]
