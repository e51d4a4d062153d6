"""The estimators that can be saved and converted, by name."""

from typing import Any

import sklearn.tree

from cyboost._estimators import forest_classifier, forest_regressor, tree
from cyboost._estimators.adaboost_classifier import AdaBoostClassifier
from cyboost._estimators.adaboost_regressor import AdaBoostRegressor
from cyboost._estimators.base import Estimator, model_of
from cyboost._estimators.gradient_boosting import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from cyboost._estimators.stump import DecisionStump
from cyboost._model.tree_model import TreeModel

ESTIMATORS: dict[str, type[Estimator]] = {
    kind.__name__: kind
    for kind in (
        AdaBoostClassifier,
        AdaBoostRegressor,
        DecisionStump,
        GradientBoostingClassifier,
        GradientBoostingRegressor,
        tree.DecisionTreeClassifier,
        tree.DecisionTreeRegressor,
        tree.ExtraTreeClassifier,
        tree.ExtraTreeRegressor,
        forest_classifier.ExtraTreesClassifier,
        forest_classifier.RandomForestClassifier,
        forest_regressor.ExtraTreesRegressor,
        forest_regressor.RandomForestRegressor,
    )
}
SKLEARN_TREES: dict[str, Any] = {
    name: getattr(sklearn.tree, name) for name in ESTIMATORS if hasattr(sklearn.tree, name)
}


def name_of(model: Any, action: str) -> str:
    """The name of the model's class. Subclasses are refused: they may predict in their own way."""
    kind = type(model)
    if ESTIMATORS.get(kind.__name__) is kind:
        return kind.__name__
    if isinstance(model, Estimator):
        raise TypeError(
            f"Cannot {action} {kind.__name__}, a subclass whose code would be left behind. "
            "Pickle it instead."
        )
    raise TypeError(
        f"Cannot {action} a {kind.__module__}.{kind.__name__}: it is not a cyboost estimator. "
        "cyboost.from_sklearn converts scikit-learn's trees, forests and boosting."
    )


def engine_model(estimator: Any, action: str) -> TreeModel:
    """The model of a fitted estimator of ours, which must consist of the engine's own trees."""
    name = name_of(estimator, action)
    model = model_of(estimator)
    if model is None and hasattr(estimator, "init_"):
        raise ValueError(
            f"Cannot {action} this {name}: its init is an external estimator "
            f"({type(estimator.init_).__name__}), which cyboost knows only as a Python object. "
            "Use pickle or joblib, or fit with init=None."
        )
    if model is None:
        raise ValueError(
            f"Cannot {action} this {name}: it boosts external estimators "
            f"({type(estimator.estimators_[0]).__name__}), which cyboost did not grow and knows "
            "only as Python objects. Use pickle or joblib, or boost plain trees with native=True."
        )
    return model
