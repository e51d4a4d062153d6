"""One regularised order for the levels of a category, so that trees can split it as a number.

Levels are ranked by their mean target, shrunk towards the overall mean by as much as an analysis
of variance says is noise. With several classes or outputs, means are compared along the direction
in which the levels differ most. Everything follows from `LevelSums`, which add across partitions.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._data.targets import Target
from cyboost._types import Floats

Codes = NDArray[np.integer[Any]]

FEW_LEVELS = 8  # a tree can tell so few apart in any order, so none is pooled
MIN_EVIDENCE = 2.0  # standard errors by which levels must differ more than noise would make them
RARE_FRACTION = 0.5  # of the shrinkage: with fewer rows, two thirds of a level's mean is noise
MIN_ROWS = 5  # the mean of fewer is largely each row's own target, which trees would read back
SETTLED_ROWS = 200  # one row among so many hardly moves its level, and belongs with the others
MAX_SUMS = 2**22  # levels times classes: a column of ids must not cost gigabytes


@dataclass(frozen=True)
class LevelSums:
    """For each level, sums over its rows of w, w², w y and w |y|², with y a vector."""

    weight: Floats
    squared_weight: Floats
    target: Floats  # (levels, dimensions)
    squared_target: Floats

    @property
    def rows(self) -> Floats:
        """How many rows of equal weight would give as steady a mean."""
        return self.weight**2 / np.maximum(self.squared_weight, np.finfo(float).tiny)

    @property
    def deviations(self) -> Floats:
        """Each level's mean less the overall mean."""
        overall = self.target.sum(axis=0) / self.weight.sum()
        deviations: Floats = self.target / self.weight[:, None] - overall
        return deviations

    def __add__(self, other: "LevelSums") -> "LevelSums":
        """The sums over the rows of both, which must have the same levels."""
        return LevelSums(*map(np.add, vars(self).values(), vars(other).values()))

    def merge(self, groups: Codes) -> "LevelSums":
        target = np.zeros((groups.max() + 1, self.target.shape[1]))
        np.add.at(target, groups, self.target)
        return LevelSums(
            np.bincount(groups, self.weight).astype(float),
            np.bincount(groups, self.squared_weight).astype(float),
            target,
            np.bincount(groups, self.squared_target).astype(float),
        )


class Response:
    """The target as vectors, standardised numbers or class indicators, with the rows' weights.

    Rows that are part of a larger set come `scaled` by that set's moments and largest weight.
    """

    def __init__(self, target: Target, weights: Floats | None, *, scaled: bool = False) -> None:
        self.n_classes = target.n_classes
        self.values = target.values
        self.n_dimensions = sum(self.n_classes) if self.n_classes else self.values.shape[1]
        weights = np.ones(len(self.values)) if weights is None else weights
        self.weights = weights / (1 if scaled else weights.max())
        self.weights[self.weights < 1e-150] = 0  # their squares would vanish
        if self.n_classes is None and not scaled:
            self.values = _standardise(self.values, self.weights)

    def sums(self, codes: Codes, n_levels: int) -> LevelSums:
        """Rows whose code is -1 are left out."""
        bins, weights = codes.astype(np.intp) + 1, self.weights

        def total(terms: Floats) -> Floats:
            return np.bincount(bins, terms, n_levels + 1)[1:].astype(float, copy=False)

        weight = total(weights)
        if self.n_classes is None:
            target = np.column_stack([total(weights * output) for output in self.values.T])
            squared_target = total(weights * (self.values**2).sum(axis=1))
        else:
            tables = [
                np.bincount(bins * n + output, weights, (n_levels + 1) * n).reshape(-1, n)[1:]
                for output, n in zip(self.values.T, self.n_classes, strict=True)
            ]
            target, squared_target = np.hstack(tables), weight * len(tables)
        return LevelSums(weight, total(weights**2), target, squared_target)

    def along(self, direction: Floats) -> Floats:
        """Each row's target, projected."""
        if self.n_classes is None:
            terms = self.values * direction
        else:
            terms = direction[self.values + np.cumsum([0, *self.n_classes[:-1]])]
        projected: Floats = terms.sum(axis=1)
        return projected


def learn_ranks(codes: Codes, n_levels: int, response: Response) -> tuple[Codes, float | None]:
    """`rank_levels` from each row's level, or -1."""
    if n_levels <= MAX_SUMS // response.n_dimensions:
        return rank_levels(response.sums(codes, n_levels))
    weight = np.bincount(codes + 1, response.weights, n_levels + 1)[1:].astype(float, copy=False)
    groups = group_levels(weight, response.n_dimensions)
    ranks, shrinkage = rank_levels(response.sums(np.append(groups, -1)[codes], groups.max() + 1))
    return ranks[groups], shrinkage


def group_levels(weight: Floats, n_dimensions: int) -> Codes:
    """The group by which each level is summed: its own, but the lightest share if sums abound."""
    return _pool(_ranks(-weight) >= MAX_SUMS // n_dimensions)


def rank_levels(sums: LevelSums) -> tuple[Codes, float | None]:
    """Each level's rank, and the shrinkage, which is None if the target had no say.

    Every level must have weight. The order in which they are given settles ties, and stands
    if the data support no other.
    """
    n_levels = len(sums.weight)
    if n_levels <= 2:
        return np.arange(n_levels), None
    if (shrinkage := _shrinkage(sums)) is None:
        return np.arange(n_levels), None
    if n_levels <= FEW_LEVELS:
        return _ranks(_scores(sums, _main_direction(sums), 1.0)), 1.0
    is_rare = _are_too_few(sums.rows) | (sums.rows < RARE_FRACTION * shrinkage)
    if is_rare.all():
        return np.arange(n_levels), None
    groups = _pool(is_rare)
    pooled = sums.merge(groups)
    return _ranks(_scores(pooled, _main_direction(pooled), shrinkage))[groups], shrinkage


def held_out_ranks(ranks: NDArray[Any], response: Response, shrinkage: float) -> NDArray[Any]:
    """For each row, the rank that its level's score would be nearest without the row itself."""
    rows = np.flatnonzero(~np.isnan(ranks) & (response.weights > 0))
    used = np.bincount(ranks[rows].astype(np.intp)) > 0
    if used.sum() <= 2:
        return ranks
    codes = np.full(len(ranks), -1)
    codes[rows] = (np.cumsum(used) - 1)[ranks[rows].astype(np.intp)]
    sums = response.sums(codes, used.sum())
    direction = _main_direction(sums)
    scores = _scores(sums, direction, shrinkage)

    rows = rows[sums.rows[codes[rows]] < SETTLED_ROWS]
    level, weight = codes[rows], response.weights[rows]
    totals = (sums.target * direction).sum(axis=1)
    others = sums.weight[level] - weight
    alone = others <= 1e-9 * weight
    others[alone] = 1
    mean = (totals[level] - weight * response.along(direction)[rows]) / others
    count = others**2 / np.maximum(sums.squared_weight[level] - weight**2, others**2 / len(ranks))
    wanted = (mean - totals.sum() / sums.weight.sum()) * count / (count + shrinkage)
    if len(scores) > FEW_LEVELS:
        wanted[_are_too_few(count)] = 0  # the level would join the pool, which lies near the middle

    order = np.argsort(scores, kind="stable")
    nearest = order[np.searchsorted((scores[order][1:] + scores[order][:-1]) / 2, wanted)]
    nearest = np.where(scores[nearest] == scores[level], level, nearest)
    moved = ranks.copy()
    moved[rows] = np.where(alone, np.nan, np.flatnonzero(used)[nearest])  # alone, it is unseen
    return moved


def _standardise(values: Floats, weights: Floats) -> Floats:
    values = np.where(weights[:, None] > 0, values, 0)
    values /= np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)  # squares stay finite
    values -= np.average(values, axis=0, weights=weights)
    spread = np.sqrt(np.average(values**2, axis=0, weights=weights))
    return values / np.where(spread > 0, spread, 1)


def _shrinkage(sums: LevelSums) -> float | None:
    """The variance within levels over that of their true means; None without evidence of any."""
    rows, n_levels = sums.rows, len(sums.weight)
    spare_rows = rows.sum() - n_levels
    if spare_rows < 1:
        return None
    means = sums.target / sums.weight[:, None]
    variances = np.maximum(sums.squared_target / sums.weight - (means**2).sum(axis=1), 0)
    within = (rows * variances).sum() / spare_rows
    centred = means - np.average(means, axis=0, weights=rows)
    between = (rows * (centred**2).sum(axis=1)).sum() / (n_levels - 1)
    standard_error = np.sqrt(2 / (n_levels - 1) + 2 / spare_rows)
    if between <= within * (1 + MIN_EVIDENCE * standard_error) + 1e-12:
        return None
    typical_rows = (rows.sum() - (rows**2).sum() / rows.sum()) / (n_levels - 1)
    return float(within * typical_rows / (between - within))


def _are_too_few(rows: Floats) -> NDArray[np.bool_]:
    return rows < MIN_ROWS - 1e-9  # an effective count is rounded


def _pool(rare: NDArray[np.bool_]) -> Codes:
    """A group for each level: one for all the rare ones, and its own for each of the others."""
    return np.where(rare, 0, np.cumsum(~rare) - (not rare.any()))


def _main_direction(sums: LevelSums) -> Floats:
    """The first principal axis of the levels' means, by power iteration.

    BLAS is kept out of it, because its last bits depend on the processor and the thread count.
    """
    spread = sums.deviations * np.sqrt(sums.weight)[:, None]
    direction: Floats = spread[(spread**2).sum(axis=1).argmax()]
    for _ in range(30 if spread.shape[1] > 2 else 1):
        direction = np.einsum("lk,l->k", spread, np.einsum("lk,k->l", spread, direction))
        direction /= np.abs(direction).max() or 1
    # Ranks rise with the target, or with the last class that matters.
    return -direction if direction[np.abs(direction) > 0.5][-1:].sum() < 0 else direction


def _scores(sums: LevelSums, direction: Floats, shrinkage: float) -> Floats:
    scores: Floats = (sums.deviations * direction).sum(axis=1)
    return scores * sums.rows / (sums.rows + shrinkage)


def _ranks(scores: NDArray[Any]) -> Codes:
    return np.argsort(np.argsort(scores, kind="stable"))
