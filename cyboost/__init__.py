"""scikit-learn's boosting and random forests, with exact splits, many times faster."""

import importlib as _importlib
import typing as _typing

# First, while the stack is shallow: from deep in our own modules, CPython takes a tenth longer.
import sklearn as _sklearn  # noqa: F401

from cyboost._estimators.adaboost_classifier import AdaBoostClassifier
from cyboost._estimators.adaboost_regressor import AdaBoostRegressor
from cyboost._estimators.forest_classifier import ExtraTreesClassifier, RandomForestClassifier
from cyboost._estimators.forest_regressor import ExtraTreesRegressor, RandomForestRegressor
from cyboost._estimators.gradient_boosting import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from cyboost._estimators.stump import DecisionStump
from cyboost._estimators.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from cyboost._explain.dependence import partial_dependence
from cyboost._explain.oob import oob_importances
from cyboost._explain.shap import shap_interaction_values, shap_values
from cyboost._explain.text import export_text
from cyboost._io.onnx import to_onnx
from cyboost._io.onnx.hooks import register_with_skl2onnx
from cyboost._patch import patch_sklearn, unpatch_sklearn

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "DecisionStump",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "export_text",
    "from_sklearn",
    "load",
    "oob_importances",
    "partial_dependence",
    "patch_sklearn",
    "register_with_skl2onnx",
    "save",
    "shap_interaction_values",
    "shap_values",
    "to_onnx",
    "to_sklearn",
    "unpatch_sklearn",
]

if _typing.TYPE_CHECKING:  # to a type checker, __getattr__ would make any misspelt name valid
    from cyboost._io.model_file import load, save
    from cyboost._io.sklearn_conversion import from_sklearn, to_sklearn

    __version__: str
else:

    def __getattr__(name):
        """Import on first use what needs an optional dependency, or scikit-learn's own trees."""
        if name in ("dask", "plot"):
            return _importlib.import_module(f"{__name__}.{name}")
        if name == "__version__":
            return _importlib.import_module("importlib.metadata").version(__name__)
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "model_file" if name in ("load", "save") else "sklearn_conversion"
        return getattr(_importlib.import_module(f"{__name__}._io.{module}"), name)

    def __dir__():
        return sorted({*globals(), *__all__, "__version__"})
