# The columns that can be split, in groups of up to LANES, which are summed and bounded together.
#
# A group's columns share an encoding: the way in which a row finds its bin in each of them. Groups
# are made once, and never change afterwards.

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint8_t, uint16_t

from cyboost._kernels.common.arena cimport allocate
from cyboost._kernels.common.checks cimport static_assert
from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.data.presorted_column cimport (
    NO_MODE,
    SortedColumn,
    bin_start,
    is_splittable,
    row_of,
    with_spare_bins,
)

cdef enum:
    BIT_PATTERNS = 1 << LANES
    BYTE_BINS = 256  # with that of the missing values
    CACHED_CELLS = 1 << 16  # histograms of this many cells in all stay in the cache


cdef enum Encoding:
    BYTE_CODES  # a row has a byte for each column: its bin
    WORD_CODES  # the same in 16 bits
    BIT_CODES  # a row has one byte, with a bit for each column of two values
    SPARSE_ROWS  # no codes: each column has a mode, and its entries list the other rows


cdef struct FeatureGroup:
    Encoding encoding
    Py_ssize_t n_lanes
    const SortedColumn* columns[LANES]
    int32_t features[LANES]
    Py_ssize_t n_bins  # the most of any lane; the next bin has the missing values of all
    bint any_missing
    uint8_t* multi_valued  # by bin, a bit for each lane
    uint8_t* codes  # by row


cdef struct FeatureGroups:
    FeatureGroup* items  # those with codes come first
    Py_ssize_t size
    Py_ssize_t n_coded
    Py_ssize_t max_bins  # of any group, with that of the missing values


cdef inline int32_t choose_max_bins(
    Py_ssize_t n_stored, Py_ssize_t n_features, Py_ssize_t n_classes, bint is_fine
) noexcept nogil:
    """Between sqrt(n) and 3 sqrt(n): more bins leave fewer rows to scan, but take longer to fill.

    They take much longer once the histograms outgrow the cache, or their numbers a byte. So only
    `fine` bins, which are for a weak signal, go that far.
    """
    cdef double root = sqrt(n_stored), cached = <double>CACHED_CELLS / n_features / n_classes
    cdef double n_bins = min(3 * root, n_stored // n_classes)
    if is_fine:
        return with_spare_bins(min(2 * root, n_bins))
    return min(with_spare_bins(min(max(cached, root), n_bins)), <int32_t>BYTE_BINS)


cdef inline Encoding choose_encoding(
    const SortedColumn* column, Py_ssize_t n_rows, Py_ssize_t n_classes
) noexcept nogil:
    if column.mode_entry != NO_MODE:
        return SPARSE_ROWS
    # With few rows, going through a table of every class and pattern costs more than it saves.
    if column.n_values == 2 and not column.n_missing and n_classes * BIT_PATTERNS <= 4 * n_rows:
        return BIT_CODES
    return BYTE_CODES if column.n_bins < BYTE_BINS else WORD_CODES


cdef inline int init_groups(
    FeatureGroups* groups,
    list arena,
    const SortedColumn* columns,
    Py_ssize_t n_features,
    Py_ssize_t n_rows,
    Py_ssize_t n_classes,
) except -1:
    """Group the sorted columns, and allocate what `encode_lane` fills."""
    cdef Encoding[4] encodings = [WORD_CODES, BYTE_CODES, BIT_CODES, SPARSE_ROWS]
    cdef Py_ssize_t n_encodings = sizeof(encodings) // sizeof(Encoding)
    cdef Py_ssize_t feature, max_groups = n_features // LANES + n_encodings  # one of each not full
    cdef const SortedColumn* column
    cdef FeatureGroup* group
    cdef Encoding encoding
    groups.items = <FeatureGroup*>allocate(arena, max_groups, sizeof(FeatureGroup))
    for encoding in encodings:
        group = NULL
        for feature in range(n_features):
            column = columns + feature
            if not is_splittable(column) or choose_encoding(column, n_rows, n_classes) != encoding:
                continue
            if group == NULL or group.n_lanes == LANES:
                group = groups.items + groups.size
                group.encoding = encoding
                groups.size += 1
                groups.n_coded += encoding != SPARSE_ROWS
            add_lane(group, column, feature)
            groups.max_bins = max(groups.max_bins, group.n_bins + 1)
    return allocate_codes(groups, arena, n_rows)


cdef inline void add_lane(
    FeatureGroup* group, const SortedColumn* column, int32_t feature
) noexcept nogil:
    group.columns[group.n_lanes], group.features[group.n_lanes] = column, feature
    group.n_lanes += 1
    group.n_bins = max(group.n_bins, <Py_ssize_t>column.n_bins)
    group.any_missing |= column.n_missing > 0


cdef inline Py_ssize_t code_bytes(const FeatureGroup* group) noexcept nogil:
    if group.encoding == WORD_CODES:
        return 2 * LANES
    return LANES if group.encoding == BYTE_CODES else group.encoding == BIT_CODES


cdef inline int allocate_codes(FeatureGroups* groups, list arena, Py_ssize_t n_rows) except -1:
    cdef Py_ssize_t i, n_bins = 0, n_bytes = 0
    for i in range(groups.size):
        n_bins += groups.items[i].n_bins
        n_bytes += code_bytes(groups.items + i) * n_rows
    cdef uint8_t* multi_valued = <uint8_t*>allocate(arena, n_bins, 1)
    cdef uint8_t* codes = <uint8_t*>allocate(arena, n_bytes, 1)
    for i in range(groups.size):
        groups.items[i].multi_valued, groups.items[i].codes = multi_valued, codes
        multi_valued += groups.items[i].n_bins
        codes += code_bytes(groups.items + i) * n_rows
    return 0


cdef inline Py_ssize_t bin_in_group(
    const FeatureGroup* group, const SortedColumn* column, Py_ssize_t bin
) noexcept nogil:
    """The number of a column's bin in its group, which differs only for the missing values."""
    return bin if bin < column.n_bins else group.n_bins


cdef inline void encode_lane(FeatureGroup* group, Py_ssize_t lane) noexcept nogil:
    """Note which of one column's bins are multi-valued, and each row's bin."""
    cdef const SortedColumn* column = group.columns[lane]
    cdef const int32_t* entries = column.entries
    cdef uint8_t* codes = group.codes
    cdef Py_ssize_t bin, i, at
    cdef uint16_t code
    cdef bint is_word = group.encoding == WORD_CODES
    static_assert(<int>LANES <= 8)  # a byte has a bit for each lane
    for bin in range(column.n_bins):
        group.multi_valued[bin] |= column.bins[bin].multi_valued << lane
    if group.encoding == BIT_CODES:
        for i in range(bin_start(column, 1), column.n_present):
            codes[row_of(entries[i])] |= 1 << lane
    elif group.encoding != SPARSE_ROWS:
        for bin in range(column.n_bins + 1):
            code = bin_in_group(group, column, bin)
            for i in range(bin_start(column, bin), column.bins[bin].end):
                at = <Py_ssize_t>row_of(entries[i]) * LANES + lane
                if is_word:
                    (<uint16_t*>codes)[at] = code
                else:
                    codes[at] = code
