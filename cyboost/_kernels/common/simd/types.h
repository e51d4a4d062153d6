/* Vectors of LANES lanes as GCC and Clang spell them, and their loads, stores and shuffles. */

#include <stdint.h>
#include <string.h>

#define DOUBLE_LANES (LANES / 2)
#define OCTET_LANES (4 * LANES)

/* Lane masks are kept in bytes, and tables and shuffles are written out for these two. */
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
typedef int8_t octets __attribute__((vector_size(4 * LANES)));

#define INLINE static inline __attribute__((always_inline))
#define EACH_LANE(type, expression) \
    type out; \
    for (int i = 0; i < LANES; i++) out[i] = (expression); \
    return out

#if defined(__clang__)
#define SHUFFLE(a, b, order) __builtin_shufflevector(a, b, order)
#else
#define SHUFFLE(a, b, order) __builtin_shuffle(a, b, (ints){order})
#endif

#define MOVES(type, item) \
    INLINE type load_##type(const item *from) { type v; memcpy(&v, from, sizeof v); return v; } \
    INLINE void store_##type(item *to, type v) { memcpy(to, &v, sizeof v); } \
    INLINE type splat_##type(item value) { return value - (type){0}; }
MOVES(floats, float)
MOVES(doubles, double)
MOVES(ints, int32_t)

INLINE ints lane_numbers(void) { EACH_LANE(ints, i); }

/* Defines a function that joins all lanes into one, by halves. */
#define FOLD(name, type, item, join) \
    INLINE item name(type v) { \
        if (LANES > 4) v = join(v, SHUFFLE(v, v, FAR_LANES)); \
        v = join(v, SHUFFLE(v, v, NEAR_LANES)); \
        return join(v, SHUFFLE(v, v, NEXT_LANES))[0]; \
    }
