// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/tables/lines.h"

#include <dwarf.h>

#include "base/table.h"
#include "runtime/tables/lines.h"
#include "translator/object/elf/demangle.h"
#include "translator/object/elf/interner.h"
#include "translator/object/elf/split_dwarf.h"
#include "uapi/tracectl.h"

#define MAX_LINE_NUMBER 0xffffffU
#define MAX_DIE_DEPTH 512
#define MAX_TEXT_LENGTH 4200
#define MAX_SPANS (64U << 20)
#define ARM64_FTRACE_PADDING 8
/* The offset of "??". Every line has a file, so that none is mistaken for line 0. */
#define UNKNOWN_TEXT 1

/*
 * A tc_line is put together from two halves: a position gives file and number, and a scope gives
 * function, caller and depth.
 */
struct builder {
	const struct elf_file *file;
	const struct spans *wanted;	/* single addresses, ascending; NULL for all */
	struct spans positions, scopes; /* their values are numbers in halves */
	struct interner halves;
	struct interner lines;
	struct buffer texts;
	struct table text_offsets;
	struct table function_offsets; /* by the address of the name in the DWARF */
	struct table entries; /* the object-relative addresses at which functions begin; on arm64 */
};

struct unit {
	struct builder *builder;
	Dwarf_Files *files;
	size_t file_count;
	u32 *file_offsets; /* 0 until needed */
	const char *folder;
	const void *last_die;
};

/* An inlined call, or with depth 0 the function that holds them. */
struct scope {
	Dwarf_Die *die;
	struct scope *outer;
	u32 depth;
	struct tc_line half; /* zero until needed, which for few addresses it seldom is */
};

static u32 add_text(struct builder *builder, const char *text)
{
	size_t length = strnlen(text, MAX_TEXT_LENGTH);
	uintptr_t offset = (uintptr_t)table_get(&builder->text_offsets, text, length);

	if (!offset && length && builder->texts.size < TC_MAX_UPLOAD) {
		offset = builder->texts.size;
		memcpy(buffer_extend(&builder->texts, length + 1), text, length);
		table_put(&builder->text_offsets, text, length, (void *)offset);
	}
	return offset;
}

static u32 add_file(struct unit *unit, size_t index)
{
	if (index >= unit->file_count)
		return UNKNOWN_TEXT;

	const char *name =
		unit->file_offsets[index] ? NULL : dwarf_filesrc(unit->files, index, NULL, NULL);
	if (name) {
		/*
		 * A relative folder is a build's made-up prefix, and libdw has put it in already.
		 */
		bool is_whole = name[0] == '/' || !unit->folder || unit->folder[0] != '/';
		AUTO(freep) char *path = is_whole ? NULL : xasprintf("%s/%s", unit->folder, name);
		size_t folder_length = path ? strlen(unit->folder) + 1 : 0;
		u32 offset = add_text(unit->builder, path ?: name);

		if (offset && folder_length <= TC_MAX_FOLDER_LENGTH)
			offset += folder_length;
		unit->file_offsets[index] = offset;
	}
	return unit->file_offsets[index] ?: UNKNOWN_TEXT;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name, Dwarf_Word otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? otherwise : value;
}

static u32 add_function(struct builder *builder, Dwarf_Die *die)
{
	const char *linked =
		string_of(die, DW_AT_linkage_name) ?: string_of(die, DW_AT_MIPS_linkage_name);
	const char *name = linked && linked[0] == '_' && strchr("ZR", linked[1]) ? linked : NULL;

	name = name ?: string_of(die, DW_AT_name) ?: "??";
	uintptr_t offset = (uintptr_t)table_get(&builder->function_offsets, &name, sizeof(name));
	if (!offset) {
		AUTO(freep) char *readable = demangle(name);

		offset = add_text(builder, readable ?: name);
		if (offset)
			table_put(&builder->function_offsets, &name, sizeof(name), (void *)offset);
	}
	return offset;
}

static u32 line_number(u64 number)
{
	return number <= MAX_LINE_NUMBER ? number : 0;
}

/* False for a range that is not code, or that has no bearing on a wanted address. */
static bool find_span(const struct builder *builder, Dwarf_Addr start, Dwarf_Addr end,
		      struct span *ret)
{
	/* See add_ftrace_padding(). */
	u32 reach = builder->file->machine == TC_MACHINE_ARM64 ? ARM64_FTRACE_PADDING : 0;
	const struct span *wanted;

	if (end <= start ||
	    !elf_file_code_span(builder->file, LINK_ADDRESS(start), end - start, ret))
		return false;
	if (!builder->wanted)
		return true;
	wanted = spans_after(builder->wanted, ret->start - min_t(u32, ret->start, reach));
	return wanted && wanted->start < ret->end;
}

static void add_span(struct builder *builder, struct spans *spans, struct span span,
		     const struct tc_line *half)
{
	if (spans->count == MAX_SPANS)
		return;
	span.priority = half->depth;
	span.value = interner_add(&builder->halves, half);
	VEC_PUSH(spans, span);
}

/* libdw sorts the rows by address. Of several at one address, the last holds. */
static void add_positions(struct unit *unit, Dwarf_Lines *lines, size_t count)
{
	for (size_t i = 0; i + 1 < count; i++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);
		Dwarf_Addr start, end;
		Dwarf_Files *files;
		struct span span;
		size_t file;
		bool is_end;
		int number;

		if (dwarf_lineaddr(line, &start) ||
		    dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &end) || start == end ||
		    dwarf_lineendsequence(line, &is_end) || is_end || dwarf_lineno(line, &number) ||
		    dwarf_line_file(line, &files, &file) ||
		    !find_span(unit->builder, start, end, &span))
			continue;

		struct tc_line position = { .file = add_file(unit, file),
					    .number = line_number(number) };
		add_span(unit->builder, &unit->builder->positions, span, &position);
	}
}

static const struct tc_line *half_of(struct unit *unit, struct scope *scope)
{
	if (scope->half.depth == scope->depth)
		return &scope->half;

	struct tc_line call = *half_of(unit, scope->outer);
	call.file = add_file(unit, number_of(scope->die, DW_AT_call_file, U64_MAX));
	call.number = line_number(number_of(scope->die, DW_AT_call_line, 0));
	scope->half.function = add_function(unit->builder, scope->die);
	scope->half.caller = interner_add(&unit->builder->lines, &call);
	scope->half.depth = scope->depth;
	return &scope->half;
}

static void add_inlined(struct unit *unit, struct scope *scope)
{
	struct builder *builder = unit->builder;
	Dwarf_Addr base, start, end;
	struct span span;

	for (ptrdiff_t at = 0; builder->scopes.count < MAX_SPANS &&
			       (at = dwarf_ranges(scope->die, at, &base, &start, &end)) > 0;)
		if (find_span(builder, start, end, &span))
			add_span(builder, &builder->scopes, span, half_of(unit, scope));
}

static void note_entry(struct builder *builder, Dwarf_Die *function)
{
	struct object_address entry;
	Dwarf_Addr address;

	if (builder->file->machine == TC_MACHINE_ARM64 && !dwarf_lowpc(function, &address) &&
	    elf_file_relative(builder->file, LINK_ADDRESS(address), &entry))
		table_put(&builder->entries, &entry, sizeof(entry), builder);
}

static bool may_hold_code(int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return true;
	default:
		return false;
	}
}

/* Sibling links are foreign too: each entry must lie after the last, or the walk could repeat. */
static void add_scopes(struct unit *unit, Dwarf_Die *parent, struct scope *scope, int depth)
{
	Dwarf_Die die;

	if (depth == MAX_DIE_DEPTH || dwarf_child(parent, &die))
		return;

	do {
		int tag = dwarf_tag(&die);

		if (die.addr <= unit->last_die)
			return;
		unit->last_die = die.addr;
		if (tag == DW_TAG_subprogram)
			note_entry(unit->builder, &die);
		if (tag == DW_TAG_inlined_subroutine && scope->depth < TC_MAX_INLINE_DEPTH) {
			struct scope inner = { .die = &die,
					       .outer = scope,
					       .depth = scope->depth + 1 };

			add_inlined(unit, &inner);
			add_scopes(unit, &die, &inner, depth + 1);
		} else if (tag == DW_TAG_subprogram) {
			add_scopes(unit, &die, &(struct scope){}, depth + 1);
		} else if (may_hold_code(tag)) {
			add_scopes(unit, &die, scope, depth + 1);
		}
	} while (!dwarf_siblingof(&die, &die));
}

/* A unit that does not say where its code lies has none. */
static bool is_wanted_unit(const struct builder *builder, Dwarf_Die *root)
{
	Dwarf_Addr base, start, end;
	struct span span;

	if (!builder->wanted)
		return true;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(root, at, &base, &start, &end)) > 0;)
		if (find_span(builder, start, end, &span))
			return true;
	return false;
}

static void add_unit(struct builder *builder, Dwarf_Die *root)
{
	struct unit unit = { .builder = builder, .folder = string_of(root, DW_AT_comp_dir) };
	Dwarf_Lines *lines;
	size_t count;

	if (dwarf_getsrclines(root, &lines, &count) ||
	    dwarf_getsrcfiles(root, &unit.files, &unit.file_count))
		return;

	unit.file_offsets = xzalloc((unit.file_count + 1) * sizeof(u32));
	add_positions(&unit, lines, count);
	add_scopes(&unit, root, &(struct scope){}, 0);
	free(unit.file_offsets);
}

/*
 * gcc begins an arm64 kernel function's lines after the instructions that ftrace patches, and so
 * leaves those to the last line of the function before. The positions are flat, and stay so.
 */
static void add_ftrace_padding(struct builder *builder, const struct elf_symbols *symbols)
{
	AUTO(spans_release) struct spans paddings = {};

	VEC_FOR_EACH(symbol, &symbols->all) {
		struct object_address entry = { symbol->address.value + ARM64_FTRACE_PADDING };
		const struct span *first = spans_after(&builder->positions, entry.value);

		if (symbol->type != STT_FUNC || symbol->size <= ARM64_FTRACE_PADDING || !first ||
		    !table_get(&builder->entries, &entry, sizeof(entry)))
			continue;

		struct span padding = { symbol->address.value, entry.value, 1, first->value };
		VEC_PUSH(&paddings, padding);
	}
	VEC_FOR_EACH(padding, &paddings)
		VEC_PUSH(&builder->positions, *padding);
	spans_flatten(&builder->positions);
}

/* The scopes are right only at the wanted addresses, so the table must hold no other. */
static void keep_wanted_positions(struct builder *builder)
{
	struct spans kept = {};

	VEC_FOR_EACH(wanted, builder->wanted) {
		const struct span *position = spans_after(&builder->positions, wanted->start);

		if (position && position->start <= wanted->start)
			VEC_PUSH(&kept,
				 (struct span){ wanted->start, wanted->end, 0, position->value });
	}
	spans_release(&builder->positions);
	builder->positions = kept;
}

static void add_row(struct buffer *table, u32 *last_line, u32 address, u32 line)
{
	if (line != *last_line)
		buffer_add(table, &(struct tc_line_row){ address, line },
			   sizeof(struct tc_line_row));
	*last_line = line;
}

/* Cuts a position wherever a scope begins or ends inside it. */
static void add_rows(struct builder *builder, const struct span *position, struct buffer *table,
		     u32 *last_line)
{
	const struct tc_line *where = interner_item(&builder->halves, position->value);

	for (u32 at = position->start, end; at < position->end; at = end) {
		const struct span *scope = spans_after(&builder->scopes, at);
		struct tc_line line = {};

		end = scope ? scope->start : position->end;
		if (scope && scope->start <= at) {
			line = *(const struct tc_line *)interner_item(&builder->halves,
								      scope->value);
			end = scope->end;
		}
		line.file = where->file;
		line.number = where->number;
		add_row(table, last_line, at, interner_add(&builder->lines, &line));
	}
}

static void write_table(struct builder *builder, struct buffer *table)
{
	struct tc_line_table header = { .magic = TC_LINES_MAGIC };
	const struct spans *positions = &builder->positions;
	u32 last_line = 0;

	buffer_extend(table, sizeof(header));
	for (size_t i = 0; i < positions->count; i++) {
		const struct span *position = &positions->items[i];

		add_rows(builder, position, table, &last_line);
		if (i + 1 == positions->count || position[1].start != position->end)
			add_row(table, &last_line, position->end, 0);
	}

	header.row_count = (table->size - sizeof(header)) / sizeof(struct tc_line_row);
	header.line_count = builder->lines.count;
	header.texts_size = builder->texts.size;
	memcpy(table->data, &header, sizeof(header));
	buffer_add(table, builder->lines.items.data, builder->lines.items.size);
	buffer_add(table, builder->texts.data, builder->texts.size);
}

static void builder_release(struct builder *builder)
{
	spans_release(&builder->positions);
	spans_release(&builder->scopes);
	interner_release(&builder->halves);
	interner_release(&builder->lines);
	buffer_release(&builder->texts);
	table_release(&builder->text_offsets, NULL);
	table_release(&builder->function_offsets, NULL);
	table_release(&builder->entries, NULL);
}

static int build(const struct elf_dwarf *dwarf, const struct spans *wanted, struct buffer *table,
		 struct error *error)
{
	AUTO(builder_release)
	struct builder builder = {
		.file = dwarf->file,
		.wanted = wanted,
		.halves.item_size = sizeof(struct tc_line),
		.lines.item_size = sizeof(struct tc_line),
	};
	Dwarf_CU *unit = NULL;
	Dwarf_Die root;
	u8 type;

	buffer_extend(&builder.texts, 1);
	add_text(&builder, "??");
	interner_add(&builder.lines, &(struct tc_line){});
	while (!dwarf_get_units(dwarf->dwarf, unit, &unit, NULL, &type, &root, NULL)) {
		if (type != DW_UT_compile && type != DW_UT_skeleton && type != DW_UT_split_compile)
			continue;
		if (!is_wanted_unit(&builder, &root))
			continue;
		split_dwarf_resolve(dwarf, &root);
		add_unit(&builder, &root);
	}

	spans_flatten(&builder.positions);
	if (builder.entries.count)
		add_ftrace_padding(&builder, elf_file_symbols(dwarf->file));
	if (wanted)
		keep_wanted_positions(&builder);
	spans_flatten(&builder.scopes);
	if (!builder.positions.count)
		return error_set(error, -ENODATA,
				 "the DWARF of %s has no readable line information",
				 dwarf->file->path);
	write_table(&builder, table);
	return 0;
}

int line_table_from_dwarf(const struct elf_dwarf *dwarf, struct buffer *table, struct error *error)
{
	return build(dwarf, NULL, table, error);
}

int line_table_for_addresses(const struct elf_dwarf *dwarf, const u32 *addresses, size_t count,
			     struct buffer *table, struct error *error)
{
	AUTO(spans_release) struct spans wanted = {};

	for (size_t i = 0; i < count; i++)
		if (addresses[i] < U32_MAX)
			VEC_PUSH(&wanted, (struct span){ addresses[i], addresses[i] + 1, 0, i });
	spans_flatten(&wanted);
	return build(dwarf, &wanted, table, error);
}
