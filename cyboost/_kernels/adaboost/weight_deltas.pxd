# Stage 1 of a round: the rows' weights as 64-bit integers, and which of them have changed.
#
# Integer sums are exact in any order. So a histogram can be updated by deltas for ever without
# drift, and no result depends on how threads divide the rows. Each weight is at least 1, and their
# total is from 2**56 to 2**61.
#
# The rows are divided into shards, each of which one thread lists and keeps in its own cache.

from libc.math cimport floor, frexp, ldexp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport allocate, new_doubles, new_longs
from cyboost._kernels.common.interrupt cimport InterruptCheck
from cyboost._kernels.common.simd cimport (
    LANES,
    compress,
    differing_bits,
    lane_numbers,
    popcount,
    splat_ints,
    store_ints,
)
from cyboost._kernels.common.spin_pool cimport (
    STATIC,
    THREAD_PADDING,
    SpinPool,
    parallel_for,
    prefetch_to_write,
)

cdef enum:
    COMPARED_ROWS = 1024  # at a time
    TOTAL_BITS = 59  # of the total weight, give or take two
    DRIFT_BITS = 5  # by which the total may move before every weight is converted again


cdef struct WeightDelta:
    int32_t row
    int32_t label
    int64_t change


cdef struct Shard:  # a range of rows
    Py_ssize_t start
    Py_ssize_t stop
    WeightDelta* deltas  # since the last round
    Py_ssize_t n_deltas
    int64_t* by_class  # the weight of its rows
    char padding[THREAD_PADDING]


cdef struct IntegerWeights:
    const int32_t* labels
    Py_ssize_t n_classes
    int64_t* by_row
    int64_t* by_class
    Shard* shards
    Py_ssize_t n_shards
    const double* source  # this round's weights
    double* previous  # the last round's
    double scale  # from those to integers: a power of two
    bint is_rescaled


cdef inline int init_weights(
    IntegerWeights* weights,
    list arena,
    const int32_t* labels,
    Py_ssize_t n_rows,
    Py_ssize_t n_classes,
    Py_ssize_t n_shards,
) except -1:
    """Start with all weights at zero, so that the first round's deltas are the weights."""
    cdef WeightDelta* deltas = <WeightDelta*>allocate(arena, n_rows, sizeof(WeightDelta))
    cdef Shard* shard
    cdef Py_ssize_t i
    weights.labels, weights.n_classes, weights.n_shards = labels, n_classes, n_shards
    weights.by_row, weights.by_class = new_longs(arena, n_rows), new_longs(arena, n_classes)
    weights.previous = new_doubles(arena, n_rows)
    weights.shards = <Shard*>allocate(arena, n_shards, sizeof(Shard))
    for i in range(n_shards):
        shard = weights.shards + i
        shard.start, shard.stop = n_rows * i // n_shards, n_rows * (i + 1) // n_shards
        shard.deltas = deltas + shard.start
        shard.by_class = new_longs(arena, n_classes)
    return 0


cdef inline Py_ssize_t update_weights(
    IntegerWeights* weights,
    const double* source,
    double total,
    SpinPool* pool,
    InterruptCheck* interrupt,
) except -1 nogil:
    """Convert the weights that differ from the last round's. Return how many they are."""
    cdef Py_ssize_t i, label, n_deltas = 0
    cdef int power
    frexp(total, &power)
    cdef double scale = ldexp(1, TOTAL_BITS - DRIFT_BITS * <int>floor((power + 2.0) / DRIFT_BITS))
    weights.source, weights.is_rescaled, weights.scale = source, scale != weights.scale, scale
    parallel_for(pool, list_deltas, weights, weights.n_shards, STATIC, interrupt)
    memset(weights.by_class, 0, weights.n_classes * sizeof(int64_t))
    for i in range(weights.n_shards):
        for label in range(weights.n_classes):
            weights.by_class[label] += weights.shards[i].by_class[label]
        n_deltas += weights.shards[i].n_deltas
    return n_deltas


cdef inline Py_ssize_t list_deltas(
    void* context, Py_ssize_t item, Py_ssize_t thread
) noexcept nogil:
    """The task that converts one shard."""
    cdef int32_t rows[COMPARED_ROWS + LANES]
    cdef const IntegerWeights* weights = <IntegerWeights*>context
    cdef Shard* shard = weights.shards + item
    cdef const double* source = weights.source
    cdef const int32_t* labels = weights.labels
    cdef int64_t* by_row = weights.by_row
    cdef int64_t* by_class = shard.by_class
    cdef double* previous = weights.previous
    cdef WeightDelta* deltas = shard.deltas
    cdef Py_ssize_t i, n_rows, row, start = shard.start, stop = shard.stop
    cdef double scale = weights.scale
    cdef int64_t weight
    if weights.is_rescaled:
        memset(previous + start, 0, (stop - start) * sizeof(double))
    while start < stop:
        n_rows = list_differing(source, previous, start, min(start + COMPARED_ROWS, stop), rows)
        for i in range(n_rows):
            row = rows[i]
            # Another thread's scan may have taken the cache line.
            prefetch_to_write(by_row + min(row + COMPARED_ROWS, stop - 1))
            weight = max(<int64_t>(source[row] * scale), 1)
            deltas[i] = WeightDelta(row, labels[row], weight - by_row[row])
            by_class[labels[row]] += weight - by_row[row]
            by_row[row], previous[row] = weight, source[row]
        deltas += n_rows
        start += COMPARED_ROWS
    shard.n_deltas = deltas - shard.deltas
    return stop - shard.start


cdef inline Py_ssize_t list_differing(
    const double* a, const double* b, Py_ssize_t start, Py_ssize_t stop, int32_t* rows
) noexcept nogil:
    """List the rows at which a and b differ, and return their number. Writes a vector past them."""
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
