/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's basic types and helpers, for runtime/ compiled into user space. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef unsigned long long u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef long long s64;

#define U16_MAX UINT16_MAX
#define U32_MAX UINT32_MAX
#define U64_MAX ULLONG_MAX
#define S64_MAX LLONG_MAX
#define S64_MIN LLONG_MIN

#define NSEC_PER_USEC 1000ULL
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_SEC 1000000000ULL

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define noinline __attribute__((__noinline__))
#define fallthrough __attribute__((__fallthrough__))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ALIGN(value, unit) (((value) + ((unit)-1)) & ~((__typeof__(value))(unit)-1))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define min_t(type, a, b) ((type)(a) < (type)(b) ? (type)(a) : (type)(b))
#define max_t(type, a, b) ((type)(a) > (type)(b) ? (type)(a) : (type)(b))

#define READ_ONCE(location) __atomic_load_n(&(location), __ATOMIC_RELAXED)
#define WRITE_ONCE(location, value) __atomic_store_n(&(location), value, __ATOMIC_RELAXED)
#define smp_load_acquire(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define smp_store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)
#define smp_mb() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define cmpxchg(pointer, old, new) __sync_val_compare_and_swap(pointer, old, new)
#define xchg(pointer, new) __atomic_exchange_n(pointer, new, __ATOMIC_SEQ_CST)
#define cpu_relax() __asm__ volatile("" ::: "memory")

typedef struct {
	int counter;
} atomic_t;

#define atomic_read(atomic) READ_ONCE((atomic)->counter)
#define atomic_set(atomic, value) WRITE_ONCE((atomic)->counter, value)
#define atomic_inc(atomic) ((void)__sync_fetch_and_add(&(atomic)->counter, 1))
#define atomic_dec(atomic) ((void)__sync_fetch_and_sub(&(atomic)->counter, 1))
#define atomic_inc_return(atomic) __sync_add_and_fetch(&(atomic)->counter, 1)

/* Lets AddressSanitizer see inside the pool. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define tc_poison(memory, size) __asan_poison_memory_region(memory, size)
#define tc_unpoison(memory, size) __asan_unpoison_memory_region(memory, size)

/* The rules of context are checked in the same builds. Above 0 where the kernel could not sleep. */
extern __thread int tc_preempt_count;
#define tc_preempt_count_add(amount) ((void)(tc_preempt_count += (amount)))
#define lockdep_assert(condition) assert(condition)
#define might_sleep() assert(tc_preempt_count <= 0)
#else
#define tc_preempt_count_add(amount) ((void)sizeof(amount))
#define lockdep_assert(condition) ((void)sizeof(!(condition)))
#define might_sleep() ((void)0)
#endif
