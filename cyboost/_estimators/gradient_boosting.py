"""Gradient boosting, for numbers and for classes."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from cyboost._data.training_set import TrainingSet
from cyboost._estimators.base_gradient_boosting import BaseGradientBoosting, Origin
from cyboost._estimators.boosting_parameters import GRADIENT_BOOSTING
from cyboost._estimators.parameters import NONE, Parameter, Seed, implementing, numbers, options
from cyboost._estimators.staged_model import Answers
from cyboost._training.gradient.losses import Loss
from cyboost._types import Floats


class GradientBoostingRegressor(RegressorMixin, BaseGradientBoosting):
    """Gradient boosting with exact splits: each round adds a tree that corrects the errors so far.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cyboost import GradientBoostingRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(GradientBoostingRegressor(random_state=0).fit(X, y).score(X, y), 1)
    0.8
    """

    _parameters: ClassVar = {
        **GRADIENT_BOOSTING,
        "loss": Parameter(
            "What the rounds lower. 'squared_error' predicts the mean, 'absolute_error' the "
            "median, and 'quantile' the quantile `alpha`. 'huber' is squared for small errors and "
            "absolute for large ones.",
            options("squared_error", "absolute_error", "huber", "quantile"),
        ),
        "alpha": Parameter(
            "The quantile to predict, or under 'huber' the fraction of errors that count as small.",
            numbers("(0.0, 1.0)"),
        ),
        "init": Parameter(
            "What the first round starts from: by default the mean or a quantile of y, and "
            "otherwise 0 or the predictions of a copy of this estimator.",
            options("zero"),
            NONE,
            implementing("fit", "predict"),
        ),
    }

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: str = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: Seed = None,
        max_features: float | str | None = None,
        alpha: float = 0.9,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
        scoring: str | Callable[..., float] | None = "loss",
        monotonic_cst: ArrayLike | None = None,
        categorical_features: ArrayLike | None = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample = subsample
        self.criterion = criterion
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.min_impurity_decrease = min_impurity_decrease
        self.init = init
        self.random_state = random_state
        self.max_features = max_features
        self.verbose = verbose
        self.max_leaf_nodes = max_leaf_nodes
        self.warm_start = warm_start
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.ccp_alpha = ccp_alpha
        self.scoring = scoring
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.alpha = alpha

    def _choose_loss(self, data: TrainingSet) -> Loss:
        return Loss(self.loss, alpha=float(self.alpha))

    def _stage_answers(self, origin: Origin, scores: Floats) -> Answers:
        return {"predict": scores.flatten}

    def predict(self, X: Any) -> Floats:
        """The initial score plus every tree's step, for each row."""
        return self._server.predict(X, self.n_jobs)

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """Yield what `predict` would give after each round."""
        for scores in self._staged_scores(X):
            yield scores.ravel()


class GradientBoostingClassifier(ClassifierMixin, BaseGradientBoosting):
    """Gradient boosting with exact splits: each round adds trees that correct the classes' scores.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.
    n_classes_ : int
        The number of labels.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from cyboost import GradientBoostingClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> GradientBoostingClassifier(random_state=0).fit(X, y).score(X, y)
    1.0
    """

    _parameters: ClassVar = {
        **GRADIENT_BOOSTING,
        "loss": Parameter(
            "What the rounds lower. 'log_loss' is that of logistic regression, for any number of "
            "classes. 'exponential' is AdaBoost's, for two.",
            options("log_loss", "exponential"),
        ),
        "init": Parameter(
            "What the first round starts from: by default the classes' shares of y, and otherwise "
            "even odds or the probabilities of a copy of this estimator.",
            options("zero"),
            NONE,
            implementing("fit", "predict_proba"),
        ),
    }
    classes_: NDArray[Any]
    n_classes_: int

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: str = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: Any = None,
        random_state: Seed = None,
        max_features: float | str | None = None,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str | None = None,
        tol: float = 1e-4,
        ccp_alpha: float = 0.0,
        scoring: str | Callable[..., float] | None = "loss",
        monotonic_cst: ArrayLike | None = None,
        categorical_features: ArrayLike | None = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.subsample = subsample
        self.criterion = criterion
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_depth = max_depth
        self.min_impurity_decrease = min_impurity_decrease
        self.init = init
        self.random_state = random_state
        self.max_features = max_features
        self.verbose = verbose
        self.max_leaf_nodes = max_leaf_nodes
        self.warm_start = warm_start
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.ccp_alpha = ccp_alpha
        self.scoring = scoring
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def _choose_loss(self, data: TrainingSet) -> Loss:
        totals = np.bincount(data.target.values[:, 0], data.weights)
        if (n_present := np.count_nonzero(totals)) < 2:
            trimmed = " after sample_weight trimmed classes with zero weights" * (len(totals) > 1)
            raise ValueError(
                f"y contains {n_present} class{trimmed}, while a minimum of 2 classes are required."
            )
        if self.loss == "exponential" and len(totals) > 2:
            raise ValueError(
                "loss='exponential' is only suitable for a binary classification, and y has "
                f"{len(totals)} classes. Use loss='log_loss'."
            )
        if self.warm_start and getattr(self, "_loss_name", self.loss) != self.loss:
            raise ValueError(f"With warm_start=True, loss must stay {self._loss_name!r}.")
        return Loss(self.loss, len(totals))

    def _stage_answers(self, origin: Origin, scores: Floats) -> Answers:
        link = origin.link
        return {
            "predict": lambda: link.winners(scores),
            "decision_function": lambda: _as_decision(scores.copy()),
            "predict_proba": lambda: link.proba(scores),
            "predict_log_proba": lambda: link.log_proba(scores),
        }

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the highest score, for each row."""
        return self._server.predict(X, self.n_jobs, lambda s: self.classes_[self._link.winners(s)])

    def decision_function(self, X: Any) -> Floats:
        """Each class's score: shape (n_samples, n_classes).

        With two classes it is one number a row: the log odds of the second, or half of them under
        the exponential loss.
        """
        return self._server.predict(X, self.n_jobs, _as_decision)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class: the softmax of the scores."""
        return self._server.predict(X, self.n_jobs, self._link.proba)

    def predict_log_proba(self, X: Any) -> Floats:
        """The natural logarithm of `predict_proba`."""
        return self._server.predict(X, self.n_jobs, self._link.log_proba)

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield what `predict` would give after each round."""
        for scores in self._staged_scores(X):
            yield self.classes_[self._link.winners(scores)]

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Yield the scores after each round. With two classes their shape is (n_samples, 1)."""
        yield from self._staged_scores(X)

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Yield what `predict_proba` would give after each round."""
        for scores in self._staged_scores(X):
            yield self._link.proba(scores)


def _as_decision(scores: Floats) -> Floats:
    return scores.ravel() if scores.shape[1] == 1 else scores
