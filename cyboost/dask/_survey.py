"""The passes over the data that come before any tree, after which all partitions read alike.

Partitions are summarised on the workers, and summaries are merged in an order that follows from
the partitions alone, so no sum depends on the cluster.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import dask
import numpy as np
from dask.delayed import Delayed

from cyboost._data.columns import Column
from cyboost._data.names import describe_column
from cyboost._data.schema import Schema
from cyboost._data.targets import Target
from cyboost._data.training_set import TrainingSet
from cyboost._training.class_weights import apply_factors, class_factors
from cyboost._types import Floats
from cyboost.dask._features import Features
from cyboost.dask._outcomes import ClassTotals, Outcomes
from cyboost.dask._partitions import Partition, constant, naming_partition, read_outcome
from cyboost.dask._sources import Source

Summary = TypeVar("Summary")

_MERGED_AT_ONCE = 8


@dataclass(frozen=True)
class Reader:
    """Reads any partition by the classes, levels and class weights of all."""

    schema: Schema
    outcomes: Outcomes
    class_factors: list[Floats] | None

    def read(self, partition: Partition) -> tuple[Target, Floats | None]:
        """The target, and each row's `sample_weight`."""
        target, weights = read_outcome(partition, isinstance(self.outcomes.summary, ClassTotals))
        return self.outcomes.recode(target), weights

    def weigh(self, target: Target, weights: Floats | None) -> Floats | None:
        """`sample_weight` times `class_weight`."""
        if self.class_factors is None:
            return weights
        return apply_factors(self.class_factors, target, weights)


@dataclass(frozen=True)
class Population:
    """The rows that trees draw from."""

    partitions: list[Source]
    lengths: list[int]
    weights: list[float] | None  # the total of each partition, if rows are not all alike
    n_weighty: int
    n_stored: int | None  # the values of a sparse X
    reader: Reader

    @property
    def n_rows(self) -> int:
        return sum(self.lengths)

    def outline(self) -> TrainingSet:
        """A training set of the whole's shape, classes and columns that takes no memory."""
        schema = self.reader.schema
        X = np.broadcast_to(np.float32(0), (self.n_rows, schema.n_features))
        return TrainingSet(X, self.reader.outcomes.outline(), None, schema)


@dataclass(frozen=True)
class _Totals:
    """What adds up over partitions. Lists have an entry for each."""

    lengths: list[int]
    weights: list[float]
    n_weighty: int

    @classmethod
    def of(cls, n_rows: int, weights: Floats | None) -> "_Totals":
        if weights is None:
            return cls([n_rows], [n_rows], n_rows)
        return cls([n_rows], [weights.sum()], int(np.count_nonzero(weights)))

    @classmethod
    def merge(cls, parts: Sequence["_Totals"]) -> "_Totals":
        lengths = [length for part in parts for length in part.lengths]
        weights = [weight for part in parts for weight in part.weights]
        return cls(lengths, weights, sum(part.n_weighty for part in parts))

    def check_weights(self, source: str) -> None:
        if not 0 < sum(self.weights) < np.inf:
            raise ValueError(
                f"With this {source} the rows' weights sum to {sum(self.weights)}. The sum must be "
                "positive and finite."
            )


_Findings = tuple[_Totals, Outcomes | None, Features | None]


def survey(
    partitions: list[Source],
    *,
    classification: bool,
    weighted: bool,
    class_weight: Any,
    categorical_features: Any,
    schema: Schema | None,
) -> Population:
    """Read the data once, and again if classes need weights.

    Given the `schema` of an earlier fit, X must follow it.
    """
    if schema is not None:
        categorical_features = [j for j, each in schema.columns.items() if each.kind == "category"]

    def describe(mixed: set[int]) -> tuple[_Totals, Outcomes, Features]:
        options = constant((classification, categorical_features, mixed))
        totals, outcomes, features = _reduce(partitions, _describe, options, _merge_findings)
        if outcomes is None or features is None:
            raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
        return totals, outcomes, features

    totals, outcomes, features = describe(set())
    if features.mixed:
        totals, outcomes, features = describe(features.mixed)
    totals.check_weights("sample_weight")
    partitions = [each for each, length in zip(partitions, totals.lengths, strict=True) if length]

    factors = None
    if class_weight is not None:
        assert isinstance(outcomes.summary, ClassTotals)
        factors = class_factors(class_weight, outcomes.summary.labels, outcomes.summary.weights)
    reader = Reader(_learn_schema(features, schema), outcomes, factors)
    if factors is not None:
        totals = _reduce(partitions, _weigh, constant(reader), _Totals.merge)
        totals.check_weights("class_weight")

    lengths = [length for length in totals.lengths if length]
    weights = [weight for weight, n in zip(totals.weights, totals.lengths, strict=True) if n]
    return Population(
        partitions,
        lengths,
        weights if weighted or factors is not None else None,
        totals.n_weighty,
        features.n_stored,
        reader,
    )


def _reduce(
    partitions: list[Source],
    summarise: Callable[[Partition, int, Any], Summary],
    options: Delayed,
    merge: Callable[[list[Summary]], Summary],
) -> Summary:
    parts = [each.apply(summarise, index, options) for index, each in enumerate(partitions)]
    while len(parts) > 1:
        starts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [dask.delayed(merge)(parts[start : start + _MERGED_AT_ONCE]) for start in starts]
    summary: Summary = parts[0].compute(optimize_graph=False)
    return summary


def _describe(partition: Partition, index: int, options: tuple[bool, Any, set[int]]) -> _Findings:
    classification, categorical_features, mixed = options
    X, _, _ = partition
    if not X.shape[0]:
        return _Totals.of(0, None), None, None
    with naming_partition(index):
        target, weights = read_outcome(partition, classification)
        weights = np.ones(X.shape[0]) if weights is None else weights
        features = Features.of(X, weights, categorical_features, mixed)
    return _Totals.of(X.shape[0], weights), Outcomes.of(target, weights), features


def _merge_findings(parts: list[_Findings]) -> _Findings:
    totals = _Totals.merge([totals for totals, _, _ in parts])
    outcomes = [outcomes for _, outcomes, _ in parts if outcomes is not None]
    features = [features for _, _, features in parts if features is not None]
    if not features:
        return totals, None, None
    return totals, Outcomes.merge(outcomes), Features.merge(features)


def _learn_schema(features: Features, earlier: Schema | None) -> Schema:
    """The schema of these features, or the `earlier` one of a warm start, with any new levels."""
    columns = {j: Column(kind) for j, kind in enumerate(features.kinds) if kind != "number"}
    schema = earlier or Schema.of(features.labels, features.find_wide(), columns)
    known = {} if earlier is None else earlier.columns
    categories = {
        j: counts.learn_column(describe_column(j, features.names), known.get(j))
        for j, counts in features.categories.items()
    }
    return replace(schema, columns=schema.columns | categories)


def _weigh(partition: Partition, _: int, reader: Reader) -> _Totals:
    target, weights = reader.read(partition)
    return _Totals.of(len(target.values), reader.weigh(target, weights))
