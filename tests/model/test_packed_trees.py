"""A packed forest is the plain one to the bit, and stays small while it is used."""

import copy
import io
import pickle
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from model_zoo import CASES, answers, assert_identical, fitted, make_rows
from numpy.testing import assert_array_equal
from sklearn.utils import estimator_html_repr

import cyboost as cb
from cyboost._model import packing, trees
from cyboost._model.narrow_columns import NARROW_DTYPES, NarrowColumn
from cyboost._model.packed_trees import PackedTrees

FORESTS = [case for case, (name, *_) in CASES.items() if "Forest" in name or "ExtraTrees" in name]


def always_pack(monkeypatch, values_per_run):
    monkeypatch.setattr(packing, "MIN_FOREST_NODES", 0)
    monkeypatch.setattr(packing, "MIN_TREE_NODES", 0)
    for module in packing, trees:
        monkeypatch.setattr(module, "VALUES_PER_RUN", values_per_run)


def as_file(model):
    cb.save(model, file := io.BytesIO())
    return file.getvalue()


def is_only_packed(forest):
    stored = forest._stored_trees
    return isinstance(stored, PackedTrees) and not stored.kept


@pytest.mark.parametrize("values_per_run", [2, 500, 1 << 15])
@pytest.mark.parametrize("case", FORESTS)
def test_packing_changes_nothing(case, values_per_run, monkeypatch):
    plain, X = fitted(case)
    expected, saved = answers(plain, X), as_file(plain)
    always_pack(monkeypatch, values_per_run)
    packed, _ = fitted.__wrapped__(case)
    assert_identical(answers(packed, X), expected)
    assert (packed.decision_path(X)[0] != plain.decision_path(X)[0]).nnz == 0
    assert as_file(packed) == saved
    assert is_only_packed(packed)
    assert_identical(packed, plain)


def frames_with_many_levels():
    for seed, n_levels in enumerate([70, 70, 90]):  # the last has new ones
        X, y = make_rows("frame", seed)
        X, y = X.loc[X.index.repeat(8)], y.repeat(8)
        codes = np.random.default_rng(seed).integers(n_levels, size=len(y))
        yield X.assign(town=[f"town {code}" for code in codes]), y + 3 * (codes % 7)


def grow_and_merge(n_jobs=1):
    forest = cb.RandomForestRegressor(warm_start=True, n_jobs=n_jobs, random_state=0)
    for n_trees, (X, y) in zip([3, 5, 8], frames_with_many_levels(), strict=True):
        forest = pickle.loads(pickle.dumps(forest)) if n_trees == 8 else forest
        forest.set_params(n_estimators=n_trees).fit(X, y)
    whole = answers(forest, X)
    forest.estimators_ = forest.estimators_[::-2]
    return forest, [whole, answers(forest, X)]


@pytest.mark.parametrize(("values_per_run", "n_jobs"), [(2, 1), (2, 3), (4000, 1), (4000, 3)])
def test_tables_follow_their_trees_through_warm_starts_and_merges(
    values_per_run, n_jobs, monkeypatch
):
    plain, expected = grow_and_merge()
    assert len(plain._stored_trees.tables)
    always_pack(monkeypatch, values_per_run)
    packed, found = grow_and_merge(n_jobs)
    assert is_only_packed(packed)
    assert_identical(found, expected)


def test_the_mean_of_huge_leaves_is_finite(monkeypatch):
    always_pack(monkeypatch, 2)
    X, y = np.arange(4.0)[:, None], np.array([1, 2, 1.5e308, 1.5e308])
    forest = cb.RandomForestRegressor(4, bootstrap=False).fit(X, y)
    assert_array_equal(forest.predict(X), y)
    assert is_only_packed(forest)


def test_a_large_forest_is_small_from_first_to_last(tmp_path):
    X = np.random.default_rng(0).random((20_000, 5), np.float32)
    y = X.sum(axis=1)
    forest = cb.RandomForestRegressor(30, oob_score=True, warm_start=True, random_state=0)
    estimator_html_repr(forest)  # for its imports
    tracemalloc.start()
    try:
        forest.fit(X, y).set_params(n_estimators=32).fit(X, y).predict(X[:9])
        cb.save(forest, tmp_path / "forest")
        assert forest.feature_importances_.all()
        assert "predict" in dir(forest)
        estimator_html_repr(forest)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    n_nodes = forest._stored_trees.offsets[-1]
    assert held < 24 * n_nodes
    assert peak < 56 * n_nodes  # what the nodes alone take unpacked
    cb.oob_importances(forest, X, y)
    cb.to_sklearn(forest)
    assert is_only_packed(forest)
    assert not forest.estimators_._made


def test_trees_stay_packed_until_their_nodes_are_read(monkeypatch):
    always_pack(monkeypatch, 500)
    X, y = next(frames_with_many_levels())
    forest = cb.RandomForestRegressor(4, random_state=0).fit(X, y)
    trees, leaves = list(forest), forest.apply(X)
    forest.estimators_ = trees[1:3]
    assert all(map(is_only_packed, [forest, *trees]))
    assert_array_equal(np.transpose([tree.apply(X) for tree in trees]), leaves)
    used = forest._trees.nodes["table"]
    assert len(forest._trees.tables) == len(set(used[used > 0])) > 0


@pytest.mark.parametrize("n_classes", [7, 30])
def test_mostly_zero_probabilities_survive_files_cuts_and_warm_starts(n_classes, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 3)), rng.integers(n_classes, size=3000)

    def stages():
        forest = cb.RandomForestClassifier(3, warm_start=True, random_state=0).fit(X, y)
        yield forest
        yield (forest := pickle.loads(pickle.dumps(forest)))
        yield forest.set_params(n_estimators=5).fit(X, y)
        forest.estimators_ = forest.estimators_[1:]
        yield forest

    expected = [(as_file(forest), answers(forest, X[:50])) for forest in stages()]
    always_pack(monkeypatch, 1 << 15)
    for stage, (forest, (saved, said)) in enumerate(zip(stages(), expected, strict=True)):
        assert as_file(forest) == saved
        assert_identical(answers(forest, X[:50]), said)
        assert is_only_packed(forest) == (stage > 0 or n_classes == 7)


def test_threads_that_predict_first_together_build_one_server(monkeypatch):
    forest, X = fitted.__wrapped__("one-leaf")
    make_server, calls = type(forest)._make_server, []

    def slowly(self):
        calls.append(time.sleep(0.05))
        return make_server(self)

    monkeypatch.setattr(type(forest), "_make_server", slowly)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(forest.predict, [X] * 4))
    assert len(calls) == 1


def test_a_cut_forest_knows_the_rows_of_its_own_trees(monkeypatch):
    always_pack(monkeypatch, 500)
    X, y = make_rows("plain")
    forest, other = (cb.RandomForestRegressor(4, random_state=0).fit(X, y) for _ in range(2))
    cut = copy.copy(forest)
    cut.estimators_ = forest.estimators_[2:]
    assert_array_equal(cut.estimators_samples_, forest.estimators_samples_[2:])
    cut.estimators_ = forest.estimators_ + other.estimators_
    assert not hasattr(cut, "estimators_samples_")


INTEGERS = [0, 1, -1, 127, 128, -128, -129, 255, 256, 2**15, 2**16, -(2**31), 2**31, -(2**63)]
FLOATS = [*map(float, INTEGERS), -0.0, 0.1, 0.5, 1e300, 5e-324, np.inf, -np.inf, np.nan, -np.nan]


@pytest.mark.parametrize("entries", [np.array(INTEGERS), np.array(FLOATS)], ids=["int", "float"])
def test_a_narrow_column_keeps_every_bit_in_the_cheapest_dtype(entries):
    for usual in entries:
        column = np.append(np.full(1000, usual), entries)
        narrow = NarrowColumn.of(column)
        assert narrow.whole().tobytes() == column.tobytes()
        assert narrow.widen(995, np.empty_like(column[:9])).tobytes() == column[995:1004].tobytes()
        costs = []
        for dtype in NARROW_DTYPES[column.dtype.kind]:
            with np.errstate(all="ignore"):
                back = column.astype(dtype).astype(column.dtype)
            n_lost = np.count_nonzero(back.view("i8") != column.view("i8"))
            costs.append(dtype.itemsize * len(column) + 16 * n_lost)
        assert narrow.most.nbytes + narrow.at.nbytes + narrow.exact.nbytes == min(costs)


def test_joined_columns_are_those_of_all_their_entries():
    rng = np.random.default_rng(0)
    parts = [
        np.where(rng.random(n) < odd, rng.random(n), rng.integers(most, size=n))
        for n, most, odd in [(9000, 200, 0.02), (0, 1, 0), (5, 9, 1), (7001, 600, 0.01), (90, 2, 0)]
    ]
    joined = NarrowColumn.join([NarrowColumn.of(part) for part in parts])
    assert_identical(joined, NarrowColumn.of(np.concatenate(parts)))
