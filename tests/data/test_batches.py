"""Every way of reading a batch equals `Column.encode_value`, whatever its size and other rows."""

import io
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from every_estimator import CLASSES, answers, each, fitted, toy
from numpy.testing import assert_array_equal
from reading import read
from seeds import seeds
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import cyboost as cb

NANOSECONDS = [-1_000_001_999, -1, 0, 999, 1500, 1_700_000_000_123_456_789]
POOLS = {
    "small": pa.array([-1, 0, 7, 100], pa.int8()),
    "large": pa.array([2**60 + 2**36 + 1, 2**60 + 1, 2**60 + 2, -(2**62) - 1, 3]),
    "unsigned": pa.array([2**64 - 1, 2**64 - 2, 5], pa.uint64()),
    "single": pa.array([1.2, 0.1, -0.0, 3e38], pa.float32()),
    "double": pa.array([1.2, 0.1 + 0.2, 1e300, float("nan"), 2.0]),
    "flag": pa.array([True, False]),
    "decimal": pa.array([Decimal("1.10"), Decimal("-2.25"), Decimal("7")]),
    "words": pa.array(["a", "B", " b", "é", "", "NA", "7"]),
    "figures": pa.array(["1", "2.50", "?", str(2**60 + 1)]),
    "iso": pa.array(["2024-01-01", "2024-01-01T12:00:00+01:00", "null"]),
    "day": pa.array([date(2024, 1, 1), date(1900, 2, 28), date(2200, 1, 1)]),
    "instant": pa.array(NANOSECONDS, pa.timestamp("ns")),
    "zoned": pa.array(
        [datetime(2024, 10, 27, hour, 30, tzinfo=UTC) for hour in range(3)],
        pa.timestamp("ms", "Europe/Paris"),
    ),
    "wait": pa.array(NANOSECONDS, pa.duration("ns")),
    "long wait": pa.array([timedelta(-3), timedelta(0, 1)], pa.duration("s")),
    "clock": pa.array([time(0), time(13, 5, 1, 7)]),
}
NULLABLE = {pa.int8(): "Int8", pa.int64(): "Int64", pa.uint64(): "UInt64", pa.float32(): "Float32"}


def nullable(table):
    return table.to_pandas(
        types_mapper={key: pd.array([], name).dtype for key, name in NULLABLE.items()}.get
    )


def as_dictionary(table):
    return table.set_column(0, "^a$", table["^a$"].dictionary_encode())


HOLDERS = {
    "pyarrow": lambda table: table,
    "pyarrow in chunks": lambda table: pa.concat_tables([table[:1], table[:0], table[1:]]),
    "pyarrow dictionary": as_dictionary,
    "pandas arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas dictionary": lambda table: as_dictionary(table).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas nullable": nullable,
    "pandas category": lambda table: nullable(table).astype({"^a$": "category"}),
    "pandas objects": lambda table: pd.DataFrame(table.to_pydict(), dtype=object),
    "polars": pl.from_arrow,
    "dicts": pa.Table.to_pylist,
    "lists": lambda table: [list(row.values()) for row in table.to_pylist()],
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("categorical", ["from_dtype", ["^a$"]])
@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("seed", seeds(1))
def test_a_batch_reads_as_its_values_do_one_by_one(seed, pool, categorical):
    rng, values = np.random.default_rng(seed), POOLS[pool]
    picks = pa.array(rng.integers(len(values), size=60), mask=np.arange(60) % 7 == 3)
    table = pa.table({"^a$": values.take(picks), "b": rng.random(60)})
    schema = read(table, categorical=categorical).schema
    expected = [schema.column(0).encode_value(value) for value in table["^a$"].to_pylist()]
    expected = np.array(expected, np.float64 if schema.wide[0] else np.float32)
    assert np.isfinite(expected).sum() > 20
    filled = np.flatnonzero(picks.is_valid())
    for name, hold in HOLDERS.items():
        for rows in np.arange(60), np.arange(25), np.arange(9), filled, filled[:5], [3], [0]:
            found = schema.encode(hold(table.take(rows)), "")
            assert_array_equal(found[:, 0], expected[rows], f"{name}, {len(rows)} rows")


WOODS = pd.DataFrame({"c": pd.Categorical(["b", "a", None, "c"] * 15)})


@pytest.mark.parametrize(
    "X",
    [
        pd.read_parquet(io.BytesIO(WOODS.to_parquet()), dtype_backend="pyarrow"),
        pa.table(pl.from_pandas(WOODS)),
        pa.table(pl.from_pandas(WOODS)).to_pandas(types_mapper=pd.ArrowDtype),
        pa.table(
            {"c": pa.array(WOODS.c.astype(object).where(WOODS.c.notna(), None), pa.string_view())}
        ),
        pl.from_pandas(WOODS).rename({"c": "^c$"}),
        pl.from_pandas(WOODS).cast(pl.String).rename({"c": "*"}),
    ],
)
def test_dictionaries_views_and_patterns(X):
    data = read(X, [1, 0, 9, 2] * 15)
    assert_array_equal(data.X[:4, 0], [1, 0, 3, 2])
    for n_rows in 4, 60:
        assert_array_equal(data.schema.encode(X[:n_rows], ""), data.X[:n_rows])


FOREIGN = cb.AdaBoostRegressor(KNeighborsRegressor(), n_estimators=2, random_state=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [["a", "b", "^c$"], [2023, 2024, 7], [0, 1, 2]])
@each({**CLASSES, "foreign": FOREIGN})
def test_columns_are_found_by_name(model, labels):
    values, y = toy(model)
    X = pd.DataFrame(values, columns=labels)
    found = fitted(model, X, y)
    expected, mixed = answers(found, X), X[labels[::-1]].assign(note=[["x"]] * len(X))
    spelled = mixed.rename(columns=str)
    for other in mixed, pl.from_pandas(spelled), pa.table(spelled), mixed.to_dict("records"):
        assert_array_equal(answers(found, other), expected)
        assert_array_equal(answers(found, other[:2]), expected[:2])
    assert_array_equal(answers(found, X.iloc[0][::-1]), expected[:1])
    for lacking in mixed.drop(columns=labels[1]), {labels[0]: 1, labels[2]: 1}:
        with pytest.raises(ValueError, match=f"missing:\n- {labels[1]}\n"):
            found.predict(lacking)
    with pytest.raises(ValueError, match="Expected 2D array"):
        found.predict(X[labels[0]])


def test_explanations_and_warm_starts_go_by_name():
    X = pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=["a", "b"])
    forest = cb.RandomForestRegressor(3, warm_start=True, random_state=0).fit(X, X.a)
    plain, mixed = cb.shap_values(forest, X), cb.shap_values(forest, X[["b", "a"]].assign(c="x"))
    assert_array_equal(mixed.values, plain.values)
    assert_array_equal(mixed.data, X)
    assert len(forest.set_params(n_estimators=4).fit(X[["b", "a"]], X.a).estimators_samples_) == 4
    with pytest.raises(ValueError, match="unseen at fit time:\n- c"):
        forest.set_params(n_estimators=5).fit(X.assign(c=1), X.a)


def test_default_labels_do_not_hide_an_extra_first_column():
    values = np.random.default_rng(0).random((9, 3))
    tree = cb.DecisionTreeRegressor().fit(pd.DataFrame(values[:, 1:]), values[:, 1])
    with pytest.raises(ValueError, match="X has 3 features"):
        tree.predict(pd.DataFrame(values))


def test_an_external_estimator_gets_a_dicts_numbers_as_numbers():
    X = pd.DataFrame({"n": [1, 2, 3] * 20, "t": ["a", "b"] * 30})
    piped = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge())
    model = cb.AdaBoostRegressor(piped, n_estimators=2, random_state=0).fit(X, 10 * X.n)
    assert_array_equal(model.predict(X[:3].to_dict("records")), model.predict(X[:3]))
