"""What the builder takes and gives for each tree: a target, rows, and each row's leaf."""

import numpy as np
import pytest
from growing import CRITERIA, assert_same_bits, grow, grow_and_count, make_rules, make_target
from numpy.testing import assert_array_equal
from seeds import seeds
from split_oracle import (
    goes_left,
    random_features,
    random_signal,
    random_weights,
    to_classes,
    to_sparse,
)

from cyboost._kernels.tree import builder
from cyboost._threads import Workers
from cyboost._training.grower import Grower


def problem(seed, criterion, n_rows=400):
    rng = np.random.default_rng(seed)
    X = random_features(rng, n_rows, 9, missing=seed % 2)
    return rng, X, new_y(rng, X, criterion), random_weights(rng, n_rows)


def new_y(rng, X, criterion):
    signal = random_signal(rng, X)
    return to_classes(signal, 3) if criterion in ("gini", "entropy") else np.abs(signal)


def new_grower(X, y, rules):
    return Grower(X, make_target(y, rules.criterion), rules, Workers(1))


def slow_leaves(nodes, X):
    leaves = np.zeros(len(X), int)
    for at, node in enumerate(nodes):  # children come after their parent
        if node["left"] >= 0:
            here = leaves == at
            leaves[here] = np.where(goes_left(node, X[here]), node["left"], node["right"])
    return leaves


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", seeds(4))
def test_each_tree_has_its_own_target(criterion, seed):
    rng, X, y, weights = problem(seed, criterion)
    rules = make_rules(criterion, 9)
    first = np.ceil(y)  # integers take another path than the fractions that follow
    grower = new_grower(X, first, rules)
    for other in new_y(rng, X, criterion), y:
        target = grower.prepare_target(make_target(other, criterion))
        assert_same_bits(grower.grow(weights, 1, target=target), grow(X, other, weights, rules))
    assert_same_bits(grower.grow(weights, 1), grow(X, first, weights, rules))


def test_a_target_is_a_snapshot():
    _, X, y, _ = problem(0, "squared_error")
    rules, target = make_rules("squared_error", 9), make_target(np.ceil(y), "squared_error")
    grower = Grower(X, target, rules, Workers(1))
    before = grower.grow(None, 1)
    target.values[:, 0] = y * 1e-9
    assert_same_bits(grower.grow(None, 1), before)
    after = grower.grow(None, 1, target=grower.prepare_target(target))
    assert_same_bits(after, grow(X, y * 1e-9, None, rules))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", seeds(6))
def test_listed_rows_are_as_zero_weights_for_the_others(criterion, seed):
    rng, X, y, weights = problem(seed, criterion)
    X, rules = to_sparse(X) if seed % 3 == 0 else X, make_rules(criterion, 4)
    is_listed = rng.random(len(y)) < 0.5
    unread = np.where(is_listed, weights, np.nan)
    tree = new_grower(X, y, rules).grow(unread, 1, rows=np.flatnonzero(is_listed))
    assert_same_bits(tree, grow(X, y, weights * is_listed, rules))


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 3},
        {"max_leaf_nodes": 20},
        {"splitter": "random"},
        {"min_impurity_decrease": 0.002},
        {"ccp_alpha": 0.002},
    ],
    ids=str,
)
@pytest.mark.parametrize("seed", seeds(6))
def test_training_leaves_are_where_the_rows_go(criterion, options, seed):
    _, X, y, weights = problem(seed, criterion, n_rows=700)
    matrix = to_sparse(X) if seed % 3 == 0 else X
    grower = new_grower(matrix, y, make_rules(criterion, 9, **options))
    grower.grow(None, 2)  # which must leave nothing behind
    tree = grower.grow(weights, 1)
    expected = np.where(weights > 0, slow_leaves(tree.nodes, X), -1)
    assert_array_equal(grower.training_leaves(tree), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rows": [3, 2]}, "must ascend"),
        ({"rows": [2, 2]}, "must ascend"),
        ({"rows": [-1, 2]}, "must ascend"),
        ({"rows": [2, 400]}, "must ascend"),
        ({"rows": []}, "positive weight"),
        ({"weights": np.zeros(400)}, "positive weight"),
        ({"weights": np.ones(399)}, "399 weights"),
        ({"target": builder.TreeTarget(np.ones((399, 1)), 0, None)}, "399 targets"),
        ({"target": builder.TreeTarget(np.ones((400, 2)), 0, None)}, "same outputs"),
        ({"target": builder.TreeTarget(np.zeros((400, 1)), 1, None)}, "same outputs"),
    ],
)
def test_what_does_not_fit_the_matrix_is_refused(arguments, message):
    _, X, y, _ = problem(0, "squared_error")
    grower = new_grower(X, y, make_rules("squared_error", 9))
    with pytest.raises(ValueError, match=message):
        grower.grow(**{"weights": None, "stream_seed": 1, **arguments})
    with pytest.raises(ValueError, match="until a tree has been grown"):
        grower.training_leaves(None)


@pytest.mark.parametrize(
    ("n_rows", "path"),
    [
        (12, "small_nodes"),
        (400, "large_nodes"),
        (400, "lasting_nodes"),
        (140_000, "huge_nodes"),
    ],
)
def test_a_debug_build_verifies_every_kind_of_bound(n_rows, path):
    _, X, y, _ = problem(0, "squared_error", n_rows)
    rules = make_rules("squared_error", 9, max_depth=1)
    work = grow_and_count(X, y, None, rules, lasting_bins=path == "lasting_nodes")[1]
    assert work[path] == 1
    assert (work["bounds_verified"] > 0) == builder.IS_DEBUG_BUILD
