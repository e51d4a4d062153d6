# A pass over the rows of a large node, of which each thread takes one slice.
#
# A pass is written once, for a range of positions. A node that is not shared calls that directly.
# Only passes whose result is exact are shared, so the number of threads changes nothing.

from cyboost._kernels.common.spin_pool cimport SPAN, STATIC, SpinPool, parallel_for

cdef enum:
    MAX_SLICES = 32
    SLICE_STEP = 64  # rows: a slice starts on a vector, and on a cache line


ctypedef void (*SliceTask)(
    void* context, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil


cdef struct SlicedPass:
    SliceTask task
    void* context
    Py_ssize_t n_rows
    Py_ssize_t n_slices


cdef inline bint is_shared(const SpinPool* pool, Py_ssize_t n_rows) noexcept nogil:
    return n_rows >= SPAN and pool != NULL


cdef inline Py_ssize_t run_slice(void* context, Py_ssize_t index, Py_ssize_t _) noexcept nogil:
    cdef const SlicedPass* sliced = <SlicedPass*>context
    cdef Py_ssize_t n = sliced.n_rows, size = (n // sliced.n_slices + SLICE_STEP) & -SLICE_STEP
    sliced.task(sliced.context, index, min(index * size, n), min((index + 1) * size, n))
    return 0


cdef inline Py_ssize_t for_slices(
    SpinPool* pool, SliceTask task, void* context, Py_ssize_t n_rows
) noexcept nogil:
    """Run the task on each slice, and return their number. It is too short to be interrupted."""
    cdef SlicedPass sliced = SlicedPass(task, context, n_rows, 1)
    if is_shared(pool, n_rows):
        sliced.n_slices = min(pool.n_threads, 2 * n_rows // SPAN, <Py_ssize_t>MAX_SLICES)
        parallel_for(pool, run_slice, &sliced, sliced.n_slices, STATIC, NULL)
    else:
        task(context, 0, 0, n_rows)
    return sliced.n_slices
