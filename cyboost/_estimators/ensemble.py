"""What forests and boosting share: `estimators_`, whose items are made lazily, and warm starts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NoReturn

from sklearn.base import MetaEstimatorMixin

from cyboost._data.targets import Target, list_classes
from cyboost._estimators.base import Estimator, derived


class LazyEstimators(Sequence[Any]):
    """Reads like a list of estimators, each made by `make(index)` on first access.

    `make` should hold the fitted arrays and not the ensemble, which may be refitted.
    """

    def __init__(self, length: int, make: Callable[[int], Any]) -> None:
        self._length = length
        self._make = make
        self._made: dict[int, Any] = {}

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        try:
            position = range(self._length)[index]
        except IndexError:
            raise IndexError(f"There is no base estimator {index} among {self._length}.") from None
        if isinstance(position, range):
            return [self[each] for each in position]
        if position not in self._made:
            self._made.setdefault(position, self._make(position))
        return self._made[position]

    def without_keeping(self) -> Iterator[Any]:
        """For one pass over all: a tree that is kept holds a copy of its nodes."""
        return (self._made[at] if at in self._made else self._make(at) for at in range(len(self)))

    def copy(self) -> list[Any]:
        return list(self)

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*other, *self]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (list, LazyEstimators)) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self.without_keeping()))}]"

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def _refuse_edit(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "estimators_ cannot be edited in place. To cut or merge forests, assign a new list, "
            "as in `forest.estimators_ = forest.estimators_[:10] + other.estimators_`."
        )

    __setitem__ = __delitem__ = _refuse_edit
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse_edit


class Ensemble(MetaEstimatorMixin, Estimator):
    """An estimator made of others. A subclass defines `_list_estimators` and `_classes`."""

    # Groups that are routed to a splitter pass the estimator by, unless it asks for them.
    __metadata_request__fit: ClassVar = {"groups": False}

    def _list_estimators(self) -> LazyEstimators:
        raise NotImplementedError

    def _replace_estimators(self, estimators: list[Any]) -> None:
        raise AttributeError(
            f"The estimators_ of {type(self).__name__} cannot be assigned: each base estimator "
            "was fitted to follow the ones before it. Fit again with another n_estimators."
        )

    def _check_warm_start(self, target: Target) -> None:
        if self.n_estimators < len(self):
            raise ValueError(
                f"With warm_start=True, n_estimators={self.n_estimators} cannot be less than the "
                f"{len(self)} base estimators already fitted. Raise it, or set warm_start=False."
            )
        self._check_same_outputs(target, "With warm_start=True")

    def _check_same_outputs(self, target: Target, occasion: str) -> None:
        n_before, n_now = getattr(self, "n_outputs_", 1), target.values.shape[1]
        if n_now != n_before:
            raise ValueError(
                f"{occasion}, y must have the {n_before} column(s) that the model was fitted on, "
                f"but it has {n_now}."
            )
        before, now = list_classes(self._classes), list_classes(target.classes)
        if now != before:
            raise ValueError(
                f"{occasion}, y must have the same classes that the model was fitted on, "
                f"{before}, but it has {now}."
            )

    @derived
    def _estimators(self) -> LazyEstimators:
        return self._list_estimators()

    @property
    def estimators_(self) -> LazyEstimators:
        """The fitted base estimators, as read-only views."""
        return self._estimators

    @estimators_.setter
    def estimators_(self, estimators: Iterable[Any]) -> None:
        self._replace_estimators(list(estimators))

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: int | slice) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)
