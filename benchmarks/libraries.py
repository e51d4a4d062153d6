"""The same model as each library spells it. Every builder gives an object with fit and predict."""

from dataclasses import dataclass, field
from importlib import import_module

import numpy as np
import pandas as pd
import scipy.sparse
import sklearn.ensemble
import sklearn.tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder


@dataclass(frozen=True)
class Model:
    name: str  # of the class, in cyboost and scikit-learn
    n_trees: int
    options: dict = field(default_factory=dict)
    depth: int | None = None  # of AdaBoost's members
    least_error: bool = False  # boost cyboost's DecisionStump, where peers boost their own

    @property
    def classification(self):
        return self.name.endswith("Classifier")

    @property
    def equal_trees(self):
        """Whether all trees cost alike. In boosting, only stumps on fixed rows do."""
        return self.depth is None or (self.depth == 1 and self.classification)


def twin(ensembles, trees, model, n_threads, seed):
    """The model from a library that has scikit-learn's names."""
    if model.name.endswith(("TreeClassifier", "TreeRegressor")):
        return getattr(trees, model.name)(random_state=seed, **model.options)
    estimator = getattr(ensembles, model.name)(
        n_estimators=model.n_trees, random_state=seed, **model.options
    )
    if model.depth:
        member = getattr(trees, model.name.replace("AdaBoost", "DecisionTree"))
        estimator.set_params(estimator=member(max_depth=model.depth))
    if "n_jobs" in estimator.get_params(deep=False):
        estimator.set_params(n_jobs=n_threads)
    return estimator


def build_cyboost(model, data, n_threads, seed):
    import cyboost

    estimator = twin(cyboost, cyboost, model, n_threads, seed)
    if model.least_error:
        estimator.set_params(estimator=cyboost.DecisionStump())
    return estimator


def build_sklearn(model, data, n_threads, seed):
    estimator = twin(sklearn.ensemble, sklearn.tree, model, n_threads, seed)
    return behind_encoder(estimator, data.X)


def narrow_indices(X):
    return scipy.sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape)


def behind_encoder(estimator, X):
    """Input that scikit-learn refuses is converted first, as its users have to."""
    if scipy.sparse.issparse(X) and X.format == "csr" and X.indices.dtype == np.int64:
        return make_pipeline(FunctionTransformer(narrow_indices), estimator)
    if isinstance(X, pd.DataFrame):
        dates = list(X.select_dtypes("datetime"))
        texts = list(X.select_dtypes(exclude=["number", "bool", "datetime"]))
        if dates or texts:
            ticks = FunctionTransformer(lambda dates: dates.astype("int64"))
            steps = (OrdinalEncoder(), texts), (ticks, dates)
            return make_pipeline(
                make_column_transformer(*steps, remainder="passthrough"), estimator
            )
    return estimator


def build_intelex(model, data, n_threads, seed):
    return twin(import_module("sklearnex.ensemble"), None, model, n_threads, seed)


def build_quantile_forest(model, data, n_threads, seed):
    from quantile_forest import RandomForestQuantileRegressor

    return RandomForestQuantileRegressor(model.n_trees, n_jobs=n_threads, random_state=seed)


def build_lightgbm(model, data, n_threads, seed):
    """As many trees of the same depth, in whole rounds: it grows one a class in each."""
    import lightgbm

    n_classes = data.y.max() + 1 if model.classification else 0
    kind = lightgbm.LGBMClassifier if model.classification else lightgbm.LGBMRegressor
    return kind(
        n_estimators=max(1, model.n_trees // (n_classes if n_classes > 2 else 1)),
        max_depth=model.depth,
        num_leaves=2**model.depth,
        learning_rate=0.5,  # at AdaBoost's rate of 1 it diverges on many classes
        min_child_samples=1,
        n_jobs=n_threads,
        random_state=seed,
        verbose=-1,
    )


def build_aoclda(model, data, n_threads, seed):
    """Its threads follow OMP_NUM_THREADS, and 29 is its greatest depth."""
    from aoclda.decision_forest import decision_forest

    return decision_forest(n_trees=model.n_trees, seed=seed, histogram=True)


class YDF:
    """Its random forest, with full trees, averaged probabilities and no out-of-bag score."""

    def __init__(self, model, data, n_threads, seed):
        import ydf

        n_features = data.X.shape[1]
        self.classification, self.n_threads = model.classification, n_threads
        self.learner = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.CLASSIFICATION if model.classification else ydf.Task.REGRESSION,
            num_trees=model.n_trees,
            num_candidate_attributes=int(n_features**0.5) if model.classification else n_features,
            max_depth=-1,
            min_examples=1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=n_threads,
            random_seed=seed,
        )

    def fit(self, X, y):
        self.model = self.learner.train({"X": X, "y": y}, verbose=0)
        return self

    def predict_proba(self, X):
        return self.model.predict({"X": X}, num_threads=self.n_threads)

    def predict(self, X):
        outputs = self.predict_proba(X)
        if not self.classification:
            return outputs
        best = outputs.argmax(axis=1) if outputs.ndim == 2 else (outputs > 0.5).astype(int)
        return np.array(self.model.label_classes(), dtype=int)[best]


class OnnxSession:
    """A fitted scikit-learn model, exported by skl2onnx and run by onnxruntime."""

    def __init__(self, fitted, X, n_threads):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = n_threads
        graph = export_with_skl2onnx(fitted, X).SerializeToString()
        self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def predict(self, X):
        return self.session.run(None, {"X": X})[0]

    def predict_proba(self, X):
        return self.session.run(None, {"X": X})[1]


def export_with_skl2onnx(fitted, X):
    import skl2onnx

    options = {"zipmap": False} if hasattr(fitted, "classes_") else None
    return skl2onnx.to_onnx(fitted, X[:1].astype(np.float32), options=options)


BUILDERS = {
    "cyboost": build_cyboost,
    "scikit-learn": build_sklearn,
    "intelex": build_intelex,
    "LightGBM": build_lightgbm,
    "YDF": YDF,
    "aoclda": build_aoclda,
    "quantile-forest": build_quantile_forest,
}
# These serve cyboost's own trees, through `to_sklearn`, so they need no slow fit.
BORROWERS = ("scikit-learn", "onnxruntime", "shap", "skl2onnx")
PACKAGES = (
    *("cyboost", "numpy", "scikit-learn", "scikit-learn-intelex", "lightgbm", "ydf", "aoclda"),
    *("onnxruntime", "skl2onnx", "quantile-forest", "shap"),
)
