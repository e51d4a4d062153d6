"""What a fit learned about X's columns, and how later input is encoded in the same way."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import sparray

from cyboost._data.categories import Response, held_out_ranks
from cyboost._data.cells import Cells
from cyboost._data.columns import NUMBER, Column, UnreadableValueError
from cyboost._data.dense import Mask, round_dense
from cyboost._data.frames import Frame
from cyboost._data.names import Names, check_count, check_names, describe_column
from cyboost._data.sparse import compress, round_sparse
from cyboost._data.tables import Grid, Table, as_records, as_table, record_rows
from cyboost._data.targets import Target
from cyboost._kernels.data import float32_cast
from cyboost._types import Floats, Matrix

_FEW_ROWS = 32  # up to here, Python reads a frame's values sooner than it can fetch its columns


@dataclass(frozen=True, eq=False)
class Schema:
    """X's columns, as plain data."""

    n_features: int
    names: NDArray[np.object_] | None
    wide: Mask  # the columns that are kept at float64 precision
    columns: dict[int, Column] = field(default_factory=dict)  # those that are not plain numbers

    @classmethod
    def plain(cls, n_features: int, names: Names = None) -> Self:
        """The schema of ordinary numbers."""
        return cls(n_features, as_names(names), np.zeros(n_features, bool))

    def column(self, feature: int) -> Column:
        return self.columns.get(feature, NUMBER)

    def encode(self, X: Any, owner: str) -> Matrix:
        """X for prediction: dense with any strides, or CSR. `owner` names the estimator."""
        if type(X) is np.ndarray and self._takes_bare_floats:
            matrix = float32_cast.small_as_float32(X, self.n_features)
            if matrix is not None:
                return matrix
        elif (records := as_records(X)) is not None:
            if self._name_list is None:
                raise ValueError(
                    f"X is keyed by feature name, but {owner} was fitted without feature names. "
                    "Pass an array, or fit on a data frame."
                )
            if len(records) <= _FEW_ROWS:
                return self._round(self._encode_rows(record_rows(records, self._name_list)))
        return self._encode(X, owner, training=False)

    def encode_training(self, X: Any, owner: str) -> Matrix:
        """The same numbers as `encode` gives, laid out for growing trees."""
        return self._encode(X, owner, training=True)

    def held_out(self, matrix: Matrix, target: Target, weights: Floats | None) -> Matrix:
        """The training matrix for out-of-bag rows, whose own targets must not place their level."""
        learned = {j: c.shrinkage for j, c in self.columns.items() if c.shrinkage is not None}
        if not learned:
            return matrix
        response = Response(target, weights)
        matrix = matrix.copy(order="F")
        for feature, shrinkage in learned.items():
            matrix[:, feature] = held_out_ranks(matrix[:, feature], response, shrinkage)
        return matrix

    def _encode(self, X: Any, owner: str, training: bool) -> Matrix:
        table = as_table(X, self._name_list)
        dense = isinstance(table, Grid | Frame)
        check_names(self._name_list, table.labels if dense else None, owner)
        check_count(self.n_features, table.shape[1], owner)
        if self.columns and not dense:
            raise ValueError(
                f"X is sparse, but {owner} was fitted with categories or times. Pass X in the "
                "form that it had in fit."
            )
        numbers = self._encode_table(table) if dense else table
        if not isinstance(numbers, np.ndarray):
            entries = compress(numbers, "csc" if training else "csr", self.names)
            return round_sparse(entries, self.wide)
        if training:
            return round_dense(numbers, self.wide, self.names, "F")
        return self._round(numbers)

    def _encode_table(self, table: Table) -> NDArray[Any] | sparray:
        if not self.columns and (numbers := table.numbers()) is not None:
            return numbers
        if table.shape[0] <= _FEW_ROWS:
            return self._encode_rows(table.rows())
        columns = ((self.column(j), cells) for j, cells in enumerate(table.columns()))
        return encode_columns(columns, table.shape, self.names)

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
    def _takes_bare_floats(self) -> bool:
        return self.names is None and not self.columns and not self._any_wide

    @cached_property
    def _name_list(self) -> list[str] | None:
        return None if self.names is None else list(self.names)

    @cached_property
    def _value_encoders(self) -> list[Callable[[Any], float]]:
        return [self.column(feature).encode_value for feature in range(self.n_features)]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.n_features, self.names, self.wide, self.columns)  # no caches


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
    elif isinstance(value, str) and column.kind == "number":
        advice += " If it is a category, list the column in categorical_features when fitting."
    return ValueError(f"{found}, which is not a {column.kind}. {advice}")
