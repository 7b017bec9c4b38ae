// SPDX-License-Identifier: GPL-2.0-or-later
/* Whole scripts as text: as they were parsed, and as they were bound. */
#include "base/cleanup.h"
#include "translator/script/ir/print.h"

const char *point_text(struct translation *t, const struct point_component *components,
		       size_t count)
{
	AUTO(buffer_release) struct buffer text = {};

	for (const struct point_component *at = components; at < components + count; at++) {
		if (at > components)
			buffer_add_text(&text, ".");
		buffer_add_text(&text, at->name);
		if (at->argument == POINT_NUMBER) {
			buffer_printf(&text, "(%lld)", at->number);
		} else if (at->argument == POINT_STRING) {
			buffer_add_text(&text, "(");
			print_string(&text, at->string);
			buffer_add_text(&text, ")");
		}
	}
	return arena_strdup(&t->arena, buffer_text(&text));
}

void print_points(struct translation *t, struct buffer *to, const point_list *points)
{
	VEC_FOR_EACH(point, points) {
		buffer_printf(to, "%s%s%s", point > points->items ? ", " : "",
			      point_text(t, point->components.items, point->components.count),
			      point->is_sufficient ? "!" :
			      point->is_optional   ? "?" :
						     "");
		if (point->condition) {
			buffer_add_text(to, " if (");
			print_expression(to, point->condition);
			buffer_add_text(to, ")");
		}
	}
}

static void print_typed(struct buffer *to, const char *name, enum value_type type)
{
	buffer_add_text(to, name);
	if (type != TYPE_UNKNOWN)
		buffer_printf(to, ":%s", value_type_name(type));
}

void print_signature(struct buffer *to, const struct definition *function)
{
	print_typed(to, function->name->text, function->type);
	buffer_add_text(to, " (");
	VEC_FOR_EACH(parameter, &function->parameters) {
		buffer_add_text(to, parameter > function->parameters.items ? ", " : "");
		print_typed(to, parameter->name->text, parameter->type);
	}
	buffer_add_text(to, ")");
}

static void print_declaration(struct buffer *to, const struct definition *global)
{
	buffer_add_text(to, "global ");
	print_typed(to, global->name->text, global->type);
	buffer_add_text(to, global->wraps ? "%" : "");
	if (global->size)
		buffer_printf(to, "[%u]", global->size);
	if (global->body) {
		buffer_add_text(to, " = ");
		print_expression(to, global->body);
	}
	buffer_add_text(to, "\n");
}

static void print_definition(struct translation *t, struct buffer *to,
			     const struct definition *definition)
{
	buffer_add_text(to, definition->is_private ? "private " : "");
	if (definition->kind == DEFINES_GLOBAL)
		return print_declaration(to, definition);
	if (definition->kind == DEFINES_C)
		return buffer_printf(to, "%%{%s%%}\n", definition->body->text);

	if (definition->kind == DEFINES_FUNCTION) {
		buffer_add_text(to, "function ");
		print_signature(to, definition);
		if (definition->priority)
			buffer_printf(to, ":%lld", definition->priority);
	} else {
		buffer_add_text(to, "probe ");
		if (definition->kind == DEFINES_ALIAS)
			buffer_printf(to, "%s = ", definition->name->text);
		print_points(t, to, &definition->points);
	}
	buffer_add_text(to, " ");
	/* The parser gives a block, or for a function in C a return of that. */
	if (definition->body && definition->body->kind == NODE_RETURN)
		return buffer_printf(to, "%%{%s%%}\n", definition->body->children[0]->text);
	print_body(to, definition->body);
	if (definition->epilogue) {
		buffer_add_text(to, ", ");
		print_body(to, definition->epilogue);
	}
}

void print_definitions(struct translation *t, struct buffer *to, const definition_list *definitions)
{
	VEC_FOR_EACH(definition, definitions)
		print_definition(t, to, *definition);
}

static void print_global(struct buffer *to, const struct variable *global)
{
	buffer_printf(to, "%s:%s", global->name,
		      global->aggregate_at ? "stats" : value_type_name(global->value.type));
	for (u32 i = 0; i < global->key_count; i++)
		buffer_printf(to, "%s%s", i ? ", " : " [", value_type_name(global->keys[i].type));
	buffer_add_text(to, global->key_count ? "]\n" : "\n");
}

static void print_details(struct buffer *to, const struct routine *routine, bool with_body)
{
	const char *heading = "  # locals\n";

	VEC_FOR_EACH(local, &routine->locals) {
		if ((*local)->is_unused)
			continue;
		buffer_printf(to, "%s  %s:%s\n", heading, (*local)->name,
			      value_type_name((*local)->value.type));
		heading = "";
	}
	if (with_body)
		print_body(to, routine->body);
}

static void print_function(struct buffer *to, const struct routine *function, bool with_body)
{
	print_typed(to, function->name,
		    function->returns_value ? function->result.type : TYPE_UNKNOWN);
	buffer_add_text(to, " (");
	VEC_FOR_EACH(parameter, &function->parameters) {
		buffer_add_text(to, parameter > function->parameters.items ? ", " : "");
		print_typed(to, (*parameter)->name, (*parameter)->value.type);
	}
	buffer_add_text(to, ")\n");
	print_details(to, function, with_body);
}

/* Neighbouring sites that share a handler are listed above one copy of it. */
static void print_sites(struct buffer *to, const struct program *program, bool with_bodies)
{
	VEC_FOR_EACH(site, &program->sites) {
		const char *const *texts = site->match.site.texts;
		const struct routine *handler = site->handler;

		buffer_printf(to, "%s /* <- %s */\n", texts[TC_TEXT_POINT], texts[TC_TEXT_NAME]);
		if (site + 1 < program->sites.items + program->sites.count &&
		    site[1].handler == handler)
			continue;
		print_details(to, handler, with_bodies);
		if (handler->entry && with_bodies) {
			buffer_add_text(to, "# on entry\n");
			print_details(to, handler->entry, true);
		}
	}
}

void print_program(struct buffer *to, const struct program *program, bool with_bodies)
{
	buffer_add_text(to, "# globals\n");
	VEC_FOR_EACH(global, &program->globals) {
		if (!(*global)->is_unused)
			print_global(to, *global);
	}
	buffer_add_text(to, "# functions\n");
	VEC_FOR_EACH(routine, &program->routines) {
		if (!(*routine)->is_handler)
			print_function(to, *routine, with_bodies);
	}
	buffer_add_text(to, "# probes\n");
	print_sites(to, program, with_bodies);
}
