"""One tree in words: what leads to each node, and what the node predicts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.columns import Column
from cyboost._estimators.base import Estimator, model_of
from cyboost._estimators.ensemble import Ensemble
from cyboost._explain.arguments import name_features
from cyboost._explain.spelling import MISSING, spell_level, spell_number, spell_time
from cyboost._model.level_splits import goes_left
from cyboost._model.trees import NO_CHILD
from cyboost._types import Floats

# By feature, whether each level can still come this way, and last whether NaN can.
Reach = dict[int, NDArray[np.bool_]]


@dataclass(frozen=True)
class Branch:
    node: int
    depth: int
    condition: str  # on which its parent sends a row here
    is_end: bool  # whether none of its children is listed
    outcome: str
    n_rows: int
    values: Floats  # (outputs, classes)


class TreeWords:
    """Takes the arguments that `export_text` and `plot.tree` share."""

    def __init__(
        self,
        tree: Any,
        feature_names: Sequence[Any] | None,
        class_names: Sequence[Any] | None,
        max_depth: int | None,
        max_levels: int | None,
        digits: int,
    ) -> None:
        if isinstance(tree, np.ndarray):
            raise TypeError(
                "tree must be one cyboost tree, but is an array. Gradient boosting has a row of "
                "trees for each round, so take one as estimators_[0, 0]."
            )
        if isinstance(tree, Ensemble) or not isinstance(tree, Estimator):
            raise TypeError(
                f"tree must be one cyboost tree, but is a {type(tree).__module__}."
                f"{type(tree).__name__}. Take a tree from an ensemble's estimators_, and convert "
                "one of scikit-learn with cyboost.from_sklearn."
            )
        self.max_depth = _limit("max_depth", max_depth, 0)
        self.max_levels = _limit("max_levels", max_levels, 1)
        self.digits = int(min(_limit("digits", digits, 1), 17))
        model = model_of(tree)
        assert model is not None
        self.trees, self.schema = model.trees, model.schema
        self.names = name_features(tree, feature_names)
        classes = getattr(tree, "_forest_classes", model.classes)  # its own are only positions
        self.classes = [list(map(spell_level, labels)) for labels in classes or []]
        if class_names is not None:
            if [len(class_names)] != [len(labels) for labels in self.classes]:
                raise ValueError(
                    f"class_names has {len(class_names)} names, but must have one for each class "
                    "of a classifier with one output."
                )
            self.classes = [list(map(spell_level, class_names))]
        self.threshold_digits = self._choose_digits()

    def _choose_digits(self) -> dict[int, int]:
        """By feature, enough that no threshold reads like one above it in the tree."""
        neighbours: dict[int, list[tuple[float, float]]] = {}
        waiting: list[tuple[int, int, dict[int, tuple[float, float]]]] = [(0, 0, {})]
        while waiting:
            at, depth, ranges = waiting.pop()
            node = self.trees.nodes[at]
            if node["left"] == NO_CHILD or depth >= self.max_depth:
                continue
            feature, threshold = int(node["feature"]), float(node["threshold"])
            low, high = ranges.get(feature, (-math.inf, math.inf))
            for side, part in ("left", (low, threshold)), ("right", (threshold, high)):
                neighbours.setdefault(feature, []).append(part)
                waiting.append((node[side], depth + 1, ranges | {feature: part}))
        return {key: _digits_to_part(pairs, self.digits) for key, pairs in neighbours.items()}

    def branches(self) -> Iterator[Branch]:
        """The nodes down to `max_depth`, each before its children, and left before right."""
        nodes, values = self.trees.nodes, self.trees.values
        waiting: list[tuple[int, int, str, Reach]] = [(0, 0, "all rows", {})]
        while waiting:
            at, depth, condition, reach = waiting.pop()
            node = nodes[at]
            is_end = int(node["left"]) == NO_CHILD or depth >= self.max_depth
            n_rows = int(node["n_samples"])
            size = f"{n_rows:,} row{'s' * (n_rows != 1)}"
            if is_end and node["left"] != NO_CHILD:
                size += f" in {self._count_leaves(at):,} leaves"
            outcome = f"{self._prediction(self._without_noise(at, values))} ({size})"
            yield Branch(at, depth, condition, is_end, outcome, n_rows, values[at])
            if is_end:
                continue
            feature = int(node["feature"])
            is_left = goes_left(self.trees, at, [*self.schema.column(feature).ranks, math.nan])
            possible = reach.get(feature, np.ones(len(is_left), bool))
            for side, takes in ("right", ~is_left), ("left", is_left):
                condition = self._condition(node, side, possible & takes, possible & ~takes)
                waiting.append(
                    (node[side], depth + 1, condition, reach | {feature: possible & takes})
                )

    def _count_leaves(self, at: int) -> int:
        count, level = 0, self.trees.nodes[[at]]
        while len(level):
            splits = level[level["left"] != NO_CHILD]
            count += len(level) - len(splits)
            level = self.trees.nodes[np.r_[splits["left"], splits["right"]]]
        return count

    def _without_noise(self, at: int, values: Floats) -> Floats:
        """A mean of residuals that cancel is 0, and not 1e-15."""
        node = self.trees.nodes[at]
        if node["left"] == NO_CHILD:
            return np.asarray(values[at])
        scale = abs(values[[node["left"], node["right"]]]).min(axis=0)
        return np.where(abs(values[at]) < 1e-10 * scale, 0, values[at])

    def _prediction(self, values: Floats) -> str:
        if not self.classes:
            return " | ".join(spell_number(value, self.digits) for value in values[:, 0].tolist())
        return " | ".join(
            f"{100 * own.max():.3g}% {labels[own.argmax()]}"
            for labels, own in zip(self.classes, values, strict=True)
        )

    def _condition(
        self, node: Any, side: str, comes: NDArray[np.bool_], others: NDArray[np.bool_]
    ) -> str:
        """`comes` marks the levels, and NaN, that take this side, and `others` the other."""
        feature, threshold = int(node["feature"]), float(node["threshold"])
        column, name = self.schema.column(feature), spell_level(self.names[feature])
        extras = [MISSING] if comes[-1] else []
        sign = "<=" if side == "left" else ">"
        if column.is_nominal:
            if None in column.levels:
                extras = [MISSING] if comes[column.levels.index(None)] else []
            extras += ["new"] if comes[-1] else []
            test = self._test_of_set(column, comes, others)
        elif column.kind == "category":
            left = np.flatnonzero(np.array(column.ranks) <= threshold)
            test = self._test_of_set(column, comes, others)
            if comes[:-1].sum() > 1 and others[:-1].any():
                last = max(left.tolist(), key=column.ranks.__getitem__)
                test = f"{sign} {spell_level(column.levels[last])}"
        elif threshold == math.inf:  # only NaN is split off
            test = f"is not {MISSING}" if side == "left" else ""
        else:
            test = f"{sign} {self._spell_threshold(threshold, feature)}"
        gaps = " or ".join(extras)
        if not test:  # held-out scores may have sent training rows where their level does not go
            return f"{name} is {gaps}" if gaps else f"no level of {name} goes here"
        return f"{name} {test} (or {gaps})" if gaps else f"{name} {test}"

    def _test_of_set(
        self, column: Column, comes: NDArray[np.bool_], others: NDArray[np.bool_]
    ) -> str:
        own, rest = (
            [column.levels[at] for at in np.flatnonzero(mask[:-1]) if column.levels[at] is not None]
            for mask in (comes, others)
        )
        if len(own) <= 1:
            return f"is {spell_level(own[0])}" if own else ""
        if len(own) > self.max_levels and 0 < len(rest) <= self.max_levels:
            return f"is not {spell_level(rest[0])}" if len(rest) == 1 else f"not in {_braced(rest)}"
        if len(own) > self.max_levels:
            return f"in {_braced(own[: int(self.max_levels)], len(own))}"
        return f"in {_braced(own)}"

    def _spell_threshold(self, threshold: float, feature: int) -> str:
        kind, is_wide = self.schema.column(feature).kind, self.schema.wide[feature]
        if kind == "number":  # a wide column's values differ in their last digits
            return spell_number(threshold, 17 if is_wide else self.threshold_digits[feature])
        rounding = 0 if is_wide else float(np.spacing(np.float32(abs(threshold))))
        return spell_time(threshold, kind, rounding / 2)


def _digits_to_part(pairs: list[tuple[float, float]], digits: int) -> int:
    """The fewest, from `digits` up, at which no two different numbers of a pair read the same."""
    while digits < 17 and any(
        low != high and spell_number(low, digits) == spell_number(high, digits)
        for low, high in pairs
    ):
        digits += 1
    return digits


def _braced(levels: list[Any], n_levels: int = 0) -> str:
    names = [repr(level) if "," in str(level) else spell_level(level) for level in levels]
    more = f" and {n_levels - len(levels):,} more" if n_levels else ""
    return f"{{{', '.join(names)}{more}}}"


def _limit(name: str, value: Any, least: int) -> float:
    if value is None:
        return math.inf
    if not (isinstance(value, Integral) and int(value) >= least):
        raise ValueError(f"{name} must be None or an int of at least {least}, but is {value!r}.")
    return int(value)
