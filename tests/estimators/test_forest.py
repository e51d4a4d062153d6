"""Where forests promise more than scikit-learn's, and what they refuse."""

import pickle
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn.utils
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from twins import make_data

import cyboost
from cyboost import DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor
from cyboost._estimators.base import count_threads
from cyboost._training import row_sampler

X, y = make_data()
_, labels = make_data(classes=3)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesRegressor"])
def test_the_same_bits_on_any_number_of_threads(name):
    X, y = make_data("nan", n_rows=2000)
    weights = np.random.default_rng(0).random(len(y))
    results = []
    for n_jobs in (1, 2, 7):
        options = {"bootstrap": True, "oob_score": True, "quantiles": True, "max_samples": 0.3}
        forest = getattr(cyboost, name)(20, n_jobs=n_jobs, random_state=0, **options)
        forest.fit(X, y / 7, weights)
        outputs = forest.predict(X), forest.oob_prediction_, forest.feature_importances_
        outputs += forest.predict_quantiles(X, [0.2, 0.7]), forest.predict_interval(X)
        results.append([each.tobytes() for each in outputs])
    assert results[0] == results[1] == results[2]


def test_n_jobs_is_counted_as_in_joblib():
    assert [count_threads(n) for n in (None, 3, -1, -10_000)] == [1, 3, joblib.cpu_count(), 1]
    with joblib.parallel_config(n_jobs=5):
        assert (count_threads(None), count_threads(2)) == (5, 2)


def test_rows_that_are_never_out_of_bag_or_weigh_nothing_are_not_scored():
    weights = np.arange(len(y)) % 4.0
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest = RandomForestRegressor(3, oob_score=True, random_state=0).fit(X, y, weights)
    always_drawn = list(set.intersection(*map(set, forest.estimators_samples_)))
    assert_array_equal(np.flatnonzero(np.isnan(forest.oob_prediction_)), sorted(always_drawn))
    weights[always_drawn] = 0
    assert forest.oob_score_ == r2_score(y[weights > 0], forest.oob_prediction_[weights > 0])


def test_no_row_out_of_bag():
    with pytest.warns(UserWarning, match="oob_score_ is NaN"):
        forest = RandomForestClassifier(2, oob_score=True).fit([[0]], [1])
    assert np.isnan(forest.oob_score_)
    assert np.isnan(forest.oob_decision_function_).all()


@pytest.mark.parametrize(("weight", "n_draws"), [(1e-3, 100), (4.0, 400)])
def test_max_samples_is_a_share_of_the_rows_or_of_the_weight(weight, n_draws):
    weights = np.repeat([0, weight, weight], 100)
    forest = RandomForestRegressor(1, max_samples=0.5).fit(X, y, weights)
    assert len(forest.estimators_samples_[0]) == forest[0].tree_.weighted_n_node_samples[0]
    assert len(forest.estimators_samples_[0]) == n_draws


@pytest.mark.parametrize("weights", [None, np.arange(300.0)])
def test_a_sample_drawn_in_blocks_is_the_same(weights, monkeypatch):
    monkeypatch.setattr(row_sampler, "_DRAWS_PER_BLOCK", 64)
    sampler = row_sampler.Bootstrap(300, 1000, weights)
    assert_array_equal(sampler.tree_weights(5), np.bincount(sampler.rows(5), minlength=300))


@pytest.mark.parametrize(("max_samples", "weight"), [(2**31, 1), (10**400, 1), (0.5, 1e300)])
def test_a_huge_sample_is_refused_at_once(max_samples, weight):
    with pytest.raises(ValueError, match=r"max_samples.*limit"):
        RandomForestRegressor(max_samples=max_samples).fit(X, y, np.full(len(y), weight))


def test_balancing_leaves_out_a_class_without_weight():
    forest = RandomForestClassifier(5, class_weight="balanced", random_state=0)
    proba = forest.fit(X, labels, labels > 0).predict_proba(X)
    assert_allclose(proba[:, 1:].sum(axis=1), 1)


def test_class_weight_is_keyed_by_label_even_if_it_looks_like_a_number():
    tree = cyboost.DecisionTreeClassifier(class_weight={"1": 3, "2": 1}).fit([[0], [0]], ["1", "2"])
    assert_array_equal(tree.predict_proba([[0]]), [[0.75, 0.25]])


@pytest.mark.parametrize(
    "class_weight", [{0: -1}, {0: np.nan}, {0: "much"}, {"0": 2}, dict.fromkeys(range(3), 0), [1]]
)
def test_bad_class_weight(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        RandomForestClassifier(class_weight=class_weight).fit(X, labels)


def test_two_fits_with_warm_start_equal_one():
    options = {"oob_score": True, "quantiles": True, "max_samples": 50, "random_state": 0}
    whole = RandomForestRegressor(30, **options).fit(X, y)
    parts = RandomForestRegressor(12, warm_start=True, **options).fit(X, y)
    parts.predict(X)
    parts.set_params(n_estimators=30).fit(X, y)
    assert_array_equal(parts.predict(X), whole.predict(X))
    assert_array_equal(parts.oob_prediction_, whole.oob_prediction_)
    assert_array_equal(parts.predict_interval(X), whole.predict_interval(X))


@pytest.mark.parametrize(
    ("n_estimators", "X_new", "y_new", "message"),
    [
        (1, X, labels, "n_estimators"),
        (3, X, labels + 1, "classes"),
        (3, X, labels % 2, "classes"),
        (3, X, np.c_[labels, labels], "column"),
        (3, X[:, 1:], labels, "features"),
    ],
)
def test_what_warm_start_refuses(n_estimators, X_new, y_new, message):
    forest = RandomForestClassifier(2, warm_start=True).fit(X, labels)
    with pytest.raises(ValueError, match=message):
        forest.set_params(n_estimators=n_estimators).fit(X_new, y_new)
    assert len(forest) == 2


def test_max_features_auto_is_the_square_root_in_a_classifier_and_all_in_a_regressor():
    wide = np.random.default_rng(0).random((len(y), 16))
    assert DecisionTreeRegressor(max_features="auto").fit(wide, y).max_features_ == 16
    auto, root = (
        RandomForestClassifier(2, max_features=each, random_state=0).fit(wide, labels)
        for each in ("auto", "sqrt")
    )
    assert auto[0].max_features_ == 4
    assert_array_equal(auto.apply(wide), root.apply(wide))


@pytest.mark.parametrize(
    "name", ["max_depth", "max_leaf_nodes", "max_features", "min_samples_split", "min_samples_leaf"]
)
def test_a_limit_of_any_size(name):
    expected = DecisionTreeRegressor(**{name: 10_000}, random_state=0).fit(X, y).predict(X)
    huge = DecisionTreeRegressor(**{name: 10**30}, random_state=0)
    assert_array_equal(huge.fit(X, y).predict(X), expected)


@pytest.mark.parametrize("name", sorted(RandomForestRegressor().get_params()))
@pytest.mark.parametrize("value", [object(), float("nan"), "nonsense"], ids=type)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter of RandomForestRegressor must be"):
        RandomForestRegressor(**{name: value}).fit(X, y)


def test_a_monotonic_constraint_needs_an_ordered_column():
    frame = pd.DataFrame({"size": X[:, 0], "colour": np.array(["red", "blue", "green"])[labels]})
    DecisionTreeRegressor(monotonic_cst=[1, 0]).fit(frame, y)
    with pytest.raises(ValueError, match=r"monotonic_cst.*colour"):
        DecisionTreeRegressor(monotonic_cst=[0, 1]).fit(frame, y)


def test_an_interrupted_fit_changes_nothing():
    def interrupt(*_):
        raise KeyboardInterrupt

    forest = RandomForestRegressor(40, oob_score=interrupt, random_state=0)
    with pytest.raises(KeyboardInterrupt):
        forest.fit(X, y)
    with pytest.raises(NotFittedError):
        forest.predict(X)
    before = forest.set_params(oob_score=False).fit(X, y).predict(X)
    with pytest.raises(KeyboardInterrupt):
        forest.set_params(oob_score=interrupt).fit(X[:, :2], -y)
    assert_array_equal(forest.predict(X), before)


def test_a_refit_leaves_nothing_of_the_last():
    frame = pd.DataFrame(X).add_prefix("x")
    forest = RandomForestRegressor(40, oob_score=True, quantiles=True, random_state=0).fit(frame, y)
    forest.note = "mine"
    old_members, old_prediction = forest.estimators_, forest.predict(frame)
    forest.set_params(oob_score=False, quantiles=False).fit(X, -y)
    assert_array_equal(forest.predict(X), -old_prediction)
    assert old_members[0].predict(frame).min() >= 0 >= forest[0].predict(X).max()
    assert not any(hasattr(forest, name) for name in ("oob_score_", "feature_names_in_"))
    assert forest.note == "mine"
    with pytest.raises(ValueError, match="quantiles=True"):
        forest.predict_quantiles(X, 0.5)


def test_use_does_not_grow_the_pickle():
    forest = RandomForestRegressor(5, quantiles=True).fit(X, y)
    size = len(pickle.dumps(forest))
    expected = forest.predict(X), forest.predict_interval(X), forest[0].tree_.threshold
    assert len(pickle.dumps(forest)) == size
    copy = pickle.loads(pickle.dumps(forest))
    assert_array_equal(copy.predict(X), expected[0])
    assert_array_equal(copy.predict_interval(X), expected[1])


def test_verbose_shows_progress(capsys):
    RandomForestRegressor(7).fit(X, y)
    assert capsys.readouterr().err == ""
    RandomForestRegressor(7, verbose=True).fit(X, y)
    assert "7/7" in capsys.readouterr().err


def test_outputs_with_different_numbers_of_classes():
    both = np.c_[labels, labels > 0]
    forest = RandomForestClassifier(5, bootstrap=False).fit(X, both)
    assert_array_equal(forest.predict(X), both)
    with warnings.catch_warnings(action="error"):
        assert (
            [each.shape[1] for each in forest.predict_log_proba(X)] == forest.n_classes_ == [3, 2]
        )


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**1015])
def test_the_unit_of_the_target_does_not_matter(unit):
    forest = RandomForestRegressor(40, max_depth=2, oob_score=True, random_state=0)
    predictions, score = forest.fit(X, y).predict(X), forest.oob_score_
    assert_allclose(forest.fit(X, y * unit).predict(X) / unit, predictions)
    assert forest.oob_score_ == pytest.approx(score)


def test_scikit_learns_trees_are_not_given_values_beyond_float32():
    with pytest.raises(ValueError, match="float32"):
        RandomForestRegressor(native=False).fit(X * 1e300, y)


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize("kind", [RandomForestRegressor, RandomForestClassifier])
def test_a_notebook_can_show_and_complete_a_forest(kind):
    forest = kind(2)
    assert "estimators_" not in dir(forest)
    assert "estimators_" in dir(forest.fit(X, labels))
    assert kind.__name__ in sklearn.utils.estimator_html_repr(forest)
