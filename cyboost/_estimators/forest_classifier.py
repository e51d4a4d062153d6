"""Random forests and extra trees for classification."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar

from numpy.typing import ArrayLike, NDArray

from cyboost._data.training_set import TrainingSet
from cyboost._estimators.averaging import AveragingClassifier
from cyboost._estimators.base_forest import FOREST, BaseForest, Metric
from cyboost._estimators.base_tree import BaseTree
from cyboost._estimators.parameters import Parameter, Seed, options
from cyboost._estimators.tree import DecisionTreeClassifier, ExtraTreeClassifier
from cyboost._estimators.tree_rules import CLASS_WEIGHT, CLASSIFICATION_GROWTH
from cyboost._training.class_weights import weigh_classes
from cyboost._training.forest import ForestPlan
from cyboost._types import Floats


class ForestClassifier(AveragingClassifier, BaseForest):
    """What the two classification forests share."""

    _parameters: ClassVar = {
        **FOREST,
        **CLASSIFICATION_GROWTH,
        "class_weight": Parameter(options("balanced_subsample"), *CLASS_WEIGHT.kinds),
    }

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        labels : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The class with the highest `predict_proba`.
        """
        return self._predict(X, self.n_jobs)

    def predict_proba(self, X: Any) -> Any:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes), or a list with one for each output
            The mean of the trees' probabilities. A column for each of `classes_`.
        """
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
    """A random forest for classification, with exact splits.

    Each tree is grown on its own sample of the rows, and the forest averages their probabilities.
    The manual has more in docs/forests.md and docs/rare-classes.md.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {'gini', 'entropy', 'log_loss'}, default='gini'
        The impurity that splits lower. 'log_loss' is another name for 'entropy'.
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
    max_leaf_nodes : int or None, default=None
        If set, a tree grows to at most this many leaves, taking the most useful split first.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the impurity, once the decrease is multiplied by the
        node's fraction of the total weight.
    bootstrap : bool, default=True
        Whether each tree is grown on its own sample of the rows, drawn with replacement in
        proportion to their weights. If not, every tree gets every row with its weight.
    oob_score : bool or str or callable, default=False
        Whether to predict each training row with the trees that did not draw it, and how to score
        that. It needs `bootstrap=True`. True is accuracy. A scikit-learn scorer, or its name such
        as 'roc_auc', gets probabilities if it needs them. For 'f1' and its like, the positive class
        is the label 1. If there is none, it is a class with under a third of the rows, or else
        `classes_[1]`. Any other callable is a `metric(y_true, y_pred)`, which gets classes as their
        positions in `classes_`.
    n_jobs : int or None, default=None
        The number of threads, counted as in joblib: None is 1 outside a `joblib.parallel_config`,
        -1 is every core and -2 all but one. The results do not depend on it.
    random_state : int or RandomState or None, default=None
        The source of every random choice. An int gives the same model on every run, and None draws
        from NumPy's global generator.
    verbose : int or bool, default=0
        If not 0, `fit` shows a progress bar.
    warm_start : bool, default=False
        Whether `fit` keeps the trees that there are, and adds to them up to `n_estimators`.
    class_weight : dict, list of dict, {'balanced', 'balanced_subsample'} or None, default=None
        Factors for the rows' weights, as `{label: factor}` or a list with one such dict for each
        output. 'balanced' gives every class the same total weight, and 'balanced_subsample' does
        that within each tree's sample.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning: a branch is cut unless it lowers the tree's
        impurity by more than this for each leaf that it adds. 0 prunes nothing.
    max_samples : int or float or None, default=None
        The size of each tree's sample. None is the number of rows. A float is a fraction of the sum
        of the weights or of the number of rows with weight, whichever is larger. It needs
        `bootstrap=True`.
    monotonic_cst : array-like of shape (n_features,) or None, default=None
        For each feature, 1 if the probability of the second class may only rise with it, -1 if it
        may only fall, and 0 if it is free. It needs two classes and a single output.
    categorical_features : array-like of columns, 'from_dtype' or None, default='from_dtype'
        The columns that hold unordered categories, as names, indices or a boolean mask.
        'from_dtype' takes category columns, and text that spells no numbers or times. None takes
        none.
    native : bool, default=True
        If False, scikit-learn grows the trees, at its own speed. That is for audits: they then
        equal its forest's down to the rounding that settles equally good splits.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list with one for each output
        The labels, in the order of the columns of `predict_proba`.
    n_classes_ : int, or a list with one for each output
        The number of labels.
    estimators_ : sequence of DecisionTreeClassifier
        The trees. Assign a list to cut or merge forests. They predict positions in `classes_`.
    estimator_ : DecisionTreeClassifier
        The unfitted tree whose parameters all the trees have.
    estimators_samples_ : list of ndarray
        For each tree, the rows that it drew, if those are known.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the impurity that a tree's splits removed, averaged over the
        trees. It favours features of many values, which `cyboost.oob_importances` does not.
    oob_score_ : float
        With `oob_score`, the score of the rows with weight. It is NaN if some class has no row that
        a tree left out.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        With `oob_score`, each training row's probabilities from the trees that did not draw it, or
        NaN if every tree did. Several outputs add a last axis.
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
    """Extremely randomised trees for classification.

    Each node takes the best of one random threshold for each candidate feature, and the forest
    averages the trees' probabilities. By default every tree gets every row. The manual has more in
    docs/forests.md and docs/rare-classes.md.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {'gini', 'entropy', 'log_loss'}, default='gini'
        The impurity that splits lower. 'log_loss' is another name for 'entropy'.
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
    max_leaf_nodes : int or None, default=None
        If set, a tree grows to at most this many leaves, taking the most useful split first.
    min_impurity_decrease : float, default=0.0
        The least that a split must lower the impurity, once the decrease is multiplied by the
        node's fraction of the total weight.
    bootstrap : bool, default=False
        Whether each tree is grown on its own sample of the rows, drawn with replacement in
        proportion to their weights. If not, every tree gets every row with its weight.
    oob_score : bool or str or callable, default=False
        Whether to predict each training row with the trees that did not draw it, and how to score
        that. It needs `bootstrap=True`. True is accuracy. A scikit-learn scorer, or its name such
        as 'roc_auc', gets probabilities if it needs them. For 'f1' and its like, the positive class
        is the label 1. If there is none, it is a class with under a third of the rows, or else
        `classes_[1]`. Any other callable is a `metric(y_true, y_pred)`, which gets classes as their
        positions in `classes_`.
    n_jobs : int or None, default=None
        The number of threads, counted as in joblib: None is 1 outside a `joblib.parallel_config`,
        -1 is every core and -2 all but one. The results do not depend on it.
    random_state : int or RandomState or None, default=None
        The source of every random choice. An int gives the same model on every run, and None draws
        from NumPy's global generator.
    verbose : int or bool, default=0
        If not 0, `fit` shows a progress bar.
    warm_start : bool, default=False
        Whether `fit` keeps the trees that there are, and adds to them up to `n_estimators`.
    class_weight : dict, list of dict, {'balanced', 'balanced_subsample'} or None, default=None
        Factors for the rows' weights, as `{label: factor}` or a list with one such dict for each
        output. 'balanced' gives every class the same total weight, and 'balanced_subsample' does
        that within each tree's sample.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning: a branch is cut unless it lowers the tree's
        impurity by more than this for each leaf that it adds. 0 prunes nothing.
    max_samples : int or float or None, default=None
        The size of each tree's sample. None is the number of rows. A float is a fraction of the sum
        of the weights or of the number of rows with weight, whichever is larger. It needs
        `bootstrap=True`.
    monotonic_cst : array-like of shape (n_features,) or None, default=None
        For each feature, 1 if the probability of the second class may only rise with it, -1 if it
        may only fall, and 0 if it is free. It needs two classes and a single output.
    categorical_features : array-like of columns, 'from_dtype' or None, default='from_dtype'
        The columns that hold unordered categories, as names, indices or a boolean mask.
        'from_dtype' takes category columns, and text that spells no numbers or times. None takes
        none.
    native : bool, default=True
        If False, scikit-learn grows the trees, at its own speed. That is for audits: they then
        equal its forest's down to the rounding that settles equally good splits.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list with one for each output
        The labels, in the order of the columns of `predict_proba`.
    n_classes_ : int, or a list with one for each output
        The number of labels.
    estimators_ : sequence of ExtraTreeClassifier
        The trees. Assign a list to cut or merge forests. They predict positions in `classes_`.
    estimator_ : ExtraTreeClassifier
        The unfitted tree whose parameters all the trees have.
    estimators_samples_ : list of ndarray
        For each tree, the rows that it drew, if those are known.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the impurity that a tree's splits removed, averaged over the
        trees. It favours features of many values, which `cyboost.oob_importances` does not.
    oob_score_ : float
        With `oob_score`, the score of the rows with weight. It is NaN if some class has no row that
        a tree left out.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        With `oob_score`, each training row's probabilities from the trees that did not draw it, or
        NaN if every tree did. Several outputs add a last axis.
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
