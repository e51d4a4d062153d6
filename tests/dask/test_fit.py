"""The oracle is the same forest fitted in memory, whose draws a fit out of core repeats."""

import os
import pickle
import re
import tracemalloc
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from mishaps import die_once, die_once_while_growing, live_on
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn.base import clone
from twins import assert_same_forest, make_data

import cyboost
from cyboost import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from cyboost.dask._memory import Capacity

Classifier = partial(RandomForestClassifier, n_estimators=6, max_samples=120, random_state=0)
Regressor = partial(RandomForestRegressor, n_estimators=6, max_samples=120, random_state=0)
CHUNKS = (70, 0, 130, 1, 99)


def sorted_data(layout="dense", **options):
    X, y = make_data(layout, **options)
    order = np.argsort(y.reshape(len(y), -1)[:, 0], kind="stable")
    return X[order], y[order]


def spread(array, chunks=CHUNKS):
    return da.from_array(array, chunks=(chunks, *array.shape[1:]))


def in_parts(*frames):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(lambda frame: frame, frames, meta=frames[0][:0], enforce_metadata=False)


def raw_frame(n_rows=900):
    """Sorted by label and by time, so that no partition has every class or every level."""
    rng = np.random.default_rng(0)
    label = np.sort(rng.integers(0, 3, n_rows))
    town = rng.permutation(30)[8 * label + rng.integers(0, 14, n_rows)]
    sizes = pd.CategoricalDtype(["S", "M", "L", "XL"], ordered=True)
    return pd.DataFrame(
        {
            "noise": rng.normal(size=n_rows).round(2),
            "town": [f"town {each}" for each in town],
            "colour": pd.Categorical(np.array(list("bdace"))[label + rng.integers(0, 3, n_rows)]),
            "size": pd.Categorical.from_codes(rng.integers(0, 3, n_rows), dtype=sizes),
            "late": [None] * (n_rows // 2) + list(rng.choice(["x", "y"], n_rows - n_rows // 2)),
            "count": pd.array(rng.choice([1, 2, None], n_rows), "Int64"),
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(n_rows), "s"),
            "label": np.array(["no", "maybe", "yes"])[label],
            "amount": 10**6 + 5 * label + town % 4 + rng.integers(0, 9, n_rows),
            "weight": rng.integers(0, 4, n_rows) * (1 + label),
        }
    )


def assert_same_model(ours, local, X):
    assert_same_forest(ours, local)
    assert_array_equal(ours.predict(X), local.predict(X), strict=True)


@pytest.mark.parametrize(
    ("forest", "data"),
    [
        (Classifier(), {"classes": 4}),
        (Classifier(max_samples=None, min_samples_leaf=0.02), {"classes": 3, "layout": "nan"}),
        (Classifier(class_weight={0: 0, 1: 3, 2: 1}), {"classes": 3}),
        (Classifier(class_weight="balanced"), {"classes": 3, "outputs": 2}),
        (Classifier(monotonic_cst=[1, 0, 0, -1, 0, 0, 0], ccp_alpha=0.01), {"classes": 2}),
        (Classifier(categorical_features=[3, 4]), {"classes": 3}),
        (Regressor(max_samples=0.3, criterion="poisson"), {}),
        (Regressor(max_features=2), {"outputs": 2}),
        (ExtraTreesClassifier(4, random_state=0), {"classes": 3}),
        (ExtraTreesRegressor(4, bootstrap=True, max_samples=50, random_state=0), {"layout": "nan"}),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_sorted_partitions_give_the_forest_of_a_fit_in_memory(client, forest, data, weighted):
    X, y = sorted_data(**data)
    weights = np.arange(300) % 4 * (np.arange(300) >= CHUNKS[0]) if weighted else None
    ours = cyboost.dask.fit(clone(forest), spread(X), spread(y), weights)
    assert_same_model(ours, clone(forest).fit(X, y, weights), X)


def test_each_tree_balances_its_own_sample(client):
    X, y = sorted_data(classes=4)
    y = y.clip(max=1)
    forest = cyboost.dask.fit(Classifier(class_weight="balanced_subsample"), spread(X), spread(y))
    assert_allclose([tree.tree_.value[0, 0] for tree in forest], 0.5)


def test_sparse_blocks_stay_sparse(client):
    X, y = sorted_data("sparse", classes=3)
    blocks = spread(X.toarray()).map_blocks(csr_matrix)
    assert_same_model(cyboost.dask.fit(Classifier(), blocks, y), Classifier().fit(X, y), X)


@pytest.mark.parametrize(("make", "target"), [(Classifier, "label"), (Regressor, "amount")])
def test_classes_and_levels_are_agreed_across_parquet_files(client, tmp_path, make, target):
    frame = raw_frame()
    for number, start in enumerate(range(0, len(frame), 90)):
        part = frame[start : start + 90]
        part = part.assign(colour=part.colour.cat.remove_unused_categories())
        part.to_parquet(tmp_path / f"{number}.parquet")
    lazy, features = dd.read_parquet(tmp_path), list(frame.columns[:7])

    ours = cyboost.dask.fit(make(), lazy[features], lazy[target], lazy.weight)
    local = make().fit(frame[features], frame[target], frame.weight)
    assert ours._schema.columns == local._schema.columns
    assert_array_equal(ours.feature_names_in_, features)
    assert_same_model(pickle.loads(pickle.dumps(ours)), local, frame[features])


@pytest.mark.parametrize("make", [Classifier, Regressor])
def test_many_levels_ids_and_a_warm_starts_new_levels(make):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"of {n}": rng.integers(n, size=600) for n in (5, 80, 10**6)}).map(
        "k{}".format
    )
    X.loc[400:, "of 5"] += "new"
    y = (X["of 80"].str[-1].astype(int) // 4 + X["of 5"].str.len()) % 3
    ours, local = make(warm_start=True), make(warm_start=True)
    for n_estimators, rows in (3, slice(400)), (6, slice(None)):
        lazy = dd.from_pandas(X[rows], npartitions=3)
        cyboost.dask.fit(ours.set_params(n_estimators=n_estimators), lazy, y[rows].to_numpy())
        local.set_params(n_estimators=n_estimators).fit(X[rows], y[rows])
    assert len(ours.categories_[0]) == 10
    assert_array_equal(ours.apply(X), local.apply(X))


def test_only_the_samples_move_between_workers(client, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(16):
        pd.DataFrame(rng.random((20_000, 9)), columns=[*"abcdefghy"]).to_parquet(
            tmp_path / f"{number}.parquet"
        )

    def moved():
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    lazy, before = dd.read_parquet(tmp_path), moved()
    cyboost.dask.fit(Regressor(), lazy.drop(columns="y"), lazy.y)
    assert moved() - before < 20_000 * 8 * 8  # less than one partition


def test_rows_are_matched_by_position_however_they_are_cut(client, tmp_path):
    X, y = sorted_data(classes=3)
    frame = pd.DataFrame(X).add_prefix("x")
    lazy = dd.from_pandas(frame.assign(y=y), npartitions=4)
    lazy[list(frame)].to_parquet(tmp_path / "X")
    lazy[["y", "x0"]].to_parquet(tmp_path / "y")
    local = Classifier().fit(X, y)
    for features, labels in [
        (da.from_array(X, chunks=(110, 3)), da.from_array(y, chunks=45)),
        (lazy[list(frame)].values, lazy.y.values),  # of unknown lengths
        (lazy[list(frame)], dd.from_pandas(pd.Series(y), npartitions=3)),
        (lazy[list(frame)], y.tolist()),
        (dd.read_parquet(tmp_path / "X"), dd.read_parquet(tmp_path / "y").y),
    ]:
        assert_same_forest(cyboost.dask.fit(Classifier(), features, labels), local)


def test_a_column_that_float32_flattens_only_between_partitions_is_wide(client):
    y = np.repeat([0, 1, 0], 100)
    X = np.repeat(1.7e9 + np.arange(3), 100)[:, None]
    assert cyboost.dask.fit(Classifier(), spread(X, 100), y).score(X, y) == 1


def test_warm_start_adds_up_to_one_fit(client):
    frame = raw_frame(300)
    lazy = dd.from_pandas(frame, npartitions=3)
    X, y = lazy[["noise", "town"]], lazy.label
    forest = cyboost.dask.fit(Classifier(n_estimators=2, warm_start=True), X, y)
    cyboost.dask.fit(forest.set_params(n_estimators=6), X, y)
    assert_same_forest(forest, Classifier().fit(frame[["noise", "town"]], frame.label))
    with pytest.raises(ValueError, match="same classes that the model was fitted on"):
        cyboost.dask.fit(forest.set_params(n_estimators=8), X, lazy.weight)
    with pytest.raises(ValueError, match="feature names should match"):
        cyboost.dask.fit(forest, lazy[["noise", "size"]], y)


def noisy_regression():
    """Fractions in y and the weights, so that any change in the order of a sum would show."""
    frame = raw_frame()
    rng = np.random.default_rng(1)
    frame = frame.assign(amount=frame.amount + rng.random(900), weight=rng.random(900))
    lazy = dd.from_pandas(frame, npartitions=10)
    return lazy[["noise", "town", "colour"]], lazy.amount, lazy.weight


@pytest.fixture(scope="module")
def fitted_without_a_cluster():
    return cyboost.dask.fit(Regressor(), *noisy_regression())


@pytest.mark.parametrize("capacity", [None, Capacity(1, 100_000), Capacity(5, 10**9)])
def test_workers_and_their_memory_change_nothing(
    client, fitted_without_a_cluster, monkeypatch, capacity
):
    if capacity is not None:
        monkeypatch.setattr(Capacity, "of", lambda _: capacity)
    forest = cyboost.dask.fit(Regressor(), *noisy_regression())
    assert_same_forest(forest, fitted_without_a_cluster)


def test_a_worker_dying_as_it_grows_trees_changes_nothing(
    client, fitted_without_a_cluster, tmp_path
):
    client.run(die_once_while_growing, tmp_path / "died")
    forest = cyboost.dask.fit(Regressor(), *noisy_regression())
    client.run(live_on)
    assert (tmp_path / "died").exists()
    assert_same_forest(forest, fitted_without_a_cluster)


def test_a_worker_dying_as_it_reads_changes_nothing(client, fitted_without_a_cluster, tmp_path):
    def read_or_die(part):
        if 500 in part.index:
            die_once(tmp_path / "died")
        return part

    X, y, weights = noisy_regression()
    forest = cyboost.dask.fit(Regressor(), X.map_partitions(read_or_die, meta=X._meta), y, weights)
    assert (tmp_path / "died").exists()
    assert_same_forest(forest, fitted_without_a_cluster)


def test_the_data_never_comes_to_the_client(client):
    client_process = os.getpid()

    def only_on_workers(block):
        assert os.getpid() != client_process
        return block

    # Half a partition must be well above the 1 to 2 MB that Dask takes here for data of any size.
    X = da.random.default_rng(0).random((1_600_000, 10), chunks=(200_000, 10))
    X = X.map_blocks(only_on_workers, meta=X._meta)
    tracemalloc.start()  # it sees the scheduler too, which runs in this process
    forest = cyboost.dask.fit(Classifier(max_samples=80_000), X, X[:, 0] > 0.5)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert forest.predict([[0.4] * 10, [0.6] * 10]).tolist() == [False, True]
    assert peak < X.nbytes / 16


def test_a_sample_too_large_for_a_worker_is_refused_with_one_that_fits(client, monkeypatch):
    X, y = make_data(classes=2)
    with pytest.raises(ValueError, match=r"1,000,000,000 rows .* max_samples=\d+ or less"):
        cyboost.dask.fit(Classifier(max_samples=10**9), spread(X), y)

    monkeypatch.setattr(Capacity, "of", lambda _: Capacity(2, 50_000))
    for forest, remedy in [
        (Classifier(max_samples=None), r"Set max_samples=(\d+)"),
        (ExtraTreesClassifier(2), r"Set bootstrap=True and max_samples=(\d+)"),
    ]:
        with pytest.raises(ValueError, match=remedy) as refusal:
            cyboost.dask.fit(forest, spread(X), y)
        assert not hasattr(forest, "classes_")
        fitting = int(re.search(remedy, str(refusal.value))[1])
        cyboost.dask.fit(forest.set_params(bootstrap=True, max_samples=fitting), spread(X), y)
        assert forest[0].tree_.weighted_n_node_samples[0] == fitting
        with pytest.raises(ValueError, match="max_samples"):
            cyboost.dask.fit(forest.set_params(max_samples=int(1.2 * fitting)), spread(X), y)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (cyboost.AdaBoostClassifier(), TypeError, "rounds are sequential"),
        (cyboost.GradientBoostingRegressor(), TypeError, "rounds are sequential"),
        (cyboost.DecisionTreeRegressor(), TypeError, "DecisionTreeRegressor"),
        (Regressor(oob_score=True), ValueError, "oob_score=True"),
        (Regressor(quantiles=True), ValueError, "quantiles=True"),
        (Regressor(native=False), ValueError, "native=False"),
        (Regressor(max_depth=0), ValueError, "max_depth"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_reading(model, error, message):
    unreadable = da.from_delayed(dask.delayed(pytest.fail)(), (10, 2), float)
    with pytest.raises(error, match=message):
        cyboost.dask.fit(model, unreadable, np.zeros(10))


def test_groups_are_refused():
    X, y = make_data()
    with pytest.raises(ValueError, match="cannot honour groups"):
        cyboost.dask.fit(Regressor(), spread(X), y, groups=np.arange(len(y)) // 3)


def test_bad_input_is_named(client):
    X, y = make_data()
    infinite = X.copy()
    infinite[75, 2] = np.inf
    numbers, words = pd.DataFrame({"a": [1, 2]}), pd.DataFrame({"a": ["x", "y"]})
    up, down = (words.astype(pd.CategoricalDtype(list(order), True)) for order in ("xy", "yx"))
    for arguments, message in [
        ((spread(infinite), y), r"(?s)Column 2 of X contains infinity in row 5.*partition 2"),
        ((spread(X), np.where(y == y.max(), np.nan, y)), "y contains NaN"),
        ((spread(X), y[1:]), "X has 300 rows and y has 299"),
        ((spread(X), None), "y is None"),
        ((spread(X[:, 0]), y), "2 dimensions"),
        ((spread(X)[:0], y[:0]), "0 sample"),
        ((spread(X), y, 0 * y), "sample_weight"),
        ((spread(X), y, -y), "Negative values"),
        ((in_parts(numbers, words), y[:4]), "'a' of X is a category in one partition and a number"),
        ((in_parts(up, down), y[:4]), "'a' of X is ordered as"),
        ((in_parts(numbers, numbers.add_prefix("b")), y[:4]), "the same columns"),
        ((in_parts(numbers, numbers), in_parts(numbers, numbers[:1])), "2 rows of X and 1 of y"),
    ]:
        with pytest.raises(ValueError, match=message):
            cyboost.dask.fit(Regressor(), *arguments)
    with pytest.raises(ValueError, match="negative"):
        cyboost.dask.fit(Regressor(criterion="poisson"), spread(X), y - 1)
    with pytest.raises(TypeError, match="Dask array or data frame"):
        cyboost.dask.fit(Regressor(), X, y)
