"""Fit four of cyboost's models and scikit-learn's on bundled data, and compare them."""

import time

from sklearn import datasets, ensemble
from sklearn.model_selection import train_test_split

import cyboost

MODELS = [
    ("AdaBoostClassifier", {"n_estimators": 200}, datasets.load_breast_cancer),
    ("AdaBoostRegressor", {"n_estimators": 50}, datasets.load_diabetes),
    ("GradientBoostingRegressor", {"n_estimators": 100}, datasets.load_diabetes),
    ("RandomForestRegressor", {"n_estimators": 100}, datasets.load_diabetes),
]


def score_and_time(model, X, y):
    """The test score, and the quickest of three fits in seconds."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    times = []
    for _ in range(3):
        start = time.perf_counter()
        model.fit(X_train, y_train)
        times.append(time.perf_counter() - start)
    return model.score(X_test, y_test), min(times)


print(f"{'':42}{'cyboost':^18}{'scikit-learn':^18}")
print(f"{'model':27}{'data':15}{'score    fit':>15}   {'score    fit':>15}   speed-up")
for name, parameters, load in MODELS:
    (our_score, our_time), (their_score, their_time) = (
        score_and_time(getattr(library, name)(random_state=0, **parameters), *load(return_X_y=True))
        for library in (cyboost, ensemble)
    )
    print(
        f"{name:27}{load.__name__.removeprefix('load_'):15}"
        f"{our_score:8.4f}{1000 * our_time:7.1f} ms{their_score:8.4f}{1000 * their_time:7.1f} ms"
        f"{their_time / our_time:7.0f}x"
    )
