// SPDX-License-Identifier: GPL-2.0-or-later
/* Pretty-printing: $x$, $$parms and their like. */
#include "translator/probes/variables/scope.h"

/* Of one variable, as in SystemTap. */
#define MAX_PRINTED_VALUES 32
/* Members that read nothing are not among those. */
#define MAX_PENDING_TEXT 4096
#define MAX_PRINTED_STRING 65535

struct printer {
	struct probes *probes;
	struct probe_text *text;
	struct buffer pending; /* what precedes the next piece */
	size_t first_piece;    /* of the variable that is being printed */
};

static void add_piece(struct printer *printer, struct probe_piece piece)
{
	struct arena *arena = &printer->probes->arena;

	piece.text = arena_strdup(arena, buffer_text(&printer->pending));
	buffer_truncate(&printer->pending, 0);
	VEC_PUSH_IN(arena, &printer->text->pieces, piece);
}

static void finish(struct printer *printer)
{
	if (printer->pending.size || !printer->text->pieces.count)
		add_piece(printer, (struct probe_piece){ 0 });
	buffer_release(&printer->pending);
}

static void print_read(struct printer *printer, const struct probe_value *value,
		       struct probe_piece piece)
{
	struct probe_integer integer;

	if (probe_read(value, &integer, NULL)) {
		buffer_add_text(&printer->pending, "?");
		return;
	}
	piece.fetch = integer.fetch;
	add_piece(printer, piece);
}

static void print_number(struct printer *printer, const struct probe_value *value,
			 const char *format)
{
	print_read(printer, value, (struct probe_piece){ .format = format });
}

static void print_string(struct printer *printer, const struct probe_value *value, u64 limit)
{
	print_read(printer, value,
		   (struct probe_piece){ .format = "%s",
					 .string_reader = value->type->source->is_user ?
								  "read_user_string" :
								  "read_kernel_string",
					 .string_limit = limit && limit < MAX_PRINTED_STRING ?
								 limit :
								 MAX_PRINTED_STRING });
}

/* An integer of 128 bits, in hexadecimal. */
static void print_wide(struct printer *printer, const struct probe_value *value)
{
	struct type_member half = { .type = value->type, .bit_offset = 64, .bit_size = 64 };

	print_number(printer, value_of_member(value, &half), "0x%016x");
	half.bit_offset = 0;
	print_number(printer, value_of_member(value, &half), "%016x");
}

static void print_value(struct printer *printer, const struct probe_value *value, u32 levels);

static bool is_full(const struct printer *printer)
{
	return printer->text->pieces.count - printer->first_piece >= MAX_PRINTED_VALUES ||
	       printer->pending.size > MAX_PENDING_TEXT;
}

/* The members of a base class are printed as if they were the class's own. */
static void print_fields(struct printer *printer, const struct probe_value *value, u32 levels,
			 u32 nesting, bool *is_first)
{
	VEC_FOR_EACH(member, &type_complete(value->type)->members) {
		const struct probe_value *field = value_of_member(value, member);
		const char *separator = *is_first ? "" : ", ";

		if (!field)
			continue;
		if (member->is_base) {
			if (nesting < MAX_TYPE_DEPTH && !is_full(printer))
				print_fields(printer, field, levels, nesting + 1, is_first);
			continue;
		}
		*is_first = false;
		if (is_full(printer)) {
			buffer_printf(&printer->pending, "%s...", separator);
			return;
		}
		if (member->name)
			buffer_printf(&printer->pending, "%s.%s=", separator, member->name);
		else
			buffer_printf(&printer->pending, "%s<%s>=", separator,
				      type_strip(member->type)->kind == TYPE_UNION ? "union" :
										     "class");
		print_value(printer, field, levels - 1);
	}
}

/* Only the first element is shown, however many dimensions there are. */
static void print_array(struct printer *printer, const struct probe_value *value, u32 levels)
{
	const struct fetch *zero = fetch_constant(printer->probes, 0);

	do {
		if (probe_index(value, zero, &value, NULL)) {
			buffer_add_text(&printer->pending, "[...]");
			return;
		}
	} while (type_strip(value->type)->kind == TYPE_ARRAY &&
		 !type_strip(type_strip(value->type)->target)->is_character);
	buffer_add_text(&printer->pending, "[");
	print_value(printer, value, levels - 1);
	buffer_add_text(&printer->pending, ", ...]");
}

/* levels is how many nested structures and arrays are still opened. */
static void print_value(struct printer *printer, const struct probe_value *value, u32 levels)
{
	const struct probe_type *type = type_complete(value->type);
	bool is_first = true;

	if (type->kind == TYPE_ARRAY && !levels) {
		buffer_add_text(&printer->pending, "[...]");
	} else if (type->target && type_strip(type->target)->is_character) {
		print_string(printer, value, type->count);
	} else if (type->kind == TYPE_ARRAY) {
		print_array(printer, value, levels);
	} else if (type_has_fields(type) && levels && !type->is_declaration) {
		buffer_add_text(&printer->pending, "{");
		print_fields(printer, value, levels, 0, &is_first);
		buffer_add_text(&printer->pending, "}");
	} else if (type_has_fields(type)) {
		buffer_add_text(&printer->pending, "{...}");
	} else if (type->kind == TYPE_POINTER) {
		print_number(printer, value, "%p");
	} else if (type->kind == TYPE_FLOAT) {
		buffer_add_text(&printer->pending, "?");
	} else if (type->kind == TYPE_INTEGER && type->size == 2 * sizeof(u64) &&
		   !value->bit_size) {
		print_wide(printer, value);
	} else if (type->is_character && !value->bit_size) {
		print_number(printer, value, "'%#c'");
	} else {
		print_number(printer, value, type->is_signed ? "%d" : "%u");
	}
}

/* Its text is kept apart from the variables', since it stays when they cannot be read. */
static void add_pending(struct printer *printer)
{
	if (printer->pending.size)
		add_piece(printer, (struct probe_piece){ 0 });
}

/* Only the outermost pointer is followed. */
static void print_top(struct printer *printer, const struct probe_value *value, u32 depth)
{
	const struct probe_type *type = type_strip(value->type);
	struct probe_text *text = printer->text;

	add_pending(printer);
	printer->first_piece = text->pieces.count;
	if (type->kind == TYPE_POINTER) {
		const struct probe_type *target = type_complete(type->target);

		if (target->kind == TYPE_FUNCTION)
			buffer_add_text(&printer->pending, "<function>:");
		else if (target->size && !target->is_character)
			value_follow(value, &value, NULL);
	}
	print_value(printer, value, depth > 1 ? MAX_TYPE_DEPTH : 1);
	add_pending(printer);
	text->pieces.items[printer->first_piece].span = text->pieces.count - printer->first_piece;
}

int probe_print(const struct probe_value *value, u32 depth, struct probe_text *ret,
		struct error *error)
{
	struct printer printer = { .probes = value->type->source->probes, .text = ret };

	*ret = (struct probe_text){ .is_from_entry = value->is_from_entry };
	print_top(&printer, value, depth);
	finish(&printer);
	return 0;
}

static void print_variables(struct printer *printer, struct probe_scope *scope, u32 roles,
			    u32 depth)
{
	const char *separator = "";

	VEC_FOR_EACH(variable, &scope_load(scope)->variables) {
		if (!(variable->role & roles))
			continue;
		buffer_printf(&printer->pending, "%s%s%s=", separator, scope->arguments ? "$" : "",
			      variable->name);
		separator = " ";
		if (variable->problem)
			buffer_add_text(&printer->pending, "?");
		else if (depth)
			print_top(printer, variable_value(variable), depth);
		else if (type_has_fields(type_strip(variable->type)))
			buffer_add_text(&printer->pending, "{...}");
		else if (type_strip(variable->type)->kind == TYPE_ARRAY)
			buffer_add_text(&printer->pending, "[...]");
		else
			print_number(printer, variable_value(variable), "0x%x");
	}
}

/* Among all that a wildcard matches, some functions are nearly always without a description. */
static void print_unknown(struct printer *printer, const char *name, const char *missing_reason)
{
	struct probes *probes = printer->probes;

	buffer_add_text(&printer->pending, "?");
	if (!probes->has_unknown_group)
		VEC_PUSH_IN(&probes->arena, &probes->warnings,
			    arena_printf(&probes->arena, "$$%s is \"?\" in some functions: %s",
					 name, missing_reason));
	probes->has_unknown_group = true;
}

static u32 roles_of_group(const char *name)
{
	if (!strcmp(name, "parms"))
		return ROLE_PARAMETER;
	if (!strcmp(name, "locals"))
		return ROLE_LOCAL;
	if (!strcmp(name, "vars"))
		return ROLE_PARAMETER | ROLE_LOCAL;
	return strcmp(name, "return") ? 0 : ROLE_RESULT;
}

int probe_print_group(struct probe_scope *scope, const char *name, u32 depth,
		      struct probe_text *ret, struct error *error)
{
	struct printer printer = { .probes = scope->probes, .text = ret };
	u32 roles = roles_of_group(name);

	*ret = (struct probe_text){ 0 };
	if (!strcmp(name, "name") && scope->name) {
		buffer_add_text(&printer.pending, scope->name);
	} else if (!strcmp(name, "provider") && scope->provider) {
		buffer_add_text(&printer.pending, scope->provider);
	} else if (!roles || !scope->load || (roles == ROLE_RESULT && !scope->is_return)) {
		return error_set(error, -ENOENT, "there is no $$%s at this probe point", name);
	} else {
		ret->is_from_entry = scope->entry && roles != ROLE_RESULT;

		struct probe_scope *holder = scope_load(ret->is_from_entry ? scope->entry : scope);
		if (holder->missing_reason && scope->is_named)
			return error_set(error, -ENOENT, "cannot find $$%s: %s", name,
					 holder->missing_reason);
		if (holder->missing_reason)
			print_unknown(&printer, name, holder->missing_reason);
		print_variables(&printer, holder, roles, depth);
	}
	finish(&printer);
	return 0;
}
