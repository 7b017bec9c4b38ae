// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/variables/go_frame.h"

#include "translator/probes/types/die.h"
#include "translator/probes/values/symbolic_byte.h"

/* A result may be listed twice. */
die_list go_parameters_of(struct probe_scope *scope)
{
	die_list all = { 0 };

	DIE_FOR_EACH_CHILD(child, &scope->instance.die) {
		const char *name = dwarf_diename(&child) ?: "";
		bool is_new = dwarf_tag(&child) == DW_TAG_formal_parameter;

		VEC_FOR_EACH(known, &all)
			is_new &= name[0] != '~' || strcmp(dwarf_diename(known) ?: "", name) != 0;
		if (is_new)
			VEC_PUSH_IN(&scope->probes->arena, &all, child);
	}
	return all;
}

/* From the CFA, at a function's entry; -1 unless it is all in the caller's frame. */
static s64 offset_in_arguments(const struct binary *binary, const struct location *location)
{
	const struct abi *abi = binary_abi(binary);
	struct symbolic_byte first;

	bytes_of_location(location, &first, 1);
	if (!first.is_in_memory || register_of_fetch(first.base) != abi->sp ||
	    first.offset < abi->word_size)
		return -1;
	return first.offset - abi->word_size;
}

/* 0 if the file does not hold it. */
static u64 number_at(struct binary *binary, u64 address, u32 size)
{
	const u8 *bytes =
		address <= U32_MAX ? binary_bytes_at(binary, OBJECT_ADDRESS(address), size) : NULL;
	u64 number = 0;

	if (bytes)
		memcpy(&number, bytes, size);
	return number;
}

/* From the function table of Go 1.18 and later; -1 if it is not there. */
static s64 size_of_arguments(struct binary *binary, struct object_address entry)
{
	enum { GO_1_18 = 0xfffffff0, GO_1_20, FUNCTION_COUNT = 0, FUNCTION_TABLE = 7 };
	struct symbol_range table = symbols_named(&binary->symbols, "runtime.pclntab");
	struct symbol_range text = symbols_named(&binary->symbols, "runtime.text");
	u32 word = binary_abi(binary)->word_size;

	if (!table.count || !text.count)
		return -1;

	u64 header = table.items->address.value, wanted = entry.value - text.items->address.value;
	u64 magic = number_at(binary, header, sizeof(u32)), fields = header + sizeof(u64);
	u64 rows = header + number_at(binary, fields + (u64)FUNCTION_TABLE * word, word);
	u64 low = 0, high = (u32)number_at(binary, fields + FUNCTION_COUNT, word);

	/* A row locates a function and its record: entry, name, size of arguments... */
	while ((magic == GO_1_18 || magic == GO_1_20) && low < high) {
		u64 middle = low + (high - low) / 2;
		u64 row = number_at(binary, rows + middle * sizeof(u64), sizeof(u64));

		if ((u32)row == wanted)
			return (s32)number_at(binary, rows + (row >> 32) + 2 * sizeof(u32),
					      sizeof(u32));
		if ((u32)row < wanted)
			low = middle + 1;
		else
			high = middle;
	}
	return -1;
}

static struct convention start(struct probe_scope *scope, enum convention_kind kind)
{
	return convention_start(scope->binary, kind, scope->binary->dwarf_types->void_type);
}

/* What is on the stack is followed by room to spill the parameters that come in registers. */
bool go_shows_all_parameters(struct probe_scope *scope)
{
	struct convention convention = start(scope, go_convention_of(scope->binary, scope->symbol));
	struct convention spills = start(scope, CONVENTION_GO_STACK);
	u64 word = binary_abi(scope->binary)->word_size;
	die_list parameters = go_parameters_of(scope);
	struct location location;

	VEC_FOR_EACH(die, &parameters) {
		const struct probe_type *type = type_of_die(scope->binary->dwarf_types, die);

		if (die_flag(die, DW_AT_variable_parameter) && !convention.has_returned)
			go_start_results(&convention);
		if (convention_next(&convention, type, &location))
			return false;
		if (!convention.has_returned && location.parts.count &&
		    location.parts.items->kind != PART_IN_MEMORY)
			convention_next(&spills, type, &location);
	}
	return (s64)(ALIGN(convention.stack_bytes, word) + ALIGN(spills.stack_bytes, word)) ==
	       size_of_arguments(scope->binary, scope->address);
}

/* Results take the registers anew, and on the stack they follow the parameters. */
static struct convention start_results(struct probe_scope *entry, const die_list *parameters)
{
	struct convention convention = start(entry, go_convention_of(entry->binary, entry->symbol));
	struct location location;

	VEC_FOR_EACH(die, parameters) {
		if (!die_flag(die, DW_AT_variable_parameter))
			convention_next(&convention, type_of_die(entry->binary->dwarf_types, die),
					&location);
	}
	go_start_results(&convention);
	return convention;
}

/* Where the first result on the stack is. False if that is not known. */
static bool find_stack_results(struct probe_scope *entry, Dwarf_Die *die,
			       struct convention *convention)
{
	struct location location;
	s64 offset = location_before_prologue(entry, die, &location) ?
			     -1 :
			     offset_in_arguments(entry->binary, &location);

	if (offset >= 0)
		convention->stack_bytes = offset;
	return offset >= 0 || go_shows_all_parameters(entry);
}

struct results {
	struct probe_scope *entry;
	struct convention convention;
	bool has_stack, is_stack_known;
};

static const char *locate_result(struct results *results, Dwarf_Die *die, struct variable *result)
{
	struct convention trial = results->convention;
	const char *problem = convention_next(&trial, result->type, &result->location);
	bool is_on_stack = !problem && type_complete(result->type)->size &&
			   result->location.parts.items->kind == PART_IN_MEMORY;

	if (is_on_stack && !results->has_stack) {
		results->has_stack = true;
		results->is_stack_known =
			find_stack_results(results->entry, die, &results->convention);
	}
	problem = convention_next(&results->convention, result->type, &result->location);
	if (!is_on_stack || results->is_stack_known)
		return problem;
	result->location = (struct location){ 0 };
	return "it is on the stack, after parameters that the debug info leaves out";
}

/* Several results are the members of a structure. One that has a name is also a variable. */
void go_add_results(struct probe_scope *scope)
{
	struct probes *probes = scope->probes;
	struct probe_scope *entry = scope->entry;
	die_list parameters = go_parameters_of(entry);
	struct results results = { entry, .convention = start_results(entry, &parameters) };
	struct probe_type *tuple = type_new(scope->binary->dwarf_types, TYPE_STRUCT);
	struct variable all = { .name = "return", .role = ROLE_RESULT, .type = tuple };
	struct variable each = { .role = ROLE_LOCAL };

	VEC_FOR_EACH(die, &parameters) {
		if (!die_flag(die, DW_AT_variable_parameter))
			continue;
		each.name = dwarf_diename(die) ?: "~";
		each.type = type_of_die(scope->binary->dwarf_types, die);
		each.problem = locate_result(&results, die, &each);
		if (each.name[0] != '~' && strcmp(each.name, "_") != 0)
			scope_add(scope, each);
		else
			each.name = arena_printf(&probes->arena, "r%zu", tuple->members.count);

		u64 size = type_complete(each.type)->size;
		VEC_PUSH_IN(&probes->arena, &tuple->members,
			    { each.name, each.type, .bit_offset = 8 * tuple->size });
		location_append(probes, &all.location, &each.location, 0, 8 * size);
		tuple->size += size;
	}
	tuple->has_members = true;
	if (tuple->members.count == 1)
		all = (struct variable){ "return", .role = ROLE_RESULT, .type = each.type,
					 .location = each.location, .problem = each.problem };
	if (tuple->members.count)
		scope_add(scope, all);
}
