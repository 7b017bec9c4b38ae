// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/source.h"

#include "translator/object/demangle.h"
#include "translator/probes/die.h"

/* Shorter names may be stored in the DIE itself. */
#define MIN_POOLED_NAME 8

bool source_unit_at(struct binary *binary, struct object_address address, Dwarf_Die *ret)
{
	Dwarf_Addr pc = binary_to_dwarf(binary, address);
	Dwarf_CU *cursor = NULL;

	if (dwarf_addrdie(binary->dwarf.dwarf, pc, ret))
		return true;
	/* clang writes no .debug_aranges. */
	while (die_next_unit(binary->dwarf.dwarf, &cursor, ret)) {
		if (dwarf_haspc(ret, pc) > 0)
			return true;
	}
	return false;
}

static const char *path_in_unit(struct binary *binary, Dwarf_Die *unit, const char *path)
{
	const char *folder = die_text(unit, DW_AT_comp_dir);

	if (path[0] == '/' || !folder || folder[0] != '/')
		return path;
	return arena_printf(&binary->probes->arena, "%s/%s", folder,
			    strncmp(path, "./", 2) ? path : path + 2);
}

const char *source_unit_path(struct binary *binary, Dwarf_Die *unit)
{
	return path_in_unit(binary, unit, dwarf_diename(unit) ?: "");
}

/* As the line table spells it. libdw's own function takes DWARF 5's file 0 for none. */
static const char *declared_file(Dwarf_Die *die, Dwarf_Die *ret_unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;
	size_t count;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, ret_unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(ret_unit, &files, &count))
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

const char *source_file_of(struct binary *binary, Dwarf_Die *die)
{
	Dwarf_Die unit;
	const char *path = declared_file(die, &unit);

	return path ? path_in_unit(binary, &unit, path) : NULL;
}

static const char *linkage_name(Dwarf_Die *die)
{
	return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name);
}

const char *source_name_of(struct binary *binary, Dwarf_Die *die)
{
	const char *mangled = linkage_name(die);
	AUTO(freep) char *readable = mangled ? demangle_bare(mangled) : NULL;

	return readable		  ? arena_strdup(&binary->probes->arena, readable) :
	       dwarf_diename(die) ?:
				    "?";
}

bool mangled_name_matches(const char *pattern, const char *mangled)
{
	if (mangled[0] != '_' || (mangled[1] != 'Z' && mangled[1] != 'R'))
		return false;

	/* Demangling is slow, and an identifier is spelled out in the mangled name. */
	const char *last = strrchr(pattern, ':') ? strrchr(pattern, ':') + 1 : pattern;
	if (!strpbrk(last, "*?[(<>{~ ") && !strstr(last, "operator") && !strstr(mangled, last))
		return false;

	AUTO(freep)
	char *readable = strchr(pattern, '(') ? demangle(mangled) : demangle_bare(mangled);
	AUTO(freep) char *instance = xasprintf("%s<*>", pattern);
	for (const char *name = readable; name;) {
		if (glob_matches(pattern, name) || glob_matches(instance, name))
			return true;
		name += strcspn(name, ":(");
		name = !strncmp(name, "::", 2) ? name + 2 : NULL;
	}
	return false;
}

bool source_entry_of(struct binary *binary, Dwarf_Die *die, struct object_address *ret)
{
	Dwarf_Addr base, entry, end;
	struct span code;

	if (dwarf_entrypc(die, &entry) && dwarf_ranges(die, 0, &base, &entry, &end) <= 0)
		return false;
	return elf_file_code_span(binary->dwarf.file, LINK_ADDRESS(entry), 1, &code) &&
	       binary_from_dwarf(binary, entry, ret);
}

struct walk {
	struct binary *binary;
	const struct source_filter *filter;
	instance_list found;
};

static bool is_wanted(struct walk *walk, Dwarf_Die *die)
{
	const struct source_filter *filter = walk->filter;
	const char *name = dwarf_diename(die);

	if (!name || !glob_matches(filter->name, name)) {
		const char *mangled = binary_is_user(walk->binary) ? linkage_name(die) : NULL;

		if (!mangled || (!glob_matches(filter->name, mangled) &&
				 !mangled_name_matches(filter->name, mangled)))
			return false;
	}
	return !filter->file || path_matches(filter->file, source_file_of(walk->binary, die));
}

static void consider(struct walk *walk, Dwarf_Die *die, Dwarf_Die *function)
{
	struct instance instance = { .die = *die, .function = *function };

	if (is_wanted(walk, die) && source_entry_of(walk->binary, die, &instance.entry))
		VEC_PUSH_IN(&walk->binary->probes->arena, &walk->found, instance);
}

static void walk_inlined(struct walk *walk, Dwarf_Die *parent, Dwarf_Die *function, u32 depth)
{
	DIE_FOR_EACH_CHILD(child, parent) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_inlined_subroutine)
			consider(walk, &child, function);
		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    depth < MAX_DIE_DEPTH)
			walk_inlined(walk, &child, function, depth + 1);
	}
}

static int walk_function(Dwarf_Die *function, void *arg)
{
	struct walk *walk = arg;
	struct object_address entry;

	if (!die_has_code(function) || !source_entry_of(walk->binary, function, &entry))
		return DWARF_CB_OK;
	if (walk->filter->wants_functions)
		consider(walk, function, function);
	if (walk->filter->wants_inlined)
		walk_inlined(walk, function, function, 0);
	return DWARF_CB_OK;
}

static int index_function(Dwarf_Die *function, void *arg)
{
	struct binary *binary = arg;
	struct object_address entry;

	if (die_has_code(function) && source_entry_of(binary, function, &entry))
		table_put(&binary->functions, &entry, sizeof(entry),
			  arena_memdup(&binary->probes->arena, function, sizeof(*function)));
	return DWARF_CB_OK;
}

bool source_function_at(struct binary *binary, struct object_address address, struct instance *ret)
{
	Dwarf_Die unit, *function = table_get(&binary->functions, &address, sizeof(address));

	if (!function && source_unit_at(binary, address, &unit) &&
	    !table_put(&binary->searched_units, &unit.addr, sizeof(unit.addr), binary)) {
		dwarf_getfuncs(&unit, index_function, binary, 0);
		function = table_get(&binary->functions, &address, sizeof(address));
	}
	if (function)
		*ret = (struct instance){ *function, *function, address };
	return function;
}

/* Walking the kernel's DWARF takes seconds, and searching its names a millisecond. */
static bool may_have_name(struct binary *binary, const char *name)
{
	Elf_Scn *section = elf_file_section(binary->dwarf.file, ".debug_str");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	if (binary->target.kind != TARGET_KERNEL || !data || is_glob(name) ||
	    strlen(name) < MIN_POOLED_NAME)
		return true;
	return memmem(data->d_buf, data->d_size, name, strlen(name) + 1);
}

static void walk_units(struct walk *walk, const char *path)
{
	Dwarf_CU *cursor = NULL;
	Dwarf_Die unit;

	while (die_next_unit(walk->binary->dwarf.dwarf, &cursor, &unit)) {
		if (!path || path_matches(path, source_unit_path(walk->binary, &unit)))
			dwarf_getfuncs(&unit, walk_function, walk, 0);
	}
}

void source_find_in_unit(struct binary *binary, Dwarf_Die *unit, const struct source_filter *filter,
			 instance_list *to)
{
	struct walk walk = { .binary = binary, .filter = filter, .found = *to };

	dwarf_getfuncs(unit, walk_function, &walk, 0);
	*to = walk.found;
}

instance_list source_find(struct binary *binary, const struct source_filter *filter)
{
	struct walk walk = { .binary = binary, .filter = filter };
	const char *suffix = filter->file ? strrchr(filter->file, '.') : NULL;

	if (!may_have_name(binary, filter->name))
		return walk.found;
	/* Few of the kernel's C files are included by others. */
	if (binary->target.kind == TARGET_KERNEL && suffix && !strcmp(suffix, ".c"))
		walk_units(&walk, filter->file);
	if (!walk.found.count)
		walk_units(&walk, NULL);
	return walk.found;
}

struct row {
	Dwarf_Addr address;
	const char *file;
	int number;
	bool ends_prologue;
};

typedef VEC(struct row) row_list;

static Dwarf_Addr row_address(Dwarf_Lines *lines, size_t index)
{
	Dwarf_Addr address = U64_MAX;

	dwarf_lineaddr(dwarf_onesrcline(lines, index), &address);
	return address;
}

static void add_rows(Dwarf_Lines *lines, size_t count, Dwarf_Addr start, Dwarf_Addr end,
		     row_list *rows)
{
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
		struct row row = { .address = row_address(lines, low),
				   .file = dwarf_linesrc(line, NULL, NULL) };
		bool is_statement = false, is_end = true;

		dwarf_linebeginstatement(line, &is_statement);
		dwarf_lineendsequence(line, &is_end);
		dwarf_lineprologueend(line, &row.ends_prologue);
		if (is_statement && !is_end && row.file && !dwarf_lineno(line, &row.number))
			VEC_PUSH(rows, row);
	}
}

/* The rows that begin a statement, range by range. To be freed. */
static row_list rows_of(Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	row_list rows = { 0 };
	Dwarf_Lines *lines;
	Dwarf_Die unit;
	size_t count;

	if (!dwarf_diecu(die, &unit, NULL, NULL) || dwarf_getsrclines(&unit, &lines, &count))
		return rows;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		add_rows(lines, count, start, end, &rows);
	return rows;
}

/* Go before 1.20 gives no line for a function's declaration. */
u32 source_first_line(struct instance *instance)
{
	u32 line = die_number(&instance->die, DW_AT_decl_line, 0);
	row_list rows = line ? (row_list){ 0 } : rows_of(&instance->die);

	if (rows.count)
		line = rows.items[0].number;
	VEC_FREE(&rows);
	return line;
}

static bool is_declared_in(Dwarf_Die *die, const char *file)
{
	Dwarf_Die unit;
	const char *own = declared_file(die, &unit);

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
	const char *file = declared_file(&instance->die, &unit);

	if (!file)
		return lines;

	u32 end = next_declaration(&instance->die, file, first, 0);
	row_list rows = rows_of(&instance->die);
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
	row_list rows = rows_of(&instance->die);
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
	row_list rows = rows_of(&instance->die);

	VEC_FOR_EACH(row, &rows) {
		if (row->ends_prologue || (!end && row->address > entry))
			end = row->address;
		if (row->ends_prologue)
			break;
	}
	VEC_FREE(&rows);
	return end && binary_from_dwarf(binary, end, ret);
}
