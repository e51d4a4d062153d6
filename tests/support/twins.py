"""Data on which cyboost promises scikit-learn's very trees, and the comparison of two trees."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csc_matrix


def make_data(layout="dense", *, classes=None, outputs=1, n_rows=300, seed=0):
    """Continuous, discrete and constant columns, and whole-number targets of 0 or more."""
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [
            rng.normal(size=(n_rows, 3)).round(3),
            rng.integers(-2, 3, (n_rows, 2)),
            rng.random(n_rows) < 0.1,
            np.zeros(n_rows),
        ]
    )
    if layout == "sparse":
        X[rng.random(X.shape) < 0.5] = 0
    signal = X @ rng.normal(size=(X.shape[1], outputs)) + rng.normal(size=(n_rows, outputs))
    if classes:
        y = np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))
    else:
        y = np.round(10 * (signal - signal.min()))
    if layout == "nan":
        X[:, ::2][rng.random(X[:, ::2].shape) < 0.15] = np.nan
    return csc_matrix(X) if layout == "sparse" else X, y.squeeze()


def skip_if_drawn_otherwise(twin, X):
    """Before 1.10, scikit-learn drew a random threshold before the way of missing values."""
    is_random = getattr(getattr(twin, "estimator", twin), "splitter", None) == "random"
    has_nan = isinstance(X, np.ndarray) and np.isnan(X).any()
    if sklearn.__version__.startswith("1.9.") and is_random and has_nan:
        pytest.skip("needs scikit-learn 1.10 or later")


def assert_same_tree(ours, theirs):
    ours, theirs = ours.tree_, theirs.tree_
    for name in ("children_left", "children_right", "feature", "threshold", "n_node_samples"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)
    splits = theirs.children_left != -1
    assert_array_equal(ours.missing_go_to_left[splits], theirs.missing_go_to_left[splits])
    assert_array_equal(ours.weighted_n_node_samples, theirs.weighted_n_node_samples)
    assert_array_equal(ours.value, theirs.value)
    assert_allclose(ours.impurity, theirs.impurity, rtol=1e-9, atol=1e-9)


def assert_same_forest(ours, theirs):
    for our_tree, their_tree in zip(ours.estimators_, theirs.estimators_, strict=True):
        assert our_tree.random_state == their_tree.random_state
        assert_same_tree(our_tree, their_tree)
