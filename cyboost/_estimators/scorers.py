"""Putting predictions that are already made before scikit-learn's named scorers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from cyboost._data.targets import Classes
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


def scorer_as_metric(
    name: Any, classes: Classes | None, argument: str = "oob_score"
) -> Callable[[Any, Floats], float]:
    """A function of y, with classes as positions, and of means by (row, output, class)."""
    from sklearn.metrics import get_scorer

    scorer = get_scorer(name)
    model = _GivenNumbers() if classes is None else _GivenProbabilities(classes)

    def metric(y: NDArray[Any], means: Floats) -> float:
        try:
            return float(scorer(model, means, y if classes is None else model.labels_at(y)))
        except (AttributeError, ValueError) as error:
            raise ValueError(f"{argument}={name!r} cannot score this forest: {error}") from error

    return metric


class _GivenNumbers(RegressorMixin, BaseEstimator):
    """A regressor whose X is its own prediction."""

    def predict(self, means: Floats) -> Floats:
        return means[:, 0, 0] if means.shape[1] == 1 else means[:, :, 0]


class _GivenProbabilities(ClassifierMixin, BaseEstimator):
    """A classifier whose X is its own probabilities.

    Labels that are numbers stay as they are, since scorers such as "f1" look for the label 1.
    Others become positions, which makes the second of two classes the positive one.
    """

    def __init__(self, classes: Classes) -> None:
        self.classes = [
            labels if labels.dtype.kind in "biuf" else np.arange(len(labels))
            for labels in map(unboxed, classes)
        ]
        self.classes_ = self.classes[0] if len(classes) == 1 else self.classes

    def labels_at(self, positions: NDArray[Any]) -> NDArray[Any]:
        by_output = positions.reshape(len(positions), -1).T
        columns = [labels[own] for labels, own in zip(self.classes, by_output, strict=True)]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def predict(self, means: Floats) -> NDArray[Any]:
        return self.labels_at(means.argmax(axis=2))

    def predict_proba(self, means: Floats) -> Any:
        return means[:, 0] if means.shape[1] == 1 else list(means.transpose(1, 0, 2))
