"""Pictures of fitted models. Each function takes or makes matplotlib axes, and returns them."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import norm
from sklearn.base import is_classifier

from cyboost._data.columns import Column
from cyboost._data.names import numbered_names
from cyboost._data.targets import read_labels, read_numbers
from cyboost._data.weights import read_weights
from cyboost._estimators.base import model_of
from cyboost._estimators.base_forest import BaseForest
from cyboost._estimators.ensemble import Ensemble
from cyboost._explain.steps import StumpSum
from cyboost._model.links import ScoreLink
from cyboost._model.tree_model import TreeModel
from cyboost._types import Floats

try:
    from matplotlib import dates, pyplot, ticker
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D
except ModuleNotFoundError as error:
    raise ImportError(
        "cyboost.plot needs matplotlib. Run `pip install matplotlib`, or install cyboost with its "
        "`plot` extra."
    ) from error

__all__ = ["error_curve", "importances", "intervals", "step_functions"]

_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$ in, $ out" is no formula
_MAX_LEVELS = 20  # more names than this do not fit under a panel
_MARKERS = "ox+1234"  # which show through each other where classes coincide
_MICROSECONDS_PER_DAY = 86_400e6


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
    model : booster or forest
        Fitted.
    X, y : array-like
        The rows to measure on.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts.
    label : str, default=None
        The curve's name in the legend, for when several share the axes.
    ax : matplotlib Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib Axes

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
            weights = _cell_weights(sample_weight, predicted.shape)
        if is_classifier(model):
            errors.append(weights[predicted != truth].sum())
        else:  # unlike a sum of squares, the norm of a vector does not overflow
            errors.append(norm((np.sqrt(weights) * (predicted - truth)).ravel()))

    ax = ax or _new_axes(6.4, 4.0)
    marker = "o" if len(errors) == 1 else ""
    ax.plot(range(1, len(errors) + 1), errors, marker=marker, label=label)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(steps=[1, 2, 5, 10], integer=True))
    ax.set_xlabel("rounds" if hasattr(model, "staged_predict") else "trees")
    ax.set_ylabel("error rate" if is_classifier(model) else "root mean squared error")
    if label is not None:
        _add_legend(ax, ax.get_lines())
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


def _cell_weights(sample_weight: ArrayLike | None, shape: tuple[int, ...]) -> Floats:
    """A weight for each row and output. They sum to 1."""
    weights = read_weights(sample_weight, shape[0])
    weights = np.ones(shape[0]) if weights is None else weights / weights.max()
    return np.broadcast_to(weights[:, None] / (weights.sum() * shape[1]), shape)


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
        Fitted.
    result : Bunch, default=None
        What `oob_importances` or `sklearn.inspection.permutation_importance` gave for the model.
        None draws its `feature_importances_`.
    spread : bool, default=True
        Whether whiskers show one standard deviation: that of `result`, or else that over a
        forest's trees. Other models have none.
    top : int or None, default=20
        The most features to show. None shows all.
    feature_names : sequence, default=None
        Names in place of those that the model was fitted with.
    ax : matplotlib Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib Axes

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from cyboost import RandomForestClassifier, oob_importances, plot
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> ax = plot.importances(forest, oob_importances(forest, X, y), top=5)
    """
    if top is not None and not (isinstance(top, Integral) and top > 0):
        raise ValueError(f"top must be a positive int or None. Got {top!r}.")
    deviations = None
    if result is None:
        means, measure = model.feature_importances_, "fraction of the decrease in impurity"
        if spread and isinstance(model, BaseForest):
            deviations = np.std([tree.feature_importances_ for tree in model], axis=0)
    elif len(getattr(result, "importances_mean", ())) == model.n_features_in_:
        means, measure = result.importances_mean, "loss from shuffling the feature"
        deviations = result.importances_std if spread else None
    else:
        raise ValueError(
            f"result must have importances_mean for the model's {model.n_features_in_} features. "
            "Pass what oob_importances or permutation_importance returned."
        )
    names = _feature_names(model, feature_names)
    shown = np.argsort(-means, kind="stable")[:top]
    labels = [names[feature] for feature in shown]

    ax = ax or _new_axes(6.0 + _room_for(labels), 0.9 + 0.27 * len(shown))
    places = range(len(shown))
    ax.barh(places, means[shown], xerr=None if deviations is None else deviations[shown])
    ax.set_yticks(places, labels, **_PLAIN)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlabel(measure if deviations is None else f"{measure} (± 1 standard deviation)")
    return ax


def intervals(
    forest: Any, X: Any, y: Any, *, coverage: float = 0.9, ax: Axes | None = None
) -> Axes:
    """Draw each row's prediction, interval and true value, in the order of the predictions.

    Parameters
    ----------
    forest : regression forest
        Fitted with `quantiles=True`.
    X, y : array-like
        Rows that it was not fitted on.
    coverage : float, default=0.9
        As in `predict_interval`. The legend tells the fraction of y that the intervals do hold.
    ax : matplotlib Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib Axes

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

    ax = ax or _new_axes(6.4, 4.0)
    ends = np.column_stack([places - 0.5, places + 0.5]).ravel()
    band: dict[str, Any] = {"color": "C0", "alpha": 0.25, "linewidth": 0}
    ax.fill_between(
        ends, lower.repeat(2), upper.repeat(2), label=f"{100 * coverage:g}% interval", **band
    )
    size = np.clip(90 / math.sqrt(len(order)), 1, 5)
    for name, rows, color in [("inside", inside, "0.25"), ("outside", ~inside, "C3")]:
        label = f"truth {name} ({rows.mean():.1%})"
        ax.plot(places[rows], truth[rows], ".", color=color, markersize=size, label=label)
    ax.plot(places, predicted[order], color="C0", label="prediction")
    ax.xaxis.set_major_locator(ticker.MaxNLocator(steps=[1, 2, 5, 10], integer=True))
    ax.set_xlabel("rows, by prediction")
    ax.set_ylabel(str(getattr(y, "name", None) or "target"), **_PLAIN)
    ax.legend(loc="upper left", markerscale=6 / size)
    return ax


def step_functions(
    model: Any,
    features: Sequence[int | str] | None = None,
    *,
    feature_names: Sequence[Any] | None = None,
    ax: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw a sum of stumps exactly, as one step function of each feature.

    A row's heights in the panels of all used features add up to its `decision_function` in a
    boosted classifier, and otherwise to its `predict` or `predict_proba`. With two classes there
    is one curve, for the second.

    Parameters
    ----------
    model : gradient boosting, AdaBoostClassifier, or forest with one output
        Fitted, with base estimators of depth 1.
    features : sequence of names or indices, default=None
        None draws every feature that the model uses, the one with the widest effect first.
    feature_names : sequence, default=None
        Names in place of those that the model was fitted with.
    ax : matplotlib Axes or a sequence of them, default=None
        One for each feature. None makes a new figure.

    Returns
    -------
    axes : list of matplotlib Axes
        One for each feature.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from cyboost import AdaBoostClassifier, plot
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = AdaBoostClassifier().fit(X, y)
    >>> axes = plot.step_functions(model, ["worst area", "worst texture"])
    """
    fitted = _sum_of_stumps(model)
    stumps, measure = (
        StumpSum.of(fitted.trees, _summands(fitted)),
        f"part of the {fitted.link.output_name}",
    )
    names = _feature_names(model, feature_names)
    if features is None:
        used = np.unique(stumps.features).tolist()
        chosen = sorted(used, key=lambda j: -np.ptp(np.vstack(stumps.steps(j)[1:]), axis=0).max())
    else:
        wanted = [features] if isinstance(features, str | Integral) else features
        chosen = [_find_feature(feature, names) for feature in wanted]
        if not chosen:
            raise ValueError("features is empty. Name at least one, or pass None for all.")
    columns = [fitted.schema.column(feature) for feature in chosen]
    axes = _new_panels(columns) if ax is None else np.ravel(np.array(ax, object)).tolist()
    if len(axes) != len(chosen):
        raise ValueError(
            f"ax has {len(axes)} axes for {len(chosen)} feature(s). Pass one for each, or choose "
            "as many with `features`."
        )

    classes = [str(label) for label in getattr(model, "classes_", [])]
    if len(classes) == 2:
        measure += f"\nfor {classes[1]}"
    for panel, feature, column in zip(axes, chosen, columns, strict=True):
        draw = _draw_levels if column.kind == "category" else _draw_steps
        curves = draw(panel, column, *stumps.steps(feature))
        panel.set_axisbelow(True)
        panel.grid(axis="y", color="0.9")
        unit = " (seconds)" if column.kind == "duration" else ""
        panel.set_xlabel(names[feature] + unit, **_PLAIN)
        place = panel.get_subplotspec()
        if ax is not None or place is None or place.is_first_col():
            panel.set_ylabel(measure, **_PLAIN)
        if len(classes) > 2 and panel is axes[0]:
            for curve, label in zip(curves, classes, strict=True):
                curve.set_label(label)
            _add_legend(panel, curves)
    return axes


def _sum_of_stumps(estimator: Any) -> TreeModel:
    model = model_of(estimator) if isinstance(estimator, Ensemble) else None
    if not isinstance(estimator, Ensemble) or (model is not None and not model.is_additive):
        raise TypeError(
            "step_functions needs a sum of stumps, which is cyboost's gradient boosting, "
            f"AdaBoostClassifier or forest, but got {type(estimator).__name__}. For others, use "
            "sklearn.inspection.PartialDependenceDisplay."
        )
    if model is None or np.diff(model.trees.offsets).max() > 3 or model.trees.n_outputs > 1:
        raise ValueError(
            "step_functions needs a model with one output, whose base estimators are trees of "
            "depth 1 grown by cyboost. For other models, use "
            "sklearn.inspection.PartialDependenceDisplay."
        )
    return model


def _summands(model: TreeModel) -> Floats:
    """What each node adds to the output. Of two classes, only the second is drawn."""
    values = model.leaf_values[:].copy()
    if isinstance(model.link, ScoreLink):  # its constant is dealt out evenly among the rounds
        n_trees, n_columns = len(model.trees), model.n_interleaved
        columns = np.repeat(np.arange(n_trees) % n_columns, np.diff(model.trees.offsets))
        values += model.link.initial[columns, None] / (n_trees // n_columns)
        return np.where(columns[:, None] == np.arange(n_columns), values, 0)
    # The link's constant is dealt out among the trees, by the size of their values.
    sizes = values.sum(axis=1, keepdims=True)
    constant = model.link.output(np.zeros((1, values.shape[1])))
    parts = model.link.change_in_output(values)
    if constant.any():
        parts += constant * sizes / sizes[model.trees.offsets[:-1]].sum()
    return parts[:, -1:] if model.trees.n_classes == 2 else parts


def _find_feature(feature: Any, names: list[str]) -> int:
    if isinstance(feature, str) and feature in names:
        return names.index(feature)
    if isinstance(feature, Integral) and 0 <= int(feature) < len(names):
        return int(feature)
    raise ValueError(
        f"features holds {feature!r}, which is neither the name of a feature nor an index from 0 "
        f"to {len(names) - 1}."
    )


def _draw_steps(
    ax: Axes, column: Column, edges: Floats, heights: Floats, missing: Floats
) -> list[Line2D]:
    """Steps along a number line, and a strip beside it for NaN."""
    if len(edges) == 0:
        x = np.array([0.0, 1.0])
    else:
        lone = _MICROSECONDS_PER_DAY if column.kind == "datetime" else abs(edges[0]) / 2 or 1.0
        margin = 0.15 * (edges[-1] - edges[0]) or lone
        x = np.concatenate([[edges[0] - margin], edges, [edges[-1] + margin]])
    ax.locator_params(axis="x", nbins=4)
    if column.kind == "datetime":
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        x = x.astype("datetime64[us]")
    elif column.kind == "duration":
        x = x / 1e6
    if len(edges) == 0:
        ax.set_xticks(x[:1] + np.diff(x) / 2, ["any value"])
    # A height holds up to its edge and at it.
    curves = ax.plot(x, np.vstack([heights[:1], heights]), drawstyle="steps-pre")
    ax.margins(x=0)

    strip = ax.inset_axes((1.02, 0.0, 0.08, 1.0), sharey=ax)
    for curve, height, marker in zip(curves, missing, itertools.cycle(_MARKERS)):
        strip.plot([0], [height], marker, color=curve.get_color())
    strip.set_xticks([0], ["missing"], rotation=90)
    strip.tick_params(left=False, labelleft=False)
    strip.set_axisbelow(True)
    strip.grid(axis="y", color="0.9")
    # The panel's own limits must take in the strip's points too.
    ax.update_datalim([(0, height) for height in missing], updatex=False)
    return curves


def _draw_levels(
    ax: Axes, column: Column, edges: Floats, heights: Floats, missing: Floats
) -> list[Line2D]:
    """A point for each level. If there are many, those on one step share a point."""
    steps = np.searchsorted(edges, column.ranks)
    # Levels that add the same share a step. Without an order of their own, they go by that.
    order = np.argsort(column.ranks, kind="stable")
    if column.is_nominal:
        _, firsts, places = np.unique(heights, axis=0, return_index=True, return_inverse=True)
        order = np.argsort(places.ravel()[steps], kind="stable")
        steps, heights = places.ravel()[steps], heights[firsts]
    names = ["missing" if (each := column.levels[at]) is None else str(each) for at in order]
    steps = steps[order]
    if len(names) > _MAX_LEVELS:
        steps, firsts, counts = np.unique(steps, return_index=True, return_counts=True)
        names = [
            names[first] + (f" and {count - 1} more" if count > 1 else "")
            for first, count in zip(firsts, counts, strict=True)
        ]
    names.append("new" if None in column.levels else "new or missing")
    curves = ax.plot(np.vstack([heights[steps], missing]), linestyle="")
    for curve, marker in zip(curves, itertools.cycle(_MARKERS)):
        curve.set_marker(marker)
    style: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    if len(names) > _MAX_LEVELS / 2:
        style = {"rotation": 90, "fontsize": "small"}
    ax.set_xticks(range(len(names)), names, **style, **_PLAIN)
    ax.set_xlim(-0.5, len(names) - 0.5)
    return curves


def _room_for(names: Iterable[Any]) -> float:
    """About how many inches the longest name takes."""
    return 0.08 * max((len(str(name)) for name in names), default=0)


def _new_axes(width: float, height: float) -> Axes:
    return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()


def _new_panels(columns: list[Column]) -> list[Axes]:
    """A grid on one vertical scale, so that effects can be compared."""
    count = len(columns)
    width = min(count, max(3, math.isqrt(count)))
    height = math.ceil(count / width)
    inches = 3.2 + max(_room_for(column.levels) for column in columns)
    figure = pyplot.figure(figsize=(0.6 + 3.2 * width, inches * height), layout="constrained")
    grid: list[Axes] = figure.subplots(height, width, sharey=True, squeeze=False).ravel().tolist()
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def _feature_names(model: Any, given: Sequence[Any] | None) -> list[str]:
    names = getattr(model, "feature_names_in_", None) if given is None else given
    if names is None:
        return numbered_names(model.n_features_in_)
    if len(names) != model.n_features_in_:
        raise ValueError(
            f"feature_names has {len(names)} names, but the model has {model.n_features_in_} "
            "features."
        )
    return [str(name) for name in names]


def _add_legend(ax: Axes, lines: Sequence[Line2D]) -> None:
    """Name the lines that have a label, even one with dollar signs or a leading underscore."""
    named = [ln for ln in lines if not str(ln.get_label()).startswith(("_child", "_nolegend_"))]
    legend = ax.legend(named, [""] * len(named))
    for text, line in zip(legend.get_texts(), named, strict=True):
        text.set(text=line.get_label(), **_PLAIN)
