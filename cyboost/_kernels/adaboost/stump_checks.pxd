# A debug build's audit of a round: it scores every threshold, as the search avoids doing.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from cyboost._kernels.adaboost.exact_scan cimport StumpSplit, is_better
from cyboost._kernels.adaboost.feature_groups cimport FeatureGroup
from cyboost._kernels.adaboost.stump_bounds cimport StumpBounds, in_bound_units
from cyboost._kernels.adaboost.stump_objective cimport gain_to_match, score_split
from cyboost._kernels.adaboost.weight_deltas cimport IntegerWeights
from cyboost._kernels.common.arena cimport new_doubles, new_longs
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt
from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.data.presorted_column cimport (
    SortedColumn,
    bin_start,
    is_last_of_value,
    last_edge_splits,
    row_of,
)


cdef struct RoundAudit:
    const StumpBounds* bounds
    const StumpSplit* winner
    StumpSplit candidate
    int64_t* left  # by class
    int64_t* mode  # the weight of the column's mode, by class
    double* side_sums  # for score_split


cdef inline int audit_round(
    const StumpBounds* bounds,
    const int32_t* feature_order,
    const StumpSplit* winner,
    InterruptCheck* interrupt,
) except -1:
    """Raise AssertionError if a split gains more than its bin's bound, or beats the winner."""
    cdef Py_ssize_t index, lane, n_classes = bounds.objective.classes.size
    cdef const FeatureGroup* group
    cdef int missing_left
    cdef RoundAudit audit
    cdef list arena = []
    audit.bounds, audit.winner = bounds, winner
    audit.left, audit.mode = new_longs(arena, n_classes), new_longs(arena, n_classes)
    audit.side_sums = new_doubles(arena, 2 * n_classes)
    for index in range(bounds.histograms.groups.size):
        group = bounds.histograms.groups.items + index
        for lane in range(group.n_lanes):
            audit.candidate.order.feature_order = feature_order[group.features[lane]]
            for missing_left in range(1 + (group.columns[lane].n_missing > 0)):
                audit.candidate.order.missing_left = missing_left
                audit_column(&audit, group.columns[lane], bounds.by_group[index].by_bin + lane)
            check_interrupt(interrupt, group.columns[lane].n_present * n_classes)
    return 0


cdef inline int audit_column(
    RoundAudit* audit, const SortedColumn* column, const float* by_bin
) except -1:
    """Check each threshold of one column, with sums taken from its rows and not its histogram."""
    cdef const IntegerWeights* weights = audit.bounds.histograms.weights
    cdef bint missing_left = audit.candidate.order.missing_left
    cdef Py_ssize_t bin, at, k, row
    memset(audit.left, 0, weights.n_classes * sizeof(int64_t))
    for k in range(weights.n_classes):
        audit.mode[k] = weights.by_class[k]
    for at in range(column.n_present + column.n_missing):
        row = row_of(column.entries[at])
        if at != column.mode_entry:
            audit.mode[weights.labels[row]] -= weights.by_row[row]
        if at >= column.n_present and missing_left:
            audit.left[weights.labels[row]] += weights.by_row[row]
    for bin in range(column.n_bins):
        for at in range(bin_start(column, bin), column.bins[bin].end):
            row = row_of(column.entries[at])
            if at == column.mode_entry:
                for k in range(weights.n_classes):
                    audit.left[k] += audit.mode[k]
            else:
                audit.left[weights.labels[row]] += weights.by_row[row]
            if is_last_of_value(column.entries[at]) and (
                at + 1 < column.n_present or last_edge_splits(column, missing_left)
            ):
                audit.candidate.order.position = at + 1
                audit_candidate(audit, by_bin[bin * LANES])
    return 0


cdef inline int audit_candidate(RoundAudit* audit, float bound) except -1:
    cdef const StumpBounds* bounds = audit.bounds
    cdef Py_ssize_t n_classes = bounds.objective.classes.size
    audit.candidate.score = score_split(bounds.objective, audit.left, n_classes, audit.side_sums)
    cdef float gain = in_bound_units(bounds, gain_to_match(bounds.objective, audit.candidate.score))
    if not bound >= gain:
        raise AssertionError(f"A stump gains {gain}, but the bound of its bin is {bound}.")
    if is_better(&audit.candidate, audit.winner):
        raise AssertionError("The stump search has passed over a better split.")
    return 0
