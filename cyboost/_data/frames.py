"""Taking data frames apart into NumPy arrays and Python values.

narwhals does the general work. A library is called directly only where narwhals has no such
operation, or would spend longer on each column than a small prediction takes in all.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import (
    get_pandas,
    get_pyarrow,
    is_pandas_dataframe,
    is_pandas_series,
    is_polars_dataframe,
    is_pyarrow_chunked_array,
    is_pyarrow_table,
)
from numpy.typing import NDArray
from scipy.sparse import csc_array

from cyboost._data.cells import (
    Cells,
    Coded,
    code_objects,
    exceeds_doubles,
    have_zones,
    is_missing,
    not_a_value,
)
from cyboost._data.names import describe_column

_POLARS_BULK = {f"{kind}{bits}" for kind in ("Int", "UInt", "Float") for bits in (8, 16, 32, 64)}


class Frame:
    """A pandas, polars or pyarrow table, or any other that narwhals can read eagerly."""

    def __init__(self, native: Any) -> None:
        self.native = native
        self.shape: tuple[int, int] = native.shape
        self.labels: list[Any]
        if is_pandas_dataframe(native):
            self.labels = native.columns.tolist()
        elif is_polars_dataframe(native):
            self.labels = native.columns
        elif is_pyarrow_table(native):
            self.labels = native.column_names
        else:
            self.labels = nw.from_native(native, eager_only=True).columns

    def numbers(self) -> NDArray[Any] | csc_array | None:
        """The whole frame as one matrix, if its columns are numbers that convert in bulk."""
        native = self.native
        if is_pandas_dataframe(native):
            dtypes = set(native.dtypes.tolist())
            if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
                return np.asarray(native.to_numpy(np.result_type(*dtypes)))
            if all(map(_omits_zeros, dtypes)):
                return _stack_sparse(native)
        elif is_polars_dataframe(native) and all(
            str(dtype) in _POLARS_BULK for dtype in set(native.dtypes)
        ):
            return native.to_numpy()
        return None

    def slice_rows(self, start: int, stop: int) -> "Frame":
        if is_pandas_dataframe(self.native):
            return Frame(self.native.iloc[start:stop])
        return Frame(nw.from_native(self.native, eager_only=True)[start:stop].to_native())

    def take_columns(self, positions: list[int]) -> "Frame":
        """By position, for polars reads some names as patterns, and pandas allows repeats."""
        native = self.native
        if is_pandas_dataframe(native):
            return Frame(native.take(positions, axis=1))
        if is_polars_dataframe(native):
            return Frame(type(native)([native.to_series(at) for at in positions]))
        if is_pyarrow_table(native):
            return Frame(native.select(positions))
        return Frame(nw.from_native(native, eager_only=True)[:, positions].to_native())

    def rows(self) -> Sequence[Sequence[Any]] | None:
        """The values as Python objects, if the library gives them sooner than columns, exactly."""
        native = self.native
        if is_pandas_dataframe(native):
            dtypes = (dtype for dtype in native.dtypes.values if not isinstance(dtype, np.dtype))
            if not any(map(_garbles_objects, dtypes)):
                rows: list[list[Any]] = native.to_numpy(object).tolist()
                return rows
        elif is_polars_dataframe(native):
            if not any(getattr(dtype, "time_unit", "") == "ns" for dtype in native.dtypes):
                return native.rows()
        elif is_pyarrow_table(native):
            return list(zip(*(column.to_pylist() for column in native.columns), strict=True))
        return None

    def columns(self) -> Iterator[Cells]:
        frame = nw.from_native(self.native, eager_only=True)
        for feature, label in enumerate(self.labels):
            yield _cells(frame.get_column(label), describe_column(feature, self.labels))


def as_frame(X: Any) -> Frame | None:
    if is_pandas_dataframe(X) or is_polars_dataframe(X) or is_pyarrow_table(X):
        return Frame(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(
            f"X is a lazy frame ({type(X).__name__}). Call its collect() or compute() first; "
            "for Dask, see cyboost.dask."
        )
    return Frame(frame.to_native()) if isinstance(frame, nw.DataFrame) else None


def code_text_series(y: Any) -> Coded | None:
    """y's distinct strings and each row's code, if y is a series of strings or their categories."""
    if isinstance(y, np.ndarray | list):
        return None
    series = nw.from_native(y, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series) or series.dtype not in (
        nw.String,
        nw.Categorical,
        nw.Enum,
    ):
        return None
    coded = _code_distinct(series, "y")
    return coded if all(isinstance(value, str) for value in coded.values) else None


def _garbles_objects(dtype: Any) -> bool:
    """pandas takes some categories through float64 or int64 if they have a missing value."""
    if isinstance(dtype, get_pandas().ArrowDtype):
        return bool(get_pyarrow().types.is_dictionary(dtype.pyarrow_dtype))
    levels = getattr(dtype, "categories", None)
    return levels is not None and levels.dtype.kind in "iu" and exceeds_doubles(levels.to_numpy())


def _omits_zeros(dtype: Any) -> bool:
    return bool(
        isinstance(dtype, get_pandas().SparseDtype)
        and dtype.subtype.kind in "biuf"
        and not is_missing(dtype.fill_value)
        and dtype.fill_value == 0
    )


def _stack_sparse(frame: Any) -> csc_array:
    # pandas' own to_coo makes objects of booleans beside numbers.
    columns = [series.array for _, series in frame.items()]
    values = np.concatenate([column.sp_values for column in columns])
    rows = np.concatenate([column.sp_index.to_int_index().indices for column in columns])
    starts = np.cumsum([0, *(column.npoints for column in columns)])
    return csc_array((values, rows, starts), shape=frame.shape)


def _cells(series: nw.Series[Any], holder: str) -> Cells:
    native = series.to_native()
    if (
        is_pandas_series(native)
        and isinstance(native.dtype, np.dtype)
        and native.dtype.kind in "biufmM"
    ):
        return np.asarray(native)
    if (chunks := _as_arrow_dictionary(native)) is not None:
        coded = _code_dictionary(chunks, holder)
        return coded if coded.ordered else coded.without_unused()
    dtype = series.dtype
    if dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean:
        numbers = _as_numbers(series)
        if dtype.is_integer() and numbers.dtype.kind == "f" and exceeds_doubles(numbers):
            return code_objects(series.to_list(), holder)
        return numbers
    if dtype in (nw.Datetime, nw.Duration, nw.Date):
        times = series.alias("").to_numpy()  # in UTC, if they have a zone
        if times.dtype.kind in "mM":
            return times
    if dtype.is_nested():
        raise not_a_value(holder, TypeError(dtype))
    # Before polars 1.32, a plain Categorical claims the order in which its levels first appear.
    plain_polars = series.implementation.is_polars() and dtype == nw.Categorical
    if nw.is_ordered_categorical(series) and dtype != nw.String and not plain_polars:
        return _code_ordered(series, holder)
    coded = _code_distinct(series, holder)
    return Coded(coded.codes, coded.values, categorical=dtype in (nw.Categorical, nw.Enum))


def _as_numbers(series: nw.Series[Any]) -> NDArray[Any]:
    """With NaN for a missing value."""
    if is_pandas_series(native := series.to_native()):
        return np.asarray(native.to_numpy(np.float64, na_value=np.nan))
    if series.dtype in (nw.Boolean, nw.Int128, nw.UInt128):
        series = series.alias("").cast(nw.Float64)  # NumPy has no such integer, nor a null boolean
    return np.asarray(series.to_native())


def _as_arrow(native: Any) -> Any:
    """The column as pyarrow holds it, by itself or inside pandas, or else None."""
    if is_pandas_series(native) and isinstance(native.dtype, get_pandas().ArrowDtype):
        return native.array.__arrow_array__()
    return native if is_pyarrow_chunked_array(native) else None


def _as_arrow_dictionary(native: Any) -> Any:
    chunks = _as_arrow(native)
    return chunks if chunks is not None and get_pyarrow().types.is_dictionary(chunks.type) else None


def _code_dictionary(chunks: Any, holder: str) -> Coded:
    """Each chunk has a dictionary of its own, for whose types pyarrow may have no kernels."""
    levels = [chunk.dictionary.to_pylist() for chunk in chunks.chunks]
    merged = code_objects([level for own in levels for level in own], holder)
    tables = np.split(merged.codes, np.cumsum([len(own) for own in levels])[:-1])
    codes = [
        np.append(table, -1)[chunk.indices.cast("int64").fill_null(-1).to_numpy()]
        for chunk, table in zip(chunks.chunks, tables, strict=True)
    ]
    return Coded(np.concatenate(codes), merged.values, True, chunks.type.ordered)


def _code_distinct(series: nw.Series[Any], holder: str) -> Coded:
    native = series.to_native()
    if (chunks := _as_arrow(native)) is not None and series.dtype in (nw.String, nw.Categorical):
        if series.dtype == nw.String:  # string_view has few kernels
            chunks = chunks.cast("large_string").combine_chunks().dictionary_encode()
            chunks = get_pyarrow().chunked_array([chunks])
        return _code_dictionary(chunks, holder).without_unused()
    if is_pandas_series(native):
        try:
            codes, values = get_pandas().factorize(native)
        except TypeError as error:
            raise not_a_value(holder, error) from None
        if values.dtype == object and have_zones(values):
            return code_objects(native.tolist(), holder)
        return Coded(codes, values.tolist())
    if series.dtype not in (nw.String, nw.Categorical, nw.Enum):
        return code_objects(series.to_list(), holder)
    series = series.alias("")  # polars would take a name such as ^a$ for a pattern
    values = series.unique().drop_nulls().to_list()
    if not values:
        return Coded(np.full(len(series), -1), [])
    places = series.replace_strict(values, range(len(values)), return_dtype=nw.Int32)
    return Coded(places.fill_null(-1).to_numpy(), values)


def _code_ordered(series: nw.Series[Any], holder: str) -> Coded:
    """Codes into all the declared levels, so that one without rows keeps its place."""
    declared = series.alias("").cat.get_categories().to_list()
    place = {level: code for code, level in enumerate(declared)}
    found = _code_distinct(series, holder)
    codes = np.array([*(place[value] for value in found.values), -1])[found.codes]
    return Coded(codes, declared, categorical=True, ordered=True)
