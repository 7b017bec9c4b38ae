/* SPDX-License-Identifier: GPL-2.0-or-later */
/* C types in one form, whether they come from BTF or from DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "translator/probes/session.h"
#include "translator/probes/types/btf_table.h"

/* Type information is not trusted: chains and nestings deeper than this are cut. */
#define MAX_TYPE_DEPTH 32
#define MAX_TYPE_VISITS 4096

enum type_kind {
	TYPE_VOID, /* also whatever is not understood */
	TYPE_INTEGER,
	TYPE_ENUM,
	TYPE_FLOAT,
	TYPE_POINTER,
	TYPE_ARRAY,
	TYPE_STRUCT,
	TYPE_UNION,
	TYPE_FUNCTION,
	TYPE_TYPEDEF,
	TYPE_QUALIFIER, /* its name is the keyword */
};

struct type_member {
	const char *name; /* NULL for an anonymous member or a base class */
	const struct probe_type *type;
	u64 bit_offset;
	u32 bit_size; /* 0 unless it is a bit field */
	bool is_base, is_static;
	/* For a virtual base: where the table of virtual functions has its offset. Else 0. */
	s32 vtable_slot;
	u8 slot_size;
};

struct probe_type {
	struct type_source *source;
	enum type_kind kind;
	const char *name; /* or NULL */
	u64 size;
	u64 count;			 /* an array's; 0 if unknown */
	const struct probe_type *target; /* what is pointed at, held or renamed */
	u64 alignment;			 /* 0 unless the source asks for one */
	bool is_signed, is_character, is_boolean;
	bool is_vector, is_complex, is_long_double;
	bool is_declaration;	     /* the members are described elsewhere, if at all */
	bool is_passed_by_reference; /* a C++ class that cannot be copied bit by bit */

	/* For the back end. */
	bool has_members;
	VEC(struct type_member) members;
	const struct probe_enumerators *enumerators; /* once they have been needed */
	u32 btf_id;
	Dwarf_Die die;
	const char *qualified_name; /* a declaration's, once it has been needed */
};

/* The types of one object, and the address space in which their data lies. */
struct type_source {
	struct probes *probes;
	bool is_user;
	void (*load_members)(struct probe_type *type);
	/*
	 * A definition; kind is that of a struct, union or enum, or TYPE_TYPEDEF for other names.
	 */
	const struct probe_type *(*find)(struct type_source *source, enum type_kind kind,
					 const char *name);
	/* That of a type which is only declared; or NULL. */
	const struct probe_type *(*find_definition)(const struct probe_type *declaration);
	struct table types; /* by the back end's key */
	struct table names; /* what find() has found in DWARF */
	struct table pointers;
	const struct probe_type *void_type;

	const struct btf_table *btf; /* borrowed, as is dwarf */

	const struct elf_dwarf *dwarf;
};

struct type_source *type_source_new(struct probes *probes, bool is_user);

struct probe_type *type_new(struct type_source *source, enum type_kind kind);
const struct probe_type *type_integer(struct type_source *source, const char *name, u32 size,
				      bool is_signed);
const struct probe_type *type_pointer_to(const struct probe_type *target);

/* Without typedefs and qualifiers. */
const struct probe_type *type_strip(const struct probe_type *type);
/* Stripped; of a struct or union, the definition with its members loaded, if there is one. */
const struct probe_type *type_complete(const struct probe_type *type);
/* "struct file", "file", "size_t" or "unsigned int", each with any number of stars; or NULL. */
const struct probe_type *type_parse(struct type_source *source, const char *text);
/* As -L shows it: "char const*". */
const char *type_name(const struct probe_type *type);

static inline bool type_has_fields(const struct probe_type *type)
{
	return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}

static inline bool type_is_scalar(const struct probe_type *type)
{
	return type->kind == TYPE_INTEGER || type->kind == TYPE_ENUM || type->kind == TYPE_POINTER;
}

/* The back ends. */

struct type_source *btf_source_new(struct probes *probes, const struct btf_table *btf,
				   bool is_user);
bool btf_enum_is_signed(const struct btf_type *raw);
const struct probe_type *type_from_btf(struct type_source *source, u32 id);

struct type_source *dwarf_source_new(struct probes *probes, const struct elf_dwarf *dwarf,
				     bool is_user);
/* dwarf_members.c */
void dwarf_load_members(struct probe_type *type);
/* The type that die's DW_AT_type names. */
const struct probe_type *type_of_die(struct type_source *source, Dwarf_Die *die);
