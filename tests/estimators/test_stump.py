import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from cyboost import DecisionStump


@parametrize_with_checks([DecisionStump()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_ties_go_to_the_lowest_feature_then_the_lowest_threshold():
    column = np.arange(4.0)
    tree = DecisionStump().fit(np.column_stack([0 * column, column, column]), [0, 1, 0, 1]).tree_
    assert (tree.feature[0], tree.threshold[0]) == (1, np.nextafter(0.5, 0))


def test_the_midpoint_is_on_the_upper_side():
    stump = DecisionStump().fit([[1], [3]], ["b", "a"])
    assert stump.predict([[np.nextafter(np.float32(2), np.float32(0))], [2]]).tolist() == ["b", "a"]


def test_the_sides_differ_even_if_one_class_would_do_better():
    stump = DecisionStump().fit([[0], [0], [0], [1], [1], [1], [1]], [0, 0, 1, 0, 0, 0, 1])
    assert stump.predict([[0], [1]]).tolist() == [1, 0]
    assert stump.feature_importances_.tolist() == [1]


def test_with_many_classes_it_takes_the_best_pair():
    X, y = np.arange(6.0)[:, None], list("abbccc")
    assert DecisionStump().fit(X, y).predict(X).tolist() == list("bbbccc")
    assert DecisionStump().fit(X, y, [9, 1, 1, 1, 1, 1]).predict(X).tolist() == list("accccc")


@pytest.mark.parametrize("value", [7, np.nan])
def test_with_nothing_to_split_it_predicts_the_heaviest_class(value):
    stump = DecisionStump().fit(np.full((3, 2), value), ["x", "x", "y"], [1, 1, 3])
    assert stump.predict([[0, 9]]).tolist() == ["y"]


def test_rows_without_weight_do_not_place_the_threshold():
    stump = DecisionStump().fit([[0], [1], [10]], [0, 0, 1], [1, 0, 1])
    assert stump.predict([[4.9], [5]]).tolist() == [0, 1]
