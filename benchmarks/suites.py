"""The rows of each suite."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from sklearn.metrics import f1_score

from benchmarks import actions
from benchmarks.data import CHANGES, Real, Synthetic, Text, real_sets
from benchmarks.libraries import Model


@dataclass(frozen=True)
class Row:
    table: str
    name: str
    model: Model
    data: Synthetic | Text | Real
    peers: tuple[str, ...]
    action: Callable = actions.fit
    n_threads: int = 1


STUMPS = Model("AdaBoostClassifier", 200, depth=1)
R2 = Model("AdaBoostRegressor", 50, depth=3)
REGRESSION = Model("RandomForestRegressor", 100)
CLASSIFICATION = Model("RandomForestClassifier", 100)
MODELS = {
    "Gini stumps": STUMPS,
    "AdaBoost.R2": R2,
    "regression forest": REGRESSION,
    "classification forest": CLASSIFICATION,
}
HEADLINE = {"least-error stumps": replace(STUMPS, least_error=True), **MODELS}
SKLEARN = ("scikit-learn",)


def fit_peers(model, ydf=False):
    if model.depth:
        return (*SKLEARN, "LightGBM")
    return (*SKLEARN, "intelex") + ("YDF",) * ydf + ("aoclda",) * model.classification


def synthetic(model, n_rows, n_features=20, change=None):
    return Synthetic(
        n_rows, n_features, 2 if model.classification else 0, change and CHANGES[change]
    )


def large(model, n_rows=100_000, change=None):
    return synthetic(model, n_rows, 50 if model.classification else 20, change)


def having(model, **options):
    return replace(model, options=options)


def spell(value):
    return "[...]" if isinstance(value, list) else getattr(value, "__name__", repr(value))


def fit():
    for title, model in HEADLINE.items():
        sets = {"large": large(model), "500 rows": large(model, 500)}
        sets |= {real.path.stem: real for real in real_sets(model.classification)}
        for name, data in sets.items():
            yield Row(title, name, model, data, fit_peers(model, ydf=True))


def predict():
    for title, model in HEADLINE.items():
        peers = SKLEARN if model.depth else (*SKLEARN, "intelex", "onnxruntime", "YDF")
        calls = {"batch": actions.predict, "one row": actions.predict_one_row}
        if model.classification:
            calls["probabilities"] = partial(actions.batch, "predict_proba")
        if model.depth:
            calls["staged"] = actions.staged_predict
        for name, action in calls.items():
            yield Row(title, name, model, large(model, 10_000, "float32"), peers, action)
    for method in ("apply", "decision_path"):
        data, action = large(CLASSIFICATION, 10_000, "float32"), partial(actions.batch, method)
        yield Row("classification forest", method, CLASSIFICATION, data, SKLEARN, action)
    for change in ("float64", "Fortran order", "pandas", "polars", "10% missing", "CSR"):
        data = large(CLASSIFICATION, 10_000, change if change != "float64" else None)
        yield Row("batches by input", change, CLASSIFICATION, data, SKLEARN, actions.predict)


def options():
    n_rows = 10_000
    settings = [
        (CLASSIFICATION, {"criterion": "entropy"}),
        (CLASSIFICATION, {"criterion": "log_loss"}),
        (REGRESSION, {"criterion": "absolute_error"}),
        (REGRESSION, {"criterion": "poisson"}),
        (REGRESSION, {"max_depth": 8}),
        (REGRESSION, {"max_features": 0.3}),
        (CLASSIFICATION, {"max_features": None}),
        (REGRESSION, {"min_samples_split": 20}),
        (REGRESSION, {"min_samples_leaf": 5}),
        (REGRESSION, {"min_weight_fraction_leaf": 0.001}),
        (REGRESSION, {"max_leaf_nodes": 256}),
        (REGRESSION, {"min_impurity_decrease": 0.001}),
        (CLASSIFICATION, {"ccp_alpha": 0.0005}),
        (REGRESSION, {"monotonic_cst": [0, 0, 0, 1, 1] + [0] * 15}),
        (CLASSIFICATION, {"class_weight": "balanced"}),
        (CLASSIFICATION, {"class_weight": "balanced_subsample"}),
        (CLASSIFICATION, {"bootstrap": False}),
        (CLASSIFICATION, {"max_samples": 0.3}),
        (CLASSIFICATION, {"warm_start": True}),
        (CLASSIFICATION, {"oob_score": f1_score}),
        (R2, {"loss": "square"}),
        (R2, {"loss": "exponential"}),
        (STUMPS, {"learning_rate": 0.1}),
        (Model("ExtraTreesRegressor", 100), {}),
        (Model("ExtraTreesClassifier", 100), {}),
        (Model("DecisionTreeRegressor", 1), {}),
        (Model("DecisionTreeClassifier", 1), {}),
        (Model("DecisionTreeRegressor", 1), {"splitter": "random"}),
        (Model("DecisionTreeClassifier", 1), {"splitter": "random"}),
        (Model("ExtraTreeRegressor", 1), {}),
        (Model("ExtraTreeClassifier", 1), {}),
    ]
    for model, given in settings:
        text = ", ".join(f"{name}={spell(value)}" for name, value in given.items())
        data = synthetic(model, n_rows, change="counts" if "poisson" in text else None)
        yield Row("parameters", f"`{model.name}({text})`", having(model, **given), data, SKLEARN)

    inputs = {
        "regression forest": ["3 outputs", "10% missing", "CSC", "category columns"],
        "classification forest": [
            *("3 outputs", "10% missing", "CSR", "CSC", "COO", "CSR, 64-bit indices", "pyarrow"),
            *("category columns", "string columns", "nullable columns", "boolean columns"),
            "datetime column",
        ],
        "Gini stumps": ["10% missing", "CSR", "category columns"],
        "AdaBoost.R2": ["10% missing", "CSR"],
    }
    for title, changes in inputs.items():
        model = MODELS[title]
        for change in changes:
            # scikit-learn's AdaBoost refuses NaN.
            peers = ("LightGBM",) if model.depth and "missing" in change else SKLEARN
            data = synthetic(model, n_rows, change=change)
            yield Row("inputs", f"{title}, {change}", model, data, peers)
    name = "classification forest, sparse 20,000 x 1,000,000, 10 trees"
    yield Row("inputs", name, replace(CLASSIFICATION, n_trees=10), Text(20_000, 1_000_000), SKLEARN)


def shapes():
    def row(table, name, model, data):
        return Row(table, name, model, data, fit_peers(model))

    # Rows, features and trees: where the peers would take minutes, all libraries grow fewer.
    largest = {
        "Gini stumps": [(1_000, 5_000, 200), (1_000_000, 5, 200)],
        "AdaBoost.R2": [(1_000, 5_000, 10), (300_000, 5, 10)],
        "regression forest": [(1_000, 5_000, 10), (300_000, 5, 10)],
        "classification forest": [(1_000, 5_000, 100), (1_000_000, 5, 10)],
    }
    for title, model in MODELS.items():
        yield row("sizes", f"{title}, 3,000 x 5", model, synthetic(model, 3_000, 5))
        for n_rows, n_features, n_trees in largest[title]:
            name = f"{title}, {n_rows:,} x {n_features:,}, {n_trees} trees"
            data = synthetic(model, n_rows, n_features)
            yield row("sizes", name, replace(model, n_trees=n_trees), data)
    for title in ("Gini stumps", "classification forest"):
        for n_classes in (10, 100):
            data = Synthetic(5_000, 30, n_classes)
            yield row("classes", f"{title}, {n_classes} classes", MODELS[title], data)
    for title, model in MODELS.items():
        containers = ("float32", "Fortran order", "pandas", "polars") * (model is STUMPS)
        for change in ("discrete", "one-hot", "weights", *containers):
            peers = (*SKLEARN, "LightGBM" if model.depth else "intelex")
            yield Row(
                "data", f"{title}, {change}", model, synthetic(model, 5_000, 20, change), peers
            )
    for model in (STUMPS, R2):
        for depth in range(1, 9):
            deeper = replace(model, n_trees=50, depth=depth)
            name = f"{model.name}, depth {depth}"
            yield row("depths, 50 rounds", name, deeper, synthetic(model, 4_000))


def threads():
    for title, model in HEADLINE.items():
        for n_threads in (1, 2):
            peers = fit_peers(model) if n_threads > 1 else ()
            yield Row(
                title,
                f"fit, n_jobs={n_threads}",
                model,
                large(model),
                peers,
                actions.fit,
                n_threads,
            )
    data = large(CLASSIFICATION, 10_000, "float32")
    for n_threads in (1, 2):
        name, peers = f"batch, n_jobs={n_threads}", (*SKLEARN, "intelex")
        yield Row(
            "classification forest", name, CLASSIFICATION, data, peers, actions.predict, n_threads
        )


def extras():
    data, quantiles = Synthetic(5_000, 10), having(REGRESSION, quantiles=True)
    forest = {
        "fit with quantiles": (quantiles, actions.fit, ("quantile-forest",)),
        "predict 3 quantiles": (quantiles, actions.predict_quantiles, ("quantile-forest",)),
        "predict intervals": (quantiles, partial(actions.batch, "predict_interval"), ()),
        "fit with OOB score": (having(REGRESSION, oob_score=True), actions.fit, SKLEARN),
        "OOB importances": (REGRESSION, actions.oob_importances, ()),
        f"SHAP, {actions.EXPLAINED_ROWS} rows": (REGRESSION, actions.shap_values, ("shap",)),
        "save (peer: joblib)": (REGRESSION, actions.save, SKLEARN),
        "load (peer: joblib)": (REGRESSION, actions.load, SKLEARN),
        "file size (peer: joblib)": (REGRESSION, actions.file_size, SKLEARN),
        "to_sklearn": (REGRESSION, actions.to_sklearn, ()),
        "from_sklearn": (REGRESSION, actions.from_sklearn, ()),
        "to_onnx, 10 trees": (replace(REGRESSION, n_trees=10), actions.to_onnx, ("skl2onnx",)),
    }
    for name, (model, action, peers) in forest.items():
        yield Row("regression forest", name, model, data, peers, action)
    oob, classes = having(CLASSIFICATION, oob_score=True), Synthetic(5_000, 10, 2)
    yield Row("classifiers", "forest, fit with OOB score", oob, classes, SKLEARN)
    name = f"forest, SHAP, {actions.EXPLAINED_ROWS} rows"
    yield Row("classifiers", name, CLASSIFICATION, classes, ("shap",), actions.shap_values)
    yield Row("start-up", "import", REGRESSION, data, SKLEARN, actions.import_time)
    for title, model in HEADLINE.items():
        yield Row("working memory, large", title, model, large(model), (), actions.working_memory)


SUITES = {suite.__name__: suite for suite in (fit, predict, options, shapes, threads, extras)}
