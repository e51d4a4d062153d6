"""Fitted models from scikit-learn and for it."""

import copy
from typing import Any

import numpy as np
import sklearn.tree
from sklearn.base import clone, is_classifier
from sklearn.tree._tree import Tree
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from cyboost._data.names import describe_column
from cyboost._data.schema import Schema
from cyboost._data.targets import Classes
from cyboost._estimators.base_adaboost import BaseAdaBoost
from cyboost._estimators.base_estimators import choose_template, is_plain_tree
from cyboost._estimators.base_forest import BaseForest
from cyboost._estimators.base_gradient_boosting import BaseGradientBoosting
from cyboost._estimators.base_tree import BaseTree
from cyboost._estimators.ensemble import Ensemble
from cyboost._estimators.initial_scores import initial_scores
from cyboost._estimators.scorers import is_scorer
from cyboost._estimators.stump import DecisionStump
from cyboost._io import sklearn_levels
from cyboost._io.catalogue import ESTIMATORS, SKLEARN_TREES, name_of
from cyboost._io.sklearn_nodes import KNOWS_CATEGORIES, fill_tree, sklearn_nodes
from cyboost._model.packed_trees import unpack
from cyboost._model.sklearn_trees import trees_from_sklearn
from cyboost._model.votes import Voting
from cyboost._training.adaboost.learners import seed_parameters
from cyboost._training.gradient.losses import Loss

_OUT_OF_BAG = ("oob_score_", "oob_prediction_", "oob_decision_function_")
_ROUNDS = ("estimator_weights_", "estimator_errors_")
_LOSSES = ("train_score_", "oob_scores_", "oob_improvement_")
_CATEGORIES = ("categorical_features", "is_categorical_", "_categorical_counts")
_OUTPUTS = ("classes_", "n_classes_", "n_outputs_")
# Parameters that some releases of scikit-learn have under our name, with another meaning.
_UNSHARED = {"algorithm", "categorical_features"}


def from_sklearn(model: Any) -> Any:
    """Make the cyboost estimator that predicts what a fitted scikit-learn one does.

    The manual has more in docs/conversion.md.

    Parameters
    ----------
    model : scikit-learn estimator
        A fitted tree, random forest, extra trees, AdaBoost or gradient boosting. It is copied, and
        left as it is.

    Returns
    -------
    twin : cyboost estimator
        Of the same name, with the same parameters. An `AdaBoostClassifier` has
        `probability="sklearn"`.

    Raises
    ------
    TypeError
        For any other class, which includes subclasses of those, pipelines and searches.

    Examples
    --------
    >>> import sklearn.ensemble, cyboost
    >>> X, y = [[1], [2], [8], [9]], [1.0, 2.0, 10.0, 12.0]
    >>> theirs = sklearn.ensemble.RandomForestRegressor(random_state=0).fit(X, y)
    >>> bool((cyboost.from_sklearn(theirs).predict(X) == theirs.predict(X)).all())
    True
    """
    kind = type(model)
    if _sklearn_class(kind.__name__) is not kind:
        raise TypeError(
            "from_sklearn takes scikit-learn's decision trees, random forests, extra trees and "
            f"boosters, but not their subclasses or a {kind.__module__}.{kind.__name__}. Of a "
            "Pipeline or a search, convert the step or the best_estimator_."
        )
    check_is_fitted(model)
    twin = _with_parameters_of(model, ESTIMATORS[kind.__name__])
    schema = Schema.plain(model.n_features_in_, getattr(model, "feature_names_in_", None))
    if hasattr(model, "categorical_features"):
        twin.categorical_features = copy.deepcopy(model.categorical_features)
    schema = sklearn_levels.read_schema(schema, [model])
    if isinstance(twin, BaseAdaBoost):
        if is_classifier(twin):
            twin.set_params(probability="sklearn")
        return twin._adopt(**_read_boosting(model, twin, schema))
    if isinstance(twin, BaseGradientBoosting):
        return twin._adopt(_schema=schema, **_read_gradient_boosting(model, twin))
    classes = _classes_of(model)
    if not isinstance(twin, BaseForest):
        return twin._adopt(**twin._state_of(trees_from_sklearn([model.tree_]), schema, classes))
    trees = trees_from_sklearn([each.tree_ for each in model.estimators_])
    seeds = np.array(
        [_seeds_of(base_estimator) or [0] for base_estimator in model], np.int64
    ).ravel()
    return twin._become(trees, seeds, schema, classes, others=_copies(model, _OUT_OF_BAG))


def _read_boosting(model: Any, twin: BaseAdaBoost, schema: Schema) -> dict[str, Any]:
    estimators = model.estimators_
    template, on_engine = choose_template(model.estimator_, twin)
    weights, errors = model.estimator_weights_, model.estimator_errors_
    stop_reason = "n_estimators" if len(estimators) == len(weights) else "no_better_than_chance"
    schema = sklearn_levels.read_schema(schema, estimators if on_engine else [])
    state = {
        "_schema": schema,
        "_trees": sklearn_levels.read_trees(estimators, schema) if on_engine else None,
        "_external": None if on_engine else copy.deepcopy(estimators),
        "_seeds": np.array([_seeds_of(base_estimator) for base_estimator in estimators], np.int64),
        "estimator_": template,
        "n_estimators_": len(estimators),
        "stop_reason_": "perfect_fit" if errors[len(estimators) - 1] == 0 else stop_reason,
        **_copies(model, _ROUNDS + _OUTPUTS),
    }
    if is_classifier(model):
        # Our own scale of probabilities is set on the training rows, which are gone.
        voting = Voting(model.n_classes_, real=False)
        state |= {"_real": False, "_vote_scale": float(voting.sklearn_scale(weights.sum()))}
    return state


def _read_gradient_boosting(model: Any, twin: BaseGradientBoosting) -> dict[str, Any]:
    n_rounds, n_features = len(model.estimators_), model.n_features_in_
    trees = trees_from_sklearn([each.tree_ for each in model.estimators_.flat])
    loss = Loss(model.loss, getattr(model, "n_classes_", 0), float(getattr(model, "alpha", 0.5)))
    init, initial = copy.deepcopy(model.init_), np.zeros(loss.n_columns)
    if model.init is None:  # it predicts a constant
        init, (initial,) = None, initial_scores(init, loss.link(), np.zeros((1, n_features)))
    n_rows = round(model.estimators_[0, 0].tree_.n_node_samples[0] / model.subsample)  # or nearly
    return {
        "_trees": trees,
        "_loss_name": loss.name,
        "_alpha": loss.alpha,
        "_init": init,
        "_initial_scores": initial,
        "_rates": np.full(n_rounds, float(model.learning_rate)),
        "_n_uniforms": np.full(n_rounds, n_rows * hasattr(model, "oob_scores_"), np.int64),
        "_templates": {0: twin._tree_template(n_features)},
        "n_estimators_": n_rounds,
        "stop_reason_": "n_estimators" if n_rounds == model.n_estimators else "early_stopping",
        **{name: losses[:n_rounds] for name, losses in _copies(model, _LOSSES).items()},
        **_copies(model, ("max_features_", "oob_score_", *_OUTPUTS)),
    }


def _seeds_of(base_estimator: Any) -> list[int]:
    seeds = map(base_estimator.get_params().get, seed_parameters(base_estimator))
    return [int(seed) for seed in seeds if isinstance(seed, int | np.integer)]


def _classes_of(model: Any) -> Classes | None:
    if not is_classifier(model):
        return None
    return [
        labels.copy() for labels in ([model.classes_] if model.n_outputs_ == 1 else model.classes_)
    ]


def to_sklearn(model: Any) -> Any:
    """Make the scikit-learn estimator with the same trees, for tools that take nothing else.

    The manual has more in docs/conversion.md.

    Parameters
    ----------
    model : cyboost estimator
        A fitted model. It is copied, and left as it is.

    Returns
    -------
    twin : scikit-learn estimator
        Of the same name; a `DecisionStump` becomes a `DecisionTreeClassifier` of depth 1. It
        predicts the same, but AdaBoost's probabilities are those of `probability="sklearn"`.

    Raises
    ------
    ValueError
        For what scikit-learn cannot express: SAMME.R, a split on times or on a column that float32
        flattens, and some splits on categories. The message names the column.

    Examples
    --------
    >>> import sklearn.tree, cyboost
    >>> tree = cyboost.DecisionTreeClassifier().fit([[1], [9]], ["low", "high"])
    >>> print(sklearn.tree.export_text(cyboost.to_sklearn(tree)), end="")
    |--- feature_0 <= 5.00
    |   |--- class: low
    |--- feature_0 >  5.00
    |   |--- class: high
    """
    name_of(model, "convert")
    check_is_fitted(model)
    _refuse_inexpressible(model)
    twin = _unfitted_twin(model)
    if isinstance(model, BaseGradientBoosting):
        return _give_rounds(twin, model)
    if _takes_categories(model):
        sklearn_levels.give_encoder(twin, model._schema)
    if not isinstance(model, Ensemble):
        _give_tree(twin, model)
    elif model._stored_trees is None:
        twin.estimators_ = [_external_twin(base_estimator) for base_estimator in model]
    else:
        trees = model.estimators_.without_keeping()
        twin.estimators_ = [_give_tree(_unfitted_twin(tree), tree) for tree in trees]
    if isinstance(model, Ensemble):
        twin.estimator_ = _unfitted_twin(model.estimator_)
        vars(twin).update(_copies(model, _OUTPUTS + _ROUNDS + _OUT_OF_BAG))
        for tree in twin.estimators_ if _takes_categories(model) else ():
            vars(tree).update(_copies(twin, _CATEGORIES), _categorical_encoder=None)
    if isinstance(model, BaseAdaBoost) and getattr(model, "min_weight_fraction_leaf", None):
        twin.estimator = clone(twin.estimator_)
    vars(twin).update(_copies(model, ("n_features_in_", "feature_names_in_")))
    return twin


def _give_rounds(twin: Any, model: Any) -> Any:
    """scikit-learn multiplies all trees by one learning rate, so those of another are rescaled."""
    rate = float(model._rates[-1] or model._rates.max())
    twin.set_params(loss=model._loss_name, learning_rate=rate)
    if twin.n_iter_no_change == "auto":
        twin.n_iter_no_change = None
    twin.estimators_ = np.empty(model.estimators_.shape, object)
    for (at, column), tree in np.ndenumerate(model.estimators_):
        twin.estimators_[at, column] = own = _give_tree(_unfitted_twin(tree), tree)
        if model._rates[at] != rate:
            own.tree_.value[:] *= model._rates[at] / rate
    sizes = "n_estimators_", "n_trees_per_iteration_", "max_features_", "n_features_in_"
    others = "init_", "oob_score_", "feature_names_in_"
    vars(twin).update(_copies(model, sizes + others + _LOSSES + _OUTPUTS))
    twin._loss, twin._rng = twin._get_loss(None), check_random_state(twin.random_state)
    return twin


def _takes_categories(model: Any) -> bool:
    """Whether the model has categories, and scikit-learn's estimator of its name can."""
    kinds = {column.kind for column in model._schema.columns.values()}
    return KNOWS_CATEGORIES and "category" in kinds and isinstance(model, BaseTree | BaseForest)


def _refuse_inexpressible(estimator: Any) -> None:
    if getattr(estimator, "_real", False):
        raise ValueError(
            "scikit-learn no longer has algorithm='SAMME.R', so it cannot express this model. "
            "Fit with algorithm='SAMME', or use to_onnx."
        )
    schema = estimator._fitted_schema()
    special = schema.wide.copy()
    special[list(schema.columns)] = True
    trees: Any = estimator._stored_trees
    if trees is not None and special.any():
        trees = unpack(trees)
        special &= np.isin(np.arange(schema.n_features), trees.nodes["feature"])
    if _takes_categories(estimator):
        for feature, column in schema.columns.items():
            if column.kind == "category":
                special[feature] = False
                if obstacle := sklearn_levels.find_obstacle(column, trees, feature):
                    raise ValueError(
                        "scikit-learn cannot express this model's splits. "
                        f"{describe_column(feature, schema.names)} {obstacle}. Use to_onnx."
                    )
    if not special.any():
        return
    feature = int(special.argmax())
    kind = schema.column(feature).kind
    holds = {
        "number": "needs float64, and scikit-learn's trees round to float32. Shift or rescale it",
        "category": "holds categories, which only trees and forests take, since 1.10. Encode it",
    }.get(kind, f"holds {kind}s, and scikit-learn's trees split only numbers. Convert it")
    others = (
        f" {special.sum() - 1} other column(s) have the same problem." if special.sum() > 1 else ""
    )
    raise ValueError(
        "scikit-learn cannot express this model's splits. "
        f"{describe_column(feature, schema.names)} {holds} before fitting, or use to_onnx.{others}"
    )


def _unfitted_twin(model: Any) -> Any:
    if not _is_ours(model):
        return clone(model)
    if isinstance(model, DecisionStump):
        return sklearn.tree.DecisionTreeClassifier(max_depth=1)
    twin = _with_parameters_of(model, _sklearn_class(type(model).__name__))
    if getattr(twin, "max_features", None) == "auto":
        twin.max_features = "sqrt" if is_classifier(twin) else 1.0
    if is_scorer(getattr(twin, "oob_score", None)):
        twin.oob_score = True
    if isinstance(model, BaseAdaBoost) and model.estimator is not None:
        twin.estimator = _unfitted_twin(model.estimator)
    return twin


def _external_twin(base_estimator: Any) -> Any:
    return (
        to_sklearn(base_estimator)
        if _is_ours(base_estimator) and is_plain_tree(base_estimator)
        else copy.deepcopy(base_estimator)
    )


def _give_tree(twin: Any, model: Any) -> Any:
    view = model.tree_
    nodes = sklearn_nodes(model._trees)
    sizes = [view.n_features, view.n_classes.copy(), view.n_outputs]
    if KNOWS_CATEGORIES:
        sizes.append(sklearn_levels.write_sets(nodes, model._trees, model._schema))
        twin.is_categorical_ = getattr(twin, "is_categorical_", None)
    twin.tree_ = Tree(*sizes)
    fill_tree(twin.tree_, model._trees, nodes)
    twin.n_features_in_ = view.n_features
    twin.max_features_ = getattr(model, "max_features_", view.n_features)
    vars(twin).update(_copies(model, _OUTPUTS))
    return twin


def _is_ours(model: Any) -> bool:
    return type(model) in ESTIMATORS.values()


def _sklearn_class(name: str) -> Any:
    from sklearn import ensemble  # slow to import

    return SKLEARN_TREES.get(name) or (
        getattr(ensemble, name, None) if name in ESTIMATORS else None
    )


def _with_parameters_of(model: Any, kind: Any) -> Any:
    """A new `kind`, with copies of those of the model's parameters that it has too."""
    known = kind().get_params(deep=False).keys() - _UNSHARED
    if hasattr(model, "subsample"):  # gradient boosting's has no effect, and warns if it is set
        known -= {"criterion"}
    parameters = model.get_params(deep=False)
    return kind(**clone({name: parameters[name] for name in known & parameters.keys()}, safe=False))


def _copies(model: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: copy.deepcopy(getattr(model, name)) for name in names if hasattr(model, name)}
