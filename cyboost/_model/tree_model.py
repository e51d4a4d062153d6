"""A fitted model as one value: its trees, their leaf values, how those combine, and the link.

Prediction, explanations, plots and exports all read this, whichever estimator it came from.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from cyboost._data.schema import Schema
from cyboost._data.targets import Classes
from cyboost._model.means import make_summable
from cyboost._model.serving import LeafMedian, LeafSum
from cyboost._model.sparse_values import NodeValues, by_node
from cyboost._model.trees import Trees
from cyboost._model.votes import Voting
from cyboost._types import Floats


@dataclass(frozen=True)
class MeanLink:
    """From the sums of a row's leaf values to their mean, which is the model's output."""

    divisor: Floats  # of no dimensions, which NumPy divides by sooner than by a Python number
    output_name: str

    def output(self, sums: Floats) -> Floats:
        """An affine function of the (rows, width) sums, which it may overwrite."""
        sums /= self.divisor
        return sums

    def change_in_output(self, changes: Floats) -> Floats:
        """What changes in the sums, of any shape, do to `output`. It may overwrite them."""
        return self.output(changes)


@dataclass(frozen=True)
class VoteLink:
    """From summed votes to the decision function. Probabilities are softmax(scale * sums)."""

    voting: Voting
    total_weight: float
    scale: float
    output_name: str = "decision function"

    def output(self, sums: Floats) -> Floats:
        return self.voting.decision(sums, self.total_weight).reshape(len(sums), -1)

    def change_in_output(self, changes: Floats) -> Floats:
        at_zero, at_one = self.voting.decision(np.array([[0.0], [1.0]]), 1.0).ravel()
        changes *= (at_one - at_zero) / self.total_weight
        return changes


Link: TypeAlias = MeanLink | VoteLink


@dataclass(frozen=True, eq=False)
class TreeModel:
    """A row's leaf values are summed, or combined by a median if that has `median_weights`."""

    schema: Schema
    trees: Trees
    classes: Classes | None
    leaf_values: NodeValues  # (nodes, width)
    link: Link
    median_weights: Floats | None = None

    @classmethod
    def mean_of(cls, schema: Schema, trees: Trees, classes: Classes | None) -> Self:
        values, scale = make_summable(trees.stored_values, len(trees))
        name = "prediction" if classes is None else "probability"
        link = MeanLink(np.array(scale * len(trees)), name)
        return cls(schema, trees, classes, by_node(values), link)

    @classmethod
    def vote_of(
        cls, schema: Schema, trees: Trees, classes: Classes, weights: Floats, link: VoteLink
    ) -> Self:
        return cls(schema, trees, classes, link.voting.node_votes(trees, weights), link)

    @classmethod
    def median_of(cls, schema: Schema, trees: Trees, weights: Floats) -> Self:
        link = MeanLink(np.array(1.0), "prediction")
        return cls(schema, trees, None, trees.values[:, 0], link, weights[: len(trees)])

    @property
    def is_additive(self) -> bool:
        """Whether the output is a sum over the trees."""
        return self.median_weights is None

    @cached_property
    def leaf_sum(self) -> LeafSum:
        """What serves an additive model. A mean keeps scikit-learn's order of additions."""
        return LeafSum(self.trees, self.leaf_values, regroup=isinstance(self.link, VoteLink))

    @cached_property
    def leaf_median(self) -> LeafMedian:
        """What serves a model that is not additive."""
        assert self.median_weights is not None
        return LeafMedian(self.trees, self.median_weights)
