"""How a call is timed. A task's `run` gives one figure, and facts to keep beside it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from time import perf_counter
from typing import Any

LEAST_SECONDS = 0.05  # a quicker call is repeated within a run
PROBE_SECONDS = 0.3  # about what the larger of two parts adds to the smaller
WHOLE_SECONDS = 1.0  # a call that is quicker than this is never extrapolated


def clock(call):
    """The mean wall time of `call`, and its last result."""
    start, n_calls = perf_counter(), 0
    while True:
        result, n_calls = call(), n_calls + 1
        if (seconds := perf_counter() - start) >= LEAST_SECONDS:
            return seconds / n_calls, result


@dataclass
class Timed:
    """A call, and a function from its result to facts such as a score."""

    call: Callable[[], Any]
    describe: Callable[[Any], dict] = lambda result: {}
    n_items: int = 1  # the time is divided by this
    facts: dict | None = None

    def run(self):
        seconds, result = clock(self.call)
        if self.facts is None:
            self.facts = self.describe(result)
        return seconds / self.n_items, self.facts


class Extrapolated:
    """A slow `call(size)` whose time is linear in a number of trees or rows.

    A run times it at two small sizes and extends the line, so that one-off costs count once.
    """

    def __init__(self, call, size, describe):
        self.call, self.size, self.describe = call, size, describe
        self.whole = Timed(lambda: call(size), describe)
        self.run = self._choose_size

    def _choose_size(self):
        """The first run grows the larger size until its time stands clear of the one-off costs."""
        one, _ = clock(lambda: self.call(1))
        self.more = 1 + ceil(PROBE_SECONDS / one)
        while self.more < self.size / 2:
            several, result = clock(lambda: self.call(self.more))
            if self._extend(one, several) < WHOLE_SECONDS and several > one:
                break
            if several - one > max(one, PROBE_SECONDS) / 2:
                self.facts = self.describe(result) | {"extrapolated_from": [1, self.more]}
                self.facts.pop("score", None)  # that of a smaller model
                self.run = self._time_parts
                return self._extend(one, several), self.facts
            self.more *= 3
        self.run = self.whole.run
        return self.run()

    def _time_parts(self):
        one, several = clock(lambda: self.call(1))[0], clock(lambda: self.call(self.more))[0]
        return self._extend(one, several), self.facts

    def _extend(self, one, several):
        return one + (several - one) * (self.size - 1) / (self.more - 1)


@dataclass
class Measured:
    """A figure that is not a time."""

    value: float
    unit: str

    def run(self):
        return self.value, {"unit": self.unit}
