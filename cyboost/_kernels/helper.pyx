"""A helper's side of crew.pxd. A crew lives in an array, its board, which any kernel can see."""

from libc.stdint cimport int64_t

from cyboost._kernels.crew cimport Crew, add_shared, crew_in, give_way, load_shared, take_item

import numpy as np

cdef enum:
    PATIENCE = 20000  # looks for work, which take some milliseconds


def new_board(Py_ssize_t n_hands):
    board = np.zeros(sizeof(Crew) // sizeof(int64_t), np.int64)
    board[0] = n_hands
    return board


def serve(int64_t[::1] board not None, Py_ssize_t hand):
    """Take items until there have been none for a while. Say if the crew is still wanted."""
    cdef Crew* crew = crew_in(board)
    cdef Py_ssize_t idle = PATIENCE - 1  # one look, unless it finds work
    with nogil:
        while idle < PATIENCE and not load_shared(&crew.dismissed):
            if take_item(crew, hand) < 0:
                idle += 1
                give_way()
            else:
                idle = 0
    return not load_shared(&crew.dismissed)


def dismiss(int64_t[::1] board not None):
    add_shared(&(<Crew*>&board[0]).dismissed, 1)
