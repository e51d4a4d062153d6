"""The Mersenne Twister, giving the numbers of NumPy's RandomState in a fraction of its time.

Small trees and boosting rounds cost little more than their random numbers. NumPy makes those one
call at a time; here all 624 of a refill are made at once, in loops that vectorise.
"""

from libc.stdint cimport int32_t, uint32_t

from cyboost._kernels.common.simd cimport bit_length

import numpy as np

cdef enum:
    SIZE = 624
    LAG = 397


cdef inline uint32_t twist(uint32_t word, uint32_t following, uint32_t lagged) noexcept nogil:
    cdef uint32_t joined = (word & 0x80000000U) | (following & 0x7FFFFFFFU)
    return lagged ^ (joined >> 1) ^ (-(joined & 1U) & 0x9908B0DFU)


cdef inline uint32_t temper(uint32_t word) noexcept nogil:
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680U
    word ^= (word << 15) & 0xEFC60000U
    return word ^ (word >> 18)


cdef inline uint32_t mask_for(uint32_t limit) noexcept nogil:
    return (1U << bit_length(limit - 1)) - 1U


cdef class Twister:
    """Gives the numbers of `RandomState(seed)`."""

    cdef uint32_t words[SIZE]
    cdef uint32_t outputs[SIZE]
    cdef Py_ssize_t at

    def __init__(self, uint32_t seed):
        cdef uint32_t i
        for i in range(SIZE):
            self.words[i] = seed
            seed = 1812433253U * (seed ^ (seed >> 30)) + i + 1U
        self.at = SIZE

    cdef inline void temper_all(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(SIZE):
            self.outputs[i] = temper(self.words[i])

    cdef void refill(self) noexcept nogil:
        cdef uint32_t* words = self.words
        cdef Py_ssize_t i
        for i in range(SIZE - LAG):
            words[i] = twist(words[i], words[i + 1], words[i + LAG])
        for i in range(SIZE - LAG, SIZE - 1):
            words[i] = twist(words[i], words[i + 1], words[i + LAG - SIZE])
        words[SIZE - 1] = twist(words[SIZE - 1], words[0], words[LAG - 1])
        self.temper_all()
        self.at = 0

    cdef inline uint32_t next_word(self) noexcept nogil:
        if self.at == SIZE:
            self.refill()
        self.at += 1
        return self.outputs[self.at - 1]

    def integer(self, uint32_t limit):
        """Return `randint(limit)`, for a limit from 2 to 2**31."""
        cdef uint32_t value = limit
        while value >= limit:
            value = self.next_word() & mask_for(limit)
        return value

    def count_integers(self, Py_ssize_t n, double[::1] counts not None):
        """Add to each count how often `randint(len(counts), size=n)` gives its index."""
        cdef uint32_t kept[SIZE]
        cdef uint32_t limit = counts.shape[0], mask = mask_for(limit)
        cdef Py_ssize_t i, n_words, n_kept
        with nogil:
            while n:
                if self.at == SIZE:
                    self.refill()
                n_words, n_kept = min(n, SIZE - self.at), 0
                for i in range(self.at, self.at + n_words):
                    kept[n_kept] = self.outputs[i] & mask
                    n_kept += (self.outputs[i] & mask) < limit
                for i in range(n_kept):
                    counts[kept[i]] += 1
                self.at += n_words
                n -= n_kept

    def uniforms(self, Py_ssize_t n):
        """Return `random_sample(n)`."""
        array = np.empty(n)
        cdef double[::1] out = array
        cdef Py_ssize_t i, n_pairs, start = 0
        cdef const uint32_t* words
        cdef uint32_t high
        with nogil:
            while start < n:
                words, n_pairs = &self.outputs[0] + self.at, min(n - start, (SIZE - self.at) // 2)
                for i in range(n_pairs):
                    out[start + i] = to_uniform(words[2 * i], words[2 * i + 1])
                self.at += 2 * n_pairs
                start += n_pairs
                if start < n:  # this pair lies across a refill, or just after it
                    high = self.next_word()
                    out[start] = to_uniform(high, self.next_word())
                    start += 1
        return array


cdef inline double to_uniform(uint32_t high, uint32_t low) noexcept nogil:
    return (<int32_t>(high >> 5) * 67108864.0 + <int32_t>(low >> 6)) * (1 / 9007199254740992.0)
