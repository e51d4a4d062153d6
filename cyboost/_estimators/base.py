"""What every estimator shares: checked parameters, and fitted state that changes all at once."""

import inspect
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, NoReturn, Self, TypeVar

import numpy as np
from joblib import cpu_count
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from cyboost._data.schema import Schema
from cyboost._data.training_set import TrainingSet, read_training_set
from cyboost._estimators.parameters import Parameter, check_parameters
from cyboost._format.migrations import migrate
from cyboost._format.state import FORMAT, STORED_NAMES, check_format, read_fitted, write_fitted
from cyboost._model.packed_trees import AnyTrees, PackedTrees
from cyboost._model.server import Server
from cyboost._model.serving import LeafMedian, LeafSum
from cyboost._model.tree_model import TreeModel
from cyboost._types import Matrix

Value = TypeVar("Value")

# Fewer rows than this are predicted in about the time that it takes to start a thread.
MIN_ROWS_FOR_THREADS = 128


def count_threads(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` means to joblib."""
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or 1
    return int(n_jobs) if n_jobs > 0 else max(int(cpu_count() + 1 + n_jobs), 1)


def threads_for(X: Matrix, n_jobs: int | None) -> int:
    """The number of threads on which to predict X."""
    return 1 if X.shape[0] < MIN_ROWS_FOR_THREADS else count_threads(n_jobs)


class derived(Generic[Value]):
    """A read-only attribute computed from the fitted state on first use.

    It lasts until the next fit, is never pickled, and raises NotFittedError before the first.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self._name = compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, estimator: Any, owner: type | None = None) -> Value:
        try:
            value: Value = estimator._derived[self._name]
            return value
        except (AttributeError, KeyError):
            if estimator is None:
                return self  # type: ignore[return-value]
        check_is_fitted(estimator)
        cache = estimator._derived
        # Threads that ask together share one result. A forked child must not wait for its parent's.
        with cache.setdefault(lock_key := (self._name, os.getpid()), threading.RLock()):
            if self._name not in cache:
                cache[self._name] = self._compute(estimator)
        cache.pop(lock_key, None)
        value = cache[self._name]
        return value

    def __set__(self, estimator: Any, value: NoReturn) -> None:
        raise AttributeError(f"{self._name} follows from the fitted model and cannot be assigned.")


class _UnpackedOnUse:
    """An estimator's `_trees`, with all their nodes. If packed, they are unpacked and kept."""

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        trees = estimator._stored_trees
        return trees.unpacked() if isinstance(trees, PackedTrees) else trees

    def __set__(self, estimator: Any, trees: Any) -> None:
        vars(estimator)["_trees"] = trees


def model_of(estimator: "Estimator") -> TreeModel | None:
    """What the layers above read of a fitted estimator. None if it boosts external estimators."""
    return estimator._model


def _frozen(state: dict[str, Any]) -> dict[str, Any]:
    """Prediction works from copies of these arrays, which an edit in place would not reach."""
    for array in state.get("estimator_weights_"), getattr(state.get("_schema"), "names", None):
        if array is not None:
            array.flags.writeable = False
    return state


class Estimator(BaseEstimator):
    """The base of every cyboost estimator.

    A subclass lists its parameters in `_parameters`. Its `fit` calls `_check_parameters` first
    and `_adopt` last, and assigns nothing.
    """

    _parameters: ClassVar[Mapping[str, Parameter]] = {}
    # The fitted state is these attributes and the public ones, whose names end in an underscore.
    _private_state: ClassVar[tuple[str, ...]] = ("_schema", "_trees")
    _server_names: ClassVar[tuple[str, ...]] = ("_server",)  # derived, and needed to predict
    _schema: Schema
    _trees: Any = _UnpackedOnUse()
    _derived: dict[Any, Any]
    _auto_request_sample_weight = True  # all of AutoRequestMixin, which came with scikit-learn 1.10

    @property
    def n_features_in_(self) -> int:
        """The number of columns that `fit` saw."""
        return self._fitted_schema().n_features

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the columns that `fit` saw, if they were all strings."""
        names = self._fitted_schema().names
        if names is None:
            raise AttributeError(f"This {type(self).__name__} was fitted without feature names.")
        return names

    @property
    def categories_(self) -> list[NDArray[np.object_] | None]:
        """For each feature its levels, or None. As a level, None stands for a missing value."""
        schema = self._fitted_schema()
        columns = map(schema.column, range(schema.n_features))
        return [np.array(c.levels, object) if c.kind == "category" else None for c in columns]

    @property
    def _stored_trees(self) -> AnyTrees:
        """The trees as they are held, for whatever reads only a few at a time."""
        if "_trees" not in vars(self):
            raise AttributeError(f"This {type(self).__name__} has no trees.")
        trees: AnyTrees = vars(self)["_trees"]
        return trees

    @derived
    def _model(self) -> TreeModel | None:
        """The fitted model as a value, or None if its trees are not the engine's."""
        return self._describe_model()

    @derived
    def _server(self) -> Server | None:
        """What predicts, or None if its trees are not the engine's."""
        return None if self._stored_trees is None else self._make_server()

    def _make_server(self) -> Server:
        raise NotImplementedError

    def _serve(self, parts: Sequence[LeafSum | LeafMedian], **options: Any) -> Server:
        return Server(self._schema, parts, type(self).__name__, threads_for, **options)

    def _prepare_to_serve(self) -> None:
        """Build all that a loaded model needs to predict, and keep its trees only packed."""
        if isinstance(trees := vars(self).get("_trees"), PackedTrees):
            servers = {name: getattr(self, name) for name in self._server_names}
            self.__dict__["_trees"] = replace(trees)
            self._derived = servers

    def _describe_model(self) -> TreeModel | None:
        raise NotImplementedError

    def _fitted_schema(self) -> Schema:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._schema

    def _encode(self, X: Any) -> Matrix:
        """Rows to predict, checked and in the form that kernels take."""
        return self._fitted_schema().encode(X, type(self).__name__)

    def _read_training_set(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        categorical_features: Any,
        schema: Schema | None = None,
        learn_levels: bool = True,
        groups: Any = None,
    ) -> TrainingSet:
        """The input of `fit`, checked and encoded: by the `schema` of an earlier fit, if given."""
        tags = self.__sklearn_tags__()
        return read_training_set(
            X,
            y,
            sample_weight,
            classification=tags.estimator_type == "classifier",
            multi_output=tags.target_tags.multi_output,
            categorical_features=categorical_features,
            owner=type(self).__name__,
            schema=schema,
            learn_levels=learn_levels,
            counts=getattr(self, "criterion", None) == "poisson",
            groups=groups,
        )

    def _check_parameters(self) -> None:
        check_parameters(self, self._parameters)

    def _fitted_state(self) -> dict[str, Any]:
        """Everything that `fit` learned: `_adopt` makes the same model of it again."""
        return {
            name: value
            for name, value in vars(self).items()
            if name.endswith("_") or name in self._private_state
        }

    def _adopt(self, **state: Any) -> Self:
        """Replace all fitted state in one assignment, which no error or interrupt can split."""
        if "is_view" in vars(self).get("_derived", ()):
            raise ValueError(
                f"This {type(self).__name__} is a view of an ensemble's base estimator, and "
                "changing it would not change the ensemble. Fit `sklearn.clone(base_estimator)` "
                "instead."
            )
        stale = self._fitted_state()
        kept = {name: value for name, value in vars(self).items() if name not in stale}
        self.__dict__ = {**kept, **_frozen(state), "_derived": {}}
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        """An assignment to a fitted attribute drops all that was derived from the old value."""
        if name in STORED_NAMES and name in vars(self) and "_derived" in vars(self):
            self._adopt(**{**self._fitted_state(), name: value})
        else:
            super().__setattr__(name, value)

    def __copy__(self) -> Self:
        """A model that shares this one's arrays, and keeps them when this one is fitted again."""
        twin = object.__new__(type(self))
        twin.__dict__ = dict(vars(self))
        if self.__sklearn_is_fitted__():
            twin.__dict__["_derived"] = {}
        return twin

    def _as_view(self, **attributes: Any) -> Self:
        """A copy of this unfitted estimator with `attributes` set, which refuses to be refitted."""
        view = object.__new__(type(self))
        view.__dict__ = {**vars(self), **attributes, "_derived": {"is_view": True}}
        return view

    def __dir__(self) -> list[str]:
        """Without the private ones that are built on use: a notebook reads all that is listed."""
        kind, lazy = type(self), (derived, _UnpackedOnUse)
        return [
            name
            for name in object.__dir__(self)
            if not (name.startswith("_") and isinstance(getattr(kind, name, None), lazy))
            and hasattr(self, name)
        ]

    def __sklearn_is_fitted__(self) -> bool:
        return "_schema" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """What a model file holds, and beside it whatever a user or a subclass has added."""
        attributes = {name: value for name, value in vars(self).items() if name != "_derived"}
        parameters = {name: attributes.pop(name) for name in self._parameters if name in attributes}
        fitted = None
        if "_schema" in attributes:
            own = [name for name in self._fitted_state() if name in STORED_NAMES]
            fitted = write_fitted({name: attributes.pop(name) for name in own})
        return {"format": FORMAT, "parameters": parameters, "fitted": fitted, "others": attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state.get("format"), f"This pickled {type(self).__name__}")
        parameters, fitted = migrate(
            state["format"], type(self), state["parameters"], state["fitted"]
        )
        attributes = {} if fitted is None else {**_frozen(read_fitted(fitted)), "_derived": {}}
        self.__dict__ = {**parameters, **state["others"], **attributes}
        if newer := [name for name in self._parameters if not hasattr(self, name)]:
            defaults = inspect.signature(type(self).__init__).parameters
            self.__dict__ |= {name: defaults[name].default for name in newer if name in defaults}
        self._prepare_to_serve()
