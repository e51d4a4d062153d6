"""Prediction as the mean of the leaves that a row reaches. A tree is a forest of one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags

from cyboost._data.targets import Classes
from cyboost._estimators.base import Estimator, derived
from cyboost._model.importances import feature_importances
from cyboost._model.means import summands
from cyboost._model.packed_trees import AnyTrees, PackedTrees
from cyboost._model.server import Server
from cyboost._model.serving import LeafSum, may_serve_unflattened
from cyboost._model.tree_model import TreeModel
from cyboost._model.trees import Trees
from cyboost._types import Floats


def output_attributes(trees: AnyTrees, classes: Classes | None) -> dict[str, Any]:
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
    _server: Server
    n_outputs_: int

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's fraction of the impurity that the splits removed."""
        return self._importances.copy()

    @derived
    def _importances(self) -> Floats:
        return feature_importances(self._stored_trees, self._schema.n_features)

    @property
    def _classes(self) -> Classes | None:
        return None

    def _describe_model(self) -> TreeModel:
        return TreeModel.mean_of(self._schema, self._trees, self._classes)

    def _make_server(self) -> Server:
        trees = self._stored_trees
        if isinstance(trees, PackedTrees) and may_serve_unflattened(trees):
            trees = trees.unpacked()
        values, scale = summands(trees)
        flat = self._classes is None and self.n_outputs_ == 1
        return self._serve([LeafSum(trees, values)], divisor=scale * len(trees), flat=flat)


class AveragingRegressor(RegressorMixin, Averaging):
    def _predict(self, X: Any, n_jobs: int | None) -> Floats:
        return self._server.predict(X, n_jobs)


class AveragingClassifier(ClassifierMixin, Averaging):
    classes_: Any
    n_classes_: Any

    @property
    def _classes(self) -> Classes:
        return [self.classes_] if self.n_outputs_ == 1 else list(self.classes_)

    def _predict_proba(self, X: Any, n_jobs: int | None) -> Any:
        means = self._server.predict(X, n_jobs)
        return means if self.n_outputs_ == 1 else self._by_output(means)

    def _by_output(self, means: Floats) -> list[Floats]:
        by_output = means.reshape(len(means), self.n_outputs_, -1)
        return [by_output[:, output, :count].copy() for output, count in enumerate(self.n_classes_)]

    def _predict(self, X: Any, n_jobs: int | None) -> NDArray[Any]:
        return self._server.predict(X, n_jobs, self._name_likeliest, self.n_outputs_ == 1)

    def _name_likeliest(self, means: Floats) -> NDArray[Any]:
        if self.n_outputs_ == 1:
            labels: NDArray[Any] = self.classes_.take(means.argmax(1))
            return labels
        return self._name_classes(np.column_stack([p.argmax(1) for p in self._by_output(means)]))

    def _name_classes(self, codes: NDArray[np.intp]) -> NDArray[Any]:
        """The labels at these positions in `classes_`, which have shape (rows, outputs)."""
        if self.n_outputs_ == 1:
            labels: NDArray[Any] = self.classes_.take(codes.ravel())
            return labels
        columns = [own[each] for own, each in zip(self.classes_, codes.T, strict=True)]
        mixed = len({column.dtype.kind for column in columns}) > 1
        return np.stack(columns, axis=1, dtype=object if mixed else None)

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the natural logarithm of each class's probability.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        log_proba : ndarray of shape (n_samples, n_classes), or a list with one for each output
            The logarithm of `predict_proba`, which is -inf for a probability of 0.
        """
        proba = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(proba) if self.n_outputs_ == 1 else [np.log(each) for each in proba]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
