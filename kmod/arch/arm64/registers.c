// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/arch/arch.h"

#include "runtime/stack/arm64.h"

bool read_dwarf_register(const struct pt_regs *regs, enum tc_machine machine, u64 number, u64 *ret)
{
	if (number > TC_ARM64_PC)
		return false;
	*ret = number == TC_ARM64_PC ? regs->pc :
	       number == TC_ARM64_SP ? regs->sp :
				       regs->regs[number];
	return true;
}

bool read_named_register(const struct pt_regs *regs, bool is_entry, u64 number, u64 *ret)
{
	return (!is_entry || entry_register_is_saved(number)) &&
	       read_dwarf_register(regs, KERNEL_MACHINE, number, ret);
}

bool write_dwarf_register(struct pt_regs *regs, enum tc_machine machine, u64 number, u64 value)
{
	if (number >= TC_ARM64_SP)
		return false;
	regs->regs[number] = value;
	return true;
}

u32 kernel_register_offset(u64 dwarf_number)
{
	/* sp and pc follow x30, in the order of their numbers. */
	return offsetof(struct pt_regs, regs) + dwarf_number * sizeof(u64);
}

bool entry_register_is_saved(u64 dwarf_number)
{
	return dwarf_number <= 8 || (dwarf_number >= TC_ARM64_FP && dwarf_number <= TC_ARM64_PC);
}

/* Entry code runs with every kind of interrupt masked. */
bool user_registers_are_saved(const struct pt_regs *nmi_regs)
{
	return true;
}
