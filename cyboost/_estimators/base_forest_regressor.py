"""What the two regression forests share: means, quantiles and intervals."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cyboost._data.checksum import checksum_rows
from cyboost._data.targets import read_numbers
from cyboost._data.training_set import TrainingSet
from cyboost._estimators.averaging import AveragingRegressor
from cyboost._estimators.base import derived, threads_for
from cyboost._estimators.base_forest import FOREST, BaseForest, Metric
from cyboost._estimators.base_tree import BaseTree
from cyboost._estimators.parameters import BOOLEAN, Parameter, numbers
from cyboost._estimators.tree_rules import REGRESSION_GROWTH
from cyboost._model.intervals import Calibration, Intervals
from cyboost._model.quantiles import LeafTargets
from cyboost._model.serving import no_rows_of
from cyboost._training.forest import ForestPlan
from cyboost._training.out_of_bag import OutOfBag
from cyboost._training.uncertainty import calibrate_held_out, calibrate_out_of_bag, collect_targets
from cyboost._types import Floats

_COVERAGE = numbers("(0.0, 1.0)")


def _r2_in_any_unit(y: Floats, predictions: Floats) -> float:
    """R², after an exact rescaling that keeps squares from overflowing or vanishing."""
    from sklearn.metrics import r2_score

    _, exponents = np.frexp(np.abs(y).max(axis=0))
    return float(r2_score(np.ldexp(y, -exponents), np.ldexp(predictions, -exponents)))


class ForestRegressor(AveragingRegressor, BaseForest):
    """What the two regression forests share."""

    _parameters: ClassVar = {
        **FOREST,
        **REGRESSION_GROWTH,
        "quantiles": Parameter(BOOLEAN),
    }

    _private_state = (*BaseForest._private_state, "_leaf_targets", "_calibration")
    _leaf_targets: LeafTargets | None = None
    _calibration: Calibration | None = None

    def predict(self, X: Any) -> Floats:
        """Predict the target of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The mean of the trees' predictions.
        """
        return self._predict(X, self.n_jobs)

    def predict_quantiles(self, X: Any, q: ArrayLike) -> Floats:
        """Predict quantiles of the target, as in Meinshausen's quantile regression forest.

        Each tree shares an equal weight among the training rows in the leaf that a row reaches. A
        quantile is the least target at which those weights add up to `q`. The forest must have been
        fitted with `quantiles=True`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.
        q : float or sequence of float
            Levels from 0 to 1, in any order.

        Returns
        -------
        quantiles : ndarray of shape (n_samples,) or (n_samples, len(q))
            Each is one of the training targets. They are not calibrated, as `predict_interval` is.

        Examples
        --------
        >>> from cyboost import ExtraTreesRegressor
        >>> X, y = [[0]] * 5 + [[1]] * 5, [1, 2, 3, 4, 5, 10, 20, 30, 40, 50]
        >>> forest = ExtraTreesRegressor(quantiles=True).fit(X, y)
        >>> forest.predict_quantiles([[0], [1]], [0.1, 0.5, 0.9]).tolist()
        [[1.0, 3.0, 5.0], [10.0, 30.0, 50.0]]
        """
        targets = self._kept_targets()
        levels = np.asarray(q)
        is_numeric = levels.dtype.kind in "fiu" and levels.ndim < 2 and levels.size
        if not is_numeric or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"q must be a number from 0 to 1, or a list of them. Got {q!r}.")
        matrix = self._encode(X)
        found = targets.quantiles(
            self._leaf_finder,
            matrix,
            levels.astype(np.float64).ravel(),
            threads_for(matrix, self.n_jobs),
        )
        return found if levels.ndim else found.ravel()

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Predict an interval that holds each row's target with probability `coverage`.

        The width follows the spread of the targets in the row's leaves, calibrated on the errors of
        the out-of-bag rows. The forest must have been fitted with `quantiles=True` and
        `bootstrap=True`, on rows like those that it predicts, or else have had `calibrate` called.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.
        coverage : float, default=0.9
            Between 0 and 1. The misses are shared equally between the two sides.

        Returns
        -------
        bounds : ndarray of shape (n_samples, 2)
            The lower and the upper end. Without `calibrate`, they lie within the range of the
            training targets.

        Warns
        -----
        UserWarning
            If `coverage` is above (n - 1) / (n + 1), for n calibrating rows. The intervals are then
            the widest known or, after `calibrate`, infinite.

        Examples
        --------
        >>> from sklearn.datasets import make_friedman1
        >>> from cyboost import RandomForestRegressor
        >>> X, y = make_friedman1(4000, noise=1, random_state=0)
        >>> forest = RandomForestRegressor(quantiles=True, random_state=0).fit(X[:2000], y[:2000])
        >>> lower, upper = forest.predict_interval(X[2000:], coverage=0.8).T
        >>> print(f"{((lower <= y[2000:]) & (y[2000:] <= upper)).mean():.1f}")
        0.8
        """
        intervals = self._intervals
        if intervals is None:
            raise ValueError(
                "This forest has no out-of-bag errors to calibrate intervals on. Fit it with "
                "quantiles=True and bootstrap=True, and add trees when a warm start changes the "
                "rows, or call calibrate(X, y) with rows that it has not seen."
            )
        if not _COVERAGE.accepts(coverage):
            raise ValueError(f"coverage must be {_COVERAGE.description}. Got {coverage!r}.")
        matrix = self._encode(X)
        return intervals.predict(matrix, float(coverage), threads_for(matrix, self.n_jobs))

    def calibrate(self, X: Any, y: Any) -> Self:
        """Set the intervals from the errors on rows that the fit did not see: split conformal.

        A new row that is exchangeable with these then falls in its interval with at least the
        probability asked for. The trees and `predict` stay as they are, so after a drift an
        interval need not hold the prediction. It lasts until the next `fit` or `calibrate`, and
        needs neither `quantiles` nor `bootstrap`, though widths follow the noise better with them.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows like those that the forest will predict, such as the latest month's. A coverage of
            0.9 needs at least 19, and some hundreds make it steady.
        y : array-like of shape (n_samples,)
            Their targets.

        Returns
        -------
        self : estimator
            This forest, calibrated.

        Raises
        ------
        ValueError
            If the forest has several outputs, or X and y are what `fit` was given. A part or a
            shuffle of the training rows gives intervals that are just as wrong, but is not
            detected.

        Examples
        --------
        >>> from sklearn.datasets import make_friedman1
        >>> from cyboost import RandomForestRegressor
        >>> X, y = make_friedman1(6000, noise=1, random_state=0)
        >>> y[2000:] += 5  # a drift
        >>> forest = RandomForestRegressor(random_state=0).fit(X[:2000], y[:2000])
        >>> lower, upper = forest.calibrate(X[2000:4000], y[2000:4000]).predict_interval(X[4000:]).T
        >>> print(f"{((lower <= y[4000:]) & (y[4000:] <= upper)).mean():.1f}")
        0.9
        """
        matrix = self._encode(X)
        if self.n_outputs_ > 1:
            raise ValueError(
                f"calibrate needs a single output, but this forest has {self.n_outputs_}. "
                "Fit one forest for each."
            )
        target = read_numbers(y, matrix.shape[0], multi_output=False)
        checksum = checksum_rows(TrainingSet(matrix, target, None, self._schema))
        if self._bootstrap is not None and self._bootstrap.checksum == checksum:
            raise ValueError(
                "calibrate needs rows that the fit did not see, but X and y are the training rows, "
                "whose small errors would make the intervals far too narrow. Hold some rows out, "
                "or fit with quantiles=True and bootstrap=True, which needs no calibrate."
            )
        calibration = calibrate_held_out(
            *(self._stored_trees, self._leaf_targets, self._calibration),
            *(matrix, target.values[:, 0], threads_for(matrix, self.n_jobs)),
        )
        return self._adopt(**{**self._fitted_state(), "_calibration": calibration})

    def _kept_targets(self) -> LeafTargets:
        self._fitted_schema()
        if self._leaf_targets is None:
            raise ValueError(
                "This forest has not kept the targets in its leaves. Fit it with quantiles=True."
            )
        return self._leaf_targets

    @derived
    def _intervals(self) -> Intervals | None:
        if self._calibration is None:
            return None
        state = self._stored_trees, self._leaf_targets, self._calibration
        return Intervals(*state, no_rows_of(self._schema))

    def _plan(self, template: BaseTree, data: TrainingSet) -> ForestPlan:
        if self.quantiles and (n_outputs := data.target.values.shape[1]) > 1:
            raise ValueError(
                f"quantiles=True needs a single output, but y has {n_outputs}. "
                "Fit one forest for each."
            )
        return super()._plan(template, data)

    def _learn_quantiles(self, out_of_bag: OutOfBag) -> dict[str, Any]:
        if not self.quantiles:
            return {}
        targets = collect_targets(out_of_bag)
        return {"_leaf_targets": targets, "_calibration": calibrate_out_of_bag(out_of_bag, targets)}

    def _describe_out_of_bag(self, means: Floats) -> tuple[dict[str, Any], NDArray[Any], Metric]:
        predictions = means[:, :, 0]
        public = predictions[:, 0] if means.shape[1] == 1 else predictions
        return {"oob_prediction_": public}, predictions, _r2_in_any_unit
