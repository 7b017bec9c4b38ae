// SPDX-License-Identifier: GPL-2.0-or-later
/* process().mark(): the static markers of <sys/sdt.h>. */
#include <ctype.h>

#include "translator/object/elf/dynamic.h"
#include "translator/probes/binary/relocations.h"
#include "translator/probes/code/refusal.h"
#include "translator/probes/kinds/kind.h"
#include "translator/probes/kinds/marker_operand.h"
#include "translator/probes/query/code_search.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3
#define SMALLEST_PAGE 4096

struct marker {
	u64 pc, base, semaphore; /* as they were linked */
	const char *provider, *name, *arguments;
};

/* argument: [ SIZE [ "f" ] "@" ] operand, where a negative size means signed */
static void add_argument(struct probe_scope *scope, struct type_source *types, char *text)
{
	struct arena *arena = &scope->probes->arena;
	char *at = strchr(text, '@');
	bool has_size = at && (isdigit(text[0]) || text[0] == '-');
	long size = has_size ? strtol(text, NULL, 10) : -8;
	char *operand = has_size ? at + 1 : text;
	struct variable variable = {
		.name = arena_printf(arena, "arg%zu", scope->variables.count + 1),
		.role = ROLE_PARAMETER,
		.type = type_integer(types, "long", size < -8 || size > 8 ? 0 : labs(size),
				     size < 0),
	};

	if (scope->binary->file->machine == TC_MACHINE_ARM64 ?
		    !arm64_parse_operand(scope, operand, &variable.location) :
		    !x86_parse_operand(scope, operand, &variable.location))
		variable.problem = arena_printf(
			arena, "its operand '%s' names an unknown symbol or register", text);
	scope_add(scope, variable);
}

/* Spaces part the arguments, but not those inside arm64's brackets. */
static char *next_argument(char **rest)
{
	char *text = *rest;

	if (text && text[strcspn(text, " [")] == '[')
		*rest += strcspn(text, "]");
	strsep(rest, " ");
	return text;
}

static void load_arguments(struct probe_scope *scope)
{
	struct type_source *types = type_source_new(scope->probes, true);
	char *rest = arena_strdup(&scope->probes->arena, scope->arguments);

	for (char *text; (text = next_argument(&rest));) {
		if (*text)
			add_argument(scope, types, text);
	}
}

static void load_function(struct probe_scope *scope)
{
	if (!binary_load_dwarf(scope->binary, NULL) &&
	    source_instance_at(scope->binary, scope->address, &scope->instance))
		load_frame(scope);
}

/* To the function around it, a marker is a statement. */
static struct probe_scope *scope_of_function(const struct query *query,
					     struct object_address address,
					     const struct symbol *function)
{
	struct probe_scope *scope = scope_new(query->probes, query->binary, load_function);

	scope->address = address;
	scope->has_address = scope->is_statement = true;
	scope->symbol = function;
	scope->pid = query->pid;
	scope->with_descendants = query->with_descendants;
	return scope;
}

static bool parse_marker(const char *data, size_t size, size_t word_size, struct marker *ret)
{
	u64 *words[] = { &ret->pc, &ret->base, &ret->semaphore };
	const char **texts[] = { &ret->provider, &ret->name, &ret->arguments };
	const char *end = data + size;

	if (size < ARRAY_SIZE(words) * word_size)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++, data += word_size) {
		*words[i] = 0;
		memcpy(words[i], data, word_size);
	}
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		*texts[i] = data;
		data = memchr(data, '\0', end - data);
		if (!data)
			return false;
		data++;
	}
	return true;
}

/* A semaphore is in a writable segment, which the unwinder's list of segments need not have. */
static bool file_offset_of(Elf *elf, u64 address, u64 *ret)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == PT_LOAD && address - header.p_vaddr < header.p_filesz) {
			*ret = address - header.p_vaddr + header.p_offset;
			return true;
		}
	}
	return false;
}

/* Whether an earlier writable segment, which is RELRO, maps the same page of the file. */
static bool is_mapped_twice(Elf *elf, u64 offset)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		u64 end = header.p_offset + header.p_filesz;
		u64 page = max_t(u64, header.p_align, SMALLEST_PAGE);

		if (header.p_type == PT_LOAD && header.p_flags & PF_W && end && end <= offset &&
		    (end - 1) / page == offset / page)
			return true;
	}
	return false;
}

/*
 * Whether that code is also mapped where it does not run: by a read-only segment on the same page,
 * or in the gap before its own segment, where the loader leaves its first mapping of the file.
 */
static bool gets_several_traps(Elf *elf, u64 offset)
{
	GElf_Phdr header;
	u64 base = U64_MAX;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		u64 page = max_t(u64, header.p_align, SMALLEST_PAGE);
		u64 end = header.p_offset + header.p_filesz;

		if (header.p_type != PT_LOAD || header.p_flags & PF_W || !header.p_filesz)
			continue;
		base = min_t(u64, base, header.p_vaddr - header.p_offset);
		if (offset >= header.p_offset && offset < end) {
			if (offset / SMALLEST_PAGE < (header.p_vaddr - base) / SMALLEST_PAGE)
				return true;
		} else if (offset / page >= header.p_offset / page &&
			   offset / page <= (end - 1) / page) {
			return true;
		}
	}
	return false;
}

static bool can_start(struct binary *binary, u64 linked, struct object_address *ret)
{
	return linked && elf_file_relative(binary->file, LINK_ADDRESS(linked), ret) &&
	       !user_site_refusal(binary, TC_SITE_USER_ADDRESS, *ret);
}

/* The first code that runs once the file has been loaded. A library's entry point never does. */
static bool find_first_code(struct binary *binary, struct object_address *ret)
{
	struct elf_file *file = binary->file;
	struct object_address constructors;
	GElf_Ehdr header;

	if (!gelf_getehdr(file->elf, &header))
		return false;
	if (file->type == ET_EXEC || elf_dynamic_value(file, DT_FLAGS_1) & DF_1_PIE)
		return can_start(binary, header.e_entry, ret);
	if (can_start(binary, elf_dynamic_value(file, DT_INIT), ret))
		return true;
	return elf_dynamic_value(file, DT_INIT_ARRAYSZ) &&
	       elf_file_relative(file, LINK_ADDRESS(elf_dynamic_value(file, DT_INIT_ARRAY)),
				 &constructors) &&
	       relocated_pointer(binary, constructors, ret) &&
	       !user_site_refusal(binary, TC_SITE_USER_ADDRESS, *ret);
}

/* See kmod/sites/user/semaphore.h. It is a copy of the marker's own site, which was added last. */
static void add_starter(struct query *query, struct object_address start, u64 semaphore)
{
	struct probe_match starter = query->matches->found.items[query->matches->found.count - 1];
	struct tc_instruction_settings *settings = &starter.site.settings.instruction;

	query_set_address(query, &starter, start, NULL);
	settings->role = TC_INSTRUCTION_STARTS_FILE;
	settings->semaphore_distance =
		(s32)(semaphore - address_to_link(query->binary->file->link_base, start).value);
	VEC_PUSH_IN(&query->probes->arena, &query->matches->found, starter);
}

/* False if its semaphore cannot be raised. */
static bool add_marker(struct query *query, const struct marker *marker)
{
	struct binary *binary = query->binary;
	struct elf_file *file = binary->file;
	Elf_Scn *base = elf_file_section(file, ".stapsdt.base");
	/* Prelinking moves the sections, and leaves the notes as they were. */
	u64 shift = base && marker->base ?
			    elf_file_section_address(file, base).value - marker->base :
			    0;
	struct object_address address, start;
	u64 offset, semaphore = 0;

	if (!elf_file_relative(file, LINK_ADDRESS(marker->pc + shift), &address) ||
	    !elf_file_offset(file, address, &offset) ||
	    (marker->semaphore &&
	     !file_offset_of(file->elf, marker->semaphore + shift, &semaphore)))
		return true;

	bool is_misplaced = semaphore && is_mapped_twice(file->elf, semaphore);
	bool is_miscounted = is_misplaced || (semaphore && gets_several_traps(file->elf, offset));
	bool has_starter = is_miscounted && find_first_code(binary, &start);
	if (is_misplaced && !has_starter)
		return false;

	struct probe_scope *scope = scope_new(query->probes, binary, load_arguments);
	scope->name = marker->name;
	scope->provider = marker->provider;
	scope->arguments = marker->arguments;
	scope->address = address;
	scope->has_address = true;

	const struct symbol *function = symbols_function_at(&binary->symbols, address);
	scope->frame = function ? scope_of_function(query, address, function) : NULL;

	const char *point = arena_printf(
		&query->probes->arena, "%s%s.mark(\"%s\")", query->prefix_text,
		query_find(query, "provider") ?
			arena_printf(&query->probes->arena, ".provider(\"%s\")", marker->provider) :
			"",
		marker->name);
	struct probe_match *match =
		query_add(query, TC_SITE_USER_ADDRESS, point,
			  function ? symbol_name(&binary->symbols, function) : "", scope);
	query_set_address(query, match, address, NULL);
	match->site.semaphore_offset = semaphore;
	match->shows_pc = true;
	match->marker_point = point;
	if (query->probes->request->called_as_stap)
		match->site.texts[TC_TEXT_POINT] =
			arena_printf(&query->probes->arena, "%s.statement(%#llx)",
				     query->prefix_text, marker->pc + shift);
	if (has_starter)
		add_starter(query, start, marker->semaphore + shift);
	return true;
}

/* dtrace(1) spells a dash as two underscores. */
static const char *without_dashes(struct probes *probes, const char *name)
{
	AUTO(buffer_release) struct buffer text = { 0 };

	for (; *name; name++)
		buffer_printf(&text, *name == '-' ? "__" : "%c", *name);
	return arena_strdup(&probes->arena, buffer_text(&text));
}

static int resolve_marker(struct query *query)
{
	struct elf_file *file = query->binary->file;
	const struct point_component *provider = query_find(query, "provider");
	const char *pattern = query_find(query, "mark")->string;
	const char *spelled = without_dashes(query->probes, pattern);
	Elf_Scn *section = elf_file_section(file, ".note.stapsdt");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	size_t word_size = gelf_getclass(file->elf) == ELFCLASS64 ? 8 : 4;
	size_t before = query->matches->found.count, owner, contents;
	struct nearest nearest = { .wanted = pattern };
	GElf_Nhdr note;

	if (!data)
		return error_set(query->error, -ENOENT, "%s has no markers", query->binary->path);
	binary_load_symbols(query->binary, NULL);
	for (size_t at = 0; (at = gelf_getnote(data, at, &note, &owner, &contents));) {
		const char *bytes = data->d_buf;
		struct marker marker;

		if (note.n_type != NOTE_TYPE || note.n_namesz != sizeof(NOTE_OWNER) ||
		    memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) != 0 ||
		    !parse_marker(bytes + contents, note.n_descsz, word_size, &marker) ||
		    (provider && !glob_matches(provider->string, marker.provider)))
			continue;
		if (!glob_matches(pattern, marker.name) && !glob_matches(spelled, marker.name)) {
			nearest_offer(&nearest, marker.name);
		} else if (!add_marker(query, &marker)) {
			query->matches->found.count = before;
			return error_set(
				query->error, -ENOENT,
				"the semaphore of '%s' shares a page with RELRO, and %s has no initialisation code at which to raise it",
				marker.name, query->binary->path);
		}
	}
	if (query->matches->found.count > before)
		return 0;
	query_suggest(query, "mark", nearest.best);
	return error_set(query->error, -ENOENT, "no marker in %s matches '%s%s%s'",
			 query->binary->path, provider ? provider->string : "", provider ? ":" : "",
			 pattern);
}

const struct point_shape marker_shapes[] = {
	{ PREFIX_PROCESS, "mark$", resolve_marker },
	{ PREFIX_PROCESS, "provider$.mark$", resolve_marker },
	{ 0 },
};
