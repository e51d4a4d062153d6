# Bounding the bins of a histogram of 64-bit cells (int64_rows.pxd), for LANES features at once.
#
# The cells are rounded to the node's 32-bit units, and its mean takes the place of the frame's
# centre. Then gain/bin_bounds.pxd applies. It is the running sums that are rounded, so each loses
# one unit, however many rows and bins it has. docs/algorithm.md derives the margins.

from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, uint64_t

from cyboost._kernels.common.arena cimport new_ints
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    abs_ints,
    doubles,
    int_lane,
    ints,
    load_bit_fields,
    min_doubles,
    splat_doubles,
    splat_ints,
    store_ints,
    to_ints,
)
from cyboost._kernels.gain.bin_bounds cimport (
    HistogramBounds,
    Quantization,
    ResidualBin,
    bound_class_bins,
    bound_residual_bins,
)
from cyboost._kernels.gain.criterion cimport first_channel
from cyboost._kernels.tree.bounds.int32_rows cimport TOTAL_UNITS, Int32Rows
from cyboost._kernels.tree.bounds.int64_rows cimport Frame
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    UNKNOWN = -1  # then the cells must hold all of the node's rows


cdef struct Int64Cells:  # of one group: a vector for each bin and channel
    const uint64_t* first
    Py_ssize_t bin_step
    Py_ssize_t channel_step
    const int32_t* classes  # NULL, or for each of the node's channels the one that it has here
    bint any_missing  # in one more bin
    float imbalance  # the most by which the residuals of all rows miss a sum of 0, or UNKNOWN


cdef struct Conversion:  # from a frame's integers to a node's units
    const Int32Rows* rows
    const Frame* frame
    double per_weight
    double per_residual
    double offset  # the node's mean less the frame's centre, as residual for each unit of weight
    # The rounding of the rows moves a residual sum by at most error + drift * its weight.
    double error
    double drift
    double lost_weight  # the most by which it lowers the total weight


cdef struct Int32Scratch:
    int32_t* cells
    int32_t* class_sums  # a vector for each class, all zero between uses


cdef inline Int32Scratch new_int32_scratch(
    list arena, Py_ssize_t n_bins, Py_ssize_t n_channels
) except *:
    return Int32Scratch(
        new_ints(arena, n_bins * max(n_channels, 3) * LANES), new_ints(arena, n_channels * LANES)
    )


cdef inline Conversion find_conversion(const Int32Rows* rows, const Frame* frame) noexcept nogil:
    """Relate the node to a frame that was made for it or for an ancestor."""
    cdef const NodeSamples* node = rows.node
    cdef double rescale = node.weight_scale / frame.weight_scale, weight = node.total.weight
    cdef double mean, shift, step
    cdef Conversion to
    to.rows, to.frame = rows, frame
    to.per_weight = rows.weight_scale * rescale / frame.weight_units
    to.per_residual = to.offset = to.drift = to.lost_weight = 0
    if not frame.exact_weights:  # a unit of the frame, and a step of the node's own quantization
        to.lost_weight = node.size * (to.per_weight + 2 * DBL_EPSILON * TOTAL_UNITS)
    if not rows.has_residuals:
        to.error = 2 * to.lost_weight * rows.ones_length
        return to
    if node.is_classification:
        shift = node.means[1]
        to.per_residual = rows.residual_scale * rescale / frame.weight_units
        step = 2 * DBL_EPSILON * weight
    else:
        mean = node.means[frame.output]
        shift = (node.centres[frame.output] - frame.centre) * node.y_scale + mean
        to.per_residual = rows.residual_scale * rescale / frame.residual_units
        to.per_residual *= node.y_scale / frame.y_scale
        step = 4 * DBL_EPSILON * sqrt(weight * node.squares)
    to.offset = shift * rows.residual_scale / rows.weight_scale
    step = 0 if node.bag.integer_sums else step * rows.residual_scale
    if not frame.exact_weights:
        step += to.per_residual + to.per_weight * fabs(to.offset)
    elif not node.is_classification:  # every row weighs at least 1
        to.drift = to.per_residual / rows.weight_scale
    to.error = 3 * node.size * step + 1e-5 * fabs(to.offset)
    return to


cdef inline bint is_precise(const Conversion* to) noexcept nogil:
    """Whether the rounding of the rows is small beside the sums that noise alone would give."""
    return (to.error + to.drift * TOTAL_UNITS) * sqrt(to.rows.node.size) < TOTAL_UNITS // 4


cdef inline void allow_for_drift(Int32Rows* rows, const Conversion* to) noexcept nogil:
    """Call it once for each output."""
    rows.root_slack += to.drift
    rows.quantization.weight_per_residual /= 1 + rows.quantization.weight_per_residual * to.drift


cdef inline Int64Cells view_kept_cells(
    const NodeSamples* node, const uint64_t* first, Py_ssize_t channel_size, bint any_missing
) noexcept nogil:
    """Cells laid out [channel][bin][lane], with a channel for each class, present or not."""
    cdef const int32_t* classes = NULL
    if node.is_classification:
        classes = node.channel_classes
    return Int64Cells(first, LANES, channel_size, classes, any_missing, UNKNOWN)


cdef inline const uint64_t* cells_of_channel(const Int64Cells* cells, Py_ssize_t k) noexcept nogil:
    return cells.first + (k if cells.classes == NULL else cells.classes[k]) * cells.channel_step


cdef struct ResidualReader:
    const uint64_t* weights[2]
    const uint64_t* above  # the sums of the residuals above the frame's centre
    const uint64_t* below
    int shift
    uint64_t mask
    doubles per_weight
    doubles per_above
    doubles per_below
    doubles offset
    # A bin's rise is at most a sum of these multiples.
    doubles rise_above
    doubles rise_below
    doubles rise_net


cdef struct ResidualSums:
    doubles weight
    doubles net
    doubles rise


cdef inline ResidualReader new_residual_reader(
    const Conversion* to, const Int64Cells* cells
) noexcept nogil:
    """Of a residual on the mean's side of the centre, at most a `share` lies beyond the mean."""
    cdef const NodeSamples* node = to.rows.node
    cdef const Frame* frame = to.frame
    cdef double mean = node.means[1 if node.is_classification else frame.output]
    cdef bint is_above = to.offset >= 0
    cdef double room = max(node.highest - mean if is_above else mean - node.lowest, 0)
    room = room * to.rows.residual_scale / to.rows.weight_scale + to.drift + DBL_MIN
    cdef double share = room / (room + fabs(to.offset))
    cdef Py_ssize_t last_part = 2 * frame.n_parts - 2
    cdef ResidualReader reader
    reader.weights[0], reader.weights[1] = cells_of_channel(cells, 0), cells_of_channel(cells, 1)
    reader.above = cells_of_channel(cells, 1 if node.is_classification else last_part)
    reader.below = cells_of_channel(cells, last_part + 1)
    reader.shift = frame.weight_bits
    reader.mask = (<uint64_t>1 << frame.weight_bits) - 1 if frame.weight_bits else <uint64_t>-1
    reader.per_weight, reader.offset = splat_doubles(to.per_weight), splat_doubles(to.offset)
    reader.per_above = splat_doubles(to.per_residual)
    reader.per_below = splat_doubles(0 if node.is_classification else to.per_residual)
    reader.rise_above = splat_doubles(share if is_above else 0)
    reader.rise_below = splat_doubles(0 if is_above else share)
    reader.rise_net = splat_doubles(0 if is_above else 1)
    return reader


cdef inline ResidualSums read_sums(const ResidualReader* reader, Py_ssize_t at) noexcept nogil:
    cdef doubles above = load_bit_fields(reader.above + at, reader.shift, -1) * reader.per_above
    cdef doubles below = load_bit_fields(reader.below + at, reader.shift, -1) * reader.per_below
    cdef ResidualSums sums
    sums.weight = reader.per_weight * (
        load_bit_fields(reader.weights[0] + at, 0, reader.mask)
        + load_bit_fields(reader.weights[1] + at, 0, reader.mask)
    )
    sums.net = above - below - sums.weight * reader.offset
    sums.rise = min_doubles(
        above * reader.rise_above + below * reader.rise_below + sums.net * reader.rise_net,
        splat_doubles(TOTAL_UNITS),
    )
    return sums


cdef struct RunningSum:  # of LANES lanes
    doubles low
    doubles high
    ints rounded


cdef inline RunningSum new_running_sum() noexcept nogil:
    cdef RunningSum total
    total.low = total.high = splat_doubles(0)
    total.rounded = splat_ints(0)
    return total


cdef inline ints add_and_round(RunningSum* total, doubles low, doubles high) noexcept nogil:
    """Add to the sum, and return by how much that changes it when it is rounded toward zero."""
    cdef ints before = total.rounded
    total.low += low
    total.high += high
    total.rounded = to_ints(total.low, total.high)
    return total.rounded - before


cdef inline ints round_residual_cells(
    ResidualReader reader, Py_ssize_t step, Py_ssize_t start, Py_ssize_t stop, ResidualBin* out
) noexcept nogil:
    """Round a range of bins, and return the sum of their residuals."""
    cdef RunningSum weight = new_running_sum(), net = weight
    cdef ResidualSums low, high
    cdef Py_ssize_t b
    cdef ints rise
    for b in range(start, stop):
        low, high = read_sums(&reader, b * step), read_sums(&reader, b * step + DOUBLE_LANES)
        rise = to_ints(low.rise, high.rise)
        out[b].weight = add_and_round(&weight, low.weight, high.weight)
        out[b].rise, out[b].fall = rise, rise - add_and_round(&net, low.net, high.net)
    return net.rounded


cdef inline void round_class_cells(
    const Conversion* to,
    const Int64Cells* cells,
    Py_ssize_t start,
    Py_ssize_t stop,
    Py_ssize_t n_channels,
    int32_t* out,
) noexcept nogil:
    cdef doubles scale = splat_doubles(to.per_weight), low, high
    cdef Py_ssize_t k, b, step = cells.bin_step
    cdef const uint64_t* source
    cdef RunningSum weight
    for k in range(n_channels):
        source, weight = cells_of_channel(cells, k), new_running_sum()
        for b in range(start, stop):
            low = load_bit_fields(source + b * step, 0, -1) * scale
            high = load_bit_fields(source + b * step + DOUBLE_LANES, 0, -1) * scale
            store_ints(out + (b * n_channels + k) * LANES, add_and_round(&weight, low, high))


cdef inline Quantization bound_int64_cells(
    const Conversion* to, Int64Cells* cells, const Int32Scratch* scratch, HistogramBounds* found
) noexcept nogil:
    """Bound the bins of the frame's output. `found` says how many, and which are multi-valued.

    It is left with the rounded cells, and what is known of their errors is returned.
    """
    cdef const Int32Rows* rows = to.rows
    cdef const NodeSamples* node = rows.node
    cdef Quantization quantization = rows.quantization
    cdef Py_ssize_t n_bins = found.n_bins, stop = n_bins + cells.any_missing
    cdef Py_ssize_t first = 0, n_channels = 1
    cdef ResidualBin* rounded = <ResidualBin*>scratch.cells
    cdef ResidualReader reader
    cdef ints total
    cdef int missing_left
    if rows.has_residuals:
        reader = new_residual_reader(to, cells)
        total = round_residual_cells(reader, cells.bin_step, 0, n_bins, rounded)
        total += round_residual_cells(reader, cells.bin_step, n_bins, stop, rounded)
        if cells.imbalance == UNKNOWN:  # every lane has the same rows
            cells.imbalance = int_lane(abs_ints(total), 0)
        quantization.error = to.error + 24 + (cells.imbalance + to.error if to.drift else 0)
    else:
        first = first_channel(&node.channels, to.frame.output)
        n_channels = node.channels.ends[to.frame.output] - first
        round_class_cells(to, cells, 0, n_bins, n_channels, scratch.cells)
        round_class_cells(to, cells, n_bins, stop, n_channels, scratch.cells)
        quantization.error = to.error + 516 * rows.ones_length + 4 * n_channels * rows.means_length
    quantization.unit_sum = <int32_t>max(TOTAL_UNITS - to.lost_weight - 2 * n_channels - 1, 0)
    found.cells, found.n_channels = scratch.cells, n_channels
    for missing_left in range(1 + cells.any_missing):
        found.missing_left = missing_left
        if rows.has_residuals:
            bound_residual_bins(found, &quantization, False, True)
        else:
            bound_class_bins(
                found,
                &quantization,
                rows.means + first,
                rows.coefficients + first,
                scratch.class_sums,
            )
    return quantization
