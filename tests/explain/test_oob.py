"""Out-of-bag importances against shuffling each column and predicting again."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score, make_scorer, mean_absolute_error, roc_auc_score
from twins import make_data

import cyboost
from cyboost import RandomForestClassifier, RandomForestRegressor, oob_importances
from cyboost._explain import oob


@pytest.mark.parametrize("layout", ["dense", "nan", "sparse"])
@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("classes", [None, 3])
def test_equals_the_obvious_way(layout, outputs, classes):
    X, y = make_data(layout, classes=classes, outputs=outputs)
    weights = np.arange(len(y)) % 3 / 2
    kind = RandomForestClassifier if classes else RandomForestRegressor
    forest = kind(3, n_jobs=2, random_state=0).fit(X, y, weights)
    result = oob_importances(forest, X, y, random_state=7)

    dense = X.toarray() if layout == "sparse" else X
    seeds = np.random.RandomState(7).randint(2**31 - 1, size=3)
    if classes:  # over the trees, each class is left out in proportion to its weight
        n_out = sum(~np.isin(np.arange(len(y)), drawn) for drawn in forest.estimators_samples_)
        alike = (y.reshape(len(y), 1, -1) == y.reshape(len(y), -1)).all(axis=2)
        weights = weights * (alike @ weights) / (alike @ (weights * n_out))
    expected = np.empty((X.shape[1], 3))
    for index, (tree, drawn) in enumerate(zip(forest, forest.estimators_samples_, strict=True)):
        rows = np.setdiff1d(np.flatnonzero(weights), drawn)
        donors = np.random.RandomState(seeds[index]).permutation(rows)

        def loss(block, tree=tree, rows=rows):
            errors = tree.predict(block) - y[rows]
            return np.average(errors != 0 if classes else errors**2, 0, weights[rows]).mean()

        for feature in range(X.shape[1]):
            shuffled = dense[rows]
            shuffled[:, feature] = dense[donors, feature]
            expected[feature, index] = loss(shuffled) - loss(dense[rows])
    assert_allclose(result.importances, expected, atol=1e-10)
    assert_allclose(result.importances_mean, expected.mean(axis=1), atol=1e-10)
    assert_allclose(result.importances_std, expected.std(axis=1), atol=1e-10)


@pytest.mark.parametrize(
    ("classes", "scoring", "metric"),
    [
        (None, "neg_mean_absolute_error", lambda y, found: -mean_absolute_error(y, found)),
        (2, "roc_auc", lambda y, found: roc_auc_score(y, found[:, 1].round(12))),
        (3, make_scorer(accuracy_score), lambda y, found: np.mean(y == found.round(12).argmax(1))),
    ],
)
def test_a_score_is_that_of_the_whole_forest(classes, scoring, metric, monkeypatch):
    monkeypatch.setattr(oob, "MAX_CHANGES", 1000)
    monkeypatch.setattr(oob, "BLOCK_ROWS", 50)
    X, y = make_data("nan", classes=classes)
    X, kind = X[:, :4], RandomForestClassifier if classes else RandomForestRegressor
    forest = kind(7, max_samples=40, n_jobs=2, random_state=0).fit(X, y)
    seeds = np.random.RandomState(7).randint(2**31 - 1, size=7)

    def score(shuffled_features):
        sums, counts = np.zeros((len(y), classes or 1)), np.zeros((len(y), 1))
        for tree, drawn, seed in zip(forest, forest.estimators_samples_, seeds, strict=True):
            rows = np.setdiff1d(np.arange(len(y)), drawn)
            block, donors = X[rows], np.random.RandomState(seed).permutation(rows)
            block[:, shuffled_features] = X[donors][:, shuffled_features]
            sums[rows] += tree.predict_proba(block) if classes else tree.predict(block)[:, None]
            counts[rows] += 1
        return metric(y, sums / counts)

    result = oob_importances(forest, X, y, scoring=scoring, random_state=7)
    expected = [score([]) - score([feature]) for feature in range(4)]
    assert_allclose(result.importances_mean, expected, atol=1e-10)


@pytest.mark.parametrize(("scoring", "share"), [(None, 1), ("neg_mean_squared_error", 0.5)])
@pytest.mark.parametrize("copies", [1, 9])
def test_the_standard_error_is_that_of_a_mean_over_independent_rows(scoring, share, copies):
    """Copies of a row in one group tell no more than the row does."""
    rng = np.random.default_rng(0)
    x, noise, groups = (
        rng.integers(2, size=400),
        rng.normal(size=400),
        np.arange(400).repeat(copies),
    )
    X, y = x[groups, None], (x + noise)[groups]
    forest = RandomForestRegressor(60, random_state=0).fit(X, y, groups=groups)
    result = oob_importances(forest, X, y, scoring=scoring)
    # A tree is wrong by 1 half the time, and so the forest by 1/2 all the time.
    rises = share / 2 + noise * (2 * x - 1)
    assert 0.6 < result.importances_se[0] / (rises.std() / np.sqrt(400)) < 1.5


def test_a_score_finds_what_marks_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = X[:, 0] + rng.normal(size=4000) > 3.3
    forest = RandomForestClassifier(30, min_samples_leaf=40, random_state=0).fit(X, y)
    assert not oob_importances(forest, X, y).importances_mean.any()
    result = oob_importances(forest, X, y, scoring="roc_auc")
    assert (result.importances_mean > 3 * result.importances_se).tolist() == [True, False, False]


def test_noise_with_many_values_earns_nothing():
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"switch": rng.integers(0, 2, 2000), "noise": rng.random(2000)})
    X["id"] = pd.Categorical(rng.integers(0, 300, 2000))
    y = X["switch"] + rng.normal(size=2000)
    forest = RandomForestRegressor(30, random_state=0).fit(X, y)
    assert forest.feature_importances_.argmax() != 0
    switch, *others = oob_importances(forest, X, y).importances_mean
    assert switch > 5 * np.abs(others).max()


def test_what_is_refused():
    X, y = make_data(classes=2)
    forest = RandomForestClassifier(2).fit(X, y)
    with pytest.raises(ValueError, match="300 rows"):
        oob_importances(forest, X[:99], y[:99])
    with pytest.raises(ValueError, match="in the same order"):
        oob_importances(forest, X[::-1], y[::-1])
    with pytest.raises(ValueError, match="classes"):
        oob_importances(forest, X, y + 1)
    with pytest.raises(ValueError, match="make_scorer"):
        oob_importances(forest, X, y, scoring=lambda y, predicted: 0)
    with pytest.raises(ValueError, match="get_scorer_names"):
        oob_importances(forest, X, y, scoring="auc")
    with pytest.raises(ValueError, match="scoring='roc_auc' cannot score"):
        oob_importances(RandomForestRegressor(2).fit(X, y), X, y, scoring="roc_auc")
    with pytest.raises(ValueError, match="bootstrap=True"):
        oob_importances(cyboost.ExtraTreesClassifier(2).fit(X, y), X, y)
    with pytest.raises(TypeError, match="permutation_importance"):
        oob_importances(forest[0], X, y)
