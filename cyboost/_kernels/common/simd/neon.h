/* The operations of simd.h in NEON, which every 64-bit Arm processor has. */

#include <arm_neon.h>

#include "four_lanes.h"

#define S32(v) ((int32x4_t)(v))
#define U32(v) ((uint32x4_t)(v))
#define U8(v) ((uint8x16_t)(v))
#define F32(v) ((float32x4_t)(v))
#define F64(v) ((float64x2_t)(v))

#define LANE_BITS ((ints){1, 2, 4, 8})
INLINE unsigned mask_to_bits(ints mask) {
    unsigned bits = vaddvq_u32(U32((mask < 0) & LANE_BITS));
    if (bits > 15) __builtin_unreachable(); /* for popcount */
    return bits;
}
INLINE ints bits_to_mask(unsigned bits) {
    return (ints)vtstq_u32(vdupq_n_u32(bits), U32(LANE_BITS));
}

/* Arm counts bits only in a vector register. Where the compiler knows that there are at most four,
 * a table of sixteen nibbles saves the slow way there and back. */
INLINE int popcount(unsigned bits) {
    if (__builtin_constant_p(bits < 16) && bits < 16) return 0x4332322132212110 >> 4 * bits & 7;
    return __builtin_popcount(bits);
}
INLINE int count_up_to(const double *values, double limit) {
    return -vaddvq_s64((int64x2_t)(load_doubles(values) <= limit));
}

INLINE ints select_ints(ints mask, ints yes, ints no) {
    return (ints)vbslq_s32(U32(mask), S32(yes), S32(no));
}
INLINE octets select_octets(octets mask, octets yes, octets no) {
    return (octets)vbslq_u8(U8(mask), U8(yes), U8(no));
}

/* A table lookup moves bytes. These are the numbers of the four that make up a lane. */
#define BYTES_OF(lane) (0x03020100 + 0x04040404 * (lane))
INLINE ints permute(ints v, ints at) { return (ints)vqtbl1q_u8(U8(v), U8(BYTES_OF(at & 3))); }

#define PICK(a, b, c, d) {BYTES_OF(a), BYTES_OF(b), BYTES_OF(c), BYTES_OF(d)}
INLINE ints compress(ints v, unsigned bits) {
    static const ints orders[] = {
        PICK(0, 0, 0, 0), PICK(0, 0, 0, 0), PICK(1, 0, 0, 0), PICK(0, 1, 0, 0),
        PICK(2, 0, 0, 0), PICK(0, 2, 0, 0), PICK(1, 2, 0, 0), PICK(0, 1, 2, 0),
        PICK(3, 0, 0, 0), PICK(0, 3, 0, 0), PICK(1, 3, 0, 0), PICK(0, 1, 3, 0),
        PICK(2, 3, 0, 0), PICK(0, 2, 3, 0), PICK(1, 2, 3, 0), PICK(0, 1, 2, 3),
    };
    return (ints)vqtbl1q_u8(U8(v), U8(orders[bits]));
}

/* Arm's own maximum and minimum treat NaN and the two zeros otherwise than x86's do. */
INLINE floats max_floats(floats a, floats b) {
    return (floats)vbslq_f32(U32(a > b), F32(a), F32(b));
}
INLINE floats min_floats(floats a, floats b) {
    return (floats)vbslq_f32(U32(a < b), F32(a), F32(b));
}
INLINE doubles max_doubles(doubles a, doubles b) {
    return (doubles)vbslq_f64((uint64x2_t)(a > b), F64(a), F64(b));
}
INLINE doubles min_doubles(doubles a, doubles b) {
    return (doubles)vbslq_f64((uint64x2_t)(a < b), F64(a), F64(b));
}
INLINE floats sqrt_floats(floats v) { return (floats)vsqrtq_f32(F32(v)); }
INLINE ints max_ints(ints a, ints b) { return (ints)vmaxq_s32(S32(a), S32(b)); }
INLINE ints min_ints(ints a, ints b) { return (ints)vminq_s32(S32(a), S32(b)); }
INLINE ints min_unsigned(ints a, ints b) { return (ints)vminq_u32(U32(a), U32(b)); }
INLINE ints abs_ints(ints v) { return (ints)vabsq_s32(S32(v)); }

INLINE int32_t reduce_max_ints(ints v) { return vmaxvq_s32(S32(v)); }
INLINE int32_t reduce_min_unsigned(ints v) { return vminvq_u32(U32(v)); }
INLINE int32_t reduce_sum_ints(ints v) { return vaddvq_s32(S32(v)); }

/* Arm would clip what does not fit, and make zero of NaN, where x86 gives INT32_MIN. */
INLINE ints to_ints(doubles low, doubles high) {
    float64x2_t a = F64(low), b = F64(high), limit = vdupq_n_f64(0x1p31);
    int32x4_t whole = vuzp1q_s32(S32(vcvtq_s64_f64(a)), S32(vcvtq_s64_f64(b)));
    uint32x4_t fits = vuzp1q_u32(U32(vcaltq_f64(a, limit)), U32(vcaltq_f64(b, limit)));
    return select_ints((ints)fits, (ints)whole, splat_ints(INT32_MIN));
}
INLINE doubles to_doubles(ulongs v) { return (doubles)vcvtq_f64_u64((uint64x2_t)v); }
INLINE doubles low_doubles(ints v) {
    return (doubles)vcvtq_f64_s64(vmovl_s32(vget_low_s32(S32(v))));
}
INLINE doubles high_doubles(ints v) { return (doubles)vcvtq_f64_s64(vmovl_high_s32(S32(v))); }
INLINE octets narrow_to_octets(ints a, ints b, ints c, ints d) {
    int16x8_t first = vqmovn_high_s32(vqmovn_s32(S32(a)), S32(b));
    int16x8_t second = vqmovn_high_s32(vqmovn_s32(S32(c)), S32(d));
    return (octets)vqmovn_high_s16(vqmovn_s16(first), second);
}
