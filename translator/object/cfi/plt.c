// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/cfi/plt.h"

#include "translator/instruction/semantics.h"

#define WORD 8
#define MAX_PLT_SIZE (16U << 20)
/* The return address, the relocation's number and the link map. */
#define DEPTH_AT_RESOLVER (3 * WORD)

static bool is_push(const struct semantics *semantics)
{
	return semantics->transfer_count && semantics->transfers[0].is_push;
}

static bool is_jump(const struct instruction *instruction)
{
	return instruction->flow == FLOW_INDIRECT_JUMP ||
	       (instruction->flow == FLOW_JUMP && !instruction->condition);
}

/* False for any instruction that a stub would not have. */
static bool take_instruction(struct machine_code *code, struct semantics *ret)
{
	const struct instruction *instruction = &ret->instruction;

	if (!semantics_decode(code, ret) || instruction->is_unlikely ||
	    (instruction->writes_sp && !is_push(ret)) ||
	    !(instruction->flow <= FLOW_NOP || instruction->flow == FLOW_TRAP ||
	      is_jump(instruction)))
		return false;
	code->bytes += instruction->size;
	code->size -= instruction->size;
	code->address += instruction->size;
	return true;
}

/*
 * A run of instructions ends with a jump, and starts with only the return address on the stack.
 * The exception is the run that enters ld.so, to which linkers leave more or less to push.
 */
static bool decode_run(struct machine_code *code, struct spans *instructions)
{
	size_t first = instructions->count;
	struct semantics semantics;
	const struct instruction *next = &semantics.instruction;
	bool enters_resolver = false;
	u32 depth = WORD;

	do {
		if (!take_instruction(code, &semantics) || depth > DEPTH_AT_RESOLVER) {
			instructions->count = first;
			return false;
		}

		bool is_padding = next->flow == FLOW_NOP || next->flow == FLOW_TRAP;
		if (!is_padding || instructions->count > first)
			VEC_PUSH(instructions,
				 { .start = next->address, .end = code->address, .value = depth });
		/* Only the link map is pushed from memory. */
		enters_resolver |= is_push(&semantics) && next->operand.memory_size;
		depth += is_push(&semantics) ? WORD : 0;
	} while (!is_jump(next));

	for (size_t i = first; enters_resolver && i < instructions->count; i++)
		instructions->items[i].value += DEPTH_AT_RESOLVER - depth;
	return true;
}

void plt_decode(struct elf_file *file, struct spans *instructions)
{
	static const char *const names[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };

	if (file->machine != TC_MACHINE_X86_64 || file->type == ET_REL)
		return;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		Elf_Scn *section = elf_file_section(file, names[i]);
		struct span whole;
		Elf_Data *data;

		if (!section || elf_file_section_data(file, section, &data, NULL) ||
		    !elf_file_code_span(file, elf_file_section_address(file, section),
					min_t(size_t, data->d_size, MAX_PLT_SIZE), &whole))
			continue;

		struct machine_code code = { .machine = file->machine,
					     .bytes = data->d_buf,
					     .size = whole.end - whole.start,
					     .address = whole.start };
		while (decode_run(&code, instructions))
			;
	}
}
