# Upper bounds on the proxy of every split of a sorted column, under absolute error.
#
# A side's loss is the least sum of w * |y - c| over all centres c. Vectors keep that sum for a grid
# of centres, without the rows that lie between a centre's two neighbours. The least of them is then
# no more than the loss, wherever the median lies. docs/algorithm.md has the proof and the margins.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, int32_t, uint64_t

from cyboost._kernels.common.arena cimport allocate, new_floats
from cyboost._kernels.common.radix_sort cimport index_of, key_of
from cyboost._kernels.common.simd cimport (
    LANES,
    abs_floats,
    floats,
    greater_equal,
    ints,
    load_floats,
    load_ints,
    min_ints,
    reduce_min_unsigned,
    splat_floats,
    splat_ints,
    store_ints,
    truncate_floats,
)
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    FEW_CENTRES = 16
    # In noise the best gain does not grow with the node, while what is dropped does.
    MANY_CENTRES = 32
    MIN_ROWS_FOR_MANY = 2048
    LOSS_UNITS = 1 << 30  # no sum exceeds it
    FLOAT32_ERROR = 1024  # in those units


cdef struct Centres:  # of one output, in its units and measured from the node's median
    float at[MANY_CENTRES + 2]  # between minus and plus infinity
    int32_t totals[MANY_CENTRES]  # over all rows
    double proxy_per_unit


cdef struct MedianGrid:
    const NodeSamples* node
    float* shares  # by position: of the node's weight
    float* y  # by output and position, measured like the centres
    Py_ssize_t n_centres
    Centres* centres  # by output
    double margin  # the most by which rounding can raise a proxy above its bound


cdef inline void allocate_median_grid(
    MedianGrid* grid, const NodeSamples* node, list arena
) except *:
    grid.node, grid.shares = node, new_floats(arena, node.stride)
    grid.y = new_floats(arena, node.stride * node.n_outputs)
    grid.centres = <Centres*>allocate(arena, node.n_outputs, sizeof(Centres))


cdef inline void start_grid(MedianGrid* grid) noexcept nogil:
    """Start on a node."""
    cdef const NodeSamples* node = grid.node
    cdef double weight = node.total.weight, per_weight = 1 / weight
    cdef Py_ssize_t i, output
    for i in range(node.size):
        grid.shares[i] = node.weights[i] * per_weight
    grid.n_centres = FEW_CENTRES if node.size < MIN_ROWS_FOR_MANY else MANY_CENTRES
    grid.margin = 16 * (node.size + 4) * DBL_EPSILON * weight * max(node.highest, -node.lowest)
    for output in range(node.n_outputs):
        place_centres(grid, output)
        grid.margin += FLOAT32_ERROR * grid.centres[output].proxy_per_unit
    if node.rules.exhaustive:
        grid.margin = INFINITY


cdef inline Py_ssize_t centre_place(
    Py_ssize_t j, Py_ssize_t n_centres, Py_ssize_t n
) noexcept nogil:
    """Return where centre j lies among n sorted rows: on each row, or closest near the median.

    A split that moves the medians little also gains little, and so needs the tightest bound.
    """
    if n <= n_centres:
        return min(j, n - 1)
    cdef double even = (2 * j + 1.0) / n_centres - 1  # from -1 to 1
    cdef double uneven = even * fabs(even) * (1 + 2 * fabs(even)) / 3
    return j + <Py_ssize_t>((n - n_centres) * (1 + uneven) / 2)


cdef inline void place_centres(MedianGrid* grid, Py_ssize_t output) noexcept nogil:
    cdef const NodeSamples* node = grid.node
    cdef Py_ssize_t i, j, n = node.size, n_centres = grid.n_centres
    cdef const double* sorted_y = node.sorted_y + output * node.stride
    cdef const double* y = node.y + output * node.stride
    cdef float* scaled_y = grid.y + output * node.stride
    cdef Centres* centres = grid.centres + output
    cdef double y_scale = node.y_scale, middle = sorted_y[n // 2] * y_scale, loss = 0
    cdef double reach = max(
        middle - sorted_y[centre_place(0, n_centres, n)] * y_scale,
        sorted_y[centre_place(n_centres - 1, n_centres, n)] * y_scale - middle,
    )
    cdef ints totals[MANY_CENTRES]
    for i in range(n):
        loss += node.weights[i] * fabs(y[i] * y_scale - middle)
    cdef double unit = max(loss / node.total.weight + reach, 1e-200) / LOSS_UNITS, scale = 1 / unit
    centres.proxy_per_unit = unit * node.total.weight / node.n_outputs
    centres.at[0], centres.at[n_centres + 1] = -INFINITY, INFINITY
    for j in range(n_centres):
        centres.at[j + 1] = (sorted_y[centre_place(j, n_centres, n)] * y_scale - middle) * scale
    for j in range(n_centres // LANES):
        totals[j] = splat_ints(0)
    for i in range(n):
        scaled_y[i] = min(max((y[i] * y_scale - middle) * scale, -1e30), 1e30)
        for j in range(n_centres // LANES):
            totals[j] += row_losses(centres.at + j * LANES, scaled_y[i], grid.shares[i])
    for j in range(n_centres // LANES):
        store_ints(centres.totals + j * LANES, totals[j])


cdef inline ints row_losses(const float* before, float value, float share) noexcept nogil:
    """Return what a row adds to the sums of the LANES centres that follow `before`."""
    cdef floats y = splat_floats(value)
    cdef ints counts = greater_equal(load_floats(before), y)
    counts |= greater_equal(y, load_floats(before + 2))
    return counts & truncate_floats(splat_floats(share) * abs_floats(y - load_floats(before + 1)))


cdef inline void subtract_least_losses(
    const MedianGrid* grid, const uint64_t* items, Py_ssize_t output, double* bounds
) noexcept nogil:
    """Lower the bounds, by number of rows on the left, of the splits between different ranks."""
    if grid.n_centres == FEW_CENTRES:  # each call compiles to a loop of its own
        subtract_on_centres(grid, items, output, bounds, FEW_CENTRES)
    else:
        subtract_on_centres(grid, items, output, bounds, MANY_CENTRES)


cdef inline void subtract_on_centres(
    const MedianGrid* grid,
    const uint64_t* items,
    Py_ssize_t output,
    double* bounds,
    Py_ssize_t n_centres,
) noexcept nogil:
    cdef Centres centres = grid.centres[output]
    cdef const float* y = grid.y + output * grid.node.stride
    cdef const float* shares = grid.shares
    cdef Py_ssize_t n_left, j, position
    cdef ints left[MANY_CENTRES]
    cdef ints least_left, least_right
    for j in range(n_centres // LANES):
        left[j] = splat_ints(0)
    for n_left in range(1, grid.node.size):
        position = index_of(items[n_left - 1])
        for j in range(n_centres // LANES):
            left[j] += row_losses(centres.at + j * LANES, y[position], shares[position])
        if key_of(items[n_left - 1]) == key_of(items[n_left]):
            continue
        least_left = least_right = splat_ints(INT32_MAX)
        for j in range(n_centres // LANES):
            least_left = min_ints(least_left, left[j])
            least_right = min_ints(least_right, load_ints(centres.totals + j * LANES) - left[j])
        bounds[n_left] -= centres.proxy_per_unit * (
            reduce_min_unsigned(least_left) + reduce_min_unsigned(least_right)
        )
