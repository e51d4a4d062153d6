# Nodes that wait to be split: a stack for depth-first growth, a heap for best-first.

from libc.stdint cimport int32_t

from cyboost._kernels.tree.engine cimport Split


cdef struct OpenNode:
    int32_t start  # its slice of Bag.rows
    int32_t stop
    int32_t depth
    int32_t parent
    bint is_left
    int32_t n_constant  # features
    double lower  # monotonic bounds
    double upper
    # Known once the node has been visited:
    int32_t node
    int32_t middle
    double improvement
    Split split


cdef inline void sift_up(OpenNode* heap, Py_ssize_t hole, OpenNode task) noexcept nogil:
    while hole and heap[(hole - 1) // 2].improvement < task.improvement:
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole] = task


cdef inline OpenNode pop_best(OpenNode* heap, Py_ssize_t size) noexcept nogil:
    """Bottom-up, as libstdc++ does it: equal improvements must leave in scikit-learn's order."""
    cdef OpenNode best = heap[0]
    cdef Py_ssize_t hole = 0, child = 1, last = size - 1
    while child < last:
        child += child + 1 < last and not heap[child + 1].improvement < heap[child].improvement
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    sift_up(heap, hole, heap[last])
    return best
