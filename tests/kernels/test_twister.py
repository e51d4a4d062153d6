"""Our Mersenne Twister against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from seeds import seeds

from cyboost._kernels.random import mt19937
from cyboost._training.seeds import generator_of


@pytest.mark.parametrize("seed", [*seeds(5), 2**32 - 1])
def test_any_series_of_calls_gives_numpys_numbers(seed):
    ours, numpys = mt19937.Twister(seed), np.random.RandomState(seed)
    for size in [2, 3, 311, 312, 313, 624, 1025, 5000]:
        assert ours.integer(2**31 - 1) == numpys.randint(2**31 - 1)
        assert_array_equal(ours.uniforms(size), numpys.random_sample(size))
        counts = np.zeros(size)
        ours.count_integers(2 * size, counts)
        assert_array_equal(counts, np.bincount(numpys.randint(size, size=2 * size), None, size))
        assert ours.integer(size) == numpys.randint(size)


@pytest.mark.parametrize("kind", [np.random.MT19937, np.random.PCG64])
def test_a_given_random_state_is_drawn_from_directly(kind):
    given, twin = np.random.RandomState(kind(0)), np.random.RandomState(kind(0))
    generator = generator_of(given)
    assert generator.integer(100) == twin.randint(100)
    assert given.random_sample() == twin.random_sample()
    assert_array_equal(generator.uniforms(5), twin.random_sample(5))
