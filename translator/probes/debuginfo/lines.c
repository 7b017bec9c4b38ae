// SPDX-License-Identifier: GPL-2.0-or-later
/* The lines of a function, from its unit's line table. */
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"

static Dwarf_Addr row_address(Dwarf_Lines *lines, size_t index)
{
	Dwarf_Addr address = U64_MAX;

	dwarf_lineaddr(dwarf_onesrcline(lines, index), &address);
	return address;
}

void source_add_rows(Dwarf_Die *die, Dwarf_Addr start, Dwarf_Addr end, source_rows *to)
{
	Dwarf_Lines *lines;
	Dwarf_Die unit;
	size_t count;

	if (!dwarf_diecu(die, &unit, NULL, NULL) || dwarf_getsrclines(&unit, &lines, &count))
		return;

	size_t low = 0, high = count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (row_address(lines, middle) < start)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < count && row_address(lines, low) < end; low++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, low);
		struct source_row row = { .address = row_address(lines, low),
					  .file = dwarf_linesrc(line, NULL, NULL) };
		bool is_end = true;

		dwarf_linebeginstatement(line, &row.is_statement);
		dwarf_lineendsequence(line, &is_end);
		dwarf_lineprologueend(line, &row.ends_prologue);
		dwarf_linecol(line, &row.column);
		if (!is_end && row.file && !dwarf_lineno(line, &row.number))
			VEC_PUSH(to, row);
	}
}

/* The rows that begin a statement, range by range. To be freed. */
static source_rows rows_of(Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	source_rows rows = { 0 };
	size_t kept = 0;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		source_add_rows(die, start, end, &rows);
	VEC_FOR_EACH(row, &rows) {
		if (row->is_statement)
			rows.items[kept++] = *row;
	}
	rows.count = kept;
	return rows;
}

/* Go before 1.20 gives no line for a function's declaration. */
u32 source_first_line(struct instance *instance)
{
	u32 line = die_number(&instance->die, DW_AT_decl_line, 0);
	source_rows rows = line ? (source_rows){ 0 } : rows_of(&instance->die);

	if (rows.count)
		line = rows.items[0].number;
	VEC_FREE(&rows);
	return line;
}

char *source_key_of(struct binary *binary, struct instance *instance)
{
	u64 line = die_number(&instance->die, DW_AT_decl_line, 0);

	if (!line)
		return xasprintf("%p", source_declaration(&instance->die).addr);
	return xasprintf("%s:%llu:%s", source_file_of(binary, &instance->die) ?: "", line,
			 dwarf_diename(&instance->die) ?: "");
}

static bool is_declared_in(Dwarf_Die *die, const char *file)
{
	Dwarf_Die unit;
	const char *own = die_declared_file(die, &unit);

	return own && !strcmp(basename(own), basename(file));
}

/* The first line after `line` at which a function that is inlined below parent is declared. */
static u32 next_declaration(Dwarf_Die *parent, const char *file, u32 line, u32 depth)
{
	u32 next = U32_MAX;

	DIE_FOR_EACH_CHILD(child, parent) {
		u32 own = die_number(&child, DW_AT_decl_line, 0);

		if (dwarf_tag(&child) == DW_TAG_inlined_subroutine && own > line &&
		    is_declared_in(&child, file))
			next = min_t(u32, next, own);

		u32 below = depth < MAX_DIE_DEPTH ?
				    next_declaration(&child, file, line, depth + 1) :
				    U32_MAX;
		next = min_t(u32, next, below);
	}
	return next;
}

static int compare_lines(const void *left, const void *right)
{
	const struct source_line *a = left, *b = right;

	return (a->number > b->number) - (a->number < b->number);
}

static bool has_line(const source_lines *lines, u32 number)
{
	VEC_FOR_EACH(line, lines) {
		if (line->number == number)
			return true;
	}
	return false;
}

source_lines source_lines_of(struct binary *binary, struct instance *instance)
{
	u32 first = source_first_line(instance);
	source_lines lines = { 0 };
	Dwarf_Die unit;
	const char *file = die_declared_file(&instance->die, &unit);

	if (!file)
		return lines;

	u32 end = next_declaration(&instance->die, file, first, 0);
	source_rows rows = rows_of(&instance->die);
	VEC_FOR_EACH(row, &rows) {
		struct source_line line = { .number = row->number };

		if (line.number >= first && line.number < end &&
		    !strcmp(basename(row->file), basename(file)) &&
		    !has_line(&lines, line.number) &&
		    binary_from_dwarf(binary, row->address, &line.address))
			VEC_PUSH_IN(&binary->probes->arena, &lines, line);
	}
	VEC_FREE(&rows);
	if (lines.count)
		qsort(lines.items, lines.count, sizeof(*lines.items), compare_lines);
	return lines;
}

u32 source_line_at(struct binary *binary, struct instance *instance, struct object_address address)
{
	source_rows rows = rows_of(&instance->die);
	u32 line = 0;

	VEC_FOR_EACH(row, &rows) {
		if (!line && row->address == binary_to_dwarf(binary, address))
			line = row->number;
	}
	VEC_FREE(&rows);
	return line;
}

/* gcc does not mark it: there it is where the second row begins. */
bool source_prologue_end(struct binary *binary, struct instance *instance,
			 struct object_address *ret)
{
	Dwarf_Addr entry = binary_to_dwarf(binary, instance->entry), end = 0;
	source_rows rows = rows_of(&instance->die);

	VEC_FOR_EACH(row, &rows) {
		if (row->ends_prologue || (!end && row->address > entry))
			end = row->address;
		if (row->ends_prologue)
			break;
	}
	VEC_FREE(&rows);
	return end && binary_from_dwarf(binary, end, ret);
}
