// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Tells folded functions apart by their callers. The search for uses of an address looks at every
 * byte, so it may find one that is none, but misses none.
 */
#include "runtime/stack/arm64.h"
#include "translator/instruction/instruction.h"
#include "translator/probes/debuginfo/icf.h"
#include "translator/probes/types/die.h"

#define MAX_CALL_SITES 32
#define X86_CALL_SIZE 5

struct search {
	struct binary *binary;
	struct object_address target;
	const struct icf_function *function;
	struct icf_callers sites;
};

static bool has_address(struct binary *binary, Dwarf_Die *die, unsigned int name, u32 wanted)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr address;

	return !dwarf_formaddr(dwarf_attr(die, name, &attribute), &address) &&
	       address == binary_to_dwarf(binary, OBJECT_ADDRESS(wanted));
}

static bool find_callee(struct binary *binary, Dwarf_Die *block, const struct instruction *call,
			u32 depth, Dwarf_Die *ret)
{
	u32 end = call->address + call->size;

	DIE_FOR_EACH_CHILD(child, block) {
		int tag = dwarf_tag(&child);

		if ((tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) &&
		    (has_address(binary, &child, DW_AT_call_return_pc, end) ||
		     has_address(binary, &child, DW_AT_low_pc, end) ||
		     has_address(binary, &child, DW_AT_call_pc, call->address)))
			return die_follow(&child, DW_AT_call_origin, ret) ||
			       die_follow(&child, DW_AT_abstract_origin, ret);
		if (depth < MAX_DIE_DEPTH && find_callee(binary, &child, call, depth + 1, ret))
			return true;
	}
	return false;
}

/* A caller that is folded itself has the debug info of only one of its functions. */
static bool note_use(struct search *search, u32 address)
{
	struct binary *binary = search->binary;
	const struct symbol *symbol =
		symbols_function_at(&binary->symbols, OBJECT_ADDRESS(address));
	struct instruction call;
	struct instance caller;
	Dwarf_Die callee;

	if (!symbol || !instruction_at(binary, address, &call) ||
	    call.target != search->target.value || call.condition ||
	    !source_function_at(binary, symbol->address, &caller) ||
	    icf_functions_at(binary, symbol->address).count ||
	    !find_callee(binary, &caller.die, &call, 0, &callee))
		return false;

	const char *name = source_linkage_name(&callee) ?: dwarf_diename(&callee);
	if (!name || strcmp(name, search->function->symbol) != 0)
		return name;
	if (call.flow == FLOW_CALL)
		VEC_PUSH_IN(&binary->probes->arena, &search->sites.returns,
			    { address + call.size });
	else
		VEC_PUSH_IN(&binary->probes->arena, &search->sites.jumps, { address });
	return search->sites.returns.count <= MAX_CALL_SITES;
}

static bool search_x86_code(struct search *search, const u8 *code, u32 start, size_t size)
{
	struct elf_file *file = search->binary->file;
	u32 absolute = address_to_link(file->link_base, search->target).value, word;

	for (size_t at = 0; at + sizeof(word) <= size; at++) {
		u32 end = start + at + sizeof(word);

		memcpy(&word, code + at, sizeof(word));
		if ((file->type == ET_EXEC && word == absolute) ||
		    (end + word == search->target.value && !note_use(search, end - X86_CALL_SIZE)))
			return false;
	}
	return true;
}

static bool search_arm64_code(struct search *search, u32 start, size_t size)
{
	address_list taken = code_addresses_taken(search->binary, OBJECT_ADDRESS(start), size);
	struct instruction each;

	VEC_FOR_EACH(address, &taken) {
		if (address->value == search->target.value)
			return false;
	}
	for (u32 at = start; at - start < size && instruction_at(search->binary, at, &each);
	     at += each.size) {
		if (each.target == search->target.value && !note_use(search, at))
			return false;
	}
	return true;
}

/* Pointers, relocations and exported symbols all hold the address as a whole word. */
static bool search_section(struct search *search, Elf_Scn *section)
{
	struct elf_file *file = search->binary->file;
	u64 pointer = address_to_link(file->link_base, search->target).value;
	const Elf_Data *data = elf_rawdata(section, NULL);
	struct object_address start;
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) || !data ||
	    !data->d_buf)
		return true;
	if (!(header.sh_flags & SHF_EXECINSTR))
		return !memmem(data->d_buf, data->d_size, &pointer, sizeof(pointer));
	if (!elf_file_relative(file, LINK_ADDRESS(header.sh_addr), &start))
		return false;
	return file->machine == TC_MACHINE_ARM64 ?
		       search_arm64_code(search, start.value, data->d_size) :
		       search_x86_code(search, data->d_buf, start.value, data->d_size);
}

bool icf_callers_of(struct binary *binary, struct object_address address,
		    const struct icf_function *function, struct icf_callers *ret)
{
	struct search search = { .binary = binary, .target = address, .function = function };

	if (binary->file->machine == TC_MACHINE_I386)
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->file->elf, section));) {
		if (!search_section(&search, section))
			return false;
	}
	*ret = search.sites;
	return ret->returns.count || ret->jumps.count;
}
