"""Partial dependence: curves or points for one feature, and a map for two."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Literal

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier

from cyboost._data.columns import Column
from cyboost._estimators.base import Estimator
from cyboost._explain.arguments import name_features, row_fractions, threads_of
from cyboost._explain.dependence import check_options, choose_response, find_together
from cyboost._explain.grids import FeatureGrid, grid_of_column, list_levels
from cyboost._explain.responses import Responses
from cyboost._explain.spelling import MISSING, spell_level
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
    write_numbers_out,
)


@dataclass(frozen=True)
class _Scale:
    """One feature along one side of a panel. A missing number, if X has any, is the last point."""

    grid: FeatureGrid
    column: Column
    label: str
    levels: list[str]  # none on a number line

    @property
    def n_numbers(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.grid.encoded)))

    def lay_out(self, axis: Axis, encoded: Floats) -> NDArray[Any]:
        """Label an axis as the feature's number line, and return where some values lie on it."""
        is_whole = not np.nansum(self.grid.encoded % 1)
        return number_line(axis, self.column, self.label, encoded, is_whole)


def partial_dependence(
    model: Any,
    X: Any,
    features: Sequence[int | str | tuple[int | str, int | str]],
    *,
    kind: Literal["average", "individual", "both"] = "average",
    target: Any = None,
    n_curves: int = 50,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[Any] | None = None,
    response_method: Literal["auto", "predict_proba", "decision_function"] = "auto",
    percentiles: tuple[float, float] = (0.05, 0.95),
    grid_resolution: int = 100,
    ax: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw `cyboost.partial_dependence`, in a panel for each feature or pair of features.

    A category shows its 20 most frequent levels. If a feature has missing values in X, the
    response to one is drawn too.

    Parameters
    ----------
    model : estimator
        A fitted cyboost regressor, or classifier of one output.
    X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
        The rows to average over. They also give the grid.
    features : list of int, str or tuple
        A panel is drawn for each entry: a feature's name or position, or a tuple of two for a map.
    kind : {"average", "individual", "both"}, default="average"
        Whether a single feature's panel shows the mean over the rows, some rows' own curves, or
        both. A map always shows the mean.
    target : int or str, default=None
        The class label, or the index of the output, to draw. None is the second of two classes, and
        otherwise all. Maps and rows' own curves can show only one.
    n_curves : int, default=50
        The number of rows, evenly spaced in X, whose own curves are drawn.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts in the average. None counts all rows alike.
    feature_names : array-like of shape (n_features,), default=None
        Names to use in place of those seen in `fit`.
    response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
        Which output of a classifier to use. "auto" is `predict_proba`, or a regressor's `predict`.
    percentiles : tuple of float, default=(0.05, 0.95)
        The two quantiles, from 0 to 1, between which the grid of a number or a time runs.
    grid_resolution : int, default=100
        The number of points in such a grid. A feature with fewer distinct values gets those values.
    ax : matplotlib.axes.Axes or array-like of them, default=None
        Where to draw, one for each panel. None makes a new figure, in which single features share
        one vertical scale.

    Returns
    -------
    axes : list of matplotlib.axes.Axes
        One for each panel.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cyboost import RandomForestRegressor, plot
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> forest = RandomForestRegressor(random_state=0).fit(X, y)
    >>> axes = plot.partial_dependence(forest, X, ["bmi", "s5", ("bmi", "s5")], kind="both")
    """
    if not isinstance(model, Estimator):
        raise TypeError(
            f"plot.partial_dependence needs a cyboost estimator, but got {type(model).__name__}. "
            "For others, use sklearn.inspection.PartialDependenceDisplay."
        )
    check_options(kind, percentiles, grid_resolution)
    if not (isinstance(n_curves, int | np.integer) and n_curves > 0):
        raise ValueError(f"n_curves must be a positive int, but is {n_curves!r}.")
    responses = Responses(model, X, choose_response(model, response_method))
    names = name_features(model, feature_names)
    wanted = features if np.iterable(features) and not isinstance(features, str) else [features]
    chosen = [find_together(each, names) for each in wanted]
    if not chosen or max(map(len, chosen)) > 2:
        raise ValueError(f"features must list features, or pairs of them, but is {features!r}.")
    outputs, labels = _choose_outputs(model, target, responses.method)
    if len(labels) > 1 and (kind != "average" or max(map(len, chosen)) > 1):
        raise ValueError(
            f"A pair of features, or kind={kind!r}, has room for one of {', '.join(labels)}. "
            "Choose it with `target`."
        )
    scales = {
        feature: _scale_of(responses, feature, names[feature], percentiles, grid_resolution)
        for feature in set().union(*chosen)
    }
    measure = {"predict": "prediction", "predict_proba": "probability"}.get(
        responses.method, "decision function"
    )
    if len(labels) == 1 and labels[0]:
        measure = wrap_label(f"{measure} for {labels[0]}")

    n_rows = responses.matrix.shape[0]
    weights = row_fractions(sample_weight, n_rows)
    rows = np.linspace(0, n_rows - 1, min(n_curves, n_rows)).astype(np.intp)
    axes = _new_figure(chosen, scales) if ax is None else given_panels(ax, len(chosen))
    n_threads, has_legend = threads_of(model, None), False
    for panel, together in zip(axes, chosen, strict=True):
        own = [scales[feature] for feature in together]
        grids = [scale.grid for scale in own]
        means = outputs(responses.on_grid(grids, weights, False, n_threads)[0])
        if len(own) == 2:
            _draw_map(panel, own[0], own[1], means[0], measure)
            continue
        by_row = np.empty((0, means.shape[1]))
        if kind != "average":
            each = responses.of_rows(rows).on_grid(grids, weights[rows], True, 1)[1]
            by_row = outputs(each)[0]
        curves = _draw_curves(panel, own[0], means, by_row, kind != "individual")
        panel.set_ylabel(measure, **PLAIN)
        if len(labels) > 1 and not has_legend:
            name_curves(panel, curves, labels, owns_figure=ax is None)
            has_legend = True
    return axes


def _choose_outputs(model: Any, target: Any, method: str) -> tuple[Any, list[str]]:
    """A function from all outputs to those that are drawn, and their names."""
    n_outputs = getattr(model, "n_outputs_", 1)
    choices = model.classes_.tolist() if is_classifier(model) else list(range(n_outputs))
    if target is not None and target not in choices:
        raise ValueError(f"target must be one of {choices}, but is {target!r}.")
    if is_classifier(model):
        labels = [spell_level(label) for label in choices]
    else:
        labels = [f"output {output}" if n_outputs > 1 else "" for output in choices]
    if is_classifier(model) and len(choices) == 2:
        if target is None or target == choices[1]:
            return lambda second: second, labels[1:]
        return lambda second: (method == "predict_proba") - second, labels[:1]
    shown = slice(None) if target is None else slice(at := choices.index(target), at + 1)
    return lambda outputs: outputs[shown], labels[shown]


def _scale_of(
    responses: Responses, feature: int, name: str, percentiles: tuple[float, float], size: int
) -> _Scale:
    column, cells = responses.schema.column(feature), responses.cells(feature)
    grid = grid_of_column(feature, cells, column, name, percentiles, size)
    label, levels = name, []
    if column.kind == "category":
        counts = np.bincount(list_levels(cells, column)[1])
        kept = np.sort(np.argsort(-counts, kind="stable")[:MAX_LEVELS])
        grid = FeatureGrid(feature, grid.values[kept], grid.encoded[kept])
        levels = [shorten_level(spell_level(level)) for level in grid.values]
        label = wrap_label(name)
        if len(kept) < len(counts):
            label += f"\n({len(kept)} most frequent of {len(counts):,})"
    elif np.isnan(grid.encoded).all():
        label, levels = wrap_label(name), [MISSING]
    elif np.isnan(column.encode(cells)).any() and not np.isnan(grid.encoded[-1]):
        points = np.append(grid.encoded, np.nan)
        grid = FeatureGrid(feature, points, points)
    return _Scale(grid, column, label, levels)


def _new_figure(chosen: list[list[int]], scales: dict[int, _Scale]) -> list[Axes]:
    under = max(room_for(scales[together[0]].levels) for together in chosen)
    beside = [1 + room_for(scales[pair[1]].levels) for pair in chosen if len(pair) == 2]
    axes = new_panels(len(chosen), 4 + max(beside, default=0) / 2, 3.6 + 0.8 * under)
    singles = [panel for panel, together in zip(axes, chosen, strict=True) if len(together) == 1]
    for panel in singles[1:]:
        panel.sharey(singles[0])
    return axes


def _draw_curves(ax: Axes, scale: _Scale, means: Floats, by_row: Floats, with_means: bool) -> Any:
    """`means` has a line for each output, and `by_row` for each of some rows."""
    size = len(scale.levels) or scale.n_numbers
    if scale.levels:
        x: Any = np.arange(size)
        name_levels(ax, scale.levels)
        ax.set_xlabel(scale.label, **PLAIN)
    else:
        x = scale.lay_out(ax.xaxis, scale.grid.encoded[:size])
    curves = ax.plot(x, means[:, :size].T, linewidth=2, visible=with_means)
    if scale.levels or size < 10:
        for curve, marker in zip(curves, cycle(MARKERS)):
            curve.set(marker=marker, linestyle="" if scale.levels else "-")
    if len(by_row):
        places = np.asarray(curves[0].get_xdata(orig=False))
        lines = [np.c_[places, heights[:size]] for heights in by_row]
        ax.add_collection(LineCollection(lines, color="0.5", linewidth=0.5, alpha=0.4, zorder=1))
    if size < means.shape[1]:
        strip = add_missing_strip(ax, curves if with_means else [], means[:, size])
        strip.plot(np.zeros(len(by_row)), by_row[:, size], "_", color="0.5", alpha=0.4, zorder=1)
    ax.autoscale_view()
    rule_lines(ax)
    return curves


def _draw_map(ax: Axes, across: _Scale, up: _Scale, means: Floats, measure: str) -> None:
    """Levels are bands. A missing number is a band beyond the end of its line."""
    edges, cells = [], means
    for side, (scale, axis) in enumerate([(across, ax.xaxis), (up, ax.yaxis)]):
        if scale.levels:
            axis.set_label_text(scale.label, **PLAIN)
            edges.append(np.arange(len(scale.levels) + 1) - 0.5)
            continue
        size = scale.n_numbers
        own = _edges_around(scale.grid.encoded[:size])
        if size < cells.shape[side]:
            own = np.append(own, own[-1] + (own[-1] - own[0]) * np.array([0.02, 0.1]))
            cells = np.insert(cells, size, np.nan, axis=side)
        edges.append(scale.lay_out(axis, own))
    mesh = ax.pcolormesh(edges[0], edges[1], cells.T, rasterized=True)
    for scale, axis, line in zip((across, up), (ax.xaxis, ax.yaxis), edges, strict=True):
        if not scale.levels and len(line) > scale.n_numbers + 1:
            _name_band(axis, dates.date2num(line) if scale.column.kind == "datetime" else line)
    if across.levels:
        name_levels(ax, across.levels)
    if up.levels:
        ax.set_yticks(range(len(up.levels)), up.levels, fontsize="small", **PLAIN)
    bar = ax.figure.colorbar(mesh, ax=ax)
    bar.set_label(measure, **PLAIN)
    write_numbers_out(bar.ax.yaxis)


def _name_band(axis: Axis, edges: NDArray[Any]) -> None:
    """The last band is that of a missing value, so no number may be near it."""
    last = 2 * edges[-3] - edges[-2]
    axis.set_ticks([at for at in axis.get_majorticklocs() if edges[0] <= at <= last])
    rotation = 90 if isinstance(axis, XAxis) else 0
    axis.set_ticks([edges[-2:].mean()], [MISSING], minor=True, rotation=rotation)


def _edges_around(points: NDArray[Any]) -> Floats:
    """Halfway between neighbours, and as far beyond the ends."""
    if len(points) == 1:
        return np.asarray(points + np.array([-0.5, 0.5]) * max(1, abs(points[0]) * 1e-6))
    middles = points[:-1] / 2 + points[1:] / 2
    return np.concatenate([[2 * points[0] - middles[0]], middles, [2 * points[-1] - middles[-1]]])
