"""What early stopping watches, how long it waits, and what it keeps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from real_data import load
from scipy.optimize import minimize_scalar
from scipy.sparse import coo_array
from scipy.special import log_softmax
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import load_digits, make_classification, make_friedman1

from cyboost import AdaBoostClassifier, AdaBoostRegressor
from cyboost._training.boosting.early_stopping import EarlyStopping

X, Y = make_classification(900, 6, weights=[0.8], flip_y=0.1, random_state=0)
TRAIN, VAL = (X[:600], Y[:600]), {"X_val": X[600:], "y_val": Y[600:]}
X_WAVY, Y_WAVY = make_friedman1(600, noise=1, random_state=0)


def watch(scores, patience=None, n_earlier=0):
    seen, n_kept = EarlyStopping(None, float, patience, 0).watch(scores, n_earlier)
    return len(seen), n_kept


def test_patience_grows_with_the_rounds():
    assert watch(np.minimum(np.arange(1000), 9)) == (60, 10)
    assert watch(np.minimum(np.arange(1000), 399)) == (600, 400)
    assert watch(np.minimum(np.arange(1000), 399), patience=3) == (403, 400)


def test_a_warm_start_never_drops_members():
    assert watch(-np.arange(1000), n_earlier=100) == (150, 100)
    model = AdaBoostClassifier(n_estimators=100, warm_start=True, random_state=0).fit(*TRAIN)
    weights = model.estimator_weights_
    model.set_params(n_estimators=150).fit(*TRAIN, **VAL)
    assert_array_equal(model.estimator_weights_[:100], weights)


@pytest.mark.parametrize("algorithm", ["SAMME", "SAMME.R"])
def test_a_classifier_watches_the_log_loss_at_its_best_scale(algorithm):
    X, y = load_digits(return_X_y=True)
    model = AdaBoostClassifier(n_estimators=8, algorithm=algorithm, random_state=0)
    scores = clone(model).fit(X[::2], y[::2], X_val=X[1::2], y_val=y[1::2]).validation_score_
    stages = model.fit(X[::2], y[::2]).staged_decision_function(X[1::2])
    for score, votes in zip(scores, stages, strict=True):

        def loss(log_scale, votes=votes):
            logs = log_softmax(np.exp(log_scale) * votes, axis=1)
            return -logs[np.arange(len(votes)), y[1::2]].mean()

        assert -score == pytest.approx(minimize_scalar(loss, bounds=(-9, 9)).fun, rel=1e-3)


@pytest.mark.parametrize("unit", [1, 2.0**-40])
def test_a_regressor_watches_the_squared_error_in_any_unit(unit):
    train, (X, y) = (X_WAVY[::2], unit * Y_WAVY[::2]), (X_WAVY[1::2], unit * Y_WAVY[1::2])
    model = AdaBoostRegressor(n_estimators=40, n_iter_no_change=5, random_state=0)
    stopped = clone(model).fit(*train, X_val=X, y_val=y)
    errors = [np.mean((each - y) ** 2) for each in model.fit(*train).staged_predict(X)]
    assert_allclose(-stopped.validation_score_, errors[: len(stopped.validation_score_)])
    assert len(stopped) == stopped.validation_score_.argmax() + 1 > 10


@pytest.mark.parametrize("scoring", ["roc_auc", "balanced_accuracy", "neg_log_loss"])
def test_a_named_scorer_scores_each_stage(scoring):
    model = AdaBoostClassifier(n_estimators=6, probability="sklearn", random_state=0)
    weights = np.arange(300) % 3
    stopped = clone(model).set_params(scoring=scoring).fit(*TRAIN, **VAL, sample_weight_val=weights)
    stages = (model.set_params(n_estimators=n).fit(*TRAIN) for n in range(1, 7))
    scorer = metrics.get_scorer(scoring)
    expected = [scorer(stage, *VAL.values(), sample_weight=weights) for stage in stages]
    assert_allclose(stopped.validation_score_, expected)


@pytest.mark.parametrize("hold", [pd.DataFrame, np.ndarray.tolist, coo_array])
@pytest.mark.parametrize("kind", [AdaBoostClassifier, AdaBoostRegressor])
def test_a_callable_gets_the_users_rows_and_a_model_that_works(kind, hold):
    sizes = []

    def scorer(model, X_held, y_held):
        assert len(y_held) == 90
        assert_array_equal(model.predict(X_held), model.predict(X_held.copy()))
        sizes.append(model.n_estimators_)
        return model.score(X_held, y_held)

    model = kind(n_estimators=3, early_stopping=True, random_state=0)
    found = clone(model).set_params(scoring=scorer).fit(hold(X), Y).validation_score_
    assert_allclose(found, model.set_params(scoring=None).fit(X, Y).validation_score_)
    assert sizes == [1, 2, 3][: len(found)]


def test_an_unknown_scorer_is_refused():
    with pytest.raises(ValueError, match=r"'scoring'.*'rocauc'"):
        AdaBoostClassifier(scoring="rocauc").fit(*TRAIN)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 7}])
def test_class_weight_counts_alike_for_the_split_and_for_given_rows(class_weight):
    held = []

    def remember(model, X_held, y_held, sample_weight):
        held[:] = X_held, y_held
        return 0

    model = AdaBoostClassifier(n_estimators=9, class_weight=class_weight, random_state=0)
    inner = clone(model).set_params(early_stopping=True)
    clone(inner).set_params(scoring=remember).fit(X, Y)
    rest = ~np.isin(X[:, 0], held[0][:, 0])
    model.fit(X[rest], Y[rest], X_val=held[0], y_val=held[1])
    assert_allclose(inner.fit(X, Y).validation_score_, model.validation_score_)
    plain = clone(model).set_params(class_weight=None)
    factor = 7 if class_weight != "balanced" else (1 - Y[rest].mean()) / Y[rest].mean()
    weights, weights_val = (np.where(y, factor, 1) for y in (Y[rest], held[1]))
    plain.fit(
        X[rest], Y[rest], weights, X_val=held[0], y_val=held[1], sample_weight_val=weights_val
    )
    assert_allclose(plain.validation_score_, model.validation_score_)


def test_a_rare_class_is_not_left_with_one_stump():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 4))
    y = rng.logistic(size=len(X)) < X[:, 0] + 0.7 * X[:, 1] - 5

    def area(**options):
        model = AdaBoostClassifier(n_estimators=200, **options).fit(X[::2], y[::2])
        return metrics.roc_auc_score(y[1::2], model.decision_function(X[1::2]))

    stopped = [area(early_stopping=True, random_state=seed) for seed in range(6)]
    assert np.mean(stopped) > area(random_state=0) - 0.02


@pytest.mark.parametrize(("name", "rate"), [("adult", 0.1), ("letter", 1), ("spambase", 1)])
def test_stopping_early_is_about_as_good_as_going_on(name, rate):
    X, y = load(name)
    model = AdaBoostClassifier(n_estimators=300, learning_rate=rate, random_state=0)
    full, early = (
        model.set_params(early_stopping=stop).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:])
        for stop in (False, True)
    )
    assert early > full - 0.02


@pytest.mark.filterwarnings("ignore:.*learning_rate")
def test_earlier_rounds_give_no_reason_to_stop_that_no_longer_holds():
    model = AdaBoostClassifier(n_estimators=20, warm_start=True, random_state=0).fit(X, Y)
    assert len(model.set_params(n_estimators=25, learning_rate=900).fit(X, Y)) >= 20
    model = AdaBoostClassifier(n_estimators=20, warm_start=True, random_state=0).fit(X, X[:, 0] > 0)
    assert model.stop_reason_ == "perfect_fit"
    assert len(model.fit(X, X[:, 0] > 0)) == 1
    assert len(model.fit(X, Y > 0)) == 20
