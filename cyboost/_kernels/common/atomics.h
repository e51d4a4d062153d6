/* What spin_pool.pxd needs of the compiler and the system. */
#ifndef CYBOOST_ATOMICS_H
#define CYBOOST_ATOMICS_H

#define load_acquire(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define store_release(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
#define fetch_add(at, amount) __atomic_fetch_add(at, amount, __ATOMIC_ACQ_REL)
#define prefetch_to_write(at) __builtin_prefetch(at, 1)
#define compare_and_swap __sync_bool_compare_and_swap

#if defined(_WIN32)
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define yield_cpu SwitchToThread
#else
#include <sched.h>
#define yield_cpu sched_yield
#endif

#endif
