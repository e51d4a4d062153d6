"""The data layer's entry point, with defaults."""

import numpy as np

from cyboost._data.training_set import read_training_set


def read(X, y=None, weights=None, *, labels=False, categorical="from_dtype"):
    return read_training_set(
        X,
        np.arange(np.shape(X)[0]) % 3 if y is None else y,
        weights,
        classification=labels,
        multi_output=True,
        categorical_features=categorical,
        owner="Model",
    )
