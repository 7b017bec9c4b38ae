// SPDX-License-Identifier: GPL-2.0-or-later
/* @cast: types that a script names. */
#include "translator/probes/scope.h"

/* A kernel's BTF has all the types that its DWARF has. */
static int type_in_binary(struct binary *binary, const char *name, const struct probe_type **ret,
			  struct error *error)
{
	bool has_btf = !binary_load_btf(binary, NULL);
	int err = has_btf ? 0 : binary_load_dwarf(binary, error);

	if (err)
		return err;
	*ret = type_parse(has_btf ? binary->btf_types : binary->dwarf_types, name);
	return *ret ? 0 : error_set(error, -ENOENT, "%s has no type '%s'", binary->path, name);
}

/* With no compiler, a user header's types come from the program, or from the kernel's interface. */
static int type_in_user_header(struct probe_scope *scope, const char *name,
			       const struct probe_type **ret, struct error *error)
{
	struct probes *probes = scope->probes;
	struct binary *kernel = kernel_binary(probes);

	if (scope->binary && binary_is_user(scope->binary) &&
	    !type_in_binary(scope->binary, name, ret, NULL))
		return 0;
	if (!probes->uapi_types && !binary_load_btf(kernel, NULL))
		probes->uapi_types = btf_source_new(probes, &kernel->btf, true);
	*ret = probes->uapi_types ? type_parse(probes->uapi_types, name) : NULL;
	return *ret ? 0 :
		      error_set(
			      error, -ENOENT,
			      "headers are not read, and neither the program nor the kernel has a type '%s'; name a file with debug info instead",
			      name);
}

/* A kernel header's types may be used only by a module. */
static int type_in_kernel_header(struct probe_scope *scope, const char *name,
				 const struct probe_type **ret, struct error *error)
{
	struct probes *probes = scope->probes;
	bool in_module = scope->binary && scope->binary->target.kind == TARGET_MODULE;
	int err =
		type_in_binary(in_module ? scope->binary : kernel_binary(probes), name, ret, error);
	string_list names = err ? modules_loaded(probes, "*") : (string_list){ 0 };

	VEC_FOR_EACH(each, &names) {
		struct binary *module;

		if (!module_binary(probes, *each, &module, NULL) &&
		    !binary_load_btf(module, NULL) && !type_in_binary(module, name, ret, NULL))
			return 0;
	}
	return err;
}

static int type_in_module(struct probe_scope *scope, const char *module, const char *name,
			  const struct probe_type **ret, struct error *error)
{
	struct binary *binary;

	if (module[0] == '<')
		return type_in_user_header(scope, name, ret, error);
	if (!strncmp(module, "kernel<", 7))
		return type_in_kernel_header(scope, name, ret, error);
	return scope_binary_named(scope, module, &binary, error) ?:
		       type_in_binary(binary, name, ret, error);
}

int probe_cast(struct probe_scope *scope, const struct fetch *pointer, const char *type,
	       const char *module, const struct probe_value **ret, struct error *error)
{
	char *modules = arena_strdup(&scope->probes->arena, module ?: "");
	const struct probe_type *found = NULL;
	int err = -ENOENT;

	for (const char *each; err && (each = strsep(&modules, ":"));)
		err = type_in_module(scope, each, type, &found, error);
	if (err)
		return err;

	/* The integer points at the type, unless that is a pointer already. */
	struct probe_value *value = (struct probe_value *)probe_typed(
		scope->probes, pointer,
		type_strip(found)->kind == TYPE_POINTER ? found : type_pointer_to(found));
	value->is_cast = true;
	*ret = value;
	return 0;
}
