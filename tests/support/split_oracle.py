"""Slow, obvious split searches, and random problems to try them on."""

import numpy as np

# Around every size at which a search changes its method.
SIZES = [2, 3, 5, 11, 12, 15, 16, 17, 24, 25, 31, 33, 64, 129, 255, 257, 513, 1500]


def random_features(rng, n_rows, n_features, missing=False):
    """Continuous, discrete, mostly zero, constant and duplicated columns."""
    kinds = [
        lambda: rng.permutation(n_rows) / 8 - 3,
        lambda: rng.normal(size=n_rows).round(2),
        lambda: rng.integers(-2, rng.integers(0, 9), n_rows),
        lambda: rng.exponential(size=n_rows).round(3) * (rng.random(n_rows) < 0.2),
        lambda: np.full(n_rows, rng.integers(2)),
    ]
    chosen = rng.choice(len(kinds), n_features, p=[0.3, 0.25, 0.25, 0.15, 0.05])
    X = np.column_stack([kinds[kind]() for kind in chosen]).astype(np.float32)
    X[:, rng.integers(n_features)] = X[:, 0]
    if missing:
        X[rng.random(X.shape) < rng.choice([0, 0.1, 0.6], n_features)] = np.nan
    return X


def random_signal(rng, X):
    """From pure noise to a nearly exact function of two features."""
    a, b = np.nan_to_num(X[:, rng.integers(X.shape[1], size=2)].T.astype(float), nan=1)
    signal = np.sin(a) + b / (1 + b.std())
    return rng.choice([0, 1, 10]) * signal + rng.normal(size=len(X))


def to_classes(signal, n_classes):
    cuts = np.quantile(signal, np.linspace(0, 1, n_classes + 1)[1:-1] ** 2)
    return np.unique(np.digitize(signal, cuts), return_inverse=True)[1]


def random_weights(rng, n_rows):
    """Equal, whole, fractional or very uneven, with some zeros."""
    weights = [
        np.ones(n_rows),
        rng.poisson(1, n_rows).astype(float),
        rng.random(n_rows) * (rng.random(n_rows) < 0.9),
        np.exp(rng.normal(0, 4, n_rows)),
    ][rng.integers(4)]
    weights[0] += weights.max() == 0
    return weights


def every_split(X):
    """The left side of each way to split the rows on one feature."""
    for column in X.T:
        missing = np.isnan(column)
        for value in np.unique(column[~missing]):
            for left in (column <= value, (column <= value) | missing)[: 1 + missing.any()]:
                if not left.all():
                    yield left


def loss(criterion, y, weights):
    """The total weighted loss of predicting one value for all these rows."""
    total = weights.sum()
    if criterion in ("gini", "entropy"):
        shares = np.bincount(y, weights) / total
        shares = shares[shares > 0]
        return total * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))
    if criterion == "absolute_error":
        return (np.abs(y[:, None] - y) @ weights).min()
    mean = weights @ y / total
    if criterion == "poisson":
        return weights[y > 0] @ (y[y > 0] * np.log(y[y > 0] / mean)) if mean else np.inf
    return weights @ (y - mean) ** 2


def split_loss(criterion, y, weights, left):
    return sum(loss(criterion, y[side], weights[side]) for side in (left, ~left))


def goes_left(node, X):
    column = X[:, node["feature"]].astype(float)
    return np.where(np.isnan(column), bool(node["missing_left"]), column <= node["threshold"])
