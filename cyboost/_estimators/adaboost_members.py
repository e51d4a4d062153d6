"""Which of AdaBoost's `estimator=` the engine can grow, and how the others get their data."""

from typing import Any

import sklearn.tree
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.validation import validate_data

from cyboost._data.schema import Schema
from cyboost._data.targets import read_labels, read_numbers
from cyboost._data.training_set import TrainingSet
from cyboost._data.weights import read_weights
from cyboost._estimators import tree
from cyboost._estimators.stump import DecisionStump
from cyboost._estimators.tree_rules import resolve_rules
from cyboost._threads import Workers
from cyboost._training.class_weights import weigh_classes
from cyboost._training.grower import Rules
from cyboost._training.learners import Learner, StumpLearner, TreeLearner
from cyboost._training.row_weights import RowWeights

_TREE_NAMES = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
]
# Exact types only: a subclass may fit in a way of its own.
_ENGINE_TWINS: dict[type, type] = {
    DecisionStump: DecisionStump,
    **{getattr(tree, name): getattr(tree, name) for name in _TREE_NAMES},
    **{getattr(sklearn.tree, name): getattr(tree, name) for name in _TREE_NAMES},
}
_AS_GIVEN = {
    "accept_sparse": ["csr", "csc"],
    "allow_nd": True,
    "dtype": None,
    "ensure_all_finite": False,
}


def is_plain_tree(estimator: Any) -> bool:
    return type(estimator) in _ENGINE_TWINS


def choose_template(estimator: Any, booster: Any) -> tuple[Any, bool]:
    """The unfitted member that `booster` will repeat, and whether the engine grows it."""
    template = clone(estimator)
    if is_plain_tree(template) and hasattr(template, "categorical_features"):
        template.categorical_features = "from_dtype"  # the booster encodes X for all its members
    parameters = template.get_params()
    on_engine = (
        booster.native
        and is_plain_tree(estimator)
        and is_classifier(estimator) == is_classifier(booster)
        and all(isinstance(parameters.get(name, ""), str) for name in ("criterion", "splitter"))
    )
    if on_engine:
        return _ENGINE_TWINS[type(estimator)](**parameters), True
    return template, False


def engine_learner(
    template: Any, data: TrainingSet, weights: RowWeights, workers: Workers, shares: bool
) -> Learner:
    """With `shares`, boosting needs the class shares of each leaf, and not just its class."""
    if isinstance(template, DecisionStump):
        return StumpLearner(data, weights, workers, gini=False, one_hot=not shares)
    rules = resolve_rules(template, data)
    class_factors = weigh_classes(getattr(template, "class_weight", None), data.target, None)
    plain_stump = Rules("gini", "best", 1, 2, 1, 0.0, data.X.shape[1], None, 0.0, 0.0, None)
    if class_factors is None and rules.monotonic_cst is None and rules == plain_stump:
        return StumpLearner(data, weights, workers, gini=True, one_hot=False)
    return TreeLearner(data, rules, class_factors, workers)


def read_as_given(X: Any, y: Any, sample_weight: Any, *, classification: bool) -> TrainingSet:
    """A training set whose X is only made an array: a foreign estimator judges it for itself."""
    seen = BaseEstimator()
    X = validate_data(seen, X, **_AS_GIVEN)
    read_target = read_labels if classification else read_numbers
    return TrainingSet(
        X=X,
        target=read_target(y, X.shape[0], multi_output=False),
        weights=read_weights(sample_weight, X.shape[0]),
        schema=Schema.plain(X.shape[1], getattr(seen, "feature_names_in_", None)),
    )


def rows_for(template: Any, X: Any, schema: Schema, booster: Any) -> Any:
    """Further rows, read as the training rows were for this kind of member."""
    if is_plain_tree(template):
        return schema.encode(X, type(booster).__name__)
    seen = type(type(booster).__name__, (BaseEstimator,), {})()  # errors give its name
    seen.n_features_in_ = schema.n_features
    if schema.names is not None:
        seen.feature_names_in_ = schema.names
    return validate_data(seen, X, reset=False, **_AS_GIVEN)
