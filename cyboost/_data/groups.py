"""Reading `groups`: which rows belong together, such as those of one patient."""

from typing import Any

import numpy as np

from cyboost._data.cells import code_objects, is_missing
from cyboost._data.frames import code_text_series
from cyboost._data.vectors import as_array, check_finite, refuse_missing
from cyboost._types import Floats, Indices


def read_groups(groups: Any, n_rows: int, weights: Floats | None) -> Indices | None:
    """Each row's group, numbered by first appearance, so that the labels' type does not matter."""
    if groups is None:
        return None
    text = code_text_series(groups)  # without a Python object for every row
    labels = as_array(groups if text is None or (text.codes < 0).any() else text.codes, "groups")
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups has the shape {labels.shape}, but X has {n_rows} rows. Give one label for "
            "each row."
        )
    labels = labels.ravel()
    if labels.dtype.kind in "OT":
        coded = code_objects(labels.tolist(), "groups")
        if any(map(is_missing, coded.values)):
            refuse_missing(labels, "groups")
        labels = coded.codes
    elif labels.dtype.kind in "fmM":
        check_finite(labels, "groups")
    _, firsts, codes = np.unique(labels, return_index=True, return_inverse=True)
    with_weight = codes if weights is None else codes[weights > 0]
    if with_weight.min() == with_weight.max():
        raise ValueError(
            "groups puts all the rows with weight in one group, so none could be left out. Give "
            "at least two groups, or groups=None."
        )
    return firsts.argsort().argsort().astype(np.int32)[codes]
