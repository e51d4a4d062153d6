"""`fit(groups=)`: whole groups are drawn or held out, and results speak of new groups."""

import pickle
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import cyboost as cb
from cyboost._data.targets import Target
from cyboost._data.training_set import TrainingSet
from cyboost._model.level_tables import BY_SET
from cyboost._training.boosting.hold_out import choose_held_out
from cyboost._training.design_effect import design_effect
from cyboost._training.nominal import LevelEncoder
from cyboost._training.row_sampler import Bootstrap


def near_copies(n_groups, sizes=12, seed=0):
    """Shuffled rows, each close to the others of its group in X and in y."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_groups, 4))
    y = 4 * X[:, 0] + 2 * X[:, 1] + rng.normal(size=n_groups)
    groups = rng.permutation(np.arange(n_groups).repeat(sizes))
    jitter = 0.01 * rng.normal(size=(len(groups), 5))
    return X[groups] + jitter[:, :4], y[groups] + jitter[:, 4], groups


def counts_of(forest, n_rows):
    return np.array([np.bincount(rows, minlength=n_rows) for rows in forest.estimators_samples_])


def test_scores_and_intervals_hold_on_new_groups():
    (X, y, groups), (X_new, y_new, _) = near_copies(1500), near_copies(5000, 1, seed=1)
    forest = cb.RandomForestRegressor(60, oob_score=True, quantiles=True, random_state=0)
    forest.fit(X, y, groups=groups)
    assert forest.oob_score_ == pytest.approx(forest.score(X_new, y_new), abs=0.03)
    lower, upper = forest.predict_interval(X_new).T
    assert 0.87 <= np.mean((lower <= y_new) & (y_new <= upper)) <= 0.93
    importances = cb.oob_importances(forest, X, y).importances_mean
    assert abs(importances[2:]).max() < 0.02 * importances[0]


def test_few_groups_cannot_calibrate_a_high_coverage():
    X, y, groups = near_copies(20, 50)
    forest = cb.RandomForestRegressor(30, quantiles=True, random_state=0).fit(X, y, groups=groups)
    with pytest.warns(UserWarning, match="independent rows can calibrate"):
        forest.predict_interval(X, 0.99)


@pytest.mark.parametrize("max_samples", [None, 0.3, 200, 1.5])
def test_trees_draw_whole_groups_of_any_size_equally_often(max_samples):
    X, y, groups = near_copies(40, [400, *range(1, 40)])
    forest = cb.RandomForestRegressor(300, max_depth=1, max_samples=max_samples, random_state=0)
    counts = counts_of(forest.fit(X, y, groups=groups), len(y))
    by_group = counts[:, np.unique(groups, return_index=True)[1]]
    assert_array_equal(counts, by_group[:, groups])
    fraction = 200 / len(y) if max_samples == 200 else max_samples or 1
    assert (by_group.sum(axis=1) == round(40 * fraction)).all()
    assert_allclose((by_group == 0).mean(axis=0), np.exp(-fraction), atol=0.1)
    assert [tree.tree_.weighted_n_node_samples[0] for tree in forest] == counts.sum(1).tolist()


@pytest.mark.parametrize("n_draws", [60, 600])
def test_weights_thin_the_rows_of_drawn_groups_and_leave_no_fellow_out_of_bag(n_draws):
    groups = np.arange(600, dtype=np.int32) // 6
    weights = np.tile([0, 1, 1, 1, 2, 10], 100) * (groups > 0.0).astype(float)
    sampler, total = Bootstrap(600, n_draws, weights, groups=groups), np.zeros(600)
    for seed in range(300):
        counts, left_out = sampler.tree_weights(seed), sampler.undrawn_rows(seed)
        assert set(np.bincount(groups[left_out])) == {0, 6}
        assert 0 in left_out
        assert not counts[left_out].any()
        total += counts
    assert not total[weights == 0].any()
    by_place = total.reshape(-1, 6).sum(axis=0) / 300
    assert_allclose(by_place, n_draws * weights[6:12] / 15, rtol=0.05)


def test_what_leaves_the_trees_as_they_are():
    X, y, groups = near_copies(60, 5)
    forest = cb.RandomForestRegressor(8, random_state=0)
    assert_array_equal(
        clone(forest).fit(X, y, groups=-np.arange(300)).predict(X), forest.fit(X, y).predict(X)
    )
    expected = forest.fit(X, y, groups=groups).predict(X)
    assert_array_equal(forest.fit(X, y, np.full(300, 0.1), groups=groups).predict(X), expected)
    more = np.r_[X, X[:40]], np.r_[y, -y[:40]], np.r_[np.ones(300), np.zeros(40)]
    forest.fit(*more, groups=np.r_[groups, groups[:20], np.arange(100, 120)])
    assert_array_equal(forest.predict(X), expected)


@pytest.mark.parametrize(
    "spell",
    [
        lambda g: 2**62 - 1000 * g,
        lambda g: (g / 7)[:, None],
        lambda g: [f"p{each}" for each in g],
        lambda g: pd.Series(g).map("p{}".format).astype("category"),
        lambda g: pd.Series(g, dtype="Int64"),
        lambda g: pd.Series([(each, "a") if each % 2 else str(each) for each in g]),
        lambda g: g.astype("datetime64[D]"),
    ],
)
def test_the_type_of_the_labels_does_not_matter(spell):
    X, y, groups = near_copies(30, 4)
    forest = cb.RandomForestRegressor(3, random_state=0)
    expected = forest.fit(X, y, groups=groups).predict(X)
    assert_array_equal(forest.fit(X, y, groups=spell(groups)).predict(X), expected)


@pytest.mark.parametrize("kind", [cb.ExtraTreesRegressor, cb.AdaBoostRegressor])
@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2, 3], r"groups has the shape \(3,\), but X has 4 rows"),
        ("patient", r"groups has the shape \(\)"),
        (np.eye(4), r"groups has the shape \(4, 4\)"),
        ([1, 2, np.nan, 2], "groups contains NaN, first in row 2"),
        (["a", None, "b", "b"], "groups contains NaN or another missing value"),
        (pd.Series(["a", "b", "b", None], dtype="category"), "first in row 3"),
        ([1, 1, 1, 2], "all the rows with weight in one group"),
    ],
)
def test_bad_groups_are_refused(kind, groups, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(np.eye(4), np.arange(4), [1, 1, 1, 0], groups=groups)


def test_a_balanced_forest_stays_balanced():
    X, y, groups = near_copies(400, 5)
    y = np.random.default_rng(0).random(len(y)) < 0.05
    forest = cb.RandomForestClassifier(
        40, class_weight="balanced", max_samples=int(2 * y.sum()), oob_score=True, random_state=0
    )
    counts = counts_of(forest.fit(X, y, groups=groups), len(y))
    assert_allclose([counts[:, y].sum() / 40, counts[:, ~y].sum() / 40], y.sum(), rtol=0.05)


def test_warm_starts_files_and_backends(tmp_path):
    X, y, groups = near_copies(80, 5)
    forest = cb.RandomForestRegressor(60, oob_score=True, quantiles=True, random_state=0)
    whole = clone(forest).fit(X, y, groups=groups)
    cb.save(forest.set_params(n_estimators=30).fit(X, y, groups=groups), tmp_path / "half")
    for half in cb.load(tmp_path / "half"), pickle.loads(pickle.dumps(forest)):
        half.set_params(warm_start=True, n_estimators=60).fit(X, y, groups=groups)
        assert half.oob_score_ == whole.oob_score_
        assert_array_equal(half.predict_interval(X), whole.predict_interval(X))
    with pytest.warns(UserWarning, match="groups or max_samples.* 40 later trees alone"):
        half.set_params(n_estimators=100).fit(X, y, groups=groups // 2)
    with joblib.parallel_config(backend="loky", n_jobs=2):
        assert clone(whole).fit(X, y, groups=groups).oob_score_ == whole.oob_score_


@pytest.mark.parametrize(
    ("part", "name", "spoil"),
    [
        ("_bootstrap", "groups", lambda groups: groups - 1),
        ("_bootstrap", "groups", lambda groups: groups[1:]),
        ("_calibration", "design_effect", lambda _: 0.0),
        ("_calibration", "noise", lambda noise: replace(noise, exponent=np.nan)),
    ],
)
def test_impossible_state_is_refused(part, name, spoil, tmp_path):
    X, y, groups = near_copies(500, 2)
    forest = cb.RandomForestRegressor(20, max_depth=1, quantiles=True, random_state=0)
    state = getattr(forest.fit(X, (y - y.mean()) * X[:, 3] ** 4, groups=groups), part)
    setattr(forest, part, replace(state, **{name: spoil(getattr(state, name))}))
    with pytest.raises(ValueError, match=f"{part[1:]}.{name}"):
        cb.save(forest, tmp_path / "model")  # by the checks of `load`


def test_groups_are_routed_on_request_only():
    X, y, groups = near_copies(60, 5)
    forest, folds = cb.RandomForestRegressor(5, random_state=0), GroupKFold(2)
    train, _ = next(folds.split(X, y, groups))
    for is_requested in False, True:
        direct = clone(forest).fit(
            X[train], y[train], groups=groups[train] if is_requested else None
        )
        with sklearn.config_context(enable_metadata_routing=True):
            step = clone(forest).set_fit_request(groups=True) if is_requested else forest
            pipeline = make_pipeline(FunctionTransformer(), step)
            found = cross_validate(
                pipeline, X, y, cv=folds, params={"groups": groups}, return_estimator=True
            )
        assert_array_equal(found["estimator"][0].predict(X), direct.predict(X))


def test_a_groups_targets_do_not_reach_its_own_scores():
    groups = np.arange(300, dtype=np.int32).repeat(8)
    X, found = np.float32(groups[:, None] // 5), []
    for noise in np.random.default_rng(0).normal(size=(40, 300))[:, groups]:
        encoder = LevelEncoder(X, Target(2 * (X % 2) + noise[:, None]), np.int32([60]), groups)
        wider = encoder.widen()
        encoder.encode(wider, None, 0)
        scored = wider[:, 1] >= 0
        found.append(np.corrcoef(wider[scored, 1], noise[scored])[0, 1])
    assert abs(np.mean(found)) < 0.03  # folds by row would give over 0.1


def test_copies_within_groups_are_no_further_evidence_on_a_level():
    rng = np.random.default_rng(0)
    level = np.arange(100).repeat(rng.integers(2, 12, 100))
    y, tables = 0.5 * rng.normal(size=100)[level] + rng.normal(size=len(level)), []
    for n_copies in 1, 12:
        groups = np.arange(len(y), dtype=np.int32).repeat(n_copies)
        target = Target(y[groups, None])
        encoder = LevelEncoder(np.float32(level[groups, None]), target, np.int32([100]), groups)
        tables.append(encoder.encode(encoder.widen(), None, 0).table(1) - 2**14)
    assert np.abs(tables[1]).mean() == pytest.approx(np.abs(tables[0]).mean(), rel=0.05)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_sets_need_evidence_from_several_groups(n_classes):
    rng, found = np.random.default_rng(0), np.zeros(3)
    groups = np.arange(200).repeat(10)
    kind = cb.RandomForestClassifier if n_classes else cb.RandomForestRegressor
    forest = kind(1, max_depth=1, bootstrap=False)
    for _ in range(30):
        level, noise = rng.integers(12, size=200)[groups], rng.normal(size=200)[groups]
        X = pd.DataFrame({"level": pd.Categorical(level)})
        for i, (y, given) in enumerate(
            [(noise, None), (noise, groups), (noise + level % 2, groups)]
        ):
            forest.fit(X, np.digitize(y, [0, 1][: n_classes - 1]) if n_classes else y, groups=given)
            found[i] += forest._trees.nodes["table"][0] == BY_SET
    assert found[1] <= 6 < 20 <= found[[0, 2]].min()


def test_a_column_that_names_the_group_does_not_flatter_the_score():
    """Its labels are in the order of the effects, which a new group's label cannot be placed in."""
    rng = np.random.default_rng(0)
    groups = np.arange(200).repeat(10)
    X = pd.DataFrame({"id": pd.Categorical(groups), "x": rng.random(2000)})
    forest = cb.RandomForestRegressor(40, oob_score=True, random_state=0)
    assert forest.fit(X, groups / 50 + rng.normal(size=2000), groups=groups).oob_score_ < 0.03


def test_design_effect():
    values = np.random.default_rng(0).normal(size=4000)
    groups = np.arange(4000) // 8
    assert design_effect(values[groups], groups) == pytest.approx(8)
    assert design_effect(values, groups) == pytest.approx(1, abs=0.15)
    assert design_effect(np.ones(4000), groups) == design_effect(values, None) == 1


@pytest.mark.parametrize("seed", range(10))
def test_the_held_out_groups_are_whole_mixed_like_the_rest_and_never_a_giant(seed):
    groups = np.arange(101, dtype=np.int32).repeat([2000, *[4] * 100])
    y = np.zeros(len(groups), np.int32)
    y[2000:2080:4], y[-1] = 1, 2  # one row in each of 20 groups, and a class of one group
    data = TrainingSet(None, Target(y[:, None], [np.arange(3)]), None, None, groups)
    held = choose_held_out(data, 0.2, seed)
    assert not set(groups[held]) & set(groups[~held])
    assert len(set(groups[held])) == 21
    assert np.bincount(y[held], minlength=3).tolist()[1:] == [4, 0]


@pytest.mark.parametrize(
    "model",
    [
        cb.AdaBoostClassifier(early_stopping=True),
        cb.AdaBoostClassifier(LogisticRegression(), early_stopping=True),
        cb.AdaBoostRegressor(early_stopping=True),
        cb.GradientBoostingClassifier(n_iter_no_change=5),
        cb.GradientBoostingRegressor(n_iter_no_change="auto"),
    ],
    ids=repr,
)
def test_boosting_stops_on_whole_groups(model):
    X, y, groups = near_copies(50, 6)
    X, seen = np.c_[X, groups], []

    def scoring(_, X_val, y_val):
        seen.append(X_val[:, -1].astype(int))
        return 0.0

    model.set_params(n_estimators=2, scoring=scoring, random_state=0)
    model.fit(X, y > 3 if is_classifier(model) else y, groups=groups)
    assert np.unique(seen[0], return_counts=True)[1].tolist() == [6] * 5


def test_adaboosts_probabilities_hold_on_new_groups():
    (X, y, groups), (X_new, y_new, _) = near_copies(300), near_copies(3000, 1, seed=1)
    model = cb.AdaBoostClassifier(cb.DecisionTreeClassifier(max_depth=3), random_state=0)
    found = log_loss(y_new > 3, model.fit(X, y > 3, groups=groups).predict_proba(X_new))
    best = log_loss(y_new > 3, model.calibrate(X_new, y_new > 3).predict_proba(X_new))
    assert found < 1.05 * best < log_loss(y_new > 3, model.fit(X, y > 3).predict_proba(X_new))
