"""Each feature's share of the decrease in impurity."""

import numpy as np

from cyboost._model.paths import each_tree
from cyboost._model.trees import NO_CHILD, Trees
from cyboost._types import Floats, Nodes


def impurity_decreases(nodes: Nodes, n_features: int) -> Floats:
    """One tree's decrease by feature, per unit of weight."""
    split = nodes[nodes["left"] != NO_CHILD]
    with np.errstate(all="ignore"):
        mass = nodes["weight"] * nodes["impurity"]
        gains = mass[split["left"] * 0 + np.flatnonzero(nodes["left"] != NO_CHILD)]
        gains = gains - mass[split["left"]] - mass[split["right"]]
        return np.asarray(np.bincount(split["feature"], gains, n_features) / nodes["weight"][0])


def feature_importances(
    trees: Trees, n_features: int, tree_weights: Floats | None = None
) -> Floats:
    """The normalised, weighted mean of the trees' normalised decreases."""
    total = np.zeros(n_features)
    for tree, nodes in enumerate(each_tree(trees)):
        decreases = np.maximum(impurity_decreases(nodes, n_features), 0)
        if decreases.sum() > 0:
            weight = 1 if tree_weights is None else tree_weights[tree]
            total += weight * decreases / decreases.sum()
    return total / total.sum() if total.any() else total
