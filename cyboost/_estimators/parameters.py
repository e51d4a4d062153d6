"""What each parameter accepts, and the check that says so in its error."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Seed: TypeAlias = int | np.random.RandomState | None


class Kind(NamedTuple):
    """One sort of value that a parameter may take."""

    description: str
    accepts: Callable[[Any], bool]


class Parameter:
    """The kinds of value that a parameter takes."""

    def __init__(self, *kinds: Kind) -> None:
        self.kinds = kinds

    def accepts(self, value: object) -> bool:
        return any(kind.accepts(value) for kind in self.kinds)

    def describe(self) -> str:
        *others, last = (kind.description for kind in self.kinds)
        return f"{', '.join(others)} or {last}" if others else last


def is_integer(value: object) -> bool:
    return isinstance(value, (int, np.integer))


def integers(low: int, high: float = math.inf) -> Kind:
    """Whole numbers from `low` to `high`, both included."""
    interval = f"[{low}, inf)" if high == math.inf else f"[{low}, {high}]"
    return Kind(
        f"an int in the range {interval}", lambda value: is_integer(value) and low <= value <= high
    )


def numbers(interval: str) -> Kind:
    """Floats and ints in an interval written as in "(0.0, 1.0]"."""
    low, high = map(float, interval[1:-1].split(","))
    above = operator.ge if interval[0] == "[" else operator.gt
    below = operator.le if interval[-1] == "]" else operator.lt
    real = (float, int, np.floating, np.integer)
    return Kind(
        f"a float in the range {interval}",
        lambda value: isinstance(value, real) and above(value, low) and below(value, high),
    )


def fractions(interval: str) -> Kind:
    """Floats only, for a parameter to which 1 and 1.0 mean different things."""
    description, accepts = numbers(interval)
    return Kind(description, lambda value: not is_integer(value) and accepts(value))


def options(*names: str) -> Kind:
    listed = ", ".join(map(repr, names))
    return Kind(
        listed if len(names) == 1 else f"a str among {{{listed}}}",
        lambda value: isinstance(value, str) and value in names,
    )


def instances(description: str, *types: type) -> Kind:
    return Kind(description, lambda value: isinstance(value, types))


def implementing(*methods: str) -> Kind:
    return Kind(
        f"an object implementing {' and '.join(map(repr, methods))}",
        lambda value: not isinstance(value, type) and all(hasattr(value, name) for name in methods),
    )


NONE = Kind("None", lambda value: value is None)
BOOLEAN = instances("a bool", bool, np.bool_)
CALLABLE = Kind("a callable", callable)
ARRAY = Kind(
    "an array-like", lambda value: hasattr(value, "__len__") and not isinstance(value, (str, dict))
)

RANDOM_STATE = Parameter(
    integers(0, 2**32 - 1), instances("a RandomState", np.random.RandomState), NONE
)
N_JOBS = Parameter(
    Kind("an int other than 0", lambda value: is_integer(value) and value != 0), NONE
)
VERBOSE = Parameter(integers(0), BOOLEAN)
CATEGORICAL_FEATURES = Parameter(options("from_dtype"), ARRAY, NONE)


def check_parameters(estimator: object, table: Mapping[str, Parameter]) -> None:
    for name, parameter in table.items():
        value = getattr(estimator, name)
        if not parameter.accepts(value):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{parameter.describe()}. Got {value!r} instead."
            )
