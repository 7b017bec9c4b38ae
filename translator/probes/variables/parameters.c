// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * DWARF comes first, with the help of the prologue's code where it means a later moment. A calling
 * convention only adds what those leave open, and only if it agrees with all that they do say.
 */
#include "translator/probes/variables/parameters.h"

#include "translator/probes/abi/liveness.h"
#include "translator/probes/types/die.h"
#include "translator/probes/variables/go_frame.h"

#define WORD 8

struct locator {
	struct probe_scope *scope;
	struct linkage linkage;
	parameter_list *parameters;
	bool shows_all; /* for Go */
};

static void forget(struct parameter *parameter)
{
	memset(parameter->bytes, 0, parameter->count * sizeof(*parameter->bytes));
}

static bool is_known(const struct parameter *parameter)
{
	for (u32 i = 0; i < parameter->count; i++) {
		if (parameter->bytes[i].base)
			return true;
	}
	return false;
}

/*
 * Of several locations at one address LLVM keeps the last. So after `n++`, if that needs no code,
 * the argument is lost. Nor is an argument a constant, unless all calls were seen.
 */
static void drop_later_values(const struct locator *locator, struct parameter *parameter)
{
	const struct probe_type *type = type_strip(parameter->variable.type);
	bool is_aggregate = type_has_fields(type) || type->kind == TYPE_ARRAY;

	for (u32 i = 0; i < parameter->count; i++) {
		struct symbolic_byte *byte = &parameter->bytes[i];

		if (!byte->base || byte->is_in_memory)
			continue;

		struct symbolic_byte plain = byte_without_casts(*byte, is_aggregate);
		if (type->is_boolean && i == 0 && plain.base->kind == FETCH_BINARY &&
		    plain.base->op == FETCH_AND)
			continue;
		if (register_of_fetch(plain.base) != TC_NO_REGISTER ||
		    fetch_reads_memory(plain.base))
			*byte = plain;
		else if (!locator->linkage.may_be_changed || fetch_has_register(plain.base))
			*byte = (struct symbolic_byte){ 0 };
	}
}

/* What a byte takes for itself: where it is, or the pointer by which it is reached. */
static bool claim_of(const struct locator *locator, struct symbolic_byte byte,
		     struct symbolic_byte *ret)
{
	u32 number = register_of_fetch(byte.base);

	*ret = byte;
	if (byte.is_in_memory && number != binary_abi(locator->scope->binary)->sp)
		*ret = (struct symbolic_byte){ .base = byte.base };
	return number != TC_NO_REGISTER;
}

/* After `a = b`, both may be said to be where b has arrived. Only a later line wants that. */
static void drop_conflicts(const struct locator *locator)
{
	AUTO(freep) bool *has_conflict = xzalloc(locator->parameters->count + 1);
	struct parameter *all = locator->parameters->items;
	struct table claims = { 0 };

	VEC_FOR_EACH(parameter, locator->parameters) {
		for (u32 i = 0; i < parameter->count; i++) {
			struct symbolic_byte byte = parameter->bytes[i], claim;
			struct parameter *other =
				claim_of(locator, byte, &claim) ?
					table_put(&claims, &claim, sizeof(claim), parameter) :
					NULL;

			if (!other || (other == parameter && !byte_equal(byte, claim)))
				continue;
			has_conflict[parameter - all] |=
				parameter->is_followed || !other->is_followed;
			has_conflict[other - all] |= other->is_followed || !parameter->is_followed;
		}
	}
	table_release(&claims, NULL);
	VEC_FOR_EACH(parameter, locator->parameters) {
		if (has_conflict[parameter - all] &&
		    (parameter->is_followed || !locator->scope->is_statement))
			forget(parameter);
	}
}

enum agreement { CONTRADICTED, UNTESTED, CONFIRMED };

static u64 registers_of(const struct symbolic_byte *bytes, u32 count)
{
	u64 registers = 0;

	for (u32 i = 0; i < count; i++)
		registers |=
			bytes[i].is_in_memory ? 0 : register_bit(register_of_fetch(bytes[i].base));
	return registers;
}

/* Padding may hold anything, so only the first byte of each word is compared. */
static enum agreement compare(const struct parameter *parameter, const struct symbolic_byte *passed)
{
	enum agreement agreement = UNTESTED;

	for (u32 i = 0; i < parameter->count; i += WORD) {
		if (!parameter->bytes[i].base || !passed[i].base ||
		    byte_is_constant(parameter->bytes[i]))
			continue;
		if (!byte_equal(parameter->bytes[i], passed[i]))
			return CONTRADICTED;
		agreement = CONFIRMED;
	}
	return agreement;
}

/* In optimised code, the first thing stored in a member may be another member's value. */
static bool is_rearranged(const struct locator *locator, const struct parameter *parameter,
			  const struct symbolic_byte *passed)
{
	u64 registers = registers_of(parameter->bytes, parameter->count);

	return parameter->is_followed && locator->linkage.is_optimised && registers &&
	       !(registers & ~registers_of(passed, parameter->count));
}

static struct convention start(const struct locator *locator, enum convention_kind kind)
{
	struct probe_scope *scope = locator->scope;

	return convention_start(scope->binary, kind,
				type_of_die(scope->binary->dwarf_types, &scope->instance.die));
}

/* False once the convention has lost track. */
static bool pass(struct convention *convention, const struct parameter *parameter,
		 struct symbolic_byte *ret)
{
	struct location location;

	convention->is_lost |= parameter->follows_gap;
	convention_next(convention, parameter->variable.type, &location);
	bytes_of_location(&location, ret, parameter->count);
	return !convention->is_lost;
}

/*
 * Go spills every register argument before it grows the stack. A function that never does may leave
 * a stack slot empty, and then that looks like an argument on the stack.
 */
static void drop_unspilled(const struct locator *locator)
{
	struct probe_scope *scope = locator->scope;
	struct convention convention = start(locator, locator->linkage.convention);
	struct symbolic_byte passed[MAX_FOLLOWED_SIZE];

	if (go_skip_stack_check(scope->binary, scope->address).value != scope->address.value)
		return;
	VEC_FOR_EACH(parameter, locator->parameters) {
		pass(&convention, parameter, passed);
		for (u32 i = 0; i < parameter->count && !passed->is_in_memory; i++) {
			if (parameter->bytes[i].is_in_memory)
				parameter->bytes[i] = (struct symbolic_byte){ 0 };
		}
	}
}

/* After a parameter that it leaves out, Go may give an unused one the wrong register. */
static void drop_unread(const struct locator *locator)
{
	struct binary *binary = locator->scope->binary;
	struct object_address body = go_skip_stack_check(binary, locator->scope->address);
	u64 read = locator->shows_all ? U64_MAX : liveness_at(binary, body, U64_MAX).read;

	VEC_FOR_EACH(parameter, locator->parameters) {
		u64 registers = registers_of(parameter->bytes, parameter->count);

		if (registers && !(registers & read) && !parameter->is_followed)
			forget(parameter);
	}
}

static enum agreement test(const struct locator *locator, enum convention_kind kind)
{
	struct convention convention = start(locator, kind);
	struct symbolic_byte passed[MAX_FOLLOWED_SIZE];
	enum agreement all = UNTESTED;

	VEC_FOR_EACH(parameter, locator->parameters) {
		if (!pass(&convention, parameter, passed))
			break;

		enum agreement agreement = compare(parameter, passed);
		if (agreement == CONTRADICTED && !is_rearranged(locator, parameter, passed))
			return CONTRADICTED;
		all = max_t(int, all, agreement);
	}
	return all;
}

/* LLVM's callers leave out unused arguments, and unused halves of them. */
static bool is_surely_passed(const struct locator *locator, const struct parameter *parameter,
			     enum agreement agreement, struct symbolic_byte byte, u64 read)
{
	const struct variable *variable = &parameter->variable;
	u32 number = register_of_fetch(byte.base);
	Dwarf_Die die = variable->die;

	/* A small parameter that Go does not show could hide in the padding around a small one. */
	if (locator->linkage.compiler == COMPILER_GO)
		return locator->shows_all && (parameter->count >= WORD || !byte.is_in_memory);
	if (locator->linkage.compiler == COMPILER_GCC && agreement == CONFIRMED)
		return true;
	if (number != TC_NO_REGISTER && number != binary_abi(locator->scope->binary)->sp)
		return read & register_bit(number);
	return !locator->linkage.is_optimised || die_single_expression(&die, DW_AT_location) ||
	       (type_has_fields(type_strip(variable->type)) && is_known(parameter));
}

static void complete(const struct locator *locator, enum convention_kind kind,
		     enum agreement agreement)
{
	struct probe_scope *scope = locator->scope;
	struct convention convention = start(locator, kind);
	struct symbolic_byte passed[MAX_FOLLOWED_SIZE];
	bool has_read = false;
	u64 read = 0;

	VEC_FOR_EACH(parameter, locator->parameters) {
		if (!pass(&convention, parameter, passed))
			break;
		if (compare(parameter, passed) == CONTRADICTED)
			forget(parameter);
		for (u32 i = 0; i < parameter->count && !locator->linkage.may_be_changed; i++) {
			if (parameter->bytes[i].base || !passed[i].base)
				continue;
			if (!has_read && locator->linkage.compiler != COMPILER_GO)
				read = liveness_at(scope->binary, scope->address, U64_MAX).read;
			has_read = true;
			if (is_surely_passed(locator, parameter, agreement, passed[i], read))
				parameter->bytes[i] = passed[i];
		}
	}
}

static void apply_convention(const struct locator *locator)
{
	struct probe_scope *scope = locator->scope;
	enum tc_machine machine = binary_abi(scope->binary)->machine;
	enum convention_kind kind = locator->linkage.convention;
	enum agreement agreement = test(locator, kind);
	bool is_gcc = locator->linkage.compiler == COMPILER_GCC;

	if (agreement == CONTRADICTED && is_gcc && machine == TC_MACHINE_X86_64 &&
	    !locator->linkage.may_be_changed && test(locator, CONVENTION_MICROSOFT) == CONFIRMED) {
		kind = CONVENTION_MICROSOFT;
		agreement = CONFIRMED;
	}
	scope->convention = agreement == CONTRADICTED && !locator->linkage.is_c_family ?
				    CONVENTION_UNKNOWN :
				    kind;
	/* On i386 gcc passes a static function's arguments in registers, and does not say so. */
	if (agreement == CONFIRMED ||
	    (agreement == UNTESTED && !(is_gcc && machine == TC_MACHINE_I386)))
		complete(locator, kind, agreement);
}

/* An empty class has a size, and may be given the location of the next parameter. */
static bool is_empty(const struct probe_type *type, u32 *visits)
{
	type = type_complete(type);
	if (!type_has_fields(type) || type->is_declaration || type->is_passed_by_reference ||
	    ++*visits > MAX_TYPE_DEPTH)
		return false;
	VEC_FOR_EACH(member, &type->members) {
		if (!member->is_static && !is_empty(member->type, visits))
			return false;
	}
	return true;
}

static void describe(struct probe_scope *scope, const struct linkage *linkage,
		     struct parameter *parameter)
{
	struct variable *variable = &parameter->variable;

	variable->problem = location_before_prologue(scope, &variable->die, &variable->location);
	parameter_fix_reference(scope, linkage, variable);
	parameter->count = min_t(u64, type_complete(variable->type)->size, MAX_FOLLOWED_SIZE);
	if (is_empty(variable->type, &(u32){ 0 })) {
		parameter->count = 0;
		variable->location = (struct location){ 0 };
		variable->problem = NULL;
	}
	parameter->bytes = xzalloc((parameter->count + 1) * sizeof(*parameter->bytes));
	if (!variable->problem)
		bytes_of_location(&variable->location, parameter->bytes, parameter->count);
}

static bool is_finer_than_bytes(const struct location *location)
{
	VEC_FOR_EACH(part, &location->parts) {
		if (part->kind == PART_IMPLICIT_POINTER ||
		    (part->width % 8 && part->width != U64_MAX))
			return true;
	}
	return false;
}

static void conclude(struct probe_scope *scope, struct parameter *parameter, u64 clobbered)
{
	struct variable *variable = &parameter->variable;
	bool awaits_prologue =
		!variable->problem && location_awaits_prologue(scope->binary, &variable->location);
	bool is_whole = !variable->problem && !awaits_prologue &&
			(!parameter->count || is_finer_than_bytes(&variable->location)) &&
			!(location_registers(&variable->location) & clobbered);

	for (u32 i = 0; i < parameter->count; i++) {
		if (register_bit(register_of_fetch(parameter->bytes[i].base)) & clobbered)
			parameter->bytes[i] = (struct symbolic_byte){ 0 };
	}
	if (is_whole)
		return;
	if (!is_known(parameter)) {
		variable->problem =
			variable->problem ?:
				awaits_prologue ?
				"the function has not stored it yet, and where it arrives is not known" :
				"the debug info gives only a later value for it here";
		return;
	}

	variable->problem = NULL;
	variable->location = location_of_bytes(scope->probes, parameter->bytes, parameter->count);
	if (variable->location.parts.count == 1 &&
	    variable->location.parts.items->kind == PART_IN_MEMORY)
		variable->location.parts.items->width = U64_MAX;
}

void parameters_locate_at_entry(struct probe_scope *scope, parameter_list *parameters)
{
	struct locator locator = { scope,
				   linkage_of(scope->binary, &scope->instance.die, scope->symbol),
				   .parameters = parameters };
	u64 clobbered = registers_clobbered_before_site(scope);

	VEC_FOR_EACH(parameter, parameters)
		describe(scope, &locator.linkage, parameter);
	parameters_follow_prologue(scope, &locator.linkage, parameters);
	VEC_FOR_EACH(parameter, parameters) {
		if (locator.linkage.compiler == COMPILER_LLVM && !scope->is_statement)
			drop_later_values(&locator, parameter);
		if (locator.linkage.compiler != COMPILER_GO && !scope->is_statement)
			parameter_add_later_bytes(scope, &locator.linkage, parameter);
	}
	if (locator.linkage.compiler == COMPILER_GO) {
		locator.shows_all = go_shows_all_parameters(scope);
		drop_unspilled(&locator);
		drop_unread(&locator);
	}
	drop_conflicts(&locator);
	apply_convention(&locator);
	VEC_FOR_EACH(parameter, parameters) {
		conclude(scope, parameter, clobbered);
		free(MOVE(parameter->bytes));
	}
}
