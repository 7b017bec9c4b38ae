// SPDX-License-Identifier: GPL-2.0-or-later
/* The sections of an ELF file, and the DWARF in them. */
#include <zstd.h>

#include "translator/object/elf/module_layout.h"

/* Compressed sections may claim any size. */
#define MAX_SECTION_SIZE (2ULL << 30)

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	return elf_strptr(file->elf, file->section_names, header->sh_name) ?: "";
}

static bool is_gnu_compressed(const char *name)
{
	return !strncmp(name, ".zdebug_", strlen(".zdebug_"));
}

bool elf_file_section_is(const struct elf_file *file, const GElf_Shdr *header, const char *name)
{
	const char *own = elf_file_section_name(file, header);

	return !strcmp(own, name) || (is_gnu_compressed(own) && !strcmp(own + 2, name + 1));
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    header.sh_size && elf_file_section_is(file, &header, name))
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

/* As elf_compress() does from elfutils 0.189 on. */
static const char *decompress_zstd(struct elf_file *file, Elf_Scn *section, GElf_Shdr header,
				   size_t size)
{
	size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(section, NULL);
	AUTO(freep) void *contents = malloc(size + 1);

	if (!contents)
		return "there is no memory to decompress it";
	if (!data || data->d_size < skipped ||
	    ZSTD_decompress(contents, size, (const u8 *)data->d_buf + skipped,
			    data->d_size - skipped) != size)
		return "its zstd data is damaged";

	header.sh_flags &= ~(u64)SHF_COMPRESSED;
	header.sh_size = size;
	if (!gelf_update_shdr(section, &header))
		return elf_errmsg(-1);
	data->d_buf = contents;
	data->d_size = size;
	data->d_type = ELF_T_BYTE;
	VEC_PUSH(&file->unpacked, MOVE(contents));
	return NULL;
}

static bool is_zstd(Elf_Scn *section, const GElf_Shdr *header)
{
	GElf_Chdr packed;

	return (header->sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &packed) &&
	       packed.ch_type == ELFCOMPRESS_ZSTD;
}

/* Returns NULL, or what is wrong. */
static const char *decompress(struct elf_file *file, Elf_Scn *section, const GElf_Shdr *header,
			      const char *name)
{
	if (header->sh_flags & SHF_COMPRESSED) {
		GElf_Chdr packed = { 0 };

		if (gelf_getchdr(section, &packed) && packed.ch_size > MAX_SECTION_SIZE)
			return "it is larger than 2 GiB";
		if (is_zstd(section, header))
			return decompress_zstd(file, section, *header, packed.ch_size);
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
	const char *problem = decompress(file, section, &header, name);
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

/* libdw reads the same buffers later. It applies no relocations, and may not know zstd. */
static int prepare_dwarf(struct elf_file *file, struct error *error)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) ||
		    !strstr(elf_file_section_name(file, &header), "debug_") ||
		    (header.sh_flags & SHF_ALLOC))
			continue;
		if (!is_zstd(section, &header) &&
		    !(file->type == ET_REL &&
		      file->module_sections[elf_ndxscn(section)].relocations))
			continue;

		int err = elf_file_section_data(file, section, &data, error);
		if (err)
			return err;
	}
	return 0;
}

int elf_file_begin_dwarf(struct elf_file *file, struct error *error)
{
	int err = prepare_dwarf(file, error);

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
