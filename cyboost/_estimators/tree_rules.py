"""The parameters that shape a tree, and their translation into the grower's rules."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from cyboost._data.names import describe_column
from cyboost._data.targets import check_counts
from cyboost._data.training_set import TrainingSet
from cyboost._estimators.parameters import (
    ARRAY,
    NONE,
    Parameter,
    fractions,
    instances,
    integers,
    is_integer,
    numbers,
    options,
)
from cyboost._training.grower import Rules

# No tree has this many rows, so a larger limit means the same and need not fit in a C int.
_NO_LIMIT = 2**31 - 1
_SYNONYMS = {"log_loss": "entropy", "friedman_mse": "squared_error"}

SPLITTER = Parameter(options("best", "random"))
CLASS_WEIGHT = Parameter(
    instances("a dict, a list of dicts", dict, list), options("balanced"), NONE
)
GROWTH = {
    "max_depth": Parameter(integers(1), NONE),
    "min_samples_split": Parameter(integers(2), fractions("(0.0, 1.0]")),
    "min_samples_leaf": Parameter(integers(1), fractions("(0.0, 1.0)")),
    "min_weight_fraction_leaf": Parameter(numbers("[0.0, 0.5]")),
    "max_features": Parameter(
        integers(1), fractions("(0.0, 1.0]"), options("sqrt", "log2", "auto"), NONE
    ),
    "max_leaf_nodes": Parameter(integers(2), NONE),
    "min_impurity_decrease": Parameter(numbers("[0.0, inf)")),
    "ccp_alpha": Parameter(numbers("[0.0, inf)")),
    "monotonic_cst": Parameter(ARRAY, NONE),
}
CLASSIFICATION_GROWTH = {
    "criterion": Parameter(options("gini", "entropy", "log_loss")),
    **GROWTH,
}
REGRESSION_GROWTH = {
    "criterion": Parameter(options("squared_error", "absolute_error", "poisson", "friedman_mse")),
    **GROWTH,
}


def resolve_rules(tree: Any, data: TrainingSet) -> Rules:
    """Check a tree's parameters against the data, and make them counts."""
    if tree.criterion == "poisson":
        check_counts(data.target.values, data.weights)
    n_rows, n_features = data.X.shape
    min_samples_leaf = _count_rows(tree.min_samples_leaf, n_rows)
    min_samples_split = max(_count_rows(tree.min_samples_split, n_rows), 2 * min_samples_leaf)
    return Rules(
        criterion=_SYNONYMS.get(tree.criterion, tree.criterion),
        splitter=tree.splitter,
        max_depth=_limit(tree.max_depth),
        min_samples_split=min(min_samples_split, _NO_LIMIT),
        min_samples_leaf=min_samples_leaf,
        min_weight_fraction_leaf=float(tree.min_weight_fraction_leaf),
        max_features=min(count_features(tree, n_features), n_features),
        max_leaf_nodes=_limit(tree.max_leaf_nodes),
        min_impurity_decrease=float(tree.min_impurity_decrease),
        ccp_alpha=float(tree.ccp_alpha),
        monotonic_cst=_read_constraints(tree.monotonic_cst, data),
    )


def count_features(tree: Any, n_features: int) -> int:
    """The number of candidates at a node that the tree's `max_features` asks for."""
    max_features = tree.max_features
    if max_features == "auto":
        max_features = "sqrt" if is_classifier(tree) else None
    if max_features is None:
        return n_features
    if max_features == "sqrt":
        return math.isqrt(n_features)
    if max_features == "log2":
        return max(n_features.bit_length() - 1, 1)
    return int(max_features) if is_integer(max_features) else max(int(max_features * n_features), 1)


def _limit(count: int | None) -> int | None:
    return None if count is None else min(int(count), _NO_LIMIT)


def _count_rows(amount: float, n_rows: int) -> int:
    return min(int(amount), _NO_LIMIT) if is_integer(amount) else math.ceil(amount * n_rows)


def _read_constraints(monotonic_cst: Any, data: TrainingSet) -> NDArray[np.int8] | None:
    if monotonic_cst is None:
        return None
    if data.target.values.shape[1] > 1:
        raise ValueError(
            "Monotonicity constraints are not supported with multiple outputs. "
            "Set monotonic_cst=None, or fit one model for each output."
        )
    if data.target.n_classes is not None and data.target.n_classes[0] > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiclass classification. "
            f"y has {data.target.n_classes[0]} classes: set monotonic_cst=None."
        )
    constraints = np.asarray(monotonic_cst)
    if constraints.shape != (data.schema.n_features,):
        raise ValueError(
            f"monotonic_cst has shape {' x '.join(map(str, constraints.shape))} but the input "
            f"data X has {data.schema.n_features} features. Give one number for each."
        )
    if not np.isin(constraints, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {constraints}."
        )
    for feature, column in data.schema.columns.items():
        if constraints[feature] and column.is_nominal and len({*column.levels} - {None}) > 2:
            raise ValueError(
                f"monotonic_cst needs an order. {describe_column(feature, data.schema.names)} "
                "holds unordered categories: give it 0, or make it an ordered categorical."
            )
    return constraints.astype(np.int8)
