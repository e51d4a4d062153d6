"""Importances as bars."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cyboost._estimators.base_forest import BaseForest
from cyboost._explain.arguments import name_features
from cyboost.plot._axes import PLAIN, new_axes, room_for


def importances(
    model: Any,
    result: Any = None,
    *,
    spread: bool = True,
    top: int | None = 20,
    feature_names: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the features' importances as bars, the largest first.

    Parameters
    ----------
    model : estimator
        The fitted model.
    result : sklearn.utils.Bunch, default=None
        What `oob_importances` or `sklearn.inspection.permutation_importance` gave for the model.
        None draws its `feature_importances_`.
    spread : bool, default=True
        Whether to draw error bars. They show the standard error of `oob_importances`, the standard
        deviation of `permutation_importance`, or without `result` that over a forest's trees.
    top : int or None, default=20
        The most features to show. None shows all.
    feature_names : array-like of shape (n_features,), default=None
        Names to use in place of those seen in `fit`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from cyboost import RandomForestClassifier, oob_importances, plot
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> ax = plot.importances(forest, oob_importances(forest, X, y), top=5)
    """
    if hasattr(model, "importances_mean"):
        raise TypeError(
            "The model comes first, as it has the features' names: importances(model, result)."
        )
    if top is not None and not (isinstance(top, Integral) and top > 0):
        raise ValueError(f"top must be a positive int or None. Got {top!r}.")
    deviations, whisker = None, "standard deviation"
    if result is None:
        means, measure = model.feature_importances_, "fraction of the decrease in impurity"
        if spread and isinstance(model, BaseForest):
            deviations = np.std([tree.feature_importances_ for tree in model], axis=0)
    elif len(getattr(result, "importances_mean", ())) == model.n_features_in_:
        means = result.importances_mean
        measure = f"{getattr(result, 'measure', 'fall in score')} when shuffled"
        if spread and hasattr(result, "importances_se"):
            deviations, whisker = result.importances_se, "standard error"
        elif spread:
            deviations = result.importances_std
    else:
        raise ValueError(
            f"result must have importances_mean for the model's {model.n_features_in_} features. "
            "Pass what oob_importances or permutation_importance returned."
        )
    names = name_features(model, feature_names)
    shown = np.argsort(-means, kind="stable")[:top]
    labels = [names[feature] for feature in shown]

    ax = ax or new_axes(6.0 + room_for(labels), 0.9 + 0.27 * len(shown))
    places = range(len(shown))
    ax.barh(places, means[shown], xerr=None if deviations is None else deviations[shown])
    ax.set_yticks(places, labels, **PLAIN)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlabel(measure if deviations is None else f"{measure} (± 1 {whisker})")
    return ax
