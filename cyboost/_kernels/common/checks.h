/* What checks.pxd needs of the compiler. */
#ifndef CYBOOST_CHECKS_H
#define CYBOOST_CHECKS_H

#include <stddef.h>

#ifndef CYBOOST_DEBUG
#define CYBOOST_DEBUG 0
#endif

#define cyboost_static_assert(condition) do { _Static_assert(condition, #condition); } while (0)
#define cyboost_left_to_right(node) \
    (offsetof(__typeof__(*node), right) - offsetof(__typeof__(*node), left))

#if CYBOOST_DEBUG && defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define cyboost_poison ASAN_POISON_MEMORY_REGION
#else
#define cyboost_poison(start, size) ((void)0)
#endif

#endif
