"""The one place where boosting prepares X for its trees."""

from dataclasses import replace

import numpy as np

from cyboost._data.targets import Target
from cyboost._data.training_set import TrainingSet
from cyboost._threads import Workers
from cyboost._training.grower import Grower, Rules
from cyboost._training.nominal import Encoding, encode_levels


def encode_for_boosting(data: TrainingSet, *, sets: bool) -> Encoding:
    """X by column, since shallow trees read a few whole columns each round, and its levels scored.

    The scores take no seed from the fit, so a warm start on the same rows finds the same ones.
    """
    X = np.asfortranarray(data.X) if isinstance(data.X, np.ndarray) else data.X
    return encode_levels(replace(data, X=X), sets=sets)


def prepare_grower(
    data: TrainingSet, target: Target, rules: Rules, workers: Workers
) -> tuple[Grower, Encoding]:
    """A grower for targets like `target`, and the encoding that must translate its trees."""
    encoding = encode_for_boosting(data, sets=True)
    grower = Grower(
        encoding.X,
        target,
        rules,
        workers,
        nominal=encoding.columns,
        one_at_a_time=True,
        lasting_bins=True,
    )
    return grower, encoding
