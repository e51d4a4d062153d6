# The debug build's check that no upper bound is too low.
#
# Every split of a feature is evaluated, the slow and obvious way, and its bound must be high enough
# that pruning would have kept it, had it been the best. A release build never calls this file.

from libc.math cimport NAN
from libc.stdint cimport int32_t, uint64_t

from cyboost._kernels.common.arena cimport new_doubles
from cyboost._kernels.common.radix_sort cimport (
    MISSING,
    SortBuffers,
    index_of,
    make_item,
    new_sort_buffers,
    sort_items,
)
from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.gain.criterion cimport Criterion, side_proxy
from cyboost._kernels.tree.bounds.bin_search cimport BinBounds, bin_of_rank, bounds_of_slot
from cyboost._kernels.tree.bounds.int32_rows cimport Int32Rows, bound_needed
from cyboost._kernels.tree.bounds.small_node cimport ORDER_STEP, SmallNodeBounds
from cyboost._kernels.tree.bounds.small_rows cimport MAX_SMALL_ROWS, small_bound_needed
from cyboost._kernels.tree.bounds.tile cimport IDLE
from cyboost._kernels.tree.counters cimport WorkCounters
from cyboost._kernels.tree.search.best_split cimport BestSplit, min_gain_to_match
from cyboost._kernels.tree.search.column cimport (
    NOT_LOADED,
    NodeColumn,
    allocate_column,
    load_column,
)
from cyboost._kernels.tree.search.exact cimport is_last_of_rank
from cyboost._kernels.tree.stats.describe cimport prepare_for_search
from cyboost._kernels.tree.stats.node_samples cimport (
    NodeSamples,
    Side,
    add_to_side,
    clear_side,
    leaves_are_big_enough,
)

cdef enum:
    # A builder checks its first so many cells, so that large fits stay quick enough to test.
    MAX_VERIFIED_CELLS = 1 << 20


cdef struct Verifier:
    const Int32Rows* rows
    const BestSplit* best
    WorkCounters* work
    Py_ssize_t n_cells
    NodeColumn column
    SortBuffers by_rank
    Side left
    double* right_sums
    double* gains  # by position: what it takes to match the split after that row's rank, or NaN


cdef inline void allocate_verifier(
    Verifier* verifier, const Int32Rows* rows, const BestSplit* best, WorkCounters* work, list arena
) except *:
    cdef const NodeSamples* node = rows.node
    verifier.rows, verifier.best, verifier.work = rows, best, work
    allocate_column(&verifier.column, node.stride, arena)
    verifier.by_rank = new_sort_buffers(arena, node.stride)
    verifier.left.sums = new_doubles(arena, node.max_channels)
    verifier.right_sums = new_doubles(arena, node.max_channels)
    verifier.gains = new_doubles(arena, node.stride)


cdef inline bint has_budget(const Verifier* verifier) noexcept nogil:
    return verifier.n_cells < MAX_VERIFIED_CELLS


cdef inline double proxy_of_left(Verifier* verifier) noexcept nogil:
    cdef const NodeSamples* node = verifier.rows.node
    cdef const Side* left = &verifier.left
    cdef Criterion criterion = node.rules.criterion
    cdef Py_ssize_t k
    for k in range(node.channels.size):
        verifier.right_sums[k] = node.total.sums[k] - left.sums[k]
    return side_proxy(criterion, &node.channels, left.sums, left.weight) + side_proxy(
        criterion, &node.channels, verifier.right_sums, node.total.weight - left.weight
    )


cdef inline void evaluate_column(Verifier* verifier, bint missing_left) noexcept nogil:
    """Fill in `gains` for the verifier's column."""
    cdef const NodeSamples* node = verifier.rows.node
    cdef Side* left = &verifier.left
    cdef Py_ssize_t i, tied = 0, n = 0
    cdef const uint64_t* items
    cdef double proxy
    verifier.n_cells += node.size
    clear_side(node, left)
    for i in range(node.size):
        verifier.gains[i] = NAN
        if verifier.column.ranks[i] != MISSING:
            verifier.by_rank.items[n] = make_item(verifier.column.ranks[i], i)
            n += 1
        elif missing_left:
            add_to_side(node, left, i, 1)
    items = sort_items(verifier.by_rank.items, verifier.by_rank.spare, n)
    for i in range(n):
        add_to_side(node, left, index_of(items[i]), 1)
        if not is_last_of_rank(items, i, n):
            continue
        if leaves_are_big_enough(node, left.count, left.weight):
            proxy = proxy_of_left(verifier)
            while tied <= i:
                verifier.gains[index_of(items[tied])] = min_gain_to_match(verifier.best, proxy)
                tied += 1
        tied = i + 1


cdef inline int verify_bound(Verifier* verifier, Py_ssize_t position, float bound) except -1 nogil:
    return require_bound(
        verifier, position, bound, bound_needed(verifier.rows, verifier.gains[position])
    )


cdef inline int require_bound(
    Verifier* verifier, Py_ssize_t position, float bound, float needed
) except -1 nogil:
    if verifier.gains[position] != verifier.gains[position]:
        return 0
    verifier.work.bounds_verified += 1
    if not bound >= needed:
        with gil:
            raise AssertionError(
                f"In a node of {verifier.rows.node.size} rows, a split of feature "
                f"{verifier.column.feature} has the upper bound {bound}, but its gain needs "
                f"{needed}."
            )
    return 0


cdef inline void load_feature(
    Verifier* verifier, const RankedMatrix* X, int32_t feature
) noexcept nogil:
    verifier.column.feature = NOT_LOADED
    load_column(&verifier.column, &X.packed, verifier.rows.node, feature, NULL, 0)


cdef inline int verify_bins(Verifier* verifier, const BinBounds* bins) except -1 nogil:
    cdef Py_ssize_t slot, i, b
    cdef int missing_left
    for slot in range(bins.slots.size):
        if bins.slots.orders[slot] == IDLE:
            continue
        if bins.tighten != NULL and slot % 2:  # so that both levels of bins are checked
            bins.tighten(bins.context, slot, bins.estimates[slot])
        load_feature(verifier, bins.X, bins.slots.drawn[bins.slots.orders[slot]])
        for missing_left in range(1 + verifier.column.has_missing):
            evaluate_column(verifier, missing_left)
            for i in range(verifier.rows.node.size):
                if verifier.column.ranks[i] != MISSING:
                    b = bin_of_rank(bins, slot, verifier.column.ranks[i])
                    verify_bound(verifier, i, bounds_of_slot(bins, slot)[b * LANES])
                    verify_bound(verifier, i, bins.max_bounds[slot])
    return 0


cdef inline int verify_small_node(
    Verifier* verifier, const SmallNodeBounds* small, const RankedMatrix* X, NodeSamples* node
) except -1 nogil:
    """It prepares the node, but lets the search believe what it did before."""
    cdef Py_ssize_t block, lane, first, i
    cdef int32_t priority
    cdef const float* bounds
    cdef bint was_prepared = node.is_prepared
    if not was_prepared:
        prepare_for_search(node)
    node.is_prepared = was_prepared
    for block in range(small.n_blocks):
        for lane in range(LANES):
            priority = small.priorities[block * LANES + lane]
            if priority < 0:
                continue
            load_feature(verifier, X, small.slots.drawn[priority // ORDER_STEP])
            evaluate_column(verifier, priority % ORDER_STEP >= MAX_SMALL_ROWS)
            bounds = small.bounds + block * small.block_size * LANES + lane
            first = priority % MAX_SMALL_ROWS
            for i in range(first, min(first + small.block_size, node.size)):
                require_bound(
                    verifier,
                    i,
                    bounds[(i - first) * LANES],
                    small_bound_needed(&small.rows, verifier.gains[i]),
                )
    return 0
