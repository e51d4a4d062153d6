"""Python threads over kernels that release the GIL.

A pool lives for one call: a long-lived one, like OpenMP's, hangs in a forked child. It is made of
bare threads and simple queues, whose operations are atomic. Those of ThreadPoolExecutor and Thread
are written in Python, and a Ctrl-C that lands inside them can be lost, or break their locks.
"""

import time
import weakref
from _thread import start_new_thread
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from itertools import pairwise
from queue import Empty, SimpleQueue
from typing import Generic, Self, TypeVar

from cyboost._kernels.common import spin_worker
from cyboost._types import PoolState

# A spinning worker that has found no work for a while looks again after this many seconds.
NAP = 0.001
# Whoever waits for a thread checks this often, in seconds, that it has not died.
ROLL_CALL = 0.1
_NO_ROOM = "There is no room for another thread. Lower n_jobs."

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Token:
    """Held by one thread alone, so it is freed even if that thread never gets to run any code."""


class _Job(Generic[Result]):
    def __init__(self, task: Callable[[], Result], all_alive: Callable[[], bool]) -> None:
        self._task = task
        self._all_alive = all_alive
        self._ended: SimpleQueue[BaseException | None] = SimpleQueue()

    def run(self) -> None:
        try:
            self._result = self._task()
            self._ended.put(None)
        except BaseException as error:
            self._ended.put(error)

    def wait(self) -> Result:
        while True:
            try:
                error = self._ended.get(timeout=ROLL_CALL)
                break
            except Empty:
                if not self._all_alive():
                    raise MemoryError(_NO_ROOM) from None
        if error:
            raise error
        return self._result


class Workers:
    """A pool for one `with` block. One thread means the calling thread, and costs nothing."""

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._threads: list[tuple[weakref.ref[_Token], SimpleQueue[None]]] = []  # and their exits
        self._n_spinning = 0  # threads that serve a spin pool, and take no other job
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._pools: list[PoolState] = []
        self._abandoned = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned = True
        for pool_state in self._pools:
            spin_worker.dismiss(pool_state)
        self._jobs.put(None)
        for token, exits in self._threads:
            while token() is not None:
                with suppress(Empty):
                    exits.get(timeout=ROLL_CALL)
                    break

    def checkpoint(self) -> None:
        """Called now and then by long kernels, so that an interrupt or an error stops them.

        On the main thread, running any Python code is what delivers a pending Ctrl-C.
        """
        if self._abandoned:
            raise CancelledError

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield results in order, running only a few tasks ahead so that they never pile up."""
        if self.n_threads < 2:
            yield from map(task, items)
            return
        running: deque[_Job[Result]] = deque()
        for item in items:
            running.append(self._submit(partial(task, item), self.n_threads))
            if len(running) > 2 * self.n_threads:
                yield running.popleft().wait()
        while running:
            yield running.popleft().wait()

    def map_slices(self, task: Callable[[int, int], Result], size: int) -> list[Result]:
        """Run `task(start, stop)` on one slice of `range(size)` a thread, the caller's too."""
        n_slices = min(self.n_threads, size)
        if n_slices < 2:
            return [task(0, size)]
        first, *rest = pairwise(size * i // n_slices for i in range(n_slices + 1))
        others = [self._submit(partial(task, *bounds), len(rest)) for bounds in rest]
        return [task(*first), *(other.wait() for other in others)]

    def spin_pool(self, max_threads: int) -> PoolState | None:
        """Spinning workers, if any, for this thread's kernels to lead: see spin_pool.pxd."""
        n_threads = min(self.n_threads, max_threads)
        if n_threads < 2:
            return None
        pool_state = spin_worker.new_pool(n_threads)
        self._pools.append(pool_state)
        for thread in range(1, n_threads):
            self._n_spinning += 1
            self._submit(partial(self._serve, pool_state, thread), 0)
        return pool_state

    def _submit(self, task: Callable[[], Result], threads_wanted: int) -> _Job[Result]:
        if len(self._threads) < threads_wanted + self._n_spinning:
            self._start_thread()
        job = _Job(task, partial(_all_alive, self._threads))
        self._jobs.put(job.run)
        return job

    def _start_thread(self) -> None:
        token, exits = _Token(), SimpleQueue[None]()
        try:
            start_new_thread(self._work, (token, exits))
        except RuntimeError as error:
            raise MemoryError(_NO_ROOM) from error
        self._threads.append((weakref.ref(token), exits))

    def _serve(self, pool_state: PoolState, thread: int) -> None:
        n_tasks = 0
        while (
            n_tasks := spin_worker.serve(pool_state, thread, n_tasks)
        ) >= 0 and not self._abandoned:
            time.sleep(NAP)

    def _work(self, _: _Token, exits: SimpleQueue[None]) -> None:
        try:
            while (run := self._jobs.get()) and not self._abandoned:
                run()
                del run  # or its result would be held for as long as this thread is idle
        finally:
            self._jobs.put(None)  # for the next thread
            exits.put(None)


def _all_alive(threads: list[tuple[weakref.ref[_Token], SimpleQueue[None]]]) -> bool:
    return all(token() is not None and exits.empty() for token, exits in threads)


def lone_checkpoint() -> None:
    """The checkpoint of work that has no pool. To be called is enough to deliver a Ctrl-C."""
