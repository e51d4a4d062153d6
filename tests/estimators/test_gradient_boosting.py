"""What gradient boosting does beyond its arithmetic: stopping, warm starts, constraints, errors."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer, log_loss, mean_squared_error
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import cyboost as cb
from cyboost import GradientBoostingClassifier as Classifier
from cyboost import GradientBoostingRegressor as Regressor

X, Y = make_friedman1(400, 6, noise=2, random_state=0)
TWO, THREE = (Y > 14).astype(int), np.digitize(Y, [12, 17])
PROBLEMS = {
    **{
        loss: (Regressor(loss=loss, random_state=0), Y)
        for loss in ("squared_error", "absolute_error", "huber", "quantile")
    },
    "two classes": (Classifier(random_state=0), TWO),
    "exponential": (Classifier(loss="exponential", random_state=0), TWO),
    "three classes": (Classifier(random_state=0), THREE),
}


def each_problem(*left_out):
    chosen = [pytest.param(*PROBLEMS[name], id=name) for name in PROBLEMS if name not in left_out]
    return pytest.mark.parametrize(("model", "y"), chosen)


def having(model, **parameters):
    return clone(model).set_params(**parameters)


def scores_of(model, rows=X):
    return getattr(model, "decision_function", model.predict)(rows)


@parametrize_with_checks([Classifier(n_estimators=10), Regressor(n_estimators=20)])
def test_estimator_checks(estimator, check):
    check(estimator)


@each_problem()
def test_a_weight_counts_as_so_many_rows(model, y):
    counts, rows = np.arange(len(y)) % 4, X.round(1)
    model = having(model, n_estimators=10, init="zero", max_depth=2)
    y = y if is_classifier(model) else y - Y.mean()
    weighted = clone(model).fit(rows, y, counts)
    repeated = clone(model).fit(rows.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.train_score_, repeated.train_score_, rtol=1e-12)


@pytest.mark.parametrize("seed", [int, np.random.RandomState])
@each_problem()
def test_a_warm_start_through_a_pickle_equals_one_fit(model, y, seed):
    rows = pd.DataFrame(X, columns=list("abcdef")).assign(shop=(200 * X[:, 3] // 1).astype(str))
    model = having(model, n_estimators=9, subsample=0.7, max_features=3, random_state=seed(1))
    whole, parts = clone(model).fit(rows, y), having(model, warm_start=True)
    for n_rounds in (2, 2, 3, 9):
        parts = pickle.loads(pickle.dumps(parts.set_params(n_estimators=n_rounds).fit(rows, y)))
    assert_array_equal(scores_of(parts, rows), scores_of(whole, rows))
    for name in ("train_score_", "oob_scores_", "oob_improvement_"):
        assert_array_equal(getattr(parts, name), getattr(whole, name))


def test_a_warm_start_leaves_earlier_rounds_their_rate_and_parameters(tmp_path):
    model = Regressor(n_estimators=3, warm_start=True, learning_rate=0.5).fit(X, Y)
    before = model.predict(X)
    model.set_params(n_estimators=5, learning_rate=0.1, max_depth=1).fit(X, Y)
    cb.save(model, tmp_path / "model")
    for each in (model, cb.load(tmp_path / "model"), cb.to_sklearn(model)):
        assert_allclose(list(each.staged_predict(X))[2], before, rtol=1e-14)
        assert [tree.max_depth for tree in each.estimators_[:, 0]] == [3, 3, 3, 1, 1]


def test_a_warm_start_on_new_levels_leaves_earlier_rounds_as_they_were():
    shops = pd.DataFrame({"shop": (8 * X[:, 3] // 1).astype(str)})
    is_old = X[:, 3] < 0.5
    model = Regressor(n_estimators=3, warm_start=True).fit(shops[is_old], Y[is_old])
    before = model.predict(shops)
    model.set_params(n_estimators=30).fit(shops, Y)
    assert_array_equal(list(model.staged_predict(shops))[2], before)
    assert model.train_score_[-1] == pytest.approx(mean_squared_error(Y, model.predict(shops)))


@pytest.mark.parametrize("patience", [3, "auto"])
def test_warm_fits_stop_where_one_fit_does(patience):
    model = Regressor(n_estimators=500, n_iter_no_change=patience, tol=1e-3, random_state=0)
    whole = clone(model).fit(X, Y)
    parts = having(model, n_estimators=5, warm_start=True).fit(X, Y)
    parts.set_params(n_estimators=500).fit(X, Y)
    assert parts.stop_reason_ == whole.stop_reason_ == "early_stopping"
    assert_array_equal(parts.validation_score_, whole.validation_score_)


@pytest.mark.parametrize("y", [Y, THREE], ids=["numbers", "classes"])
def test_held_out_rows_keep_the_best_round(y):
    kind, metric = (Regressor, mean_squared_error) if y is Y else (Classifier, log_loss)
    model, weights = kind(n_estimators=300, learning_rate=0.9, random_state=0), np.arange(100) % 3
    held_out = {"X_val": X[300:], "y_val": y[300:], "sample_weight_val": weights}
    stopped = clone(model).fit(X[:300], y[:300], **held_out)
    longer = having(model, n_estimators=len(stopped.validation_score_)).fit(X[:300], y[:300])
    stages = list(getattr(longer, "staged_predict_proba", longer.staged_predict)(X[300:]))
    losses = [metric(y[300:], stage, sample_weight=weights) for stage in stages]
    assert_allclose(-stopped.validation_score_, losses, rtol=1e-10)
    assert stopped.n_estimators_ == len(stopped.train_score_) == np.argmin(losses) + 1
    assert stopped.n_estimators_ <= longer.n_estimators_ - 50 < 250
    found = getattr(stopped, "predict_proba", stopped.predict)(X[300:])
    assert_array_equal(found, stages[stopped.n_estimators_ - 1])


@each_problem("two classes", "exponential", "three classes")
def test_automatic_stopping_does_not_depend_on_the_unit_of_y(model, y):
    model = having(model, n_estimators=400, learning_rate=0.5, n_iter_no_change="auto")
    found = {clone(model).fit(X, y * 2.0**power).n_estimators_ for power in (-900, -20, 0, 900)}
    assert len(found) == 1
    assert 3 < found.pop() < 300


@pytest.mark.parametrize("scoring", [None, "roc_auc", "neg_brier_score"])
def test_a_scorer_sees_the_model_of_each_round(scoring):
    model = Classifier(n_estimators=3, scoring=scoring, n_iter_no_change=9, random_state=0)
    model.fit(X[:300], TWO[:300], X_val=X[300:], y_val=TWO[300:])
    smaller = (
        Classifier(n_estimators=n, random_state=0).fit(X[:300], TWO[:300]) for n in (1, 2, 3)
    )
    expected = [get_scorer(scoring or "accuracy")(each, X[300:], TWO[300:]) for each in smaller]
    assert_allclose(model.validation_score_, expected, rtol=1e-12)


def test_held_out_labels_that_training_lacks_are_left_out_of_the_loss():
    found = [
        Classifier(n_estimators=3).fit(X[:, :1], TWO, X_val=X[rows, :1], y_val=THREE[rows])
        for rows in (slice(None), THREE < 2)
    ]
    assert_allclose(found[0].validation_score_, found[1].validation_score_, rtol=1e-12)


def test_a_monitor_sees_the_model_so_far_and_may_stop_it():
    def monitor(index, model, variables):
        assert len(model.estimators_) == len(model.train_score_) == index + 1
        assert_array_equal(model.decision_function(X), variables["raw_predictions"])
        assert not variables["raw_predictions"].flags.writeable
        return index == 3

    model = Classifier(subsample=0.5).fit(X, THREE, monitor=monitor)
    assert (len(model), len(model.oob_scores_), model.stop_reason_) == (4, 4, "monitor")


def test_a_monitor_can_save_a_checkpoint():
    saved = []
    model = Regressor(n_estimators=3).fit(
        X, Y, monitor=lambda i, m, _: saved.append(pickle.dumps(m))
    )
    for checkpoint, stage in zip(map(pickle.loads, saved), model.staged_predict(X), strict=True):
        assert type(checkpoint) is Regressor
        assert_allclose(checkpoint.predict(X), stage)


def test_constraints_that_could_not_hold_are_refused():
    signs = [1, 0, 0, 0, 0, 0]
    with pytest.raises(ValueError, match="init"):
        Regressor(init=LinearRegression(), monotonic_cst=signs).fit(X, Y)
    model = Regressor(n_estimators=2, warm_start=True).fit(X, Y)
    with pytest.raises(ValueError, match="cannot add to monotonic_cst"):
        model.set_params(n_estimators=4, monotonic_cst=signs).fit(X, Y)


def test_to_hold_out_rows_that_earlier_rounds_saw_is_warned_of():
    model = Regressor(n_estimators=2, warm_start=True).fit(X, Y)
    with pytest.warns(UserWarning, match="may be too good"):
        model.set_params(n_estimators=4, n_iter_no_change="auto").fit(X, Y)


@pytest.mark.parametrize(
    "first", [{"groups": np.arange(len(Y)) // 4}, {"X_val": X[:50], "y_val": Y[:50]}], ids=min
)
def test_to_hold_out_other_rows_than_before_is_warned_of(first):
    model = Regressor(n_estimators=2, n_iter_no_change="auto", warm_start=True).fit(X, Y, **first)
    with pytest.warns(UserWarning, match="may be too good"):
        model.set_params(n_estimators=4).fit(X, Y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rule", ["auto", 5])
@pytest.mark.parametrize("problem", PROBLEMS)
def test_to_hold_out_the_same_rows_is_not_warned_of(problem, rule):
    model, y = PROBLEMS[problem]
    model = clone(model).set_params(n_iter_no_change=rule, subsample=0.7, warm_start=True)
    model.set_params(n_estimators=3).fit(X, y, groups=np.arange(len(y)) // 4)
    model = pickle.loads(pickle.dumps(model)).set_params(n_estimators=6, learning_rate=0.2)
    assert len(model.fit(X, y, groups=np.arange(len(y)) // 4).validation_score_) == 6


def test_a_failed_warm_start_loses_nothing():
    model = Regressor(n_estimators=3, warm_start=True).fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ZeroDivisionError):
        model.set_params(n_estimators=9).fit(X, Y, monitor=lambda index, *_: 0 / (index - 6))
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("subsample", [1.0, 0.5])
@each_problem("three classes")
def test_monotonic_constraints_hold_after_the_line_search(model, y, subsample):
    signs = [1, -1, 0, 1, -1, 1]  # some against the signal, and one on noise
    model = having(model, n_estimators=30, max_depth=5, learning_rate=0.3, subsample=subsample)
    model.set_params(monotonic_cst=signs).fit(X, y)
    for feature in np.flatnonzero(signs):
        rows = X[:40].repeat(50, axis=0)
        rows[:, feature] = np.tile(np.linspace(0, 1, 50), 40)
        assert (signs[feature] * np.diff(scores_of(model, rows).reshape(40, 50)) >= 0).all()
    assert model.train_score_[-5:].mean() < 0.8 * model.train_score_[0]


@pytest.mark.parametrize("y", [Y, TWO, THREE], ids=["numbers", "two", "three"])
def test_shap_values_add_up_and_equal_those_of_shap(y):
    model = (Regressor if y is Y else Classifier)(n_estimators=5).fit(X, y)
    found = cb.shap_values(model, X[:20])
    assert_allclose(found.base_values + found.values.sum(axis=1), scores_of(model)[:20], atol=1e-12)
    shap = pytest.importorskip("shap")
    for column, trees in enumerate(cb.to_sklearn(model).estimators_.T):
        expected = sum(0.1 * shap.TreeExplainer(tree).shap_values(X[:20]) for tree in trees)
        assert_allclose(np.atleast_3d(found.values)[:, :, column], expected, atol=1e-10)


def test_a_file_grows_with_the_classes_and_not_with_their_square(tmp_path):
    sizes = []
    for n_classes in (4, 40):
        model = Classifier(n_estimators=20).fit(X, np.arange(len(X)) % n_classes)
        cb.save(model, tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert sizes[1] < 11 * sizes[0]


def test_an_initial_estimator_is_copied_and_cannot_be_exported(tmp_path):
    model = Classifier(n_estimators=3, init=LogisticRegression()).fit(X, THREE)
    assert not hasattr(model.init, "coef_")
    for twin in (pickle.loads(pickle.dumps(model)), cb.from_sklearn(cb.to_sklearn(model))):
        assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
    model.set_params(init=None)  # which changes nothing until the next fit
    for export in (lambda: cb.save(model, tmp_path / "model"), lambda: cb.shap_values(model, X)):
        with pytest.raises(ValueError, match=r"init .*LogisticRegression"):
            export()


def test_a_subsample_without_weight_is_replaced_by_all_rows():
    model = Regressor(subsample=0.01, learning_rate=0.5).fit(X, Y, np.arange(len(Y)) < 2)
    assert_allclose(model.predict(X[:2]), Y[:2])


def test_divergence_is_reported_and_an_outlier_in_the_last_subsample_is_not():
    with pytest.warns(UserWarning, match="diverged.*learning_rate=3"):
        Regressor(learning_rate=3, n_estimators=5).fit(X, Y)
    with pytest.raises(ValueError, match=r"overflowed.*learning_rate=1e\+100"):
        Regressor(learning_rate=1e100).fit(X, Y)
    with warnings.catch_warnings(action="error"):
        for seed in range(8):
            model = Regressor(subsample=0.5, n_estimators=2, random_state=seed)
            model.fit(X, np.append(Y[1:], 1e6))


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (Classifier(), (0 * TWO,), "1 class, while"),
        (Classifier(), (TWO, TWO), "1 class after sample_weight"),
        (Classifier(loss="exponential"), (THREE,), "has 3 classes"),
        (Classifier(monotonic_cst=[1] * 6), (THREE,), "multiclass"),
        (Classifier(n_iter_no_change=2), (["rare"] + ["usual"] * 399,), "only 1 member.*'rare'"),
        (Classifier(init=LinearRegression()), (TWO,), "'init'.*predict_proba"),
        (Regressor(init=LinearRegression), (Y,), "'init'"),
        (Regressor(init=KNeighborsRegressor()), (Y, TWO), "KNeighbors.* sample weights"),
        (Regressor(init=make_pipeline(LinearRegression())), (Y, TWO), "Pipeline.* sample weights"),
        (Regressor(n_iter_no_change=2), (Y, np.arange(400) == 0), "has no weight"),
        (Regressor(scoring="best"), (Y,), "'scoring'"),
    ],
)
def test_bad_input_is_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, *arguments)


def test_a_warm_start_refuses_another_link():
    model = Classifier(n_estimators=2, warm_start=True).fit(X, TWO)
    with pytest.raises(ValueError, match="loss must stay 'log_loss'"):
        model.set_params(loss="exponential").fit(X, TWO)
