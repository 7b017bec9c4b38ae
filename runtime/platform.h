/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What runtime/ needs from its surroundings. The code is written in the kernel's dialect;
 * kernel_types.h supplies the same names elsewhere. The functions are implemented in
 * kmod/base/platform.c and runtime/user/platform.c.
 */
#pragma once

#ifdef __KERNEL__
#include <linux/atomic.h>
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/lockdep.h>
#include <linux/string.h>
#include <linux/types.h>
#include <asm/processor.h>

/* Linux 5.15 added it. */
#if !defined(lockdep_assert) && defined(CONFIG_LOCKDEP)
#define lockdep_assert(condition) ((void)WARN_ON(debug_locks && !(condition)))
#elif !defined(lockdep_assert)
#define lockdep_assert(condition) ((void)0)
#endif
#else
#include "runtime/kernel_types.h"
#endif

#ifndef tc_poison
#define tc_poison(memory, size) ((void)0)
#define tc_unpoison(memory, size) ((void)0)
#endif

/* Zeroed memory, or NULL. Both may sleep, so handlers use the pool instead. */
void *tc_alloc(size_t size);
void tc_free(const void *memory);
/* For interrupts, but not NMIs or handlers. Not zeroed. tc_free() takes it there too. */
void *tc_alloc_atomic(size_t size);
/* What tc_alloc() takes for that size. */
size_t tc_alloc_size(size_t size);

/* Returns the sum. The amount may be a negated one. */
static inline u64 tc_atomic_add(u64 *counter, u64 amount)
{
	u64 old;

	do
		old = READ_ONCE(*counter);
	while (cmpxchg(counter, old, old + amount) != old);
	return old + amount;
}

/* A monotonic clock that is safe in any context. */
u64 tc_clock_ns(void);

/* Lets other tasks run during long work outside handlers. May sleep. */
void tc_yield(void);

/* One BPF instruction, laid out as the kernel's struct bpf_insn. */
struct tc_bpf_insn {
	u8 code;
	u8 dst : 4;
	u8 src : 4;
	s16 off;
	s32 imm;
};

/* Lowered code, ready to run as entry(context, argument). Only 32 bits come back. */
struct tc_native {
	unsigned int (*entry)(const void *context, const void *argument);
	const void *argument;
	void *handle;
	u32 size;	       /* of the memory that it takes */
	bool writes_in_flight; /* of a handler; see in_flight.h */
};

/* Whether BPF_CMPXCHG and BPF_FETCH can be compiled. */
bool tc_native_has_atomics(void);
/* The imm of a BPF call to function. Returns -ERANGE if it is out of reach. */
int tc_native_call_offset(const void *function, s32 *ret);
/* May sleep. The instructions are copied; they have no BPF stack. */
int tc_native_compile(const struct tc_bpf_insn *insns, u32 count, struct tc_native *ret);
/* The caller has waited for all that ran the code. */
void tc_native_free(struct tc_native *native);
