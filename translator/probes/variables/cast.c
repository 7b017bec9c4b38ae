// SPDX-License-Identifier: GPL-2.0-or-later
/* @cast: types that a script names. */
#include <paths.h>

#include "base/files.h"
#include "translator/probes/types/die.h"
#include "translator/probes/variables/scope.h"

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

/* The opener runs the compiler, if whoever translates has one to offer. */
int header_binary(struct probes *probes, const char *headers, struct binary **ret,
		  struct error *error)
{
	const struct compiled_headers *found = NULL;

	VEC_FOR_EACH(each, &probes->headers)
		if (!strcmp(each->names, headers))
			found = each;
	*ret = found ? found->binary : NULL;
	if (!found) {
		file_binary(probes, headers, ret, NULL);
		VEC_PUSH_IN(&probes->arena, &probes->headers,
			    { arena_strdup(&probes->arena, headers), *ret });
	}
	return *ret ? 0 : error_set(error, -ENOENT, "no C compiler could read %s", headers);
}

/*
 * A program may have a structure of its own by that name, and the kernel's headers have many of the
 * C library's names with other layouts.
 */
static bool is_from_header(const struct probe_type *type, const char *headers, bool is_libc)
{
	Dwarf_Die die = type_strip(type)->die, unit;
	const char *file = die.addr ? die_declared_file(&die, &unit) : NULL;
	bool wants_kernels = strstr(headers, "<linux/") || strstr(headers, "<asm");

	if (!type_has_fields(type_strip(type)))
		return true;
	if (!file)
		return false;
	if (strstr(file, "/include/linux/") || strstr(file, "/asm/") ||
	    strstr(file, "/asm-generic/"))
		return wants_kernels;
	return !wants_kernels && has_suffix(file, ".h") && (is_libc || strstr(file, "/include/"));
}

/* The debug info of the program, or else that of its C library. */
static bool find_without_compiler(struct binary *program, const char *headers, const char *name,
				  const struct probe_type **ret)
{
	if (!type_in_binary(program, name, ret, NULL) && is_from_header(*ret, headers, false))
		return true;

	binary_list libraries = program_libraries(program, 0, "libc.so*");
	return libraries.count && !type_in_binary(libraries.items[0], name, ret, NULL) &&
	       is_from_header(*ret, headers, true);
}

static int type_in_user_header(struct probe_scope *scope, const char *headers, const char *name,
			       const struct probe_type **ret, struct error *error)
{
	struct probes *probes = scope->probes;
	struct binary *program =
		scope->binary && binary_is_user(scope->binary) ? scope->binary : NULL;
	bool is_32bit = program && gelf_getclass(program->file->elf) == ELFCLASS32;
	struct binary *compiled;

	if (!is_32bit && !header_binary(probes, headers, &compiled, NULL))
		return type_in_binary(compiled, name, ret, NULL) ?
			       error_set(error, -ENOENT, "%s has no type '%s'", headers, name) :
			       0;
	if (!program)
		program_binary(probes, probes->request->target_path ?: _PATH_BSHELL, &program,
			       NULL);
	if (program && find_without_compiler(program, headers, name, ret))
		return 0;
	return error_set(
		error, -ENOENT,
		"the layout of '%s' in %s is not known: %s, and the debug info of neither the program nor its C library has it",
		name, headers,
		is_32bit ? "the program has 32 bits" : "no C compiler could read that header");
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
		return type_in_user_header(scope, module, name, ret, error);
	if (!strncmp(module, "kernel<", 7))
		return type_in_kernel_header(scope, name, ret, error);
	return scope_binary_named(scope, module, &binary, error) ?:
		       type_in_binary(binary, name, ret, error);
}

bool probe_kernel_char_is_signed(struct probes *probes)
{
	struct binary *kernel = kernel_binary(probes);
	u32 id = binary_load_btf(kernel, NULL) ? 0 :
						 btf_table_find(&kernel->btf, BTF_KIND_INT, "char");

	return id && type_from_btf(kernel->btf_types, id)->is_signed;
}

int probe_cast(struct probe_scope *scope, const struct fetch *pointer, const char *type,
	       const char *module, const struct probe_value **ret, struct error *error)
{
	char *modules = arena_strdup(&scope->probes->arena, module ?: "");
	const struct probe_type *found = NULL;
	int err = -ENOENT;

	/* The first is where the type is expected, so its failure says most. */
	for (const char *each; err && (each = strsep(&modules, ":")); error = NULL)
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
