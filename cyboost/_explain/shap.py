"""Shapley values of fitted estimators."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_classifier

from cyboost._data.frames import Frame
from cyboost._data.schema import Schema
from cyboost._estimators.base import Estimator, model_of
from cyboost._explain.arguments import exact_numbers, name_features, threads_of
from cyboost._explain.shap_display import for_shap_plots, names_for_shap_plots
from cyboost._model.links import MeanLink
from cyboost._model.shapley import shapley_values
from cyboost._model.tree_model import TreeModel
from cyboost._types import Floats, Matrix

if TYPE_CHECKING:
    import shap

_ANY_MODEL = (
    "cyboost.partial_dependence and sklearn.inspection.permutation_importance take any model."
)


@dataclass(frozen=True, eq=False)
class ShapValues:
    """The result of `shap_values` or `shap_interaction_values`.

    `base_values` plus the sum of `values` over its axes of features is the model's output.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_columns)
        Each feature's contribution to each row's output. The last axis is there if the output has
        a column for each class or target. Interaction values have two axes of features.
    base_values : ndarray of shape (n_samples,) or (n_samples, n_columns)
        The mean output over the background, or else over the trees' own weighted training rows.
        It is the same in every row.
    data : ndarray or sparse matrix of shape (n_samples, n_features)
        The rows that were explained.
    feature_names : list of str
        The names seen in `fit`, or "x0", "x1" and so on.
    output_names : list of str or None
        The class or output of each column, if `values` has an axis of columns.
    """

    values: Floats
    base_values: Floats
    data: Any
    feature_names: list[str]
    output_names: list[str] | None = None
    # If some columns are not numbers: how they were read, and what they became.
    _encoding: tuple[Schema, Floats] | None = field(default=None, repr=False)

    def to_explanation(self) -> "shap.Explanation":
        """Convert to a `shap.Explanation`, for the plots of the shap package.

        Those plots need numbers in `data`. There a level becomes its position among its column's
        levels, a date a year with a fraction, and a duration seconds. `display_data` has the text
        that the plots show, with dollar signs escaped for matplotlib.

        Returns
        -------
        explanation : shap.Explanation
            The same values, base values and names, with dense `data`.
        """
        import shap

        data, shown = self.data.toarray() if issparse(self.data) else self.data, None
        if self._encoding is not None:
            data, shown = for_shap_plots(data, *self._encoding)
        names = names_for_shap_plots(self.feature_names)
        options = {"feature_names": names, "output_names": self.output_names}
        return shap.Explanation(self.values, self.base_values, data, shown, **options)


def shap_values(
    model: Any, X: Any, *, background: Any = None, n_jobs: int | None = None
) -> ShapValues:
    """Split each row's output exactly into a contribution from each feature.

    The output is `predict` for a regressor, `predict_proba` for a classifier, and
    `decision_function` for a boosted one. A classifier of several outputs has their classes side
    by side.

    Parameters
    ----------
    model : estimator
        A fitted cyboost tree, forest, gradient boosting model or `AdaBoostClassifier`.
    X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
        The rows to explain, in any form that `predict` takes.
    background : array-like, dataframe or sparse matrix, default=None
        Rows to compare with, all of which are used. The values are then interventional: a feature
        that is left out takes its value from each of these rows in turn. With None they are
        path-dependent: it follows both sides of its splits, in proportion to the training weight.
        Give AdaBoost a background, since the weights of its rounds are not those of the data.
    n_jobs : int, default=None
        The number of threads; -1 uses all processors. None takes the model's own `n_jobs`. It does
        not change the result.

    Returns
    -------
    result : ShapValues
        Has `values` of shape (n_samples, n_features), with one more axis for several classes or
        outputs, and `base_values`, `data` and `feature_names`. Its `to_explanation()` gives a
        `shap.Explanation`.

    See Also
    --------
    shap_interaction_values : Split these values further, by pairs of features.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_diabetes
    >>> from cyboost import RandomForestRegressor, shap_values
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = RandomForestRegressor(random_state=0).fit(X, y)
    >>> result = shap_values(forest, X[:5], background=X)
    >>> np.allclose(result.base_values + result.values.sum(axis=1), forest.predict(X[:5]))
    True
    """
    return _explain_rows(model, X, background, n_jobs, with_pairs=False)


def shap_interaction_values(model: Any, X: Any, *, n_jobs: int | None = None) -> ShapValues:
    """Split each path-dependent SHAP value into a feature's own part and its interactions.

    `values[row, i, j]` and `values[row, j, i]` each hold half of the Shapley interaction index of
    two features, and `values[row, i, i]` what is left of the feature's SHAP value. So
    `values.sum(axis=2)` is what `shap_values` gives.

    Parameters
    ----------
    model : estimator
        A fitted cyboost tree, forest, gradient boosting model or `AdaBoostClassifier`.
    X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
        The rows to explain, in any form that `predict` takes.
    n_jobs : int, default=None
        The number of threads; -1 uses all processors. None takes the model's own `n_jobs`. It does
        not change the result.

    Returns
    -------
    result : ShapValues
        As from `shap_values`, but `values` has shape (n_samples, n_features, n_features), with one
        more axis for several classes or outputs.

    See Also
    --------
    shap_values : One value for each feature.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from cyboost import GradientBoostingRegressor, shap_interaction_values
    >>> X, y = make_friedman1(2000, 5, random_state=0)  # only the first two features interact
    >>> model = GradientBoostingRegressor(random_state=0).fit(X, y)
    >>> strength = abs(shap_interaction_values(model, X).values).mean(axis=0)
    >>> (strength[0, 1:] > 0.1).tolist()
    [True, False, False, False]
    """
    return _explain_rows(model, X, None, n_jobs, with_pairs=True)


def _explain_rows(
    estimator: Any, X: Any, background: Any, n_jobs: int | None, with_pairs: bool
) -> ShapValues:
    model = _explicable_model(estimator, "shap_interaction_values" if with_pairs else "shap_values")
    n_threads = threads_of(estimator, n_jobs)
    schema, owner = model.schema, type(estimator).__name__
    table = schema.align(X, owner)
    matrix = schema.encode_aligned(table, owner)
    if background is not None:
        try:
            background = schema.encode(background, owner)
        except ValueError as error:
            raise ValueError(f"background must be rows like those of X. {error}") from None
    values, base = _explain(model, matrix, background, n_threads, with_pairs)
    return ShapValues(
        values,
        np.repeat(base, matrix.shape[0], axis=0),
        _as_given(table, matrix, schema),
        name_features(estimator),
        _name_outputs(estimator, base.shape[1]) if base.ndim == 2 else None,
        (schema, exact_numbers(table, schema)) if schema.columns else None,
    )


def _name_outputs(estimator: Any, n_columns: int) -> list[str]:
    if not is_classifier(estimator):
        return [f"output {output}" for output in range(n_columns)]
    if not isinstance(classes := estimator.classes_, list):
        return list(map(str, classes))
    return [f"output {at}: {label}" for at, labels in enumerate(classes) for label in labels]


def _explicable_model(estimator: Any, caller: str) -> TreeModel:
    kind = type(estimator)
    if not isinstance(estimator, Estimator):
        raise TypeError(
            f"{caller} needs a cyboost tree, forest or booster, but got "
            f"{kind.__module__}.{kind.__name__}. Convert a scikit-learn model with "
            "cyboost.from_sklearn; of a pipeline, pass the last step and the transformed X."
        )
    model = model_of(estimator)
    if model is None and hasattr(estimator, "init_"):
        raise ValueError(
            f"{caller} needs a sum of trees, but the init of this {kind.__name__} is a "
            f"{type(estimator.init_).__name__}. Fit with init=None. {_ANY_MODEL}"
        )
    if model is None and is_classifier(estimator):
        raise ValueError(
            f"{caller} needs base estimators that are cyboost's own trees, but this "
            f"{kind.__name__} holds {type(estimator.estimators_[0]).__name__} objects. Boost a "
            f"decision tree with native=True. {_ANY_MODEL}"
        )
    if model is None or not model.is_additive:
        raise TypeError(
            f"{caller} cannot explain an {kind.__name__}: its weighted median is not a sum of "
            f"trees. Explain a GradientBoostingRegressor or a forest instead. {_ANY_MODEL}"
        )
    return model


def _explain(
    model: TreeModel, X: Matrix, background: Matrix | None, n_threads: int, with_pairs: bool
) -> tuple[Floats, Floats]:
    """The contributions, and one row of base values."""
    counts = [len(labels) for labels in model.classes or []]
    width = model.leaf_values.shape[1] * model.n_interleaved
    values = np.zeros((*X.shape, X.shape[1], width) if with_pairs else (*X.shape, width))
    sums = np.zeros(width)

    def explain(part: TreeModel, leaf_values: Any, columns: slice) -> None:
        out = values[..., columns]
        sums[columns] = shapley_values(part.trees, leaf_values, X, n_threads, background, out)[1]

    if counts == [2] and isinstance(model.link, MeanLink):  # one class loses what the other gains
        explain(model, model.leaf_values[:][:, 1:], slice(1, 2))
        np.subtract(0, values[..., 1], out=values[..., 0])
        sums[0] = model.link.divisor - sums[1]
    elif model.n_interleaved == 1:
        explain(model, model.leaf_values, slice(None))
    else:
        for column, part in enumerate(model.by_column):
            explain(part, part.leaf_values, slice(column, column + 1))

    values, base = model.link.change_in_output(values), model.link.output(sums[None])
    if len(counts) > 1:  # outputs with fewer classes are padded
        real = (np.arange(max(counts)) < np.c_[counts]).ravel()
        return values[..., real], base[:, real]
    is_scalar = base.shape[1] == 1 and counts != [1]
    return (values[..., 0], base[:, 0]) if is_scalar else (values, base)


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
