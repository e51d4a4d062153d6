"""Draws the rows of one round without replacement, as scikit-learn does."""

from libc.stdint cimport int32_t, uint8_t

cdef enum:
    DRAW_ROWS = 512


def choose_rows(
    const double[::1] uniforms not None, uint8_t[::1] in_bag not None, int32_t[::1] rows not None
):
    """Mark and list len(rows) - 1 of the rows. The last place of the list is scratch.

    This is selection sampling: a row is taken if its uniform, times the rows left, is less than
    the number still wanted. Rounding the product down changes nothing, and leaves only integers in
    the loop that cannot be vectorised.
    """
    cdef int32_t[DRAW_ROWS] tickets
    cdef int32_t i, size, left, start = 0, n_rows = uniforms.shape[0]
    cdef int32_t wanted = rows.shape[0] - 1
    cdef int32_t* end = &rows[wanted]
    cdef uint8_t* marks = &in_bag[0]
    cdef bint is_taken
    with nogil:
        while start < n_rows:
            left = n_rows - start
            size = min(left, <int32_t>DRAW_ROWS)
            for i in range(size):
                tickets[i] = <int32_t>(uniforms[start + i] * (left - i))
            for i in range(size):
                (end - wanted)[0] = start + i
                marks[start + i] = is_taken = tickets[i] < wanted
                wanted -= is_taken
            start += size
