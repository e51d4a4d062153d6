"""AdaBoost's probabilities, judged on rows that the fit did not see."""

from statistics import geometric_mean

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from real_data import load
from scipy.special import log_softmax
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from cyboost import AdaBoostClassifier, DecisionTreeClassifier

each_algorithm = pytest.mark.parametrize("algorithm", ["SAMME", "SAMME.R"])


def booster(depth, algorithm="SAMME", **options):
    member = DecisionTreeClassifier(max_depth=depth)
    return AdaBoostClassifier(member, algorithm=algorithm, random_state=0, **options)


def excess_loss(model, X, y):
    """The log loss, over the least that any factor on the votes gives on these very rows."""
    votes = model.decision_function(X)
    votes = np.c_[-votes, votes] if votes.ndim == 1 else votes
    truth = np.arange(len(y)), np.searchsorted(model.classes_, y)
    scales = np.geomspace(0.01, 300, 60) / votes.std()
    least = min(-log_softmax(scale * votes, axis=1)[truth].mean() for scale in scales)
    return -model.predict_log_proba(X)[truth].mean() / least


@pytest.fixture
def boosted_rows(monkeypatch):
    """The number of rows in each run of boosting."""
    runs, boost = [], AdaBoostClassifier._boost

    def record(self, problem, *arguments, **options):
        runs.append(problem.data.X.shape[0])
        return boost(self, problem, *arguments, **options)

    monkeypatch.setattr(AdaBoostClassifier, "_boost", record)
    return runs


@each_algorithm
def test_the_scale_is_nearly_the_best_on_real_data(algorithm):
    ratios = []
    for X, y in map(load, ["adult", "covertype93k", "letter", "spambase"]):
        for depth in 1, 3, 7:
            model = booster(depth, algorithm).fit(X[:3000], y[:3000])
            ratios.append(excess_loss(model, X[3000:6000], y[3000:6000].to_numpy()))
    assert geometric_mean(ratios) < 1.05


@each_algorithm
@pytest.mark.parametrize("depth", [1, 3, None])
@pytest.mark.parametrize(("n_rows", "n_features"), [(300, 100), (3000, 5)])
def test_coin_flips_get_even_odds(n_rows, n_features, depth, algorithm):
    rng = np.random.default_rng(0)
    X, y = rng.random((2 * n_rows, n_features)), rng.integers(2, size=2 * n_rows)
    model = booster(depth, algorithm).fit(X[:n_rows], y[:n_rows])
    proba = model.predict_proba(X[n_rows:])
    assert log_loss(y[n_rows:], proba) < 1.04 * np.log(2)
    assert_array_equal(proba.argmax(axis=1), model.predict(X[n_rows:]))


@each_algorithm
def test_a_rare_class_gets_its_own_rate(algorithm):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(160_000, 3))
    y = rng.logistic(size=len(X)) < X[:, 0] + 0.7 * X[:, 1] - 7
    model = booster(1, algorithm).fit(X[::2], y[::2])
    assert model.predict_proba(X[1::2])[:, 1].mean() == pytest.approx(y[1::2].mean(), rel=0.3)


def test_an_id_that_is_ranked_by_the_target_makes_stumps_no_surer():
    rng = np.random.default_rng(0)
    level = rng.integers(400, size=6000)
    y = rng.logistic(size=6000) < rng.normal(size=400)[level]
    X = pd.DataFrame({"id": pd.Categorical(level)})
    assert excess_loss(booster(1).fit(X[:3000], y[:3000]), X[3000:], y[3000:]) < 1.03


def test_a_pilot_runs_only_where_no_other_rows_will_do(boosted_rows):
    X, y = make_classification(6000, flip_y=0.1, random_state=0)
    booster(1).fit(X, y)
    assert boosted_rows == [6000]
    booster(8, n_estimators=10).fit(X[:900], y[:900])
    assert boosted_rows[1:] == [900, 540]
    booster(8, n_estimators=10).fit(X[:900], y[:900], X_val=X[900:], y_val=y[900:])
    assert boosted_rows[3:] == [900]


def test_a_pilot_leaves_the_random_stream_alone(boosted_rows):
    X, y = load_digits(return_X_y=True)
    given, twin = np.random.RandomState(0), np.random.RandomState(0)
    booster(6, n_estimators=5).set_params(random_state=given).fit(X, y)
    twin.randint(2**31 - 1, size=5)
    assert len(boosted_rows) == 2
    assert given.random_sample() == twin.random_sample()


def test_a_member_that_refuses_the_pilots_rows_is_still_boosted():
    class Fussy(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            if len(X) < 569:
                raise ValueError("too few rows")
            return super().fit(X, y, 569 * sample_weight)

    X, y = load_breast_cancer(return_X_y=True)
    model = AdaBoostClassifier(Fussy(), n_estimators=3).fit(X[:, :2] / 10, y)
    assert log_loss(y, model.predict_proba(X[:, :2] / 10)) < 0.5


def noisy_halves():
    X, y = make_classification(5000, weights=[0.9], flip_y=0.05, random_state=0)
    return (X[:3000], y[:3000]), (X[3000:], y[3000:])


def test_a_warm_start_on_more_rows_is_not_taken_over_by_its_first_new_member():
    (X, y), test = noisy_halves()
    model = booster(6, n_estimators=30, warm_start=True).fit(X[:2500], y[:2500])
    before = model.score(*test)
    model.set_params(n_estimators=31).fit(X, y)
    assert model.estimator_weights_[30] < 2 * model.estimator_weights_[:30].max()
    assert model.score(*test) > before - 0.01


def test_held_out_rows_that_earlier_members_saw_do_not_set_the_scale():
    train, test = noisy_halves()
    model = booster(6, n_estimators=30, warm_start=True).fit(*train)
    with pytest.warns(UserWarning, match="among them some held out now"):
        model.set_params(n_estimators=40, early_stopping=True).fit(*train)
    assert excess_loss(model, *test) < 1.05
