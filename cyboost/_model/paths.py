"""The leaves that rows reach, and the nodes that they pass on the way."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from cyboost._kernels import walk
from cyboost._model.trees import NO_CHILD, Trees
from cyboost._threads import Workers
from cyboost._types import Indices, Matrix, Nodes

# A step takes a row down one level. Starting a thread costs a good part of this many.
STEPS_PER_THREAD = 1_000_000


def useful_threads(trees: Trees, n_rows: int, n_threads: int) -> int:
    """As many of the threads as it pays to start for walking these rows."""
    n_trees = len(trees)
    depth = (len(trees.nodes) // n_trees).bit_length()
    return max(1, min(n_threads, n_rows * n_trees * depth // STEPS_PER_THREAD))


def each_tree(trees: Trees) -> Iterator[Nodes]:
    return (trees.nodes[start:stop] for start, stop in pairwise(trees.offsets.tolist()))


def leaves_of(nodes: Nodes, X: Matrix) -> Indices:
    """The leaf of one tree that each row reaches."""
    leaves = np.empty(X.shape[0], np.int32)
    walk.find_leaves(nodes, X, leaves)
    return leaves


def depths_of(nodes: Nodes) -> Indices:
    """The depth of each node of one tree."""
    depths = np.empty(len(nodes), np.int32)
    walk.find_depths(nodes, depths)
    return depths


def apply(trees: Trees, X: Matrix, n_threads: int = 1) -> NDArray[np.intp]:
    """Each row's leaf in each tree, counted from that tree's root."""
    leaves = np.empty((len(trees), X.shape[0]), np.intp)

    def find(tree: int) -> None:
        found = np.empty(X.shape[0], np.int32)
        walk.find_leaves(trees.only(tree).nodes, X, found, None, workers.checkpoint)
        leaves[tree] = found

    with Workers(useful_threads(trees, X.shape[0], n_threads)) as workers:
        list(workers.map(find, range(len(trees))))
    return leaves.T


def decision_path(trees: Trees, X: Matrix) -> csr_matrix:
    """A row for each row of X, with a one for every node that it visits."""
    leaves = np.empty((X.shape[0], len(trees)), np.int64)
    parents = np.full(len(trees.nodes), -1, np.int64)
    starts = np.zeros(X.shape[0] + 1, np.int64)
    for tree, nodes in enumerate(each_tree(trees)):
        root = trees.offsets[tree]
        found = leaves_of(nodes, X)
        leaves[:, tree] = root + found
        starts[1:] += depths_of(nodes)[found] + 1
        splits = np.flatnonzero(nodes["left"] != NO_CHILD)
        for side in ("left", "right"):
            parents[root + nodes[side][splits]] = root + splits
    np.cumsum(starts, out=starts)
    # SciPy's own index type, or it would convert the result in one step that Ctrl-C cannot stop.
    index_type = np.int32 if max(starts[-1], len(trees.nodes)) < 2**31 else np.int64
    visited, ones = np.empty(starts[-1], index_type), np.empty(starts[-1], np.intp)
    walk.list_paths(parents, leaves, visited, ones)
    return csr_matrix((ones, visited, starts), shape=(X.shape[0], len(trees.nodes)))
