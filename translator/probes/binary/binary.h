/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel, a module, a program or a library. Each part is read when it is first asked for. */
#pragma once

#include "translator/probes/binary/symbols.h"
#include "translator/probes/session.h"
#include "translator/probes/types/btf_table.h"

struct binary {
	struct probes *probes;
	struct bundle_target target;
	const char *path; /* for people: "kernel", a module's name or a file's real path */
	bool is_loaded;	  /* a module */
	u64 inode;	  /* a file's */

	struct once file_once, symbols_once, dwarf_once, btf_once;
	struct elf_file *file;
	struct symbols symbols;
	struct elf_dwarf dwarf;
	struct type_source *dwarf_types, *btf_types;
	struct btf_table btf;

	/* What other files have worked out about it. */
	struct table functions, searched_units; /* debuginfo/functions.c */
	struct table scopes;			/* debuginfo/function_names.c */
	struct function_body *body;		/* debuginfo/function_body.c */
	struct icf_index *icf;			/* debuginfo/icf.c */
	u32 loop_count;	       /* query/code_search.c: the sites that have back edges */
	struct table reserved; /* code/refusal.c */
	bool has_read_reserved;
	struct table written_registers;	 /* abi/liveness.c */
	struct relocations *relocations; /* relocations.c */
	Dwarf_CFI *eh_frame;
};

struct binary *binary_new(struct probes *probes, enum bundle_target_kind kind, const char *name);
void binary_set_build_id(struct binary *binary, const struct build_id *id);

static inline bool binary_is_user(const struct binary *binary)
{
	return binary->target.kind == TARGET_FILE;
}

/* 0 if the script is for other hosts, where only the file's size is the same. */
static inline u64 binary_known_inode(const struct binary *binary)
{
	return binary->probes->host->is_portable ? 0 : binary->inode;
}

/* Each makes the fields of its name usable, or says what to install. */
int binary_load_file(struct binary *binary, struct error *error);
int binary_load_symbols(struct binary *binary, struct error *error);
int binary_load_dwarf(struct binary *binary, struct error *error);
int binary_load_btf(struct binary *binary, struct error *error);

/* Between object-relative addresses and those in the DWARF, which must be loaded. */
Dwarf_Addr binary_to_dwarf(const struct binary *binary, struct object_address address);
bool binary_from_dwarf(const struct binary *binary, Dwarf_Addr address, struct object_address *ret);
/* The unwind rules at address, to be freed; or NULL. */
Dwarf_Frame *binary_frame_at(struct binary *binary, struct object_address address);
/* What the file holds at address; NULL unless it holds all of it. */
const u8 *binary_bytes_at(struct binary *binary, struct object_address address, size_t size);

/* kernel.c */

struct binary *kernel_binary(struct probes *probes);
/* By name, or by the path of a .ko file. -ENOENT if it is neither loaded nor installed. */
int module_binary(struct probes *probes, const char *name, struct binary **ret,
		  struct error *error);
/* As the kernel spells it. */
const char *module_name(struct probes *probes, const char *name_or_path);
/* Those that match and are loaded, or installed. */
string_list modules_loaded(struct probes *probes, const char *pattern);
string_list modules_installed(struct probes *probes, const char *pattern);
bool module_is_built_in(struct probes *probes, const char *pattern);

/* NULL if there is no cache, or the build is not known. */
const char *kernel_cache_path(struct binary *binary, const char *suffix);
int kernel_open_file(struct binary *binary, struct error *error);
int kernel_read_btf(struct binary *binary, struct error *error);

/* kernel_symbols.c */

int kernel_read_symbols(struct binary *kernel, struct error *error);
int module_read_symbols(struct binary *module, struct error *error);

/* The template of the per-CPU variables; empty where it is linked at 0, as x86-64's used to be. */
struct span kernel_per_cpu_template(struct binary *kernel);

struct kernel_table {
	const u8 *data; /* NULL if there is none, or no file */
	size_t size;
	struct link_address address;
};

/* What a module has in a section, and vmlinux between two labels. */
struct kernel_table kernel_table(struct binary *binary, const char *section,
				 const char *first_label, const char *last_label);

/* container.c */

/* For a file that was reached through /proc/PID, it also looks under that process's root. */
const struct opener *binary_debug_opener(struct binary *binary);

/* program.c */

typedef VEC(struct binary *) binary_list;

int file_binary(struct probes *probes, const char *path, struct binary **ret, struct error *error);
/* What a shell would run for name; for a script, its interpreter. */
int program_binary(struct probes *probes, const char *name, struct binary **ret,
		   struct error *error);

struct code_mapping {
	u64 start, end, offset;
	const char *name; /* as the process sees it */
	const char *path; /* opens that very file, in a container or after it was deleted */
	bool is_shared, is_deleted;
};

typedef VEC(struct code_mapping) code_mappings;

/* The files that a process has mapped to be read and run. */
code_mappings process_code_mappings(struct probes *probes, u32 pid);
/* The paths that match a glob. */
string_list program_glob(struct probes *probes, const char *pattern);

/* libraries.c: those that the process has mapped or, with no pid, that the program would load. */
binary_list program_libraries(struct binary *program, u32 pid, const char *pattern);

/* What the user should know, such as that a debug file is of another build. */
string_list probes_warnings(struct probes *probes);
/* Appends the struct build_id of each object whose DWARF was needed, and could not be loaded. */
void probes_list_wanted_debug_files(struct probes *probes, struct buffer *to);
