"""What the engine would not do as scikit-learn does, and the log of which of them fitted what."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import sklearn
from numpy.random import RandomState
from numpy.typing import NDArray

from cyboost._data.weights import read_weights
from cyboost._types import Floats, Matrix

RELEASE = ".".join(sklearn.__version__.split(".")[:2])
TESTED_RELEASES = ("1.9", "1.10")

_LEAST_GAP = 1e-7  # scikit-learn takes closer values of a feature for equal
_SAMPLED_ROWS = 256
# scikit-learn takes a variance under 2e-16 for none, and loses one under 1e-16 of the squared mean.
_LEAST_SPREAD = 1e-5

_logger = logging.getLogger("cyboost.patch")


class DeclinedError(Exception):
    """The work is left to scikit-learn, for the reason in the message."""


@contextmanager
def declining_refusals() -> Iterator[None]:
    """scikit-learn is the judge of input that cyboost refuses."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise DeclinedError(f"cyboost refuses the input: {error}") from error


def log_fit(estimator: Any, declined: DeclinedError | None = None) -> None:
    if declined is None:
        _logger.info("%s is fitted by cyboost", type(estimator).__name__)
    else:
        _logger.info("%s is fitted by scikit-learn: %s", type(estimator).__name__, declined)


class attempt(AbstractContextManager[None]):
    """Logs how a fit on the engine went. If it is declined, its draws are taken back."""

    def __init__(self, estimator: Any, random_state: RandomState) -> None:
        self._estimator, self._random_state = estimator, random_state
        self._before = random_state.get_state(legacy=False)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, DeclinedError):
            self._random_state.set_state(self._before)
            log_fit(self._estimator, error)
            return True
        if error is None:
            log_fit(self._estimator)
        return False


def check_not_overridden(estimator: Any, *methods: str) -> None:
    for kind in type(estimator).__mro__:
        if not kind.__module__.startswith("sklearn."):
            for method in vars(kind).keys() & methods:
                raise DeclinedError(f"{kind.__name__} overrides {method}")


def check_feature_units(X: Matrix) -> None:
    """Decline if most neighbours in a sample of some column are too close for scikit-learn.

    A few always are in a large X. The engine may split between those, if nothing is better.
    """
    sample = X[:: max(X.shape[0] // _SAMPLED_ROWS, 1)]
    if isinstance(sample, np.ndarray):
        with np.errstate(over="ignore"):
            gaps = np.diff(np.sort(sample, axis=0), axis=0)
        excess = _weigh_gaps(gaps).sum(axis=0)
    else:  # each column's stored values, and a zero
        used = np.flatnonzero(counts := np.diff(sample.indptr))
        columns = np.concatenate([used.repeat(counts[used]), used])
        values = np.concatenate([sample.data, np.zeros(len(used))])
        gaps = np.diff(values[np.lexsort((values, columns))])
        columns.sort()
        excess = np.bincount(columns[1:], _weigh_gaps(gaps) * (np.diff(columns) == 0), minlength=1)
    if excess.max() > 0:
        raise DeclinedError(f"column {excess.argmax()} has values closer than {_LEAST_GAP}")


def _weigh_gaps(gaps: NDArray[Any]) -> NDArray[np.intp]:
    """1 for a gap that scikit-learn does not see, -1 for one that it does, and 0 for none."""
    return (gaps > 0) - 2 * (gaps > _LEAST_GAP)


def read_plain_weights(weights: Any, n_rows: int) -> Floats | None:
    """Like `read_weights`, but only those whose squares scikit-learn can sum."""
    checked = read_weights(weights, n_rows)
    if checked is not None and not 1e-100 < checked.max() < 1e100:
        raise DeclinedError("the weights are too small, or too large, for scikit-learn's squares")
    return checked


def check_target_units(y: Floats) -> None:
    with np.errstate(all="ignore"):
        spread, size = y.std(axis=0), np.abs(y.mean(axis=0))
    if not (np.isfinite(spread) & (spread > _LEAST_SPREAD * np.maximum(size, 1))).all():
        raise DeclinedError("y varies too little, or too much, for scikit-learn's sums of squares")
