"""What all explanations ask of their arguments."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cyboost._data.names import numbered_names
from cyboost._data.schema import Schema, encode_columns
from cyboost._data.tables import Table
from cyboost._data.weights import read_weights
from cyboost._estimators.base import count_threads
from cyboost._types import Floats


def threads_of(model: Any, n_jobs: int | None) -> int:
    """None takes the model's own `n_jobs`."""
    if n_jobs is None:
        return count_threads(getattr(model, "n_jobs", None))
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, but is {n_jobs!r}.")
    return count_threads(n_jobs)


def name_features(model: Any, given: Sequence[Any] | None = None) -> list[str]:
    """The given names, or else those of the fit, or else "x0", "x1" and so on."""
    names = getattr(model, "feature_names_in_", None) if given is None else given
    if names is None:
        return numbered_names(model.n_features_in_)
    if len(names) != model.n_features_in_:
        raise ValueError(
            f"feature_names has {len(names)} names, but the model has {model.n_features_in_} "
            "features."
        )
    return [str(name) for name in names]


def find_feature(feature: Any, names: list[str], argument: str = "features") -> int:
    if isinstance(feature, str) and feature in names:
        return names.index(feature)
    if isinstance(feature, Integral) and 0 <= int(feature) < len(names):
        return int(feature)
    raise ValueError(
        f"{argument} holds {feature!r}, which is neither the name of a feature nor an index from 0 "
        f"to {len(names) - 1}."
    )


def exact_numbers(table: Table, schema: Schema) -> Floats:
    """What an aligned table is encoded as, before that is rounded to float32."""
    columns = ((schema.column(feature), cells) for feature, cells in enumerate(table.columns()))
    return encode_columns(columns, table.shape, schema.names)


def row_fractions(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Weights that sum to 1."""
    weights = read_weights(sample_weight, n_rows)
    weights = np.ones(n_rows) if weights is None else weights / weights.max()
    return np.asarray(weights / weights.sum())
