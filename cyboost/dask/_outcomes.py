"""What y and the weights hold over all partitions: classes, totals and range."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.targets import Target, read_labels
from cyboost._training.class_weights import class_totals
from cyboost._types import Floats

Labels = NDArray[Any]


@dataclass(frozen=True)
class ClassTotals:
    """The sorted labels of each output, and the weight of each label."""

    labels: list[Labels]
    weights: list[Floats]

    @classmethod
    def of(cls, target: Target, weights: Floats) -> "ClassTotals":
        assert target.classes is not None
        return cls(target.classes, class_totals(target, weights))

    @classmethod
    def merge(cls, parts: Sequence["ClassTotals"]) -> "ClassTotals":
        labels, weights = [], []
        for output in range(len(parts[0].labels)):
            found = np.concatenate([part.labels[output] for part in parts])
            # Twice over, or so many labels in so few rows would be warned of as a quantity.
            merged = read_labels(np.tile(found, 2), 2 * len(found), multi_output=False)
            assert merged.classes is not None
            totals = np.concatenate([part.weights[output] for part in parts])
            labels += merged.classes
            weights.append(np.bincount(merged.values[: len(found), 0], totals).astype(float))
        return cls(labels, weights)

    def recode(self, target: Target) -> Target:
        """A partition's target, numbered by the classes of all partitions."""
        assert target.classes is not None
        outputs = zip(self.labels, target.classes, target.values.T, strict=True)
        codes = [np.searchsorted(agreed, own)[codes] for agreed, own, codes in outputs]
        return Target(np.stack(codes, axis=1, dtype=np.int32), self.labels)


@dataclass(frozen=True)
class Extremes:
    """Of each output."""

    least: Floats  # of all rows
    most: Floats  # of the rows with weight

    @classmethod
    def of(cls, target: Target, weights: Floats) -> "Extremes":
        most = target.values[weights > 0].max(axis=0, initial=-np.inf)
        return cls(target.values.min(axis=0), most)

    @classmethod
    def merge(cls, parts: Sequence["Extremes"]) -> "Extremes":
        least = np.min([part.least for part in parts], axis=0)
        return cls(least, np.max([part.most for part in parts], axis=0))


@dataclass(frozen=True)
class Outcomes:
    """y and the weights of some partitions."""

    n_outputs: int
    summary: ClassTotals | Extremes

    @classmethod
    def of(cls, target: Target, weights: Floats) -> "Outcomes":
        summary = (Extremes if target.classes is None else ClassTotals).of(target, weights)
        return cls(target.values.shape[1], summary)

    @classmethod
    def merge(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        summaries: list[Any] = [part.summary for part in parts]
        return cls(parts[0].n_outputs, summaries[0].merge(summaries))

    def recode(self, target: Target) -> Target:
        return self.summary.recode(target) if isinstance(self.summary, ClassTotals) else target

    def outline(self) -> Target:
        """A target with the outputs, classes and range of the whole, to check parameters by."""
        if isinstance(self.summary, ClassTotals):
            return Target(np.zeros((1, self.n_outputs), np.int32), self.summary.labels)
        return Target(np.array([self.summary.least.clip(max=0), self.summary.most]))
