"""Out-of-bag results do not flatter: with classes that every tree draws, and after a warm start."""

import io
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.datasets import make_friedman1
from sklearn.metrics import recall_score

import cyboost as cb

NOISE = np.random.default_rng(0).normal(size=(2000, 4))
X, Y = make_friedman1(1000, noise=3, random_state=0)


@pytest.mark.parametrize("kind", [cb.RandomForestClassifier, cb.ExtraTreesClassifier])
def test_a_class_that_every_tree_drew_makes_the_score_nan_and_is_named(kind):
    y = np.where(np.arange(2000) < 30, "fraud", "fair")
    forest = kind(40, class_weight="balanced", bootstrap=True, oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match=r"class 'fraud'.*max_samples=\d+") as caught:
        assert np.isnan(forest.fit(NOISE, y).oob_score_)
    with pytest.raises(ValueError, match="class 'fraud'"):
        cb.oob_importances(forest, NOISE, y)
    advice = int(re.search(r"max_samples=(\d+)", str(caught[0].message))[1])
    forest.set_params(max_samples=advice).fit(NOISE, y)
    assert not np.isnan(forest.oob_decision_function_).any()


@pytest.mark.parametrize("metric", [True, lambda truth, guess: np.mean(truth == guess)])
def test_rows_that_were_never_left_out_do_not_change_the_mix_of_classes(metric):
    y = np.arange(2000) < 200
    forest = cb.RandomForestClassifier(30, class_weight="balanced", oob_score=metric)
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        proba = forest.set_params(random_state=0).fit(NOISE, y).oob_decision_function_
    seen = ~np.isnan(proba[:, 0])
    assert seen[y].mean() < 0.3 < seen[~y].mean()
    recalls = recall_score(y[seen], proba[seen, 1] > 0.5, average=None)
    assert forest.oob_score_ == pytest.approx(recalls @ [0.9, 0.1], abs=2e-3)


def changed_x(X, y):
    return X[::-1], y


@pytest.mark.parametrize(
    "change", [lambda X, y: (X[::-1], y[::-1]), changed_x, lambda X, y: (X[:700], y[:700])]
)
def test_after_a_warm_start_on_other_rows_only_the_later_trees_count(change):
    forest = cb.RandomForestRegressor(10, warm_start=True, oob_score=True, random_state=0)
    forest.set_params(oob_score=False).fit(X, Y)
    file = io.BytesIO()
    cb.save(forest, file)
    forest = cb.load(io.BytesIO(file.getvalue())).set_params(oob_score=True)
    X_new, y_new = change(X, Y)
    for n_trees in 40, 45:
        with pytest.warns(UserWarning, match=f"other rows.* the {n_trees - 10} later trees"):
            forest.set_params(n_estimators=n_trees).fit(X_new, y_new)
    whole = cb.RandomForestRegressor(45, random_state=0).fit(X_new, y_new)
    undrawn = [~np.isin(np.arange(len(y_new)), rows) for rows in whole.estimators_samples_[10:]]
    predictions = [tree.predict(X_new) for tree in whole[10:]]
    assert_allclose(forest.oob_prediction_, np.average(predictions, axis=0, weights=undrawn))
    assert cb.oob_importances(forest, X_new, y_new).importances.shape == (10, 35)
    with pytest.raises(AttributeError, match=r"estimators_samples_.*not known"):
        _ = forest.estimators_samples_


@pytest.mark.filterwarnings("error")
def test_the_same_rows_in_another_container_are_the_same_rows():
    holes = np.where(X < 0.3, 0, np.where(X > 0.9, np.nan, X))
    forest = cb.RandomForestRegressor(30, warm_start=True, oob_score=True, random_state=0)
    for n_trees, same in enumerate([holes, csr_array(holes), holes.astype(np.float32)], 30):
        forest.set_params(n_estimators=n_trees).fit(same, Y)
    assert len(forest.estimators_samples_) == 32
