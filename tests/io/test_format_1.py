"""Files that an earlier release wrote load, and predict the same, for ever."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from model_zoo import NAMES, answers, assert_identical, digest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import cyboost as cb

FOLDER = Path(__file__).parent / "format_1"


@pytest.mark.parametrize("name", [name for name in NAMES if "Gradient" not in name])
def test_format_1(name):
    model = cb.load(FOLDER / f"{name}.cyboost")
    record = json.loads((FOLDER / f"{name}.json").read_text())
    assert type(model) is getattr(cb, name)
    assert digest(model) == record["nodes"]
    found = answers(model, record["rows"])
    for method, answer in record["answers"].items():
        got, wanted = np.hstack(found[method]), np.hstack(answer)
        if wanted.dtype.kind == "f":  # exp and log round differently from platform to platform
            assert_allclose(got, wanted, rtol=1e-12, err_msg=method)
        else:
            assert_array_equal(got, wanted, err_msg=method)


@pytest.mark.parametrize("name", ["forest", "boosting"])
def test_auto_still_means_every_feature_in_a_classifier_of_format_1(name):
    X = np.random.RandomState(0).randint(9, size=(60, 9))
    y = X[:, 0] + X[:, 1] > 8
    loaded = cb.load(FOLDER / f"auto_{name}.cyboost")
    assert loaded[0].max_features_ == 9
    unpickled = pickle.loads((FOLDER / f"auto_{name}.pickle").read_bytes())
    for refitted in clone(loaded).fit(X, y), unpickled.fit(X, y):
        assert digest(refitted) == digest(loaded)


def test_early_stopping_of_format_1_keeps_its_score_and_patience():
    model = cb.load(FOLDER / "AdaBoostRegressor.cyboost")
    assert (model.scoring, model.n_iter_no_change) == (None, 10)


@pytest.mark.parametrize("name", [name for name in NAMES if "Gradient" not in name])
def test_a_model_of_format_1_is_saved_again_whole(name, tmp_path):
    model = cb.load(FOLDER / f"{name}.cyboost")
    cb.save(model, tmp_path / "again")
    assert_identical(cb.load(tmp_path / "again"), model)
