/* One vector register of numbers. Arithmetic uses C's operators.
 * A mask has all bits set in the lanes where a comparison holds.
 *
 * The operations in this file are the same for every processor. The header of an instruction set,
 * in simd/, gives LANES, the orders of lanes for SHUFFLE, and these:
 *
 *   mask_to_bits, bits_to_mask   between the lanes' signs and the low bits of an integer
 *   popcount                     the number of set bits
 *   count_up_to                  how many of a vector of doubles are at most the limit
 *   select_ints, select_octets   take a true mask: AVX2 reads its signs, and the others every bit
 *   permute                      lane i is lane at[i] modulo LANES
 *   compress                     the lanes whose bit is set, moved to the front; bits < 1 << LANES
 *   first_halves, second_halves  of LANES int64s, in two vectors; lane i is of pair_places()[i]
 *   max_*, min_*                 a > b ? a : b and a < b ? a : b, so b for NaN and for two zeros
 *   abs_ints, sqrt_floats, reduce_max_ints, reduce_min_unsigned, reduce_sum_ints
 *   to_ints                      truncates two vectors of doubles; what does not fit is INT32_MIN
 *                                in AVX2 and NEON, and undefined in portable C
 *   low_doubles, high_doubles    convert half a vector of integers
 *   to_doubles                   converts integers below 2 ** 52
 *   narrow_to_octets             four vectors of integers, in order, each clipped to a signed byte
 */
#ifndef CYBOOST_SIMD_H
#define CYBOOST_SIMD_H

#if defined(__AVX2__)
#include "simd/avx2.h"
#elif defined(__aarch64__) && defined(__ARM_NEON)
#include "simd/neon.h"
#else
#include "simd/portable.h"
#endif

#define prefetch __builtin_prefetch
#define trailing_zeros __builtin_ctz
INLINE int bit_length(unsigned bits) { return bits ? 32 - __builtin_clz(bits) : 0; }
#define lane(vector, i) ((vector)[i])

INLINE floats to_floats(ints v) { return __builtin_convertvector(v, floats); }
INLINE ints truncate_floats(floats v) { return __builtin_convertvector(v, ints); }
INLINE doubles load_as_doubles(const float *from) {
    doubles out;
    for (int i = 0; i < DOUBLE_LANES; i++) out[i] = from[i];
    return out;
}
/* Each double has two lanes of the mask. */
INLINE ints greater_equal_doubles(doubles a, doubles b) { return (ints)(a >= b); }
INLINE ints greater(ints a, ints b) { return a > b; }
INLINE ints equal(ints a, ints b) { return a == b; }
INLINE ints greater_equal(floats a, floats b) { return a >= b; }
INLINE ints shift_right(ints v, ints by) { return (ints)((uints)v >> (uints)by); }
INLINE ints shift_left(ints v, ints by) { return v << by; }
INLINE ints lanes_below(int64_t n) { return lane_numbers() < (int32_t)(n < LANES ? n : LANES); }
INLINE floats select_floats(ints mask, floats yes, floats no) {
    return (floats)select_ints(mask, (ints)yes, (ints)no);
}
INLINE floats abs_floats(floats v) { return (floats)((ints)v & INT32_MAX); }
INLINE ints gather_ints(const int32_t *from, const int32_t *at) { EACH_LANE(ints, from[at[i]]); }
INLINE int32_t load_unaligned(const void *from) { int32_t v; memcpy(&v, from, sizeof v); return v; }
/* The same, where a step is so many bytes. */
INLINE ints gather_unaligned(const void *from, const int32_t *at, int64_t step) {
    EACH_LANE(ints, load_unaligned((const char *)from + at[i] * step));
}
INLINE doubles gather_doubles(const double *from, const int32_t *at, int64_t step) {
    doubles out;
    for (int i = 0; i < DOUBLE_LANES; i++) out[i] = from[at[i] * step];
    return out;
}
/* Half a vector's lanes of indices, each naming two neighbouring integers. */
INLINE ints gather_pairs(const int32_t *from, const int32_t *at) {
    longs out = {0};
    for (int i = 0; i < DOUBLE_LANES; i++) {
        int64_t pair;
        memcpy(&pair, from + 2 * (size_t)at[i], sizeof pair);
        out[i] = pair;
    }
    return (ints)out;
}

/* A bit field of each of DOUBLE_LANES words. It must be below 2 ** 52, to fit a mantissa. */
INLINE doubles load_bit_fields(const uint64_t *from, int shift, uint64_t mask) {
    ulongs words;
    memcpy(&words, from, sizeof words);
    return to_doubles(words >> shift & mask);
}

/* The values whose key, taken as unsigned, is at most the limit; zero for the others. */
INLINE doubles doubles_up_to(const double *values, const int32_t *keys, int32_t limit) {
    half_ints k;
    memcpy(&k, keys, sizeof k);
    half_ints above = (k ^ INT32_MIN) > (limit ^ INT32_MIN);
    return (doubles)((longs)load_doubles(values) & ~__builtin_convertvector(above, longs));
}

INLINE ints even_lanes(ints a, ints b) { return SHUFFLE(a, b, EVEN_LANES); }
INLINE ints odd_lanes(ints a, ints b) { return SHUFFLE(a, b, ODD_LANES); }

/* A bit for each of LANES doubles that differs between the two arrays. */
INLINE unsigned differing_bits(const double *a, const double *b) {
    longs low = load_doubles(a) != load_doubles(b);
    longs high = load_doubles(a + DOUBLE_LANES) != load_doubles(b + DOUBLE_LANES);
    return mask_to_bits(even_lanes((ints)low, (ints)high));
}

/* The first n lanes of one vector, and the rest of the other. */
INLINE doubles splice_doubles(doubles first, int64_t n, doubles rest) {
    static const int64_t masks[] = {-1, -1, -1, -1, 0, 0, 0, 0};
    ints mask = load_ints((const int32_t *)(masks + 4 - (n < 0 ? 0 : n < 4 ? n : 4)));
    return (doubles)select_ints(mask, (ints)first, (ints)rest);
}

/* Zeros, where the low or the high half of a mask has them. */
INLINE doubles keep_low(doubles v, ints m) { return (doubles)((ints)v & SHUFFLE(m, m, LOW_TWICE)); }
INLINE doubles keep_high(doubles v, ints m) {
    return (doubles)((ints)v & SHUFFLE(m, m, HIGH_TWICE));
}

/* A vector of signed bytes. */
INLINE octets load_octets(const int8_t *from) { return (octets)load_ints((const int32_t *)from); }
INLINE void store_octets(int8_t *to, octets v) { memcpy(to, &v, sizeof v); }
INLINE octets repeat_octets(int32_t four) { return (octets)splat_ints(four); }
INLINE octets greater_octets(octets a, octets b) { return a > b; }
INLINE octets equal_octets(octets a, octets b) { return a == b; }

/* All lanes in one. */
FOLD(reduce_max_floats, floats, float, max_floats)

/* Neighbours first, so that two narrow vectors add up as one wide one does. */
INLINE double reduce_sum_doubles(doubles v) {
    if (DOUBLE_LANES == 2) return v[0] + v[1];
    return (v[0] + v[1]) + (v[DOUBLE_LANES - 2] + v[DOUBLE_LANES - 1]);
}
INLINE double reduce_max_doubles(doubles v) {
    if (LANES > 4) v = max_doubles(v, (doubles)SHUFFLE((ints)v, (ints)v, FAR_LANES));
    return max_doubles(v, (doubles)SHUFFLE((ints)v, (ints)v, NEAR_LANES))[0];
}

#endif
