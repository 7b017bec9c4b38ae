// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/instruction/instruction.h"

bool decode(struct binary *binary, u32 address, struct instruction *ret)
{
	*ret = (struct instruction){ .address = address,
				     .operand = { .base = TC_NO_REGISTER, .index = TC_NO_REGISTER },
				     .destination = TC_NO_REGISTER };
	return binary->file->machine == TC_MACHINE_ARM64 ? arm64_decode_instruction(binary, ret) :
							   x86_decode(binary, ret);
}

u32 opposite_condition(const struct binary *binary, u32 condition)
{
	return binary->file->machine == TC_MACHINE_ARM64 ? arm64_opposite_condition(condition) :
							   condition ^ 1;
}
