// SPDX-License-Identifier: GPL-2.0-or-later
/* Collects the symbols of an ELF file from all the sections that may hold them. */
#include <lzma.h>

#include "base/buffer.h"
#include "translator/object/elf/dynamic.h"

#define MAX_MINIDEBUGINFO_SIZE (256U << 20)
#define MAX_VERSION_INDEX 0x7fff
#define VERSION_HIDDEN 0x8000
/* Bounds the work on names that share one endless string. */
#define MAX_VERSIONED_NAME 1024

static Elf_Scn *section_of_type(const struct elf_file *file, u32 type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	return NULL;
}

static Elf_Data *data_of(Elf_Scn *section)
{
	GElf_Shdr header;
	Elf_Data *data = NULL;

	errno = 0;
	if (gelf_getshdr(section, &header) &&
	    (!(header.sh_flags & SHF_COMPRESSED) || elf_compress(section, 0, 0) >= 0))
		data = elf_getdata(section, NULL);
	transient_error_note(-errno);
	return data && data->d_buf && data->d_size ? data : NULL;
}

bool elf_symtab_open(const struct elf_file *file, u32 type, struct elf_symtab *ret)
{
	GElf_Shdr header, other;
	Elf_Scn *section = section_of_type(file, type, &header);

	if (!section)
		return type == SHT_DYNSYM && elf_dynamic_symtab(file, ret);

	*ret = (struct elf_symtab){
		.entries = data_of(section),
		.names = data_of(elf_getscn(file->elf, header.sh_link)),
		.first_global = header.sh_info,
	};
	if (!ret->entries || !ret->names || ((char *)ret->names->d_buf)[ret->names->d_size - 1])
		return false;
	if (type == SHT_SYMTAB)
		ret->extended_indices = data_of(section_of_type(file, SHT_SYMTAB_SHNDX, &other));
	ret->count = ret->entries->d_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
	return true;
}

const char *elf_symtab_get(const struct elf_symtab *symtab, size_t index, GElf_Sym *symbol,
			   size_t *section)
{
	Elf32_Word extended = 0;

	if (index >= symtab->count ||
	    !gelf_getsymshndx(symtab->entries, symtab->extended_indices, (int)index, symbol,
			      &extended) ||
	    symbol->st_name >= symtab->names->d_size)
		return NULL;

	if (symbol->st_shndx == SHN_XINDEX)
		*section = extended;
	else
		*section = symbol->st_shndx < SHN_LORESERVE ? symbol->st_shndx : 0;
	return (const char *)symtab->names->d_buf + symbol->st_name;
}

/* The versions that .dynsym's entries refer to. */
struct versions {
	Elf_Data *indices;
	const char **names; /* MAX_VERSION_INDEX + 1 of them, or NULL */
};

static struct versions read_versions(const struct elf_file *file)
{
	GElf_Shdr header;
	struct versions versions = {
		.indices = data_of(section_of_type(file, SHT_GNU_versym, &header)),
	};
	Elf_Data *data = data_of(section_of_type(file, SHT_GNU_verdef, &header));
	GElf_Verdef definition;
	GElf_Verdaux name;

	if (!data || !versions.indices)
		return versions;

	versions.names = xzalloc((MAX_VERSION_INDEX + 1) * sizeof(char *));
	for (u64 at = 0; at < INT_MAX && gelf_getverdef(data, (int)at, &definition);
	     at += definition.vd_next) {
		if (!(definition.vd_flags & VER_FLG_BASE) && at + definition.vd_aux < INT_MAX &&
		    gelf_getverdaux(data, (int)(at + definition.vd_aux), &name))
			versions.names[definition.vd_ndx & MAX_VERSION_INDEX] =
				elf_strptr(file->elf, header.sh_link, name.vda_name);
		if (!definition.vd_next)
			break;
	}
	return versions;
}

static void set_dynamic_version(struct elf_symbol *symbol, const struct versions *versions,
				size_t index)
{
	GElf_Versym version;

	if (versions->names && gelf_getversym(versions->indices, (int)index, &version)) {
		symbol->version = versions->names[version & MAX_VERSION_INDEX];
		symbol->is_old_version = symbol->version && (version & VERSION_HIDDEN);
	}
}

/* .symtab spells versions out. Go's names hold an "@" too, in module paths and types. */
static void split_version(struct elf_symbol *symbol, struct arena *arena)
{
	size_t length = strnlen(symbol->name, MAX_VERSIONED_NAME);
	const char *at = memchr(symbol->name, '@', length);

	if (!at || at == symbol->name || length == MAX_VERSIONED_NAME ||
	    strpbrk(symbol->name, "/:"))
		return;
	symbol->is_old_version = at[1] != '@';
	symbol->version = at + (symbol->is_old_version ? 1 : 2);
	symbol->name = arena_strndup(arena, symbol->name, at - symbol->name);
}

bool elf_label_is_name(const char *label)
{
	return label[0] && label[0] != '$' && strncmp(label, ".L", 2) != 0;
}

/* Leaves out files, sections and thread-local storage. */
static bool names_an_address(const char *name, u8 type)
{
	if (type == STT_NOTYPE)
		return elf_label_is_name(name);
	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT) && name[0];
}

static bool locate_without_sections(const struct elf_file *holder, const GElf_Sym *entry,
				    struct elf_symbol *symbol)
{
	struct span code = {};

	if (!elf_file_relative(holder, LINK_ADDRESS(entry->st_value), &symbol->address))
		return false;
	symbol->size = min_t(u64, entry->st_size, U32_MAX - symbol->address.value);
	symbol->is_code = elf_file_code_span(holder, LINK_ADDRESS(entry->st_value), U32_MAX, &code);
	symbol->section_end = OBJECT_ADDRESS(code.end);
	return true;
}

static bool locate(const struct elf_file *holder, const GElf_Sym *entry, size_t index,
		   struct elf_symbol *symbol)
{
	Elf_Scn *section = index ? elf_getscn(holder->elf, index) : NULL;
	GElf_Shdr header;

	if (index && !holder->section_count)
		return locate_without_sections(holder, entry, symbol);
	if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC))
		return false;

	u64 start = elf_file_section_address(holder, section).value;
	u64 address = entry->st_value + (holder->type == ET_REL ? start : 0);
	if (!elf_file_relative(holder, LINK_ADDRESS(address), &symbol->address))
		return false;
	if (!elf_file_relative(holder, LINK_ADDRESS(start + header.sh_size), &symbol->section_end))
		symbol->section_end = symbol->address;
	symbol->size = min_t(u64, entry->st_size, U32_MAX - symbol->address.value);
	symbol->is_code = elf_file_section_is_code(holder, &header);
	return true;
}

static bool add_symbols(struct elf_file *file, const struct elf_file *holder,
			enum elf_symbol_source source)
{
	u32 type = source == ELF_SYMBOL_DYNSYM ? SHT_DYNSYM : SHT_SYMTAB;
	struct elf_symtab symtab;
	GElf_Shdr header;

	if (!holder)
		return false;
	if (!elf_symtab_open(holder, type, &symtab)) {
		if (section_of_type(holder, type, &header))
			elf_file_warn(file, "%s is truncated or malformed: its %s cannot be read",
				      holder->path, type == SHT_DYNSYM ? ".dynsym" : ".symtab");
		return false;
	}

	struct versions versions = type == SHT_DYNSYM ? read_versions(holder) : (struct versions){};
	for (size_t i = 1; i < symtab.count; i++) {
		struct elf_symbol symbol = { .source = source };
		GElf_Sym entry;
		size_t section;

		symbol.name = elf_symtab_get(&symtab, i, &entry, &section);
		if (!symbol.name || !names_an_address(symbol.name, GELF_ST_TYPE(entry.st_info)) ||
		    !locate(holder, &entry, section, &symbol))
			continue;
		symbol.type = GELF_ST_TYPE(entry.st_info);
		symbol.binding = GELF_ST_BIND(entry.st_info);
		if (type == SHT_DYNSYM)
			set_dynamic_version(&symbol, &versions, i);
		else
			split_version(&symbol, &file->arena);
		VEC_PUSH(&file->symbols.all, symbol);
	}
	free(versions.names);
	return true;
}

static bool unpack_xz(const Elf_Data *packed, struct buffer *contents)
{
	lzma_stream stream = { .next_in = packed->d_buf, .avail_in = packed->d_size };
	lzma_ret status = lzma_stream_decoder(&stream, MAX_MINIDEBUGINFO_SIZE, 0);
	u8 chunk[16 * 1024];

	while (status == LZMA_OK && contents->size < MAX_MINIDEBUGINFO_SIZE) {
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = lzma_code(&stream, LZMA_FINISH);
		buffer_add(contents, chunk, sizeof(chunk) - stream.avail_out);
	}
	lzma_end(&stream);
	if (status == LZMA_MEM_ERROR)
		transient_error_note(-ENOMEM);
	return status == LZMA_STREAM_END && contents->size;
}

/* MiniDebugInfo is a small xz-compressed ELF file with the functions that .dynsym lacks. */
static const struct elf_file *open_minidebuginfo(struct elf_file *file)
{
	Elf_Data *packed = data_of(elf_file_section(file, ".gnu_debugdata"));
	AUTO(buffer_release) struct buffer contents = {};
	struct error error;

	if (!packed)
		return NULL;

	const char *name = arena_printf(&file->arena, "the MiniDebugInfo of %s", file->path);
	if (!unpack_xz(packed, &contents))
		elf_file_warn(file, "%s is not xz data of at most 256 MiB", name);
	else if (elf_file_open_memory(MOVE(contents.data), contents.size, name,
				      &file->minidebuginfo, &error))
		elf_file_warn(file, "%s", error.message);
	return file->minidebuginfo;
}

const struct elf_symbols *elf_file_symbols(struct elf_file *file)
{
	if (!file->has_read_symbols) {
		file->has_read_symbols = true;
		add_symbols(file, file, ELF_SYMBOL_DYNSYM);
		add_symbols(file, file, ELF_SYMBOL_SYMTAB);
		if (!add_symbols(file, file->debug, ELF_SYMBOL_DEBUG_FILE))
			add_symbols(file, open_minidebuginfo(file), ELF_SYMBOL_MINIDEBUGINFO);
	}
	return &file->symbols;
}
