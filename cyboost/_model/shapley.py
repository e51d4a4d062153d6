"""Shapley values of a sum of trees.

Threads divide the rows, and the trees come in runs that the model alone decides. So a row's values
have the same bits in any batch and on any number of threads.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import beta, roots_legendre

from cyboost._data.sparse import for_scipy, set_index_dtypes
from cyboost._kernels.inspect import background_shap, tree_shap
from cyboost._model.paths import STEPS_PER_THREAD, each_run
from cyboost._model.sparse_values import NodeValues
from cyboost._model.trees import Trees
from cyboost._threads import Workers
from cyboost._types import Floats, Indices, Matrix

# Following pairs takes a call and a list of the background at each depth.
MAX_PAIR_DEPTH = 500
MAX_PAIR_BYTES = 1 << 28


@dataclass(frozen=True, eq=False)
class Run:
    """Some consecutive trees, and what the kernels size their memory by."""

    trees: Trees
    values: Floats  # (nodes, width)
    features: Indices  # those that are split on, in ascending order
    depth: int  # of the deepest tree
    n_slots: Indices  # by tree: no path has more features


def _runs(trees: Trees, leaf_values: NodeValues, n_features: int, exact: bool) -> Iterator[Run]:
    """To count `n_slots` exactly can take as long as to explain one row against a background."""
    for part, values in each_run(trees, leaf_values):
        depths, features = tree_shap.survey_trees(part, n_features)
        n_slots = np.minimum(depths, len(features))
        if exact:
            n_slots = tree_shap.count_path_features(part, n_features)
        yield Run(part, values, features, int(depths.max()), n_slots)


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


@lru_cache(maxsize=4)
def _shapley_weights(n_slots: int, n_others: int) -> Floats:
    """At [0, a, c] and at [1, c, a]: (a - 1)! c! / (a + c)!, or 0 if a is, in units of [0, 1, 0].

    They are rounded so that any sum of `n_others` is exact. The denominators divide the least
    common multiple of 1 to a + c, so with that in the unit the rounding hardly ever loses anything.
    """
    most, unit = 2**52 // n_others, 1
    for count in range(2, 41):
        if math.lcm(unit, count) > most:
            break
        unit = math.lcm(unit, count)
    unit *= most // unit
    counts = np.arange(n_slots + 1.0)
    weights = np.where(counts > 0, beta(np.maximum(counts, 1), counts[:, None] + 1), 0)
    weights = np.rint(weights * unit) / 2.0 ** (unit.bit_length() - 1)
    return np.array([weights.T, weights], order="C")


def _prefers_pairs(run: Run, n_rows: int, background: Matrix) -> NDArray[np.bool_]:
    """By tree: whether to follow pairs of rows, and not to count patterns. Only the time differs.

    A pair reaches a multiple of the square root of the nodes. The constants are measured.
    """
    n_others, step_cost = background.shape[0], 1 if isinstance(background, np.ndarray) else 2
    n_bytes = run.depth * n_others * (12 + int(run.n_slots.max()) // 8)
    fits = run.depth <= MAX_PAIR_DEPTH and n_bytes <= MAX_PAIR_BYTES
    n_nodes = np.diff(run.trees.offsets)
    spare = 60 + n_others + n_rows / 2 - 10 * math.ceil(n_rows / 32)  # for each node
    is_faster = step_cost * (n_rows + 4) * n_others < spare * np.sqrt(n_nodes)
    return np.asarray(fits & (n_nodes > 1) & is_faster)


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
        for run in _runs(trees, leaf_values, n_features, exact=background is None):
            if run.depth and background is not None:
                weights = _shapley_weights(run.n_slots.max(), background.shape[0])
                by_pairs = _prefers_pairs(run, size, background)
                background_shap.BackgroundExplainer(
                    run, weights, background, size, by_pairs
                ).add_to(values, X, start, stop, expected, workers.checkpoint)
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
