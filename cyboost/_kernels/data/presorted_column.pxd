# A column as boosting keeps it from round to round: its rows in order of value, divided into bins.
#
# Bins lose no threshold. They only say which thresholds share an upper bound, and the rows inside
# a bin can still be scanned one by one. Equal values are never divided between bins.
#
# The mode, which is a sparse column's zeros or a value that nearly all of a dense column has, is a
# single entry alone in its bin. So a column costs what its other rows do.

from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, uint64_t

from cyboost._kernels.common.arena cimport allocate, new_ints
from cyboost._kernels.common.matrix cimport Matrix
from cyboost._kernels.common.radix_sort cimport MISSING, index_of, key_of
from cyboost._kernels.data.argsort_column cimport Column, entry, find_column, order_column

cdef enum:
    MAX_COLUMN_BINS = 4096
    SPARE_BINS = 4  # for the missing values, the mode, and the bin that the mode divides
    MODE_RATIO = 6  # a dense column has a mode if at most one row in this many has another value
    NO_MODE = -1
    PREFETCH_ENTRIES = 48  # this many may be read past a column's end, and name real rows


cdef struct Bin:
    int32_t end  # in the column's entries
    bint multi_valued  # so there are thresholds inside it


cdef struct SortedColumn:
    int32_t* entries  # rows, with the sign bit set where the next one has the same value
    Bin* bins  # bins[n_bins] has the missing values, whose entries come last
    int32_t max_bins  # with that one
    int32_t n_bins
    int32_t n_values  # distinct ones, not counting NaN
    int32_t n_present  # entries that are not missing
    int32_t n_missing
    int32_t mode_entry
    int32_t mode_size  # the rows for which that entry stands


cdef inline int32_t row_of(int32_t flagged_entry) noexcept nogil:
    return flagged_entry & INT32_MAX


cdef inline bint is_last_of_value(int32_t flagged_entry) noexcept nogil:
    return flagged_entry >= 0


cdef inline int32_t bin_start(const SortedColumn* column, Py_ssize_t bin) noexcept nogil:
    return column.bins[bin - 1].end if bin else 0


cdef inline bint is_splittable(const SortedColumn* column) noexcept nogil:
    return column.n_values + (column.n_missing > 0) > 1


cdef inline bint last_edge_splits(const SortedColumn* column, bint missing_left) noexcept nogil:
    """Whether a threshold above all values leaves rows on the right: the missing ones."""
    return column.n_missing and not missing_left


cdef inline Py_ssize_t count_left_rows(
    const SortedColumn* column, int32_t end, bint missing_left
) noexcept nogil:
    """The rows that go left if the entries before `end` do."""
    cdef Py_ssize_t n_rows = end + missing_left * column.n_missing
    return n_rows + column.mode_size - 1 if 0 <= column.mode_entry < end else n_rows


cdef inline SortedColumn* new_sorted_columns(list arena, const Matrix* X) except NULL:
    """Allocate a column for each feature, for `sort_entries` to fill."""
    cdef SortedColumn* columns = <SortedColumn*>allocate(arena, X.n_features, sizeof(SortedColumn))
    cdef Py_ssize_t feature, n_entries = 0
    for feature in range(X.n_features):
        n_entries += find_column(X, feature).size + 1
    cdef int32_t* entries = new_ints(arena, n_entries + PREFETCH_ENTRIES)
    for feature in range(X.n_features):
        columns[feature].entries = entries
        entries += find_column(X, feature).size + 1
    return columns


cdef inline int32_t with_spare_bins(double n_bins) noexcept nogil:
    """Return the `max_bins` for about so many."""
    return <int32_t>min(n_bins + SPARE_BINS + 1, <double>MAX_COLUMN_BINS)


cdef inline int allocate_bins(list arena, SortedColumn* columns, Py_ssize_t n_columns) except -1:
    """Make room for each column's `max_bins`, which `divide_into_bins` then fills."""
    cdef Py_ssize_t i, n_bins = 0
    for i in range(n_columns):
        n_bins += columns[i].max_bins + 1
    cdef Bin* bins = <Bin*>allocate(arena, n_bins, sizeof(Bin))
    for i in range(n_columns):
        columns[i].bins = bins
        bins += columns[i].max_bins + 1
    return 0


cdef inline void sort_entries(
    SortedColumn* column, const Matrix* X, Py_ssize_t feature, uint64_t* items, uint64_t* spare
) noexcept nogil:
    """Fill in everything but the bins. `items` and `spare` are scratch, with an item a row."""
    cdef Column source = find_column(X, feature)
    cdef const uint64_t* ordered = order_column(X, &source, items, spare)
    cdef const int32_t* rows = NULL
    cdef Py_ssize_t i, n = source.size, n_present = n
    cdef Py_ssize_t first = 0, last = 0  # the mode's entry takes the place of ordered[first:last]
    cdef int32_t* entries = column.entries
    cdef int32_t mode_row = 0, n_values = 0
    while n_present and key_of(ordered[n_present - 1]) == MISSING:
        n_present -= 1
    if X.starts == NULL:  # if there is a mode, it is the median
        first = count_keys_below(ordered, n_present, ordered[n // 2] >> 32)
        last = count_keys_below(ordered, n_present, (ordered[n // 2] >> 32) + 1)
        if MODE_RATIO * (n - (last - first)) > n:
            last = first
        mode_row, column.mode_size = index_of(ordered[n // 2]), last - first
    else:
        rows = X.indices + source.first
        while first < n_present and entry(X, &source, index_of(ordered[first])) < 0:
            first += 1
        while mode_row < n and rows[mode_row] == mode_row:
            mode_row += 1
        last, column.mode_size = first, X.n_rows - n
    column.mode_entry = first if column.mode_size else NO_MODE
    column.n_missing = n - n_present
    column.n_present = n_present + (column.mode_size > 0) - (last - first)
    if column.mode_size:
        entries[first] = mode_row
    list_entries(ordered, first, rows, entries)
    list_entries(ordered + last, n - last, rows, entries + first + (column.mode_size > 0))
    for i in range(column.n_present):
        n_values += is_last_of_value(entries[i])
    column.n_values = n_values


cdef inline Py_ssize_t count_keys_below(
    const uint64_t* ordered, Py_ssize_t n, uint64_t key
) noexcept nogil:
    cdef Py_ssize_t middle, start = 0
    while start < n:
        middle = (start + n) // 2
        start, n = (middle + 1, n) if ordered[middle] >> 32 < key else (start, middle)
    return start


cdef inline void list_entries(
    const uint64_t* ordered, Py_ssize_t n, const int32_t* rows, int32_t* entries
) noexcept nogil:
    """Turn items into entries. Their indices are into `rows`, unless that is NULL."""
    cdef Py_ssize_t i
    for i in range(n):
        entries[i] = index_of(ordered[i]) if rows == NULL else rows[index_of(ordered[i])]
    for i in range(n - 1):
        entries[i] |= INT32_MIN if key_of(ordered[i + 1]) == key_of(ordered[i]) else 0


cdef inline void append_bin(SortedColumn* column, int32_t end, int32_t n_values) noexcept nogil:
    column.bins[column.n_bins] = Bin(end, n_values > 1)
    column.n_bins += 1


cdef inline double ideal_edge(Py_ssize_t k, Py_ssize_t n_bins, Py_ssize_t n) noexcept nogil:
    """Where the kth bin of n entries would end without ties.

    Bins narrow towards both ends of the column, where a few rows count for more in a gain.
    """
    cdef double x = <double>k / n_bins
    return n * x * x * (3 - 2 * x) if k < n_bins else n + 1


cdef inline void divide_into_bins(SortedColumn* column) noexcept nogil:
    """Give each value a bin if there are enough; otherwise end a bin at each ideal edge passed.

    The last number is left for missing values, which another column of the group may have.
    """
    cdef Py_ssize_t n = column.n_present, n_passed = 0, n_passed_before
    cdef Py_ssize_t n_ideal = column.max_bins - SPARE_BINS
    cdef bint bin_per_value = column.n_values < column.max_bins, alone
    cdef double next_edge = ideal_edge(1, n_ideal, n)
    cdef int32_t end, start = 0, n_values = 0
    column.n_bins = 0
    for end in range(1, n + 1):
        if not is_last_of_value(column.entries[end - 1]):
            continue
        n_passed_before = n_passed
        while next_edge <= end:
            n_passed += 1
            next_edge = ideal_edge(n_passed + 1, n_ideal, n)
        alone = bin_per_value or start == column.mode_entry or n_passed - n_passed_before > 1
        if alone and n_values:
            append_bin(column, start, n_values)
            n_values = 0
        n_values += 1
        if alone or n_passed > n_passed_before or end == n:
            append_bin(column, end, n_values)
            n_values = 0
        start = end
    column.bins[column.n_bins] = Bin(n + column.n_missing, False)
