"""What the processor can run, and how the compiler made it round.

It asks CPUID itself: `__builtin_cpu_supports` needs a runtime that clang-cl does not link.
"""

cdef extern from *:
    """
    #if defined(__x86_64__) && !defined(CYBOOST_NO_AVX2)
    #include <cpuid.h>
    static int cyboost_has_avx2(void) {
        unsigned a, b, c, d;
        if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE) || !(c & bit_AVX)) return 0;
        __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
        if ((a & 6) != 6) return 0; /* the operating system does not save the wide registers */
        return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_AVX2);
    }
    #else
    static int cyboost_has_avx2(void) { return 0; }
    #endif
    """
    bint cyboost_has_avx2()


def has_avx2():
    return cyboost_has_avx2()


def multiply_add(double a, double b, double c):
    """a * b + c, under the same compiler flags as every kernel."""
    return a * b + c
