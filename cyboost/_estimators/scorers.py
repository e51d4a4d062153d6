"""Putting predictions that are already made before scikit-learn's scorers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from cyboost._data.targets import Classes, Target
from cyboost._estimators.parameters import Kind
from cyboost._types import Floats


def _is_scorer_name(value: object) -> bool:
    if not isinstance(value, str):
        return False
    from sklearn.metrics import get_scorer_names

    return value in get_scorer_names()


SCORER_NAME = Kind("one of sklearn.metrics.get_scorer_names()", _is_scorer_name)


def unboxed(labels: NDArray[Any]) -> NDArray[Any]:
    """Numbers held as objects in an ordinary dtype, without which the metrics refuse them."""
    if labels.dtype != object or isinstance(labels.flat[0], str):
        return labels
    return np.array(labels.tolist())


def is_scorer(value: object) -> bool:
    """Whether it is the name of a scorer, or what `make_scorer` or `get_scorer` gives."""
    from sklearn.metrics import get_scorer

    return isinstance(value, (str, type(get_scorer("r2"))))


class Scorer:
    """A scorer, with the labels under which it is shown the classes.

    It gets the true labels, which its `pos_label` or its metric may name. But "f1" and its like
    refuse two classes of which neither is 1, and a scorer does not tell which label it wants. So
    one that refuses gets numbers for labels, of which 1 is that of the positive class.
    """

    def __init__(self, scoring: Any, target: Target) -> None:
        """`target` is the y of the fit."""
        from sklearn.metrics import get_scorer

        self._scorer = get_scorer(scoring)
        self.true_labels: Classes | None = None
        self._labels: Classes | None = None
        self._numbers: Classes | None = None  # to be tried if the labels are refused
        if (classes := target.classes) is not None:
            self.true_labels = self._labels = [unboxed(labels) for labels in classes]
            if is_scorer(scoring):
                self._numbers = [np.arange(len(c)) + _first_is_positive(target) for c in classes]
            # A named scorer can know no text, and is much quicker on numbers.
            if isinstance(scoring, str) and any(c.dtype.kind not in "biuf" for c in self._labels):
                self._labels, self._numbers = self._numbers, None

    def score(self, present: Callable[[Any], tuple[Any, Any, Any]], **options: Any) -> float:
        """`present(labels)` gives the model, X and y, with those labels for the classes."""
        try:
            return float(self._scorer(*present(self._labels), **options))
        except (TypeError, ValueError) as refusal:
            if self._numbers is None:
                raise
            try:
                score = float(self._scorer(*present(self._numbers), **options))
            except (TypeError, ValueError):
                raise refusal from None
        self._labels, self._numbers = self._numbers, None
        return score


def _first_is_positive(target: Target) -> bool:
    """Only if it is clearly the rarer of two, so that a near tie is not decided by chance."""
    return target.n_classes == (2,) and bool(3 * (target.values == 0).sum() < len(target.values))


def scorer_as_metric(
    scoring: Any, target: Target, argument: str = "oob_score"
) -> Callable[[Any, Floats], float]:
    """A function of y, with classes as positions, and of means by (row, output, class)."""
    scorer = Scorer(scoring, target)

    def metric(y: NDArray[Any], means: Floats) -> float:
        def present(labels: Classes | None) -> tuple[Any, Any, Any]:
            if labels is None:
                return _GivenNumbers(), means, y
            model = _GivenProbabilities(labels)
            return model, means, model.labels_at(y)

        try:
            return scorer.score(present)
        except (AttributeError, ValueError) as error:
            raise ValueError(f"{argument}={scoring!r} cannot score this forest: {error}") from error

    return metric


class _GivenNumbers(RegressorMixin, BaseEstimator):
    """A regressor whose X is its own prediction."""

    def predict(self, means: Floats) -> Floats:
        return means[:, 0, 0] if means.shape[1] == 1 else means[:, :, 0]


class _GivenProbabilities(ClassifierMixin, BaseEstimator):
    """A classifier whose X is its own probabilities."""

    def __init__(self, classes: Classes) -> None:
        self.classes = classes
        self.classes_ = classes[0] if len(classes) == 1 else classes

    def labels_at(self, positions: NDArray[Any]) -> NDArray[Any]:
        by_output = positions.reshape(len(positions), -1).T
        columns = [labels[own] for labels, own in zip(self.classes, by_output, strict=True)]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def predict(self, means: Floats) -> NDArray[Any]:
        return self.labels_at(means.argmax(axis=2))

    def predict_proba(self, means: Floats) -> Any:
        return means[:, 0] if means.shape[1] == 1 else list(means.transpose(1, 0, 2))
