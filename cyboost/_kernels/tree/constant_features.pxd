# Whether a dense feature varies in a node. The draw must know before it can go on.
#
# Packed rows are compared with the first, a vector of words at a time, which answers for every
# feature in those words. It goes on only for as long as the feature asked about looks constant.

from libc.stdint cimport int32_t, uint32_t

from cyboost._kernels.common.simd cimport (
    LANES,
    ints,
    load_ints,
    load_unaligned,
    splat_ints,
    store_ints,
)
from cyboost._kernels.data.packed_ranks cimport Fields, Keys, find_fields, read_fields
from cyboost._kernels.tree.engine cimport Engine, Probe

cdef enum:
    FIRST_LOOK = 8  # rows, about; each further look doubles them


cdef inline bint feature_varies(Engine* e, int32_t feature) noexcept nogil:
    return e.probe.surely_varies[feature] or look_closer(e, feature)


cdef inline bint start_probe(Engine* e) noexcept nogil:
    """If most features will be drawn, take a first look at all of them, a vector at a time.

    Say if that look has seen every row, so that `surely_varies` is the whole truth.
    """
    cdef const Keys* keys = &e.data.keys
    cdef Py_ssize_t vector
    cdef int32_t feature = 0
    cdef Fields fields
    e.probe.node += 1
    if e.draw.n_features > 3 * <Py_ssize_t>e.draw.max_features:
        return False
    for vector in range((keys.row_size + LANES - 1) // LANES):
        first_look(e, vector)
    while feature < e.draw.n_features:
        fields = find_fields(keys, &feature, True)
        fields.biases = splat_ints(0)
        store_ints(
            e.probe.surely_varies + feature,
            read_fields(&fields, e.probe.differences + fields.first_word),
        )
        feature += LANES
    return e.sample.size <= e.probe.n_rows[0]


cdef inline void first_look(Engine* e, Py_ssize_t vector) noexcept nogil:
    e.probe.nodes[vector], e.probe.n_rows[vector] = e.probe.node, 1
    store_ints(e.probe.differences + vector * LANES, splat_ints(0))
    compare_more(e, vector)


cdef inline bint look_closer(Engine* e, int32_t feature) noexcept nogil:
    cdef Probe* probe = &e.probe
    cdef Py_ssize_t byte = e.data.keys.bytes[feature], vector = <size_t>byte // (4 * LANES)
    cdef const char* differences = <const char*>probe.differences + byte
    cdef uint32_t field = <uint32_t>e.data.keys.masks[feature] << e.data.keys.shifts[feature]
    if probe.nodes[vector] != probe.node:
        first_look(e, vector)
    while probe.n_rows[vector] < e.sample.size and not load_unaligned(differences) & field:
        compare_more(e, vector)
    return (load_unaligned(differences) & field) != 0


cdef inline void compare_more(Engine* e, Py_ssize_t vector) noexcept nogil:
    cdef const int32_t* words = e.data.keys.packed + vector * LANES
    cdef const int32_t* rows = e.sample.rows
    cdef Py_ssize_t i, start = e.probe.n_rows[vector], step = e.data.keys.row_size
    cdef Py_ssize_t stop = min(2 * start + FIRST_LOOK, e.sample.size)
    cdef ints first = load_ints(words + rows[0] * step)
    cdef ints differences = load_ints(e.probe.differences + vector * LANES)
    for i in range(start, stop):
        differences |= first ^ load_ints(words + rows[i] * step)
    store_ints(e.probe.differences + vector * LANES, differences)
    e.probe.n_rows[vector] = stop
