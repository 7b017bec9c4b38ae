// SPDX-License-Identifier: GPL-2.0-or-later
/* From a name in a script to a variable: of the frame, of the entry, or global. */
#include "translator/probes/variables/variables.h"

#include "translator/probes/variables/scope.h"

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

int probe_global(struct probe_scope *scope, const char *name, const char *module,
		 const struct probe_value **ret, struct error *error)
{
	char *file = arena_strdup(&scope->probes->arena, name);
	const char *variable = strsep(&file, "@");
	char *modules = arena_strdup(&scope->probes->arena, module ?: "");
	int err = -ENOENT;

	if (module && !strcmp(module, "kallsyms"))
		return global_from_kallsyms(scope, name, ret, error);
	if (!file && !module && scope->load)
		return probe_variable_now(scope, name, ret, error);
	for (const char *each; err && (each = strsep(&modules, ":"));) {
		struct binary *binary;

		err = scope_binary_named(scope, each, &binary, error);
		if (!err)
			err = global_find(scope, binary, variable, file, ret, error);
		if (err == -ESRCH)
			err = error_set(error, -ENOENT, "%s has no variable '%s'", binary->path,
					name);
	}
	return err;
}
