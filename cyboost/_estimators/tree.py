"""Single decision trees."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.metadata_routing import UNUSED

from cyboost._estimators.averaging import (
    AveragingClassifier,
    AveragingRegressor,
)
from cyboost._estimators.base import derived
from cyboost._estimators.base_tree import BaseTree
from cyboost._estimators.parameters import CATEGORICAL_FEATURES, RANDOM_STATE, Seed
from cyboost._estimators.tree_rules import (
    CLASS_WEIGHT,
    CLASSIFICATION_GROWTH,
    REGRESSION_GROWTH,
    SPLITTER,
)
from cyboost._model.server import Server
from cyboost._model.serving import LeafSum
from cyboost._types import Floats

_TREE = {
    "splitter": SPLITTER,
    "random_state": RANDOM_STATE,
    "categorical_features": CATEGORICAL_FEATURES,
}


class DecisionTreeClassifier(AveragingClassifier, BaseTree):
    """A classification tree with exact splits.

    Each node takes the split that most lowers `criterion`, and each leaf holds the classes' shares
    of its rows' weight. The manual has more in docs/forests.md.

    Parameters
    ----------
    criterion : {'gini', 'entropy', 'log_loss'}, default='gini'
        The impurity that splits lower. 'log_loss' is another name for 'entropy'.
    splitter : {'best', 'random'}, default='best'
        'best' tries every threshold of each candidate feature, and 'random' draws one for each.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a split may leave on either side. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least fraction of the total weight that a split may leave on either side, up to 0.5.
    max_features : int or float or {'sqrt', 'log2', 'auto'} or None, default=None
        How many features are drawn as candidates at each node: a number, a fraction, or the square
        root or logarithm of their count. None means all, and 'auto' is 'sqrt'. More are drawn for
        as long as every candidate is constant.
    random_state : int or RandomState or None, default=None
        The source of every random choice. An int gives the same model on every run, and None draws
        from NumPy's global generator.
    max_leaf_nodes : int or None, default=None
        If set, a tree grows to at most this many leaves, taking the most useful split first.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the impurity, once the decrease is multiplied by the
        node's fraction of the total weight.
    class_weight : dict, list of dict, 'balanced' or None, default=None
        Factors for the rows' weights, as `{label: factor}` or a list with one such dict for each
        output. 'balanced' makes a class's factor inverse to its number of rows.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning: a branch is cut unless it lowers the tree's
        impurity by more than this for each leaf that it adds. 0 prunes nothing.
    monotonic_cst : array-like of shape (n_features,) or None, default=None
        For each feature, 1 if the probability of the second class may only rise with it, -1 if it
        may only fall, and 0 if it is free. It needs two classes and a single output.
    categorical_features : array-like of columns, 'from_dtype' or None, default='from_dtype'
        The columns that hold unordered categories, as names, indices or a boolean mask.
        'from_dtype' takes category columns, and text that spells no numbers or times. None takes
        none.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list with one for each output
        The labels, in the order of the columns of `predict_proba`.
    n_classes_ : int, or a list with one for each output
        The number of labels.
    tree_ : TreeView
        The nodes, as read-only arrays.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the impurity that the splits removed.
    max_features_ : int
        The number that `max_features` came to.
    n_outputs_ : int
        The number of columns of y.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names and all were strings.
    categories_ : list of ndarray or None
        For each feature its levels, or None if it is not categorical.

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
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.
        check_input : bool, default=True
            Accepted as in scikit-learn, and ignored: input is always checked.

        Returns
        -------
        labels : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The heaviest class in the row's leaf.
        """
        return self._winners.predict(X, 1, lambda codes: self._name_classes(codes.astype(np.intp)))

    _server_names = ("_server", "_winners")

    @derived
    def _winners(self) -> Server:
        """Each leaf's class, so that `predict` costs the same however many classes there are."""
        values = self._trees.values
        winners = [values[:, at, : len(own)].argmax(1) for at, own in enumerate(self._classes)]
        return self._serve([LeafSum(self._trees, np.column_stack(winners).astype(np.float64))])

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.
        check_input : bool, default=True
            Accepted as in scikit-learn, and ignored: input is always checked.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes), or a list with one for each output
            The classes' shares of the weight in the row's leaf. A column for each of `classes_`.
        """
        return self._predict_proba(X, 1)


class DecisionTreeRegressor(AveragingRegressor, BaseTree):
    """A regression tree with exact splits.

    Each node takes the split that most lowers `criterion`, and each leaf predicts the mean or the
    median of its rows' targets. The manual has more in docs/forests.md.

    Parameters
    ----------
    criterion : {'squared_error', 'absolute_error', 'poisson', 'friedman_mse'}, default='squared_error'
        The loss that splits lower. A leaf predicts its median under 'absolute_error', and otherwise
        its mean. 'poisson' is for counts and rates, which cannot be negative. 'friedman_mse' is
        another name for 'squared_error'.
    splitter : {'best', 'random'}, default='best'
        'best' tries every threshold of each candidate feature, and 'random' draws one for each.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a split may leave on either side. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least fraction of the total weight that a split may leave on either side, up to 0.5.
    max_features : int or float or {'sqrt', 'log2', 'auto'} or None, default=None
        How many features are drawn as candidates at each node: a number, a fraction, or the square
        root or logarithm of their count. 1.0, None and 'auto' mean all. More are drawn for as long
        as every candidate is constant.
    random_state : int or RandomState or None, default=None
        The source of every random choice. An int gives the same model on every run, and None draws
        from NumPy's global generator.
    max_leaf_nodes : int or None, default=None
        If set, a tree grows to at most this many leaves, taking the most useful split first.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the impurity, once the decrease is multiplied by the
        node's fraction of the total weight.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning: a branch is cut unless it lowers the tree's
        impurity by more than this for each leaf that it adds. 0 prunes nothing.
    monotonic_cst : array-like of shape (n_features,) or None, default=None
        For each feature, 1 if the prediction may only rise with it, -1 if it may only fall, and 0
        if it is free. It needs a single output.
    categorical_features : array-like of columns, 'from_dtype' or None, default='from_dtype'
        The columns that hold unordered categories, as names, indices or a boolean mask.
        'from_dtype' takes category columns, and text that spells no numbers or times. None takes
        none.

    Attributes
    ----------
    tree_ : TreeView
        The nodes, as read-only arrays.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the impurity that the splits removed.
    max_features_ : int
        The number that `max_features` came to.
    n_outputs_ : int
        The number of columns of y.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names and all were strings.
    categories_ : list of ndarray or None
        For each feature its levels, or None if it is not categorical.

    Examples
    --------
    >>> from cyboost import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [1, 2, 10, 12])
    >>> tree.predict([[3], [7]]).tolist()
    [1.5, 11.0]
    """  # noqa: E501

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
        """Predict the target of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.
        check_input : bool, default=True
            Accepted as in scikit-learn, and ignored: input is always checked.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The value of the row's leaf.
        """
        return self._predict(X, 1)


class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree that draws its thresholds at random, for use in ensembles.

    It is a `DecisionTreeClassifier` with other defaults, and `ExtraTreesClassifier` is a forest of
    them. The manual has more in docs/forests.md.

    Parameters
    ----------
    criterion : {'gini', 'entropy', 'log_loss'}, default='gini'
        The impurity that splits lower. 'log_loss' is another name for 'entropy'.
    splitter : {'random', 'best'}, default='random'
        'best' tries every threshold of each candidate feature, and 'random' draws one for each.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a split may leave on either side. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least fraction of the total weight that a split may leave on either side, up to 0.5.
    max_features : int or float or {'sqrt', 'log2', 'auto'} or None, default='sqrt'
        How many features are drawn as candidates at each node: a number, a fraction, or the square
        root or logarithm of their count. None means all, and 'auto' is 'sqrt'. More are drawn for
        as long as every candidate is constant.
    random_state : int or RandomState or None, default=None
        The source of every random choice. An int gives the same model on every run, and None draws
        from NumPy's global generator.
    max_leaf_nodes : int or None, default=None
        If set, a tree grows to at most this many leaves, taking the most useful split first.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the impurity, once the decrease is multiplied by the
        node's fraction of the total weight.
    class_weight : dict, list of dict, 'balanced' or None, default=None
        Factors for the rows' weights, as `{label: factor}` or a list with one such dict for each
        output. 'balanced' makes a class's factor inverse to its number of rows.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning: a branch is cut unless it lowers the tree's
        impurity by more than this for each leaf that it adds. 0 prunes nothing.
    monotonic_cst : array-like of shape (n_features,) or None, default=None
        For each feature, 1 if the probability of the second class may only rise with it, -1 if it
        may only fall, and 0 if it is free. It needs two classes and a single output.
    categorical_features : array-like of columns, 'from_dtype' or None, default='from_dtype'
        The columns that hold unordered categories, as names, indices or a boolean mask.
        'from_dtype' takes category columns, and text that spells no numbers or times. None takes
        none.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list with one for each output
        The labels, in the order of the columns of `predict_proba`.
    n_classes_ : int, or a list with one for each output
        The number of labels.
    tree_ : TreeView
        The nodes, as read-only arrays.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the impurity that the splits removed.
    max_features_ : int
        The number that `max_features` came to.
    n_outputs_ : int
        The number of columns of y.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names and all were strings.
    categories_ : list of ndarray or None
        For each feature its levels, or None if it is not categorical.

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
    """A regression tree that draws its thresholds at random, for use in ensembles.

    It is a `DecisionTreeRegressor` with other defaults, and `ExtraTreesRegressor` is a forest of
    them. The manual has more in docs/forests.md.

    Parameters
    ----------
    criterion : {'squared_error', 'absolute_error', 'poisson', 'friedman_mse'}, default='squared_error'
        The loss that splits lower. A leaf predicts its median under 'absolute_error', and otherwise
        its mean. 'poisson' is for counts and rates, which cannot be negative. 'friedman_mse' is
        another name for 'squared_error'.
    splitter : {'random', 'best'}, default='random'
        'best' tries every threshold of each candidate feature, and 'random' draws one for each.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a fraction of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a split may leave on either side. A float is a fraction of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least fraction of the total weight that a split may leave on either side, up to 0.5.
    max_features : int or float or {'sqrt', 'log2', 'auto'} or None, default=1.0
        How many features are drawn as candidates at each node: a number, a fraction, or the square
        root or logarithm of their count. 1.0, None and 'auto' mean all. More are drawn for as long
        as every candidate is constant.
    random_state : int or RandomState or None, default=None
        The source of every random choice. An int gives the same model on every run, and None draws
        from NumPy's global generator.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the impurity, once the decrease is multiplied by the
        node's fraction of the total weight.
    max_leaf_nodes : int or None, default=None
        If set, a tree grows to at most this many leaves, taking the most useful split first.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning: a branch is cut unless it lowers the tree's
        impurity by more than this for each leaf that it adds. 0 prunes nothing.
    monotonic_cst : array-like of shape (n_features,) or None, default=None
        For each feature, 1 if the prediction may only rise with it, -1 if it may only fall, and 0
        if it is free. It needs a single output.
    categorical_features : array-like of columns, 'from_dtype' or None, default='from_dtype'
        The columns that hold unordered categories, as names, indices or a boolean mask.
        'from_dtype' takes category columns, and text that spells no numbers or times. None takes
        none.

    Attributes
    ----------
    tree_ : TreeView
        The nodes, as read-only arrays.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the impurity that the splits removed.
    max_features_ : int
        The number that `max_features` came to.
    n_outputs_ : int
        The number of columns of y.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names and all were strings.
    categories_ : list of ndarray or None
        For each feature its levels, or None if it is not categorical.

    Examples
    --------
    >>> from cyboost import ExtraTreeRegressor
    >>> tree = ExtraTreeRegressor(random_state=0).fit([[1], [2], [8], [9]], [1, 2, 10, 12])
    >>> tree.predict([[1], [9]]).tolist()
    [1.0, 12.0]
    """  # noqa: E501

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
