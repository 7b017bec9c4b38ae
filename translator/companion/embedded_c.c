// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/companion/embedded_c.h"

#include "base/cleanup.h"
#include "base/wire.h"
#include "uapi/companion.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$"

size_t c_identifier_length(const char *text)
{
	return *text && strchr(LETTERS, *text) ? strspn(text, LETTERS "0123456789") : 0;
}

static bool is_identifier(const char *text)
{
	return *text && !text[c_identifier_length(text)];
}

static void wire_variable(struct wire *wire, struct c_variable *variable)
{
	wire_text(wire, &variable->name);
	wire_below(wire, &variable->role, C_WRITTEN_GLOBAL + 1);
	wire_bool(wire, &variable->is_string);
	wire->failed |= !wire->to && !is_identifier(variable->name);
}

static void wire_piece(struct wire *wire, struct c_piece *piece)
{
	wire_below(wire, &piece->kind, C_CONSTANT + 1);
	wire_text(wire, &piece->text);
	wire_bool(wire, &piece->gives_string);
	WIRE_VEC(wire, &piece->variables, wire_variable);
	wire_text(wire, &piece->file);
	wire_u32(wire, &piece->line);
	wire_text(wire, &piece->lead);
	wire_text(wire, &piece->tail);
	wire->failed |=
		!wire->to && piece->variables.count > TC_CALL_MAX_VALUES - TC_CALL_FIRST_VARIABLE;
}

static void wire_embedded_c(struct wire *wire, struct embedded_c *c)
{
	WIRE_VEC(wire, &c->pieces, wire_piece);
	wire_below(wire, &c->string_size, U16_MAX + 1);
}

void embedded_c_serialize(const struct embedded_c *c, struct buffer *to)
{
	struct wire wire = wire_writer(to);

	wire_embedded_c(&wire, (struct embedded_c *)c);
}

int embedded_c_parse(struct arena *arena, const void *data, size_t size, struct embedded_c *ret,
		     struct error *error)
{
	struct wire wire = wire_reader(arena, data, size);
	struct embedded_c c = {};

	wire_embedded_c(&wire, &c);
	if (!wire_finish(&wire))
		return error_set(error, -EBADMSG, "the description of the embedded C is damaged");
	*ret = c;
	return 0;
}

static bool stands_in(const struct c_piece *piece, const string_list *scripts)
{
	AUTO(freep)
	char *written = piece->kind == C_CONSTANT ? xasprintf("@const(\"%s\")", piece->text) :
						    xasprintf("%%{%s%%}", piece->text);

	/* A macro or an argument may have supplied a constant's name. */
	if (piece->kind == C_CONSTANT && is_identifier(piece->text))
		return true;
	/* Otherwise it could reach from one piece, over a comment, to the end of another. */
	if (strstr(piece->text, piece->kind == C_CONSTANT ? "\"" : "%}"))
		return false;
	VEC_FOR_EACH(script, scripts)
		if (strstr(*script, written))
			return true;
	return false;
}

const struct c_piece *embedded_c_find_foreign_piece(const struct embedded_c *c,
						    const string_list *scripts)
{
	VEC_FOR_EACH(piece, &c->pieces)
		if (!stands_in(piece, scripts))
			return piece;
	return NULL;
}
