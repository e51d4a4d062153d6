"""Trees as narrow columns, each with an entry for every node, every leaf or every split."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cyboost._data.limits import MAX_LEVELS
from cyboost._format.downcast import Upcaster, downcast
from cyboost._format.expect import expect, expect_array, expect_integer, expect_within
from cyboost._format.marked import Marker, Unmarker
from cyboost._kernels.storage import tree_codec
from cyboost._model.level_tables import NO_SCORE, LevelTables
from cyboost._model.sparse_values import SparseValues
from cyboost._model.trees import NODE, TreeCollector, Trees, runs

_MAX_SIZE = 2**31 - 1


class _Layout(NamedTuple):
    owner: str
    dtype: type
    by_value: bool = False  # an entry for each output and class
    is_correction: bool = False  # to the kernel's guess; left out if all are 0


_COLUMNS = {
    "test": _Layout("node", np.int64),  # 0 at a leaf, or 1 + 2 * feature + missing_left
    "leaf_count": _Layout("leaf", np.int64),
    "leaf_weight": _Layout("leaf", np.float64),
    "leaf_impurity": _Layout("leaf", np.float64),
    "leaf_value": _Layout("leaf", np.float64, by_value=True),
    "table": _Layout("split", np.int64, is_correction=True),
    "threshold": _Layout("split", np.float64),
    "threshold_tail": _Layout("split", np.int64, is_correction=True),
    "left": _Layout("split", np.int64, is_correction=True),
    "right": _Layout("split", np.int64, is_correction=True),
    "count": _Layout("split", np.int64, is_correction=True),
    "weight": _Layout("split", np.int64, is_correction=True),
    "impurity": _Layout("split", np.int64, is_correction=True),
    "value": _Layout("split", np.int64, by_value=True, is_correction=True),
}


def _entries_before(tree: int, offsets: NDArray[np.int64], width: int) -> dict[str, int]:
    """How much of each column the earlier trees fill. A tree has one more leaf than splits."""
    n_nodes = int(offsets[tree])
    counts = {"node": n_nodes, "leaf": (n_nodes + tree) // 2, "split": (n_nodes - tree) // 2}
    return {
        name: counts[layout.owner] * (width if layout.by_value else 1)
        for name, layout in _COLUMNS.items()
    }


def _runs(offsets: NDArray[np.int64], width: int) -> Iterator[tuple[int, int, dict[str, slice]]]:
    """Runs of whole trees, each with its part of every column."""
    for first, last in runs(offsets, width):
        starts, stops = (_entries_before(tree, offsets, width) for tree in (first, last))
        yield first, last, {name: slice(starts[name], stops[name]) for name in starts}


@dataclass(frozen=True, eq=False)
class StoredTrees:
    """A record that `read_trees` has accepted. It takes about a fifth of the trees' memory."""

    record: dict[str, Any]
    n_features: int

    @cached_property
    def unpacked(self) -> Trees:
        return read_trees(self.record, self.n_features)


def write_trees(trees: Trees | StoredTrees) -> dict[str, Any]:
    if isinstance(trees, StoredTrees):
        return trees.record
    trees = trees.without_unused_tables()
    n_outputs, n_classes = trees.n_outputs, trees.n_classes
    width = n_outputs * n_classes
    lengths = _entries_before(len(trees), trees.offsets, width)
    is_sparse = isinstance(trees.stored_values, SparseValues)
    marked = {name: Marker(width) for name in _COLUMNS if is_sparse and _COLUMNS[name].by_value}
    whole: dict[str, NDArray[Any]] = {
        name: np.empty(lengths[name], _COLUMNS[name].dtype) for name in _COLUMNS.keys() - marked
    }

    def write_run(run: Trees, parts: dict[str, slice]) -> None:
        out = {name: column[parts[name]] for name, column in whole.items()}
        for name in marked:
            out[name] = np.empty(parts[name].stop - parts[name].start, _COLUMNS[name].dtype)
        tree_codec.pack(
            run.nodes, np.ascontiguousarray(run.values), run.offsets, tree_codec.Columns(out)
        )
        for name, marker in marked.items():
            marker.append(out[name])

    for first, last, parts in _runs(trees.offsets, width):
        write_run(trees.slice(first, last), parts)
    record: dict[str, Any] = {
        "sizes": np.diff(trees.offsets).astype(np.int32),
        "n_outputs": n_outputs,
        "n_classes": n_classes,
        "table_sizes": np.diff(trees.tables.starts).astype(np.int32),
        "table_scores": downcast(trees.tables.scores.astype(np.int64)),
    }
    for name, layout in _COLUMNS.items():
        if name in marked:
            record[name] = marked.pop(name).finish()
            continue
        column = whole.pop(name)
        record[name] = None if layout.is_correction and not column.any() else downcast(column)
    return record


def read_trees(record: dict[str, Any], n_features: int) -> Trees:
    """Nothing is allocated until the record has shown an entry or a bit for each leaf value."""
    sizes = expect_array(record["sizes"], "trees.sizes", np.int32, None)
    expect_within(sizes, "trees.sizes", 1, _MAX_SIZE)
    expect(len(sizes) and (sizes % 2).all(), "trees.sizes are not those of binary trees")
    offsets = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)], dtype=np.int64)
    n_outputs = expect_integer(record["n_outputs"], "trees.n_outputs", 1, _MAX_SIZE)
    n_classes = expect_integer(record["n_classes"], "trees.n_classes", 1, _MAX_SIZE)
    lengths = _entries_before(len(sizes), offsets, n_outputs * n_classes)
    columns: dict[str, Upcaster | Unmarker] = {}
    for name, layout in _COLUMNS.items():
        column = record[name]
        if column is None and layout.is_correction:
            column = np.broadcast_to(np.uint8(0), lengths[name])
        description = column, f"trees.{name}", layout.dtype, lengths[name]
        if layout.by_value and isinstance(column, dict) and "marks" in column:
            columns[name] = Unmarker(*description, n_outputs * n_classes)
        else:
            columns[name] = Upcaster(*description)

    tables = _read_tables(record)
    is_sparse = isinstance(columns["leaf_value"], Unmarker)
    collector = TreeCollector(len(sizes), int(offsets[-1]), is_sparse)
    for first, last, parts in _runs(offsets, n_outputs * n_classes):
        starts = offsets[first : last + 1] - offsets[first]
        nodes, values = np.empty(starts[-1], NODE), np.empty((starts[-1], n_outputs, n_classes))
        stored = {name: columns[name].upcast(part.start, part.stop) for name, part in parts.items()}
        tree_codec.unpack(
            tree_codec.Columns(stored), starts, n_features, len(tables), nodes, values
        )
        collector.extend(Trees(nodes, values, starts, tables))
    return collector.finish()


def _read_tables(record: dict[str, Any]) -> LevelTables:
    sizes = expect_array(record["table_sizes"], "trees.table_sizes", np.int32, None)
    expect_within(sizes, "trees.table_sizes", 0, MAX_LEVELS)
    starts = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)], dtype=np.int64)
    stored = Upcaster(record["table_scores"], "trees.table_scores", np.int64, starts[-1])
    scores = stored.upcast(0, starts[-1])
    expect_within(scores, "trees.table_scores", NO_SCORE, MAX_LEVELS)
    return LevelTables(scores.astype(np.int32), starts)
