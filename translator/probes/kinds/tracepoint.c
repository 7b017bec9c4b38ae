// SPDX-License-Identifier: GPL-2.0-or-later
/* kernel.trace() and module().trace(): names and prototypes from BTF, subsystems from tracefs. */
#include "translator/probes/kinds/kind.h"

#define TYPEDEF_PREFIX "btf_trace_"
#define ITERATOR_PREFIX "__traceiter_"

struct search {
	struct query *query;
	const char *system, *name; /* globs; system may be NULL */
	struct nearest nearest;
};

/* NULL if tracefs cannot be read, or the tracepoint is no event. */
static const char *system_of(struct probes *probes, const char *name)
{
	struct buffer *events = &probes->trace_events;
	AUTO(freep) char *ending = xasprintf(":%s\n", name);

	if (!events->size) {
		buffer_add_text(events, "\n");
		session_read_privileged(probes, probes->host->trace_events_fd,
					"/sys/kernel/tracing/available_events", events);
	}

	const char *colon = strstr(events->data, ending);
	if (!colon)
		return NULL;

	const char *start = (const char *)memrchr(events->data, '\n', colon - events->data) + 1;
	return arena_strndup(&probes->arena, start, colon - start);
}

/* Only the function that calls the tracepoint's users has names for its parameters. */
static const struct btf_type *named_prototype(struct type_source *types, const char *name)
{
	AUTO(freep) char *iterator = xasprintf(ITERATOR_PREFIX "%s", name);

	return btf_table_prototype(types->btf, iterator);
}

/* The number counts from 1. name may be NULL. */
static void add_argument(struct probe_scope *scope, u32 number, const char *name,
			 const struct probe_type *type)
{
	struct probes *probes = scope->probes;
	const char *numbered = arena_printf(&probes->arena, "arg%u", number);
	const struct fetch *argument =
		fetch_call(probes, "trace_argument", fetch_constant(probes, number - 1), NULL);
	struct variable variable = {
		.name = name ?: numbered,
		.other_name = numbered,
		.role = ROLE_PARAMETER,
		.type = type,
		.location = location_whole(probes, PART_COMPUTED, argument),
	};

	scope_add(scope, variable);
}

/* The first parameter is the user's own data. */
static void load_arguments(struct probe_scope *scope)
{
	struct type_source *types = scope->binary->btf_types;
	const struct btf_type *prototype = btf_table_type(types->btf, scope->btf_id);
	const struct btf_type *named = named_prototype(types, scope->name);
	bool has_names = named && btf_vlen(named) == btf_vlen(prototype);

	for (u32 i = 1; i < btf_vlen(prototype); i++) {
		const char *name =
			has_names ? btf_table_name(types->btf, btf_params(named)[i].name_off) :
				    NULL;

		add_argument(scope, i, name, type_from_btf(types, btf_params(prototype)[i].type));
	}
}

/* Whether each argument takes exactly one register or stack slot, as the module assumes. */
static bool has_plain_arguments(struct type_source *types, const struct btf_type *prototype)
{
	for (u32 i = 1; i < btf_vlen(prototype); i++) {
		u64 size = type_from_btf(types, btf_params(prototype)[i].type)->size;

		if (size < 1 || size > 8)
			return false;
	}
	return btf_vlen(prototype) >= 1 && btf_vlen(prototype) <= TC_MAX_TRACE_ARGUMENTS + 1;
}

/* "trace", or its other spelling "tracepoint". */
static const char *family_of(const struct query *query)
{
	return query->components[query->prefix_count].name;
}

/* The scope has its name and its object. */
static void add_site(struct search *search, struct probe_scope *scope, u32 arguments)
{
	struct query *query = search->query;
	const char *name = scope->name, *system = system_of(query->probes, name);

	/* A subsystem that is not known is not held against a name that is given in full. */
	if (search->system && (system ? !glob_matches(search->system, system) :
					is_glob(search->name) && strcmp(search->system, "*") != 0))
		return;
	scope->provider = system;

	const char *full_name =
		system ? arena_printf(&query->probes->arena, "%s:%s", system, name) : name;
	struct probe_match *match =
		query_add(query, TC_SITE_TRACEPOINT, query_text(query, family_of(query), full_name),
			  name, scope);
	match->site.count = arguments;
	match->site.settings.is_named = !is_glob(search->name);
	if (scope->binary->target.kind == TARGET_MODULE)
		match->target = &scope->binary->target;
}

static void add_tracepoint(struct search *search, struct binary *binary, const char *name,
			   u32 pointer_id)
{
	const struct btf_type *pointer = btf_table_type(&binary->btf, pointer_id);
	const struct btf_type *prototype = btf_table_type(&binary->btf, pointer->type);

	if (!btf_is_ptr(pointer) || !btf_is_func_proto(prototype) ||
	    !has_plain_arguments(binary->btf_types, prototype))
		return;

	struct probe_scope *scope = scope_new(binary->probes, binary, load_arguments);
	scope->name = name;
	scope->is_in_syscall = !strcmp(name, "sys_enter") || !strcmp(name, "sys_exit");
	scope->btf_id = pointer->type;
	add_site(search, scope, btf_vlen(prototype) - 1);
}

static void search_binary(struct search *search, struct binary *binary)
{
	const struct btf_table *btf = &binary->btf;
	AUTO(freep) char *whole = xasprintf(TYPEDEF_PREFIX "%s", search->name);
	u32 exact = btf_table_find(btf, BTF_KIND_TYPEDEF, whole);
	bool is_own = exact >= btf->first_id;

	for (u32 id = is_own ? exact : btf->first_id; id < (is_own ? exact + 1 : btf->end_id);
	     id++) {
		const struct btf_type *type = btf_table_type(btf, id);
		const char *name =
			btf_is_typedef(type) ? btf_table_name(btf, type->name_off) : NULL;

		if (!name || strncmp(name, TYPEDEF_PREFIX, strlen(TYPEDEF_PREFIX)) != 0)
			continue;
		name += strlen(TYPEDEF_PREFIX);
		/* On Linux 6.1 the module refuses it; see kmod/sites/safety.c. */
		if (strcmp(name, "console") == 0 && strcmp(search->name, "*") == 0 &&
		    (!search->system || is_glob(search->system)))
			continue;
		if (glob_matches(search->name, name))
			add_tracepoint(search, binary, name, type->type);
		else
			nearest_offer(&search->nearest, name);
	}
}

/* Its iterator's parameters, but for the first, are the tracepoint's arguments. */
static void add_by_iterator(struct search *search, struct binary *module, const char *name,
			    const struct symbol *iterator)
{
	struct probes *probes = module->probes;
	struct probe_scope *called = scope_new(probes, module, load_frame);
	struct probe_scope *scope = scope_new(probes, module, NULL);

	called->has_address = called->is_ftrace = called->is_first_instruction = true;
	called->address = iterator->address;
	called->symbol = iterator;
	scope->missing_reason = scope_load(called)->missing_reason;
	for (u32 i = 1; i < called->variables.count; i++) {
		const struct variable *parameter = &called->variables.items[i];

		if (i > TC_MAX_TRACE_ARGUMENTS ||
		    type_complete(parameter->type)->size > sizeof(u64))
			return;
		add_argument(scope, i, parameter->name, parameter->type);
	}
	scope->name = name;
	add_site(search, scope, scope->variables.count);
}

/* A module that was built outside the kernel's tree often has no BTF. */
static void search_iterators(struct search *search, struct binary *module)
{
	if (binary_load_symbols(module, NULL))
		return;

	struct symbol_range range =
		symbols_starting(&module->symbols, ITERATOR_PREFIX, strlen(ITERATOR_PREFIX));
	VEC_FOR_EACH(symbol, &range) {
		const char *name = symbol_name(&module->symbols, symbol) + strlen(ITERATOR_PREFIX);
		AUTO(freep) char *type = xasprintf(TYPEDEF_PREFIX "%s", name);

		if (glob_matches(search->name, name) && !strchr(name, '.') &&
		    (binary_load_btf(module, NULL) ||
		     !btf_table_find(&module->btf, BTF_KIND_TYPEDEF, type)))
			add_by_iterator(search, module, name, symbol);
	}
}

static void search_module(struct search *search, struct binary *module)
{
	if (!binary_load_btf(module, NULL))
		search_binary(search, module);
	search_iterators(search, module);
}

static void search_loaded_modules(struct search *search)
{
	struct probes *probes = search->query->probes;
	struct probe_matches *matches = search->query->matches;
	string_list names = modules_loaded(probes, "*");
	size_t users = 0;

	VEC_FOR_EACH(name, &names) {
		size_t before = matches->found.count;
		struct binary *module;

		if (module_binary(probes, *name, &module, NULL))
			continue;
		search_module(search, module);
		if (matches->found.count > before)
			matches->module_pattern = users++ ? "*" : module->path;
	}
}

/* tracefs lists the events of modules too, and reading it is far quicker than opening each. */
static bool may_be_in_module(const struct search *search)
{
	struct probes *probes = search->query->probes;

	return !search->system || system_of(probes, search->name) ||
	       !strchr(probes->trace_events.data, ':');
}

static int resolve_tracepoint(struct query *query)
{
	const char *pattern = query->components[query->prefix_count].string;
	const char *colon = strchr(pattern, ':');
	struct search search = { .query = query, .name = colon ? colon + 1 : pattern };
	size_t before = query->matches->found.count;
	bool in_kernel = query->binary->target.kind == TARGET_KERNEL;
	int err = in_kernel ? binary_load_btf(query->binary, query->error) : 0;

	if (err)
		return err;
	if (colon)
		search.system = arena_strndup(&query->probes->arena, pattern, colon - pattern);
	search.nearest.wanted = search.name;
	if (in_kernel)
		search_binary(&search, query->binary);
	else
		search_module(&search, query->binary);
	if (in_kernel && (is_glob(search.name) ||
			  (query->matches->found.count == before && may_be_in_module(&search))))
		search_loaded_modules(&search);
	if (query->matches->found.count > before)
		return 0;
	query_suggest(query, family_of(query), search.nearest.best);
	return error_set(query->error, -ENOENT, "no tracepoint matches '%s'", pattern);
}

const struct point_shape tracepoint_shapes[] = {
	{ PREFIX_KERNEL | PREFIX_MODULE, "tracepoint$", resolve_tracepoint },
	{ PREFIX_KERNEL | PREFIX_MODULE, "trace$", resolve_tracepoint },
	{ 0 },
};
