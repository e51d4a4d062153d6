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
    """Gradient boosting for regression, with exact splits.

    Each round adds a tree that corrects the errors so far. The manual has more in
    docs/gradient-boosting.md.

    Parameters
    ----------
    loss : {'squared_error', 'absolute_error', 'huber', 'quantile'}, default='squared_error'
        What the rounds lower. 'squared_error' predicts the mean, 'absolute_error' the median, and
        'quantile' the quantile `alpha`. 'huber' is squared for small errors and absolute for large
        ones.
    learning_rate : float, default=0.1
        A factor on each tree's steps. Small ones need more rounds, and usually predict better.
    n_estimators : int, default=100
        The most rounds to run.
    subsample : float, default=1.0
        The fraction of the rows that each round draws, without replacement.
    criterion : {'deprecated', 'squared_error', 'friedman_mse'}, default='deprecated'
        Has no effect, as in scikit-learn since 1.9: splits lower the residuals' squared error.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a split may leave on either side. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least fraction of the total weight that a split may leave on either side, up to 0.5.
    max_depth : int or None, default=3
        The most splits between the root and a leaf. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the impurity, once the decrease is multiplied by the
        node's fraction of the total weight.
    init : estimator or 'zero' or None, default=None
        What the first round starts from. None is the mean or a quantile of y, to suit the loss, and
        'zero' is 0. An estimator is cloned and fitted, and its `predict` is used.
    random_state : int or RandomState or None, default=None
        The source of every random choice. An int gives the same model on every run, and None draws
        from NumPy's global generator.
    max_features : int or float or {'sqrt', 'log2', 'auto'} or None, default=None
        How many features are drawn as candidates at each node: a number, a fraction, or the square
        root or logarithm of their count. 1.0, None and 'auto' mean all. More are drawn for as long
        as every candidate is constant.
    alpha : float, default=0.9
        Between 0 and 1: under 'quantile' the quantile to predict, and under 'huber' the fraction of
        the errors that count as small.
    verbose : int or bool, default=0
        If not 0, `fit` shows a progress bar.
    max_leaf_nodes : int or None, default=None
        If set, a tree grows to at most this many leaves, taking the most useful split first.
    warm_start : bool, default=False
        Whether `fit` keeps the rounds already run, and adds more up to `n_estimators`.
    validation_fraction : float, default=0.1
        The fraction of the rows that early stopping holds out, unless `fit` is given `X_val`.
    n_iter_no_change : int or 'auto' or None, default=None
        Turns early stopping on. 'auto' waits for a new best score for 50 rounds, or half of those
        up to the last gain if that is more, and keeps the rounds up to the best. An int is
        scikit-learn's rule: stop at the first score that beats none of so many before it, and keep
        every round. None is no early stopping, or 'auto' if `fit` is given `X_val`.
    tol : float, default=1e-4
        By how much the held-out score must rise to count as better. For 'loss' under the rule
        'auto', it is a fraction of the held-out loss before the first round.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning: a branch is cut unless it lowers the tree's
        impurity by more than this for each leaf that it adds. 0 prunes nothing.
    scoring : str or callable or None, default='loss'
        What early stopping watches. 'loss' is the model's own, and None is R². It may also be a
        scikit-learn scorer, its name, or any `scorer(estimator, X, y)`.
    monotonic_cst : array-like of shape (n_features,) or None, default=None
        For each feature, 1 if the prediction may only rise with it, -1 if it may only fall, and 0
        if it is free.
    categorical_features : array-like of columns, 'from_dtype' or None, default='from_dtype'
        The columns that hold unordered categories, as names, indices or a boolean mask.
        'from_dtype' takes category columns, and text that spells no numbers or times. None takes
        none.
    n_jobs : int or None, default=None
        The number of threads, counted as in joblib: None is 1 outside a `joblib.parallel_config`,
        -1 is every core and -2 all but one. The results do not depend on it.

    Attributes
    ----------
    estimators_ : ndarray of shape (n_estimators_, n_trees_per_iteration_)
        The trees, each a `DecisionTreeRegressor`. Their values have not been multiplied by the
        learning rate.
    n_estimators_ : int
        The number of rounds.
    n_trees_per_iteration_ : int
        The trees in a round: always 1.
    stop_reason_ : str
        Why there are no more rounds: 'n_estimators', 'early_stopping' or 'monitor'.
    init_ : estimator or 'zero'
        What gives the scores that the first round starts from.
    train_score_ : ndarray of shape (n_estimators_,)
        The mean loss after each round, on the rows of that round.
    validation_score_ : ndarray of shape (n_rounds_run,)
        With early stopping, the `scoring` of the held-out rows after each round that was run.
        Higher is better, so a loss is negated.
    oob_scores_ : ndarray of shape (n_estimators_,)
        With a `subsample` below 1, the mean loss on the rows that each round left out. Earlier
        rounds have seen those, so it is no measure of the loss on new rows.
    oob_improvement_ : ndarray of shape (n_estimators_,)
        With a `subsample` below 1, how far each of `oob_scores_` is below the one before.
    oob_score_ : float
        With a `subsample` below 1, the last of `oob_scores_`.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the impurity that the splits removed, over all trees together.
    max_features_ : int
        The number that `max_features` came to.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names and all were strings.
    categories_ : list of ndarray or None
        For each feature its levels, or None if it is not categorical.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from cyboost import GradientBoostingRegressor
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> model = GradientBoostingRegressor(random_state=0).fit(X[:800], y[:800])
    >>> round(model.score(X[800:], y[800:]), 2)
    0.95
    """

    _parameters: ClassVar = {
        **GRADIENT_BOOSTING,
        "loss": Parameter(options("squared_error", "absolute_error", "huber", "quantile")),
        "alpha": Parameter(numbers("(0.0, 1.0)")),
        "init": Parameter(options("zero"), NONE, implementing("fit", "predict")),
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
        """Predict the target of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The initial score plus every tree's step.
        """
        return self._server.predict(X, self.n_jobs)

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """Predict the target of each row after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Yields
        ------
        y : ndarray of shape (n_samples,)
            What `predict` would give, had boosting stopped there.
        """
        for scores in self._staged_scores(X):
            yield scores.ravel()


class GradientBoostingClassifier(ClassifierMixin, BaseGradientBoosting):
    """Gradient boosting for classification, with exact splits.

    Each round adds a regression tree that corrects the scores so far, or one for each class if
    there are more than two. The manual has more in docs/gradient-boosting.md.

    Parameters
    ----------
    loss : {'log_loss', 'exponential'}, default='log_loss'
        What the rounds lower. 'log_loss' is that of logistic regression, for any number of classes.
        'exponential' is AdaBoost's, for two.
    learning_rate : float, default=0.1
        A factor on each tree's steps. Small ones need more rounds, and usually predict better.
    n_estimators : int, default=100
        The most rounds to run.
    subsample : float, default=1.0
        The fraction of the rows that each round draws, without replacement.
    criterion : {'deprecated', 'squared_error', 'friedman_mse'}, default='deprecated'
        Has no effect, as in scikit-learn since 1.9: splits lower the residuals' squared error.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a split may leave on either side. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least fraction of the total weight that a split may leave on either side, up to 0.5.
    max_depth : int or None, default=3
        The most splits between the root and a leaf. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the impurity, once the decrease is multiplied by the
        node's fraction of the total weight.
    init : estimator or 'zero' or None, default=None
        What the first round starts from. None is the classes' shares of y, and 'zero' is even odds.
        An estimator is cloned and fitted, and its `predict_proba` is used.
    random_state : int or RandomState or None, default=None
        The source of every random choice. An int gives the same model on every run, and None draws
        from NumPy's global generator.
    max_features : int or float or {'sqrt', 'log2', 'auto'} or None, default=None
        How many features are drawn as candidates at each node: a number, a fraction, or the square
        root or logarithm of their count. None means all, and 'auto' is 'sqrt'. More are drawn for
        as long as every candidate is constant.
    verbose : int or bool, default=0
        If not 0, `fit` shows a progress bar.
    max_leaf_nodes : int or None, default=None
        If set, a tree grows to at most this many leaves, taking the most useful split first.
    warm_start : bool, default=False
        Whether `fit` keeps the rounds already run, and adds more up to `n_estimators`.
    validation_fraction : float, default=0.1
        The fraction of the rows that early stopping holds out, unless `fit` is given `X_val`.
    n_iter_no_change : int or 'auto' or None, default=None
        Turns early stopping on. 'auto' waits for a new best score for 50 rounds, or half of those
        up to the last gain if that is more, and keeps the rounds up to the best. An int is
        scikit-learn's rule: stop at the first score that beats none of so many before it, and keep
        every round. None is no early stopping, or 'auto' if `fit` is given `X_val`.
    tol : float, default=1e-4
        By how much the held-out score must rise to count as better.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning: a branch is cut unless it lowers the tree's
        impurity by more than this for each leaf that it adds. 0 prunes nothing.
    scoring : str or callable or None, default='loss'
        What early stopping watches. 'loss' is the model's own, and None is accuracy. It may also be
        a scikit-learn scorer, its name, or any `scorer(estimator, X, y)`. For 'f1' and its like,
        the positive class is the label 1. If there is none, it is a class with under a third of the
        rows, or else `classes_[1]`.
    monotonic_cst : array-like of shape (n_features,) or None, default=None
        For each feature, 1 if the probability of the second class may only rise with it, -1 if it
        may only fall, and 0 if it is free. It needs two classes.
    categorical_features : array-like of columns, 'from_dtype' or None, default='from_dtype'
        The columns that hold unordered categories, as names, indices or a boolean mask.
        'from_dtype' takes category columns, and text that spells no numbers or times. None takes
        none.
    n_jobs : int or None, default=None
        The number of threads, counted as in joblib: None is 1 outside a `joblib.parallel_config`,
        -1 is every core and -2 all but one. The results do not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of `predict_proba`.
    n_classes_ : int
        The number of labels.
    estimators_ : ndarray of shape (n_estimators_, n_trees_per_iteration_)
        The trees, each a `DecisionTreeRegressor`. Their values have not been multiplied by the
        learning rate.
    n_estimators_ : int
        The number of rounds.
    n_trees_per_iteration_ : int
        The trees in a round: 1, or the number of classes if there are more than two.
    stop_reason_ : str
        Why there are no more rounds: 'n_estimators', 'early_stopping' or 'monitor'.
    init_ : estimator or 'zero'
        What gives the scores that the first round starts from.
    train_score_ : ndarray of shape (n_estimators_,)
        The mean loss after each round, on the rows of that round.
    validation_score_ : ndarray of shape (n_rounds_run,)
        With early stopping, the `scoring` of the held-out rows after each round that was run.
        Higher is better, so a loss is negated.
    oob_scores_ : ndarray of shape (n_estimators_,)
        With a `subsample` below 1, the mean loss on the rows that each round left out. Earlier
        rounds have seen those, so it is no measure of the loss on new rows.
    oob_improvement_ : ndarray of shape (n_estimators_,)
        With a `subsample` below 1, how far each of `oob_scores_` is below the one before.
    oob_score_ : float
        With a `subsample` below 1, the last of `oob_scores_`.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the impurity that the splits removed, over all trees together.
    max_features_ : int
        The number that `max_features` came to.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names and all were strings.
    categories_ : list of ndarray or None
        For each feature its levels, or None if it is not categorical.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from cyboost import GradientBoostingClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = GradientBoostingClassifier(random_state=0).fit(X[:400], y[:400])
    >>> round(model.score(X[400:], y[400:]), 2)
    0.96
    """

    _parameters: ClassVar = {
        **GRADIENT_BOOSTING,
        "loss": Parameter(options("log_loss", "exponential")),
        "init": Parameter(options("zero"), NONE, implementing("fit", "predict_proba")),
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
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The class with the highest score.
        """
        return self._server.predict(
            X, self.n_jobs, lambda s: self.classes_.take(self._link.winners(s))
        )

    def decision_function(self, X: Any) -> Floats:
        """Compute each class's score, which is higher for a likelier class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            The initial score plus every tree's step. With two classes it is one number a row: the
            log odds of the second, or half of them under the exponential loss.
        """
        return self._server.predict(X, self.n_jobs, _as_decision)

    def predict_proba(self, X: Any) -> Floats:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            The softmax of the scores or, with two classes, the logistic function of the log odds. A
            column for each of `classes_`.
        """
        return self._server.predict(X, self.n_jobs, self._link.proba)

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
        return self._server.predict(X, self.n_jobs, self._link.log_proba)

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
        for scores in self._staged_scores(X):
            yield self.classes_[self._link.winners(scores)]

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Compute each class's score after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Yields
        ------
        scores : ndarray of shape (n_samples, n_trees_per_iteration_)
            What `decision_function` would give, had boosting stopped there. With two classes it is
            a column, as in scikit-learn.
        """
        yield from self._staged_scores(X)

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Predict the probability of each class after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Yields
        ------
        proba : ndarray of shape (n_samples, n_classes)
            What `predict_proba` would give, had boosting stopped there.
        """
        for scores in self._staged_scores(X):
            yield self._link.proba(scores)


def _as_decision(scores: Floats) -> Floats:
    return scores.ravel() if scores.shape[1] == 1 else scores
