"""y and sample_weight."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from cyboost._data.targets import read_labels, read_numbers
from cyboost._data.weights import read_weights

TEXT = ["b", "é", "a", "b"]


@pytest.mark.parametrize(
    "y",
    [
        TEXT,
        [True, False, True, True],
        [-3.0, 7.0, 7.0, 1e30],
        np.int8([-128, 127, 0, 0]),
        np.uint64([2**64 - 1, 2**64 - 2, 2**64 - 1, 2**64 - 1]),
        np.array([3, 1, 2, 1], object),
        np.array([3, 1, 2, 1], "M8[D]"),
        pd.Series(TEXT),
        pd.Series(pd.Categorical(TEXT, ["unused", "é", "b", "a"])),
        pd.Series([5, 1, 5, 2], dtype="category"),
        pd.Series([5, 1, 5, 2], dtype="Int64"),
        pl.Series(TEXT, dtype=pl.Categorical),
        pa.chunked_array([TEXT]),
    ],
)
def test_labels_come_back_as_given(y):
    target = read_labels(y, 4, multi_output=False)
    classes, codes = np.unique(np.asarray(y), return_inverse=True)
    assert_array_equal(target.classes[0], classes, strict=True)
    assert_array_equal(target.values, codes[:, None].astype(np.int32), strict=True)


def test_numbers_in_a_list_of_strings_become_strings():
    assert read_labels(["a", 1, 1], 3, multi_output=False).classes[0].tolist() == ["1", "a"]


def test_each_output_has_its_own_classes():
    assert read_labels([[1, 5], [2, 5], [3, 6]], 3, multi_output=True).n_classes == (3, 2)


@pytest.mark.parametrize(
    ("read", "y", "message"),
    [
        (read_labels, [0.5, 1], "continuous"),
        (read_labels, np.array(["a", 1], object), "int and str"),
        (read_labels, ["a", np.nan], "NaN.*row 1"),
        (read_labels, pd.Series(["a", None]), "missing.*row 1"),
        (read_numbers, [1, np.inf], "infinity, first in row 1"),
        (read_numbers, [1, pd.NA], "missing"),
        (read_numbers, ["a", "b"], "must hold numbers"),
        (read_numbers, [1j, 2], "Complex"),
        (read_numbers, [1, 2, 3], "X has 2 rows and y has 3"),
        (read_numbers, np.ones((2, 2)), "1d array"),
        (read_numbers, None, "y is None"),
    ],
)
def test_bad_targets(read, y, message):
    with pytest.raises(ValueError, match=message):
        read(y, 2, multi_output=False)


@pytest.mark.parametrize("weights", [[1, -1], [0, 0], [1], [1, np.nan], [[1], [1]], np.inf])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        read_weights(weights, 2)


def test_an_array_of_no_dimensions_is_no_weight():
    with pytest.raises(TypeError, match="sample_weight"):
        read_weights(np.array(3), 2)


def test_weights_are_a_copy():
    weights = np.ones(2)
    assert not np.shares_memory(read_weights(weights, 2), weights)
    assert_array_equal(read_weights(3, 2), [3, 3])


def test_huge_weights_keep_their_ratios_and_have_a_finite_sum():
    weights = read_weights([1.6e308, 0.8e308], 2)
    assert np.isfinite(weights.sum())
    assert weights[0] == 2 * weights[1]
