"""Encoded values as people write them."""

import math
from datetime import timedelta
from typing import Any, Literal

import numpy as np

from cyboost._data.cells import is_missing

MISSING = "missing"
_MICROSECONDS: dict[Literal["D", "h", "m", "s", "ms"], float] = {
    "D": 86_400e6,
    "h": 3_600e6,
    "m": 60e6,
    "s": 1e6,
    "ms": 1e3,
}


def spell_level(level: Any) -> str:
    """On one line. A level that could be overlooked, or taken for a gap, gets quotes."""
    if is_missing(level):
        return MISSING
    text = str(level)
    is_plain = text and text != MISSING and text.isprintable() and text == text.strip()
    return text if is_plain else repr(text)


def spell_number(value: float, digits: int) -> str:
    """With so many significant digits, but always with its whole part and any half."""
    if not 1e-5 <= abs(value) < 1e16:
        return f"{value:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), int(value % 1 == 0.5))
    return np.format_float_positional(value, decimals, trim="-")


def spell_time(microseconds: float, kind: str, tolerance: float = 0) -> str:
    """A datetime or a duration, in the coarsest unit that is within the tolerance of it."""
    unit: str = "us"
    for name, size in _MICROSECONDS.items():
        if abs(math.remainder(microseconds, size)) <= tolerance:
            unit, microseconds = name, round(microseconds / size) * size
            break
    if kind == "duration":
        return "-" * (microseconds < 0) + str(timedelta(microseconds=abs(microseconds)))
    instant = np.datetime64(math.floor(microseconds), "us")
    text = str(instant.astype(f"datetime64[{'m' if unit == 'h' else unit}]"))
    return text if unit == "D" else text.replace("T", " ") + " UTC"
