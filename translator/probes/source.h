/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Functions, their inlined copies and their lines, from a binary's DWARF, which must be loaded. */
#pragma once

#include "translator/probes/scope.h"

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

/* Where a DIE was declared; NULL if that is not known. */
const char *source_file_of(struct binary *binary, Dwarf_Die *die);
/* With its namespaces and classes, where the linkage name gives them. */
const char *source_name_of(struct binary *binary, Dwarf_Die *die);
/* Whether pattern names a C++ or Rust symbol, with or without its namespaces and parameters. */
bool mangled_name_matches(const char *pattern, const char *mangled);

struct source_filter {
	const char *name; /* a glob */
	const char *file; /* a glob, or NULL */
	bool wants_functions, wants_inlined;
};

typedef VEC(struct instance) instance_list;

instance_list source_find(struct binary *binary, const struct source_filter *filter);
void source_find_in_unit(struct binary *binary, Dwarf_Die *unit, const struct source_filter *filter,
			 instance_list *to);
/* copies.c. It loads the DWARF itself if it must, and gives none if that fails. */
instance_list kernel_copies_of(struct binary *kernel, const char *name);

/* source_lines.c */

struct source_line {
	u32 number;
	struct object_address address; /* the lowest at which a statement of it starts */
};

typedef VEC(struct source_line) source_lines;

/* That of its declaration; 0 if it is not known. */
u32 source_first_line(struct instance *instance);
/* The lines of an instance's own text, in the order of their numbers. */
source_lines source_lines_of(struct binary *binary, struct instance *instance);
/* The line of a statement that starts at address; 0 if none does. */
u32 source_line_at(struct binary *binary, struct instance *instance, struct object_address address);
/* The first address at which the frame is set up. False if the line table does not tell. */
bool source_prologue_end(struct binary *binary, struct instance *instance,
			 struct object_address *ret);
