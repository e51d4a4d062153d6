"""What X's columns hold over all partitions: kinds, levels and precision."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.categories import LevelCounts
from cyboost._data.cells import Cells, Coded
from cyboost._data.columns import Column, Kind
from cyboost._data.dense import Mask, round_and_find_wide
from cyboost._data.frames import Frame
from cyboost._data.inference import infer_kind, is_blank, read_categorical_features
from cyboost._data.limits import MAX_LEVELS, check_limit
from cyboost._data.names import describe_column, read_names
from cyboost._data.schema import encode_columns
from cyboost._data.tables import Grid, as_table
from cyboost._data.training_set import read_training_set
from cyboost._types import Floats


def _merge_counts(parts: Sequence[LevelCounts], holder: str) -> LevelCounts:
    with_levels = [part for part in parts if len(part.n_rows) > 1] or parts
    first = with_levels[0]
    for part in with_levels:
        if part.declared != first.declared:
            raise ValueError(
                f"{holder} is ordered as {first.declared} in one partition and as "
                f"{part.declared} in another. Give it one CategoricalDtype with all its levels."
            )
    n_rows: Counter[Any] = Counter()
    for part in parts:
        n_rows.update(part.n_rows)
    check_limit(len(n_rows) - 1, MAX_LEVELS, holder, "levels")
    return replace(first, n_rows=n_rows)


@dataclass(frozen=True)
class Features:
    """The columns of some partitions."""

    labels: list[Any] | None
    kinds: list[Kind]
    blank: Mask  # a column without any value has no say in its kind
    wide: Mask  # within a partition
    extremes: Floats  # rows with each partition's least and greatest values
    categories: dict[int, LevelCounts]
    n_stored: int | None = None  # the values of a sparse X
    guessed: set[int] = field(default_factory=set)  # the kind rests on their text or objects
    # Those whose partitions suggest different kinds, so that they must be read again as categories.
    mixed: set[int] = field(default_factory=set)

    @property
    def names(self) -> list[str] | None:
        return read_names(self.labels)

    @classmethod
    def of(
        cls, X: Any, weights: Floats, categorical_features: Any, mixed: Collection[int]
    ) -> "Features":
        table = as_table(X)
        n_features = table.shape[1]
        kinds: list[Kind] = ["number"] * n_features
        if not isinstance(table, Grid | Frame):
            return cls._of_sparse(table, categorical_features, kinds)
        names = read_names(table.labels)
        chosen = read_categorical_features(categorical_features, n_features, names)
        categories, guessed = {}, set()

        def classify(feature: int, cells: Cells) -> tuple[Column, Cells]:
            categorical = None if chosen is None else bool(chosen[feature])
            kinds[feature] = infer_kind(cells, feature in mixed or categorical)
            if chosen is None and isinstance(cells, Coded) and not cells.categorical:
                guessed.add(feature)
            if kinds[feature] != "category":
                return Column(kinds[feature]), cells
            holder = describe_column(feature, names)
            categories[feature] = LevelCounts.of(cells, weights > 0, chosen is not None, holder)
            return Column("category"), Coded(np.full(len(weights), -1), [])

        numbers = table.numbers() if not mixed and (chosen is None or not chosen.any()) else None
        if numbers is None:
            columns = (classify(*each) for each in enumerate(table.columns()))
            numbers = encode_columns(columns, table.shape, names)
        _, wide = round_and_find_wide(numbers, names)
        extremes = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)], np.float64)
        blank = np.isnan(extremes[0])
        for feature, category in categories.items():
            blank[feature] = all(map(is_blank, category.n_rows))
        return cls(table.labels, kinds, blank, wide, extremes, categories, None, guessed)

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
        agreed = [_agree_on_kind(parts, feature) for feature in range(len(first.kinds))]
        kinds = [kind or "number" for kind in agreed]
        mixed = {feature for feature, kind in enumerate(agreed) if kind is None}
        categories = {
            feature: _merge_counts(
                [part.categories[feature] for part in parts if feature in part.categories],
                describe_column(feature, first.names),
            )
            for feature, kind in enumerate(kinds)
            if kind == "category"
        }
        return cls(
            first.labels,
            kinds,
            np.all([part.blank for part in parts], axis=0),
            np.any([part.wide for part in parts], axis=0),
            np.concatenate([part.extremes for part in parts]),
            categories,
            None if first.n_stored is None else sum(part.n_stored or 0 for part in parts),
            set.union(*(part.guessed for part in parts)),
            mixed,
        )

    def find_wide(self) -> NDArray[np.bool_]:
        """The columns in which float32 would blur values within a partition, or between two."""
        if not len(self.extremes):
            return self.wide
        return self.wide | round_and_find_wide(self.extremes, self.names)[1]

    @property
    def _layout(self) -> str:
        storage = "dense" if self.n_stored is None else "sparse"
        return f"{len(self.kinds)} {storage} columns" + (f" {self.labels}" if self.labels else "")


def _agree_on_kind(parts: Sequence[Features], feature: int) -> Kind | None:
    """None if the column is mixed."""
    filled = [part for part in parts if not part.blank[feature]]
    kinds = {part.kinds[feature] for part in filled or parts}
    if not filled and len(kinds) > 1:
        return "category" if "category" in kinds else parts[0].kinds[feature]
    if any(feature in part.mixed for part in parts):
        return None
    if len(kinds) > 1:
        if all(feature in part.guessed for part in filled):
            return None
        one, other, *_ = sorted(kinds)
        raise ValueError(
            f"{describe_column(feature, parts[0].names)} is a {one} in one partition and a {other} "
            "in another. Give it one dtype when reading it, or list it in categorical_features."
        )
    return kinds.pop()
