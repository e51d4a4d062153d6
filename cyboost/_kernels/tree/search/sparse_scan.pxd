# The exact search of a sparse column, which touches only the node's stored entries.
#
# One side of any split has no zeros, and is summed: the negative values from the lowest up, or the
# positive ones from the highest down. The other side has the rest of the node's sums.

from libc.stdint cimport int32_t, uint64_t

from cyboost._kernels.common.radix_sort cimport MISSING, index_of, key_of
from cyboost._kernels.tree.search.exact cimport (
    LAST_RANK,
    ExactSearch,
    consider_rank,
    is_last_of_rank,
    one_sum_coefficient,
)
from cyboost._kernels.tree.search.sparse cimport SparseColumn
from cyboost._kernels.tree.stats.node_samples cimport (
    NodeSamples,
    add_to_side,
    clear_side,
    join_sides,
)


cdef inline void search_entries(ExactSearch* search, const SparseColumn* sparse) noexcept nogil:
    """Consider every split of a column whose entries ascend in rank."""
    cdef const NodeSamples* node = search.node
    cdef const uint64_t* entries = sparse.entries
    cdef Py_ssize_t i, n = sparse.n_entries, n_negative = 0
    while n and key_of(entries[n - 1]) == MISSING:
        n -= 1
    while n_negative < n and key_of(entries[n_negative]) < sparse.zero_rank:
        n_negative += 1
    search.work.rows_scanned += n
    if node.one_sum and n == sparse.n_entries and not (
        (n_negative and may_match(search, entries, n_negative, 1))
        or (n_negative < n and may_match(search, entries + n - 1, n - n_negative, -1))
    ):
        return
    search.candidate.has_missing = n < sparse.n_entries
    clear_side(node, &search.left)
    clear_side(node, &search.missing)
    for i in range(n, sparse.n_entries):
        add_to_side(node, &search.missing, index_of(entries[i]), 1)
    for i in range(n_negative):
        add_to_side(node, &search.left, index_of(entries[i]), 1)
        if is_last_of_rank(entries, i, n):
            consider_rank(search, key_of(entries[i]))
    move_all_left(search)
    for i in range(n, sparse.n_entries):
        add_to_side(node, &search.left, index_of(entries[i]), -1)
    if search.candidate.has_missing:
        consider_rank(search, LAST_RANK)
    for i in range(n - 1, n_negative - 1, -1):
        add_to_side(node, &search.left, index_of(entries[i]), -1)
        if search.left.count and (i == 0 or is_last_of_rank(entries, i - 1, n)):
            consider_rank(search, key_of(entries[i]) - 1)


cdef inline bint may_match(
    const ExactSearch* search, const uint64_t* entry, Py_ssize_t n, Py_ssize_t step
) noexcept nogil:
    """Whether a side of up to n entries, taken from this one on, may gain as much as the best."""
    cdef const NodeSamples* node = search.node
    cdef double weight = 0, total = 0, residual, node_weight = node.total.weight
    cdef double mean = node.means[node.channels.size - 1], coefficient = one_sum_coefficient(node)
    cdef double min_gain = search.best.min_gain
    cdef Py_ssize_t i
    for i in range(min(n, node.size - 1)):
        weight += node.weights[index_of(entry[0])]
        total += node.weighted_y[index_of(entry[0])]
        residual = total - weight * mean
        if coefficient * residual * residual >= min_gain * weight * (node_weight - weight):
            if i + 1 == n or key_of(entry[step]) != key_of(entry[0]):
                return True
        if i + 1 < n:
            entry += step
    return False


cdef inline void search_sides(ExactSearch* search, const SparseColumn* sparse) noexcept nogil:
    """Consider the one split of a column whose ranks are 0 and 1, in any order."""
    cdef const NodeSamples* node = search.node
    cdef int32_t zero_rank = sparse.zero_rank
    cdef Py_ssize_t i
    search.candidate.has_missing = False
    if zero_rank:
        clear_side(node, &search.left)
    else:
        move_all_left(search)
    for i in range(sparse.n_entries):  # an entry on the side of the zeros counts for nothing
        add_to_side(
            node, &search.left, index_of(sparse.entries[i]), zero_rank - key_of(sparse.entries[i])
        )
    consider_rank(search, 0)


cdef inline void move_all_left(ExactSearch* search) noexcept nogil:
    clear_side(search.node, &search.left)
    join_sides(search.node, &search.left, &search.left, &search.node.total)
