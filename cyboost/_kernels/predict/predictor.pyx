"""Predicts from the serving layout: the leaves, the sum of their values, or their weighted median.

A block of rows is turned into keys once and then meets the trees in order, so a tree is fetched
once a block, and every row's sum is formed in the same order whatever the batch. A few rows are
taken one at a time, with the trees interleaved instead.

For the median, a leaf's code is the rank of its value. The median's rank is found a bit at a time,
for a chunk of rows at once, with the weights rounded to integers. A row for which that rounding
could matter is done again by median_select.pxd.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free, malloc

from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.matrix cimport Matrix, view_matrix
from cyboost._kernels.common.simd cimport DOUBLE_LANES, gather_doubles, load_doubles, store_doubles
from cyboost._kernels.predict.flat_format cimport FEW_COLUMNS, word
from cyboost._kernels.predict.median_select cimport Vote, select_median
from cyboost._kernels.predict.traverse cimport (
    BAND,
    CHUNK,
    Layout,
    load_keys,
    unload_keys,
    walk_chunk,
    walk_row,
)

cdef enum:
    FEW_ROWS = 16  # fewer are taken one at a time
    FEW_MEDIANS = 6
    MANY_SLOTS = 1 << 15  # beyond which a chunk's keys are too scattered to be worth building
    MAX_BLOCK_BYTES = 1 << 23
    MAX_CHUNKS = 512
    WEIGHT_UNITS = 1 << 30


cdef struct Job:
    Layout layout
    Matrix X
    Py_ssize_t start
    Py_ssize_t stop
    const double* table
    Py_ssize_t n_codes
    Py_ssize_t width
    const double* weights  # NULL for a sum
    double* out
    Py_ssize_t* found  # if given, it takes the codes themselves
    Py_ssize_t found_step
    InterruptCheck interrupt
    Py_ssize_t n_chunks  # in a block; 0 takes the rows one at a time
    void* codes
    Vote* votes
    int32_t* units


@cython.final
cdef class Engine:
    """Holds the arrays of a layout, so that a call need not unpack them.

    With weights it gives medians, and the table holds the distinct values in order.
    """

    cdef Job blank
    cdef Py_ssize_t word_size
    cdef object arrays

    def __init__(
        self,
        nodes,
        const int64_t[::1] roots not None,
        const int64_t[::1] crowns not None,
        const int64_t[::1] crown_starts not None,
        const int32_t[::1] features not None,
        const int32_t[::1] slots not None,
        int slot_bits,
        const double[:, ::1] table not None,
        const double[::1] weights,
    ):
        cdef const unsigned char[:, ::1] node_bytes = nodes.view("u1")
        self.arrays = nodes, roots, crowns, crown_starts, features, slots, table, weights
        self.word_size = nodes.itemsize
        cdef Layout* layout = &self.blank.layout
        layout.nodes, layout.n_trees = &node_bytes[0, 0], roots.shape[0] - 1
        layout.roots, layout.crown_starts = &roots[0], &crown_starts[0]
        layout.n_used, layout.slots, layout.slot_bits = features.shape[0], &slots[0], slot_bits
        self.blank.n_codes, self.blank.width = table.shape[0], table.shape[1]
        # Cython zeroes a new object, so the pointers to what is empty or absent stay NULL.
        if crowns.shape[0]:
            layout.crowns = &crowns[0]
        if features.shape[0]:
            layout.features = &features[0]
        if table.shape[0]:
            self.blank.table = &table[0, 0]
        if weights is not None:
            self.blank.weights = &weights[0]

    def run(
        self,
        X,
        double[:, ::1] out not None,
        checkpoint,
        Py_ssize_t start,
        Py_ssize_t stop,
        Py_ssize_t first_tree=0,
        Py_ssize_t n_trees=0,
    ):
        """Predict rows start to stop of X (dense or CSR). A sum is added to those of out.

        It may be one over only some of the trees.
        """
        cdef Job job = self.blank
        if n_trees:
            job.layout.roots += first_tree
            job.layout.crown_starts += first_tree
            job.layout.n_trees = n_trees
        if start < stop:
            job.out, job.start, job.stop = &out[0, 0], start, stop
            self.work(&job, X, checkpoint)

    def find_codes(self, X, Py_ssize_t[:, :] out not None, checkpoint, Py_ssize_t start):
        """Set out[tree, i], whose rows are contiguous, to the code of the leaf of row start + i."""
        cdef Job job = self.blank
        if out.shape[1]:
            job.found, job.start, job.stop = &out[0, 0], start, start + out.shape[1]
            job.found_step = out.strides[0] // sizeof(Py_ssize_t)
            self.work(&job, X, checkpoint)

    cdef int work(self, Job* job, X, checkpoint) except -1:
        job.X = view_matrix(X)
        job.interrupt = new_interrupt_check(checkpoint)
        job.n_chunks = chunks_in_block(job, self.word_size)
        cdef Py_ssize_t n_trees = job.layout.n_trees
        cdef size_t n_keys = max(1, job.n_chunks * CHUNK) << job.layout.slot_bits
        cdef size_t n_codes = n_trees * (CHUNK if job.n_chunks and job.weights != NULL else 1)
        # Room to start the keys on a cache line. Twins that are never used are never touched.
        cdef size_t key_bytes = n_keys * self.word_size + 64
        cdef char* memory = <char*>(calloc(key_bytes, 1) if job.X.starts else malloc(key_bytes))
        cdef void* keys = memory + (-<size_t>memory & 63)
        job.codes = calloc(n_codes + CHUNK, self.word_size)
        job.votes = <Vote*>malloc(n_trees * sizeof(Vote))
        job.units = <int32_t*>malloc(n_trees * sizeof(int32_t))
        try:
            if not (memory and job.codes and job.votes and job.units):
                raise MemoryError
            with nogil:
                if self.word_size == sizeof(int32_t):
                    run_job(job, <int32_t*>keys)
                else:
                    run_job(job, <int64_t*>keys)
        finally:
            free(memory)
            free(job.codes)
            free(job.votes)
            free(job.units)
        return 0


def list_undecided(const double[:, ::1] sums not None, double lead, Py_ssize_t[::1] rows not None):
    """List the rows whose largest sum is not more than `lead` ahead. Return how many they are."""
    cdef Py_ssize_t row, column, n = 0
    cdef double first, second
    with nogil:
        for row in range(sums.shape[0]):
            first = second = 0
            for column in range(sums.shape[1]):
                second = max(min(sums[row, column], first), second)
                first = max(sums[row, column], first)
            rows[n] = row
            n += not first - second > lead
    return n


cdef Py_ssize_t chunks_in_block(const Job* job, Py_ssize_t word_size) noexcept:
    """The larger the trees, the more rows should share the cost of fetching one."""
    cdef const Layout* layout = &job.layout
    cdef Py_ssize_t n_rows = job.stop - job.start
    if n_rows < (FEW_ROWS if job.weights == NULL else FEW_MEDIANS) or layout.n_used > MANY_SLOTS:
        return 0
    if job.weights != NULL or layout.n_trees == 1:
        return 1
    cdef Py_ssize_t n_nodes = layout.roots[layout.n_trees] - layout.roots[0]
    cdef Py_ssize_t tree_bytes = 2 * word_size * n_nodes // layout.n_trees
    cdef Py_ssize_t chunk_bytes = CHUNK * (layout.n_used * word_size + job.width * sizeof(double))
    cdef Py_ssize_t wanted = min(4 * tree_bytes, <Py_ssize_t>MAX_BLOCK_BYTES) // chunk_bytes
    return min(1 + wanted, <Py_ssize_t>MAX_CHUNKS, (n_rows + CHUNK - 1) // CHUNK)


cdef int run_job(Job* job, word* keys) except -1 nogil:
    if job.n_chunks == 0:
        return predict_rows(job, keys)
    return predict_blocks(job, keys) if job.weights == NULL else median_chunks(job, keys)


cdef int predict_rows(Job* job, word* keys) except -1 nogil:
    cdef const Layout* layout = &job.layout
    cdef word* codes = <word*>job.codes
    cdef Py_ssize_t row
    cdef int64_t mask
    for row in range(job.start, job.stop):
        mask = load_keys(layout, &job.X, row, 1, keys, 1)
        check_interrupt(&job.interrupt, layout.n_used + walk_row(layout, keys, mask, codes))
        unload_keys(layout, &job.X, row, 1, keys, 1, mask)
        if job.found != NULL:
            copy_codes(codes, layout.n_trees, job.found + row - job.start, job.found_step)
        elif job.weights == NULL:
            add_values(job, codes, layout.n_trees, job.out + row * job.width, 0)
        else:
            job.out[row] = median_of_codes(job, codes, 1)
    return 0


cdef int predict_blocks(Job* job, word* keys) except -1 nogil:
    cdef const Layout* layout = &job.layout
    cdef word* codes = <word*>job.codes
    cdef int64_t[MAX_CHUNKS] masks
    cdef Py_ssize_t block = job.start, area = (<Py_ssize_t>CHUNK) << layout.slot_bits
    cdef Py_ssize_t n_chunks, chunk, tree, start, size, steps
    cdef word* own_keys
    cdef Py_ssize_t* found
    while block < job.stop:
        n_chunks = min(job.n_chunks, (job.stop - block + CHUNK - 1) // CHUNK)
        for tree in range(layout.n_trees):
            for chunk in range(n_chunks):
                start, own_keys = block + chunk * CHUNK, keys + chunk * area
                size = min(<Py_ssize_t>CHUNK, job.stop - start)
                if tree == 0:
                    masks[chunk] = load_keys(layout, &job.X, start, size, own_keys, CHUNK)
                    check_interrupt(&job.interrupt, size * layout.n_used)
                steps = walk_chunk(layout, tree, own_keys, masks[chunk], size, codes)
                if job.found != NULL:
                    found = job.found + tree * job.found_step + start - job.start
                    copy_codes(codes, size, found, 1)
                else:
                    add_values(job, codes, size, job.out + start * job.width, 1)
                check_interrupt(&job.interrupt, steps + size * job.width)
                if tree == layout.n_trees - 1:
                    unload_keys(layout, &job.X, start, size, own_keys, CHUNK, masks[chunk])
        block += n_chunks * CHUNK
    return 0


cdef inline void copy_codes(
    const word* codes, Py_ssize_t size, Py_ssize_t* out, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i * step] = codes[i]


cdef inline void add_values(
    const Job* job, const word* codes, Py_ssize_t size, double* out, Py_ssize_t row_step
) noexcept nogil:
    """Add the value of codes[i] to row i * row_step of out."""
    cdef Py_ssize_t i, width = job.width
    if word is int32_t and width == 1 and row_step == 1:
        add_numbers(job.table, <const int32_t*>codes, size, out)
    elif width == 1:  # a constant width lets the compiler unroll
        add_rows(job.table, 1, codes, size, out, row_step)
    elif width == 2:
        add_rows(job.table, 2, codes, size, out, row_step)
    elif width == 3:
        add_rows(job.table, 3, codes, size, out, row_step)
    elif width == FEW_COLUMNS:
        add_rows(job.table, FEW_COLUMNS, codes, size, out, row_step)
    else:
        for i in range(size):
            if codes[i] < width:
                out[codes[i]] += 1
            else:
                add_row(job.table + (codes[i] - width) * width, width, out)
            out += row_step * width


cdef inline void add_numbers(
    const double* table, const int32_t* codes, Py_ssize_t size, double* out
) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i + DOUBLE_LANES <= size:
        store_doubles(out + i, load_doubles(out + i) + gather_doubles(table, codes + i, 1))
        i += DOUBLE_LANES
    add_rows(table, 1, codes + i, size - i, out + i, 1)


cdef inline void add_rows(
    const double* table,
    Py_ssize_t width,
    const word* codes,
    Py_ssize_t size,
    double* out,
    Py_ssize_t row_step,
) noexcept nogil:
    cdef double[FEW_COLUMNS] total
    cdef Py_ssize_t i, column
    for i in range(size):
        for column in range(width):  # reading first spares the compiler a check for overlap
            total[column] = out[column] + table[codes[i] * width + column]
        for column in range(width):
            out[column] = total[column]
        out += row_step * width


cdef inline void add_row(const double* values, Py_ssize_t width, double* out) noexcept nogil:
    cdef Py_ssize_t column
    for column in range(width):
        out[column] += values[column]


cdef double median_of_codes(Job* job, const word* codes, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t tree
    for tree in range(job.layout.n_trees):
        job.votes[tree] = Vote(job.table[codes[tree * stride]], tree)
    return select_median(job.votes, job.layout.n_trees, job.weights)


cdef int median_chunks(Job* job, word* keys) except -1 nogil:
    cdef const Layout* layout = &job.layout
    cdef word* codes = <word*>job.codes
    cdef Py_ssize_t start = job.start, size, tree, band, steps
    cdef int64_t mask
    cdef double total = 0
    for tree in range(layout.n_trees):
        total += job.weights[tree]
    for tree in range(layout.n_trees):
        job.units[tree] = <int32_t>(job.weights[tree] / total * WEIGHT_UNITS) if total > 0 else 0
    while start < job.stop:
        size = min(<Py_ssize_t>CHUNK, job.stop - start)
        mask = load_keys(layout, &job.X, start, size, keys, CHUNK)
        for tree in range(layout.n_trees):
            steps = walk_chunk(layout, tree, keys, mask, size, codes + tree * CHUNK)
            check_interrupt(&job.interrupt, steps)
        unload_keys(layout, &job.X, start, size, keys, CHUNK, mask)
        for band in range((size + BAND - 1) // BAND):
            bisect_band(
                job,
                codes + band * BAND,
                min(<Py_ssize_t>BAND, size - band * BAND),
                job.out + start + band * BAND,
            )
        start += size
    return 0


cdef void bisect_band(Job* job, const word* codes, Py_ssize_t size, double* out) noexcept nogil:
    cdef word[BAND] ranks
    cdef word[BAND] lower  # the weight of the ranks below the one on trial
    cdef word[BAND] under  # the weight below ranks[i], and up to the next rank not ruled out
    cdef word[BAND] through
    cdef word bit = 1, unit, is_under
    cdef Py_ssize_t i, tree, n_trees = job.layout.n_trees
    cdef word half = WEIGHT_UNITS // 2, total = 0
    for tree in range(n_trees):
        total += job.units[tree]
    for i in range(BAND):
        ranks[i], under[i], through[i] = 0, 0, total
    while 2 * <Py_ssize_t>bit < job.n_codes:
        bit *= 2
    while bit:
        for i in range(BAND):
            ranks[i], lower[i] = ranks[i] + bit, 0
        for tree in range(n_trees):
            unit = job.units[tree]
            for i in range(BAND):
                lower[i] += unit & -<word>(codes[tree * CHUNK + i] < ranks[i])
        for i in range(BAND):
            is_under = -<word>(lower[i] < half)
            ranks[i] -= bit & ~is_under
            under[i] += (lower[i] - under[i]) & is_under
            through[i] += (lower[i] - through[i]) & ~is_under
        bit >>= 1
    for i in range(size):
        # Quantization took less than a unit from each tree.
        if under[i] + n_trees + 1 < half < through[i] - 1:
            out[i] = job.table[ranks[i]]
        else:
            out[i] = median_of_codes(job, codes + i, CHUNK)
