"""One tree, from left to right, so that long names have room."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch
from matplotlib.textpath import text_to_path

from cyboost._explain.branches import Branch, TreeWords
from cyboost._types import Floats
from cyboost.plot._axes import PLAIN, new_axes

# Lengths are in points, at a font of this size.
_FONT_SIZE = 9
_LINE, _PADDING, _COLUMN_GAP, _ROW_GAP = 11.5, 5, 22, 6
_LINE_LETTERS = 42
_MAX_ENDS = 512


def tree(
    tree: Any,
    *,
    feature_names: Sequence[Any] | None = None,
    class_names: Sequence[Any] | None = None,
    max_depth: int | None = 3,
    max_levels: int | None = 6,
    digits: int = 4,
    ax: Axes | None = None,
) -> Axes:
    """Draw a tree, with the root on the left.

    A box has the condition on which rows come to it, as in `cyboost.export_text`, and then its
    prediction and number of training rows. Its colour follows the prediction, and the width of
    the line to it the number of rows.

    Parameters
    ----------
    tree : estimator
        A fitted cyboost tree, by itself or from an ensemble's `estimators_`.
    feature_names : array-like of shape (n_features,), default=None
        Names to use in place of those seen in `fit`.
    class_names : array-like of shape (n_classes,), default=None
        Names to use in place of the labels, in the order of `classes_`.
    max_depth : int or None, default=3
        The depth at which the tree is cut. None draws the whole tree.
    max_levels : int or None, default=6
        The most levels of a category to name in one condition; the others are counted. None names
        them all.
    digits : int, default=4
        The number of significant digits in thresholds and predictions. Thresholds get more if two
        on one path would read the same.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; the text is scaled to fit. None makes a figure as large as the tree needs.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from cyboost import DecisionTreeClassifier, plot
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> ax = plot.tree(DecisionTreeClassifier(random_state=0).fit(X, y))
    """
    words = TreeWords(tree, feature_names, class_names, max_depth, max_levels, digits)
    branches = list(words.branches())
    if (n_ends := sum(branch.is_end for branch in branches)) > _MAX_ENDS:
        raise ValueError(
            f"The picture would be {n_ends:,} boxes high, and has room for {_MAX_ENDS}. Lower "
            "max_depth, or use cyboost.export_text."
        )
    texts = [(_wrap(branch.condition), _wrap(branch.outcome)) for branch in branches]
    depths = np.array([branch.depth for branch in branches])
    heights = np.array([(len(top) + len(bottom)) * _LINE + 2 * _PADDING for top, bottom in texts])
    widths = np.zeros(depths.max() + 1)
    np.maximum.at(widths, depths, [_width_of(top + bottom) + 2 * _PADDING for top, bottom in texts])
    lefts = np.cumsum(widths + _COLUMN_GAP) - widths - _COLUMN_GAP
    middles, parents = _stack(branches, heights)
    size = np.array([lefts[-1] + widths[-1], (middles + heights / 2).max()]) + 2 * _PADDING

    if ax is None:
        ax = new_axes(*size / 72)
        ax.set_position((0, 0, 1, 1))
    scale = min(1.5, *(np.array(ax.get_window_extent().size) * 72 / ax.figure.dpi / size))
    ax.set(xlim=(-_PADDING, size[0] - _PADDING), ylim=(size[1] - _PADDING, -_PADDING))
    ax.set_aspect("equal")
    ax.set_axis_off()
    font: dict[str, Any] = {"fontsize": _FONT_SIZE * scale, "va": "center_baseline", **PLAIN}
    fills = _choose_fills(branches, words)
    for at, (branch, (top, bottom)) in enumerate(zip(branches, texts, strict=True)):
        x, y = lefts[branch.depth], middles[at] - heights[at] / 2
        outline = {"edgecolor": "0.45", "linewidth": 0.6 * scale, "facecolor": fills[at]}
        box = (x, y), widths[branch.depth], heights[at]
        ax.add_patch(FancyBboxPatch(*box, "round,pad=0,rounding_size=3", zorder=2, **outline))
        for row, line in enumerate(top + bottom):
            color = "black" if row < len(top) else "0.3"
            ax.text(x + _PADDING, y + _PADDING + (row + 0.5) * _LINE, line, color=color, **font)
        if branch.depth:
            start, bend = middles[parents[at]], x - _COLUMN_GAP / 2
            path = [x - _COLUMN_GAP, bend, bend, x], [start, start, middles[at], middles[at]]
            width = scale * (0.6 + 5 * branch.n_rows / max(branches[0].n_rows, 1))
            ax.plot(*path, color="0.65", linewidth=width, solid_capstyle="butt", zorder=1)
    return ax


def _wrap(text: str) -> list[str]:
    """A sign stays on the line of its number."""
    tied = text.replace("<= ", "\N{LESS-THAN OR EQUAL TO}\0").replace("> ", ">\0")
    lines = textwrap.wrap(tied, _LINE_LETTERS, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def _width_of(lines: list[str]) -> float:
    """With a little to spare, for letters are fitted to pixels."""
    font = FontProperties(size=_FONT_SIZE)
    sizes = (text_to_path.get_text_width_height_descent(line, font, False) for line in lines)
    return 1.1 * max(size[0] for size in sizes)


def _stack(branches: list[Branch], heights: Floats) -> tuple[Floats, list[int]]:
    """The middle of each box, and its parent. A subtree has a band of the picture to itself."""
    parents, last_at_depth = [], {-1: 0}
    for at, branch in enumerate(branches):
        parents.append(last_at_depth[branch.depth - 1])
        last_at_depth[branch.depth] = at
    bands, below = heights + _ROW_GAP, np.zeros(len(branches))
    for at in range(len(branches) - 1, -1, -1):
        bands[at] = max(bands[at], below[at])
        below[parents[at]] += bands[at] * (at > 0)
    tops, free = np.zeros(len(branches)), (bands - below) / 2
    for at in range(1, len(branches)):
        tops[at] = tops[parents[at]] + free[parents[at]]
        free[parents[at]] += bands[at]
    return tops + (bands - _ROW_GAP) / 2, parents


def _choose_fills(branches: list[Branch], words: TreeWords) -> list[Any]:
    """By the first output: a class's hue, as strong as it is sure, or else from blue to red."""
    values = np.array([branch.values[0] for branch in branches])
    if words.classes:
        chance = 1 / len(words.classes[0])
        hues = colormaps["tab10"](values.argmax(axis=1) % 10)[:, :3]
        strengths = (values.max(axis=1) - chance) / ((1 - chance) or 1)
    else:
        changes = values[:, 0] / 2 - values[0, 0] / 2
        hues = colors.to_rgba_array(["tab:blue", "tab:red"])[(changes > 0).astype(int), :3]
        strengths = abs(changes) / (abs(changes).max() or 1)
    return list(1 - 0.45 * strengths.clip(0, 1)[:, None] * (1 - hues))
