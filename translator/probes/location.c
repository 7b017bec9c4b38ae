// SPDX-License-Identifier: GPL-2.0-or-later
/* DWARF location expressions, evaluated into fetch trees. */
#include <elfutils/known-dwarf.h>

#include "translator/probes/abi.h"
#include "translator/probes/die.h"
#include "translator/probes/scope.h"

#define MAX_STACK 16
#define MAX_OPERATIONS 64 /* which bounds the size of a tree as well as its depth */
#define MAX_COPIES 4
#define MAX_NESTING 4
#define MAX_LISTED_RANGES 4

struct machine {
	struct probe_scope *scope;
	struct binary *binary;
	Dwarf_Attribute *attribute; /* NULL for an expression from the CFI */
	u32 nesting, copies;
	const struct fetch *stack[MAX_STACK];
	size_t depth;
	bool is_value;	     /* the top is the contents, not the address */
	bool is_copy;	     /* and it has been computed */
	const char *problem; /* the first */
};

static const char *operation_name(u8 atom)
{
	switch (atom) {
#define DWARF_ONE_KNOWN_DW_OP(name, code) \
	case code:                        \
		return #code;
		DWARF_ALL_KNOWN_DW_OP
#undef DWARF_ONE_KNOWN_DW_OP
	default:
		return "an unknown operation";
	}
}

/* Returns a stand-in, so that evaluation can go on to its end. */
static const struct fetch *fail(struct machine *machine, const char *problem)
{
	machine->problem = machine->problem ?: problem;
	return fetch_constant(machine->scope->probes, 0);
}

static const struct fetch *unsupported(struct machine *machine, const Dwarf_Op *op)
{
	return fail(machine, arena_printf(&machine->scope->probes->arena,
					  "its location needs %s, which cannot be evaluated here",
					  operation_name(op->atom)));
}

static const struct fetch *malformed(struct machine *machine)
{
	return fail(machine, "its location is malformed or too complex");
}

static void push(struct machine *machine, const struct fetch *fetch)
{
	if (machine->depth == MAX_STACK)
		malformed(machine);
	else
		machine->stack[machine->depth++] = fetch;
}

static const struct fetch *pop(struct machine *machine)
{
	return machine->depth ? machine->stack[--machine->depth] : malformed(machine);
}

static const struct fetch *copy(struct machine *machine, u64 from_top)
{
	if (from_top >= machine->depth || ++machine->copies > MAX_COPIES)
		return malformed(machine);
	return machine->stack[machine->depth - 1 - from_top];
}

static const struct fetch *read_register(struct machine *machine, u64 number, u64 offset)
{
	struct probes *probes = machine->scope->probes;
	const struct abi *abi = binary_abi(machine->binary);

	if (number > abi->pc)
		return fail(machine, "it is in a floating-point register");
	if (machine->scope->is_ftrace && !(abi->ftrace_registers >> number & 1))
		return fail(machine, "it is in a register that ftrace does not save");
	return fetch_with(probes, FETCH_ADD, fetch_register(probes, number), (s64)offset);
}

static void execute(struct machine *machine, const Dwarf_Op *op);

/* The value of an expression within another. */
static const struct fetch *evaluate(struct machine *outer, Dwarf_Attribute *attribute,
				    const Dwarf_Op *ops, size_t count)
{
	struct machine inner = { .scope = outer->scope,
				 .binary = outer->binary,
				 .attribute = attribute,
				 .nesting = outer->nesting + 1 };

	if (inner.nesting > MAX_NESTING || count > MAX_STACK)
		return malformed(outer);
	for (size_t i = 0; i < count; i++)
		execute(&inner, &ops[i]);

	const struct fetch *result = pop(&inner);
	return inner.problem ? fail(outer, inner.problem) : result;
}

static const struct fetch *frame_address(struct machine *machine)
{
	const struct abi *abi = binary_abi(machine->binary);

	if (machine->scope->is_first_instruction)
		return read_register(machine, abi->sp, abi->return_address_size);

	AUTO(freep) Dwarf_Frame *frame = binary_frame_at(machine->binary, machine->scope->address);
	Dwarf_Op *ops;
	size_t count;

	if (!frame || dwarf_frame_cfa(frame, &ops, &count) || !count)
		return fail(machine, "there is no call frame information for this address");
	return evaluate(machine, NULL, ops, count);
}

static const struct fetch *frame_base(struct machine *machine)
{
	struct probe_scope *scope = machine->scope;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (!scope->instance.function.addr ||
	    !dwarf_attr(&scope->instance.function, DW_AT_frame_base, &attribute) ||
	    dwarf_getlocation_addr(&attribute, binary_to_dwarf(machine->binary, scope->address),
				   &ops, &count, 1) != 1)
		return fail(machine, "the function has no frame base at this address");
	return evaluate(machine, &attribute, ops, count);
}

static const struct fetch *kept_value(struct machine *machine, const Dwarf_Op *op,
				      Dwarf_Attribute *attribute, const Dwarf_Op *ops, size_t count)
{
	struct machine entry = { .scope = keeper_scope(machine->scope),
				 .binary = machine->binary,
				 .nesting = machine->nesting };
	s64 keeper;

	if (!entry.scope)
		return unsupported(machine, op);

	const struct fetch *value = evaluate(&entry, attribute, ops, count);
	const struct fetch *frame = frame_address(&entry);
	const char *problem = entry.problem ?: keeper_add(entry.scope, frame, value, &keeper);
	return problem ? fail(machine, problem) :
			 fetch_kept(machine->scope->probes, frame_address(machine), keeper);
}

static const struct fetch *entry_value(struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Attribute inner;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_getlocation_attr(machine->attribute, op, &inner) ||
	    dwarf_getlocation(&inner, &ops, &count))
		return unsupported(machine, op);
	return machine->scope->is_first_instruction ? evaluate(machine, &inner, ops, count) :
						      kept_value(machine, op, &inner, ops, count);
}

static const struct fetch *thread_address(struct machine *machine)
{
	const struct fetch *block;
	const char *problem = scope_thread_block(machine->scope, machine->binary, &block);

	return problem ? fail(machine, problem) :
			 fetch_binary(machine->scope->probes, FETCH_ADD, block, pop(machine));
}

static const struct fetch *static_address(struct machine *machine, const Dwarf_Op *op)
{
	const struct fetch *fetch;
	Dwarf_Attribute indexed;
	Dwarf_Addr address = op->number;

	if (op->atom != DW_OP_addr && (dwarf_getlocation_attr(machine->attribute, op, &indexed) ||
				       dwarf_formaddr(&indexed, &address)))
		return malformed(machine);

	const char *problem = scope_dwarf_address(machine->scope, machine->binary, address, &fetch);
	return problem ? fail(machine, problem) : fetch;
}

static const struct fetch *constant_of_block(struct probes *probes, const Dwarf_Block *block)
{
	s64 number = 0;

	memcpy(&number, block->data, min_t(size_t, block->length, sizeof(number)));
	return fetch_constant(probes, number);
}

static const struct fetch *implicit_value(struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Block block;

	if (dwarf_getlocation_implicit_value(machine->attribute, op, &block))
		return malformed(machine);
	return constant_of_block(machine->scope->probes, &block);
}

static const struct fetch *dereference(struct machine *machine, u64 size)
{
	if (size < 1 || size > sizeof(u64))
		return malformed(machine);
	return fetch_memory(machine->scope->probes, binary_is_user(machine->binary), pop(machine),
			    size);
}

/* NULL if it is not an operation on two values. */
static const struct fetch *combine(struct machine *machine, u8 atom)
{
	static const struct {
		u8 atom;
		bool is_swapped, is_negated;
		enum fetch_op op;
	} operations[] = {
		{ DW_OP_plus, false, false, FETCH_ADD },
		{ DW_OP_minus, false, false, FETCH_SUBTRACT },
		{ DW_OP_mul, false, false, FETCH_MULTIPLY },
		{ DW_OP_div, false, false, FETCH_DIVIDE },
		{ DW_OP_and, false, false, FETCH_AND },
		{ DW_OP_or, false, false, FETCH_OR },
		{ DW_OP_xor, false, false, FETCH_XOR },
		{ DW_OP_shl, false, false, FETCH_SHIFT_LEFT },
		{ DW_OP_shr, false, false, FETCH_SHIFT_RIGHT_UNSIGNED },
		{ DW_OP_shra, false, false, FETCH_SHIFT_RIGHT },
		{ DW_OP_eq, false, false, FETCH_EQUAL },
		{ DW_OP_ne, false, true, FETCH_EQUAL },
		{ DW_OP_lt, false, false, FETCH_LESS },
		{ DW_OP_ge, false, true, FETCH_LESS },
		{ DW_OP_gt, true, false, FETCH_LESS },
		{ DW_OP_le, true, true, FETCH_LESS },
	};
	struct probes *probes = machine->scope->probes;

	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		if (operations[i].atom != atom)
			continue;

		const struct fetch *right = pop(machine), *left = pop(machine);
		const struct fetch *result =
			operations[i].is_swapped ?
				fetch_binary(probes, operations[i].op, right, left) :
				fetch_binary(probes, operations[i].op, left, right);
		return operations[i].is_negated ? fetch_with(probes, FETCH_XOR, result, 1) : result;
	}
	return NULL;
}

/* The value that an operation pushes. */
static const struct fetch *compute(struct machine *machine, const Dwarf_Op *op)
{
	struct probes *probes = machine->scope->probes;

	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return fetch_constant(probes, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return fetch_constant(probes, (s64)op->number);
	case DW_OP_addr:
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return static_address(machine, op);
	case DW_OP_reg0 ... DW_OP_reg31:
	case DW_OP_regx:
		machine->is_value = true;
		return read_register(
			machine, op->atom == DW_OP_regx ? op->number : (u64)op->atom - DW_OP_reg0,
			0);
	case DW_OP_breg0 ... DW_OP_breg31:
		return read_register(machine, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return read_register(machine, op->number, op->number2);
	case DW_OP_fbreg:
		return fetch_with(probes, FETCH_ADD, frame_base(machine), (s64)op->number);
	case DW_OP_call_frame_cfa:
		return frame_address(machine);
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		return entry_value(machine, op);
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		return thread_address(machine);
	case DW_OP_implicit_value:
		machine->is_value = true;
		return implicit_value(machine, op);
	case DW_OP_deref:
		return dereference(machine, binary_abi(machine->binary)->word_size);
	case DW_OP_deref_size:
		return dereference(machine, op->number);
	case DW_OP_plus_uconst:
		return fetch_with(probes, FETCH_ADD, pop(machine), (s64)op->number);
	case DW_OP_neg:
		return fetch_with(probes, FETCH_MULTIPLY, pop(machine), -1);
	case DW_OP_not:
		return fetch_with(probes, FETCH_XOR, pop(machine), -1);
	case DW_OP_dup:
		return copy(machine, 0);
	case DW_OP_over:
		return copy(machine, 1);
	case DW_OP_pick:
		return copy(machine, op->number);
	default:
		return combine(machine, op->atom) ?: unsupported(machine, op);
	}
}

static void execute(struct machine *machine, const Dwarf_Op *op)
{
	const struct fetch *top, *second;

	switch (op->atom) {
	case DW_OP_nop:
	case DW_OP_GNU_uninit:
		break;
	case DW_OP_stack_value:
		machine->is_value = machine->is_copy = true;
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_swap:
		top = pop(machine);
		second = pop(machine);
		push(machine, top);
		push(machine, second);
		break;
	default:
		push(machine, compute(machine, op));
	}
}

/* Ends a part, and makes the machine ready for the next. Returns its problem, if it has one. */
static const char *add_part(struct machine *machine, u64 size, struct location *location)
{
	struct arena *arena = &machine->scope->probes->arena;
	const char *problem = machine->problem ?: machine->depth ? NULL : "it is optimised out";
	u64 known = machine->is_value ? min_t(u64, size, sizeof(u64)) : size;

	if (problem)
		known = 0;
	else
		VEC_PUSH_IN(arena, &location->parts,
			    { .kind = machine->is_value ? PART_COMPUTED : PART_IN_MEMORY,
			      .fetch = pop(machine),
			      .size = known,
			      .is_copy = machine->is_copy });
	if (known < size)
		VEC_PUSH_IN(
			arena, &location->parts,
			{ .kind = PART_MISSING, .size = size == U64_MAX ? size : size - known });
	machine->depth = 0;
	machine->is_value = machine->is_copy = false;
	machine->problem = NULL;
	return problem;
}

/* A variable of which some part can be read has no problem. */
static const char *locate(struct machine *machine, const Dwarf_Op *ops, size_t count,
			  struct location *ret)
{
	const char *problem = NULL;
	bool has_part = false;

	if (count > MAX_OPERATIONS)
		return "its location is too complex";
	for (size_t i = 0; i < count; i++) {
		if (ops[i].atom != DW_OP_piece) {
			execute(machine, &ops[i]);
			continue;
		}
		problem = add_part(machine, ops[i].number, ret);
		has_part |= !problem;
	}
	if (!count || ops[count - 1].atom != DW_OP_piece)
		problem = add_part(machine, U64_MAX, ret);
	return has_part ? NULL : problem;
}

/* An empty range at pc describes the moment of entering an inlined function, among others. */
static bool select_expression(Dwarf_Attribute *attribute, Dwarf_Addr pc, Dwarf_Op **ret,
			      size_t *ret_count)
{
	Dwarf_Addr base, start, end;
	bool found = false;
	Dwarf_Op *ops;
	size_t count;

	for (ptrdiff_t at = 0;
	     (at = dwarf_getlocations(attribute, at, &base, &start, &end, &ops, &count)) > 0;) {
		if (start > pc || (end <= pc && start != pc))
			continue;
		*ret = ops;
		*ret_count = count;
		found = true;
		if (pc < end)
			break;
	}
	return found;
}

/* Adds where else the variable has a location. */
static const char *with_ranges(struct probe_scope *scope, Dwarf_Attribute *attribute,
			       const char *problem)
{
	AUTO(buffer_release) struct buffer ranges = { 0 };
	Dwarf_Addr pc = binary_to_dwarf(scope->binary, scope->address);
	Dwarf_Addr entry = binary_to_dwarf(scope->binary, scope->instance.entry), base, start, end;
	size_t count, listed = 0;
	Dwarf_Op *ops;

	for (ptrdiff_t at = 0;
	     listed < MAX_LISTED_RANGES &&
	     (at = dwarf_getlocations(attribute, at, &base, &start, &end, &ops, &count)) > 0;) {
		if (start < end && (pc < start || pc >= end))
			buffer_printf(&ranges, "%s%+lld to %+lld", listed++ ? ", " : "",
				      (s64)(start - entry), (s64)(end - entry));
	}
	if (!listed)
		return problem;
	return arena_printf(
		&scope->probes->arena,
		"%s; the probe is at byte %+lld of the function, and it has a location at %s",
		problem, (s64)(pc - entry), ranges.data);
}

static const char *locate_constant(struct probes *probes, Dwarf_Attribute *attribute,
				   struct location *ret)
{
	Dwarf_Block block;
	Dwarf_Word number;

	if (!dwarf_formudata(attribute, &number))
		*ret = location_whole(probes, PART_COMPUTED, fetch_constant(probes, (s64)number));
	else if (!dwarf_formblock(attribute, &block))
		*ret = location_whole(probes, PART_COMPUTED, constant_of_block(probes, &block));
	else
		return "it is a constant that is not a number";
	return NULL;
}

const char *location_of_die(struct probe_scope *scope, struct binary *binary, Dwarf_Die *die,
			    struct location *ret)
{
	Dwarf_Attribute attribute;
	struct machine machine = { .scope = scope, .binary = binary, .attribute = &attribute };
	bool is_here = scope->binary == binary && scope->instance.die.addr;
	const char *problem = "it is optimised out here";
	Dwarf_Op *ops = NULL;
	size_t count = 0;

	*ret = (struct location){ 0 };
	if (!dwarf_attr_integrate(die, DW_AT_location, &attribute))
		return dwarf_attr_integrate(die, DW_AT_const_value, &attribute) ?
			       locate_constant(scope->probes, &attribute, ret) :
			       "it is optimised out";
	if (select_expression(&attribute, is_here ? binary_to_dwarf(binary, scope->address) : 0,
			      &ops, &count))
		problem = locate(&machine, ops, count, ret);
	return problem && is_here ? with_ranges(scope, &attribute, problem) : problem;
}

static const Dwarf_Op *single_expression(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr(die, name, &attribute) ||
	    dwarf_whatform(&attribute) == DW_FORM_sec_offset ||
	    dwarf_getlocation(&attribute, &ops, &count) || !count)
		return NULL;
	return ops;
}

bool location_awaits_prologue(const struct binary *binary, Dwarf_Die *function,
			      Dwarf_Die *parameter)
{
	const Dwarf_Op *op = single_expression(parameter, DW_AT_location);
	const Dwarf_Op *base = single_expression(function, DW_AT_frame_base);

	/* There only the first three registers ever carry arguments. */
	if (op && binary_abi(binary)->machine == TC_MACHINE_I386 && op->atom >= DW_OP_reg0 &&
	    op->atom <= DW_OP_breg31)
		return op->atom >= DW_OP_breg0 || op->atom - DW_OP_reg0 >= DWARF_EBX;
	/* From x19 on they are the callee's to save, or the frame and stack pointers. */
	if (op && binary_abi(binary)->machine == TC_MACHINE_ARM64 && op->atom >= DW_OP_reg0 &&
	    op->atom <= DW_OP_breg31)
		return op->atom - (op->atom >= DW_OP_breg0 ? DW_OP_breg0 : DW_OP_reg0) >= 19;
	switch (op ? op->atom : DW_OP_nop) {
	case DW_OP_fbreg:
		/* From the CFA upwards lies what the caller has pushed. */
		return !base || base->atom != DW_OP_call_frame_cfa || (s64)op->number < 0;
	case DW_OP_breg6:
	case DW_OP_breg7:
	case DW_OP_breg3:
	case DW_OP_breg12 ... DW_OP_breg15:
	case DW_OP_reg6:
	case DW_OP_reg12 ... DW_OP_reg15:
		return true;
	case DW_OP_reg3:
		/* Go passes an argument in it; for the others it is one that the callee saves. */
		return die_language(function) != DW_LANG_Go;
	default:
		return false;
	}
}
