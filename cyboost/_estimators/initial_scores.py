"""Gradient boosting's `init`: the scores that its first round starts from."""

from typing import Any

import numpy as np
from sklearn.base import clone

from cyboost._data.sparse import with_narrow_offsets
from cyboost._data.training_set import TrainingSet
from cyboost._model.links import ScoreLink
from cyboost._training.gradient.losses import Loss
from cyboost._types import Floats, Matrix


def is_estimator(init: Any) -> bool:
    """If not, it is None or 'zero', and the initial scores are the same for every row."""
    return init is not None and not isinstance(init, str)


def fit_initial(init: Any, loss: Loss, data: TrainingSet) -> tuple[Any, Floats]:
    """`init`, or a fitted copy of it, and the constant part of the initial scores."""
    if not is_estimator(init):
        return init, loss.best_constant(data) if init is None else np.zeros(loss.n_columns)
    fitted = clone(init, safe=False)
    weights = {} if data.weights is None else {"sample_weight": data.weights.copy()}
    try:
        fitted.fit(with_narrow_offsets(data.X), data.target.values[:, 0].astype(float), **weights)
    except (TypeError, ValueError) as error:
        # What Python says of an unknown argument, and what a Pipeline says.
        refusals = "keyword argument 'sample_weight'", "does not accept the sample_weight"
        if not any(words in str(error) for words in refusals):
            raise
        raise ValueError(
            f"The initial estimator {type(init).__name__} does not support sample weights. Choose "
            "another init, or leave sample_weight out."
        ) from error
    return fitted, np.zeros(loss.n_columns)


def initial_scores(init: Any, link: ScoreLink, X: Matrix) -> Floats:
    """With shape (rows, columns), or one row that holds for all."""
    if not is_estimator(init):
        return link.initial[None]
    method = "predict_proba" if link.n_classes else "predict"
    output = np.array(getattr(init, method)(with_narrow_offsets(X)), np.float64)
    shape = X.shape[0], link.n_classes or 1
    if output.size != shape[0] * shape[1] or not np.isfinite(output).all():
        raise ValueError(
            f"The {method} of the initial estimator {type(init).__name__} must give {shape[1]} "
            f"finite number(s) for each of {shape[0]} rows. Choose another init."
        )
    return link.scores_of(output.reshape(shape)) if link.n_classes else output.reshape(shape)


def as_dummy(loss: Loss, link: ScoreLink, n_features: int) -> Any:
    """The fitted estimator of scikit-learn's that predicts the link's initial scores."""
    from sklearn.dummy import DummyClassifier, DummyRegressor

    X = np.broadcast_to(0.0, (link.n_classes or 1, n_features))
    if link.n_classes:
        shares = link.proba(link.initial[None])[0]
        return DummyClassifier().fit(X, np.arange(link.n_classes, dtype=float), shares)
    if loss.name == "squared_error":
        return DummyRegressor().fit(X, link.initial)
    return DummyRegressor(strategy="quantile", quantile=loss.quantile).fit(X, link.initial)
