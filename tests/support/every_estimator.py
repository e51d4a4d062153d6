"""Every estimator, with each criterion, splitter and kind of member, small and seeded."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone, is_classifier

import cyboost as cb

_SEEDED = {"random_state": 0}
_FEW = {"n_estimators": 6, **_SEEDED}
_WHOLE_STEPS = {"learning_rate": 1.0, **_FEW}

CLASSIFIERS = {
    "stump": cb.DecisionStump(),
    "tree-gini": cb.DecisionTreeClassifier(**_SEEDED),
    "tree-entropy": cb.DecisionTreeClassifier(criterion="entropy", **_SEEDED),
    "tree-best-first": cb.DecisionTreeClassifier(max_leaf_nodes=500, **_SEEDED),
    "extra-tree-gini": cb.ExtraTreeClassifier(**_SEEDED),
    "extra-tree-entropy": cb.ExtraTreeClassifier(criterion="entropy", **_SEEDED),
    "forest-gini": cb.RandomForestClassifier(**_FEW),
    "extra-trees-gini": cb.ExtraTreesClassifier(**_FEW),
    "boost-gini-stumps": cb.AdaBoostClassifier(**_FEW),
    "boost-stumps": cb.AdaBoostClassifier(cb.DecisionStump(), **_FEW),
    "boost-trees": cb.AdaBoostClassifier(cb.DecisionTreeClassifier(max_depth=3), **_FEW),
    "boost-real": cb.AdaBoostClassifier(algorithm="SAMME.R", **_FEW),
    "boost-real-trees": cb.AdaBoostClassifier(
        cb.DecisionTreeClassifier(max_depth=2, criterion="entropy"), algorithm="SAMME.R", **_FEW
    ),
    "gradient-log-loss": cb.GradientBoostingClassifier(**_FEW),
}
REGRESSORS = {
    "tree-squared": cb.DecisionTreeRegressor(**_SEEDED),
    "tree-absolute": cb.DecisionTreeRegressor(criterion="absolute_error", **_SEEDED),
    "tree-poisson": cb.DecisionTreeRegressor(criterion="poisson", **_SEEDED),
    "tree-squared-best-first": cb.DecisionTreeRegressor(max_leaf_nodes=5000, **_SEEDED),
    "extra-tree-squared": cb.ExtraTreeRegressor(**_SEEDED),
    "extra-tree-absolute": cb.ExtraTreeRegressor(criterion="absolute_error", **_SEEDED),
    "extra-tree-poisson": cb.ExtraTreeRegressor(criterion="poisson", **_SEEDED),
    "forest-squared": cb.RandomForestRegressor(**_FEW),
    "extra-trees-squared": cb.ExtraTreesRegressor(**_FEW),
    "boost-r2": cb.AdaBoostRegressor(**_FEW),
    "boost-r2-square": cb.AdaBoostRegressor(loss="square", **_FEW),
    "gradient-squared": cb.GradientBoostingRegressor(**_WHOLE_STEPS),
    "gradient-huber": cb.GradientBoostingRegressor(loss="huber", **_WHOLE_STEPS),
    "gradient-absolute": cb.GradientBoostingRegressor(
        loss="absolute_error", subsample=0.8, **_WHOLE_STEPS
    ),
}
ESTIMATORS = CLASSIFIERS | REGRESSORS
# These see every row, and split until each leaf is pure.
FULL_TREES = {name: model for name, model in ESTIMATORS.items() if "tree-" in name}
# One of each class.
CLASSES = {type(model).__name__: model for model in reversed(ESTIMATORS.values())}

each_layout = pytest.mark.parametrize("layout", [np.asarray, csr_array], ids=["dense", "sparse"])


def each(models, containing=""):
    """Run a test once for each of the models with that in its name, as the argument `model`."""
    chosen = [pytest.param(model, id=name) for name, model in models.items() if containing in name]
    return pytest.mark.parametrize("model", chosen)


def fitted(model, X, y, weights=None, **parameters):
    """A fitted copy of the model."""
    return clone(model).set_params(**parameters).fit(X, y, weights)


def toy(model, n_rows=150, n_features=3, seed=0):
    """Normal features, a third of them 0, and a noisy target: three classes or positive floats."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)) * (rng.random((n_rows, n_features)) < 0.7)
    y = 2 * X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=n_rows)
    return X, np.digitize(y, [-1, 1]) if is_classifier(model) else y - y.min() + 1


def answers(model, X):
    """The finest thing that the model says of each row."""
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def members(model):
    """Its trees in one list, where gradient boosting has a row of them for each round."""
    found = getattr(model, "estimators_", [model])
    return list(found.flat if isinstance(found, np.ndarray) else found)


def trees_of(model):
    return [member.tree_ for member in members(model)]
