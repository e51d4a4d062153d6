"""Reading y: numbers for a regressor, labels for a classifier."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning

from cyboost._data.cells import Coded, code_objects, is_missing
from cyboost._data.frames import code_text_series
from cyboost._data.limits import MAX_CLASSES, check_limit
from cyboost._data.vectors import as_array, as_floats, check_finite, refuse_missing
from cyboost._types import Floats, Indices

Classes: TypeAlias = list[NDArray[Any]]  # the sorted labels of each output


@dataclass(frozen=True)
class Target:
    """y as an (n_rows, n_outputs) array in C order: float64 numbers, or int32 class codes."""

    values: NDArray[Any]
    classes: Classes | None = None

    @property
    def n_classes(self) -> tuple[int, ...] | None:
        return None if self.classes is None else tuple(len(labels) for labels in self.classes)

    def number_combinations(self) -> NDArray[np.intp]:
        """For each row, a number for its combination of classes over the outputs."""
        return np.unique(self.values, axis=0, return_inverse=True)[1].ravel()


def list_classes(classes: Classes | None) -> list[list[Any]] | None:
    """As plain lists, to compare and to show."""
    return None if classes is None else [labels.tolist() for labels in classes]


def read_numbers(y: Any, n_rows: int, *, multi_output: bool, counts: bool = False) -> Target:
    """With `counts`, a y that Poisson's criterion cannot take is refused before all else."""
    values = as_floats(_as_outputs(y, multi_output), "y")
    if counts:
        check_counts(values, None)
    _check_length(values, n_rows)
    return Target(values)


def check_counts(y: Floats, weights: Floats | None) -> None:
    """Refuse a y that the Poisson criterion cannot take."""
    if (y < 0).any():
        raise ValueError(
            "Some value(s) of y are negative which is not allowed for Poisson regression. "
            f"The least is {y.min()}: use another criterion."
        )
    if not (y if weights is None else y[weights > 0]).any():
        raise ValueError(
            "Sum of y is not strictly positive which is necessary for Poisson regression. "
            "If y is not positive in any row with weight, use a criterion other than Poisson's."
        )


def read_labels(y: Any, n_rows: int, *, multi_output: bool) -> Target:
    text = code_text_series(y)
    if text is not None and len(text.codes) == n_rows and text.codes.min() >= 0:
        outputs = [_sort_labels(text)]  # without a Python object for every row
    else:
        array = _as_outputs(y, multi_output)
        _check_length(array, n_rows)
        outputs = [_code_labels(column) for column in array.T]
    for labels, _ in outputs:
        check_limit(len(labels), MAX_CLASSES, "y", "classes")
        if n_rows > 20 and len(labels) > round(n_rows / 2):
            warnings.warn(
                "The number of unique classes is greater than 50% of the number of samples: y has "
                f"{len(labels)} in {n_rows} rows. If it is a quantity, use a regressor.",
                stacklevel=2,
            )
    values = np.empty((n_rows, len(outputs)), np.int32)
    for output, (_, codes) in enumerate(outputs):
        values[:, output] = codes
    return Target(values, [labels for labels, _ in outputs])


def _as_outputs(y: Any, multi_output: bool) -> NDArray[Any]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    array = as_array(y, "y")
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(
            f"y should be a 1d array, or have a column for each output, but its shape is "
            f"{array.shape}."
        )
    if array.ndim == 2 and not multi_output:
        if array.shape[1] > 1:
            raise ValueError(
                f"y should be a 1d array, but its shape is {array.shape}. This estimator predicts "
                "one output; trees and forests take several."
            )
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
            DataConversionWarning,
            stacklevel=2,
        )
    return array[:, None] if array.ndim == 1 else array


def _check_length(y: NDArray[Any], n_rows: int) -> None:
    if len(y) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {n_rows} rows and y has {len(y)}."
        )


def _code_labels(column: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The sorted labels of one output, in its own dtype, and each row's place among them."""
    kind = column.dtype.kind
    if kind in "OUST":
        coded = code_objects(column.tolist(), "y")
        if any(map(is_missing, coded.values)):
            refuse_missing(column, "y")
        labels, codes = _sort_labels(coded)
        return labels.astype(column.dtype), codes
    if kind in "fmM":
        check_finite(column, "y")
    if kind == "f" and (fractional := column != np.floor(column)).any():
        raise _continuous(column[fractional.argmax()])
    if kind in "biuf":
        low, high = int(column.min()), int(column.max())
        if high - low <= MAX_CLASSES and abs(low) < 2**62:  # count, which is quicker than sorting
            offsets = column.astype(np.intp) - low
            present = np.bincount(offsets) > 0
            labels = (np.flatnonzero(present) + low).astype(column.dtype.newbyteorder("="))
            return labels, offsets if present.all() else (np.cumsum(present) - 1)[offsets]
    labels = np.unique(column)
    return labels, np.searchsorted(labels, column)


def _sort_labels(coded: Coded) -> tuple[NDArray[np.object_], Indices]:
    for label in coded.values:
        if isinstance(label, Real) and label % 1 != 0:
            raise _continuous(label)
    labels = np.fromiter(coded.values, object, len(coded.values))
    try:
        order = np.argsort(labels)
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in labels}))
        raise ValueError(
            f"Unknown label type: y holds {kinds}, which cannot be sorted. Use labels of one type."
        ) from None
    return labels[order], np.argsort(order).astype(np.int32)[coded.codes]


def _continuous(label: object) -> ValueError:
    return ValueError(
        f"Unknown label type: continuous. y holds {label}, but a classifier needs whole numbers "
        "or strings. To predict a quantity, use a regressor."
    )
