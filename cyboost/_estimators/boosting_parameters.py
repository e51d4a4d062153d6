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

ADABOOST = {
    "estimator": Parameter(
        "The base estimator to boost. None is a tree of depth 1 in a classifier and of depth 3 in "
        "a regressor. cyboost's trees, `DecisionStump` and scikit-learn's plain trees are grown "
        "by the engine; anything else is cloned and fitted as given.",
        implementing("fit", "predict"),
        NONE,
    ),
    "n_estimators": Parameter("The most rounds to run.", integers(1, 2**31 - 1)),
    "learning_rate": Parameter(
        "A factor on each base estimator's weight. Small ones need more rounds, and large ones "
        "diverge.",
        numbers("(0.0, inf)"),
    ),
    "random_state": RANDOM_STATE,
    "n_jobs": N_JOBS,
    "early_stopping": Parameter(
        "Whether to score held-out rows after each round, stop when the score no longer rises, and "
        "keep the rounds up to the best one.",
        BOOLEAN,
    ),
    "validation_fraction": Parameter(
        "The fraction of rows that early stopping holds out, unless `fit` is given `X_val`.",
        numbers("(0.0, 1.0)"),
    ),
    "scoring": Parameter(
        "What early stopping watches. 'loss' is the log loss of a classifier, at the best scale "
        "of its probabilities, and the squared error of a regressor. None is accuracy or R². It "
        "may also be the name of a scikit-learn scorer, or a `scorer(estimator, X, y)`.",
        instances("a str", str),
        CALLABLE,
        NONE,
    ),
    "n_iter_no_change": Parameter(
        "How many rounds early stopping waits for a better score. 'auto' is 50, or half of the "
        "rounds up to the last gain if that is more.",
        integers(1),
        options("auto"),
    ),
    "tol": Parameter(
        "By how much a score must rise to count as better. For a regressor's 'loss' it is a "
        "fraction of the variance of the held-out targets.",
        numbers("[0.0, inf)"),
    ),
    "warm_start": Parameter(
        "Whether `fit` keeps the rounds already run, and adds more up to `n_estimators`.", BOOLEAN
    ),
    "verbose": VERBOSE,
    "categorical_features": CATEGORICAL_FEATURES,
    "native": Parameter(
        "If False, base estimators are never grown by the engine but always cloned and fitted, by "
        "default as scikit-learn trees. The model then equals scikit-learn's on any data, at its "
        "speed.",
        BOOLEAN,
    ),
}

GRADIENT_BOOSTING = {
    **GROWTH,
    **{name: ADABOOST[name] for name in ("n_estimators", "validation_fraction", "warm_start")},
    "learning_rate": Parameter(
        "A factor on each tree's steps. Small ones need more rounds, and usually predict better.",
        numbers("[0.0, inf)"),
    ),
    "subsample": Parameter(
        "The fraction of the rows that each round draws, without replacement.",
        numbers("(0.0, 1.0]"),
    ),
    "criterion": Parameter(
        "Has no effect, as in scikit-learn since 1.9: splits lower the residuals' squared error.",
        options("deprecated", "squared_error", "friedman_mse"),
    ),
    "n_iter_no_change": Parameter(
        "Turns early stopping on. An int is scikit-learn's rule: stop at the first held-out score "
        "that beats none of so many before it, and keep every round. 'auto' waits for a new best "
        "score for 50 rounds, or half of those up to the last gain, and keeps the rounds up to the "
        "best. None is no early stopping, or 'auto' if `fit` is given `X_val`.",
        integers(1),
        options("auto"),
        NONE,
    ),
    "scoring": Parameter(
        "What early stopping watches: the 'loss', or None for accuracy or R². It may also be the "
        "name of a scikit-learn scorer, or a `scorer(estimator, X, y)`.",
        *ADABOOST["scoring"].kinds,
    ),
    "tol": Parameter(
        "By how much a score must rise to count as better. For a regressor's 'loss' under 'auto', "
        "it is a fraction of the held-out loss before the first round.",
        numbers("[0.0, inf)"),
    ),
    "random_state": RANDOM_STATE,
    "n_jobs": N_JOBS,
    "verbose": VERBOSE,
    "categorical_features": CATEGORICAL_FEATURES,
}
