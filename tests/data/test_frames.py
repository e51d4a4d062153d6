"""Data frames and dicts: the same values give the same numbers, whatever holds them."""

import io
import json
from dataclasses import asdict
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from reading import read
from sklearn.base import is_classifier

import cyboost
from cyboost import DecisionTreeClassifier
from cyboost._data.columns import Column

NOON = datetime(2024, 5, 1, 12)
VALUES = {
    "count": [3, 1, None, 2],
    "flag": [True, None, False, True],
    "price": [Decimal("1.50"), Decimal("2.25"), Decimal("0.50"), None],
    "town": ["b", None, "a", "c"],
    "when": [None, NOON, NOON + timedelta(milliseconds=1), NOON + timedelta(seconds=1)],
    "day": [date(2024, 1, 2), None, date(1960, 1, 1), date(2024, 1, 1)],
    "wait": [timedelta(1), timedelta(0, 5), None, timedelta(0)],
}
COLUMNS = {name: values * 10 for name, values in VALUES.items()}
ARROW = pa.table(COLUMNS)
TABLES = {
    "pandas": pd.DataFrame(COLUMNS),
    "objects": pd.DataFrame(COLUMNS, dtype=object),
    "nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "category": pd.DataFrame(COLUMNS).astype({"town": pd.CategoricalDtype(list("zcab"))}),
    "arrow-backed": ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame(COLUMNS),
    "polars category": pl.DataFrame(COLUMNS).cast({"town": pl.Categorical}),
    "pyarrow": ARROW,
    "dictionary": ARROW.set_column(3, "town", ARROW["town"].dictionary_encode()),
    "dicts": ARROW.to_pylist(),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_library_gives_the_same_matrix(name):
    X, y = TABLES[name], [1, 0, 2, 0] * 10
    data, reference = read(X, y), read(ARROW, y)
    assert_array_equal(data.X, reference.X)
    assert_array_equal(data.X[:4, 3], [1, 3, 0, 2])
    assert_array_equal(data.X[:4, 4] - 1714564800e6, [np.nan, 0, 1e3, 1e6])
    assert_array_equal(reference.schema.encode(X, ""), data.X)
    for row in range(4):
        assert_array_equal(reference.schema.encode(X[row : row + 1], ""), data.X[[row]])
    for column in data.schema.columns.values():
        assert Column(**json.loads(json.dumps(asdict(column)))) == column


@pytest.mark.parametrize("n_rows", [1, 40])
@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT])
def test_any_missing_value_in_any_column(missing, n_rows):
    X = pd.DataFrame({name: [missing] * n_rows for name in VALUES})
    expected = [np.nan] * 3 + [3] + [np.nan] * 3  # the towns have a level for it
    assert_array_equal(read(ARROW).schema.encode(X, ""), [expected] * n_rows)


@pytest.mark.parametrize("n_rows", [1, 40])
def test_units_and_zones_may_change(n_rows):
    times = pd.Series(pd.date_range("2024-03-31", periods=40, freq="s", tz="UTC", unit="s"))
    data = read(times.to_frame("t"))
    moved = times.dt.as_unit("ns").dt.tz_convert("Asia/Tokyo").to_frame("t")[:n_rows]
    texts = [{"t": time.isoformat()} for time in moved["t"]]
    for X in moved, pl.from_pandas(moved), pa.table(moved), texts:
        assert_array_equal(data.schema.encode(X, ""), data.X[:n_rows])
    with pytest.raises(ValueError, match=r"'t' of X holds .*5.*not a datetime"):
        data.schema.encode(pd.DataFrame({"t": [5] * n_rows}), "")


def test_ordered_categories_keep_their_order():
    sizes = ["small", "medium", "large"]
    X = pd.DataFrame({"size": pd.Categorical(["large", "small"] * 20, sizes, ordered=True)})
    for frame in X, pa.table(X), pl.from_pandas(X).cast(pl.Enum(sizes)):
        rows = [{"size": size} for size in [*sizes, "unseen"]]
        assert_array_equal(read(frame).schema.encode(rows, "").ravel(), [0, 1, 2, np.nan])


def test_the_ways_to_name_categorical_features():
    X, y = pd.DataFrame({"a": [10, 20, 30] * 20, "b": 1.0}), [1, 2, 0] * 20
    for choice in ["a"], [0], [True, False], np.array([0]), X.columns[:1]:
        assert_array_equal(read(X, y, categorical=choice).X[:3, 0], [0, 1, 2])
    assert_array_equal(read(X.to_numpy(), y, categorical=[0]).X[:3, 0], [0, 1, 2])
    typed = X.astype({"a": "category"})
    for frame in typed, pa.table(typed):
        assert_array_equal(read(frame, y).X[:3, 0], [0, 1, 2])
        assert_array_equal(read(frame, y, categorical=None).X, X)
    for choice in ["c"], [2], [True], "a", [0.5]:
        with pytest.raises(ValueError, match="categorical_features"):
            read(X, y, categorical=choice)


def test_wrong_columns_are_named():
    X = pd.DataFrame({"a": [1.0], "b": [2.0]})
    schema = read(X).schema
    for other, message in [
        (X[["a"]], "missing:\n- b"),
        (X[["a", "a", "b"]], r"several columns named \['a'\]"),
        ({"a": 1, "c": 3}, "unseen at fit time:\n- c\n.*missing:\n- b"),
        (X.assign(b=np.inf), "'b' of X contains infinity"),
    ]:
        with pytest.raises(ValueError, match=message):
            schema.encode(other, "Model")
    assert_array_equal(schema.encode({"b": 2, "a": 1}, "Model"), X)
    with pytest.warns(UserWarning, match="Model was fitted with feature names"):
        schema.encode(X.to_numpy(), "Model")


def test_levels_match_however_a_csv_reader_typed_them():
    X = pd.read_csv(io.StringIO("cabin\n1\n2\nA\n"))
    model = DecisionTreeClassifier().fit(X, ["one", "two", "other"])
    assert list(model.predict(pd.read_csv(io.StringIO("cabin\n2\n1\n")))) == ["two", "one"]


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"a": pd.period_range("2020", periods=40, freq="M")}),
        pd.DataFrame({"a": pd.date_range("2020", periods=40).astype(str)}),
        pd.DataFrame({"a": pd.cut(np.arange(40), 40)}),
        pd.DataFrame({"a": np.arange(40, dtype=">f8"), "b": "text"}),
        pl.DataFrame({"a": pl.Series(range(40), dtype=pl.Int128)}),
        pa.table({"a": pa.array(map(str, range(40)), pa.string_view())}),
    ],
)
def test_rarer_dtypes_keep_their_natural_order(X):
    data = read(X)
    assert (np.diff(data.X[:, 0]) > 0).all()
    assert_array_equal(data.schema.encode(X[7:8], ""), data.X[7:8])


@pytest.mark.parametrize(
    "name", [n for n in cyboost.__all__ if hasattr(getattr(cyboost, n), "fit")]
)
def test_every_estimator_fits_one_library_and_predicts_from_the_others(name):
    model = getattr(cyboost, name)()
    y = np.array(["no", "no", "yes", "no"] * 10 if is_classifier(model) else [1.0, 1, 5, 1] * 10)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    if name == "ExtraTreeClassifier":  # the missing values may leave a few random splits one-sided
        model.set_params(max_features=None)
    if name == "GradientBoostingRegressor":  # small steps only come close
        model.set_params(learning_rate=1.0)
    model.fit(TABLES["pandas"], y)
    for X in TABLES.values():
        assert_array_equal(model.predict(X), y)
        assert_array_equal(model.predict(X[2:3]), y[2:3])


@pytest.mark.parametrize("fill_value", [0, 1, np.nan])
def test_a_frame_of_sparse_columns_stays_sparse_if_it_omits_zeros(fill_value):
    dense = pd.DataFrame({"a": [0, 1.5, np.nan, 1], "b": [2**40, 0, 2**40 + 1, 1], "c": [1, 0] * 2})
    frame = dense.astype(pd.SparseDtype(float, fill_value))
    frame["c"] = pd.arrays.SparseArray(dense["c"] > 0, fill_value=False, kind="block")
    data = read(frame)
    assert data.schema.names.tolist() == ["a", "b", "c"]
    for matrix in (data.X, data.schema.encode(frame, "Model")):
        assert isinstance(matrix, np.ndarray) == (fill_value != 0)
        assert_array_equal(matrix if fill_value else matrix.toarray(), read(dense).X)
