"""Permutation importance on the rows that each tree of a forest left out."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from cyboost._estimators.base import threads_for
from cyboost._estimators.base_forest import BaseForest
from cyboost._estimators.parameters import Seed
from cyboost._kernels.inspect.permutation_importance import added_losses
from cyboost._threads import Workers
from cyboost._training.bootstrap import draw_seeds
from cyboost._types import Floats


def oob_importances(forest: BaseForest, X: Any, y: Any, *, random_state: Seed = 0) -> Bunch:
    """How much worse each tree does on its out-of-bag rows when one feature is shuffled.

    The loss is the squared error of a regressor or the error rate of a classifier, weighted as
    the rows were in `fit`. Unlike `feature_importances_`, this gives nothing to a column of noise
    for having many values, and unlike `sklearn.inspection.permutation_importance` it needs no
    test set. It runs on the forest's `n_jobs` threads.

    Parameters
    ----------
    forest : random forest or extra trees
        Fitted with `bootstrap=True`.
    X, y : array-like
        The rows that it was fitted on, in the same order.
    random_state : int, RandomState or None, default=0
        The source of the shuffles.

    Returns
    -------
    result : Bunch
        `importances` has the rise in loss for each feature and tree, without any tree that left
        out no row. `importances_mean` and `importances_std` are its mean and standard deviation
        over the trees.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from cyboost import RandomForestRegressor, oob_importances
    >>> X, y = make_friedman1(500, 8, random_state=0)  # the last three columns are noise
    >>> forest = RandomForestRegressor(random_state=0).fit(X, y)
    >>> (oob_importances(forest, X, y).importances_mean > 0.5).tolist()
    [True, True, True, True, True, False, False, False]
    """
    if not isinstance(forest, BaseForest):
        raise TypeError(
            f"oob_importances needs a cyboost forest, but got {type(forest).__name__}. For other "
            "models, use sklearn.inspection.permutation_importance on a test set."
        )
    bootstrap = forest._known_bootstrap()
    if bootstrap.n_draws is None:
        raise ValueError("oob_importances needs a forest that was fitted with bootstrap=True.")
    data = forest._read(X, y, None, forest._schema)
    if len(data.target.values) != bootstrap.n_rows:
        raise ValueError(
            f"oob_importances needs the {bootstrap.n_rows} rows that the forest was fitted on, "
            f"but X has {len(data.target.values)}."
        )
    forest._check_same_outputs(data.target, "For oob_importances")

    trees, seeds = forest._trees, forest._seeds.tolist()
    matrix = data.schema.held_out(data.X, data.target, bootstrap.weights)
    truth = data.target.values.astype(np.float64)
    weights = np.ones(len(truth)) if bootstrap.weights is None else bootstrap.weights
    are_classes = data.target.classes is not None
    shuffle_seeds = draw_seeds(random_state, len(trees))

    def measure(index: int) -> Floats | None:
        tree, rows = trees.only(index), bootstrap.undrawn_rows(seeds[index])
        rows = rows[weights[rows] > 0]
        if not len(rows):
            return None
        donors = np.random.RandomState(shuffle_seeds[index]).permutation(rows)
        predicted = tree.values.argmax(axis=2) if are_classes else tree.values[:, :, 0]
        predicted = np.ascontiguousarray(predicted, np.float64)
        sums = added_losses(
            tree.nodes, predicted, matrix, truth, weights, rows, donors, are_classes, checkpoint
        )
        means: Floats = sums / weights[rows].sum()
        return means

    with Workers(threads_for(matrix, forest.n_jobs)) as workers:
        checkpoint = workers.checkpoint
        by_tree = [each for each in workers.map(measure, range(len(trees))) if each is not None]
    if not by_tree:
        raise ValueError("No tree left out a row. Fit more trees, or lower max_samples.")
    importances = np.column_stack(by_tree)
    return Bunch(
        importances=importances,
        importances_mean=importances.mean(axis=1),
        importances_std=importances.std(axis=1),
    )
