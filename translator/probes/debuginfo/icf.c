// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An alias is another name for one function, and has no definition of its own in the debug info.
 * A function that a linker has folded keeps its definition, with the address of the survivor or
 * none that is valid. One that gcc has folded keeps a definition with no code, and may lose its
 * symbol.
 */
#include "translator/probes/debuginfo/icf.h"

#include "translator/object/elf/demangle.h"
#include "translator/probes/debuginfo/wrappers.h"
#include "translator/probes/types/die.h"

struct definition {
	Dwarf_Die die;
	struct definition *next;    /* of the same name */
	struct definition *next_at; /* at the same address */
};

struct unit {
	VEC(Dwarf_Die) all;
	VEC(Dwarf_Die) codeless; /* definitions that are neither abstract nor have addresses */
};

struct icf_index {
	struct table units;	  /* struct unit, by the address of its DIE */
	struct table definitions; /* by symbol name */
	struct table by_address;
	struct table used; /* the declarations that some code stands for */
	bool has_all;
	struct unit *current;
};

static const char *symbol_of_die(Dwarf_Die *die)
{
	return source_linkage_name(die) ?: dwarf_diename(die);
}

static void note_use(struct icf_index *icf, Dwarf_Die *die, u32 depth)
{
	Dwarf_Die declaration = source_declaration(die);

	if (dwarf_tag(die) != DW_TAG_lexical_block)
		table_put(&icf->used, (void *)&declaration.addr, sizeof(void *), icf);
	DIE_FOR_EACH_CHILD(child, die) {
		int tag = dwarf_tag(&child);

		if (depth < MAX_DIE_DEPTH &&
		    (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block))
			note_use(icf, &child, depth + 1);
	}
}

static void release_index(void *arg)
{
	struct icf_index *icf = arg;

	table_release(&icf->units, NULL);
	table_release(&icf->definitions, NULL);
	table_release(&icf->by_address, NULL);
	table_release(&icf->used, NULL);
}

static int note_definition(Dwarf_Die *die, void *arg)
{
	struct binary *binary = arg;
	struct icf_index *icf = binary->icf;
	struct arena *arena = &binary->probes->arena;
	const char *name = symbol_of_die(die);
	struct definition *definition = ARENA_NEW(arena, struct definition);
	struct object_address entry;
	Dwarf_Die origin;

	definition->die = *die;
	VEC_PUSH_IN(arena, &icf->current->all, *die);
	if (name)
		definition->next = table_put_name(&icf->definitions, name, definition);
	if (name && die_has_code(die) && source_entry_of(binary, die, &entry))
		definition->next_at =
			table_put(&icf->by_address, &entry, sizeof(entry), definition);
	/* With link-time optimisation, the source's own units mark nothing as inlined. */
	if (die_has_code(die))
		note_use(icf, die,
			 die_follow(die, DW_AT_abstract_origin, &origin) && origin.cu != die->cu ?
				 0 :
				 MAX_DIE_DEPTH);
	else if (name && !dwarf_hasattr(die, DW_AT_inline) &&
		 !dwarf_hasattr(die, DW_AT_abstract_origin) &&
		 !dwarf_hasattr_integrate(die, DW_AT_artificial))
		VEC_PUSH_IN(arena, &icf->current->codeless, *die);
	return DWARF_CB_OK;
}

static struct unit *read_unit(struct binary *binary, Dwarf_Die *die)
{
	struct arena *arena = &binary->probes->arena;

	if (!binary->icf) {
		binary->icf = ARENA_NEW(arena, struct icf_index);
		probes_add_cleanup(binary->probes, release_index, binary->icf);
	}

	struct icf_index *icf = binary->icf;
	struct unit *unit = table_get(&icf->units, (void *)&die->addr, sizeof(void *));
	if (!unit) {
		unit = icf->current = ARENA_NEW(arena, struct unit);
		table_put(&icf->units, (void *)&die->addr, sizeof(void *), unit);
		dwarf_getfuncs(die, note_definition, binary, 0);
	}
	return unit;
}

static void read_all_units(struct binary *binary)
{
	Dwarf_CU *cursor = NULL;
	Dwarf_Die unit;

	if (binary->icf && binary->icf->has_all)
		return;
	while (die_next_unit(&binary->dwarf, &cursor, &unit))
		read_unit(binary, &unit);
	if (binary->icf)
		binary->icf->has_all = true;
}

static bool next_variable(Dwarf_Die *die, bool is_first)
{
	for (bool has_one = is_first ? !dwarf_child(die, die) : !dwarf_siblingof(die, die); has_one;
	     has_one = !dwarf_siblingof(die, die)) {
		if (dwarf_tag(die) == DW_TAG_formal_parameter || dwarf_tag(die) == DW_TAG_variable)
			return true;
	}
	return false;
}

static bool have_same_type(Dwarf_Die *a, Dwarf_Die *b)
{
	Dwarf_Die left = { 0 }, right = { 0 };

	die_follow(a, DW_AT_type, &left);
	die_follow(b, DW_AT_type, &right);
	return left.addr == right.addr;
}

static Dwarf_Die origin_of(Dwarf_Die *die)
{
	Dwarf_Die origin = *die;

	for (u32 i = 0; i < MAX_DIE_DEPTH && dwarf_hasattr(&origin, DW_AT_abstract_origin) &&
			die_follow(&origin, DW_AT_abstract_origin, &origin);)
		i++;
	return origin;
}

bool icf_has_same_variables(Dwarf_Die *a, Dwarf_Die *b)
{
	Dwarf_Die left = origin_of(a), right = origin_of(b);

	if (!have_same_type(&left, &right))
		return false;
	for (bool is_first = true;; is_first = false) {
		bool has_left = next_variable(&left, is_first);
		bool has_right = next_variable(&right, is_first);

		if (!has_left || !has_right)
			return has_left == has_right;
		if (dwarf_tag(&left) != dwarf_tag(&right) || !have_same_type(&left, &right) ||
		    (dwarf_tag(&left) == DW_TAG_formal_parameter &&
		     strcmp(dwarf_diename(&left) ?: "", dwarf_diename(&right) ?: "") != 0))
			return false;
	}
}

static bool are_in_same_file(Dwarf_Die *a, Dwarf_Die *b)
{
	return die_number(a, DW_AT_decl_file, 0) == die_number(b, DW_AT_decl_file, 0);
}

static u64 line_of(Dwarf_Die *die)
{
	return die_number(die, DW_AT_decl_line, 0);
}

/* The lines from its declaration to that of the next function; 0 if there is none. */
static u64 length_of(const struct unit *unit, Dwarf_Die *die)
{
	u64 own = line_of(die), next = U64_MAX;

	VEC_FOR_EACH(other, &unit->all) {
		if (line_of(other) > own && are_in_same_file(die, other))
			next = min_t(u64, next, line_of(other));
	}
	return next == U64_MAX ? 0 : next - own;
}

/* gcc keeps the first of equal functions. */
static bool may_be_twin(const struct unit *unit, Dwarf_Die *kept, Dwarf_Die *other)
{
	return line_of(kept) < line_of(other) && are_in_same_file(kept, other) &&
	       icf_has_same_variables(kept, other) &&
	       length_of(unit, kept) == length_of(unit, other);
}

static bool has_symbol(struct binary *binary, const char *name)
{
	AUTO(freep) char *clone = xasprintf("%s.", name);

	return symbols_named(&binary->symbols, name).count ||
	       symbols_starting(&binary->symbols, clone, strlen(clone)).count;
}

/* A function whose calls were all dead looks the same, so only a close likeness counts. */
static Dwarf_Die *find_suspect(struct binary *binary, Dwarf_Die *function)
{
	Dwarf_Die origin = origin_of(function), first = origin, unit;

	if (!source_is_by_gcc(&origin) || !next_variable(&first, true) ||
	    !dwarf_diecu(&origin, &unit, NULL, NULL))
		return NULL;
	if (origin.cu != function->cu && binary_is_user(binary))
		read_all_units(binary);

	const struct unit *own = read_unit(binary, &unit);
	VEC_FOR_EACH(other, &own->codeless) {
		Dwarf_Die declaration = source_declaration(other);

		if (!table_get(&binary->icf->used, (void *)&declaration.addr, sizeof(void *)) &&
		    may_be_twin(own, &origin, other) && !has_symbol(binary, symbol_of_die(other)))
			return other;
	}
	return NULL;
}

/* Whether it defines a function that has the code at address, or none. */
static bool defines_symbol(struct binary *binary, Dwarf_Die *die, struct object_address address,
			   Dwarf_Die *survivor)
{
	struct object_address entry;

	if (die_has_code(die))
		return !source_entry_of(binary, die, &entry) || entry.value == address.value;
	return survivor && origin_of(die).cu == origin_of(survivor).cu &&
	       !(dwarf_hasattr(die, DW_AT_inline) && dwarf_hasattr_integrate(die, DW_AT_external));
}

static void find_definition(struct binary *binary, struct object_address address,
			    Dwarf_Die *survivor, struct icf_function *function)
{
	read_all_units(binary);
	for (struct definition *each =
		     binary->icf ? table_get_name(&binary->icf->definitions, function->symbol) :
				   NULL;
	     each && !function->is_by_linker; each = each->next) {
		if (defines_symbol(binary, &each->die, address, survivor)) {
			function->die = each->die;
			function->is_by_linker = die_has_code(&each->die);
		}
	}
}

bool icf_drops_symbols(const struct elf_file *file)
{
	return elf_file_section(file, ".note.gnu.gold-version");
}

static bool may_fold(const struct elf_file *file)
{
	Elf_Scn *section = elf_file_section(file, ".comment");
	const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	return icf_drops_symbols(file) || (data && data->d_buf &&
					   (memmem(data->d_buf, data->d_size, "LLD", 3) ||
					    memmem(data->d_buf, data->d_size, "mold", 4)));
}

/* With no debug info, names have to tell. An alias is weak, or made from its function's name. */
static bool looks_like_alias(const struct symbol *symbol, const char *name,
			     const icf_functions *others)
{
	if (symbol->flags & (SYMBOL_IS_WEAK | SYMBOL_IS_OLD_VERSION) || name[0] == '_' ||
	    !strcmp(name, "init_module") || !strcmp(name, "cleanup_module"))
		return true;
	VEC_FOR_EACH(other, others) {
		if (strstr(other->symbol, name) || strstr(name, other->symbol))
			return true;
	}
	return false;
}

static bool is_listed(const icf_functions *functions, const char *symbol)
{
	AUTO(freep) char *wanted = demangle(symbol);

	VEC_FOR_EACH(function, functions) {
		AUTO(freep) char *known = demangle(function->symbol);

		if (!strcmp(known ?: function->symbol, wanted ?: symbol))
			return true;
	}
	return false;
}

/* Returns whether it shows folding even where no linker folds, as gcc's static functions do. */
static bool add_symbol(struct binary *binary, const struct symbol *symbol, Dwarf_Die *survivor,
		       icf_functions *to)
{
	struct arena *arena = &binary->probes->arena;
	const char *name = symbol_name(&binary->symbols, symbol);
	size_t length;

	if (symbol_variant(name, &length) > VARIANT_CLONE ||
	    (binary_is_user(binary) && !symbol->size))
		return false;
	name = arena_strndup(arena, name, length);

	AUTO(freep) char *wrapped = wrapped_name(name);
	AUTO(freep) char *readable = demangle_bare(wrapped ?: name);
	struct icf_function function = { .symbol = wrapped ? arena_strdup(arena, wrapped) : name,
					 .name = readable ? arena_strdup(arena, readable) : name };
	if (is_listed(to, function.symbol))
		return false;
	if (survivor)
		find_definition(binary, symbol->address, survivor, &function);
	if (!function.die.addr && !readable && (survivor || looks_like_alias(symbol, name, to)))
		return false;
	VEC_PUSH_IN(arena, to, function);
	return function.die.addr || readable || !(symbol->flags & SYMBOL_IS_GLOBAL);
}

static void add_definitions(struct binary *binary, struct object_address address, icf_functions *to)
{
	read_all_units(binary);
	for (struct definition *each =
		     table_get(&binary->icf->by_address, &address, sizeof(address));
	     each; each = each->next_at) {
		if (!is_listed(to, symbol_of_die(&each->die)))
			VEC_PUSH_IN(&binary->probes->arena, to,
				    { symbol_of_die(&each->die), source_name_of(binary, &each->die),
				      each->die, true });
	}
}

icf_functions icf_functions_at(struct binary *binary, struct object_address address)
{
	symbol_list symbols = symbols_code_at(&binary->symbols, address);
	icf_functions functions = { 0 };
	struct instance own = { 0 };
	bool is_shown = false;

	/* The kernel's DWARF is too slow to open for each start. */
	if (binary_is_user(binary) && !binary_load_dwarf(binary, NULL) &&
	    source_function_at(binary, address, &own) &&
	    die_language(&own.die) == DW_LANG_Mips_Assembler)
		symbols.count = 0;
	for (size_t i = 0; symbols.count > 1 && i < symbols.count; i++)
		is_shown |= add_symbol(binary, symbols.items[i], own.die.addr ? &own.die : NULL,
				       &functions);
	VEC_FREE(&symbols);
	if (functions.count && !is_shown && !(binary_is_user(binary) && may_fold(binary->file)))
		functions.count = 0;
	if (own.die.addr && icf_drops_symbols(binary->file))
		add_definitions(binary, address, &functions);

	Dwarf_Die *suspect = own.die.addr ? find_suspect(binary, &own.die) : NULL;
	for (int i = functions.count ? 1 : 0; suspect && i < 2; i++) {
		Dwarf_Die *die = i ? suspect : &own.die;

		VEC_PUSH_IN(&binary->probes->arena, &functions,
			    { symbol_of_die(die) ?: "", source_name_of(binary, die), *die, false });
	}
	return functions.count > 1 ? functions : (icf_functions){ 0 };
}

/* As are the instances of one template. */
static bool is_same_source(Dwarf_Die *a, Dwarf_Die *b)
{
	const char *left = dwarf_diename(a) ?: "", *right = dwarf_diename(b) ?: "";

	return !strncmp(left, right, strcspn(left, "<") ?: 1) &&
	       die_number(a, DW_AT_decl_line, 0) == die_number(b, DW_AT_decl_line, 0);
}

static bool has_copy_of(Dwarf_Die *block, Dwarf_Die *wanted, u32 depth)
{
	DIE_FOR_EACH_CHILD(child, block) {
		if ((dwarf_tag(&child) == DW_TAG_inlined_subroutine &&
		     is_same_source(&child, wanted)) ||
		    (depth < MAX_DIE_DEPTH && has_copy_of(&child, wanted, depth + 1)))
			return true;
	}
	return false;
}

static const char *find_unwanted(struct binary *binary, struct instance *instance)
{
	struct object_address start;
	icf_functions functions = source_entry_of(binary, &instance->function, &start) ?
					  icf_functions_at(binary, start) :
					  (icf_functions){ 0 };

	VEC_FOR_EACH(function, &functions) {
		if (!function->die.addr)
			continue;
		if (instance_is_inlined(instance) ?
			    function->is_by_linker &&
				    !has_copy_of(&function->die, &instance->die, 0) :
			    !is_same_source(&function->die, &instance->die))
			return function->name;
	}
	return NULL;
}

const char *icf_obstacle(struct binary *binary, struct instance *instance, const char *pattern,
			 bool is_line)
{
	Dwarf_Die *suspect =
		instance_is_inlined(instance) ? find_suspect(binary, &instance->die) : NULL;
	const char *other = suspect && (is_line || !source_name_matches(binary, pattern, suspect)) ?
				    source_name_of(binary, suspect) :
				    find_unwanted(binary, instance);

	return other ? arena_printf(&binary->probes->arena, ICF_FORMAT, other) : NULL;
}
