"""The pool of threads."""

import threading
from concurrent.futures import CancelledError
from contextlib import suppress

import pytest

from cyboost import _threads
from cyboost._threads import Workers


@pytest.mark.parametrize("n_threads", [1, 2, 7])
def test_results_come_in_order(n_threads):
    with Workers(n_threads) as workers:
        assert list(workers.map(str, range(40))) == list(map(str, range(40)))
        assert [i for part in workers.map_slices(range, 5) for i in part] == list(range(5))


def test_tasks_run_side_by_side():
    everyone = threading.Barrier(3, timeout=60)
    with Workers(3) as workers:
        assert sorted(workers.map_slices(lambda *_: everyone.wait(), 3)) == [0, 1, 2]
        assert sorted(workers.map(lambda _: everyone.wait(), range(3))) == [0, 1, 2]


def test_a_crew_leaves_the_pool_free_for_other_work():
    everyone = threading.Barrier(3, timeout=60)
    with Workers(3) as workers:
        workers.spin_pool(3)
        assert sorted(workers.map_slices(lambda *_: everyone.wait(), 3)) == [0, 1, 2]


def test_an_error_in_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError), Workers(2) as workers:
        list(workers.map(lambda i: 1 / i, [2, 1, 0, 1]))


def test_an_interrupt_stops_the_other_threads_before_it_leaves_the_block():
    everyone, stopped = threading.Barrier(3, timeout=60), []

    def task(start, _):
        everyone.wait()
        if start == 0:
            raise KeyboardInterrupt
        try:
            while True:
                workers.checkpoint()
        except CancelledError:
            stopped.append(start)

    with pytest.raises(KeyboardInterrupt), Workers(3) as workers:
        workers.map_slices(task, 3)
    assert sorted(stopped) == [1, 2]


@pytest.mark.parametrize("n_survivors", [0, 1])
def test_a_thread_that_dies_before_it_runs_any_code_hangs_nobody(n_survivors, monkeypatch):
    """As under a limit on memory, where it may start and then find no room for its first frame."""
    start, started = _threads.start_new_thread, []

    def start_some(function, arguments):
        started.append(None)
        if len(started) <= n_survivors:
            start(function, arguments)

    monkeypatch.setattr(_threads, "start_new_thread", start_some)
    with suppress(MemoryError), Workers(3) as workers:
        assert workers.map_slices(lambda first, _: first, 3) == [0, 1, 2]
        assert n_survivors
    assert len(started) == 2
