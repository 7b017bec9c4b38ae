// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/variables/expression.h"

#include <elfutils/known-dwarf.h>

#include "translator/probes/binary/machine.h"
#include "translator/probes/types/die.h"
#include "translator/probes/variables/call_value.h"
#include "translator/probes/variables/frame_base.h"

#define MAX_STACK 16
#define MAX_COPIES 6 /* of a value, or of the machine at a branch */
#define MAX_NESTING 4
#define MAX_CALLER_DEPTH 2
#define BRANCH_SIZE 3

struct item {
	const struct fetch *fetch;
	u8 width; /* of its base type, to which it is extended; 0 for the generic type */
	bool is_signed, is_float;
};

struct machine {
	struct evaluation evaluation;
	struct probe_scope *scope;
	struct probes *probes;
	u32 copies;
	struct item stack[MAX_STACK];
	size_t depth;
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

static struct machine machine_for(struct evaluation evaluation)
{
	return (struct machine){ .evaluation = evaluation,
				 .scope = evaluation.scope,
				 .probes = evaluation.scope->probes };
}

static struct item generic(const struct fetch *fetch)
{
	return (struct item){ .fetch = fetch };
}

/* Returns a stand-in, so that evaluation can go on to its end. */
static const struct fetch *fail(struct machine *machine, const char *problem)
{
	machine->problem = machine->problem ?: problem;
	return fetch_constant(machine->probes, 0);
}

static const struct fetch *unsupported(struct machine *machine, const Dwarf_Op *op)
{
	return fail(machine, arena_printf(&machine->probes->arena,
					  "its location needs %s, which cannot be evaluated here",
					  operation_name(op->atom)));
}

static const struct fetch *malformed(struct machine *machine)
{
	return fail(machine, "its location is malformed or too complex");
}

static void push(struct machine *machine, struct item item)
{
	if (machine->depth == MAX_STACK)
		malformed(machine);
	else
		machine->stack[machine->depth++] = item;
}

static struct item pop_item(struct machine *machine)
{
	return machine->depth ? machine->stack[--machine->depth] : generic(malformed(machine));
}

/* To compute with. */
static struct item pop(struct machine *machine)
{
	struct item item = pop_item(machine);

	if (item.is_float)
		fail(machine, "its location needs floating-point arithmetic");
	return item;
}

static struct item copy(struct machine *machine, u64 from_top)
{
	if (from_top >= machine->depth || ++machine->copies > MAX_COPIES)
		return generic(malformed(machine));
	return machine->stack[machine->depth - 1 - from_top];
}

const char *expression_register(const struct evaluation *evaluation, u64 number, u32 word,
				const struct fetch **ret)
{
	const struct abi *abi = binary_abi(evaluation->binary);
	struct probes *probes = evaluation->scope->probes;
	u64 first_vector = abi->machine == TC_MACHINE_ARM64 ? 64 :
			   abi->machine == TC_MACHINE_I386  ? 21 :
							      17;
	u64 vector_count = abi->machine == TC_MACHINE_ARM64 ? 32 : 2 * abi->word_size;

	if (number - first_vector < vector_count && binary_is_user(evaluation->binary)) {
		*ret = fetch_vector(probes, number - first_vector, word);
		return NULL;
	}
	if (number > abi->pc || word)
		return in_float_register;
	if (evaluation->scope->is_ftrace && !(abi->ftrace_registers >> number & 1))
		return "it is in a register that ftrace does not save";
	*ret = evaluation->is_before_prologue && evaluation->is_for_whole_function ?
		       fetch_operand(probes, number) :
		       fetch_register(probes, number);
	return NULL;
}

static const struct fetch *read_register(struct machine *machine, u64 number)
{
	const struct fetch *fetch;
	const char *problem = expression_register(&machine->evaluation, number, 0, &fetch);

	return problem ? fail(machine, problem) : fetch;
}

static const struct fetch *run(struct machine *machine, const Dwarf_Op *ops, size_t count);

/* The value of an expression within another. */
static const struct fetch *evaluate(struct machine *outer, struct evaluation evaluation,
				    const Dwarf_Op *ops, size_t count)
{
	struct machine inner = machine_for(evaluation);

	inner.evaluation.nesting = outer->evaluation.nesting + 1;
	if (inner.evaluation.nesting > MAX_NESTING || count > MAX_STACK)
		return malformed(outer);

	const struct fetch *result = run(&inner, ops, count);
	return inner.problem ? fail(outer, inner.problem) : result;
}

/* For an expression that means the registers as they are at the scope's address. */
static struct evaluation as_they_are(struct machine *machine, Dwarf_Attribute *attribute)
{
	return (struct evaluation){ .scope = machine->scope,
				    .binary = machine->evaluation.binary,
				    .attribute = attribute };
}

static const struct fetch *frame_address(struct machine *machine)
{
	struct binary *binary = machine->evaluation.binary;
	const struct abi *abi = binary_abi(binary);
	s64 depth = abi->return_address_size;

	if (machine->scope->is_first_instruction || frame_depth_by_code(machine->scope, &depth))
		return fetch_with(machine->probes, FETCH_ADD,
				  fetch_register(machine->probes, abi->sp), depth);

	AUTO(freep) Dwarf_Frame *frame = binary_frame_at(binary, machine->scope->address);
	Dwarf_Op *ops;
	size_t count;

	if (!frame || dwarf_frame_cfa(frame, &ops, &count) || !count)
		return fail(machine, "there is no call frame information for this address");
	return evaluate(machine, as_they_are(machine, NULL), ops, count);
}

/* A register from which an address is counted. */
static const struct fetch *base_register(struct machine *machine, u64 number, u64 displacement)
{
	struct probe_scope *scope = machine->scope;
	const struct fetch *base;
	s64 offset = 0;

	if (!machine->evaluation.attribute || scope->binary != machine->evaluation.binary ||
	    !is_frame_register(scope, number))
		base = read_register(machine, number);
	else if (frame_register_offset(scope, number, &offset))
		base = fetch_with(machine->probes, FETCH_ADD, frame_address(machine), offset);
	else if (machine->evaluation.is_before_prologue)
		base = fetch_operand(machine->probes, number);
	else if (!scope->is_first_instruction && frame_is_set_up(scope))
		base = read_register(machine, number);
	else
		base = fail(machine, "it is in a frame that has not been set up here");
	return fetch_with(machine->probes, FETCH_ADD, base, (s64)displacement);
}

bool operation_is_register(const Dwarf_Op *op, u64 *ret_number)
{
	*ret_number = op->atom == DW_OP_regx ? op->number : (u64)op->atom - DW_OP_reg0;
	return op->atom == DW_OP_regx || (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31);
}

static const struct fetch *frame_base(struct machine *machine)
{
	struct probe_scope *scope = machine->scope;
	struct evaluation evaluation = machine->evaluation;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;
	u64 number;

	if (!scope->instance.function.addr ||
	    !as_expression(dwarf_attr(&scope->instance.function, DW_AT_frame_base, &attribute)) ||
	    dwarf_getlocation_addr(&attribute, binary_to_dwarf(evaluation.binary, scope->address),
				   &ops, &count, 1) != 1)
		return fail(machine, "the function has no frame base at this address");
	if (count == 1 && operation_is_register(ops, &number))
		return base_register(machine, number, 0);
	evaluation.attribute = &attribute;
	evaluation.is_for_whole_function =
		die_single_expression(&scope->instance.function, DW_AT_frame_base);
	return evaluate(machine, evaluation, ops, count);
}

static const struct fetch *evaluate_at_entry(struct machine *machine, struct probe_scope *entry,
					     const Dwarf_Op *op)
{
	Dwarf_Attribute inner;
	struct evaluation evaluation = as_they_are(machine, &inner);
	const struct fetch *value;
	Dwarf_Die parameter;
	Dwarf_Op *ops;
	size_t count;

	evaluation.scope = entry;
	if (op->atom != DW_OP_GNU_parameter_ref)
		return dwarf_getlocation_attr(machine->evaluation.attribute, op, &inner) ||
				       dwarf_getlocation(&inner, &ops, &count) ?
			       malformed(machine) :
			       evaluate(machine, evaluation, ops, count);
	if (machine->evaluation.nesting >= MAX_CALLER_DEPTH ||
	    dwarf_getlocation_die(machine->evaluation.attribute, op, &parameter))
		return malformed(machine);

	const char *problem =
		call_site_argument(entry, &parameter, machine->evaluation.nesting + 1, &value);
	return problem ? fail(machine, problem) : value;
}

/* LLVM may name the register to which an argument is moved, where it means the one it came in. */
static bool is_saved_vector(const struct machine *machine, const struct fetch *value)
{
	return binary_abi(machine->evaluation.binary)->machine == TC_MACHINE_ARM64 &&
	       fetch_is_call_of(value, "vector_register") && value->left->number >= 8;
}

/* Further into the function, what is known only at its entry is kept by a site there. */
static const struct fetch *entry_value(struct machine *machine, const Dwarf_Op *op)
{
	struct probe_scope *scope = machine->scope;
	struct probe_scope *entry = scope->is_first_instruction ? scope : entry_value_scope(scope);
	const struct fetch *value =
		entry ? evaluate_at_entry(machine, entry, op) : unsupported(machine, op);

	if (is_saved_vector(machine, value))
		return fail(machine, "the debug info gives it a register that holds no argument");
	if (entry == scope || machine->problem || value->kind == FETCH_CONSTANT)
		return value;

	const char *problem = entry_value_save(entry, value, frame_address(machine), &value);
	return problem ? fail(machine, problem) : value;
}

static const struct fetch *thread_address(struct machine *machine)
{
	const struct fetch *block;
	const char *problem =
		scope_thread_block(machine->scope, machine->evaluation.binary, &block);

	return problem ? fail(machine, problem) :
			 fetch_binary(machine->probes, FETCH_ADD, block, pop(machine).fetch);
}

/* The operand, or what it stands for in .debug_addr. */
static u64 indexed_operand(struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Attribute indexed;
	Dwarf_Addr number = op->number;

	if (op->atom != DW_OP_addr &&
	    (dwarf_getlocation_attr(machine->evaluation.attribute, op, &indexed) ||
	     (dwarf_formaddr(&indexed, &number) && dwarf_formudata(&indexed, &number))))
		malformed(machine);
	return number;
}

static const struct fetch *static_address(struct machine *machine, const Dwarf_Op *op)
{
	const struct fetch *fetch;
	const char *problem = scope_dwarf_address(machine->scope, machine->evaluation.binary,
						  indexed_operand(machine, op), &fetch);

	return problem ? fail(machine, problem) : fetch;
}

static const struct fetch *dereference(struct machine *machine, u64 size)
{
	if (size < 1 || size > sizeof(u64))
		return malformed(machine);
	return fetch_memory(machine->probes, binary_is_user(machine->evaluation.binary),
			    pop(machine).fetch, size);
}

/* fetch, as a value of the same type as other. */
static struct item like(struct machine *machine, struct item other, const struct fetch *fetch)
{
	other.fetch = other.width ?
			      fetch_bits(machine->probes, fetch, 0, other.width, other.is_signed) :
			      fetch;
	return other;
}

/* fetch, as a value of the base type that op names. */
static struct item typed(struct machine *machine, const Dwarf_Op *op, const struct fetch *fetch)
{
	Dwarf_Die type;

	if (dwarf_getlocation_die(machine->evaluation.attribute, op, &type))
		return generic(malformed(machine));

	u64 size = die_number(&type, DW_AT_byte_size, 0);
	u64 encoding = die_number(&type, DW_AT_encoding, 0);
	if (size < 1 || size > sizeof(u64))
		return generic(unsupported(machine, op));
	return like(machine,
		    (struct item){ .width = 8 * size,
				   .is_signed = encoding == DW_ATE_signed ||
						encoding == DW_ATE_signed_char,
				   .is_float = encoding == DW_ATE_float },
		    fetch);
}

static struct item convert(struct machine *machine, const Dwarf_Op *op, bool keeps_bits)
{
	struct item from = pop_item(machine);
	struct item to = op->number ? typed(machine, op, from.fetch) : generic(from.fetch);

	if (!keeps_bits && (from.is_float || to.is_float) &&
	    (from.is_float != to.is_float || from.width != to.width))
		unsupported(machine, op);
	return to;
}

static struct item typed_constant(struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	s64 number = 0;

	if (dwarf_getlocation_attr(machine->evaluation.attribute, op, &attribute) ||
	    dwarf_formblock(&attribute, &block))
		return generic(malformed(machine));
	memcpy(&number, block.data, min_t(size_t, block.length, sizeof(number)));
	return typed(machine, op, fetch_constant(machine->probes, number));
}

static struct item combine(struct machine *machine, const Dwarf_Op *op)
{
	static const struct operation {
		u8 atom;
		bool is_swapped, is_negated;
		enum fetch_op op;
	} operations[] = {
		{ DW_OP_plus, false, false, FETCH_ADD },
		{ DW_OP_minus, false, false, FETCH_SUBTRACT },
		{ DW_OP_mul, false, false, FETCH_MULTIPLY },
		{ DW_OP_div, false, false, FETCH_DIVIDE },
		{ DW_OP_mod, false, false, FETCH_MODULO },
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
	const struct operation *each = operations;
	struct probes *probes = machine->probes;

	while (each->atom != op->atom) {
		if (++each == operations + ARRAY_SIZE(operations))
			return generic(unsupported(machine, op));
	}

	struct item right = pop(machine), left = pop(machine);
	u32 word = 8 * binary_abi(machine->evaluation.binary)->word_size;
	u32 width = left.width ?: word;
	/* Untyped values are signed, except to a remainder. */
	bool is_signed = left.width ? left.is_signed : each->op != FETCH_MODULO;
	bool has_order =
		each->op == FETCH_DIVIDE || each->op == FETCH_MODULO || each->op == FETCH_LESS;

	if (each->op == FETCH_SHIFT_RIGHT || each->op == FETCH_SHIFT_RIGHT_UNSIGNED) {
		left.fetch =
			fetch_bits(probes, left.fetch, 0, width, each->op == FETCH_SHIFT_RIGHT);
	} else if (width < 64 && (has_order || each->op == FETCH_EQUAL)) {
		left.fetch = fetch_bits(probes, left.fetch, 0, width, is_signed);
		right.fetch = fetch_bits(probes, right.fetch, 0, width, is_signed);
	} else if (!is_signed && each->op == FETCH_LESS) {
		left.fetch = fetch_with(probes, FETCH_XOR, left.fetch, S64_MIN);
		right.fetch = fetch_with(probes, FETCH_XOR, right.fetch, S64_MIN);
	} else if (!is_signed && has_order) {
		return generic(unsupported(machine, op));
	}

	const struct fetch *result =
		each->is_swapped ? fetch_binary(probes, each->op, right.fetch, left.fetch) :
				   fetch_binary(probes, each->op, left.fetch, right.fetch);
	if (each->op == FETCH_EQUAL || each->op == FETCH_LESS)
		return generic(fetch_with(probes, FETCH_XOR, result, each->is_negated));
	return like(machine, left, result);
}

static struct item change_top(struct machine *machine, enum fetch_op op, s64 right)
{
	struct item top = pop(machine);

	return like(machine, top, fetch_with(machine->probes, op, top.fetch, right));
}

static struct item absolute(struct machine *machine)
{
	struct probes *probes = machine->probes;
	const struct fetch *sign =
		fetch_with(probes, FETCH_SHIFT_RIGHT, copy(machine, 0).fetch, 63);
	struct item top = pop(machine);

	return like(machine, top,
		    fetch_binary(probes, FETCH_MULTIPLY, top.fetch,
				 fetch_with(probes, FETCH_OR, sign, 1)));
}

/* The value that an operation pushes. */
static struct item compute(struct machine *machine, const Dwarf_Op *op)
{
	struct probes *probes = machine->probes;
	u64 number;

	if (operation_is_register(op, &number))
		return generic(read_register(machine, number));
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return generic(fetch_constant(probes, op->atom - DW_OP_lit0));
	case DW_OP_const1u ... DW_OP_consts:
		return generic(fetch_constant(probes, (s64)op->number));
	case DW_OP_constx:
	case DW_OP_GNU_const_index:
		return generic(fetch_constant(probes, (s64)indexed_operand(machine, op)));
	case DW_OP_addr:
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return generic(static_address(machine, op));
	case DW_OP_breg0 ... DW_OP_breg31:
		return generic(base_register(machine, op->atom - DW_OP_breg0, op->number));
	case DW_OP_bregx:
		return generic(base_register(machine, op->number, op->number2));
	case DW_OP_fbreg:
		return generic(fetch_with(probes, FETCH_ADD, frame_base(machine), (s64)op->number));
	case DW_OP_call_frame_cfa:
		return generic(frame_address(machine));
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
	case DW_OP_GNU_parameter_ref:
		return generic(entry_value(machine, op));
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		return generic(thread_address(machine));
	case DW_OP_deref:
		return generic(
			dereference(machine, binary_abi(machine->evaluation.binary)->word_size));
	case DW_OP_deref_size:
		return generic(dereference(machine, op->number));
	case DW_OP_deref_type:
	case DW_OP_GNU_deref_type:
		return typed(machine, op, dereference(machine, op->number));
	case DW_OP_regval_type:
	case DW_OP_GNU_regval_type:
		return typed(machine, op, read_register(machine, op->number));
	case DW_OP_const_type:
	case DW_OP_GNU_const_type:
		return typed_constant(machine, op);
	case DW_OP_convert:
	case DW_OP_GNU_convert:
		return convert(machine, op, false);
	case DW_OP_reinterpret:
	case DW_OP_GNU_reinterpret:
		return convert(machine, op, true);
	case DW_OP_plus_uconst:
		return change_top(machine, FETCH_ADD, (s64)op->number);
	case DW_OP_neg:
		return change_top(machine, FETCH_MULTIPLY, -1);
	case DW_OP_not:
		return change_top(machine, FETCH_XOR, -1);
	case DW_OP_abs:
		return absolute(machine);
	case DW_OP_dup:
		return copy(machine, 0);
	case DW_OP_over:
		return copy(machine, 1);
	case DW_OP_pick:
		return copy(machine, op->number);
	default:
		return combine(machine, op);
	}
}

/* Moves the top below the count - 1 items that follow it. */
static void rotate(struct machine *machine, size_t count)
{
	if (machine->depth < count) {
		malformed(machine);
		return;
	}

	struct item *first = machine->stack + machine->depth - count, top = first[count - 1];
	memmove(first + 1, first, (count - 1) * sizeof(*first));
	*first = top;
}

/* Runs from where the branch at ops leads, which must be ahead. */
static const struct fetch *run_from_target(struct machine *machine, const Dwarf_Op *ops,
					   size_t count)
{
	size_t skipped = 1;

	if ((s16)ops->number < 0)
		return unsupported(machine, ops);
	while (skipped < count &&
	       ops[skipped].offset < ops->offset + BRANCH_SIZE + (u16)ops->number)
		skipped++;
	return run(machine, ops + skipped, count - skipped);
}

/* Both ways are evaluated, and the condition picks one result. */
static const struct fetch *run_branch(struct machine *machine, const Dwarf_Op *ops, size_t count)
{
	struct probes *probes = machine->probes;
	const struct fetch *is_zero = fetch_with(probes, FETCH_EQUAL, pop(machine).fetch, 0);

	if (++machine->copies > MAX_COPIES)
		return malformed(machine);

	struct machine other = *machine;
	const struct fetch *taken = run_from_target(&other, ops, count);
	const struct fetch *change =
		fetch_binary(probes, FETCH_SUBTRACT, run(machine, ops + 1, count - 1), taken);

	if (other.problem)
		return fail(machine, other.problem);
	return fetch_binary(probes, FETCH_ADD, taken,
			    fetch_binary(probes, FETCH_MULTIPLY, change, is_zero));
}

static const struct fetch *run(struct machine *machine, const Dwarf_Op *ops, size_t count)
{
	for (; count && !machine->problem; ops++, count--) {
		switch (ops->atom) {
		case DW_OP_nop:
			break;
		case DW_OP_drop:
			pop_item(machine);
			break;
		case DW_OP_swap:
			rotate(machine, 2);
			break;
		case DW_OP_rot:
			rotate(machine, 3);
			break;
		case DW_OP_skip:
			return run_from_target(machine, ops, count);
		case DW_OP_bra:
			return run_branch(machine, ops, count);
		default:
			push(machine, compute(machine, ops));
		}
	}
	return pop_item(machine).fetch;
}

const char *expression_evaluate(const struct evaluation *evaluation, const Dwarf_Op *ops,
				size_t count, const struct fetch **ret)
{
	struct machine machine = machine_for(*evaluation);

	*ret = run(&machine, ops, count);
	return machine.problem;
}
