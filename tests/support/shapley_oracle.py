"""Shapley values from the worth of every set of features, listed by its bits."""

from itertools import combinations
from math import factorial

import numpy as np


def shapley_index(worths, *features):
    """Of one feature, or of the interaction of two."""
    bits = [1 << feature for feature in features]
    n_others, total = len(worths).bit_length() - 1 - len(bits), 0
    for known in (each for each in range(len(worths)) if not each & sum(bits)):
        orders = factorial(known.bit_count()) * factorial(n_others - known.bit_count())
        for size in range(len(bits) + 1):
            for added in combinations(bits, size):
                total += orders * (-1) ** (len(bits) - size) * worths[known + sum(added)]
    return total / factorial(n_others + 1)


def by_definition(worths):
    features = range(len(worths).bit_length() - 1)
    return np.stack([shapley_index(worths, each) for each in features], axis=1), worths[0][0]
