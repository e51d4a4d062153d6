"""Python values as a JSON document that refers to named tensors, and back without running code.

A JSON object with the key "$" stands for a value that JSON lacks. Only the types listed here exist.
"""

import datetime as dt
import math
import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
from narwhals.dependencies import get_pandas
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from cyboost._estimators.parameters import ARRAY, check_parameters
from cyboost._format.expect import expect, expect_array, expect_integer
from cyboost._io.catalogue import ESTIMATORS, SKLEARN_TREES

Tensors = dict[str, NDArray[Any]]

_TENSOR_DTYPES = {np.dtype(code) for code in "?bhiqBHIQefd"}
_MT19937_WORDS = 624

# For each type: its tag, the values that it is stored as, and how it is made from them.
_PARTS: dict[type, tuple[str, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    float: ("float", lambda x: [repr(x)], float),
    bytes: ("bytes", lambda x: [x.hex()], bytes.fromhex),
    tuple: ("tuple", list, lambda *items: items),
    dict: ("dict", lambda x: [list(item) for item in x.items()], lambda *items: dict(items)),
    Decimal: ("decimal", lambda x: [str(x)], Decimal),
    UUID: ("uuid", lambda x: [str(x)], UUID),
    dt.date: ("date", lambda x: [x.isoformat()], dt.date.fromisoformat),
    dt.time: ("time", lambda x: [x.isoformat()], dt.time.fromisoformat),
    dt.timedelta: ("timedelta", lambda x: [x.days, x.seconds, x.microseconds], dt.timedelta),
    dt.datetime: (
        "datetime",
        lambda x: [x.isoformat(), getattr(x.tzinfo, "key", None)],
        lambda text, zone: _in_zone(dt.datetime.fromisoformat(text), zone),
    ),
}
_MAKERS = {tag: make for tag, _, make in _PARTS.values()}
# The labels that pandas makes, with the arguments of their constructors.
_PANDAS: dict[str, Callable[[Any], list[Any]]] = {
    "Timestamp": lambda x: [x.isoformat()],
    "Timedelta": lambda x: [x.isoformat()],
    "Period": lambda x: [str(x), x.freqstr],
    "Interval": lambda x: [x.left, x.right, x.closed],
}


def _in_zone(instant: dt.datetime, zone: str | None) -> dt.datetime:
    return instant if zone is None else instant.astimezone(ZoneInfo(zone))


def to_document(value: Any, path: str, tensors: Tensors) -> Any:
    """What JSON can hold of the value. Its arrays are added to `tensors`, named after `path`."""
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [to_document(item, f"{path}.{i}", tensors) for i, item in enumerate(value)]
    if kind is dict and all(type(key) is str and key.isidentifier() for key in value):
        return {key: to_document(item, f"{path}.{key}", tensors) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return _write_array(value, path, tensors)
    tag, parts = _take_apart(value, path)
    if tag is None:
        return to_document(parts, path, tensors)
    return {"$": tag, "of": to_document(parts, path, tensors)}


def _take_apart(value: Any, path: str) -> tuple[str | None, Any]:
    """A tag and its parts, or no tag and a plainer value that means the same."""
    kind, name = type(value), type(value).__name__
    if kind in _PARTS:
        tag, take_apart, _ = _PARTS[kind]
        return tag, take_apart(value)
    if isinstance(value, np.generic):
        return "scalar", [np.array([value])]
    if (
        kind is np.random.RandomState
        and (state := value.get_state(False))["bit_generator"] == "MT19937"
    ):
        words, position = state["state"]["key"], state["state"]["pos"]
        return "random_state", [words, position, state["has_gauss"], state["gauss"]]
    if ESTIMATORS.get(name) is kind:
        check_parameters(value, value._parameters)
        return "estimator", [name, value.get_params(deep=False)]
    if SKLEARN_TREES.get(name) is kind:
        return "sklearn_tree", [name, _changed_parameters(value)]
    if name in _PANDAS and kind is getattr(get_pandas(), name, None):
        return "pandas", [name, *_PANDAS[name](value)]
    if isinstance(value, dict):
        return None, dict(value)
    if ARRAY.accepts(value) and not isinstance(value, BaseEstimator | bytes):
        return None, list(value)
    what = "code" if callable(value) else "an object"
    if hasattr(value, "fit"):
        what = "an external estimator"
    raise ValueError(
        f"Cannot save {path}: it is {what} ({value!r:.80}), and a model file holds only data. "
        "Replace it (for a parameter, with set_params), or use pickle or joblib."
    )


def _changed_parameters(tree: Any) -> dict[str, Any]:
    """Without the defaults, which another release of scikit-learn may not know."""
    defaults = type(tree)().get_params()
    return {
        name: value
        for name, value in tree.get_params().items()
        if type(value) is not type(defaults[name]) or value != defaults[name]
    }


def _write_array(array: NDArray[Any], path: str, tensors: Tensors) -> dict[str, Any]:
    if array.dtype in _TENSOR_DTYPES and array.ndim:
        tensors[path] = np.ascontiguousarray(array)
        return {"$": "tensor", "of": [path]}
    flat, shape = array.ravel(), list(array.shape)
    if array.dtype.kind in "OT":
        return {
            "$": "items",
            "of": to_document([array.dtype.kind, shape, flat.tolist()], path, tensors),
        }
    if array.dtype.char == "g":  # its bytes mean different things on different processors
        return {"$": "items", "of": ["g", shape, flat.astype(str).tolist()]}
    expect(array.dtype.kind in "biufmMSU", f"Cannot save {path}, of the dtype {array.dtype}.")
    data = flat.astype(array.dtype.newbyteorder("<")).view(np.uint8)
    return {"$": "array", "of": to_document([array.dtype.str, shape, data], path, tensors)}


def from_document(node: Any, tensors: Tensors) -> Any:
    """The value again. A tensor is taken out of `tensors`, so that none can be used twice."""
    if isinstance(node, list):
        return [from_document(item, tensors) for item in node]
    if not isinstance(node, dict):
        return node
    if "$" not in node:
        return {key: from_document(item, tensors) for key, item in node.items()}
    tag, parts = node["$"], from_document(node["of"], tensors)
    return tensors.pop(*parts[:1]) if tag == "tensor" else _MAKERS[tag](*parts)


def _make_items(code: str, shape: list[int], items: list[Any]) -> NDArray[Any]:
    expect(code in ("O", "T", "g"), "an array has an unknown dtype")
    return np.fromiter(items, object, len(items)).astype(code).reshape(shape)


def _make_array(code: str, shape: list[int], data: NDArray[np.uint8]) -> NDArray[Any]:
    expect(code[0] in "<>|" and code[1] in "biufmMSU", "an array has an unknown dtype")
    array = expect_array(data, "an array", np.uint8, None).view("<" + code[1:])
    expect(array.dtype.kind == code[1], "an array has an unknown dtype")
    if array.dtype.kind == "U":
        expect((data.view("<u4") <= sys.maxunicode).all(), "a text is not Unicode")
    return array.astype(code).reshape(shape)


def _make_random_state(words: Any, position: int, has_gauss: int, gauss: float) -> Any:
    expect_array(words, "random_state", np.uint32, _MT19937_WORDS)
    expect_integer(position, "random_state's position", 0, _MT19937_WORDS)
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", words, position, has_gauss, gauss))
    return generator


def make_estimator(name: str, parameters: dict[str, Any]) -> Any:
    """An unfitted estimator. A parameter that is newer than the file keeps its default."""
    estimator = ESTIMATORS[name](**parameters)
    check_parameters(estimator, estimator._parameters)
    return estimator


def _make_pandas(name: str, *arguments: Any) -> Any:
    import pandas

    expect(name in _PANDAS, "a label has an unknown type")
    return getattr(pandas, name)(*arguments)


_MAKERS |= {
    "items": _make_items,
    "array": _make_array,
    "scalar": lambda array: expect_array(array, "a number", None, 1)[0],
    "random_state": _make_random_state,
    "estimator": make_estimator,
    "sklearn_tree": lambda name, parameters: SKLEARN_TREES[name](**parameters),
    "pandas": _make_pandas,
}
