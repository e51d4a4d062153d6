"""Weighted resampling against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from seeds import seeds
from split_oracle import random_weights

from cyboost._kernels.random import weighted_resample


def draw(weights, uniforms):
    rows, counts = np.empty(len(uniforms), np.intp), np.zeros(len(weights))
    weighted_resample.find_draws(weights, uniforms, rows)
    weighted_resample.count_draws(weights, uniforms, counts)
    assert_array_equal(counts, np.bincount(rows, minlength=len(weights)))
    return rows


@pytest.mark.parametrize("n_rows", [1, 2, 3, 255, 256, 257, 5000])
@pytest.mark.parametrize("seed", seeds(8))
def test_draws_are_those_of_random_state_choice(n_rows, seed):
    weights = random_weights(np.random.default_rng([seed, n_rows]), n_rows)
    expected = np.random.RandomState(seed).choice(n_rows, 2 * n_rows, p=weights / weights.sum())
    uniforms = np.random.RandomState(seed).random_sample(2 * n_rows)
    assert_array_equal(draw(weights, uniforms), expected)


@pytest.mark.parametrize("seed", seeds(8))
def test_a_number_on_a_boundary_draws_the_next_row_with_weight(seed):
    weights = random_weights(np.random.default_rng(seed), 300)
    cumulative = np.cumsum(weights) / np.cumsum(weights)[-1]
    uniforms = np.concatenate([[0], cumulative, np.nextafter(cumulative, 0)])
    uniforms = uniforms[uniforms < 1]
    rows = draw(weights, uniforms)
    assert_array_equal(rows, np.searchsorted(cumulative, uniforms, side="right"))
    assert weights[rows].all()


def test_a_few_heavy_rows_among_many_light_ones():
    """The heavy ones are drawn thousands of times, and the light ones crowd into a few keys."""
    rng = np.random.default_rng(0)
    weights = np.where(np.arange(3000) % 1000 == 500, 1.0, 1e-11) * (1 + rng.random(3000))
    cumulative = np.cumsum(weights) / np.cumsum(weights)[-1]
    uniforms = np.concatenate([rng.random(10_000), cumulative[:-1]])
    assert_array_equal(draw(weights, uniforms), np.searchsorted(cumulative, uniforms, side="right"))
