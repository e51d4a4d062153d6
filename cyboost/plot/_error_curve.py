"""The error after each round or tree."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import norm
from sklearn.base import is_classifier

from cyboost._data.targets import read_labels, read_numbers
from cyboost._estimators.base import model_of
from cyboost._estimators.ensemble import Ensemble
from cyboost._explain.arguments import row_fractions
from cyboost.plot._axes import add_legend, new_axes


def error_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the error on X and y after each round of boosting, or each tree of a forest.

    It is the error rate of a classifier or the root mean squared error of a regressor, taken over
    all outputs.

    Parameters
    ----------
    model : estimator
        A fitted cyboost forest, AdaBoost or gradient boosting model.
    X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
        The rows to measure the error on.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Their true labels or values.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts in the average. None counts all rows alike.
    label : str, default=None
        The curve's name in the legend, for when several share the axes.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from cyboost import AdaBoostClassifier, plot
    >>> X, y = load_wine(return_X_y=True)
    >>> model = AdaBoostClassifier().fit(X[::2], y[::2])
    >>> ax = plot.error_curve(model, X[::2], y[::2], label="training rows")
    >>> ax = plot.error_curve(model, X[1::2], y[1::2], label="test rows", ax=ax)
    """
    if not isinstance(model, Ensemble):
        raise TypeError(
            f"error_curve needs a cyboost booster or forest, but got {type(model).__name__}."
        )
    errors, weights = [], None
    for predicted in _staged_predictions(model, X):
        if weights is None:  # only now is the number of rows known, whatever holds them
            truth = _read_truth(model, y, predicted.shape)
            weights = row_fractions(sample_weight, len(truth))[:, None] / truth.shape[1]
        if is_classifier(model):
            errors.append((weights * (predicted != truth)).sum())
        else:  # unlike a sum of squares, the norm of a vector does not overflow
            errors.append(norm((np.sqrt(weights) * (predicted - truth)).ravel()))

    ax = ax or new_axes(6.4, 4.0)
    marker = "o" if len(errors) == 1 else ""
    ax.plot(range(1, len(errors) + 1), errors, marker=marker, label=label)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(steps=[1, 2, 5, 10], integer=True))
    ax.set_xlabel("rounds" if hasattr(model, "staged_predict") else "trees")
    ax.set_ylabel("error rate" if is_classifier(model) else "root mean squared error")
    if label is not None:
        add_legend(ax, ax.get_lines())
    return ax


def _staged_predictions(model: Any, X: Any) -> Iterator[NDArray[Any]]:
    """The (rows, outputs) predictions of the first base estimator, the first two, and so on."""
    if hasattr(model, "staged_predict"):
        yield from (predicted[:, None] for predicted in model.staged_predict(X))
        return
    forest = model_of(model)
    assert forest is not None
    stages = forest.leaf_sum.staged(forest.schema.encode(X, type(model).__name__))
    for n_trees, sums in enumerate(stages, 1):
        means = forest.link.output(sums) * (len(forest.trees) / n_trees)
        if forest.classes is None:
            yield means
        else:
            winners = means.reshape(len(means), len(forest.classes), -1).argmax(2)
            yield _as_labels(forest.classes, winners)


def _as_labels(classes: list[NDArray[Any]], codes: NDArray[Any]) -> NDArray[np.object_]:
    columns = [labels[own] for labels, own in zip(classes, codes.T, strict=True)]
    return np.stack(columns, axis=1, dtype=object)


def _read_truth(model: Any, y: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    read = read_labels if is_classifier(model) else read_numbers
    target = read(y, shape[0], multi_output=True)
    if target.values.shape != shape:
        raise ValueError(
            f"y has {target.values.shape[1]} column(s), but the model predicts {shape[1]}."
        )
    if target.classes is None:
        return target.values
    fitted = model.classes_ if shape[1] == 1 else model.classes_[0]
    if set(fitted.tolist()).isdisjoint(target.classes[0].tolist()):
        raise ValueError(f"y has none of the model's labels, which are {fitted.tolist()}.")
    return _as_labels(target.classes, target.values)
