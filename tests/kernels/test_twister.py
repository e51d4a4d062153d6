"""Our Mersenne Twister against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from seeds import seeds

from cyboost._kernels.random import mt19937
from cyboost._training.bootstrap import borrowed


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


def test_a_borrowed_random_state_moves_on_as_if_it_had_been_used():
    lent, used = np.random.RandomState(0), np.random.RandomState(0)
    assert lent.normal() == used.normal()
    with borrowed(lent) as generator:
        assert_array_equal(generator.uniforms(1000), used.random_sample(1000))
    assert_array_equal(lent.normal(size=3), used.normal(size=3))


def test_another_bit_generator_gives_a_seed():
    def first_draw(seed):
        with borrowed(np.random.RandomState(np.random.PCG64(seed))) as generator:
            return generator.uniforms(1)

    assert first_draw(0) == first_draw(0) != first_draw(1)
