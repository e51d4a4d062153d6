"""Random trees and rows that no training would give, and a slow, obvious way to walk them."""

import numpy as np
from scipy import sparse

from cyboost._model.level_tables import BY_HASH, BY_SET, LevelTables
from cyboost._model.trees import NODE, Trees

# Few values, so that rows often lie exactly on a threshold or one float32 away from it.
GRID = np.float32([-3e38, -2.5, -1, -1e-45, -0.0, 0, 0, 0, 1e-45, 0.1, 1, 1 + 2**-23, 7, 3e38])
THRESHOLDS = np.r_[GRID, (GRID[1:].astype(float) + GRID[:-1]) / 2, 0.1, 1 + 2**-40, 1e300, np.inf]


def random_tree(rng, n_splits, n_features, *, chain=False):
    """Nodes with consistent weights. A chain is as deep as it has splits, and most rows stay on."""
    nodes = np.zeros(2 * n_splits + 1, NODE)
    nodes["left"], nodes["right"], nodes["feature"], nodes["threshold"] = -1, -1, -2, -2
    leaves = [0]
    for child in range(1, len(nodes), 2):
        at = leaves.pop(-1 if chain else rng.integers(len(leaves)))
        left, right = rng.permutation([child, child + 1])
        threshold, missing_left = rng.choice(THRESHOLDS), rng.integers(2)
        if chain and rng.random() > 2 / n_splits:
            threshold, missing_left = np.inf, 1
        nodes[at] = left, right, rng.integers(n_features), missing_left, threshold, 0, 0, 0, 0
        leaves += [right, left]
    counts = rng.integers(1, 9, len(nodes))
    for at in np.flatnonzero(nodes["left"] >= 0)[::-1]:
        counts[at] = counts[nodes["left"][at]] + counts[nodes["right"][at]]
    nodes["n_samples"] = nodes["weight"] = counts
    return nodes


def random_trees(rng, splits, n_features, width=1, *, chain=False):
    """One tree for each count of splits. Half of the nodes hold a single 1."""
    parts = [random_tree(rng, n, n_features, chain=chain) for n in splits]
    offsets = np.cumsum([0, *map(len, parts)], dtype=np.int64)
    values = rng.normal(size=(offsets[-1], width))
    is_pure = rng.random(len(values)) < 0.5
    values[is_pure] = np.eye(width)[rng.integers(width, size=is_pure.sum())]
    return Trees(np.concatenate(parts, dtype=NODE), values[:, None], offsets)


def random_rows(rng, n_rows, n_features, dtype=np.float32):
    """Rows with NaN in the first hundred only, so that some blocks have none."""
    values = GRID if dtype == np.float32 else np.r_[GRID, THRESHOLDS[:-1]]
    X = rng.choice(values, (n_rows, n_features))
    X[:100][rng.random(X[:100].shape) < 0.1] = np.nan
    return X


def with_level_splits(rng, trees, kinds):
    """Turn most splits into ones of these kinds, for `random_codes`."""
    nodes = trees.nodes
    for at in np.flatnonzero(nodes["left"] >= 0):
        unknown = int(nodes["missing_left"][at]) * (2**53 - 2**31)
        nodes["table"][at], nodes["threshold"][at] = {
            "value": (0, rng.integers(70) + 0.5),
            "narrow": (BY_SET, rng.integers(2**31) + unknown),
            "wide": (BY_SET, rng.integers(2**53)),
            "table": (rng.integers(1, 6), rng.integers(18) / 2),
            "hash": (BY_HASH, rng.integers(2**32)),
        }[rng.choice(["value", *kinds, *kinds])]
    tables = [rng.integers(-1, 9, size, np.int32) for size in (0, 3, 40, 60, 90)]
    return Trees(nodes, trees.values, trees.offsets, LevelTables.of(tables))


def random_codes(rng, n_rows, n_features, dtype=np.float32):
    X = rng.integers(70, size=(n_rows, n_features)).astype(dtype)
    X[:100][rng.random(X[:100].shape) < 0.1] = np.nan
    return X


def compressed(X, form):
    matrix = sparse.coo_array(X).asformat(form)
    matrix.indptr = matrix.indptr.astype(np.int64)
    return matrix


FORMS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "csr": lambda X: compressed(X, "csr"),
    "csc": lambda X: compressed(X, "csc"),
}


def goes_left(nodes, values):
    return np.where(np.isnan(values), nodes["missing_left"] == 1, values <= nodes["threshold"])


def level_goes_left(node, tables, value):
    code, threshold = None if np.isnan(value) else int(value), node["threshold"]
    if code is not None and node["table"] == BY_SET and code < 53:
        return bool(int(threshold) >> code & 1)
    if code is not None and node["table"] == BY_HASH:
        bits = int(threshold) ^ code
        for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B), (16, 1):
            bits = (bits ^ bits >> shift) * factor % 2**32
        return bool(bits & 1)
    scores = tables.table(node["table"]) if node["table"] > 0 else []
    if code is not None and code < len(scores) and scores[code] >= 0:
        return scores[code] <= threshold
    return bool(node["missing_left"])


def slow_leaves(trees, X):
    """Each row's leaf in each tree (rows, trees), counted from the start of all nodes."""
    X, roots = X.astype(float), trees.offsets[:-1]
    at = np.tile(roots, (len(X), 1))
    while ((nodes := trees.nodes[at])["left"] >= 0).any():
        values = np.take_along_axis(X, np.maximum(nodes["feature"], 0), axis=1)
        is_left = goes_left(nodes, values)
        for cell in zip(*np.nonzero(nodes["table"]), strict=True):
            is_left[cell] = level_goes_left(nodes[cell], trees.tables, values[cell])
        children = roots + np.where(is_left, nodes["left"], nodes["right"])
        at = np.where(nodes["left"] >= 0, children, at)
    return at


def slow_median(predictions, weights):
    """The smallest of each row's predictions whose cumulative weight reaches half."""
    order = np.argsort(predictions, axis=1, kind="stable")
    reached = np.cumsum(weights[order], axis=1)
    rows = np.arange(len(predictions))
    return predictions[rows, order[rows, (reached >= 0.5 * reached[:, -1:]).argmax(axis=1)]]
