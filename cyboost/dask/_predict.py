"""Lazy prediction, one partition at a time.

The graph holds a shallow copy of the model, so that a later fit does not change the result.
"""

from collections.abc import Callable
from copy import copy
from functools import partial
from operator import itemgetter
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import NDArray

from cyboost.dask._partitions import align_columns, as_row_blocks, constant


def predict(model: Any, X: Any) -> Any:
    """Call `model.predict` on each partition of X, lazily.

    Parameters
    ----------
    model : estimator
        Any fitted cyboost estimator. It is one task of the graph, so each worker gets it once.
    X : Dask array or data frame of shape (n_samples, n_features)
        The rows to predict.

    Returns
    -------
    predictions : Dask array, series or data frame
        An array for an array. For a data frame, a series with its index, or a data frame if there
        are several outputs.

    Examples
    --------
    >>> import dask.array as da
    >>> import cyboost
    >>> stump = cyboost.DecisionStump().fit([[0], [1], [2], [3]], [5, 5, 7, 7])
    >>> cyboost.dask.predict(stump, da.arange(4, chunks=2)[:, None]).compute().tolist()
    [5, 5, 7, 7]
    """
    X = align_columns(model, as_row_blocks(X))
    n_outputs = getattr(model, "n_outputs_", 1)
    classes = getattr(model, "classes_", np.empty(0))
    labels = [classes] if n_outputs == 1 or not len(classes) else classes
    mixed = len({each.dtype.kind for each in labels}) > 1
    dtype = object if mixed else np.result_type(*labels)
    empty = np.empty((0,) if n_outputs == 1 else (0, n_outputs), dtype)
    return _map_rows(constant(copy(model)), X, "predict", empty)


def predict_proba(model: Any, X: Any) -> Any:
    """Call `model.predict_proba` on each partition of X, lazily.

    Parameters
    ----------
    model : classifier
        Any fitted cyboost classifier. It is one task of the graph, so each worker gets it once.
    X : Dask array or data frame of shape (n_samples, n_features)
        The rows to predict.

    Returns
    -------
    probabilities : Dask array or data frame of shape (n_samples, n_classes), or a list by output
        An array for an array. For a data frame, one with its index and a column for each class.

    Examples
    --------
    >>> import dask.array as da
    >>> import cyboost
    >>> tree = cyboost.DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])
    >>> cyboost.dask.predict_proba(tree, da.arange(2, chunks=1)[:, None]).compute().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    if not hasattr(model, "predict_proba"):
        raise TypeError(f"{type(model).__name__} gives no probabilities. Use cyboost.dask.predict.")
    X = align_columns(model, as_row_blocks(X))
    map_proba = partial(_map_rows, constant(copy(model)), X, "predict_proba")
    if getattr(model, "n_outputs_", 1) == 1:
        return map_proba(np.empty((0, len(model.classes_))), model.classes_)
    return [
        map_proba(np.empty((0, len(labels))), labels, itemgetter(output))
        for output, labels in enumerate(model.classes_)
    ]


def _map_rows(
    model: Delayed,
    X: Any,
    method: str,
    empty: NDArray[Any],
    columns: NDArray[Any] | None = None,
    select: Callable[[Any], Any] = np.asarray,
) -> Any:
    """`empty` is the result for no rows, which gives the dtype and the width."""
    on_block = partial(_on_block, method, select, empty)
    if not isinstance(X, da.Array):
        on_frame = partial(_on_frame, on_block, columns)
        return X.map_partitions(on_frame, model, meta=on_frame(X._meta, None))
    if empty.ndim == 1:
        return da.map_blocks(on_block, X, model, drop_axis=1, dtype=empty.dtype, meta=empty)
    chunks = X.chunks[0], empty.shape[1:]
    return da.map_blocks(on_block, X, model, chunks=chunks, dtype=empty.dtype, meta=empty)


def _on_block(
    method: str, select: Callable[[Any], Any], empty: NDArray[Any], X: Any, model: Any
) -> Any:
    return select(getattr(model, method)(X)) if X.shape[0] else empty


def _on_frame(
    on_block: Callable[[Any, Any], NDArray[Any]], columns: NDArray[Any] | None, X: Any, model: Any
) -> Any:
    values = on_block(X, model)
    # pandas would infer a dtype for text, and so another one for an empty partition.
    dtype = object if values.dtype.kind in "OUST" else None
    if values.ndim == 1:
        return pd.Series(values, X.index, dtype)
    return pd.DataFrame(values, X.index, columns, dtype)
