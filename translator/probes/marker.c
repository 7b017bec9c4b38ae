// SPDX-License-Identifier: GPL-2.0-or-later
/* process().mark(): the static markers of <sys/sdt.h>. */
#include <ctype.h>

#include "translator/probes/arm64.h"
#include "translator/probes/query.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

struct marker {
	u64 pc, base, semaphore; /* as they were linked */
	const char *provider, *name, *arguments;
};

/* By DWARF number: the names of all 64, the low 32, 16 and 8 bits, and the next 8. */
static const char *const register_names[][5] = {
	{ "rax", "eax", "ax", "al", "ah" }, { "rdx", "edx", "dx", "dl", "dh" },
	{ "rcx", "ecx", "cx", "cl", "ch" }, { "rbx", "ebx", "bx", "bl", "bh" },
	{ "rsi", "esi", "si", "sil" },	    { "rdi", "edi", "di", "dil" },
	{ "rbp", "ebp", "bp", "bpl" },	    { "rsp", "esp", "sp", "spl" },
	{ "r8", "r8d", "r8w", "r8b" },	    { "r9", "r9d", "r9w", "r9b" },
	{ "r10", "r10d", "r10w", "r10b" },  { "r11", "r11d", "r11w", "r11b" },
	{ "r12", "r12d", "r12w", "r12b" },  { "r13", "r13d", "r13w", "r13b" },
	{ "r14", "r14d", "r14w", "r14b" },  { "r15", "r15d", "r15w", "r15b" },
};

/* An operand in AT&T syntax. The parsers return NULL for what they do not understand. */
struct operand {
	struct probe_scope *scope;
	char *at;
};

static bool take(struct operand *operand, const char *text)
{
	if (strncmp(operand->at, text, strlen(text)) != 0)
		return false;
	operand->at += strlen(text);
	return true;
}

static u32 dwarf_number(const struct operand *operand, u32 wide_number)
{
	static const u8 narrow[] = { DWARF_EAX, DWARF_EDX, DWARF_ECX, DWARF_EBX,
				     DWARF_ESI, DWARF_EDI, DWARF_EBP, DWARF_ESP };
	bool is_narrow = operand->scope->binary->file->machine == TC_MACHINE_I386;

	return is_narrow && wide_number < ARRAY_SIZE(narrow) ? narrow[wide_number] : wide_number;
}

static const struct fetch *parse_register(struct operand *operand)
{
	struct probes *probes = operand->scope->probes;

	if (!take(operand, "%"))
		return NULL;

	size_t length = strcspn(operand->at, ",)");
	for (u32 number = 0; number < ARRAY_SIZE(register_names); number++) {
		for (u32 part = 0; part < 5 && register_names[number][part]; part++) {
			const char *name = register_names[number][part];

			if (strlen(name) == length && take(operand, name))
				return fetch_bits(
					probes,
					fetch_register(probes, dwarf_number(operand, number)),
					part == 4 ? 8 : 0, part == 4 ? 8 : 64 >> part, false);
		}
	}
	return NULL;
}

/* Position-independent code for i386 keeps the GOT's address in a register, and counts from it. */
static const struct fetch *offset_from_got(struct binary *binary, struct object_address address)
{
	struct elf_file *file = binary->file;
	Elf_Scn *got = elf_file_section(file, ".got.plt") ?: elf_file_section(file, ".got");
	struct object_address base;

	if (!got || !elf_file_relative(file, elf_file_section_address(file, got), &base))
		return NULL;
	return fetch_constant(binary->probes, (s64)address.value - base.value);
}

static const struct fetch *parse_symbol(struct operand *operand)
{
	struct binary *binary = operand->scope->binary;
	size_t length = strcspn(operand->at, "+-(@");
	AUTO(freep) char *name = xasprintf("%.*s", (int)length, operand->at);
	struct symbol_range range = symbols_named(&binary->symbols, name);
	const struct fetch *address;

	operand->at += length;
	if (range.count != 1 ||
	    scope_address(operand->scope, binary, range.items->address, &address))
		return NULL;
	return take(operand, "@GOTOFF") ? offset_from_got(binary, range.items->address) : address;
}

/* sum: [ "-" | "+" ] ( NUMBER | SYMBOL ) [ sum ] | nothing */
static const struct fetch *parse_sum(struct operand *operand, bool *has_symbol)
{
	struct probes *probes = operand->scope->probes;
	const struct fetch *sum = fetch_constant(probes, 0);

	while (*operand->at && *operand->at != '(') {
		bool is_negative = take(operand, "-");
		const struct fetch *term = NULL;

		take(operand, "+");
		if (isdigit(*operand->at)) {
			u64 number = strtoull(operand->at, &operand->at, 0);

			term = fetch_constant(probes, (s64)(is_negative ? -number : number));
		} else if (!is_negative && !*has_symbol) {
			term = parse_symbol(operand);
			*has_symbol = true;
		}
		if (!term)
			return NULL;
		sum = sum->kind == FETCH_CONSTANT ? fetch_binary(probes, FETCH_ADD, term, sum) :
						    fetch_binary(probes, FETCH_ADD, sum, term);
	}
	return sum;
}

/* address: sum [ "(" [ register ] [ "," register [ "," NUMBER ] ] ")" ] */
static const struct fetch *parse_address(struct operand *operand)
{
	struct probes *probes = operand->scope->probes;
	bool has_symbol = false;
	const struct fetch *address = parse_sum(operand, &has_symbol);

	if (!address || !take(operand, "("))
		return address;
	if (take(operand, "%rip)"))
		return has_symbol ? address : NULL;
	if (*operand->at != ',') {
		const struct fetch *base = parse_register(operand);

		if (!base)
			return NULL;
		address = fetch_binary(probes, FETCH_ADD, base, address);
	}
	if (take(operand, ",")) {
		const struct fetch *index = parse_register(operand);
		s64 scale = take(operand, ",") ? strtol(operand->at, &operand->at, 10) : 1;

		if (!index)
			return NULL;
		address = fetch_binary(probes, FETCH_ADD, address,
				       fetch_with(probes, FETCH_MULTIPLY, index, scale));
	}
	return take(operand, ")") ? address : NULL;
}

static bool parse_operand(struct operand *operand, struct location *ret)
{
	enum part_kind kind = PART_COMPUTED;
	const struct fetch *fetch;
	bool has_symbol = false;

	if (take(operand, "$")) {
		fetch = parse_sum(operand, &has_symbol);
	} else if (*operand->at == '%') {
		fetch = parse_register(operand);
	} else {
		kind = PART_IN_MEMORY;
		fetch = parse_address(operand);
	}
	if (!fetch || *operand->at)
		return false;
	*ret = location_whole(operand->scope->probes, kind, fetch);
	return true;
}

/* argument: [ SIZE [ "f" ] "@" ] operand, where a negative size means signed */
static void add_argument(struct probe_scope *scope, struct type_source *types, char *text)
{
	struct arena *arena = &scope->probes->arena;
	char *at = strchr(text, '@');
	bool has_size = at && (isdigit(text[0]) || text[0] == '-');
	long size = has_size ? strtol(text, NULL, 10) : -8;
	struct operand operand = { scope, has_size ? at + 1 : text };
	struct variable variable = {
		.name = arena_printf(arena, "arg%zu", scope->variables.count + 1),
		.role = ROLE_PARAMETER,
		.type = type_integer(types, "long", size < -8 || size > 8 ? 0 : labs(size),
				     size < 0),
	};

	if (scope->binary->file->machine == TC_MACHINE_ARM64 ?
		    !arm64_parse_operand(scope, operand.at, &variable.location) :
		    !parse_operand(&operand, &variable.location))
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

static void add_marker(struct query *query, const struct marker *marker)
{
	struct binary *binary = query->binary;
	struct elf_file *file = binary->file;
	Elf_Scn *base = elf_file_section(file, ".stapsdt.base");
	/* Prelinking moves the sections, and leaves the notes as they were. */
	u64 shift = base && marker->base ?
			    elf_file_section_address(file, base).value - marker->base :
			    0;
	struct object_address address;
	u64 offset, semaphore = 0;

	if (!elf_file_relative(file, LINK_ADDRESS(marker->pc + shift), &address) ||
	    !elf_file_offset(file, address, &offset) ||
	    (marker->semaphore &&
	     !file_offset_of(file->elf, marker->semaphore + shift, &semaphore)))
		return;

	struct probe_scope *scope = scope_new(query->probes, binary, load_arguments);
	scope->name = marker->name;
	scope->provider = marker->provider;
	scope->arguments = marker->arguments;
	scope->address = address;
	scope->has_address = true;

	const struct symbol *function = symbols_function_at(&binary->symbols, address);
	const char *point = arena_printf(
		&query->probes->arena, "%s%s.mark(\"%s\")", query->subject_text,
		query_find(query, "provider") ?
			arena_printf(&query->probes->arena, ".provider(\"%s\")", marker->provider) :
			"",
		marker->name);
	struct probe_match *match =
		query_add(query, TC_SITE_USER_ADDRESS, point,
			  function ? symbol_name(&binary->symbols, function) : "", scope);
	query_place(query, match, address, NULL);
	match->site.semaphore_offset = semaphore;
}

/* dtrace(1) spells a dash as two underscores. */
static const char *without_dashes(struct probes *probes, const char *name)
{
	AUTO(buffer_release) struct buffer text = { 0 };

	for (; *name; name++)
		buffer_printf(&text, *name == '-' ? "__" : "%c", *name);
	return arena_strdup(&probes->arena, buffer_text(&text));
}

int resolve_marker(struct query *query)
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
		if (glob_matches(pattern, marker.name) || glob_matches(spelled, marker.name))
			add_marker(query, &marker);
		else
			nearest_offer(&nearest, marker.name);
	}
	if (query->matches->found.count > before)
		return 0;
	query_suggest(query, "mark", nearest.best);
	return error_set(query->error, -ENOENT, "no marker in %s matches '%s%s%s'",
			 query->binary->path, provider ? provider->string : "", provider ? ":" : "",
			 pattern);
}
