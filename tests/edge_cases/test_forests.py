"""What forests do otherwise than scikit-learn's, and what every estimator does with categories."""

import numpy as np
import pandas as pd
import pytest
from every_estimator import CLASSIFIERS, ESTIMATORS, answers, each, each_layout, fitted, toy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.metrics import r2_score, recall_score

FORESTS = {name: model for name, model in ESTIMATORS.items() if hasattr(model, "oob_score")}
WARM = {name: model for name, model in CLASSIFIERS.items() if hasattr(model, "warm_start")}


def out_of_bag(forest):
    return forest.oob_decision_function_ if is_classifier(forest) else forest.oob_prediction_


@pytest.mark.parametrize("native", [True, False])
@each_layout
@each(FORESTS)
def test_only_rows_with_weight_and_a_prediction_are_scored(model, layout, native):
    X, y = toy(model)
    weights = np.arange(len(y)) % 4
    y[weights == 0] = 2
    with pytest.warns(UserWarning, match="NaN"):
        found = fitted(model, layout(X), y, weights, bootstrap=True, oob_score=True, native=native)
    undrawn = np.array([~np.isin(np.arange(len(y)), rows) for rows in found.estimators_samples_])
    seen = undrawn.any(axis=0)
    by_tree = np.array([answers(tree, X[seen]).T for tree in found.estimators_])
    means = sum(a * mask[seen] for a, mask in zip(by_tree, undrawn, strict=True))
    assert_allclose(out_of_bag(found)[seen], (means / undrawn.sum(axis=0)[seen]).T)
    assert np.isnan(out_of_bag(found)[~seen]).all()
    scored = seen & (weights > 0)
    if is_classifier(model):
        recalls = recall_score(y[scored], out_of_bag(found)[scored].argmax(1), average=None)
        mix = np.bincount(y[weights > 0])
        assert found.oob_score_ == pytest.approx(np.average(recalls, weights=mix))
    else:
        assert found.oob_score_ == pytest.approx(r2_score(y[scored], out_of_bag(found)[scored]))


@pytest.mark.parametrize("unit", [2.0**-1000, 2.0**-30, 2.0**1000])
@each(FORESTS, "squared")
def test_the_out_of_bag_score_has_no_unit(model, unit):
    X, y = toy(model)
    options = {"bootstrap": True, "oob_score": True, "n_estimators": 30}
    plain, scaled = fitted(model, X, y, **options), fitted(model, X, y * unit, **options)
    assert scaled.oob_score_ == pytest.approx(plain.oob_score_)


@pytest.mark.parametrize(("weight", "n_draws"), [(1 / 100, 50), (1e-300, 50), (1, 50), (3, 150)])
@each(FORESTS)
def test_a_float_max_samples_is_a_share_of_rows_or_weight(model, weight, n_draws):
    X, y = toy(model)
    found = fitted(model, X, y, np.repeat([weight, 0], [100, 50]), bootstrap=True, max_samples=0.5)
    assert {len(rows) for rows in found.estimators_samples_} == {n_draws}


@pytest.mark.parametrize("later", [[0, 1, 3], [0, 1, 1], ["0", "1", "2"]])
@each(WARM)
def test_a_warm_start_refuses_other_classes(model, later):
    X, y = toy(model)
    found = fitted(model, X, y, warm_start=True)
    before = found.predict_proba(X)
    with pytest.raises(ValueError, match="classes"):
        found.set_params(n_estimators=9).fit(X, np.array(later)[y])
    assert_array_equal(found.predict_proba(X), before)


@each(ESTIMATORS)
def test_a_category_of_integers_is_not_taken_for_numbers(model):
    levels = np.tile([10, 20, 30, 40], 30)
    X, y = pd.DataFrame({"shop": pd.Categorical(levels)}), 1 + levels // 10 % 2
    one_split = {"max_depth": 1} if "max_depth" in model.get_params() else {}
    if "Extra" in repr(model):
        one_split = {}
    found = fitted(model, X, y, **one_split)
    assert_array_equal(found.predict(X), y)
    unseen, missing = (pd.DataFrame({"shop": [level]}) for level in (21, None))
    assert_array_equal(answers(found, unseen), answers(found, missing))

    as_numbers = answers(fitted(model, levels[:, None], y), levels[:, None] + 1)
    ordered = pd.DataFrame({"shop": pd.Categorical(levels, ordered=True)})
    for numeric in (fitted(model, ordered, y), fitted(model, X, y, categorical_features=None)):
        assert_array_equal(answers(numeric, pd.DataFrame({"shop": levels + 1})), as_numbers)
