import os
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from mishaps import Tracer
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from twins import make_data

import cyboost

ESTIMATORS = [name for name in cyboost.__all__ if hasattr(getattr(cyboost, name), "fit")]


def frame_and_labels(**options):
    X, y = make_data("nan", **options)
    frame = pd.DataFrame(X, index=np.arange(300) * 2).add_prefix("x")
    return frame.assign(x3=frame.x3.map("level {}".format)), y


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_predicts_as_in_memory(client, name):
    model = getattr(cyboost, name)()
    frame, y = frame_and_labels(classes=3)
    y = np.array(["a", "b", "c"])[y] if is_classifier(model) else y
    X, _ = make_data("nan")
    blocks = da.from_array(X, chunks=((100, 0, 200), 4))
    parts = dd.from_pandas(frame, npartitions=3)
    for local, lazy in [(X, blocks), (frame[frame.index >= 200], parts.query("index >= 200"))]:
        model.fit(local, y[-len(local) :])
        for method in ["predict", "predict_proba"][: 1 + is_classifier(model)]:
            expected, result = (
                getattr(model, method)(local),
                getattr(cyboost.dask, method)(model, lazy),
            )
            assert_array_equal(result.compute(), expected)
            if lazy is blocks:
                assert (result.shape, result.dtype) == (expected.shape, expected.dtype)


def test_a_frame_keeps_its_index_and_gets_a_column_for_each_class(client):
    frame, y = frame_and_labels(classes=2)
    model = cyboost.RandomForestClassifier(5).fit(frame, np.array(["no", "yes"])[y])
    parts = dd.from_pandas(frame, npartitions=3)
    shares = cyboost.dask.predict_proba(model, parts).yes
    scored = parts.assign(label=cyboost.dask.predict(model, parts), share=shares).compute()
    assert_array_equal(scored.label, model.predict(frame))
    assert_array_equal(scored.share, model.predict_proba(frame)[:, 1])


def test_several_outputs(client):
    X, y = make_data(classes=3, outputs=2)
    y[:, 1] = y[:, 1] > 0
    blocks = da.from_array(X, chunks=100)
    for model in (cyboost.ExtraTreesRegressor(3), cyboost.ExtraTreesClassifier(3)):
        result = cyboost.dask.predict(model.fit(X, y), blocks)
        assert_array_equal(result.compute(), model.predict(X), strict=True)
    shares = dask.compute(*cyboost.dask.predict_proba(model, blocks))
    for ours, expected in zip(shares, model.predict_proba(X), strict=True):
        assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize("as_frame", [False, True])
def test_the_model_reaches_each_worker_once(client, tmp_path, as_frame):
    X, y = make_data()
    model = cyboost.RandomForestRegressor(5).fit(X, y)
    model.tracer = Tracer(tmp_path / "log")
    blocks = da.from_array(X, chunks=(10, -1))
    result = cyboost.dask.predict(model, dd.from_dask_array(blocks) if as_frame else blocks)
    assert_array_equal(result.compute(), model.predict(X))
    on_workers = [process for process in model.tracer.arrivals() if process != os.getpid()]
    assert len(on_workers) == len(set(on_workers)) > 0


def test_prediction_is_lazy_and_outlasts_a_refit():
    X, y = make_data(classes=2)
    model = cyboost.DecisionTreeClassifier().fit(X, y)
    unreadable = da.from_delayed(dask.delayed(pytest.fail)(), X.shape, float)
    assert cyboost.dask.predict_proba(model, unreadable).shape == (300, 2)
    result = cyboost.dask.predict(model, da.from_array(X))
    model.fit(X, 1 - y)
    assert_array_equal(result.compute(), y)


def test_mistakes_are_found_before_anything_is_computed():
    frame, y = frame_and_labels()
    parts = dd.from_pandas(frame, npartitions=2)
    model = cyboost.DecisionTreeRegressor()
    with pytest.raises(NotFittedError):
        cyboost.dask.predict(model, parts)
    with pytest.raises(ValueError, match="x0"):
        cyboost.dask.predict(model.fit(frame, y), parts.drop(columns="x0"))
    with pytest.raises(TypeError, match="no probabilities"):
        cyboost.dask.predict_proba(model, parts)
    with pytest.raises(ValueError, match="X has 2 features"):
        cyboost.dask.predict(model.fit([[0]], [0]), da.zeros((5, 2)))


def test_dask_is_imported_on_use():
    script = "import sys, cyboost; assert 'dask' not in sys.modules; cyboost.dask.fit"
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
