import numpy as np
import pytest
from made_trees import slow_median
from numpy.testing import assert_array_equal

from cyboost._kernels.predict import weighted_median


@pytest.mark.parametrize("n_members", [1, 2, 3, 10, 50, 201])
@pytest.mark.parametrize("weighing", ["random", "equal", "some zero"])
@pytest.mark.parametrize("values", ["distinct", "tied", "not finite"])
def test_medians_equal_a_sort(n_members, weighing, values):
    rng = np.random.default_rng(n_members)
    predictions = rng.normal(size=(n_members, 60))
    if values != "distinct":
        predictions = predictions.round()
    if values == "not finite":
        predictions[predictions > 0] = rng.choice([np.nan, np.inf], (predictions > 0).sum())
    weights = np.full(n_members, 0.1) if weighing == "equal" else rng.random(n_members)
    if weighing == "some zero":
        weights = weights.round() / 3
    out = np.empty(60)
    weighted_median.weighted_median(predictions, weights, out)
    assert_array_equal(out, slow_median(predictions.T, weights))
    stages = [slow_median(predictions[:n].T, weights[:n]) for n in range(1, n_members + 1)]
    assert_array_equal(list(weighted_median.staged_medians(predictions, weights)), stages)


def test_stages_take_no_room_for_members_that_never_come():
    predictions, weights = [np.zeros(100_000)] * 3, np.zeros(10**8)
    assert_array_equal(list(weighted_median.staged_medians(predictions, weights)), predictions)
