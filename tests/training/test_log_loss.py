"""The best scale of the votes, against a general-purpose minimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from seeds import seeds

from cyboost._training.adaboost.log_loss import LogLoss


def draw(seed, n_rows, n_classes):
    rng = np.random.default_rng(seed)
    votes = rng.normal(size=(n_rows, n_classes)) + rng.normal(size=n_classes)
    labels = (rng.uniform(0.5, 8) * votes + rng.gumbel(size=votes.shape)).argmax(axis=1)
    labels[0] = votes[0].argmin()
    sums = votes[:, 1:] - votes[:, :1] if n_classes == 2 else votes
    return votes, sums, labels.astype(np.int32), rng.exponential(size=n_rows)


def obvious(votes, labels, weights):
    def loss(log_scale):
        logs = log_softmax(np.exp(log_scale) * votes, axis=1)
        return -np.average(logs[np.arange(len(labels)), labels], weights=weights)

    best = minimize_scalar(loss, bounds=(-6, 6), method="bounded", options={"xatol": 1e-8})
    return np.exp(best.x), best.fun


@pytest.mark.parametrize("unit", [1, 2.0**-900, 2.0**300])
@pytest.mark.parametrize("n_classes", [2, 3, 12])
@pytest.mark.parametrize("seed", seeds(4))
def test_the_minimum_is_found_from_anywhere(seed, n_classes, unit):
    votes, sums, labels, weights = draw(seed, 400, n_classes)
    scale, loss = obvious(votes, labels, weights)
    for start in None, 1e-4 / unit, 1e5 / unit:
        best = LogLoss(unit * sums, labels, weights).minimise(start=start)
        assert (best.scale * unit, best.loss) == pytest.approx((scale, loss), rel=1e-6)


@pytest.mark.parametrize("n_classes", [2, 12])
def test_few_rows_stand_for_many(n_classes):
    votes, sums, labels, weights = draw(0, 30_000, n_classes)
    scale, _ = obvious(votes, labels, weights)
    assert LogLoss(sums, labels, weights).thin().minimise().scale == pytest.approx(scale, rel=0.02)


def test_votes_that_are_always_wrong_or_always_right_or_say_nothing():
    sums, labels = np.array([[1.0], [-1.0]] * 10), np.array([1, 0] * 10, np.int32)
    assert 0 < LogLoss(sums, 1 - labels, None).minimise().scale < 0.01
    assert LogLoss(sums, labels, None).minimise(0.5).scale == pytest.approx(np.log(19.5 / 0.5))
    assert LogLoss(0 * sums, labels, None).minimise().loss == pytest.approx(np.log(2))
