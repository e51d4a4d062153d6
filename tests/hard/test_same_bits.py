"""A model has the same bits on any number of threads, and with or without AVX2."""

import json
import os
import subprocess
import sys

import fingerprints
import pytest
from every_estimator import ESTIMATORS, each

from cyboost._kernels import SIMD
from cyboost._model import paths
from cyboost._training import stumps

THREADED = {name: model for name, model in ESTIMATORS.items() if hasattr(model, "n_jobs")}


@pytest.mark.parametrize("layout", fingerprints.LAYOUTS)
@each(THREADED)
def test_any_number_of_threads(model, layout, monkeypatch):
    # Work this small would otherwise stay on the calling thread.
    monkeypatch.setattr(stumps, "COLUMNS_PER_THREAD", 0)
    monkeypatch.setattr(stumps, "CELLS_PER_THREAD", 1)
    monkeypatch.setattr(paths, "STEPS_PER_THREAD", 1)
    one, two, seven = (
        fingerprints.fingerprint(model, layout, 700, 19, n_jobs=n) for n in (1, 2, 7)
    )
    assert one == two == seven


@each(THREADED, containing="boost")
def test_boosting_on_enough_rows_to_share_them_out(model):
    one, two, seven = (
        fingerprints.fingerprint(model, "dense", 50_000, 19, n_jobs=n) for n in (1, 2, 7)
    )
    assert one == two == seven


@pytest.mark.skipif(SIMD == "baseline", reason="the AVX2 kernels are not in use")
def test_baseline_against_avx2():
    environment = os.environ | {"CYBOOST_SIMD": "baseline", "PYTHONSAFEPATH": ""}
    baseline = subprocess.check_output([sys.executable, fingerprints.__file__], env=environment)
    assert json.loads(baseline) == fingerprints.every_fingerprint()
