"""Fitting a forest on partitions that never meet in one place."""

from typing import Any, TypeVar

import dask
from distributed import Client, get_client, wait
from sklearn.base import is_classifier

from cyboost._estimators.base_boosting import BaseBoosting
from cyboost._estimators.base_forest import BaseForest
from cyboost._estimators.progress import progress_bar
from cyboost._estimators.tree_rules import resolve_rules
from cyboost._model.packed_trees import AnyTrees
from cyboost._model.packing import collect_forest
from cyboost._training.forest import reported
from cyboost.dask._memory import Capacity, Footprint, plan_passes
from cyboost.dask._partitions import align_columns, as_row_blocks, split_rows
from cyboost.dask._sampling import Recipe, plan_draws, plan_trees
from cyboost.dask._sources import as_sources
from cyboost.dask._survey import Population, survey

Forest = TypeVar("Forest", bound=BaseForest)

# The one value of each that works out of core, and why no other does.
_REQUIRED = {
    "oob_score": (False, "it keeps a prediction for every row. Score on held-out rows instead"),
    "quantiles": (False, "it keeps the target of every row. Fit on a sample in memory instead"),
    "native": (True, "scikit-learn's trees need all the rows. Audit on a sample in memory instead"),
}


def fit(
    forest: Forest, X: Any, y: Any, sample_weight: Any = None, *, groups: None = None
) -> Forest:
    """Fit a forest on data that is too large for any one worker.

    Each tree draws `max_samples` rows from all the partitions, as it would in memory, and only
    those rows travel. The result does not depend on the workers, nor on one of them dying. The
    work runs on the current `distributed.Client`, or without one on this machine's threads.
    The manual has more in docs/dask.md.

    Parameters
    ----------
    forest : random forest or extra trees
        It is fitted in place. `oob_score`, `quantiles` and `native=False` are refused.
    X : Dask array or data frame of shape (n_samples, n_features)
        The features. They are read several times, and must be the same each time.
    y : Dask array, series or data frame, or array-like of shape (n_samples,)
        The labels or numbers to predict, with a column for each output if there are several. Rows
        are matched with X's by position.
    sample_weight : Dask array or series, or array-like of shape (n_samples,), default=None
        How likely each row is to be drawn or, with `bootstrap=False`, how much it counts.
    groups : None, default=None
        Any other value is refused: only `forest.fit` draws whole groups.

    Returns
    -------
    forest : random forest or extra trees
        The same object: an ordinary fitted forest, which needs no Dask to predict or to be saved.

    Raises
    ------
    ValueError
        Before any tree is grown, if a tree's sample cannot fit a worker. The message gives a
        `max_samples` that would.

    Examples
    --------
    >>> import dask.array as da
    >>> import cyboost
    >>> X = da.arange(1000, chunks=100)[:, None]
    >>> forest = cyboost.RandomForestClassifier(10, max_samples=50, random_state=0)
    >>> cyboost.dask.fit(forest, X, X[:, 0] // 500).predict([[100], [900]]).tolist()
    [0, 1]
    """
    _check_forest(forest)
    if groups is not None:
        raise ValueError(
            "cyboost.dask.fit cannot honour groups: each partition draws its rows apart from the "
            "others. Use forest.fit on a sample of whole groups in memory instead."
        )
    schema = forest._earlier_schema()
    class_weight = getattr(forest, "class_weight", None)
    balance_each_tree = class_weight == "balanced_subsample" and forest.bootstrap
    if schema is not None:
        X = align_columns(forest, as_row_blocks(X), exactly=True)
    population = survey(
        as_sources(split_rows(X, y, sample_weight)),
        classification=is_classifier(forest),
        weighted=sample_weight is not None,
        class_weight=None if balance_each_tree else class_weight,
        categorical_features=forest.categorical_features,
        schema=schema,
    )
    outline = population.outline()
    rules = resolve_rules(forest.estimator, outline)
    total_weight = sum(population.weights or population.lengths)
    n_draws = forest._count_draws(population.n_rows, total_weight, population.n_weighty)
    recipe = Recipe(population.reader, rules, balance_each_tree, n_draws, type(forest).__name__)

    def grow(seeds: list[int]) -> AnyTrees:
        client = _current_client()
        passes = plan_passes(seeds, n_draws, Footprint(population, rules), Capacity.of(client))
        parts = (part for each in passes for part in _run_pass(client, population, recipe, each))
        with progress_bar(forest.verbose, len(seeds), "tree") as report:
            return collect_forest(reported(parts, report), len(seeds))

    trees, seeds = forest._add_trees(outline, grow)
    return forest._become(trees, seeds, outline.schema, outline.target.classes)


def _check_forest(forest: Any) -> None:
    name = type(forest).__name__
    if isinstance(forest, BaseBoosting):
        raise TypeError(
            f"cyboost.dask.fit cannot fit {name}: boosting's rounds are sequential, each on the "
            "errors of the last. Fit it in memory, on a sample if need be, and use "
            "cyboost.dask.predict."
        )
    if not isinstance(forest, BaseForest):
        raise TypeError(
            f"forest must be one of cyboost's random forests or extra trees, but is a "
            f"{type(forest).__module__.partition('.')[0]} {name}."
        )
    forest._check_parameters_for_fit()
    for parameter, (required, reason) in _REQUIRED.items():
        if (value := getattr(forest, parameter, required)) != required:
            raise ValueError(f"cyboost.dask.fit cannot honour {parameter}={value!r}: {reason}.")


def _current_client() -> Client | None:
    try:
        return get_client()
    except ValueError:
        return None


def _run_pass(
    client: Client | None, population: Population, recipe: Recipe, batches: list[list[int]]
) -> tuple[AnyTrees, ...]:
    draws = None
    if recipe.n_draws is not None:
        # First, or partitions would be read ahead, and pile up while they wait for their draws.
        lazy = plan_draws(population, recipe.n_draws, batches)
        draws = list(dask.persist(*lazy, optimize_graph=False))
        if client is not None:
            wait(draws)
    lazy = plan_trees(population, recipe, batches, draws)
    return tuple(dask.compute(*lazy, optimize_graph=False))
