"""The loss that one tree gains when a feature is shuffled (Breiman 2001), for all features at once.

A row takes the shuffled feature from a donor row. That changes its leaf only from the first node
on its path that splits on this feature and sends the donor the other way. So the work for a row
follows the depth of the tree, and not the number of features.
"""

import numpy as np

from libc.stdint cimport int32_t

from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.levels cimport LevelTables, sends_left, view_level_tables
from cyboost._kernels.common.matrix cimport Matrix, cell, view_matrix
from cyboost._kernels.common.node cimport NO_CHILD, NO_FEATURE, Node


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


cdef inline double loss(
    const double* predicted, const double* true, Py_ssize_t n_outputs, bint are_classes
) noexcept nogil:
    """The 0-1 loss or the squared error of one row, averaged over the outputs."""
    cdef double total = 0, error
    cdef Py_ssize_t output
    for output in range(n_outputs):
        error = predicted[output] - true[output]
        total += <double> (error != 0) if are_classes else error * error
    return total / n_outputs


def added_losses(
    tree,
    const double[:, ::1] predictions not None,
    X,
    const double[:, ::1] y not None,
    const double[::1] weights not None,
    const int32_t[::1] rows not None,
    const int32_t[::1] donors not None,
    bint are_classes,
    checkpoint,
):
    """Return, for each feature, the weighted sum over `rows` of the rise in loss."""
    cdef const Node[::1] nodes = tree.nodes
    cdef Walk walk = Walk(&nodes[0], view_level_tables(tree.tables), view_matrix(X))
    sums = np.zeros(walk.X.n_features)
    cdef double[::1] added = sums
    cdef int32_t[::1] last_diverted = np.full(walk.X.n_features, -1, np.int32)
    cdef Py_ssize_t i, depth, width = y.shape[1]
    cdef int32_t row, donor, at, other, leaf, feature
    cdef double own_loss
    cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
    with nogil:
        for i in range(rows.shape[0]):
            row, donor = rows[i], donors[i]
            leaf = find_permuted_leaf(&walk, 0, row, row, NO_FEATURE)
            own_loss = loss(&predictions[leaf, 0], &y[row, 0], width, are_classes)
            at = depth = 0
            while nodes[at].left != NO_CHILD:
                depth += 1
                feature = nodes[at].feature
                other = child_of_row(&walk, at, donor)
                at = child_of_row(&walk, at, row)
                if other != at and last_diverted[feature] != row:
                    last_diverted[feature] = row
                    leaf = find_permuted_leaf(&walk, other, row, donor, feature)
                    added[feature] += weights[row] * (
                        loss(&predictions[leaf, 0], &y[row, 0], width, are_classes) - own_loss
                    )
            check_interrupt(&interrupt, depth * depth)
    return sums
