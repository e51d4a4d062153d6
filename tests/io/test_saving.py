import copy
import datetime as dt
import os
import pickle
import stat
from decimal import Decimal
from enum import IntEnum
from uuid import UUID
from zoneinfo import ZoneInfo

import joblib
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import sklearn.ensemble
from every_estimator import members
from model_zoo import CASES, NAMES, answers, assert_identical, fitted, make, make_rows, target_for
from numpy.testing import assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.metrics import max_error

import cyboost as cb
from cyboost._format.state import STORED_NAMES


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.cyboost"


@pytest.fixture
def reload(path):
    def save_and_load(model):
        cb.save(model, path)
        return cb.load(path)

    return save_and_load


def repickle(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("case", CASES)
def test_every_bit_comes_back(case, reload):
    model, X = fitted(case)
    assert model._fitted_state().keys() <= STORED_NAMES.keys()
    for twin in (reload(model), repickle(model), copy.deepcopy(model)):
        assert_identical(twin, model)
        assert_identical(answers(twin, X), answers(model, X))


@pytest.mark.parametrize("name", NAMES)
def test_unfitted_estimators_and_members(name, reload):
    assert set(make(name)._private_state) <= STORED_NAMES.keys()
    model = fitted(f"{name}-frame")[0]
    for each in (make(name), members(model)[-1]):
        assert_identical(reload(each), each)
        assert_identical(repickle(each), each)


@pytest.mark.parametrize("case", ["quantiles", "forest-weighted", "real"])
def test_joblib_with_read_only_maps(case, path):
    model, X = fitted(case)
    joblib.dump(model, path)
    mapped = joblib.load(path, mmap_mode="r")
    for name, answer in answers(mapped, X).items():
        assert_array_equal(answer, answers(model, X)[name])
    cb.save(mapped, path.with_name("again"))
    assert_identical(cb.load(path.with_name("again")), model)


@pytest.mark.parametrize(
    "name", [name for name in NAMES if "warm_start" in make(name).get_params()]
)
def test_a_loaded_model_goes_on_where_it_was(name, reload):
    X, signal = make_rows("frame")
    model = make(name, warm_start=True, random_state=np.random.RandomState(3))
    y = target_for(model, signal)
    loaded = reload(model.fit(X, y))
    assert_identical(*(each.set_params(n_estimators=9).fit(X, y) for each in (loaded, model)))


PARIS = ZoneInfo("Europe/Paris")
LABELS = {
    **{code: np.array([0, 1], code) for code in ("?", "i1", "u8", "f2", "f4", "g", ">i4", "m8[s]")},
    "text": np.array(["", 'a\0"\n😀\ud800']),
    "bytes": np.array([b"\xff", b"a"]),
    "days": np.array(["2020-01-01", "1900-01-01"], "M8[D]"),
    **{
        type(first).__name__ + "-objects": np.fromiter([first, second], object)
        for first, second in [
            ("nan", "\ud800"),
            (b"\xff", b""),
            (2**70, -1),
            (True, False),
            (1.0, 1e300),
            (np.int8(1), np.int8(2)),
            ((1, "a"), (2, "b")),
            (Decimal("1"), Decimal("2.0")),
            (UUID(int=1), UUID(int=2)),
            (dt.date(2020, 1, 1), dt.date(1, 1, 1)),
            (dt.time(1), dt.time(2, 3)),
            (dt.timedelta(-1, 2, 3), dt.timedelta(0)),
            (dt.datetime(2020, 1, 1, tzinfo=PARIS), dt.datetime(2020, 7, 1, tzinfo=dt.UTC)),
            (pd.Timestamp("2020-01-01 00:00:00.000000001"), pd.Timestamp("2021")),
            (pd.Timedelta(1), pd.Timedelta(days=-2)),
            (pd.Period("2020Q1"), pd.Period("2020Q2")),
            (pd.Interval(0, 1.5), pd.Interval(1.5, np.inf)),
        ]
    },
}
if hasattr(np.dtypes, "StringDType"):
    LABELS["strings"] = np.array(["a", "é"], "T")


@pytest.mark.parametrize("kind", LABELS)
def test_labels_and_class_weights_of_any_type(kind, reload):
    y = LABELS[kind]
    tree = cb.DecisionTreeClassifier().fit([[0], [1]], y)
    loaded = reload(tree.set_params(class_weight=dict(zip(y, [1, 2.5], strict=True))))
    assert loaded.class_weight == tree.class_weight
    got, wanted = loaded.predict([[0], [1]]), tree.predict([[0], [1]])
    assert (got.dtype, repr(got.tolist())) == (wanted.dtype, repr(wanted.tolist()))


def test_parameters_of_any_form(reload):
    weights = [{"$": 1, "of": 2}, {"a.b": np.float32(1), "a": float("inf")}]
    model = cb.RandomForestClassifier(np.int16(3), class_weight=weights, monotonic_cst=(1, 0))
    assert_identical(reload(model), model)
    for columns in (pd.Index(["a", "b"]), range(2), pd.Series([True, False])):
        loaded = reload(model.set_params(categorical_features=columns))
        assert loaded.categorical_features == list(columns)


@pytest.mark.parametrize("scale", [1e-310, 1e-160, 1e300])
def test_extreme_targets_and_weights(scale, reload):
    X, y = make_rows("nan")
    weights = 10.0 ** np.linspace(-120, 120, len(y))
    model = cb.ExtraTreesRegressor(3, random_state=0).fit(X, y * scale, weights)
    assert_identical(reload(model), model)


def test_a_tree_thousands_of_levels_deep(reload):
    tree = cb.DecisionTreeClassifier().fit(np.arange(3000)[:, None], np.arange(3000) % 2)
    assert tree.get_depth() > 2000
    assert_identical(reload(tree), tree)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"min_samples_leaf": 4},
        {"bootstrap": False, "min_samples_leaf": 3},
        {"quantiles": True},
        {"criterion": "absolute_error", "max_leaf_nodes": 500},
    ],
    ids=str,
)
def test_a_regression_forest_takes_at_most_24_bytes_a_node(parameters, path, reload):
    X, y = make_friedman1(3000, noise=1, random_state=0)
    forest = cb.RandomForestRegressor(30, max_features=2, random_state=0, **parameters)
    forest.fit(X, y, np.random.default_rng(0).random(len(y)))
    assert_identical(reload(forest), forest)
    assert path.stat().st_size <= 24 * sum(tree.tree_.node_count for tree in forest)


def test_the_file_is_plain_safetensors_and_the_same_every_time(path):
    cb.save(fitted("quantiles")[0], path)
    first = path.read_bytes()
    assert "fitted.trees.test" in safetensors.numpy.load(first)
    cb.save(cb.load(str(path)), str(path))
    assert path.read_bytes() == first


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(failure, path, monkeypatch):
    cb.save(fitted("real")[0], path)
    before = path.read_bytes()

    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        cb.save(fitted("quantiles")[0], path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


@pytest.mark.skipif(os.name != "posix", reason="links and modes are POSIX's")
def test_saving_keeps_links_and_permissions(path):
    path.touch(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    cb.save(make("DecisionStump"), link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert type(cb.load(path)) is cb.DecisionStump


def test_errors_name_the_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.+model"):
        cb.save(make("DecisionStump"), tmp_path / "absent" / "model")
    with pytest.raises(FileNotFoundError, match="absent"):
        cb.load(tmp_path / "absent")


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (make("AdaBoostRegressor", estimator=LinearRegression()), "external.*LinearRegression"),
        (make("AdaBoostRegressor", native=False), "external.*native=True"),
        (
            make("RandomForestRegressor", n_estimators=30, oob_score=max_error),
            "oob_score: it is code",
        ),
    ],
)
def test_only_pickle_carries_code(model, reason, path):
    X, y = make_rows("plain")
    with pytest.raises(ValueError, match=reason):
        cb.save(model.fit(X, y), path)
    assert not path.exists()
    assert_array_equal(repickle(model).predict(X), model.predict(X))


def test_what_could_not_be_loaded_is_not_saved(path):
    with pytest.raises(ValueError, match="estimator: it is an external estimator"):
        cb.save(cb.AdaBoostRegressor(LinearRegression()), path)
    with pytest.raises(TypeError, match="from_sklearn"):
        cb.save(sklearn.ensemble.RandomForestRegressor(), path)
    with pytest.raises(ValueError, match="'n_jobs' parameter"):
        cb.save(cb.RandomForestRegressor(n_jobs=0), path)
    sizes = np.fromiter(IntEnum("Size", "SMALL LARGE"), object)
    tree = cb.DecisionTreeClassifier().fit([[0], [1]], sizes)
    with pytest.raises(ValueError, match=r"classes.*Size"):
        cb.save(tree, path)
    tree.classes_ = np.arange(3)
    with pytest.raises(ValueError, match=r"altered.*classes"):
        cb.save(tree, path)
    assert not path.exists()


class Shifted(cb.RandomForestRegressor):
    def __init__(self, shift=0):
        super().__init__(n_estimators=3)
        self.shift = shift

    def fit(self, X, y):
        super().fit(X, y + self.shift)
        self.mean_ = y.mean()
        return self


def test_pickle_keeps_subclasses_and_added_attributes(path):
    X, y = make_rows("plain")
    model = Shifted(5).fit(X, y)
    model.owner, model._notes, model.format = "me", [1], "mine"
    assert_identical(repickle(model), model)
    model.itself = model
    twin = repickle(model)
    assert twin.itself is twin
    with pytest.raises(TypeError, match="subclass"):
        cb.save(model, path)


def test_a_pickle_is_versioned():
    model = fitted("quantiles")[0]
    state, twin = model.__getstate__(), object.__new__(type(model))
    with pytest.raises(ValueError, match="newer cyboost"):
        twin.__setstate__({**state, "format": 3})
    del state["parameters"]["verbose"]  # as if it had been added since
    twin.__setstate__(state)
    assert_identical(twin, model)
