/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What following user calls needs to know about the architecture. regs are the current task's user
 * registers, in a uprobe's handler.
 */
#pragma once

#include <linux/uprobes.h>

#include "kmod/arch/arch.h"

/* condition is as in struct tc_user_return_settings. */
bool branch_is_taken(const struct pt_regs *regs, u32 condition);

/* Of the registers that a function leaves as it found them. */
u32 hash_preserved_registers(struct pt_regs *regs);

/* Where the function would return to, with its stack pointer as at its entry. May sleep. */
bool read_return_address(struct pt_regs *regs, unsigned long *ret);
/* Whether the stack shows that the call that was entered with that stack pointer is over. */
bool return_address_is_overwritten(struct pt_regs *regs, unsigned long sp,
				   unsigned long return_address);

/*
 * Where the jump leads that code, at address, holds in one of the forms that hooking libraries end
 * a trampoline with; or 0. It reads up to 16 bytes.
 */
unsigned long trampoline_target(const u8 *code, unsigned long address);

/* How far a user breakpoint has moved the program counter when it traps. */
#define BREAKPOINT_ADVANCE (IS_ENABLED(CONFIG_X86) ? UPROBE_SWBP_INSN_SIZE : 0)

/* In Go code, one of these is the goroutine; the other may be anything. May sleep. */
#define GOROUTINE_CANDIDATES 2
unsigned long goroutine_candidate(struct pt_regs *regs, u32 number);

static inline u32 user_word_size(struct pt_regs *regs)
{
	return is_32bit(regs) ? sizeof(u32) : sizeof(u64);
}

/* What a call pushes. */
static inline u32 return_address_size(struct pt_regs *regs)
{
	return RETURN_ADDRESS_SIZE ? user_word_size(regs) : 0;
}

/* May sleep. */
static inline bool read_user_word(struct pt_regs *regs, unsigned long address, unsigned long *ret)
{
	*ret = 0;
	return !copy_from_user(ret, (const void __user *)address, user_word_size(regs));
}
