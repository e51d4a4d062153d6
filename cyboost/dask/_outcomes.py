"""What y and the weights hold over all partitions: classes, totals and scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.categories import Response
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
class Moments:
    """Each output's extremes and weighted moments, which are in units that keep squares finite."""

    least: Floats  # of all rows
    most: Floats  # of the rows with weight
    weight: float
    unit: Floats
    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, target: Target, weights: Floats) -> "Moments":
        values, weights = target.values[weights > 0], weights[weights > 0]
        unit = np.abs(values).max(axis=0, initial=np.finfo(float).tiny)
        extremes = target.values.min(axis=0), values.max(axis=0, initial=-np.inf)
        return cls(*extremes, weights.sum(), unit, *_mix(values / unit, 0, weights))

    @classmethod
    def merge(cls, parts: Sequence["Moments"]) -> "Moments":
        least, most, weights, units, means, variances = map(
            np.array, zip(*(vars(part).values() for part in parts), strict=True)
        )
        unit = units.max(axis=0)
        moments = _mix(means * (units / unit), variances * (units / unit) ** 2, weights)
        return cls(least.min(axis=0), most.max(axis=0), weights.sum(), unit, *moments)

    def standardise(self, values: Floats) -> Floats:
        spread = np.sqrt(self.variance)
        return (values / self.unit - self.mean) / np.where(spread > 0, spread, 1)


@dataclass(frozen=True)
class Outcomes:
    """y and the weights of some partitions."""

    n_outputs: int
    heaviest: float
    summary: ClassTotals | Moments

    @classmethod
    def of(cls, target: Target, weights: Floats) -> "Outcomes":
        summary = (Moments if target.classes is None else ClassTotals).of(target, weights)
        return cls(target.values.shape[1], weights.max(), summary)

    @classmethod
    def merge(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        summaries: list[Any] = [part.summary for part in parts]
        return cls(
            parts[0].n_outputs,
            max(part.heaviest for part in parts),
            summaries[0].merge(summaries),
        )

    def recode(self, target: Target) -> Target:
        return self.summary.recode(target) if isinstance(self.summary, ClassTotals) else target

    def response(self, target: Target, weights: Floats | None) -> Response:
        """A partition's recoded target, on the one scale at which sums by level add up."""
        weights = np.ones(len(target.values)) if weights is None else weights / self.heaviest
        if isinstance(self.summary, Moments):
            target = Target(self.summary.standardise(np.where(weights[:, None], target.values, 0)))
        return Response(target, weights, scaled=True)

    def outline(self) -> Target:
        """A target with the outputs, classes and range of the whole, to check parameters by."""
        if isinstance(self.summary, ClassTotals):
            return Target(np.zeros((1, self.n_outputs), np.int32), self.summary.labels)
        return Target(np.array([self.summary.least.clip(max=0), self.summary.most]))


def _mix(means: Floats, variances: Floats | float, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of groups taken together."""
    fractions = weights[:, None] / (weights.sum() or 1)
    mean = (fractions * means).sum(axis=0)
    return mean, (fractions * (variances + (means - mean) ** 2)).sum(axis=0)
