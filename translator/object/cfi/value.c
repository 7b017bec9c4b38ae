// SPDX-License-Identifier: GPL-2.0-or-later
/* Evaluates DWARF expressions without knowing what the registers hold. */
#include "translator/object/cfi/value.h"

#include <dwarf.h>

enum { MAX_STACK = 16, MAX_EXPRESSION_SIZE = 128 };

struct machine {
	struct cfi_expression *expression;
	struct cursor code;
	struct cfi_value stack[MAX_STACK];
	unsigned int depth;
};

static struct cfi_value constant(u64 number)
{
	return (struct cfi_value){ .kind = CFI_CONSTANT, .offset = (s64)number };
}

struct cfi_value cfi_load(struct cfi_value address)
{
	if (address.kind == CFI_UNKNOWN)
		return address;
	if (address.kind != CFI_SUM)
		return cfi_unknown(address.kind == CFI_LOAD ? CFI_OBSTACLE_INDIRECTION :
							      CFI_OBSTACLE_OPERATION);
	address.kind = CFI_LOAD;
	return address;
}

static struct cfi_value plus(struct cfi_value value, u64 number)
{
	s64 *term = value.kind == CFI_LOAD ? &value.addend : &value.offset;

	*term = (s64)(*term + number);
	return value;
}

static struct cfi_value fold(u8 operation, s64 a, s64 b)
{
	switch (operation) {
	case DW_OP_and:
		return constant(a & b);
	case DW_OP_or:
		return constant(a | b);
	case DW_OP_mul:
		return constant((u64)a * b);
	case DW_OP_shl:
		return constant((u64)b < 64 ? (u64)a << b : 0);
	case DW_OP_eq:
		return constant(a == b);
	case DW_OP_ne:
		return constant(a != b);
	case DW_OP_ge:
		return constant(a >= b);
	case DW_OP_gt:
		return constant(a > b);
	case DW_OP_le:
		return constant(a <= b);
	default:
		return constant(a < b);
	}
}

static bool is_pc(const struct machine *machine, struct cfi_value value)
{
	static const u16 pc[TC_MACHINE_COUNT] = {
		[TC_MACHINE_X86_64] = 16,
		[TC_MACHINE_I386] = 8,
		[TC_MACHINE_ARM64] = 32,
	};

	return value.kind == CFI_SUM && !value.scale &&
	       value.base == pc[machine->expression->machine];
}

static bool is_plain_register(struct cfi_value value)
{
	return value.kind == CFI_SUM && value.base <= UINT8_MAX && !value.offset && !value.scale;
}

/* The one use of two registers that a rule can express: a base, and an index that is scaled. */
static struct cfi_value add_index(struct cfi_value base, struct cfi_value index)
{
	if (base.kind != CFI_SUM || base.scale)
		return cfi_unknown(CFI_OBSTACLE_ARITHMETIC);
	if (is_plain_register(index))
		index = (struct cfi_value){ .kind = CFI_SCALED, .index = index.base, .scale = 1 };
	if (index.kind != CFI_SCALED)
		return cfi_unknown(CFI_OBSTACLE_ARITHMETIC);
	base.index = index.index;
	base.scale = index.scale;
	return plus(base, index.offset);
}

static struct cfi_value scale(struct cfi_value index, u64 factor)
{
	if (!is_plain_register(index) || !factor || factor > UINT8_MAX)
		return cfi_unknown(CFI_OBSTACLE_ARITHMETIC);
	return (struct cfi_value){ .kind = CFI_SCALED, .index = index.base, .scale = factor };
}

static struct cfi_value combine(struct machine *machine, u8 operation, struct cfi_value a,
				struct cfi_value b)
{
	if (a.kind == CFI_UNKNOWN || b.kind == CFI_UNKNOWN)
		return a.kind == CFI_UNKNOWN ? a : b;
	if (operation == DW_OP_plus && a.kind == CFI_CONSTANT)
		return plus(b, a.offset);
	if (operation == DW_OP_plus && b.kind != CFI_CONSTANT)
		return a.kind == CFI_SCALED ? add_index(b, a) : add_index(a, b);
	if (operation == DW_OP_mul && a.kind == CFI_CONSTANT && b.kind != CFI_CONSTANT)
		return scale(b, a.offset);
	if (b.kind != CFI_CONSTANT)
		return cfi_unknown(CFI_OBSTACLE_ARITHMETIC);
	if (operation == DW_OP_plus || operation == DW_OP_minus)
		return plus(a, operation == DW_OP_plus ? (u64)b.offset : -(u64)b.offset);
	if (a.kind == CFI_CONSTANT)
		return fold(operation, a.offset, b.offset);
	if (operation == DW_OP_mul)
		return scale(a, b.offset);
	if (operation == DW_OP_shl && !is_pc(machine, a))
		return scale(a, (u64)b.offset < 8 ? 1 << b.offset : 0);

	if (operation == DW_OP_and && is_pc(machine, a) && (u64)b.offset < CFI_PC_PERIOD) {
		machine->expression->uses_pc = true;
		return constant((machine->expression->pc_bits + (u64)a.offset) & b.offset);
	}
	return cfi_unknown(CFI_OBSTACLE_ARITHMETIC);
}

static struct cfi_value pop(struct machine *machine)
{
	if (machine->depth)
		return machine->stack[--machine->depth];
	cursor_fail(&machine->code);
	return cfi_unknown(CFI_OBSTACLE_INSTRUCTION);
}

static void push(struct machine *machine, struct cfi_value value)
{
	if (machine->depth < MAX_STACK)
		machine->stack[machine->depth++] = value;
	else
		cursor_fail(&machine->code);
}

/* Returns false if the operation is not one of those that only push something. */
static bool push_operand(struct machine *machine, u8 operation)
{
	struct cursor *code = &machine->code;

	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
		push(machine, constant(operation - DW_OP_lit0));
	} else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
		push(machine, cfi_sum(operation - DW_OP_breg0, cursor_sleb(code)));
	} else if (operation == DW_OP_bregx) {
		u64 number = cursor_uleb(code);

		push(machine, cfi_register(number, cursor_sleb(code)));
	} else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
		/* They alternate between unsigned and signed, and double in size. */
		unsigned int variant = operation - DW_OP_const1u, size = 1U << (variant / 2);

		push(machine, constant(variant % 2 ? (u64)cursor_signed(code, size) :
						     cursor_unsigned(code, size)));
	} else if (operation == DW_OP_constu || operation == DW_OP_consts) {
		push(machine, constant(cursor_leb(code, operation == DW_OP_consts)));
	} else {
		return false;
	}
	return true;
}

static bool step(struct machine *machine, u8 operation)
{
	struct cfi_value top;

	switch (operation) {
	case DW_OP_nop:
		return true;
	case DW_OP_drop:
		pop(machine);
		return true;
	case DW_OP_dup:
		top = pop(machine);
		push(machine, top);
		push(machine, top);
		return true;
	case DW_OP_deref:
		push(machine, cfi_load(pop(machine)));
		return true;
	case DW_OP_plus_uconst:
		push(machine, plus(pop(machine), cursor_uleb(&machine->code)));
		return true;
	case DW_OP_plus:
	case DW_OP_minus:
	case DW_OP_and:
	case DW_OP_or:
	case DW_OP_mul:
	case DW_OP_shl:
	case DW_OP_eq ... DW_OP_ne:
		top = pop(machine);
		push(machine, combine(machine, operation, pop(machine), top));
		return true;
	default:
		return push_operand(machine, operation);
	}
}

struct cfi_value cfi_evaluate(struct cfi_expression *expression)
{
	struct machine machine = { .expression = expression, .code = expression->code };

	if (cursor_left(&machine.code) > MAX_EXPRESSION_SIZE)
		return cfi_unknown(CFI_OBSTACLE_OPERATION);
	if (expression->starts_with_cfa)
		push(&machine, cfi_sum(CFI_BASE_CFA, 0));
	while (cursor_left(&machine.code))
		if (!step(&machine, cursor_unsigned(&machine.code, 1)))
			return cfi_unknown(CFI_OBSTACLE_OPERATION);

	struct cfi_value result = pop(&machine);
	/* An index serves only to find where the frame address is kept. */
	if (result.scale && (result.kind != CFI_LOAD || expression->starts_with_cfa))
		result = cfi_unknown(CFI_OBSTACLE_ARITHMETIC);
	return machine.code.has_failed ? cfi_unknown(CFI_OBSTACLE_INSTRUCTION) : result;
}
