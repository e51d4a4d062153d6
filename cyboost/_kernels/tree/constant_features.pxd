# Whether a feature of a ranked, dense X varies in a node. The feature sampler must know after each
# draw, as scikit-learn's next draw depends on it.
#
# Packed rows are XORed with the node's first row, a vector of words at a time, which answers for
# every feature in those words. More rows are compared only while the feature asked about still
# looks constant, and neither an ancestor nor a kept histogram can tell.

from libc.stdint cimport int32_t, int64_t, uint32_t

from cyboost._kernels.common.arena cimport new_ints, new_longs
from cyboost._kernels.common.simd cimport (
    LANES,
    equal,
    greater,
    ints,
    load_ints,
    load_unaligned,
    mask_to_bits,
    max_ints,
    splat_ints,
    store_ints,
)
from cyboost._kernels.data.packed_ranks cimport Fields, PackedRanks, find_fields, read_fields
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.random.feature_sampler cimport FeatureSampler
from cyboost._kernels.tree.bounds.kept_histograms cimport (
    UNSURE,
    VARIES,
    HistogramStore,
    KeptHistogram,
    Verdict,
    judge_feature,
)
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    FIRST_LOOK = 8  # rows; each further look doubles them
    MAX_FULL_LOOK = 32  # the first takes all of so many, once an ancestor has found a constant
    # It takes in all features, if there are at most so many for each one drawn:
    MAX_FIRST_LOOK_RATIO = 3
    MAX_FULL_LOOK_RATIO = 16


cdef struct ConstantTest:
    const PackedRanks* packed
    Py_ssize_t n_features
    const NodeSamples* node
    const HistogramStore* store
    const KeptHistogram* histogram  # the node's, or NULL
    int64_t n_nodes  # tested so far, which tells this node's results from stale ones
    int64_t* last_nodes  # by vector of words: n_nodes when it was last compared
    int32_t* n_compared  # by vector of words: rows
    int32_t* differences  # by word: the bits in which a compared row differs from the first
    bint has_looked  # at all features of this node
    int32_t* known_to_vary  # by feature, if so
    # Depth first, the nodes that follow one are below it for as long as they stop within its slice.
    int32_t stop  # of this node's slice of the partition, or 0 in any other order of growth
    int32_t* constant_until  # by feature: the furthest stop of a node in which it was constant


cdef inline void allocate_constant_test(
    ConstantTest* test, const RankedMatrix* X, const NodeSamples* node, list arena
) except *:
    test.packed, test.n_features, test.node = &X.packed, X.values.n_features, node
    test.last_nodes = new_longs(arena, X.packed.row_size)
    test.n_compared = new_ints(arena, X.packed.row_size)
    test.differences = new_ints(arena, X.packed.row_size)
    test.known_to_vary = new_ints(arena, X.values.n_features)
    test.constant_until = new_ints(arena, X.values.n_features)


cdef inline void forget_constants(ConstantTest* test) noexcept nogil:
    """Start on a new tree."""
    cdef Py_ssize_t feature
    for feature in range(test.n_features):
        test.constant_until[feature] = 0


cdef inline bint start_constant_test(
    ConstantTest* test, const FeatureSampler* sampler
) noexcept nogil:
    """Start on a new node and, if that should pay, take a first look at all its features.

    Return whether that look saw every row, so that `known_to_vary` is the whole truth.
    """
    cdef bint in_full = sampler.n_inherited > 0 and test.node.size <= MAX_FULL_LOOK
    cdef Py_ssize_t vector, ratio = MAX_FULL_LOOK_RATIO if in_full else MAX_FIRST_LOOK_RATIO
    cdef int32_t feature = 0
    test.n_nodes += 1
    test.has_looked = sampler.n_features <= ratio * sampler.max_features
    if not test.has_looked:
        return False
    for vector in range((test.packed.row_size + LANES - 1) // LANES):
        compare_first_rows(test, vector, MAX_FULL_LOOK if in_full else FIRST_LOOK)
    while feature < sampler.n_features:
        store_ints(test.known_to_vary + feature, read_differences(test, feature))
        feature += LANES
    return test.node.size <= test.n_compared[0]


cdef inline ints read_differences(const ConstantTest* test, int32_t first) noexcept nogil:
    """Return the fields of `differences`, for LANES features from this one on."""
    cdef Fields fields = find_fields(test.packed, &first, True)
    fields.biases = splat_ints(0)
    return read_fields(&fields, test.differences + fields.first_word)


cdef inline bint feature_varies(ConstantTest* test, int32_t feature) noexcept nogil:
    return (test.has_looked and test.known_to_vary[feature]) or find_difference(test, feature)


cdef inline bint find_difference(ConstantTest* test, int32_t feature) noexcept nogil:
    """Compare rows until one differs from the first in this feature, and return if one does."""
    cdef const PackedRanks* packed = test.packed
    cdef Py_ssize_t byte = packed.bytes[feature], vector = <size_t>byte // (4 * LANES)
    cdef const char* differences = <const char*>test.differences + byte
    cdef uint32_t field = <uint32_t>packed.masks[feature] << packed.shifts[feature]
    cdef Verdict verdict
    if not field or 0 < test.stop <= test.constant_until[feature]:
        return False
    if test.histogram != NULL:
        verdict = judge_feature(test.store, test.histogram, feature, test.node.rows[0])
        if verdict != UNSURE:
            return verdict == VARIES
    if test.last_nodes[vector] != test.n_nodes:
        compare_first_rows(test, vector, FIRST_LOOK)
    while not load_unaligned(differences) & field:
        if test.n_compared[vector] >= test.node.size:
            if test.node.size > max(test.n_features // 2, <Py_ssize_t>MAX_FULL_LOOK):
                note_constants(test, vector)
            return False
        compare_more_rows(test, vector, 2 * test.n_compared[vector] + FIRST_LOOK)
    return True


cdef inline void compare_first_rows(
    ConstantTest* test, Py_ssize_t vector, Py_ssize_t stop
) noexcept nogil:
    test.last_nodes[vector], test.n_compared[vector] = test.n_nodes, 1
    store_ints(test.differences + vector * LANES, splat_ints(0))
    compare_more_rows(test, vector, stop)


cdef inline void compare_more_rows(
    ConstantTest* test, Py_ssize_t vector, Py_ssize_t stop
) noexcept nogil:
    cdef const int32_t* words = test.packed.words + vector * LANES
    cdef const int32_t* rows = test.node.rows
    cdef Py_ssize_t i, start = test.n_compared[vector], step = test.packed.row_size
    stop = min(stop, test.node.size)
    cdef ints first = load_ints(words + rows[0] * step)
    cdef ints differences = load_ints(test.differences + vector * LANES)
    for i in range(start, stop):
        differences |= first ^ load_ints(words + rows[i] * step)
    store_ints(test.differences + vector * LANES, differences)
    test.n_compared[vector] = stop


cdef inline void note_constants(ConstantTest* test, Py_ssize_t vector) noexcept nogil:
    """Tell the nodes below this one what all its rows have in common, in this vector of words."""
    cdef int32_t feature = 0
    cdef ints vectors, until
    while feature < test.n_features:
        vectors = load_ints(test.packed.bytes + feature) & splat_ints(-4 * LANES)
        until = equal(vectors, splat_ints(4 * LANES * vector)) & splat_ints(test.stop)
        if mask_to_bits(greater(until, splat_ints(0))):
            until &= equal(read_differences(test, feature), splat_ints(0))
            until = max_ints(until, load_ints(test.constant_until + feature))
            store_ints(test.constant_until + feature, until)
        feature += LANES
