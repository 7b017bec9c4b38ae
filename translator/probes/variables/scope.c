// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/variables/scope.h"

struct probe_scope *scope_new(struct probes *probes, struct binary *binary,
			      void (*load)(struct probe_scope *scope))
{
	struct probe_scope *scope = ARENA_NEW(&probes->arena, struct probe_scope);

	scope->probes = probes;
	scope->binary = binary;
	scope->load = load;
	return scope;
}

struct probe_scope *probes_empty_scope(struct probes *probes)
{
	if (!probes->empty_scope)
		probes->empty_scope = scope_new(probes, NULL, NULL);
	return probes->empty_scope;
}

struct probe_scope *scope_of_unknown_function(struct probes *probes, bool is_return,
					      const char *missing_reason)
{
	struct probe_scope *scope = scope_new(probes, NULL, NULL);

	scope->missing_reason = missing_reason;
	scope->is_return = is_return;
	if (is_return)
		scope->entry = scope_of_unknown_function(probes, false, missing_reason);
	return scope;
}

struct probe_scope *probe_entry_scope(struct probe_scope *scope)
{
	return scope->entry;
}

struct probe_scope *scope_load(struct probe_scope *scope)
{
	if (!scope->is_loaded && scope->load)
		scope->load(scope);
	scope->is_loaded = true;
	return scope;
}

void scope_add(struct probe_scope *scope, struct variable variable)
{
	VEC_PUSH_IN(&scope->probes->arena, &scope->variables, variable);
}

const struct probe_value *variable_value(const struct variable *variable)
{
	return value_new(variable->type, variable->location);
}

const struct probe_type *long_type(struct probes *probes)
{
	if (!probes->long_type)
		probes->long_type = type_integer(type_source_new(probes, false), "long", 8, true);
	return probes->long_type;
}

int scope_binary_named(struct probe_scope *scope, const char *name, struct binary **ret,
		       struct error *error)
{
	struct probes *probes = scope->probes;

	if (!name || !*name) {
		*ret = scope->binary ?: kernel_binary(probes);
		return 0;
	}
	if (!strcmp(name, "kernel")) {
		*ret = kernel_binary(probes);
		return 0;
	}
	if (strchr(name, '/') && !strstr(basename(name), ".ko"))
		return program_binary(probes, name, ret, error);
	if (scope->binary && binary_is_user(scope->binary)) {
		binary_list libraries = program_libraries(scope->binary, 0, name);

		*ret = path_matches(name, scope->binary->path) ? scope->binary :
		       libraries.count			       ? libraries.items[0] :
								 NULL;
		if (*ret)
			return 0;
	}

	int err = module_binary(probes, name, ret, error);
	return err && program_binary(probes, name, ret, NULL) ? err : 0;
}
