// SPDX-License-Identifier: GPL-2.0-or-later
/* The addresses that x86 code computes. */
#include "translator/probes/code/code.h"

bool x86_gets_own_address(struct binary *binary, const struct instruction *call,
			  struct instruction *ret)
{
	return binary->file->machine == TC_MACHINE_I386 && call->flow == FLOW_CALL &&
	       instruction_at(binary, call->address + call->size, ret) &&
	       !ret->operand.memory_size && ret->destination == ret->operand.base &&
	       ret->destination != TC_NO_REGISTER && ret->destination != DWARF_ESP &&
	       labs(ret->operand.displacement) > UINT8_MAX;
}

address_list x86_addresses_taken(struct binary *binary, struct object_address start, u32 size)
{
	struct instruction each, add;
	address_list taken = { 0 };
	u32 got = 0;

	for (u32 at = 0; at < size && instruction_at(binary, start.value + at, &each);
	     at += each.size) {
		const struct operand *operand = &each.operand;
		struct object_address address = { 0 };

		if (!got && x86_gets_own_address(binary, &each, &add))
			got = add.address + add.operand.displacement;
		if (!each.has_operand || operand->memory_size || !operand->displacement)
			continue;
		if (operand->is_pc_relative)
			address.value = instruction_pc_relative(&each);
		else if (operand->base != TC_NO_REGISTER)
			address.value = got ? got + operand->displacement : 0;
		else if (binary->file->type == ET_EXEC)
			elf_file_relative(binary->file, LINK_ADDRESS(operand->displacement),
					  &address);
		if (address.value)
			VEC_PUSH_IN(&binary->probes->arena, &taken, address);
	}
	return taken;
}
