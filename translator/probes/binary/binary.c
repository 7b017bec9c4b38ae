// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/binary/binary.h"

#include "translator/object/locate/debug_file.h"
#include "translator/probes/types/type.h"

static void release_binary(void *arg)
{
	struct binary *binary = arg;

	table_release(&binary->functions, NULL);
	table_release(&binary->reserved, NULL);
	table_release(&binary->searched_units, NULL);
	table_release(&binary->scopes, NULL);
	table_release(&binary->written_registers, NULL);
	symbols_release(&binary->symbols);
	btf_table_release(&binary->btf);
	if (binary->eh_frame)
		dwarf_cfi_end(binary->eh_frame);
	if (binary->file)
		elf_file_free(binary->file);
}

struct binary *binary_new(struct probes *probes, enum bundle_target_kind kind, const char *name)
{
	struct binary *binary = ARENA_NEW(&probes->arena, struct binary);

	binary->probes = probes;
	binary->path = arena_strdup(&probes->arena, name);
	binary->target = (struct bundle_target){ kind, binary->path, "" };
	VEC_PUSH_IN(&probes->arena, &probes->binaries, binary);
	probes_add_cleanup(probes, release_binary, binary);
	return binary;
}

void binary_set_build_id(struct binary *binary, const struct build_id *id)
{
	struct build_id_text text = build_id_format(id);

	if (id->size)
		binary->target.build_id = arena_strdup(&binary->probes->arena, text.text);
}

static int load_once(struct binary *binary, struct once *once,
		     int (*load)(struct binary *binary, struct error *error), struct error *error)
{
	struct error reason;

	if (!once->is_done)
		once_record(binary->probes, once, load(binary, &reason), &reason);
	return once_replay(once, error);
}

int binary_load_file(struct binary *binary, struct error *error)
{
	return binary->file ? 0 : load_once(binary, &binary->file_once, kernel_open_file, error);
}

static int read_symbols(struct binary *binary, struct error *error)
{
	if (binary->target.kind == TARGET_KERNEL)
		return kernel_read_symbols(binary, error);
	if (binary->target.kind == TARGET_MODULE)
		return module_read_symbols(binary, error);

	debug_file_find(binary->file, binary_debug_opener(binary));
	symbols_add_file(&binary->symbols, binary->file);
	symbols_sort(&binary->symbols);
	return 0;
}

int binary_load_symbols(struct binary *binary, struct error *error)
{
	return load_once(binary, &binary->symbols_once, read_symbols, error);
}

static int read_dwarf(struct binary *binary, struct error *error)
{
	struct probes *probes = binary->probes;
	int err = binary_load_file(binary, error);

	if (!err)
		err = elf_file_dwarf(binary->file, binary_debug_opener(binary), &binary->dwarf,
				     error);
	if (err)
		return err;
	binary->dwarf_types = dwarf_source_new(probes, &binary->dwarf, binary_is_user(binary));
	return 0;
}

int binary_load_dwarf(struct binary *binary, struct error *error)
{
	return load_once(binary, &binary->dwarf_once, read_dwarf, error);
}

static int read_btf(struct binary *binary, struct error *error)
{
	if (binary_is_user(binary))
		return error_set(error, -ENODATA, "%s has no BTF", binary->path);

	int err = kernel_read_btf(binary, error);
	if (!err)
		binary->btf_types = btf_source_new(binary->probes, &binary->btf, false);
	return err;
}

int binary_load_btf(struct binary *binary, struct error *error)
{
	return load_once(binary, &binary->btf_once, read_btf, error);
}

Dwarf_Addr binary_to_dwarf(const struct binary *binary, struct object_address address)
{
	return address_to_link(binary->dwarf.file->link_base, address).value;
}

bool binary_from_dwarf(const struct binary *binary, Dwarf_Addr address, struct object_address *ret)
{
	return elf_file_relative(binary->dwarf.file, LINK_ADDRESS(address), ret);
}

Dwarf_Frame *binary_frame_at(struct binary *binary, struct object_address address)
{
	Dwarf_Frame *frame;

	if (binary_is_user(binary) && !binary->eh_frame)
		binary->eh_frame = dwarf_getcfi_elf(binary->file->elf);
	if (binary->eh_frame &&
	    !dwarf_cfi_addrframe(binary->eh_frame,
				 address_to_link(binary->file->link_base, address).value, &frame))
		return frame;
	if (!binary_load_dwarf(binary, NULL) &&
	    !dwarf_cfi_addrframe(dwarf_getcfi(binary->dwarf.dwarf),
				 binary_to_dwarf(binary, address), &frame))
		return frame;
	return NULL;
}

/* Its relocations have not been applied. */
static const u8 *module_code_at(struct elf_file *file, struct object_address address, size_t size)
{
	u64 linked = address_to_link(file->link_base, address).value;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
			continue;

		u64 offset = linked - elf_file_section_address(file, section).value;
		const Elf_Data *data = offset < header.sh_size ? elf_rawdata(section, NULL) : NULL;
		if (data && data->d_buf && offset + size <= data->d_size)
			return (const u8 *)data->d_buf + offset;
	}
	return NULL;
}

const u8 *binary_bytes_at(struct binary *binary, struct object_address address, size_t size)
{
	if (binary->file->type == ET_REL)
		return module_code_at(binary->file, address, size);

	size_t file_size;
	const char *contents = elf_rawfile(binary->file->elf, &file_size);
	u64 offset;

	if (!contents || !elf_file_offset(binary->file, address, &offset) || offset > file_size ||
	    size > file_size - offset)
		return NULL;
	return (const u8 *)contents + offset;
}

string_list probes_warnings(struct probes *probes)
{
	string_list warnings = { 0 };

	VEC_FOR_EACH(warning, &probes->warnings)
		VEC_PUSH_IN(&probes->arena, &warnings, *warning);

	VEC_FOR_EACH(each, &probes->binaries) {
		struct binary *binary = *each;

		if (binary->file_once.result == -ESTALE)
			VEC_PUSH_IN(&probes->arena, &warnings, binary->file_once.message);
		if (!binary->file)
			continue;
		VEC_FOR_EACH(warning, &binary->file->warnings)
			VEC_PUSH_IN(&probes->arena, &warnings, *warning);
	}
	return warnings;
}

void probes_list_wanted_debug_files(struct probes *probes, struct buffer *to)
{
	VEC_FOR_EACH(each, &probes->binaries) {
		struct build_id id = build_id_parse((*each)->target.build_id);

		if ((*each)->dwarf_once.result && id.size)
			buffer_add(to, &id, sizeof(id));
	}
}
