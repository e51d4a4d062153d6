"""Walks over trees in the model's own format."""

from libc.stdint cimport int32_t, int64_t

from cyboost._kernels.matrix cimport Matrix, cell, view_matrix
from cyboost._kernels.node cimport NO_CHILD, Node, goes_left


def find_leaves(
    const Node[::1] nodes not None, X, int32_t[::1] out not None, const int32_t[::1] rows=None
):
    """Set out[i] to the leaf of row i, or of rows[i]."""
    cdef Matrix matrix = view_matrix(X)
    cdef Py_ssize_t i, row
    cdef int32_t at
    cdef bint every_row = rows is None
    with nogil:
        for i in range(out.shape[0]):
            row = i if every_row else rows[i]
            at = 0
            while nodes[at].left != NO_CHILD:
                if goes_left(
                    cell(&matrix, row, nodes[at].feature),
                    nodes[at].threshold,
                    nodes[at].missing_left,
                ):
                    at = nodes[at].left
                else:
                    at = nodes[at].right
            out[i] = at


def find_depths(const Node[::1] nodes not None, int32_t[::1] out not None):
    """Set out to the depth of each node of one tree."""
    cdef Py_ssize_t at
    with nogil:
        out[0] = 0
        for at in range(nodes.shape[0]):
            if nodes[at].left != NO_CHILD:
                out[nodes[at].left] = out[nodes[at].right] = out[at] + 1


def list_paths(
    const int64_t[::1] parents not None,
    const int64_t[:, ::1] leaves not None,
    int64_t[::1] out not None,
):
    """Fill out with the path from the root to each of the leaves. A root's parent is -1."""
    cdef Py_ssize_t row, tree, at, filled = out.shape[0]
    with nogil:
        for row in reversed(range(leaves.shape[0])):
            for tree in reversed(range(leaves.shape[1])):
                at = leaves[row, tree]
                while at >= 0:
                    filled -= 1
                    out[filled] = at
                    at = parents[at]
