"""The values that partial dependence gives a feature."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.stats.mstats import mquantiles

from cyboost._data.cells import Cells, as_coded
from cyboost._data.columns import Column, UnreadableValueError
from cyboost._data.levels import Level, as_level
from cyboost._types import Floats

_TIME_DTYPES = {"datetime": "datetime64[us]", "duration": "timedelta64[us]"}
# The grid is that of the installed scikit-learn, which changed its definition of a quantile.
_SKLEARN = tuple(map(int, sklearn.__version__.split(".")[:2]))
_quantiles = np.quantile if _SKLEARN >= (1, 10) else mquantiles


@dataclass(frozen=True, eq=False)
class FeatureGrid:
    feature: int
    values: NDArray[Any]  # as the user would write them
    encoded: Floats


def list_levels(cells: Cells, column: Column) -> tuple[list[Level | None], NDArray[np.intp]]:
    """The levels that occur, and each row's place among them.

    They are in the category's own order, or else sorted. None is last, if a value is missing.
    """

    def order(level: Level | None) -> tuple[Any, ...]:
        rank = math.nan if column.is_nominal else column.encode_value(level)
        return level is None, math.inf if math.isnan(rank) else rank, isinstance(level, str), level

    coded = as_coded(cells)
    by_code = [*map(as_level, coded.values), None]  # a missing value's code is -1
    levels = sorted({by_code[code] for code in np.unique(coded.codes).tolist()}, key=order)
    place = {level: at for at, level in enumerate(levels)}
    return levels, np.array([place.get(level, 0) for level in by_code])[coded.codes]


def grid_of_values(feature: int, values: Any, column: Column, name: str) -> FeatureGrid:
    has_text = np.ndim(values) == 1 and any(isinstance(value, str) for value in values)
    array = np.array(values, object if has_text else None)
    if array.ndim != 1 or not len(array):
        raise ValueError(
            f"custom_values for {name!r} must be a list of one or more values, but its shape is "
            f"{array.shape}."
        )
    try:
        encoded = np.array([column.encode_value(value) for value in array])
    except UnreadableValueError as error:
        raise ValueError(
            f"custom_values for {name!r} holds {error.args[0]!r}, which is not a {column.kind}."
        ) from None
    if np.isinf(encoded).any():
        raise ValueError(f"custom_values for {name!r} holds infinity. Give finite numbers or NaN.")
    return FeatureGrid(feature, array, encoded)


def grid_of_column(
    feature: int,
    cells: Cells,
    column: Column,
    name: str,
    percentiles: tuple[float, float],
    resolution: float,
) -> FeatureGrid:
    """Every level, every value if there are few, or else even steps between two quantiles."""
    if column.kind == "category":
        levels = np.array(list_levels(cells, column)[0], object)
        return grid_of_values(feature, levels, column, name)
    numbers = column.encode(cells)
    points = np.unique(numbers)
    if len(points) >= resolution:
        low, high = _quantiles(
            numbers[~np.isnan(numbers)].astype(np.result_type(numbers, 1.0)), percentiles
        )
        if low == high:
            raise ValueError(
                f"{name!r} has one value from percentile {percentiles[0]} to {percentiles[1]}, so "
                "there is no grid between them. Pass percentiles=(0, 1), or custom_values."
            )
        points = np.linspace(low, high, int(resolution))
    if column.kind == "number":
        return FeatureGrid(feature, points, points.astype(np.float64))
    return FeatureGrid(feature, points.round().astype(_TIME_DTYPES[column.kind]), points.round())
