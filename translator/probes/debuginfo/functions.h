/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Functions, their inlined copies and their lines, from a binary's DWARF, which must be loaded. */
#pragma once

#include "translator/probes/binary/binary.h"

/* A function's own code, or a copy of it in another function. */
struct instance {
	Dwarf_Die die;	    /* its addr is NULL if there is no DWARF, or none has been read yet */
	Dwarf_Die function; /* the one with the frame: die, unless that is inlined */
	struct object_address entry;
};

static inline bool instance_is_inlined(const struct instance *instance)
{
	return instance->die.addr != instance->function.addr;
}

bool source_unit_at(struct binary *binary, struct object_address address, Dwarf_Die *ret);
const char *source_unit_path(struct binary *binary, Dwarf_Die *unit);
/* A function that is split in two starts with its first range, wherever that lies. */
bool source_entry_of(struct binary *binary, Dwarf_Die *die, struct object_address *ret);
/* The function that starts at address. In kernel code its entry may lie past ftrace's padding. */
bool source_function_at(struct binary *binary, struct object_address address, struct instance *ret);

/* The innermost function or inlined copy that holds address. */
bool source_instance_at(struct binary *binary, struct object_address address, struct instance *ret);

/* The call that returns to end, and the function that makes it. False if it is not described. */
bool call_site_at(struct binary *binary, struct object_address end, struct instance *ret_caller,
		  Dwarf_Die *ret);
/* Where a DIE was declared; NULL if that is not known. */
const char *source_path_of(struct binary *binary, Dwarf_Die *die);
/* The same, to be shown. stap leaves a relative path as it is. */
const char *source_file_of(struct binary *binary, Dwarf_Die *die);
/* The DIE that all of a function's instances and variants lead to. */
Dwarf_Die source_declaration(Dwarf_Die *die);
bool source_is_by_gcc(Dwarf_Die *die);
/*
 * Whether an inlined copy is no call, but a piece of one: the part that gcc has split off, the body
 * of a coroutine, or the function within a wrapper of its own.
 */
bool source_continues_call(Dwarf_Die *copy, Dwarf_Die *caller);
/* The same for an instance that is not inlined, by its symbol. */
bool source_is_part(struct binary *binary, const struct instance *instance);

/* function_names.c */

/* NULL if it has none. */
const char *source_linkage_name(Dwarf_Die *die);
/* With its namespaces and classes. */
const char *source_name_of(struct binary *binary, Dwarf_Die *die);
/* As name_patterns.h has it; a pattern may also leave out any inline namespace. */
bool source_name_matches(struct binary *binary, const char *pattern, Dwarf_Die *die);
/* By the scopes around its declaration alone. mangled gives its parameters, and may be NULL. */
bool source_scopes_match(struct binary *binary, const char *pattern, Dwarf_Die *die,
			 const char *mangled);

struct source_filter {
	const char *name; /* a glob, or NULL */
	const char *file; /* a glob, or NULL */
	bool wants_functions, wants_inlined;
	bool wants_pieces; /* see source_continues_call() */
	/* Functions that are wanted whatever their names, by DIE address; or NULL. */
	const struct table *declarations;
};

typedef VEC(struct instance) instance_list;

instance_list source_find(struct binary *binary, const struct source_filter *filter);
void source_find_in_unit(struct binary *binary, Dwarf_Die *unit, const struct source_filter *filter,
			 instance_list *to);
/* Puts a function into such a table. */
void source_want(struct table *declarations, Dwarf_Die *die);

/* kernel_inlines.c */

struct kernel_copies {
	instance_list all;
	bool is_incomplete; /* a wildcard would have needed too much of the DWARF */
};

/*
 * Of the functions that match and have code of their own. It loads the DWARF itself if it must.
 * False if that fails.
 */
bool kernel_copies_of(struct binary *kernel, const char *pattern, struct kernel_copies *ret);

/* lines.c */

struct source_row {
	Dwarf_Addr address;
	const char *file;
	int number, column;
	bool is_statement, ends_prologue;
};

typedef VEC(struct source_row) source_rows;

/* Appends those of a range in the line table of a DIE's unit. To be freed. */
void source_add_rows(Dwarf_Die *die, Dwarf_Addr start, Dwarf_Addr end, source_rows *to);

struct source_line {
	u32 number;
	struct object_address address; /* the lowest at which a statement of it starts */
};

typedef VEC(struct source_line) source_lines;

/* That of its declaration; 0 if it is not known. */
u32 source_first_line(struct instance *instance);
/* The same for all instances of one text, in whatever unit; to be freed. */
char *source_key_of(struct binary *binary, struct instance *instance);
/* The lines of an instance's own text, in the order of their numbers. */
source_lines source_lines_of(struct binary *binary, struct instance *instance);
/* The line of a statement that starts at address; 0 if none does. */
u32 source_line_at(struct binary *binary, struct instance *instance, struct object_address address);
/* The first address at which the frame is set up. False if the line table does not tell. */
bool source_prologue_end(struct binary *binary, struct instance *instance,
			 struct object_address *ret);
