"""The script that wrote the files beside it. They must never be written again.

NAME.cyboost or NAME-CASE.cyboost is a model in format 2, and its .json holds some rows and what it
said of them. The script needs scikit-learn 1.10, for the splits by hash.

    PYTHONPATH=tests/support python -P tests/io/format_2/write.py
"""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn.ensemble
from freezing import freeze
from model_zoo import NAMES, make, make_rows, target_for, two_outputs

import cyboost

FOLDER = Path(__file__).parent
N_ROWS = 480
GROUPS = np.arange(N_ROWS) // 3
ATTRIBUTES = [
    "classes_",
    "estimator_errors_",
    "estimator_weights_",
    "max_features_",
    "n_estimators_",
    "oob_improvement_",
    "oob_score_",
    "oob_scores_",
    "stop_reason_",
    "train_score_",
    "validation_score_",
]
PICKLED = "GradientBoostingClassifier", "RandomForestRegressor-calibrated"


def make_shops(seed=0):
    """Every kind of column, and a whole number that depends on them, with uneven noise."""
    rng = np.random.RandomState(seed)
    town, shop, grade, day, size = rng.randint([7, 40, 3, 90, 50], size=(N_ROWS, 5)).T
    X = pd.DataFrame(
        {
            "town": np.array([*"ABCDEF", None])[town],  # split by sets
            "shop": pd.Categorical(shop),  # and by scores
            "receipt": [f"r{seed}-{row}" for row in range(N_ROWS)],  # ids, which are not kept
            "grade": pd.Categorical.from_codes(grade, ["small", "medium", "large"], ordered=True),
            "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(day, "D"),
            "wait": pd.to_timedelta(rng.randint(60, size=N_ROWS), "s"),
            "size": np.where(size < 5, np.nan, size),
        }
    )
    noise = rng.randint(-3, 4, N_ROWS) * np.where(size > 30, 12, 1)
    signal = 30 * (town % 2) + 12 * (shop * 7 % 5) + 9 * grade + day // 5 + noise
    return X, np.maximum(signal - 10, 0).astype(float)  # 0 is a point mass


def fit_on_shops(model, n_classes=3, **arguments):
    X, signal = make_shops()
    return model.fit(X, target_for(model, signal, n_classes), **arguments)


def models_of_shops():
    X_later, later = (part[-40:] for part in make_shops(seed=1))
    weights = 1 + np.arange(N_ROWS) % 4 / 3
    for name in "DecisionStump", "ExtraTreeClassifier", "DecisionTreeRegressor":
        model = make(name) if "Stump" in name else make(name, max_leaf_nodes=16)
        yield name, fit_on_shops(model, sample_weight=weights)

    model = make("AdaBoostClassifier", early_stopping=True, scoring="accuracy")
    yield "AdaBoostClassifier", fit_on_shops(model, groups=GROUPS)
    model = fit_on_shops(make("AdaBoostClassifier", algorithm="SAMME.R"))
    yield "AdaBoostClassifier-calibrated", model.calibrate(X_later, target_for(model, later))
    yield "AdaBoostRegressor", fit_on_shops(make("AdaBoostRegressor", early_stopping=True))

    model = make("GradientBoostingClassifier", n_estimators=2)
    yield "GradientBoostingClassifier", fit_on_shops(model)
    for case, parameters in {
        "binary": {"init": "zero"},
        "exponential": {"loss": "exponential", "n_iter_no_change": 2},
    }.items():
        model = make("GradientBoostingClassifier", n_estimators=3, **parameters)
        yield f"GradientBoostingClassifier-{case}", fit_on_shops(model, 2)
    model = fit_on_shops(make("GradientBoostingRegressor", n_estimators=2, warm_start=True))
    model.set_params(n_estimators=4, learning_rate=0.3, max_depth=2)
    yield "GradientBoostingRegressor", fit_on_shops(model)
    for loss, parameters in {
        "absolute_error": {"subsample": 0.6},
        "huber": {"alpha": 0.8, "n_iter_no_change": "auto"},
        "quantile": {"alpha": 0.3},
    }.items():
        model = make("GradientBoostingRegressor", n_estimators=3, loss=loss, **parameters)
        yield f"GradientBoostingRegressor-{loss}", fit_on_shops(model, groups=GROUPS)

    model = make("RandomForestClassifier", max_depth=3, oob_score="roc_auc")
    model = fit_on_shops(model.set_params(class_weight="balanced"), 2, groups=GROUPS)
    yield "RandomForestClassifier", model
    yield "DecisionTreeClassifier-of_forest", model[1]
    model = make("RandomForestRegressor", n_estimators=8, min_samples_leaf=12, max_samples=0.5)
    model.set_params(quantiles=True, oob_score=True)
    yield "RandomForestRegressor", fit_on_shops(model, groups=GROUPS)
    model = fit_on_shops(make("RandomForestRegressor", n_estimators=3, max_depth=3))
    yield "RandomForestRegressor-calibrated", model.calibrate(X_later, later)

    X, signal = make_shops()
    theirs = sklearn.ensemble.ExtraTreesRegressor(
        2, max_depth=3, categorical_features=["town", "shop"], random_state=0
    )
    model = cyboost.from_sklearn(theirs.fit(X[["town", "shop", "size"]], signal))
    yield "ExtraTreesRegressor-hashes", model


def models_of_arrays():
    """Each comes with the kind of its rows."""
    X, signal = make_rows("nan")
    model = make("DecisionTreeClassifier", max_depth=3)
    yield "DecisionTreeClassifier", model.fit(X, two_outputs(model, signal)), "nan"
    model = make("ExtraTreesRegressor", n_estimators=2, max_depth=3, bootstrap=True)
    model.fit(X[::-1], two_outputs(model, signal)).set_params(warm_start=True, n_estimators=3)
    yield "ExtraTreesRegressor", model.fit(X, two_outputs(model, signal)), "nan"
    model = make("ExtraTreesClassifier", n_estimators=2)  # most of its values are 0
    yield "ExtraTreesClassifier", model.fit(X, signal.argsort().argsort() // 4), "nan"
    X, signal = make_rows("wide")
    model = make("ExtraTreeRegressor", max_depth=4, random_state=np.random.RandomState(0))
    yield "ExtraTreeRegressor", model.fit(pd.DataFrame(X, columns=[3, 5, 7, 9]), signal), "wide"


def write(name, model, rows):
    attributes = [attribute for attribute in ATTRIBUTES if hasattr(model, attribute)]
    if name == "RandomForestClassifier":
        attributes.append("estimators_samples_")  # drawn again from the seeds and the groups
    freeze(model, rows, FOLDER / name, attributes)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
    rows = make_shops(seed=1)[0][:12].astype({"shop": object, "wait": str})
    rows.loc[0, "town"], rows.loc[1, "shop"] = "new", 99
    models = dict(models_of_shops())
    for name, model in models.items():
        write(name, model, rows)
    for name, model, kind in models_of_arrays():
        write(name, model, make_rows(kind, seed=1)[0][:12])
    for name, content in {
        "unfitted": {name: make(name) for name in NAMES},
        "fitted": {name: models[name] for name in PICKLED},
    }.items():
        with (FOLDER / f"{name}.pickle").open("xb") as file:
            pickle.dump(content, file, 4)
