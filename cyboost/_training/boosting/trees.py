"""The one place where boosting prepares X for its trees."""

from dataclasses import replace

import numpy as np

from cyboost._data.targets import Target
from cyboost._data.training_set import TrainingSet
from cyboost._threads import Workers
from cyboost._training.grower import Grower, Rules, lasting_bins_pay
from cyboost._training.nominal import Encoding, encode_levels
from cyboost._types import Matrix

COPIED_ROWS = 4096  # at a time, so that each is fetched once for all its columns


def _by_column(X: Matrix, workers: Workers) -> Matrix:
    if not isinstance(X, np.ndarray) or X.flags.f_contiguous:
        return X
    copy = np.empty_like(X, order="F")

    def copy_rows(start: int, stop: int) -> None:
        for first in range(start, stop, COPIED_ROWS):
            rows = slice(first, min(first + COPIED_ROWS, stop))
            copy[rows] = X[rows]

    workers.map_slices(copy_rows, len(X))
    return copy


def encode_for_boosting(data: TrainingSet, workers: Workers, *, sets: bool) -> Encoding:
    """X by column, since shallow trees read a few whole columns each round, and its levels scored.

    The scores take no seed from the fit, so a warm start on the same rows finds the same ones.
    """
    return encode_levels(replace(data, X=_by_column(data.X, workers)), sets=sets)


def prepare_grower(
    data: TrainingSet, target: Target, rules: Rules, workers: Workers
) -> tuple[Grower, Encoding]:
    """A grower for targets like `target`, and the encoding that must translate its trees."""
    encoding = encode_for_boosting(data, workers, sets=True)
    grower = Grower(
        encoding.X,
        target,
        rules,
        workers,
        nominal=encoding.columns,
        one_at_a_time=True,
        lasting_bins=lasting_bins_pay(data.X, rules),
    )
    return grower, encoding
