"""AdaBoost for classes: SAMME and SAMME.R."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import has_fit_parameter

from cyboost._data.training_set import TrainingSet
from cyboost._estimators.base import count_threads, derived
from cyboost._estimators.base_adaboost import BaseAdaBoost, Problem
from cyboost._estimators.base_estimators import default_estimator
from cyboost._estimators.boosting_parameters import ADABOOST
from cyboost._estimators.parameters import NONE, Parameter, Seed, instances, numbers, options
from cyboost._estimators.staged_model import Answers
from cyboost._model.links import VoteLink
from cyboost._model.server import Finish, Server
from cyboost._model.tree_model import TreeModel
from cyboost._model.votes import Voting
from cyboost._training.adaboost.algorithms import (
    LiteralSamme,
    RealSamme,
    Samme,
    last_stage,
    running_sums,
)
from cyboost._training.adaboost.learners import external_outputs
from cyboost._training.adaboost.rounds import AdaBoost, Round
from cyboost._training.adaboost.scores import HeldOutLoss, accuracy
from cyboost._training.adaboost.vote_scale import Run, choose_scale
from cyboost._training.boosting.early_stopping import Score
from cyboost._training.boosting.hold_out import choose_held_out, read_unseen, split
from cyboost._training.class_weights import apply_factors, check_total, class_factors, class_totals
from cyboost._types import Floats

# A pilot fit holds out this fraction of the rows, if there are enough to learn from.
PILOT_FRACTION = 0.4
MIN_ROWS_FOR_PILOT = 45


class AdaBoostClassifier(ClassifierMixin, BaseAdaBoost):
    """AdaBoost for any number of classes: each round attends to the mistakes of those before it.

    The default base estimator is a tree of depth 1 and least Gini impurity, as in scikit-learn.
    `AdaBoostClassifier(DecisionStump())` is the algorithm of the textbooks. The manual has more in
    docs/adaboost.md.

    Parameters
    ----------
    estimator : estimator or None, default=None
        The classifier to boost. None is a tree of depth 1. cyboost's trees and scikit-learn's plain
        ones are grown by cyboost. Anything else is cloned and fitted as given, and must take
        `sample_weight`.
    n_estimators : int, default=50
        The most rounds to run.
    learning_rate : float, default=1.0
        A factor on each round's step. Small ones need more rounds, and those above 1 can diverge.
    random_state : int or RandomState or None, default=None
        The source of every random choice. An int gives the same model on every run, and None draws
        from NumPy's global generator.
    n_jobs : int or None, default=None
        The number of threads, counted as in joblib: None is 1 outside a `joblib.parallel_config`,
        -1 is every core and -2 all but one. The results do not depend on it.
    algorithm : {'SAMME', 'SAMME.R'}, default='SAMME'
        In 'SAMME' a base estimator votes for one class. In 'SAMME.R', Real AdaBoost, it votes with
        the logarithms of its class probabilities, which often needs fewer rounds.
    probability : {'scaled', 'sklearn'}, default='scaled'
        What `predict_proba` gives. 'scaled' is the softmax of the classes' summed votes, at the
        scale of least log loss on new rows, which may cost a second, smaller fit. 'sklearn' is
        scikit-learn's numbers, which stay close to 1 / n_classes. It can be changed without a
        refit.
    class_weight : dict or 'balanced' or None, default=None
        Factors for the rows' first weights, as `{label: factor}`. 'balanced' gives every class the
        same total weight.
    min_weight_fraction_leaf : float, default=0.0
        The least fraction of the weight on either side of the default base estimator's split, up to
        0.5. Under a steep `class_weight`, it keeps a few light rows from claiming a region.
    early_stopping : bool, default=False
        Whether to score held-out rows after each round, stop when the score no longer rises, and
        keep the rounds up to the best one.
    validation_fraction : float, default=0.1
        The fraction of the rows that early stopping holds out, unless `fit` is given `X_val`.
    scoring : str or callable or None, default='loss'
        What early stopping watches. 'loss' is the log loss at the best scale of the probabilities,
        and None is accuracy. It may also be a scikit-learn scorer, its name, or any
        `scorer(estimator, X, y)`. For 'f1' and its like, the positive class is the label 1. If
        there is none, it is a class with under a third of the rows, or else `classes_[1]`.
    n_iter_no_change : int or 'auto', default='auto'
        How many rounds early stopping waits for a better score. 'auto' is 50, or half of the rounds
        up to the last gain if that is more.
    tol : float, default=1e-7
        By how much the held-out score must rise to count as better.
    warm_start : bool, default=False
        Whether `fit` keeps the rounds already run, and adds more up to `n_estimators`.
    verbose : int or bool, default=0
        If not 0, `fit` shows a progress bar.
    categorical_features : array-like of columns, 'from_dtype' or None, default='from_dtype'
        The columns that hold unordered categories, as names, indices or a boolean mask.
        'from_dtype' takes category columns, and text that spells no numbers or times. None takes
        none.
    native : bool, default=True
        If False, base estimators are always cloned and fitted, by default as scikit-learn's trees
        and at their speed. That is for audits against scikit-learn.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of `predict_proba`.
    n_classes_ : int
        The number of labels.
    estimators_ : sequence of estimators
        The fitted base estimators.
    estimator_ : estimator
        The unfitted base estimator that was repeated.
    estimator_weights_ : ndarray of shape (n_estimators,)
        Each base estimator's weight, and 0 for rounds that were not run or kept. It is read-only,
        but a new array can be assigned.
    estimator_errors_ : ndarray of shape (n_estimators,)
        Each base estimator's weighted error, and 1 for rounds that were not run or kept.
    n_estimators_ : int
        The number of base estimators.
    stop_reason_ : str
        Why there are no more: 'n_estimators', 'early_stopping', 'perfect_fit',
        'no_better_than_chance' or 'diverged'.
    validation_score_ : ndarray of shape (n_rounds_run,)
        With early stopping, the `scoring` of the held-out rows after each round that was run.
        Higher is better, so a loss is negated.
    feature_importances_ : ndarray of shape (n_features,)
        The base estimators' importances, if they have them, averaged by their weights.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names and all were strings.
    categories_ : list of ndarray or None
        For each feature its levels, or None if it is not categorical.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from cyboost import AdaBoostClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = AdaBoostClassifier(random_state=0).fit(X[:400], y[:400])
    >>> round(model.score(X[400:], y[400:]), 2)
    0.96
    """

    _parameters: ClassVar = {
        **ADABOOST,
        "algorithm": Parameter(options("SAMME", "SAMME.R")),
        "probability": Parameter(options("scaled", "sklearn")),
        "class_weight": Parameter(instances("a dict", dict), options("balanced"), NONE),
        "min_weight_fraction_leaf": Parameter(numbers("[0.0, 0.5]")),
    }
    _private_state = (*BaseAdaBoost._private_state, "_real", "_vote_scale")
    _real: bool  # fitted by SAMME.R
    _vote_scale: float  # the factor on the summed votes in 'scaled' probabilities
    classes_: NDArray[Any]
    n_classes_: int

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Seed = None,
        n_jobs: int | None = None,
        algorithm: str = "SAMME",
        probability: str = "scaled",
        class_weight: Any = None,
        min_weight_fraction_leaf: float = 0.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        scoring: str | Callable[..., float] | None = "loss",
        n_iter_no_change: int | str = "auto",
        tol: float = 1e-7,
        warm_start: bool = False,
        verbose: int = 0,
        categorical_features: ArrayLike | None = "from_dtype",
        native: bool = True,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.algorithm = algorithm
        self.probability = probability
        self.class_weight = class_weight
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.scoring = scoring
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.categorical_features = categorical_features
        self.native = native

    def _estimator_to_boost(self) -> Any:
        least = self.min_weight_fraction_leaf
        if self.estimator is None:
            return default_estimator(
                "DecisionTreeClassifier", self.native, max_depth=1, min_weight_fraction_leaf=least
            )
        if least:
            raise ValueError(
                "min_weight_fraction_leaf is for the default base estimator. Set it on "
                "`estimator` itself."
            )
        return self.estimator

    def _needs_proba(self) -> bool:
        return self.algorithm == "SAMME.R"

    def _check_template(self, template: Any) -> None:
        name = type(template).__name__
        if not has_fit_parameter(template, "sample_weight"):
            raise ValueError(f"{name} doesn't support sample_weight, so it cannot be boosted.")
        if self._needs_proba() and not hasattr(template, "predict_proba"):
            raise ValueError(f"algorithm='SAMME.R' needs predict_proba, which {name} lacks.")

    def _pose(
        self, template: Any, on_engine: bool, data: TrainingSet, validation: TrainingSet | None
    ) -> Problem:
        if self.class_weight is None:
            return Problem(template, on_engine, data, validation)
        assert data.target.classes is not None
        totals = class_totals(data.target, data.weights)
        (factors,) = class_factors(self.class_weight, data.target.classes, totals)
        factors = np.append(factors, 1)  # for code -1, a held-out label that training lacks

        def weigh(rows: TrainingSet) -> TrainingSet:
            weights = apply_factors([factors], rows.target, rows.weights)
            return replace(rows, weights=check_total(weights, self.class_weight))

        return Problem(template, on_engine, weigh(data), validation and weigh(validation))

    def _earlier_rounds(self, data: TrainingSet, template: Any, on_engine: bool) -> list[Round]:
        if self._real != self._needs_proba():
            raise ValueError("With warm_start=True, algorithm must stay as it was.")
        return super()._earlier_rounds(data, template, on_engine)

    def _choose_algorithm(self, data: TrainingSet, on_engine: bool) -> Samme:
        assert data.target.n_classes is not None
        kind = RealSamme if self._needs_proba() else Samme if on_engine else LiteralSamme
        return kind(data.target.values[:, 0], data.target.n_classes[0], float(self.learning_rate))

    def _voting_for(self, data: TrainingSet) -> Voting:
        assert data.target.n_classes is not None
        return Voting(data.target.n_classes[0], self._needs_proba())

    def _built_in_score(self, validation: TrainingSet) -> tuple[Score, float]:
        if self.scoring is None:
            return accuracy(validation, self._voting_for(validation)), 1.0
        return HeldOutLoss(validation), 1.0

    def _stage_answers(
        self, boosting: AdaBoost, validation: TrainingSet, stage: Floats
    ) -> tuple[Answers, Callable[[], dict[str, Any]]]:
        voting = self._voting_for(validation)
        total_weight = boosting.estimator_weights.sum() or 1.0

        @cache
        def scale() -> float:
            if self.probability == "sklearn":
                return voting.sklearn_scale(total_weight)
            return HeldOutLoss(validation).minimise(stage).scale

        answers = {
            "predict": lambda: voting.winners(stage),
            "decision_function": lambda: voting.decision(stage, total_weight),
            "predict_proba": lambda: voting.proba(stage, scale()),
            "predict_log_proba": lambda: voting.log_proba(stage, scale()),
        }
        return answers, lambda: self._own_state(validation, scale())

    def _own_state(self, data: TrainingSet, vote_scale: float) -> dict[str, Any]:
        assert data.target.classes is not None
        (classes,) = data.target.classes
        return {
            "classes_": classes,
            "n_classes_": len(classes),
            "_real": self._needs_proba(),
            "_vote_scale": vote_scale,
        }

    def _finish(self, boosting: AdaBoost, problem: Problem, given: TrainingSet) -> dict[str, Any]:
        data, voting = problem.data, self._voting_for(problem.data)
        if not boosting.estimator_weights.any():
            raise ValueError(
                "The first base estimator is worse than random, or no better than chance, so "
                "there is nothing to boost. Try a deeper estimator, and check that X varies."
            )
        if voting.n_classes == 1:
            return self._own_state(data, 1.0)
        run_pilot = partial(self._run_pilot, problem, given, len(boosting.estimators))
        return self._own_state(data, choose_scale(self._as_run(boosting, problem), run_pilot))

    def _as_run(self, boosting: AdaBoost, problem: Problem) -> Run:
        voting, n_threads = self._voting_for(problem.data), count_threads(self.n_jobs)
        return Run(boosting, problem.data, problem.validation, voting, n_threads)

    def _run_pilot(self, problem: Problem, given: TrainingSet, n_rounds: int) -> Run | None:
        """Boost again on part of the rows, with a seed of its own."""
        held = choose_held_out(given, PILOT_FRACTION, seed=0)
        if held.sum() < PILOT_FRACTION * MIN_ROWS_FOR_PILOT:
            return None
        try:
            pilot = self._pose(problem.template, problem.on_engine, *split(given, held))
            return self._as_run(self._boost(pilot, n_rounds, random_state=0), pilot)
        except ValueError:  # an external estimator or `class_weight` may need more rows
            return None

    def calibrate(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Set the scale of the probabilities to that of least log loss on rows new to the model.

        `predict` and `decision_function` stay as they are. `probability` becomes 'scaled'. The
        scale lasts until the next `fit` or `calibrate`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows that the fit did not see, like those that the model will predict.
        y : array-like of shape (n_samples,)
            Their labels. A row whose label is not in `classes_` is left out.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. `class_weight` does not apply.

        Returns
        -------
        self : estimator
            This model, calibrated.

        Examples
        --------
        >>> from sklearn.datasets import make_hastie_10_2
        >>> from cyboost import AdaBoostClassifier
        >>> X, y = make_hastie_10_2(3000, random_state=0)
        >>> model = AdaBoostClassifier(probability="sklearn").fit(X[:1000], y[:1000])
        >>> proba = model.calibrate(X[1000:2000], y[1000:2000]).predict_proba(X[2000:])
        >>> bool(abs(proba.max(axis=1).mean() - model.score(X[2000:], y[2000:])) < 0.03)
        True
        """
        sums = self._from_votes(X, lambda sums: sums)
        rows = read_unseen(sums, y, sample_weight, self._schema, [self.classes_])
        if rows.weights is not None and not rows.weights[rows.target.values[:, 0] >= 0].any():
            raise ValueError("sample_weight is 0 for every row whose label is in classes_.")
        if self.n_classes_ > 1:
            self._vote_scale = HeldOutLoss(rows).minimise(sums).scale
        self.probability = "scaled"
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "probability" and self.__sklearn_is_fitted__():  # it takes effect at once
            self._adopt(**self._fitted_state())

    @derived
    def _link(self) -> VoteLink:
        return self._link_at(self.estimator_weights_.sum())

    def _link_at(self, total_weight: float) -> VoteLink:
        """The link of the base estimators that have this much weight together."""
        total_weight = total_weight or 1.0  # the first ones may have been assigned none
        voting, scale = Voting(self.n_classes_, self._real), self._vote_scale
        if self.probability != "scaled":
            self._check_parameters()  # it may have been set since the fit
            scale = voting.sklearn_scale(total_weight)
        return VoteLink(voting, total_weight, scale)

    def _describe_model(self) -> TreeModel | None:
        if self._trees is None:
            return None
        parts = self._schema, self._trees, [self.classes_], self.estimator_weights_
        return TreeModel.vote_of(*parts, self._link)

    def _make_server(self) -> Server:
        model: Any = self._model
        return self._serve([model.leaf_sum])

    def _from_votes(self, X: Any, finish: Finish) -> NDArray[Any]:
        """Apply `finish` to each row's votes, summed over the base estimators."""
        if (server := self._server) is None:
            return finish(last_stage(self._staged_sums(X)))
        return server.predict(X, self.n_jobs, finish)

    def _staged_sums(self, X: Any) -> Iterator[Floats]:
        rows = self._rows(X)
        if (model := self._model) is not None:
            return model.leaf_sum.staged(rows)
        outputs = (external_outputs(m, rows, self.classes_, self._real) for m in self.estimators_)
        return running_sums(self._link.voting, outputs, self.estimator_weights_)

    def _stages(self, X: Any) -> Iterator[tuple[Floats, VoteLink]]:
        sums = self._staged_sums(X)
        return zip(sums, map(self._link_at, np.cumsum(self.estimator_weights_)), strict=False)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The class with the most weight behind it.
        """
        winners = self._link.voting.winners
        return self._from_votes(X, lambda sums: self.classes_.take(winners(sums)))

    def decision_function(self, X: Any) -> Floats:
        """Compute each class's score, which is higher for a likelier class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            The base estimators' weighted mean vote for each class, centred on 0. With two classes
            it is one number a row, positive for the second.
        """
        link = self._link
        return self._from_votes(X, lambda sums: link.voting.decision(sums, link.total_weight))

    def predict_proba(self, X: Any) -> Floats:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The softmax of the votes, scaled as `probability` says. A column for each of `classes_`.
        """
        link = self._link
        return self._from_votes(X, lambda sums: link.voting.proba(sums, link.scale))

    def predict_log_proba(self, X: Any) -> Floats:
        """Predict the natural logarithm of each class's probability.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        log_proba : ndarray of shape (n_samples, n_classes)
            The logarithm of `predict_proba`.
        """
        link = self._link
        return self._from_votes(X, lambda sums: link.voting.log_proba(sums, link.scale))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Predict the class of each row after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Yields
        ------
        labels : ndarray of shape (n_samples,)
            What `predict` would give, had boosting stopped there.
        """
        for sums in self._staged_sums(X):
            yield self.classes_[self._link.voting.winners(sums)]

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Compute each class's score after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Yields
        ------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            What `decision_function` would give, had boosting stopped there.
        """
        for sums, link in self._stages(X):
            yield link.voting.decision(sums, link.total_weight)

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Predict the probability of each class after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Yields
        ------
        proba : ndarray of shape (n_samples, n_classes)
            The probabilities from the rounds so far. If they are 'scaled', it is by the scale of
            the finished model.
        """
        for sums, link in self._stages(X):
            yield link.voting.proba(sums, link.scale)
