"""The parameters that a booster's classifier and regressor both have."""

from cyboost._estimators.parameters import (
    BOOLEAN,
    CALLABLE,
    CATEGORICAL_FEATURES,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    VERBOSE,
    Parameter,
    implementing,
    instances,
    integers,
    numbers,
    options,
)
from cyboost._estimators.tree_rules import GROWTH

_BOOSTING = {
    "n_estimators": Parameter(integers(1, 2**31 - 1)),
    "validation_fraction": Parameter(numbers("(0.0, 1.0)")),
    "scoring": Parameter(instances("a str", str), CALLABLE, NONE),
    "tol": Parameter(numbers("[0.0, inf)")),
    "warm_start": Parameter(BOOLEAN),
    "random_state": RANDOM_STATE,
    "n_jobs": N_JOBS,
    "verbose": VERBOSE,
    "categorical_features": CATEGORICAL_FEATURES,
}

ADABOOST = {
    **_BOOSTING,
    "estimator": Parameter(implementing("fit", "predict"), NONE),
    "learning_rate": Parameter(numbers("(0.0, inf)")),
    "early_stopping": Parameter(BOOLEAN),
    "n_iter_no_change": Parameter(integers(1), options("auto")),
    "native": Parameter(BOOLEAN),
}

GRADIENT_BOOSTING = {
    **GROWTH,
    **_BOOSTING,
    "learning_rate": Parameter(numbers("[0.0, inf)")),
    "subsample": Parameter(numbers("(0.0, 1.0]")),
    "criterion": Parameter(options("deprecated", "squared_error", "friedman_mse")),
    "n_iter_no_change": Parameter(integers(1), options("auto"), NONE),
}
