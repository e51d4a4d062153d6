"""The passes that end a boosting round, against the NumPy expressions that they stand for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from split_oracle import random_weights

from cyboost._kernels.adaboost import reweight
from cyboost._threads import Workers

pytestmark = pytest.mark.parametrize("n_rows", [1, 63, 64, 65, 1000, 8192, 33_000])


@pytest.fixture(params=[1, 3], ids=["alone", "pool"])
def pool_state(request):
    with Workers(request.param) as workers:
        yield workers.spin_pool(request.param)


@pytest.fixture
def rng(n_rows):
    return np.random.default_rng(n_rows)


@pytest.mark.parametrize("n_nodes", [3, 5])
def test_mistakes_and_their_reweighting(pool_state, rng, n_rows, n_nodes):
    weights, factors = random_weights(rng, n_rows), rng.random((n_nodes, 3))
    labels, leaves = rng.integers(0, [[3], [n_nodes]], (2, n_rows), np.int32)
    votes = rng.integers(0, 3, n_nodes, np.int32)
    wrong = votes[leaves] != labels
    mistakes = np.empty(n_rows, np.int32)
    found = reweight.weigh_mistakes(pool_state, weights, labels, leaves, votes, mistakes)
    assert found == pytest.approx((weights @ wrong, weights.sum(), wrong.sum()), rel=1e-14)
    expected = weights * np.where(wrong, 3, 0.1)
    assert reweight.scale_by_mistake(pool_state, weights, mistakes, 3, 0.1) == pytest.approx(
        expected.sum()
    )
    assert_array_equal(weights, expected)
    expected = weights * factors[leaves, labels]
    assert reweight.scale_by_leaf(pool_state, weights, labels, leaves, factors) == pytest.approx(
        expected.sum()
    )
    assert_array_equal(weights, expected)


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
@pytest.mark.parametrize("rate", [0.01, 1, 600])
def test_losses_and_their_reweighting(pool_state, rng, n_rows, loss, rate):
    weights, y, predictions = random_weights(rng, n_rows), rng.normal(size=n_rows), rng.random(5)
    leaves, losses = rng.integers(0, 5, n_rows, np.int32), np.empty(n_rows)
    share = np.abs(predictions[leaves] - y) * (weights > 0)
    share /= share.max()
    expected = {"linear": share, "square": share**2, "exponential": 1 - np.exp(-share)}[loss]
    found = reweight.weigh_losses(pool_state, weights, y, leaves, predictions, loss, losses)
    assert_allclose(losses, expected, atol=1e-15)
    assert found == pytest.approx((weights @ expected, weights.sum()), rel=1e-13)
    expected = weights * np.exp(-rate * (1 - losses))
    assert reweight.scale_by_loss(pool_state, weights, losses, rate) == pytest.approx(
        expected.sum()
    )
    assert_allclose(weights, expected, rtol=1e-15)


def test_only_a_weight_of_zero_is_ever_zero(pool_state, n_rows):
    weights = np.resize([1e-200, 0], n_rows)
    reweight.scale_by_loss(pool_state, weights, np.zeros(n_rows), 1e6)
    reweight.raise_to_floor(pool_state, weights, 1, 2)
    assert_array_equal(weights, np.resize([2 * np.finfo(float).eps, 0], n_rows))
