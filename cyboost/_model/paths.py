"""The leaves that rows reach, and the nodes that they pass on the way."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config

from cyboost._kernels.predict import apply_tree
from cyboost._model.means import LeafValues, OwnValues
from cyboost._model.packed_trees import AnyTrees, slice_for_walking
from cyboost._model.trees import Trees, runs
from cyboost._types import Floats, Indices, Matrix, Nodes, PoolState

# A step takes a row down one level. Starting a thread costs a good part of this many.
STEPS_PER_THREAD = 1_000_000


def steps_per_row(trees: AnyTrees) -> int:
    return len(trees) * (int(trees.offsets[-1]) // len(trees)).bit_length()


def useful_threads(n_steps: int, n_threads: int) -> int:
    """As many of the threads as it pays to start for so many steps."""
    return max(1, min(n_threads, n_steps // STEPS_PER_THREAD))


def each_tree(trees: AnyTrees) -> Iterator[Nodes]:
    for run in each_slice(trees):
        yield from (run.nodes[start:stop] for start, stop in pairwise(run.offsets.tolist()))


def each_slice(trees: AnyTrees) -> Iterator[Trees]:
    """A few trees at a time, for walking."""
    width = trees.n_outputs * trees.n_classes
    return (slice_for_walking(trees, *run) for run in runs(trees.offsets, width))


def take_run(trees: AnyTrees, values: LeafValues, start: int, stop: int) -> tuple[Trees, Floats]:
    """Those trees for walking, with their part of `values` as a plain array."""
    run = slice_for_walking(trees, start, stop)
    if not isinstance(values, OwnValues):
        return run, np.ascontiguousarray(values[trees.offsets[start] : trees.offsets[stop]])
    own = run.values.reshape(len(run.nodes), -1)
    return run, own if values.scale == 1 else own * values.scale


def each_run(trees: AnyTrees, values: LeafValues) -> Iterator[tuple[Trees, Floats]]:
    """The same for a few trees at a time."""
    return (take_run(trees, values, *run) for run in runs(trees.offsets, values.shape[1]))


def leaves_of(
    tree: Trees, X: Matrix, pool_state: PoolState | None = None, rows: Indices | None = None
) -> Indices:
    """The leaf of one tree that each row reaches, or each of `rows`."""
    leaves = np.empty(X.shape[0] if rows is None else len(rows), np.int32)
    apply_tree.find_leaves(tree, X, leaves, rows, pool_state)
    return leaves


def depths_of(nodes: Nodes) -> Indices:
    """The depth of each node of one tree."""
    ancestry = np.empty((len(nodes), 2), np.int32)
    apply_tree.trace_ancestry(nodes, ancestry)
    return ancestry[:, 1]


def decision_path(trees: AnyTrees, leaves: NDArray[np.intp]) -> csr_matrix:
    """For leaves of shape (trees, rows): a row with a one for every node on the way to them."""
    n_nodes, n_rows = int(trees.offsets[-1]), leaves.shape[1]
    ancestry = np.empty((n_nodes, 2), np.int32)
    starts = np.zeros(n_rows + 1, np.int64)
    for root, nodes, found in zip(trees.offsets, each_tree(trees), leaves, strict=False):
        own = ancestry[root : root + len(nodes)]
        apply_tree.trace_ancestry(nodes, own)
        starts[1:] += own[:, 1].take(found) + 1
    np.cumsum(starts, out=starts)
    # SciPy's own index type, or it would convert the result in one step that Ctrl-C cannot stop.
    index_type = np.int32 if max(starts[-1], n_nodes) < 2**31 else np.int64
    visited, ones = np.empty(starts[-1], index_type), np.empty(starts[-1], np.intp)
    apply_tree.list_paths(ancestry, trees.offsets, leaves, starts, visited, ones)
    kind = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
    return kind((ones, visited, starts), shape=(n_rows, n_nodes))
