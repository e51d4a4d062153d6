# One feature of a sparse X, for the rows of a node: finding its stored entries.
#
# A tree divides a column's entries as it divides its rows, but only when a node draws that column.
# The entries then lie in blocks, in the order of the partition's slices, and each block is still
# sorted. Growing depth first, a node finds all of its own in the first block that is not finished.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from cyboost._kernels.common.arena cimport allocate, new_ints, new_longs
from cyboost._kernels.common.matrix cimport Matrix
from cyboost._kernels.common.radix_sort cimport index_of, key_of, make_item
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.random.feature_sampler cimport FeatureSampler
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    LAST_OF_BLOCK = 1 << 30  # a flag in an entry's row
    ROW_BITS = LAST_OF_BLOCK - 1
    NOT_COPIED = -1
    MAX_UNDIVIDED_ENTRIES = 32  # so short a column is quicker to read whole
    MARKS_PER_LOOKUP = 32  # cost as much as to look for a feature in vain
    FEATURES_PER_MARK = 256  # cost as much to clear


cdef struct Slice:  # of the partition's rows
    Py_ssize_t start
    Py_ssize_t stop


cdef struct SparseColumn:
    const RankedMatrix* X
    const NodeSamples* node
    const int32_t* rows  # the partition's
    int32_t* places  # by row of X: its index in those, or -1
    Slice current
    uint64_t* blocks  # this tree's copy of X's entries
    int32_t* n_finished  # by feature: entries that no later node has; or NOT_COPIED
    uint64_t* later  # entries, while a block is being divided
    Slice marked
    uint8_t* marks  # a bit for each feature that has an entry in the marked rows
    bint has_marks  # which include the node's
    double vain_lookups  # since they were made, about
    # The feature that was read last:
    Py_ssize_t n_entries
    uint64_t* entries  # items of (key, position), in the order of X's entries
    int32_t zero_rank


cdef inline void allocate_sparse_column(
    SparseColumn* sparse, const RankedMatrix* X, const NodeSamples* node, list arena
) except *:
    cdef Py_ssize_t n_rows = X.values.n_rows, n_features = X.values.n_features
    sparse.X, sparse.node = X, node
    sparse.places, sparse.n_finished = new_ints(arena, n_rows), new_ints(arena, n_features)
    sparse.blocks = <uint64_t*>new_longs(arena, X.values.starts[n_features])
    sparse.later = <uint64_t*>new_longs(arena, n_rows)
    sparse.entries = <uint64_t*>new_longs(arena, n_rows)
    sparse.marks = <uint8_t*>allocate(arena, n_features // 8 + 1, 1)


cdef inline void start_sparse_tree(
    SparseColumn* sparse, const int32_t* rows, Py_ssize_t n
) noexcept nogil:
    memset(sparse.places, -1, sparse.X.values.n_rows * sizeof(int32_t))
    memset(sparse.n_finished, NOT_COPIED, sparse.X.values.n_features * sizeof(int32_t))
    sparse.rows, sparse.current, sparse.marked = rows, Slice(0, n), Slice(0, 0)


cdef inline void start_sparse_node(
    SparseColumn* sparse, const FeatureSampler* sampler
) noexcept nogil:
    cdef const int32_t* rows = sparse.rows
    cdef int32_t* places = sparse.places
    cdef Py_ssize_t i, start = sparse.node.rows - rows, n = sparse.node.size
    for i in range(sparse.current.start, sparse.current.stop):  # which has since been divided
        places[rows[i]] = i
    sparse.current = Slice(start, start + n)
    sparse.has_marks = sparse.marked.start <= start and start + n <= sparse.marked.stop
    # Mark afresh once that would have cost no more than the lookups it saves.
    cdef double n_features = sampler.n_features, n_entries = entries_in(sparse, sparse.current)
    cdef double n_draws = max(sampler.max_features, n_features / n_entries)  # until one varies
    cdef double unmarked = 0, absent = n_features / (n_features + n_entries)  # about, as fractions
    if sparse.has_marks:
        unmarked = n_features / (n_features + entries_in(sparse, sparse.marked))
    sparse.vain_lookups += n_draws * (1 - sampler.n_inherited / n_features) * (absent - unmarked)
    if n_entries + n_features / FEATURES_PER_MARK <= MARKS_PER_LOOKUP * sparse.vain_lookups:
        mark_features(sparse)


cdef inline double entries_in(const SparseColumn* sparse, Slice rows) noexcept nogil:
    """Return about how many entries the rows have, and at least 1."""
    cdef const Matrix* X = &sparse.X.values
    return 1 + <double>X.starts[X.n_features] / X.n_rows * (rows.stop - rows.start)


cdef inline void mark_features(SparseColumn* sparse) noexcept nogil:
    cdef const int64_t* starts = sparse.X.row_starts
    cdef const int32_t* features = sparse.X.row_features
    cdef uint8_t* marks = sparse.marks
    cdef Py_ssize_t i, at, row
    cdef int32_t feature
    memset(marks, 0, sparse.X.values.n_features // 8 + 1)
    for i in range(sparse.node.size):
        row = sparse.node.rows[i]
        for at in range(starts[row], starts[row + 1]):
            feature = features[at]
            marks[feature >> 3] |= 1 << (feature & 7)
    sparse.marked, sparse.has_marks, sparse.vain_lookups = sparse.current, True, 0


cdef inline bint may_have_entries(const SparseColumn* sparse, int32_t feature) noexcept nogil:
    return not sparse.has_marks or sparse.marks[feature >> 3] >> (feature & 7) & 1


cdef inline void find_entries(SparseColumn* sparse, int32_t feature) noexcept nogil:
    """List the node's entries."""
    cdef const int64_t* starts = sparse.X.values.starts + feature
    cdef const uint64_t* column = sparse.X.entries + starts[0]
    cdef Py_ssize_t i, n = 0, size = starts[1] - starts[0]
    cdef uint32_t position, n_rows = sparse.node.size, first_place = sparse.current.start
    cdef const int32_t* places = sparse.places
    cdef uint64_t* entries = sparse.entries
    if size > MAX_UNDIVIDED_ENTRIES:
        divide_entries(sparse, feature)
        return
    for i in range(size):
        position = places[index_of(column[i])] - first_place
        entries[n] = make_item(key_of(column[i]), position)
        n += position < n_rows
    sparse.n_entries = n


cdef inline void divide_entries(SparseColumn* sparse, int32_t feature) noexcept nogil:
    """The same for a long column, in which they become a block of their own."""
    cdef const RankedMatrix* X = sparse.X
    cdef Py_ssize_t first = X.values.starts[feature], size = X.values.starts[feature + 1] - first
    cdef Py_ssize_t i, start, at = sparse.n_finished[feature], n = 0, n_later = 0
    cdef uint64_t* blocks = sparse.blocks + first
    cdef uint64_t* entries = sparse.entries
    cdef uint64_t* later = sparse.later
    cdef const int32_t* places = sparse.places
    cdef int32_t position, n_rows = sparse.node.size, first_place = sparse.current.start
    cdef uint64_t entry
    if at == NOT_COPIED or sparse.node.rules.max_leaf_nodes:  # which grows in any order
        memcpy(blocks, X.entries + first, size * sizeof(uint64_t))
        blocks[size - 1] |= LAST_OF_BLOCK
        at = 0
    start = at
    while at < size and n + n_later == 0:
        start, entry = at, 0
        while not entry & LAST_OF_BLOCK:
            entry = blocks[at]
            position = places[entry & ROW_BITS] - first_place
            entries[n], later[n_later] = make_item(key_of(entry), position), entry
            n += <uint32_t>position < <uint32_t>n_rows
            n_later += position >= n_rows
            at += 1
    sparse.n_entries, sparse.n_finished[feature] = n, at - n_later - n
    if max(n, n_later) == at - start:
        return
    blocks += at - n_later
    for i in range(n_later):
        blocks[i] = later[i] | (LAST_OF_BLOCK if i + 1 == n_later else 0)
    blocks -= n
    for i in range(n):
        entry = make_item(key_of(entries[i]), sparse.node.rows[index_of(entries[i])])
        blocks[i] = entry | (LAST_OF_BLOCK if i + 1 == n else 0)


cdef inline bint find_ranks(SparseColumn* sparse, int32_t feature) noexcept nogil:
    """Find entries whose keys are ranks, and return whether the feature varies in the node."""
    find_entries(sparse, feature)
    cdef Py_ssize_t n = sparse.n_entries
    if n == 0:
        return False
    sparse.zero_rank = sparse.X.zero_ranks[feature]
    return n < sparse.node.size or key_of(sparse.entries[0]) != key_of(sparse.entries[n - 1])


cdef inline void densify(const SparseColumn* sparse, int32_t* ranks) noexcept nogil:
    """Write a rank for every row of the node."""
    cdef Py_ssize_t i
    cdef int32_t zero_rank = sparse.zero_rank
    for i in range(sparse.node.size):
        ranks[i] = zero_rank
    for i in range(sparse.n_entries):
        ranks[index_of(sparse.entries[i])] = key_of(sparse.entries[i])
