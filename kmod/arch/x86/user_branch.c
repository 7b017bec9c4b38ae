// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/arch/user_branch.h"

#include <linux/jhash.h>

u32 hash_preserved_registers(struct pt_regs *regs)
{
	const unsigned long in_64[] = { regs->bx,  regs->bp,  regs->r12,
					regs->r13, regs->r14, regs->r15 };
	/* A thunk returns its caller's address in one of the others. */
	const u32 in_32 = regs->bp;

	return is_32bit(regs) ? in_32 : jhash(in_64, sizeof(in_64), 0);
}

bool branch_is_taken(const struct pt_regs *regs, u32 condition)
{
	unsigned long flags = regs->flags;
	bool is_less = !(flags & X86_EFLAGS_SF) != !(flags & X86_EFLAGS_OF);
	/* Each is followed by its opposite. */
	const bool holds[] = { flags & X86_EFLAGS_OF,
			       flags & X86_EFLAGS_CF,
			       flags & X86_EFLAGS_ZF,
			       flags & (X86_EFLAGS_CF | X86_EFLAGS_ZF),
			       flags & X86_EFLAGS_SF,
			       flags & X86_EFLAGS_PF,
			       is_less,
			       is_less || flags & X86_EFLAGS_ZF };

	return !condition || holds[condition / 2 % ARRAY_SIZE(holds)] != condition % 2;
}

bool read_return_address(struct pt_regs *regs, unsigned long *ret)
{
	return read_user_word(regs, regs->sp, ret);
}

bool return_address_is_overwritten(struct pt_regs *regs, unsigned long sp,
				   unsigned long return_address)
{
	unsigned long word = 0;

	return !copy_from_user_nofault(&word, (const void __user *)sp, user_word_size(regs)) &&
	       word != return_address;
}

/* Assembly may use r14 for other things, and in a library the thread's variable lies elsewhere. */
unsigned long goroutine_candidate(struct pt_regs *regs, u32 number)
{
	unsigned long word;

	if (number)
		return regs->r14;
	return read_user_word(regs, user_thread_pointer() - sizeof(word), &word) ? word : 0;
}

unsigned long trampoline_target(const u8 *code, unsigned long address)
{
	unsigned long absolute = 0;
	s32 distance;

	if (code[0] == 0xe9) {
		memcpy(&distance, code + 1, sizeof(distance));
		return address + 5 + distance;
	}
	if (!memcmp(code, "\xff\x25\0\0\0\0", 6)) /* jmp *0(%rip) */
		memcpy(&absolute, code + 6, sizeof(absolute));
	else if ((code[0] & 0xfe) == 0x48 && (code[1] & 0xf8) == 0xb8) /* movabs, to jump by */
		memcpy(&absolute, code + 2, sizeof(absolute));
	return absolute;
}
