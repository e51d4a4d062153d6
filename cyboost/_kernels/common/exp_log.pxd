# The exponential and the logarithm, to a few units in the last place.
#
# Unlike libm's they vectorise, and are the same on every machine.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline double exp_negative(double x) noexcept nogil:
    """exp(-x) for x >= 0. Beyond 700 it falls no further."""
    cdef double magic = 6755399441055744.0  # 1.5 * 2**52: adding it rounds to a whole number
    cdef double shifted, halvings, r, r2, r4, power
    cdef uint64_t pattern
    x = min(x, 700.0)
    shifted = x * 1.4426950408889634 + magic
    halvings = shifted - magic
    r = (halvings * 0.6931471803691238 - x) + halvings * 1.9082149292705877e-10  # ln 2 in two parts
    memcpy(&pattern, &shifted, 8)
    pattern = (1023 - pattern) << 52
    memcpy(&power, &pattern, 8)
    r2 = r * r
    r4 = r2 * r2
    return power * (1 + (r + r2 * (1 / 2.0 + r * (1 / 6.0)) + r4 * (
        (1 / 24.0 + r * (1 / 120.0)) + r2 * (1 / 720.0 + r * (1 / 5040.0)) + r4 * (
            (1 / 40320.0 + r * (1 / 362880.0)) + r2 * (1 / 3628800.0 + r * (1 / 39916800.0))
            + r4 * (1 / 479001600.0)
        )
    )))


cdef inline double log_one_plus(double x) noexcept nogil:
    """log(1 + x) for finite x >= 0.

    With 1 + x = 2**k * (1 + f), it is k ln 2 + 2 atanh(f / (2 + f)). As 1 + f lies within a factor
    of sqrt(2) from 1, the terms of that series fall by a factor of 34 or more.
    """
    cdef double scaled = (1 + x) * 1.4142135623730951, doublings, inverse, f, s, s2, s4, s8
    cdef uint64_t exponent, pattern
    memcpy(&exponent, &scaled, 8)
    exponent >>= 52
    pattern = exponent | (<uint64_t>1075 << 52)  # the double 2**52 + exponent
    memcpy(&doublings, &pattern, 8)
    doublings -= 4503599627370496.0 + 1023
    pattern = (2046 - exponent) << 52
    memcpy(&inverse, &pattern, 8)
    f = x * inverse + (inverse - 1)  # which is x itself if that is small
    s = f / (2 + f)
    s2 = s * s
    s4 = s2 * s2
    s8 = s4 * s4
    return doublings * 0.6931471805599453 + s * (2 + s2 * (
        (2 / 3.0 + s2 * (2 / 5.0)) + s4 * (2 / 7.0 + s2 * (2 / 9.0)) + s8 * (
            (2 / 11.0 + s2 * (2 / 13.0)) + s4 * (2 / 15.0 + s2 * (2 / 17.0)) + s8 * (2 / 19.0)
        )
    ))
