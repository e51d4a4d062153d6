"""What the two AdaBoost estimators share."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier
from sklearn.utils import Tags, get_tags

from cyboost._data.schema import Schema
from cyboost._data.targets import Classes
from cyboost._data.training_set import TrainingSet
from cyboost._estimators.adaboost_members import (
    categorical_features_of,
    choose_template,
    engine_learner,
    is_plain_tree,
    read_as_given,
    rows_for,
)
from cyboost._estimators.base import count_threads
from cyboost._estimators.ensemble import Ensemble, Members
from cyboost._estimators.parameters import (
    BOOLEAN,
    CATEGORICAL_FEATURES,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    VERBOSE,
    Kind,
    Parameter,
    integers,
    is_integer,
    numbers,
)
from cyboost._estimators.progress import progress_bar
from cyboost._model.importances import feature_importances
from cyboost._model.trees import Trees
from cyboost._threads import Workers
from cyboost._training.algorithms import Algorithm
from cyboost._training.boosting import Boosting, EarlyStopping, Round
from cyboost._training.bootstrap import borrowed, draw_seeds
from cyboost._training.learners import ForeignLearner
from cyboost._training.row_weights import RowWeights
from cyboost._training.validation import hold_out, read_validation, scorer
from cyboost._types import Floats

BOOSTING = {
    "estimator": Parameter(
        "The member to boost. None is a tree of depth 1 in a classifier and of depth 3 in a "
        "regressor. cyboost's trees, `DecisionStump` and scikit-learn's plain trees are grown by "
        "the engine; anything else is cloned and fitted as given.",
        Kind(
            "an object implementing 'fit' and 'predict'",
            lambda value: hasattr(value, "fit") and hasattr(value, "predict"),
        ),
        NONE,
    ),
    "n_estimators": Parameter("The most rounds to run.", integers(1, 2**31 - 1)),
    "learning_rate": Parameter(
        "A factor on each member's weight. Small ones need more rounds, and large ones diverge.",
        numbers("(0.0, inf)"),
    ),
    "random_state": RANDOM_STATE,
    "n_jobs": N_JOBS,
    "early_stopping": Parameter(
        "Whether to score held-out rows after each round, stop when the score no longer rises, and "
        "keep the rounds up to the best one.",
        BOOLEAN,
    ),
    "validation_fraction": Parameter(
        "The share of rows that early stopping holds out, unless `fit` is given `X_val`.",
        numbers("(0.0, 1.0)"),
    ),
    "n_iter_no_change": Parameter(
        "How many rounds early stopping waits for a better score.", integers(1)
    ),
    "tol": Parameter("By how much a score must rise to count as better.", numbers("[0.0, inf)")),
    "warm_start": Parameter(
        "Whether `fit` keeps the rounds already run, and adds more up to `n_estimators`.", BOOLEAN
    ),
    "verbose": VERBOSE,
    "categorical_features": CATEGORICAL_FEATURES,
    "native": Parameter(
        "If False, members are never grown by the engine but always cloned and fitted, by default "
        "as scikit-learn trees. The model then equals scikit-learn's on any data, at its speed.",
        BOOLEAN,
    ),
}


class BaseAdaBoost(Ensemble):
    """Members are either `_trees`, grown by the engine, or fitted estimators in `_foreign`."""

    _attributes_text = """\
estimator_ : estimator
    The unfitted member that was repeated.
estimator_weights_, estimator_errors_ : ndarray of shape (n_estimators,)
    Each round's weight and weighted error; 0 and 1 for rounds that were not run or kept.
n_estimators_ : int
    The number of members.
stop_reason_ : str
    'n_estimators', 'early_stopping', 'perfect_fit', 'no_better_than_chance' or 'diverged'.
validation_score_ : ndarray
    With early stopping, `score` on the held-out rows after each round that was run."""
    _private_state: ClassVar[tuple[str, ...]] = ("_schema", "_trees", "_foreign", "_seeds")
    _trees: Trees | None
    _foreign: list[Any] | None
    _seeds: NDArray[np.int64]  # (members, seeds that each took)
    estimator_weights_: Floats
    estimator_errors_: Floats
    n_estimators_: int

    def _member_to_boost(self) -> Any:
        raise NotImplementedError

    def _choose_algorithm(self, data: TrainingSet, on_engine: bool) -> Algorithm:
        raise NotImplementedError

    def _needs_shares(self) -> bool:
        """Whether members vote with class shares, and not with one class."""
        return False

    def _prepare(self, data: TrainingSet, template: Any) -> TrainingSet:
        """Check that the template suits the algorithm, and give the rows their first weights."""
        return data

    def _finish(self, boosting: Boosting, data: TrainingSet) -> dict[str, Any]:
        """The fitted state that is particular to the subclass. `data` is what boosting saw."""
        return {}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Boost.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            The features, which may have missing values.
        y : array-like of shape (n_samples,)
            The labels or numbers to predict.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the first round. A row of weight 0 is left out.
        X_val, y_val, sample_weight_val : default=None
            Rows to stop early on, in place of a share of X. Giving them turns early stopping on.

        Returns
        -------
        self
        """
        self._check_parameters()
        template, on_engine = choose_template(self._member_to_boost(), self)
        resumes = self.warm_start and self.__sklearn_is_fitted__()
        data = self._read(X, y, sample_weight, template, self._schema if resumes else None)
        data = self._prepare(data, template)
        earlier = self._earlier_rounds(data, template, on_engine) if resumes else []
        stopping = None
        if X_val is not None or y_val is not None or sample_weight_val is not None:
            if X_val is None or y_val is None:
                raise ValueError("X_val and y_val must be given together.")
            rows = rows_for(template, X_val, data.schema, self)
            stopping = self._stop_on(read_validation(rows, y_val, sample_weight_val, data))
        elif self.early_stopping:
            data, held = hold_out(data, self.validation_fraction, self._hold_out_seed())
            stopping = self._stop_on(held)

        weights = RowWeights(data.weights, data.X.shape[0])
        with (
            borrowed(self.random_state) as generator,
            Workers(count_threads(self.n_jobs)) as workers,
            progress_bar(self.verbose, self.n_estimators, "round") as advance,
        ):
            if on_engine:
                learner = engine_learner(template, data, weights, workers, self._needs_shares())
            else:
                learner = ForeignLearner(data, template, self._needs_shares())
            algorithm = self._choose_algorithm(data, on_engine)
            boosting = Boosting(learner, algorithm, weights, self.n_estimators)
            boosting.run(generator, advance, earlier, stopping)
        self._warn_if_diverged(boosting)
        return self._adopt(
            _schema=data.schema,
            _trees=boosting.trees if on_engine else None,
            _foreign=None if on_engine else boosting.members,
            _seeds=np.array(boosting.seeds, np.int64),
            estimator_=template,
            estimator_weights_=boosting.member_weights,
            estimator_errors_=boosting.errors,
            n_estimators_=len(boosting.members),
            stop_reason_=boosting.stop_reason,
            **({"validation_score_": np.array(boosting.scores)} if stopping else {}),
            **self._finish(boosting, replace(data, X=learner.X)),
        )

    def _read(
        self, X: Any, y: Any, sample_weight: Any, template: Any, schema: Schema | None
    ) -> TrainingSet:
        if not is_plain_tree(template):
            if schema is not None:
                X = rows_for(template, X, schema, self)
            data = read_as_given(X, y, sample_weight, classification=is_classifier(self))
            return replace(data, schema=schema or data.schema)
        categorical_features = self.categorical_features
        if isinstance(categorical_features, str):  # the default gives way to the member's choice
            categorical_features = categorical_features_of(self.estimator)
        return self._read_training_set(X, y, sample_weight, categorical_features, schema)

    def _earlier_rounds(self, data: TrainingSet, template: Any, on_engine: bool) -> list[Round]:
        """What a warm start goes on from."""
        self._check_warm_start(data.target)
        trees = self._trees
        if type(template) is not type(self.estimator_) or on_engine != (trees is not None):
            raise ValueError(
                f"With warm_start=True, the members must stay {type(self.estimator_).__name__}s, "
                "grown in the same way. Set warm_start=False to change estimator or native."
            )
        members: Any = self._foreign if trees is None else map(trees.only, range(len(trees)))
        records = members, self._seeds.tolist(), self.estimator_weights_, self.estimator_errors_
        return [Round(*record) for record in zip(*records, strict=False)]

    def _hold_out_seed(self) -> int:
        if self.warm_start and not is_integer(self.random_state):
            return 0  # each fit must hold out the same rows, or earlier members have seen them
        return int(draw_seeds(self.random_state, 1)[0])

    def _stop_on(self, validation: TrainingSet) -> EarlyStopping:
        return EarlyStopping(validation.X, scorer(validation), self.n_iter_no_change, self.tol)

    def _warn_if_diverged(self, boosting: Boosting) -> None:
        advice = f"learning_rate={self.learning_rate} is too high: try 1 or less."
        if boosting.stop_reason == "diverged":
            warnings.warn(
                f"Sample weights have reached infinite values after round {len(boosting.members)}, "
                f"where boosting stopped. {advice}",
                stacklevel=3,
            )
        elif self.learning_rate > 1 and boosting.divergence > 1e-6:
            warnings.warn(
                f"Boosting diverged: its training loss is higher than with no model. {advice}",
                stacklevel=3,
            )

    @property
    def _classes(self) -> Classes | None:
        return [self.classes_] if is_classifier(self) else None

    def _list_members(self) -> Members:
        trees, seeds, schema, template = self._trees, self._seeds, self._schema, self.estimator_
        if trees is None:
            assert self._foreign is not None
            return Members(len(self._foreign), self._foreign.__getitem__)
        classes = self._classes

        def make(index: int) -> Any:
            state = template._state_of(trees.only(index), schema, classes)
            if seeds.size:
                state["random_state"] = int(seeds[index, 0])
            return template._member(**state)

        return Members(len(trees), make)

    def _rows(self, X: Any) -> Any:
        """Rows to predict, as the members take them."""
        schema = self._fitted_schema()
        if self._trees is not None:
            return schema.encode(X, type(self).__name__)
        return rows_for(self.estimator_, X, schema, self)

    @property
    def feature_importances_(self) -> Floats:
        """The members' feature importances, averaged by their weights."""
        n_features = self.n_features_in_
        weights = self.estimator_weights_[: self.n_estimators_]
        if not weights.any():  # a lone member that was no better than chance
            weights = np.ones(len(weights))
        if self._trees is not None:
            return feature_importances(self._trees, n_features, weights)
        if not hasattr(self.estimators_[0], "feature_importances_"):
            raise AttributeError(
                f"The members are {type(self.estimator_).__name__}s, which have no "
                "feature_importances_. Use sklearn.inspection.permutation_importance."
            )
        total: Floats = weights @ [member.feature_importances_ for member in self.estimators_]
        return total / total.sum() if total.any() else total

    def staged_score(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Iterator[float]:
        """Yield what `score` would be after each round."""
        from sklearn.metrics import accuracy_score, r2_score

        metric = accuracy_score if is_classifier(self) else r2_score
        for prediction in self.staged_predict(X):
            yield metric(y, prediction, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags
