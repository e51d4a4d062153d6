"""What X's columns hold over all partitions: kinds, levels and precision."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.cells import Cells, Coded, Level, as_coded, as_level
from cyboost._data.columns import Column, Kind
from cyboost._data.dense import Mask, round_and_find_wide
from cyboost._data.frames import Frame
from cyboost._data.inference import infer_kind, read_categorical_features
from cyboost._data.limits import MAX_LEVELS, check_limit
from cyboost._data.names import describe_column, read_names
from cyboost._data.schema import encode_columns
from cyboost._data.tables import Grid, as_table
from cyboost._data.training_set import read_training_set
from cyboost._types import Floats


@dataclass(frozen=True)
class Category:
    """The levels of a column, with the weight of each."""

    weights: Counter[Any]
    declared: list[Level] | None  # by an ordered dtype
    guessed: bool  # neither its dtype nor the user called it a category

    @classmethod
    def of(cls, cells: Cells, weights: Floats, chosen: bool) -> "Category":
        coded = as_coded(cells)
        levels = [as_level(value) for value in coded.values]
        totals: Counter[Any] = Counter()
        by_code = np.bincount(coded.codes + 1, weights, len(levels) + 1)[1:]
        for level, weight in zip(levels, by_code.tolist(), strict=True):
            totals[level] += weight
        del totals[None]
        return cls(
            totals, list(totals) if coded.ordered else None, not (chosen or coded.categorical)
        )

    @classmethod
    def merge(cls, parts: Sequence["Category"], holder: str) -> "Category":
        parts = [part for part in parts if part.weights] or parts
        totals: Counter[Any] = Counter()
        for part in parts:
            if part.declared != parts[0].declared:
                raise ValueError(
                    f"{holder} is ordered as {parts[0].declared} in one partition and as "
                    f"{part.declared} in another. Give it one CategoricalDtype with all its levels."
                )
            totals.update(part.weights)
        check_limit(len(totals), MAX_LEVELS, holder, "levels")
        return cls(totals, parts[0].declared, parts[0].guessed)


@dataclass(frozen=True)
class Features:
    """The columns of some partitions."""

    names: list[str] | None
    kinds: list[Kind]
    blank: Mask  # a column without any value has no say in its kind
    wide: Mask  # within a partition
    extremes: Floats  # rows with each partition's least and greatest values
    categories: dict[int, Category]
    n_stored: int | None = None  # the values of a sparse X

    @classmethod
    def of(cls, X: Any, weights: Floats, categorical_features: Any) -> "Features":
        table = as_table(X, None)
        n_features = table.shape[1]
        kinds: list[Kind] = ["number"] * n_features
        if not isinstance(table, Grid | Frame):
            return cls._of_sparse(table, categorical_features, kinds)
        names = read_names(table.labels)
        chosen = read_categorical_features(categorical_features, n_features, names)
        categories = {}

        def classify(feature: int, cells: Cells) -> tuple[Column, Cells]:
            categorical = None if chosen is None else bool(chosen[feature])
            kinds[feature] = infer_kind(cells, categorical, typed=table.labels is not None)
            if kinds[feature] != "category":
                return Column(kinds[feature]), cells
            categories[feature] = Category.of(cells, weights, chosen is not None)
            return Column("category"), Coded(np.full(len(weights), -1), [])

        numbers = table.numbers() if chosen is None or not chosen.any() else None
        if numbers is None:
            columns = (classify(*each) for each in enumerate(table.columns()))
            numbers = encode_columns(columns, table.shape, names)
        _, wide = round_and_find_wide(numbers, names)
        extremes = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)], np.float64)
        blank = np.isnan(extremes[0])
        for feature, category in categories.items():
            blank[feature] = not category.weights
        return cls(names, kinds, blank, wide, extremes, categories)

    @classmethod
    def _of_sparse(cls, X: Any, categorical_features: Any, kinds: list[Kind]) -> "Features":
        data = read_training_set(
            *(X, np.zeros(X.shape[0]), None),
            classification=False,
            multi_output=False,
            categorical_features=categorical_features,
            owner="cyboost.dask.fit",
        )
        wide = data.schema.wide
        return cls(
            None, kinds, np.zeros_like(wide), wide, np.empty((0, len(wide))), {}, data.X.size
        )

    @classmethod
    def merge(cls, parts: Sequence["Features"]) -> "Features":
        first = parts[0]
        for part in parts:
            if part._layout != first._layout:
                raise ValueError(
                    f"X has {first._layout} in one partition and {part._layout} in another. "
                    "Give all partitions the same columns, in the same order."
                )
        kinds = [_agree_on_kind(parts, feature) for feature in range(len(first.kinds))]
        categories = {
            feature: Category.merge(
                [part.categories[feature] for part in parts if feature in part.categories],
                describe_column(feature, first.names),
            )
            for feature, kind in enumerate(kinds)
            if kind == "category"
        }
        return cls(
            first.names,
            kinds,
            np.all([part.blank for part in parts], axis=0),
            np.any([part.wide for part in parts], axis=0),
            np.concatenate([part.extremes for part in parts]),
            categories,
            None if first.n_stored is None else sum(part.n_stored or 0 for part in parts),
        )

    def find_wide(self) -> NDArray[np.bool_]:
        """The columns in which float32 would blur values within a partition, or between two."""
        if not len(self.extremes):
            return self.wide
        return self.wide | round_and_find_wide(self.extremes, self.names)[1]

    @property
    def _layout(self) -> str:
        storage = "dense" if self.n_stored is None else "sparse"
        return f"{len(self.kinds)} {storage} columns" + (f" {self.names}" if self.names else "")


def _agree_on_kind(parts: Sequence[Features], feature: int) -> Kind:
    kinds = {part.kinds[feature] for part in parts if not part.blank[feature]}
    if len(kinds) > 1:
        one, other, *_ = sorted(kinds)
        raise ValueError(
            f"{describe_column(feature, parts[0].names)} is a {one} in one partition and a {other} "
            "in another. Give it one dtype when reading it, or list it in categorical_features."
        )
    return kinds.pop() if kinds else parts[0].kinds[feature]
