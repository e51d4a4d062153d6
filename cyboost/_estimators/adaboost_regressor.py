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

    The prediction is the weighted median of the base estimators' predictions.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cyboost import AdaBoostRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> round(AdaBoostRegressor(random_state=0).fit(X, y).score(X, y), 1)
    0.6
    """

    _parameters: ClassVar = {
        **ADABOOST,
        "loss": Parameter(
            "How a row's error, as a fraction e of the largest, becomes its loss: e, its square, "
            "or 1 - exp(-e).",
            options("linear", "square", "exponential"),
        ),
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
        """The weighted median of the base estimators' predictions for each row."""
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
        """Yield what `predict` would give after each round."""
        rows = self._rows(X)
        if (model := self._model) is not None:
            yield from model.leaf_median.staged(rows)
        else:
            weights = self.estimator_weights_[: self.n_estimators_]
            yield from weighted_median.staged_medians(self._external_predictions(rows), weights)
