/* One vector register of numbers, as GCC and Clang spell it. Arithmetic uses C's operators.
 * A mask has all bits set in the lanes where a comparison holds. */
#ifndef CYBOOST_SIMD_H
#define CYBOOST_SIMD_H

#include <stdint.h>
#include <string.h>

#if defined(__AVX2__)
#include <immintrin.h>
#define LANES 8
#define NATIVE(name) _mm256_##name
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15
#else
#define LANES 4
#define EVEN_LANES 0, 2, 4, 6
#define ODD_LANES 1, 3, 5, 7
#endif

#define DOUBLE_LANES (LANES / 2)

/* Lane masks are kept in bytes, and the tables and shuffles below are written out for these two. */
_Static_assert(LANES == 4 || LANES == 8, "a vector has four or eight lanes");
#if defined(__BYTE_ORDER__)
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "bit fields and cells assume it");
#endif

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef double doubles __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t uints __attribute__((vector_size(4 * LANES)));
typedef int32_t half_ints __attribute__((vector_size(2 * LANES)));
typedef int64_t longs __attribute__((vector_size(4 * LANES)));
typedef uint64_t ulongs __attribute__((vector_size(4 * LANES)));

#define INLINE static inline __attribute__((always_inline))
#define EACH_LANE(type, expression) \
    type out; \
    for (int i = 0; i < LANES; i++) out[i] = (expression); \
    return out

#define prefetch __builtin_prefetch
#define trailing_zeros __builtin_ctz
#define popcount __builtin_popcount
INLINE int bit_length(unsigned bits) { return bits ? 32 - __builtin_clz(bits) : 0; }
#define lane(vector, i) ((vector)[i])

#define MOVES(type, item) \
    INLINE type load_##type(const item *from) { type v; memcpy(&v, from, sizeof v); return v; } \
    INLINE void store_##type(item *to, type v) { memcpy(to, &v, sizeof v); } \
    INLINE type splat_##type(item value) { return value - (type){0}; }
MOVES(floats, float)
MOVES(doubles, double)
MOVES(ints, int32_t)

INLINE floats to_floats(ints v) { return __builtin_convertvector(v, floats); }
INLINE ints greater(ints a, ints b) { return a > b; }
INLINE ints equal(ints a, ints b) { return a == b; }
INLINE ints greater_equal(floats a, floats b) { return a >= b; }
INLINE ints shift_right(ints v, ints by) { return (ints)((uints)v >> (uints)by); }
INLINE ints shift_left(ints v, ints by) { return v << by; }
INLINE ints lane_numbers(void) { EACH_LANE(ints, i); }
INLINE ints bits_to_mask(unsigned bits) {
    return (splat_ints(bits) & (splat_ints(1) << lane_numbers())) > 0;
}
INLINE ints lanes_below(int64_t n) { return lane_numbers() < (int32_t)(n < LANES ? n : LANES); }
INLINE ints select_ints(ints mask, ints yes, ints no) {
#if defined(NATIVE)
    return (ints)NATIVE(blendv_ps)((__m256)no, (__m256)yes, (__m256)mask);
#else
    return (mask & yes) | (~mask & no);
#endif
}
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
    return (doubles)((words >> shift & mask) | (ulongs)splat_doubles(0x1p52)) - 0x1p52;
}

/* The values whose key, taken as unsigned, is at most the limit; zero for the others. */
INLINE doubles doubles_up_to(const double *values, const int32_t *keys, int32_t limit) {
    half_ints k;
    memcpy(&k, keys, sizeof k);
    half_ints above = (k ^ INT32_MIN) > (limit ^ INT32_MIN);
    return (doubles)((longs)load_doubles(values) & ~__builtin_convertvector(above, longs));
}

#if defined(__clang__)
#define SHUFFLE(a, b, order) __builtin_shufflevector(a, b, order)
#else
#define SHUFFLE(a, b, order) __builtin_shuffle(a, b, (ints){order})
#endif
INLINE ints even_lanes(ints a, ints b) { return SHUFFLE(a, b, EVEN_LANES); }
INLINE ints odd_lanes(ints a, ints b) { return SHUFFLE(a, b, ODD_LANES); }

/* The first or second halves of LANES int64s, in two vectors. AVX2 shuffles cheaply only within
 * 128 bits, so lane i comes from the int64 at pair_places()[i]. */
#if defined(NATIVE)
#define HALVES(a, b, order) (ints)NATIVE(shuffle_ps)((__m256)a, (__m256)b, order)
INLINE ints first_halves(ints a, ints b) { return HALVES(a, b, 0x88); }
INLINE ints second_halves(ints a, ints b) { return HALVES(a, b, 0xDD); }
INLINE ints pair_places(void) { return (ints){0, 1, 4, 5, 2, 3, 6, 7}; }
#else
#define first_halves even_lanes
#define second_halves odd_lanes
#define pair_places lane_numbers
#endif

#if defined(NATIVE)
INLINE floats max_floats(floats a, floats b) { return NATIVE(max_ps)(a, b); }
INLINE floats min_floats(floats a, floats b) { return NATIVE(min_ps)(a, b); }
INLINE floats sqrt_floats(floats v) { return NATIVE(sqrt_ps)(v); }
INLINE doubles max_doubles(doubles a, doubles b) { return NATIVE(max_pd)(a, b); }
INLINE ints max_ints(ints a, ints b) { return (ints)NATIVE(max_epi32)((__m256i)a, (__m256i)b); }
INLINE ints min_ints(ints a, ints b) { return (ints)NATIVE(min_epi32)((__m256i)a, (__m256i)b); }
INLINE ints min_unsigned(ints a, ints b) { return (ints)NATIVE(min_epu32)((__m256i)a, (__m256i)b); }
INLINE unsigned mask_to_bits(ints mask) { return NATIVE(movemask_ps)((__m256)mask); }
#else
INLINE floats max_floats(floats a, floats b) { return select_floats(a > b, a, b); }
INLINE floats min_floats(floats a, floats b) { return select_floats(a < b, a, b); }
INLINE floats sqrt_floats(floats v) { EACH_LANE(floats, __builtin_sqrtf(v[i])); }
INLINE doubles max_doubles(doubles a, doubles b) {
    return (doubles)select_ints((ints)(a > b), (ints)a, (ints)b);
}
INLINE ints max_ints(ints a, ints b) { return select_ints(a > b, a, b); }
INLINE ints min_ints(ints a, ints b) { return select_ints(a < b, a, b); }
INLINE ints min_unsigned(ints a, ints b) { return select_ints((uints)a < (uints)b, a, b); }
INLINE unsigned mask_to_bits(ints mask) {
    ints bits = (mask < 0) & (ints){1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
}
#endif

INLINE ints abs_ints(ints v) { return max_ints(v, -v); }
INLINE doubles min_doubles(doubles a, doubles b) { return -max_doubles(-a, -b); }

#if defined(NATIVE)
INLINE ints permute(ints v, ints at) {
    return (ints)NATIVE(permutevar8x32_epi32)((__m256i)v, (__m256i)at);
}
#else
INLINE ints permute(ints v, ints at) { EACH_LANE(ints, v[at[i] & (LANES - 1)]); }
#endif

/* How many of a vector of doubles are at most the limit. */
INLINE int count_up_to(const double *values, double limit) {
    return popcount(mask_to_bits((ints)(load_doubles(values) <= limit))) / 2;
}

/* A bit for each of LANES doubles that differs between the two arrays. */
INLINE unsigned differing_bits(const double *a, const double *b) {
    longs low = load_doubles(a) != load_doubles(b);
    longs high = load_doubles(a + DOUBLE_LANES) != load_doubles(b + DOUBLE_LANES);
    return mask_to_bits(even_lanes((ints)low, (ints)high));
}

/* The lanes whose bit is set, moved to the front. Each table entry lists them, four bits each. */
#define PUSH(m, i, rest) ((rest) * (1 + 15 * ((m) >> i & 1)) + i * ((m) >> i & 1))
#define HIGH_BITS(m) PUSH(m, 4, PUSH(m, 5, PUSH(m, 6, PUSH(m, 7, 0))))
#define SET_BITS(m) PUSH(m, 0, PUSH(m, 1, PUSH(m, 2, PUSH(m, 3, HIGH_BITS(m)))))
#define FOUR(m) SET_BITS(m), SET_BITS(m + 1), SET_BITS(m + 2), SET_BITS(m + 3)
#define SIXTEEN(m) FOUR(m), FOUR(m + 4), FOUR(m + 8), FOUR(m + 12)
#define SIXTY_FOUR(m) SIXTEEN(m), SIXTEEN(m + 16), SIXTEEN(m + 32), SIXTEEN(m + 48)
INLINE ints compress(ints v, unsigned bits) {
    static const int32_t lanes[] = {
        SIXTY_FOUR(0), SIXTY_FOUR(64), SIXTY_FOUR(128), SIXTY_FOUR(192),
    };
    return permute(v, splat_ints(lanes[bits]) >> (4 * lane_numbers()));
}

/* The first n lanes of one vector, and the rest of the other. */
INLINE doubles splice_doubles(doubles first, int64_t n, doubles rest) {
    static const int64_t masks[] = {-1, -1, -1, -1, 0, 0, 0, 0};
    ints mask = load_ints((const int32_t *)(masks + 4 - (n < 0 ? 0 : n < 4 ? n : 4)));
    return (doubles)select_ints(mask, (ints)first, (ints)rest);
}

/* Zeros, where the low or the high half of a mask has them. */
#if defined(NATIVE)
#define LOW_TWICE 0, 0, 1, 1, 2, 2, 3, 3
#define HIGH_TWICE 4, 4, 5, 5, 6, 6, 7, 7
#else
#define LOW_TWICE 0, 0, 1, 1
#define HIGH_TWICE 2, 2, 3, 3
#endif
INLINE doubles keep_low(doubles v, ints m) { return (doubles)((ints)v & SHUFFLE(m, m, LOW_TWICE)); }
INLINE doubles keep_high(doubles v, ints m) {
    return (doubles)((ints)v & SHUFFLE(m, m, HIGH_TWICE));
}

/* Between one vector of integers and two of doubles. */
#if defined(NATIVE)
INLINE ints to_ints(doubles low, doubles high) {
    return (ints)NATIVE(set_m128i)(NATIVE(cvttpd_epi32)(high), NATIVE(cvttpd_epi32)(low));
}
INLINE doubles low_doubles(ints v) {
    return NATIVE(cvtepi32_pd)(NATIVE(castsi256_si128)((__m256i)v));
}
INLINE doubles high_doubles(ints v) {
    return NATIVE(cvtepi32_pd)(NATIVE(extracti128_si256)((__m256i)v, 1));
}
#else
INLINE ints to_ints(doubles low, doubles high) { return (ints){low[0], low[1], high[0], high[1]}; }
INLINE doubles low_doubles(ints v) { return (doubles){v[0], v[1]}; }
INLINE doubles high_doubles(ints v) { return (doubles){v[2], v[3]}; }
#endif

/* A vector of signed bytes. */
#define OCTET_LANES (4 * LANES)
typedef int8_t octets __attribute__((vector_size(OCTET_LANES)));
INLINE octets load_octets(const int8_t *from) { return (octets)load_ints((const int32_t *)from); }
INLINE void store_octets(int8_t *to, octets v) { memcpy(to, &v, sizeof v); }
INLINE octets repeat_octets(int32_t four) { return (octets)splat_ints(four); }
INLINE octets greater_octets(octets a, octets b) { return a > b; }
INLINE octets equal_octets(octets a, octets b) { return a == b; }
#if defined(NATIVE)
INLINE octets select_octets(octets mask, octets yes, octets no) {
    return (octets)NATIVE(blendv_epi8)((__m256i)no, (__m256i)yes, (__m256i)mask);
}
/* Four vectors of integers, in order, each clipped to a byte. */
INLINE octets narrow_to_octets(ints a, ints b, ints c, ints d) {
    __m256i first = NATIVE(packs_epi32)((__m256i)a, (__m256i)b);
    __m256i second = NATIVE(packs_epi32)((__m256i)c, (__m256i)d);
    return (octets)permute((ints)NATIVE(packs_epi16)(first, second), (ints){0, 4, 1, 5, 2, 6, 3, 7});
}
#else
INLINE octets select_octets(octets mask, octets yes, octets no) { return no ^ (mask & (yes ^ no)); }
INLINE octets narrow_to_octets(ints a, ints b, ints c, ints d) {
    ints all[] = {a, b, c, d};
    octets out;
    for (int i = 0; i < 4; i++) all[i] = min_ints(max_ints(all[i], splat_ints(-128)), splat_ints(127));
    for (int i = 0; i < OCTET_LANES; i++) out[i] = all[i / LANES][i % LANES];
    return out;
}
#endif

/* All lanes in one. */
#if defined(NATIVE)
#define FAR_LANES 4, 5, 6, 7, 0, 1, 2, 3
#define NEAR_LANES 2, 3, 0, 1, 6, 7, 4, 5
#define NEXT_LANES 1, 0, 3, 2, 5, 4, 7, 6
#else
#define FAR_LANES 0, 1, 2, 3
#define NEAR_LANES 2, 3, 0, 1
#define NEXT_LANES 1, 0, 3, 2
#endif
#define FOLD(name, type, item, join) \
    INLINE item name(type v) { \
        if (LANES > 4) v = join(v, SHUFFLE(v, v, FAR_LANES)); \
        v = join(v, SHUFFLE(v, v, NEAR_LANES)); \
        return join(v, SHUFFLE(v, v, NEXT_LANES))[0]; \
    }
INLINE ints add_ints(ints a, ints b) { return a + b; }
FOLD(reduce_max_floats, floats, float, max_floats)
FOLD(reduce_max_ints, ints, int32_t, max_ints)
FOLD(reduce_min_unsigned, ints, int32_t, min_unsigned)
FOLD(reduce_sum_ints, ints, int32_t, add_ints)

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
