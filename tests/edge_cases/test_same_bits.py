"""Models keep their bits: across commits, on any number of threads, and with or without AVX2."""

import json
import os
import subprocess
import sys
from functools import cache

import fingerprints
import pytest
from fingerprints import CASES, fingerprint, unfrozen_fingerprint

from cyboost._kernels import SIMD
from cyboost._model import paths
from cyboost._threads import Workers
from cyboost._training.adaboost import stumps

GOLDEN = json.loads(fingerprints.GOLDEN.read_text())
THREADED = [name for name, case in CASES.items() if hasattr(case.model, "n_jobs")]
has_golden_libm = cache(lambda: fingerprints.libm_fingerprint() == GOLDEN["libm"])


@cache
def expected(name):
    """The committed hashes or, if they rest on another libm's logarithm, this machine's."""
    is_portable = not CASES[name].uses_libm or has_golden_libm()
    return GOLDEN[name] if is_portable else fingerprint(CASES[name])


@pytest.fixture
def eager_threads(monkeypatch):
    """Work this small would otherwise stay on the calling thread."""
    monkeypatch.setattr(stumps, "COLUMNS_PER_THREAD", 0)
    monkeypatch.setattr(stumps, "CELLS_PER_THREAD", 1)
    monkeypatch.setattr(paths, "STEPS_PER_THREAD", 1)


@pytest.mark.parametrize("name", CASES)
def test_one_thread(name):
    if CASES[name].uses_libm and not has_golden_libm():
        pytest.skip("this C library rounds logarithms differently")
    assert fingerprint(CASES[name]) == GOLDEN[name]


@pytest.mark.parametrize("n_jobs", [2, 7])
@pytest.mark.parametrize("name", [name for name in THREADED if not name.startswith("threads")])
@pytest.mark.usefixtures("eager_threads")
def test_several_threads(name, n_jobs):
    assert fingerprint(CASES[name], n_jobs) == expected(name)


@pytest.mark.parametrize("n_jobs", [2, 7])
@pytest.mark.parametrize("name", [name for name in THREADED if name.startswith("threads")])
def test_rounds_of_boosting_that_threads_share(name, n_jobs, monkeypatch):
    pools, start_pool = [], Workers.spin_pool

    def spy(*arguments):
        pools.append(start_pool(*arguments))
        return pools[-1]

    monkeypatch.setattr(Workers, "spin_pool", spy)
    assert fingerprint(CASES[name], n_jobs) == expected(name)
    assert any(pool is not None for pool in pools)


@pytest.mark.parametrize("name", [name for name in THREADED if name.endswith(", fractional")])
@pytest.mark.usefixtures("eager_threads")
def test_probabilities_and_out_of_bag_results_on_several_threads(name):
    one, two, seven = (unfrozen_fingerprint(CASES[name], n_jobs) for n_jobs in (1, 2, 7))
    assert one == two == seven


@pytest.mark.skipif(SIMD == "baseline", reason="the other tests have run the baseline kernels")
def test_the_baseline_kernels_pass_these_tests_too():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    environment = os.environ | {"CYBOOST_SIMD": "baseline"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
