"""Shapley values of a sum of trees.

Threads divide the rows, and the trees come in runs that the model alone decides. So a row's values
have the same bits in any batch and on any number of threads.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import beta, roots_legendre

from cyboost._data.sparse import for_scipy, set_index_dtypes
from cyboost._kernels.inspect import background_shap, tree_shap
from cyboost._model.paths import STEPS_PER_THREAD, each_run
from cyboost._model.sparse_values import NodeValues
from cyboost._model.trees import NO_CHILD, Trees
from cyboost._threads import Workers
from cyboost._types import Floats, Indices, Matrix


@dataclass(frozen=True, eq=False)
class Run:
    """Some consecutive trees, and what the kernels size their memory by."""

    trees: Trees
    values: Floats  # (nodes, width)
    features: Indices  # those that are split on, in ascending order
    depth: int  # of the deepest tree
    n_slots: Indices  # by tree: the most features on one path


def _runs(trees: Trees, leaf_values: NodeValues, n_features: int) -> Iterator[Run]:
    for part, values in each_run(trees, leaf_values):
        used = np.bincount(part.nodes["feature"][part.nodes["left"] != NO_CHILD])
        depths, n_slots = tree_shap.measure_trees(part, n_features)
        yield Run(part, values, np.flatnonzero(used).astype(np.int32), int(depths.max()), n_slots)


@lru_cache(maxsize=64)
def _quadrature(n_points: int) -> Floats:
    """A rule, as `Explainer` takes it, that integrates any polynomial of degree < 2 * n_points."""
    points, weights = roots_legendre(n_points)
    return np.array([(points + 1) / 2, weights / 2, 2 / (points - 1)])


def _rules_for(run: Run) -> Floats:
    """At [n], the rule of n points, if a tree of the run needs it."""
    counts = set(((run.n_slots + 1) // 2).tolist()) - {0}
    rules = np.zeros((max(counts) + 1, 3, max(counts)))
    for n_points in counts:
        rules[n_points, :, :n_points] = _quadrature(n_points)
    return rules


def _shapley_weights(n_slots: int) -> Floats:
    """At [0, a, c] and at [1, c, a]: (a - 1)! c! / (a + c)!, or 0 if a is."""
    counts = np.arange(n_slots + 1.0)
    weights = np.where(counts > 0, beta(np.maximum(counts, 1), counts[:, None] + 1), 0)
    return np.array([weights.T, weights], order="C")


def shapley_values(
    trees: Trees,
    leaf_values: NodeValues,
    X: Matrix,
    n_threads: int = 1,
    background: Matrix | None = None,
    out: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Split the sum of `leaf_values` (nodes, width) into contributions and an expected value.

    Their shapes are (rows, features, width) and (width,). The first are added to `out`, if it is
    given. With a second axis of features, it gets interaction values, which take no background.
    """
    n_rows, n_features = X.shape
    values = np.zeros((n_rows, n_features, leaf_values.shape[1])) if out is None else out
    if background is not None:
        background = _by_column(background)

    def explain(start: int, stop: int) -> Floats:
        expected, size = np.zeros(leaf_values.shape[1]), stop - start
        for run in _runs(trees, leaf_values, n_features):
            if run.depth and background is not None:
                weights = _shapley_weights(run.n_slots.max())
                background_shap.BackgroundExplainer(run, weights, background, size).add_to(
                    values, X, start, stop, expected, workers.checkpoint
                )
            else:
                tree_shap.add_expectation(run.trees, run.values, expected)
                if run.depth:
                    explainer = tree_shap.Explainer(run, _rules_for(run), size, values.ndim == 4)
                    explainer.add_to(values, X, start, stop, workers.checkpoint)
            workers.checkpoint()
        return expected

    with Workers(min(n_threads, 1 + n_rows * len(trees.nodes) // STEPS_PER_THREAD)) as workers:
        return values, workers.map_slices(explain, n_rows)[0]


def _by_column(X: Matrix) -> Matrix:
    if isinstance(X, np.ndarray):
        return np.asfortranarray(X)
    return set_index_dtypes(for_scipy(X).tocsc())
