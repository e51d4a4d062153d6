"""Random forests and extra trees for regression."""

from numpy.typing import ArrayLike

from cyboost._estimators.base_forest import Metric
from cyboost._estimators.base_forest_regressor import ForestRegressor
from cyboost._estimators.parameters import Seed
from cyboost._estimators.tree import DecisionTreeRegressor, ExtraTreeRegressor


class RandomForestRegressor(ForestRegressor):
    """A random forest for regression, with exact splits.

    Each tree is grown on its own sample of the rows, and the forest averages their predictions. The
    manual has more in docs/forests.md and docs/uncertainty.md.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {'squared_error', 'absolute_error', 'poisson', 'friedman_mse'}, default='squared_error'
        The loss that splits lower. A leaf predicts its median under 'absolute_error', and otherwise
        its mean. 'poisson' is for counts and rates, which cannot be negative. 'friedman_mse' is
        another name for 'squared_error'.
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
        that. It needs `bootstrap=True`. True is R². It may also be a scikit-learn scorer, its name,
        or a `metric(y_true, y_pred)`.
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
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning: a branch is cut unless it lowers the tree's
        impurity by more than this for each leaf that it adds. 0 prunes nothing.
    max_samples : int or float or None, default=None
        The size of each tree's sample. None is the number of rows. A float is a fraction of the sum
        of the weights or of the number of rows with weight, whichever is larger. It needs
        `bootstrap=True`.
    monotonic_cst : array-like of shape (n_features,) or None, default=None
        For each feature, 1 if the prediction may only rise with it, -1 if it may only fall, and 0
        if it is free. It needs a single output.
    categorical_features : array-like of columns, 'from_dtype' or None, default='from_dtype'
        The columns that hold unordered categories, as names, indices or a boolean mask.
        'from_dtype' takes category columns, and text that spells no numbers or times. None takes
        none.
    native : bool, default=True
        If False, scikit-learn grows the trees, at its own speed. That is for audits: they then
        equal its forest's down to the rounding that settles equally good splits.
    quantiles : bool, default=False
        Whether to keep the targets in each leaf, for `predict_quantiles` and `predict_interval`. It
        needs a single output, and does not change the trees.

    Attributes
    ----------
    estimators_ : sequence of DecisionTreeRegressor
        The trees. Assign a list to cut or merge forests.
    estimator_ : DecisionTreeRegressor
        The unfitted tree whose parameters all the trees have.
    estimators_samples_ : list of ndarray
        For each tree, the rows that it drew, if those are known.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the impurity that a tree's splits removed, averaged over the
        trees. It favours features of many values, which `cyboost.oob_importances` does not.
    oob_score_ : float
        With `oob_score`, the score of the rows with weight.
    oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        With `oob_score`, each training row's prediction from the trees that did not draw it, or NaN
        if every tree did.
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
    >>> from sklearn.datasets import load_diabetes
    >>> from cyboost import RandomForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = RandomForestRegressor(oob_score=True, random_state=0).fit(X, y)
    >>> round(forest.oob_score_, 2)
    0.42
    """  # noqa: E501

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
        oob_score: bool | str | Metric = False,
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
    """Extremely randomised trees for regression.

    Each node takes the best of one random threshold for each candidate feature, and the forest
    averages the trees' predictions. By default every tree gets every row. The manual has more in
    docs/forests.md and docs/uncertainty.md.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {'squared_error', 'absolute_error', 'poisson', 'friedman_mse'}, default='squared_error'
        The loss that splits lower. A leaf predicts its median under 'absolute_error', and otherwise
        its mean. 'poisson' is for counts and rates, which cannot be negative. 'friedman_mse' is
        another name for 'squared_error'.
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
        that. It needs `bootstrap=True`. True is R². It may also be a scikit-learn scorer, its name,
        or a `metric(y_true, y_pred)`.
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
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning: a branch is cut unless it lowers the tree's
        impurity by more than this for each leaf that it adds. 0 prunes nothing.
    max_samples : int or float or None, default=None
        The size of each tree's sample. None is the number of rows. A float is a fraction of the sum
        of the weights or of the number of rows with weight, whichever is larger. It needs
        `bootstrap=True`.
    monotonic_cst : array-like of shape (n_features,) or None, default=None
        For each feature, 1 if the prediction may only rise with it, -1 if it may only fall, and 0
        if it is free. It needs a single output.
    categorical_features : array-like of columns, 'from_dtype' or None, default='from_dtype'
        The columns that hold unordered categories, as names, indices or a boolean mask.
        'from_dtype' takes category columns, and text that spells no numbers or times. None takes
        none.
    native : bool, default=True
        If False, scikit-learn grows the trees, at its own speed. That is for audits: they then
        equal its forest's down to the rounding that settles equally good splits.
    quantiles : bool, default=False
        Whether to keep the targets in each leaf, for `predict_quantiles` and `predict_interval`. It
        needs a single output, and does not change the trees.

    Attributes
    ----------
    estimators_ : sequence of ExtraTreeRegressor
        The trees. Assign a list to cut or merge forests.
    estimator_ : ExtraTreeRegressor
        The unfitted tree whose parameters all the trees have.
    estimators_samples_ : list of ndarray
        For each tree, the rows that it drew, if those are known.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the impurity that a tree's splits removed, averaged over the
        trees. It favours features of many values, which `cyboost.oob_importances` does not.
    oob_score_ : float
        With `oob_score`, the score of the rows with weight.
    oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        With `oob_score`, each training row's prediction from the trees that did not draw it, or NaN
        if every tree did.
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
    >>> from cyboost import ExtraTreesRegressor
    >>> forest = ExtraTreesRegressor(random_state=0).fit([[1], [2], [8], [9]], [1, 2, 10, 12])
    >>> forest.predict([[1], [9]]).tolist()
    [1.0, 12.0]
    """  # noqa: E501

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
        oob_score: bool | str | Metric = False,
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
