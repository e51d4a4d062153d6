"""Under its default settings Dask turns objects into text. The result is still that in memory."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import cyboost

RNG = np.random.default_rng(0)
STEPS = RNG.integers(1, 28, 300)
Y = 3 * STEPS + RNG.integers(5, size=300)
COLUMNS = {
    "booleans": [None if step % 9 == 0 else bool(step > 14) for step in STEPS],
    "dates": [None if step % 9 == 0 else date(2024, 1, step) for step in STEPS],
    "datetimes": [datetime(2024, 1, 1, 0, step, 0, 5) for step in STEPS],
    "times": [time(12, step) for step in STEPS],
    "durations": [timedelta(hours=7 * int(step)) for step in STEPS],
    "decimals": [Decimal(int(step)) / 4 for step in STEPS],
    "numbers with a partition of gaps": ["?"] * 100 + list(map(str, STEPS[100:])),
    "digits, then words": [*map(str, STEPS[:200]), *(f"k{step}" for step in STEPS[200:])],
}
FOREST = cyboost.RandomForestRegressor(3, random_state=0)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_of_objects_is_read_as_in_memory(name):
    X = pd.DataFrame({"a": pd.Series(COLUMNS[name], dtype=object)})
    lazy, expected = dd.from_pandas(X, 3), clone(FOREST).fit(X, Y)
    found = cyboost.dask.fit(clone(FOREST), lazy, Y)
    assert found._schema.column(0).levels == expected._schema.column(0).levels
    assert_array_equal(found.predict(X), expected.predict(X))
    assert_array_equal(cyboost.dask.predict(expected, lazy).compute(), expected.predict(X))


def test_rows_are_counted_over_all_partitions_before_a_spelling_is_refused():
    X = pd.DataFrame({"when": [f"{step}/1/2024" for step in STEPS]})
    assert len(cyboost.dask.fit(clone(FOREST), dd.from_pandas(X, 10), Y)) == 3
    with pytest.raises(ValueError, match="'when' of X holds dates"):
        cyboost.dask.fit(clone(FOREST), dd.from_pandas(X[:40], 2), Y[:40])


def test_columns_are_found_by_name():
    X = pd.DataFrame({"a": STEPS, "b": RNG.random(300)})
    forest = clone(FOREST).fit(X, Y)
    lazy = dd.from_pandas(X[["b", "a"]].assign(note="x"), 3)
    assert_array_equal(cyboost.dask.predict(forest, lazy).compute(), forest.predict(X))
    piped = cyboost.dask.predict(make_pipeline(forest), lazy)
    assert_array_equal(piped.compute(), forest.predict(X))


@pytest.mark.parametrize("labels", [[False, True], [date(2024, 1, 1), date(2024, 1, 2)]])
def test_predicted_labels_do_not_become_text(labels):
    X, y = pd.DataFrame({"a": STEPS}), np.array(labels, object)[STEPS // 14]
    tree = cyboost.DecisionTreeClassifier().fit(X, y)
    assert cyboost.dask.predict(tree, dd.from_pandas(X, 3)).compute().tolist() == y.tolist()


def test_a_warm_start_warns_and_draws_as_in_memory():
    X, generator = dd.from_pandas(pd.DataFrame({"a": STEPS}), 3), np.random.RandomState(0)
    forest = cyboost.RandomForestClassifier(2, warm_start=True, class_weight="balanced")
    with pytest.warns(UserWarning, match="balances the rows"):
        cyboost.dask.fit(forest, X, STEPS > 9)
    forest.set_params(class_weight=None, random_state=generator)
    with pytest.warns(UserWarning, match="does not fit new trees"):
        cyboost.dask.fit(forest, X, STEPS > 9)
    assert generator.random_sample() == np.random.RandomState(0).random_sample()
