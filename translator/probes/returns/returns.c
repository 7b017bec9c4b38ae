// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/returns/returns.h"

#include "translator/probes/binary/machine.h"
#include "translator/probes/binary/relocations.h"
#include "translator/probes/returns/exits.h"

/* Of a table of functions, that many are taken for possible targets. */
#define MAX_TABLE_ENTRIES 64
#define STUB_ALIGNMENT 16
#define MAX_WARNINGS 5

/* One file, as the calls of one set of processes run in it. */
struct code {
	struct flow_graph graph;
	u32 target; /* in the bundle; or BUNDLE_NO_TARGET until it has a site */
	probed_entries probed;
	struct table seen_jumps;
	bool has_news;

	binary_list providers; /* of the symbols that it needs, in the order of the search */
	bool has_providers, is_order_known;
};

struct follower {
	struct bundle *bundle;
	struct probes *probes;
	const struct bundle_site *sites; /* the bundle's own; each site_index is into these */
	u32 pid, warning_count;
	VEC(struct code *) files;
	struct table exports; /* of each binary: struct table of its symbols by name */
};

static struct code *code_of(struct follower *follower, struct binary *binary)
{
	VEC_FOR_EACH(code, &follower->files) {
		if ((*code)->graph.binary == binary)
			return *code;
	}

	struct code *code = ARENA_NEW(&follower->probes->arena, struct code);
	binary_load_symbols(binary, NULL);
	flow_graph_init(&code->graph, binary);
	code->target = BUNDLE_NO_TARGET;
	VEC_PUSH_IN(&follower->probes->arena, &follower->files, code);
	return code;
}

static void add_function(struct follower *follower, struct binary *binary, u32 address,
			 size_t site_index)
{
	struct code *code = code_of(follower, binary);
	size_t count_before = code->graph.fragments.count;

	flow_graph_add(&code->graph, address, site_index);
	code->has_news |= code->graph.fragments.count != count_before;
}

static void add_ifunc(struct follower *follower, struct binary *binary, u32 resolver,
		      size_t site_index)
{
	struct extent extent;

	if (!extent_at(&code_of(follower, binary)->graph.extents, resolver, &extent))
		return;

	address_list choices =
		ifunc_choices(binary, OBJECT_ADDRESS(resolver), extent.end - resolver);
	VEC_FOR_EACH(choice, &choices)
		add_function(follower, binary, choice->value, site_index);
}

/* A value that only may be a function's address has to be where one is known to start. */
static bool add_if_function(struct follower *follower, struct code *code, u32 address,
			    size_t site_index)
{
	struct extent extent;

	if (!extent_at(&code->graph.extents, address, &extent) || extent.start != address ||
	    extent.source == EXTENT_GUESS ||
	    (extent.source == EXTENT_PLT && address % STUB_ALIGNMENT))
		return false;
	add_function(follower, code->graph.binary, address, site_index);
	return true;
}

/* One name may have several versions. */
struct export
{
	struct object_address address;
	bool is_ifunc;
	bool is_stub; /* a program without PIC makes its PLT entry the function's address */
	const struct export *next;
};

static const struct table *exports_of(struct follower *follower, struct binary *binary)
{
	struct table *exports = table_get(&follower->exports, (void *)&binary, sizeof(void *));
	struct elf_symtab symtab = { 0 };

	if (exports)
		return exports;
	exports = NEW(struct table);
	table_put(&follower->exports, (void *)&binary, sizeof(void *), exports);
	if (!elf_symtab_open(binary->file, SHT_DYNSYM, &symtab))
		return exports;

	for (size_t i = symtab.first_global; i < symtab.count; i++) {
		struct export export;
		GElf_Sym symbol;
		size_t section;
		const char *name = elf_symtab_get(&symtab, i, &symbol, &section);

		if (!name || !symbol.st_value ||
		    !elf_file_relative(binary->file, LINK_ADDRESS(symbol.st_value),
				       &export.address))
			continue;
		export.is_ifunc = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
		export.is_stub = !section;
		export.next = table_get_name(exports, name);
		if (export.is_ifunc || GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			table_put_name(
				exports, name,
				arena_memdup(&follower->probes->arena, &export, sizeof(export)));
	}
	return exports;
}

static void free_exports(void *exports)
{
	table_release(exports, NULL);
	free(exports);
}

/* The command of -c has not been started yet, so its mappings are the client's. */
static bool is_mapped(struct follower *follower, const struct binary *binary)
{
	code_mappings mappings = follower->pid ?
					 process_code_mappings(follower->probes, follower->pid) :
					 (code_mappings){ 0 };

	VEC_FOR_EACH(mapping, &mappings) {
		if (!strcmp(basename(mapping->name), basename(binary->path)))
			return true;
	}
	return false;
}

/* Whichever the dynamic linker really picks is checked at each jump. */
static void add_symbol(struct follower *follower, struct code *code, const char *name,
		       size_t site_index)
{
	struct binary *own = code->graph.binary;

	if (!code->has_providers) {
		code->has_providers = true;
		code->is_order_known = !is_mapped(follower, own);
		code->providers =
			program_libraries(own, code->is_order_known ? 0 : follower->pid, "*");
	}
	for (size_t i = 0; i <= code->providers.count; i++) {
		struct binary *binary = i ? code->providers.items[i - 1] : own;
		const struct export *first = table_get_name(exports_of(follower, binary), name);

		for (const struct export *export = first; export; export = export->next)
			(export->is_ifunc ? add_ifunc : add_function)(
				follower, binary, export->address.value, site_index);
		if (first && !first->is_stub && code->is_order_known)
			return;
	}
}

/* Returns whether the word at address may hold a function's address. */
static bool add_pointee(struct follower *follower, struct code *code, u32 address,
			size_t site_index)
{
	struct binary *binary = code->graph.binary;
	const struct relocation *relocation = relocation_at(
		binary, address_to_link(binary->file->link_base, OBJECT_ADDRESS(address)));
	struct object_address pointee;

	if (relocation && relocation->symbol)
		add_symbol(follower, code, relocation->symbol, site_index);
	else if (!relocated_pointer(binary, OBJECT_ADDRESS(address), &pointee))
		return false;
	else if (relocation && relocation->is_ifunc)
		add_ifunc(follower, binary, pointee.value, site_index);
	else
		return add_if_function(follower, code, pointee.value, site_index);
	return true;
}

/* The functions that the file itself suggests. A jump to any other is a missed return. */
static void add_targets(struct follower *follower, struct code *code,
			const struct fragment *fragment, struct value destination)
{
	u32 word_size = binary_abi(code->graph.binary)->word_size;
	u32 count = destination.kind == VALUE_FROM_TABLE ? MAX_TABLE_ENTRIES :
							   destination.kind == VALUE_LOADED;

	for (u32 i = 0; i < count; i++) {
		if (!add_pointee(follower, code, destination.address + i * word_size,
				 fragment->site_index))
			break;
	}
	for (size_t i = 0; !count && i < fragment->taken.count; i++)
		add_if_function(follower, code, fragment->taken.items[i].value,
				fragment->site_index);
}

/* By index, since all of these grow meanwhile. */
static void follow_indirect_jumps(struct follower *follower, struct code *code)
{
	code->has_news = false;
	for (size_t i = 0; i < code->graph.fragments.count; i++) {
		struct fragment *fragment = code->graph.fragments.items[i];

		for (size_t j = 0; j < fragment->branches.count; j++) {
			const struct instruction *jump = &fragment->branches.items[j].instruction;

			if (jump->flow == FLOW_INDIRECT_JUMP &&
			    !table_put(&code->seen_jumps, &jump->address, sizeof(u32), code))
				add_targets(follower, code, fragment,
					    fragment->branches.items[j].destination);
		}
	}
}

static u32 target_of(struct bundle *bundle, struct code *code)
{
	const struct bundle_target *wanted = &code->graph.binary->target;

	VEC_FOR_EACH(target, &bundle->targets) {
		if (code->target == BUNDLE_NO_TARGET && target->kind == TARGET_FILE &&
		    !strcmp(target->name, wanted->name))
			code->target = target - bundle->targets.items;
	}
	if (code->target == BUNDLE_NO_TARGET) {
		code->target = bundle->targets.count;
		VEC_PUSH_IN(&bundle->arena, &bundle->targets,
			    { TARGET_FILE, arena_strdup(&bundle->arena, wanted->name),
			      arena_strdup(&bundle->arena, wanted->build_id) });
	}
	return code->target;
}

/* The time that a site takes goes to the account of the probe that first needed it. */
static void add_exit(struct follower *follower, struct code *code, const struct exit_site *exit)
{
	struct bundle *bundle = follower->bundle;
	struct bundle_site site = follower->sites[exit->site_index];

	site.entry_handler = TC_NO_HANDLER;
	site.target = target_of(bundle, code);
	site.address = exit->address;
	site.settings.user_return = exit->settings;
	site.texts[TC_TEXT_FUNCTION] = site.texts[TC_TEXT_MODULE] = "";
	if (elf_file_offset(code->graph.binary->file, OBJECT_ADDRESS(exit->address),
			    &site.file_offset))
		VEC_PUSH_IN(&bundle->arena, &bundle->sites, site);
}

static void conclude(struct follower *follower, struct code *code, struct bundle_site *sites,
		     struct buffer *diagnostics)
{
	exit_sites exits = find_exits(&code->graph, &code->probed);

	VEC_FOR_EACH(exit, &exits)
		add_exit(follower, code, exit);
	VEC_FOR_EACH(entry, &code->probed) {
		struct bundle_site *site = &sites[entry->site_index];

		entry->settings.file_offset = site->file_offset;
		site->settings.user_return = entry->settings;
		if (entry->obstacle && !follower->probes->request->no_warnings &&
		    follower->warning_count++ < MAX_WARNINGS)
			buffer_printf(
				diagnostics,
				"warning: each call of '%s' will count as a missed return: %s\n",
				site->texts[TC_TEXT_FUNCTION], entry->obstacle);
	}
}

static bool has_same_tracees(const struct bundle_site *a, const struct bundle_site *b)
{
	return b->kind == TC_SITE_USER_RETURN && a->pid == b->pid && a->count == b->count;
}

static int add_probed(struct follower *follower, size_t site_index, struct code **by_target,
		      struct error *error)
{
	const struct bundle_site *site = &follower->sites[site_index];
	struct code **code = &by_target[site->target];
	struct binary *binary;

	if (!*code) {
		int err = file_binary(follower->probes,
				      follower->bundle->targets.items[site->target].name, &binary,
				      error);

		if (err)
			return err;
		*code = code_of(follower, binary);
		(*code)->target = site->target;
	}
	VEC_PUSH_IN(&follower->probes->arena, &(*code)->probed,
		    { .address = site->address, .site_index = site_index });
	add_function(follower, (*code)->graph.binary, site->address, site_index);
	return 0;
}

static void follower_release(struct follower *follower)
{
	VEC_FOR_EACH(code, &follower->files) {
		flow_graph_release(&(*code)->graph);
		table_release(&(*code)->seen_jumps, NULL);
	}
	table_release(&follower->exports, free_exports);
}

/* For all sites that apply to the same processes as the first. */
static int follow(struct bundle *bundle, struct probes *probes, struct bundle_site *sites,
		  size_t count, struct buffer *diagnostics)
{
	AUTO(follower_release)
	struct follower follower = {
		.bundle = bundle, .probes = probes, .sites = sites, .pid = sites->pid
	};
	AUTO(freep) struct code **by_target = xzalloc(bundle->targets.count * sizeof(void *));
	struct error error;

	for (size_t i = 0; i < count; i++) {
		if (has_same_tracees(sites, &sites[i]) &&
		    add_probed(&follower, i, by_target, &error)) {
			buffer_printf(diagnostics, "error: %s\n", error.message);
			return -ENOENT;
		}
	}
	for (size_t i = 0; i < follower.files.count;) {
		if (follower.files.items[i]->has_news) {
			follow_indirect_jumps(&follower, follower.files.items[i]);
			i = 0;
		} else {
			i++;
		}
	}
	VEC_FOR_EACH(code, &follower.files)
		conclude(&follower, *code, sites, diagnostics);
	return 0;
}

int returns_add_sites(struct bundle *bundle, const struct translate_request *request,
		      const struct translate_host *host, struct buffer *diagnostics)
{
	struct probes *probes = probes_new(request, host);
	__typeof__(bundle->sites) own = bundle->sites;
	struct table done = { 0 };
	int err = 0;

	own.count = 0;
	VEC_FOR_EACH(site, &bundle->sites) {
		if (!site_only_follows_calls(site))
			own.items[own.count++] = *site;
	}
	bundle->sites = (__typeof__(own)){ 0 };

	for (size_t i = 0; !err && i < own.count; i++) {
		const u32 tracees[] = { own.items[i].pid, own.items[i].count };

		if (own.items[i].kind == TC_SITE_USER_RETURN &&
		    !table_put(&done, tracees, sizeof(tracees), bundle))
			err = follow(bundle, probes, own.items + i, own.count - i, diagnostics);
	}
	VEC_FOR_EACH(site, &own)
		VEC_PUSH_IN(&bundle->arena, &bundle->sites, *site);
	table_release(&done, NULL);
	probes_free(probes);
	return err;
}
