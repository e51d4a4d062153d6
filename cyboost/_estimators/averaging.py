"""Prediction as the mean of the leaves that a row reaches. A tree is a forest of one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags

from cyboost._data.targets import Classes
from cyboost._estimators.base import Estimator, threads_for
from cyboost._model.importances import feature_importances
from cyboost._model.tree_model import TreeModel
from cyboost._model.trees import Trees
from cyboost._types import Floats


def output_attributes(trees: Trees, classes: Classes | None) -> dict[str, Any]:
    """`n_outputs_`, and a classifier's `classes_` and `n_classes_`, as scikit-learn shapes them."""
    if classes is None:
        return {"n_outputs_": trees.n_outputs}
    counts = [len(labels) for labels in classes]
    if len(classes) == 1:
        return {"n_outputs_": 1, "classes_": classes[0], "n_classes_": counts[0]}
    return {"n_outputs_": len(classes), "classes_": list(classes), "n_classes_": counts}


class Averaging(MultiOutputMixin, Estimator):
    """The part of prediction that trees and forests share."""

    _trees: Trees
    n_outputs_: int

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's fraction of the impurity that the splits removed."""
        n_features = self.n_features_in_
        return feature_importances(self._trees, n_features)

    @property
    def _classes(self) -> Classes | None:
        return None

    def _describe_model(self) -> TreeModel:
        return TreeModel.mean_of(self._schema, self._trees, self._classes)

    def _average(self, X: Any, n_jobs: int | None, until_decided: bool = False) -> Floats:
        """The mean leaf of each row, with shape (rows, outputs * classes).

        With `until_decided`, only the position of each row's largest entry can be relied on.
        """
        model: Any = self._model
        matrix = model.schema.encode(X, type(self).__name__)
        means: Floats = model.leaf_sum.predict(matrix, threads_for(matrix, n_jobs), until_decided)
        means /= model.link.divisor
        return means


class AveragingRegressor(RegressorMixin, Averaging):
    def _predict(self, X: Any, n_jobs: int | None) -> Floats:
        means = self._average(X, n_jobs)
        return means.ravel() if self.n_outputs_ == 1 else means


class AveragingClassifier(ClassifierMixin, Averaging):
    classes_: Any
    n_classes_: Any

    @property
    def _classes(self) -> Classes:
        return [self.classes_] if self.n_outputs_ == 1 else list(self.classes_)

    def _predict_proba(self, X: Any, n_jobs: int | None) -> Any:
        means = self._average(X, n_jobs)
        if self.n_outputs_ == 1:
            return means
        by_output = means.reshape(len(means), self.n_outputs_, -1)
        return [by_output[:, output, :count].copy() for output, count in enumerate(self.n_classes_)]

    def _predict(self, X: Any, n_jobs: int | None) -> NDArray[Any]:
        self._fitted_schema()
        if self.n_outputs_ == 1:
            return self._name_classes(self._average(X, n_jobs, until_decided=True).argmax(1))
        proba = self._predict_proba(X, n_jobs)
        return self._name_classes(np.column_stack([each.argmax(1) for each in proba]))

    def _name_classes(self, codes: NDArray[np.intp]) -> NDArray[Any]:
        """The labels at these positions in `classes_`, which have shape (rows, outputs)."""
        if self.n_outputs_ == 1:
            labels: NDArray[Any] = self.classes_[codes.ravel()]
            return labels
        columns = [own[each] for own, each in zip(self.classes_, codes.T, strict=True)]
        mixed = len({column.dtype.kind for column in columns}) > 1
        return np.stack(columns, axis=1, dtype=object if mixed else None)

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`, which is -inf for a probability of 0."""
        proba = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(proba) if self.n_outputs_ == 1 else [np.log(each) for each in proba]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
