"""The script that wrote the files beside it. They must never be written again.

Each NAME.cyboost is a model in format 1, and NAME.json holds some rows and what it said of them.
A later format gets a folder of its own.

    PYTHONPATH=tests/support python -P tests/io/format_1/write.py
"""

import warnings
from pathlib import Path

import numpy as np
import sklearn.tree
from freezing import freeze
from model_zoo import make, make_rows, target_for, two_outputs

FOLDER = Path(__file__).parent
MODELS = {
    "AdaBoostClassifier": ("frame", {"algorithm": "SAMME.R", "class_weight": "balanced"}),
    "AdaBoostRegressor": (
        "nan",
        {"estimator": sklearn.tree.DecisionTreeRegressor(max_depth=2), "early_stopping": True},
    ),
    "DecisionStump": ("frame", {}),
    "DecisionTreeClassifier": ("wide", {"criterion": "entropy", "class_weight": {"low": 0.3}}),
    "DecisionTreeRegressor": ("frame", {"criterion": "absolute_error", "max_leaf_nodes": 12}),
    "ExtraTreeClassifier": ("outputs", {"max_depth": 4}),
    "ExtraTreeRegressor": ("nan", {"random_state": np.random.RandomState(0), "max_depth": 5}),
    "ExtraTreesClassifier": ("wide", {"max_depth": 3}),
    "ExtraTreesRegressor": ("outputs", {"max_depth": 3}),
    "RandomForestClassifier": ("frame", {"max_depth": 3, "oob_score": True}),
    "RandomForestRegressor": ("frame", {"max_depth": 4, "oob_score": True, "quantiles": True}),
}


def write(name, kind, parameters):
    model, (X, signal) = make(name, **parameters), make_rows(kind)
    y = two_outputs(model, signal) if kind == "outputs" else target_for(model, signal)
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, y, np.random.default_rng(0).random(len(y)))
    freeze(model, make_rows(kind, seed=1)[0][:16], FOLDER / name)


if __name__ == "__main__":
    for name, recipe in MODELS.items():
        write(name, *recipe)
