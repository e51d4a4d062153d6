"""A category's levels: how they are stored, ordered, and found again in another spelling."""

import math
import re
from collections.abc import Hashable
from datetime import date, timedelta
from typing import Any, TypeAlias

import numpy as np

from cyboost._data.cells import (
    EPOCH,
    MICROSECOND,
    NUMBER_TYPES,
    as_duration,
    as_instant,
    is_missing,
)
from cyboost._data.text import parse_datetime, parse_number

Level: TypeAlias = str | int | float | bool

_INTERVAL = re.compile(r"([\[(])([^,]+),([^,]+)([\])])")
_BYTES = re.compile(r"b'(.*)'")  # as `as_level` spells them


def are_levels(values: list[Any]) -> bool:
    """Whether each value is its own level, as most are."""
    return set(map(type, values)) <= {str, int}


def as_level(value: Any) -> Level | None:
    """The value as JSON can hold it. What is neither text nor a number goes by its spelling."""
    if type(value) is str or type(value) is int:
        return value
    if is_missing(value):
        return None
    if isinstance(value, date | np.datetime64):
        return (EPOCH + MICROSECOND * as_instant(value)).isoformat()
    if isinstance(value, timedelta | np.timedelta64):
        return str(MICROSECOND * as_duration(value))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool):
        return value
    if isinstance(value, NUMBER_TYPES) and math.isfinite(value):
        number: Any = value
        return int(number) if number % 1 == 0 else float(number)
    return str(value)


def natural_order(level: Level) -> tuple[float, str]:
    """Numbers by size, even if they are written as text, and then other text by code point."""
    number = parse_number(level) if isinstance(level, str) else level
    return math.inf if number is None else number, str(level)


def meaning(level: Level | None) -> Hashable:
    """What all spellings of a level share, whichever type, precision, case or padding they have."""
    if level is None:
        return None
    if isinstance(level, str):
        if (number := parse_number(level)) is not None:
            return meaning(number)
        if level.lstrip()[:4].isdigit() and (instant := parse_datetime(level)) is not None:
            return "instant", as_instant(instant)
        if interval := _INTERVAL.fullmatch(level.strip()):
            return tuple(map(meaning, interval.groups()))
        if spelled := _BYTES.fullmatch(level):
            return meaning(spelled[1])
        return level.strip().casefold()
    return float(np.float32(level)) if math.isfinite(level) and level % 1 else level
