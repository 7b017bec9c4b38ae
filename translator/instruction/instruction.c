// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/instruction/instruction.h"

#include "translator/instruction/arm64.h"
#include "translator/instruction/x86.h"

static bool decode(const struct machine_code *code, struct instruction *instruction,
		   struct semantics *semantics)
{
	*instruction = (struct instruction){
		.address = code->address,
		.operand = { .base = TC_NO_REGISTER, .index = TC_NO_REGISTER },
		.destination = TC_NO_REGISTER,
	};
	return code->size && (code->machine == TC_MACHINE_ARM64 ? arm64_decode : x86_decode)(
				     code, instruction, semantics);
}

bool instruction_decode(const struct machine_code *code, struct instruction *ret)
{
	return decode(code, ret, NULL);
}

bool semantics_decode(const struct machine_code *code, struct semantics *ret)
{
	*ret = (struct semantics){ 0 };
	return decode(code, &ret->instruction, ret);
}

u32 opposite_condition(enum tc_machine machine, u32 condition)
{
	return machine == TC_MACHINE_ARM64 ? arm64_opposite_condition(condition) : condition ^ 1;
}
