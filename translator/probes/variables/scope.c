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

static const struct variable *find_variable(struct probe_scope *scope, const char *name)
{
	const struct variable *found = NULL;

	VEC_FOR_EACH(variable, &scope_load(scope)->variables) {
		if (!strcmp(variable->name, name) ||
		    (!found && variable->other_name && !strcmp(variable->other_name, name)))
			found = variable;
	}
	return found;
}

static void list_variables(struct probe_scope *scope, u32 roles, bool with_types, struct buffer *to)
{
	VEC_FOR_EACH(variable, &scope_load(scope)->variables) {
		if (variable->problem || !(variable->role & roles))
			continue;
		buffer_printf(to, " $%s", variable->name);
		if (with_types)
			buffer_printf(to, ":%s", type_name(variable->type));
	}
}

static void list_visible(struct probe_scope *scope, bool with_types, struct buffer *to)
{
	list_variables(scope, U32_MAX, with_types, to);
	if (scope->entry)
		list_variables(scope->entry, ROLE_PARAMETER, with_types, to);
}

void probe_list_variables(struct probe_scope *scope, struct buffer *to)
{
	list_visible(scope, true, to);
}

static int no_such_variable(struct probe_scope *scope, const char *name, struct error *error)
{
	AUTO(buffer_release) struct buffer others = { 0 };
	const char *missing_reason = scope->missing_reason ?:
					     scope->entry  ? scope->entry->missing_reason :
							     NULL;

	if (missing_reason)
		return error_set(error, -ENOENT, "cannot find $%s: %s", name, missing_reason);
	if (!strcmp(name, "return"))
		return error_set(error, -ENOENT, "there is no $return: %s",
				 scope->is_return ? "the function returns nothing" :
						    "this is not a return probe");
	list_visible(scope, false, &others);
	if (!others.size)
		return error_set(error, -ENOENT,
				 "there is no $%s: this probe point has no variables", name);
	return error_set(error, -ENOENT, "there is no $%s here; there are:%s", name, others.data);
}

static bool is_numbered_argument(const char *name)
{
	return !strncmp(name, "arg", 3) && name[3] && !name[3 + strspn(name + 3, "0123456789")];
}

/* What is in no frame. A global is read where `reader` is: at this site, or at its entry. */
static int find_outside(struct probe_scope *scope, struct probe_scope *reader, const char *name,
			const struct probe_value **ret, struct error *error)
{
	/* Where the parameters are not known, a global of that name may be hidden by one. */
	if (!scope->has_address || scope->missing_reason ||
	    (scope->entry && scope->entry->missing_reason))
		return no_such_variable(scope, name, error);

	int err = global_find(reader, scope->binary, name, NULL, ret, error);
	if (!err)
		((struct probe_value *)*ret)->is_from_entry = reader != scope;
	if (err != -ESRCH)
		return err;
	*ret = is_numbered_argument(name) ? NULL :
					    enumerator_in_scope(scope_load(scope->frame		?:
										   scope->entry ?:
										   scope),
								name);
	return *ret ? 0 : no_such_variable(scope, name, error);
}

static int find_named(struct probe_scope *scope, struct probe_scope *reader, const char *name,
		      const struct probe_value **ret, struct error *error)
{
	/* For the tapset's long_arg() and returnval(), which must not need any types. */
	if (!strcmp(name, "__in_syscall")) {
		if (scope->is_optional_copy)
			return error_set(error, -ENOENT,
					 "an inlined copy has no arguments by position");
		*ret = probe_typed(scope->probes,
				   fetch_constant(scope->probes, scope->is_in_syscall),
				   long_type(scope->probes));
		return 0;
	}

	/* For its register() and user_mode(). */
	if (!strcmp(name, "__user_registers")) {
		*ret = probe_typed(scope->probes,
				   fetch_constant(scope->probes, scope->has_user_registers),
				   long_type(scope->probes));
		return 0;
	}

	/* For long_arg(): how many arguments a Go function takes in registers; -1 for any other. */
	if (!strcmp(name, "__go_registers")) {
		const struct probe_scope *entry = scope->entry ?: scope;
		enum convention_kind kind = go_convention_of(entry->binary, entry->symbol);
		s64 count = kind ? (s64)go_integer_register_count(entry->binary, kind) : -1;

		*ret = probe_typed(scope->probes, fetch_constant(scope->probes, count),
				   long_type(scope->probes));
		return 0;
	}

	const struct variable *variable = find_variable(scope, name);
	bool is_from_entry = !variable && scope->entry && strcmp(name, "return") != 0;

	if (!variable && scope->frame && !is_numbered_argument(name) &&
	    find_variable(scope->frame, name))
		return probe_variable(scope->frame, name, ret, error);
	if (is_from_entry)
		variable = find_variable(scope->entry, name);
	if (variable && variable->problem)
		return error_set(error, -ENODATA, "cannot read $%s: %s%s", name, variable->problem,
				 error ? frame_where_readable(is_from_entry ? scope->entry : scope,
							      variable) :
					 "");
	if (variable) {
		struct probe_value *value = (struct probe_value *)variable_value(variable);

		value->is_from_entry = is_from_entry;
		*ret = value;
		return 0;
	}
	return find_outside(scope, reader, name, ret, error);
}

int probe_variable(struct probe_scope *scope, const char *name, const struct probe_value **ret,
		   struct error *error)
{
	return find_named(scope, scope->entry ?: scope, name, ret, error);
}

int probe_variable_now(struct probe_scope *scope, const char *name, const struct probe_value **ret,
		       struct error *error)
{
	return find_named(scope, scope, name, ret, error);
}
