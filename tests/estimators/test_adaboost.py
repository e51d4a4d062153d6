"""What cyboost's AdaBoost does beyond scikit-learn's, and where it differs on purpose."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, make_friedman1, make_hastie_10_2
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from cyboost import AdaBoostClassifier, AdaBoostRegressor, DecisionStump, DecisionTreeClassifier
from cyboost._training.adaboost.row_weights import RowWeights

X_CANCER, Y_CANCER = load_breast_cancer(return_X_y=True)
X_DIGITS, Y_DIGITS = load_digits(return_X_y=True)
X_WAVY, Y_WAVY = make_friedman1(600, noise=1, random_state=0)
BOOSTERS = [
    (AdaBoostClassifier(random_state=0), X_CANCER, Y_CANCER),
    (AdaBoostClassifier(DecisionStump(), random_state=0), X_DIGITS, Y_DIGITS),
    (AdaBoostClassifier(algorithm="SAMME.R", random_state=0), X_CANCER, Y_CANCER),
    (AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), random_state=0), X_DIGITS, Y_DIGITS),
    (AdaBoostClassifier(native=False, random_state=0), X_CANCER[:, :4], Y_CANCER),
    (AdaBoostRegressor(random_state=0), X_WAVY, Y_WAVY),
    (AdaBoostRegressor(KNeighborsRegressor(), random_state=0), X_WAVY[:200], Y_WAVY[:200]),
]


def resampling_is_not_repetition(estimator):
    """scikit-learn declares the same of both its AdaBoosts."""
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    is_r2 = isinstance(estimator, AdaBoostRegressor)
    return dict.fromkeys(checks, "weights change the random draws") if is_r2 else {}


@parametrize_with_checks(
    [AdaBoostClassifier(), AdaBoostRegressor()], expected_failed_checks=resampling_is_not_repetition
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("model", "X", "y"), BOOSTERS)
def test_30_rounds_and_then_20_equal_50(model, X, y):
    whole = clone(model).fit(X, y)
    parts = clone(model).set_params(warm_start=True, n_estimators=30).fit(X, y)
    parts = pickle.loads(pickle.dumps(parts)).set_params(n_estimators=50).fit(X, y)
    assert_array_equal(parts.estimator_weights_, whole.estimator_weights_)
    assert_array_equal(parts.predict(X), whole.predict(X))


def test_a_warm_start_refuses_what_it_cannot_continue():
    model = AdaBoostClassifier(n_estimators=5, warm_start=True).fit(X_CANCER, Y_CANCER)
    before = model.decision_function(X_CANCER)
    with pytest.raises(ValueError, match="same classes"):
        model.fit(X_CANCER, Y_CANCER + 1)
    with pytest.raises(ValueError, match="cannot be less"):
        model.set_params(n_estimators=4).fit(X_CANCER, Y_CANCER)
    with pytest.raises(ValueError, match="base estimators must stay"):
        model.set_params(n_estimators=6, native=False).fit(X_CANCER, Y_CANCER)
    assert_array_equal(model.decision_function(X_CANCER), before)


@pytest.mark.parametrize("native", [True, False])
def test_a_warm_start_refuses_to_grow_the_same_member_in_another_way(native):
    model = AdaBoostClassifier(DecisionStump(), n_estimators=2, warm_start=True, native=native)
    model.fit(X_CANCER, Y_CANCER).set_params(n_estimators=3, native=not native)
    with pytest.raises(ValueError, match="base estimators must stay"):
        model.fit(X_CANCER, Y_CANCER)


@pytest.mark.parametrize("seed", [None, 1, np.random.RandomState(1)])
def test_a_warm_start_holds_out_the_same_rows_again(seed):
    model = AdaBoostRegressor(n_estimators=3, early_stopping=True, warm_start=True)
    model.set_params(random_state=seed).fit(X_WAVY, Y_WAVY)
    scores = model.validation_score_[: len(model)]
    model.set_params(n_estimators=6).fit(X_WAVY, Y_WAVY)
    assert_array_equal(model.validation_score_[: len(scores)], scores)


def test_early_stopping_holds_out_rows_of_any_array_that_a_foreign_member_takes():
    flatten = FunctionTransformer(lambda X: X.reshape(len(X), -1))
    model = AdaBoostRegressor(make_pipeline(flatten, KNeighborsRegressor()), n_estimators=2)
    model.set_params(early_stopping=True, random_state=0)
    flat = clone(model).fit(X_WAVY, Y_WAVY)
    model.fit(np.asfortranarray(X_WAVY.reshape(-1, 2, 5)), Y_WAVY)
    assert_allclose(model.validation_score_, flat.validation_score_)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, tree.DecisionTreeClassifier])
@pytest.mark.parametrize(("name", "value"), [("class_weight", "ballanced"), ("max_depth", 0)])
def test_a_members_parameters_are_checked(kind, name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter of DecisionTreeClassifier"):
        AdaBoostClassifier(kind(**{name: value})).fit(X_CANCER, Y_CANCER)


@pytest.mark.parametrize(("model", "X", "y"), BOOSTERS)
def test_early_stopping_keeps_the_best_prefix(model, X, y):
    train, val = (X[::2], y[::2]), {"X_val": X[1::2], "y_val": y[1::2]}
    weights = np.arange(len(X[1::2])) % 3
    stopped = clone(model).set_params(n_estimators=200, early_stopping=True, n_iter_no_change=5)
    stopped.set_params(scoring=None)
    stopped.fit(*train, **val, sample_weight_val=weights)
    plain = clone(model).set_params(n_estimators=len(stopped.validation_score_)).fit(*train)
    scores = list(plain.staged_score(*val.values(), weights))
    assert_allclose(stopped.validation_score_, scores)
    assert stopped.stop_reason_ == "early_stopping"
    assert stopped.n_estimators_ == len(stopped) == np.argmax(scores) + 1 == len(scores) - 5
    assert stopped.score(*val.values(), weights) == pytest.approx(max(scores))


def test_early_stopping_holds_out_rows_of_a_frame():
    frame = pd.DataFrame({"x": X_WAVY[:, 3], "kind": np.resize(["a", "b", None], 600)})
    frame.loc[::7, "x"] = np.nan
    model = AdaBoostClassifier(n_estimators=500, early_stopping=True, validation_fraction=0.25)
    model.set_params(random_state=0).fit(frame, np.where(Y_WAVY > 14, "high", "low"))
    assert model.estimators_[0].tree_.n_node_samples[0] == 450
    assert model.n_estimators_ < 500
    assert -model.validation_score_.max() < np.log(2)


def test_validation_rows_are_checked():
    model = AdaBoostClassifier(early_stopping=True)
    with pytest.raises(ValueError, match="together"):
        model.fit(X_CANCER, Y_CANCER, X_val=X_CANCER)
    with pytest.raises(ValueError, match=r"y_val.* has none"):
        model.fit(X_CANCER, Y_CANCER, X_val=X_CANCER, y_val=Y_CANCER + 5)
    with pytest.raises(ValueError, match="validation_fraction"):
        model.fit([[0]], [0])


def test_class_weight_is_a_sample_weight():
    by_class = AdaBoostClassifier(class_weight={0: 5}, random_state=0).fit(X_CANCER, Y_CANCER)
    by_row = AdaBoostClassifier(random_state=0).fit(X_CANCER, Y_CANCER, 5 - 4 * Y_CANCER)
    assert_array_equal(by_class.estimator_weights_, by_row.estimator_weights_)


def test_real_adaboost_halves_the_error_on_hastie():
    X, y = make_hastie_10_2(12_000, random_state=1)
    errors = {
        algorithm: 1
        - AdaBoostClassifier(n_estimators=400, algorithm=algorithm, random_state=0)
        .fit(X[:2000], y[:2000])
        .score(X[2000:], y[2000:])
        for algorithm in ("SAMME", "SAMME.R")
    }
    assert errors == pytest.approx({"SAMME": 0.116, "SAMME.R": 0.058}, abs=0.005)


@pytest.mark.parametrize("member", [None, GaussianNB(), DecisionStump()])
def test_real_adaboost_follows_the_paper(member):
    X, y = X_DIGITS[Y_DIGITS < 4, 18:22], Y_DIGITS[Y_DIGITS < 4]
    model = AdaBoostClassifier(member, n_estimators=4, learning_rate=0.5, algorithm="SAMME.R")
    model.fit(X, y)
    weights, decision = np.full(len(y), 1 / len(y)), 0
    coding = np.where(y[:, None] == np.arange(4), 1, -1 / 3)
    for member, error in zip(model, model.estimator_errors_, strict=True):
        assert error == pytest.approx(weights @ (member.predict(X) != y))
        logs = np.log(np.maximum(member.predict_proba(X), np.finfo(float).eps))
        decision += 3 * (logs - logs.mean(1, keepdims=True)) / 4
        weights *= np.exp(-0.5 * 3 / 4 * (coding * logs).sum(1))
        weights /= weights.sum()
    assert_allclose(model.decision_function(X), decision, atol=1e-12)


@pytest.mark.parametrize("depth", [1, 3, 6])
def test_probabilities_beat_scikit_learns_on_held_out_rows(depth):
    member = tree.DecisionTreeClassifier(max_depth=depth)
    model = AdaBoostClassifier(member, random_state=0).fit(X_DIGITS[::2], Y_DIGITS[::2])
    X, y = X_DIGITS[1::2], Y_DIGITS[1::2]
    proba = model.predict_proba(X)
    assert_array_equal(proba.argmax(1), model.predict(X))
    assert_allclose(np.exp(model.predict_log_proba(X)), proba)
    assert_allclose(list(model.staged_predict_proba(X))[-1], proba)
    squeezed = model.set_params(probability="sklearn").predict_proba(X)
    assert log_loss(y, proba) < 0.6 * log_loss(y, squeezed)


def test_a_flawless_member_outweighs_the_others_and_is_sure():
    X, y = np.array([[0, 0], [0, 1], [1, 0], [2, 1], [3, 0], [3, 1]]), np.array([0, 1, 1, 0, 1, 1])
    model = AdaBoostClassifier(DecisionTreeClassifier(max_depth=3, max_features=1))
    fits = (clone(model).set_params(random_state=seed).fit(X, y) for seed in range(100))
    model = next(m for m in fits if m.stop_reason_ == "perfect_fit" and m.n_estimators_ > 2)
    *earlier, last = model.estimator_weights_[: model.n_estimators_]
    assert last > sum(earlier)
    assert_array_equal(model.predict(X), y)
    assert AdaBoostClassifier().fit([[0], [1]], [0, 1]).predict_proba([[1]])[0, 1] > 0.99


def test_a_first_member_no_better_than_chance():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    with pytest.raises(ValueError, match="worse than random"):
        AdaBoostClassifier().fit(X, y)
    model = AdaBoostRegressor(random_state=0).fit(np.zeros((100, 1)), np.tile([0, 1], 50))
    assert (model.n_estimators_, model.stop_reason_) == (1, "no_better_than_chance")


@pytest.mark.parametrize("learning_rate", [10, 25, 1e6])
@pytest.mark.parametrize(("model", "X", "y"), [BOOSTERS[i] for i in (0, 1, 2, 4, 5)])
def test_a_diverging_learning_rate_warns_and_stays_finite(model, X, y, learning_rate):
    with pytest.warns(UserWarning, match="learning_rate"):
        model = clone(model).set_params(learning_rate=learning_rate).fit(X, y)
    assert np.isfinite(model.estimator_weights_).all()
    assert np.isfinite(getattr(model, "predict_proba", model.predict)(X)).all()


@pytest.mark.parametrize("algorithm", ["SAMME", "SAMME.R"])
def test_weights_last_10000_rounds(algorithm):
    model = AdaBoostClassifier(n_estimators=10_000, algorithm=algorithm, random_state=0)
    model.fit(X_CANCER, Y_CANCER)
    assert (model.n_estimators_, model.stop_reason_) == (10_000, "n_estimators")
    assert np.isfinite(model.estimator_weights_).all()
    assert model.score(X_CANCER, Y_CANCER) == 1


def test_members_are_working_estimators_made_on_demand():
    model = AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=2), random_state=0)
    model.fit(X_CANCER, np.array(["ill", "well"])[Y_CANCER])
    member = model.estimators_[0]
    assert isinstance(member, DecisionTreeClassifier)
    refitted = clone(member).fit(X_CANCER, model.classes_[Y_CANCER])
    assert_array_equal(member.predict(X_CANCER), refitted.predict(X_CANCER))


def test_members_that_cannot_be_boosted_are_refused():
    with pytest.raises(ValueError, match="KNeighborsClassifier doesn't support sample_weight"):
        AdaBoostClassifier(KNeighborsClassifier()).fit(X_CANCER, Y_CANCER)
    with pytest.raises(ValueError, match="not a label of y"):
        AdaBoostClassifier(tree.DecisionTreeRegressor(max_depth=1)).fit(X_CANCER, Y_CANCER)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_no_round_starts_with_a_weight_below_the_floor(n_classes, monkeypatch):
    """The pass that raises them is skipped while a bound shows that there are none."""
    ratios, apply_floor = [], RowWeights.apply_floor

    def spy(weights):
        apply_floor(weights)
        ratios.append(weights.values.min() / weights.total)

    monkeypatch.setattr(RowWeights, "apply_floor", spy)
    X = np.random.default_rng(0).random((200, 2))
    y = (X.sum(axis=1) * n_classes / 2).astype(int)
    AdaBoostClassifier(n_estimators=200, learning_rate=2.5, random_state=0).fit(X, y)
    assert min(ratios) == pytest.approx(np.finfo(float).eps, rel=1e-9, abs=0)
