"""Which of AdaBoost's `estimator=` the engine can grow, and how the others get their data."""

from copy import deepcopy
from importlib import import_module
from typing import Any

from narwhals.dependencies import is_pandas_series
from sklearn.base import clone, is_classifier
from sklearn.utils import check_array

from cyboost._data.frames import Frame, as_frame
from cyboost._data.schema import Schema
from cyboost._data.tables import as_records
from cyboost._data.targets import read_labels, read_numbers
from cyboost._data.training_set import TrainingSet
from cyboost._data.weights import read_weights
from cyboost._estimators import tree
from cyboost._estimators.base import Estimator
from cyboost._estimators.stump import DecisionStump
from cyboost._estimators.tree_rules import resolve_rules
from cyboost._threads import Workers
from cyboost._training.adaboost.learners import Learner, StumpLearner, TreeLearner
from cyboost._training.adaboost.row_weights import RowWeights
from cyboost._training.class_weights import weigh_classes
from cyboost._training.grower import Rules

_TWINS = {
    kind.__name__: kind
    for kind in (
        DecisionStump,
        tree.DecisionTreeClassifier,
        tree.DecisionTreeRegressor,
        tree.ExtraTreeClassifier,
        tree.ExtraTreeRegressor,
    )
}
_AS_GIVEN = {
    "accept_sparse": ["csr", "csc"],
    "allow_nd": True,
    "dtype": None,
    "ensure_all_finite": False,
}


def is_plain_tree(estimator: Any) -> bool:
    """One of ours or of scikit-learn's, and not a subclass, which may fit in a way of its own."""
    kind = type(estimator)
    return kind.__name__ in _TWINS and kind.__module__.startswith(("cyboost.", "sklearn.tree."))


def default_estimator(name: str, native: bool, **parameters: Any) -> Any:
    return (_TWINS[name] if native else getattr(import_module("sklearn.tree"), name))(**parameters)


def categorical_features_of(estimator: Any) -> Any:
    """Where scikit-learn's trees have this parameter, None is their default and not a choice."""
    chosen = getattr(estimator, "categorical_features", None)
    return "from_dtype" if chosen is None and not isinstance(estimator, Estimator) else chosen


def choose_template(estimator: Any, booster: Any) -> tuple[Any, bool]:
    """The unfitted base estimator that `booster` will repeat, and whether the engine grows it."""
    if not is_plain_tree(estimator):
        return clone(estimator), False
    parameters = deepcopy(estimator.get_params(deep=False))
    parameters.pop("categorical_features", None)  # the booster encodes X once, for all rounds
    twin = _TWINS[type(estimator).__name__]()
    on_engine = (
        booster.native
        and is_classifier(estimator) == is_classifier(booster)
        and parameters.keys() <= vars(twin).keys()
        and all(isinstance(parameters.get(name, ""), str) for name in ("criterion", "splitter"))
    )
    return type(twin if on_engine else estimator)(**parameters), bool(on_engine)


def engine_learner(
    template: Any, data: TrainingSet, weights: RowWeights, workers: Workers, proba: bool
) -> Learner:
    """With `proba`, boosting needs the class probabilities of each leaf, and not just its class."""
    template._check_parameters()
    if isinstance(template, DecisionStump):
        return StumpLearner(data, weights, workers, gini=False, one_hot=not proba)
    rules = resolve_rules(template, data)
    class_factors = weigh_classes(getattr(template, "class_weight", None), data.target, None)
    plain_stump = Rules("gini", "best", 1, 2, 1, 0.0, data.X.shape[1], None, 0.0, 0.0, None)
    if class_factors is None and rules.monotonic_cst is None and rules == plain_stump:
        return StumpLearner(data, weights, workers, gini=True, one_hot=False)
    return TreeLearner(data, rules, class_factors, workers)


def read_as_given(X: Any, y: Any, sample_weight: Any, *, classification: bool) -> TrainingSet:
    """A training set whose X is only made an array: an external estimator judges it for itself."""
    frame = as_frame(X)
    X = check_array(X, **_AS_GIVEN)
    read_target = read_labels if classification else read_numbers
    return TrainingSet(
        X=X,
        target=read_target(y, X.shape[0], multi_output=False),
        weights=read_weights(sample_weight, X.shape[0]),
        schema=Schema.plain(X.shape[1], None if frame is None else frame.labels),
    )


def rows_for(template: Any, X: Any, schema: Schema, booster: Any, exactly: bool = False) -> Any:
    """Further rows, read as the training rows were for this kind of base estimator."""
    owner = type(booster).__name__
    if is_plain_tree(template):
        return schema.encode(X, owner)
    if as_frame(X) is None and as_records(X) is None and not is_pandas_series(X):
        X = check_array(X, **_AS_GIVEN)
        schema.locate(None, X.shape[1], owner)
        return X
    table = schema.align(X, owner, exactly)
    if isinstance(table, Frame):
        return check_array(table.native, **_AS_GIVEN)
    # Beside text, NumPy would spell out the numbers in a list.
    has_text = any(isinstance(value, str) for value in table.array.flat)
    return check_array(table.array if has_text else table.rows(), **_AS_GIVEN)
