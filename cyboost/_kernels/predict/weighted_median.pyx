"""The weighted median of base estimators' predictions, by which AdaBoost.R2 predicts.

It is the smallest prediction whose cumulative weight reaches half the total (Drucker, 1997).
median_select.pxd finds it for one row. The flat predictor has a faster way for cyboost's own trees,
median_bisect.pxd, with the same results.
"""

import numpy as np

from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.predict.median_select cimport Vote, median_of_sorted, select_median

INITIAL_CAPACITY = 16  # estimators
VOTE = np.dtype([("value", np.float64), ("estimator", np.intp)], align=True)


def weighted_median(
    const double[:, :] predictions not None,
    const double[::1] weights not None,
    double[::1] out not None,
):
    """Set out to the weighted median of each column of predictions (estimators, rows)."""
    cdef Py_ssize_t n_estimators = predictions.shape[0], row, estimator
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    cdef Vote[::1] votes = np.empty(n_estimators, VOTE)
    with nogil:
        for row in range(out.shape[0]):
            for estimator in range(n_estimators):
                votes[estimator] = Vote(predictions[estimator, row], estimator)
            out[row] = select_median(&votes[0], n_estimators, &weights[0])
            check_interrupt(&interrupt, n_estimators)


def staged_medians(predictions, const double[::1] weights not None):
    """Yield the weighted medians of the first 1, 2, ... of an iterable of predictions.

    Each row's votes are kept sorted, so a stage costs one insertion and one scan.
    """
    cdef Py_ssize_t estimator
    for estimator, prediction in enumerate(predictions):
        if estimator == 0:
            votes = np.empty((len(prediction), min(weights.shape[0], INITIAL_CAPACITY)), VOTE)
        elif estimator == votes.shape[1]:  # the caller may stop long before the last weight
            votes = with_capacity(votes, min(weights.shape[0], 2 * estimator))
        medians = np.empty(len(prediction))
        insert_votes(votes, estimator, prediction, weights, medians)
        yield medians


cdef with_capacity(votes, Py_ssize_t n_estimators):
    more = np.empty((len(votes), n_estimators), VOTE)
    more.view(np.uint8)[:, :votes.shape[1] * sizeof(Vote)] = votes.view(np.uint8)
    return more


cdef int insert_votes(
    Vote[:, ::1] votes,
    Py_ssize_t estimator,
    const double[:] prediction,
    const double[::1] weights,
    double[::1] out,
) except -1:
    """Insert one more estimator's vote among each row's sorted ones, and set out to the medians."""
    cdef Py_ssize_t row, at
    cdef InterruptCheck interrupt = new_interrupt_check(None)
    cdef Vote* ordered
    cdef double value
    with nogil:
        for row in range(out.shape[0]):
            ordered, value, at = &votes[row, 0], prediction[row], estimator
            while at > 0 and value == value and not ordered[at - 1].value <= value:
                ordered[at] = ordered[at - 1]
                at -= 1
            ordered[at] = Vote(value, estimator)
            out[row] = median_of_sorted(ordered, estimator + 1, &weights[0])
            check_interrupt(&interrupt, estimator + 1)
    return 0
