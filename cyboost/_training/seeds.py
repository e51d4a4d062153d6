"""The random numbers of an ensemble, drawn in scikit-learn's order."""

from itertools import repeat
from typing import Protocol

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from cyboost._kernels.random import mt19937
from cyboost._types import Floats

SEED_LIMIT = 2**31 - 1


class Generator(Protocol):
    """A source of the numbers that a RandomState gives."""

    def integer(self, limit: int) -> int: ...

    def uniforms(self, n: int) -> Floats: ...


class _SharedGenerator:
    """Draws from the RandomState itself, which other threads and estimators may draw from too."""

    def __init__(self, source: RandomState) -> None:
        self._source = source

    def integer(self, limit: int) -> int:
        return int(self._source.randint(limit))

    def uniforms(self, n: int) -> Floats:
        return self._source.random_sample(n)


def generator_of(random_state: int | RandomState | None) -> Generator:
    if isinstance(random_state, int | np.integer):
        return mt19937.Twister(int(random_state))
    return _SharedGenerator(check_random_state(random_state))


def draw_seeds(random_state: int | RandomState | None, n_seeds: int) -> NDArray[np.int64]:
    """The seeds that scikit-learn would draw from `random_state`, one after another."""
    if not isinstance(random_state, int):
        return np.asarray(
            check_random_state(random_state).randint(SEED_LIMIT, size=n_seeds), np.int64
        )
    generator = mt19937.Twister(random_state)
    return np.fromiter(map(generator.integer, repeat(SEED_LIMIT, n_seeds)), np.int64, n_seeds)


def stream_seed(tree_seed: int) -> int:
    """The seed of the features' draw in a tree whose `random_state` is `tree_seed`."""
    return mt19937.Twister(tree_seed).integer(SEED_LIMIT)
