"""A sum of stumps as one step function of each feature."""

import itertools
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from cyboost._data.columns import Column
from cyboost._estimators.base import model_of
from cyboost._estimators.ensemble import Ensemble
from cyboost._explain.arguments import find_feature, name_features
from cyboost._explain.spelling import spell_level
from cyboost._explain.steps import StumpSum
from cyboost._model.links import ScoreLink
from cyboost._model.tree_model import TreeModel
from cyboost._types import Floats
from cyboost.plot._axes import (
    MARKERS,
    MAX_LEVELS,
    PLAIN,
    add_missing_strip,
    given_panels,
    name_curves,
    name_levels,
    new_panels,
    number_line,
    room_for,
    rule_lines,
    shorten_level,
    wrap_label,
)

_MICROSECONDS_PER_DAY = 86_400e6


def step_functions(
    model: Any,
    features: Sequence[int | str] | None = None,
    *,
    feature_names: Sequence[Any] | None = None,
    ax: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw a model whose trees have one split each, as a step function of each feature.

    A row's heights in the panels of all used features add up to its `decision_function` in a
    boosted classifier, and otherwise to its `predict` or `predict_proba`. With two classes there
    is one curve, for the second.

    Parameters
    ----------
    model : estimator
        A fitted cyboost gradient boosting model, `AdaBoostClassifier` or forest, with one output
        and trees of depth 1.
    features : list of int or str, default=None
        The features to draw, by name or position. None draws every feature that the model uses,
        the one with the widest effect first.
    feature_names : array-like of shape (n_features,), default=None
        Names to use in place of those seen in `fit`.
    ax : matplotlib.axes.Axes or array-like of them, default=None
        Where to draw, one for each feature. None makes a new figure.

    Returns
    -------
    axes : list of matplotlib.axes.Axes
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
    names = name_features(model, feature_names)
    if features is None:
        used = np.unique(stumps.features).tolist()
        chosen = sorted(used, key=lambda j: -np.ptp(np.vstack(stumps.steps(j)[1:]), axis=0).max())
    else:
        wanted = [features] if isinstance(features, str | Integral) else features
        chosen = [find_feature(feature, names) for feature in wanted]
        if not chosen:
            raise ValueError("features is empty. Name at least one, or pass None for all.")
    columns = [fitted.schema.column(feature) for feature in chosen]
    if ax is None:
        room = room_for(shorten_level(str(level)) for each in columns for level in each.levels)
        # One scale, so that effects can be compared.
        axes = new_panels(len(columns), 3.6, 3 + 0.6 * room, sharey=True)
    else:
        axes = given_panels(ax, len(chosen))

    classes = [str(label) for label in getattr(model, "classes_", [])]
    if len(classes) == 2:
        measure += "\n" + wrap_label(f"for {classes[1]}")
    for panel, feature, column in zip(axes, chosen, columns, strict=True):
        draw = _draw_levels if column.kind == "category" else _draw_steps
        curves = draw(panel, column, names[feature], *stumps.steps(feature))
        rule_lines(panel)
        place = panel.get_subplotspec()
        if ax is not None or place is None or place.is_first_col():
            panel.set_ylabel(measure, **PLAIN)
        if len(classes) > 2 and panel is axes[0]:
            name_curves(panel, curves, classes, owns_figure=ax is None)
    return axes


def _sum_of_stumps(estimator: Any) -> TreeModel:
    model = model_of(estimator) if isinstance(estimator, Ensemble) else None
    if not isinstance(estimator, Ensemble) or (model is not None and not model.is_additive):
        raise TypeError(
            "step_functions needs a sum of stumps, which is cyboost's gradient boosting, "
            f"AdaBoostClassifier or forest, but got {type(estimator).__name__}. For others, use "
            "cyboost.plot.partial_dependence."
        )
    if model is None or np.diff(model.trees.offsets).max() > 3 or model.trees.n_outputs > 1:
        raise ValueError(
            "step_functions needs a model with one output, whose base estimators are trees of "
            "depth 1 grown by cyboost. For other models, use "
            "cyboost.plot.partial_dependence."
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


def _draw_steps(
    ax: Axes, column: Column, name: str, edges: Floats, heights: Floats, missing: Floats
) -> list[Line2D]:
    """Steps along a number line, and a strip beside it for NaN."""
    is_whole = bool((edges % 1 == 0.5).all())  # thresholds lie halfway between values
    if len(edges) == 0:
        x = np.array([0.0, 1.0])
    else:
        lone = _MICROSECONDS_PER_DAY if column.kind == "datetime" else abs(edges[0]) / 2 or 1.0
        margin = max(0.15 * (edges[-1] - edges[0]) or lone, 0.75 * is_whole)
        x = np.concatenate([[edges[0] - margin], edges, [edges[-1] + margin]])
    x = number_line(ax.xaxis, column, name, x, is_whole)
    if len(edges) == 0:
        ax.set_xticks(x[:1] + np.diff(x) / 2, ["any value"])
    # A height holds up to its edge and at it.
    curves = ax.plot(x, np.vstack([heights[:1], heights]), drawstyle="steps-pre")
    ax.margins(x=0)
    add_missing_strip(ax, curves, missing)
    return curves


def _draw_levels(
    ax: Axes, column: Column, name: str, edges: Floats, heights: Floats, missing: Floats
) -> list[Line2D]:
    """A point for each level. If there are many, those on one step share a point."""
    steps = np.searchsorted(edges, column.ranks)
    # Levels that add the same share a step. Without an order of their own, they go by that.
    order = np.argsort(column.ranks, kind="stable")
    if column.is_nominal:
        _, firsts, places = np.unique(heights, axis=0, return_index=True, return_inverse=True)
        order = np.argsort(places.ravel()[steps], kind="stable")
        steps, heights = places.ravel()[steps], heights[firsts]
    names = [shorten_level(spell_level(column.levels[at])) for at in order]
    steps = steps[order]
    if len(names) > MAX_LEVELS:
        steps, firsts, counts = np.unique(steps, return_index=True, return_counts=True)
        names = [
            names[first] + (f" and {count - 1} more" if count > 1 else "")
            for first, count in zip(firsts, counts, strict=True)
        ]
    names.append("new" if None in column.levels else "new or missing")
    curves = ax.plot(np.vstack([heights[steps], missing]), linestyle="")
    for curve, marker in zip(curves, itertools.cycle(MARKERS)):
        curve.set_marker(marker)
    name_levels(ax, names)
    ax.set_xlabel(wrap_label(name), **PLAIN)
    return curves
