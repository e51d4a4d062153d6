# Sparse columns. A search touches only the entries that are stored; the zeros move as one item.

from libc.stdint cimport INT32_MAX, int32_t, uint32_t, uint64_t
from libc.string cimport memset

from cyboost._kernels.common.radix_sort cimport MISSING, index_of, key_of, make_item
from cyboost._kernels.common.simd cimport bit_length
from cyboost._kernels.tree.engine cimport Engine, Search
from cyboost._kernels.tree.search.exact cimport ZEROS, add_row, clear, join, scan


cdef inline void note_places(Engine* e) noexcept nogil:
    """Places count on from node to node, so those left by other nodes are out of range."""
    cdef Py_ssize_t i, n = e.sample.size
    cdef uint32_t* places = e.bag.places
    if e.bag.next_place == 0 or e.bag.next_place > INT32_MAX:
        memset(places, 0, e.data.X.n_rows * sizeof(uint32_t))
        e.bag.next_place = 1
    e.bag.first_place = e.bag.next_place
    e.bag.next_place += n
    for i in range(n):
        places[e.sample.rows[i]] = e.bag.first_place + i


cdef inline Py_ssize_t find_entries(Engine* e, int32_t feature) noexcept nogil:
    """Make an item for each of the node's entries, keyed by its place in the column."""
    cdef Py_ssize_t first = e.data.X.starts[feature], size = e.data.X.starts[feature + 1] - first
    cdef const int32_t* indices = e.data.X.indices + first
    cdef const int32_t* rows = e.sample.rows
    cdef const uint32_t* places = e.bag.places
    cdef uint32_t place, first_place = e.bag.first_place
    cdef uint64_t* items = e.search.items
    cdef Py_ssize_t i, at, span, n = e.sample.size, n_items = 0
    if size <= 2 * n * bit_length(size):
        for at in range(size):
            place = places[indices[at]] - first_place
            items[n_items] = make_item(at, place)
            n_items += place < <uint32_t>n
        return n_items
    for i in range(n):
        at, span = 0, size
        while span > 1:
            at += (span >> 1) * (indices[at + (span >> 1)] <= rows[i])
            span -= span >> 1
        items[n_items] = make_item(at, i)
        n_items += rows[i] == indices[at]
    return n_items


cdef inline bint rank_entries(Engine* e, int32_t feature, Py_ssize_t n_items) noexcept nogil:
    """Key the found items by rank instead, and say if the feature varies in the node."""
    cdef const int32_t* keys = e.data.entry_keys + e.data.X.starts[feature]
    cdef uint64_t* items = e.search.items
    cdef Py_ssize_t i
    cdef bint varies = False
    for i in range(n_items):
        items[i] = make_item(keys[key_of(items[i])], index_of(items[i]))
        varies |= key_of(items[i]) != key_of(items[0])
    return varies or 0 < n_items < e.sample.size


cdef inline void spread_entries(Engine* e, Py_ssize_t n_items, int32_t zero_key) noexcept nogil:
    """Write the items out as `search.column`."""
    cdef int32_t* column = e.search.column
    cdef Py_ssize_t i
    for i in range(e.sample.size):
        column[i] = zero_key
    for i in range(n_items):
        column[index_of(e.search.items[i])] = key_of(e.search.items[i])


cdef inline void search_entries(Engine* e, Py_ssize_t n_items, int32_t zero_key) noexcept nogil:
    cdef Search* search = &e.search
    cdef Py_ssize_t i, n = 0
    clear(e, &search.left)
    clear(e, &search.missing)
    join(e, &search.zeros, &search.left, &e.sample.total)
    for i in range(n_items):
        add_row(e, &search.zeros, index_of(search.items[i]), -1)
        if key_of(search.items[i]) == MISSING:
            add_row(e, &search.missing, index_of(search.items[i]), 1)
        else:
            search.items[n] = search.items[i]
            n += 1
    search.trial.has_missing = n < n_items
    if n_items < e.sample.size:
        search.items[n] = make_item(zero_key, ZEROS)
        n += 1
    scan(e, n)
