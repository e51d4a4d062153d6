"""AdaBoost for classes: SAMME and SAMME.R."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import has_fit_parameter

from cyboost._data.training_set import TrainingSet
from cyboost._estimators.adaboost_members import default_member
from cyboost._estimators.base import derived, threads_for
from cyboost._estimators.base_adaboost import BOOSTING, BaseAdaBoost
from cyboost._estimators.parameters import NONE, Parameter, Seed, instances, numbers, options
from cyboost._model.serving import LeafSum
from cyboost._model.votes import TYPICAL_LEAD, Ballot
from cyboost._training.algorithms import LiteralSamme, RealSamme, Samme, running_sums
from cyboost._training.boosting import Boosting, Round
from cyboost._training.class_weights import weigh_classes
from cyboost._training.learners import foreign_outputs
from cyboost._training.validation import subset
from cyboost._types import Floats

# Past this many rows times classes, evenly spaced rows set the scale of the probabilities.
MOST_VOTES_FOR_SCALE = 1 << 22


class AdaBoostClassifier(ClassifierMixin, BaseAdaBoost):
    """AdaBoost for any number of classes: each member attends to the mistakes of those before it.

    The default member is a tree of depth 1 and least Gini impurity, as in scikit-learn.
    `AdaBoostClassifier(DecisionStump())` is the algorithm of the textbooks.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.
    n_classes_ : int
        The number of labels.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from cyboost import AdaBoostClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> AdaBoostClassifier(random_state=0).fit(X, y).score(X, y)
    1.0
    """

    _parameters: ClassVar = {
        **BOOSTING,
        "algorithm": Parameter(
            "In 'SAMME' a member votes for one class. In 'SAMME.R', Real AdaBoost, it votes with "
            "the logarithms of its class probabilities, which often needs fewer rounds.",
            options("SAMME", "SAMME.R"),
        ),
        "probability": Parameter(
            "'scaled' is the softmax of the classes' summed votes, scaled down if the training "
            "rows' typical lead is too sure. 'sklearn' gives scikit-learn's numbers, which stay "
            "close to 1 / n_classes. It can be changed without refitting.",
            options("scaled", "sklearn"),
        ),
        "class_weight": Parameter(
            "Factors for the rows' first weights, as `{label: factor}`. 'balanced' gives every "
            "class the same total.",
            instances("a dict", dict),
            options("balanced"),
            NONE,
        ),
        "min_weight_fraction_leaf": Parameter(
            "The least share of the weight on either side of the default member's split. Under "
            "a steep `class_weight`, it keeps a few light rows from claiming a region.",
            numbers("[0.0, 0.5]"),
        ),
    }
    _private_state = (*BaseAdaBoost._private_state, "_real", "_sharpness")
    _real: bool  # fitted by SAMME.R
    _sharpness: float  # the factor on the summed votes in 'scaled' probabilities
    classes_: NDArray[Any]
    n_classes_: int

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Seed = None,
        n_jobs: int | None = None,
        algorithm: str = "SAMME",
        probability: str = "scaled",
        class_weight: Any = None,
        min_weight_fraction_leaf: float = 0.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        warm_start: bool = False,
        verbose: int = 0,
        categorical_features: ArrayLike | None = "from_dtype",
        native: bool = True,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.algorithm = algorithm
        self.probability = probability
        self.class_weight = class_weight
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.categorical_features = categorical_features
        self.native = native

    def _member_to_boost(self) -> Any:
        least = self.min_weight_fraction_leaf
        if self.estimator is None:
            return default_member(
                "DecisionTreeClassifier", self.native, max_depth=1, min_weight_fraction_leaf=least
            )
        if least:
            raise ValueError(
                "min_weight_fraction_leaf is for the default member. Set it on `estimator` itself."
            )
        return self.estimator

    def _needs_shares(self) -> bool:
        return self.algorithm == "SAMME.R"

    def _prepare(self, data: TrainingSet, template: Any) -> TrainingSet:
        name = type(template).__name__
        if not has_fit_parameter(template, "sample_weight"):
            raise ValueError(f"{name} doesn't support sample_weight, so it cannot be boosted.")
        if self._needs_shares() and not hasattr(template, "predict_proba"):
            raise ValueError(f"algorithm='SAMME.R' needs predict_proba, which {name} lacks.")
        weights = weigh_classes(self.class_weight, data.target, data.weights, balance_weights=True)
        return replace(data, weights=weights)

    def _earlier_rounds(self, data: TrainingSet, template: Any, on_engine: bool) -> list[Round]:
        if self._real != self._needs_shares():
            raise ValueError("With warm_start=True, algorithm must stay as it was.")
        return super()._earlier_rounds(data, template, on_engine)

    def _choose_algorithm(self, data: TrainingSet, on_engine: bool) -> Samme:
        assert data.target.n_classes is not None
        kind = RealSamme if self._needs_shares() else Samme if on_engine else LiteralSamme
        return kind(data.target.values[:, 0], data.target.n_classes[0], float(self.learning_rate))

    def _finish(self, boosting: Boosting, data: TrainingSet) -> dict[str, Any]:
        assert data.target.classes is not None
        if not boosting.member_weights.any():
            raise ValueError(
                "The first member is worse than random, or no better, so there is nothing to "
                "boost. Try a deeper estimator, and check that X is not constant."
            )
        classes = data.target.classes[0]
        ballot = Ballot(len(classes), self._needs_shares())
        step = -(-data.X.shape[0] * len(classes) // MOST_VOTES_FOR_SCALE)
        if step > 1:
            weighty = (
                np.arange(data.X.shape[0]) if data.weights is None else data.weights.nonzero()[0]
            )
            data = subset(data, weighty[::step])
        if boosting.learner.is_foreign:
            outputs = (boosting.learner.outputs(member, data.X) for member in boosting.members)
            sums = _last(running_sums(ballot, outputs, boosting.member_weights))
        else:
            votes = ballot.node_votes(boosting.trees, boosting.member_weights)
            leaf_sum = LeafSum(boosting.trees, votes, regroup=True)
            sums = leaf_sum.predict(data.X, threads_for(data.X, self.n_jobs))
        lead = float(np.average(ballot.leads(sums), weights=data.weights))
        # The factor at which the sums are log odds in theory. A flawless member has no such weight.
        natural = float(self.learning_rate) if ballot.real else 1.0
        if boosting.errors[len(boosting.members) - 1] == 0:
            natural = np.inf
        return {
            "classes_": classes,
            "n_classes_": len(classes),
            "_real": ballot.real,
            "_sharpness": min(natural, TYPICAL_LEAD / lead) if lead else 1.0,
        }

    @derived
    def _ballot(self) -> Ballot:
        return Ballot(self.n_classes_, self._real)

    @derived
    def _leaf_sum(self) -> LeafSum:
        assert self._trees is not None
        votes = self._ballot.node_votes(self._trees, self.estimator_weights_)
        return LeafSum(self._trees, votes, regroup=True)

    def _sums(self, X: Any) -> Floats:
        """Each row's votes, summed over the members."""
        if self.__dict__.get("_trees") is None:
            return _last(self._staged_sums(X))
        rows = self._schema.encode(X, type(self).__name__)
        return self._leaf_sum.predict(rows, threads_for(rows, self.n_jobs))

    def _staged_sums(self, X: Any) -> Iterator[Floats]:
        rows = self._rows(X)
        if self._trees is not None:
            return self._leaf_sum.staged(rows)
        outputs = (foreign_outputs(m, rows, self.classes_, self._real) for m in self.estimators_)
        return running_sums(self._ballot, outputs, self.estimator_weights_)

    def _staged_with_weight(self, X: Any) -> Iterator[tuple[Floats, float]]:
        return zip(self._staged_sums(X), np.cumsum(self.estimator_weights_), strict=False)

    def _sharpness_at(self, total_weight: float | None = None) -> float:
        if self.probability == "scaled":
            return self._sharpness
        self._check_parameters()  # it may have been set since the fit
        return self._ballot.sklearn_sharpness(total_weight or self.estimator_weights_.sum())

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most weight behind it, for each row."""
        sums = self._sums(X)
        return self.classes_[self._ballot.winners(sums)]

    def decision_function(self, X: Any) -> Floats:
        """Each class's votes as a share of all, centred on 0: shape (n_samples, n_classes).

        With two classes it is one number a row, positive for the second.
        """
        sums = self._sums(X)
        return self._ballot.decision(sums, self.estimator_weights_.sum())

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, as the `probability` parameter defines it."""
        sums = self._sums(X)
        return self._ballot.proba(sums, self._sharpness_at())

    def predict_log_proba(self, X: Any) -> Floats:
        """The natural logarithm of `predict_proba`."""
        sums = self._sums(X)
        return self._ballot.log_proba(sums, self._sharpness_at())

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield what `predict` would give after each round."""
        for sums in self._staged_sums(X):
            yield self.classes_[self._ballot.winners(sums)]

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Yield what `decision_function` would give after each round."""
        for sums, weight in self._staged_with_weight(X):
            yield self._ballot.decision(sums, weight)

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Yield the probabilities after each round, on the scale of the finished model."""
        for sums, weight in self._staged_with_weight(X):
            yield self._ballot.proba(sums, self._sharpness_at(weight))


def _last(stages: Iterator[Floats]) -> Floats:
    return deque(stages, maxlen=1)[0]
