"""Sorting out what X is: an array, a sparse matrix, a data frame or dicts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse, sparray

from cyboost._data.cells import Cells, code_objects, exceeds_doubles
from cyboost._data.frames import Frame, as_frame
from cyboost._data.limits import MAX_FEATURES, check_limit
from cyboost._data.names import describe_column, name_mismatch


class Grid:
    """A two-dimensional array of any dtype, read in the same ways as a Frame."""

    def __init__(self, array: NDArray[Any], labels: list[Any] | None = None) -> None:
        self.array = array
        self.shape = array.shape
        self.labels = labels

    def numbers(self) -> NDArray[Any] | None:
        if self.array.dtype.kind in "biuf":
            return self.array
        if self.array.dtype == object and set(map(type, self.array.flat)) <= {float, bool}:
            return self.array.astype(np.float64)
        return None

    def slice_rows(self, start: int, stop: int) -> "Grid":
        return Grid(self.array[start:stop], self.labels)

    def take_columns(self, positions: list[int]) -> "Grid":
        return Grid(self.array[:, positions], self.labels and [self.labels[at] for at in positions])

    def rows(self) -> Sequence[Sequence[Any]]:
        # tolist() would turn some units of time into bare integers.
        return list(self.array) if self.array.dtype.kind in "mM" else self.array.tolist()

    def columns(self) -> Iterator[Cells]:
        for feature, column in enumerate(self.array.T):
            if column.dtype.kind in "biufmM":
                yield column
                continue
            objects = column.tolist()
            if set(map(type, objects)) == {float}:
                yield np.array(objects)
            else:
                yield code_objects(objects, describe_column(feature, self.labels))


Table: TypeAlias = Grid | Frame


def as_table(X: Any) -> Table | sparray:
    """X with two dimensions, neither empty. Dicts must all have the keys of the first."""
    table: Table | sparray
    if isinstance(X, np.ndarray):
        table = _array_grid(X)
    elif isinstance(X, Grid | Frame):
        return X
    elif issparse(X):
        table = X
    elif (records := as_records(X)) is not None:
        names = list(records[0])
        table = record_grid(record_rows(records, names, exactly=True), names)
    else:
        table = as_frame(X) or _array_grid(_sequence_array(X))
    _check_shape(table.shape)
    return table


def as_records(X: Any) -> Sequence[Mapping[str, Any]] | None:
    """X as a sequence of dicts, if it is one, or is one dict."""
    if isinstance(X, list | tuple):
        return X if X and isinstance(X[0], Mapping) else None
    return [X] if isinstance(X, Mapping) and not issparse(X) else None


def record_rows(
    records: Sequence[Mapping[str, Any]], names: list[str], exactly: bool = False
) -> list[list[Any]]:
    """Each dict's values in the order of `names`. Unless `exactly`, other keys are ignored."""
    keys = set(names)
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise TypeError(f"Row {row} of X is a {type(record).__name__}, but row 0 is a dict.")
        if not keys <= record.keys() or (exactly and len(record) > len(keys)):
            error = name_mismatch(names, list(record))
            raise ValueError(f"{error} This is row {row}; give None for a missing value.")
    return [[record[name] for name in names] for record in records]


def record_grid(rows: list[list[Any]], names: list[str]) -> Grid:
    values = (value for row in rows for value in row)
    return Grid(np.fromiter(values, object).reshape(len(rows), len(names)), names)


def _sequence_array(X: Any) -> NDArray[Any]:
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"The rows of X must all have the same length: {error}") from None
    # NumPy spells out the numbers and NaN that it finds among strings, takes integers among
    # durations for durations, and rounds those among floats.
    is_lossy = array.dtype.kind in "USm" or (array.dtype.kind == "f" and exceeds_doubles(array))
    return np.array(X, dtype=object) if is_lossy and isinstance(X, list | tuple) else array


def _array_grid(X: NDArray[Any]) -> Grid:
    array = np.asarray(X)
    if array.dtype.kind == "V":
        raise TypeError("X is a structured array. Pass a data frame, such as pandas.DataFrame(X).")
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: X has dtype {array.dtype}.")
    if np.ma.is_masked(X):
        blanks: dict[str, Any] = dict.fromkeys("biuf", np.nan)
        blanks |= {"M": np.datetime64("NaT", "s"), "m": np.timedelta64("NaT", "s")}
        is_exact = array.dtype.kind not in "iu" or not exceeds_doubles(array)
        blank: Any = blanks.get(array.dtype.kind) if is_exact else None
        array = np.where(np.ma.getmaskarray(X), blank, array)
    return Grid(array)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected 2D array, got {len(shape)}D array instead: X has shape {shape}. Reshape "
            "your data to a row for each sample and a column for each feature: X.reshape(1, -1) "
            "for one sample, or X.reshape(-1, 1) for one feature."
        )
    if 0 in shape:
        things = "sample" if shape[0] == 0 else "feature"
        raise ValueError(f"X has 0 {things}(s) (shape={shape}) while a minimum of 1 is required.")
    check_limit(shape[1], MAX_FEATURES, "X", "features")
