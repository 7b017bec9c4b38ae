// SPDX-License-Identifier: GPL-2.0-or-later
/* The functions that an IFUNC's resolver may choose, found from its instructions. */
#include "translator/probes/binary/machine.h"
#include "translator/probes/binary/relocations.h"
#include "translator/probes/code/code.h"

#define MAX_RESOLVER_SIZE 1024

/* A number may only look like an address. Where the CFI changes, an instruction starts. */
static bool starts_function(struct binary *binary, struct object_address address)
{
	AUTO(freep) Dwarf_Frame *frame = binary_frame_at(binary, address);
	Dwarf_Addr start;

	return frame && dwarf_frame_info(frame, &start, NULL, NULL) >= 0 &&
	       start == address_to_link(binary->file->link_base, address).value &&
	       instruction_frame_use(binary, address) == FRAME_NONE;
}

/* The words of the GOT, or other pointers, that a range of code loads. */
static address_list words_loaded(struct binary *binary, struct object_address start, u32 size)
{
	u32 pages[REGISTER_COUNT] = { 0 };
	address_list words = { 0 };
	struct instruction each;

	for (u32 at = 0; at < size && instruction_at(binary, start.value + at, &each);
	     at += each.size) {
		const struct operand *operand = &each.operand;
		u32 base = operand->is_pc_relative	  ? each.address :
			   operand->base < REGISTER_COUNT ? pages[operand->base] :
							    0;

		if (each.flow != FLOW_ON || !each.has_operand)
			continue;
		if (base && operand->memory_size == binary_abi(binary)->word_size)
			VEC_PUSH_IN(&binary->probes->arena, &words,
				    { base + operand->displacement });
		if (each.destination < REGISTER_COUNT)
			pages[each.destination] = operand->is_pc_relative && !operand->memory_size ?
							  base + operand->displacement :
							  0;
	}
	return words;
}

address_list ifunc_choices(struct binary *binary, struct object_address resolver, u32 size)
{
	address_list taken =
		code_addresses_taken(binary, resolver, min_t(u32, size, MAX_RESOLVER_SIZE));
	address_list words = words_loaded(binary, resolver, min_t(u32, size, MAX_RESOLVER_SIZE));
	address_list choices = { 0 };

	VEC_FOR_EACH(word, &words) {
		const struct relocation *relocation =
			relocation_at(binary, address_to_link(binary->file->link_base, *word));
		struct symbol_range named =
			symbols_named(&binary->symbols,
				      relocation && relocation->symbol ? relocation->symbol : "");
		struct object_address pointee;

		if (named.count && !(named.items->flags & SYMBOL_IS_IFUNC))
			VEC_PUSH_IN(&binary->probes->arena, &taken, named.items->address);
		else if (relocation && !relocation->is_ifunc &&
			 relocated_pointer(binary, *word, &pointee))
			VEC_PUSH_IN(&binary->probes->arena, &taken, pointee);
	}
	VEC_FOR_EACH(target, &taken) {
		if (starts_function(binary, *target))
			VEC_PUSH_IN(&binary->probes->arena, &choices, *target);
	}
	return choices;
}

static bool starts_with(struct binary *binary, struct object_address address, const char *text)
{
	const u8 *bytes = binary_bytes_at(binary, address, strlen(text));

	return bytes && !memcmp(bytes, text, strlen(text));
}

const char *ifunc_obstacle(struct binary *binary, struct object_address resolver, u32 size)
{
	size = min_t(u32, size, MAX_RESOLVER_SIZE);

	address_list taken = code_addresses_taken(binary, resolver, size);
	address_list words = words_loaded(binary, resolver, size);
	struct instruction each;

	/* It looks the function up by its name and version. */
	VEC_FOR_EACH(address, &taken) {
		if (starts_with(binary, *address, "__vdso_") ||
		    starts_with(binary, *address, "__kernel_") ||
		    starts_with(binary, *address, "LINUX_2."))
			return "it picks the kernel's code in the vDSO, which uprobes cannot reach";
	}
	VEC_FOR_EACH(word, &words) {
		const struct relocation *relocation =
			relocation_at(binary, address_to_link(binary->file->link_base, *word));

		if (relocation && relocation->is_foreign_function)
			return "it may pick a function of another file";
	}
	for (u32 at = 0; at < size && instruction_at(binary, resolver.value + at, &each);
	     at += each.size) {
		const char *callee = instruction_callee(binary, &each) ?: "";

		if (!strcmp(callee, "dlsym") || !strcmp(callee, "dlvsym") || strstr(callee, "vdso"))
			return "it looks up the function that it picks at run time";
	}
	return NULL;
}
