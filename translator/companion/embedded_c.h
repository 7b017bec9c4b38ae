/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A script's embedded C as the translator leaves it: pieces of its text, and their types. */
#pragma once

#include "translator/request/request.h"

enum c_kind {
	C_BLOCK, /* at the top level; all others become functions, numbered from 0 in order */
	C_FUNCTION,
	C_EXPRESSION,
	C_CONSTANT, /* of @const() */
};

enum c_role { C_ARGUMENT, C_READ_GLOBAL, C_WRITTEN_GLOBAL };

/* The first is a call's value number TC_CALL_FIRST_VARIABLE. */
struct c_variable {
	const char *name;
	enum c_role role;
	bool is_string;
};

typedef VEC(struct c_variable) c_variable_list;

struct c_piece {
	enum c_kind kind;
	const char *text;
	bool gives_string;
	c_variable_list variables;

	const char *file;
	u32 line;
	const char *lead, *tail; /* what stands before and after the text on its lines */
};

struct embedded_c {
	VEC(struct c_piece) pieces;
	u32 string_size; /* MAXSTRINGLEN */
};

void embedded_c_serialize(const struct embedded_c *c, struct buffer *to);
/* The bytes are not trusted. Names come out as identifiers; texts may be anything. */
int embedded_c_parse(struct arena *arena, const void *data, size_t size, struct embedded_c *ret,
		     struct error *error);

/*
 * The first piece whose text does not stand, as embedded C, in one of these scripts; or NULL. So
 * whoever made the pieces could choose among the scripts' code, but add none.
 */
const struct c_piece *embedded_c_find_foreign_piece(const struct embedded_c *c,
						    const string_list *scripts);

/* source.c: appends the module's C file. With no name it has no positions either, for hashing. */
void embedded_c_write_source(const struct embedded_c *c, const string_list *defines,
			     const char *module_name, struct buffer *to);

/* messages.c: appends what a build printed, with the script's lines and without make's chatter. */
void embedded_c_explain(const struct embedded_c *c, const char *log, struct buffer *to);

/* The length of the identifier that text starts with. */
size_t c_identifier_length(const char *text);
