"""Random forests and extra trees for classification."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar

from numpy.typing import ArrayLike, NDArray

from cyboost._data.training_set import TrainingSet
from cyboost._estimators.averaging import AveragingClassifier
from cyboost._estimators.base_forest import FOREST, BaseForest, Metric
from cyboost._estimators.parameters import Parameter, Seed, options
from cyboost._estimators.tree import BaseTree, DecisionTreeClassifier, ExtraTreeClassifier
from cyboost._estimators.tree_rules import CLASS_WEIGHT, CLASSIFICATION_GROWTH
from cyboost._training.class_weights import weigh_classes
from cyboost._training.forest import ForestPlan
from cyboost._types import Floats


class ForestClassifier(AveragingClassifier, BaseForest):
    """What the two classification forests share."""

    _parameters: ClassVar = {
        **FOREST,
        **CLASSIFICATION_GROWTH,
        "class_weight": Parameter(
            f"{CLASS_WEIGHT.text} 'balanced_subsample' does that within each tree's sample.",
            options("balanced_subsample"),
            *CLASS_WEIGHT.kinds,
        ),
    }
    _attributes_text = f"""{BaseForest._attributes_text}\
classes_ : ndarray, or a list with one for each output
    The labels, in the order of the columns of `predict_proba`.
n_classes_ : int, or a list with one for each output
    The number of labels.
oob_decision_function_ : ndarray of shape (n_samples, n_classes[, n_outputs])
    With `oob_score`, each training row's probabilities from the trees that did not draw it.
    They are NaN if every tree did."""

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row, with one column for each output if several."""
        return self._predict(X, self.n_jobs)

    def predict_proba(self, X: Any) -> Any:
        """The mean of the trees' probabilities: (n_samples, n_classes), or a list by output."""
        return self._predict_proba(X, self.n_jobs)

    def _check_parameters_for_fit(self) -> None:
        super()._check_parameters_for_fit()
        if self.warm_start and isinstance(self.class_weight, str):
            warnings.warn(
                f"With warm_start=True, class_weight={self.class_weight!r} balances the rows of "
                "each fit apart. If they differ from fit to fit, give the weights as a dict.",
                stacklevel=3,
            )

    def _plan(self, template: BaseTree, data: TrainingSet) -> ForestPlan:
        n_classes = data.target.n_classes or ()
        if self.oob_score and len(n_classes) > 1 and max(n_classes) > 2:
            raise ValueError(
                "The type of target cannot be used to compute OOB estimates: y has several "
                f"outputs, one with {max(n_classes)} classes. Set oob_score=False."
            )
        if self.class_weight == "balanced_subsample" and self.bootstrap:
            return replace(super()._plan(template, data), balance_each_tree=True)
        if self.class_weight is None:
            return super()._plan(template, data)
        weights = weigh_classes(self.class_weight, data.target, data.weights, balance_weights=True)
        return super()._plan(template, replace(data, weights=weights))

    def _describe_out_of_bag(self, means: Floats) -> tuple[dict[str, Any], NDArray[Any], Metric]:
        from sklearn.metrics import accuracy_score

        proba = means[:, 0] if means.shape[1] == 1 else means.transpose(0, 2, 1)
        return {"oob_decision_function_": proba}, means.argmax(axis=2), accuracy_score


class RandomForestClassifier(ForestClassifier):
    """A random forest: the mean of trees grown on samples of the rows, with exact splits.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from cyboost import RandomForestClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> forest.predict([[5.0, 3.4, 1.5, 0.2]]).tolist(), round(forest.oob_score_, 2)
    ([0], 0.95)
    """

    _tree_class = DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | str | Metric = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: ArrayLike | None = "from_dtype",
        native: bool = True,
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
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.native = native


class ExtraTreesClassifier(ForestClassifier):
    """Extremely randomised trees: the mean of trees whose thresholds are drawn at random.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from cyboost import ExtraTreesClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> ExtraTreesClassifier(random_state=0).fit(X, y).predict([[5.0, 3.4, 1.5, 0.2]]).tolist()
    [0]
    """

    _tree_class = ExtraTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | str | Metric = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: ArrayLike | None = "from_dtype",
        native: bool = True,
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
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.native = native
