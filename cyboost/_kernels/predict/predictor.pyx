"""Predicts from flat trees: each row's leaves, the sum of their values, or their weighted median.

A block of rows is turned into keys once and then meets the trees in order, so a tree is fetched
once a block. A few rows are taken one at a time, with the trees interleaved instead. Either way,
a row's result has the same bits.
"""

import numpy as np

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

from cyboost._kernels.common.arena cimport address_of
from cyboost._kernels.common.few_rows cimport read_few_rows
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.matrix cimport Matrix, view_matrix
from cyboost._kernels.predict.apply_tops cimport find_exits, rank_chunk
from cyboost._kernels.predict.flat_format cimport CHUNK_ROWS, FlatTrees, ScoreSlot, TableSplit, word
from cyboost._kernels.predict.leaf_sums cimport LeafTable, add_by_exit, add_values
from cyboost._kernels.predict.median_bisect cimport (
    BAND_ROWS,
    MedianState,
    median_of_row,
    medians_of_band,
    quantize_tree_weights,
)
from cyboost._kernels.predict.median_select cimport Vote
from cyboost._kernels.predict.row_keys cimport (
    clear_keys,
    load_keys,
    load_scores,
    repeat_first_row,
    twin_distance,
)
from cyboost._kernels.predict.top_format cimport RankedFeature, Top, Tops, TopStep
from cyboost._kernels.predict.traverse cimport descend_from_exits, traverse_row

cdef enum:
    MIN_ROWS_FOR_CHUNKS = 16  # fewer are taken one at a time
    MIN_ROWS_FOR_MEDIAN_CHUNKS = 6
    MAX_SLOTS_FOR_CHUNKS = 1 << 15  # beyond which a chunk's keys are too scattered to be of use
    MAX_BLOCK_BYTES = 1 << 23
    MAX_BLOCK_CHUNKS = 512
    MAX_FEW_CELLS = 4096
    STACK_WORDS = 1024  # for the keys of one row, and for its codes
    CACHE_LINE = 64

cdef object ndarray = np.ndarray, zeros = np.zeros


cdef enum Output:
    LEAF_CODES
    LEAF_SUM
    LEAF_MEDIAN


cdef struct Batch:  # one call: what is wanted, and for which rows
    Output output
    FlatTrees trees
    Tops tops
    LeafTable table
    Matrix X
    Py_ssize_t start
    Py_ssize_t stop
    double* out  # by row of X
    Py_ssize_t* out_codes  # [tree * out_step + row - start]
    Py_ssize_t out_step


cdef struct LoadedChunk:  # of rows, once they are loaded
    size_t mask  # of the slots of keys
    size_t rank_mask
    int8_t* ranks


cdef struct BatchScratch:
    Py_ssize_t n_chunks  # in a block; 0 takes the rows one at a time
    int8_t* ranks
    void* codes
    MedianState median
    InterruptCheck interrupt


@cython.final
cdef class Predictor:
    """Holds the arrays of flat trees, so that a call need not unpack them. Threads may share it.

    With weights it gives medians, and the table holds the distinct values in order.
    """

    cdef FlatTrees trees
    cdef Tops tops
    cdef LeafTable table
    cdef const double* weights
    cdef Py_ssize_t word_size
    cdef object arrays

    def __init__(
        self,
        nodes,
        const int64_t[::1] roots not None,
        Py_ssize_t depth,
        dict tops not None,
        const int32_t[::1] features not None,
        const int32_t[:, ::1] slots not None,
        int slot_bits,
        last_slots,
        table_splits,
        score_slots,
        scores,
        const double[:, ::1] table not None,
        const double[::1] weights,
    ):
        cdef const unsigned char[:, ::1] node_bytes = nodes.view("u1")
        cdef FlatTrees* trees = &self.trees
        self.arrays = nodes, roots, tops, features, slots, table, weights
        self.arrays += table_splits, score_slots, scores
        self.word_size = nodes.itemsize
        trees.nodes, trees.n_trees = &node_bytes[0, 0], roots.shape[0] - 1
        trees.roots, trees.depth = &roots[0], depth
        trees.n_used, trees.slots, trees.slot_bits = features.shape[0], &slots[0, 0], slot_bits
        trees.last_score_slot, trees.last_value_slot, trees.last_set_slot = last_slots
        trees.table_splits = <TableSplit*>address_of(table_splits) if len(table_splits) else NULL
        trees.score_slots = <ScoreSlot*>address_of(score_slots)
        trees.scores = <int32_t*>address_of(scores)
        self.table.n_rows, self.table.width = table.shape[0], table.shape[1]
        # Cython zeroes a new object, so the pointers to what is empty or absent stay NULL.
        if features.shape[0]:
            trees.features = &features[0]
        if table.shape[0]:
            self.table.values = &table[0, 0]
        if weights is not None:
            self.weights = &weights[0]
        elif table.shape[0] and table.shape[1] == 1:
            tops["exit_values"] = np.take(table, tops["exits"], mode="clip")
        self.tops = view_tops(tops)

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
        """Predict rows start to stop of X (dense or CSR), into the same rows of out.

        A sum is added to what out holds, and may be over only `n_trees`, from `first_tree` on.
        """
        cdef Batch batch
        if start >= stop:
            return
        batch.output = LEAF_SUM if self.weights == NULL else LEAF_MEDIAN
        batch.trees, batch.tops, batch.table = self.trees, self.tops, self.table
        batch.X = view_matrix(X)
        batch.start, batch.stop, batch.out = start, stop, &out[0, 0]
        if n_trees:
            batch.trees.roots += first_tree
            batch.trees.score_slots += first_tree * batch.trees.last_score_slot
            batch.tops.of_trees += first_tree
            batch.trees.n_trees = n_trees
        self.run_batch(&batch, checkpoint)

    def run_few(self, X, Py_ssize_t n_features, double divisor, bint flat):
        """Predict a few rows of a float array in one call, and divide the result.

        Return None for any other X, and for one that needs more care than to be rounded to float32.
        A `flat` result has no axis of columns.
        """
        cdef float[MAX_FEW_CELLS] cells
        cdef Py_ssize_t i, n_rows = 0
        cdef Batch batch
        if type(X) is ndarray:
            n_rows = read_few_rows(X, n_features, MIN_ROWS_FOR_CHUNKS - 1, MAX_FEW_CELLS, cells)
        if n_rows == 0:
            return None
        out = zeros(n_rows * self.table.width) if flat else zeros((n_rows, self.table.width))
        batch.output = LEAF_SUM if self.weights == NULL else LEAF_MEDIAN
        batch.trees, batch.tops, batch.table = self.trees, self.tops, self.table
        batch.X = Matrix(n_rows, n_features, False, &cells[0], n_features, 1, NULL, NULL, False)
        batch.start, batch.stop, batch.out = 0, n_rows, <double*>address_of(out)
        if batch.output == LEAF_SUM and self.word_size == sizeof(int32_t) and fits_stack(&batch):
            sum_on_stack(&batch)
        else:
            self.run_batch(&batch, None)
        for i in range(n_rows * self.table.width):
            batch.out[i] /= divisor
        return out

    def find_codes(self, X, Py_ssize_t[:, :] out not None, checkpoint, Py_ssize_t start):
        """Set out[tree, i], whose rows are contiguous, to the code of the leaf of row start + i."""
        cdef Batch batch
        if not out.shape[1]:
            return
        batch.output = LEAF_CODES
        batch.trees, batch.tops, batch.table = self.trees, self.tops, self.table
        batch.X = view_matrix(X)
        batch.start, batch.stop = start, start + out.shape[1]
        batch.out_codes, batch.out_step = &out[0, 0], out.strides[0] // sizeof(Py_ssize_t)
        self.run_batch(&batch, checkpoint)

    def describe_path(self, Py_ssize_t n_rows):
        """Say how `run` would take this many rows, so that tests know which path they check."""
        cdef Batch batch
        batch.output = LEAF_SUM if self.weights == NULL else LEAF_MEDIAN
        batch.trees, batch.tops, batch.table = self.trees, self.tops, self.table
        batch.start, batch.stop = 0, n_rows
        return {
            "trees": self.trees.n_trees,
            "word_bytes": self.word_size,
            "depth_below_tops": max(
                [self.tops.of_trees[tree].depth_below for tree in range(self.trees.n_trees)]
            ),
            "block_chunks": count_block_chunks(&batch, self.word_size),
        }

    cdef int run_batch(self, const Batch* batch, checkpoint) except -1:
        """Allocate the scratch memory, and predict without the GIL."""
        cdef BatchScratch scratch
        cdef Py_ssize_t n_trees = batch.trees.n_trees
        scratch.interrupt = new_interrupt_check(checkpoint)
        scratch.n_chunks = count_block_chunks(batch, self.word_size)
        cdef bint keeps_chunk = scratch.n_chunks and batch.output == LEAF_MEDIAN
        cdef size_t n_codes = n_trees * (CHUNK_ROWS if keeps_chunk else 1) + CHUNK_ROWS
        cdef size_t n_keys = max(row_stride(batch), scratch.n_chunks * CHUNK_ROWS)
        n_keys <<= batch.trees.slot_bits
        cdef size_t n_ranks = scratch.n_chunks * CHUNK_ROWS << batch.tops.rank_bits
        cdef size_t key_bytes = n_ranks + n_keys * self.word_size + CACHE_LINE
        # The pages of twin slots that are never used are never touched.
        cdef char* memory = <char*>(
            PyMem_Malloc(key_bytes) if batch.X.starts == NULL else PyMem_Calloc(key_bytes, 1)
        )
        scratch.ranks = <int8_t*>memory + (-<size_t>memory & (CACHE_LINE - 1))
        cdef void* keys = scratch.ranks + n_ranks
        cdef Py_ssize_t n_votes = n_trees if batch.output == LEAF_MEDIAN else 0
        cdef int32_t* units = <int32_t*>PyMem_Malloc(n_votes * sizeof(int32_t))
        cdef Vote* votes = <Vote*>PyMem_Malloc(n_votes * sizeof(Vote))
        scratch.codes = PyMem_Calloc(n_codes, self.word_size)
        scratch.median = MedianState(
            batch.table.values, batch.table.n_rows, self.weights, n_trees, units, votes
        )
        try:
            if not (memory and scratch.codes and units and votes):
                raise MemoryError
            with nogil:
                if self.word_size == sizeof(int32_t):
                    predict_batch(batch, &scratch, <int32_t*>keys)
                else:
                    predict_batch(batch, &scratch, <int64_t*>keys)
        finally:
            PyMem_Free(memory)
            PyMem_Free(scratch.codes)
            PyMem_Free(units)
            PyMem_Free(votes)
        return 0


cdef Tops view_tops(dict arrays) except *:
    """The view is valid for as long as the caller holds the arrays of `plan_tops`."""
    cdef Tops tops
    tops.of_trees = <Top*>address_of(arrays["of_trees"])
    tops.steps, tops.exits = <TopStep*>address_of(arrays["steps"]), address_of(arrays["exits"])
    tops.features = <RankedFeature*>address_of(arrays["features"])
    tops.n_features, tops.rank_bits = len(arrays["features"]), arrays["rank_bits"]
    tops.thresholds, tops.exit_values = address_of(arrays["thresholds"]), NULL
    if "exit_values" in arrays:
        tops.exit_values = <double*>address_of(arrays["exit_values"])
    return tops


def list_undecided(const double[:, ::1] sums not None, double lead, Py_ssize_t[::1] rows not None):
    """List the rows whose largest sum is not more than `lead` ahead. Return how many they are."""
    cdef Py_ssize_t row, n = 0
    with nogil:
        for row in range(sums.shape[0]):
            rows[n] = row
            n += not lead_of(&sums[row, 0], sums.shape[1], 0) > lead
    return n


def find_leads(const double[:, ::1] sums not None):
    """Return how far each row's largest sum is ahead of the next."""
    result = np.empty(sums.shape[0])
    cdef double[::1] leads = result
    cdef Py_ssize_t row
    with nogil:
        for row in range(sums.shape[0]):
            leads[row] = lead_of(&sums[row, 0], sums.shape[1], -INFINITY)
    return result


cdef inline double lead_of(const double* sums, Py_ssize_t n, double lowest) noexcept nogil:
    cdef double first = lowest, second = lowest
    cdef Py_ssize_t column
    for column in range(n):
        second = max(min(sums[column], first), second)
        first = max(sums[column], first)
    return first - second


cdef inline Py_ssize_t row_stride(const Batch* batch) noexcept nogil:
    """From one slot to the next, when rows are taken one at a time: see `traverse_row`."""
    return CHUNK_ROWS if batch.trees.last_score_slot else 1


cdef inline bint fits_stack(const Batch* batch) noexcept:
    cdef Py_ssize_t n_words = max(batch.trees.n_trees, <Py_ssize_t>1 << batch.trees.slot_bits)
    return n_words <= STACK_WORDS and row_stride(batch) == 1


cdef int sum_on_stack(const Batch* batch) except -1:
    """Spare a few rows the allocations, and the release of the GIL."""
    cdef int32_t[STACK_WORDS] keys, codes
    cdef BatchScratch scratch
    scratch.codes, scratch.interrupt = &codes[0], new_interrupt_check(None)
    return predict_rows(batch, &scratch, &keys[0])


cdef Py_ssize_t count_block_chunks(const Batch* batch, Py_ssize_t word_size) noexcept:
    """The chunks of rows in a block: the larger the trees, the more should share their fetching."""
    cdef const FlatTrees* trees = &batch.trees
    cdef bint is_median = batch.output == LEAF_MEDIAN
    cdef Py_ssize_t n_rows = batch.stop - batch.start
    cdef Py_ssize_t min_rows = MIN_ROWS_FOR_MEDIAN_CHUNKS if is_median else MIN_ROWS_FOR_CHUNKS
    if n_rows < min_rows or trees.n_used > MAX_SLOTS_FOR_CHUNKS:
        return 0
    if is_median or trees.n_trees == 1:
        return 1
    cdef Py_ssize_t n_nodes = trees.roots[trees.n_trees] - trees.roots[0]
    cdef Py_ssize_t tree_bytes = 2 * word_size * n_nodes // trees.n_trees
    cdef Py_ssize_t row_bytes = trees.n_used * word_size + batch.table.width * sizeof(double)
    cdef Py_ssize_t rank_bytes = <Py_ssize_t>1 << batch.tops.rank_bits - 1  # read in order
    cdef Py_ssize_t block_rows = min(
        4 * tree_bytes // row_bytes, MAX_BLOCK_BYTES // (row_bytes + rank_bytes)
    )
    cdef Py_ssize_t wanted = 1 + block_rows // CHUNK_ROWS
    return min(wanted, <Py_ssize_t>MAX_BLOCK_CHUNKS, (n_rows + CHUNK_ROWS - 1) // CHUNK_ROWS)


cdef int predict_batch(const Batch* batch, BatchScratch* scratch, word* keys) except -1 nogil:
    if scratch.n_chunks == 0:
        return predict_rows(batch, scratch, keys)
    if batch.output == LEAF_MEDIAN:
        return predict_median_chunks(batch, scratch, keys)
    return predict_blocks(batch, scratch, keys)


cdef int predict_rows(const Batch* batch, BatchScratch* scratch, word* keys) except -1 nogil:
    """Take one row at a time through all trees."""
    cdef const FlatTrees* trees = &batch.trees
    cdef word* codes = <word*>scratch.codes
    cdef Py_ssize_t row, work
    cdef int64_t mask
    for row in range(batch.start, batch.stop):
        if row_stride(batch) == 1:
            mask = load_keys(trees, &batch.X, row, 1, keys, 1)
            work = traverse_row(trees, keys, 1, mask, codes)
            clear_keys(trees, &batch.X, row, 1, keys, 1, mask)
        else:
            mask = load_keys(trees, &batch.X, row, 1, keys, CHUNK_ROWS)
            repeat_first_row(trees, keys)
            work = traverse_row(trees, keys, CHUNK_ROWS, mask, codes)
        check_interrupt(&scratch.interrupt, trees.n_used + work)
        if batch.output == LEAF_CODES:
            copy_codes(codes, trees.n_trees, batch.out_codes + row - batch.start, batch.out_step)
        elif batch.output == LEAF_SUM:
            add_values(&batch.table, codes, trees.n_trees, batch.out + row * batch.table.width, 0)
        else:
            batch.out[row] = median_of_row(&scratch.median, codes, 1)
    return 0


cdef inline LoadedChunk load_chunk(
    const Batch* batch, Py_ssize_t start, Py_ssize_t size, word* keys, int8_t* ranks
) noexcept nogil:
    cdef size_t mask = load_keys(&batch.trees, &batch.X, start, size, keys, CHUNK_ROWS)
    cdef bint has_missing = mask & twin_distance(&batch.trees) != 0
    return LoadedChunk(mask, rank_chunk(&batch.tops, keys, size, has_missing, ranks), ranks)


cdef inline Py_ssize_t traverse_chunk(
    const Batch* batch,
    Py_ssize_t tree,
    const LoadedChunk* chunk,
    word* keys,
    Py_ssize_t size,
    word* codes,
    double* sums,
) noexcept nogil:
    """Find the rows' codes in one tree or, given `sums`, add their values. Return the work done."""
    cdef const Tops* tops = &batch.tops
    cdef const Top* top = tops.of_trees + tree
    cdef uint8_t[CHUNK_ROWS] exits
    cdef Py_ssize_t work = 4 * top.n_steps + size * batch.table.width
    load_scores(&batch.trees, tree, keys, size)
    find_exits(tops, top, keys, chunk.ranks, chunk.rank_mask, exits)
    if sums != NULL and tops.exit_values != NULL and not top.depth_below:
        add_by_exit(tops.exit_values + top.first_exit, exits, size, sums)
        return work
    work += descend_from_exits(&batch.trees, tops, top, keys, chunk.mask, exits, size, codes)
    if sums != NULL:
        add_values(&batch.table, codes, size, sums, 1)
    return work


cdef int predict_blocks(const Batch* batch, BatchScratch* scratch, word* keys) except -1 nogil:
    """Take a block of several chunks of rows through one tree at a time."""
    cdef const FlatTrees* trees = &batch.trees
    cdef word* codes = <word*>scratch.codes
    cdef LoadedChunk[MAX_BLOCK_CHUNKS] chunks
    cdef Py_ssize_t block = batch.start, chunk_keys = (<Py_ssize_t>CHUNK_ROWS) << trees.slot_bits
    cdef Py_ssize_t chunk_ranks = (<Py_ssize_t>CHUNK_ROWS) << batch.tops.rank_bits
    cdef Py_ssize_t n_chunks, c, tree, start, size, work
    cdef word* own_keys
    cdef Py_ssize_t* out_codes
    cdef double* sums = NULL
    while block < batch.stop:
        n_chunks = min(scratch.n_chunks, (batch.stop - block + CHUNK_ROWS - 1) // CHUNK_ROWS)
        for tree in range(trees.n_trees):
            for c in range(n_chunks):
                start, own_keys = block + c * CHUNK_ROWS, keys + c * chunk_keys
                size = min(<Py_ssize_t>CHUNK_ROWS, batch.stop - start)
                if tree == 0:
                    chunks[c] = load_chunk(
                        batch, start, size, own_keys, scratch.ranks + c * chunk_ranks
                    )
                    check_interrupt(&scratch.interrupt, 4 * size * trees.n_used)
                if batch.output == LEAF_SUM:
                    sums = batch.out + start * batch.table.width
                work = traverse_chunk(batch, tree, &chunks[c], own_keys, size, codes, sums)
                if batch.output == LEAF_CODES:
                    out_codes = batch.out_codes + tree * batch.out_step + start - batch.start
                    copy_codes(codes, size, out_codes, 1)
                check_interrupt(&scratch.interrupt, work)
                if tree == trees.n_trees - 1:
                    clear_keys(trees, &batch.X, start, size, own_keys, CHUNK_ROWS, chunks[c].mask)
        block += n_chunks * CHUNK_ROWS
    return 0


cdef int predict_median_chunks(
    const Batch* batch, BatchScratch* scratch, word* keys
) except -1 nogil:
    """Take a chunk of rows through all trees, keep the codes, and find their medians."""
    cdef const FlatTrees* trees = &batch.trees
    cdef word* codes = <word*>scratch.codes
    cdef Py_ssize_t start = batch.start, size, tree, band, work
    cdef LoadedChunk chunk
    quantize_tree_weights(&scratch.median)
    while start < batch.stop:
        size = min(<Py_ssize_t>CHUNK_ROWS, batch.stop - start)
        chunk = load_chunk(batch, start, size, keys, scratch.ranks)
        for tree in range(trees.n_trees):
            work = traverse_chunk(batch, tree, &chunk, keys, size, codes + tree * CHUNK_ROWS, NULL)
            check_interrupt(&scratch.interrupt, work)
        clear_keys(trees, &batch.X, start, size, keys, CHUNK_ROWS, chunk.mask)
        for band in range((size + BAND_ROWS - 1) // BAND_ROWS):
            medians_of_band(
                &scratch.median,
                codes + band * BAND_ROWS,
                min(<Py_ssize_t>BAND_ROWS, size - band * BAND_ROWS),
                batch.out + start + band * BAND_ROWS,
            )
        start += size
    return 0


cdef inline void copy_codes(
    const word* codes, Py_ssize_t size, Py_ssize_t* out, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i * step] = codes[i]
