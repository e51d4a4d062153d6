"""The figures, axes and labels that pictures share."""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import dates, pyplot, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from cyboost._data.columns import Column
from cyboost._types import Floats

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$ in, $ out" is no formula
MAX_LEVELS = 20  # more names than this do not fit under a panel
MARKERS = "ox+1234"  # which show through each other where classes coincide
_LABEL_LETTERS, _LEVEL_LETTERS = 34, 28
_MAX_NAMES = 28  # under one panel, at the smallest size
_MICROSECONDS = {"days": 86_400e6, "hours": 3_600e6, "minutes": 60e6, "seconds": 1e6}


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
    write_numbers_out(ax.yaxis)


def wrap_label(label: str) -> str:
    """To fit along one panel. Lines end at spaces or underscores, where there are any."""
    lines = [""]
    for word in re.findall(rf"[^ _]{{1,{_LABEL_LETTERS}}}[ _]?|[ _]", label):
        if lines[-1] and len(lines[-1] + word.rstrip()) > _LABEL_LETTERS:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines)


def shorten_level(name: str) -> str:
    """In the middle, for long names often differ only at one end."""
    half = _LEVEL_LETTERS // 2
    return name if len(name) <= _LEVEL_LETTERS else f"{name[:half]}…{name[1 - half :]}"


def write_numbers_out(axis: Axis) -> None:
    """A price reads better whole than as a multiple of 1e6, which is easily overlooked."""
    formatter = ticker.ScalarFormatter(useOffset=False)
    formatter.set_powerlimits((-5, 9))
    axis.set_major_formatter(formatter)


def number_line(
    axis: Axis, column: Column, name: str, encoded: Floats, is_whole: bool
) -> NDArray[Any]:
    """Set an axis up for numbers or times, and return where these lie on it."""
    axis.set_label_text(wrap_label(name), **PLAIN)
    if column.kind == "datetime":
        if np.ptp(encoded) < 7 * _MICROSECONDS["days"]:  # so hours may show
            axis.set_label_text(wrap_label(f"{name} (UTC)"), **PLAIN)
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        return encoded.astype("datetime64[us]")
    if column.kind == "duration":
        longest = abs(encoded).max()
        unit = next((unit for unit, size in _MICROSECONDS.items() if longest > 3 * size), "seconds")
        axis.set_label_text(wrap_label(f"{name} ({unit})"), **PLAIN)
        encoded, is_whole = encoded / _MICROSECONDS[unit], False
    axis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], integer=is_whole))
    return encoded


def name_levels(ax: Axes, names: list[str]) -> None:
    """Put names at 0, 1, 2 and so on under the axes. Of too many, some are left out."""
    style: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    if len(names) > MAX_LEVELS / 2:
        style = {"rotation": 90, "fontsize": "small"}
    elif len(names) * room_for(names) < 2.4:
        style = {}
    places = range(len(names) - 1, -1, -math.ceil(len(names) / _MAX_NAMES))[::-1]
    ax.set_xticks(places, [names[at] for at in places], **style, **PLAIN)
    ax.set_xlim(-0.5, len(names) - 0.5)


def add_missing_strip(ax: Axes, curves: Sequence[Line2D], missing: Floats) -> Axes:
    """A strip beside the axes, with each curve's height at a missing value."""
    strip = ax.inset_axes((1.02, 0.0, 0.08, 1.0), sharey=ax)
    for curve, height, marker in zip(curves, missing, itertools.cycle(MARKERS)):
        strip.plot([0], [height], marker, color=curve.get_color())
    strip.set_xticks([0], ["missing"], rotation=90)
    strip.tick_params(left=False, labelleft=False)
    strip.tick_params("x", length=14, color="0.8")  # past the last number of the panel
    rule_lines(strip)
    # The panel's own limits must take in the strip's points too.
    ax.update_datalim([(0, height) for height in missing], updatex=False)
    return strip


def add_legend(ax: Axes, lines: Sequence[Line2D]) -> None:
    """Name the lines that have a label, even one with dollar signs or a leading underscore."""
    named = [ln for ln in lines if not str(ln.get_label()).startswith(("_child", "_nolegend_"))]
    _fill_legend(ax.legend(named, [""] * len(named)), [str(line.get_label()) for line in named])


def name_curves(ax: Axes, curves: Sequence[Line2D], names: list[str], owns_figure: bool) -> None:
    """A legend for all panels. Above those of our own figure, it hides nothing."""
    blanks = [""] * len(names)
    keys = [
        Line2D([], [], color=curve.get_color(), marker=marker)
        for curve, marker in zip(curves, itertools.cycle(MARKERS))
    ]
    if not owns_figure:
        return _fill_legend(ax.legend(keys, blanks, fontsize="small"), names)
    figure: Any = ax.figure
    n_columns = max(1, int(figure.get_figwidth() / (0.8 + room_for(names))))
    figure.set_figheight(figure.get_figheight() + 0.22 * math.ceil(len(names) / n_columns))
    legend = figure.legend(keys, blanks, loc="outside upper center", ncols=n_columns, frameon=False)
    return _fill_legend(legend, names)


def _fill_legend(legend: Legend, names: list[str]) -> None:
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN)
