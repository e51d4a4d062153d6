"""A helper's side of crew.pxd. A crew lives in an array, its board, which any kernel can see."""

from libc.stdint cimport int64_t

from cyboost._kernels.crew cimport (
    Crew,
    Queue,
    crew_in,
    do_items,
    give_way,
    load_shared,
    store_shared,
)

import numpy as np

cdef enum:
    PATIENCE = 20000  # looks for work, which take some milliseconds


def new_board(Py_ssize_t n_hands):
    board = np.zeros((sizeof(Crew) + n_hands * sizeof(Queue)) // sizeof(int64_t), np.int64)
    crew_in(board).n_hands = n_hands
    return board


def serve(board not None, Py_ssize_t hand, int64_t n_seen):
    """If there have been more than n_seen chores, help until there has been none for a while.

    Return the number of chores by then, or -1 if the crew is dismissed.
    """
    cdef Crew* crew = crew_in(board)
    cdef Py_ssize_t idle = PATIENCE - 1
    with nogil:
        while idle < PATIENCE and not load_shared(&crew.dismissed):
            if load_shared(&crew.n_chores) == n_seen:
                idle += 1
                give_way()
            else:
                idle, n_seen = 0, load_shared(&crew.n_chores)
                do_items(crew, hand, NULL)
    return -1 if load_shared(&crew.dismissed) else n_seen


def dismiss(board not None):
    store_shared(&crew_in(board).dismissed, 1)
