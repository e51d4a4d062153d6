"""Feature importances by mean decrease in impurity.

A split is credited with the weighted impurity of its node less that of its children. Each tree's
credits are normalised to sum to one before trees are averaged.
"""

from libc.math cimport fabs, fmax, isfinite
from libc.stdint cimport int64_t

from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.node cimport NO_CHILD, Node

cdef double MIN_ACCURATE_IMPURITY = 1e-290  # a smaller one has begun to lose digits to underflow


cdef inline double impurity_decrease(const Node* tree, const Node* node) noexcept nogil:
    """The split's decrease per unit of the tree's weight, or 0 if rounding made it negative."""
    cdef double gain = (
        node.weight / tree.weight * node.impurity
        - tree[node.left].weight / tree.weight * tree[node.left].impurity
        - tree[node.right].weight / tree.weight * tree[node.right].impurity
    )
    return 0 if gain < 0 and isfinite(gain) else gain


cdef inline double decrease_from_values(
    const Node* tree, const Node* node, const double* values, Py_ssize_t width, double scale
) noexcept nogil:
    """The decrease in squared error, from the children's values in units of scale."""
    cdef double gap, total = 0
    cdef Py_ssize_t i
    for i in range(width):
        gap = values[node.left * width + i] / scale - values[node.right * width + i] / scale
        total += gap * gap
    return total * (tree[node.left].weight / node.weight) * (tree[node.right].weight / tree.weight)


cdef double measure_splits(
    const Node* tree, Py_ssize_t size, const double* values, Py_ssize_t width, double* gains
) noexcept nogil:
    """Set the gain of each node, and return their sum."""
    cdef Py_ssize_t at
    cdef double total = 0, scale = 0
    for at in range(size):
        gains[at] = 0 if tree[at].left == NO_CHILD else impurity_decrease(tree, tree + at)
        total += gains[at]
    if isfinite(total) and tree.impurity > MIN_ACCURATE_IMPURITY:
        return total
    total = 0
    for at in range(size * width):
        scale = fmax(scale, fabs(values[at]))
    for at in range(size):
        if tree[at].left != NO_CHILD:
            gains[at] = decrease_from_values(tree, tree + at, values, width, scale)
            total += gains[at]
    return total


def add_importances(
    const Node[::1] nodes not None,
    const double[:, ::1] values not None,
    const int64_t[:] offsets not None,
    const double[:] tree_weights not None,
    double[::1] gains not None,
    double[::1] out not None,
):
    """Add each tree's weight to out, divided among its features by what their splits gain.

    Where impurities have overflowed or underflowed, the nodes' values stand in for them. A tree
    that gains nothing adds nothing. gains is scratch, as long as the largest tree.
    """
    cdef Py_ssize_t tree, root, size, at
    cdef double total
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    with nogil:
        for tree in range(offsets.shape[0] - 1):
            root, size = offsets[tree], offsets[tree + 1] - offsets[tree]
            total = measure_splits(&nodes[root], size, &values[root, 0], values.shape[1], &gains[0])
            if total > 0 and isfinite(total):
                for at in range(size):
                    if gains[at] > 0:
                        out[nodes[root + at].feature] += tree_weights[tree] * (gains[at] / total)
            check_interrupt(&interrupt, 4 * size)


def add_decreases(const Node[::1] nodes not None, double[::1] out not None):
    """Add the decrease in impurity of each split of one tree to its feature."""
    cdef Py_ssize_t at
    for at in range(nodes.shape[0]):
        if nodes[at].left != NO_CHILD:
            out[nodes[at].feature] += impurity_decrease(&nodes[0], &nodes[at])
