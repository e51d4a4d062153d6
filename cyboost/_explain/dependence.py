"""Partial dependence, with the arguments and the result of scikit-learn's."""

import math
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from cyboost._estimators.base import Estimator
from cyboost._explain.arguments import find_feature, name_features, row_fractions, threads_of
from cyboost._explain.grids import grid_of_column, grid_of_values
from cyboost._explain.responses import Responses


def partial_dependence(
    estimator: Any,
    X: Any,
    features: int | str | Sequence[int | str],
    *,
    sample_weight: ArrayLike | None = None,
    categorical_features: ArrayLike | None = None,
    feature_names: Sequence[Any] | None = None,
    response_method: Literal["auto", "predict_proba", "decision_function"] = "auto",
    percentiles: tuple[float, float] = (0.05, 0.95),
    grid_resolution: int = 100,
    custom_values: Mapping[Any, ArrayLike] | None = None,
    method: Literal["auto", "brute"] = "auto",
    kind: Literal["average", "individual", "both"] = "average",
    n_jobs: int | None = None,
) -> Bunch:
    """Compute how the model's output changes as some features are set to each value of a grid.

    The numbers are those of `sklearn.inspection.partial_dependence` with `method="brute"`. For one
    or two features of a sum of trees, each tree is walked once for the whole grid. Any other case
    takes one prediction for each point.

    Parameters
    ----------
    estimator : estimator
        A fitted regressor, or classifier of one output. One that is not cyboost's, such as a
        pipeline, is passed on to scikit-learn's function.
    X : array-like, dataframe or sparse matrix of shape (n_samples, n_features)
        The rows to average over, in any form that `predict` takes. They also give the grid.
    features : int, str or list of int or str
        The feature to vary, or the features to vary together, by name or by position in `fit`.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts in the average. None counts all rows alike.
    categorical_features : array-like of int, str or bool, default=None
        Numeric features whose grid is to hold every distinct value, as positions, names or a mask.
        Features that the model treats as categories need not be listed.
    feature_names : array-like of shape (n_features,), default=None
        Names to use in place of those seen in `fit`.
    response_method : {"auto", "predict_proba", "decision_function"}, default="auto"
        Which output of a classifier to use. "auto" is `predict_proba`, or a regressor's `predict`.
    percentiles : tuple of float, default=(0.05, 0.95)
        The two quantiles, from 0 to 1, between which the grid of a number or a time runs.
    grid_resolution : int, default=100
        The number of points in such a grid. A feature with fewer distinct values gets those values.
    custom_values : dict, default=None
        Maps a feature's name or position to the values to use as its grid.
    method : {"auto", "brute"}, default="auto"
        Both give the same result. scikit-learn's "recursion" is not offered.
    kind : {"average", "individual", "both"}, default="average"
        Whether to return the mean over the rows, each row's own curve, or both.
    n_jobs : int, default=None
        The number of threads; -1 uses all processors. None takes the model's own `n_jobs`. It does
        not change the result.

    Returns
    -------
    result : sklearn.utils.Bunch
        A dictionary whose keys are also attributes. Each class counts as an output, but of two
        classes there is only the second.

        - `grid_values`: a list with an array for each feature. In that of a category, None stands
          for a missing value.
        - `average`: shape `(n_outputs, len(grid_values[0]), ...)`, unless `kind` is "individual".
        - `individual`: shape `(n_outputs, n_samples, len(grid_values[0]), ...)`, unless `kind` is
          "average".

    See Also
    --------
    plot.partial_dependence : Draw the result.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cyboost import RandomForestRegressor, partial_dependence
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> forest = RandomForestRegressor(random_state=0).fit(X, y)
    >>> partial_dependence(forest, X, ["bmi", "sex"]).average.shape
    (1, 100, 2)
    """
    if method not in ("auto", "brute"):
        raise ValueError(
            f"method must be 'auto' or 'brute', but is {method!r}. cyboost has no 'recursion', "
            "which only estimates the mean over X that these compute."
        )
    if not isinstance(estimator, Estimator):
        from sklearn import inspection

        return inspection.partial_dependence(
            estimator,
            X,
            features,
            sample_weight=sample_weight,
            categorical_features=categorical_features,
            feature_names=feature_names,
            response_method=response_method,
            percentiles=percentiles,
            grid_resolution=grid_resolution,
            method="brute",
            kind=kind,
            **({"custom_values": custom_values} if custom_values else {}),  # since 1.7
        )
    check_options(kind, percentiles, grid_resolution)
    responses = Responses(estimator, X, choose_response(estimator, response_method))
    names = name_features(estimator, feature_names)
    chosen = find_together(features, names)
    listed: Any = [] if categorical_features is None else categorical_features
    discrete = _find_features(listed, names, "categorical_features")
    custom = {
        find_feature(feature, names, "custom_values"): values
        for feature, values in (custom_values or {}).items()
    }
    if unused := [names[feature] for feature in custom if feature not in chosen]:
        warnings.warn(f"custom_values for {unused} are ignored: not in features.", stacklevel=2)
    grids = []
    for feature in chosen:
        column, name = responses.schema.column(feature), names[feature]
        if feature in custom:
            grids.append(grid_of_values(feature, custom[feature], column, name))
        else:
            cells, size = responses.cells(feature), grid_resolution
            resolution = math.inf if feature in discrete else size
            grids.append(grid_of_column(feature, cells, column, name, percentiles, resolution))

    weights = row_fractions(sample_weight, responses.matrix.shape[0])
    n_threads = threads_of(estimator, n_jobs)
    average, individual = responses.on_grid(grids, weights, kind != "average", n_threads)
    result = Bunch(grid_values=[grid.values for grid in grids])
    if kind != "individual":
        result.average = average
    if kind != "average":
        result.individual = individual
    return result


def check_options(kind: Any, percentiles: Any, grid_resolution: Any) -> None:
    if kind not in ("average", "individual", "both"):
        raise ValueError(f"kind must be 'average', 'individual' or 'both', but is {kind!r}.")
    is_pair = np.shape(percentiles) == (2,) and all(isinstance(end, Real) for end in percentiles)
    if not (is_pair and 0 <= percentiles[0] < percentiles[1] <= 1):
        raise ValueError(
            f"percentiles must be two rising numbers from 0 to 1, but is {percentiles!r}."
        )
    if not (isinstance(grid_resolution, Integral) and int(grid_resolution) > 1):
        raise ValueError(f"grid_resolution must be an int above 1, but is {grid_resolution!r}.")


def choose_response(estimator: Estimator, response_method: str) -> str:
    """The name of the estimator's method."""
    check_is_fitted(estimator)
    methods = ["predict"]
    if is_classifier(estimator):
        if getattr(estimator, "n_outputs_", 1) > 1:
            raise ValueError("partial_dependence does not take a classifier of several outputs.")
        methods = [
            name for name in ("predict_proba", "decision_function") if hasattr(estimator, name)
        ]
    allowed = ["auto", *methods] if is_classifier(estimator) else ["auto"]
    if response_method not in allowed:
        raise ValueError(
            f"response_method must be {' or '.join(map(repr, allowed))} for a "
            f"{type(estimator).__name__}, but is {response_method!r}."
        )
    return methods[0] if response_method == "auto" else response_method


def find_together(features: Any, names: list[str]) -> list[int]:
    """The features that span one grid."""
    if isinstance(features, list) and len(features) == 1 and isinstance(features[0], tuple):
        features = features[0]  # scikit-learn documents [(0, 1)]
    chosen = _find_features(features, names, "features")
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(
            f"features must name one or more features, each once, but is {features!r}."
        )
    return chosen


def _find_features(features: Any, names: list[str], argument: str) -> list[int]:
    listed = (
        list(features) if np.iterable(features) and not isinstance(features, str) else [features]
    )
    if listed and all(isinstance(each, bool | np.bool_) for each in listed):
        if len(listed) != len(names):
            raise ValueError(
                f"{argument} is a mask of {len(listed)}, but the model has {len(names)} features."
            )
        return np.flatnonzero(listed).tolist()
    return [find_feature(feature, names, argument) for feature in listed]
