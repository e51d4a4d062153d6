# Which conditions of the current path each of some rows fails: a bit for each slot of path.pxd.
#
# A pattern has as many 32-bit words as its slots need. Each word is an array over the rows.

from libc.stdint cimport int32_t, uint8_t, uint32_t

from cyboost._kernels.common.arena cimport allocate, new_ints
from cyboost._kernels.common.simd cimport (
    LANES,
    bit_length,
    compress,
    equal,
    ints,
    lane_numbers,
    load_ints,
    mask_to_bits,
    popcount,
    splat_ints,
    store_ints,
)

cdef enum:
    ABOVE = 2  # a place at a split, beside its two sides
    MAX_HASH_BITS = 20
    STRETCH = 32  # patterns that are compared together


cdef struct Patterns:
    Py_ssize_t n_rows
    Py_ssize_t stride  # between words, and between steps
    uint32_t* masks  # by word and row
    uint8_t* fails  # by step and row: a bit for each place where the row fails the step's slot
    uint32_t* distinct  # by word and pattern, as last listed
    int32_t* n_failed  # by pattern
    Py_ssize_t n_distinct
    int32_t* pattern_of  # by row
    int32_t* buckets  # by hash: the last pattern that had it, perhaps in an earlier list
    int hash_bits


cdef inline Py_ssize_t n_words_for(Py_ssize_t n_slots) noexcept nogil:
    return max((n_slots + 31) // 32, 1)


cdef inline Patterns new_patterns(
    list arena, Py_ssize_t n_rows, Py_ssize_t max_depth, Py_ssize_t n_slots
) except *:
    cdef Py_ssize_t size = n_words_for(n_slots) * n_rows
    cdef int hash_bits = min(bit_length(n_rows) + 4, <int>MAX_HASH_BITS)
    return Patterns(
        n_rows=n_rows,
        stride=n_rows,
        masks=<uint32_t*>new_ints(arena, size),
        fails=<uint8_t*>allocate(arena, (max_depth + 1) * n_rows, 1),
        distinct=<uint32_t*>new_ints(arena, size + STRETCH),
        n_failed=new_ints(arena, n_rows),
        n_distinct=0,
        pattern_of=new_ints(arena, n_rows),
        buckets=new_ints(arena, 1 << hash_bits),
        hash_bits=hash_bits,
    )


cdef inline uint8_t note_split(
    Patterns* rows, Py_ssize_t depth, int32_t slot, const int32_t* sides
) noexcept nogil:
    """Record the side that each row takes at a step. Return the places where all rows fail."""
    cdef const uint32_t* masks = rows.masks + slot // 32 * rows.stride
    cdef uint8_t* fails = rows.fails + depth * rows.stride
    cdef uint32_t bit = 1U << slot % 32
    cdef uint8_t everywhere = 0b111, common = everywhere, places
    cdef Py_ssize_t row, n_rows = rows.n_rows
    for row in range(n_rows):
        places = 0b10 - sides[row]  # the other side
        fails[row] = places = everywhere if masks[row] & bit else places
        common &= places
    return common


cdef inline void move_to(
    Patterns* rows, Py_ssize_t depth, int32_t slot, int32_t place
) noexcept nogil:
    """Make the patterns those of one side of a step, or those above it."""
    cdef uint32_t* masks = rows.masks + slot // 32 * rows.stride
    cdef const uint8_t* fails = rows.fails + depth * rows.stride
    cdef uint32_t shift = slot % 32
    cdef Py_ssize_t row, n_rows = rows.n_rows
    for row in range(n_rows):
        masks[row] = masks[row] & ~(1U << shift) | (<uint32_t>fails[row] >> place & 1U) << shift


cdef inline bint lists_all(const Patterns* rows, Py_ssize_t n_slots) noexcept nogil:
    """Whether there are so few patterns that it does not pay to find those that occur.

    On a long path most never do, since a feature that is split on again is failed more often.
    """
    return n_slots < 29 and (1 if n_slots < 8 else 4) << n_slots <= rows.n_rows


cdef inline const int32_t* list_patterns(Patterns* rows, Py_ssize_t n_slots) noexcept nogil:
    """Fill `distinct`, and return each row's place in it.

    Patterns with the same hash may be listed more than once, which only costs time.
    """
    cdef Py_ssize_t pattern
    if lists_all(rows, n_slots):
        rows.n_distinct = 1 << n_slots
        for pattern in range(rows.n_distinct):
            rows.distinct[pattern] = pattern
    elif n_slots <= rows.hash_bits:
        list_by_hash(rows, 1, 1, 0)
    elif n_slots <= 32:
        list_by_hash(rows, 1, 0x9E3779B1U, 32 - rows.hash_bits)
    else:
        list_by_hash(rows, n_words_for(n_slots), 0x9E3779B1U, 32 - rows.hash_bits)
    count_failed(rows, n_slots)
    return <int32_t*>rows.masks if lists_all(rows, n_slots) else rows.pattern_of


cdef inline void list_by_hash(
    Patterns* patterns, Py_ssize_t n_words, uint32_t multiplier, int shift
) noexcept nogil:
    cdef Patterns rows = patterns[0]
    cdef Py_ssize_t row, word, at, n_distinct = 0
    cdef uint32_t key, differences
    cdef int32_t pattern
    for row in range(rows.n_rows):
        key = 0
        for word in range(n_words):
            key = (key + rows.masks[word * rows.stride + row]) * multiplier
        pattern = rows.buckets[key >> shift]
        differences = pattern >= n_distinct
        for word in range(n_words):
            at = word * rows.stride
            differences |= rows.distinct[at + pattern] ^ rows.masks[at + row]
        for word in range(n_words):  # without a branch: it is only kept if it is new
            at = word * rows.stride
            rows.distinct[at + n_distinct] = rows.masks[at + row]
        pattern += (n_distinct - pattern) & -<int32_t>(differences != 0)
        rows.buckets[key >> shift] = pattern
        n_distinct += differences != 0
        rows.pattern_of[row] = pattern
    patterns.n_distinct = n_distinct


cdef inline void count_failed(Patterns* rows, Py_ssize_t n_slots) noexcept nogil:
    cdef Py_ssize_t pattern, word
    for pattern in range(rows.n_distinct):
        rows.n_failed[pattern] = popcount(rows.distinct[pattern])
    for word in range(1, n_words_for(n_slots)):
        for pattern in range(rows.n_distinct):
            rows.n_failed[pattern] += popcount(rows.distinct[word * rows.stride + pattern])


cdef inline Py_ssize_t find_matches(
    const Patterns* rows, const Patterns* others, Py_ssize_t other, Py_ssize_t n_slots,
    int32_t* matches,
) noexcept nogil:
    """List the patterns of `rows` that fail nothing which one pattern of `others` fails."""
    cdef uint32_t passed, subset = 0
    cdef Py_ssize_t at, n_matches
    if lists_all(rows, n_slots):
        passed = ~others.distinct[other] & (rows.n_distinct - 1)
        n_matches = rows.n_distinct >> others.n_failed[other]
        for at in range(n_matches):
            matches[at] = subset
            subset = (subset - passed) & passed
        return n_matches
    if n_slots <= 32:  # for the compiler to drop the loop over words
        return scan_for_matches(rows, others, other, 1, matches)
    return scan_for_matches(rows, others, other, n_words_for(n_slots), matches)


cdef inline Py_ssize_t scan_for_matches(
    const Patterns* rows, const Patterns* others, Py_ssize_t other, Py_ssize_t n_words,
    int32_t* matches,
) noexcept nogil:
    cdef const int32_t* own = <const int32_t*>rows.distinct
    cdef const int32_t* theirs = <const int32_t*>others.distinct + other
    cdef Py_ssize_t first = 0, n_matches = 0, n_distinct = rows.n_distinct, word
    cdef ints clashes, numbers = lane_numbers(), first_word = splat_ints(theirs[0])
    cdef uint32_t found, some
    cdef int i
    # A stretch is read before any of it is written, so that no load waits for a store's address.
    while first < n_distinct:
        found = 0
        for i in range(STRETCH // LANES):
            clashes = load_ints(own + first + i * LANES) & first_word
            for word in range(1, n_words):
                clashes |= load_ints(own + word * rows.stride + first + i * LANES) & splat_ints(
                    theirs[word * others.stride]
                )
            found |= mask_to_bits(equal(clashes, splat_ints(0))) << i * LANES
        first += STRETCH
        if first > n_distinct:
            found &= <uint32_t>-1 >> (first - n_distinct)
        for i in range(STRETCH // LANES):
            some = found >> i * LANES & (1U << LANES) - 1
            store_ints(matches + n_matches, compress(numbers, some))
            n_matches += popcount(some)
            numbers += splat_ints(LANES)
    return n_matches
