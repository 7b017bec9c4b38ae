// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/elf/go.h"

bool is_built_by_go(struct elf_file *file)
{
	return elf_file_section(file, ".go.buildinfo") ||
	       elf_file_section(file, ".note.go.buildid") || elf_file_section(file, ".gopclntab");
}

/* They are written in assembly, which since Go 1.17 gives their names a suffix. */
static bool names_a_root(const char *name)
{
	static const char *const roots[] = { "runtime.goexit", "runtime.mstart", "runtime.rt0_go" };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		size_t length = strlen(roots[i]);

		if (!strncmp(name, roots[i], length) &&
		    (!name[length] || !strcmp(name + length, ".abi0")))
			return true;
	}
	return false;
}

struct go_roots go_find_roots(struct elf_file *file)
{
	struct go_roots roots = {};

	if (!is_built_by_go(file))
		return roots;

	VEC_FOR_EACH(symbol, &elf_file_symbols(file)->all)
		if (roots.count < GO_MAX_ROOTS && names_a_root(symbol->name))
			roots.starts[roots.count++] = symbol->address;
	return roots;
}

bool go_is_root(const struct go_roots *roots, struct object_address address)
{
	for (u32 i = 0; i < roots->count; i++)
		if (roots->starts[i].value == address.value)
			return true;
	return false;
}
