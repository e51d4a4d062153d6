"""Permutation importance on the rows that each tree of a forest left out."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from cyboost._data.checksum import checksum_rows
from cyboost._data.targets import Target
from cyboost._estimators.base import threads_for
from cyboost._estimators.base_forest import SAMPLES_UNKNOWN, BaseForest
from cyboost._estimators.parameters import Seed
from cyboost._estimators.scorers import SCORER_NAME, is_scorer, scorer_as_metric
from cyboost._kernels.inspect import permutation_importance, tree_shap
from cyboost._threads import Workers
from cyboost._training.oob_score import find_unscored_class, repeat_to_class_counts
from cyboost._training.out_of_bag import OutOfBag
from cyboost._training.row_sampler import Bootstrap
from cyboost._training.seeds import draw_seeds
from cyboost._types import Floats, Indices

N_PARTS = 20  # of the rows, each of which the jackknife leaves out in turn
BLOCK_ROWS = 1 << 14
MAX_CHANGES = 1 << 24  # predictions that are held at once, unless one feature has more
_NOTHING_OUT = "No tree left out a row. Fit more trees, or lower max_samples."


def oob_importances(
    forest: BaseForest, X: Any, y: Any, *, scoring: Any = None, random_state: Seed = 0
) -> Bunch:
    """Measure how much worse a forest does on out-of-bag rows when one feature is shuffled.

    Unlike `feature_importances_`, this gives nothing to a column of noise for having many values,
    and unlike `sklearn.inspection.permutation_importance` it needs no test set. Each tree shuffles
    among the rows that it left out. It runs on the forest's `n_jobs` threads.

    Parameters
    ----------
    forest : estimator
        A cyboost random forest or extra trees model, fitted with `bootstrap=True`.
    X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
        The rows that it was last fitted on, in the same order. Trees that an earlier warm start
        grew on other rows are not used.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The targets of those rows.
    scoring : str or callable, default=None
        None measures the rise in each tree's own squared error or error rate, weighted as the rows
        were in `fit`. The name of a scikit-learn scorer, or what `make_scorer` gives, measures the
        fall in that score of the whole forest's out-of-bag predictions, which `oob_score` would
        report. For a rare class, take "average_precision" or "roc_auc". The positive class is the
        label 1. If there is none, it is a class with under a third of the rows, or else
        `classes_[1]`.
    random_state : int, RandomState instance or None, default=0
        Controls the shuffles.

    Returns
    -------
    result : sklearn.utils.Bunch
        A dictionary whose keys are also attributes.

        - `importances_mean`: each feature's importance, of shape (n_features,).
        - `importances_se`: its standard error, by a jackknife over 20 parts of the rows or of their
          groups. It takes the trees as given, so a forest fitted on new rows varies more.
        - `importances`: a row for each feature, and a column for each tree that left out a row, or
          with `scoring` for each of those parts.
        - `importances_std`: the standard deviation over those columns.
        - `measure`: what the importances are, such as "fall in roc_auc".

    See Also
    --------
    plot.importances : Draw the result.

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
    is_object = is_scorer(scoring) and not isinstance(scoring, str)
    if not (scoring is None or is_object or SCORER_NAME.accepts(scoring)):
        raise ValueError(
            f"scoring must be None, a scorer or {SCORER_NAME.description}, but is {scoring!r}. "
            "sklearn.metrics.make_scorer turns a metric into a scorer."
        )
    check_is_fitted(forest)
    trees, bootstrap = forest._stored_trees, forest._bootstrap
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

    n_threads = threads_for(data.X, forest.n_jobs)
    out_of_bag = OutOfBag(trees, forest._seeds, bootstrap, data, n_threads, None)
    shuffles = _Shuffles(out_of_bag, draw_seeds(random_state, len(trees)))
    parts = _deal_parts(data.target, bootstrap)
    if scoring is None:
        importances, without_part = _rises_in_loss(shuffles, parts)
    else:
        metric = scorer_as_metric(scoring, data.target, "scoring")
        whole, without_part = _falls_in_score(shuffles, parts, metric)
    n_parts = without_part.shape[1]
    deviations = without_part.mean(axis=1, keepdims=True) - without_part
    if scoring is not None:  # what each part would have to show for the whole to come out as it did
        importances = whole[:, None] + (n_parts - 1) * deviations
    variances = (n_parts - 1) * np.mean(deviations**2, axis=1)
    return Bunch(
        importances=importances,
        importances_mean=importances.mean(axis=1),
        importances_std=importances.std(axis=1),
        importances_se=np.sqrt(variances) if n_parts > 1 else np.full(len(variances), np.nan),
        measure=_name_measure(scoring, data.target),
    )


def _name_measure(scoring: Any, target: Target) -> str:
    if scoring is None:
        return "rise in squared error" if target.classes is None else "rise in error rate"
    return "fall in " + re.sub(r"make_scorer\((\w+).*", r"\1", str(scoring), flags=re.DOTALL)


@dataclass(frozen=True, eq=False)
class _Shuffles:
    out_of_bag: OutOfBag
    seeds: NDArray[np.int64]  # by tree

    def rows(self, tree: int) -> Indices:
        bootstrap = self.out_of_bag.bootstrap
        rows = bootstrap.undrawn_rows(self.out_of_bag.seeds[tree])
        return rows[bootstrap.has_weight()[rows]]

    def diversions(
        self, index: int, rows: Indices, checkpoint: Callable[[], None]
    ) -> Iterator[Indices]:
        """In blocks: the row, feature, old leaf and new leaf, wherever a shuffle moves a row."""
        tree, X = self.out_of_bag.trees.only(index), self.out_of_bag.data.X
        donors = np.random.RandomState(self.seeds[index]).permutation(rows)
        max_features = tree_shap.count_path_features(tree, X.shape[1])[0]
        for start in range(0, len(rows), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            yield permutation_importance.find_diversions(
                tree, X, rows[block], donors[block], max_features, checkpoint
            )


def _deal_parts(target: Target, bootstrap: Bootstrap) -> NDArray[np.intp]:
    """Each row's part. A group stays whole; without groups, each class is dealt out evenly."""
    n_units = bootstrap.n_rows if bootstrap.groups is None else int(bootstrap.groups.max()) + 1
    order = np.random.RandomState(0).permutation(n_units)
    if bootstrap.groups is None and target.classes is not None:
        order = order[np.argsort(target.number_combinations()[order], kind="stable")]
    parts = np.argsort(order) % N_PARTS
    return parts if bootstrap.groups is None else parts[bootstrap.groups]


def _rises_in_loss(shuffles: _Shuffles, parts: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """By feature and tree, and their mean by feature and the part that is left out."""
    out_of_bag = shuffles.out_of_bag
    target, known = out_of_bag.data.target, out_of_bag.known_trees
    n_features, are_classes = out_of_bag.data.X.shape[1], target.classes is not None
    truth = target.values.astype(np.float64)
    weights = _restore_class_mix(target, out_of_bag.bootstrap, out_of_bag.seeds[known].tolist())

    def measure(index: int) -> tuple[Floats, NDArray[Any]]:
        """The weighted rises by feature and part, and the weight of each part."""
        values, rows = out_of_bag.trees.only(index).values, shuffles.rows(index)
        predicted = values.argmax(axis=2) if are_classes else values[:, :, 0]
        sums = np.zeros(n_features * N_PARTS)
        for row, feature, *leaves in shuffles.diversions(index, rows, workers.checkpoint):
            errors = predicted.take(leaves, axis=0) - truth.take(row, axis=0)
            old, new = (errors != 0 if are_classes else errors**2).mean(axis=2)
            cells = feature * np.intp(N_PARTS) + parts.take(row)
            sums += np.bincount(cells, weights.take(row) * (new - old), len(sums))
        return sums.reshape(-1, N_PARTS), np.bincount(parts[rows], weights[rows], N_PARTS)

    by_tree, sums, masses = [], np.zeros((n_features, N_PARTS)), np.zeros(N_PARTS)
    with Workers(out_of_bag.n_threads) as workers:
        for rises, mass in workers.map(measure, known):
            if total := mass.sum():
                by_tree.append(rises.sum(axis=1) / total)
                sums += rises / total
                masses += mass / total
    if not by_tree:
        raise ValueError(_NOTHING_OUT)
    sums, masses = sums[:, masses > 0], masses[masses > 0]
    if len(masses) > 1:
        sums = (sums.sum(axis=1, keepdims=True) - sums) / (masses.sum() - masses)
    return np.column_stack(by_tree), sums


def _falls_in_score(
    shuffles: _Shuffles, parts: NDArray[np.intp], metric: Callable[[Any, Floats], float]
) -> tuple[Floats, Floats]:
    """By feature, and by feature and the part that is left out."""
    out_of_bag = shuffles.out_of_bag
    target, bootstrap = out_of_bag.data.target, out_of_bag.bootstrap
    means = out_of_bag.out_of_bag_means()
    is_out, counted = ~np.isnan(means[:, 0, 0]), bootstrap.has_weight()
    if problem := find_unscored_class(target, is_out, bootstrap, len(out_of_bag.known_trees)):
        raise ValueError(f"oob_importances has nothing to go on. {problem}")
    if not len(rows := np.flatnonzero(is_out & counted)):
        raise ValueError(_NOTHING_OUT)
    if target.classes is not None:
        rows = repeat_to_class_counts(target, rows, counted)
    truth = target.values[:, 0] if target.values.shape[1] == 1 else target.values
    used = np.unique(parts[rows])
    subsets = [rows, *([rows[parts[rows] != part] for part in used] if len(used) > 1 else [rows])]

    def scores(predictions: Floats) -> Floats:
        if target.classes is not None:  # rounding errors would part rows that tie, or pass 0 or 1
            predictions = predictions.round(12)
        return np.array([metric(truth[subset], predictions[subset]) for subset in subsets])

    falls, before = np.zeros((out_of_bag.data.X.shape[1], len(subsets))), scores(means)
    for feature, changes in _changes_in_means(shuffles, means.shape):
        if changes.any():
            falls[feature] = before - scores(means + changes)
    return falls[:, 0], falls[:, 1:]


def _changes_in_means(shuffles: _Shuffles, shape: tuple[int, ...]) -> Iterator[tuple[int, Floats]]:
    """For each feature, what shuffling it does to the out-of-bag predictions."""
    out_of_bag = shuffles.out_of_bag
    n_features, step = out_of_bag.data.X.shape[1], MAX_CHANGES // int(np.prod(shape)) + 1

    def divert(index: int) -> tuple[int, Indices, list[Indices]]:
        rows = shuffles.rows(index)
        return index, rows, list(shuffles.diversions(index, rows, workers.checkpoint))

    for first in range(0, n_features, step):
        changes, n_trees = np.zeros((min(step, n_features - first), *shape)), np.zeros(shape[0])
        with Workers(out_of_bag.n_threads) as workers:
            for index, rows, blocks in workers.map(divert, out_of_bag.known_trees):
                values = out_of_bag.trees.only(index).values
                n_trees[rows] += 1
                for block in blocks:
                    row, feature, old, new = block[:, block[1] // step == first // step]
                    changes[feature - first, row] += values[new] - values[old]
        changes /= np.maximum(n_trees, 1)[:, None, None]
        yield from enumerate(changes, first)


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
