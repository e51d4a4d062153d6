"""A fitted model as one value: its trees, their leaf values, how those combine, and the link.

Prediction, explanations, plots and exports all read this, whichever estimator it came from.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cyboost._data.schema import Schema
from cyboost._data.targets import Classes
from cyboost._model.links import Link, MeanLink, ScoreLink, VoteLink
from cyboost._model.means import summable_values
from cyboost._model.score_sum import ScoreSum
from cyboost._model.serving import LeafMedian, LeafSum
from cyboost._model.sparse_values import NodeValues
from cyboost._model.trees import Trees
from cyboost._types import Floats


def every_nth_tree(trees: Trees, first: int, step: int) -> tuple[Trees, NDArray[np.int64]]:
    """A copy of those trees, and where each of its nodes came from."""
    roots = trees.offsets[first:-1:step]
    sizes = trees.offsets[first + 1 :: step] - roots
    offsets = np.concatenate([[0], np.cumsum(sizes)], dtype=np.int64)
    origins = np.arange(offsets[-1]) + np.repeat(roots - offsets[:-1], sizes)
    nodes, values = trees.nodes.take(origins), trees.values[origins]
    return replace(trees, nodes=nodes, stored_values=values, offsets=offsets), origins


@dataclass(frozen=True, eq=False)
class TreeModel:
    """A row's leaf values are summed, or combined by a median if that has `median_weights`."""

    schema: Schema
    trees: Trees
    classes: Classes | None
    leaf_values: NodeValues  # (nodes, width)
    link: Link
    median_weights: Floats | None = None
    # If this is more than 1, the width is 1, and tree t adds only to column t % n_interleaved.
    n_interleaved: int = 1

    @classmethod
    def mean_of(cls, schema: Schema, trees: Trees, classes: Classes | None) -> Self:
        values, scale = summable_values(trees)
        name = "prediction" if classes is None else "probability"
        link = MeanLink(np.array(scale * len(trees)), name)
        return cls(schema, trees, classes, values, link)

    @classmethod
    def vote_of(
        cls, schema: Schema, trees: Trees, classes: Classes, weights: Floats, link: VoteLink
    ) -> Self:
        return cls(schema, trees, classes, link.voting.node_votes(trees, weights), link)

    @classmethod
    def median_of(cls, schema: Schema, trees: Trees, weights: Floats) -> Self:
        link = MeanLink(np.array(1.0), "prediction")
        return cls(schema, trees, None, trees.values[:, 0], link, weights[: len(trees)])

    @classmethod
    def scores_of(
        cls, schema: Schema, trees: Trees, classes: Classes | None, rates: Floats, link: ScoreLink
    ) -> Self:
        """Each round has a learning rate, and a tree for each of the link's columns."""
        n_columns = len(link.initial)
        node_rates = np.repeat(rates, np.diff(trees.offsets[::n_columns]))
        values = trees.values[:, 0] * node_rates[:, None]
        return cls(schema, trees, classes, values, link, n_interleaved=n_columns)

    @cached_property
    def by_column(self) -> list[Self]:
        """The models of which this one is made: one for each interleaved column, or else itself."""
        if (n_columns := self.n_interleaved) == 1:
            return [self]
        assert isinstance(self.link, ScoreLink)
        assert isinstance(self.leaf_values, np.ndarray)
        models = []
        for column, initial in enumerate(self.link.initial):
            trees, origins = every_nth_tree(self.trees, column, n_columns)
            link = ScoreLink(np.array([initial]), 0, 1.0)
            values = self.leaf_values[origins]
            models.append(
                replace(self, trees=trees, leaf_values=values, link=link, n_interleaved=1)
            )
        return models

    @property
    def n_classes(self) -> int:
        """The most of any output, or 1 in a regression."""
        return 1 if self.classes is None else max(map(len, self.classes))

    @property
    def is_additive(self) -> bool:
        """Whether the output is a sum over the trees."""
        return self.median_weights is None

    @cached_property
    def leaf_sum(self) -> LeafSum:
        """What serves an additive model. A mean keeps scikit-learn's order of additions."""
        assert self.n_interleaved == 1
        return LeafSum(self.trees, self.leaf_values, regroup=isinstance(self.link, VoteLink))

    @cached_property
    def score_sum(self) -> ScoreSum:
        """What serves gradient boosting. It gives the link's `output`."""
        assert isinstance(self.link, ScoreLink)
        columns = [(model.trees, model.leaf_values[:]) for model in self.by_column]
        return ScoreSum(columns, self.link.initial)

    @cached_property
    def leaf_median(self) -> LeafMedian:
        """What serves a model that is not additive."""
        assert self.median_weights is not None
        return LeafMedian(self.trees, self.median_weights)
