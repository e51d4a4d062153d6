# A column lined up for the stump search: its rows in order of value, cut into bins.

from libc.math cimport sqrt
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, uint64_t

from cyboost._kernels.common.matrix cimport Matrix
from cyboost._kernels.common.radix_sort cimport MISSING, index_of, key_of
from cyboost._kernels.data.argsort_column cimport Column, entry, find_column, sort_column

cdef enum:
    BYTE_VALUES = 256  # a bin's number is a byte
    SPARE_BINS = 4  # for the missing values, the bulk, and what the bulk cuts in two
    BULK_RATIO = 6  # a value is the bulk if no more than one row in this many has another
    CACHED_CELLS = 1 << 16
    NO_BULK = -1


cdef struct Bin:
    int32_t end  # in the entries
    bint holds_cuts  # it has more than one value


cdef struct Lineup:
    # Row numbers, with the sign bit set where the next has the same value. The bulk (a sparse
    # column's zeros, or nearly all of a dense one) is a single entry, alone in its bin.
    int32_t* entries
    Bin* bins  # one more, after the last, has the missing values
    int32_t n_bins
    int32_t n_values
    int32_t n_present  # entries that are not missing
    int32_t n_missing
    int32_t bulk_entry
    int32_t bulk_size


cdef inline int32_t row_of(int32_t flagged) noexcept nogil:
    return flagged & INT32_MAX


cdef inline int32_t start_of(const Lineup* lineup, Py_ssize_t bin) noexcept nogil:
    return lineup.bins[bin - 1].end if bin else 0


cdef inline bint varies(const Lineup* lineup) noexcept nogil:
    return lineup.n_values + (lineup.n_missing > 0) > 1


cdef inline bint fills_left(const Lineup* lineup, bint missing_left) noexcept nogil:
    """Whether a cut after the last value leaves nothing on the right."""
    return missing_left or not lineup.n_missing


cdef inline Py_ssize_t bin_room(
    Py_ssize_t n_stored, Py_ssize_t n_features, Py_ssize_t n_classes
) noexcept nogil:
    """More bins mean shorter walks, but longer sweeps, above all once they outgrow the cache."""
    cdef double cached = <double>CACHED_CELLS / n_features / n_classes
    cdef Py_ssize_t room = <Py_ssize_t>min(max(cached, sqrt(n_stored)), 3 * sqrt(n_stored))
    return min(min(room, n_stored // n_classes) + SPARE_BINS + 1, <Py_ssize_t>BYTE_VALUES)


cdef inline void line_up(
    Lineup* lineup, const Matrix* X, Py_ssize_t feature, uint64_t* items, uint64_t* spare
) noexcept nogil:
    """Fill in everything but the bins."""
    cdef Column column = find_column(X, feature)
    cdef const uint64_t* ordered = sort_column(X, &column, items, spare)
    cdef const int32_t* rows = NULL
    cdef Py_ssize_t i, first = 0, last = 0, n = column.size, n_present = n
    cdef int32_t* entries = lineup.entries
    cdef int32_t bulk_row = 0
    cdef bint tied
    while n_present and key_of(ordered[n_present - 1]) == MISSING:
        n_present -= 1
    if X.starts == NULL:  # the bulk is ordered[first:last]; if there is one, it covers the middle
        first = last = min(n // 2, n_present)
        while last < n_present and key_of(ordered[last]) == key_of(ordered[n // 2]):
            last += 1
        while 0 < first < last and key_of(ordered[first - 1]) == key_of(ordered[first]):
            first -= 1
        if BULK_RATIO * (n - (last - first)) > n:
            last = first
        bulk_row, lineup.bulk_size = index_of(ordered[n // 2]), last - first
    else:
        rows = X.indices + column.first
        while first < n_present and entry(X, &column, index_of(ordered[first])) < 0:
            first += 1
        while bulk_row < n and rows[bulk_row] == bulk_row:
            bulk_row += 1
        last, lineup.bulk_size = first, X.n_rows - n
    lineup.bulk_entry = first if lineup.bulk_size else NO_BULK
    lineup.n_values = lineup.bulk_size > 0
    if lineup.bulk_size:
        entries[first] = bulk_row
    for i in range(n):
        if i == last:
            entries += (lineup.bulk_size > 0) - (last - first)
        if not first <= i < last:
            tied = i + 1 < n and key_of(ordered[i + 1]) == key_of(ordered[i])
            entries[i] = index_of(ordered[i]) if rows == NULL else rows[index_of(ordered[i])]
            entries[i] |= INT32_MIN if tied else 0
            lineup.n_values += not tied and i < n_present
    lineup.n_missing = n - n_present
    lineup.n_present = n_present + (lineup.bulk_size > 0) - (last - first)


cdef inline void close_bin(Lineup* lineup, int32_t end, int32_t n_values) noexcept nogil:
    lineup.bins[lineup.n_bins] = Bin(end, n_values > 1)
    lineup.n_bins += 1


cdef inline double boundary(Py_ssize_t k, Py_ssize_t n_parts, Py_ssize_t n) noexcept nogil:
    """Buckets narrow towards both ends, where a few rows weigh more in a split's gain."""
    cdef double x = <double>k / n_parts
    return n * x * x * (3 - 2 * x) if k < n_parts else n + 1


cdef inline void cut_bins(Lineup* lineup, Py_ssize_t room) noexcept nogil:
    """One bin a value if there is room; otherwise a bin ends at each boundary passed.

    The last number is left for missing values, which another column of the group may have.
    """
    cdef Py_ssize_t n = lineup.n_present, passed = 0, before
    cdef Py_ssize_t n_parts = room - SPARE_BINS
    cdef bint roomy = lineup.n_values < room, alone
    cdef double upcoming = boundary(1, n_parts, n)
    cdef int32_t end, start = 0, n_values = 0
    lineup.n_bins = 0
    for end in range(1, n + 1):
        if lineup.entries[end - 1] < 0:
            continue
        before = passed
        while upcoming <= end:
            passed += 1
            upcoming = boundary(passed + 1, n_parts, n)
        alone = roomy or start == lineup.bulk_entry or passed - before > 1
        if alone and n_values:
            close_bin(lineup, start, n_values)
            n_values = 0
        n_values += 1
        if alone or passed > before or end == n:
            close_bin(lineup, end, n_values)
            n_values = 0
        start = end
    lineup.bins[lineup.n_bins] = Bin(n + lineup.n_missing, False)
