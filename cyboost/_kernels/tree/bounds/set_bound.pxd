# An upper bound on the gain of splitting a feature's levels into any two sets.
#
# To part every level from every other gains at least as much. That takes only each level's sums,
# which a histogram of lasting bins holds once int64_histogram.pxd has rounded it.

from libc.stdint cimport int32_t

from cyboost._kernels.common.simd cimport (
    LANES,
    abs_floats,
    floats,
    greater,
    ints,
    load_ints,
    max_floats,
    reduce_max_ints,
    select_floats,
    splat_floats,
    splat_ints,
    sqrt_floats,
    to_floats,
)
from cyboost._kernels.gain.bin_bounds cimport HistogramBounds, Quantization, ResidualBin, bin_weight
from cyboost._kernels.tree.bounds.int32_rows cimport Int32Rows


cdef inline floats bound_sets(
    const Int32Rows* rows,
    const Quantization* quantization,
    const HistogramBounds* found,
    ints n_bins,
    bint any_missing,
) noexcept nogil:
    """A lane's levels are its first n_bins, and its missing values."""
    cdef floats total = splat_floats(0)
    cdef Py_ssize_t b
    for b in range(reduce_max_ints(n_bins)):
        total += select_floats(
            greater(n_bins, splat_ints(b)),
            bound_lone_bin(rows, quantization, found, b),
            splat_floats(0),
        )
    return total + bound_lone_bin(rows, quantization, found, found.n_bins) if any_missing else total


cdef inline floats bound_lone_bin(
    const Int32Rows* rows,
    const Quantization* quantization,
    const HistogramBounds* found,
    Py_ssize_t b,
) noexcept nogil:
    """Bound |S| ** 2 / (W_bin * W) for the rows of one rounded bin."""
    cdef const ResidualBin* sums = <const ResidualBin*>found.cells + b
    cdef const int32_t* cells = found.cells + b * found.n_channels * LANES
    cdef floats weight, residual, length = splat_floats(0)
    cdef Py_ssize_t k
    if rows.has_residuals:
        weight, length = to_floats(sums.weight), abs_floats(to_floats(sums.rise - sums.fall))
    else:
        weight = to_floats(bin_weight(cells, found.n_channels))
        for k in range(found.n_channels):
            residual = to_floats(load_ints(cells + k * LANES))
            residual -= weight * splat_floats(rows.means[k])
            length += splat_floats(rows.coefficients[k]) * residual * residual
        length = sqrt_floats(length)
    length += splat_floats(quantization.error)
    weight = max_floats(
        weight - splat_floats(found.n_channels),
        length * splat_floats(quantization.weight_per_residual),
    )
    return length * length / (weight * splat_floats(quantization.total))
