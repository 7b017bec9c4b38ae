// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/abi/liveness.h"

#include "translator/probes/abi/convention.h"
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"

#define MAX_INSTRUCTIONS 4000 /* of one walk */
#define MAX_DEPTH 64

struct walk {
	struct binary *binary;
	struct table seen; /* by address and set of registers */
	u32 steps;
	struct liveness found;
};

static void walk_release(struct walk *walk)
{
	table_release(&walk->seen, NULL);
}

static bool is_new(struct walk *walk, u32 address, u64 live)
{
	const u64 key[] = { address, live };

	return !table_put(&walk->seen, key, sizeof(key), walk);
}

/* A kernel may return by a jump to a thunk, and a module's file then shows a jump to nowhere. */
static enum flow flow_of(struct binary *binary, const struct instruction *instruction)
{
	if (instruction->flow != FLOW_JUMP || instruction->condition)
		return instruction->flow;
	if (binary->file->type == ET_REL &&
	    instruction->target - instruction->address <= instruction->size)
		return FLOW_INDIRECT_JUMP;

	const struct symbol *symbol =
		symbols_function_starting(&binary->symbols, OBJECT_ADDRESS(instruction->target));
	return symbol && !strcmp(symbol_name(&binary->symbols, symbol), "__x86_return_thunk") ?
		       FLOW_RETURN :
		       FLOW_JUMP;
}

static bool is_variadic(Dwarf_Die *function)
{
	Dwarf_Die origin = *function;

	die_follow(function, DW_AT_abstract_origin, &origin);
	DIE_FOR_EACH_CHILD(child, &origin) {
		if (dwarf_tag(&child) == DW_TAG_unspecified_parameters)
			return true;
	}
	return false;
}

/* The registers of the callee's declared parameters, if DWARF says what is called. */
static u64 declared_arguments(struct binary *binary, const struct instruction *call)
{
	struct instance caller;
	Dwarf_Die site, callee;
	u64 registers = 0;

	if (!call_site_at(binary, OBJECT_ADDRESS(call->address + call->size), &caller, &site) ||
	    !(die_follow(&site, DW_AT_call_origin, &callee) ||
	      die_follow(&site, DW_AT_abstract_origin, &callee)) ||
	    !dwarf_hasattr(&callee, DW_AT_declaration) ||
	    dwarf_hasattr(&callee, DW_AT_calling_convention))
		return 0;

	struct convention convention =
		convention_start(binary, CONVENTION_C, type_of_die(binary->dwarf_types, &callee));
	DIE_FOR_EACH_CHILD(child, &callee) {
		struct location location;

		if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
		    !convention_next(&convention, type_of_die(binary->dwarf_types, &child),
				     &location))
			registers |= location_registers(&location);
	}
	return registers;
}

static void find_reads(struct walk *walk, u32 address, u64 live, bool may_return, u32 depth);

/* gcc keeps values in any register that it knows a callee to leave alone. */
static u64 written_by_callee(struct walk *walk, const struct instruction *call)
{
	if (!call->target || walk->binary->file->type == ET_REL)
		return U64_MAX;
	return registers_written_by(walk->binary, OBJECT_ADDRESS(call->target));
}

/* A variadic function saves all the registers that may hold arguments, so it proves nothing. */
static void find_reads_by_callee(struct walk *walk, const struct instruction *call, u64 live,
				 bool may_return, u32 depth)
{
	struct instance callee;

	if (!call->target ||
	    !source_function_at(walk->binary, OBJECT_ADDRESS(call->target), &callee))
		walk->found.read |= live & declared_arguments(walk->binary, call);
	else if (!is_variadic(&callee.die))
		find_reads(walk, call->target, live, may_return, depth + 1);
}

static bool leaves_function(struct binary *binary, const struct instruction *jump)
{
	const struct symbol *to =
		symbols_function_at(&binary->symbols, OBJECT_ADDRESS(jump->target));
	size_t length;

	return to != symbols_function_at(&binary->symbols, OBJECT_ADDRESS(jump->address)) &&
	       (!to ||
		(to->address.value == jump->target &&
		 symbol_variant(symbol_name(&binary->symbols, to), &length) != VARIANT_COLD));
}

static void find_reads(struct walk *walk, u32 address, u64 live, bool may_return, u32 depth)
{
	struct semantics semantics;
	const struct instruction *instruction = &semantics.instruction;

	if (depth > MAX_DEPTH || !is_new(walk, address, live))
		return;
	while (walk->steps++ < MAX_INSTRUCTIONS &&
	       semantics_at(walk->binary, address, &semantics)) {
		walk->found.read |= semantics.read & live;
		live &= ~semantics.written & ~walk->found.read;
		address += instruction->size;
		if (!live)
			return;

		switch (flow_of(walk->binary, instruction)) {
		case FLOW_ON:
		case FLOW_NOP:
			continue;
		case FLOW_JUMP:
			if (leaves_function(walk->binary, instruction))
				find_reads_by_callee(walk, instruction, live, may_return, depth);
			else
				find_reads(walk, instruction->target, live, may_return, depth + 1);
			if (instruction->condition)
				continue;
			return;
		case FLOW_CALL:
			find_reads_by_callee(walk, instruction, live, false, depth);
			live &= ~written_by_callee(walk, instruction);
			if (live)
				continue;
			return;
		case FLOW_RETURN:
			walk->found.returned |= may_return ? live : 0;
			return;
		default:
			return;
		}
	}
}

struct liveness liveness_at(struct binary *binary, struct object_address address, u64 wanted)
{
	AUTO(walk_release) struct walk walk = { .binary = binary };

	find_reads(&walk, address.value, wanted, true, 0);
	return walk.found;
}

static u64 find_writes(struct walk *walk, u32 address, u32 depth)
{
	struct semantics semantics;
	const struct instruction *instruction = &semantics.instruction;
	u64 written = 0;

	while (written != U64_MAX && is_new(walk, address, 0)) {
		if (depth > MAX_DEPTH || walk->steps++ >= MAX_INSTRUCTIONS ||
		    !semantics_at(walk->binary, address, &semantics))
			return U64_MAX;

		enum flow flow = flow_of(walk->binary, instruction);
		if (flow == FLOW_INDIRECT_JUMP || (flow == FLOW_CALL && !instruction->target))
			return U64_MAX;
		written |= semantics.written;
		if (flow == FLOW_CALL || flow == FLOW_JUMP)
			written |= find_writes(walk, instruction->target, depth + 1);
		if (flow == FLOW_RETURN || flow == FLOW_TRAP ||
		    (flow == FLOW_JUMP && !instruction->condition))
			break;
		address += instruction->size;
	}
	return written;
}

u64 registers_written_by(struct binary *binary, struct object_address entry)
{
	u64 *written = table_get(&binary->written_registers, &entry, sizeof(entry));

	if (!written) {
		AUTO(walk_release) struct walk walk = { .binary = binary };

		written = ARENA_NEW(&binary->probes->arena, u64);
		*written = find_writes(&walk, entry.value, 0);
		table_put(&binary->written_registers, &entry, sizeof(entry), written);
	}
	return *written;
}
