// SPDX-License-Identifier: GPL-2.0-or-later
/* Parameters after a function's first instruction, and in inlined copies. DWARF decides. */
#include "translator/probes/abi/liveness.h"
#include "translator/probes/abi/prologue.h"
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"
#include "translator/probes/variables/expression.h"
#include "translator/probes/variables/parameters.h"

struct check {
	struct probe_scope *scope;
	struct linkage linkage;
	struct object_address entry;

	/* Each is made when it is first needed. */
	struct prologue *to_here, *all_paths;
	struct probe_scope *at_entry;
};

static const char *frame_address(struct probe_scope *scope, const struct fetch **ret)
{
	static const Dwarf_Op cfa = { .atom = DW_OP_call_frame_cfa };

	return expression_evaluate(&(struct evaluation){ .scope = scope, .binary = scope->binary },
				   &cfa, 1, ret);
}

static bool is_in_callers_frame(struct probe_scope *scope, const struct fetch *address)
{
	struct symbolic_byte memory = byte_in_memory(address);
	const struct fetch *top;

	return !frame_address(scope, &top) && byte_in_memory(top).base == memory.base &&
	       byte_in_memory(top).offset <= memory.offset;
}

void parameter_fix_reference(struct probe_scope *scope, const struct linkage *linkage,
			     struct variable *variable)
{
	struct binary *binary = scope->binary;
	const struct probe_type *type = type_complete(variable->type);
	const struct location_part *part = variable->location.parts.items;
	struct location passed;

	if (linkage->compiler != COMPILER_LLVM || variable->problem || !part ||
	    part->kind != PART_IN_MEMORY || part->width != U64_MAX || type_is_scalar(type) ||
	    !is_in_callers_frame(scope, part->fetch))
		return;

	struct convention first =
		convention_start(binary, linkage->convention, binary->dwarf_types->void_type);
	if (convention_next(&first, type, &passed)) {
		if (type->size > sizeof(u64) && linkage->is_optimised && !linkage->is_c_family)
			variable->problem =
				"the debug info may give the location of a pointer to it as its own";
	} else if (passed.parts.count && passed.parts.items->kind == PART_IN_MEMORY &&
		   !(location_registers(&passed) & register_bit(binary_abi(binary)->sp))) {
		variable->location =
			location_pointed_at(scope->probes, &variable->location,
					    binary_is_user(binary), binary_abi(binary)->word_size);
	}
}

static void follow_to_here(struct check *check)
{
	struct prologue_goal goal = { check->linkage.is_optimised ? GOAL_ADDRESS :
								    GOAL_ADDRESS_BEFORE_CALLS,
				      check->scope->address };

	if (!check->to_here)
		check->to_here = prologue_follow(check->scope->binary, check->entry, goal);
}

/* LLVM's scheduler may delay the move into a register that the debug info already names. */
static bool is_callers_register(struct check *check, struct symbolic_byte byte)
{
	u32 number = register_of_fetch(byte.base);

	if (check->linkage.compiler != COMPILER_LLVM || number == TC_NO_REGISTER ||
	    may_hold_argument(check->scope->binary, &check->linkage, number))
		return false;
	follow_to_here(check);
	return prologue_has_arrived(check->to_here) &&
	       byte_equal(prologue_contents(check->to_here, byte), byte);
}

/*
 * byte is in terms of the registers here. An unoptimised copy may be made in a way that is not
 * followed.
 */
static bool is_yet_to_be_stored(struct check *check, struct symbolic_byte byte)
{
	struct binary *binary = check->scope->binary;

	if (!byte.is_in_memory)
		return is_callers_register(check, byte);
	if (fetch_reads_memory(byte.base))
		return is_yet_to_be_stored(check, byte_in_memory(byte.base->left));
	follow_to_here(check);

	struct symbolic_byte memory = prologue_address(check->to_here, byte), first;
	if (!prologue_has_arrived(check->to_here) || !memory.base ||
	    prologue_has_stored(check->to_here, memory) ||
	    (!check->linkage.is_optimised && prologue_has_unknown_store(check->to_here)))
		return false;
	if (byte_is_in_own_frame(binary, memory))
		return true;
	if (register_of_fetch(memory.base) != binary_abi(binary)->sp)
		return false;
	check->all_paths = check->all_paths ?:
					      prologue_follow(binary, check->entry,
							      (struct prologue_goal){ .kind = GOAL_NONE });
	return prologue_first_store(check->all_paths, memory, &first) &&
	       is_spill(binary, &check->linkage, memory, first);
}

/* A stack slot may be filled after an early exit, bit by bit, or only in part. */
static void drop_unstored(struct check *check, struct variable *variable)
{
	u32 count = min_t(u64, type_complete(variable->type)->size, MAX_FOLLOWED_SIZE);
	struct symbolic_byte bytes[MAX_FOLLOWED_SIZE];
	u32 dropped = 0, kept = 0;

	bytes_of_location(&variable->location, bytes, count);
	for (u32 i = 0; i < count; i++) {
		if (is_yet_to_be_stored(check, bytes[i])) {
			bytes[i] = (struct symbolic_byte){ 0 };
			dropped++;
		}
		kept += !!bytes[i].base;
	}
	if (dropped && !kept)
		variable->problem = "it has not been stored in its stack slot yet";
	/* In unoptimised code the rest is padding, and the whole is to keep its address. */
	else if (dropped && check->linkage.is_optimised)
		variable->location = location_of_bytes(check->scope->probes, bytes, count);
}

/* NULL unless it is in memory as a whole at the function's entry. */
static const struct fetch *address_at_entry(struct check *check, const struct variable *variable)
{
	if (!check->at_entry) {
		check->at_entry = entry_value_scope(check->scope);
		check->at_entry->load = load_frame;
	}
	VEC_FOR_EACH(same, &scope_load(check->at_entry)->variables) {
		if (same->role == ROLE_PARAMETER && !strcmp(same->name, variable->name ?: "") &&
		    !same->problem && same->location.parts.count == 1 &&
		    same->location.parts.items->kind == PART_IN_MEMORY)
			return same->location.parts.items->fetch;
	}
	return NULL;
}

/* Unless that register never changes, the pointer is kept from the entry. */
static void replace_untracked(struct check *check, struct variable *variable, u32 number)
{
	struct probe_scope *scope = check->scope;
	const struct fetch *address = address_at_entry(check, variable), *frame;

	if (register_of_fetch(address) == number &&
	    !(registers_written_by(scope->binary, check->entry) & register_bit(number)))
		return;
	variable->problem = !address ? "the debug info does not track the pointer to it" :
			    frame_address(scope, &frame) ?:
				       entry_value_save(check->at_entry, address, frame, &address);
	variable->location = location_whole(scope->probes, PART_IN_MEMORY, address);
}

/* gcc may give a structure that it does not track the register that it came in, throughout. */
static bool is_in_reused_register(const struct check *check, struct variable *variable)
{
	const Dwarf_Op *op = die_single_expression(&variable->die, DW_AT_location);
	u64 number;

	return check->linkage.compiler == COMPILER_GCC && !type_is_scalar(variable->type) && op &&
	       operation_is_register(op, &number) &&
	       location_registers(&variable->location) &
		       registers_written_by(check->scope->binary, check->entry);
}

void parameters_locate_in_body(struct probe_scope *scope, parameter_list *parameters)
{
	struct binary *binary = scope->binary;
	struct check check = { .scope = scope };
	bool has_entry = source_entry_of(binary, &scope->instance.function, &check.entry);

	check.linkage = linkage_of(binary, &scope->instance.function, scope->symbol);
	VEC_FOR_EACH(parameter, parameters) {
		struct variable *variable = &parameter->variable;

		variable->problem =
			location_of_die(scope, binary, &variable->die, &variable->location);
		parameter_fix_reference(scope, &check.linkage, variable);
		/* A copy's parameter may be any of its caller's variables, filled by any call. */
		if (!has_entry || variable->problem || instance_is_inlined(&scope->instance))
			continue;

		u32 pointer = untracked_pointer_of(binary, &check.linkage, &variable->die);
		if (is_in_reused_register(&check, variable))
			variable->problem = "the debug info leaves it in a register that is reused";
		else if (pointer == TC_NO_REGISTER)
			drop_unstored(&check, variable);
		else
			replace_untracked(&check, variable, pointer);
	}
	prologue_free(check.to_here);
	prologue_free(check.all_paths);
}
