"""Slow, obvious split searches, and random problems to try them on."""

import numpy as np
from scipy.sparse import csc_array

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


def to_sparse(X):
    X = csc_array(X)
    X.indptr = X.indptr.astype(np.int64)
    return X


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


def every_left_sum(X, y, weights):
    """The class weights left of each split, by a running sum."""
    by_class = np.eye(y.max() + 1)[y] * weights[:, None]
    for column in X.T:
        missing = np.isnan(column)
        order = np.argsort(column)[: len(column) - missing.sum()]
        last_of_value = np.append(np.diff(column[order]) > 0, True)[: len(order)]
        sums = np.cumsum(by_class[order], axis=0)[last_of_value]
        yield sums[:-1]
        if missing.any():
            yield sums[-1:]
            yield sums[:-1] + by_class[missing].sum(0)


def least_stump_loss(X, y, weights, gini):
    """The least Gini impurity or error, times weight, of any stump; None if there is no split."""
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    left = np.concatenate(list(every_left_sum(X, y, weights)))
    if not len(left) or len(set(y)) == 1:
        return None
    right = np.maximum(np.bincount(y, weights) - left, 0)
    if gini:
        kept = sum((side**2).sum(1) / np.maximum(side.sum(1), 1e-300) for side in (left, right))
    else:
        kept = (left[:, :, None] + right[:, None, :])[:, ~np.eye(left.shape[1], dtype=bool)]
    return weights.sum() - kept.max()
