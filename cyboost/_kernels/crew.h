/* What crew.pxd needs of the compiler and the system. */
#ifndef CYBOOST_CREW_H
#define CYBOOST_CREW_H

#define load_shared(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define store_shared(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
#define add_shared(at, amount) __atomic_fetch_add(at, amount, __ATOMIC_ACQ_REL)
#define prefetch_to_write(at) __builtin_prefetch(at, 1)
#define replace_shared __sync_bool_compare_and_swap

#if defined(_WIN32)
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define give_way SwitchToThread
#else
#include <sched.h>
#define give_way sched_yield
#endif

#endif
