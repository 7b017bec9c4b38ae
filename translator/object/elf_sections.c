// SPDX-License-Identifier: GPL-2.0-or-later
/* The sections of an ELF file, and the DWARF in them. */
#include "translator/object/debug_file.h"
#include "translator/object/module_layout.h"

/* Compressed sections may claim any size. */
#define MAX_SECTION_SIZE (2ULL << 30)

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	return elf_strptr(file->elf, file->section_names, header->sh_name) ?: "";
}

static bool is_gnu_compressed(const char *name)
{
	return !strncmp(name, ".zdebug_", strlen(".zdebug_"));
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
		    !header.sh_size)
			continue;

		const char *own = elf_file_section_name(file, &header);
		if (!strcmp(own, name) || (is_gnu_compressed(own) && !strcmp(own + 2, name + 1)))
			return section;
	}
	return NULL;
}

struct link_address elf_file_section_address(const struct elf_file *file, Elf_Scn *section)
{
	GElf_Shdr header;

	if (file->module_sections && section)
		return file->module_sections[elf_ndxscn(section)].address;
	return LINK_ADDRESS(gelf_getshdr(section, &header) ? header.sh_addr : 0);
}

/* Returns NULL, or what is wrong. */
static const char *decompress(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
	if (header->sh_flags & SHF_COMPRESSED) {
		GElf_Chdr packed;

		if (gelf_getchdr(section, &packed) && packed.ch_size > MAX_SECTION_SIZE)
			return "it is larger than 2 GiB";
		return elf_compress(section, 0, 0) < 0 ? elf_errmsg(-1) : NULL;
	}

	Elf_Data *data = is_gnu_compressed(name) ? elf_getdata(section, NULL) : NULL;
	if (data && data->d_buf && data->d_size >= 4 && !memcmp(data->d_buf, "ZLIB", 4))
		return elf_compress_gnu(section, 0, 0) < 0 ? elf_errmsg(-1) : NULL;
	return NULL;
}

int elf_file_section_data(struct elf_file *file, Elf_Scn *section, Elf_Data **ret,
			  struct error *error)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header))
		return error_set(error, -ENOEXEC, "%s has a bad section header", file->path);

	const char *name = elf_file_section_name(file, &header);
	errno = 0;
	const char *problem = decompress(section, &header, name);
	Elf_Data *data = problem ? NULL : elf_getdata(section, NULL);
	transient_error_note(-errno);
	if (!data || !data->d_buf)
		return error_set(error, -ENOEXEC, "cannot read %s of %s: %s", name, file->path,
				 problem      ?:
					 data ? "it is empty" :
						elf_errmsg(-1));

	int err = file->type == ET_REL ? module_relocate(file, section, data, error) : 0;
	if (!err)
		*ret = data;
	return err;
}

/* libdw reads the same buffers later, and applies no relocations itself. */
static int relocate_dwarf(struct elf_file *file, struct error *error)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		Elf_Data *data;

		if (!file->module_sections[elf_ndxscn(section)].relocations ||
		    !gelf_getshdr(section, &header) ||
		    !strstr(elf_file_section_name(file, &header), "debug_") ||
		    (header.sh_flags & SHF_ALLOC))
			continue;

		int err = elf_file_section_data(file, section, &data, error);
		if (err)
			return err;
	}
	return 0;
}

static int begin_dwarf(struct elf_file *file, struct error *error)
{
	int err = file->type == ET_REL ? relocate_dwarf(file, error) : 0;

	if (err)
		return err;
	/* libdw leaves out a section that there is no memory to unpack. */
	errno = 0;
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	transient_error_note(-errno);
	if (!file->dwarf)
		return error_set(error, -ENOEXEC, "cannot read the DWARF of %s: %s", file->path,
				 dwarf_errmsg(-1));
	return 0;
}

/* Left to itself, libdw would open the common file by name and not check its build-id. */
static int begin_dwarf_with_shared(struct elf_file *file, const struct opener *opener,
				   struct error *error)
{
	AUTO(elf_file_freep) struct elf_file *shared = NULL;
	int err = debug_file_find_shared(file, opener, &shared, error);

	if (!err && shared)
		err = begin_dwarf(shared, error);
	err = err ?: begin_dwarf(file, error);
	if (!err && shared) {
		dwarf_setalt(file->dwarf, shared->dwarf);
		file->shared = MOVE(shared);
	}
	return err;
}

int elf_file_dwarf(struct elf_file *file, const struct opener *opener, struct elf_dwarf *ret,
		   struct error *error)
{
	struct elf_file *holder = file;

	if (!elf_file_section(file, ".debug_info")) {
		debug_file_find(file, opener);
		holder = file->debug;
	}
	if (!holder || !elf_file_section(holder, ".debug_info"))
		return error_set(error, -ENODATA,
				 "%s (build-id %s) has no debug information; " DEBUG_FILE_REMEDY,
				 file->path, build_id_format(&file->build_id).text);

	int err = holder->dwarf ? 0 : begin_dwarf_with_shared(holder, opener, error);
	if (!err)
		*ret = (struct elf_dwarf){ .dwarf = holder->dwarf, .file = holder };
	return err;
}
