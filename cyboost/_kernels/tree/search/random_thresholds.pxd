# Random thresholds, for extremely randomized trees (Geurts, Ernst and Wehenkel, 2006).
#
# A threshold turns its feature into one of two ranks, 0 on the left and 1 on the right, which the
# exact search and the partition take like any others. Nothing is sorted.

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from cyboost._kernels.common.arena cimport new_doubles, new_ints
from cyboost._kernels.common.float_order cimport float32_threshold
from cyboost._kernels.common.matrix cimport Matrix, cell, stored
from cyboost._kernels.common.node cimport goes_left
from cyboost._kernels.common.radix_sort cimport index_of, key_of, make_item
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    doubles,
    even_lanes,
    floats,
    gather_doubles,
    gather_ints,
    greater_equal,
    greater_equal_doubles,
    ints,
    lane_numbers,
    lanes_below,
    load_doubles,
    load_floats,
    mask_to_bits,
    max_doubles,
    max_floats,
    min_floats,
    reduce_max_doubles,
    reduce_max_floats,
    select_floats,
    select_ints,
    splat_doubles,
    splat_floats,
    splat_ints,
    splice_doubles,
    store_doubles,
    store_floats,
    store_ints,
)
from cyboost._kernels.data.packed_ranks cimport Field, PackedRanks, find_field, read_field
from cyboost._kernels.data.packed_values cimport to_values
from cyboost._kernels.data.ranked_matrix cimport PACKED_VALUES, SPARSE, RankedMatrix
from cyboost._kernels.random.feature_sampler cimport LARGEST_DRAW, FeatureSampler, next_random
from cyboost._kernels.tree.search.column cimport PAST_THE_END, NodeColumn
from cyboost._kernels.tree.search.sparse cimport SparseColumn, find_entries
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    MIN_LONG_ROW = 64  # words


cdef struct RandomThresholds:  # of a node's features, in the order drawn
    int32_t* draws  # out of LARGEST_DRAW: how far along the feature's range it lies
    int32_t* has_missing
    int32_t* missing_left


cdef struct NodeValues:  # one feature's values in a node; if X is sparse, only the stored ones
    const RankedMatrix* X
    const NodeSamples* node
    double* values  # or floats, if `are_floats`
    bint are_floats  # X is packed, or dense and float32, and is read a vector at a time
    int32_t feature  # or NOT_LOADED
    double low  # with the zeros of a sparse X
    double high
    bint has_missing


cdef inline void allocate_node_values(
    NodeValues* loaded, const RankedMatrix* X, const NodeSamples* node, list arena
) except *:
    loaded.X, loaded.node, loaded.values = X, node, new_doubles(arena, X.values.n_rows)
    loaded.are_floats = X.storage != SPARSE and not X.values.is_double


cdef inline void load_values(
    NodeValues* loaded, SparseColumn* sparse, int32_t feature
) noexcept nogil:
    """Gather a feature's values, and find their range."""
    cdef const Matrix* X = &loaded.X.values
    cdef double* values = loaded.values
    cdef double low = INFINITY, high = -INFINITY
    cdef bint has_missing = False
    cdef Py_ssize_t i, n = loaded.node.size
    loaded.feature = feature
    if loaded.are_floats:
        load_floats_of_feature(loaded)
        return
    if loaded.X.storage != SPARSE:
        load_doubles_of_feature(loaded)
        return
    find_entries(sparse, feature)
    if sparse.n_entries < n:
        n, low, high = sparse.n_entries, 0, 0
    for i in range(n):
        values[i] = entry_value(X, feature, key_of(sparse.entries[i]))
    for i in range(n):
        low, high = min(low, values[i]), max(high, values[i])
        has_missing |= values[i] != values[i]
    loaded.low, loaded.high, loaded.has_missing = low, high, has_missing


cdef inline double entry_value(const Matrix* X, int32_t feature, int32_t key) noexcept nogil:
    cdef float value
    memcpy(&value, &key, sizeof(value))
    return stored(X, X.starts[feature] + key) if X.is_double else value


cdef inline Field field_of(const RankedMatrix* X, int32_t feature) noexcept nogil:
    if X.storage == PACKED_VALUES:
        return find_field(&X.packed, feature)
    cdef Field field
    field.first = <const char*>X.values.data + 4 * X.values.feature_step * feature
    field.step, field.mask = 4 * X.values.row_step, splat_ints(-1)
    field.shift = field.bias = splat_ints(0)
    return field


cdef inline void load_floats_of_feature(NodeValues* loaded) noexcept nogil:
    cdef Field field = field_of(loaded.X, loaded.feature)
    cdef const int32_t* rows = loaded.node.rows
    cdef float* out = <float*>loaded.values
    cdef Py_ssize_t i = 0, n = loaded.node.size
    cdef floats values, low = splat_floats(INFINITY), high = -low
    cdef ints inside, missing = splat_ints(0)
    while i < n:
        values, inside = to_values(read_field(&field, rows + i), field.bias), lanes_below(n - i)
        store_floats(out + i, values)
        missing |= inside & ~greater_equal(values, values)
        values = select_floats(inside, values, splat_floats(NAN))
        low, high = min_floats(values, low), max_floats(values, high)
        i += LANES
    loaded.low, loaded.high = -reduce_max_floats(-low), reduce_max_floats(high)
    loaded.has_missing = mask_to_bits(missing) != 0


cdef inline void load_doubles_of_feature(NodeValues* loaded) noexcept nogil:
    """The first row's value fills up the last vector."""
    cdef const Matrix* X = &loaded.X.values
    cdef const double* column = <const double*>X.data + X.feature_step * loaded.feature
    cdef const int32_t* rows = loaded.node.rows
    cdef double* out = loaded.values
    cdef Py_ssize_t i = 0, n = loaded.node.size, step = X.row_step
    cdef doubles values, first = splat_doubles(column[rows[0] * step])
    cdef doubles high = splat_doubles(-INFINITY), negated = high
    cdef ints missing = splat_ints(0)
    while i < n:
        values = splice_doubles(gather_doubles(column, rows + i, step), n - i, first)
        store_doubles(out + i, values)
        missing |= ~greater_equal_doubles(values, values)
        high, negated = max_doubles(values, high), max_doubles(-values, negated)
        i += DOUBLE_LANES
    loaded.low, loaded.high = -reduce_max_doubles(negated), reduce_max_doubles(high)
    loaded.has_missing = mask_to_bits(missing) != 0


cdef inline bint values_vary(const NodeValues* loaded) noexcept nogil:
    return loaded.low < loaded.high or (loaded.low == loaded.high and loaded.has_missing)


cdef inline bint ends_differ(const NodeValues* loaded, int32_t feature) noexcept nogil:
    """Whether the node's first and last rows differ in a float of a long packed row.

    They seldom agree, and each further row that a test for constants reads is a cache miss.
    """
    cdef const PackedRanks* packed = &loaded.X.packed
    if packed.row_size < MIN_LONG_ROW or packed.masks[feature] != -1:
        return False
    cdef const float* values = <const float*>packed.words + packed.bytes[feature] // 4
    cdef const int32_t* rows = loaded.node.rows
    cdef float first = values[rows[0] * packed.row_size]
    cdef float last = values[rows[loaded.node.size - 1] * packed.row_size]
    return (first < last) | (first > last)


cdef inline RandomThresholds new_thresholds(list arena, Py_ssize_t n) except *:
    return RandomThresholds(new_ints(arena, n), new_ints(arena, n), new_ints(arena, n))


cdef inline void draw_threshold(
    const RandomThresholds* thresholds, Py_ssize_t order, FeatureSampler* sampler, bint has_missing
) noexcept nogil:
    """Make the random choices for a feature that varies in the node."""
    thresholds.has_missing[order] = has_missing
    thresholds.missing_left[order] = has_missing and next_random(sampler) % 2
    thresholds.draws[order] = next_random(sampler)


cdef inline double place_threshold(const NodeValues* loaded, int32_t draw) noexcept nogil:
    """Return a drawn threshold's value, in the range of the loaded values."""
    cdef double low = loaded.low, high = loaded.high
    cdef double value = (high - low) * draw / <double>LARGEST_DRAW + low
    if value == INFINITY:  # the range overflowed
        value = low / 2 + high / 2
    if value < high:
        return value
    return low if low else first_zero(loaded)


cdef inline double first_zero(const NodeValues* loaded) noexcept nogil:
    """Return a zero of the node as X has it, with the sign that packing drops."""
    cdef Py_ssize_t i = 0
    while cell(&loaded.X.values, loaded.node.rows[i], loaded.feature) != 0:
        i += 1
    return cell(&loaded.X.values, loaded.node.rows[i], loaded.feature)


cdef inline void rank_by_side(
    const NodeValues* loaded,
    double threshold,
    bint missing_left,
    SparseColumn* sparse,
    NodeColumn* column,
) noexcept nogil:
    """Rank the loaded values, 0 if they go left and 1 if not: by entry, or else in the column."""
    cdef const double* values = loaded.values
    cdef Py_ssize_t i
    if loaded.are_floats:
        rank_floats(loaded, loaded.feature, NULL, threshold, missing_left, column)
    elif loaded.X.storage == SPARSE:
        sparse.zero_rank = not goes_left(0, threshold, missing_left)
        for i in range(sparse.n_entries):
            sparse.entries[i] = make_item(
                not goes_left(values[i], threshold, missing_left), index_of(sparse.entries[i])
            )
    else:
        rank_doubles(loaded, threshold, missing_left, column)


cdef inline ints doubles_go_left(doubles values, doubles limit, ints missing_left) noexcept nogil:
    cdef ints is_missing = ~greater_equal_doubles(values, values)
    return greater_equal_doubles(limit, values) | (missing_left & is_missing)


cdef inline void rank_doubles(
    const NodeValues* loaded, double threshold, bint missing_left, NodeColumn* column
) noexcept nogil:
    cdef const double* values = loaded.values
    cdef int32_t* ranks = column.ranks
    cdef ints is_left, missing = splat_ints(-missing_left), beyond = splat_ints(PAST_THE_END)
    cdef doubles limit = splat_doubles(threshold)
    cdef Py_ssize_t i = 0, n = loaded.node.size
    column.feature, column.has_missing = loaded.feature, False
    while i < n:
        is_left = even_lanes(
            doubles_go_left(load_doubles(values + i), limit, missing),
            doubles_go_left(load_doubles(values + i + DOUBLE_LANES), limit, missing),
        )
        store_ints(ranks + i, select_ints(lanes_below(n - i), is_left + splat_ints(1), beyond))
        i += LANES


cdef inline void rank_floats(
    const NodeValues* loaded,
    int32_t feature,
    const float* unpacked,
    double threshold,
    bint missing_left,
    NodeColumn* column,
) noexcept nogil:
    """The same where the values `are_floats`. The feature need not have been loaded.

    If its values are `unpacked` already, LANES apart, they are read from there. Else it is NULL.
    """
    cdef Field field = field_of(loaded.X, feature)
    cdef ints offsets = lane_numbers() * splat_ints(LANES)
    cdef const float* values = <const float*>loaded.values if loaded.feature == feature else NULL
    cdef const int32_t* rows = loaded.node.rows
    cdef int32_t* ranks = column.ranks
    cdef ints is_left, missing = splat_ints(-missing_left), beyond = splat_ints(PAST_THE_END)
    cdef floats value, limit = splat_floats(float32_threshold(threshold))
    cdef Py_ssize_t i = 0, n = loaded.node.size
    column.feature, column.has_missing = feature, False
    while i < n:
        if unpacked != NULL:
            value = <floats>gather_ints(<const int32_t*>unpacked + i * LANES, <int32_t*>&offsets)
        elif values == NULL:
            value = to_values(read_field(&field, rows + i), field.bias)
        else:
            value = load_floats(values + i)
        is_left = greater_equal(limit, value) | (missing & ~greater_equal(value, value))
        store_ints(ranks + i, select_ints(lanes_below(n - i), is_left + splat_ints(1), beyond))
        i += LANES
