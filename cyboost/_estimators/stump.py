"""The decision stump of the AdaBoost papers."""

from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from cyboost._data.schema import Schema
from cyboost._data.targets import Classes
from cyboost._estimators.averaging import AveragingClassifier, output_attributes
from cyboost._estimators.base import derived
from cyboost._estimators.parameters import CATEGORICAL_FEATURES
from cyboost._model.tree_view import TreeView
from cyboost._model.trees import Trees
from cyboost._threads import Workers
from cyboost._training.adaboost.row_weights import RowWeights
from cyboost._training.adaboost.stumps import Stumps
from cyboost._training.nominal import encode_levels
from cyboost._types import Floats


class DecisionStump(AveragingClassifier):
    """One threshold on one feature, chosen for the least weighted error.

    Every feature, every midpoint between neighbouring values and every pair of different classes is
    tried. Ties go to the lowest feature, then to the lowest threshold. A value equal to the
    midpoint is on the upper side. With nothing to split, the stump predicts the heaviest class.

    It is the base estimator of the AdaBoost papers. The manual has more in docs/adaboost.md.

    Parameters
    ----------
    categorical_features : array-like of columns, 'from_dtype' or None, default='from_dtype'
        The columns that hold unordered categories, as names, indices or a boolean mask.
        'from_dtype' takes category columns, and text that spells no numbers or times. None takes
        none.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of `predict_proba`.
    n_classes_ : int
        The number of labels.
    tree_ : TreeView
        The nodes, as read-only arrays.
    feature_importances_ : ndarray of shape (n_features,)
        1 for the feature that is split, and 0 for the others.
    n_outputs_ : int
        Always 1.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names and all were strings.
    categories_ : list of ndarray or None
        For each feature its levels, or None if it is not categorical.

    Examples
    --------
    >>> from cyboost import DecisionStump
    >>> stump = DecisionStump().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> stump.predict([[4.9], [5]]).tolist()
    ['low', 'high']
    """

    _parameters: ClassVar = {"categorical_features": CATEGORICAL_FEATURES}

    def __init__(self, *, categorical_features: ArrayLike | None = "from_dtype") -> None:
        self.categorical_features = categorical_features

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Find the stump.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The features, which may have missing values.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight 0 is left out.

        Returns
        -------
        self : estimator
            This estimator, fitted.
        """
        self._check_parameters()
        data = self._read_training_set(X, y, sample_weight, self.categorical_features)
        weights = RowWeights(data.weights, data.X.shape[0])
        total = data.X.shape[0] if data.weights is None else data.weights.sum()
        with Workers(1) as workers:
            encoding = encode_levels(data, sets=False)
            stumps = Stumps(encoding.X, data.target, weights, workers, gini=False)
            stump = encoding.translate(stumps.find(weights, one_hot=True, unit=total))
        return self._adopt(**self._state_of(stump, data.schema, data.target.classes))

    def _state_of(self, stump: Trees, schema: Schema, classes: Classes | None) -> dict[str, Any]:
        """The fitted state of this estimator, had it found `stump`."""
        return {"_schema": schema, "_trees": stump, **output_attributes(stump, classes)}

    @property
    def tree_(self) -> TreeView:
        """The nodes, as in a decision tree. An impurity is a weighted error rate.

        A tree sends its threshold left, so the one here is the float just below the midpoint.
        """
        return self._tree_view

    @derived
    def _tree_view(self) -> TreeView:
        return TreeView(self._trees, self._schema, (self.n_classes_,))

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The class of the side on which the row falls.
        """
        return self._predict(X, 1)

    def predict_proba(self, X: Any) -> Floats:
        """Mark the predicted class of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        proba : ndarray of shape (n_samples, n_classes)
            1 for the predicted class and 0 for the others. A column for each of `classes_`.
        """
        proba: Floats = self._predict_proba(X, 1)
        return proba

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = False
        return tags
