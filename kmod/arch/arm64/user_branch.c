// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/arch/user_branch.h"

#include <linux/jhash.h>
#include <asm/insn.h>

#include "runtime/stack/arm64.h"

#define GOROUTINE_REGISTER 28
#define IS_NEGATED BIT(24) /* cbnz, tbnz */
#define IS_WIDE BIT(31)

static bool flags_meet(u64 pstate, u32 condition)
{
	bool n = pstate & PSR_N_BIT, z = pstate & PSR_Z_BIT;
	bool c = pstate & PSR_C_BIT, v = pstate & PSR_V_BIT;
	/* Each is followed by its opposite; the last two codes mean always. */
	const bool holds[] = { z, c, n, v, c && !z, n == v, n == v && !z };

	return condition / 2 >= ARRAY_SIZE(holds) || holds[condition / 2] != condition % 2;
}

/* x19 to x28. */
u32 hash_preserved_registers(struct pt_regs *regs)
{
	return jhash(&regs->regs[19], 10 * sizeof(regs->regs[0]), 0);
}

bool branch_is_taken(const struct pt_regs *regs, u32 instruction)
{
	u64 value = pt_regs_read_reg(regs, instruction & 31);

	if (!instruction)
		return true;
	if (aarch64_insn_is_bcond(instruction))
		return flags_meet(regs->pstate, instruction & 15);
	if (aarch64_insn_is_tbz(instruction) || aarch64_insn_is_tbnz(instruction))
		value &= BIT_ULL((instruction & IS_WIDE ? 32 : 0) | (instruction >> 19 & 31));
	else if (!(instruction & IS_WIDE))
		value = (u32)value;
	return !value == !(instruction & IS_NEGATED);
}

bool read_return_address(struct pt_regs *regs, unsigned long *ret)
{
	*ret = tc_arm64_strip(procedure_link_pointer(regs), ADDRESS_BITS);
	return true;
}

/* Only the function knows where in its frame it has saved the link register. */
bool return_address_is_overwritten(struct pt_regs *regs, unsigned long sp,
				   unsigned long return_address)
{
	return false;
}

unsigned long goroutine_candidate(struct pt_regs *regs, u32 number)
{
	return number ? 0 : regs->regs[GOROUTINE_REGISTER];
}

unsigned long trampoline_target(const u8 *code, unsigned long address)
{
	unsigned long absolute = 0;
	u32 first;

	memcpy(&first, code, sizeof(first));
	if (aarch64_insn_is_b(first))
		return address + sign_extend64(first, 25) * AARCH64_INSN_SIZE;
	if ((first & ~31U) == 0x58000040) /* ldr of the literal after the br that follows */
		memcpy(&absolute, code + 2 * AARCH64_INSN_SIZE, sizeof(absolute));
	return absolute;
}
