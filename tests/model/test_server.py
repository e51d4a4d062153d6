"""A few rows, many rows and a loaded model all predict alike, and in little memory."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from model_zoo import CASES, fitted
from numpy.testing import assert_array_equal

import cyboost as cb
from cyboost._model import server


def predictions(model, X):
    methods = [name for name in ("predict", "predict_proba") if hasattr(model, name)]
    results = [getattr(model, name)(X) for name in methods]
    return [part for each in results for part in (each if isinstance(each, list) else [each])]


@pytest.mark.parametrize("case", CASES)
def test_blocks_and_single_rows_equal_the_whole(case, monkeypatch):
    model, X = fitted(case)
    whole = predictions(model, X)
    monkeypatch.setattr(server, "CELLS_PER_BLOCK", 1)
    monkeypatch.setattr(server, "MIN_BLOCK_ROWS", 47)
    monkeypatch.setattr(cb._data.schema.float32_cast, "small_as_float32", lambda *_: None)
    loaded = pickle.loads(pickle.dumps(model))
    for rows in slice(None), slice(3, 4), slice(5, 25, 2):
        for found, expected in zip(predictions(loaded, X[rows]), whole, strict=True):
            assert_array_equal(found, expected[rows], strict=True)
    assert not loaded._stored_trees.kept


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, pl.from_pandas, pa.table])
def test_an_infinity_in_a_later_block_is_named_by_its_row(convert):
    X = pd.DataFrame({"a": np.zeros(server.CELLS_PER_BLOCK + 9)})
    tree = cb.DecisionTreeRegressor().fit(convert(X[:2]), [0, 1])
    X.iloc[-1] = np.inf
    with pytest.raises(ValueError, match=f"infinity in row {len(X) - 1}"):
        tree.predict(convert(X))


@pytest.mark.filterwarnings("error")
def test_a_block_of_new_levels_among_known_ones_is_not_warned_of(monkeypatch):
    monkeypatch.setattr(server, "CELLS_PER_BLOCK", 1)
    tree = cb.DecisionTreeRegressor().fit(pd.DataFrame({"c": ["a", "b"] * 20}), [0, 1] * 20)
    assert len(tree.predict(pd.DataFrame({"c": ["new"] * 200 + ["a"] + ["new"] * 200}))) == 401
    with pytest.warns(UserWarning, match="none of the levels"):
        tree.predict(pd.DataFrame({"c": ["new"] * 401}))


def traced(call):
    """Its result, the bytes that it left allocated, and their peak."""
    tracemalloc.start()
    try:
        return call(), *tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def test_a_large_batch_is_converted_in_blocks(monkeypatch):
    monkeypatch.setattr(server, "CELLS_PER_BLOCK", 1 << 15)
    pixels = np.random.default_rng(0).integers(4096, size=(400_000, 8), dtype=np.uint16)
    forest = cb.RandomForestClassifier(5).fit(pixels[:500], (pixels[:500, 0] // 512).astype("u1"))
    labels, _, peak = traced(lambda: forest.predict(pixels))
    assert peak < labels.nbytes + pixels.nbytes / 4


def test_a_loaded_forest_is_small_and_ready_to_serve(tmp_path):
    X = np.random.default_rng(0).random((20_000, 5))
    forest = cb.RandomForestRegressor(8, random_state=0).fit(X, X.sum(axis=1))
    cb.save(forest, tmp_path / "model")
    loaded, held, _ = traced(lambda: cb.load(tmp_path / "model"))
    assert held < 24 * len(forest._trees.nodes)
    assert traced(lambda: loaded.predict(X[:1]))[2] < 10_000
    assert_array_equal(loaded[3].tree_.impurity, forest[3].tree_.impurity)
