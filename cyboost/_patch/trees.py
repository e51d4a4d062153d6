"""Growing scikit-learn's trees, alone or in its forests: the engine takes its builder's place."""

import threading
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble._forest import BaseForest

from cyboost._data.limits import MAX_CLASSES, check_limit
from cyboost._data.schema import Schema
from cyboost._data.targets import Target
from cyboost._data.training_set import TrainingSet
from cyboost._estimators.tree_rules import resolve_rules
from cyboost._io.catalogue import SKLEARN_TREES
from cyboost._io.sklearn_nodes import fill_tree
from cyboost._model.trees import NO_CHILD, NODE, Trees
from cyboost._patch.limits import (
    RELEASE,
    DeclinedError,
    check_feature_units,
    check_not_overridden,
    check_target_units,
    declining_refusals,
    log_fit,
    read_plain_weights,
)
from cyboost._threads import Workers
from cyboost._training.grower import Grower, Rules
from cyboost._training.seeds import draw_seeds

MIN_CELLS = 500  # rows times candidate features, below which handing a tree over costs more


class _Prepared(NamedTuple):
    X: Any  # as scikit-learn gave it
    y: Any
    data: TrainingSet
    rules: Rules
    grower: Grower


class _Group:
    """The trees of one fit, which rank X once between them, and make one entry in the log."""

    def __init__(self, owner: Any, n_trees: int) -> None:
        self._owner, self._n_trees = owner, n_trees
        self._lock = threading.Lock()
        self._prepared: _Prepared | None = None
        self._logged: set[str] = set()

    def grow(self, estimator: Any, X: Any, y: Any, weights: Any) -> Trees:
        with self._lock:
            prepared = self._prepared
            if prepared is None or prepared.X is not X or not np.array_equal(prepared.y, y):
                prepared = self._prepared = self._prepare(estimator, X, y)
        with declining_refusals():
            data = replace(prepared.data, weights=read_plain_weights(weights, len(y)))
            rules = resolve_rules(estimator, data)
        if not all(map(np.array_equal, vars(rules).values(), vars(prepared.rules).values())):
            prepared = self._prepare(estimator, X, y)
        (seed,) = draw_seeds(estimator.random_state, 1).tolist()
        return prepared.grower.grow(data.weights, seed, keep=False)

    def _prepare(self, estimator: Any, X: Any, y: Any) -> _Prepared:
        data = read_input(estimator, X, y)
        with declining_refusals():
            rules = resolve_rules(estimator, data)
        grower = Grower(data.X, data.target, rules, Workers(1), self._n_trees)
        return _Prepared(X, y, data, rules, grower)

    def log(self, declined: DeclinedError | None = None) -> None:
        with self._lock:
            if str(declined) not in self._logged:
                self._logged.add(str(declined))
                log_fit(self._owner, declined)


class _Builder:
    """Stands for one of scikit-learn's builders, to which it leaves what the engine declines."""

    def __init__(self, estimator: Any, theirs: Any) -> None:
        self._estimator, self._theirs = estimator, theirs

    def build(self, tree: Any, X: Any, y: Any, weights: Any = None, missing: Any = None) -> None:
        is_key = _is_sklearns(self._estimator)
        shared = _group_of_tree.pop(self._estimator, None) if is_key else None
        group = shared or _Group(self._estimator, 1)
        try:
            if len(y) * self._estimator.max_features_ < MIN_CELLS:
                raise DeclinedError("it is too small to gain")
            if missing is not None and self._estimator.splitter == "random" and RELEASE == "1.9":
                raise DeclinedError("scikit-learn 1.9 draws for missing values in another order")
            grown = group.grow(self._estimator, X, y, weights)
        except DeclinedError as declined:
            group.log(declined)
        else:
            group.log()
            return fill_tree(tree, grown)
        self._theirs.build(tree, X, y, weights, missing)


class _Recorder:
    """A builder that keeps the checked input, and grows only a root."""

    def build(self, tree: Any, X: Any, y: Any, *_: Any) -> None:
        self.X, self.y = X, y
        root = np.zeros(1, NODE)
        root["left"], root["right"], root["weight"] = NO_CHILD, NO_CHILD, 1
        fill_tree(tree, Trees.single(root, np.zeros((1, tree.n_outputs, tree.max_n_classes))))


_being_fitted: ContextVar[Any] = ContextVar("being_fitted", default=None)
_recorder: ContextVar[_Recorder | None] = ContextVar("recorder", default=None)
# A group lasts for as long as some tree of it has yet to be grown.
_group_of_tree: WeakKeyDictionary[Any, _Group] = WeakKeyDictionary()
_group_of_forest: WeakValueDictionary[int, _Group] = WeakValueDictionary()


def fit_tree(original: Any, estimator: Any, *arguments: Any, **options: Any) -> Any:
    token = _being_fitted.set(estimator)
    try:
        return original(estimator, *arguments, **options)
    finally:
        _being_fitted.reset(token)


def make_builder(original: Any, *arguments: Any) -> Any:
    theirs, estimator = original(*arguments), _being_fitted.get()
    return theirs if estimator is None else _recorder.get() or _Builder(estimator, theirs)


def begin_ensemble(original: Any, ensemble: Any, *arguments: Any, **options: Any) -> Any:
    """An interrupted fit may have left its group behind, and X may have changed since."""
    _group_of_forest.pop(id(ensemble), None)
    return original(ensemble, *arguments, **options)


def make_member(original: Any, ensemble: Any, *arguments: Any, **options: Any) -> Any:
    member = original(ensemble, *arguments, **options)
    if isinstance(ensemble, BaseForest) and _is_sklearns(member):
        try:
            check_not_overridden(ensemble, "fit")  # which could change X between trees
        except DeclinedError:
            return member
        group = _Group(ensemble, ensemble.n_estimators)
        _group_of_tree[member] = _group_of_forest.setdefault(id(ensemble), group)
    return member


def _is_sklearns(estimator: Any) -> bool:
    """A subclass may compare by value, and so be no key."""
    return type(estimator) in SKLEARN_TREES.values()


def read_input(estimator: Any, X: Any, y: Any) -> TrainingSet:
    """What scikit-learn hands to the builder of this tree, in the engine's form."""
    if not isinstance(estimator.criterion, str):
        raise DeclinedError("the criterion is an object")
    if getattr(estimator, "is_categorical_", None) is not None:
        raise DeclinedError("it has categorical features")
    if getattr(X, "indices", np.int32(0)).dtype != np.int32:
        raise DeclinedError("X has 64-bit indices, which only cyboost takes")
    schema = Schema.plain(X.shape[1], None)
    with declining_refusals():
        matrix = schema.encode_training(X, type(estimator).__name__)
        check_feature_units(matrix)
        if is_classifier(estimator):
            n_classes = estimator.tree_.n_classes
            check_limit(n_classes.max(), MAX_CLASSES, "y", "classes")
            target = Target(y.astype(np.int32, order="C"), list(map(np.arange, n_classes)))
        else:
            check_target_units(y)
            target = Target(np.ascontiguousarray(y))
    return TrainingSet(matrix, target, None, schema)


def fit_root(estimator: Any, *arguments: Any, **options: Any) -> TrainingSet:
    """Have scikit-learn check a tree's input and set its attributes, and return that input."""
    token = _recorder.set(recorder := _Recorder())
    try:
        estimator.fit(*arguments, **options)
    finally:
        _recorder.reset(token)
    return read_input(estimator, recorder.X, recorder.y)


def with_tree(root: Any, grown: Trees, **attributes: Any) -> Any:
    """A copy of what `fit_root` has fitted, holding a tree that the engine grew."""
    kind, sizes, _ = root.tree_.__reduce__()
    member = object.__new__(type(root))
    vars(member).update(vars(root), tree_=kind(*sizes), **attributes)
    if is_classifier(root):
        member.classes_ = root.classes_.copy()
    fill_tree(member.tree_, grown)
    return member
