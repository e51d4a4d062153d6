# A parallel-for, for tasks of a few microseconds, that is called from inside a kernel.
#
# Waking a thread takes longer than that, so the workers spin (spin_worker.pyx). Each thread has a
# queue with its slice of a task's items, which so stay in its cache from round to round. The leader
# takes the items of a worker that has not turned up, and so never waits for one to start.

from libc.stdint cimport int64_t

from cyboost._kernels.common.arena cimport address_of
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt


cdef extern from "atomics.h" nogil:
    int64_t load_acquire(const int64_t* at)
    void store_release(int64_t* at, int64_t value)
    int64_t fetch_add(int64_t* at, int64_t amount)
    bint compare_and_swap(int64_t* at, int64_t expected, int64_t value)
    void prefetch_to_write(const void* at)
    void yield_cpu()


cdef enum:
    THREAD_PADDING = 128  # bytes, between things that different threads write
    SPAN = 8192  # rows in one item of a pass over them
    MIN_PARALLEL_SPANS = 4


# Does one item, with the scratch memory of one thread. The leader is thread 0. Returns its work.
ctypedef Py_ssize_t (*Task)(void* context, Py_ssize_t item, Py_ssize_t thread) noexcept nogil


cdef enum Schedule:
    STATIC  # for cache affinity: only the leader steals, from workers that have not started
    DYNAMIC  # any thread that is free steals


cdef struct Queue:
    int64_t n_joined  # the last task that its thread has begun
    int64_t n_issued  # tickets, since the pool was formed
    int64_t n_taken
    int64_t first_item  # less the first ticket, of the present task
    char padding[THREAD_PADDING]


cdef struct SpinPool:  # followed by a queue for each thread
    int64_t n_threads
    int64_t dismissed
    int64_t n_tasks
    int64_t schedule
    Task task
    void* context
    char padding[THREAD_PADDING]
    int64_t n_undone  # items
    char padding_too[THREAD_PADDING]


cdef inline Queue* queue_of(SpinPool* pool, Py_ssize_t thread) noexcept nogil:
    return <Queue*>(pool + 1) + thread % pool.n_threads


cdef inline Py_ssize_t take_item(Queue* queue) noexcept nogil:
    """Claim the queue's next item and return it, or -1."""
    cdef int64_t ticket = load_acquire(&queue.n_taken)
    while ticket < load_acquire(&queue.n_issued):
        if compare_and_swap(&queue.n_taken, ticket, ticket + 1):
            return ticket + queue.first_item
        ticket = load_acquire(&queue.n_taken)
    return -1


cdef inline int do_items(
    SpinPool* pool, Py_ssize_t thread, InterruptCheck* interrupt
) except -1 nogil:
    """Empty the thread's queue, and then those that the schedule allows."""
    cdef int64_t n_tasks = load_acquire(&pool.n_tasks)
    cdef Queue* queue = queue_of(pool, thread)
    cdef Py_ssize_t other, item, work, n_done = 0
    store_release(&queue.n_joined, n_tasks)
    try:
        for other in range(thread, thread + pool.n_threads):
            queue = queue_of(pool, other)
            if other > thread and load_acquire(&pool.schedule) == STATIC:
                if thread or load_acquire(&queue.n_joined) == n_tasks:
                    continue
            item = take_item(queue)
            while item >= 0:
                work = pool.task(pool.context, item, thread)
                n_done += 1
                if interrupt != NULL:
                    check_interrupt(interrupt, work)
                item = take_item(queue)
    finally:
        fetch_add(&pool.n_undone, -n_done)
    return 0


cdef inline int parallel_for(
    SpinPool* pool,
    Task task,
    void* context,
    Py_ssize_t n_items,
    Schedule schedule,
    InterruptCheck* interrupt,
) except -1 nogil:
    """Do all items, alone if the pool is NULL. Even after an interrupt, none is left running."""
    cdef Py_ssize_t item, thread, first
    cdef bint interrupted = True
    cdef Queue* queue
    if pool == NULL or n_items < 2:
        for item in range(n_items):
            check_interrupt(interrupt, task(context, item, 0))
        return 0
    pool.task, pool.context = task, context
    store_release(&pool.schedule, schedule)
    fetch_add(&pool.n_undone, n_items)
    for thread in range(pool.n_threads):
        queue, first = queue_of(pool, thread), n_items * thread // pool.n_threads
        queue.first_item = first - queue.n_issued
        fetch_add(&queue.n_issued, n_items * (thread + 1) // pool.n_threads - first)
    fetch_add(&pool.n_tasks, 1)
    try:
        do_items(pool, 0, interrupt)
        interrupted = False
    finally:
        for thread in range(pool.n_threads if interrupted else 0):
            while take_item(queue_of(pool, thread)) >= 0:
                fetch_add(&pool.n_undone, -1)
        while load_acquire(&pool.n_undone):
            yield_cpu()
    return 0


cdef inline void prefetch_for_update(const int64_t* words, Py_ssize_t n) noexcept nogil:
    """Ask at once for memory that another thread may have read, rather than wait line by line."""
    cdef Py_ssize_t line
    for line in range((n + 7) // 8):
        prefetch_to_write(words + 8 * line)


cdef inline Py_ssize_t count_spans(Py_ssize_t n_rows) noexcept nogil:
    return (n_rows + SPAN - 1) // SPAN


cdef inline int parallel_for_spans(
    SpinPool* pool, Task task, void* context, Py_ssize_t n_rows, InterruptCheck* interrupt
) except -1 nogil:
    """Run a pass over rows, whose items are spans of them."""
    if count_spans(n_rows) < MIN_PARALLEL_SPANS:
        pool = NULL
    return parallel_for(pool, task, context, count_spans(n_rows), STATIC, interrupt)


cdef inline SpinPool* as_pool(object pool_state) except? NULL:
    """Return the pool whose state is in this array, or NULL for None."""
    return NULL if pool_state is None else <SpinPool*>address_of(pool_state)
