# Whether a feature of a ranked, dense X varies in a node. The feature sampler must know after each
# draw, as scikit-learn's next draw depends on it.
#
# Packed rows are XORed with the node's first row, a vector of words at a time, which answers for
# every feature in those words. More rows are compared only while the feature asked about still
# looks constant, and a kept histogram cannot tell.

from libc.stdint cimport int32_t, int64_t, uint32_t

from cyboost._kernels.common.arena cimport new_ints, new_longs
from cyboost._kernels.common.simd cimport (
    LANES,
    ints,
    load_ints,
    load_unaligned,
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
    FIRST_LOOK = 8  # rows, about; each further look doubles them


cdef struct ConstantTest:
    const PackedRanks* packed
    const NodeSamples* node
    const HistogramStore* store
    const KeptHistogram* histogram  # the node's, or NULL
    int64_t n_nodes  # tested so far, which tells this node's results from stale ones
    int64_t* last_nodes  # by vector of words: n_nodes when it was last compared
    int32_t* n_compared  # by vector of words: rows
    int32_t* differences  # by word: the bits in which a compared row differs from the first
    int32_t* known_to_vary  # by feature; all zero unless `start_constant_test` looks at all


cdef inline void allocate_constant_test(
    ConstantTest* test, const RankedMatrix* X, const NodeSamples* node, list arena
) except *:
    test.packed, test.node = &X.packed, node
    test.last_nodes = new_longs(arena, X.packed.row_size)
    test.n_compared = new_ints(arena, X.packed.row_size)
    test.differences = new_ints(arena, X.packed.row_size)
    test.known_to_vary = new_ints(arena, X.values.n_features)


cdef inline bint start_constant_test(
    ConstantTest* test, const FeatureSampler* sampler
) noexcept nogil:
    """Start on a new node and, if many of its features will be drawn, take a first look at all.

    Return whether that look saw every row, so that `known_to_vary` is the whole truth.
    """
    cdef const PackedRanks* packed = test.packed
    cdef Py_ssize_t vector
    cdef int32_t feature = 0
    cdef Fields fields
    test.n_nodes += 1
    if sampler.n_features > 3 * <Py_ssize_t>sampler.max_features:
        return False
    for vector in range((packed.row_size + LANES - 1) // LANES):
        compare_first_rows(test, vector)
    while feature < sampler.n_features:
        fields = find_fields(packed, &feature, True)
        fields.biases = splat_ints(0)
        store_ints(
            test.known_to_vary + feature, read_fields(&fields, test.differences + fields.first_word)
        )
        feature += LANES
    return test.node.size <= test.n_compared[0]


cdef inline bint feature_varies(ConstantTest* test, int32_t feature) noexcept nogil:
    return test.known_to_vary[feature] or find_difference(test, feature)


cdef inline bint find_difference(ConstantTest* test, int32_t feature) noexcept nogil:
    """Compare rows until one differs from the first in this feature, and return if one does."""
    cdef const PackedRanks* packed = test.packed
    cdef Py_ssize_t byte = packed.bytes[feature], vector = <size_t>byte // (4 * LANES)
    cdef const char* differences = <const char*>test.differences + byte
    cdef uint32_t field = <uint32_t>packed.masks[feature] << packed.shifts[feature]
    cdef Verdict verdict
    if not field:  # it has one value in all of X
        return False
    if test.histogram != NULL:
        verdict = judge_feature(test.store, test.histogram, feature, test.node.rows[0])
        if verdict != UNSURE:
            return verdict == VARIES
    if test.last_nodes[vector] != test.n_nodes:
        compare_first_rows(test, vector)
    while not load_unaligned(differences) & field:
        if test.n_compared[vector] >= test.node.size:
            return False
        compare_more_rows(test, vector)
    return True


cdef inline void compare_first_rows(ConstantTest* test, Py_ssize_t vector) noexcept nogil:
    test.last_nodes[vector], test.n_compared[vector] = test.n_nodes, 1
    store_ints(test.differences + vector * LANES, splat_ints(0))
    compare_more_rows(test, vector)


cdef inline void compare_more_rows(ConstantTest* test, Py_ssize_t vector) noexcept nogil:
    cdef const int32_t* words = test.packed.words + vector * LANES
    cdef const int32_t* rows = test.node.rows
    cdef Py_ssize_t i, start = test.n_compared[vector], step = test.packed.row_size
    cdef Py_ssize_t stop = min(2 * start + FIRST_LOOK, test.node.size)
    cdef ints first = load_ints(words + rows[0] * step)
    cdef ints differences = load_ints(test.differences + vector * LANES)
    for i in range(start, stop):
        differences |= first ^ load_ints(words + rows[i] * step)
    store_ints(test.differences + vector * LANES, differences)
    test.n_compared[vector] = stop
