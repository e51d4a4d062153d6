"""scikit-learn's AdaBoost: its first round runs them all on the engine, and ends its loop."""

from dataclasses import replace
from typing import Any

from sklearn.base import is_classifier

from cyboost._estimators.adaboost_classifier import AdaBoostClassifier
from cyboost._estimators.adaboost_regressor import AdaBoostRegressor
from cyboost._estimators.base_adaboost import Problem
from cyboost._estimators.base_estimators import choose_template
from cyboost._io.catalogue import SKLEARN_TREES
from cyboost._model.trees import copy_nodes
from cyboost._patch.limits import DeclinedError, attempt, check_not_overridden, declining_refusals
from cyboost._patch.trees import fit_root, with_tree
from cyboost._training.adaboost.algorithms import LARGEST_EXPONENT
from cyboost._types import Floats


def boost(
    original: Any, model: Any, iboost: int, X: Any, y: Any, sample_weight: Floats, random_state: Any
) -> Any:
    if iboost == 0:
        with attempt(model, random_state):
            _run_all_rounds(model, X, y, sample_weight, random_state)
            return None, None, None
    return original(model, iboost, X, y, sample_weight, random_state)


def _run_all_rounds(model: Any, X: Any, y: Any, weights: Floats, random_state: Any) -> None:
    check_not_overridden(model, "fit", "_boost", "_make_estimator")
    classifies = is_classifier(model)
    twin: Any = AdaBoostClassifier() if classifies else AdaBoostRegressor(loss=model.loss)
    twin.learning_rate = model.learning_rate
    if type(model.estimator_) not in SKLEARN_TREES.values():
        raise DeclinedError(f"it boosts a {type(model.estimator_).__name__}")
    template, on_engine = choose_template(model.estimator_, twin)
    if not on_engine:
        raise DeclinedError(f"it boosts a {model.estimator_!r}")
    root = model._make_estimator(append=False)
    data = fit_root(root, X, y)
    if weights.min() < weights.max():
        data = replace(data, weights=weights.copy())
    # A stream that nobody shares is drawn in bulk.
    seed = model.random_state if isinstance(model.random_state, int) else random_state
    with declining_refusals():
        boosting = twin._boost(Problem(template, True, data, None), model.n_estimators, seed)
    estimator_weights, n_rounds = boosting.estimator_weights, boosting.n_rounds
    if boosting.stop_reason == "perfect_fit":
        estimator_weights[n_rounds - 1] = 1
    if estimator_weights.max() > LARGEST_EXPONENT:
        raise DeclinedError("the weights overflow")
    if classifies and not estimator_weights.any():
        raise DeclinedError("the first tree is no better than chance")

    for tree, (tree_seed,) in zip(boosting.estimators, boosting.seeds, strict=True):
        if classifies:  # scikit-learn's weights sum to 1 in each round
            tree = replace(tree, nodes=copy_nodes(tree.nodes))
            tree.nodes["weight"] /= tree.nodes["weight"][0]
        model.estimators_.append(with_tree(root, tree, random_state=tree_seed))
    model.estimator_weights_, model.estimator_errors_ = estimator_weights, boosting.errors
    if classifies:
        model.classes_, model.n_classes_ = root.classes_, len(root.classes_)
