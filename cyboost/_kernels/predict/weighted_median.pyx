"""The weighted median of members' predictions, all at once or a member at a time."""

import numpy as np

from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.predict.median_select cimport Vote, median_of_sorted, select_median

FIRST_ROOM = 16  # members
VOTE = np.dtype([("value", np.float64), ("member", np.intp)], align=True)


def weighted_median(
    const double[:, :] predictions not None,
    const double[::1] weights not None,
    double[::1] out not None,
):
    """Set out to the weighted median of each column of predictions (members, rows)."""
    cdef Py_ssize_t n_members = predictions.shape[0], row, member
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    cdef Vote[::1] votes = np.empty(n_members, VOTE)
    with nogil:
        for row in range(out.shape[0]):
            for member in range(n_members):
                votes[member] = Vote(predictions[member, row], member)
            out[row] = select_median(&votes[0], n_members, &weights[0])
            check_interrupt(&interrupt, n_members)


def staged_medians(predictions, const double[::1] weights not None):
    """Yield the weighted medians of the first 1, 2, ... of an iterable of predictions.

    Each row's votes are kept sorted, so a stage costs one insertion and one scan.
    """
    cdef Py_ssize_t member
    for member, prediction in enumerate(predictions):
        if member == 0:
            votes = np.empty((len(prediction), min(weights.shape[0], FIRST_ROOM)), VOTE)
        elif member == votes.shape[1]:  # the caller may stop long before the last weight
            votes = widened(votes, min(weights.shape[0], 2 * member))
        medians = np.empty(len(prediction))
        add_member(votes, member, prediction, weights, medians)
        yield medians


cdef widened(votes, Py_ssize_t n_members):
    more = np.empty((len(votes), n_members), VOTE)
    more.view(np.uint8)[:, :votes.shape[1] * sizeof(Vote)] = votes.view(np.uint8)
    return more


cdef int add_member(
    Vote[:, ::1] votes,
    Py_ssize_t member,
    const double[:] prediction,
    const double[::1] weights,
    double[::1] out,
) except -1:
    cdef Py_ssize_t row, at
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    cdef Vote* ordered
    cdef double value
    with nogil:
        for row in range(out.shape[0]):
            ordered, value, at = &votes[row, 0], prediction[row], member
            while at > 0 and value == value and not ordered[at - 1].value <= value:
                ordered[at] = ordered[at - 1]
                at -= 1
            ordered[at] = Vote(value, member)
            out[row] = median_of_sorted(ordered, member + 1, &weights[0])
            check_interrupt(&interrupt, member + 1)
    return 0
