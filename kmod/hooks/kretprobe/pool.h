/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Hooks on the returns of kernel functions, for every kernel. A pool is a disabled kretprobe, whose
 * pre_handler is given the registers at the entry of any function. Of those it reads the stack
 * pointer, and on arm64 x29 and x30. It changes only the return address. A trial call puts that
 * to the test before any site uses a pool; see kmod/sites/kernel/return.c.
 *
 *	Instances that are free:	a list, or from Linux 6.7 an objpool (objpool.c)
 *	Instances in flight:		a task's rethooks, its kretprobe_instances (trampoline.c),
 *					or before Linux 5.11 a locked hash table (hashed.c)
 */
#pragma once

#include <linux/kprobes.h>

#include "kmod/base/quota.h"
#include "kmod/compat/features.h"
#include "kmod/hooks/kretprobe/hashed.h"

/* The data of an instance begin with this. */
struct kretprobe_data_head {
	u32 entry; /* hashed.c's */
};

struct kretprobe_pool {
	struct kretprobe probe;
	struct tc_quota *quota;
	size_t charged;
	struct hlist_node hotplug_node; /* objpool.c's */
	struct hashed_calls *hashed;	/* hashed.c's */
};

/* Both may sleep. The caller has set the quota, and the probe's two handlers and data_size. */
int kretprobe_pool_register(struct kretprobe_pool *self, u32 calls, struct reason *why);
/* Calls in flight still return, but to no handler. */
void kretprobe_pools_unregister(struct kretprobe **probes, u32 count);

static inline struct kretprobe_pool *kretprobe_pool_of(struct kretprobe *probe)
{
	return container_of(probe, struct kretprobe_pool, probe);
}

/* Interrupts are off. The way back from a hook would end a breakpoint kprobe that is under way. */
static inline bool kretprobe_may_hook_now(void)
{
#ifdef CONFIG_ARM64
	if (read_sysreg(daif) & PSR_D_BIT)
		return false;
#endif
	/* x86 counts a breakpoint as an NMI. */
	return !in_nmi();
}

/*
 * On a lane, if kretprobe_may_hook_now(). Calls the entry handler if there is room, and hooks the
 * call if that returns 0. Returns false if no pool can be used at this moment.
 */
static __always_inline bool kretprobe_pool_hook(struct kretprobe *probe, struct pt_regs *regs)
{
	if (!HAVE_KRETPROBE_TASK_LIST)
		return hashed_hook(probe, regs);
	probe->kp.pre_handler(&probe->kp, regs);
	return true;
}

/* On a lane. Whether it is the kernel's part of setting a hook that has called a function. */
static inline bool kretprobe_is_being_hooked(void)
{
	return !HAVE_KRETPROBE_TASK_LIST && hashed_is_hooking();
}

/* For the return handler: makes the program counter the address that the call returns to. */
static __always_inline void kretprobe_complete_registers(const struct kretprobe_instance *instance,
							 struct pt_regs *regs)
{
#if !HAVE_KRETPROBE_FIND_RET_ADDR
	instruction_pointer_set(regs, (unsigned long)instance->ret_addr);
#endif
}

/* For the back ends. Both may sleep. */
int kretprobe_pool_charge(struct kretprobe_pool *self, size_t bytes, struct reason *why);
int kretprobe_pool_fill(struct kretprobe_pool *self, u32 calls, struct reason *why);
