# Shares work of a few microseconds between threads, from inside a kernel.
#
# Waking a thread takes longer than that, so the helpers wait awake (helper.pyx). Items are taken
# by ticket, by the leader too: it never waits for a helper that has not begun.

from libc.stdint cimport int64_t

from cyboost._kernels.pulse cimport Pulse, beat


cdef extern from "crew.h" nogil:
    int64_t load_shared(const int64_t* at)
    int64_t add_shared(int64_t* at, int64_t amount)
    bint replace_shared(int64_t* at, int64_t expected, int64_t value)
    void give_way()


# Does one item, with the scratch memory of one hand. The leader is hand 0. Returns the work done.
ctypedef Py_ssize_t (*Chore)(void* context, Py_ssize_t item, Py_ssize_t hand) noexcept nogil


cdef struct Crew:
    int64_t n_hands
    int64_t dismissed
    int64_t n_issued  # tickets, since the crew was formed
    int64_t n_taken
    int64_t n_done
    int64_t first_ticket  # of the present chore
    Chore chore
    void* context


cdef inline Py_ssize_t take_item(Crew* crew, Py_ssize_t hand) noexcept nogil:
    """Do the next item and return the work that it took, or -1 if there is none."""
    cdef int64_t ticket = load_shared(&crew.n_taken)
    cdef Py_ssize_t work
    while ticket < load_shared(&crew.n_issued):
        if replace_shared(&crew.n_taken, ticket, ticket + 1):
            work = crew.chore(crew.context, ticket - crew.first_ticket, hand)
            add_shared(&crew.n_done, 1)
            return work
        ticket = load_shared(&crew.n_taken)
    return -1


cdef inline int share_out(
    Crew* crew, Chore chore, void* context, Py_ssize_t n_items, Pulse* pulse
) except -1 nogil:
    """Do all items, alone if the crew is NULL. Even after an interrupt, none is left running."""
    cdef Py_ssize_t item, work = 0
    if crew == NULL:
        for item in range(n_items):
            beat(pulse, chore(context, item, 0))
        return 0
    crew.chore, crew.context, crew.first_ticket = chore, context, crew.n_issued
    add_shared(&crew.n_issued, n_items)
    try:
        while work >= 0:
            beat(pulse, work)
            work = take_item(crew, 0)
    finally:
        call_off(crew)
    return 0


cdef inline void call_off(Crew* crew) noexcept nogil:
    """Void the tickets that are left, and wait for the items in hand."""
    cdef int64_t n_taken = load_shared(&crew.n_taken)
    while not replace_shared(&crew.n_taken, n_taken, crew.n_issued):
        n_taken = load_shared(&crew.n_taken)
    add_shared(&crew.n_done, crew.n_issued - n_taken)
    while load_shared(&crew.n_done) < crew.n_issued:
        give_way()


cdef inline Crew* crew_in(int64_t[::1] board) noexcept:
    """The crew of `Workers.crew`, or NULL if the leader is alone."""
    return <Crew*>&board[0] if board[0] > 1 else NULL
