"""Levels and times in the two forms that the plots of the shap package take."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cyboost._data.cells import code_objects
from cyboost._data.columns import Column
from cyboost._data.schema import Schema
from cyboost._explain.grids import list_levels
from cyboost._explain.spelling import MISSING, spell_level, spell_time
from cyboost._types import Floats


class NamedNumber(float):
    """A number that prints as a time, or as missing. Text would get a tick in a scatter plot."""

    text: str

    @classmethod
    def of(cls, number: float, text: str) -> Self:
        named = cls(number)
        named.text = text
        return named

    def __str__(self) -> str:
        return self.text


class EscapedName(str):
    """A feature's name with its dollar signs escaped, by which `explanation[:, name]` finds it."""

    def __hash__(self) -> int:
        return hash(self.replace(r"\$", "$"))

    def __eq__(self, other: object) -> bool:
        return self.replace(r"\$", "$").__eq__(other) is True or super().__eq__(other)


def names_for_shap_plots(names: list[str]) -> list[str]:
    """matplotlib would read what lies between two dollar signs as a formula, or fail to."""
    return [EscapedName(_escape(name)) if name.count("$") > 1 else name for name in names]


def _escape(text: str) -> str:
    return text.replace("$", r"\$")


def for_shap_plots(
    given: NDArray[Any], schema: Schema, encoded: Floats
) -> tuple[Floats, NDArray[np.object_]]:
    """The `data` and `display_data` of an Explanation."""
    numbers, shown = encoded.copy(), encoded.astype(object)
    shown[np.isnan(encoded)] = NamedNumber.of(np.nan, MISSING)
    for feature, column in schema.columns.items():
        if column.kind == "category":
            numbers[:, feature], shown[:, feature] = _place_levels(given[:, feature], column)
            continue
        rows = np.flatnonzero(~np.isnan(encoded[:, feature]))
        times = encoded[rows, feature]
        numbers[rows, feature] = _as_years(times) if column.kind == "datetime" else times / 1e6
        for row, time in zip(rows, times.tolist(), strict=True):
            text = spell_time(time, column.kind)
            shown[row, feature] = NamedNumber.of(numbers[row, feature], text)
    return numbers, shown


def _place_levels(values: NDArray[Any], column: Column) -> tuple[Floats, NDArray[np.object_]]:
    """Each row's place among the levels that occur, and its level's name."""
    levels, places = list_levels(code_objects(values.tolist(), "X"), column)
    names = np.array([_escape(spell_level(level)) for level in levels], object)
    numbers = places.astype(np.float64)
    if not column.is_nominal and levels[-1] is None:  # or it would be coloured as the highest
        numbers[places == len(levels) - 1] = np.nan
    return numbers, names[places]


def _as_years(microseconds: Floats) -> Floats:
    instants = microseconds.astype("datetime64[us]")
    years, one = instants.astype("datetime64[Y]"), np.timedelta64(1, "Y")
    length = (years + one).astype(instants.dtype) - years
    return np.asarray(1970 + years.astype(np.int64) + (instants - years) / length)
