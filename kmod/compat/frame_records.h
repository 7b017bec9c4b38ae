/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The frame record that arm64's entry code puts among the registers that it saves. */
#pragma once

#include <linux/ptrace.h>

/*
 * Whether regs are marked as those of interrupted kernel code. From Linux 6.13 the record is zeros
 * and a type. Before that it had the frame pointer and the program counter.
 */
static inline bool has_exception_record(const struct pt_regs *regs)
{
#ifdef FRAME_META_TYPE_PT_REGS
	return !READ_ONCE_NOCHECK(regs->stackframe.record.fp) &&
	       !READ_ONCE_NOCHECK(regs->stackframe.record.lr) &&
	       READ_ONCE_NOCHECK(regs->stackframe.type) == FRAME_META_TYPE_PT_REGS;
#else
	return READ_ONCE_NOCHECK(regs->stackframe[1]) == READ_ONCE_NOCHECK(regs->pc);
#endif
}
