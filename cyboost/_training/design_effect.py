"""How much less than independent rows the rows of groups are worth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cyboost._types import Indices


def design_effect(values: NDArray[Any], groups: Indices | None) -> float:
    """How many rows tell as much about the mean of `values` as one independent row (Kish, 1965).

    It is 1 if the groups do not matter, and their size if each repeats one value.
    """
    if groups is None:
        return 1.0
    deviations = values - values.mean()
    by_row, by_group = (np.square(d).sum() for d in (deviations, np.bincount(groups, deviations)))
    return max(float(by_group / by_row), 1.0) if by_row else 1.0
