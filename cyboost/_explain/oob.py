"""Permutation importance on the rows that each tree of a forest left out."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from cyboost._data.checksum import checksum_rows
from cyboost._data.targets import Target
from cyboost._estimators.base import threads_for
from cyboost._estimators.base_forest import SAMPLES_UNKNOWN, BaseForest
from cyboost._estimators.parameters import Seed
from cyboost._kernels.inspect.permutation_importance import added_losses
from cyboost._threads import Workers
from cyboost._training.oob_score import find_unscored_class
from cyboost._training.row_sampler import Bootstrap
from cyboost._training.seeds import draw_seeds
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
        The rows that it was last fitted on, in the same order. Trees that an earlier warm fit
        grew on other rows are not used.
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
    check_is_fitted(forest)
    trees, seeds, bootstrap = forest._trees, forest._seeds.tolist(), forest._bootstrap
    if bootstrap is None or bootstrap.first_tree == len(trees):
        raise AttributeError(f"oob_importances is not available. {SAMPLES_UNKNOWN}")
    if bootstrap.n_draws is None:
        raise ValueError("oob_importances needs a forest that was fitted with bootstrap=True.")
    data = forest._read(X, y, None, forest._schema, learn_levels=False)
    if len(data.target.values) != bootstrap.n_rows:
        raise ValueError(
            f"oob_importances needs the {bootstrap.n_rows} rows that the forest was fitted on, "
            f"but X has {len(data.target.values)}."
        )
    forest._check_same_outputs(data.target, "For oob_importances")
    if bootstrap.checksum not in (None, checksum_rows(data)):
        raise ValueError(
            "oob_importances needs the rows that the forest was fitted on, in the same order, but "
            "X or y differs from those."
        )

    known = range(bootstrap.first_tree, len(trees))
    truth = data.target.values.astype(np.float64)
    weights = _restore_class_mix(data.target, bootstrap, seeds[known.start :])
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
            tree, predicted, data.X, truth, weights, rows, donors, are_classes, checkpoint
        )
        means: Floats = sums / weights[rows].sum()
        return means

    with Workers(threads_for(data.X, forest.n_jobs)) as workers:
        checkpoint = workers.checkpoint
        by_tree = [each for each in workers.map(measure, known) if each is not None]
    if not by_tree:
        raise ValueError("No tree left out a row. Fit more trees, or lower max_samples.")
    importances = np.column_stack(by_tree)
    return Bunch(
        importances=importances,
        importances_mean=importances.mean(axis=1),
        importances_std=importances.std(axis=1),
    )


def _restore_class_mix(target: Target, bootstrap: Bootstrap, seeds: list[int]) -> Floats:
    """The rows' weights, raised for classes that the trees left out less often than others."""
    if bootstrap.weights is None:
        return np.ones(bootstrap.n_rows)
    if target.classes is None:
        return bootstrap.weights
    n_times_out = np.zeros(bootstrap.n_rows)
    for seed in seeds:
        n_times_out[bootstrap.undrawn_rows(seed)] += 1
    if problem := find_unscored_class(target, n_times_out > 0, bootstrap, len(seeds)):
        raise ValueError(f"oob_importances has nothing to go on. {problem}")
    strata = target.number_combinations()
    weights = bootstrap.weights / bootstrap.weights.max()
    wanted, left_out = np.bincount(strata, weights), np.bincount(strata, weights * n_times_out)
    restored: Floats = weights * (wanted / np.where(left_out > 0, left_out, np.inf))[strata]
    return restored
