"""Python threads over kernels that release the GIL.

A pool lives for one call: a long-lived one, like OpenMP's, hangs in a forked child.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from itertools import pairwise
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """A pool for one `with` block. One thread means the calling thread, and costs nothing."""

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._pool = ThreadPoolExecutor(n_threads) if n_threads > 1 else None
        self._abandoned = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned = True
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def checkpoint(self) -> None:
        """Called now and then by long kernels, so that an interrupt or an error stops them.

        On the main thread, running any Python code is what delivers a pending Ctrl-C.
        """
        if self._abandoned:
            raise CancelledError

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield results in order, running only a few tasks ahead so that they never pile up."""
        if self._pool is None:
            yield from map(task, items)
            return
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(self._pool.submit(task, item))
            if len(running) > 2 * self.n_threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def share(self, task: Callable[[int, int], Result], size: int) -> list[Result]:
        """Run `task(start, stop)` on one slice of `range(size)` a thread, the caller's too."""
        n_slices = min(self.n_threads, size)
        if self._pool is None or n_slices < 2:
            return [task(0, size)]
        first, *rest = pairwise(size * i // n_slices for i in range(n_slices + 1))
        others = [self._pool.submit(task, *bounds) for bounds in rest]
        return [task(*first), *(other.result() for other in others)]
