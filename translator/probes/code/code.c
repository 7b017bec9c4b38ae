// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/code/code.h"

#include <dwarf.h>

#include "translator/probes/binary/machine.h"
#include "translator/probes/code/arm64.h"
#include "translator/probes/binary/relocations.h"
#include "translator/instruction/instruction.h"

#define LONGEST_INSTRUCTION 15
#define MAX_RESOLVER_SIZE 1024

enum { EVEX = 0x62, VEX3 = 0xc4, VEX2 = 0xc5 };

bool instruction_takes_probe(struct binary *binary, struct object_address address)
{
	if (binary_abi(binary)->machine == TC_MACHINE_ARM64)
		return arm64_takes_probe(binary, address);
	return !binary_is_user(binary) || x86_takes_uprobe(binary, address);
}

bool instruction_jump_before(struct binary *binary, struct object_address end,
			     struct object_address target, struct object_address *ret)
{
	enum { NEAR_JUMP = 0xe9, NEAR_SIZE = 5, SHORT_JUMP = 0xeb, SHORT_SIZE = 2, ARM64_SIZE = 4 };
	const u8 *code = binary_bytes_at(binary, OBJECT_ADDRESS(end.value - NEAR_SIZE), NEAR_SIZE);
	s32 distance = (s32)(target.value - end.value);
	u32 size = 0;

	if (binary->file->machine == TC_MACHINE_ARM64)
		size = ARM64_SIZE;
	else if (code && code[0] == NEAR_JUMP && !memcmp(code + 1, &distance, sizeof(distance)))
		size = NEAR_SIZE;
	else if (code && code[NEAR_SIZE - SHORT_SIZE] == SHORT_JUMP &&
		 (s8)code[NEAR_SIZE - 1] == distance)
		size = SHORT_SIZE;
	*ret = OBJECT_ADDRESS(end.value - size);
	return size;
}

static size_t operand_size(const u8 *modrm)
{
	u32 mode = modrm[0] >> 6, base = modrm[0] & 7;
	bool has_index = mode != 3 && base == 4;

	if (has_index)
		base = modrm[1] & 7;
	return 1 + has_index + (mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0);
}

/* 0 for any other instruction. None of these has an immediate. */
static size_t vector_load_size(const u8 *code)
{
	static const u8 moves_and_xors[] = { 0x10, 0x28, 0x57, 0x6e, 0x6f, 0xef };
	static const u8 broadcasts[] = { 0x18, 0x58, 0x59, 0x78, 0x79, 0x7a, 0x7b, 0x7c };
	size_t prefix = code[0] == VEX2 ? 2 : code[0] == VEX3 ? 3 : code[0] == EVEX ? 4 : 0;
	u32 map = code[0] == VEX2 ? 1 : code[1] & 7;

	if (!prefix ||
	    !((map == 1 && memchr(moves_and_xors, code[prefix], sizeof(moves_and_xors))) ||
	      (map == 2 && memchr(broadcasts, code[prefix], sizeof(broadcasts)))))
		return 0;
	return prefix + 1 + operand_size(code + prefix + 1);
}

struct object_address instruction_skip_vector_loads(struct binary *binary,
						    struct object_address address)
{
	while (binary_abi(binary)->machine != TC_MACHINE_ARM64) {
		const u8 *code = binary_bytes_at(binary, address, LONGEST_INSTRUCTION);
		size_t size = code ? vector_load_size(code) : 0;

		if (!size)
			break;
		address.value += size;
	}
	return address;
}

/* The addresses that a stretch of code computes. */
static address_list addresses_taken(struct binary *binary, struct object_address start, u32 size)
{
	if (binary_abi(binary)->machine == TC_MACHINE_ARM64)
		return arm64_addresses_taken(binary, start, size);
	return x86_addresses_taken(binary, start, size);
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

/* A number may only look like an address. Where the CFI changes, an instruction starts. */
static bool starts_function(struct binary *binary, struct object_address address)
{
	AUTO(freep) Dwarf_Frame *frame = binary_frame_at(binary, address);
	Dwarf_Addr start;

	return frame && dwarf_frame_info(frame, &start, NULL, NULL) >= 0 &&
	       start == address_to_link(binary->file->link_base, address).value &&
	       instruction_frame_use(binary, address) == FRAME_NONE;
}

/* The words of the GOT, or other pointers, that a stretch of code loads. */
static address_list words_loaded(struct binary *binary, struct object_address start, u32 size)
{
	u32 pages[REGISTER_COUNT] = { 0 };
	address_list words = { 0 };
	struct instruction each;

	for (u32 at = 0; at < size && decode(binary, start.value + at, &each); at += each.size) {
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

address_list instruction_ifunc_choices(struct binary *binary, struct object_address resolver,
				       u32 size)
{
	address_list taken = addresses_taken(binary, resolver, min_t(u32, size, MAX_RESOLVER_SIZE));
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

const char *instruction_ifunc_obstacle(struct binary *binary, struct object_address resolver,
				       u32 size)
{
	size = min_t(u32, size, MAX_RESOLVER_SIZE);

	address_list taken = addresses_taken(binary, resolver, size);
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
	for (u32 at = 0; at < size && decode(binary, resolver.value + at, &each); at += each.size) {
		const char *callee = instruction_callee(binary, &each) ?: "";

		if (!strcmp(callee, "dlsym") || !strcmp(callee, "dlvsym") || strstr(callee, "vdso"))
			return "it looks up the function that it picks at run time";
	}
	return NULL;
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
