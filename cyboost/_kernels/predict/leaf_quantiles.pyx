"""Quantile regression forests (Meinshausen 2006).

Each leaf keeps its training rows, as the rank of the target and the row's fraction of the leaf's
weight. A new row's distribution is the mean of those of its leaves. Nothing is sorted: fractions
are added up in a table by rank, and two levels of bitmap lead through the ranks that were touched.
"""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint32_t

from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.simd cimport prefetch, trailing_zeros

# A running sum that is exactly a level on paper must reach it, however it was rounded.
cdef double LEVEL_TOLERANCE = 1e-12


cdef struct Distribution:
    double* mass  # by rank
    uint32_t* touched  # a bit for each rank
    uint32_t* touched_words  # a bit for each word of `touched`
    Py_ssize_t n_groups  # the length of `touched_words`


def group_by_leaf(
    const int32_t[::1] leaves not None,
    const int32_t[::1] ranks not None,
    const double[::1] weights not None,
    Py_ssize_t n_nodes,
):
    """Order one tree's rows by leaf. Return the nodes' sizes, and the ranks and fractions."""
    sizes = np.zeros(n_nodes, np.int32)
    grouped_ranks, fractions = np.empty(leaves.shape[0], np.int32), np.empty(leaves.shape[0])
    cdef int32_t[::1] size_of = sizes, rank_at = grouped_ranks
    cdef int32_t[::1] next_slot = np.empty(n_nodes, np.int32)
    cdef double[::1] fraction_at = fractions, weight_of = np.zeros(n_nodes)
    cdef Py_ssize_t row, node
    cdef int32_t slot = 0
    with nogil:
        for row in range(leaves.shape[0]):
            size_of[leaves[row]] += 1
            weight_of[leaves[row]] += weights[row]
        for node in range(n_nodes):
            next_slot[node] = slot
            slot += size_of[node]
        for row in range(leaves.shape[0]):
            slot = next_slot[leaves[row]]
            next_slot[leaves[row]] += 1
            rank_at[slot] = ranks[row]
            fraction_at[slot] = weights[row] / weight_of[leaves[row]]
    return sizes, grouped_ranks, fractions


def find_moments(
    const int64_t[::1] starts not None,
    const int32_t[::1] ranks not None,
    const double[::1] fractions not None,
    const double[::1] values not None,
    double[:, ::1] out not None,
    checkpoint,
):
    """Set out[node] to the sums of fraction times 1, value and value² over its rows."""
    cdef Py_ssize_t node, entry
    cdef double mass, first, second, value
    cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
    with nogil:
        for node in range(out.shape[0]):
            mass = first = second = 0
            for entry in range(starts[node], starts[node + 1]):
                value = values[ranks[entry]]
                mass += fractions[entry]
                first += fractions[entry] * value
                second += fractions[entry] * value * value
            out[node, 0], out[node, 1], out[node, 2] = mass, first, second
            check_interrupt(&interrupt, 1 + starts[node + 1] - starts[node])


cdef inline void add_mass(Distribution* distribution, int32_t rank, double fraction) noexcept nogil:
    distribution.mass[rank] += fraction
    distribution.touched[rank >> 5] |= 1U << (rank & 31)
    distribution.touched_words[rank >> 10] |= 1U << ((rank >> 5) & 31)


cdef inline void take_quantiles(
    Distribution* distribution,
    double total,
    const double* values,
    const double* levels,
    Py_ssize_t n_levels,
    double* out,
) noexcept nogil:
    """Find the least value at which the mass reaches each level, and empty the distribution."""
    cdef Py_ssize_t group, word, rank, level = 0
    cdef uint32_t words, bits
    cdef double mass = 0, value = NAN
    for group in range(distribution.n_groups):
        words = distribution.touched_words[group]
        distribution.touched_words[group] = 0
        while words:
            word = 32 * group + trailing_zeros(words)
            words &= words - 1
            bits = distribution.touched[word]
            distribution.touched[word] = 0
            while bits:
                rank = 32 * word + trailing_zeros(bits)
                bits &= bits - 1
                mass += distribution.mass[rank]
                distribution.mass[rank] = 0
                value = values[rank]
                while level < n_levels and mass >= (levels[level] - LEVEL_TOLERANCE) * total:
                    out[level] = value
                    level += 1
    for level in range(level, n_levels):
        out[level] = value


def find_quantiles(
    const Py_ssize_t[:, ::1] leaves not None,
    const int64_t[::1] roots not None,
    const int64_t[::1] starts not None,
    const int32_t[::1] ranks not None,
    const double[::1] fractions not None,
    const double[::1] values not None,
    const double[::1] levels not None,
    double[:, ::1] out not None,
    checkpoint,
):
    """Set out[i] to the quantiles of leaves[:, i], at `levels`, which must ascend."""
    cdef Py_ssize_t n_trees = leaves.shape[0], n_groups = values.shape[0] // 1024 + 1
    cdef double[::1] mass = np.zeros(values.shape[0])
    cdef uint32_t[::1] bitmaps = np.zeros(33 * n_groups, np.uint32)
    cdef Distribution distribution = Distribution(
        &mass[0], &bitmaps[n_groups], &bitmaps[0], n_groups
    )
    cdef Py_ssize_t n_rows = leaves.shape[1], row, tree, leaf, entry, n_entries, n_filled
    cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
    with nogil:
        for row in range(n_rows):
            # Each leaf is two cache misses, one after the other: start them two rows ahead.
            if row + 2 < n_rows:
                for tree in range(n_trees):
                    prefetch(&starts[roots[tree] + leaves[tree, row + 2]])
                    entry = starts[roots[tree] + leaves[tree, row + 1]]
                    prefetch(&ranks[0] + entry)
                    prefetch(&fractions[0] + entry)
            n_entries = n_filled = 0
            for tree in range(n_trees):
                leaf = roots[tree] + leaves[tree, row]
                for entry in range(starts[leaf], starts[leaf + 1]):
                    add_mass(&distribution, ranks[entry], fractions[entry])
                n_entries += starts[leaf + 1] - starts[leaf]
                n_filled += starts[leaf + 1] > starts[leaf]
            take_quantiles(
                &distribution, n_filled, &values[0], &levels[0], levels.shape[0], &out[row, 0]
            )
            check_interrupt(&interrupt, n_entries + n_groups)
