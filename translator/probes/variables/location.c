// SPDX-License-Identifier: GPL-2.0-or-later
/* DWARF's location lists, and the pieces of a location. */
#include "translator/object/elf/cursor.h"
#include "translator/probes/binary/machine.h"
#include "translator/probes/types/die.h"
#include "translator/probes/variables/expression.h"
#include "translator/probes/variables/frame_base.h"

#define MAX_OPERATIONS 256
#define MAX_PIECE_OPERATIONS 64 /* which bounds the size of a tree as well as its depth */
#define MAX_CONSTANT_SIZE 512
#define MAX_POINTER_DEPTH 3
#define MAX_LISTED_RANGES 4
#define WORD_BITS 64

static const char *locate_die(struct evaluation evaluation, Dwarf_Die *die, struct location *ret);

static void add_part(struct probes *probes, struct location *to, struct location_part part)
{
	VEC_PUSH_IN(&probes->arena, &to->parts, part);
}

static void add_word(struct probes *probes, struct location *to, const struct fetch *word,
		     bool is_copy)
{
	add_part(probes, to,
		 (struct location_part){ .kind = PART_COMPUTED,
					 .fetch = word,
					 .width = WORD_BITS,
					 .is_copy = is_copy });
}

static void add_block(struct probes *probes, struct location *to, const Dwarf_Block *block)
{
	struct cursor bytes =
		cursor_over(block->data, min_t(size_t, block->length, MAX_CONSTANT_SIZE));

	while (cursor_left(&bytes)) {
		u64 word =
			cursor_unsigned(&bytes, min_t(size_t, cursor_left(&bytes), sizeof(word)));

		add_word(probes, to, fetch_constant(probes, (s64)word), true);
	}
}

static const char *add_register(const struct evaluation *evaluation, u64 number,
				struct location *to)
{
	const struct fetch *word;
	const char *problem = expression_register(evaluation, number, 0, &word);

	if (problem)
		return problem;
	add_word(evaluation->scope->probes, to, word, false);
	if (!expression_register(evaluation, number, 1, &word))
		add_word(evaluation->scope->probes, to, word, false);
	else
		to->parts.items->width = 8ULL * binary_abi(evaluation->binary)->word_size;
	return NULL;
}

/* The pointer is optimised out, and what it points at is not. */
static const char *add_implicit_pointer(struct evaluation evaluation, const Dwarf_Op *op,
					struct location *to)
{
	struct probes *probes = evaluation.scope->probes;
	struct location *target = ARENA_NEW(&probes->arena, struct location);
	Dwarf_Die die;

	evaluation.is_before_prologue = false;
	if (++evaluation.nesting > MAX_POINTER_DEPTH || op->number2 > U32_MAX ||
	    dwarf_getlocation_die(evaluation.attribute, op, &die) ||
	    locate_die(evaluation, &die, target))
		return "it is optimised out, and so is what it points at";
	add_part(probes, to,
		 (struct location_part){ .kind = PART_IMPLICIT_POINTER,
					 .width = WORD_BITS,
					 .target = target,
					 .target_offset = op->number2 });
	return NULL;
}

/* When LLVM 14 spills a register that a value is computed from, it leaves out the load. */
static bool is_computed_from_stack_address(const struct evaluation *evaluation, const Dwarf_Op *ops,
					   size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ops[i].atom == DW_OP_deref || ops[i].atom == DW_OP_deref_size)
			return false;
	return ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31 &&
	       evaluation->scope->binary == evaluation->binary &&
	       is_frame_register(evaluation->scope, ops->atom - DW_OP_breg0);
}

/* An expression with no pieces. */
static const char *locate_simple(const struct evaluation *evaluation, const Dwarf_Op *ops,
				 size_t count, struct location *ret)
{
	struct probes *probes = evaluation->scope->probes;
	const struct fetch *fetch;
	Dwarf_Block block;
	u64 number;

	count -= count && ops[count - 1].atom == DW_OP_GNU_uninit;
	if (!count)
		return "it is optimised out";
	if (count > MAX_PIECE_OPERATIONS)
		return "its location is too complex";
	if (count == 1 && operation_is_register(ops, &number))
		return add_register(evaluation, number, ret);
	if (ops->atom == DW_OP_implicit_pointer || ops->atom == DW_OP_GNU_implicit_pointer)
		return add_implicit_pointer(*evaluation, ops, ret);
	if (ops->atom == DW_OP_implicit_value &&
	    !dwarf_getlocation_implicit_value(evaluation->attribute, ops, &block)) {
		add_block(probes, ret, &block);
		return NULL;
	}

	bool is_value = ops[count - 1].atom == DW_OP_stack_value;
	if (is_value && evaluation->is_no_pointer &&
	    is_computed_from_stack_address(evaluation, ops, count))
		return "the debug info mistakes the address of its stack slot for its value";

	const char *problem = expression_evaluate(evaluation, ops, count - is_value, &fetch);
	if (problem)
		return problem;
	*ret = location_whole(probes, is_value ? PART_COMPUTED : PART_IN_MEMORY, fetch);
	ret->parts.items->is_copy = is_value;
	if (is_value && fetch->kind != FETCH_CONSTANT)
		ret->parts.items->width = 8ULL * binary_abi(evaluation->binary)->word_size;
	return NULL;
}

/* A variable of which some part can be read has no problem. */
static const char *locate(const struct evaluation *evaluation, const Dwarf_Op *ops, size_t count,
			  struct location *ret)
{
	const char *problem = NULL;
	bool has_part = false;
	size_t start = 0;

	if (count > MAX_OPERATIONS)
		return "its location is too complex";
	for (size_t i = 0; i < count; i++) {
		bool is_in_bits = ops[i].atom == DW_OP_bit_piece;
		struct location piece = { 0 };

		if (!is_in_bits && ops[i].atom != DW_OP_piece)
			continue;

		u64 width = (u64)(u32)ops[i].number * (is_in_bits ? 1 : 8);
		struct evaluation of_piece = *evaluation;

		of_piece.is_no_pointer |= width < 8ULL * binary_abi(evaluation->binary)->word_size;
		problem = locate_simple(&of_piece, ops + start, i - start, &piece);
		has_part |= !problem;
		location_append(evaluation->scope->probes, ret, &piece,
				is_in_bits ? (u16)ops[i].number2 : 0, width);
		start = i + 1;
	}
	if (!start)
		return locate_simple(evaluation, ops, count, ret);
	return has_part ? NULL : problem;
}

/* gcc numbers the moments at one address. This has a pair of numbers for each range of a list. */
static struct cursor views_of(Dwarf_Die *die)
{
	Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(die->cu));
	struct cursor views = cursor_over("", 0);
	Dwarf_Attribute attribute;
	Dwarf_Half version;
	Dwarf_Word offset;
	size_t names;

	if (dwarf_formudata(dwarf_attr(die, DW_AT_GNU_locviews, &attribute), &offset) ||
	    dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    elf_getshdrstrndx(elf, &names))
		return views;

	const char *wanted = version < 5 ? ".debug_loc" : ".debug_loclists";
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header) ?
					   elf_strptr(elf, names, header.sh_name) :
					   NULL;
		size_t length = strlen(wanted);
		Elf_Data *data =
			name && !strncmp(name, wanted, length) && strchr(".", name[length]) ?
				elf_getdata(section, NULL) :
				NULL;

		if (data && data->d_buf) {
			views = cursor_over(data->d_buf, data->d_size);
			cursor_take(&views, offset);
		}
	}
	return views;
}

/*
 * Statements that need no code may have changed a parameter at the very address at which its
 * function is entered. This is the moment of entering; U64_MAX if a later one is wanted, or none is
 * known.
 */
static u64 entry_view(struct probe_scope *scope, Dwarf_Die *die, Dwarf_Addr pc)
{
	Dwarf_Addr entry;

	if (scope->is_statement || dwarf_tag(die) != DW_TAG_formal_parameter)
		return U64_MAX;
	if (scope->is_first_instruction)
		return 0;
	if (dwarf_entrypc(&scope->instance.die, &entry) || entry != pc)
		return U64_MAX;
	return die_number(&scope->instance.die, DW_AT_GNU_entry_view, U64_MAX);
}

/* An empty range holds for some of the moments at its address. */
static bool select_expression(Dwarf_Die *die, Dwarf_Attribute *attribute, Dwarf_Addr pc, u64 view,
			      Dwarf_Op **ret, size_t *ret_count)
{
	struct cursor views = view && view != U64_MAX ? views_of(die) : cursor_over("", 0);
	Dwarf_Addr base, start, end;
	bool found = false;
	Dwarf_Op *ops;
	size_t count;

	for (ptrdiff_t at = 0;
	     (at = dwarf_getlocations(attribute, at, &base, &start, &end, &ops, &count)) > 0;) {
		u64 first_view = cursor_uleb(&views), end_view = cursor_uleb(&views);
		bool has_view = (start < pc || first_view <= view) && end == pc && view < end_view;

		if (start > pc || (end <= pc && start != pc && !has_view))
			continue;
		*ret = ops;
		*ret_count = count;
		found = true;
		if (pc < end || !view || has_view)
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
		add_word(probes, ret, fetch_constant(probes, (s64)number), true);
	else if (!dwarf_formblock(attribute, &block))
		add_block(probes, ret, &block);
	else
		return "it is a constant that is not a number";
	return NULL;
}

static bool is_number(Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;
	Dwarf_Die type;

	return dwarf_formref_die(dwarf_attr_integrate(variable, DW_AT_type, &attribute), &type) &&
	       !dwarf_peel_type(&type, &type) &&
	       (dwarf_tag(&type) == DW_TAG_base_type ||
		dwarf_tag(&type) == DW_TAG_enumeration_type);
}

static const char *locate_die(struct evaluation evaluation, Dwarf_Die *die, struct location *ret)
{
	struct probe_scope *scope = evaluation.scope;
	bool is_here = scope->binary == evaluation.binary && scope->instance.die.addr;
	Dwarf_Addr pc = is_here ? binary_to_dwarf(scope->binary, scope->address) : 0;
	const char *problem = "it is optimised out here";
	Dwarf_Attribute attribute;
	Dwarf_Op *ops = NULL;
	size_t count = 0;

	*ret = (struct location){ 0 };
	if (!as_expression(dwarf_attr_integrate(die, DW_AT_location, &attribute)))
		return dwarf_attr_integrate(die, DW_AT_const_value, &attribute) ?
			       locate_constant(scope->probes, &attribute, ret) :
			       "it is optimised out";
	evaluation.attribute = &attribute;
	evaluation.is_no_pointer = is_number(die);
	evaluation.is_for_whole_function = die_single_expression(die, DW_AT_location);
	if (select_expression(die, &attribute, pc, is_here ? entry_view(scope, die, pc) : U64_MAX,
			      &ops, &count))
		problem = locate(&evaluation, ops, count, ret);
	if (!problem && die_language(die) == DW_LANG_Go)
		problem = go_align_pieces(type_of_die(evaluation.binary->dwarf_types, die), ret);
	return problem && is_here ? with_ranges(scope, &attribute, problem) : problem;
}

const char *location_of_die(struct probe_scope *scope, struct binary *binary, Dwarf_Die *die,
			    struct location *ret)
{
	return locate_die((struct evaluation){ .scope = scope, .binary = binary }, die, ret);
}

const char *location_before_prologue(struct probe_scope *scope, Dwarf_Die *die,
				     struct location *ret)
{
	struct evaluation evaluation = { scope, scope->binary, .is_before_prologue = true };

	return locate_die(evaluation, die, ret);
}

size_t location_later_starts(struct probe_scope *scope, Dwarf_Die *die, struct object_address *ret,
			     size_t room)
{
	Dwarf_Addr pc = binary_to_dwarf(scope->binary, scope->address), base, start, end;
	Dwarf_Attribute attribute;
	size_t count, found = 0;
	Dwarf_Op *ops;

	for (ptrdiff_t at = 0;
	     found < room && dwarf_attr(die, DW_AT_location, &attribute) &&
	     (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &ops, &count)) > 0;)
		found += start > pc && start < end &&
			 binary_from_dwarf(scope->binary, start, &ret[found]);
	return found;
}
