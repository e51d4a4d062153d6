"""What boosting asks of its base estimators, and the three ways of providing them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from cyboost._data.sparse import with_narrow_offsets
from cyboost._data.training_set import TrainingSet
from cyboost._kernels.random import weighted_resample
from cyboost._model.paths import leaves_of
from cyboost._model.trees import Trees
from cyboost._threads import Workers
from cyboost._training.adaboost.row_weights import RowWeights
from cyboost._training.adaboost.stumps import Stumps
from cyboost._training.boosting.trees import encode_for_boosting, prepare_grower
from cyboost._training.grower import Rules
from cyboost._training.nominal import Encoding
from cyboost._training.seeds import SEED_LIMIT, Generator, stream_seed
from cyboost._types import Floats, Indices, PoolState


class Outputs(NamedTuple):
    """A base estimator's output for row i is `table[leaves[i]]`: probabilities, or a number."""

    leaves: Indices
    table: Floats


class Learner(ABC):
    """Fits base estimators to one training set."""

    n_seeds = 1  # that a base estimator takes from the ensemble's generator
    # A learner from outside may turn on the last bit of a weight, so it gets scikit-learn's bits.
    is_external = False
    pool_state: PoolState | None = None  # its threads may take on the passes over the rows too

    def draw_seeds(self, generator: Generator) -> list[int]:
        return [generator.integer(SEED_LIMIT) for _ in range(self.n_seeds)]

    @abstractmethod
    def fit(self, seeds: Sequence[int], weights: RowWeights, uniforms: Floats | None) -> Any:
        """Fit a base estimator under the weights or, given uniforms, to the rows they draw."""

    @abstractmethod
    def outputs(self, base_estimator: Any, X: Any = None) -> Outputs:
        """For the rows X, or else the training rows."""


class EngineLearner(Learner):
    """One whose base estimators are the engine's trees."""

    _encoding: Encoding

    def outputs(self, base_estimator: Trees, X: Any = None) -> Outputs:
        if X is None:
            leaves = self._encoding.leaves(base_estimator, self.pool_state)
        else:
            leaves = leaves_of(base_estimator, X, self.pool_state)
        return Outputs(leaves, base_estimator.values[:, 0])


class TreeLearner(EngineLearner):
    """Any tree that the engine grows. `class_factors` holds its own class_weight, row by row."""

    def __init__(
        self, data: TrainingSet, rules: Rules, class_factors: Floats | None, workers: Workers
    ) -> None:
        self._grower, self._encoding = prepare_grower(data, data.target, rules, workers)
        self.pool_state = self._grower.pool_state
        self._class_factors = class_factors
        self._tree_weights = np.empty(data.X.shape[0])
        self._leaves = np.empty(data.X.shape[0], np.int32)
        self._last_tree: Trees | None = None  # if `_leaves` has its leaf for every row

    def fit(self, seeds: Sequence[int], weights: RowWeights, uniforms: Floats | None) -> Trees:
        seed = stream_seed(seeds[0])
        own = self._tree_weights
        if uniforms is not None:
            own.fill(0)
            weighted_resample.count_draws(weights.values, uniforms, own)
            return self._encoding.translate(self._grower.grow(own, seed, repeats=True))
        np.divide(weights.values, weights.total, out=own)
        if self._class_factors is not None:
            own *= self._class_factors
        grown = self._grower.grow(own, seed)
        has_all_rows = grown.nodes["n_samples"][0] == len(own)
        if has_all_rows:
            self._leaves = self._grower.training_leaves(grown, self._leaves)
        tree = self._encoding.translate(grown)
        self._last_tree = tree if has_all_rows else None
        return tree

    def outputs(self, base_estimator: Trees, X: Any = None) -> Outputs:
        if X is None and base_estimator is self._last_tree:
            return Outputs(self._leaves, base_estimator.values[:, 0])
        return super().outputs(base_estimator, X)


class StumpLearner(EngineLearner):
    """Depth-1 trees of least Gini impurity or of least error, by the stump search."""

    def __init__(
        self, data: TrainingSet, weights: RowWeights, workers: Workers, *, gini: bool, one_hot: bool
    ) -> None:
        self._encoding = encode_for_boosting(data, workers, sets=False)
        self._stumps = Stumps(self._encoding.X, data.target, weights, workers, gini=gini)
        self.pool_state = self._stumps.pool_state
        self._one_hot = one_hot
        self.n_seeds = int(gini)

    def fit(self, seeds: Sequence[int], weights: RowWeights, uniforms: Floats | None) -> Trees:
        seed = stream_seed(seeds[0]) if seeds else 0
        return self._encoding.translate(
            self._stumps.find(weights, seed=seed, one_hot=self._one_hot)
        )


def external_outputs(
    base_estimator: Any, X: Any, classes: NDArray[Any] | None, proba: bool
) -> Outputs:
    """With `proba`, a classifier's output is its probabilities; without, its predicted class."""
    X, rows = with_narrow_offsets(X), np.arange(X.shape[0], dtype=np.int32)
    if classes is None:
        predictions = np.array(base_estimator.predict(X), np.float64).reshape(len(rows), 1)
        if not np.isfinite(predictions).all():
            raise ValueError(
                f"The estimator {type(base_estimator).__name__} predicted NaN or infinity."
            )
        return Outputs(rows, predictions)
    if proba:
        return Outputs(rows, np.ascontiguousarray(base_estimator.predict_proba(X), np.float64))
    labels = np.ravel(base_estimator.predict(X))
    codes = np.minimum(np.searchsorted(classes, labels), len(classes) - 1)
    if (classes[codes] != labels).any():
        raise ValueError(
            f"The estimator {type(base_estimator).__name__} predicted "
            f"{labels[classes[codes] != labels][0]!r}, which is not a label of y. Use a classifier."
        )
    return Outputs(codes.astype(np.int32), np.eye(len(classes)))


def seed_parameters(estimator: Any) -> list[str]:
    """Its `random_state` and those of its parts, in the order in which an ensemble seeds them."""
    names = estimator.get_params()
    return sorted(name for name in names if name.rpartition("__")[2] == "random_state")


class ExternalLearner(Learner):
    """Any scikit-learn estimator, cloned and fitted as given."""

    is_external = True

    def __init__(self, data: TrainingSet, template: Any, proba: bool) -> None:
        self._X = with_narrow_offsets(data.X)
        self._template = template
        self._shares = proba
        self._classes = None if data.target.classes is None else data.target.classes[0]
        y = data.target.values[:, 0]
        self._y = y if self._classes is None else self._classes[y]
        self._seeded = seed_parameters(template)
        self.n_seeds = len(self._seeded)

    def fit(self, seeds: Sequence[int], weights: RowWeights, uniforms: Floats | None) -> Any:
        base_estimator = clone(self._template).set_params(
            **dict(zip(self._seeded, seeds, strict=True))
        )
        if uniforms is None:
            base_estimator.fit(self._X, self._y, sample_weight=weights.values.copy())
        else:
            rows = np.empty(len(uniforms), np.intp)
            weighted_resample.find_draws(weights.values, uniforms, rows)
            base_estimator.fit(self._X[rows], self._y[rows])
        return base_estimator

    def outputs(self, base_estimator: Any, X: Any = None) -> Outputs:
        return external_outputs(
            base_estimator, self._X if X is None else X, self._classes, self._shares
        )
