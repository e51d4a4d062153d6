/* The operations of simd.h in AVX2. */

#include <immintrin.h>

#define LANES 8
#include "types.h"

#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15
#define LOW_TWICE 0, 0, 1, 1, 2, 2, 3, 3
#define HIGH_TWICE 4, 4, 5, 5, 6, 6, 7, 7
#define FAR_LANES 4, 5, 6, 7, 0, 1, 2, 3
#define NEAR_LANES 2, 3, 0, 1, 6, 7, 4, 5
#define NEXT_LANES 1, 0, 3, 2, 5, 4, 7, 6

/* AVX2 shuffles cheaply only within 128 bits. */
#define HALVES(a, b, order) (ints)_mm256_shuffle_ps((__m256)a, (__m256)b, order)
INLINE ints first_halves(ints a, ints b) { return HALVES(a, b, 0x88); }
INLINE ints second_halves(ints a, ints b) { return HALVES(a, b, 0xDD); }
INLINE ints pair_places(void) { return (ints){0, 1, 4, 5, 2, 3, 6, 7}; }

INLINE unsigned mask_to_bits(ints mask) { return _mm256_movemask_ps((__m256)mask); }
INLINE ints select_ints(ints mask, ints yes, ints no) {
    return (ints)_mm256_blendv_ps((__m256)no, (__m256)yes, (__m256)mask);
}
INLINE octets select_octets(octets mask, octets yes, octets no) {
    return (octets)_mm256_blendv_epi8((__m256i)no, (__m256i)yes, (__m256i)mask);
}
INLINE ints permute(ints v, ints at) {
    return (ints)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)at);
}

INLINE floats max_floats(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE floats min_floats(floats a, floats b) { return _mm256_min_ps(a, b); }
INLINE floats sqrt_floats(floats v) { return _mm256_sqrt_ps(v); }
INLINE doubles max_doubles(doubles a, doubles b) { return _mm256_max_pd(a, b); }
INLINE ints max_ints(ints a, ints b) { return (ints)_mm256_max_epi32((__m256i)a, (__m256i)b); }
INLINE ints min_ints(ints a, ints b) { return (ints)_mm256_min_epi32((__m256i)a, (__m256i)b); }
INLINE ints min_unsigned(ints a, ints b) { return (ints)_mm256_min_epu32((__m256i)a, (__m256i)b); }

INLINE ints to_ints(doubles low, doubles high) {
    return (ints)_mm256_set_m128i(_mm256_cvttpd_epi32(high), _mm256_cvttpd_epi32(low));
}
INLINE doubles low_doubles(ints v) {
    return _mm256_cvtepi32_pd(_mm256_castsi256_si128((__m256i)v));
}
INLINE doubles high_doubles(ints v) {
    return _mm256_cvtepi32_pd(_mm256_extracti128_si256((__m256i)v, 1));
}
INLINE octets narrow_to_octets(ints a, ints b, ints c, ints d) {
    __m256i first = _mm256_packs_epi32((__m256i)a, (__m256i)b);
    __m256i second = _mm256_packs_epi32((__m256i)c, (__m256i)d);
    return (octets)permute((ints)_mm256_packs_epi16(first, second), (ints){0, 4, 1, 5, 2, 6, 3, 7});
}

#include "composed.h"
