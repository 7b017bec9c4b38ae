/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An x86 instruction as Zydis gives it, for the files that turn it into our own forms. */
#pragma once

#include <Zydis/Zydis.h>

#include "translator/instruction/instruction.h"

struct x86_decoded {
	ZydisDecodedInstruction head;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	bool is_32bit;
};

/* False if there is no valid instruction. */
bool x86_run_zydis(struct binary *binary, u32 address, struct x86_decoded *ret);
/* Of the general register that name is a part of; or TC_NO_REGISTER. */
u8 x86_dwarf_number(const struct x86_decoded *decoded, ZydisRegister name);
