"""Ceilings on the work of boosting stumps, so that lost pruning fails a test without a clock."""

import numpy as np
import pytest
from fingerprints import portable_boosting
from growing import assert_same_bits, make_target
from scipy.sparse import csr_array

import cyboost as cb
from cyboost._threads import Workers
from cyboost._training.adaboost import stumps
from cyboost._training.adaboost.row_weights import RowWeights

COUNTS = ["weights_changed", "bins_bounded", "rows_scanned", "splits_evaluated", "passes"]
# The counts with AVX2. Narrower vectors group the features differently, which moves them a little.
RECORDED = {
    "two classes": (710_418, 161_280, 160_521, 1_227, 40),
    "many classes": (466_483, 161_280, 119_372, 3_181, 40),
    "100 classes": (63_839, 128_640, 454_196, 2_172, 40),
    "noise": (816_658, 161_280, 1_859_833, 231, 52),
    "least error": (810_197, 161_280, 103_487, 4_141, 40),
    "least error, many classes": (464_497, 161_280, 51_867, 4_624, 40),
    "missing values": (760_222, 322_560, 331_921, 1_185, 40),
    "two values": (725_746, 1_280, 0, 152, 54),
    "mostly one value": (696_913, 159_360, 2_480, 130, 40),
    "sparse": (716_715, 160_640, 44_668, 331, 40),
}
SLACK = 1.05
N_ROWS, N_FEATURES, N_ROUNDS = 40_000, 16, 40


def problem(name):
    """From a stream of numbers that NumPy will never change."""
    rng = np.random.RandomState(0)
    X = rng.random_sample((N_ROWS, N_FEATURES)).astype(np.float32)
    noise = rng.random_sample(N_ROWS)
    y = 10 * X[:, 0] * X[:, 1] + 20 * (X[:, 2] - 0.5) * (X[:, 2] - 0.5) + 5 * X[:, 3] + 3 * noise
    gini, least_error = None, cb.DecisionStump()
    return {
        "two classes": (X, y > 7, gini),
        "many classes": (X, y // 3, gini),
        "100 classes": (X, y.argsort().argsort() * 100 // N_ROWS, gini),
        "noise": (X, noise > 0.5, gini),
        "least error": (X, y > 7, least_error),
        "least error, many classes": (X, y // 3, least_error),
        "missing values": (np.where(X[::-1] < 0.1, np.nan, X), y > 7, gini),
        "two values": (X > 0.5, y > 7, gini),
        "mostly one value": (X * (X > 0.9), y > 7, gini),
        "sparse": (csr_array(X * (X > 0.7)), y > 7, gini),
    }[name]


def boost_and_count(name, n_jobs=1, **parameters):
    X, y, estimator = problem(name)
    model = cb.AdaBoostClassifier(estimator, n_estimators=N_ROUNDS, random_state=0, n_jobs=n_jobs)
    searches, find = [], stumps.Stumps.find

    def spy(search, *arguments, **options):
        searches.append(search)
        return find(search, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch, portable_boosting():
        patch.setattr(stumps.Stumps, "find", spy)
        model.set_params(**parameters).fit(X, y)
    assert searches.count(searches[0]) == N_ROUNDS
    return searches[0].work()


@pytest.mark.parametrize("name", RECORDED)
def test_work_stays_under_its_ceiling(name):
    work = boost_and_count(name)
    recorded = dict(zip(COUNTS, RECORDED[name], strict=True))
    assert work["weights_changed"] == recorded["weights_changed"]
    assert {count: work[count] for count in COUNTS if work[count] > SLACK * recorded[count]} == {}


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("two classes", "byte_groups"),
        ("two values", "bit_groups"),
        ("mostly one value", "sparse_groups"),
        ("sparse", "sparse_groups"),
    ],
)
def test_columns_get_the_encoding_that_was_made_for_them(name, encoding):
    work = boost_and_count(name)
    assert [count for count in work if count.endswith("_groups") and work[count]] == [encoding]


def test_sub_bins_serve_only_rounds_that_change_few_of_many_classes():
    assert boost_and_count("100 classes")["sub_bin_rounds"] == N_ROUNDS - 1
    assert boost_and_count("100 classes", algorithm="SAMME.R")["sub_bin_rounds"] == 0
    assert boost_and_count("many classes")["sub_bin_rounds"] == 0


@pytest.mark.parametrize(("gini", "n_classes", "n_threads"), [(1, 2, 1), (1, 3, 3), (0, 2, 3)])
def test_a_weak_signal_gets_finer_bins_and_the_same_stumps(gini, n_classes, n_threads, monkeypatch):
    rng = np.random.RandomState(0)
    X = rng.random_sample((300_000, 5)).astype(np.float32)
    X[::9, 1], X[:, 2], X[:, 3] = np.nan, X[:, 2] > 0.5, X[:, 3] * (X[:, 3] > 0.9)
    target, weights = (
        make_target(rng.randint(n_classes, size=len(X)), "gini"),
        RowWeights(None, len(X)),
    )
    with Workers(n_threads) as workers:
        fine = stumps.Stumps(X, target, weights, workers, gini=gini)
        monkeypatch.setattr(stumps, "MIN_ROWS_FOR_FINE_BINS", np.inf)
        coarse = stumps.Stumps(X, target, weights, Workers(1), gini=gini)
        for seed in range(16):
            before = [search.work()["rows_scanned"] for search in (fine, coarse)]
            weights.values = 1 + rng.random_sample(len(X))
            weights.total = weights.values.sum()
            assert_same_bits(*(s.find(weights, seed=seed, one_hot=False) for s in (fine, coarse)))
    assert fine.work()["word_groups"] > coarse.work()["word_groups"] == 0
    assert 3 * (fine.work()["rows_scanned"] - before[0]) < coarse.work()["rows_scanned"] - before[1]


@pytest.mark.parametrize("n_jobs", [2, 7])
def test_threads_add_no_delta_and_no_bound(n_jobs):
    """What they scan depends on timing, since each prunes by the best split that it has seen."""
    alone, together = boost_and_count("two classes"), boost_and_count("two classes", n_jobs)
    assert together["shards"] == 2
    for count in ("weights_changed", "bins_bounded", "passes"):
        assert together[count] == alone[count]
