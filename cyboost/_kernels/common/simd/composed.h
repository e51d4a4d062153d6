/* Operations of simd.h made out of others, for the instruction sets that have no shorter way. */

#define popcount __builtin_popcount

INLINE ints abs_ints(ints v) { return max_ints(v, -v); }
INLINE doubles min_doubles(doubles a, doubles b) { return -max_doubles(-a, -b); }

INLINE ints bits_to_mask(unsigned bits) {
    return (splat_ints(bits) & (splat_ints(1) << lane_numbers())) > 0;
}
INLINE int count_up_to(const double *values, double limit) {
    return popcount(mask_to_bits((ints)(load_doubles(values) <= limit))) / 2;
}

/* A number below 2 ** 52 fills the mantissa of 2 ** 52 exactly. */
INLINE doubles to_doubles(ulongs v) {
    return (doubles)(v | (ulongs)splat_doubles(0x1p52)) - 0x1p52;
}

/* Each table entry lists the set bits, four bits each. */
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

INLINE ints add_ints(ints a, ints b) { return a + b; }
FOLD(reduce_max_ints, ints, int32_t, max_ints)
FOLD(reduce_min_unsigned, ints, int32_t, min_unsigned)
FOLD(reduce_sum_ints, ints, int32_t, add_ints)
