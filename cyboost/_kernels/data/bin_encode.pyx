"""Divide the columns of a dense X into bins that last for a whole fit. See binned_matrix.pxd."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t

from cyboost._kernels.common.arena cimport address_of, allocate, new_ints, new_longs
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.levels cimport MAX_SET_LEVELS
from cyboost._kernels.common.matrix cimport Matrix, view_matrix
from cyboost._kernels.common.radix_sort cimport MISSING
from cyboost._kernels.common.simd cimport LANES, bit_length
from cyboost._kernels.data.binned_matrix cimport NO_BIN, BinGroup, BinnedMatrix, CodeBlock
from cyboost._kernels.data.packed_ranks cimport BIAS, HIGHEST
from cyboost._kernels.data.presorted_column cimport (
    NO_MODE,
    SortedColumn,
    allocate_bins,
    bin_start,
    divide_into_bins,
    is_last_of_value,
    is_splittable,
    new_sorted_columns,
    row_of,
    sort_entries,
    with_spare_bins,
)

import numpy as np

cdef enum:
    BLOCK_CELLS = 1 << 17  # in all channels; they fit the second-level cache
    MIN_UNLISTED = 12  # codes a row: to save fewer does not repay rows of unequal length
    BATCH = 256  # rows encoded at a time
    MIN_BINS = 16
    CHEAP_BINS = 128


@cython.final
cdef class BinEncoder:
    """Makes and owns a BinnedMatrix, which any kernel can read from `view`.

    Call `rank_columns`, `lay_out` and `encode_rows` in that order. The first and last take a range,
    so that threads can divide them. `ranks` and `fields` are filled as by rank_encode.rank_dense.
    The histograms will have `n_channels`, which are at least two.
    """

    cdef readonly bytearray view
    cdef BinnedMatrix* binned
    cdef Matrix X
    cdef int32_t[:, ::1] ranks
    cdef int32_t[:, ::1] fields
    cdef Py_ssize_t n_channels
    cdef object checkpoint
    cdef list arena

    def __init__(
        self,
        X,
        int32_t[:, ::1] ranks not None,
        int32_t[:, ::1] fields not None,
        Py_ssize_t n_channels,
        checkpoint,
    ):
        cdef Py_ssize_t feature
        cdef int32_t most_bins = max(count_lasting_bins(X.shape[0], n_channels), MAX_SET_LEVELS + 1)
        self.n_channels = n_channels
        self.arena, self.view = [X], bytearray(sizeof(BinnedMatrix))
        self.X, self.ranks, self.fields, self.checkpoint = view_matrix(X), ranks, fields, checkpoint
        self.binned = <BinnedMatrix*>address_of(self.view)
        self.binned.ranks = &ranks[0, 0]
        self.binned.columns = new_sorted_columns(self.arena, &self.X)
        for feature in range(self.X.n_features):
            self.binned.columns[feature].max_bins = most_bins
        allocate_bins(self.arena, self.binned.columns, self.X.n_features)
        self.binned.shifts = new_ints(self.arena, self.X.n_features)

    def rank_columns(self, Py_ssize_t start, Py_ssize_t stop):
        """Sort, bin and rank a range of the features."""
        cdef uint64_t[:, ::1] items = np.empty((2, self.X.n_rows), np.uint64)
        cdef InterruptCheck interrupt = new_interrupt_check(self.checkpoint)
        cdef SortedColumn* column
        cdef Py_ssize_t feature
        cdef int shift
        with nogil:
            for feature in range(start, stop):
                column = self.binned.columns + feature
                sort_entries(column, &self.X, feature, &items[0, 0], &items[1, 0])
                column.max_bins = count_lasting_bins(column.n_present, self.n_channels)
                if column.n_values <= MAX_SET_LEVELS:  # a search by sets needs a bin for each
                    column.max_bins = max(column.max_bins, column.n_values + 1)
                divide_into_bins(column)
                self.binned.shifts[feature] = shift = choose_shift(column)
                assign_ranks(column, shift, &self.ranks[feature, 0], self.X.n_rows)
                self.fields[<int>HIGHEST, feature] = (column.n_bins << shift) - 1
                self.fields[<int>BIAS, feature] = column.n_missing > 0
                check_interrupt(&interrupt, 4 * self.X.n_rows)

    def lay_out(self):
        """Give the features slots, in groups and blocks."""
        cdef BinnedMatrix* binned = self.binned
        cdef Py_ssize_t slot, feature, n_features = self.X.n_features
        # Features with about as many bins share a group.
        by_size = sorted(
            [
                (-binned.columns[feature].n_bins, feature)
                for feature in range(n_features)
                if is_splittable(binned.columns + feature)
            ]
        )
        binned.n_slots, binned.n_groups = len(by_size), (len(by_size) + LANES - 1) // LANES
        binned.features = new_ints(self.arena, n_features)
        binned.slots = new_ints(self.arena, n_features)
        binned.groups = <BinGroup*>allocate(self.arena, binned.n_groups, sizeof(BinGroup))
        binned.blocks = <CodeBlock*>allocate(self.arena, binned.n_groups, sizeof(CodeBlock))
        for slot, (_, feature) in enumerate(by_size):
            binned.features[slot], binned.slots[feature] = feature, slot
        for slot in range(0, binned.n_slots, <Py_ssize_t>LANES):
            self.add_group(slot, BLOCK_CELLS // self.n_channels)
        for slot in range(binned.n_blocks):
            self.allocate_codes(binned.blocks + slot)

    cdef void add_group(self, Py_ssize_t slot, Py_ssize_t max_block_cells) except *:
        cdef BinnedMatrix* binned = self.binned
        cdef BinGroup* group = binned.groups + slot // LANES
        cdef CodeBlock* block = binned.blocks + max(binned.n_blocks - 1, 0)
        cdef const SortedColumn* column
        cdef Py_ssize_t lane, b
        group.first_cell = binned.n_cells
        group.n_lanes = min(binned.n_slots - slot, <Py_ssize_t>LANES)
        group.n_bins = binned.columns[binned.features[slot]].n_bins
        group.multi_valued = <uint8_t*>allocate(self.arena, group.n_bins, 1)
        for lane in range(group.n_lanes):
            column = binned.columns + binned.features[slot + lane]
            group.any_missing |= column.n_missing > 0
            binned.any_multi_valued |= column.n_values > column.n_bins
            group.unlisted[lane] = NO_BIN
            for b in range(column.n_bins):
                group.multi_valued[b] |= column.bins[b].multi_valued << lane
        binned.n_cells += (group.n_bins + group.any_missing) * LANES
        binned.max_bins = max(group.n_bins + 1, binned.max_bins)
        if slot == 0 or binned.n_cells - block.first_cell > max_block_cells:
            block = binned.blocks + binned.n_blocks
            block.first_slot, block.first_cell = slot, group.first_cell
            binned.n_blocks += 1
        block.width += group.n_lanes

    cdef void allocate_codes(self, CodeBlock* block) except *:
        """Make room for a block's codes, without those of crowded bins if that saves enough."""
        cdef BinnedMatrix* binned = self.binned
        cdef Py_ssize_t slot, b, row, size, n_rows = self.X.n_rows, n_saved = 0
        cdef Py_ssize_t first = block.first_slot, stop = first + block.width
        cdef const SortedColumn* column
        cdef const int32_t* ranks
        cdef int shift
        for slot in range(first, stop):
            column = binned.columns + binned.features[slot]
            b = crowded_bin(column, n_rows)
            n_saved += 0 if b == NO_BIN else count_bin_rows(column, b)
        size = block.width * n_rows
        if n_saved >= MIN_UNLISTED * n_rows:
            binned.any_unlisted = True
            block.starts, size = new_longs(self.arena, n_rows + 1), size - n_saved
            for slot in range(first, stop):
                b = crowded_bin(binned.columns + binned.features[slot], n_rows)
                binned.groups[slot // LANES].unlisted[slot % LANES] = b
                binned.groups[slot // LANES].any_unlisted |= b != NO_BIN
                ranks = &self.ranks[binned.features[slot], 0]
                shift = binned.shifts[binned.features[slot]]
                for row in range(n_rows):
                    block.starts[row + 1] += (ranks[row] >> shift != b) | (b == NO_BIN)
            for row in range(n_rows):
                block.starts[row + 1] += block.starts[row]
        block.codes = <uint16_t*>allocate(self.arena, size, sizeof(uint16_t))
        binned.n_codes += size

    def encode_rows(self, Py_ssize_t start, Py_ssize_t stop):
        """Write the codes of a range of the rows."""
        cdef InterruptCheck interrupt = new_interrupt_check(self.checkpoint)
        cdef Py_ssize_t block, size
        with nogil:
            while start < stop:
                size = min(stop - start, <Py_ssize_t>BATCH)
                for block in range(self.binned.n_blocks):
                    self.encode_batch(self.binned.blocks + block, start, size)
                check_interrupt(&interrupt, size * self.binned.n_slots)
                start += size

    cdef void encode_batch(
        self, const CodeBlock* block, Py_ssize_t start, Py_ssize_t size
    ) noexcept nogil:
        cdef uint16_t* ends[BATCH]  # of each row's codes so far
        cdef const BinnedMatrix* binned = self.binned
        cdef const BinGroup* group
        cdef const int32_t* ranks
        cdef Py_ssize_t i, slot, b, first, unlisted, missing
        cdef int shift
        for i in range(size):
            ends[i] = block.codes + (
                (start + i) * block.width if block.starts == NULL else block.starts[start + i]
            )
        for slot in range(block.first_slot, block.first_slot + block.width):
            group, shift = binned.groups + slot // LANES, binned.shifts[binned.features[slot]]
            ranks = &self.ranks[binned.features[slot], start]
            first = group.first_cell - block.first_cell + slot % LANES
            unlisted, missing = group.unlisted[slot % LANES], group.n_bins
            for i in range(size):
                b = missing if ranks[i] == MISSING else ranks[i] >> shift
                if b != unlisted:
                    ends[i][0] = first + b * LANES
                    ends[i] += 1


cdef inline int32_t count_lasting_bins(Py_ssize_t n_entries, Py_ssize_t n_channels) noexcept nogil:
    """To prune in pure noise takes some sqrt(n) bins. Each takes time in every channel."""
    cdef double n_bins = min(CHEAP_BINS + 1.5 * sqrt(n_entries), n_entries / 8.0)
    return with_spare_bins(max(n_bins * sqrt(2.0 / n_channels), <double>MIN_BINS))


cdef inline int choose_shift(const SortedColumn* column) noexcept nogil:
    """Return the bits that it takes to number the values of any bin."""
    cdef Py_ssize_t b, i
    cdef int32_t n_values, most = 1
    for b in range(column.n_bins):
        n_values = 0
        for i in range(bin_start(column, b), column.bins[b].end):
            n_values += is_last_of_value(column.entries[i])
        most = max(n_values, most)
    return bit_length(most - 1)


cdef inline void assign_ranks(
    const SortedColumn* column, int shift, int32_t* ranks, Py_ssize_t n_rows
) noexcept nogil:
    cdef const int32_t* entries = column.entries
    cdef Py_ssize_t b, i
    cdef int32_t rank
    for b in range(column.n_bins if column.mode_entry != NO_MODE else 0):
        if bin_start(column, b) == column.mode_entry:
            for i in range(n_rows):
                ranks[i] = b << shift
    for b in range(column.n_bins):
        rank = b << shift
        for i in range(bin_start(column, b), column.bins[b].end):
            ranks[row_of(entries[i])] = rank
            rank += is_last_of_value(entries[i])
    for i in range(column.n_present, column.n_present + column.n_missing):
        ranks[row_of(entries[i])] = MISSING


cdef inline Py_ssize_t count_bin_rows(const SortedColumn* column, Py_ssize_t b) noexcept nogil:
    cdef Py_ssize_t start = bin_start(column, b)
    return column.mode_size if start == column.mode_entry else column.bins[b].end - start


cdef inline Py_ssize_t crowded_bin(const SortedColumn* column, Py_ssize_t n_rows) noexcept nogil:
    """Return the bin that has more than half of the rows, or NO_BIN."""
    cdef Py_ssize_t b
    for b in range(column.n_bins):
        if 2 * count_bin_rows(column, b) > n_rows:
            return b
    return NO_BIN
