// SPDX-License-Identifier: GPL-2.0-or-later
/* Variables that lie in no frame: $global and @var. */
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"
#include "translator/probes/variables/scope.h"

/* Of all the kernel's variables, BTF describes just the per-CPU ones. */
static bool find_per_cpu(struct probe_scope *scope, struct binary *kernel, const char *name,
			 const struct probe_value **ret)
{
	u32 id = binary_load_btf(kernel, NULL) ? 0 :
						 btf_table_find(&kernel->btf, BTF_KIND_VAR, name);
	u32 section_id = id ? btf_table_find(&kernel->btf, BTF_KIND_DATASEC, ".data..percpu") : 0;
	const struct fetch *address;

	if (!section_id)
		return false;

	const struct btf_type *section = btf_table_type(&kernel->btf, section_id);
	for (u32 i = 0; i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *entry = btf_var_secinfos(section) + i;

		if (entry->type == id && !kernel_per_cpu_address(scope, entry->offset, &address)) {
			*ret = value_at(type_from_btf(kernel->btf_types,
						      btf_table_type(&kernel->btf, id)->type),
					address);
			return true;
		}
	}
	return false;
}

static const struct symbol *data_symbol(struct binary *binary, const char *name, size_t *ret_count)
{
	struct symbol_range range = symbols_named(&binary->symbols, name);
	const struct symbol *found = NULL;

	*ret_count = 0;
	VEC_FOR_EACH(symbol, &range) {
		if (!(symbol->flags & SYMBOL_IS_CODE)) {
			++*ret_count;
			if (!found || (symbol->flags & SYMBOL_IS_GLOBAL))
				found = symbol;
		}
	}
	return found;
}

/* gcc for arm64 gives thread-local variables no location. Returns how many have that name. */
static size_t thread_local_symbol(const struct binary *binary, const char *name, u64 *ret_offset)
{
	const struct elf_file *file = binary->file;
	struct elf_symtab symtab;
	size_t count = 0, section;
	GElf_Sym symbol;

	if (!(file->debug && elf_symtab_open(file->debug, SHT_SYMTAB, &symtab)) &&
	    !elf_symtab_open(file, SHT_SYMTAB, &symtab) &&
	    !elf_symtab_open(file, SHT_DYNSYM, &symtab))
		return 0;
	for (size_t i = 1; i < symtab.count; i++) {
		const char *own = elf_symtab_get(&symtab, i, &symbol, &section);

		if (own && section && GELF_ST_TYPE(symbol.st_info) == STT_TLS &&
		    !strcmp(own, name)) {
			*ret_offset = symbol.st_value;
			count++;
		}
	}
	return count;
}

static const char *locate_thread_local(struct probe_scope *scope, struct binary *binary, u64 offset,
				       struct location *ret)
{
	const struct fetch *block;
	const char *problem = scope_thread_block(scope, binary, &block);

	if (!problem)
		*ret = location_whole(scope->probes, PART_IN_MEMORY,
				      fetch_with(scope->probes, FETCH_ADD, block, (s64)offset));
	return problem;
}

static bool is_defined(Dwarf_Die *die)
{
	return dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_const_value);
}

/* With a symbol to give the address, a declaration will do. */
static bool find_below(Dwarf_Die *parent, const char *name, bool has_symbol, u32 depth,
		       Dwarf_Die *ret)
{
	bool found = false;

	DIE_FOR_EACH_CHILD(child, parent) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_namespace && depth < MAX_DIE_DEPTH &&
		    find_below(&child, name, false, depth + 1, ret))
			return true;
		if (tag != DW_TAG_variable || strcmp(dwarf_diename(&child) ?: "", name) != 0)
			continue;
		if (is_defined(&child) || has_symbol) {
			*ret = child;
			found = true;
		}
		if (is_defined(&child))
			break;
	}
	return found;
}

/* Prefers the site's own unit or, given a file, the unit with the shortest matching name. */
static bool find_die(struct probe_scope *scope, struct binary *binary, const char *name,
		     const char *file, bool has_symbol, Dwarf_Die *ret)
{
	size_t best = SIZE_MAX;
	Dwarf_CU *cursor = NULL;
	Dwarf_Die unit;

	if (!file && scope->binary == binary && scope->has_address &&
	    source_unit_at(binary, scope->address, &unit) &&
	    find_below(&unit, name, has_symbol, 0, ret))
		return true;
	while (die_next_unit(&binary->dwarf, &cursor, &unit)) {
		const char *path = file ? source_unit_path(binary, &unit) : "";

		if ((file && !path_matches(file, path)) || strlen(path) >= best ||
		    !find_below(&unit, name, has_symbol, 0, ret))
			continue;
		best = strlen(path);
		if (!file)
			break;
	}
	return best != SIZE_MAX;
}

/* Its address can still be taken. */
static const struct probe_type *unknown_type(struct binary *binary, const char *reason)
{
	struct probes *probes = binary->probes;
	struct probe_type *type =
		type_new(type_source_new(probes, binary_is_user(binary)), TYPE_VOID);

	type->name = arena_printf(&probes->arena, "<not known: %s>", reason);
	return type;
}

int global_find(struct probe_scope *scope, struct binary *binary, const char *name,
		const char *file, const struct probe_value **ret, struct error *error)
{
	struct error reason = { "the debug info does not describe it" };
	const struct fetch *address = NULL;
	struct location location;
	const char *problem;
	Dwarf_Die die;
	size_t count;
	int err = binary_load_symbols(binary, error);

	if (err)
		return err;

	/* The kernel's DWARF is too large to search for what is not there. */
	const struct symbol *symbol = data_symbol(binary, name, &count);
	bool is_kernel = binary->target.kind == TARGET_KERNEL;
	if (!symbol && is_kernel && find_per_cpu(scope, binary, name, ret))
		return 0;
	/* Some kernels' BTF lacks the per-CPU variables. One unit of DWARF can be searched. */
	if (!symbol && !binary_is_user(binary) && !(is_kernel && file))
		return -ESRCH;

	u64 offset = 0;
	bool is_thread_local = !symbol && thread_local_symbol(binary, name, &offset) == 1;
	bool is_unique = count == 1 || (symbol && (symbol->flags & SYMBOL_IS_GLOBAL) && !file);
	bool has_die = !binary_load_dwarf(binary, &reason) &&
		       find_die(scope, binary, name, file, is_unique || is_thread_local, &die);
	if (has_die && is_defined(&die)) {
		problem = location_of_die(scope, binary, &die, &location);
	} else if (has_die && is_thread_local) {
		problem = locate_thread_local(scope, binary, offset, &location);
	} else if (is_unique && (has_die || !file || !binary->dwarf.dwarf)) {
		problem = scope_address(scope, binary, symbol->address, &address);
		location = location_whole(scope->probes, PART_IN_MEMORY, address);
	} else if (symbol && !binary->dwarf.dwarf) {
		problem = reason.message;
	} else {
		return -ESRCH;
	}
	if (problem)
		return error_set(error, -ENODATA, "cannot read '%s': %s", name, problem);
	*ret = value_new(has_die ? type_of_die(binary->dwarf_types, &die) :
				   unknown_type(binary, reason.message),
			 location);
	return 0;
}

/* For the tapset: the address of a kernel variable, with no look at any debug info. */
int global_from_kallsyms(struct probe_scope *scope, const char *name,
			 const struct probe_value **ret, struct error *error)
{
	struct binary *kernel = kernel_binary(scope->probes);
	const struct fetch *address = NULL;
	size_t count;
	int err = binary_load_symbols(kernel, error);

	if (err)
		return err;

	const struct symbol *symbol = data_symbol(kernel, name, &count);
	if (!symbol || scope_address(scope, kernel, symbol->address, &address))
		return error_set(error, -ENOENT, "the kernel lists no variable '%s'", name);
	*ret = value_at(unknown_type(kernel, "kallsyms has no types"), address);
	return 0;
}
