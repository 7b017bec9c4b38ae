/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a walk has to know about arm64 beyond its tables. */
#pragma once

#include "runtime/tables/unwind.h"

/* As DWARF numbers them, after x0 to x28. A sigcontext has them in the same order. */
enum { TC_ARM64_FP = 29, TC_ARM64_LR, TC_ARM64_SP, TC_ARM64_PC };

#define TC_ARM64_INSTRUCTION_SIZE 4

/* A constant in the module, so that no architecture pays for the other. */
static __always_inline bool tc_is_arm64(enum tc_machine machine)
{
#ifdef __KERNEL__
	return IS_ENABLED(CONFIG_ARM64);
#else
	return machine == TC_MACHINE_ARM64;
#endif
}

/* A return address without its authentication code. Bit 55 tells the kernel's from the user's. */
static inline u64 tc_arm64_strip(u64 address, u8 address_bits)
{
	u64 code = U64_MAX << address_bits;

	return address & 1ULL << 55 ? address | code : address & ~code;
}

/* bl, and blr with or without authentication. */
static inline bool tc_arm64_is_call(u32 instruction)
{
	return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}

/*
 * A frame record may lie anywhere in its frame, so a step by frame pointer loses the stack pointer.
 * The caller's rule gives it back, since it says where the caller's own record, at fp, lies.
 * Returns false if it does not.
 */
static inline bool tc_arm64_recover_sp(const struct tc_rule *rule, u64 fp, u64 *ret)
{
	if (rule->cfa_kind != TC_CFA_REGISTER || rule->fp_kind != rule->ra_kind ||
	    rule->ra_offset != rule->fp_offset + (s32)sizeof(u64))
		return false;
	if (rule->cfa_register == TC_ARM64_FP)
		*ret = fp; /* any address in the frame serves */
	else if (rule->fp_kind == TC_SAVE_AT_CFA)
		*ret = fp - rule->fp_offset - rule->cfa_offset;
	else if (rule->fp_kind == TC_SAVE_AT_SP)
		*ret = fp - rule->fp_offset;
	else
		return false;
	return true;
}
