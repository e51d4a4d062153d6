"""Under `native=False`, the training set as scikit-learn's own estimators would see it."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.categories import list_every_level
from cyboost._data.frames import Frame
from cyboost._data.tables import Grid
from cyboost._data.training_set import TrainingSet


def as_float32(data: TrainingSet, X: Any, owner: str) -> TrainingSet:
    """scikit-learn rounds every column to float32, so its trees must be served that way too."""
    if not data.schema.wide.any():
        return data
    values: NDArray[Any] = data.X if isinstance(data.X, np.ndarray) else data.X.data
    largest = np.nanmax(np.abs(values))
    if largest > np.finfo(np.float32).max:
        raise ValueError(
            f"X holds a value of size {largest:.3g}, too large for the float32 that "
            "scikit-learn's trees use. Rescale it, or set native=True."
        )
    narrow = replace(data.schema, wide=np.zeros_like(data.schema.wide))
    return replace(data, X=narrow.encode_training(X, owner), schema=narrow)


def listed_categories(data: TrainingSet, categorical_features: Any) -> list[int]:
    """The features that the user called categorical. The others reach the trees as numbers."""
    if isinstance(categorical_features, str):
        return []
    return [j for j, column in data.schema.columns.items() if column.kind == "category"]


def with_sklearn_codes(
    data: TrainingSet, X: Any, features: list[int], owner: str, warm: bool
) -> TrainingSet:
    """Number these features' levels as scikit-learn does, for its trees to split them by sets."""
    from sklearn.tree import DecisionTreeRegressor

    if not hasattr(DecisionTreeRegressor(), "categorical_features") or warm:
        why = "cannot add trees to a model with" if warm else "before 1.10 has no splits on"
        raise ValueError(
            f"categorical_features lists columns, but with native=False scikit-learn grows the "
            f"trees, and scikit-learn {why} categories. Set native=True, or encode the columns."
        )
    table = data.schema.align(X, owner, exactly=True)
    assert isinstance(table, Grid | Frame)
    cells = table.take_columns(features).columns()
    columns = dict(zip(features, map(list_every_level, cells), strict=True))
    schema = replace(data.schema, columns=data.schema.columns | columns)
    return replace(data, X=schema.encode_aligned(table, owner, training=True), schema=schema)
