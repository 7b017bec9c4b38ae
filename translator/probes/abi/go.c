// SPDX-License-Identifier: GPL-2.0-or-later
/* Go's conventions, as its compiler's abi-internal.md specifies them. */
#include "translator/instruction/semantics.h"
#include "translator/object/elf/go.h"
#include "translator/probes/abi/convention.h"

static const u8 x86_64_registers[] = { DWARF_RAX, DWARF_RBX, DWARF_RCX, DWARF_RDI,    DWARF_RSI,
				       DWARF_R8,  DWARF_R9,  DWARF_R10, DWARF_R10 + 1 };

struct assignment {
	struct convention convention;
	struct location location;
	u64 size; /* that the location covers */
	u32 visits;
};

u32 go_integer_register_count(const struct binary *binary, enum convention_kind kind)
{
	if (kind != CONVENTION_GO)
		return 0;
	return binary_abi(binary)->machine == TC_MACHINE_ARM64 ? 16 : ARRAY_SIZE(x86_64_registers);
}

static bool assign_register(struct assignment *assignment, bool is_float, u64 offset, u64 size)
{
	struct convention *convention = &assignment->convention;
	struct binary *binary = convention->binary;
	bool is_arm64 = binary_abi(binary)->machine == TC_MACHINE_ARM64;
	u32 index = is_float ? convention->vector_registers++ : convention->integer_registers++;
	u32 count = !is_float ? go_integer_register_count(binary, CONVENTION_GO) :
		    is_arm64  ? 16 :
				15;

	/* Each structure that ends with an empty field has up to a word of padding. */
	if (index >= count || size > sizeof(u64) ||
	    offset - assignment->size > MAX_TYPE_DEPTH * sizeof(u64))
		return false;
	convention_add_register(binary, TC_NO_REGISTER, offset - assignment->size,
				&assignment->location);
	convention_add_register(binary,
				is_float ? FIRST_VECTOR + index :
				is_arm64 ? index :
					   x86_64_registers[index],
				size, &assignment->location);
	assignment->size = offset + size;
	return true;
}

/* Each scalar gets a register of its own. False if some part gets none. */
static bool assign(struct assignment *assignment, const struct probe_type *type, u64 offset,
		   u32 depth)
{
	type = type_complete(type);
	if (depth > MAX_TYPE_DEPTH || assignment->visits++ > MAX_TYPE_VISITS)
		return false;
	if (type->kind == TYPE_ARRAY)
		return !type->count ||
		       (type->count == 1 && assign(assignment, type->target, offset, depth + 1));
	if (type->is_complex)
		return assign_register(assignment, true, offset, type->size / 2) &&
		       assign_register(assignment, true, offset + type->size / 2, type->size / 2);
	if (!type_has_fields(type))
		return assign_register(assignment, type->kind == TYPE_FLOAT, offset, type->size);
	VEC_FOR_EACH(member, &type->members) {
		if (!assign(assignment, member->type, offset + member->bit_offset / 8, depth + 1))
			return false;
	}
	return true;
}

/* 0 if it is not known. */
static u64 alignment_of(const struct probe_type *type, u32 depth, u32 *visits)
{
	u64 alignment = 1;

	type = type_complete(type);
	if (depth > MAX_TYPE_DEPTH || ++*visits > MAX_TYPE_VISITS || type->is_declaration)
		return 0;
	if (type->kind == TYPE_ARRAY)
		return alignment_of(type->target, depth + 1, visits);
	if (!type_has_fields(type))
		return type->is_complex ? type->size / 2 : type->size;
	VEC_FOR_EACH(member, &type->members) {
		u64 own = alignment_of(member->type, depth + 1, visits);

		if (!own)
			return 0;
		alignment = max_t(u64, alignment, own);
	}
	return alignment;
}

const char *go_next(struct convention *convention, const struct probe_type *type,
		    struct location *ret)
{
	struct probes *probes = convention->binary->probes;
	const struct abi *abi = binary_abi(convention->binary);
	struct assignment assignment = { .convention = *convention };
	u32 visits = 0;
	u64 size = type_complete(type)->size;
	u64 alignment = min_t(u64, alignment_of(type, 0, &visits), abi->word_size);

	if (!alignment)
		return unclassified;
	if (convention->kind == CONVENTION_GO && size && assign(&assignment, type, 0, 0)) {
		*convention = assignment.convention;
		*ret = assignment.location;
		return NULL;
	}

	/* The word at the stack pointer is for a return address, on arm64 too. */
	u64 offset = ALIGN(convention->stack_bytes, alignment);
	convention->stack_bytes = offset + size;
	offset += abi->word_size - (convention->has_returned ? abi->return_address_size : 0);
	*ret = location_whole(
		probes, PART_IN_MEMORY,
		fetch_with(probes, FETCH_ADD, fetch_register(probes, abi->sp), (s64)offset));
	return NULL;
}

void go_start_results(struct convention *convention)
{
	convention->stack_bytes =
		ALIGN(convention->stack_bytes, (u64)binary_abi(convention->binary)->word_size);
	convention->integer_registers = convention->vector_registers = 0;
	convention->has_returned = true;
}

/* C code in a Go program lies outside these labels, or has no package in its name. */
static bool is_go_function(struct binary *binary, const struct symbol *symbol)
{
	const char *name = symbol_name(&binary->symbols, symbol);
	struct symbol_range start = symbols_named(&binary->symbols, "runtime.text");
	struct symbol_range end = symbols_named(&binary->symbols, "runtime.etext");

	return strchr(name, '.') && (!start.count || !end.count ||
				     (symbol->address.value >= start.items->address.value &&
				      symbol->address.value < end.items->address.value));
}

enum convention_kind go_convention_of(struct binary *binary, const struct symbol *symbol)
{
	if (!symbol || !binary_is_user(binary) || !is_built_by_go(binary->file) ||
	    !is_go_function(binary, symbol))
		return CONVENTION_UNKNOWN;

	/* Functions in assembly have this suffix just if the others take arguments in registers. */
	const char *suffix = strrchr(symbol_name(&binary->symbols, symbol), '.');
	if (binary_abi(binary)->machine == TC_MACHINE_I386 || !strcmp(suffix, ".abi0") ||
	    !symbols_named(&binary->symbols, "runtime.goexit.abi0").count)
		return CONVENTION_GO_STACK;
	return CONVENTION_GO;
}
