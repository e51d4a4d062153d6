"""What a scorer or a monitor is given in place of a model that is still being boosted."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cache, cached_property
from typing import Any

from sklearn.utils import Tags

# By the name of a method, what it would give for the held-out rows.
Answers = Mapping[str, Callable[[], Any]]


class StagedModel:
    """The model of the rounds so far.

    For the held-out rows `X` it gives the `answers` that boosting already has, by the name of the
    method, so that a score costs the same in every round. Some fitted `attributes` may be as
    cheap. For all else it `assemble`s the model.
    """

    def __init__(
        self,
        booster: Any,
        classes: Any,
        X: Any,
        answers: Answers,
        assemble: Callable[[], Any],
        attributes: Callable[[], Mapping[str, Any]] = dict,
    ) -> None:
        self._booster, self._X, self._answers, self._assemble = booster, X, answers, assemble
        self._attributes = cache(attributes)
        if classes is not None:
            self.classes_ = classes

    @cached_property
    def _model(self) -> Any:
        return self._assemble()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy is an ordinary model."""
        return copy, (self._model,)

    def __sklearn_tags__(self) -> Tags:
        return self._booster.__sklearn_tags__()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "_estimator_type":
            raise AttributeError(name)
        if name in self._attributes():
            return self._attributes()[name]
        if name not in self._answers:
            return getattr(self._model, name)

        def method(X: Any) -> Any:
            return self._answers[name]() if X is self._X else getattr(self._model, name)(X)

        method.__name__ = name  # scorers go by it
        return method
