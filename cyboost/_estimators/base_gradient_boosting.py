"""What the two gradient boosting estimators share."""

import warnings
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.dummy import DummyClassifier, DummyRegressor

from cyboost._data.rows import take_rows_as_given
from cyboost._data.targets import Target
from cyboost._data.training_set import TrainingSet
from cyboost._estimators.base import derived, threads_for
from cyboost._estimators.base_boosting import BaseBoosting, validation_is_given, warn_of_seen_rows
from cyboost._estimators.initial_scores import as_dummy, fit_initial, initial_scores, is_estimator
from cyboost._estimators.parameters import is_integer
from cyboost._estimators.staged_model import Answers, StagedModel
from cyboost._estimators.tree import DecisionTreeRegressor
from cyboost._estimators.tree_rules import GROWTH, count_features, resolve_rules
from cyboost._model.importances import pooled_importances
from cyboost._model.level_splits import hide_new_levels
from cyboost._model.links import ScoreLink
from cyboost._model.server import Server
from cyboost._model.serving import LeafFinder
from cyboost._model.tree_model import TreeModel
from cyboost._model.trees import Trees
from cyboost._training.boosting.early_stopping import EarlyStopping, Score, WindowStopping
from cyboost._training.boosting.hold_out import read_validation, split_like_sklearn, subset
from cyboost._training.gradient.losses import Loss, RelativeLoss
from cyboost._training.gradient.rounds import Earlier, GradientBoosting, Round, Settings, Start
from cyboost._training.seeds import generator_of
from cyboost._types import Floats

Monitor = Callable[[int, Any, dict[str, Any]], object]
# Unfitted trees with the parameters of each fit, by its first round. A warm start may change them.
Templates = dict[int, DecisionTreeRegressor]


class Origin(NamedTuple):
    """What is settled before the first round."""

    data: TrainingSet
    loss: Loss
    templates: Templates
    init: Any  # None, 'zero' or a fitted estimator
    link: ScoreLink

    def start(self, rows: TrainingSet) -> Start:
        return Start(rows, initial_scores(self.init, self.link, rows.X))


def _losses_of(boosting: GradientBoosting) -> dict[str, Any]:
    """The fitted attributes that record the loss of the rounds so far."""
    _, n_uniforms, train_losses, oob_losses, oob_gains = zip(*boosting.history, strict=True)
    state: dict[str, Any] = {"train_score_": np.array(train_losses)}
    if any(n_uniforms):
        state["oob_scores_"], state["oob_score_"] = np.array(oob_losses), float(oob_losses[-1])
        state["oob_improvement_"] = np.array(oob_gains)
    return state


def _check_constraints_can_hold(
    signs: NDArray[np.int8] | None, templates: Templates, init: Any
) -> None:
    """They bind only the trees of this fit, so all else in the score must obey them already."""
    if signs is None or not signs.any():
        return
    if is_estimator(init) and not isinstance(init, DummyClassifier | DummyRegressor):
        raise ValueError(
            "monotonic_cst binds the trees, but cannot bind the estimator that init gives. "
            "Set init=None, or monotonic_cst=None."
        )
    for template in templates.values():
        earlier = 0 if template.monotonic_cst is None else np.asarray(template.monotonic_cst)
        if (signs * (signs - earlier)).any():
            raise ValueError(
                "A warm start cannot add to monotonic_cst, which the earlier rounds need not obey. "
                "Set warm_start=False."
            )


class BaseGradientBoosting(BaseBoosting):
    """`_trees` holds the rounds in order, each with a tree for every column of the scores."""

    _private_state: ClassVar[tuple[str, ...]] = (
        "_schema",
        "_trees",
        "_loss_name",
        "_alpha",
        "_init",
        "_initial_scores",
        "_rates",
        "_n_uniforms",
        "_templates",
    )
    _trees: Trees
    _server: Server
    _loss_name: str  # and `_alpha`: the parameters as they were in the last fit
    _alpha: float
    _init: Any
    _initial_scores: Floats  # zeros if `_init` is an estimator
    _rates: Floats  # by round, since a warm start may change the learning rate
    _n_uniforms: NDArray[np.int64]  # that each round drew for its subsample
    _templates: Templates

    def _choose_loss(self, data: TrainingSet) -> Loss:
        raise NotImplementedError

    def _stage_answers(self, origin: Origin, scores: Floats) -> Answers:
        """What each method gives for rows with these scores."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        monitor: Monitor | None = None,
        *,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Fit trees one after another, each to the gradient of the loss so far.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The features, which may have missing values.
        y : array-like of shape (n_samples,)
            The labels or numbers to predict.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A row of weight 0 is left out.
        monitor : callable, default=None
            Called after each round as `monitor(i, model, variables)`, with the round's index, the
            model so far, and a dict of the training rows' 'X', 'y', 'sample_weight',
            'raw_predictions' and 'sample_mask'. If it returns true, boosting stops.
        groups : array-like of shape (n_samples,), default=None
            A label that rows share if they belong together, such as those of one patient. The rows
            that are held out, and the folds that score a category, keep groups whole.
        X_val : array-like, sparse matrix or data frame of shape (n_val, n_features), default=None
            Rows to stop early on, in place of a fraction of X. Giving them turns early stopping on.
        y_val : array-like of shape (n_val,), default=None
            Their labels or numbers, which `X_val` needs.
        sample_weight_val : array-like of shape (n_val,), default=None
            How much each of them counts.

        Returns
        -------
        self : estimator
            This estimator, fitted.
        """
        self._check_parameters()
        if monitor is not None and not callable(monitor):
            raise TypeError(f"monitor must be a callable or None. Got {monitor!r} instead.")
        resumes = self.warm_start and self.__sklearn_is_fitted__()
        schema = self._schema if resumes else None
        data = self._read_training_set(
            X, y, sample_weight, self.categorical_features, schema, groups=groups
        )
        earlier = self._earlier_rounds(data) if resumes else Earlier()
        target, loss, validation, held = data.target, self._choose_loss(data), None, None
        if validation_is_given(X_val, y_val, sample_weight_val):
            rows = data.schema.encode(X_val, type(self).__name__)
            validation = read_validation(rows, y_val, sample_weight_val, data)
            y_val = np.ravel(y_val)
        elif self.n_iter_no_change is not None:
            kept, held = self._hold_out(data)
            data, validation = subset(data, kept), subset(data, held)
            if self.scoring != "loss":
                X_val, y_val = take_rows_as_given(X, held), np.ravel(y)[held]
        template = self._tree_template(data.schema.n_features)
        rules = resolve_rules(template, data)
        if resumes:
            init, initial, templates = self._init, self._initial_scores, self._extend(template)
        else:
            (init, initial), templates = fit_initial(self.init, loss, data), {0: template}
        _check_constraints_can_hold(rules.monotonic_cst, templates, init)
        origin = Origin(data, loss, templates, init, loss.link(initial))
        rate, subsample = float(self.learning_rate), float(self.subsample)
        settings = Settings(loss, rules, self.n_estimators, rate, subsample)
        held_out = None if validation is None else origin.start(validation)
        with self._workers_and_progress(self.n_estimators) as (workers, advance):
            boosting = GradientBoosting(settings, origin.start(data), held_out, earlier, workers)
            stopping = self._early_stopping(boosting, origin, target, held_out, X_val, y_val)
            consult = None if monitor is None else partial(self._consult, monitor, boosting, origin)
            boosting.run(generator_of(self.random_state), advance, stopping, consult)
            self._warn_if_diverged(boosting)
        if resumes and held is not None and not self._held_out_the_same_rows(boosting):
            warn_of_seen_rows()
        return self._adopt(**self._state_after(boosting, origin))

    def _tree_template(self, n_features: int) -> DecisionTreeRegressor:
        template = DecisionTreeRegressor(**{name: copy(getattr(self, name)) for name in GROWTH})
        if self.max_features == "auto":  # which to a regression tree would mean all
            template.max_features = count_features(self, n_features)
        return template

    def _extend(self, template: DecisionTreeRegressor) -> Templates:
        last = self._templates[max(self._templates)]
        if all(np.array_equal(getattr(last, name), getattr(template, name)) for name in GROWTH):
            return self._templates
        return self._templates | {self.n_estimators_: template}

    def _earlier_rounds(self, data: TrainingSet) -> Earlier:
        """What a warm start goes on from."""
        self._check_warm_start(data.target)
        trees = hide_new_levels(self._trees, self._schema, data.schema)
        zeros = np.zeros(self.n_estimators_)
        out_of_bag = (getattr(self, name, zeros) for name in ("oob_scores_", "oob_improvement_"))
        columns = self._rates, self._n_uniforms, self.train_score_, *out_of_bag
        rounds = [Round(*record) for record in zip(*map(list, columns), strict=True)]
        redraw = is_integer(self.random_state)
        return Earlier([trees.only(index) for index in range(len(trees))], rounds, redraw)

    def _hold_out(self, data: TrainingSet) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows to train on, and those to stop early on."""
        if self.n_iter_no_change == "auto" or data.groups is not None:
            held = self._choose_validation_rows(data)
            return np.flatnonzero(~held), np.flatnonzero(held)
        random_state = 0 if self._repeats_its_split() else self.random_state
        return split_like_sklearn(data, self.validation_fraction, random_state)

    def _held_out_the_same_rows(self, boosting: GradientBoosting) -> bool:
        """If a warm start did, the earlier rounds have scored just as they did before."""
        if not hasattr(self, "validation_score_") or (now := boosting.validation_scores) is None:
            return False
        n_earlier = self.n_estimators_
        return np.allclose(now[:n_earlier], self.validation_score_[:n_earlier], rtol=1e-9, atol=0)

    def _early_stopping(
        self,
        boosting: GradientBoosting,
        origin: Origin,
        target: Target,
        held_out: Start | None,
        X_val: Any,
        y_val: Any,
    ) -> EarlyStopping | None:
        """X_val and y_val are the held-out rows as the user gave them, for a scorer."""
        if held_out is None:
            return None
        validation = held_out.rows
        patience = self.n_iter_no_change if is_integer(self.n_iter_no_change) else None
        rule = WindowStopping if patience else EarlyStopping
        if self.scoring != "loss":
            state = partial(self._state_after, boosting, origin)
            score: Score = self._scorer_score(
                target,
                validation,
                X_val,
                y_val,
                lambda stage: (self._stage_answers(origin, stage), state),
            )
            return rule(validation.X, score, patience, self.tol)
        if patience or origin.loss.n_classes:
            return rule(validation.X, lambda _: -boosting.held_out_loss(), patience, self.tol)
        # Huber's delta shrinks as the training rows are fitted, which would look like progress.
        loss = RelativeLoss(origin.loss, *held_out, boosting.first_parameter)
        return rule(validation.X, lambda stage: -loss(stage), None, self.tol, loss.unit)

    def _consult(self, monitor: Monitor, boosting: GradientBoosting, origin: Origin) -> object:
        def assemble() -> Any:
            return copy(self)._adopt(**self._state_after(boosting, origin))

        rows, in_bag = boosting.rows, boosting.rows.in_bag
        arrays = {
            "y": origin.data.target.values[:, 0],
            "sample_weight": 1.0 if origin.data.weights is None else origin.data.weights,
            "sample_mask": True if in_bag is None else in_bag.view(bool),
        }
        # As read-only views, since the kernels trust them.
        variables = {name: np.broadcast_to(array, len(rows.y)) for name, array in arrays.items()}
        variables["raw_predictions"] = np.broadcast_to(rows.scores, rows.scores.shape).T
        model = StagedModel(self, None, None, {}, assemble, partial(_losses_of, boosting))
        index = boosting.n_rounds - 1
        return monitor(index, model, {"i": index, "self": model, "X": origin.data.X, **variables})

    def _warn_if_diverged(self, boosting: GradientBoosting) -> None:
        if boosting.has_diverged():
            warnings.warn(
                "Boosting diverged: its training loss is higher than with no trees. Lower "
                f"learning_rate={self.learning_rate}, or raise min_samples_leaf.",
                stacklevel=3,
            )

    def _state_after(self, boosting: GradientBoosting, origin: Origin) -> dict[str, Any]:
        """The fitted state of the rounds so far."""
        schema, classes = origin.data.schema, origin.data.target.classes
        state = {
            "_schema": schema,
            "_trees": boosting.join_trees(),
            "_loss_name": origin.loss.name,
            "_alpha": origin.loss.alpha,
            "_init": origin.init,
            "_initial_scores": origin.link.initial,
            "_rates": np.array([each.rate for each in boosting.history]),
            "_n_uniforms": np.array([each.n_uniforms for each in boosting.history], np.int64),
            "_templates": origin.templates,
            "max_features_": count_features(self, schema.n_features),
            **_losses_of(boosting),
            **self._outcome_of(boosting),
        }
        if classes is not None:
            state["classes_"], state["n_classes_"] = classes[0], len(classes[0])
        return state

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "n_estimators_":
            raise AttributeError(
                "n_estimators_ counts the rounds, and cannot be assigned. Use staged_predict, or "
                "fit again with another n_estimators."
            )
        super().__setattr__(name, value)

    @derived
    def _fitted_loss(self) -> Loss:
        return Loss(self._loss_name, getattr(self, "n_classes_", 0), self._alpha)

    @derived
    def _link(self) -> ScoreLink:
        return self._fitted_loss.link(self._initial_scores)

    @derived
    def _sum_of_trees(self) -> TreeModel:
        """All of the model but an initial estimator."""
        parts = self._schema, self._trees, self._classes, self._rates
        return TreeModel.scores_of(*parts, self._link)

    def _describe_model(self) -> TreeModel | None:
        return None if is_estimator(self._init) else self._sum_of_trees

    def _make_server(self) -> Server:
        """It gives the scores as (rows, columns), or in a regressor as (rows,)."""
        offset = None if self._model else partial(initial_scores, self._init, self._link)
        columns = self._sum_of_trees.score_sum.columns
        return self._serve(columns, offset=offset, flat=self._classes is None)

    def _staged_scores(self, X: Any) -> Iterator[Floats]:
        rows = self._encode(X)
        stages = self._sum_of_trees.score_sum.staged(rows)
        if self._model is not None:
            return stages
        initial = initial_scores(self._init, self._link, rows)
        return (initial + scores for scores in stages)

    def apply(self, X: Any) -> Floats:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to send down the trees.

        Returns
        -------
        leaves : ndarray of shape (n_samples, n_estimators_, n_trees_per_iteration_)
            Node numbers, as floats. A regressor's have no last axis.
        """
        rows = self._encode(X)
        leaves = self._leaf_finder.find(rows, threads_for(rows, self.n_jobs)).T
        shape = (self.n_estimators_, self.n_trees_per_iteration_) if self._classes else (-1,)
        return leaves.astype(np.float64).reshape(rows.shape[0], *shape)

    @derived
    def _leaf_finder(self) -> LeafFinder:
        return LeafFinder(self._trees)

    @property
    def n_trees_per_iteration_(self) -> int:
        """The trees in a round: 1, or the number of classes if there are more than two."""
        return self._fitted_loss.n_columns

    @property
    def init_(self) -> Any:
        """What gives the scores that the first round starts from."""
        return self._initial_estimator

    @derived
    def _initial_estimator(self) -> Any:
        if self._init is not None:
            return self._init
        return as_dummy(self._fitted_loss, self._link, self.n_features_in_)

    def _list_estimators(self) -> Any:
        views = np.empty((self.n_estimators_, self.n_trees_per_iteration_), object)
        template = self._templates[0]
        for index, place in enumerate(np.ndindex(views.shape)):
            template = self._templates.get(place[0], template)
            state = template._state_of(self._trees.only(index), self._schema, None)
            views[place] = template._as_view(**state)
        views.flags.writeable = False
        return views

    def __len__(self) -> int:
        self._fitted_schema()
        return self.n_estimators_

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's fraction of the decrease in impurity, over all trees together."""
        n_features = self.n_features_in_
        return pooled_importances(self._trees, n_features)
