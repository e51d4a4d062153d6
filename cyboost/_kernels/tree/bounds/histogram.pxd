# A group's histogram in a large node, laid out as [bin][channel][lane].
#
# Bin 0 is the lowest key alone, since that is often a column's zeros. Bin b ends at key
# lowest + (b << shift). One more bin, after the last, takes the missing values. The channel is
# a row's class or, if rows have pulls, the sign of its pull.

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport abs as magnitude

from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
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
from cyboost._kernels.tree.bounds.int32_rows cimport Extent
from cyboost._kernels.tree.engine cimport Engine

cdef enum:
    CHUNK = 128  # rows
    MOST_COLUMNS = 3  # a group of more features is taken row by row


cdef struct Plan:  # how a group's keys map to bins
    Py_ssize_t n_lanes
    Py_ssize_t n_bins
    ints lowest
    ints shifts
    unsigned int multi_valued  # the lanes in which a bin has several keys
    bint any_missing


cdef inline Plan plan_bins(const Extent* extent, ints busy, int bits) noexcept nogil:
    """The least shift, in each lane, that fits its keys in 2**bits bins after the first."""
    cdef ints last = (
        max_ints((extent.highest - extent.lowest) & busy, splat_ints(1)) - splat_ints(1)
    )
    cdef ints exponents = shift_right(<ints>to_floats(last), splat_ints(23))  # bit_length + 126
    cdef Plan plan
    plan.lowest, plan.any_missing = extent.lowest, mask_to_bits(extent.signs & busy) != 0
    plan.shifts = max_ints(exponents - splat_ints(126 + bits), splat_ints(0))
    plan.multi_valued = mask_to_bits(greater(plan.shifts, splat_ints(0)))
    plan.n_bins = 2 + reduce_max_ints(shift_right(last, plan.shifts))
    return plan


cdef struct Chunk:  # of a node's rows
    Py_ssize_t start
    Py_ssize_t size
    const int32_t* pulls
    int32_t channels[CHUNK]  # in cells
    int32_t places[CHUNK * LANES]


cdef struct Mapping:  # from keys to the cells of their bins
    ints offset
    ints shifts
    ints missing
    ints step
    ints lanes


cdef inline ints place_keys(const Mapping* to, ints keys) noexcept nogil:
    cdef ints bins = shift_right(keys + to.offset, to.shifts) | greater(splat_ints(0), keys)
    return min_unsigned(bins, to.missing) * to.step + to.lanes


cdef inline void place_rows(const Engine* e, Mapping to, Chunk* chunk) noexcept nogil:
    cdef const int32_t* tile = e.screen.bench.tile + chunk.start * LANES
    cdef Py_ssize_t i, size = chunk.size
    cdef ints places
    for i in range(size):
        places = place_keys(&to, load_ints(tile + i * LANES))
        store_ints(chunk.places + i * LANES, places + splat_ints(chunk.channels[i]))


cdef inline void place_column(
    const Engine* e, Mapping to, Py_ssize_t lane, Chunk* chunk
) noexcept nogil:
    cdef const int32_t* column = e.screen.bench.tile + lane * e.sample.stride + chunk.start
    cdef ints places, own = splat_ints(lane)
    cdef Py_ssize_t i = 0, size = chunk.size
    to.offset, to.shifts = permute(to.offset, own), permute(to.shifts, own)
    to.lanes = permute(to.lanes, own)
    while i < size:
        places = place_keys(&to, load_ints(column + i))
        store_ints(chunk.places + lane * CHUNK + i, places + load_ints(chunk.channels + i))
        i += LANES


cdef inline void add_to_cells(
    Engine* e, const Chunk* chunk, int n_lanes, bint by_column
) noexcept nogil:
    cdef int32_t* cells = e.screen.bench.cells
    cdef const int32_t* weights = e.screen.weights + chunk.start
    cdef const int32_t* pulls = chunk.pulls
    cdef const uint32_t* places = <const uint32_t*>chunk.places
    cdef Py_ssize_t i, lane, size = chunk.size
    cdef Py_ssize_t row_step = 1 if by_column else LANES, lane_step = CHUNK if by_column else 1
    cdef int64_t pair
    cdef int32_t weight
    if e.screen.has_pulls:
        for i in range(size):
            pair = (<int64_t>magnitude(pulls[i]) << 32) | <uint32_t>weights[i]
            for lane in range(n_lanes):
                (<int64_t*>cells)[places[i * row_step + lane * lane_step]] += pair
    else:
        for i in range(size):
            weight = weights[i]
            for lane in range(n_lanes):
                cells[places[i * row_step + lane * lane_step]] += weight


cdef inline void count_chunk(
    Engine* e, const Mapping* to, Py_ssize_t n_lanes, Chunk* chunk
) noexcept nogil:
    """Each set of constants gets a loop of its own, unrolled. An idle lane does no harm."""
    cdef Py_ssize_t lane
    if e.screen.bench.row_step == 1:
        for lane in range(n_lanes):
            place_column(e, to[0], lane, chunk)
        if n_lanes == 1:
            add_to_cells(e, chunk, 1, True)
        elif n_lanes == 2:
            add_to_cells(e, chunk, 2, True)
        else:
            add_to_cells(e, chunk, MOST_COLUMNS, True)
        return
    place_rows(e, to[0], chunk)
    if n_lanes <= DOUBLE_LANES:
        add_to_cells(e, chunk, DOUBLE_LANES, False)
    else:
        add_to_cells(e, chunk, LANES, False)


cdef inline void count_rows(
    Engine* e, const Plan* plan, Py_ssize_t output, int32_t first_class, Py_ssize_t n_channels
) noexcept nogil:
    """Fill the histogram from the tile."""
    cdef const int32_t* classes = e.sample.classes + output * e.sample.stride
    cdef const int32_t* pulls = e.screen.pulls + output * e.sample.stride
    cdef bint has_pulls = e.screen.has_pulls
    cdef Py_ssize_t i, size, start = 0
    cdef ints channels
    cdef Chunk chunk
    cdef Mapping to
    to.offset = shift_left(splat_ints(1), plan.shifts) - splat_ints(1) - plan.lowest
    to.shifts, to.missing = plan.shifts, splat_ints(plan.n_bins)
    to.step = splat_ints(LANES * n_channels)
    to.lanes = pair_places() if has_pulls else lane_numbers()
    while start < e.sample.size:
        size, i = min(e.sample.size - start, <Py_ssize_t>CHUNK), 0
        while i < size:
            if has_pulls:
                channels = shift_right(load_ints(pulls + start + i), splat_ints(31))
            else:
                channels = load_ints(classes + start + i) - splat_ints(first_class)
            store_ints(chunk.channels + i, channels * splat_ints(LANES))
            i += LANES
        chunk.start, chunk.size, chunk.pulls = start, size, pulls + start
        count_chunk(e, &to, plan.n_lanes, &chunk)
        start += size
