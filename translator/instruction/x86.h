/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Private to the decoder: an x86 instruction as Zydis gives it. */
#pragma once

#if __has_include(<Zydis/Zydis.h>)
#include <Zydis/Zydis.h>
#endif
#ifndef ZYDIS_MAX_OPERAND_COUNT_VISIBLE
#error "Zydis 4 or later is needed. Without a package of it, give make ZYDIS=FOLDER; see docs/install.md"
#endif

#include "translator/instruction/semantics.h"

struct x86_decoded {
	ZydisDecodedInstruction head;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	bool is_32bit;
};

/* Both return false if there is no valid instruction. semantics may be NULL. */
bool x86_run_zydis(const struct machine_code *code, struct x86_decoded *ret);
bool x86_decode(const struct machine_code *code, struct instruction *instruction,
		struct semantics *semantics);
void x86_describe_semantics(const struct x86_decoded *decoded, struct semantics *semantics);
/* Of the general register that name is a part of; or TC_NO_REGISTER. */
u8 x86_dwarf_number(const struct x86_decoded *decoded, ZydisRegister name);
