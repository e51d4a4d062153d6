"""Prediction intervals against the truth."""

import math
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from cyboost._data.targets import read_numbers
from cyboost.plot._axes import PLAIN, new_axes, write_numbers_out


def intervals(
    forest: Any, X: Any, y: Any, *, coverage: float = 0.9, ax: Axes | None = None
) -> Axes:
    """Draw each row's prediction, interval and true value, in the order of the predictions.

    Parameters
    ----------
    forest : estimator
        A cyboost regression forest, fitted with `quantiles=True`.
    X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
        Rows that it was not fitted on.
    y : array-like of shape (n_samples,)
        Their true values.
    coverage : float, default=0.9
        The fraction of true values that the intervals should hold, as in `predict_interval`. The
        legend tells the fraction that they do hold.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cyboost import RandomForestRegressor, plot
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = RandomForestRegressor(quantiles=True, random_state=0).fit(X[:300], y[:300])
    >>> ax = plot.intervals(forest, X[300:], y[300:], coverage=0.8)
    """
    if not hasattr(forest, "predict_interval"):
        raise TypeError(
            "intervals needs a regression forest fitted with quantiles=True, but got "
            f"{type(forest).__name__}."
        )
    bounds, predicted = forest.predict_interval(X, coverage), forest.predict(X)
    order = np.argsort(predicted, kind="stable")
    truth = read_numbers(y, len(order), multi_output=False).values[order, 0]
    lower, upper = bounds[order].T
    inside = (lower <= truth) & (truth <= upper)
    places = np.arange(1, len(order) + 1)

    ax = ax or new_axes(6.4, 4.0)
    ends = np.column_stack([places - 0.5, places + 0.5]).ravel()
    band: dict[str, Any] = {"color": "C0", "alpha": 0.25, "linewidth": 0}
    title = f"{100 * coverage:g}% interval"
    if np.isfinite(bounds).all():
        ax.fill_between(ends, lower.repeat(2), upper.repeat(2), label=title, **band)
    else:  # calibrated on too few rows
        ax.axvspan(ends[0], ends[-1], label=f"{title} (unbounded)", **band)
    size = np.clip(90 / math.sqrt(len(order)), 1, 5)
    for name, rows, color in [("inside", inside, "0.25"), ("outside", ~inside, "C3")]:
        label = f"truth {name} ({rows.mean():.1%})"
        ax.plot(places[rows], truth[rows], ".", color=color, markersize=size, label=label)
    ax.plot(places, predicted[order], color="C0", label="prediction")
    ax.xaxis.set_major_locator(ticker.MaxNLocator(steps=[1, 2, 5, 10], integer=True))
    write_numbers_out(ax.yaxis)
    ax.set_xlabel("rows, by prediction")
    ax.set_ylabel(str(getattr(y, "name", None) or "target"), **PLAIN)
    ax.legend(loc="upper left", markerscale=6 / size)
    return ax
