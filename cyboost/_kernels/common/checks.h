/* What checks.pxd needs of the compiler. */
#ifndef CYBOOST_CHECKS_H
#define CYBOOST_CHECKS_H

#ifndef CYBOOST_DEBUG
#define CYBOOST_DEBUG 0
#endif

#define cyboost_static_assert(condition) do { _Static_assert(condition, #condition); } while (0)

#if CYBOOST_DEBUG && defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define cyboost_poison ASAN_POISON_MEMORY_REGION
#else
#define cyboost_poison(start, size) ((void)0)
#endif

#endif
