# One feature of a sparse X, for the rows of a node.
#
# Only the stored entries are touched. In the scan, all the zeros move left as one item, whose sums
# are the node's less those of the entries.

from libc.stdint cimport INT32_MAX, int32_t, uint32_t, uint64_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport new_ints, new_longs
from cyboost._kernels.common.matrix cimport Matrix
from cyboost._kernels.common.radix_sort cimport MISSING, index_of, key_of, make_item
from cyboost._kernels.common.simd cimport bit_length
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.tree.search.exact cimport ALL_ZEROS, ExactSearch, scan_items
from cyboost._kernels.tree.stats.node_samples cimport (
    NodeSamples,
    Side,
    add_to_side,
    clear_side,
    join_sides,
)


cdef struct SparseColumn:
    const RankedMatrix* X
    const NodeSamples* node
    # By row of X: first_stamp + position. Stamps count on from node to node, so that those left
    # by earlier nodes are out of range and need no clearing.
    uint32_t* stamps
    uint32_t first_stamp
    uint32_t next_stamp
    Py_ssize_t n_entries
    uint64_t* entries  # items of (offset in the feature's stored entries, position)
    int32_t* ranks  # by entry
    int32_t zero_rank


cdef inline void allocate_sparse_column(
    SparseColumn* sparse, const RankedMatrix* X, const NodeSamples* node, list arena
) except *:
    cdef Py_ssize_t n_rows = X.values.n_rows
    sparse.X, sparse.node = X, node
    sparse.stamps, sparse.ranks = <uint32_t*>new_ints(arena, n_rows), new_ints(arena, n_rows)
    sparse.entries = <uint64_t*>new_longs(arena, n_rows)


cdef inline void stamp_rows(SparseColumn* sparse) noexcept nogil:
    """Start on a node: note the position of each of its rows."""
    cdef const int32_t* rows = sparse.node.rows
    cdef Py_ssize_t i, n = sparse.node.size
    cdef uint32_t* stamps = sparse.stamps
    if sparse.next_stamp == 0 or sparse.next_stamp > INT32_MAX:
        memset(stamps, 0, sparse.X.values.n_rows * sizeof(uint32_t))
        sparse.next_stamp = 1
    cdef uint32_t first = sparse.next_stamp
    sparse.first_stamp, sparse.next_stamp = first, first + n
    for i in range(n):
        stamps[rows[i]] = first + i


cdef inline void find_entries(SparseColumn* sparse, int32_t feature) noexcept nogil:
    """List the node's entries: by a pass over the feature's, or a binary search for each row."""
    cdef const Matrix* X = &sparse.X.values
    cdef Py_ssize_t first = X.starts[feature], size = X.starts[feature + 1] - first
    cdef const int32_t* indices = X.indices + first
    cdef const int32_t* rows = sparse.node.rows
    cdef const uint32_t* stamps = sparse.stamps
    cdef uint32_t position, first_stamp = sparse.first_stamp
    cdef uint64_t* entries = sparse.entries
    cdef Py_ssize_t i, offset, span, middle, n = sparse.node.size, n_entries = 0
    if size <= 2 * n * bit_length(size):
        for offset in range(size):
            position = stamps[indices[offset]] - first_stamp
            entries[n_entries] = make_item(offset, position)
            n_entries += position < <uint32_t>n
    else:
        for i in range(n):
            offset, span = 0, size
            while span > 1:
                middle = offset + (span >> 1)
                offset = middle if indices[middle] <= rows[i] else offset
                span -= span >> 1
            entries[n_entries] = make_item(offset, i)
            n_entries += rows[i] == indices[offset]
    sparse.n_entries = n_entries


cdef inline bint rank_entries(SparseColumn* sparse, int32_t feature) noexcept nogil:
    """Look up the ranks of the entries found, and return whether the feature varies in the node."""
    cdef const int32_t* stored_ranks = sparse.X.entry_ranks + sparse.X.values.starts[feature]
    cdef const uint64_t* entries = sparse.entries
    cdef int32_t* ranks = sparse.ranks
    cdef Py_ssize_t i, n = sparse.n_entries
    cdef bint varies = False
    sparse.zero_rank = sparse.X.zero_ranks[feature]
    for i in range(n):
        ranks[i] = stored_ranks[key_of(entries[i])]
        varies |= ranks[i] != ranks[0]
    return varies or 0 < n < sparse.node.size


cdef inline void densify(const SparseColumn* sparse, int32_t* ranks) noexcept nogil:
    """Write a rank for every row of the node."""
    cdef Py_ssize_t i
    cdef int32_t zero_rank = sparse.zero_rank
    for i in range(sparse.node.size):
        ranks[i] = zero_rank
    for i in range(sparse.n_entries):
        ranks[index_of(sparse.entries[i])] = sparse.ranks[i]


cdef inline void search_entries(ExactSearch* search, const SparseColumn* sparse) noexcept nogil:
    """Consider every split of a sparse column."""
    cdef const NodeSamples* node = search.node
    cdef uint64_t* items = search.by_rank.items
    cdef Py_ssize_t i, n_items = 0, n_entries = sparse.n_entries
    cdef int32_t position
    clear_side(node, &search.left)
    clear_side(node, &search.missing)
    cdef Side zeros = search.zeros  # a copy stays in registers
    join_sides(node, &zeros, &search.left, &node.total)
    for i in range(n_entries):
        position = index_of(sparse.entries[i])
        add_to_side(node, &zeros, position, -1)
        if sparse.ranks[i] == MISSING:
            add_to_side(node, &search.missing, position, 1)
        else:
            items[n_items] = make_item(sparse.ranks[i], position)
            n_items += 1
    search.zeros, search.candidate.has_missing = zeros, n_items < n_entries
    if n_entries < node.size:
        items[n_items] = make_item(sparse.zero_rank, ALL_ZEROS)
        n_items += 1
    scan_items(search, n_items, True)
