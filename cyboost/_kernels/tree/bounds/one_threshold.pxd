# The upper bound on the gain of one threshold in each lane of a tile, by a pass over the tile.
#
# The rows on the right are summed. The left side's residual sum is the same but for its sign.

from libc.stdint cimport int32_t

from cyboost._kernels.common.arena cimport new_ints
from cyboost._kernels.common.simd cimport (
    LANES,
    abs_floats,
    abs_ints,
    floats,
    greater,
    ints,
    load_ints,
    min_ints,
    splat_floats,
    splat_ints,
    sqrt_floats,
    to_floats,
)
from cyboost._kernels.gain.bin_bounds cimport BoundTerms, gain_bound, splat_terms
from cyboost._kernels.gain.criterion cimport first_channel
from cyboost._kernels.tree.bounds.int32_rows cimport MAX_BOUNDED_CHANNELS, Int32Rows
from cyboost._kernels.tree.bounds.tile cimport Tile
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples


cdef inline ints* new_class_sums(list arena, const NodeSamples* node) except NULL:
    """Return scratch memory for a bound: a vector for each channel, all zero between uses."""
    return <ints*>new_ints(arena, min(node.max_channels, <Py_ssize_t>MAX_BOUNDED_CHANNELS) * LANES)


cdef inline const int32_t* residuals_or_dummy(const Int32Rows* rows) noexcept nogil:
    """Return what a node of one sum adds up, or else a harmless array of that size.

    Callers add it up before they ask if it matters, and stale residuals could overflow.
    """
    if not rows.node.one_sum:
        return rows.weights
    return rows.node.second_counts if rows.node.is_counted else rows.residuals


cdef inline floats bound_threshold(
    const Int32Rows* rows, const Tile* tile, ints threshold, ints* class_sums
) noexcept nogil:
    """Bound the gain of sending the ranks above `threshold` right."""
    cdef const int32_t* ranks = tile.ranks
    cdef const int32_t* weights = rows.weights
    cdef const int32_t* residuals = residuals_or_dummy(rows)
    cdef ints is_right, weight = splat_ints(0), residual = weight
    cdef Py_ssize_t i
    for i in range(rows.node.size):
        is_right = greater(load_ints(ranks + i * LANES), threshold)
        weight += is_right & splat_ints(weights[i])
        residual += is_right & splat_ints(residuals[i])
    cdef BoundTerms terms = splat_terms(&rows.quantization)
    cdef floats lighter = to_floats(
        min_ints(weight, splat_ints(rows.quantization.unit_sum) - weight)
    )
    if not rows.node.one_sum:
        return bound_by_output(rows, tile, &terms, threshold, lighter, class_sums)
    if rows.has_residuals:
        return gain_bound(&terms, to_floats(abs_ints(residual)), lighter)
    cdef floats rise = to_floats(residual) * splat_floats(rows.means[0])
    cdef floats fall = to_floats(weight - residual) * splat_floats(rows.means[1])
    return gain_bound(&terms, abs_floats(rise - fall), lighter)


cdef inline floats bound_by_output(
    const Int32Rows* rows,
    const Tile* tile,
    const BoundTerms* terms,
    ints threshold,
    floats lighter,
    ints* class_sums,
) noexcept nogil:
    """The same for many classes or outputs, given the weight of the lighter side."""
    cdef floats residual, bound = splat_floats(0)
    cdef Py_ssize_t output
    for output in range(rows.node.n_outputs):
        if rows.has_residuals:
            residual = residual_above(rows, tile, threshold, output)
        else:
            residual = class_residual_above(rows, tile, threshold, output, class_sums)
        bound += gain_bound(terms, residual, lighter)
    return bound


cdef inline floats residual_above(
    const Int32Rows* rows, const Tile* tile, ints threshold, Py_ssize_t output
) noexcept nogil:
    """Return the magnitude of the right side's residual sum."""
    cdef const int32_t* residuals = rows.residuals + output * rows.node.stride
    cdef ints total = splat_ints(0)
    cdef Py_ssize_t i
    for i in range(rows.node.size):
        total += greater(load_ints(tile.ranks + i * LANES), threshold) & splat_ints(residuals[i])
    return to_floats(abs_ints(total))


cdef inline floats class_residual_above(
    const Int32Rows* rows, const Tile* tile, ints threshold, Py_ssize_t output, ints* class_sums
) noexcept nogil:
    """Return the length of the right side's vector of residual sums."""
    cdef const NodeSamples* node = rows.node
    cdef const int32_t* channels = node.row_channels + output * node.stride
    cdef const int32_t* ranks = tile.ranks
    cdef const int32_t* weights = rows.weights
    cdef Py_ssize_t i, k
    cdef ints right = splat_ints(0), weight
    cdef floats residual, squares = splat_floats(0)
    for i in range(node.size):
        weight = greater(load_ints(ranks + i * LANES), threshold) & splat_ints(weights[i])
        class_sums[channels[i]] += weight
        right += weight
    for k in range(first_channel(&node.channels, output), node.channels.ends[output]):
        residual = to_floats(class_sums[k]) - to_floats(right) * splat_floats(rows.means[k])
        squares += splat_floats(rows.coefficients[k]) * residual * residual
        class_sums[k] = splat_ints(0)
    return sqrt_floats(squares)
