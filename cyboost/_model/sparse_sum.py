"""The sum of leaves that each hold a few of very many classes, without a table of their zeros."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from cyboost._model.paths import each_tree
from cyboost._model.sparse_values import SparseValues
from cyboost._model.trees import NO_CHILD, NODE, Trees
from cyboost._types import Floats

# A dense table is quicker, and is kept up to this size, or this many times the nodes' own.
MAX_TABLE_BYTES = 1 << 25
MAX_TABLE_GROWTH = 8


def table_may_be_too_large(width: int) -> bool:
    """A table has a row for at most every other node."""
    return 8 * width > 2 * MAX_TABLE_GROWTH * NODE.itemsize


def table_is_too_large(trees: Trees, values: SparseValues) -> bool:
    """Whether a dense table should not be made. It has a row for each leaf but those of one 1."""
    limit = max(MAX_TABLE_BYTES, MAX_TABLE_GROWTH * trees.nodes.nbytes) // (8 * values.shape[1])
    if len(values) // 2 <= limit:
        return False
    n_pure = sum(int(np.count_nonzero(tree.kept == 1)) for tree in values.trees)
    return (len(values) + len(trees)) // 2 - n_pure * (trees.n_outputs == 1) > limit


class SparseTable:
    """The leaves' values as a sparse matrix, with a row for each node."""

    def __init__(self, trees: Trees, values: SparseValues) -> None:
        parts = []
        for root, nodes in zip(trees.offsets, each_tree(trees), strict=False):
            own = values[root : root + len(nodes)]
            own[nodes["left"] != NO_CHILD] = 0
            parts.append(csr_array(own))
        self._table = vstack(parts, format="csr")
        self._roots = trees.offsets[:-1]

    def add_up(self, out: Floats, rows: slice, leaves: NDArray[np.intp], _: object) -> None:
        """Set `out[rows]` to the sums, in the order of the trees, of leaves (trees, rows)."""
        nodes = (leaves.T + self._roots).ravel()
        starts = np.arange(0, len(nodes) + 1, len(self._roots))
        index_type = self._table.indices.dtype  # or the product would convert the whole table's
        reached = csr_array(
            (np.ones(len(nodes)), nodes.astype(index_type), starts.astype(index_type)),
            shape=(leaves.shape[1], self._table.shape[0]),
        )
        (reached @ self._table).toarray(out=out[rows])
