"""Each feature's fraction of the decrease in impurity."""

import numpy as np

from cyboost._kernels.inspect import impurity_importance
from cyboost._model.packed_trees import AnyTrees
from cyboost._model.paths import each_slice, each_tree
from cyboost._model.trees import NO_CHILD, Trees, runs
from cyboost._types import Floats, Nodes


def impurity_decreases(nodes: Nodes, n_features: int) -> Floats:
    """One tree's decrease by feature, per unit of weight."""
    decreases = np.zeros(n_features)
    impurity_importance.add_decreases(nodes, decreases)
    return decreases


def feature_importances(
    trees: AnyTrees, n_features: int, tree_weights: Floats | None = None
) -> Floats:
    """The normalised, weighted mean of the trees' normalised decreases.

    They sum to 1 if there is any split: where no split gains anything, each counts alike.
    """
    weights = np.ones(len(trees))
    if tree_weights is not None and (heaviest := tree_weights[: len(trees)].max()) > 0:
        weights = tree_weights[: len(trees)] / heaviest
    scratch = np.empty(np.diff(trees.offsets).max())
    importances = np.zeros(n_features)
    for first, last in runs(trees.offsets, trees.n_outputs * trees.n_classes):
        run = trees.slice(first, last)
        values = np.ascontiguousarray(run.values).reshape(len(run.nodes), -1)
        impurity_importance.add_importances(
            run.nodes, values, run.offsets, weights[first:last], scratch, importances
        )
    if not importances.any():
        for run in each_slice(trees):
            features = run.nodes["feature"][run.nodes["left"] != NO_CHILD]
            importances += np.bincount(features, minlength=n_features)
    return importances / importances.sum() if importances.any() else importances


def pooled_importances(trees: Trees, n_features: int) -> Floats:
    """The trees' decreases, normalised after they are summed, so small corrections count less."""
    decreases = np.zeros(n_features)
    for nodes in each_tree(trees):
        impurity_importance.add_decreases(nodes, decreases)
    if 0 < (total := float(decreases.sum())) < np.inf:
        return decreases / total
    return feature_importances(trees, n_features)  # which needs no finite impurities
