"""What the processor can run."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define CYBOOST_HAS_AVX2 __builtin_cpu_supports("avx2")
    #else
    #define CYBOOST_HAS_AVX2 0
    #endif
    """
    bint CYBOOST_HAS_AVX2


def has_avx2():
    return CYBOOST_HAS_AVX2
