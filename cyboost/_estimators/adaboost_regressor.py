"""AdaBoost.R2."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from cyboost._data.training_set import TrainingSet
from cyboost._estimators.base_adaboost import BaseAdaBoost
from cyboost._estimators.base_estimators import default_estimator
from cyboost._estimators.boosting_parameters import ADABOOST
from cyboost._estimators.parameters import Parameter, Seed, options
from cyboost._estimators.staged_model import Answers
from cyboost._kernels.predict import weighted_median
from cyboost._model.server import Server
from cyboost._model.tree_model import TreeModel
from cyboost._training.adaboost.algorithms import R2
from cyboost._training.adaboost.learners import external_outputs
from cyboost._training.adaboost.rounds import AdaBoost
from cyboost._training.adaboost.scores import squared_error
from cyboost._training.boosting.early_stopping import Score
from cyboost._types import Floats


class AdaBoostRegressor(RegressorMixin, BaseAdaBoost):
    """AdaBoost.R2: each round fits a resample that favours the rows predicted worst.

    The prediction is the weighted median of the base estimators' predictions. Trees deeper than the
    default often do much better. The manual has more in docs/adaboost.md.

    Parameters
    ----------
    estimator : estimator or None, default=None
        The regressor to boost. None is a tree of depth 3. cyboost's trees and scikit-learn's plain
        ones are grown by cyboost. Anything else is cloned and fitted as given.
    n_estimators : int, default=50
        The most rounds to run.
    learning_rate : float, default=1.0
        A factor on each round's step. Small ones need more rounds, and those above 1 can diverge.
    loss : {'linear', 'square', 'exponential'}, default='linear'
        How a row's error, as a fraction e of the largest, becomes its loss: e, its square, or 1 -
        exp(-e).
    random_state : int or RandomState or None, default=None
        The source of every random choice. An int gives the same model on every run, and None draws
        from NumPy's global generator.
    n_jobs : int or None, default=None
        The number of threads, counted as in joblib: None is 1 outside a `joblib.parallel_config`,
        -1 is every core and -2 all but one. The results do not depend on it.
    early_stopping : bool, default=False
        Whether to score held-out rows after each round, stop when the score no longer rises, and
        keep the rounds up to the best one.
    validation_fraction : float, default=0.1
        The fraction of the rows that early stopping holds out, unless `fit` is given `X_val`.
    scoring : str or callable or None, default='loss'
        What early stopping watches. 'loss' is the squared error, and None is R². It may also be a
        scikit-learn scorer, its name, or any `scorer(estimator, X, y)`.
    n_iter_no_change : int or 'auto', default='auto'
        How many rounds early stopping waits for a better score. 'auto' is 50, or half of the rounds
        up to the last gain if that is more.
    tol : float, default=1e-7
        By how much the held-out score must rise to count as better. For 'loss' it is a fraction of
        the variance of the held-out targets.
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
    >>> from sklearn.datasets import make_friedman1
    >>> from cyboost import AdaBoostRegressor, DecisionTreeRegressor
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> tree = DecisionTreeRegressor(max_depth=8)
    >>> model = AdaBoostRegressor(tree, random_state=0).fit(X[:800], y[:800])
    >>> round(model.score(X[800:], y[800:]), 1)
    0.9
    """

    _parameters: ClassVar = {
        **ADABOOST,
        "loss": Parameter(options("linear", "square", "exponential")),
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        random_state: Seed = None,
        n_jobs: int | None = None,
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
        self.loss = loss
        self.random_state = random_state
        self.n_jobs = n_jobs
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
        if self.estimator is None:
            return default_estimator("DecisionTreeRegressor", self.native, max_depth=3)
        return self.estimator

    def _choose_algorithm(self, data: TrainingSet, on_engine: bool) -> R2:
        return R2(data.target.values[:, 0], self.loss, float(self.learning_rate))

    def _built_in_score(self, validation: TrainingSet) -> tuple[Score, float]:
        score, variance = squared_error(validation)
        return (score, variance) if self.scoring else (lambda stage: 1 + score(stage), 1.0)

    def _stage_answers(
        self, boosting: AdaBoost, validation: TrainingSet, stage: Floats
    ) -> tuple[Answers, Callable[[], dict[str, Any]]]:
        return {"predict": stage.copy}, dict

    def _describe_model(self) -> TreeModel | None:
        if self._trees is None:
            return None
        return TreeModel.median_of(self._schema, self._trees, self.estimator_weights_)

    def _external_predictions(self, rows: Any) -> Iterator[Floats]:
        for base_estimator in self.estimators_:
            yield external_outputs(base_estimator, rows, None, False).table[:, 0]

    def _make_server(self) -> Server:
        model: Any = self._model
        return self._serve([model.leaf_median], flat=True)

    def predict(self, X: Any) -> Floats:
        """Predict the target of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The weighted median of the base estimators' predictions.
        """
        if (server := self._server) is not None:
            return server.predict(X, self.n_jobs)
        rows = self._rows(X)
        medians = np.empty(rows.shape[0])
        predictions = np.array(list(self._external_predictions(rows)))
        weighted_median.weighted_median(
            predictions, self.estimator_weights_[: self.n_estimators_], medians
        )
        return medians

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
        rows = self._rows(X)
        if (model := self._model) is not None:
            yield from model.leaf_median.staged(rows)
        else:
            weights = self.estimator_weights_[: self.n_estimators_]
            yield from weighted_median.staged_medians(self._external_predictions(rows), weights)
