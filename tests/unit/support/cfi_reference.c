// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Shares no code with the compiler: both answers are run on a machine whose registers and memory
 * hold hashes, so they agree only if they read the same places and add the same numbers.
 */
#include "tests/unit/support/cfi_reference.h"

#include <dwarf.h>

enum { MAX_SOURCES = 3, STACK_SIZE = 32 };
/* Within an uncovered stretch or a PLT, how far apart the addresses that are tried lie. */
enum { GAP_STEP = 16, PLT_STEP = 1 };

struct machine {
	enum tc_machine kind;
	u64 mask;
	u64 pc;
	bool has_read_pc;
};

enum knowledge { KNOWN, UNDEFINED, INEXPRESSIBLE };

struct value {
	enum knowledge knowledge;
	u64 number;
};

struct caller {
	struct value sp, pc, fp, aux;
	bool is_signal;
};

static u64 scramble(const struct machine *machine, u64 number)
{
	number = (number ^ number >> 31) * 0x9e3779b97f4a7c15;
	return (number ^ number >> 29) & machine->mask;
}

static u64 load(const struct machine *machine, u64 address)
{
	return scramble(machine, (address & machine->mask) + 1);
}

static u64 register_value(struct machine *machine, u64 number)
{
	static const u64 pc[] = {
		[TC_MACHINE_X86_64] = 16, [TC_MACHINE_I386] = 8, [TC_MACHINE_ARM64] = 32
	};

	if (number != pc[machine->kind])
		return scramble(machine, ~number);
	machine->has_read_pc = true;
	return machine->pc;
}

static struct value known(const struct machine *machine, u64 number)
{
	return (struct value){ KNOWN, number & machine->mask };
}

static bool binary(u8 atom, u64 a, u64 b, u64 *ret)
{
	const struct {
		u8 atom;
		u64 result;
	} results[] = {
		{ DW_OP_plus, a + b }, { DW_OP_minus, a - b },	     { DW_OP_mul, a * b },
		{ DW_OP_and, a & b },  { DW_OP_shl, a << (b % 64) }, { DW_OP_ge, (s64)a >= (s64)b },
	};

	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		*ret = results[i].result;
		if (results[i].atom == atom)
			return true;
	}
	return false;
}

/* A location, unless it ends with DW_OP_stack_value or is_value says otherwise. */
static struct value evaluate(struct machine *machine, const Dwarf_Op *ops, size_t count, u64 cfa,
			     bool is_value)
{
	u64 stack[STACK_SIZE] = {}, *top = stack + 1, result;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (top <= stack || top >= stack + STACK_SIZE - 1)
			return (struct value){ INEXPRESSIBLE, 0 };

		if (op->atom == DW_OP_regx)
			return known(machine, register_value(machine, op->number));
		if (op->atom == DW_OP_call_frame_cfa)
			*++top = cfa;
		else if (op->atom == DW_OP_bregx)
			*++top = register_value(machine, op->number) + op->number2;
		else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
			*++top = register_value(machine, op->atom - DW_OP_breg0) + op->number;
		else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
			*++top = op->atom - DW_OP_lit0;
		else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
			*++top = op->number;
		else if (op->atom == DW_OP_plus_uconst)
			*top += op->number;
		else if (op->atom == DW_OP_deref)
			*top = load(machine, *top);
		else if (op->atom == DW_OP_drop)
			top--;
		else if (op->atom == DW_OP_stack_value)
			is_value = true;
		else if (binary(op->atom, top[-1], top[0], &result))
			*--top = result;
		else
			return (struct value){ INEXPRESSIBLE, 0 };
	}
	return known(machine, is_value ? *top : load(machine, *top));
}

static struct value libdw_register(struct machine *machine, Dwarf_Frame *frame, int number, u64 cfa)
{
	Dwarf_Op storage[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, storage, &ops, &count))
		return (struct value){ INEXPRESSIBLE, 0 };
	if (count)
		return evaluate(machine, ops, count, cfa, false);
	return ops ? (struct value){ UNDEFINED, 0 } :
		     known(machine, register_value(machine, number));
}

/* False if libdw has no frame address. */
static bool libdw_caller(struct machine *machine, Dwarf_Frame *frame, struct caller *caller)
{
	struct tc_machine_registers numbers = tc_machine_registers(machine->kind);
	int return_column = dwarf_frame_info(frame, NULL, NULL, &caller->is_signal);
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return false;

	struct value cfa = evaluate(machine, ops, count, 0, true);
	caller->sp = libdw_register(machine, frame, numbers.sp, cfa.number);
	if (cfa.knowledge != KNOWN || caller->sp.knowledge == UNDEFINED)
		caller->sp = cfa;
	caller->pc = libdw_register(machine, frame, return_column, cfa.number);
	caller->fp = libdw_register(machine, frame, numbers.fp, cfa.number);
	caller->aux = libdw_register(machine, frame, numbers.aux, cfa.number);
	return true;
}

static struct value table_register(struct machine *machine, u8 kind, s16 offset, u8 own, u64 cfa)
{
	struct tc_machine_registers numbers = tc_machine_registers(machine->kind);

	switch (kind) {
	case TC_SAVE_SAME:
		return known(machine, register_value(machine, own));
	case TC_SAVE_IN_REGISTER:
		return known(machine, register_value(machine, offset));
	case TC_SAVE_AT_CFA:
		return known(machine, load(machine, cfa + offset));
	case TC_SAVE_AT_SP:
		return known(machine, load(machine, register_value(machine, numbers.sp) + offset));
	case TC_SAVE_AT_FP:
		return known(machine, load(machine, register_value(machine, numbers.fp) + offset));
	default:
		return (struct value){ kind == TC_SAVE_UNDEFINED ? UNDEFINED : INEXPRESSIBLE, 0 };
	}
}

static struct caller table_caller(struct machine *machine, const struct tc_rule *rule)
{
	struct tc_machine_registers numbers = tc_machine_registers(machine->kind);
	u64 cfa = register_value(machine, rule->cfa_register) + rule->cfa_offset;

	if (rule->cfa_kind == TC_CFA_INDEXED)
		cfa += register_value(machine, rule->cfa_index) * rule->cfa_scale;
	if (rule->cfa_kind != TC_CFA_REGISTER)
		cfa = load(machine, cfa) + rule->cfa_addend;
	return (struct caller){
		.sp = known(machine, cfa),
		.pc = table_register(machine, rule->ra_kind, rule->ra_offset, UINT8_MAX, cfa),
		.fp = table_register(machine, rule->fp_kind, rule->fp_offset, numbers.fp, cfa),
		.aux = table_register(machine, rule->aux_kind, rule->aux_offset, numbers.aux, cfa),
		.is_signal = rule->flags & TC_RULE_SIGNAL,
	};
}

static bool is_same(struct value a, struct value b)
{
	return a.knowledge == b.knowledge && a.number == b.number;
}

static bool preserved_agrees(struct value ours, struct value theirs)
{
	return ours.knowledge == INEXPRESSIBLE || is_same(ours, theirs);
}

struct source {
	Dwarf_CFI *cfi;
	u64 base;
};

struct comparer {
	const struct elf_file *file;
	const struct tc_unwind_table *table;
	struct source sources[MAX_SOURCES];
	int source_count;
	struct cfi_comparison *counts;
	struct error *error;
};

static const char *difference(const struct comparer *comparer, struct machine *machine,
			      Dwarf_Frame *frame, const struct tc_rule *rule)
{
	struct caller theirs = {};

	if (rule->cfa_kind == TC_CFA_NONE)
		return "libdw has a rule and the table has none";
	if (rule->cfa_kind == TC_CFA_UNSUPPORTED || rule->ra_kind == TC_SAVE_UNSUPPORTED) {
		comparer->counts->unsupported++;
		return NULL;
	}
	if (!libdw_caller(machine, frame, &theirs))
		return "the table has a frame address and libdw has none";

	struct caller ours = table_caller(machine, rule);
	if (!is_same(ours.sp, theirs.sp))
		return "the stack pointers differ";
	if (!is_same(ours.pc, theirs.pc) && !(rule->flags & TC_RULE_GO_ROOT))
		return "the return addresses differ";
	if (!preserved_agrees(ours.fp, theirs.fp))
		return "the frame pointers differ";
	/*
	 * libdw takes x86-64's rbx for undefined where no instruction mentions it; the ABI keeps
	 * it.
	 */
	if (machine->kind == TC_MACHINE_X86_64 && rule->aux_kind == TC_SAVE_SAME &&
	    theirs.aux.knowledge == UNDEFINED)
		theirs.aux = ours.aux;
	if (!preserved_agrees(ours.aux, theirs.aux))
		return "the auxiliary registers differ";
	if (ours.is_signal != theirs.is_signal)
		return "only one has a signal frame";
	comparer->counts->agreeing++;
	return NULL;
}

/* Sets *next to where libdw's answer may change. */
static const char *compare_at(const struct comparer *comparer, u32 address, u64 *next)
{
	static const struct tc_rule none;
	const struct tc_rule *rule =
		comparer->table ? tc_unwind_find(comparer->table, address) : &none;
	struct machine machine = {
		.kind = comparer->file->machine,
		.mask = comparer->file->machine == TC_MACHINE_I386 ? U32_MAX : U64_MAX,
	};

	*next = (u64)address + GAP_STEP;
	for (int i = 0; i < comparer->source_count; i++) {
		const struct source *source = &comparer->sources[i];
		AUTO(freep) Dwarf_Frame *frame = NULL;
		Dwarf_Addr end;

		machine.pc = source->base + address;
		if (dwarf_cfi_addrframe(source->cfi, machine.pc, &frame)) {
			if (!strcmp(dwarf_errmsg(-1), "no matching address range"))
				continue;
			comparer->counts->beyond_libdw++;
			return NULL;
		}

		const char *problem = difference(comparer, &machine, frame, rule);
		dwarf_frame_info(frame, NULL, &end, NULL);
		*next = machine.has_read_pc ? (u64)address + PLT_STEP : end - source->base;
		return problem;
	}
	if (rule->cfa_kind == TC_CFA_NONE || (rule->flags & TC_RULE_FROM_CODE))
		return NULL;
	return "the table has a rule and libdw has none";
}

static int check(const struct comparer *comparer, u32 address, u64 *next)
{
	const char *problem = compare_at(comparer, address, next);

	if (!problem)
		return 0;
	return error_set(comparer->error, -EINVAL, "%s, at 0x%llx: %s", comparer->file->path,
			 comparer->file->link_base.value + address, problem);
}

static int check_libdw_rows(const struct comparer *comparer)
{
	VEC_FOR_EACH(code, &comparer->file->code) {
		for (u64 address = code->start, next; address < code->end;
		     address = max_t(u64, next, address + 1)) {
			int err = check(comparer, address, &next);

			if (err)
				return err;
		}
	}
	return 0;
}

static int check_table_rows(const struct comparer *comparer)
{
	const struct tc_unwind_table *table = comparer->table;
	const u32 *index = tc_unwind_index(table);
	u64 next;

	for (u32 block = 0; block < table->block_count; block++) {
		for (u32 i = index[block]; i < index[block + 1]; i++) {
			u32 start = table->base + (block << table->block_shift) +
				    tc_unwind_rows(table)[i].start;
			int err = 0;

			/* An FDE may reach out of its section, where the table rightly stops. */
			for (u32 address = start - 1; !err && address != start + 1; address++) {
				const struct span *code =
					spans_after(&comparer->file->code, address);

				if (code && code->start <= address)
					err = check(comparer, address, &next);
			}
			if (err)
				return err;
		}
	}
	return 0;
}

static int compare(struct comparer *comparer, const struct buffer *table)
{
	const char *problem = table->size ? tc_unwind_table_check(table->data, table->size) : NULL;

	if (problem)
		return error_set(comparer->error, -EINVAL, "%s: %s", comparer->file->path, problem);
	comparer->table = table->size ? (const void *)table->data : NULL;
	return check_libdw_rows(comparer) ?: table->size ? check_table_rows(comparer) : 0;
}

static void add_source(struct comparer *comparer, Dwarf_CFI *cfi, const struct elf_file *holder)
{
	if (cfi)
		comparer->sources[comparer->source_count++] =
			(struct source){ cfi, holder->link_base.value };
}

int cfi_compare_with_libdw(const struct elf_file *file, const struct buffer *table,
			   struct cfi_comparison *counts, struct error *error)
{
	struct comparer comparer = { .file = file, .counts = counts, .error = error };
	const struct elf_file *holders[] = { file, file->debug };
	Dwarf *dwarfs[ARRAY_SIZE(holders)] = {};
	Dwarf_CFI *eh_frame = dwarf_getcfi_elf(file->elf);

	add_source(&comparer, eh_frame, file);
	for (size_t i = 0; i < ARRAY_SIZE(holders); i++) {
		if (holders[i] && elf_file_section(holders[i], ".debug_frame")) {
			dwarfs[i] = dwarf_begin_elf(holders[i]->elf, DWARF_C_READ, NULL);
			add_source(&comparer, dwarf_getcfi(dwarfs[i]), holders[i]);
		}
	}

	int err = compare(&comparer, table);
	dwarf_cfi_end(eh_frame);
	for (size_t i = 0; i < ARRAY_SIZE(holders); i++)
		dwarf_end(dwarfs[i]);
	return err;
}
