"""Out-of-bag importances against shuffling each column and predicting again."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from twins import make_data

import cyboost
from cyboost import RandomForestClassifier, RandomForestRegressor, oob_importances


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
    with pytest.raises(ValueError, match="bootstrap=True"):
        oob_importances(cyboost.ExtraTreesClassifier(2).fit(X, y), X, y)
    with pytest.raises(TypeError, match="permutation_importance"):
        oob_importances(forest[0], X, y)
