# Filling the histogram of one group in a large node. Its cells are laid out [bin][channel][lane].
#
# Bins are equal ranges of rank, made anew for each node. Bin 0 is the lowest rank alone, as that is
# often a column's zeros, and bin b ends at lowest + (b << shift). One more bin, after the last,
# takes the missing values. A row's channel is its class or, if rows have residuals, the sign of its
# residual. A cell then holds a weight and a residual's magnitude, which one int64 addition updates.
# Given a frame, all cells have 64 bits, and int64_rows.pxd says what a row adds.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport abs as magnitude

from cyboost._kernels.common.checks cimport static_assert
from cyboost._kernels.common.simd cimport (
    LANES,
    greater,
    ints,
    lane_numbers,
    load_ints,
    mask_to_bits,
    max_ints,
    min_unsigned,
    pair_places,
    permute,
    reduce_max_ints,
    shift_left,
    shift_right,
    splat_ints,
    store_ints,
    to_floats,
)
from cyboost._kernels.tree.bounds.int32_rows cimport Int32Rows
from cyboost._kernels.tree.bounds.int64_rows cimport BATCH_ROWS, Frame, convert_rows
from cyboost._kernels.tree.bounds.tile cimport MAX_BY_COLUMN, RankRange, Tile

cdef enum:
    CHUNK = 128  # rows whose cells are found, with vectors, before any is added to


cdef struct Binning:  # how a group's ranks map to bins
    Py_ssize_t n_lanes  # that have a slot, or more
    Py_ssize_t n_bins  # of the lane that has most, without the missing values'
    ints lowest
    ints shifts
    unsigned int multi_valued  # a bit for each lane whose bins span several ranks
    bint any_missing


cdef struct CellMap:  # from ranks to cells, in every lane
    ints offset
    ints shifts
    ints missing_bin
    ints bin_size
    ints lanes


cdef struct Chunk:  # of a node's rows
    Py_ssize_t start
    Py_ssize_t size
    bint has_amounts  # or else cells have 32 bits, and a row adds its weight
    uint64_t amounts[CHUNK]
    int32_t channels[CHUNK]  # in cells
    int32_t cells[CHUNK * LANES]  # laid out as the tile is


cdef inline Binning choose_bins(const RankRange* ranks, ints in_use, int bits) noexcept nogil:
    """Find the least shift, in each lane, that fits its ranks in 2 ** bits bins after the first."""
    cdef ints one = splat_ints(1)
    cdef ints last = max_ints((ranks.highest - ranks.lowest) & in_use, one) - one
    cdef ints exponents = shift_right(<ints>to_floats(last), splat_ints(23))  # bit_length + 126
    cdef Binning binning
    binning.lowest = ranks.lowest
    binning.any_missing = mask_to_bits(ranks.has_missing & in_use) != 0
    binning.shifts = max_ints(exponents - splat_ints(126 + bits), splat_ints(0))
    binning.multi_valued = mask_to_bits(greater(binning.shifts, splat_ints(0)))
    binning.n_bins = 2 + reduce_max_ints(shift_right(last, binning.shifts))
    return binning


cdef inline ints first_cells(const CellMap* to, ints ranks) noexcept nogil:
    """Return the cell of each rank's bin in channel 0. Any rank gives a cell of the histogram."""
    cdef ints bins = shift_right(ranks + to.offset, to.shifts) | greater(splat_ints(0), ranks)
    return min_unsigned(bins, to.missing_bin) * to.bin_size + to.lanes


cdef inline void map_rows(const int32_t* ranks, CellMap to, Chunk* chunk) noexcept nogil:
    cdef Py_ssize_t i, size = chunk.size
    cdef ints cells
    for i in range(size):
        cells = first_cells(&to, load_ints(ranks + i * LANES))
        store_ints(chunk.cells + i * LANES, cells + splat_ints(chunk.channels[i]))


cdef inline void map_column(
    const int32_t* ranks, CellMap to, Py_ssize_t lane, Chunk* chunk
) noexcept nogil:
    cdef ints cells, own = splat_ints(lane)
    cdef Py_ssize_t i = 0, size = chunk.size
    to.offset, to.shifts = permute(to.offset, own), permute(to.shifts, own)
    to.lanes = permute(to.lanes, own)
    while i < size:
        cells = first_cells(&to, load_ints(ranks + i))
        store_ints(chunk.cells + lane * CHUNK + i, cells + load_ints(chunk.channels + i))
        i += LANES


cdef inline void add_to_cells(
    int32_t* histogram, const Int32Rows* rows, const Chunk* chunk, int n_lanes, bint by_column
) noexcept nogil:
    cdef const int32_t* weights = rows.weights + chunk.start
    cdef const uint32_t* cells = <const uint32_t*>chunk.cells
    cdef Py_ssize_t i, lane, size = chunk.size
    cdef Py_ssize_t row_step = 1 if by_column else LANES, lane_step = CHUNK if by_column else 1
    cdef int64_t pair
    cdef int32_t weight
    if chunk.has_amounts:
        for i in range(size):
            pair = chunk.amounts[i]
            for lane in range(n_lanes):
                (<uint64_t*>histogram)[cells[i * row_step + lane * lane_step]] += pair
    else:
        for i in range(size):
            weight = weights[i]
            for lane in range(n_lanes):
                histogram[cells[i * row_step + lane * lane_step]] += weight


cdef inline void add_chunk(
    int32_t* histogram,
    const Int32Rows* rows,
    const Tile* tile,
    const CellMap* to,
    Py_ssize_t n_lanes,
    Chunk* chunk,
) noexcept nogil:
    """Add a chunk of rows. Each call below compiles to an unrolled loop; idle lanes do no harm."""
    cdef Py_ssize_t lane
    if tile.by_column:
        for lane in range(n_lanes):
            map_column(tile.ranks + lane * rows.node.stride + chunk.start, to[0], lane, chunk)
        if n_lanes == 1:
            add_to_cells(histogram, rows, chunk, 1, True)
        elif n_lanes == 2:
            add_to_cells(histogram, rows, chunk, 2, True)
        else:
            add_to_cells(histogram, rows, chunk, MAX_BY_COLUMN, True)
        return
    map_rows(tile.ranks + chunk.start * LANES, to[0], chunk)
    if n_lanes <= LANES // 2:
        add_to_cells(histogram, rows, chunk, LANES // 2, False)
    elif n_lanes <= LANES - 3:
        add_to_cells(histogram, rows, chunk, LANES - 3, False)
    elif n_lanes == LANES - 2:
        add_to_cells(histogram, rows, chunk, LANES - 2, False)
    elif n_lanes == LANES - 1:
        add_to_cells(histogram, rows, chunk, LANES - 1, False)
    else:
        add_to_cells(histogram, rows, chunk, LANES, False)


cdef inline void fill_histogram(
    int32_t* histogram,
    const Int32Rows* rows,
    const Frame* frame,
    const Tile* tile,
    const Binning* binning,
    Py_ssize_t output,
    int32_t first_channel,
    Py_ssize_t n_channels,
) noexcept nogil:
    """Add the tile's rows to a zeroed histogram, for one output. The frame may be NULL."""
    cdef Py_ssize_t i, size, start = 0, n = rows.node.size, first = output * rows.node.stride
    cdef const int32_t* row_channels = rows.node.row_channels
    cdef const int32_t* residuals = rows.residuals + first
    cdef bint has_residuals = rows.has_residuals and frame == NULL
    cdef const int32_t* weights = rows.weights
    cdef const int32_t* listed = rows.node.rows
    cdef Py_ssize_t part
    cdef ints channels
    cdef Chunk chunk
    cdef CellMap to
    static_assert(<int>CHUNK % <int>LANES == 0)
    static_assert(<int>CHUNK <= <int>BATCH_ROWS)
    static_assert(<int>MAX_BY_COLUMN <= <int>LANES)
    to.offset = shift_left(splat_ints(1), binning.shifts) - splat_ints(1) - binning.lowest
    to.shifts, to.missing_bin = binning.shifts, splat_ints(binning.n_bins)
    to.bin_size = splat_ints(LANES * n_channels)
    to.lanes = pair_places() if has_residuals else lane_numbers()
    chunk.has_amounts = has_residuals or frame != NULL
    while start < n:
        size = min(n - start, <Py_ssize_t>CHUNK)
        chunk.start, chunk.size = start, size
        for i in range(size if has_residuals else 0):
            chunk.amounts[i] = (
                <uint64_t><uint32_t>magnitude(residuals[start + i]) << 32
                | <uint32_t>weights[start + i]
            )
        for part in range(1 if frame == NULL else frame.n_parts):
            if frame != NULL:
                convert_rows(frame, part, listed + start, size, chunk.amounts, chunk.channels)
            i = 0
            while i < size:
                if has_residuals:
                    channels = shift_right(load_ints(residuals + start + i), splat_ints(31))
                elif rows.node.is_classification:
                    channels = load_ints(row_channels + first + start + i)
                    channels -= splat_ints(first_channel)
                else:
                    channels = load_ints(chunk.channels + i)
                store_ints(chunk.channels + i, channels * splat_ints(LANES))
                i += LANES
            add_chunk(histogram, rows, tile, &to, binning.n_lanes, &chunk)
        start += size
