/* The operations of simd.h for any processor. On x86-64 the compiler makes SSE2 of them. */

#include "four_lanes.h"

INLINE unsigned mask_to_bits(ints mask) {
    ints bits = (mask < 0) & (ints){1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
}
INLINE ints select_ints(ints mask, ints yes, ints no) { return (mask & yes) | (~mask & no); }
INLINE octets select_octets(octets mask, octets yes, octets no) { return no ^ (mask & (yes ^ no)); }
INLINE ints permute(ints v, ints at) { EACH_LANE(ints, v[at[i] & (LANES - 1)]); }

#define SELECT(type, mask, yes, no) (type)select_ints((ints)(mask), (ints)yes, (ints)no)
INLINE floats max_floats(floats a, floats b) { return SELECT(floats, a > b, a, b); }
INLINE floats min_floats(floats a, floats b) { return SELECT(floats, a < b, a, b); }
INLINE floats sqrt_floats(floats v) { EACH_LANE(floats, __builtin_sqrtf(v[i])); }
INLINE doubles max_doubles(doubles a, doubles b) { return SELECT(doubles, a > b, a, b); }
INLINE ints max_ints(ints a, ints b) { return select_ints(a > b, a, b); }
INLINE ints min_ints(ints a, ints b) { return select_ints(a < b, a, b); }
INLINE ints min_unsigned(ints a, ints b) { return select_ints((uints)a < (uints)b, a, b); }

INLINE ints to_ints(doubles low, doubles high) { return (ints){low[0], low[1], high[0], high[1]}; }
INLINE doubles low_doubles(ints v) { return (doubles){v[0], v[1]}; }
INLINE doubles high_doubles(ints v) { return (doubles){v[2], v[3]}; }
INLINE octets narrow_to_octets(ints a, ints b, ints c, ints d) {
    ints all[] = {a, b, c, d};
    octets out;
    for (int i = 0; i < 4; i++)
        all[i] = min_ints(max_ints(all[i], splat_ints(-128)), splat_ints(127));
    for (int i = 0; i < OCTET_LANES; i++) out[i] = all[i / LANES][i % LANES];
    return out;
}

#include "composed.h"
