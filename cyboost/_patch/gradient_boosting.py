"""scikit-learn's gradient boosting, from the initial scores on."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble._gb import VerboseReporter
from sklearn.tree import DecisionTreeRegressor

from cyboost._data.targets import Target
from cyboost._data.training_set import TrainingSet
from cyboost._estimators.tree_rules import GROWTH, resolve_rules
from cyboost._model.trees import NO_CHILD
from cyboost._patch.limits import (
    RELEASE,
    DeclinedError,
    attempt,
    check_not_overridden,
    declining_refusals,
    read_plain_weights,
)
from cyboost._patch.trees import fit_root, with_tree
from cyboost._threads import Workers
from cyboost._training.boosting.early_stopping import WindowStopping
from cyboost._training.gradient.losses import Loss
from cyboost._training.gradient.rounds import Earlier, GradientBoosting, Settings, Start
from cyboost._training.seeds import generator_of
from cyboost._types import Floats, Nodes


class _LeafSearch:
    """A line search that gives splits no step. Like scikit-learn's, it leaves them their means.

    Since 1.10, a classifier's splits get 0 instead.
    """

    def __init__(self, search: Any, zeroes_splits: bool) -> None:
        self._search, self._zeroes_splits = search, zeroes_splits
        self.quantile_of_errors = search.quantile_of_errors

    def set_values(self, nodes: Nodes, values: Floats, *others: Any) -> None:
        is_split = nodes["left"] != NO_CHILD
        means = values[is_split]
        self._search.set_values(nodes, values, *others)
        values[is_split] = 0 if self._zeroes_splits else means


def fit_stages(original: Any, model: Any, *arguments: Any, **options: Any) -> Any:
    with attempt(model, model._rng):
        return _run_all_rounds(model, *arguments, **options)
    return original(model, *arguments, **options)


def _run_all_rounds(
    model: Any,
    X: Any,
    y: Floats,
    raw_predictions: Floats,
    sample_weight: Floats,
    random_state: Any,
    X_val: Any,
    y_val: Any,
    sample_weight_val: Any,
    begin_at_stage: int = 0,
    monitor: Any = None,
) -> int:
    """Fill the model's arrays, round by round, and return the number of rounds that it then has."""
    check_not_overridden(model, "fit", "_fit_stage", "_fit_stages", "_get_loss")
    if monitor is not None:
        raise DeclinedError("a monitor reads the variables of scikit-learn's loop")
    if begin_at_stage and (X_val is not None or begin_at_stage == model.n_estimators):
        raise DeclinedError("a warm start stops early, or adds nothing")
    growth = {name: getattr(model, name) for name in GROWTH if name != "monotonic_cst"}
    root = DecisionTreeRegressor(random_state=random_state, **growth)
    plain = fit_root(root, X, y, check_input=False)
    n_classes = model.n_classes_ if is_classifier(model) else 0
    loss = Loss(model.loss, n_classes) if n_classes else Loss(model.loss, alpha=float(model.alpha))

    def start(X: Any, y: Floats, weights: Floats, scores: Floats) -> Start:
        target = Target(y[:, None].astype(np.float64))
        if n_classes:
            target = Target(y[:, None].astype(np.int32), [np.arange(n_classes)])
        checked = None if (weights == 1).all() else read_plain_weights(weights, len(y))
        return Start(TrainingSet(X, target, checked, plain.schema), scores)

    with declining_refusals(), Workers(1) as workers:
        training, held_out = start(plain.X, y, sample_weight, raw_predictions), None
        if X_val is not None:
            model.estimators_[0, 0] = root  # which checks rows for the model
            rows = plain.schema.encode(X_val, type(model).__name__)
            held_out = start(rows, y_val, sample_weight_val, model._raw_predict_init(X_val))
        rules = resolve_rules(root, replace(plain, weights=training.rows.weights))
        rate, subsample = float(model.learning_rate), float(model.subsample)
        settings = Settings(loss, rules, model.n_estimators - begin_at_stage, rate, subsample)
        boosting = GradientBoosting(settings, training, held_out, Earlier(), workers)
        zeroes_splits = bool(n_classes) and RELEASE != "1.9"
        boosting._line_search = _LeafSearch(boosting._line_search, zeroes_splits)  # type: ignore[assignment]
        stopping = held_out and WindowStopping(
            held_out.rows.X, lambda _: -boosting.held_out_loss(), model.n_iter_no_change, model.tol
        )
        reporter = VerboseReporter(model.verbose)
        if model.verbose:
            reporter.init(model, begin_at_stage)

        def keep_round() -> None:
            at = begin_at_stage + boosting.n_rounds - 1
            _keep_round(model, root, boosting, at)
            if at == 0 and model.loss == "huber" and (in_bag := boosting.rows.in_bag) is not None:
                # scikit-learn takes the first loss before it has set Huber's delta.
                before = model._loss(*(a[in_bag == 0] for a in (y, raw_predictions, sample_weight)))
                model.oob_improvement_[0] = before - model.oob_scores_[0]
            if model.verbose:
                reporter.update(at, model)

        boosting.run(generator_of(random_state), lambda _: None, stopping, keep_round)
    if model.loss == "huber":
        model._loss.closs.delta = boosting.parameter
    return begin_at_stage + boosting.n_rounds


def _keep_round(model: Any, root: Any, boosting: GradientBoosting, at: int) -> None:
    record = boosting.history[-1]
    for column, tree in enumerate(boosting.estimators[-boosting.n_per_round :]):
        model.estimators_[at, column] = with_tree(root, tree)
    model.train_score_[at] = record.train_loss
    if model.subsample < 1:
        model.oob_scores_[at] = record.oob_loss
        gain = model.oob_scores_[at - 1] - record.oob_loss if at else record.oob_improvement
        model.oob_improvement_[at], model.oob_score_ = gain, model.oob_scores_[-1]
