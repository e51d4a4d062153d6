"""Single decision trees."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from cyboost._data.schema import Schema
from cyboost._data.targets import Classes
from cyboost._estimators.averaging import (
    Averaging,
    AveragingClassifier,
    AveragingRegressor,
    output_attributes,
)
from cyboost._estimators.base import derived
from cyboost._estimators.parameters import CATEGORICAL_FEATURES, RANDOM_STATE, Seed
from cyboost._estimators.tree_rules import (
    CLASS_WEIGHT,
    CLASSIFICATION_GROWTH,
    REGRESSION_GROWTH,
    SPLITTER,
    count_features,
    resolve_rules,
)
from cyboost._model import paths
from cyboost._model.server import Server
from cyboost._model.serving import LeafSum
from cyboost._model.tree_view import TreeView
from cyboost._model.trees import Trees
from cyboost._threads import Workers
from cyboost._training.class_weights import weigh_classes
from cyboost._training.grower import Grower
from cyboost._training.nominal import encode_levels
from cyboost._training.pruning import pruning_path
from cyboost._training.seeds import draw_seeds
from cyboost._types import Floats

_TREE = {
    "splitter": SPLITTER,
    "random_state": RANDOM_STATE,
    "categorical_features": CATEGORICAL_FEATURES,
}


class BaseTree(Averaging):
    """What classification and regression trees share."""

    _private_state = (*Averaging._private_state, "_forest_classes")
    # check_input is an option, and not data for a meta-estimator to route.
    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, check_input: bool = True
    ) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            The features, which may have missing values.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The labels or numbers to predict.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight 0 is left out.
        check_input : bool, default=True
            Accepted as in scikit-learn, here and in the other methods. Input is always checked.

        Returns
        -------
        self
        """
        self._check_parameters()
        data = self._read_training_set(X, y, sample_weight, self.categorical_features)
        rules = resolve_rules(self, data)
        weights = weigh_classes(getattr(self, "class_weight", None), data.target, data.weights)
        (stream_seed,) = draw_seeds(self.random_state, 1).tolist()
        encoding = encode_levels(replace(data, weights=weights), stream_seed, by_lot=False)
        with Workers(1) as workers:
            grower = Grower(encoding.X, data.target, rules, workers, 1, nominal=encoding.columns)
            tree = encoding.translate(grower.grow(weights, stream_seed, keep=False))
        return self._adopt(**self._state_of(tree, data.schema, data.target.classes))

    def _state_of(self, tree: Trees, schema: Schema, classes: Classes | None) -> dict[str, Any]:
        """The fitted state of this estimator, had it grown `tree`."""
        return {
            "_schema": schema,
            "_trees": tree,
            "max_features_": count_features(self, schema.n_features),
            **output_attributes(tree, classes),
        }

    @derived
    def tree_(self) -> TreeView:
        """The nodes, as arrays with scikit-learn's names."""
        n_classes = None if self._classes is None else tuple(map(len, self._classes))
        return TreeView(self._trees, self._schema, n_classes)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree_.n_leaves

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """The node number of the leaf that each row of X reaches."""
        matrix = self._encode(X)
        return paths.leaves_of(self._trees, matrix).astype(np.intp)

    def decision_path(self, X: Any, check_input: bool = True) -> csr_matrix:
        """A sparse (n_samples, n_nodes) matrix, with a 1 for each node that a row passes."""
        leaves = self.apply(X)
        return paths.decision_path(self._trees, leaves[None])

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Bunch:
        """Grow an unpruned tree, and list the steps in which pruning takes it back to its root.

        The arguments are those of `fit`. This estimator is left as it is.

        Returns
        -------
        path : Bunch
            `ccp_alphas` holds the value of `ccp_alpha` at which each step is taken, and
            `impurities` the weighted impurity of the leaves after it.
        """
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(unpruned._trees)
        return Bunch(ccp_alphas=alphas, impurities=impurities)


class DecisionTreeClassifier(AveragingClassifier, BaseTree):
    """A classification tree with exact splits.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray, or a list with one for each output
        The labels, in the order of the columns of `predict_proba`.
    n_classes_ : int, or a list with one for each output
        The number of labels.
    n_outputs_ : int
        The number of columns of y.
    max_features_ : int
        The number that `max_features` came to.

    Examples
    --------
    >>> from cyboost import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> tree.predict([[3], [7]]).tolist()
    ['low', 'high']
    """

    _parameters: ClassVar = {**CLASSIFICATION_GROWTH, **_TREE, "class_weight": CLASS_WEIGHT}
    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: ArrayLike | None = "from_dtype",
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The heaviest class in each row's leaf, with one column for each output if several."""
        return self._winners.predict(X, 1, lambda codes: self._name_classes(codes.astype(np.intp)))

    _server_names = ("_server", "_winners")

    @derived
    def _winners(self) -> Server:
        """Each leaf's class, so that `predict` costs the same however many classes there are."""
        values = self._trees.values
        winners = [values[:, at, : len(own)].argmax(1) for at, own in enumerate(self._classes)]
        return self._serve([LeafSum(self._trees, np.column_stack(winners).astype(np.float64))])

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Each row's class probabilities: (n_samples, n_classes), or a list by output."""
        return self._predict_proba(X, 1)


class DecisionTreeRegressor(AveragingRegressor, BaseTree):
    """A regression tree with exact splits.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    n_outputs_ : int
        The number of columns of y.
    max_features_ : int
        The number that `max_features` came to.

    Examples
    --------
    >>> from cyboost import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [1, 2, 10, 12])
    >>> tree.predict([[3], [7]]).tolist()
    [1.5, 11.0]
    """

    _parameters: ClassVar = {**REGRESSION_GROWTH, **_TREE}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: ArrayLike | None = "from_dtype",
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features

    def predict(self, X: Any, check_input: bool = True) -> Floats:
        """The value of each row's leaf, with one column for each output if there are several."""
        return self._predict(X, 1)


class ExtraTreeClassifier(DecisionTreeClassifier):
    """A `DecisionTreeClassifier` that draws its thresholds at random, for use in ensembles.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> from cyboost import ExtraTreeClassifier
    >>> tree = ExtraTreeClassifier(random_state=0).fit([[1], [2], [8], [9]], [0, 0, 1, 1])
    >>> tree.predict([[1], [9]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: ArrayLike | None = "from_dtype",
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features


class ExtraTreeRegressor(DecisionTreeRegressor):
    """A `DecisionTreeRegressor` that draws its thresholds at random, for use in ensembles.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> from cyboost import ExtraTreeRegressor
    >>> tree = ExtraTreeRegressor(random_state=0).fit([[1], [2], [8], [9]], [1, 2, 10, 12])
    >>> tree.predict([[1], [9]]).tolist()
    [1.0, 12.0]
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        random_state: Seed = None,
        min_impurity_decrease: float = 0.0,
        max_leaf_nodes: int | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: ArrayLike | None = "from_dtype",
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.min_impurity_decrease = min_impurity_decrease
        self.max_leaf_nodes = max_leaf_nodes
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
