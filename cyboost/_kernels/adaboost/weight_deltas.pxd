# Which weights have changed since the last round, in fixed point, for each part of the rows.

from libc.math cimport floor, frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from cyboost._kernels.common.simd cimport (
    LANES,
    compress,
    differing_bits,
    lane_numbers,
    popcount,
    splat_ints,
    store_ints,
)
from cyboost._kernels.common.spin_pool cimport THREAD_PADDING, prefetch_to_write

cdef enum:
    CHUNK = 1024  # rows
    BANKS = 4  # copies of a class total, so that rows of one class do not wait for each other
    TOTAL_BITS = 59  # of the total weight in fixed point, give or take two
    DRIFT_BITS = 5  # by which it may move before every weight is converted again


cdef struct Change:
    int32_t row
    int32_t label
    int64_t weight


cdef struct Part:  # of the rows
    Py_ssize_t start
    Py_ssize_t stop
    Change* changes
    Py_ssize_t n_changes
    uint64_t* banked_totals  # each may drift and wrap round; their sum is right
    char padding[THREAD_PADDING]


cdef struct Ledger:
    const double* weights
    const int32_t* labels
    double* seen  # the weights of the last round
    int64_t* units  # the same in fixed point
    double scale
    bint rescaled
    Part* parts
    Py_ssize_t n_parts


cdef inline void open_ledger(Ledger* ledger, const double* weights, double total) noexcept nogil:
    cdef int power
    frexp(total, &power)
    cdef double scale = ldexp(1, TOTAL_BITS - DRIFT_BITS * <int>floor((power + 2.0) / DRIFT_BITS))
    ledger.weights, ledger.rescaled, ledger.scale = weights, scale != ledger.scale, scale


cdef inline Py_ssize_t list_differing(
    const double* a, const double* b, Py_ssize_t start, Py_ssize_t stop, int32_t* rows
) noexcept nogil:
    cdef Py_ssize_t row, n = 0
    cdef unsigned int bits
    while start + LANES <= stop:
        bits = differing_bits(a + start, b + start)
        store_ints(rows + n, compress(splat_ints(start) + lane_numbers(), bits))
        n += popcount(bits)
        start += LANES
    for row in range(start, stop):
        rows[n] = row
        n += a[row] != b[row]
    return n


cdef inline Py_ssize_t find_changes(
    void* context, Py_ssize_t item, Py_ssize_t thread
) noexcept nogil:
    """A task, whose items are the parts."""
    cdef int32_t rows[CHUNK + LANES]
    cdef const Ledger* ledger = <Ledger*>context
    cdef Part* part = ledger.parts + item
    cdef const double* weights = ledger.weights
    cdef const int32_t* labels = ledger.labels
    cdef int64_t* units = ledger.units
    cdef uint64_t* banks = part.banked_totals
    cdef double* seen = ledger.seen
    cdef Change* change = part.changes
    cdef Py_ssize_t i, n_rows, row, start = part.start, stop = part.stop
    cdef double scale = ledger.scale
    cdef int64_t fixed
    if ledger.rescaled:
        memset(seen + start, 0, (stop - start) * sizeof(double))
    while start < stop:
        n_rows = list_differing(weights, seen, start, min(start + CHUNK, stop), rows)
        for i in range(n_rows):
            row = rows[i]
            prefetch_to_write(units + min(row + CHUNK, stop - 1))  # another thread may have read it
            fixed = max(<int64_t>(weights[row] * scale), 1)
            change[i] = Change(row, labels[row], fixed - units[row])
            banks[labels[row] * BANKS + (i & (BANKS - 1))] += fixed - units[row]
            units[row], seen[row] = fixed, weights[row]
        change += n_rows
        start += CHUNK
    part.n_changes = change - part.changes
    return stop - part.start


cdef inline int64_t class_total(const Ledger* ledger, Py_ssize_t label) noexcept nogil:
    cdef uint64_t total = 0
    cdef Py_ssize_t part, bank
    for part in range(ledger.n_parts):
        for bank in range(BANKS):
            total += ledger.parts[part].banked_totals[label * BANKS + bank]
    return total
