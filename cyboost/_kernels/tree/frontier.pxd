# The leaves that may yet be split: a stack for depth-first growth, a heap for best-first growth.

from libc.stdint cimport int32_t

from cyboost._kernels.tree.bounds.kept_histograms cimport KeptHistogram
from cyboost._kernels.tree.bounds.lasting_bins cimport Siblings
from cyboost._kernels.tree.bounds.subtree cimport Members
from cyboost._kernels.tree.partition cimport Boundary
from cyboost._kernels.tree.split cimport Split


cdef struct OpenNode:
    int32_t start  # its slice of Partition.rows
    int32_t stop
    int32_t depth
    int32_t parent
    bint is_left
    int32_t n_constant  # features known to be constant in it
    double min_value  # under monotonic constraints
    double max_value
    KeptHistogram* histogram  # or NULL
    Members members
    # Known once it has been added to the tree:
    int32_t index
    Boundary boundary
    double improvement
    Split split
    Siblings children  # their histograms
    Members left_members


cdef inline int32_t size_of(const OpenNode* node) noexcept nogil:
    return node.stop - node.start


cdef inline void sift_up(OpenNode* heap, Py_ssize_t hole, OpenNode node) noexcept nogil:
    """Put the node in the hole, or as far above it as its improvement warrants."""
    while hole and heap[(hole - 1) // 2].improvement < node.improvement:
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole] = node


cdef inline OpenNode pop_best(OpenNode* heap, Py_ssize_t size) noexcept nogil:
    """Remove the node of greatest improvement.

    It works bottom-up, as libstdc++ does, so that equal nodes leave in scikit-learn's order.
    """
    cdef OpenNode best = heap[0]
    cdef Py_ssize_t hole = 0, child = 1, last = size - 1
    while child < last:
        child += child + 1 < last and not heap[child + 1].improvement < heap[child].improvement
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    sift_up(heap, hole, heap[last])
    return best
