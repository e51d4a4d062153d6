# Whether a dense feature varies in a node. The draw must know before it can go on.
#
# Packed rows are compared with the first, a vector of words at a time, which answers for every
# feature in those words. It goes on only for as long as the feature asked about looks constant.

from libc.stdint cimport int32_t, uint32_t

from cyboost._kernels.engine cimport Engine, Probe
from cyboost._kernels.lanes cimport LANES, all_ints, ints, load_ints, store_ints

cdef enum:
    GROWTH = 4  # of the rows compared, from one look to the next


cdef inline bint feature_varies(Engine* e, int32_t feature) noexcept nogil:
    cdef Probe* probe = &e.probe
    cdef Py_ssize_t word = e.data.keys.words[feature], vector = <size_t>word // LANES
    cdef uint32_t field = <uint32_t>e.data.keys.masks[feature] << e.data.keys.shifts[feature]
    if probe.nodes[vector] != probe.node:
        probe.nodes[vector], probe.n_rows[vector] = probe.node, 1
        store_ints(probe.differences + vector * LANES, all_ints(0))
        compare_more(e, vector)
    while probe.n_rows[vector] < e.sample.size and not probe.differences[word] & field:
        compare_more(e, vector)
    return (probe.differences[word] & field) != 0


cdef inline void compare_more(Engine* e, Py_ssize_t vector) noexcept nogil:
    cdef const int32_t* words = e.data.keys.packed + vector * LANES
    cdef const int32_t* rows = e.sample.rows
    cdef Py_ssize_t i, start = e.probe.n_rows[vector], step = e.data.keys.row_size
    cdef Py_ssize_t stop = min(GROWTH * start, e.sample.size)
    cdef ints first = load_ints(words + rows[0] * step)
    cdef ints differences = load_ints(e.probe.differences + vector * LANES)
    for i in range(start, stop):
        differences |= first ^ load_ints(words + rows[i] * step)
    store_ints(e.probe.differences + vector * LANES, differences)
    e.probe.n_rows[vector] = stop
