"""Scorers, for `oob_score`, for out-of-bag importances and for early stopping."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import metrics
from sklearn.datasets import make_classification, make_regression

import cyboost as cb

X, Y = make_classification(300, 6, n_informative=4, n_classes=3, flip_y=0.2, random_state=0)


def out_of_bag(name, y):
    forest = cb.RandomForestClassifier(40, oob_score=name, random_state=0).fit(X, y)
    return forest.oob_score_, forest.oob_decision_function_


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["no", "yes"], np.array([0, 1], object)])
def test_two_classes(labels):
    y = Y % 2
    for name, metric in {
        "roc_auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "neg_log_loss": lambda y, proba: -metrics.log_loss(y, proba),
        "f1": lambda y, proba: metrics.f1_score(y, proba > 0.5),
    }.items():
        score, proba = out_of_bag(name, np.take(labels, y))
        assert score == pytest.approx(metric(y, proba[:, 1]))


def test_the_label_1_is_the_positive_one_as_in_cross_validation():
    y = np.minimum(Y, 1) + 1
    score, proba = out_of_bag("recall", y)
    assert score == metrics.recall_score(y, proba.argmax(axis=1) + 1, pos_label=1)


def test_several_classes_and_outputs():
    score, proba = out_of_bag("roc_auc_ovr", Y)
    assert score == metrics.roc_auc_score(Y, proba, multi_class="ovr")
    assert out_of_bag("accuracy", Y)[0] == out_of_bag(True, Y)[0]
    y = np.c_[Y == 0, Y == 1, X[:, 0] > 0].astype(int)
    score, proba = out_of_bag("roc_auc", y)
    assert score == metrics.roc_auc_score(y, proba[:, 1])
    assert out_of_bag("f1_macro", y)[0] == metrics.f1_score(y, proba.argmax(1), average="macro")


@pytest.mark.parametrize("n_targets", [1, 2])
def test_regression(n_targets, tmp_path):
    X, y = make_regression(200, 4, n_targets=n_targets, random_state=0)
    forest = cb.RandomForestRegressor(40, oob_score="neg_mean_absolute_error", random_state=0)
    cb.save(forest.fit(X, y), tmp_path / "model")
    expected = -metrics.mean_absolute_error(y, forest.oob_prediction_)
    assert cb.load(tmp_path / "model").oob_score_ == expected
    cb.to_sklearn(forest).set_params(n_estimators=30).fit(X, y)  # its parameters are valid


def test_rows_without_a_prediction_or_a_weight_are_left_out():
    forest = cb.RandomForestClassifier(3, oob_score="roc_auc", random_state=0)
    y, weights = Y > 0, np.arange(300) % 5 > 0
    with pytest.warns(UserWarning, match="Some inputs do not have OOB scores"):
        proba = forest.fit(X, y, weights).oob_decision_function_[:, 1]
    rows = weights & ~np.isnan(proba)
    assert forest.oob_score_ == pytest.approx(metrics.roc_auc_score(y[rows], proba[rows]), abs=0.03)


def test_what_is_refused():
    with pytest.raises(ValueError, match=r"'oob_score' parameter.*get_scorer_names.*Got 'auc'"):
        out_of_bag("auc", Y)
    with pytest.raises(ValueError, match=r"oob_score='f1' cannot score this forest: .*multiclass"):
        out_of_bag("f1", Y)
    with pytest.raises(ValueError, match=r"cannot score this forest: .*predict_proba"):
        cb.RandomForestRegressor(40, oob_score="neg_log_loss").fit(X, Y)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "f1"])
@pytest.mark.parametrize(
    "make",
    [
        partial(cb.AdaBoostClassifier, early_stopping=True),
        partial(cb.GradientBoostingClassifier, n_iter_no_change=5),
    ],
)
def test_early_stopping_on_integers_held_as_objects(make, scoring):
    model, y = make(n_estimators=5, scoring=scoring, random_state=0), np.minimum(Y, 1)
    expected = model.fit(X, y).validation_score_
    assert_array_equal(model.fit(X, y.astype(object)).validation_score_, expected)


def stopping_scores(booster, scoring, y):
    model = booster(n_estimators=3, scoring=scoring, random_state=0)
    return model.fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:]).validation_score_


def importances(scoring, y):
    forest = cb.RandomForestClassifier(20, random_state=0).fit(X[:, :1], y)
    return cb.oob_importances(forest, X[:, :1], y, scoring=scoring).importances_mean


USES = {
    "oob_score": lambda scoring, y: out_of_bag(scoring, y)[0],
    "oob_importances": importances,
    "adaboost": partial(stopping_scores, cb.AdaBoostClassifier),
    "gradient": partial(stopping_scores, cb.GradientBoostingClassifier),
}
TWO, RARE = Y % 2, (X[:, 0] > 1.5).astype(int)
assert 0 < RARE.mean() < 1 / 3 < 1 - TWO.mean()


@pytest.mark.parametrize("name", ["f1", "average_precision", "neg_brier_score"])
@pytest.mark.parametrize("use", USES)
def test_without_the_label_1_the_second_class_is_the_positive_one(use, name):
    expected = USES[use](name, TWO)
    for labels in ["no", "yes"], [2, 3]:
        for scoring in name, metrics.get_scorer(name):
            assert_array_equal(USES[use](scoring, np.take(labels, TWO)), expected)


@pytest.mark.parametrize("name", ["f1", "average_precision", "roc_auc", "neg_brier_score"])
@pytest.mark.parametrize("use", USES)
def test_without_the_label_1_a_rare_class_is_the_positive_one(use, name):
    named = metrics.get_scorer(name)
    if name in ("f1", "average_precision"):
        method = "predict" if name == "f1" else ("decision_function", "predict_proba")
        metric = getattr(metrics, f"{name}_score")
        named = metrics.make_scorer(metric, response_method=method, pos_label=0)
    expected = USES[use](named, 1 - RARE)
    for labels in ["churn", "stay"], [2, 3]:
        for scoring in name, metrics.get_scorer(name):
            assert USES[use](scoring, np.take(labels, 1 - RARE)) == pytest.approx(expected)


@pytest.mark.parametrize("use", USES)
def test_a_scorer_may_name_the_true_labels(use):
    def share_found(y, predicted):
        return np.mean(predicted[y == "no"] == "no")

    y, recall = np.take(["no", "yes"], TWO), partial(metrics.make_scorer, metrics.recall_score)
    expected = USES[use](recall(pos_label=0), TWO)
    for scorer in recall(pos_label="no"), metrics.make_scorer(share_found):
        assert USES[use](scorer, y) == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"(?s)pos_label=.?nay.*no.*yes"):
        USES[use](recall(pos_label="nay"), y)


def test_a_scorer_object_on_a_regression_forest():
    scorer = metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.8, greater_is_better=False)
    forest = cb.RandomForestRegressor(40, oob_score=scorer, random_state=0).fit(X, Y)
    assert forest.oob_score_ == -metrics.mean_pinball_loss(Y, forest.oob_prediction_, alpha=0.8)
    assert cb.to_sklearn(forest).oob_score is True
