"""Shapley values of fitted estimators."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier

from cyboost._data.frames import Frame
from cyboost._data.names import numbered_names
from cyboost._data.schema import Schema
from cyboost._estimators.base import Estimator, count_threads, model_of
from cyboost._model.shapley import shapley_values
from cyboost._model.tree_model import TreeModel
from cyboost._types import Floats, Matrix

if TYPE_CHECKING:
    import shap


@dataclass(frozen=True, eq=False)
class ShapValues:
    """What `shap_values` returns: `base_values + values.sum(axis=1)` is the model's output.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_columns)
        Each feature's contribution to each row's output, or to each column of it.
    base_values : ndarray of shape (n_samples,) or (n_samples, n_columns)
        The mean output over the training weight, the same in every row.
    data : ndarray or sparse matrix of shape (n_samples, n_features)
        The rows that were explained.
    feature_names : list of str
        The names seen in `fit`, or "x0", "x1" and so on.
    """

    values: Floats
    base_values: Floats
    data: Any
    feature_names: list[str]

    def to_explanation(self) -> "shap.Explanation":
        """The same as a `shap.Explanation`, for the plots of the shap package."""
        import shap

        data = self.data.toarray() if issparse(self.data) else self.data
        return shap.Explanation(
            self.values, self.base_values, data, feature_names=self.feature_names
        )


def shap_values(model: Any, X: Any, *, n_jobs: int | None = None) -> ShapValues:
    """Split each row's output exactly into a contribution from each feature.

    These are the Shapley values of path-dependent TreeSHAP: a feature that is left out follows
    both sides of its splits, in proportion to the training weight. The output is `predict` for a
    regressor, `predict_proba` for a classifier, and `decision_function` for a boosted one.
    A classifier of several outputs has their classes side by side.

    Parameters
    ----------
    model : tree, forest, DecisionStump, gradient boosting or AdaBoostClassifier
        A fitted cyboost estimator.
    X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
        The rows to explain, in any form that `predict` takes.
    n_jobs : int, default=None
        The number of threads, as in joblib. None takes the model's own `n_jobs`.

    Returns
    -------
    result : ShapValues
        `values`, `base_values`, `data` and `feature_names`. Its `to_explanation()` is a
        `shap.Explanation`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_diabetes
    >>> from cyboost import RandomForestRegressor, shap_values
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = RandomForestRegressor(random_state=0).fit(X, y)
    >>> result = shap_values(forest, X[:5])
    >>> np.allclose(result.base_values + result.values.sum(axis=1), forest.predict(X[:5]))
    True
    """
    fitted = _explicable_model(model)
    if n_jobs is None:
        n_jobs = getattr(model, "n_jobs", None)
    elif not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, but is {n_jobs!r}.")
    schema, owner = fitted.schema, type(model).__name__
    table = schema.align(X, owner)
    matrix = schema.encode_aligned(table, owner)
    values, base = _explain(fitted, matrix, count_threads(n_jobs))
    names = numbered_names(schema.n_features) if schema.names is None else schema.names
    base_values = np.repeat(base, matrix.shape[0], axis=0)
    return ShapValues(values, base_values, _as_given(table, matrix, schema), list(names))


def _explicable_model(estimator: Any) -> TreeModel:
    kind = type(estimator)
    if not isinstance(estimator, Estimator):
        raise TypeError(
            "shap_values needs a cyboost tree, forest or booster, but got "
            f"{kind.__module__}.{kind.__name__}. Convert a scikit-learn model with "
            "cyboost.from_sklearn; of a pipeline, pass the last step and the transformed X."
        )
    model = model_of(estimator)
    if model is None and hasattr(estimator, "init_"):
        raise ValueError(
            f"shap_values needs a sum of trees, but the init of this {kind.__name__} is a "
            f"{type(estimator.init_).__name__}. Fit with init=None, or use "
            "shap.PermutationExplainer."
        )
    if model is None and is_classifier(estimator):
        raise ValueError(
            "shap_values needs base estimators that are cyboost's own trees, but this "
            f"{kind.__name__} holds {type(estimator.estimators_[0]).__name__} objects. Boost a "
            "decision tree with native=True, or use "
            "shap.PermutationExplainer(model.decision_function, X)."
        )
    if model is None or not model.is_additive:
        raise TypeError(
            f"shap_values cannot explain an {kind.__name__}: its weighted median is not a sum of "
            "trees. Use shap.PermutationExplainer(model.predict, X) or "
            "sklearn.inspection.permutation_importance, or explain a RandomForestRegressor."
        )
    return model


def _explain(model: TreeModel, X: Matrix, n_threads: int) -> tuple[Floats, Floats]:
    """The contributions, and one row of base values."""
    parts = [shapley_values(each.trees, each.leaf_values, X, n_threads) for each in model.by_column]
    values, base = parts[0]
    if len(parts) > 1:
        values, base = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    values, base = model.link.change_in_output(values), model.link.output(base[None])
    counts = [len(labels) for labels in model.classes or []]
    if len(counts) > 1:  # outputs with fewer classes are padded
        real = (np.arange(max(counts)) < np.c_[counts]).ravel()
        return values[:, :, real], base[:, real]
    is_scalar = base.shape[1] == 1 and counts != [1]
    return (values[:, :, 0], base[:, 0]) if is_scalar else (values, base)


def _as_given(table: Any, matrix: Matrix, schema: Schema) -> Any:
    """X with its own labels and precision, where the matrix has codes and rounded numbers."""
    if issparse(matrix):
        return matrix.copy()
    data = np.array(
        table.native if isinstance(table, Frame) else table.array,
        dtype=object if schema.columns else None,
    )
    if data.dtype.kind in "OUS" and not schema.columns:  # numbers that came as text or as objects
        return np.array(schema.encode_table(table))
    return data
