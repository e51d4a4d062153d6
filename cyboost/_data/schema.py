"""What a fit learned about X's columns, and how later input is encoded in the same way."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_pandas_series
from numpy.typing import NDArray
from scipy.sparse import sparray

from cyboost._data.cells import Cells, as_coded, is_missing
from cyboost._data.columns import NUMBER, Column, UnreadableValueError
from cyboost._data.dense import InfinityError, Mask, round_dense
from cyboost._data.frames import Frame
from cyboost._data.levels import as_level
from cyboost._data.names import (
    Names,
    check_count,
    describe_column,
    find_columns,
    name_mismatch,
    read_names,
    refuse_repeats,
)
from cyboost._data.sparse import compress, round_sparse
from cyboost._data.tables import Grid, Table, as_records, as_table, record_grid, record_rows
from cyboost._kernels.data import float32_cast
from cyboost._types import Floats, Matrix

_FEW_ROWS = 32  # up to here, Python reads a frame's values sooner than it can fetch its columns
_MANY_UNKNOWN = 20  # rows of unknown levels, with none of a known one


@dataclass(frozen=True, eq=False)
class Schema:
    """X's columns, as plain data."""

    n_features: int
    names: NDArray[np.object_] | None
    wide: Mask  # the columns that are kept at float64 precision
    columns: dict[int, Column] = field(default_factory=dict)  # those that are not plain numbers
    labels: list[str] | None = None  # how a frame's labels are spelled, if they are not `names`

    @classmethod
    def of(
        cls, labels: list[Any] | None, wide: Mask, columns: dict[int, Column] | None = None
    ) -> Self:
        """The schema of a table with these labels, if it has any."""
        names = read_names(labels)
        spelled = None if names or labels is None else list(map(str, labels))
        return cls(len(wide), as_names(names), wide, columns or {}, spelled)

    @classmethod
    def plain(cls, n_features: int, labels: Names = None) -> Self:
        """The schema of ordinary numbers."""
        return cls.of(None if labels is None else list(labels), np.zeros(n_features, bool))

    def column(self, feature: int) -> Column:
        return self.columns.get(feature, NUMBER)

    @property
    def nominal(self) -> dict[int, Column]:
        return {feature: column for feature, column in self.columns.items() if column.is_nominal}

    def encode(self, X: Any, owner: str) -> Matrix:
        """X for prediction: dense with any strides, or CSR. `owner` names the estimator."""
        (matrix,) = self.encode_blocks(X, owner, sys.maxsize)[1]
        return matrix

    def encode_blocks(self, X: Any, owner: str, size: int) -> tuple[int, Iterable[Matrix]]:
        """The number of rows, and the same matrix in blocks of `size`, each made when it is due."""
        if type(X) is np.ndarray and self.takes_bare_floats:
            matrix = float32_cast.small_as_float32(X, self.n_features)
            if matrix is not None:
                return len(matrix), (matrix,)
        elif (rows := self._record_rows(X, owner)) is not None:
            if len(rows) < _MANY_UNKNOWN:
                return len(rows), (self._round(self._encode_rows(rows)),)
            X = record_grid(rows, self._keys or [])
        table = self._align_table(as_table(X), owner)
        n_rows = table.shape[0]
        if n_rows < _MANY_UNKNOWN or not isinstance(table, Grid | Frame):
            return n_rows, (self.encode_aligned(table, owner),)
        return n_rows, self._encode_slices(table, owner, size)

    def _encode_slices(self, table: Table, owner: str, size: int) -> Iterator[Matrix]:
        n_rows = table.shape[0]
        unknown = [feature for feature, column in self.columns.items() if column.well_filled]
        for start in range(0, n_rows, size):
            rows = table if n_rows <= size else table.slice_rows(start, start + size)
            try:
                matrix = self.encode_aligned(rows, owner)
            except InfinityError as error:
                raise InfinityError(start + error.row, error.holder) from None
            unknown = [j for j in unknown if not self.columns[j].is_level(matrix[:, j]).any()]
            if start + size >= n_rows:
                self._warn_of_unknown_levels(table, unknown)
            yield matrix

    def encode_training(self, X: Any, owner: str) -> Matrix:
        """The same numbers as `encode` gives, laid out for growing trees, of no other columns."""
        return self.encode_aligned(self.align(X, owner, exactly=True), owner, training=True)

    def align(self, X: Any, owner: str, exactly: bool = False) -> Table | sparray:
        """X with the fit's columns in the fit's order. Unless `exactly`, others are dropped."""
        rows = self._record_rows(X, owner)
        table = as_table(X) if rows is None else record_grid(rows, self._keys or [])
        return self._align_table(table, owner, exactly)

    def _align_table(self, table: Any, owner: str, exactly: bool = False) -> Table | sparray:
        labels = getattr(table, "labels", None)  # a sparse matrix has none
        positions = self.locate(labels, table.shape[1], owner, exactly)
        return table if positions is None else table.take_columns(positions)

    def locate(
        self, labels: list[Any] | None, n_columns: int, owner: str, exactly: bool = False
    ) -> list[int] | None:
        """Where the fit's columns are among those given, or None if they stand as they should."""
        if labels is not None and self._keys is not None:
            if labels == self._keys or (given := list(map(str, labels))) == self._keys:
                return None
            if (positions := find_columns(self._keys, given)) is not None:
                if exactly and n_columns > self.n_features:
                    raise name_mismatch(self._keys, given)
                return positions
        if self.names is not None:
            found = "X does not have valid feature names, but {} was fitted with feature names"
            warnings.warn(found.format(owner), stacklevel=2)
        elif labels is not None and read_names(labels) is not None:
            found = "X has feature names, but {} was fitted without feature names"
            warnings.warn(found.format(owner), stacklevel=2)
        check_count(self.n_features, n_columns, owner)
        return None

    def _record_rows(self, X: Any, owner: str) -> list[list[Any]] | None:
        """The values in the fit's order, if X is a dict, a list of dicts or a row of a frame."""
        records = as_records(X)
        if records is None and (not is_pandas_series(X) or not (records := self._as_record(X))):
            return None
        if self._keys is None:
            raise ValueError(
                f"X is keyed by feature name, but {owner} was fitted without feature names. "
                "Pass an array, or fit on a data frame."
            )
        if self.names is None:
            records = [{str(key): value for key, value in each.items()} for each in records]
        return record_rows(records, self._keys)

    def _as_record(self, series: Any) -> list[Mapping[str, Any]]:
        """Nothing if the series is a column. An index of numbers must be just the fit's labels."""
        keys, index = set(self._keys or ()), list(map(str, series.index))
        if keys.isdisjoint(index) or (self.names is None and keys != set(index)):
            return []
        refuse_repeats([label for label in index if label in keys])
        return [dict(zip(index, series.tolist(), strict=True))]

    def encode_aligned(self, table: Table | sparray, owner: str, training: bool = False) -> Matrix:
        """`encode` or `encode_training` of what `align` gave."""
        dense = isinstance(table, Grid | Frame)
        if self.columns and not dense:
            raise ValueError(
                f"X is sparse, but {owner} was fitted with categories or times. Pass X in the "
                "form that it had in fit."
            )
        numbers = self.encode_table(table) if dense else table
        if not isinstance(numbers, np.ndarray):
            entries = compress(numbers, "csc" if training else "csr", self.names)
            return round_sparse(entries, self.wide)
        if training:
            return round_dense(numbers, self.wide, self.names, "F")
        return self._round(numbers)

    def encode_table(self, table: Table) -> NDArray[Any] | sparray:
        """The numbers of an aligned table, not yet rounded."""
        if not self.columns and (numbers := table.numbers()) is not None:
            return numbers
        if table.shape[0] <= _FEW_ROWS and (rows := table.rows()) is not None:
            return self._encode_rows(rows)
        columns = ((self.column(j), cells) for j, cells in enumerate(table.columns()))
        return encode_columns(columns, table.shape, self.names)

    def _warn_of_unknown_levels(self, table: Table, features: list[int]) -> None:
        """Codes in place of labels, say, would all be taken for new levels."""
        for feature in features:
            coded = as_coded(next(table.take_columns([feature]).columns()))
            counts = zip(coded.values, coded.count_rows(), strict=True)
            found = [
                (value, n_rows) for value, n_rows in counts if n_rows and not is_missing(value)
            ]
            if sum(n_rows for _, n_rows in found) >= _MANY_UNKNOWN:
                warnings.warn(
                    f"{describe_column(feature, self.names)} has none of the levels that it had in "
                    f"fit, so all count as new. It holds {as_level(found[0][0])!r:.60}, and "
                    f"had {self.columns[feature].levels[0]!r:.60}. Give it the labels of the fit.",
                    stacklevel=2,
                )

    def _encode_rows(self, rows: Sequence[Sequence[Any]]) -> Floats:
        numbers: list[float] = []
        try:
            for row in rows:
                for encode, value in zip(self._value_encoders, row, strict=True):
                    numbers.append(encode(value))
        except UnreadableValueError as error:
            feature = len(numbers) % self.n_features
            raise _unreadable(error, self.column(feature), feature, self.names) from None
        return np.array(numbers).reshape(len(rows), -1)

    def _round(self, numbers: NDArray[Any]) -> Matrix:
        matrix = None if self._any_wide else float32_cast.small_as_float32(numbers, self.n_features)
        return round_dense(numbers, self.wide, self.names, "K") if matrix is None else matrix

    @cached_property
    def _any_wide(self) -> bool:
        return bool(self.wide.any())

    @cached_property
    def takes_bare_floats(self) -> bool:
        return self.names is None and not self.columns and not self._any_wide

    @cached_property
    def _keys(self) -> list[str] | None:
        """What the columns are found by."""
        return self.labels if self.names is None else list(self.names)

    @cached_property
    def _value_encoders(self) -> list[Callable[[Any], float]]:
        return [self.column(feature).encode_value for feature in range(self.n_features)]

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out the caches."""
        return type(self), (self.n_features, self.names, self.wide, self.columns, self.labels)


def as_names(names: Names) -> NDArray[np.object_] | None:
    return None if names is None else np.array(names, dtype=object)


def encode_columns(
    columns: Iterable[tuple[Column, Cells]], shape: tuple[int, ...], names: Names
) -> Floats:
    numbers = np.empty(shape, order="F")
    for feature, (column, cells) in enumerate(columns):
        try:
            numbers[:, feature] = column.encode(cells)
        except UnreadableValueError as error:
            raise _unreadable(error, column, feature, names) from None
    return numbers


def _unreadable(
    error: UnreadableValueError, column: Column, feature: int, names: Names
) -> ValueError:
    (value,) = error.args
    found = f"{describe_column(feature, names)} holds {value!r:.80}"
    if isinstance(value, complex | np.complexfloating):
        return ValueError(f"Complex data not supported: {found}.")
    advice = "Convert it, or give None for a missing value."
    if isinstance(value, list | tuple | dict | np.ndarray):
        advice = "Give one value for each row: several rows are a list of dicts, or a data frame."
    elif isinstance(value, str):
        advice += (
            " If it is a category, give it a category dtype when fitting, and list it in "
            "categorical_features if that is not 'from_dtype'."
        )
    kind = "duration or time of day" if column.kind == "duration" else column.kind
    return ValueError(f"{found}, which is not a {kind}. {advice}")
