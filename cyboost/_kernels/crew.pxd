# Shares work of a few microseconds between threads, from inside a kernel.
#
# Waking a thread takes longer than that, so the helpers wait awake (helper.pyx). Each hand has a
# queue with its slice of a chore's items, so that from round to round it finds them in its own
# cache. The leader does those of a helper that has not turned up, and so never waits for one.

from libc.stdint cimport int64_t

from cyboost._kernels.arena cimport address_of
from cyboost._kernels.pulse cimport Pulse, beat


cdef extern from "crew.h" nogil:
    int64_t load_shared(const int64_t* at)
    void store_shared(int64_t* at, int64_t value)
    int64_t add_shared(int64_t* at, int64_t amount)
    bint replace_shared(int64_t* at, int64_t expected, int64_t value)
    void prefetch_to_write(const void* at)
    void give_way()


cdef enum:
    APART = 128  # bytes, between things that different threads write
    SPAN = 8192  # rows in one item of a pass over them
    FEWEST_SHARED_SPANS = 4


# Does one item, with the scratch memory of one hand. The leader is hand 0. Returns the work done.
ctypedef Py_ssize_t (*Chore)(void* context, Py_ssize_t item, Py_ssize_t hand) noexcept nogil


cdef enum Sharing:
    BY_HOME  # items are alike, and dear to move: a hand that has joined in keeps its own
    BY_NEED  # a hand that is free takes anyone's


cdef struct Queue:
    int64_t n_joined  # the last chore that its hand has begun
    int64_t n_issued  # tickets, since the crew was formed
    int64_t n_taken
    int64_t first_item  # less the first ticket, of the present chore
    char apart[APART]


cdef struct Crew:  # followed by a queue for each hand
    int64_t n_hands
    int64_t dismissed
    int64_t n_chores
    int64_t sharing
    Chore chore
    void* context
    char apart[APART]
    int64_t n_undone  # items
    char apart_too[APART]


cdef inline Queue* queue_of(Crew* crew, Py_ssize_t hand) noexcept nogil:
    return <Queue*>(crew + 1) + hand % crew.n_hands


cdef inline Py_ssize_t take_item(Queue* queue) noexcept nogil:
    """The next item, or -1."""
    cdef int64_t ticket = load_shared(&queue.n_taken)
    while ticket < load_shared(&queue.n_issued):
        if replace_shared(&queue.n_taken, ticket, ticket + 1):
            return ticket + queue.first_item
        ticket = load_shared(&queue.n_taken)
    return -1


cdef inline int do_items(Crew* crew, Py_ssize_t hand, Pulse* pulse) except -1 nogil:
    """Empty the hand's queue, and then those that the sharing allows. Helpers have no pulse."""
    cdef int64_t n_chores = load_shared(&crew.n_chores)
    cdef Queue* queue = queue_of(crew, hand)
    cdef Py_ssize_t other, item, work, n_done = 0
    store_shared(&queue.n_joined, n_chores)
    try:
        for other in range(hand, hand + crew.n_hands):
            queue = queue_of(crew, other)
            if other > hand and load_shared(&crew.sharing) == BY_HOME:
                if hand or load_shared(&queue.n_joined) == n_chores:
                    continue
            item = take_item(queue)
            while item >= 0:
                work = crew.chore(crew.context, item, hand)
                n_done += 1
                if pulse != NULL:
                    beat(pulse, work)
                item = take_item(queue)
    finally:
        add_shared(&crew.n_undone, -n_done)
    return 0


cdef inline int share_out(
    Crew* crew, Chore chore, void* context, Py_ssize_t n_items, Sharing sharing, Pulse* pulse
) except -1 nogil:
    """Do all items, alone if the crew is NULL. Even after an interrupt, none is left running."""
    cdef Py_ssize_t item, hand, first
    cdef bint interrupted = True
    cdef Queue* queue
    if crew == NULL or n_items < 2:
        for item in range(n_items):
            beat(pulse, chore(context, item, 0))
        return 0
    crew.chore, crew.context = chore, context
    store_shared(&crew.sharing, sharing)
    add_shared(&crew.n_undone, n_items)
    for hand in range(crew.n_hands):
        queue, first = queue_of(crew, hand), n_items * hand // crew.n_hands
        queue.first_item = first - queue.n_issued
        add_shared(&queue.n_issued, n_items * (hand + 1) // crew.n_hands - first)
    add_shared(&crew.n_chores, 1)
    try:
        do_items(crew, 0, pulse)
        interrupted = False
    finally:
        for hand in range(crew.n_hands if interrupted else 0):
            while take_item(queue_of(crew, hand)) >= 0:
                add_shared(&crew.n_undone, -1)
        while load_shared(&crew.n_undone):
            give_way()
    return 0


cdef inline void fetch_back(const int64_t* words, Py_ssize_t n) noexcept nogil:
    """Ask at once for memory that another hand may have read, rather than wait line by line."""
    cdef Py_ssize_t line
    for line in range((n + 7) // 8):
        prefetch_to_write(words + 8 * line)


cdef inline Py_ssize_t count_spans(Py_ssize_t n_rows) noexcept nogil:
    return (n_rows + SPAN - 1) // SPAN


cdef inline int share_spans(
    Crew* crew, Chore chore, void* context, Py_ssize_t n_rows, Pulse* pulse
) except -1 nogil:
    """A pass over rows, whose items are spans of them."""
    if count_spans(n_rows) < FEWEST_SHARED_SPANS:
        crew = NULL
    return share_out(crew, chore, context, count_spans(n_rows), BY_HOME, pulse)


cdef inline Crew* crew_in(object board) except? NULL:
    """The crew of `Workers.crew`, or NULL for a leader who is alone."""
    return NULL if board is None else <Crew*>address_of(board)
