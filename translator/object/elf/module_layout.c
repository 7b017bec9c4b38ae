// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/elf/module_layout.h"

#include "base/table.h"

/* Not 0, which DWARF takes for the end of a list or for discarded code. */
#define MODULE_LINK_BASE 0x10000000ULL
/* Too far above the base to have an object-relative address. */
#define UNLOADED_LINK_BASE (1ULL << 40)

/* Lays the sections that would be loaded one after the other. The rest keep address 0. */
static void lay_out_from(struct elf_file *file, u64 next)
{
	for (size_t i = 1; i < file->section_count; i++) {
		GElf_Shdr header;

		if (gelf_getshdr(elf_getscn(file->elf, i), &header) &&
		    (header.sh_flags & SHF_ALLOC)) {
			file->module_sections[i].address = LINK_ADDRESS(next);
			next += ALIGN(header.sh_size + 1, 16);
		}
	}
}

void module_layout_default(struct elf_file *file)
{
	file->link_base = LINK_ADDRESS(MODULE_LINK_BASE);
	file->module_sections = arena_alloc(&file->arena, (file->section_count + 1) *
								  sizeof(struct module_section));
	lay_out_from(file, MODULE_LINK_BASE);

	for (size_t i = 1; i < file->section_count; i++) {
		GElf_Shdr header;

		if (gelf_getshdr(elf_getscn(file->elf, i), &header) && header.sh_type == SHT_RELA &&
		    header.sh_info < file->section_count)
			file->module_sections[header.sh_info].relocations = i;
	}
}

/* Stands in an index for a name that several symbols bear. */
static const struct kallsyms_entry ambiguous;

static void index_name(struct table *index, const char *name, const void *value)
{
	if (table_put_name(index, name, (void *)value))
		table_put_name(index, name, (void *)&ambiguous);
}

/* Drops the names that the file has twice: kallsyms may hold either of them. */
static void index_shared_names(struct table *index, const struct elf_symtab *symtab,
			       const struct kallsyms *live)
{
	struct table own = {};

	for (size_t i = 1; i < symtab->count; i++) {
		GElf_Sym symbol;
		size_t section;
		const char *name = elf_symtab_get(symtab, i, &symbol, &section);

		if (name && section)
			index_name(&own, name, name);
	}
	VEC_FOR_EACH(symbol, &live->symbols)
		if (table_get_name(&own, symbol->name) != &ambiguous)
			index_name(index, symbol->name, symbol);
	table_release(&own, NULL);
}

static int lay_out_by_symbols(struct elf_file *file, const struct elf_symtab *symtab,
			      const struct table *index, struct error *error)
{
	for (size_t i = 1; i < symtab->count; i++) {
		GElf_Sym symbol;
		size_t section;
		const char *name = elf_symtab_get(symtab, i, &symbol, &section);
		const struct kallsyms_entry *live =
			name && *name ? table_get_name(index, name) : NULL;

		if (!live || live == &ambiguous || section >= file->section_count ||
		    !file->module_sections[section].address.value)
			continue;

		struct link_address *laid_out = &file->module_sections[section].address;
		u64 start = address_to_link(file->link_base, live->address).value - symbol.st_value;
		if (laid_out->value < UNLOADED_LINK_BASE && laid_out->value != start)
			return error_set(error, -ESTALE,
					 "%s does not fit the loaded module: %s lies elsewhere",
					 file->path, name);
		laid_out->value = start;
	}
	return 0;
}

int module_layout_adopt(struct elf_file *file, const struct kallsyms *live, struct error *error)
{
	struct elf_symtab symtab;
	struct table index = {};

	if (file->type != ET_REL || !elf_symtab_open(file, SHT_SYMTAB, &symtab))
		return error_set(error, -ENOEXEC, "%s is not a module with symbols", file->path);

	lay_out_from(file, UNLOADED_LINK_BASE);
	index_shared_names(&index, &symtab, live);
	int err = lay_out_by_symbols(file, &symtab, &index, error);
	table_release(&index, NULL);
	elf_file_locate_code(file);
	return err ?: file->debug ? module_layout_adopt(file->debug, live, error) : 0;
}

/* The kinds that DWARF and CFI use. Those of size 0 leave the bytes alone. */
static const struct relocation_kind {
	enum tc_machine machine;
	u32 type;
	u8 size;
	bool is_relative;
} relocation_kinds[] = {
	{ TC_MACHINE_X86_64, R_X86_64_32, 4, false },
	{ TC_MACHINE_X86_64, R_X86_64_64, 8, false },
	{ TC_MACHINE_X86_64, R_X86_64_32S, 4, false },
	{ TC_MACHINE_X86_64, R_X86_64_PC32, 4, true },
	{ TC_MACHINE_X86_64, R_X86_64_PC64, 8, true },
	{ TC_MACHINE_X86_64, R_X86_64_NONE, 0, false },
	{ TC_MACHINE_ARM64, R_AARCH64_ABS32, 4, false },
	{ TC_MACHINE_ARM64, R_AARCH64_ABS64, 8, false },
	{ TC_MACHINE_ARM64, R_AARCH64_PREL32, 4, true },
	{ TC_MACHINE_ARM64, R_AARCH64_PREL64, 8, true },
	{ TC_MACHINE_ARM64, R_AARCH64_NONE, 0, false },
};

static const struct relocation_kind *kind_of(enum tc_machine machine, u32 type)
{
	for (size_t i = 0; i < ARRAY_SIZE(relocation_kinds); i++)
		if (relocation_kinds[i].machine == machine && relocation_kinds[i].type == type)
			return &relocation_kinds[i];
	return NULL;
}

static bool apply(const struct elf_file *file, const struct elf_symtab *symtab,
		  const GElf_Rela *relocation, struct link_address target, Elf_Data *data)
{
	const struct relocation_kind *kind =
		kind_of(file->machine, GELF_R_TYPE(relocation->r_info));
	GElf_Sym symbol;
	size_t section;

	if (!kind || !elf_symtab_get(symtab, GELF_R_SYM(relocation->r_info), &symbol, &section) ||
	    section >= file->section_count || relocation->r_offset > data->d_size ||
	    kind->size > data->d_size - relocation->r_offset)
		return false;

	u64 start = file->module_sections[section].address.value;
	u64 value = start + symbol.st_value + relocation->r_addend;
	/* Cut to 32 bits, the address of what is not loaded could land on something that is. */
	if (kind->size == 4 && start >= UNLOADED_LINK_BASE)
		value = 0;
	if (kind->is_relative)
		value -= target.value + relocation->r_offset;
	memcpy((char *)data->d_buf + relocation->r_offset, &value, kind->size);
	return true;
}

int module_relocate(struct elf_file *file, Elf_Scn *section, Elf_Data *data, struct error *error)
{
	struct module_section *target = &file->module_sections[elf_ndxscn(section)];
	struct elf_symtab symtab;
	GElf_Rela relocation;

	if (!target->relocations)
		return 0;

	Elf_Data *list = elf_getdata(elf_getscn(file->elf, target->relocations), NULL);
	if (!list || list->d_type != ELF_T_RELA || !elf_symtab_open(file, SHT_SYMTAB, &symtab))
		return error_set(error, -ENOEXEC, "cannot read the relocations of %s", file->path);

	/* No symbol locates .eh_frame. Any address serves from which 32 bits reach the code. */
	if (target->address.value >= UNLOADED_LINK_BASE)
		target->address = file->link_base;

	for (int i = 0; gelf_getrela(list, i, &relocation); i++)
		if (!apply(file, &symtab, &relocation, target->address, data))
			return error_set(
				error, -ENOEXEC,
				"%s: relocation %d of section %zu, of type %u, cannot be applied",
				file->path, i, elf_ndxscn(section),
				(unsigned int)GELF_R_TYPE(relocation.r_info));
	target->relocations = 0;
	return 0;
}
