// SPDX-License-Identifier: GPL-2.0-or-later
/* Each probe on a call has an instance. The oldest, which is last, has the true address. */
#include "kmod/hooks/kretprobe/trampoline.h"

#include <linux/kprobes.h>

#include "kmod/hooks/ftrace_filter.h"
#include "kmod/hooks/kretprobe/hashed.h"

/* Another task's list may change while it is followed. */
#define MAX_INSTANCES 4096

#define INSTANCES_GO_BY_SP (IS_ENABLED(CONFIG_ARM64) && !HAVE_KRETPROBE_FIND_RET_ADDR)

u64 kretprobe_trampoline_address __read_mostly;

#if defined(CONFIG_KRETPROBE_ON_RETHOOK)
u64 kretprobe_true_return(const struct task_struct *task, u64 call, u64 address)
{
	const struct rethook_node *node;
	u32 left = MAX_INSTANCES;

	llist_for_each_entry(node, READ_ONCE(task->rethooks.first), llist) {
		if (node->frame == call)
			address = node->ret_addr;
		if (!--left)
			break;
	}
	return address;
}
#elif HAVE_KRETPROBE_TASK_LIST && !INSTANCES_GO_BY_SP
u64 kretprobe_true_return(const struct task_struct *task, u64 call, u64 address)
{
	const struct kretprobe_instance *instance;
	u32 left = MAX_INSTANCES;

	llist_for_each_entry(instance, READ_ONCE(task->kretprobe_instances.first), llist) {
		if ((u64)instance->fp == call)
			address = (u64)instance->ret_addr;
		if (!--left)
			break;
	}
	return address;
}
#elif HAVE_KRETPROBE_TASK_LIST
/* The stack pointer at a call is at or below the caller's frame record, and above the callee's. */
u64 kretprobe_true_return(const struct task_struct *task, u64 call, u64 address)
{
	const struct kretprobe_instance *instance;
	u32 left = MAX_INSTANCES;

	if (address != kretprobe_trampoline_address)
		return address;
	address = 0;
	llist_for_each_entry(instance, READ_ONCE(task->kretprobe_instances.first), llist) {
		if (call - (u64)instance->fp < THREAD_SIZE)
			address = (u64)instance->ret_addr;
		if (!--left)
			break;
	}
	return address;
}
#else
u64 kretprobe_true_return(const struct task_struct *task, u64 call, u64 address)
{
	return address == kretprobe_trampoline_address ? hashed_true_return(task, call) : address;
}
#endif

/* On those kernels a return handler's registers still have the address, which is not exported. */
static int note_trampoline(struct kretprobe_instance *instance, struct pt_regs *regs)
{
#ifdef CONFIG_ARM64
	WRITE_ONCE(kretprobe_trampoline_address, procedure_link_pointer(regs));
#else
	WRITE_ONCE(kretprobe_trampoline_address, instruction_pointer(regs));
#endif
	return 0;
}

static int hook_sentinel_once(void)
{
	struct kretprobe probe = { .kp.addr = (kprobe_opcode_t *)sentinel_for_kprobes,
				   .handler = note_trampoline,
				   .maxactive = 1 };
	int err = register_kretprobe(&probe);

	if (err)
		return err;
	sentinel_for_kprobes();
	unregister_kretprobe(&probe);
	return kretprobe_trampoline_address ? 0 : -EBUSY;
}

int kretprobe_find_trampoline(struct reason *why)
{
	static DEFINE_MUTEX(lock);
	int err;

	if (HAVE_KRETPROBE_TASK_LIST && !INSTANCES_GO_BY_SP)
		return 0;
	mutex_lock(&lock);
	err = kretprobe_trampoline_address ? 0 : hook_sentinel_once();
	mutex_unlock(&lock);
	return err ? refuse(why, err, "the kernel hooks no return at present (error %d)", err) : 0;
}

int kretprobe_trampoline_init(void)
{
	struct reason why;

	kretprobe_find_trampoline(&why);
	return 0;
}
