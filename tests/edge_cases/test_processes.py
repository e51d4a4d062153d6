"""Interrupts, forks, threads, leaks and lack of memory leave the process and the model sound."""

import gc
import itertools
import multiprocessing
import pickle
import signal
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from every_estimator import CLASSES, ESTIMATORS, answers, each, fitted, toy
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, timers or /proc")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def on_two_threads(model):
    return clone(model).set_params(**{"n_jobs": 2} if hasattr(model, "n_jobs") else {})


def repeat_until_interrupted(seconds, function, *arguments):
    """The timer starts inside the `try`, so the interrupt may come at any moment after it."""
    caught = False

    def interrupt(_, frame):
        # No `with` block can tidy up after an interrupt in its `__exit__`.
        if not caught and frame.f_code.co_name != "__exit__":
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds, 0.5)
        while True:
            function(*arguments)
    except KeyboardInterrupt:
        caught = True
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def running_threads():
    return set(sys._current_frames())


def assert_threads_end(except_for):
    deadline = time.monotonic() + 60
    while running_threads() - except_for:
        assert time.monotonic() < deadline
        time.sleep(0.001)


def assert_passes_in_a_fork(check):
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(300)
    assert child.exitcode == 0


@linux_only
@each(CLASSES)
def test_an_interrupted_fit_leaves_a_whole_model_and_no_thread(model):
    X, y = toy(model, 4000, 8)
    model = on_two_threads(model).fit(X, y)
    expected, threads = answers(model, X), running_threads()
    for seconds in (0.0003, 0.001, 0.003, 0.01):
        repeat_until_interrupted(seconds, model.fit, X, y)
        assert_threads_end(except_for=threads)
        assert_array_equal(answers(model, X), expected)


@linux_only
@each({name: model for name, model in ESTIMATORS.items() if "Boost" in repr(model)})
def test_an_interrupt_leaves_no_helper_at_work(model):
    X, y = toy(model, 33_000, 10)
    model = on_two_threads(model).fit(X, y)
    expected, threads = answers(model, X), running_threads()
    for seconds in (0.005, 0.009, 0.013):
        repeat_until_interrupted(seconds, model.fit, X, y)
        assert_threads_end(except_for=threads)
    assert_array_equal(answers(fitted(model, X, y, n_jobs=1), X), expected)


@linux_only
@each(CLASSES)
def test_an_interrupted_prediction_spoils_no_later_one(model):
    X, y = toy(model, 100_000)
    model = on_two_threads(model).fit(X[:500], y[:500])
    expected, threads = answers(model, X), running_threads()
    for seconds in (0.0001, 0.001, 0.003):
        unused = pickle.loads(pickle.dumps(model))
        repeat_until_interrupted(seconds, unused.predict, X)
        assert_threads_end(except_for=threads)
        assert_array_equal(answers(unused, X), expected)


@linux_only
@each(CLASSES)
def test_a_forked_child_fits_and_predicts_on_threads(model):
    X, y = toy(model, 100_000)
    model = on_two_threads(model).fit(X[:2000], y[:2000])
    expected = answers(model, X)

    def check():
        assert_array_equal(answers(model, X), expected)
        assert_array_equal(answers(fitted(model, X[:2000], y[:2000]), X), expected)

    assert_passes_in_a_fork(check)


@each(CLASSES)
def test_threads_may_share_a_model_and_fit_side_by_side(model):
    X, y = toy(model, 1000)
    expected, shared = answers(fitted(model, X, y), X), fitted(model, X, y)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(
            lambda i: answers(fitted(model, X, y) if i % 2 else shared, X), range(8)
        ):
            assert_array_equal(found, expected)


@each(CLASSES)
def test_nothing_outlives_a_fit_or_a_prediction(model):
    """tracemalloc sees the kernels' memory too: test_layers.py keeps them from calling malloc."""
    X, y = toy(model, 60)
    model, inputs = clone(model), (X, X.astype(np.float32), csr_array(X))

    clear_caches = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache

    def memory_after_use():
        for rows in inputs * 4:
            model.fit(rows, y).predict(rows)
        gc.collect()
        clear_caches()  # of types, which keep the names that compiled code looks up
        return tracemalloc.get_traced_memory()[0]

    references = list(map(sys.getrefcount, (*inputs, y)))
    gc.freeze()  # so that a collection looks at new objects only
    tracemalloc.start()
    try:
        stretches = itertools.pairwise(memory_after_use() for _ in range(10))
        levels_off = any(after - before < 1000 for before, after in stretches)
    finally:
        tracemalloc.stop()
        gc.unfreeze()
    assert levels_off  # caches fill in some stretches, but a leak grows in all
    assert list(map(sys.getrefcount, (*inputs, y))) == references


@linux_only
@pytest.mark.unsanitized
@each(CLASSES)
def test_running_out_of_memory_is_a_memory_error(model):
    import resource

    X, y = toy(model, 30_000, 8)
    shallow = {"max_depth": 3} if hasattr(model, "max_depth") else {}
    model = on_two_threads(model).set_params(**shallow)
    expected = answers(fitted(model, X, y), X)

    def check():
        with open("/proc/self/statm") as sizes:
            in_use = int(sizes.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use, resource.RLIM_INFINITY))
        # Use up what the allocator holds in reserve, then allow more and more.
        hoard, failures = [], 0
        with suppress(MemoryError):
            while True:
                hoard.append(np.empty(100_000, np.uint8))
        for spare in 2 ** np.arange(18, 32, 0.25):
            resource.setrlimit(resource.RLIMIT_AS, (in_use + int(spare), resource.RLIM_INFINITY))
            try:
                found = answers(model.fit(X, y), X)
                break
            except MemoryError:
                failures += 1
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
        assert failures
        assert_array_equal(found, expected)

    assert_passes_in_a_fork(check)
