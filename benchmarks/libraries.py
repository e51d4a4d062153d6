"""The same model as each library spells it. Every builder gives an object with fit and predict."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import pandas as pd
import sklearn.ensemble
import sklearn.tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import cyboost


@dataclass(frozen=True)
class Model:
    name: str  # of the class, in cyboost and scikit-learn
    n_trees: int  # or rounds
    depth: int | None = None
    options: tuple[tuple[str, Any], ...] = ()
    least_error: bool = False  # boost cyboost's DecisionStump, where peers boost their own
    n_threads: int = 1

    @property
    def classification(self):
        return self.name.endswith("Classifier")

    @property
    def kind(self):
        return "Classifier" if self.classification else "Regressor"

    @property
    def adaboost(self):
        return self.name.startswith("AdaBoost")


def twin(ensembles, trees, model, seed):
    """The model from a library that has scikit-learn's names."""
    options = {"n_estimators": model.n_trees, "random_state": seed, **dict(model.options)}
    if model.adaboost:
        options["estimator"] = getattr(trees, f"DecisionTree{model.kind}")(max_depth=model.depth)
    else:
        options["max_depth"] = model.depth
    estimator = getattr(ensembles, model.name)(**options)
    if "n_jobs" in estimator.get_params(deep=False):
        estimator.set_params(n_jobs=model.n_threads)
    return estimator


def build_cyboost(model, data, seed):
    estimator = twin(cyboost, cyboost, model, seed)
    if model.least_error:
        estimator.set_params(estimator=cyboost.DecisionStump())
    return estimator


def build_sklearn(model, data, seed):
    """A frame's categories are encoded first, as its users have to."""
    estimator = twin(sklearn.ensemble, sklearn.tree, model, seed)
    if not isinstance(data.X, pd.DataFrame):
        return estimator
    codes = OrdinalEncoder(), list(data.X.select_dtypes("category"))
    return make_pipeline(make_column_transformer(codes, remainder="passthrough"), estimator)


def build_patched(model, data, seed):
    cyboost.patch_sklearn()
    return build_sklearn(model, data, seed)


def build_intelex(model, data, seed):
    return twin(import_module("sklearnex.ensemble"), None, model, seed)


def build_aoclda(model, data, seed):
    """Its threads follow OMP_NUM_THREADS, and 29 is its greatest depth."""
    from aoclda.decision_forest import decision_forest

    return decision_forest(n_trees=model.n_trees, seed=seed, histogram=True)


def build_quantile_forest(model, data, seed):
    from quantile_forest import RandomForestQuantileRegressor

    return RandomForestQuantileRegressor(model.n_trees, random_state=seed)


def boosting_options(model, data, seed):
    """Beside AdaBoost, as many trees in whole rounds, each of which has a tree for each class."""
    rounds, rate = model.n_trees, 0.1
    if model.adaboost:
        n_classes = data.y.max() + 1 if model.classification else 0
        rounds = max(1, round(rounds / (n_classes if n_classes > 2 else 1)))
        rate = 0.5  # at AdaBoost's rate of 1 they diverge on many classes
    return rounds, {"max_depth": model.depth, "learning_rate": rate, "random_state": seed}


def build_lightgbm(model, data, seed):
    rounds, options = boosting_options(model, data, seed)
    return getattr(import_module("lightgbm"), f"LGBM{model.kind}")(
        n_estimators=rounds, num_leaves=2**model.depth, n_jobs=1, verbose=-1, **options
    )


def build_xgboost(model, data, seed):
    rounds, options = boosting_options(model, data, seed)
    return getattr(import_module("xgboost"), f"XGB{model.kind}")(
        n_estimators=rounds, tree_method="hist", n_jobs=1, **options
    )


def build_hist_gradient_boosting(model, data, seed):
    rounds, options = boosting_options(model, data, seed)
    return getattr(sklearn.ensemble, f"HistGradientBoosting{model.kind}")(
        max_iter=rounds, max_leaf_nodes=None, early_stopping=False, **options
    )


BUILDERS = {
    "cyboost": build_cyboost,
    "scikit-learn": build_sklearn,
    "patched scikit-learn": build_patched,
    "intelex": build_intelex,
    "aoclda": build_aoclda,
    "quantile-forest": build_quantile_forest,
    "LightGBM": build_lightgbm,
    "XGBoost": build_xgboost,
    "HistGradientBoosting": build_hist_gradient_boosting,
}
PACKAGES = (
    *("cyboost", "numpy", "scikit-learn", "scikit-learn-intelex", "aoclda", "lightgbm", "xgboost"),
    *("ydf", "pylignum", "onnxruntime", "skl2onnx", "quantile-forest", "shap", "shapiq"),
    "woodelf-explainer",
)
