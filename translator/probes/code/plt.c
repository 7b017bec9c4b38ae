// SPDX-License-Identifier: GPL-2.0-or-later
/* Which function a PLT stub leads to. */
#include "translator/probes/binary/relocations.h"
#include "translator/probes/code/code.h"

#define MAX_X86_INSTRUCTIONS 3

/* The GOT entry that the stub jumps through, after any endbr64 and mold's move to r11; or 0. */
static u32 x86_got_entry(struct binary *binary, u32 address)
{
	struct instruction each;

	for (u32 i = 0; i < MAX_X86_INSTRUCTIONS && instruction_at(binary, address, &each); i++) {
		if (each.flow == FLOW_INDIRECT_JUMP && each.operand.is_pc_relative)
			return instruction_pc_relative(&each);
		if (each.flow != FLOW_ON || each.operand.memory_size ||
		    each.written & ~register_bit(DWARF_R11))
			break;
		address += each.size;
	}
	return 0;
}

/* adrp x16, PAGE; ldr x17, [x16, OFFSET]. A landing pad before them changes nothing. */
static u32 arm64_got_entry(struct binary *binary, u32 address)
{
	struct instruction page, load;

	if (!instruction_at(binary, address, &page) || !page.operand.is_page ||
	    !instruction_at(binary, address + page.size, &load) || load.destination != ARM64_IP1 ||
	    load.operand.base != ARM64_IP0 || load.operand.index != TC_NO_REGISTER ||
	    !load.operand.memory_size)
		return 0;
	return instruction_pc_relative(&page) + load.operand.displacement;
}

const char *plt_callee(struct binary *binary, struct object_address address)
{
	const struct elf_file *file = binary->file;
	struct object_address entry = { file->machine == TC_MACHINE_ARM64 ?
						arm64_got_entry(binary, address.value) :
						x86_got_entry(binary, address.value) };
	const struct relocation *relocation =
		entry.value ? relocation_at(binary, address_to_link(file->link_base, entry)) : NULL;

	return relocation ? relocation->symbol : NULL;
}
