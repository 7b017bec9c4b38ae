// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/code/code.h"

#include <dwarf.h>

#include "runtime/stack/arm64.h"
#include "translator/probes/binary/machine.h"
#include "translator/probes/binary/relocations.h"

struct machine_code code_at(struct binary *binary, u32 address)
{
	const struct elf_file *file = binary->file;
	struct machine_code code = {
		.machine = file->machine,
		.size = file->machine == TC_MACHINE_ARM64 ? TC_ARM64_INSTRUCTION_SIZE :
							    MAX_INSTRUCTION_SIZE,
		.address = address,
		.link_address = address_to_link(file->link_base, OBJECT_ADDRESS(address)).value,
	};

	while (code.size &&
	       !(code.bytes = binary_bytes_at(binary, OBJECT_ADDRESS(address), code.size)))
		code.size--;
	return code;
}

bool instruction_at(struct binary *binary, u32 address, struct instruction *ret)
{
	struct machine_code code = code_at(binary, address);

	return instruction_decode(&code, ret);
}

/* i386 code learns its address by a call of the next instruction, or of a thunk that loads it. */
static bool describe_own_address(struct binary *binary, struct semantics *semantics)
{
	struct instruction *call = &semantics->instruction, load, next;

	if (call->target == call->address + call->size) {
		semantics_advance(semantics, DWARF_ESP, sizeof(u32), -(s64)sizeof(u32));
	} else if (instruction_at(binary, call->target, &load) && load.operand.base == DWARF_ESP &&
		   load.operand.memory_size && !load.operand.displacement &&
		   instruction_at(binary, call->target + load.size, &next) &&
		   next.flow == FLOW_RETURN) {
		semantics->read = 0;
		semantics->written = load.written;
	} else {
		return false;
	}
	call->flow = FLOW_ON;
	return true;
}

bool semantics_at(struct binary *binary, u32 address, struct semantics *ret)
{
	struct instruction *call = &ret->instruction;

	if (!binary->file)
		return false;

	struct machine_code code = code_at(binary, address);
	if (!semantics_decode(&code, ret))
		return false;
	if (call->flow != FLOW_CALL ||
	    (code.machine == TC_MACHINE_I386 && describe_own_address(binary, ret)))
		return true;
	/* A module's file has a direct call's target only if both are in one section. */
	if (call->target == call->address || call->target == call->address + call->size)
		call->target = 0;
	return true;
}

bool instruction_takes_probe(struct binary *binary, struct object_address address)
{
	if (binary_abi(binary)->machine == TC_MACHINE_ARM64)
		return arm64_takes_probe(binary, address);
	if (!binary_is_user(binary))
		return true;

	struct machine_code code = code_at(binary, address.value);
	return code.size && x86_takes_uprobe(&code);
}

bool instruction_jump_before(struct binary *binary, struct object_address end,
			     struct object_address target, struct object_address *ret)
{
	static const u8 x86_sizes[] = { 5, 2 };
	struct instruction jump;

	if (binary->file->machine == TC_MACHINE_ARM64) {
		*ret = OBJECT_ADDRESS(end.value - TC_ARM64_INSTRUCTION_SIZE);
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(x86_sizes); i++) {
		*ret = OBJECT_ADDRESS(end.value - x86_sizes[i]);
		if (instruction_at(binary, ret->value, &jump) && jump.flow == FLOW_JUMP &&
		    !jump.condition && jump.size == x86_sizes[i] && jump.target == target.value)
			return true;
	}
	return false;
}

struct object_address code_skip_vector_loads(struct binary *binary, struct object_address address)
{
	struct instruction each;

	while (instruction_at(binary, address.value, &each) && each.only_loads_vector)
		address.value += each.size;
	return address;
}

struct object_address uprobe_entry_address(struct binary *binary, struct object_address entry)
{
	return go_skip_restartable(
		binary, code_skip_vector_loads(binary, go_skip_stack_check(binary, entry)));
}

address_list code_addresses_taken(struct binary *binary, struct object_address start, u32 size)
{
	if (binary->file->machine == TC_MACHINE_ARM64)
		return arm64_addresses_taken(binary, start, size);
	return x86_addresses_taken(binary, start, size);
}

bool jump_table_target(struct binary *binary, u32 table, u32 index, bool is_relative, u32 *ret)
{
	u32 size = is_relative ? sizeof(s32) : binary_abi(binary)->word_size;
	struct object_address address = { table + index * size }, target;
	const u8 *entry = binary_bytes_at(binary, address, size);

	if (!entry || (!is_relative && !relocated_pointer(binary, address, &target)))
		return false;
	if (is_relative) {
		memcpy(ret, entry, size);
		*ret += table;
	} else {
		*ret = target.value;
	}
	return true;
}

enum frame_use instruction_frame_use(struct binary *binary, struct object_address address)
{
	AUTO(freep) Dwarf_Frame *frame = binary_frame_at(binary, address);
	const struct abi *abi = binary_abi(binary);
	Dwarf_Op *cfa;
	size_t count;

	if (!frame || dwarf_frame_cfa(frame, &cfa, &count) || count != 1 ||
	    cfa->atom != DW_OP_bregx)
		return FRAME_UNKNOWN;
	if (cfa->number != abi->sp || cfa->number2 > abi->return_address_size)
		return FRAME_SET_UP;
	return cfa->number2 == abi->return_address_size ? FRAME_NONE : FRAME_UNKNOWN;
}

const char *instruction_callee(struct binary *binary, const struct instruction *instruction)
{
	const struct operand *operand = &instruction->operand;
	struct object_address target = { instruction->target };

	if (instruction->flow < FLOW_CALL || instruction->flow > FLOW_INDIRECT_JUMP)
		return NULL;
	if (operand->is_pc_relative && operand->memory_size && binary_is_user(binary)) {
		struct object_address slot = { instruction->address + operand->displacement };
		const struct relocation *relocation =
			relocation_at(binary, address_to_link(binary->file->link_base, slot));

		if (relocation && relocation->symbol)
			return relocation->symbol;
		relocated_pointer(binary, slot, &target);
	}
	if (!target.value)
		return NULL;

	const struct symbol *symbol = symbols_function_at(&binary->symbols, target);
	if (symbol && symbol->address.value == target.value &&
	    !strstr(symbol_name(&binary->symbols, symbol), "$plt"))
		return symbol_name(&binary->symbols, symbol);
	return binary_is_user(binary) && (!symbol || !symbol->size) ? plt_callee(binary, target) :
								      NULL;
}

struct object_address ftrace_site_address(const struct binary *binary, struct object_address entry,
					  const struct symbol *symbol)
{
	bool is_padded =
		symbol && entry.value - symbol->address.value == binary_abi(binary)->ftrace_padding;

	return is_padded ? symbol->address : entry;
}
