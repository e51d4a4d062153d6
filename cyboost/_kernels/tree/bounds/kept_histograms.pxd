# Histograms over lasting bins (data/binned_matrix.pxd), which a node hands down to its children.
#
# Only the root sums all of its rows. After a split the smaller child is summed, and the larger has
# what that leaves of their parent's histogram. Cells are integers (int64_rows.pxd), so this is
# exact, as is the division of the rows among threads. A histogram is laid out [channel][cell].

from libc.stdint cimport UINT16_MAX, int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport allocate
from cyboost._kernels.common.checks cimport static_assert
from cyboost._kernels.common.interrupt cimport InterruptCheck
from cyboost._kernels.common.radix_sort cimport MISSING
from cyboost._kernels.common.simd cimport LANES, prefetch
from cyboost._kernels.common.spin_pool cimport DYNAMIC, SpinPool, parallel_for
from cyboost._kernels.data.binned_matrix cimport NO_BIN, BinGroup, BinnedMatrix, CodeBlock
from cyboost._kernels.data.presorted_column cimport SortedColumn
from cyboost._kernels.tree.bag cimport Bag
from cyboost._kernels.tree.bounds.int64_rows cimport (
    BATCH_ROWS,
    Frame,
    convert_rows,
    count_channels,
    prefetch_row,
)
from cyboost._kernels.tree.counters cimport WorkCounters
from cyboost._kernels.tree.partition cimport ROWS_AHEAD

cdef enum:
    CODES_PER_ITEM = 1 << 17  # of a task, about
    CELLS_PER_ITEM = 1 << 12
    FETCH_DISTANCE = 16  # in rows
    CACHED_CODES = 1 << 19  # so few need no fetching ahead
    NEAR_CODES = 24  # nor do rows that are on average this close to the last
    NO_OWNER = 0
    FIRST_OWNER = 0x101  # the root's: both of its bytes are 1


cdef enum Verdict:
    CONSTANT
    VARIES
    UNSURE


cdef struct KeptHistogram:
    uint64_t* cells  # after a channel's last comes its total
    Frame frame
    uint16_t owner  # its mark on its rows
    KeptHistogram* next_free
    KeptHistogram* next_made


cdef struct HistogramStore:
    const BinnedMatrix* X
    Py_ssize_t n_rows
    SpinPool* pool
    InterruptCheck* interrupt
    WorkCounters* work
    void* arena
    Py_ssize_t channel_size  # in cells
    Py_ssize_t max_channels
    KeptHistogram* free
    KeptHistogram* made
    uint16_t* owners  # by row of X: the mark of the histogram that holds it
    uint16_t last_owner  # in this tree
    Py_ssize_t n_threads
    uint64_t** shards  # by thread but the leader: its part of a sum, and all zero between sums


cdef struct Summation:  # of some rows, into a histogram
    const HistogramStore* store
    const Frame* frame
    const int32_t* rows
    Py_ssize_t n_rows
    Py_ssize_t rows_per_item
    Py_ssize_t n_spans
    bint is_negative
    bint marks_rows
    uint16_t owner
    uint64_t* cells
    uint64_t* parent  # NULL, or cells from which to subtract the result
    Py_ssize_t n_shards


cdef inline void allocate_store(
    HistogramStore* store,
    const BinnedMatrix* X,
    Py_ssize_t n_rows,
    Py_ssize_t max_channels,
    SpinPool* pool,
    InterruptCheck* interrupt,
    WorkCounters* work,
    list arena,
) except *:
    cdef Py_ssize_t thread
    store.X, store.n_rows, store.max_channels, store.arena = X, n_rows, max_channels, <void*>arena
    store.pool, store.interrupt, store.work = pool, interrupt, work
    store.channel_size = X.n_cells + LANES
    store.owners = <uint16_t*>allocate(arena, n_rows, sizeof(uint16_t))
    store.n_threads = 1 if pool == NULL else pool.n_threads
    store.shards = <uint64_t**>allocate(arena, store.n_threads, sizeof(uint64_t*))
    for thread in range(1, store.n_threads):
        store.shards[thread] = new_cells(store)


cdef inline uint64_t* new_cells(const HistogramStore* store) except NULL:
    return <uint64_t*>allocate(
        <list>store.arena, store.max_channels * store.channel_size, sizeof(uint64_t)
    )


cdef inline void start_tree(HistogramStore* store, Py_ssize_t n_rows) noexcept nogil:
    """Take back all histograms, for a tree on so many rows."""
    cdef KeptHistogram* histogram = store.made
    store.free = histogram
    while histogram != NULL:
        histogram.next_free = histogram.next_made
        histogram = histogram.next_made
    if store.X.any_multi_valued:  # a root that has all rows need not mark them one by one
        memset(store.owners, n_rows == store.n_rows, store.n_rows * sizeof(uint16_t))
    store.last_owner = FIRST_OWNER - 1


cdef inline bint has_room(const HistogramStore* store) noexcept nogil:
    return store.last_owner < UINT16_MAX


cdef inline KeptHistogram* take_histogram(HistogramStore* store) except NULL nogil:
    """Return one with a new mark. The caller has checked `has_room`."""
    cdef KeptHistogram* histogram = store.free
    if histogram == NULL:
        with gil:
            histogram = <KeptHistogram*>allocate(<list>store.arena, 1, sizeof(KeptHistogram))
            histogram.cells = new_cells(store)
        histogram.next_made, store.made = store.made, histogram
    store.free = histogram.next_free
    store.last_owner += 1
    histogram.owner = store.last_owner
    return histogram


cdef inline void release_histogram(HistogramStore* store, KeptHistogram* histogram) noexcept nogil:
    if histogram != NULL:
        histogram.next_free, store.free = store.free, histogram


cdef inline int fill_kept_histogram(
    HistogramStore* store,
    KeptHistogram* histogram,
    const int32_t* rows,
    Py_ssize_t n_rows,
    KeptHistogram* parent,
) except -1 nogil:
    """Sum the rows in the histogram's frame, and take them out of `parent` unless it is NULL."""
    cdef Summation task = new_summation(store, histogram, rows, n_rows)
    task.parent, task.owner = NULL if parent == NULL else parent.cells, histogram.owner
    memset(task.cells, 0, count_channels(task.frame) * store.channel_size * sizeof(uint64_t))
    return run_summation(store, &task)


cdef inline int remove_rows(
    HistogramStore* store, KeptHistogram* histogram, const int32_t* rows, Py_ssize_t n_rows
) except -1 nogil:
    cdef Summation task = new_summation(store, histogram, rows, n_rows)
    task.is_negative = True
    return run_summation(store, &task)


cdef inline Summation new_summation(
    const HistogramStore* store, KeptHistogram* histogram, const int32_t* rows, Py_ssize_t n_rows
) noexcept nogil:
    cdef Summation task
    task.store, task.frame, task.cells, task.parent = store, &histogram.frame, histogram.cells, NULL
    task.rows, task.n_rows, task.is_negative, task.owner = rows, n_rows, False, NO_OWNER
    task.marks_rows = store.X.any_multi_valued and n_rows < store.n_rows
    task.rows_per_item = BATCH_ROWS * (
        1 + CODES_PER_ITEM // BATCH_ROWS * store.n_rows * store.X.n_blocks // store.X.n_codes
    )
    task.n_spans = (n_rows + task.rows_per_item - 1) // task.rows_per_item
    # Threads must be repaid for merging their shards.
    task.n_shards = store.n_threads
    if n_rows * (store.X.n_codes // store.n_rows) < max(
        4 * count_channels(task.frame) * store.channel_size, <Py_ssize_t>CODES_PER_ITEM // 2
    ):
        task.n_shards = 1
    elif task.n_spans < 4 * task.n_shards:
        task.rows_per_item = n_rows // (4 * task.n_shards) + 1
        task.n_spans = (n_rows + task.rows_per_item - 1) // task.rows_per_item
    return task


cdef inline int run_summation(HistogramStore* store, Summation* task) except -1 nogil:
    cdef SpinPool* pool = store.pool if task.n_shards > 1 else NULL
    cdef Py_ssize_t size = count_channels(task.frame) * store.channel_size
    store.work.rows_binned += task.n_rows
    store.work.parallel_nodes += pool != NULL
    parallel_for(pool, add_span, task, store.X.n_blocks * task.n_spans, DYNAMIC, store.interrupt)
    if pool != NULL or task.parent != NULL:
        parallel_for(pool, merge_cells, task, 1 + size // CELLS_PER_ITEM, DYNAMIC, store.interrupt)
    return 0


cdef inline Py_ssize_t add_span(void* context, Py_ssize_t item, Py_ssize_t thread) noexcept nogil:
    """The task that adds a span of the rows to one block of the thread's shard."""
    cdef const Summation* task = <Summation*>context
    cdef const HistogramStore* store = task.store
    cdef const CodeBlock* block = store.X.blocks + item // task.n_spans
    cdef uint64_t* cells = store.shards[thread] if thread else task.cells
    cdef Py_ssize_t i, part, size, start = item % task.n_spans * task.rows_per_item
    cdef Py_ssize_t stop = min(start + task.rows_per_item, task.n_rows)
    cdef Py_ssize_t channel_size = store.channel_size
    cdef uint64_t* totals = cells + store.X.n_cells
    cdef uint16_t* owners = store.owners
    cdef uint16_t owner = task.owner
    cdef uint64_t amounts[BATCH_ROWS]
    cdef int32_t channels[BATCH_ROWS]
    cdef const int32_t* rows
    while start < stop:
        rows, size = task.rows + start, min(stop - start, <Py_ssize_t>BATCH_ROWS)
        for part in range(task.frame.n_parts):
            convert_rows(task.frame, part, rows, size, amounts, channels)
            for i in range(size if task.is_negative else 0):
                amounts[i] = -amounts[i]
            add_rows(task, block, rows, size, amounts, channels, cells + block.first_cell)
            for i in range(size if item < task.n_spans and store.X.any_unlisted else 0):
                totals[channels[i] * channel_size] += amounts[i]
        for i in range(size if item < task.n_spans and task.marks_rows else 0):
            owners[rows[i]] = owner
        start += size
    return task.rows_per_item * block.width


cdef inline void add_rows(
    const Summation* task,
    const CodeBlock* block,
    const int32_t* rows,
    Py_ssize_t n,
    const uint64_t* amounts,
    const int32_t* channels,
    uint64_t* cells,
) noexcept nogil:
    """This is where boosted trees spend most of their time."""
    cdef const uint16_t* codes = block.codes
    cdef const int64_t* starts = block.starts
    cdef const uint16_t* ahead
    cdef Py_ssize_t i, width = block.width, channel_size = task.store.channel_size
    cdef Bag bag = task.frame.bag[0]
    static_assert(<int>BATCH_ROWS <= <int>ROWS_AHEAD)
    # Rows that lie far apart are fetched ahead: their codes, and their targets for the next batch.
    cdef bint is_far = task.store.X.n_codes > CACHED_CODES
    if starts != NULL:
        for i in range(n):
            if is_far:
                prefetch(starts + rows[i + 2 * FETCH_DISTANCE])
                ahead = codes + starts[rows[i + FETCH_DISTANCE]]
                prefetch(ahead)
                prefetch(ahead + 16)
            add_to_codes(
                cells + channels[i] * channel_size,
                codes + starts[rows[i]],
                starts[rows[i] + 1] - starts[rows[i]],
                amounts[i],
            )
        return
    is_far &= (rows[n - 1] - rows[0]) * width > n * NEAR_CODES
    for i in range(n):
        if is_far:
            ahead = codes + rows[i + FETCH_DISTANCE] * width
            prefetch(ahead)
            prefetch(ahead + width - 1)
            prefetch_row(&bag, rows[i + BATCH_ROWS])
        add_to_codes(cells + channels[i] * channel_size, codes + rows[i] * width, width, amounts[i])


cdef inline void add_to_codes(
    uint64_t* cells, const uint16_t* codes, Py_ssize_t n, uint64_t amount
) noexcept nogil:
    cdef Py_ssize_t i
    while n >= 8:
        for i in range(8):
            cells[codes[i]] += amount
        codes += 8
        n -= 8
    if n & 4:
        for i in range(4):
            cells[codes[i]] += amount
        codes += 4
    if n & 2:
        for i in range(2):
            cells[codes[i]] += amount
    if n & 1:
        cells[codes[n & 2]] += amount


cdef inline Py_ssize_t merge_cells(void* context, Py_ssize_t item, Py_ssize_t _) noexcept nogil:
    """The task that completes a range of cells from the shards, and takes it from the parent."""
    cdef const Summation* task = <Summation*>context
    cdef Py_ssize_t i, thread, start = item * CELLS_PER_ITEM
    cdef Py_ssize_t size = count_channels(task.frame) * task.store.channel_size
    cdef uint64_t* cells = task.cells + start
    cdef uint64_t* other
    size = min(size - start, <Py_ssize_t>CELLS_PER_ITEM)
    for thread in range(1, task.n_shards):
        other = task.store.shards[thread] + start
        for i in range(size):
            cells[i] += other[i]
            other[i] = 0
    if task.parent != NULL:
        other = task.parent + start
        for i in range(size):
            other[i] -= cells[i]
    return size


cdef inline void complete_unlisted_bins(
    const HistogramStore* store, const KeptHistogram* histogram, const BinGroup* group
) noexcept nogil:
    """Give the bins for which rows have no code what the others leave of each channel's total."""
    cdef uint64_t rests[LANES]
    cdef uint64_t* cells
    cdef Py_ssize_t channel, b, lane
    for channel in range(count_channels(&histogram.frame)):
        cells = histogram.cells + channel * store.channel_size
        for lane in range(LANES):
            rests[lane] = cells[store.X.n_cells]
        cells += group.first_cell
        for b in range(group.n_bins + group.any_missing):
            for lane in range(LANES):
                rests[lane] -= cells[b * LANES + lane]
        for lane in range(group.n_lanes):
            if group.unlisted[lane] != NO_BIN:
                cells[group.unlisted[lane] * LANES + lane] += rests[lane]


cdef inline Verdict judge_feature(
    const HistogramStore* store, const KeptHistogram* histogram, Py_ssize_t feature, Py_ssize_t row
) noexcept nogil:
    """Tell whether a feature varies among the histogram's rows, given one of them."""
    cdef const BinnedMatrix* X = store.X
    cdef const SortedColumn* column = X.columns + feature
    cdef const BinGroup* group = X.groups + X.slots[feature] // LANES
    cdef Py_ssize_t channel, b, lane = X.slots[feature] % LANES, unlisted = group.unlisted[lane]
    cdef int32_t rank = X.ranks[feature * store.n_rows + row]
    cdef Py_ssize_t own = group.n_bins if rank == MISSING else rank >> X.shifts[feature]
    cdef const uint64_t* cells = histogram.cells + group.first_cell + lane
    cdef uint64_t others = 0
    for channel in range(count_channels(&histogram.frame)):
        for b in range(column.n_bins):
            others |= 0 if b == own or b == unlisted else cells[b * LANES]
        if column.n_missing and rank != MISSING:
            others |= cells[group.n_bins * LANES]
        if unlisted != NO_BIN and unlisted != own:
            others |= histogram.cells[channel * store.channel_size + X.n_cells] - cells[own * LANES]
        if others:
            return VARIES
        cells += store.channel_size
    if histogram.frame.hides_rows or (rank != MISSING and column.bins[own].multi_valued):
        return UNSURE
    return CONSTANT
