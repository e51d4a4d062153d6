"""What a model gets right on hard input, its file and its conversions get right too."""

import numpy as np
import pytest
from every_estimator import CLASSES, ESTIMATORS, answers, each, fitted, toy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

import cyboost as cb

FLOAT32 = np.finfo(np.float32)
MODELS = CLASSES | {name: ESTIMATORS[name] for name in ("boost-real", "boost-trees")}
WIDE = ["epoch", "below float32", "beyond float32"]


def hard_case(model, case):
    """A fitted model, and its rows with their neighbours in float32 and float64."""
    X, y = toy(model, 80)
    X, weights = np.round(X * 8), None
    X[::6, 1] = np.nan
    X = {
        "subnormal": X * float(FLOAT32.smallest_subnormal),
        "adjacent": 1.5 + X * float(FLOAT32.eps),
        "top of float32": X / 32 * float(FLOAT32.max),
        "epoch": X + 1.8e12,
        "below float32": X * 1e-300,
        "beyond float32": X / 32 * np.finfo(float).max,
    }.get(case, X)
    if case == "missingness":
        X[:, 2] = np.where(y > np.median(y), np.nan, 7)
    elif case == "steep weights":
        weights = 10 ** np.linspace(-125, 125, len(y)) + (np.arange(len(y)) > 40) * 1e125
    elif case == "flawless":
        y = 1 + (X[:, 0] > 0)
    elif case == "one value":
        if isinstance(model, cb.GradientBoostingClassifier):
            pytest.skip("it refuses one class")
        y = np.ones(len(y), int)
    elif not is_classifier(model):
        y = {"tiny y": y * 1e-300, "huge y": y * 1e306, "offset y": y + 1e12}.get(case, y)
    rows = X.astype(np.float64 if case in WIDE else np.float32)
    rows = np.vstack([rows, rows / 2 + rows[::-1] / 2])
    rows = np.vstack([rows, np.nextafter(rows, rows[::-1])])
    return fitted(model, X, y, weights), rows


each_case = pytest.mark.parametrize(
    "case",
    [
        *("subnormal", "adjacent", "top of float32", *WIDE, "missingness", "steep weights"),
        *("flawless", "one value", "tiny y", "huge y", "offset y"),
    ],
)


@each_case
@each(MODELS)
def test_the_model_file(model, case, tmp_path):
    model, rows = hard_case(model, case)
    cb.save(model, tmp_path / "model")
    loaded = cb.load(tmp_path / "model")
    assert_array_equal(answers(loaded, rows), answers(model, rows))
    assert_array_equal(loaded.feature_importances_, model.feature_importances_)


@each_case
@each(MODELS)
def test_onnx(model, case):
    pytest.importorskip("onnx")
    onnxruntime = pytest.importorskip("onnxruntime")
    model, rows = hard_case(model, case)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(cb.to_onnx(model).SerializeToString(), options)
    assert_allclose(session.run(None, {"X": rows})[-1], answers(model, rows), rtol=1e-12)


@each_case
@each({name: model for name, model in MODELS.items() if "real" not in name})
def test_scikit_learn(model, case):
    model, rows = hard_case(model, case)
    if case in WIDE:
        with pytest.raises(ValueError, match="needs float64"):
            cb.to_sklearn(model)
        return
    if "Boost" in repr(model):  # scikit-learn's refuses NaN
        rows = rows[~np.isnan(rows).any(axis=1)]
    assert_allclose(cb.to_sklearn(model).predict(rows), model.predict(rows), rtol=1e-12)
