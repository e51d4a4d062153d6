# The vector types of simd.h. Cython takes them for numbers, so +, -, *, /, &, | and ^ work.
# simd.h explains those operations that are not self-evident, and tests/kernels/test_simd.py holds
# each to a definition on scalars.

from libc.stdint cimport int8_t, int32_t, uint64_t


cdef extern from "simd.h" nogil:
    enum:
        LANES  # floats or ints in a vector
        DOUBLE_LANES  # doubles in a vector
        OCTET_LANES  # bytes in a vector

    ctypedef float floats
    ctypedef double doubles
    ctypedef int ints
    ctypedef int octets

    void prefetch(const void* address)
    int trailing_zeros(unsigned int bits)
    int popcount(unsigned int bits)
    int bit_length(unsigned int bits)
    int32_t int_lane "lane"(ints vector, int i)
    double double_lane "lane"(doubles vector, int i)

    # Memory, which need not be aligned:
    floats load_floats(const float* source)
    doubles load_doubles(const double* source)
    doubles load_as_doubles(const float* source)
    ints load_ints(const int32_t* source)
    ints gather_ints(const int32_t* source, const int32_t* at)
    int32_t load_unaligned(const void* source)
    ints gather_unaligned(const void* source, const int32_t* at, Py_ssize_t step)
    doubles gather_doubles(const double* source, const int32_t* at, Py_ssize_t step)
    ints gather_pairs(const int32_t* source, const int32_t* at)
    doubles load_bit_fields(const uint64_t* source, int shift, uint64_t mask)
    doubles doubles_up_to(const double* values, const int32_t* keys, int32_t limit)
    void store_floats(float* target, floats vector)
    void store_doubles(double* target, doubles vector)
    void store_ints(int32_t* target, ints vector)
    floats splat_floats(float value)
    doubles splat_doubles(double value)
    ints splat_ints(int32_t value)

    # Conversions and shuffles:
    floats to_floats(ints vector)
    ints truncate_floats(floats vector)
    ints to_ints(doubles low, doubles high)
    doubles low_doubles(ints vector)
    doubles high_doubles(ints vector)
    ints permute(ints vector, ints at)
    ints compress(ints vector, unsigned int bits)
    ints even_lanes(ints first, ints second)
    ints odd_lanes(ints first, ints second)
    ints first_halves(ints a, ints b)
    ints second_halves(ints a, ints b)
    ints pair_places()

    # Masks, with all bits set in the lanes where a comparison holds:
    ints greater(ints a, ints b)
    ints equal(ints a, ints b)
    ints greater_equal(floats a, floats b)
    ints greater_equal_doubles(doubles a, doubles b)
    unsigned int mask_to_bits(ints mask)  # the lanes' signs
    ints lanes_below(Py_ssize_t n)
    ints bits_to_mask(unsigned int bits)
    int count_up_to(const double* values, double limit)
    unsigned int differing_bits(const double* a, const double* b)
    ints select_ints(ints mask, ints yes, ints no)
    doubles keep_low(doubles vector, ints mask)
    doubles keep_high(doubles vector, ints mask)
    doubles splice_doubles(doubles first, Py_ssize_t n, doubles rest)
    floats select_floats(ints mask, floats yes, floats no)

    # Arithmetic. Right shifts are logical.
    ints shift_right(ints vector, ints by)
    ints shift_left(ints vector, ints by)
    ints lane_numbers()
    ints abs_ints(ints vector)
    floats abs_floats(floats vector)
    floats sqrt_floats(floats vector)
    floats max_floats(floats a, floats b)
    floats min_floats(floats a, floats b)
    doubles max_doubles(doubles a, doubles b)
    doubles min_doubles(doubles a, doubles b)
    ints max_ints(ints a, ints b)
    ints min_ints(ints a, ints b)
    ints min_unsigned(ints a, ints b)

    # All lanes in one:
    double reduce_sum_doubles(doubles vector)
    double reduce_max_doubles(doubles vector)
    float reduce_max_floats(floats vector)
    int32_t reduce_max_ints(ints vector)
    int32_t reduce_min_unsigned(ints vector)
    int32_t reduce_sum_ints(ints vector)

    # Signed bytes:
    octets load_octets(const int8_t* source)
    void store_octets(int8_t* target, octets vector)
    octets repeat_octets(int32_t four)
    octets greater_octets(octets a, octets b)
    octets equal_octets(octets a, octets b)
    octets select_octets(octets mask, octets yes, octets no)
    octets narrow_to_octets(ints a, ints b, ints c, ints d)
