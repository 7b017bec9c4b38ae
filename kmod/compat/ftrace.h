/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What ftrace hands to a callback. */
#pragma once

#include <linux/ftrace.h>

#include "kmod/compat/features.h"

/*
 * Only those that entry_register_is_saved() names, as they were at the function's first
 * instruction. ftrace restores them from here.
 */
static __always_inline struct pt_regs *entry_registers(struct ftrace_regs *fregs)
{
#if defined(CONFIG_ARM64) && !defined(CONFIG_DYNAMIC_FTRACE_WITH_REGS)
#error "on arm64, tracectl needs CONFIG_DYNAMIC_FTRACE_WITH_REGS, which Linux 6.2 dropped"
#elif HAVE_OPEN_FTRACE_REGS
	return &fregs->regs;
#else
	return &arch_ftrace_regs(fregs)->regs;
#endif
}
