/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An open ELF file, and the debug file that belongs to it. Its contents are not trusted.
 *
 *	elf_file_open_path(opener, path, 0, &file, error);
 *	debug_file_find(file, opener);
 *	elf_file_symbols(file) ... elf_file_dwarf(file, opener, &dwarf, error)
 *
 * All that these return lasts as long as the file.
 */
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/vec.h"
#include "runtime/tables/segment.h"
#include "runtime/tables/unwind.h"
#include "translator/files/opener.h"
#include "translator/object/elf/address.h"
#include "translator/object/elf/build_id.h"
#include "translator/object/elf/spans.h"

enum elf_file_flag {
	/* vmlinux: object-relative addresses count from _stext. */
	ELF_FILE_KERNEL = 1 << 0,
	/* Others may write it, whatever its mode says. Its contents are copied, never mapped. */
	ELF_FILE_FOREIGN = 1 << 1,
	/* The caller knows that only root could have written it, whatever its mode says. */
	ELF_FILE_TRUSTED = 1 << 2,
	/* With ELF_FILE_TRUSTED: the whole file may be compressed, as modules often are. */
	ELF_FILE_PACKED = 1 << 3,
};

enum elf_symbol_source {
	ELF_SYMBOL_SYMTAB,
	ELF_SYMBOL_DEBUG_FILE,
	ELF_SYMBOL_MINIDEBUGINFO,
	ELF_SYMBOL_DYNSYM,
};

struct elf_symbol {
	const char *name;	       /* mangled, without its version */
	const char *version;	       /* or NULL */
	struct object_address address; /* of an IFUNC: its resolver's */
	u32 size;
	struct object_address section_end;
	u8 type;		 /* STT_FUNC, STT_GNU_IFUNC, STT_OBJECT or STT_NOTYPE */
	u8 binding;		 /* STB_* */
	u8 source;		 /* enum elf_symbol_source */
	bool is_code : 1;	 /* in an executable section */
	bool is_old_version : 1; /* name@VERSION rather than name@@VERSION */
};

struct elf_symbols {
	VEC(struct elf_symbol) all;
};

/* A symbol table's section, ready to be read entry by entry. */
struct elf_symtab {
	Elf_Data *entries, *names, *extended_indices;
	size_t count, first_global;
};

struct elf_file {
	const char *path;
	Elf *elf;
	u64 size;
	u16 type; /* ET_EXEC, ET_DYN, or ET_REL for a kernel module */
	enum tc_machine machine;
	struct build_id build_id;
	bool is_root_only; /* nobody else could have written it */

	struct link_address link_base;
	struct tc_segment segments[TC_MAX_SEGMENTS]; /* by file offset; a module has none */
	u32 segment_count;

	struct elf_file *debug;	    /* set by debug_file_find() */
	VEC(const char *) warnings; /* for the user; each is complete and occurs once */

	/* Private to translator/object/. */
	struct arena arena;
	int fd;
	void *copy;	   /* the contents, unless they are mapped */
	struct spans code; /* where instructions lie */
	size_t section_count, section_names;
	struct module_section *module_sections;
	struct elf_symbols symbols;
	bool has_read_symbols, has_searched;
	VEC(void *) unpacked; /* sections that libelf could not decompress */
	Dwarf *dwarf;
	struct split_dwarf *split;
	struct elf_file *minidebuginfo;
	struct elf_file *shared; /* dwz's common file */
};

/* fd stays the caller's. path names the file in messages, and locates its debug file. */
int elf_file_open(int fd, const char *path, unsigned int flags, struct elf_file **ret,
		  struct error *error);
int elf_file_open_path(const struct opener *opener, const char *path, unsigned int flags,
		       struct elf_file **ret, struct error *error);
/* Takes over contents, which come from malloc(), also when it fails. */
int elf_file_open_memory(void *contents, size_t size, const char *path, struct elf_file **ret,
			 struct error *error);
void elf_file_free(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_free)

PRINTF_LIKE(2, 3) void elf_file_warn(struct elf_file *file, const char *format, ...);

/* "" if it has none. */
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);
bool elf_file_section_is_code(const struct elf_file *file, const GElf_Shdr *header);
/* Whether it has that name, or the one that GNU's compression makes of it. */
bool elf_file_section_is(const struct elf_file *file, const GElf_Shdr *header, const char *name);
/* The first section of that name that has contents, or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);
/* A module's sections have the addresses of its layout: see module_layout.h. */
struct link_address elf_file_section_address(const struct elf_file *file, Elf_Scn *section);
/* The contents, decompressed and in a module relocated. */
int elf_file_section_data(struct elf_file *file, Elf_Scn *section, Elf_Data **ret,
			  struct error *error);

static inline bool elf_file_relative(const struct elf_file *file, struct link_address address,
				     struct object_address *ret)
{
	return address_from_link(file->link_base, address, ret);
}

/*
 * The part of a range that is code. False if it does not begin in code, which is how the CFI and
 * DWARF of functions that the linker discarded are told apart.
 */
bool elf_file_code_span(const struct elf_file *file, struct link_address start, u64 size,
			struct span *ret);
/* Brings that up to date after sections have moved. */
void elf_file_locate_code(struct elf_file *file);

/* Where an address lies in the file, as uprobes want it. False if no segment holds it. */
bool elf_file_offset(const struct elf_file *file, struct object_address address, u64 *ret);

/*
 * The defined functions, variables and labels of .symtab, the debug file, MiniDebugInfo and
 * .dynsym, in no order. One that is in several of those occurs several times.
 */
const struct elf_symbols *elf_file_symbols(struct elf_file *file);

/* False for the assembler's own marks, like .LC0 and arm64's $x. */
bool elf_label_is_name(const char *label);
/* The section of that type, SHT_SYMTAB or SHT_DYNSYM. False if there is no sound one. */
bool elf_symtab_open(const struct elf_file *file, u32 type, struct elf_symtab *ret);
/* Returns the name, or NULL for a bad entry. section is 0 unless the symbol lies in one. */
const char *elf_symtab_get(const struct elf_symtab *symtab, size_t index, GElf_Sym *symbol,
			   size_t *section);

struct elf_dwarf {
	Dwarf *dwarf;
	struct elf_file
		*file; /* the one that holds it: pass its addresses to elf_file_relative() */

	/* For split_dwarf.h. */
	struct elf_file *program;
	const struct opener *opener;
};

/* Sets file->dwarf from the file's own sections. Most callers want elf_file_dwarf(). */
int elf_file_begin_dwarf(struct elf_file *file, struct error *error);
