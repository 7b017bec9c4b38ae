/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The registers that ftrace hands to a callback, seen as a pt_regs on every kernel:
 *
 *	struct entry_view view;
 *	struct pt_regs *regs = entry_view_open(&view, fregs);
 *	...
 *	entry_view_close(&view, fregs);
 *
 * Only those that entry_register_is_saved() names hold a value, which is that at the function's
 * first instruction; the program counter is just past the ftrace site. Once the view is closed,
 * the function goes on with any change to them, other than to the stack pointer and the program
 * counter. A callback that only reads need not close it. Neither call can be probed.
 */
#pragma once

#include <linux/ftrace.h>
#include <linux/ptrace.h>

#include "kmod/compat/features.h"

/* FTRACE_CALLBACK_FLAGS have the callback called directly, with the registers and no guard. */
#if HAVE_FTRACE_REGS
#define FTRACE_CALLBACK_FLAGS 0
#else
#define FTRACE_CALLBACK_FLAGS (FTRACE_OPS_FL_SAVE_REGS | FTRACE_OPS_FL_RECURSION_SAFE)
#define ftrace_regs pt_regs
#endif

/* Linux 6.13 made struct ftrace_regs opaque, and so did later releases of 6.12. */
#ifndef arch_ftrace_regs
#define arch_ftrace_regs(fregs) (fregs)
#endif

#if defined(CONFIG_ARM64) && defined(CONFIG_DYNAMIC_FTRACE_WITH_ARGS)

/* From Linux 6.2, arm64 saves x0 to x8, fp, lr, sp and pc, in a layout of their own. */
struct entry_view {
	struct pt_regs copy;
};

static __always_inline struct pt_regs *entry_view_open(struct entry_view *view,
						       struct ftrace_regs *fregs)
{
	const typeof(*arch_ftrace_regs(fregs)) *saved = arch_ftrace_regs(fregs);
	struct pt_regs *regs = &view->copy;

	for (u32 i = 0; i < ARRAY_SIZE(saved->regs); i++)
		regs->regs[i] = saved->regs[i];
	regs->regs[29] = saved->fp;
	regs->regs[30] = saved->lr;
	regs->sp = saved->sp;
	regs->pc = saved->pc;
	regs->pstate = PSR_MODE_EL1h;
	return regs;
}

static __always_inline void entry_view_close(const struct entry_view *view,
					     struct ftrace_regs *fregs)
{
	typeof(*arch_ftrace_regs(fregs)) *saved = arch_ftrace_regs(fregs);
	const struct pt_regs *regs = &view->copy;

	for (u32 i = 0; i < ARRAY_SIZE(saved->regs); i++)
		saved->regs[i] = regs->regs[i];
	saved->fp = regs->regs[29];
	saved->lr = regs->regs[30];
}

#elif defined(CONFIG_DYNAMIC_FTRACE_WITH_REGS)

/* ftrace saves them in a pt_regs, and restores them from there. */
struct entry_view {
};

static __always_inline struct pt_regs *entry_view_open(struct entry_view *view,
						       struct ftrace_regs *fregs)
{
#if HAVE_FTRACE_REGS
	return &arch_ftrace_regs(fregs)->regs;
#else
	return fregs;
#endif
}

static __always_inline void entry_view_close(const struct entry_view *view,
					     struct ftrace_regs *fregs)
{
}

#else
#error "tracectl needs CONFIG_DYNAMIC_FTRACE_WITH_REGS, or on arm64 CONFIG_DYNAMIC_FTRACE_WITH_ARGS"
#endif
