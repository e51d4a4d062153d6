"""Bad input is refused by name, and however input is held, it gives the same model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from every_estimator import CLASSES, ESTIMATORS, answers, each, fitted, toy
from numpy.testing import assert_array_equal
from scipy.sparse import coo_array, csc_array, csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import cyboost as cb
from cyboost._data.limits import MAX_CLASSES, MAX_FEATURES, MAX_ROWS


def changed(array, at, value):
    array = array.astype(np.result_type(array, value))
    array[at] = value
    return array


def bad_fits(X, y):
    ones = np.ones(len(y))
    infinite = changed(X, (4, 2), -np.inf)
    yield infinite, y, None, "olumn 2.* infinity in row 4"
    yield infinite.astype(np.float32), y, None, "olumn 2.* infinity in row 4"
    yield csr_array(infinite), y, None, "olumn 2.* infinity in row 4"
    yield pd.DataFrame(infinite, columns=["a", "b", "age"]), y, None, "'age'.* infinity"
    yield X[:0], y[:0], None, "X has 0 sample"
    yield X[:, :0], y, None, "X has 0 feature"
    yield X[:, 0], y, None, "X has shape"
    yield X[:, :, None], y, None, "X has shape"
    yield X + 1j, y, None, "Complex.* X "
    yield csr_array(X + 1j), y, None, "Complex.* X "
    yield X, changed(y, 5, np.nan), None, "y contains NaN, first in row 5"
    yield X, changed(y, 5, np.inf), None, "y contains infinity"
    yield X, y + 1j, None, "Complex.* y "
    yield X, y[1:], None, "X has 150 rows and y has 149"
    yield X, y[:, None, None], None, "y should be"
    yield X, None, None, "y is None"
    yield X, y, 0 * ones, "sample_weight is zero"
    yield X, y, changed(ones, 3, -1e-300), "Negative.*sample_weight.*row 3"
    yield X, y, changed(ones, 3, np.nan), "sample_weight contains NaN"
    yield X, y, changed(ones, 3, np.inf), "sample_weight contains infinity"
    yield X, y, ones[1:], "sample_weight.shape"
    yield X, y, ones + 1j, "Complex.* sample_weight "


@each(CLASSES)
def test_a_refused_fit_names_the_cause_and_changes_nothing(model):
    X, y = toy(model)
    fresh, used = clone(model), fitted(model, X, y)
    before = pickle.dumps(used)
    for *arguments, message in bad_fits(X, y):
        for estimator in (fresh, used):
            with pytest.raises(ValueError, match=message):
                estimator.fit(*arguments)
    assert pickle.dumps(used) == before
    with pytest.raises(NotFittedError):
        fresh.predict(X)


@each(CLASSES)
def test_bad_rows_to_predict(model):
    X, y = toy(model)
    found = fitted(model, X, y)
    for rows, message in [
        (changed(X, (4, 2), np.inf), "olumn 2.* infinity in row 4"),
        (csr_array(changed(X, (4, 2), np.inf)), "olumn 2.* infinity in row 4"),
        (X[:, :2], "X has 2 features"),
        (csr_array(X[:, :2]), "X has 2 features"),
        (X[0], "X has shape"),
        (X[:0], "X has 0 sample"),
        (X + 1j, "Complex"),
        ([[1, "two", 3]], "olumn 1.*'two'"),
    ]:
        with pytest.raises(ValueError, match=message):
            found.predict(rows)


@each(CLASSES)
def test_every_parameter_refuses_nonsense_by_name(model):
    X, y = toy(model)
    for name in model.get_params(deep=False):
        for value in ("nonsense", np.nan, -np.inf, 1j):
            with pytest.raises(ValueError, match=name):
                fitted(model, X, y, **{name: value})


@pytest.mark.parametrize("huge", [2**31 - 1, 2**31, 2**63, 10**400], ids=range(4))
@each(CLASSES)
def test_a_huge_limit_on_growth_means_what_it_says(model, huge):
    X, y = toy(model)
    parameters = model.get_params().keys()
    for name in parameters & {"max_depth", "max_leaf_nodes", "max_features", "n_iter_no_change"}:
        expected = answers(fitted(model, X, y, **{name: 1000}), X)
        assert_array_equal(answers(fitted(model, X, y, **{name: huge}), X), expected)
    for name in parameters & {"min_samples_split", "min_samples_leaf"}:
        assert not fitted(model, X, y, **{name: huge}).feature_importances_.any()


def read_only(array, _):
    array = array.copy()
    array.flags.writeable = False
    return array


def memory_mapped(array, path):
    np.save(path, array)
    return np.load(path, mmap_mode="r")


def unaligned(array, _):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def field_of_records(array, _):
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


HOLDERS = [
    read_only,
    memory_mapped,
    unaligned,
    field_of_records,
    lambda array, _: np.asfortranarray(array),
    lambda array, _: array.repeat(2, axis=-1)[..., ::2],
    lambda array, _: np.flip(np.flip(array).copy()),
    lambda array, _: array.astype(array.dtype.newbyteorder(">")),
    lambda array, _: array.astype(object),
    lambda array, _: array.tolist(),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@each(ESTIMATORS)
def test_how_an_array_lies_in_memory_does_not_matter(model, dtype, tmp_path):
    X, y = toy(model)
    X[::7, 1] = np.nan
    arrays = X.astype(dtype), y, np.random.default_rng(0).random(len(y))
    expected = answers(fitted(model, *arrays), X)
    for hold in HOLDERS:
        held = [hold(array, tmp_path / f"{i}.npy") for i, array in enumerate(arrays)]
        assert_array_equal(answers(fitted(model, *held), held[0]), expected)
        for after, before in zip(held, arrays, strict=True):
            assert_array_equal(np.asarray(after, before.dtype), before)


@each(CLASSES)
def test_one_row_broadcast_to_many(model):
    X, y = toy(model)
    found = fitted(model, X, y)
    rows = np.broadcast_to(X[0].astype(np.float32), (20_000, 3))
    assert_array_equal(answers(found, rows), answers(found, X[:1]).repeat(20_000, axis=0))


@pytest.mark.parametrize("kind", [csr_array, csc_array])
@each(CLASSES)
def test_an_untidy_sparse_matrix_gives_the_same_model_and_stays_untidy(model, kind):
    X, y = toy(model)
    tidy = kind(X.astype(np.float32))
    # Each line backwards, and each entry stored as two halves and a zero.
    order = np.concatenate(
        np.split(np.arange(tidy.nnz)[::-1], tidy.nnz - tidy.indptr[-2:0:-1])[::-1]
    )
    data = (tidy.data[order, None] * np.float32([0.5, 0, 0.5])).ravel()
    parts = data, tidy.indices[order].repeat(3).astype(np.int64), 3 * tidy.indptr.astype(np.int64)
    untidy = kind(tuple(part.copy() for part in parts), shape=X.shape)
    assert_array_equal(
        answers(fitted(model, untidy, y), untidy), answers(fitted(model, tidy, y), X)
    )
    for after, before in zip((untidy.data, untidy.indices, untidy.indptr), parts, strict=True):
        assert_array_equal(after, before, strict=True)


@each(CLASSES)
def test_too_many_rows_or_features_are_refused_before_any_work(model):
    tall = np.broadcast_to(np.float32(0), (MAX_ROWS + 1, 1))
    with pytest.raises(ValueError, match=r"rows.*at most"):
        clone(model).fit(tall, tall[:, 0])
    for broad in (np.broadcast_to(0.0, (2, MAX_FEATURES + 1)), coo_array((2, MAX_FEATURES + 1))):
        with pytest.raises(ValueError, match=r"features.*at most"):
            clone(model).fit(broad, [1, 2])


def test_too_many_classes_draws_or_members_are_refused():
    y = np.arange(MAX_CLASSES + 1)
    with pytest.raises(ValueError, match=r"classes.*at most"):
        cb.DecisionTreeClassifier().fit(y[:, None], y)
    for options in ({"max_samples": 2**31}, {"max_samples": 1e300}, {"n_estimators": 2**31}):
        with pytest.raises(ValueError, match=next(iter(options))):
            cb.RandomForestRegressor(**options).fit([[0], [1]], [0, 1])
