// SPDX-License-Identifier: GPL-2.0-or-later
/* The symbols of the kernel and its modules, and which of them may be probed. */
#include <fcntl.h>

#include "base/files.h"
#include "translator/object/elf/kallsyms.h"
#include "translator/probes/binary/machine.h"

typedef VEC(u32) site_list;

static bool has_prefix(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* Nearly half of all symbols are padding, or bookkeeping that no script can name. */
static bool is_bookkeeping(const char *name, char type)
{
	static const char *const prefixes[] = { "__pfx_",    "__cfi_", "__kstrtab",
						"__ksymtab", "__crc_", "__SC" };

	for (size_t i = 0; name[0] == '_' && i < ARRAY_SIZE(prefixes); i++) {
		if (has_prefix(name, prefixes[i]))
			return true;
	}
	return !strchr("tTwW", type) && strchr(name, '.');
}

/* The name in a line of "NAME" or "NAME [MODULE]", if it belongs to that module or to none. */
static char *name_in_module(char *line, const char *module)
{
	char *name = strsep(&line, " \t");

	if (!line || !module)
		return !line && !module ? name : NULL;
	return line[0] == '[' && has_prefix(line + 1, module) && line[1 + strlen(module)] == ']' ?
		       name :
		       NULL;
}

/* The list is in the order of addresses, which tells apart the functions that share a name. */
static struct symbol *next_of_name(struct symbols *symbols, const char *name,
				   const site_list *sites)
{
	struct symbol_range range = symbols_named(symbols, name);

	VEC_FOR_EACH(symbol, &range) {
		if ((symbol->flags & SYMBOL_IS_CODE) &&
		    (range.count == 1 || !sites->count ||
		     symbol->address.value > sites->items[sites->count - 1]))
			return symbol;
	}
	return NULL;
}

/* False if tracefs cannot be read. */
static bool apply_ftrace_list(struct binary *binary, const char *module)
{
	struct probes *probes = binary->probes;
	struct buffer *list = &probes->ftrace_functions;
	site_list sites = { 0 };

	if (!list->size &&
	    session_read_privileged(probes, probes->host->ftrace_functions_fd,
				    "/sys/kernel/tracing/available_filter_functions", list))
		buffer_truncate(list, 0);
	if (!list->size)
		return false;

	VEC_FOR_EACH(symbol, &binary->symbols.all)
		symbol->flags |= SYMBOL_IS_ALIAS;

	AUTO(freep) char *copy = xstrdup(list->data);
	for (char *rest = copy, *line; (line = next_line(&rest));) {
		const char *name = name_in_module(line, module);
		struct symbol *symbol = name ? next_of_name(&binary->symbols, name, &sites) : NULL;

		if (symbol) {
			symbol->flags &= ~SYMBOL_IS_ALIAS;
			VEC_PUSH(&sites, symbol->address.value);
		}
	}
	symbols_flag_others(&binary->symbols, sites.items, sites.count, SYMBOL_HAS_NO_FTRACE);
	VEC_FREE(&sites);
	return true;
}

static bool find_label(struct binary *kernel, const char *name, struct object_address *ret)
{
	struct symbol_range range = symbols_named(&kernel->symbols, name);

	if (range.count) {
		*ret = range.items->address;
		return true;
	}
	if (!kernel->file)
		return false;
	VEC_FOR_EACH(symbol, &elf_file_symbols(kernel->file)->all) {
		if (!strcmp(symbol->name, name)) {
			*ret = symbol->address;
			return true;
		}
	}
	return false;
}

/* arm64's vmlinux relocates itself when it boots, and has zeros for its addresses until then. */
static const u8 *relocated(struct binary *kernel, const u8 *bytes, size_t size, u64 address)
{
	Elf_Scn *section = elf_file_section(kernel->file, ".rela.dyn");
	Elf_Data *list = section ? elf_getdata(section, NULL) : NULL;
	GElf_Rela relocation;

	if (!list || kernel->file->machine != TC_MACHINE_ARM64 || size < sizeof(u64))
		return bytes;

	u8 *copy = arena_memdup(&kernel->probes->arena, bytes, size);
	for (int i = 0; gelf_getrela(list, i, &relocation); i++) {
		if (GELF_R_TYPE(relocation.r_info) == R_AARCH64_RELATIVE &&
		    relocation.r_offset - address <= size - sizeof(u64))
			memcpy(copy + (relocation.r_offset - address), &relocation.r_addend,
			       sizeof(u64));
	}
	return copy;
}

struct kernel_table kernel_table(struct binary *binary, const char *section_name,
				 const char *first_label, const char *last_label)
{
	struct object_address first, last;
	Elf_Data *data;

	if (binary_load_file(binary, NULL))
		return (struct kernel_table){ 0 };
	if (binary->target.kind == TARGET_MODULE) {
		Elf_Scn *section = elf_file_section(binary->file, section_name);

		if (section && !elf_file_section_data(binary->file, section, &data, NULL))
			return (struct kernel_table){ data->d_buf, data->d_size,
						      elf_file_section_address(binary->file,
									       section) };
	} else if (find_label(binary, first_label, &first) &&
		   find_label(binary, last_label, &last)) {
		struct link_address address = address_to_link(binary->file->link_base, first);
		size_t size = last.value - first.value;
		const u8 *bytes = binary_bytes_at(binary, first, size);

		if (bytes)
			return (struct kernel_table){ relocated(binary, bytes, size, address.value),
						      size, address };
	}
	return (struct kernel_table){ 0 };
}

/* The file's own list of sites. A module that lacks one has none; a debug file may just lack it. */
static void apply_site_table(struct binary *binary)
{
	struct kernel_table table = kernel_table(binary, binary_abi(binary)->ftrace_section,
						 "__start_mcount_loc", "__stop_mcount_loc");
	site_list sites = { 0 };

	for (size_t at = 0; at + sizeof(u64) <= table.size; at += sizeof(u64)) {
		struct object_address site;
		u64 address;

		memcpy(&address, table.data + at, sizeof(address));
		if (!elf_file_relative(binary->file, LINK_ADDRESS(address), &site))
			continue;
		VEC_PUSH(&sites, site.value);
		/*
		 * With CONFIG_DYNAMIC_FTRACE_WITH_CALL_OPS the list has the pointer that lies
		 * before each function. Without it, no function starts this soon after a site.
		 */
		if (binary->file->machine == TC_MACHINE_ARM64)
			VEC_PUSH(&sites, site.value + sizeof(u64));
	}
	if (table.data ||
	    (binary->target.kind == TARGET_MODULE && elf_file_section(binary->file, ".modinfo")))
		symbols_flag_others(&binary->symbols, sites.items, sites.count,
				    SYMBOL_HAS_NO_FTRACE);
	VEC_FREE(&sites);
}

/* As the kernel does, this takes along the function's parts, such as NAME.part.0. */
static void flag_blacklisted(struct symbols *symbols, const struct symbol *function)
{
	const char *name = symbol_name(symbols, function);
	size_t length = strlen(name);
	struct symbol_range range = symbols_starting(symbols, name, length);

	VEC_FOR_EACH(symbol, &range) {
		if (symbol_name(symbols, symbol)[length] == '.' || symbol == function)
			symbol->flags |= SYMBOL_IS_BLACKLISTED;
	}
}

/*
 * Lines of "0xSTART-0xEND NAME [MODULE]". Code is moved by whole pages, so the rest of the start,
 * unless that is hidden, tells apart the kernel's functions that share a name.
 */
static bool apply_blacklist(struct binary *binary, const char *module)
{
	AUTO(buffer_release) struct buffer list = { 0 };

	if (session_read_privileged(binary->probes, binary->probes->host->kprobe_blacklist_fd,
				    "/sys/kernel/debug/kprobes/blacklist", &list) ||
	    !list.size)
		return false;
	for (char *rest = list.data, *line; (line = next_line(&rest));) {
		u64 start = strtoull(strsep(&line, "\t"), NULL, 16);
		const char *name = line ? name_in_module(line, module) : NULL;
		struct symbol_range range = symbols_named(&binary->symbols, name ?: "");

		VEC_FOR_EACH(symbol, &range) {
			if (range.count == 1 || module || !start ||
			    (start - symbol->address.value) % 4096 == 0)
				flag_blacklisted(&binary->symbols, symbol);
		}
	}
	return true;
}

/* The file's own list lacks what the kernel blacklists by section. */
static void apply_blacklist_table(struct binary *binary)
{
	struct kernel_table table = kernel_table(
		binary, "_kprobe_blacklist", "__start_kprobe_blacklist", "__stop_kprobe_blacklist");

	for (size_t at = 0; at + sizeof(u64) <= table.size; at += sizeof(u64)) {
		const struct symbol *function = NULL;
		struct object_address start;
		u64 address;

		memcpy(&address, table.data + at, sizeof(address));
		if (elf_file_relative(binary->file, LINK_ADDRESS(address), &start))
			function = symbols_function_at(&binary->symbols, start);
		if (function)
			flag_blacklisted(&binary->symbols, function);
	}
}

/* The list has one name for a function, which may be the first of a section and so have labels. */
static void flag_aliases_of_blacklisted(struct symbols *symbols)
{
	struct table starts = { 0 };

	VEC_FOR_EACH(symbol, &symbols->all)
		if (symbol->flags & SYMBOL_IS_BLACKLISTED)
			table_put(&starts, &symbol->address, sizeof(symbol->address), symbol);
	VEC_FOR_EACH(symbol, &symbols->all)
		if (table_get(&starts, &symbol->address, sizeof(symbol->address)))
			symbol->flags |= SYMBOL_IS_BLACKLISTED;
	table_release(&starts, NULL);
}

static void flag_freed_code(struct binary *kernel)
{
	struct object_address end;

	if (!find_label(kernel, "_etext", &end))
		return;
	VEC_FOR_EACH(symbol, &kernel->symbols.all) {
		if ((symbol->flags & SYMBOL_IS_CODE) && symbol->address.value >= end.value)
			symbol->flags |= SYMBOL_IS_FREED;
	}
}

static int open_kallsyms(struct probes *probes, struct error *error)
{
	int fd = probes->host->kallsyms_fd;

	if (fd <= 0)
		fd = opener_open(probes->host->opener, "/proc/kallsyms");
	else if (lseek(fd, 0, SEEK_SET) < 0 || (fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
		fd = -errno;
	return fd < 0 ? error_set(error, fd, "cannot read /proc/kallsyms: %s", strerror(-fd)) : fd;
}

static int read_kallsyms(struct binary *kernel, struct error *error)
{
	AUTO(kallsyms_release) struct kallsyms kallsyms = { 0 };
	AUTO(closep) int fd = open_kallsyms(kernel->probes, error);
	int err = fd < 0 ? fd : kallsyms_read_kernel(&kallsyms, fd, error);

	if (err)
		return err;
	VEC_FOR_EACH(symbol, &kallsyms.symbols) {
		if (!is_bookkeeping(symbol->name, symbol->type))
			symbols_add_listed(&kernel->symbols, symbol->name, symbol->address,
					   symbol->type);
	}
	return 0;
}

/* Without CONFIG_KALLSYMS_ALL, as on Debian's arm64, only vmlinux lists the variables. */
static bool file_has_more(struct binary *kernel)
{
	for (size_t i = kernel->symbols.all.count; i--;) {
		const struct symbol *symbol = &kernel->symbols.all.items[i];

		if (!(symbol->flags & SYMBOL_IS_CODE) &&
		    symbol_name(&kernel->symbols, symbol)[0] != '_')
			return false;
	}
	return !binary_load_file(kernel, NULL);
}

static void add_variables_of_file(struct binary *kernel)
{
	VEC_FOR_EACH(symbol, &elf_file_symbols(kernel->file)->all) {
		char type = symbol->binding == STB_LOCAL ? 'd' : 'D';

		if (!symbol->is_code && !is_bookkeeping(symbol->name, type))
			symbols_add_listed(&kernel->symbols, symbol->name, symbol->address, type);
	}
}

struct span kernel_per_cpu_template(struct binary *kernel)
{
	if (binary_load_symbols(kernel, NULL))
		return (struct span){ 0 };

	struct symbol_range start = symbols_named(&kernel->symbols, "__per_cpu_start");
	struct symbol_range end = symbols_named(&kernel->symbols, "__per_cpu_end");
	if (!start.count || !end.count)
		return (struct span){ 0 };
	return (struct span){ .start = start.items->address.value,
			      .end = end.items->address.value };
}

/* Listing its symbols and ftrace sites takes the kernel far longer than a translation takes. */
int kernel_read_symbols(struct binary *kernel, struct error *error)
{
	const char *cache = kernel_cache_path(kernel, "functions");

	if (symbols_load(&kernel->symbols, cache) && !file_has_more(kernel))
		return 0;
	symbols_release(&kernel->symbols);

	int err = read_kallsyms(kernel, error);
	/* A kernel that is not running has no kallsyms, so what is missing is its vmlinux. */
	if (err && binary_load_file(kernel, err == -ENOENT ? error : NULL))
		return err;
	if (err)
		symbols_add_file(&kernel->symbols, kernel->file);
	else if (file_has_more(kernel))
		add_variables_of_file(kernel);
	symbols_sort(&kernel->symbols);
	flag_freed_code(kernel);
	if (!apply_blacklist(kernel, NULL))
		apply_blacklist_table(kernel);
	flag_aliases_of_blacklisted(&kernel->symbols);
	if (!apply_ftrace_list(kernel, NULL))
		apply_site_table(kernel);
	else
		symbols_save(&kernel->symbols, cache);
	return 0;
}

/* For a module without a file. Sites name its functions by symbol, so they need no true address. */
static int read_live_module(struct binary *module, struct error *error)
{
	struct kallsyms *all = &module->probes->module_symbols;

	if (!all->text.size) {
		AUTO(closep) int fd = open_kallsyms(module->probes, error);
		int err = fd < 0 ? fd : kallsyms_read_all_modules(all, fd, error);

		if (err) {
			kallsyms_release(all);
			return err;
		}
	}
	VEC_FOR_EACH(symbol, &all->symbols) {
		if (!strcmp(symbol->module, module->path) &&
		    !is_bookkeeping(symbol->name, symbol->type))
			symbols_add_listed(&module->symbols, symbol->name, symbol->address,
					   symbol->type);
	}
	if (!module->symbols.all.count)
		return error_set(
			error, -ENOENT,
			"module '%s' is not installed, and /proc/kallsyms shows none of its symbols",
			module->path);
	symbols_sort(&module->symbols);
	apply_ftrace_list(module, module->path);
	apply_blacklist(module, module->path);
	return 0;
}

int module_read_symbols(struct binary *module, struct error *error)
{
	if (!module->file)
		return read_live_module(module, error);

	symbols_add_file(&module->symbols, module->file);
	symbols_sort(&module->symbols);
	apply_site_table(module);
	apply_blacklist_table(module);
	return 0;
}
