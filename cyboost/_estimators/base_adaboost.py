"""What the two AdaBoost estimators share."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier
from sklearn.utils import Tags, get_tags

from cyboost._data.groups import read_groups
from cyboost._data.rows import take_rows_as_given
from cyboost._data.schema import Schema
from cyboost._data.targets import Target
from cyboost._data.training_set import TrainingSet
from cyboost._estimators import audit
from cyboost._estimators.base_boosting import BaseBoosting, validation_is_given, warn_of_seen_rows
from cyboost._estimators.base_estimators import (
    categorical_features_of,
    choose_template,
    engine_learner,
    is_plain_tree,
    read_as_given,
    rows_for,
)
from cyboost._estimators.ensemble import LazyEstimators
from cyboost._estimators.parameters import Seed
from cyboost._estimators.staged_model import Answers
from cyboost._model.importances import feature_importances
from cyboost._model.level_splits import hide_new_levels
from cyboost._model.trees import Trees
from cyboost._training.adaboost.algorithms import Algorithm
from cyboost._training.adaboost.learners import ExternalLearner
from cyboost._training.adaboost.rounds import AdaBoost, Round
from cyboost._training.adaboost.row_weights import RowWeights
from cyboost._training.boosting.early_stopping import EarlyStopping, Score
from cyboost._training.boosting.hold_out import read_validation, split
from cyboost._training.seeds import generator_of
from cyboost._types import Floats


class Problem(NamedTuple):
    """What one run of boosting works on."""

    template: Any  # the unfitted base estimator
    on_engine: bool
    data: TrainingSet  # with the first round's weights
    validation: TrainingSet | None


class BaseAdaBoost(BaseBoosting):
    """The base estimators are `_trees`, grown by the engine, or else those in `_external`."""

    _private_state: ClassVar[tuple[str, ...]] = ("_schema", "_trees", "_external", "_seeds")
    _trees: Trees | None
    _external: list[Any] | None
    _seeds: NDArray[np.int64]  # (base estimators, seeds that each took)
    estimator_weights_: Floats
    estimator_errors_: Floats

    def _estimator_to_boost(self) -> Any:
        raise NotImplementedError

    def _choose_algorithm(self, data: TrainingSet, on_engine: bool) -> Algorithm:
        raise NotImplementedError

    def _needs_proba(self) -> bool:
        """Whether base estimators vote with class probabilities, and not with one class."""
        return False

    def _check_template(self, template: Any) -> None:
        """Refuse a base estimator that does not suit the algorithm."""

    def _pose(
        self, template: Any, on_engine: bool, data: TrainingSet, validation: TrainingSet | None
    ) -> Problem:
        """The problem on these rows, which have only their `sample_weight` so far."""
        return Problem(template, on_engine, data, validation)

    def _built_in_score(self, validation: TrainingSet) -> tuple[Score, float]:
        """The score for a `scoring` of "loss" or None, and its unit."""
        raise NotImplementedError

    def _stage_answers(
        self, boosting: AdaBoost, validation: TrainingSet, stage: Floats
    ) -> tuple[Answers, Callable[[], dict[str, Any]]]:
        """What each method gives for the held-out rows so far, and the subclass's state by then."""
        raise NotImplementedError

    def _finish(self, boosting: AdaBoost, problem: Problem, given: TrainingSet) -> dict[str, Any]:
        """The fitted state that is particular to the subclass. `given` is what `fit` read."""
        return {}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Fit base estimators one after another, each under weights that stress the errors so far.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The features, which may have missing values.
        y : array-like of shape (n_samples,)
            The labels or numbers to predict.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the first round. A row of weight 0 is left out.
        groups : array-like of shape (n_samples,), default=None
            A label that rows share if they belong together, such as those of one patient. The rows
            that are held out, and the folds that score a category, keep groups whole.
        X_val : array-like, sparse matrix or data frame of shape (n_val, n_features), default=None
            Rows to stop early on, in place of a fraction of X. Giving them turns early stopping on.
        y_val : array-like of shape (n_val,), default=None
            Their labels or numbers, which `X_val` needs.
        sample_weight_val : array-like of shape (n_val,), default=None
            How much each of them counts.

        Returns
        -------
        self : estimator
            This estimator, fitted.
        """
        self._check_parameters()
        template, on_engine = choose_template(self._estimator_to_boost(), self)
        resumes = self.warm_start and self.__sklearn_is_fitted__()
        data = self._read(X, y, sample_weight, groups, template, self._schema if resumes else None)
        self._check_template(template)
        earlier = self._earlier_rounds(data, template, on_engine) if resumes else []
        training, validation, held = data, None, None
        if validation_is_given(X_val, y_val, sample_weight_val):
            rows = rows_for(template, X_val, data.schema, self)
            validation = read_validation(rows, y_val, sample_weight_val, data)
            y_val = np.ravel(y_val)
        elif self.early_stopping:
            held = self._choose_validation_rows(data)
            training, validation = split(data, held)
            if not self._scoring_is_built_in():
                X_val, y_val = take_rows_as_given(X, np.flatnonzero(held)), np.ravel(y)[held]
        problem = self._pose(template, on_engine, training, validation)
        stop = partial(self._early_stopping, problem, data.target, X_val, y_val)
        boosting = self._boost(problem, self.n_estimators, self.random_state, earlier, stop)
        self._warn_if_diverged(boosting)
        if held is not None and boosting.rows_changed:
            warn_of_seen_rows()
            problem = problem._replace(validation=None)  # they cannot judge the probabilities
        state = self._state_after(boosting, problem)
        return self._adopt(**state, **self._finish(boosting, problem, data))

    def _boost(
        self,
        problem: Problem,
        n_rounds: int,
        random_state: Seed,
        earlier: Sequence[Round] = (),
        stop: Callable[[AdaBoost], EarlyStopping | None] = lambda _: None,
    ) -> AdaBoost:
        template, on_engine, data, _ = problem
        weights = RowWeights(data.weights, data.X.shape[0])
        with self._workers_and_progress(n_rounds) as (workers, advance):
            if on_engine:
                learner = engine_learner(template, data, weights, workers, self._needs_proba())
            else:
                learner = ExternalLearner(data, template, self._needs_proba())
            algorithm = self._choose_algorithm(data, on_engine)
            boosting = AdaBoost(learner, algorithm, weights, n_rounds, earlier)
            boosting.run(generator_of(random_state), advance, stop(boosting))
        return boosting

    def _state_after(self, boosting: AdaBoost, problem: Problem) -> dict[str, Any]:
        """The fitted state of the rounds so far, apart from the subclass's own."""
        return {
            "_schema": problem.data.schema,
            "_trees": boosting.join_trees() if problem.on_engine else None,
            "_external": None if problem.on_engine else list(boosting.estimators),
            "_seeds": np.array(boosting.seeds, np.int64),
            "estimator_": problem.template,
            "estimator_weights_": boosting.estimator_weights.copy(),
            "estimator_errors_": boosting.errors.copy(),
            **self._outcome_of(boosting),
        }

    def _read(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, template: Any, schema: Schema | None
    ) -> TrainingSet:
        if not is_plain_tree(template):
            if schema is not None:
                X = rows_for(template, X, schema, self, exactly=True)
            data = read_as_given(X, y, sample_weight, classification=is_classifier(self))
            groups = read_groups(groups, data.X.shape[0], data.weights)
            return replace(data, schema=schema or data.schema, groups=groups)
        categorical_features = self.categorical_features
        if isinstance(categorical_features, str):  # the default yields to the estimator's choice
            categorical_features = categorical_features_of(self.estimator)
        data = self._read_training_set(
            X, y, sample_weight, categorical_features, schema, groups=groups
        )
        if not self.native and (listed := audit.listed_categories(data, categorical_features)):
            data = audit.with_sklearn_codes(
                data, X, listed, type(self).__name__, schema is not None
            )
            template.set_params(categorical_features=listed)
        return data

    def _earlier_rounds(self, data: TrainingSet, template: Any, on_engine: bool) -> list[Round]:
        """What a warm start goes on from."""
        self._check_warm_start(data.target)
        trees = self._trees and hide_new_levels(self._trees, self._schema, data.schema)
        if type(template) is not type(self.estimator_) or on_engine != (trees is not None):
            raise ValueError(
                "With warm_start=True, the base estimators must stay "
                f"{type(self.estimator_).__name__}s, grown in the same way. Set warm_start=False "
                "to change estimator or native."
            )
        estimators: Any = self._external if trees is None else map(trees.only, range(len(trees)))
        records = estimators, self._seeds.tolist(), self.estimator_weights_, self.estimator_errors_
        return [Round(*record) for record in zip(*records, strict=False)]

    def _scoring_is_built_in(self) -> bool:
        return self.scoring is None or self.scoring == "loss"

    def _early_stopping(
        self, problem: Problem, target: Target, X_val: Any, y_val: Any, boosting: AdaBoost
    ) -> EarlyStopping | None:
        """X_val and y_val are the held-out rows as the user gave them, for a scorer."""
        if (validation := problem.validation) is None:
            return None
        patience = None if self.n_iter_no_change == "auto" else self.n_iter_no_change
        if self._scoring_is_built_in():
            score, unit = self._built_in_score(validation)
            return EarlyStopping(validation.X, score, patience, self.tol, unit)

        def describe(stage: Floats) -> tuple[Answers, Callable[[], dict[str, Any]]]:
            answers, own_state = self._stage_answers(boosting, validation, stage)
            return answers, lambda: self._state_after(boosting, problem) | own_state()

        score = self._scorer_score(target, validation, X_val, y_val, describe)
        return EarlyStopping(validation.X, score, patience, self.tol)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "n_estimators_":
            raise AttributeError(
                "n_estimators_ counts the base estimators, and cannot be assigned. To leave some "
                "out, assign estimator_weights_ with 0 for them."
            )
        if name == "estimator_weights_":
            value = self._read_estimator_weights(value)
        super().__setattr__(name, value)

    def _read_estimator_weights(self, given: ArrayLike) -> Floats:
        self._fitted_schema()
        weights, n_estimators = np.array(given, np.float64), self.n_estimators_
        if (
            weights.shape != self.estimator_weights_.shape
            or not (np.isfinite(weights) & (weights >= 0)).all()
            or not weights[:n_estimators].any()
            or weights[n_estimators:].any()
        ):
            raise ValueError(
                f"estimator_weights_ must be {len(self.estimator_weights_)} finite numbers of 0 "
                f"or more: not all 0 for the {n_estimators} base estimators, and 0 after them."
            )
        return weights

    def _warn_if_diverged(self, boosting: AdaBoost) -> None:
        advice = f"learning_rate={self.learning_rate} is too high: try 1 or less."
        if boosting.stop_reason == "diverged":
            warnings.warn(
                "Sample weights have reached infinite values after round "
                f"{len(boosting.estimators)}, where boosting stopped. {advice}",
                stacklevel=3,
            )
        elif self.learning_rate > 1 and boosting.divergence > 1e-6:
            warnings.warn(
                f"Boosting diverged: its training loss is higher than with no model. {advice}",
                stacklevel=3,
            )

    def _list_estimators(self) -> LazyEstimators:
        trees, seeds, schema, template = self._trees, self._seeds, self._schema, self.estimator_
        if trees is None:
            assert self._external is not None
            return LazyEstimators(len(self._external), self._external.__getitem__)
        classes = self._classes

        def make(index: int) -> Any:
            state = template._state_of(trees.only(index), schema, classes)
            if seeds.size:
                state["random_state"] = int(seeds[index, 0])
            return template._as_view(**state)

        return LazyEstimators(len(trees), make)

    def _rows(self, X: Any) -> Any:
        """Rows to predict, as the base estimators take them."""
        schema = self._fitted_schema()
        if self._trees is not None:
            return schema.encode(X, type(self).__name__)
        return rows_for(self.estimator_, X, schema, self)

    @property
    def feature_importances_(self) -> Floats:
        """The base estimators' feature importances, averaged by their weights."""
        n_features = self.n_features_in_
        weights = self.estimator_weights_[: self.n_estimators_]
        if not weights.any():  # a lone base estimator that was no better than chance
            weights = np.ones(len(weights))
        if self._trees is not None:
            return feature_importances(self._trees, n_features, weights)
        if not hasattr(self.estimators_[0], "feature_importances_"):
            raise AttributeError(
                f"The base estimators are {type(self.estimator_).__name__}s, which have no "
                "feature_importances_. Use sklearn.inspection.permutation_importance."
            )
        total: Floats = weights @ [
            base_estimator.feature_importances_ for base_estimator in self.estimators_
        ]
        return total / total.sum() if total.any() else total

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags
