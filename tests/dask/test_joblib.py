import os

import numpy as np
import pytest
from joblib import parallel_config
from mishaps import Tracer, die_once_while_growing, live_on
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score
from twins import assert_same_forest, make_data

from cyboost import RandomForestClassifier, RandomForestRegressor
from cyboost._training.grower import Grower


def fit(layout="nan", **parameters):
    """With fractions in y and the weights, so that any change in the order of a sum would show."""
    X, y = make_data(layout)
    noise, weights = np.random.default_rng(0).random((2, len(y)))
    forest = RandomForestRegressor(31, oob_score=True, random_state=0, **parameters)
    return forest.fit(X, y + noise, weights)


@pytest.fixture
def tracer(tmp_path, monkeypatch):
    """Travels with the training data of every forest."""
    tracer, make_plan = Tracer(tmp_path / "log"), RandomForestRegressor._plan

    def traced_plan(*arguments):
        plan = make_plan(*arguments)
        vars(plan)["tracer"] = tracer
        return plan

    monkeypatch.setattr(RandomForestRegressor, "_plan", traced_plan)
    tracer.log.touch()
    return tracer


@pytest.mark.parametrize("layout", ["nan", "sparse"])
def test_dask_workers_get_the_data_once_and_grow_the_same_forest(client, tracer, layout):
    local = fit(layout)
    with parallel_config(backend="dask"):
        remote = fit(layout)
    assert_same_forest(remote, local)
    assert_array_equal(remote.oob_prediction_, local.oob_prediction_)
    on_workers = [process for process in tracer.arrivals() if process != os.getpid()]
    assert len(on_workers) == len(set(on_workers)) > 0


def test_any_process_backend_works(tracer):
    with parallel_config(backend="loky", idle_worker_timeout=1):
        remote = fit(n_jobs=2)
    assert len(tracer.arrivals()) == 2
    assert_same_forest(remote, fit())


@pytest.mark.parametrize(
    ("config", "n_jobs"),
    [({}, 2), ({"n_jobs": 2}, None), ({"backend": "threading"}, 2), ({"backend": "loky"}, None)],
)
def test_threads_stay_the_default(monkeypatch, config, n_jobs):
    grown_here, grow = [], Grower.grow
    monkeypatch.setattr(
        Grower, "grow", lambda *given, **named: grown_here.append(1) or grow(*given, **named)
    )
    with parallel_config(**config):
        fit(n_jobs=n_jobs)
    assert len(grown_here) == 31


def test_a_worker_dying_changes_nothing(client, tmp_path):
    client.run(die_once_while_growing, tmp_path / "died")
    with parallel_config(backend="dask"):
        remote = fit()
    client.run(live_on)
    assert (tmp_path / "died").exists()
    assert_same_forest(remote, fit())


def test_a_forest_inside_cross_validation_on_the_cluster(client):
    X, y = make_data(classes=3)
    forest = RandomForestClassifier(8, random_state=0)
    with parallel_config(backend="dask"):
        scores = cross_val_score(forest, X, y, cv=3, n_jobs=-1)
    assert_array_equal(scores, cross_val_score(forest, X, y, cv=3))
