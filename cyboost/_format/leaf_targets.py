"""The training targets in a quantile forest's leaves, as narrow columns."""

from typing import Any

import numpy as np

from cyboost._data.limits import MAX_ROWS
from cyboost._format.columns import read_array, write_array
from cyboost._format.expect import expect, expect_array, expect_within
from cyboost._model.quantiles import LeafTargets


def write_leaf_targets(targets: LeafTargets) -> dict[str, Any]:
    return {
        "values": targets.values,
        "counts": write_array(np.diff(targets.starts)),
        "ranks": write_array(targets.ranks.astype(np.int64)),
        "shares": write_array(targets.fractions),
    }


def read_leaf_targets(record: dict[str, Any], n_nodes: int) -> LeafTargets:
    def read(name: str, dtype: type, length: int, highest: int) -> Any:
        column = read_array(record[name], f"leaf_targets.{name}", dtype, length)
        expect_within(column, f"leaf_targets.{name}", 0, highest)
        return column

    values = expect_array(record["values"], "leaf_targets.values", np.float64, None)
    are_in_order = np.isfinite(values).all() and (values[:-1] < values[1:]).all()
    expect(are_in_order, "leaf_targets.values are not finite and ascending")
    starts = np.zeros(n_nodes + 1, np.int64)
    np.cumsum(read("counts", np.int64, n_nodes, MAX_ROWS), out=starts[1:])
    n_entries = int(starts[-1])
    expect(n_entries, "leaf_targets are empty")
    ranks = read("ranks", np.int64, n_entries, len(values) - 1).astype(np.int32)
    return LeafTargets(values, starts, ranks, read("shares", np.float64, n_entries, 1))
