"""The one place where boosting prepares X for its trees."""

from typing import Any

import numpy as np

from cyboost._data.targets import Target
from cyboost._data.training_set import TrainingSet
from cyboost._threads import Workers
from cyboost._training.grower import Grower, Rules
from cyboost._types import Matrix


def by_column(X: Any) -> Any:
    """Shallow base estimators read a few whole columns each round."""
    return np.asfortranarray(X) if isinstance(X, np.ndarray) else X


def prepare_grower(
    data: TrainingSet, target: Target, rules: Rules, workers: Workers
) -> tuple[Grower, Matrix]:
    """A grower for targets like `target`, and the training rows as its trees are to route them."""
    X = by_column(data.X)
    return Grower(X, target, rules, workers, one_at_a_time=True), X
