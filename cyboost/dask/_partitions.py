"""Dask collections as a list of lazy partitions, each with whole rows of X, y and the weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias
from uuid import uuid4

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.delayed import Delayed
from sklearn.utils.validation import check_is_fitted

from cyboost._data.targets import Target, read_labels, read_numbers
from cyboost._data.vectors import as_array, as_floats
from cyboost._data.weights import read_weights
from cyboost._estimators.base import Estimator
from cyboost._types import Floats

Partition: TypeAlias = tuple[Any, Any, Any]  # X, y, and the weights or None


def as_row_blocks(X: Any) -> Any:
    """X as a Dask data frame, or as a Dask array that is not cut between columns."""
    if isinstance(X, dd.DataFrame):
        return X
    if not isinstance(X, da.Array):
        raise TypeError(
            f"X must be a Dask array or data frame, but is a {type(X).__name__}. For data in "
            "memory, call the estimator's own method."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, rows and features, but has shape {X.shape}.")
    return _whole_rows(X)


def align_columns(model: Any, X: Any, exactly: bool = False) -> Any:
    """X with the model's columns. One that is absent is found now, and not on a worker."""
    check_is_fitted(model)
    if not isinstance(model, Estimator):  # a pipeline or a search, which checks X itself
        return X
    labels = None if isinstance(X, da.Array) else X.columns.tolist()
    positions = model._fitted_schema().locate(labels, X.shape[1], type(model).__name__, exactly)
    return X if positions is None else X.iloc[:, positions]


def constant(value: Any) -> Delayed:
    """The value as one task, which reaches each worker once and outlives any of them."""
    # Given a name, Dask neither hashes the value nor looks inside it.
    task: Delayed = dask.delayed(value, name=f"cyboost-{uuid4().hex}", traverse=False)
    return task


def split_rows(X: Any, y: Any, sample_weight: Any) -> list[Delayed]:
    """A lazy `Partition` for each of X's. Rows are matched by position."""
    X = as_row_blocks(X)
    if y is None:
        raise ValueError("A forest requires y to be passed, but the target y is None.")
    vectors = {"y": y} if sample_weight is None else {"y": y, "sample_weight": sample_weight}
    if all(
        _is_frame(each) and each.npartitions == X.npartitions for each in (X, *vectors.values())
    ):
        # As one expression, they share their reads, and the row order of any shuffle behind them.
        # Full optimisation would merge Parquet files, and in another way for each source.
        bundles = dd.map_partitions(
            _bundle,
            *(X, *vectors.values()),
            meta=(None, object),
            enforce_metadata=False,
            align_dataframes=False,
        )
        return list(bundles.simplify().to_delayed(optimize_graph=False))
    lengths = _lengths(X)
    pieces = [_cut(vector, name, lengths) for name, vector in vectors.items()]
    return [dask.delayed(_bundle)(*each) for each in zip(_blocks(X), *pieces, strict=True)]


def read_outcome(partition: Partition, classification: bool) -> tuple[Target, Floats | None]:
    """The target, with the partition's own classes, and the weights, which may all be zero."""
    X, y, sample_weight = partition
    target = (read_labels if classification else read_numbers)(y, X.shape[0], multi_output=True)
    if sample_weight is None:
        return target, None
    weights = as_floats(as_array(sample_weight, "sample_weight"), "sample_weight")
    if weights.shape != (X.shape[0],) or weights.any():
        read_weights(weights, X.shape[0])  # only to check: it may rescale each partition apart
    return target, weights


@contextmanager
def naming_partition(index: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        error.add_note(f"This is in partition {index}, and rows are counted from its start.")
        raise


def _bundle(X: Any, y: Any, sample_weight: Any = None) -> Partition:
    for name, vector in (("y", y), ("sample_weight", sample_weight)):
        if vector is not None and len(vector) != X.shape[0]:
            raise ValueError(
                f"A partition has {X.shape[0]} rows of X and {len(vector)} of {name}. Take both "
                f"from one data frame, or pass {name}.values to match rows by position."
            )
    return X, y, sample_weight


def _is_frame(collection: Any) -> bool:
    return isinstance(collection, dd.DataFrame | dd.Series)


def _whole_rows(array: Any) -> Any:
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array


def _blocks(collection: Any) -> list[Delayed]:
    # Without fusion, collections that come from one source keep the tasks that they share.
    if _is_frame(collection):
        return list(collection.simplify().to_delayed(optimize_graph=False))
    return list(collection.to_delayed(optimize_graph=False).ravel())


def _lengths(collection: Any) -> tuple[int, ...]:
    if not _is_frame(collection) and not np.isnan(collection.shape[0]):
        return tuple(collection.chunks[0])
    return tuple(dask.compute(*(block.shape[0] for block in _blocks(collection))))


def _cut(vector: Any, name: str, lengths: tuple[int, ...]) -> list[Delayed]:
    """The vector in lazy pieces of these lengths."""
    if not dask.is_dask_collection(vector):
        vector = as_array(vector, name)
        if vector.ndim == 0:
            vector = da.full(sum(lengths), vector)
        else:
            vector = da.from_array(vector, chunks=(max(*lengths, 1), *vector.shape[1:]), name=False)
    if not _is_frame(vector):
        vector = _whole_rows(vector)
    blocks, own_lengths = _blocks(vector), _lengths(vector)
    if own_lengths == lengths:
        return blocks
    if sum(own_lengths) != sum(lengths):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: X has {sum(lengths)} rows and "
            f"{name} has {sum(own_lengths)}."
        )
    outputs = vector.shape[1:]
    arrays = [
        da.from_delayed(dask.delayed(np.asarray)(block), (length, *outputs), dtype=object)
        for block, length in zip(blocks, own_lengths, strict=True)
    ]
    return _blocks(da.concatenate(arrays).rechunk({0: lengths}))
