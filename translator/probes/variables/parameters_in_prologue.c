// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * DWARF gives a parameter a single location for the whole function in unoptimised code, or if its
 * address is taken. It arrives somewhere else. The prologue's code that moves it says where,
 * whatever the language and the calling convention.
 */
#include "translator/probes/abi/liveness.h"
#include "translator/probes/abi/prologue.h"
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"
#include "translator/probes/variables/parameters.h"

#define MAX_LATER_LOCATIONS 3

/* The prologues are followed when they are first needed. */
struct resolver {
	struct probe_scope *scope;
	struct binary *binary;
	const struct linkage *linkage;
	struct prologue *to_end, *all_paths;
};

static void resolver_release(struct resolver *resolver)
{
	prologue_free(resolver->to_end);
	prologue_free(resolver->all_paths);
}

static struct prologue *to_end(struct resolver *resolver)
{
	struct probe_scope *scope = resolver->scope;
	struct prologue_goal goal = { GOAL_ADDRESS, scope->address };

	if (!resolver->to_end) {
		source_prologue_end(scope->binary, &scope->instance, &goal.address);
		resolver->to_end = prologue_follow(scope->binary, scope->address, goal);
	}
	return resolver->to_end;
}

static struct prologue *all_paths(struct resolver *resolver)
{
	if (!resolver->all_paths)
		resolver->all_paths = prologue_follow(resolver->binary, resolver->scope->address,
						      (struct prologue_goal){ .kind = GOAL_NONE });
	return resolver->all_paths;
}

static bool first_store(struct resolver *resolver, struct symbolic_byte memory,
			struct symbolic_byte *ret)
{
	return prologue_first_store(to_end(resolver), memory, ret) ||
	       prologue_first_store(all_paths(resolver), memory, ret);
}

bool may_hold_argument(const struct binary *binary, const struct linkage *linkage, u32 number)
{
	const struct abi *abi = binary_abi(binary);

	if (number == TC_NO_REGISTER || number == abi->sp)
		return false;
	if (linkage->compiler == COMPILER_GO || (linkage->is_c_family && !linkage->convention))
		return true;
	if (number >= FIRST_VECTOR)
		return number < FIRST_VECTOR + 8;
	if (abi->machine == TC_MACHINE_ARM64)
		return number <= 8;
	if (abi->machine == TC_MACHINE_I386)
		return number < DWARF_EBX;
	return number <= DWARF_R10 && number != DWARF_RBX && number != DWARF_RBP;
}

/* Go's and Microsoft's conventions have the caller leave room for what comes in registers. */
bool is_spill(const struct binary *binary, const struct linkage *linkage,
	      struct symbolic_byte memory, struct symbolic_byte byte)
{
	static const u8 microsoft_registers[] = { DWARF_RCX, DWARF_RDX, DWARF_R8, DWARF_R9 };
	u32 number = byte.is_in_memory ? TC_NO_REGISTER : register_of_fetch(byte.base);
	u32 slot = memory.offset / sizeof(u64) - 1;

	if (linkage->compiler == COMPILER_GO)
		return number != TC_NO_REGISTER;
	return binary_abi(binary)->machine == TC_MACHINE_X86_64 &&
	       slot < ARRAY_SIZE(microsoft_registers) &&
	       (number == microsoft_registers[slot] || number == FIRST_VECTOR + slot);
}

/* What a byte of memory holds once the prologue has run. */
static struct symbolic_byte settled_byte(struct resolver *resolver, struct symbolic_byte memory,
					 bool is_single_location)
{
	bool is_own = byte_is_in_own_frame(resolver->binary, memory);
	bool is_callers = register_of_fetch(memory.base) == binary_abi(resolver->binary)->sp;
	struct symbolic_byte byte = { 0 };

	if (is_own && !first_store(resolver, memory, &byte))
		return (struct symbolic_byte){ 0 };
	if (is_own || (is_callers && is_single_location && first_store(resolver, memory, &byte) &&
		       is_spill(resolver->binary, resolver->linkage, memory, byte)))
		return byte;
	return memory;
}

/* A register that was not followed to the prologue's end stands for itself. */
static struct symbolic_byte settled_register(struct resolver *resolver, u32 number, u32 byte)
{
	struct symbolic_byte own = byte_in_register(resolver->binary->probes, number, byte);
	struct symbolic_byte settled =
		prologue_has_arrived(to_end(resolver)) ?
			prologue_register_byte(to_end(resolver), number, byte) :
			own;

	return byte_equal(settled, own) &&
			       !may_hold_argument(resolver->binary, resolver->linkage, number) ?
		       (struct symbolic_byte){ 0 } :
		       settled;
}

/* NULL if that is not known. */
static const struct fetch *settled_word(struct resolver *resolver, const struct fetch *fetch,
					bool is_single_location)
{
	struct binary *binary = resolver->binary;
	struct symbolic_byte bytes[sizeof(u64)];
	u32 size = binary_abi(binary)->word_size;

	if (fetch->kind == FETCH_OPERAND) {
		for (u32 i = 0; i < size; i++)
			bytes[i] = settled_register(resolver, fetch->number, i);
		return bytes_as_word(binary, bytes, size);
	}
	if (fetch->kind == FETCH_BINARY && fetch->right->kind == FETCH_CONSTANT) {
		const struct fetch *left = settled_word(resolver, fetch->left, is_single_location);

		return left ? fetch_binary(binary->probes, fetch->op, left, fetch->right) : NULL;
	}
	if (!fetch_reads_memory(fetch))
		return fetch_has_operand(fetch) ? NULL : fetch;

	struct symbolic_byte memory =
		byte_in_memory(settled_word(resolver, fetch->left, is_single_location));
	size = fetch->right->number;
	for (u32 i = 0; memory.base && i < size; i++)
		bytes[i] = settled_byte(resolver, byte_plus(memory, (s32)i), is_single_location);
	return memory.base ? bytes_as_word(binary, bytes, size) : NULL;
}

/* In a register, on the caller's stack, or at that very offset from a pointer in one of those. */
static bool may_be_argument(const struct resolver *resolver, struct symbolic_byte byte, u32 index)
{
	const struct fetch *base = byte.base;
	u32 sp = binary_abi(resolver->binary)->sp;

	if (!base || byte_is_in_own_frame(resolver->binary, byte))
		return false;
	if (byte.is_in_memory && register_of_fetch(base) == sp)
		return true;
	if (byte.is_in_memory && (u32)byte.offset != index)
		return false;
	if (byte.is_in_memory && fetch_reads_memory(base))
		return register_of_fetch(byte_in_memory(base->left).base) == sp;
	return may_hold_argument(resolver->binary, resolver->linkage, register_of_fetch(base));
}

u32 untracked_pointer_of(struct binary *binary, const struct linkage *linkage, Dwarf_Die *die)
{
	const Dwarf_Op *op = die_single_expression(die, DW_AT_location);
	u32 number = op ? op->atom - DW_OP_breg0 : TC_NO_REGISTER;

	/* Unoptimised code leaves alone the registers that it has to save. */
	if (linkage->compiler != COMPILER_GCC || number >= REGISTER_COUNT || op->number ||
	    number == binary_abi(binary)->sp ||
	    (!linkage->is_optimised && !may_hold_argument(binary, linkage, number)))
		return TC_NO_REGISTER;
	return number;
}

/* It holds the pointer from the start unless another argument is put into it before it is read. */
static void resolve_untracked(struct resolver *resolver, struct parameter *parameter, u32 number)
{
	struct probe_scope *scope = resolver->scope;
	struct symbolic_byte first = { 0 };
	/* What it is read for may also be the address of the result. */
	bool may_be_hidden = type_has_fields(
		type_strip(type_of_die(scope->binary->dwarf_types, &scope->instance.die)));

	if (may_hold_argument(resolver->binary, resolver->linkage, number) &&
	    (!(prologue_argument_holders(all_paths(resolver)) & register_bit(number)) ||
	     (!may_be_hidden &&
	      liveness_at(scope->binary, scope->address, register_bit(number)).read)))
		first = byte_in_memory(fetch_register(scope->probes, number));
	for (u32 i = 0; i < parameter->count; i++)
		parameter->bytes[i] = byte_plus(first, (s32)i);
	parameter->is_followed = true;
}

static void resolve(struct resolver *resolver, struct parameter *parameter)
{
	bool is_single_location = die_single_expression(&parameter->variable.die, DW_AT_location) ||
				  resolver->linkage->compiler == COMPILER_GO;
	const struct fetch *last = NULL, *settled = NULL;

	for (u32 i = 0; i < parameter->count; i++) {
		struct symbolic_byte given = parameter->bytes[i], byte = given;

		if (!given.base)
			continue;
		if (given.base->kind == FETCH_OPERAND && !given.is_in_memory) {
			byte = settled_register(resolver, given.base->number, given.offset);
		} else {
			if (given.base != last)
				settled = settled_word(resolver, last = given.base,
						       is_single_location);
			byte.base = settled;
			if (given.is_in_memory)
				byte = byte_plus(byte_in_memory(settled), given.offset);
		}

		bool is_stored = given.is_in_memory && byte_is_in_own_frame(resolver->binary, byte);
		if (given.is_in_memory && byte.base)
			byte = settled_byte(resolver, byte, is_single_location);

		u32 number = register_of_fetch(byte.base);
		bool is_junk = number != TC_NO_REGISTER && !byte.is_in_memory &&
			       resolver->linkage->compiler == COMPILER_LLVM &&
			       !may_hold_argument(resolver->binary, resolver->linkage, number);
		if (!byte.base || is_junk || (is_stored && !may_be_argument(resolver, byte, i)))
			byte = (struct symbolic_byte){ 0 };
		parameter->bytes[i] = byte;
		parameter->is_followed |=
			is_stored || (given.is_in_memory && byte.base && !byte.is_in_memory);
	}

	/* What a spill has left out is padding. */
	for (u32 i = 0;
	     i < parameter->count && parameter->is_followed && !parameter->bytes->is_in_memory;
	     i++) {
		if (resolver->linkage->compiler == COMPILER_GO && parameter->bytes[i].is_in_memory)
			parameter->bytes[i] = (struct symbolic_byte){ 0 };
	}
}

void parameters_follow_prologue(struct probe_scope *scope, const struct linkage *linkage,
				parameter_list *parameters)
{
	AUTO(resolver_release)
	struct resolver resolver = { scope, scope->binary, .linkage = linkage };

	VEC_FOR_EACH(parameter, parameters) {
		u32 pointer =
			untracked_pointer_of(scope->binary, linkage, &parameter->variable.die);

		if (pointer == TC_NO_REGISTER || !linkage->is_optimised)
			resolve(&resolver, parameter);
		else
			resolve_untracked(&resolver, parameter, pointer);
	}
}

static bool reads_own_frame(const struct binary *binary, const struct fetch *fetch)
{
	for (; fetch; fetch = fetch->left) {
		if (fetch_reads_memory(fetch) &&
		    byte_is_in_own_frame(binary, byte_in_memory(fetch->left)))
			return true;
	}
	return false;
}

bool location_awaits_prologue(const struct binary *binary, const struct location *location)
{
	VEC_FOR_EACH(part, &location->parts) {
		if (fetch_has_operand(part->fetch) || reads_own_frame(binary, part->fetch) ||
		    (part->kind == PART_IN_MEMORY &&
		     byte_is_in_own_frame(binary, byte_in_memory(part->fetch))))
			return true;
	}
	return false;
}

static void add_from(struct resolver *resolver, struct object_address address,
		     struct parameter *parameter)
{
	struct probe_scope later = *resolver->scope;
	bool is_aggregate = type_has_fields(type_strip(parameter->variable.type));
	struct symbolic_byte bytes[MAX_FOLLOWED_SIZE];
	struct location location;

	later.address = address;
	later.is_first_instruction = later.is_ftrace = false;
	later.frame_layout = NULL;
	if (location_of_die(&later, later.binary, &parameter->variable.die, &location))
		return;
	bytes_of_location(&location, bytes, parameter->count);

	AUTO(prologue_freep)
	struct prologue *there = prologue_follow(later.binary, resolver->scope->address,
						 (struct prologue_goal){ GOAL_ADDRESS, address });
	for (u32 i = 0; i < parameter->count && prologue_has_arrived(there); i++) {
		struct symbolic_byte byte =
			parameter->bytes[i].base ?
				(struct symbolic_byte){ 0 } :
				prologue_contents(there,
						  byte_without_casts(bytes[i], is_aggregate));

		if (may_be_argument(resolver, byte, i)) {
			parameter->bytes[i] = byte;
			parameter->is_followed = true;
		}
	}
}

void parameter_add_later_bytes(struct probe_scope *scope, const struct linkage *linkage,
			       struct parameter *parameter)
{
	struct resolver resolver = { scope, scope->binary, .linkage = linkage };
	struct object_address starts[MAX_LATER_LOCATIONS];
	size_t count =
		location_later_starts(scope, &parameter->variable.die, starts, ARRAY_SIZE(starts));

	for (size_t i = 0; i < count; i++) {
		bool is_whole = true;

		for (u32 byte = 0; byte < parameter->count; byte++)
			is_whole &= !!parameter->bytes[byte].base;
		if (!is_whole)
			add_from(&resolver, starts[i], parameter);
	}
}
