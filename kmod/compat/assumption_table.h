/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the module assumes of the kernel's functions and structures. For hooks/assumptions.c. */
#pragma once

#include <linux/perf_event.h>
#include <linux/uprobes.h>
#include <trace/events/sched.h>
#include <trace/events/syscalls.h>
#include <trace/events/task.h>

#include "kmod/compat/mappings.h"

/* uapi/tracectl.h explains the fields, at TC_ASSUMPTIONS_PATH. */
struct assumption {
	const char *subject, *feature;
	bool is_declared;
	const char *owner, *declarations;
	int offset;
};

/* Whether the kernel's headers declare just these parameters. */
#define TAKES(function, result, ...) __same_type(function, result(__VA_ARGS__))
#define TRACEPOINT_TAKES(name, ...) TAKES(__traceiter_##name, int, void *, __VA_ARGS__)

/* The parameters start with these, by type and name. `void *` stands for any pointer. */
#define FUNCTION(feature, name, is_declared, ...)                    \
	{                                                            \
#name, feature, is_declared, #name, #__VA_ARGS__, -1 \
	}
#define TRACEPOINT(feature, name, is_declared, ...)                                                \
	{                                                                                          \
#name, feature, is_declared, "__traceiter_" #name, "void *data, " #__VA_ARGS__, -1 \
	}
/* The same, where the headers are expected to declare these and no more. */
#define PUBLIC_FUNCTION(feature, name, ...) \
	FUNCTION(feature, name, TAKES(name, void, __VA_ARGS__), __VA_ARGS__)
#define PUBLIC_TRACEPOINT(feature, name, ...) \
	TRACEPOINT(feature, name, TRACEPOINT_TAKES(name, __VA_ARGS__), __VA_ARGS__)
/* A member of a private structure that subject takes. It lies where our own copy has it. */
#define MEMBER(feature, subject, name, copy, type, member)                    \
	{                                                                     \
#subject, feature, false, "struct " #name, #type " " #member, \
			offsetof(struct copy, member)                         \
	}

#define USER_STACKS "user stacks and symbols"
#define SYSTEM_CALLS "system call probes"

#if HAVE_PUBLIC_COPY_VMA
#define COPY_VMA_TAKES(...)                                                               \
	TAKES(copy_vma, struct vm_area_struct *, struct vm_area_struct **, unsigned long, \
	      unsigned long, pgoff_t, __VA_ARGS__)
#else
#define COPY_VMA_TAKES(...) false
#endif

static const struct assumption assumptions[] = {
	PUBLIC_FUNCTION(USER_STACKS, perf_event_mmap, struct vm_area_struct *vma),
	PUBLIC_FUNCTION(USER_STACKS, uprobe_dup_mmap, struct mm_struct *oldmm,
			struct mm_struct *newmm),
	PUBLIC_FUNCTION(USER_STACKS, uprobe_clear_state, struct mm_struct *mm),
	FUNCTION(USER_STACKS, copy_vma, COPY_VMA_TAKES(bool *) || COPY_VMA_TAKES(bool *, bool),
		 struct vm_area_struct **vmap, unsigned long addr, unsigned long len,
		 unsigned long pgoff),
#if HAVE_UNMAP_VMAS_RANGE
	{ "unmap_vmas", USER_STACKS, UNMAP_VMAS_IS_DECLARED, "unmap_vmas", UNMAP_VMAS_PARAMETERS,
	  -1 },
#else
	FUNCTION(USER_STACKS, unmap_vmas, false, struct mmu_gather *tlb, struct unmap_desc *unmap),
	MEMBER(USER_STACKS, unmap_vmas, mmu_gather, mmu_gather_start, struct mm_struct *, mm),
	MEMBER(USER_STACKS, unmap_vmas, unmap_desc, unmap_desc_start, unsigned long, vma_start),
	MEMBER(USER_STACKS, unmap_vmas, unmap_desc, unmap_desc_start, unsigned long, vma_end),
#endif

	PUBLIC_FUNCTION("repairs of copied breakpoints", force_sig, int sig),

	PUBLIC_TRACEPOINT(SYSTEM_CALLS, sys_enter, struct pt_regs *regs, long id),
	PUBLIC_TRACEPOINT(SYSTEM_CALLS, sys_exit, struct pt_regs *regs, long ret),
	PUBLIC_TRACEPOINT("return probes in programs", sched_process_fork,
			  struct task_struct *parent, struct task_struct *child),
	PUBLIC_TRACEPOINT("probes in a target's descendants", sched_process_exec,
			  struct task_struct *p, pid_t old_pid, struct linux_binprm *bprm),
	TRACEPOINT("scripts that follow a target", task_newtask,
		   TRACEPOINT_TAKES(task_newtask, struct task_struct *, unsigned long) ||
			   TRACEPOINT_TAKES(task_newtask, struct task_struct *, u64),
		   struct task_struct *task),
	TRACEPOINT(
		"perf counters", sched_switch,
		TRACEPOINT_TAKES(sched_switch, bool, struct task_struct *, struct task_struct *) ||
			TRACEPOINT_TAKES(sched_switch, bool, struct task_struct *,
					 struct task_struct *, unsigned int),
		bool preempt, struct task_struct *prev, struct task_struct *next),
};
