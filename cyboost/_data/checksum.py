"""Telling whether two training sets are the same rows in the same order."""

import zlib

import numpy as np

from cyboost._data.rows import take_rows
from cyboost._data.training_set import TrainingSet

# All of X would cost a small fit too much. Any reordering that matters moves one of these rows.
N_SAMPLED_VALUES = 4096
MIN_SAMPLED_ROWS = 32


def checksum_rows(data: TrainingSet) -> int:
    """CRC-32 of y and of evenly spaced rows of X. It is the same for dense and for sparse X."""
    n_rows, n_features = data.X.shape
    n_sampled = min(max(N_SAMPLED_VALUES // n_features, MIN_SAMPLED_ROWS), n_rows)
    sample = take_rows(data.X, np.arange(n_sampled) * (n_rows - 1) // max(n_sampled - 1, 1))
    if isinstance(sample, np.ndarray):
        columns, rows = np.nonzero(sample.T)
        values = sample[rows, columns]
    else:
        by_column = sample.tocsc()
        rows, values = by_column.indices, by_column.data
        columns = np.arange(n_features).repeat(np.diff(by_column.indptr))
    crc = 0
    for part in data.target.values, rows, columns, np.where(np.isnan(values), np.inf, values):
        crc = zlib.crc32(np.ascontiguousarray(part, "<f8").data, crc)
    return crc
