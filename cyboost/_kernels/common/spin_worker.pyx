"""A worker's side of spin_pool.pxd. The pool's state is an array, so any kernel can see it."""

from libc.stdint cimport int64_t

from cyboost._kernels.common.spin_pool cimport (
    Queue,
    SpinPool,
    as_pool,
    do_items,
    load_acquire,
    store_release,
    yield_cpu,
)

import numpy as np

cdef enum:
    PATIENCE = 20000  # idle spins, which take some milliseconds


def new_pool(Py_ssize_t n_threads):
    """Return the state of a pool: its SpinPool, and a Queue for each thread."""
    pool_state = np.zeros(
        (sizeof(SpinPool) + n_threads * sizeof(Queue)) // sizeof(int64_t), np.int64
    )
    as_pool(pool_state).n_threads = n_threads
    return pool_state


def serve(pool_state not None, Py_ssize_t thread, int64_t n_seen):
    """If there have been more than n_seen tasks, help until there has been none for a while.

    Return the number of tasks by then, or -1 if the pool is dismissed.
    """
    cdef SpinPool* pool = as_pool(pool_state)
    cdef Py_ssize_t idle = PATIENCE - 1
    with nogil:
        while idle < PATIENCE and not load_acquire(&pool.dismissed):
            if load_acquire(&pool.n_tasks) == n_seen:
                idle += 1
                yield_cpu()
            else:
                idle, n_seen = 0, load_acquire(&pool.n_tasks)
                do_items(pool, thread, NULL)
    return -1 if load_acquire(&pool.dismissed) else n_seen


def dismiss(pool_state not None):
    """Make every worker return from `serve`, for good."""
    store_release(&as_pool(pool_state).dismissed, 1)
