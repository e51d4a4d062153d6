"""Fitting a forest, and what classification and regression forests share."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix
from sklearn.utils.validation import check_is_fitted

from cyboost._data.checksum import checksum_rows
from cyboost._data.schema import Schema
from cyboost._data.targets import Classes, list_classes
from cyboost._data.training_set import TrainingSet
from cyboost._estimators import audit
from cyboost._estimators.averaging import Averaging, output_attributes
from cyboost._estimators.base import count_threads, derived, threads_for
from cyboost._estimators.base_tree import BaseTree
from cyboost._estimators.ensemble import Ensemble, LazyEstimators
from cyboost._estimators.parameters import (
    BOOLEAN,
    CALLABLE,
    CATEGORICAL_FEATURES,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    VERBOSE,
    Parameter,
    fractions,
    integers,
    is_integer,
)
from cyboost._estimators.progress import progress_bar
from cyboost._estimators.scorers import SCORER_NAME, is_scorer, scorer_as_metric
from cyboost._estimators.tree_rules import resolve_rules
from cyboost._model import paths
from cyboost._model.level_splits import hide_new_levels
from cyboost._model.packed_trees import AnyTrees
from cyboost._model.packing import join_forests, take_tree
from cyboost._model.serving import LeafFinder
from cyboost._training.backends import count_processes, grow_on_backend
from cyboost._training.forest import ForestPlan, grow_trees
from cyboost._training.nominal import count_levels
from cyboost._training.oob_score import score_out_of_bag
from cyboost._training.out_of_bag import OutOfBag
from cyboost._training.row_sampler import Bootstrap, sample_size
from cyboost._training.seeds import draw_seeds
from cyboost._types import Floats, Indices

Metric: TypeAlias = Callable[[Any, Any], float]

SAMPLES_UNKNOWN = (
    "The rows that this forest's trees drew are not known: it was merged, converted, fitted by "
    "cyboost.dask.fit, or fitted in parts on different rows."
)
FOREST = {
    "n_estimators": Parameter(integers(1, 2**31 - 1)),
    "bootstrap": Parameter(BOOLEAN),
    "oob_score": Parameter(BOOLEAN, SCORER_NAME, CALLABLE),
    "n_jobs": N_JOBS,
    "random_state": RANDOM_STATE,
    "verbose": VERBOSE,
    "warm_start": Parameter(BOOLEAN),
    "max_samples": Parameter(integers(1), fractions("(0.0, inf)"), NONE),
    "categorical_features": CATEGORICAL_FEATURES,
    "native": Parameter(BOOLEAN),
}


class BaseForest(Ensemble, Averaging):
    """A subclass names its kind of tree, and says how out-of-bag predictions are scored."""

    _tree_class: ClassVar[type[BaseTree]]
    _private_state = (*Averaging._private_state, "_seeds", "_bootstrap")
    _seeds: NDArray[np.int64]
    _bootstrap: Bootstrap | None  # None if no tree's rows are known
    estimator_: BaseTree

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The features, which may have missing values.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The labels or numbers to predict.
        sample_weight : array-like of shape (n_samples,), default=None
            How likely each row is to be drawn or, with `bootstrap=False`, how much it counts. A row
            of weight 0 is left out of the trees and of the out-of-bag score.
        groups : array-like of shape (n_samples,), default=None
            A label that rows share if they belong together, such as those of one patient. With
            `bootstrap=True` each tree then draws whole groups, so out-of-bag results and intervals
            speak of new groups.

        Returns
        -------
        self : estimator
            This estimator, fitted.
        """
        self._check_parameters_for_fit()
        data = self._read(X, y, sample_weight, self._earlier_schema(), groups=groups)
        plan = self._plan(self.estimator, data)
        trees, seeds = self._add_trees(data, partial(self._grow, plan))
        bootstrap = self._continue_bootstrap(replace(plan.bootstrap, checksum=checksum_rows(data)))
        n_threads = threads_for(data.X, self.n_jobs)
        out_of_bag = OutOfBag(trees, seeds, bootstrap, data, n_threads, plan.level_encoder())
        by_products = self._score_out_of_bag(out_of_bag) | self._learn_quantiles(out_of_bag)
        if by_products and bootstrap.first_tree:
            warnings.warn(
                "The earlier trees may have drawn from other rows, weights, groups or "
                "max_samples, so out-of-bag results rest on the "
                f"{len(out_of_bag.known_trees)} later trees alone.",
                stacklevel=2,
            )
        return self._become(trees, seeds, data.schema, data.target.classes, bootstrap, by_products)

    def _check_parameters_for_fit(self) -> None:
        self._check_parameters()

    def _earlier_schema(self) -> Schema | None:
        """The columns that a warm start must have, or None for a fresh start."""
        return self._schema if self.warm_start and self.__sklearn_is_fitted__() else None

    def _add_trees(
        self, data: TrainingSet, grow: Callable[[list[int]], AnyTrees]
    ) -> tuple[AnyTrees, NDArray[np.int64]]:
        """All the trees and their seeds: any that a warm start keeps, and then those of `grow`."""
        n_kept = 0 if self._earlier_schema() is None else self._count_kept_trees(data)
        if n_kept:
            kept = hide_new_levels(self._stored_trees, self._schema, data.schema)
        if n_kept == self.n_estimators:
            return kept, self._seeds
        # The kept trees' seeds are drawn too, so that two fits add up to the same forest as one.
        seeds = draw_seeds(self.random_state, self.n_estimators)[n_kept:]
        trees = grow(seeds.tolist())
        if n_kept:
            return join_forests([kept, trees]), np.concatenate([self._seeds, seeds])
        return trees, seeds

    def _continue_bootstrap(self, bootstrap: Bootstrap) -> Bootstrap:
        """This fit's bootstrap, saying from which tree on it holds."""
        if self._earlier_schema() is None:
            return bootstrap
        if self._bootstrap is not None and self._bootstrap.draws_like(bootstrap):
            return self._bootstrap
        return replace(bootstrap, first_tree=len(self._stored_trees))

    def _become(
        self,
        trees: AnyTrees,
        seeds: NDArray[np.int64],
        schema: Schema,
        classes: Classes | None,
        bootstrap: Bootstrap | None = None,
        others: dict[str, Any] | None = None,
    ) -> Self:
        """Be the forest of these trees, with the `others` as further fitted attributes."""
        state = {
            "estimator_": self.estimator,
            **output_attributes(trees, classes),
            **(others or {}),
        }
        return self._adopt(
            _schema=schema, _trees=trees, _seeds=seeds, _bootstrap=bootstrap, **state
        )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        # Both messages open with the words, misspelt name and all, that scikit-learn's tests match.
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError(
                "`max_sample` cannot be set if `bootstrap=False`. Either switch to "
                f"`bootstrap=True` or set `max_sample=None`. Got max_samples={self.max_samples!r}."
            )
        if not self.bootstrap and self.oob_score:
            raise ValueError(
                "Out of bag estimation only available if bootstrap=True: without it no tree "
                "leaves out a row. Set bootstrap=True or oob_score=False."
            )

    def _read(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        schema: Schema | None,
        learn_levels: bool = True,
        groups: Any = None,
    ) -> TrainingSet:
        data = self._read_training_set(
            X, y, sample_weight, self.categorical_features, schema, learn_levels, groups
        )
        if self.native:
            return data
        owner, listed = (
            type(self).__name__,
            audit.listed_categories(data, self.categorical_features),
        )
        if listed and learn_levels:
            data = audit.with_sklearn_codes(data, X, listed, owner, warm=schema is not None)
        return audit.as_float32(data, X, owner)

    @property
    def estimator(self) -> BaseTree:
        """An unfitted tree with the parameters that `fit` would give to every tree."""
        shared = self._parameters.keys() & self._tree_class._parameters.keys()
        own = {"random_state", "class_weight"}
        return self._tree_class(**{name: getattr(self, name) for name in shared - own})

    def _plan(self, template: BaseTree, data: TrainingSet) -> ForestPlan:
        n_rows = data.X.shape[0]
        weights = data.weights
        totals = (n_rows, n_rows) if weights is None else (weights.sum(), np.count_nonzero(weights))
        # Rows without weight add to the draws only where scikit-learn's trees are to be matched.
        n_draws = self._count_draws(n_rows if data.groups is None else int(totals[1]), *totals)
        bootstrap = Bootstrap(n_rows, n_draws, weights, groups=data.groups)
        rules = resolve_rules(template, data)
        if self.native or audit.listed_categories(data, self.categorical_features):
            n_levels = count_levels(data.schema)
        else:
            n_levels = None
        return ForestPlan(data.X, data.target, rules, bootstrap, n_levels, native=self.native)

    def _count_draws(self, n_rows: int, total_weight: float, n_weighty: int) -> int | None:
        """The size of each tree's sample, or None if every tree gets every row."""
        if not self.bootstrap:
            return None
        return sample_size(self.max_samples, n_rows, total_weight, n_weighty)

    def _grow(self, plan: ForestPlan, seeds: list[int]) -> AnyTrees:
        n_processes = count_processes(self.n_jobs)
        with progress_bar(self.verbose, len(seeds), "tree") as report:
            if n_processes > 1:
                return grow_on_backend(plan, seeds, n_processes, report)
            return grow_trees(plan, seeds, count_threads(self.n_jobs), report)

    def _count_kept_trees(self, data: TrainingSet) -> int:
        """The number of trees that a warm start keeps, if it can add to them from this data."""
        self._check_warm_start(data.target)
        n_kept = len(self._stored_trees)
        if self.n_estimators == n_kept:
            warnings.warn(
                "Warm-start fitting without increasing n_estimators does not fit new trees.",
                stacklevel=4,
            )
        return n_kept

    def _learn_quantiles(self, out_of_bag: OutOfBag) -> dict[str, Any]:
        """The fitted state behind a regressor's quantiles and intervals."""
        return {}

    def _score_out_of_bag(self, out_of_bag: OutOfBag) -> dict[str, Any]:
        if not self.oob_score:
            return {}
        means = out_of_bag.out_of_bag_means()
        attributes, predictions, metric = self._describe_out_of_bag(means)
        if not out_of_bag.known_trees:
            return {**attributes, "oob_score_": np.nan}
        target = out_of_bag.data.target
        if is_scorer(self.oob_score):
            metric, predictions = scorer_as_metric(self.oob_score, target), means
        elif callable(self.oob_score):
            metric = self.oob_score
        score = score_out_of_bag(
            *(metric, target, predictions, ~np.isnan(means[:, 0, 0])),
            *(out_of_bag.bootstrap, len(out_of_bag.known_trees)),
        )
        return {**attributes, "oob_score_": score}

    def _describe_out_of_bag(self, means: Floats) -> tuple[dict[str, Any], NDArray[Any], Metric]:
        """The public attribute, the (rows, outputs) predictions, and the default metric."""
        raise NotImplementedError

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to send down the trees.

        Returns
        -------
        leaves : ndarray of shape (n_samples, n_estimators)
            Node numbers, which index the arrays of that tree's `tree_`.
        """
        matrix = self._encode(X)
        return self._leaf_finder.find(matrix, threads_for(matrix, self.n_jobs)).T

    @derived
    def _leaf_finder(self) -> LeafFinder:
        return LeafFinder(self._stored_trees)

    def decision_path(self, X: Any) -> tuple[csr_matrix, NDArray[np.int64]]:
        """Find the nodes that each row passes.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to send down the trees.

        Returns
        -------
        indicator : sparse matrix of shape (n_samples, n_nodes)
            A 1 for each node passed, with the trees side by side.
        n_nodes_ptr : ndarray of shape (n_estimators + 1,)
            Tree i has the columns from `n_nodes_ptr[i]` up to `n_nodes_ptr[i + 1]`.
        """
        leaves = self.apply(X).T
        return paths.decision_path(self._stored_trees, leaves), self._stored_trees.offsets.copy()

    @property
    def estimators_samples_(self) -> list[Indices]:
        """For each tree, the rows that it drew. They are drawn again on each access."""
        check_is_fitted(self)
        if self._bootstrap is None or self._bootstrap.first_tree:
            raise AttributeError(f"estimators_samples_ is not available. {SAMPLES_UNKNOWN}")
        return [self._bootstrap.rows(seed) for seed in self._seeds.tolist()]

    def _list_estimators(self) -> LazyEstimators:
        trees = self._stored_trees
        state = self.estimator_, trees, self._seeds, self._bootstrap, self._schema, self._classes
        return LazyEstimators(len(trees), partial(_make_tree, *state))

    def _replace_estimators(self, estimators: list[Any]) -> None:
        """Become the forest of these trees. What described the old set of trees is dropped."""
        check_is_fitted(self)
        if not estimators:
            raise ValueError("estimators_ needs at least one tree, but was given none.")
        for position, tree in enumerate(estimators):
            if difference := self._find_difference(tree):
                raise ValueError(f"estimators_[{position}] cannot join this forest: {difference}.")
        all_own = all(tree._derived.get("bootstrap") is self._bootstrap for tree in estimators)
        trees = join_forests([tree._stored_trees for tree in estimators])
        seeds = [each.random_state if is_integer(each.random_state) else 0 for each in estimators]
        is_known = all_own and self._bootstrap is not None and not self._bootstrap.first_tree
        self._become(
            *(trees, np.array(seeds, np.int64), self._schema, self._classes),
            self._bootstrap if is_known else None,
            {"estimator_": self.estimator_},
        )

    def _find_difference(self, tree: Any) -> str | None:
        if not isinstance(tree, BaseTree) or not tree.__sklearn_is_fitted__():
            return f"{tree!r} is not a fitted cyboost tree (see cyboost.from_sklearn)"
        classes = getattr(tree, "_forest_classes", tree._classes)
        same_classes = list_classes(classes) == list_classes(self._classes)
        if tree.n_outputs_ != self.n_outputs_ or not same_classes:
            return "it predicts other outputs or classes"
        if tree._schema is not self._schema and not _same_encoding(tree._schema, self._schema):
            return (
                "it has other columns, or other levels in its categories_. A warm start can add "
                "trees on rows with new levels"
            )
        return None


def _make_tree(
    template: BaseTree,
    trees: AnyTrees,
    seeds: NDArray[np.int64],
    bootstrap: Bootstrap | None,
    schema: Schema,
    classes: Classes | None,
    index: int,
) -> BaseTree:
    # As in scikit-learn, a tree's labels are positions in the forest's classes_.
    codes = None if classes is None else [np.arange(float(len(labels))) for labels in classes]
    state = template._state_of(take_tree(trees, index), schema, codes)
    view = template._as_view(random_state=int(seeds[index]), _forest_classes=classes, **state)
    view._derived["bootstrap"] = bootstrap  # by which a forest knows its own trees again
    return view


def _same_encoding(first: Schema, second: Schema) -> bool:
    same_labels = first.labels == second.labels or None in (first.labels, second.labels)
    arrays = ((getattr(first, name), getattr(second, name)) for name in ("names", "wide"))
    return first.columns == second.columns and same_labels and all(starmap(np.array_equal, arrays))
