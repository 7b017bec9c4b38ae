// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/cfi/plt.h"

#include "translator/object/elf/cursor.h"

#define WORD 8
#define MAX_PLT_SIZE (16U << 20)
/* The return address, the relocation's number and the link map. */
#define DEPTH_AT_RESOLVER (3 * WORD)

enum effect { PADS, KEEPS_STACK, PUSHES, PUSHES_LINK_MAP, JUMPS };

static const struct instruction {
	const char *opcode;
	u8 opcode_size, size;
	enum effect effect;
} known_instructions[] = {
	{ "\xff\x25", 2, 6, JUMPS },		   /* jmp *slot(%rip) */
	{ "\x68", 1, 5, PUSHES },		   /* push $number */
	{ "\xe9", 1, 5, JUMPS },		   /* jmp first_entry */
	{ "\xf3\x0f\x1e\xfa", 4, 4, KEEPS_STACK }, /* endbr64 */
	{ "\x41\xbb", 2, 6, KEEPS_STACK },	   /* mov $number, %r11d */
	{ "\x41\x53", 2, 2, PUSHES },		   /* push %r11 */
	{ "\xff\x35", 2, 6, PUSHES_LINK_MAP },	   /* push slot(%rip) */
	{ "\xf2\xff\x25", 3, 7, JUMPS },	   /* the jumps again, with a bnd prefix */
	{ "\xf2\xe9", 2, 6, JUMPS },
	{ "\xcc", 1, 1, PADS },
	{ "\x90", 1, 1, PADS },
	{ "\x66\x90", 2, 2, PADS },
	{ "\x0f\x1f\x00", 3, 3, PADS },
	{ "\x0f\x1f\x40", 3, 4, PADS },
	{ "\x0f\x1f\x44", 3, 5, PADS },
	{ "\x66\x0f\x1f\x44", 4, 6, PADS },
};

static const struct instruction *take_instruction(struct cursor *code)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_instructions); i++) {
		const struct instruction *known = &known_instructions[i];

		if (known->size <= cursor_left(code) &&
		    !memcmp(code->at, known->opcode, known->opcode_size)) {
			cursor_take(code, known->size);
			return known;
		}
	}
	return NULL;
}

/*
 * A run of instructions ends with a jump, and starts with only the return address on the stack.
 * The exception is the run that enters ld.so, to which linkers leave more or less to push.
 */
static bool decode_run(struct cursor *code, u32 *address, struct spans *instructions)
{
	size_t first = instructions->count;
	const struct instruction *next;
	bool enters_resolver = false;
	u32 depth = WORD;

	do {
		next = take_instruction(code);
		if (!next || depth > DEPTH_AT_RESOLVER) {
			instructions->count = first;
			return false;
		}
		if (next->effect != PADS || instructions->count > first)
			VEC_PUSH(instructions, { .start = *address,
						 .end = *address + next->size,
						 .value = depth });
		*address += next->size;
		enters_resolver |= next->effect == PUSHES_LINK_MAP;
		depth += next->effect == PUSHES || next->effect == PUSHES_LINK_MAP ? WORD : 0;
	} while (next->effect != JUMPS);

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

		struct cursor code = cursor_over(data->d_buf, whole.end - whole.start);
		while (decode_run(&code, &whole.start, instructions))
			;
	}
}
