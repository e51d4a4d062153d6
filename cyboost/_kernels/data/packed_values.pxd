# The values of X in float32, packed row by row for random thresholds, which need no ranks.
#
# The layout is that of packed_ranks.pxd. A column of small whole numbers has a field just wide
# enough for them, and any other has the 32 bits of its floats. Equal values have equal bits.

from libc.stdint cimport int32_t

from cyboost._kernels.common.simd cimport floats, ints

cdef enum:
    MAX_SMALL_INTEGER = (1 << 23) - 1
    # The bits of the float 2 ** 23, whose mantissa counts ones. It is minus a narrow field's bias.
    INTEGER_BASE = 0x4B000000


cdef inline floats to_values(ints read, ints biases) noexcept nogil:
    """Return the values of fields that were read as if they were ranks."""
    return <floats>read - <floats>(-biases)
