"""Random forests and extra trees for regression."""

from typing import Any, ClassVar

from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import r2_score

from cyboost._estimators.averaging import AveragingRegressor
from cyboost._estimators.base_forest import FOREST, BaseForest, Metric
from cyboost._estimators.parameters import BOOLEAN, Parameter, Seed
from cyboost._estimators.tree import DecisionTreeRegressor, ExtraTreeRegressor
from cyboost._estimators.tree_rules import REGRESSION_GROWTH
from cyboost._types import Floats


class ForestRegressor(AveragingRegressor, BaseForest):
    """What the two regression forests share."""

    _parameters: ClassVar = {
        **FOREST,
        **REGRESSION_GROWTH,
        "quantiles": Parameter(
            "Whether to keep the targets in each leaf, for `predict_quantiles` and "
            "`predict_interval`. It needs a single output, and does not change the trees.",
            BOOLEAN,
        ),
    }
    _attributes_text = f"""{BaseForest._attributes_text}\
oob_prediction_ : ndarray of shape (n_samples[, n_outputs])
    With `oob_score`, each training row's prediction from the trees that did not draw it.
    It is NaN if every tree did."""

    def predict(self, X: Any) -> Floats:
        """The mean of the trees' predictions, with one column for each output if several."""
        return self._predict(X, self.n_jobs)

    def _describe_out_of_bag(self, means: Floats) -> tuple[dict[str, Any], NDArray[Any], Metric]:
        predictions = means[:, :, 0]
        public = predictions[:, 0] if means.shape[1] == 1 else predictions
        return {"oob_prediction_": public}, predictions, r2_score


class RandomForestRegressor(ForestRegressor):
    """A random forest: the mean of trees grown on samples of the rows, with exact splits.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cyboost import RandomForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = RandomForestRegressor(oob_score=True, random_state=0).fit(X, y)
    >>> round(forest.oob_score_, 2)
    0.42
    """

    _tree_class = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Metric = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: ArrayLike | None = "from_dtype",
        native: bool = True,
        quantiles: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.native = native
        self.quantiles = quantiles


class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised trees: the mean of trees whose thresholds are drawn at random.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from cyboost import ExtraTreesRegressor
    >>> forest = ExtraTreesRegressor(random_state=0).fit([[1], [2], [8], [9]], [1, 2, 10, 12])
    >>> forest.predict([[1], [9]]).tolist()
    [1.0, 12.0]
    """

    _tree_class = ExtraTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Metric = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: ArrayLike | None = "from_dtype",
        native: bool = True,
        quantiles: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.native = native
        self.quantiles = quantiles
