"""The tree grower against brute force, its own exhaustive search, and scikit-learn."""

from dataclasses import asdict

import numpy as np
import pytest
from growing import (
    CLASSIFICATION,
    CRITERIA,
    assert_same_bits,
    grow,
    grow_and_count,
    make_rules,
    make_target,
    random_options,
    random_outputs,
    random_target,
)
from numpy.testing import assert_allclose, assert_array_equal
from seeds import seeds
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from split_oracle import (
    SIZES,
    every_split,
    goes_left,
    loss,
    random_features,
    random_weights,
    split_loss,
    to_sparse,
)
from twins import skip_if_drawn_otherwise

from cyboost._threads import Workers
from cyboost._training import grower, ranking
from cyboost._training.grower import Grower, prepare_matrix


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", seeds(12))
def test_every_split_is_a_best_one(criterion, seed):
    rng = np.random.default_rng(seed)
    X = random_features(rng, rng.choice(SIZES[:14]), rng.integers(1, 5), missing=seed % 2)
    y, weights = random_target(rng, X, criterion), random_weights(rng, len(X))
    fewest = int(rng.choice([1, 1, 3]))
    rules = make_rules(criterion, X.shape[1], min_samples_leaf=fewest)
    nodes = grow(to_sparse(X) if seed % 3 == 0 else X, y, weights, rules).nodes
    waiting = [(0, np.flatnonzero(weights))]
    while waiting:
        at, rows = waiting.pop()
        node, problem = nodes[at], (criterion, y[rows], weights[rows])
        rounding = 1e-9 * loss(*problem) + 1e-13 * node["weight"] * (1 + np.abs(y[rows]).max())
        losses = [
            split_loss(*problem, left)
            for left in every_split(X[rows])
            if fewest <= left.sum() <= len(rows) - fewest
        ]
        assert node["n_samples"] == len(rows)
        assert node["impurity"] * node["weight"] == pytest.approx(loss(*problem), abs=rounding)
        if node["left"] < 0:
            assert min(losses, default=np.inf) >= loss(*problem) - rounding
            continue
        left = goes_left(node, X[rows])
        assert split_loss(*problem, left) <= min(losses) + rounding
        waiting += [(node["left"], rows[left]), (node["right"], rows[~left])]


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_rows", [*SIZES, 9000])
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("seed", seeds(4))
def test_no_search_changes_a_bit(criterion, splitter, n_rows, seed, monkeypatch):
    rng = np.random.default_rng([seed, n_rows])
    X = random_features(rng, n_rows, rng.integers(1, 20), missing=seed % 2)
    y, weights = random_outputs(rng, X, criterion), random_weights(rng, n_rows)
    options = random_options(rng, X.shape[1], y)
    rules = make_rules(criterion, X.shape[1], splitter=splitter, **options)
    expected, all_work = grow_and_count(X, y, weights, rules, exhaustive=True)
    assert all_work["bins_bounded"] == 0
    has_choice = expected.nodes["left"][0] >= 0 and expected.nodes["n_samples"][0] > 2
    is_best = splitter == "best"
    for matrix, n_trees, path in [
        (X, np.inf, "bins_bounded" if is_best else "splits_evaluated"),
        (X.astype(float), np.inf, "bins_bounded" if is_best else "splits_evaluated"),
        (X, 0, "unranked_nodes" if is_best else "splits_evaluated"),
        (X.astype(float), 0, "unranked_nodes" if is_best else "splits_evaluated"),
        (to_sparse(X), np.inf, "packed"),
        (to_sparse(X), np.inf, "sparse_nodes"),
    ]:
        if path in ("packed", "sparse_nodes"):
            for test in "_is_dense_enough", "_fits":
                monkeypatch.setattr(ranking, test, lambda *_, packs=path == "packed": packs)
        tree, work = grow_and_count(matrix, y, weights, rules, n_trees=n_trees)
        assert_same_bits(tree, expected)
        if path == "packed":
            assert work["sparse_nodes"] == 0
            path = "bins_bounded" if is_best else "splits_evaluated"
        assert work[path] > 0 or not has_choice


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("seed", seeds(4))
def test_a_very_sparse_matrix_gives_the_dense_trees(criterion, splitter, seed):
    """Most columns are absent from most nodes, and one builder grows tree after tree."""
    rng = np.random.default_rng(seed)
    X = random_features(rng, 300, 400, missing=seed % 2)
    X[rng.random(X.shape) > 2 / (1 + rng.permutation(400))] = 0
    y = random_outputs(rng, X, criterion)
    options = {"max_features": [400, 20, 1, 20][seed % 4]} | random_options(rng, 400, y)
    rules = make_rules(criterion, 400, splitter=splitter, **options)
    grower = Grower(to_sparse(X), make_target(y, criterion), rules, Workers(1))
    for tree in range(3):
        weights = random_weights(rng, len(X))
        expected = grow(X, y, weights, rules, seed=tree + 1, exhaustive=True)
        assert_same_bits(grower.grow(weights, tree + 1), expected)
    assert grower.work_done()["sparse_nodes"] > 0


@pytest.mark.parametrize("criterion", CRITERIA[:4])
@pytest.mark.parametrize("seed", seeds(6))
def test_random_thresholds_through_packed_values(criterion, seed):
    """Fields of every width, beside the numbers that just fail to fit one."""
    rng = np.random.default_rng(seed)
    largest = float(np.finfo(np.float32).max)
    kinds = [[0, -0.0, 1], [0, 2**23 - 1, 2**22], [0, 1, 2**23], [-1, 0, 1], [0, 0.5, 1], [0]]
    kinds += [[-largest, largest, 1e-45], range(200), [3, np.nan, -np.nan][: 1 + 2 * (seed % 2)]]
    X = np.column_stack([rng.choice(kind, 400) for kind in kinds * [1, 2, 14][seed % 3]])
    X = np.asarray(X, np.float32, order="CF"[seed % 2])
    y, weights = random_outputs(rng, X[:, :2], criterion), random_weights(rng, len(X))
    n_drawn = int(rng.integers(4, X.shape[1] + 1))
    rules = make_rules(criterion, n_drawn, splitter="random")
    tree, work = grow_and_count(X, y, weights, rules)
    assert work["random_nodes"] > 0
    assert_same_bits(tree, grow(X.astype(float), y, weights, rules, exhaustive=True))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", seeds(4))
def test_random_thresholds_read_long_rows_of_floats_where_they_are(criterion, seed):
    """Their zeros and NaNs have either sign, as packed ones have not."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 101)).astype(np.float32)
    y, weights = random_outputs(rng, X[:, :2], criterion), random_weights(rng, len(X))
    X[:, 2:5] = rng.choice([0, -0.0, 1], (200, 3), p=[0.45, 0.45, 0.1])
    X[:, -1] = rng.choice([np.nan, -np.nan, 1] if seed % 2 else [0, -0.0, -1], 200)
    rules = make_rules(criterion, [33, 10, 3, 33][seed % 4], splitter="random")
    assert np.shares_memory(prepare_matrix(X, rules, Workers(1), np.inf).packed, X)
    expected = grow(X.astype(float), y, weights, rules, exhaustive=True)
    assert_same_bits(grow(X, y, weights, rules), expected)


@pytest.mark.parametrize(
    "target",
    [
        lambda y: np.exp(8 * y),
        lambda y: y**-3,
        lambda y: 1e12 + y,
        lambda y: 1e-300 * y,
        lambda y: 1e300 * y,
        lambda y: np.round(y),
        lambda y: 1e6 + np.round(y),
        lambda y: np.maximum(y, 1.1),
    ],
)
@pytest.mark.parametrize("seed", seeds(4))
def test_the_bound_on_absolute_error_holds_for_any_target(target, seed):
    rng = np.random.default_rng(seed)
    X = random_features(rng, [700, 2500][seed // 2 % 2], 4, missing=seed % 2)
    y = target(np.sin(np.nan_to_num(X[:, 0])) + rng.normal(size=len(X)))
    weights = random_weights(rng, len(X)) if seed % 4 else 10 ** rng.uniform(-60, 0, len(X))
    rules = make_rules("absolute_error", 4)
    assert_same_bits(grow(X, y, weights, rules), grow(X, y, weights, rules, exhaustive=True))


@pytest.mark.parametrize("criterion", CRITERIA[:4])
@pytest.mark.parametrize("seed", seeds(6))
def test_threads_change_no_bit(criterion, seed):
    rng = np.random.default_rng(seed)
    X = random_features(rng, 4000, rng.integers(26, 50), missing=seed % 2)
    y, weights = random_outputs(rng, X, criterion), random_weights(rng, len(X))
    rules = make_rules(criterion, X.shape[1], max_depth=4)
    tree, work = grow_and_count(X, y, weights, rules, n_threads=3)
    assert work["parallel_nodes"] > 0
    assert_same_bits(tree, grow(X, y, weights, rules))


@pytest.mark.parametrize("criterion", CRITERIA[:4])
@pytest.mark.parametrize("n_values", [2, 3, 5, 6, 7])
@pytest.mark.parametrize("seed", seeds(3))
def test_columns_of_few_values(criterion, n_values, seed):
    rng = np.random.default_rng([seed, n_values])
    X = rng.integers(n_values, size=(600, rng.integers(1, 20))).astype(np.float32)
    y, weights = random_outputs(rng, X, criterion), random_weights(rng, len(X))
    rules = make_rules(criterion, X.shape[1], **random_options(rng, X.shape[1], y))
    assert_same_bits(grow(X, y, weights, rules), grow(X, y, weights, rules, exhaustive=True))


@pytest.mark.parametrize("criterion", CRITERIA[:4])
@pytest.mark.parametrize(
    ("path", "n_features", "n_values"),
    [
        ("groups_by_column", 1, 200),
        ("groups_by_column", 3, 200),
        ("groups_by_column", 10, 200),
        ("groups_by_threshold", 8, 2),
        ("draws_at_once", 20, 2),
    ],
)
def test_each_shortcut_runs_and_changes_no_bit(criterion, path, n_features, n_values):
    rng = np.random.default_rng(n_features)
    X = rng.integers(n_values, size=(600, n_features)).astype(np.float32)
    y = random_outputs(rng, X, criterion)
    rules = make_rules(criterion, n_features - (path == "draws_at_once"))  # so, no subtrees
    tree, work = grow_and_count(X, y, None, rules)
    assert work[path] > 0
    assert_same_bits(tree, grow(X, y, None, rules, exhaustive=True))


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("n_classes", [2, 3, 8, 9, 40])
@pytest.mark.parametrize("heaviest", [1, 3, 2000, 2**20])
@pytest.mark.parametrize("seed", seeds(4))
def test_counts_give_the_trees_of_doubles(splitter, n_classes, heaviest, seed):
    """Also with rare classes, and where the total is too large for float32 to hold."""
    rng = np.random.default_rng([seed, n_classes])
    X = random_features(rng, 1500, 12, missing=seed % 2)
    X[:, 0] = rng.permutation(len(X))
    y = rng.integers(n_classes, size=len(X)) * (rng.random(len(X)) < rng.choice([0.02, 1]))
    weights = rng.integers(heaviest + 1, size=len(X)).astype(float)
    options = {"splitter": splitter, "min_samples_leaf": int(rng.choice([1, 1, 4]))}
    rules = make_rules(["gini", "entropy"][seed // 2 % 2], int(rng.integers(1, 13)), **options)
    tree, work = grow_and_count(X, y, weights, rules)
    expected, all_work = grow_and_count(X, y, weights, rules, exhaustive=True)
    assert work["counted_nodes"] > 0 == all_work["counted_nodes"]
    assert_same_bits(tree, expected)


@pytest.mark.parametrize("n_features", [20, 700])
@pytest.mark.parametrize("max_leaf_nodes", [None, 300])
def test_constants_noted_for_descendants_leave_the_draws_alone(n_features, max_leaf_nodes):
    """An unranked X is tested for constants afresh in each node."""
    rng = np.random.default_rng(n_features)
    X = rng.random((3000, n_features)) < 10 ** rng.uniform(-3, -0.3, n_features)
    X, y = X.astype(np.float32), rng.integers(2, size=3000)
    rules = make_rules("gini", n_features // 7, max_leaf_nodes=max_leaf_nodes, max_depth=12)
    grower = Grower(X, make_target(y, "gini"), rules, Workers(1))
    for tree in range(2):
        weights = rng.integers(3, size=3000).astype(float)
        expected, work = grow_and_count(X, y, weights, rules, seed=tree + 1, n_trees=0)
        assert work["unranked_nodes"] > 0
        assert_same_bits(grower.grow(weights, tree + 1), expected)


HARD_TARGETS = {
    "smooth": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.lognormal(0, 12, n) * rng.choice([-1, 1], n),
    "all magnitudes": lambda rng, n: 10 ** rng.uniform(-150, 150, n),
    "few values": lambda rng, n: rng.integers(3, size=n) / 10,
    "near ties": lambda rng, n: rng.normal(rng.integers(3, size=n), 0.1 ** rng.integers(2, 15)),
    "last digits": lambda rng, n: 1.1 + rng.integers(5, size=n) * 2.0**-52,
    "far integers": lambda rng, n: rng.integers(40, size=n) + 10.0 ** rng.integers(2, 7),
    "two classes": lambda rng, n: rng.integers(2, size=n),
}


@pytest.mark.parametrize("target", HARD_TARGETS)
@pytest.mark.parametrize("seed", seeds(16))
def test_small_subtrees_change_no_bit(target, seed):
    rng = np.random.default_rng(seed)
    X = random_features(rng, 700, rng.integers(2, 20), missing=seed % 2)
    X[:, 0] = rng.permutation(len(X))
    y = HARD_TARGETS[target](rng, len(X))
    weights = rng.integers(rng.choice([2, 4, 1000]), size=len(X)).astype(float)
    criterion = "gini" if target == "two classes" else "squared_error"
    rules = make_rules(criterion, X.shape[1], min_samples_leaf=int(rng.choice([1, 1, 2, 3])))
    repeats = seed % 4 >= 2
    tree, work = grow_and_count(X, y, weights, rules, repeats=repeats)
    assert work["subtree_nodes"] > 0
    assert_same_bits(tree, grow(X, y, weights, rules, repeats=repeats, exhaustive=True))


@pytest.mark.parametrize("seed", seeds(30))
def test_poisson_under_weights_that_fall_off_the_grid(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.random((2500, 3), np.float32), 1e9 + rng.integers(3, size=2500)
    weights, rules = np.exp(rng.normal(0, 100, 2500)), make_rules("poisson", 3, max_depth=6)
    assert_same_bits(grow(X, y, weights, rules), grow(X, y, weights, rules, exhaustive=True))


@pytest.mark.parametrize("seed", seeds(40))
def test_poisson_with_a_variance_that_rounding_can_cancel(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((20_000, 2), np.float32)
    y = (1 + rng.random()) * (1 + 10 ** rng.uniform(-7, -6) * (X[:, 0] > 0.5))
    rules = make_rules("poisson", 2, max_depth=1)
    assert_same_bits(grow(X, y, None, rules), grow(X, y, None, rules, exhaustive=True))


@pytest.mark.parametrize("seed", seeds(20))
def test_all_the_variance_in_rows_whose_weight_is_rounded_down(seed):
    """A light row's 1.49 steps of fixed point become 1, which stretches its y by half."""
    rng = np.random.default_rng(seed)
    X, is_light = rng.random((40, 30), np.float32), np.arange(40) > 0
    y, weights = is_light * (1 + 0.02 * rng.random(40)), np.where(is_light, 1.49 * 2.0**-51, 1)
    rules = make_rules("squared_error", 30, max_depth=1)
    assert_same_bits(grow(X, y, weights, rules), grow(X, y, weights, rules, exhaustive=True))


@pytest.mark.parametrize("n_rows", [17, 64, 700, 9000])
@pytest.mark.parametrize("seed", seeds(8))
def test_tight_rows_change_no_bit(n_rows, seed, monkeypatch):
    rng = np.random.default_rng([seed, n_rows])
    X = random_features(rng, n_rows, rng.integers(150, 250), missing=seed % 2)
    y, weights = random_outputs(rng, X, "gini"), random_weights(rng, n_rows)
    rules = make_rules("gini", int(rng.integers(1, X.shape[1] // 3)))
    trees, offsets_in_word = [], []
    for min_cells in np.inf, 0:
        monkeypatch.setattr(grower, "MIN_CELLS_FOR_TIGHT_ROWS", min_cells)
        trees.append(grow(X, y, weights, rules))
        first_bytes = grower.prepare_matrix(X, rules, Workers(1), np.inf).fields[0]
        offsets_in_word.append(first_bytes % 4)
    assert not offsets_in_word[0].any()
    assert offsets_in_word[1].any()
    assert_same_bits(*trees)


@pytest.mark.parametrize("power", [10, 19, 22, 25, 28, 31])
@pytest.mark.parametrize("max_leaf_nodes", [None, 20])
def test_whole_weights_too_large_to_count_in_32_bits(power, max_leaf_nodes):
    rng = np.random.default_rng(power)
    X = random_features(rng, 40, 5)
    y, weights = np.arange(40) % 33, np.r_[9, rng.poisson(0.5, 39)].astype(float)
    rules = make_rules("gini", 2, max_leaf_nodes=max_leaf_nodes)
    light, heavy = grow(X, y, weights, rules), grow(X, y, weights * 2.0**power, rules)
    heavy.nodes["weight"] /= 2.0**power
    assert_same_bits(heavy, light)


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("seed", seeds(30))
def test_whole_numbers_give_scikit_learns_tree(criterion, splitter, seed):
    rng = np.random.default_rng(seed)
    X = random_features(rng, rng.choice(SIZES), rng.integers(1, 20), missing=seed % 3 == 1)
    y = random_outputs(rng, X, criterion)
    y = y if criterion in CLASSIFICATION else np.ceil(3 * y)
    counts = rng.poisson(1, len(X)) + (np.arange(len(X)) == 0)
    options = random_options(rng, X.shape[1], y)
    if criterion == "poisson":  # its impurity is a sum of logarithms, rounded in the order summed
        options.pop("max_leaf_nodes", None)
        options["min_impurity_decrease"] = 1e-9
    rules = make_rules(criterion, X.shape[1], splitter=splitter, **options)
    repeats = seed % 4 == 0

    kind = DecisionTreeClassifier if criterion in CLASSIFICATION else DecisionTreeRegressor
    reference = kind(**asdict(rules), random_state=seed)
    skip_if_drawn_otherwise(reference, X)
    if repeats:
        y = y if criterion not in CLASSIFICATION else np.where(counts > 0, y.T, y[:1].T).T
        y = y if criterion not in CLASSIFICATION else np.apply_along_axis(renumber, 0, y)
        reference.fit(X.repeat(counts, 0), y.repeat(counts, 0))
    else:
        reference.fit(X, y, counts)
    stream_seed = np.random.RandomState(seed).randint(2**31 - 1)
    matrix = to_sparse(X) if seed % 5 == 0 else X
    tree = grow(matrix, y, counts.astype(float), rules, stream_seed, repeats=repeats)

    theirs, split = reference.tree_, tree.nodes["left"] >= 0
    assert_array_equal(tree.nodes["feature"], theirs.feature)
    assert_array_equal(tree.nodes["threshold"], theirs.threshold)
    assert_array_equal(tree.nodes["left"], theirs.children_left)
    assert_array_equal(tree.nodes["right"], theirs.children_right)
    assert_array_equal(tree.nodes["missing_left"][split], theirs.missing_go_to_left[split])
    assert_array_equal(tree.nodes["n_samples"], theirs.n_node_samples)
    assert_array_equal(tree.nodes["weight"], theirs.weighted_n_node_samples)
    assert_array_equal(tree.values, theirs.value)
    assert_allclose(tree.nodes["impurity"], theirs.impurity, atol=1e-12)


def renumber(labels):
    return np.unique(labels, return_inverse=True)[1]
