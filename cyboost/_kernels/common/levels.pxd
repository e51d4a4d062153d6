# Splits on a nominal feature, whose value in X is the code of a level, or NaN for an unknown one.
#
# `Node.table` says how a split reads its value. _model/level_tables.py describes the ways.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from cyboost._kernels.common.arena cimport address_of
from cyboost._kernels.common.node cimport BY_HASH, BY_SET, BY_VALUE, Node, goes_left

cdef enum:
    MAX_SET_LEVELS = 53  # the bits of an integer that a threshold can hold
    NO_SCORE = -1
    NO_CODE = 1 << 30  # above all codes


cdef struct LevelTables:
    const int32_t* scores
    const int64_t* starts  # table t is scores[starts[t - 1]:starts[t]]


cdef inline LevelTables view_level_tables(object tables) except *:
    """The view is valid for as long as the caller holds the tables."""
    return LevelTables(<int32_t*>address_of(tables.scores), <int64_t*>address_of(tables.starts))


cdef inline int32_t code_of(double value, int32_t n_levels) noexcept nogil:
    """The value as one of so many codes, or else that number."""
    return <int32_t>value if 0 <= value < n_levels else n_levels


cdef inline uint64_t left_bits(double threshold, bint missing_left) noexcept nogil:
    """A bit for each code that a split by a set sends left. The higher bits stand for the rest."""
    return <uint64_t><int64_t>threshold | -<uint64_t>(missing_left != 0) << MAX_SET_LEVELS


cdef inline bint set_goes_left(int32_t code, double threshold, bint missing_left) noexcept nogil:
    return left_bits(threshold, missing_left) >> min(code, <int32_t>MAX_SET_LEVELS) & 1


cdef inline bint score_goes_left(
    const int32_t* scores, int32_t n_levels, int32_t code, double threshold, bint missing_left
) noexcept nogil:
    cdef int32_t score = scores[code] if code < n_levels else NO_SCORE
    return (missing_left & (score < 0)) | ((score >= 0) & (score <= threshold))


cdef inline bint hash_goes_left(int32_t code, double seed, bint missing_left) noexcept nogil:
    """The low bit of Wellons' lowbias32, by which scikit-learn's extra trees divide levels."""
    cdef uint32_t bits = <uint32_t>seed ^ <uint32_t>code
    bits = (bits ^ bits >> 16) * 0x7FEB352DU
    bits = (bits ^ bits >> 15) * 0x846CA68BU
    return missing_left if code == NO_CODE else (bits ^ bits >> 16) & 1


cdef inline bint sends_left(
    const Node* node, const LevelTables* tables, double value
) noexcept nogil:
    """The rule of any split, given the row's value of its feature."""
    if node.table == BY_VALUE:
        return goes_left(value, node.threshold, node.missing_left)
    if node.table == BY_SET:
        return set_goes_left(code_of(value, NO_CODE), node.threshold, node.missing_left)
    if node.table == BY_HASH:
        return hash_goes_left(code_of(value, NO_CODE), node.threshold, node.missing_left)
    cdef int64_t start = tables.starts[node.table - 1]
    cdef int32_t n_levels = tables.starts[node.table] - start
    return score_goes_left(
        tables.scores + start, n_levels, code_of(value, n_levels), node.threshold, node.missing_left
    )
