// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * kernel.syscall(). A call is probed at its own functions: the others then cost nothing, which they
 * would on the tracepoint that they all share, and its return can be paired with its entry. The
 * module puts the arguments of each 32-bit variant in order, so that all can share a handler.
 */
#include "translator/probes/kinds/syscall.h"

#include "translator/probes/binary/machine.h"
#include "translator/probes/code/refusal.h"
#include "translator/probes/kinds/kind.h"
#include "translator/probes/query/code_search.h"

#define COMPAT "compat_"

enum caller { X86_64 = 1 << 0, I386 = 1 << 1, ARM64 = 1 << 2, ARM = 1 << 3 };

/* Sorted by call. Of those of one call, the ones for 64-bit programs come last. */
static const struct variant {
	const char *call, *function;
	const char *alias; /* the one of syscall.* that has it, which .variant() chooses by */
	u8 callers;	   /* enum caller */
	struct tc_syscall_layout layout;
} variants[] = {
#include "translator/probes/kinds/syscall_variants.def"
};

static const struct fetch *call_with(struct probes *probes, const char *builtin, s64 argument)
{
	return fetch_call(probes, builtin, fetch_constant(probes, argument), NULL);
}

static void add_long(struct probe_scope *scope, const char *name, enum variable_role role,
		     const struct fetch *fetch)
{
	struct probes *probes = scope->probes;

	scope_add(scope,
		  (struct variable){ .name = name,
				     .role = role,
				     .type = long_type(probes),
				     .location = location_whole(probes, PART_COMPUTED, fetch) });
}

static void load_arguments(struct probe_scope *scope)
{
	static const char *const names[] = { "arg1", "arg2", "arg3", "arg4", "arg5", "arg6" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		add_long(scope, names[i], ROLE_PARAMETER,
			 call_with(scope->probes, "syscall_argument", (s64)i + 1));
}

static void load_syscall_result(struct probe_scope *scope)
{
	add_long(scope, "return", ROLE_RESULT,
		 fetch_register(scope->probes, kernel_abi(scope->probes)->result));
}

static struct probe_scope *syscall_scope(struct probes *probes, struct binary *kernel,
					 void (*load)(struct probe_scope *scope), bool is_return)
{
	struct probe_scope *scope = scope_new(probes, kernel, load);

	scope->is_in_syscall = true;
	scope->is_return = is_return;
	return scope;
}

static struct probe_scope *scope_of_function(struct binary *kernel, bool is_return)
{
	struct probe_scope *entry = syscall_scope(kernel->probes, kernel, load_arguments, false);

	entry->is_ftrace = true;
	if (!is_return)
		return entry;

	struct probe_scope *scope =
		syscall_scope(kernel->probes, kernel, load_syscall_result, true);
	scope->entry = entry;
	return scope;
}

static void load_traced_entry(struct probe_scope *scope)
{
	add_long(scope, "syscall", ROLE_PARAMETER, call_with(scope->probes, "trace_argument", 1));
	load_arguments(scope);
}

static void load_traced_exit(struct probe_scope *scope)
{
	struct probes *probes = scope->probes;

	add_long(scope, "syscall", ROLE_PARAMETER,
		 fetch_call(probes, "syscall_number", NULL, NULL));
	add_long(scope, "return", ROLE_RESULT, call_with(probes, "trace_argument", 1));
}

struct probe_scope *scope_of_any_syscall(struct probes *probes, bool is_return)
{
	return syscall_scope(probes, NULL, is_return ? load_traced_exit : load_traced_entry,
			     is_return);
}

struct search {
	struct query *query;
	struct probe_scope *scope;
	const char *point;
	size_t first_match;
	const char *refusal; /* why one of its functions cannot be probed; or NULL */
};

/* Kernels drop a compat function once the plain one can serve both. */
static const struct symbol *find_function(struct binary *kernel, const char *prefix,
					  const char *function)
{
	AUTO(freep) char *name = xasprintf("%s%s", prefix, function);
	struct symbol_range range = symbols_named(&kernel->symbols, name);

	if (!range.count && !strncmp(function, COMPAT, strlen(COMPAT)))
		return find_function(kernel, prefix, function + strlen(COMPAT));
	return range.count == 1 ? range.items : NULL;
}

/* arm64 has one function for both widths if their arguments agree, and x86-64 if there are none. */
static struct probe_match *site_for(const struct search *search, const struct symbol *symbol,
				    const struct tc_syscall_layout *layout)
{
	struct probe_matches *matches = search->query->matches;

	for (size_t i = search->first_match; i < matches->found.count; i++) {
		const struct bundle_site *site = &matches->found.items[i].site;

		if (site->address == symbol->address.value &&
		    site->settings.syscall.layout.subcall == layout->subcall &&
		    site->settings.syscall.layout.versions == layout->versions)
			return &matches->found.items[i];
	}
	return NULL;
}

static void add_site(struct search *search, const char *prefix, const struct variant *variant)
{
	struct query *query = search->query;
	struct binary *kernel = query->binary;
	const struct symbol *symbol = find_function(kernel, prefix, variant->function);
	enum tc_site_kind kind =
		search->scope->is_return ? TC_SITE_KERNEL_RETURN : TC_SITE_KERNEL_ENTRY;

	if (!symbol)
		return;

	const char *refusal = site_refusal(kernel, kind, symbol->address, symbol);
	if (refusal) {
		search->refusal = refusal;
		return;
	}

	const char *name = symbol_name(&kernel->symbols, symbol);
	struct probe_match *match = site_for(search, symbol, &variant->layout);
	if (match) {
		match->site.texts[TC_TEXT_FUNCTION] = name;
		return;
	}
	match = query_add(query, kind, search->point, name, search->scope);
	query_set_address(query, match, symbol->address, symbol);
	match->site.settings.syscall.layout = variant->layout;

	const struct point_component *active = query_find(query, "maxactive");
	if (active)
		match->site.count = active->number;
}

static void add_variant(struct search *search, const struct variant *variant)
{
	const struct abi *abi = kernel_abi(search->query->probes);
	bool is_arm64 = abi->machine == TC_MACHINE_ARM64;

	if (variant->callers & (is_arm64 ? ARM : I386))
		add_site(search, abi->compat_syscall_prefix, variant);
	if (variant->callers & (is_arm64 ? ARM64 : X86_64))
		add_site(search, abi->syscall_prefix, variant);
}

static int compare_with_call(const void *call, const void *variant)
{
	return strcmp(call, ((const struct variant *)variant)->call);
}

/* A call goes by its own name, or by its 64-bit function's: "stat" or "newstat". */
static const struct variant *first_variant(const char *name, const char *function)
{
	const struct variant *found =
		bsearch(name, variants, ARRAY_SIZE(variants), sizeof(*variants), compare_with_call);

	for (size_t i = 0; !found && i < ARRAY_SIZE(variants); i++) {
		if (variants[i].callers & (X86_64 | ARM64) &&
		    !strcmp(variants[i].function, function))
			found = &variants[i];
	}
	while (found && found > variants && !strcmp(found[-1].call, found->call))
		found--;
	return found;
}

static int resolve_syscall(struct query *query)
{
	const char *wanted = query_find(query, "syscall")->string;
	const char *compat = arena_printf(&query->probes->arena, COMPAT "sys_%s", wanted);
	const char *plain = compat + strlen(COMPAT);
	const struct variant *first = first_variant(wanted, plain);
	const struct point_component *chosen = query_find(query, "variant");
	int err = check_maxactive(query) ?: binary_load_symbols(query->binary, query->error);

	if (err)
		return err;

	struct search search = {
		.query = query,
		.scope = scope_of_function(query->binary, query_find(query, "return")),
		.point = query_text(query, NULL, NULL),
		.first_match = query->matches->found.count,
	};
	for (const struct variant *each = first;
	     each && each < variants + ARRAY_SIZE(variants) && !strcmp(each->call, first->call);
	     each++) {
		if (!chosen || !strcmp(each->alias, chosen->string))
			add_variant(&search, each);
	}

	/* Calls that are newer than the table have the same arguments in both widths. */
	if (!first && !chosen) {
		add_variant(&search,
			    &(struct variant){ .function = compat, .callers = I386 | ARM });
		add_variant(&search,
			    &(struct variant){ .function = plain, .callers = X86_64 | ARM64 });
	}
	if (query->matches->found.count > search.first_match)
		return 0;
	if (!search.refusal)
		return error_set(query->error, -ENOENT, "this kernel has no system call '%s'",
				 chosen ? chosen->string : wanted);

	/* The aliases are optional, for calls that a kernel lacks. This one happens unseen. */
	const char *message =
		arena_printf(&query->probes->arena,
			     "only syscall_any sees '%s', whose function cannot be probed: %s",
			     wanted, search.refusal);
	VEC_PUSH_IN(&query->probes->arena, &query->probes->warnings, message);
	return error_set(query->error, -ENOENT, "%s", message);
}

const struct point_shape syscall_shapes[] = {
	{ PREFIX_KERNEL, "syscall$", resolve_syscall },
	{ PREFIX_KERNEL, "syscall$.return", resolve_syscall },
	{ PREFIX_KERNEL, "syscall$.return.maxactive#", resolve_syscall },
	{ PREFIX_KERNEL, "syscall$.variant$", resolve_syscall },
	{ PREFIX_KERNEL, "syscall$.variant$.return", resolve_syscall },
	{ PREFIX_KERNEL, "syscall$.variant$.return.maxactive#", resolve_syscall },
	{ 0 },
};
