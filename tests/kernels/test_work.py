"""Ceilings on the work of growing a tree, so that lost pruning fails a test without a clock."""

import numpy as np
import pytest
from growing import grow_and_count, make_rules
from split_oracle import to_sparse

COUNTS = ["nodes", "bins_bounded", "rows_summed", "rows_scanned", "splits_evaluated"]
# The counts with AVX2. Narrower vectors group the features differently, which moves them a little.
RECORDED = {
    "regression": (10_157, 921_776, 79_752, 3_620, 1_032),
    "shallow": (15, 32_112, 15_237, 680, 64),
    "noise": (15, 34_112, 199_208, 1_253, 40),
    "outliers": (10_157, 1_330_648, 763_404, 6_153, 1_471),
    "large leaves": (159, 283_520, 49_552, 3_054, 405),
    "two outputs": (10_157, 932_072, 97_495, 5_482, 1_467),
    "poisson": (10_157, 934_432, 688_894, 61_812, 68_400),
    "two classes": (1_359, 162_784, 75_872, 2_124, 1_224),
    "many classes": (4_015, 147_924, 225_968, 12_007, 3_978),
    "entropy": (2_609, 536_880, 1_175_569, 84_257, 62_741),
    "missing values": (10_157, 903_282, 90_617, 3_299, 1_078),
    "few values": (10_157, 238_849, 42_956, 0, 256),
    "random thresholds": (10_157, 53_792, 3_432, 0, 5_078),
    "absolute error": (10_157, 1_134_209, 0, 1_190_722, 48_615),
    "sparse": (213, 128, 0, 4_772, 529),
}
SLACK = 1.05


def problem(name):
    """8,000 rows of 16 columns, from a stream of numbers that NumPy will never change."""
    rng = np.random.RandomState(0)
    X = rng.random_sample((8000, 16)).astype(np.float32)
    noise = rng.random_sample(8000)
    y = 10 * X[:, 0] * X[:, 1] + 20 * (X[:, 2] - 0.5) ** 2 + 5 * X[:, 3] + 3 * noise
    weights = np.bincount(rng.randint(8000, size=8000), minlength=8000).astype(float)
    X, y, criterion, options = {
        "regression": (X, y, "squared_error", {}),
        "shallow": (X, y, "squared_error", {"max_depth": 3}),
        "noise": (X, noise, "squared_error", {"max_depth": 3}),
        "outliers": (X, np.where(noise < 0.05, 1e12 * X[::-1, 4], y), "squared_error", {}),
        "large leaves": (X, y, "squared_error", {"min_samples_leaf": 50}),
        "two outputs": (X, np.c_[y, noise], "squared_error", {}),
        "poisson": (X, y, "poisson", {}),
        "two classes": (X, y > 7, "gini", {"max_features": 4}),
        "many classes": (X, y // 2, "gini", {"max_features": 4}),
        "entropy": (X, y // 2, "entropy", {}),
        "missing values": (np.where(X[::-1] < 0.1, np.nan, X), y, "squared_error", {}),
        "few values": (np.floor(3 * X), y, "squared_error", {}),
        "random thresholds": (X, y, "squared_error", {"splitter": "random"}),
        "absolute error": (X, y, "absolute_error", {}),
        "sparse": (to_sparse(X * (X > 0.98)), y, "squared_error", {"max_depth": 8}),
    }[name]
    return X, y, weights, make_rules(criterion, 16, **options)


@pytest.mark.parametrize("name", RECORDED)
def test_work_stays_under_its_ceiling(name):
    work = grow_and_count(*problem(name))[1]
    recorded = dict(zip(COUNTS, RECORDED[name], strict=True))
    assert work["nodes"] == recorded["nodes"]
    assert {count: work[count] for count in COUNTS if work[count] > SLACK * recorded[count]} == {}


@pytest.mark.parametrize("name", ["regression", "many classes", "missing values"])
def test_threads_change_no_count(name):
    X, y, weights, rules = problem(name)
    rules = make_rules(rules.criterion, 16)
    alone, shared = (grow_and_count(X, y, weights, rules, n_threads=n)[1] for n in (1, 7))
    assert shared["parallel_nodes"] > 0
    assert shared | {"parallel_nodes": 0} == alone


def test_the_exhaustive_search_evaluates_every_split():
    X, y = np.random.RandomState(0).permutation(2000).reshape(500, 4), np.arange(500) % 3
    rules = make_rules("gini", 4, max_depth=1)
    work = grow_and_count(X.astype(np.float32), y, None, rules, exhaustive=True)[1]
    assert work["bins_bounded"] == 0
    assert work["splits_evaluated"] == 4 * 499
