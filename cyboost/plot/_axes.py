"""The figures, axes and labels that pictures share."""

import itertools
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import dates, pyplot, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from cyboost._data.columns import Column
from cyboost._types import Floats

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$ in, $ out" is no formula
MAX_LEVELS = 20  # more names than this do not fit under a panel
MARKERS = "ox+1234"  # which show through each other where classes coincide


def room_for(names: Iterable[Any]) -> float:
    """About how many inches the longest name takes."""
    return 0.08 * max((len(str(name)) for name in names), default=0)


def new_axes(width: float, height: float) -> Axes:
    return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()


def new_panels(count: int, width: float, height: float, sharey: bool = False) -> list[Axes]:
    """A grid of panels, each of so many inches."""
    n_columns = min(count, max(3, math.isqrt(count)))
    n_rows = math.ceil(count / n_columns)
    figure = pyplot.figure(figsize=(0.6 + width * n_columns, height * n_rows), layout="constrained")
    grid = figure.subplots(n_rows, n_columns, sharey=sharey, squeeze=False).ravel().tolist()
    for spare in grid[count:]:
        spare.remove()
    return list(grid[:count])


def given_panels(ax: Axes | Sequence[Axes], count: int) -> list[Axes]:
    axes: list[Axes] = np.ravel(np.array(ax, object)).tolist()
    if len(axes) != count:
        raise ValueError(
            f"ax has {len(axes)} axes for {count} feature(s). Pass one for each, or choose as many "
            "with `features`."
        )
    return axes


def rule_lines(ax: Axes) -> None:
    ax.set_axisbelow(True)
    ax.grid(axis="y", color="0.9")


def wrap_label(label: str) -> str:
    """To fit along one panel."""
    return textwrap.fill(label, 36)


def unit_of(column: Column) -> str:
    """What follows a feature's name on a `number_line`."""
    return " (seconds)" if column.kind == "duration" else ""


def number_line(axis: Axis, column: Column, encoded: Floats) -> NDArray[Any]:
    """Set an axis up for numbers or times, and return where these lie on it."""
    if column.kind == "datetime":
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        return encoded.astype("datetime64[us]")
    axis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    return encoded / 1e6 if column.kind == "duration" else encoded


def name_levels(ax: Axes, names: list[str]) -> None:
    """Put names at 0, 1, 2 and so on under the axes."""
    style: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    if len(names) > MAX_LEVELS / 2:
        style = {"rotation": 90, "fontsize": "small"}
    elif len(names) * room_for(names) < 2.4:
        style = {}
    ax.set_xticks(range(len(names)), names, **style, **PLAIN)
    ax.set_xlim(-0.5, len(names) - 0.5)


def add_missing_strip(ax: Axes, curves: Sequence[Line2D], missing: Floats) -> Axes:
    """A strip beside the axes, with each curve's height at a missing value."""
    strip = ax.inset_axes((1.02, 0.0, 0.08, 1.0), sharey=ax)
    for curve, height, marker in zip(curves, missing, itertools.cycle(MARKERS)):
        strip.plot([0], [height], marker, color=curve.get_color())
    strip.set_xticks([0], ["missing"], rotation=90)
    strip.tick_params(left=False, labelleft=False)
    rule_lines(strip)
    # The panel's own limits must take in the strip's points too.
    ax.update_datalim([(0, height) for height in missing], updatex=False)
    return strip


def add_legend(ax: Axes, lines: Sequence[Line2D]) -> None:
    """Name the lines that have a label, even one with dollar signs or a leading underscore."""
    named = [ln for ln in lines if not str(ln.get_label()).startswith(("_child", "_nolegend_"))]
    legend = ax.legend(named, [""] * len(named))
    for text, line in zip(legend.get_texts(), named, strict=True):
        text.set(text=line.get_label(), **PLAIN)
