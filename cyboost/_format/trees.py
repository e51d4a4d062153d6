"""Trees as they are stored: the columns of PackedTrees, each in one piece."""

from typing import Any

import numpy as np

from cyboost._data.limits import MAX_LEVELS
from cyboost._format.columns import (
    read_array,
    read_column,
    read_marked_column,
    write_array,
    write_column,
)
from cyboost._format.expect import expect, expect_array, expect_integer, expect_within
from cyboost._model.level_tables import NO_SCORE, LevelTables
from cyboost._model.packed_trees import COLUMNS, AnyTrees, Block, PackedTrees, count_entries
from cyboost._model.packing import drops_zeros, pack_trees

_MAX_SIZE = 2**31 - 1


def write_trees(trees: AnyTrees) -> dict[str, Any]:
    trees = pack_trees([trees], marked=drops_zeros(trees))
    record: dict[str, Any] = {
        "sizes": np.diff(trees.offsets).astype(np.int32),
        "n_outputs": trees.n_outputs,
        "n_classes": trees.n_classes,
        "table_sizes": np.diff(trees.tables.starts).astype(np.int32),
        "table_scores": write_array(trees.tables.scores.astype(np.int64)),
    }
    for name in COLUMNS:
        record[name] = write_column(trees.whole_column(name)) if trees.has_column(name) else None
    return record


def read_trees(record: dict[str, Any], n_features: int) -> PackedTrees:
    """The columns are checked here, and the nodes that they describe whenever they are unpacked.

    The record must show an entry or a bit for each leaf value, which bounds what that allocates.
    """
    sizes = expect_array(record["sizes"], "trees.sizes", np.int32, None)
    expect_within(sizes, "trees.sizes", 1, _MAX_SIZE)
    expect(len(sizes) and (sizes % 2).all(), "trees.sizes are not those of binary trees")
    offsets = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)], dtype=np.int64)
    n_outputs = expect_integer(record["n_outputs"], "trees.n_outputs", 1, _MAX_SIZE)
    n_classes = expect_integer(record["n_classes"], "trees.n_classes", 1, _MAX_SIZE)
    lengths = count_entries(len(sizes), int(offsets[-1]), n_outputs * n_classes)
    is_sparse = isinstance(record["leaf_value"], dict) and "marks" in record["leaf_value"]
    block: Block = {}
    for name, layout in COLUMNS.items():
        column = record[name]
        description = column, f"trees.{name}", layout.dtype, lengths[name]
        if column is None and layout.is_correction and not (layout.by_value and is_sparse):
            continue
        if layout.by_value and is_sparse:
            block[name] = read_marked_column(*description, n_outputs * n_classes)
        else:
            block[name] = read_column(*description)
    tables = _read_tables(record)
    return PackedTrees([block], [0], offsets, n_outputs, n_classes, tables, is_sparse, n_features)


def _read_tables(record: dict[str, Any]) -> LevelTables:
    sizes = expect_array(record["table_sizes"], "trees.table_sizes", np.int32, None)
    expect_within(sizes, "trees.table_sizes", 0, MAX_LEVELS)
    starts = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)], dtype=np.int64)
    scores = read_array(record["table_scores"], "trees.table_scores", np.int64, starts[-1])
    expect_within(scores, "trees.table_scores", NO_SCORE, MAX_LEVELS)
    return LevelTables(scores.astype(np.int32), starts)
