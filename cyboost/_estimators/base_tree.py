"""Fitting a single tree, and what classification and regression trees share."""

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
    output_attributes,
)
from cyboost._estimators.base import derived
from cyboost._estimators.tree_rules import (
    count_features,
    resolve_rules,
)
from cyboost._model import paths
from cyboost._model.packed_trees import AnyTrees
from cyboost._model.tree_view import TreeView
from cyboost._threads import Workers
from cyboost._training.class_weights import weigh_classes
from cyboost._training.grower import Grower
from cyboost._training.nominal import encode_levels
from cyboost._training.pruning import pruning_path
from cyboost._training.seeds import draw_seeds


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
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The features, which may have missing values.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The labels or numbers to predict.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight 0 is left out.
        check_input : bool, default=True
            Accepted as in scikit-learn, and ignored: input is always checked.

        Returns
        -------
        self : estimator
            This estimator, fitted.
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

    def _state_of(self, tree: AnyTrees, schema: Schema, classes: Classes | None) -> dict[str, Any]:
        """The fitted state of this estimator, had it grown `tree`."""
        return {
            "_schema": schema,
            "_trees": tree,
            "max_features_": count_features(self, schema.n_features),
            **output_attributes(tree, classes),
        }

    @property
    def tree_(self) -> TreeView:
        """The nodes, as read-only arrays under scikit-learn's names."""
        return self._tree_view

    @derived
    def _tree_view(self) -> TreeView:
        n_classes = None if self._classes is None else tuple(map(len, self._classes))
        return TreeView(self._trees, self._schema, n_classes)

    def get_depth(self) -> int:
        """Measure the depth of the tree.

        Returns
        -------
        depth : int
            The most splits between the root and a leaf.
        """
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Count the leaves of the tree.

        Returns
        -------
        n_leaves : int
            The number of nodes that are not split.
        """
        return self.tree_.n_leaves

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """Find the leaf that each row reaches.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to send down the tree.
        check_input : bool, default=True
            Accepted as in scikit-learn, and ignored: input is always checked.

        Returns
        -------
        leaves : ndarray of shape (n_samples,)
            Node numbers, which index the arrays of `tree_`.
        """
        matrix = self._encode(X)
        return paths.leaves_of(self._trees, matrix).astype(np.intp)

    def decision_path(self, X: Any, check_input: bool = True) -> csr_matrix:
        """Find the nodes that each row passes.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to send down the tree.
        check_input : bool, default=True
            Accepted as in scikit-learn, and ignored: input is always checked.

        Returns
        -------
        indicator : sparse matrix of shape (n_samples, n_nodes)
            A 1 for each node from the root to the row's leaf.
        """
        leaves = self.apply(X)
        return paths.decision_path(self._trees, leaves[None])

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Bunch:
        """Grow an unpruned tree, and list the steps in which pruning takes it back to its root.

        This estimator is left as it is.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The features, which may have missing values.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The labels or numbers to predict.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight 0 is left out.

        Returns
        -------
        path : Bunch
            `ccp_alphas` holds the value of `ccp_alpha` at which each step is taken, and
            `impurities` the weighted impurity of the leaves after it. Both begin with the unpruned
            tree.
        """
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(unpruned._trees)
        return Bunch(ccp_alphas=alphas, impurities=impurities)
