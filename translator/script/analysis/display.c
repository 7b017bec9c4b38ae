// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A global that the script writes and never reads is printed at the end, by a probe written here.
 */
#include "base/cleanup.h"
#include "runtime/image/builtins.h"
#include "runtime/stack/frame.h"
#include "translator/script/analysis/analysis.h"
#include "translator/script/bind/handlers.h"
#include "translator/script/library/library.h"
#include "translator/script/parse/parse.h"

#define SOURCE_NAME "<display of globals>"
#define STRING_FORMAT "\"%#s\""

static const char *conversion(const struct type_cell *cell)
{
	return cell->type == TYPE_STRING ? "\\\"%#s\\\"" : "%d";
}

/*
 * `lvalue` is the global or its element; `label` and `keys` are a format for it and its arguments.
 */
static void write_print(struct buffer *to, const struct variable *global, const char *lvalue,
			const char *label, const char *keys)
{
	static const enum tc_extractor shown[] = { TC_EXTRACT_COUNT, TC_EXTRACT_MIN, TC_EXTRACT_MAX,
						   TC_EXTRACT_SUM, TC_EXTRACT_AVG };

	if (!global->aggregate_at) {
		buffer_printf(to, "printf(\"%s=%s\\n\", %s%s)", label, conversion(&global->value),
			      keys, lvalue);
		return;
	}
	if (!global->key_count)
		buffer_printf(to, "if (!@count(%s)) printf(\"%s @count=0x0\\n\") else ", lvalue,
			      label);
	buffer_printf(to, "printf(\"%s", label);
	for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
		buffer_printf(to, " %s=%%d", extractor_name(shown[i]));
	buffer_printf(to, "\\n\", %s", keys);
	for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
		buffer_printf(to, "%s%s(%s)", i ? ", " : "", extractor_name(shown[i]), lvalue);
	buffer_add_text(to, ")");
}

static void write_loop(struct translation *t, struct buffer *to, const struct variable *array)
{
	const char *keys = "", *formats = "";

	for (u32 i = 0; i < array->key_count; i++) {
		keys = arena_printf(&t->arena, "%s%s__shown_key%u", keys, i ? ", " : "", i);
		formats = arena_printf(&t->arena, "%s%s%s", formats, i ? "," : "",
				       conversion(&array->keys[i]));
	}
	buffer_printf(to, "foreach ([%s] in %s-) ", keys, array->name);
	write_print(to, array, arena_printf(&t->arena, "%s[%s]", array->name, keys),
		    arena_printf(&t->arena, "%s[%s]", array->name, formats),
		    arena_printf(&t->arena, "%s, ", keys));
}

static void add_probe(struct translation *t, const struct definition *declaration)
{
	const struct variable *global = declaration->variable;
	AUTO(buffer_release) struct buffer text = {};
	definition_list parsed = {};

	buffer_add_text(&text, "probe end { ");
	if (global->key_count)
		write_loop(t, &text, global);
	else
		write_print(&text, global, global->name, global->name, "");
	buffer_add_text(&text, " }");

	struct location whole = source_whole(
		source_new(&t->arena, SOURCE_NAME, SOURCE_TAPSET, text.data, text.size));
	if (parse_definitions(t, &whole, &parsed))
		return;
	parsed.items[0]->file = declaration->file; /* so that it sees a private one */
	library_add(t, &parsed);
}

struct display {
	struct translation *t;
	struct table pending; /* the definitions, by the addresses of their variables */
};

static void display_if_pending(struct node *node, void *arg)
{
	struct display *display = arg;
	const struct definition *declaration =
		node->kind == NODE_VARIABLE ?
			table_remove(&display->pending, (const void *)&node->variable,
				     sizeof(struct variable *)) :
			NULL;

	if (declaration)
		add_probe(display->t, declaration);
}

/* In SystemTap's order: as the probes name them, and then as the functions do. */
void display_unread_globals(struct translation *t, const definition_list *script)
{
	struct display display = { .t = t };

	VEC_FOR_EACH(definition, script) {
		const struct variable *global = (*definition)->variable;

		if (global && global->written_at && !global->read_at)
			table_put(&display.pending, (const void *)&global,
				  sizeof(struct variable *), *definition);
	}
	for (int in_handlers = 1; in_handlers >= 0 && display.pending.count; in_handlers--) {
		VEC_FOR_EACH(routine, &t->program->routines) {
			if ((*routine)->is_handler == in_handlers)
				node_walk((*routine)->body, display_if_pending, &display);
		}
	}
	table_release(&display.pending, NULL);
	bind_probes(t);
	infer_types(t);
}

/* The shape is a dump's: <stack> in the line, and then the frames. */
struct node *display_stacks(struct translation *t, struct node *print)
{
	const struct source *source = print->at->source;

	if (source->origin != SOURCE_TAPSET || strcmp(source->name, SOURCE_NAME) != 0)
		return print;

	struct print *changed = arena_memdup(&t->arena, print->print, sizeof(*changed));
	AUTO(buffer_release) struct buffer format = {};
	const char *rest = changed->format;
	node_list statements = {};
	u32 kept = 0;

	T_PUSH(t, &statements, print);
	for (u32 i = 0; i < print->count; i++) {
		struct node *value = print->children[i];

		if (value->type != TYPE_LONG) {
			const char *conversion = strstr(rest, STRING_FORMAT);

			buffer_add(&format, rest, conversion - rest);
			buffer_add_text(&format,
					value->type == TYPE_STACK ? "<stack>" : STRING_FORMAT);
			rest = conversion + strlen(STRING_FORMAT);
		}
		if (value->type == TYPE_STACK)
			T_PUSH(t, &statements,
			       node_builtin(t, print->at, TC_BUILTIN_stack_print, value,
					    node_number(t, print->at, TC_STYLE_FULL)));
		else
			print->children[kept++] = value;
	}
	changed->format = arena_printf(&t->arena, "%s%s", buffer_text(&format), rest);
	print->print = changed;
	print->count = kept;
	return node_with(t, NODE_BLOCK, print->at, statements.items, statements.count);
}
